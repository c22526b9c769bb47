//! `si-shrink-instructions`: picks shorter encodings.
//!
//! Before allocation, many short forms are out of reach, since they need VCC or a result that is
//! also a source. Then it leaves hints for the allocator, and takes those forms in its second run.

mod image;
mod scalar;
mod swap;
mod vector;

use wavemir_isa::{Generation, Kind, Target, Trait, op};
use wavemir_mir::{Cursor, InstId, Operand, Reason, Reg, Ruling};
use wavemir_target::constants::is_inline_32;

use crate::{Context, Fixes, Outcome, Pass};

pub const PASS: Pass = Pass::new(
    "si-shrink-instructions",
    "Picks 32-bit encodings and forms that need no literal.",
    run,
)
.optimization()
.works_on("VOP3 instructions, moves and scalar instructions with a literal, three moves that swap, and the addresses of images")
.fixes(Fixes::IMPLICIT_OPS);

const INLINE_TWIN: Reason =
    Reason::new("The constant is an inline one reversed or inverted, so it needs no literal.");

fn run(f: &mut Cursor<'_>, context: &Context) -> Outcome {
    let mut block = f.entry();
    while let Some(current) = block {
        let mut next = f[current].first;
        while let Some(inst) = next {
            next = f[inst].next;
            if !f[inst].is_bundled {
                next = shrink(f, inst, context).or(next);
            }
        }
        block = f[current].next;
    }
    Ok(())
}

/// Gives the instruction to go on with, if that is not simply the next.
fn shrink(f: &mut Cursor<'_>, inst: InstId, context: &Context) -> Option<InstId> {
    let (opcode, generation) = (f[inst].opcode, f.target.generation());
    let ruling = match opcode {
        op::V_MOV_B32_e32 if f[inst].source().is_imm() && f.properties.no_vregs => {
            use_inline_twin(f, inst)
        }
        op::V_MOV_B32_e32 | op::V_MOV_B16_t16_e32 | op::COPY if generation >= Generation::Gfx9 => {
            return swap::form(f, inst);
        }
        op::S_MOV_B32 => scalar::shrink_move(f, inst),
        op::S_ADD_I32 | op::S_MUL_I32 => scalar::shrink_arithmetic(f, inst),
        op::S_AND_B32 | op::S_OR_B32 | op::S_XOR_B32 => scalar::shrink_logic(f, inst),
        _ if opcode.is(Kind::VOP3) => vector::shrink(f, inst, context),
        _ if opcode.is(Kind::SOPC)
            && opcode.has(Trait::COMPARE)
            && generation < Generation::Gfx12 =>
        {
            scalar::shrink_compare(f, inst)
        }
        _ if opcode.is(Kind::MIMG) && generation >= Generation::Gfx10 && f.properties.no_vregs => {
            _ = image::join_addresses(f, inst);
            Ok(())
        }
        _ => Ok(()),
    };
    if let Err(obstacle) = ruling {
        f.omit(inst, "It gets no shorter", obstacle);
    }
    None
}

const NO_LITERAL: &str = "it has no literal number to save";

/// The operand's value, if it is a constant that needs a 32-bit literal.
fn literal(target: &Target, operand: &Operand) -> Option<i32> {
    operand.imm().map(|value| value as i32).filter(|&value| !is_inline_32(target, value))
}

/// `S_NOT_B32` is not among the choices, since it writes SCC.
fn use_inline_twin(f: &mut Cursor<'_>, inst: InstId) -> Ruling {
    let value = literal(&f.target, &f[inst].source()).ok_or(NO_LITERAL)?;
    let twins = match f[inst].opcode {
        op::S_MOV_B32 => &[(op::S_BREV_B32, value.reverse_bits())][..],
        _ => &[(op::V_NOT_B32_e32, !value), (op::V_BFREV_B32_e32, value.reverse_bits())],
    };
    let &(opcode, twin) = (twins.iter().find(|twin| is_inline_32(&f.target, twin.1)))
        .ok_or("no form without a literal gives this number")?;
    f.because(&INLINE_TWIN).set_opcode(inst, opcode);
    f.because(&INLINE_TWIN).set_imm(inst.source(), twin.into());
    Ok(())
}

fn hint(f: &mut Cursor<'_>, reg: Reg, wanted: Reg) {
    if let Some(reg) = reg.virt() {
        f.vreg_mut(reg).hint = Some(wanted);
    }
}
