//! Two ways to get rid of `vreg_1`, the class of a boolean in each lane: as lane masks in scalar
//! registers, which is today's, and as 0 or -1 in vector registers, which came first.

pub mod masks;
mod regions;
pub mod vectors;

use wavemir_isa::{class, op};
use wavemir_mir::{Cursor, Function, NewInst, Operand, Reg, VReg};
use wavemir_target::classes::class_of_part;

pub fn is_boolean(f: &Function, operand: &Operand) -> bool {
    operand.virt().is_some_and(|reg| f[reg].class() == Some(class::VREG_1))
}

/// Whether it is a scalar with a bit for each lane.
fn is_lane_mask(f: &Function, operand: &Operand) -> bool {
    class_of_part(f, operand)
        .is_some_and(|class| class.is_sgpr() && class.bits() == f.target.wave_size())
}

/// -1 in the lanes of the mask, and 0 in the other active ones.
fn spread(result: impl Into<Reg>, mask: Operand) -> NewInst {
    NewInst::new(op::V_CNDMASK_B32_e64).def(result).imm(0).imm(0).imm(0).imm(-1).operand(mask)
}

fn new_mask(f: &mut Cursor<'_>) -> VReg {
    f.new_vreg(f.target.bool_class())
}
