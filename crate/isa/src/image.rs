//! How many registers the address of an image instruction takes.

use crate::{Image, Target, feature};

/// Coordinates and gradients of 1D, 2D, 3D, cube, 1D array, 2D array, and the two MSAA forms.
const DIMENSIONS: [(usize, usize); 8] =
    [(1, 2), (2, 4), (3, 6), (3, 4), (2, 2), (3, 4), (3, 4), (4, 4)];

impl Image {
    /// Address words for an offset, a bias and a depth to compare with.
    fn extra_arguments(self) -> usize {
        usize::from(self.bits() >> 13)
    }

    /// `None` if `dim` names no dimension.
    pub fn address_dwords(self, target: &Target, dim: i64, is_a16: bool) -> Option<usize> {
        let &(coordinates, gradients) = DIMENSIONS.get(usize::try_from(dim).ok()?)?;
        let components = coordinates * usize::from(self.contains(Self::COORDINATES))
            + usize::from(self.contains(Self::LOD_CLAMP_OR_MIP));
        let mut dwords = self.extra_arguments() + components.div_ceil(1 + usize::from(is_a16));
        if self.contains(Self::GRADIENTS) {
            let are_packed = self.contains(Self::G16) || is_a16 && !target.has(feature::G16);
            dwords += if are_packed { (gradients / 2).next_multiple_of(2) } else { gradients };
        }
        Some(dwords)
    }
}
