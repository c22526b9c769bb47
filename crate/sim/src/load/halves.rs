//! A 16-bit value is returned or passed in a whole VGPR, whose other half may not be live.

use wavemir_analysis::UnitSet;
use wavemir_isa::RegFile;
use wavemir_mir::InstId;

use super::body::Body;
use super::physical_place;
use crate::fault::CauseKind;
use crate::program::Operand;

impl Body<'_, '_> {
    /// What such a half happens to hold is no result, so it becomes undefined.
    pub fn discard_dead_halves(&mut self, id: InstId) {
        let (f, mut live) = (self.function, UnitSet::default());
        if !f.properties.tracks_liveness {
            return;
        }
        live.add_live_ins(f, f[id].block);
        for earlier in f.insts(f[id].block).take_while(|&earlier| earlier != id) {
            let written = f[earlier].operands.iter().filter(|operand| operand.is_def());
            written.filter_map(|operand| operand.phys()).for_each(|reg| live.insert(reg));
        }
        for (index, operand) in f[id].operands.iter().enumerate().filter(|(_, it)| !it.is_def()) {
            let word = operand.phys().filter(|reg| reg.file() == RegFile::Vgpr && reg.bits() == 32);
            let Some((word, place)) = word.zip(word.and_then(physical_place)) else { continue };
            if live.overlaps(word) && !live.covers(word) {
                let from = if live.has_unit(word.units().start) { 16 } else { 0 };
                let origin = self.origin(CauseKind::DeadHalf, Some((index, operand)));
                self.out.assign(place.part(from, 16), Operand::Undefined(origin));
            }
        }
    }
}
