//! What a move carries, and what can be learnt by looking back through moves.

use smallvec::SmallVec;
use wavemir_isa::{OpName, RegClass, SubReg, Trait, op, reg, sub};
use wavemir_mir::{Function, InstId, Operand, Piece, Ruling, Site};
use wavemir_target::classes::class_of_part;
use wavemir_target::constants::{number_read, part_of_number};
use wavemir_target::legal::check_operand;

use super::definition;

pub const ONLY_A_PART: &str = "the reader takes a part of the value that cannot be named by itself";
pub const OTHER_LANES: &str = "EXEC is not known to be the same at the reader, which must follow within 20 instructions of one block";

/// A value to put in the place of a register.
#[derive(Clone, Copy)]
pub struct Source {
    pub value: Operand,
    /// The move that it comes from.
    pub origin: InstId,
    /// The part of the value that the reader takes.
    pub part: SubReg,
}

impl Source {
    pub fn new(value: Operand, origin: InstId) -> Self {
        Self { value, origin, part: SubReg::WHOLE }
    }

    /// The value as the reader sees it. Only a number can be cut into parts.
    pub fn operand(&self) -> Option<Operand> {
        match self.value.is_imm() {
            true => self.number().map(Operand::immediate),
            false => self.part.is_whole().then_some(self.value),
        }
    }

    pub fn number(&self) -> Option<i64> {
        part_of_number(self.value.imm()?, self.part)
    }

    pub fn fits(&self, f: &Function, site: Site) -> bool {
        self.check(f, site).is_ok()
    }

    pub fn check(&self, f: &Function, site: Site) -> Ruling {
        check_operand(f, site.inst, site.index, &self.operand().ok_or(ONLY_A_PART)?)
    }
}

/// A number, a stack address or the address of a global.
pub fn is_constant(operand: &Operand) -> bool {
    operand.is_imm() || operand.is_frame() || operand.is_global()
}

/// The operand's number, or the one that was moved into its register.
pub fn known_number(f: &Function, operand: &Operand) -> Option<i64> {
    operand.imm().or_else(|| {
        let def = definition(f, operand).filter(|&def| f[def].has(Trait::MOVE_IMM))?;
        number_read(&f[def], operand)
    })
}

/// The source of a plain move or copy.
pub fn moved_operand(f: &Function, id: InstId) -> Option<Site> {
    match f[id].opcode {
        op::V_MOV_B16_t16_e64 => Some(f.site_of(id, OpName::Src0)),
        op::COPY
        | op::WWM_COPY
        | op::S_MOV_B32
        | op::S_MOV_B64
        | op::S_MOV_B64_IMM_PSEUDO
        | op::V_MOV_B16_t16_e32
        | op::V_MOV_B32_e32
        | op::V_MOV_B32_e64
        | op::V_MOV_B64_e32
        | op::V_MOV_B64_e64
        | op::V_MOV_B64_PSEUDO
        | op::V_ACCVGPR_WRITE_B32_e64
        | op::V_ACCVGPR_READ_B32_e64
        | op::V_ACCVGPR_MOV_B32
        | op::AV_MOV_B32_IMM_PSEUDO
        | op::AV_MOV_B64_IMM_PSEUDO => Some(id.source()),
        _ => None,
    }
}

/// The number or virtual register that a chain of moves brought to this operand.
pub fn look_through_moves(f: &Function, site: Site) -> Site {
    // Moves can form a cycle in a block that nothing reaches.
    const LONGEST_CHAIN: usize = 256;
    let earlier = |&site: &Site| {
        let def = definition(f, &f[site]).filter(|_| f[site].sub.is_whole())?;
        moved_operand(f, def).filter(|&moved| f[moved].is_imm() || f[moved].virt().is_some())
    };
    std::iter::successors(Some(site), earlier).take(LONGEST_CHAIN).last().unwrap_or(site)
}

/// The class of a `REG_SEQUENCE`'s inputs, if they are all of a kind.
pub fn input_class(f: &Function, id: InstId) -> Option<RegClass> {
    let mut classes = f.pieces(id).map(|Piece { site, .. }| class_of_part(f, &f[site]));
    let first = classes.next()??;
    classes
        .all(|class| class.and_then(|class| class.common_subclass(first)).is_some())
        .then_some(first)
}

/// The 32- or 64-bit number that fills a `REG_SEQUENCE` over and over, and the class that holds one.
pub fn repeated_number(f: &Function, id: InstId) -> Option<(i64, RegClass)> {
    let numbers = f
        .pieces(id)
        .map(|Piece { site, part, .. }| Some((f[look_through_moves(f, site)].imm()?, part)));
    let numbers: SmallVec<[(i64, SubReg); 4]> = numbers.collect::<Option<_>>()?;
    let class = input_class(f, id)?;
    if numbers.iter().all(|number| number.0 == numbers[0].0) {
        return Some((numbers[0].0, class));
    }
    let join = |pair: &[(i64, SubReg)]| match *pair {
        [(low, first), (high, second)] if first.offset() / 32 + 1 == second.offset() / 32 => {
            Some(high << 32 | i64::from(low as u32))
        }
        _ => None,
    };
    let wide = join(&numbers[..2])
        .filter(|&wide| numbers.chunks(2).all(|pair| join(pair) == Some(wide)))?;
    Some((wide, f.class_of(f[id].result().reg()?)?.sub_reg_class(sub::SUB0_SUB1)?))
}

/// Whether other lanes may be active at `later`. Beyond a short way in one block, they may.
pub fn exec_may_differ(f: &Function, earlier: InstId, later: InstId) -> bool {
    const REACH: usize = 20;
    let between = f.forward_from(f[earlier].next).filter(|&id| !f[id].is_debug()).take(REACH + 1);
    between.into_iter().find(|&id| id == later || f.modifies(id, reg::EXEC)) != Some(later)
}
