//! Typed indices into a function's arenas, and tables keyed by them.

use std::marker::PhantomData;
use std::num::NonZeroU32;
use std::ops::{Index, IndexMut};

pub trait Id: Copy {
    fn from_index(index: usize) -> Self;
    fn index(self) -> usize;
}

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(NonZeroU32);

        impl $name {
            #[inline]
            pub fn from_index(index: usize) -> Self {
                Self(NonZeroU32::MIN.saturating_add(index as u32))
            }

            #[inline]
            pub fn index(self) -> usize {
                self.0.get() as usize - 1
            }
        }

        impl Id for $name {
            #[inline]
            fn from_index(index: usize) -> Self {
                Self::from_index(index)
            }

            #[inline]
            fn index(self) -> usize {
                self.index()
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, "{}({})", stringify!($name), self.index())
            }
        }
    )*};
}

ids!(
    /// Never reused, so it can name an erased instruction.
    InstId,
    /// Apart from the block's number and from its position.
    BlockId,
    /// Its index is the number that is printed.
    VReg,
    /// Names a register operand wherever it moves within its instruction.
    OperandId,
    /// A stack object, fixed or not.
    FrameIndex,
    /// Text held by the function: see `Function::text`.
    Symbol
);

/// A value for every id. Ids that were never written read as the default.
#[derive(Clone, Debug)]
pub struct SideTable<K, V> {
    values: Vec<V>,
    default: V,
    key: PhantomData<K>,
}

impl<K: Id, V: Clone> SideTable<K, V> {
    pub fn filled_with(default: V) -> Self {
        Self { values: Vec::new(), default, key: PhantomData }
    }

    /// The entries up to the highest id written, and perhaps some defaults beyond.
    pub fn iter(&self) -> impl Iterator<Item = (K, &V)> {
        self.values.iter().enumerate().map(|(index, value)| (K::from_index(index), value))
    }

    /// Most tables are filled in the order of their ids, so it goes well beyond this one.
    #[cold]
    fn grow_to(&mut self, key: K) {
        self.values.resize(key.index() + key.index() / 4 + 32, self.default.clone());
    }
}

impl<K: Id, V: Clone + Default> Default for SideTable<K, V> {
    fn default() -> Self {
        Self::filled_with(V::default())
    }
}

impl<K: Id, V> Index<K> for SideTable<K, V> {
    type Output = V;

    #[inline]
    fn index(&self, key: K) -> &V {
        self.values.get(key.index()).unwrap_or(&self.default)
    }
}

impl<K: Id, V: Clone> IndexMut<K> for SideTable<K, V> {
    #[inline]
    fn index_mut(&mut self, key: K) -> &mut V {
        if key.index() >= self.values.len() {
            self.grow_to(key);
        }
        &mut self.values[key.index()]
    }
}

/// A dense set of ids.
#[derive(Clone, Debug)]
pub struct IdSet<K> {
    words: Vec<u64>,
    key: PhantomData<K>,
}

impl<K> Default for IdSet<K> {
    fn default() -> Self {
        Self { words: Vec::new(), key: PhantomData }
    }
}

impl<K: Id> IdSet<K> {
    #[inline]
    pub fn contains(&self, id: K) -> bool {
        self.words.get(id.index() / 64).is_some_and(|word| word >> (id.index() % 64) & 1 != 0)
    }

    pub fn is_empty(&self) -> bool {
        self.words.iter().rev().all(|&word| word == 0)
    }

    /// Returns whether it is new.
    #[inline]
    pub fn insert(&mut self, id: K) -> bool {
        let new = !self.contains(id);
        if id.index() / 64 >= self.words.len() {
            self.words.resize(id.index() / 64 + 1, 0);
        }
        self.words[id.index() / 64] |= 1 << (id.index() % 64);
        new
    }

    /// Returns whether it was there.
    #[inline]
    pub fn remove(&mut self, id: K) -> bool {
        let present = self.contains(id);
        if present {
            self.words[id.index() / 64] &= !(1 << (id.index() % 64));
        }
        present
    }

    pub fn iter(&self) -> impl Iterator<Item = K> {
        (0..64 * self.words.len()).map(K::from_index).filter(|&id| self.contains(id))
    }
}

impl<K: Id> FromIterator<K> for IdSet<K> {
    fn from_iter<I: IntoIterator<Item = K>>(ids: I) -> Self {
        let mut set = Self::default();
        for id in ids {
            set.insert(id);
        }
        set
    }
}
