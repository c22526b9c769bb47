//! ELF files: fill an [`Image`] and [`write()`] it, or find the [`code_objects`] of a file and [`load()`] them.

mod bundle;
mod image;
mod load;
mod numbers;
mod query;
mod sections;
mod write;

pub use bundle::{code_objects, is_container};
pub use image::{Filled, Image, Location, Relocation, Symbol, Target};
pub use load::{Names, load};
pub use numbers::*;
pub use sections::{Content, Section, Sections};
pub use write::write;
