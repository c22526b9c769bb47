//! `si-fold-operands`: puts what a move or copy carries straight into the instructions that read it.
//!
//! For each move, `uses` visits the readers, `plan` finds a legal place in each (by commuting or by
//! changing the opcode, if need be), and `apply` rewrites them. The other modules are folds of one
//! instruction: `constants`, `modifiers`, `frame` and `agpr`.

mod agpr;
mod apply;
mod constants;
mod frame;
mod lanes;
mod modifiers;
mod omissions;
mod packed;
mod plan;
mod source;
mod uses;

use wavemir_analysis::depth_first;
use wavemir_isa::{OpName, SubReg, class, op, reg};
use wavemir_mir::{
    Cursor, Function, IdSet, InstId, Operand, Reason, RegFlags, Ruling, Site, VReg, ensure,
};

use self::lanes::DivergentLoops;
use self::omissions::Unfolded;
use self::plan::Plan;
use self::source::{Source, is_constant, moved_operand};
use crate::{Context, Needs, Outcome, Pass};

pub const PASS: Pass = Pass::new(
    "si-fold-operands",
    "Puts constants and copied registers straight into the instructions that read them.",
    run,
)
.needs(Needs::SSA)
.optimization()
.works_on("moves and copies, their readers, operations on constants, clamps and scalings");

const LIVES_LONGER: Reason = Reason::FLAGS.removes(RegFlags::KILL, "The register is now read in place of the result of {related}, so this may not be its last read.");
const ALL_FOLDED: Reason = Reason::new("Nothing reads its result any more.");
const SAME_M0: Reason = Reason::new("M0 has held this value since {related}.");
const BYPASSED: Reason =
    Reason::new("{related} is gone, so it reads {new}, which has the same value now.");
const WHOLE_SCALAR: Reason =
    Reason::new("A 16-bit scalar value takes up its whole register, so the copy reads all of it.");

fn run(f: &mut Cursor<'_>, _: &Context) -> Outcome {
    let loops = DivergentLoops::of(f);
    let mut folder = Folder {
        f,
        loops,
        unkilled: IdSet::default(),
        plan: Plan::default(),
        unfolded: Vec::new(),
    };
    for block in depth_first(folder.f) {
        let (mut next, mut known_m0) = (folder.f[block].first, None);
        while let Some(id) = next {
            next = folder.f[id].next;
            if !folder.f[id].is_bundled && !folder.f[id].is_erased {
                folder.visit(id, &mut known_m0);
            }
        }
        agpr::share_phi_inputs(folder.f, block);
    }
    folder.report_unfolded();
    Ok(())
}

struct Folder<'a, 'f> {
    f: &'a mut Cursor<'f>,
    loops: DivergentLoops,
    /// Registers known to have no kill flag, so that their uses are not walked again and again.
    unkilled: IdSet<VReg>,
    plan: Plan,
    unfolded: Vec<Unfolded>,
}

impl Folder<'_, '_> {
    /// `known_m0` is the operand that the block last moved into M0.
    fn visit(&mut self, id: InstId, known_m0: &mut Option<Site>) {
        constants::fold_select(self.f, id);
        let is_done = match self.f[id].opcode {
            op::V_AND_B32_e32 | op::V_AND_B32_e64 => self.fold_zero_extension(id),
            op::REG_SEQUENCE => agpr::fold_sequence(self.f, id),
            op::PHI => agpr::fold_phi(self.f, id),
            _ => self.f[id].may_load() && agpr::fold_load(self.f, id),
        };
        if is_done {
            return;
        }
        if let Some(moved) = moved_operand(self.f, id) {
            return match self.f[id].result().is(reg::M0) {
                true => self.track_m0(moved, known_m0),
                false => self.fold_move(moved),
            };
        }
        if known_m0.is_some() && self.f.modifies(id, reg::M0) {
            *known_m0 = None;
        }
        if !self.fold_scale(id) {
            self.fold_clamp(id);
        }
    }

    fn track_m0(&mut self, moved: Site, known: &mut Option<Site>) {
        match known.filter(|&known| self.f[known].is_identical_to(&self.f[moved])) {
            Some(known) => self.f.because(SAME_M0.about(known.inst)).erase(moved.inst),
            None => *known = self.f[moved].phys().is_none().then_some(moved),
        }
    }

    fn foldable_result(&self, moved: Site) -> Ruling<VReg> {
        let (inst, value) = (&self.f[moved.inst], &self.f[moved]);
        ensure(
            value.phys().is_none_or(|reg| reg.is_constant()),
            "its source is a physical register, which may change",
        )?;
        ensure(
            value.is_reg() || is_constant(value),
            "its source is a kind of symbol that is not folded",
        )?;
        ensure(!inst.is_set(OpName::Src0Modifiers), "its source has modifiers")?;
        inst.result_vreg().ok_or("it writes a physical register".into())
    }

    fn fold_move(&mut self, moved: Site) {
        let (id, value) = (moved.inst, self.f[moved]);
        let result = match self.foldable_result(moved) {
            Ok(result) => result,
            Err(obstacle) => {
                return self.f.omit(id, "Its value is not folded into any reader", obstacle);
            }
        };
        let is_scalar = |reg: VReg| self.f[reg].class() == Some(class::SREG_32);
        if self.f[id].is_copy() && is_scalar(result) && value.virt().is_some_and(is_scalar) {
            self.f.because(&WHOLE_SCALAR).set_sub(moved, SubReg::WHOLE);
        }
        if self.f[id].is_copy() && value.sub.is_whole() && agpr::fold_copy_of_sequence(self.f, id) {
            return;
        }
        let source = Source::new(self.f[moved], id);
        let is_changed = self.fold_into_uses(result, source);
        self.erase_unread_moves(id);
        if !is_changed && !self.f[id].is_erased {
            frame::compute_in_vgpr(self.f, moved);
        }
    }

    /// Erases the move if nothing reads it, then the moves and the tuple that fed only it.
    fn erase_unread_moves(&mut self, first: InstId) {
        let mut next = Some(first);
        while let Some(id) = next.take().filter(|&id| self.f.has_unread_result(id)) {
            let is_move = moved_operand(self.f, id).is_some();
            if is_move || self.f[id].opcode == op::REG_SEQUENCE {
                self.f.because(&ALL_FOLDED).erase(id);
            }
            let feeder = is_move.then(|| self.f.def(self.f[id].source().virt()?)).flatten();
            next = feeder.filter(|&feeder| self.f[feeder].result_if_any().is_some());
        }
    }

    /// `reader` has just begun to read its register in place of the result of `instead_of`.
    fn extend_life(&mut self, reader: Site, instead_of: InstId) {
        let mut f = self.f.because(LIVES_LONGER.about(instead_of));
        f.set_flag(reader, RegFlags::KILL, false);
        if let Some(reg) = f[reader].virt().filter(|&reg| self.unkilled.insert(reg)) {
            f.clear_kills(reg);
        }
    }

    /// Erases an instruction whose result `stand_in` now holds.
    fn bypass(&mut self, id: InstId, stand_in: VReg, clears_kills: bool, why: &'static Reason) {
        let Some(result) = self.f[id].result_vreg() else { return };
        self.f.because(why).erase(id);
        self.f.replace_reg(result, stand_in, BYPASSED.about(id));
        self.unkilled.remove(stand_in);
        if clears_kills {
            self.f.because(LIVES_LONGER.about(id)).clear_kills(stand_in);
        }
    }
}

/// The defining instruction of a virtual register operand.
fn definition(f: &Function, operand: &Operand) -> Option<InstId> {
    f.def(operand.virt()?)
}
