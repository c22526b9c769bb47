//! The jump that computes its target, for a branch that is too long.

use rustc_hash::FxHashMap;
use wavemir_analysis::UnitSet;
use wavemir_isa::{Generation, Kind, PhysReg, RegFile, Trait, WaitField, feature, op, reg};
use wavemir_mir::{
    At, BlockId, Code, Cursor, Diagnostic, Function, IdSet, Inst, InstId, NewInst, Operand, Reason,
    TargetFlag, Value,
};
use wavemir_target::hazards::dependency::Dependency;
use wavemir_target::spare::{Saved, spare_registers};

use crate::frame::parking::{Parking, Room};

static SGPR_HAZARD: Reason = Reason::new(
    "A vector instruction may have read the SGPRs of this long jump, and then the hardware does not wait by itself for a scalar write of them.",
);

static STILL_READ: Reason =
    Reason::new("{related} may not yet have read the SGPRs that this long jump overwrites.");
static PAST_LANDING: Reason = Reason::new(
    "The next block now restores the SGPRs that a long jump has borrowed, so other paths jump over it.",
);

/// The registers that a function's long jumps can have.
pub(super) struct Jumps {
    /// The SGPR pairs that the function may overwrite where they are not live.
    spare: Vec<PhysReg>,
    room: Option<Room>,
    /// For a block at which no pair is free: the one before it that restores the borrowed pair.
    landings: FxHashMap<BlockId, (BlockId, Parking)>,
    /// Whether a pair has been borrowed since hazards were last mended.
    pub has_borrowed: bool,
}

impl Jumps {
    pub fn new(f: &Function) -> Self {
        let spare = match f.info.long_branch_reg {
            PhysReg::NONE => spare_registers(f, RegFile::Sgpr, 2, Saved::No).collect(),
            reserved => vec![reserved],
        };
        Self { spare, room: None, landings: FxHashMap::default(), has_borrowed: false }
    }

    /// The pair in which `branch` can compute the address of `target`, or `None` to borrow one.
    pub fn free_pair(
        &self,
        f: &Function,
        branch: InstId,
        target: BlockId,
    ) -> Result<Option<PhysReg>, Diagnostic> {
        let mut live = UnitSet::default();
        live.add_live_ins(f, target);
        if !f.properties.tracks_liveness || live.overlaps(reg::SCC) {
            let message =
                "this branch is too long, and SCC is not known to be free to compute its target";
            return Err(Diagnostic::error(Code::BranchTooFar, branch, message));
        }
        Ok(self.spare.iter().copied().find(|&pair| !live.overlaps(pair)))
    }

    /// How a pair is kept on the way to `target`, and the block that restores it.
    pub fn landing(
        &mut self,
        c: &mut Cursor<'_>,
        branch: InstId,
        target: BlockId,
    ) -> Result<(BlockId, Parking), Diagnostic> {
        self.has_borrowed = true;
        if let Some(known) = self.landings.get(&target) {
            return Ok(known.clone());
        }
        self.room = self.room.or_else(|| Room::find(c));
        let choice = self.room.zip(self.spare.first());
        let parking = choice.and_then(|(room, &pair)| Parking::new(c, room, pair, target));
        let (parking, before) = parking.zip(c[target].prev).ok_or_else(|| no_pair(branch))?;
        let falls = c.last_real(before).is_none_or(|last| !c.has(last, Trait::BARRIER));
        if falls && c[before].has_successor(target) {
            let jump = NewInst::new(op::S_BRANCH).block(target);
            c.because(&PAST_LANDING).insert(At::End(before), jump);
        }
        let landing = c.new_block(Some(before));
        *c.live_ins_mut(landing) = c[target].live_ins.clone();
        c.add_live_in(landing, parking.vgpr);
        c.sort_live_ins(landing);
        c.add_successor(landing, target);
        parking.fetch(c, landing, branch)?;
        self.landings.insert(target, (landing, parking.clone()));
        Ok((landing, parking))
    }
}

fn no_pair(branch: InstId) -> Diagnostic {
    let message = "this branch is too long, and no pair of SGPRs is free or can be saved to compute its target";
    Diagnostic::error(Code::BranchTooFar, branch, message)
        .with_help("keep a pair free with `longBranchReservedReg`")
}

/// Its symbols have no names, as in llc. The encoder fills in the distance to the block's one successor.
pub(super) fn insert(c: &mut Cursor<'_>, block: BlockId, pair: PhysReg, branch: InstId) {
    let (end, location) = (At::End(block), c[branch].location);
    let new = |opcode| NewInst::new(opcode).location(location);
    let origin = c.intern("post-instr-symbol <mcsymbol >");
    let distance = Operand::new(Value::Label(c.intern(""))).with_target_flag(TargetFlag::FarBranch);
    if let Some(reader) = pending_reader(c, block, pair) {
        let wait = new(op::S_WAITCNT_DEPCTR).imm(Dependency::MemoryReads.bits(&c.target).into());
        c.because(STILL_READ.about(reader)).insert(end, wait);
    }
    c.insert(end, new(op::S_GETPC_B64).def(pair).attributes(origin));
    flush_sgpr_writes(c, end, branch);
    for (opcode, half) in [op::S_ADD_U32, op::S_ADDC_U32].into_iter().zip(pair.dword_regs()) {
        c.insert(end, new(opcode).def(half).reg(half).operand(distance));
    }
    flush_sgpr_writes(c, end, branch);
    c.insert(end, new(op::S_SETPC_B64).reg(pair));
}

/// On gfx10.1, an access that may have yet to read the pair at the end of the block.
fn pending_reader(f: &Function, block: BlockId, pair: PhysReg) -> Option<InstId> {
    let has_hazard = f.target.has(feature::VMEM_TO_SCALAR_WRITE_HAZARD);
    let (mut open, mut seen) = (Vec::from_iter(has_hazard.then_some(block)), IdSet::default());
    let ends = |inst: &Inst| inst.is(Kind::VALU) || Dependency::MemoryReads.is_awaited_by(inst);
    let reads = |inst: &Inst| inst.is(Kind::BUFFER | Kind::IMAGE | Kind::FLAT) && inst.reads(pair);
    while let Some(block) = open.pop() {
        match f.insts_reversed(block).find(|&id| reads(&f[id]) || ends(&f[id])) {
            Some(id) if reads(&f[id]) => return Some(id),
            Some(_) => {}
            None => open.extend(f[block].preds().filter(|&earlier| seen.insert(earlier))),
        }
    }
    None
}

/// The passes for hazards have run, so the jump looks after its own.
fn flush_sgpr_writes(c: &mut Cursor<'_>, at: At, branch: InstId) {
    let generation = c.target.generation();
    if generation == Generation::Gfx12 || generation == Generation::Gfx11 && !c.target.is_wave32() {
        let fields = WaitField::all_of(op::S_WAITCNT_DEPCTR, generation);
        let scalar_writes = fields.iter().filter(|field| field.name == "depctr_sa_sdst");
        let operand = scalar_writes.fold(WaitField::no_wait(fields), |bits, it| it.set(bits, 0));
        let wait =
            NewInst::new(op::S_WAITCNT_DEPCTR).imm(operand.into()).location(c[branch].location);
        c.because(&SGPR_HAZARD).insert(at, wait);
    }
}
