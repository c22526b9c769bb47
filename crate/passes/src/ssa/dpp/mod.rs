//! `gcn-dpp-combine`: lets the readers of a move between lanes fetch from the other lane themselves.

mod halves;
mod reader;

use wavemir_isa::{OpName, feature, op, reg};
use wavemir_mir::{
    Clause, Cursor, Function, InstId, NewInst, Operand, Reason, RegFlags, Ruling, Site, VReg,
    ensure,
};
use wavemir_target::constants::part_of_number;

use crate::{Context, Flag, Needs, Outcome, Pass};
use reader::{Fetch, Rest};

pub const PASS: Pass = Pass::new(
    "gcn-dpp-combine",
    "Lets the readers of a move between lanes fetch from the other lane themselves.",
    run,
)
.needs(Needs::SSA)
.optimization()
.works_on("`V_MOV_B32_dpp`, its 64-bit forms, and their readers")
.switched_by(&[&ENABLED]);

const ENABLED: Flag =
    Flag::switch("amdgpu-dpp-combine", "Whether the pipeline has this pass", true);

const FETCHES: Reason = Reason::new(
    "In its DPP form it reads the other lane itself, as a move between lanes did for it.",
)
.removes(RegFlags::KILL, "Other readers of the move may now read {reg} after this one.");
const NEEDLESS: Reason =
    Reason::new("All that read the moved value now fetch it from the other lane themselves.")
        .overriding()
        .adds(
            RegFlags::UNDEF,
            "The move that gave {reg} is gone, and nothing reads this part any more.",
        );
const NO_OLD_VALUE: Reason = Reason::new(
    "A DPP instruction names a value for the lanes that it skips. Here it skips none, so any will do.",
);
const READ_LATER: Reason = Reason::FLAGS.removes(
    RegFlags::KILL,
    "The readers of a move of {reg} now read it themselves, further down.",
);

/// As in llc: how many readers a move may have, and how far they may be.
const MOST_READERS: usize = 10;
const REACH: usize = 20;

fn run(f: &mut Cursor<'_>, _: &Context) -> Outcome {
    if !f.target.has(feature::DPP) {
        f.omit_all("this GPU has no DPP");
        return Ok(());
    }
    let is_move =
        |it| matches!(it, op::V_MOV_B32_dpp | op::V_MOV_B64_dpp | op::V_MOV_B64_DPP_PSEUDO);
    for mov in f.insts_where(&is_move).into_iter().rev() {
        if !f[mov].is_erased && !try_combine(f, mov) && f[mov].opcode != op::V_MOV_B32_dpp {
            for half in halves::split(f, mov).into_iter().flatten() {
                try_combine(f, half);
            }
        }
    }
    Ok(())
}

fn try_combine(f: &mut Cursor<'_>, mov: InstId) -> bool {
    let Err(obstacle) = combine(f, mov) else { return true };
    f.omit(mov, "It is not combined with its readers", obstacle);
    if let Some(result) = f[mov].result_vreg().filter(|_| f.takes_omissions()) {
        for read in f.uses(result).collect::<Vec<_>>() {
            f.omit(
                read.inst,
                Clause::about("It does not take over the work of {related}", mov),
                obstacle,
            );
        }
    }
    false
}

/// The reads of a result, if they all follow closely and under the same EXEC.
fn near_reads(f: &Function, maker: InstId) -> Ruling<Vec<Site>> {
    let about = |text| Clause::about(text, maker);
    let result = f[maker].result_vreg().ok_or(about("{related} writes a physical register"))?;
    let reads: Vec<_> = f.uses(result).take(MOST_READERS + 1).collect();
    ensure(
        reads.len() <= MOST_READERS,
        about("the result of {related} is read more than 10 times"),
    )?;
    let mut left = reads.len();
    for inst in f.forward_from(f[maker].next).filter(|&it| !f[it].is_debug()).take(REACH) {
        left -= reads.iter().filter(|read| read.inst == inst).count();
        if left == 0 {
            break;
        }
        ensure(
            !f.modifies(inst, reg::EXEC),
            Clause::about("{related} writes EXEC before the last read of the moved value", inst),
        )?;
    }
    ensure(
        left == 0,
        about("a reader of {related} is in another block, or more than 20 instructions away"),
    )?;
    Ok(reads)
}

