//! The cursor's hold on its function, which notices every write.

use std::ops::{Deref, DerefMut};

use crate::Function;

pub(super) struct Access<'a>(&'a mut Function);

impl<'a> Access<'a> {
    pub fn new(function: &'a mut Function) -> Self {
        Self(function)
    }

    /// For a write that changes nothing that is printed or verified.
    pub fn unseen(&mut self) -> &mut Function {
        self.0
    }

    /// The function's own methods that change its body note that themselves.
    #[inline]
    pub fn header(&mut self) -> &mut Function {
        self.0.edits.is_of_header = true;
        self.0
    }

    pub fn reborrow(&mut self) -> Access<'_> {
        Access(self.0)
    }
}

impl Deref for Access<'_> {
    type Target = Function;

    #[inline]
    fn deref(&self) -> &Function {
        self.0
    }
}

impl DerefMut for Access<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Function {
        self.0.edits.is_of_body = true;
        self.0
    }
}
