//! Lanes that the coalescer left with no value, though the code shows an older one in them.

use wavemir_isa::LaneMask;
use wavemir_mir::{BlockId, InstId};

use super::body::Body;
use super::emit::{Resolved, moves};
use crate::fault::CauseKind;
use crate::program::{Lanes, Operand};
use crate::registers::Place;

impl Body<'_, '_> {
    /// `before` is `None` at the end of the block.
    pub fn pass_voids(&mut self, block: BlockId, before: Option<InstId>) {
        for void in self.voids.remove(&(block, before)).unwrap_or_default() {
            self.out.inst = before;
            if let Some(whole) = self.places.virtuals[void.reg] {
                self.clear_lanes(whole, void.lanes);
            }
        }
    }

    /// Another read may need what this one does not, so it gets a copy.
    pub fn hide_void_lanes(&mut self, id: InstId, inst: &mut Resolved) {
        for (site, arg) in self.function.sites(id).zip(&mut inst.args) {
            let sub = self.function[site].sub;
            let void = sub.lanes_from_whole(!self.function.needed_lanes(site));
            let Some(place) = arg.place.filter(|_| void.any()) else { continue };
            let copy = self.places.allocate(place.vector, place.width());
            self.out.compute_in(Lanes::All, moves(copy, arg.value));
            self.clear_lanes(copy, void);
            (arg.value, arg.place) = (copy.into(), Some(copy));
        }
    }

    fn clear_lanes(&mut self, place: Place, lanes: LaneMask) {
        let origin = self.origin(CauseKind::Void, None);
        // The low half of a dword has the higher lane bit.
        let halves = (0..place.width() / 16).filter(|half| lanes.0 >> (half ^ 1) & 1 != 0);
        for half in halves {
            self.out.assign(place.part(16 * half, 16), Operand::Undefined(origin));
        }
    }
}
