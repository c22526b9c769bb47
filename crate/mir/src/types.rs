//! The types of generic registers and of memory accesses.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    /// Of this many bits.
    Scalar(u32),
    /// Into this address space.
    Pointer(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub element: Element,
    /// 0 if it is not a vector.
    pub lanes: u16,
}

impl Element {
    pub fn bits(self) -> u32 {
        match self {
            Self::Scalar(bits) => bits,
            Self::Pointer(2 | 3 | 5 | 6) => 32,
            Self::Pointer(7) => 160,
            Self::Pointer(8) => 128,
            Self::Pointer(9) => 192,
            Self::Pointer(_) => 64,
        }
    }
}

impl Type {
    pub fn scalar(bits: u32) -> Self {
        Self { element: Element::Scalar(bits), lanes: 0 }
    }

    pub fn is_vector(self) -> bool {
        self.lanes != 0
    }

    pub fn bits(self) -> u64 {
        u64::from(self.element.bits()) * u64::from(self.lanes.max(1))
    }

    pub fn bytes(self) -> u64 {
        self.bits().div_ceil(8)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (letter, number) = match self.element {
            Element::Scalar(bits) => ('s', bits),
            Element::Pointer(space) => ('p', space),
        };
        match self.lanes {
            0 => write!(f, "{letter}{number}"),
            lanes => write!(f, "<{lanes} x {letter}{number}>"),
        }
    }
}
