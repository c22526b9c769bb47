//! The views of machine code.

use super::Session;
use crate::Error;
use crate::report::{BitLayout, Encoding};

impl Session {
    pub fn assembly(&mut self, _: usize) -> Result<String, Error> {
        Err(Error::new("the encoder is not connected"))
    }

    pub fn object(&mut self, _: usize) -> Result<Vec<u8>, Error> {
        Err(Error::new("the encoder is not connected"))
    }

    pub fn encoding(&mut self, _: usize) -> Result<Encoding, Error> {
        Err(Error::new("the encoder is not connected"))
    }

    pub fn bits(&mut self, _: usize, _: u32) -> Result<Vec<BitLayout>, Error> {
        Err(Error::new("the encoder is not connected"))
    }
}