/// The instruction that makes the value, seen through copies and tuples, and the operand for it.
fn origin(f: &Function, mut value: Operand) -> Option<(InstId, Operand)> {
    for _ in 0..REACH {
        let maker = f.def(value.virt()?)?;
        let further = match f[maker].opcode {
            op::COPY | op::V_MOV_B32_e32 => {
                let source = f[maker].source();
                Some(source.with_sub(source.sub.compose(value.sub)))
            }
            op::REG_SEQUENCE => {
                f.pieces(maker).find(|it| it.part == value.sub).map(|it| f[it.site])
            }
            _ => None,
        };
        match further.filter(|it| it.virt().is_some()) {
            Some(source) if source.is_undef() => return None,
            Some(source) => value = source,
            None => return Some((maker, value)),
        }
    }
    Some((f.def(value.virt()?)?, value))
}

fn combine(f: &mut Cursor<'_>, id: InstId) -> Ruling {
    let mov = &f[id];
    let (old, source) = (mov[OpName::Old], mov[OpName::Src0]);
    old.virt()
        .and(source.virt())
        .ok_or("the move's source or old value is not in a virtual register")?;
    ensure(!mov.is_bundled, "the move is in a bundle")?;
    let maker = origin(f, old).filter(|it| f[it.0].opcode != op::IMPLICIT_DEF);
    let number = maker.and_then(|(maker, read)| part_of_number(f[maker].moved_number()?, read.sub));
    let skips_none =
        [OpName::RowMask, OpName::BankMask].iter().all(|&it| mov.named_imm(it) == Some(15));
    let gives_zero = mov.is_set(OpName::BoundCtrl);
    let rest = match number {
        _ if skips_none && (gives_zero || number == Some(0)) => Rest::Zero,
        Some(number) if number == 0 || !gives_zero => Rest::Number(number),
        Some(_) => return Err("some lanes of the move may get 0 and others its old value, and a reader cannot allow for both".into()),
        None => return Err("the move may skip lanes, and the old value that they keep is not a known number".into()),
    };
    let (mut reads, mut pieces, mut readers) = (near_reads(f, id)?, Vec::new(), Vec::new());
    let mut fetch = Fetch { mov: id, rest, old };
    while let Some(read) = reads.pop() {
        if f[read.inst].opcode != op::REG_SEQUENCE {
            _ = reader::combined(f, &fetch, read)?;
            let is_first = readers.iter().all(|other: &Site| other.inst != read.inst);
            ensure(
                is_first,
                Clause::about(
                    "{related} reads the moved value twice, and only one source can come from another lane",
                    read.inst,
                ),
            )?;
            readers.push(read);
            continue;
        }
        let part = f.piece(read).part;
        let mut through = near_reads(f, read.inst)?;
        through.retain(|&it| f[it].sub.is_whole() || f[it].sub.lanes().overlaps(part.lanes()));
        ensure(
            through.iter().all(|&it| f[it].sub == part),
            Clause::about(
                "the moved value is read together with other parts of {related}",
                read.inst,
            ),
        )?;
        ensure(pieces.len() < MOST_READERS, "the moved value goes into more than 10 tuples")?;
        reads.append(&mut through);
        pieces.push(read);
    }
    ensure(!readers.is_empty(), "nothing computes with the moved value")?;
    if let (Rest::Zero, Some(_), Some(result)) = (rest, maker, f[id].result_vreg()) {
        let any = f.new_vreg_like(result);
        f.because(&NO_OLD_VALUE).insert_before(id, NewInst::new(op::IMPLICIT_DEF).def(any));
        fetch.old = Operand::read(any);
    }
    for read in readers {
        let new = reader::combined(f, &fetch, read)?;
        let mut f = f.because(&FETCHES);
        let new = f.replace(read.inst, new);
        [source, fetch.old]
            .iter()
            .filter_map(Operand::virt)
            .for_each(|it| keep_alive(&mut f, it, id, new));
    }
    let mut f = f.because(&NEEDLESS);
    f.erase(id);
    for piece in pieces {
        match f.has_unread_result(piece.inst) {
            true => f.erase(piece.inst),
            false => f.set_flag(piece, RegFlags::UNDEF, true),
        }
    }
    Ok(())
}

fn keep_alive(f: &mut Cursor<'_>, reg: VReg, from: InstId, to: InstId) {
    let between = f.forward_from(f[from].next).take_while(|&inst| inst != to);
    for killer in between.filter(|&inst| f[inst].kills(reg)).collect::<Vec<_>>() {
        f.because(&READ_LATER).clear_kills_in(killer, reg);
    }
}
