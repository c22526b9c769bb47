//! Decodes the sections of code, and finds where each function starts and ends.

use object::elf::{STB_LOCAL, STT_FUNC, STT_OBJECT};
use rustc_hash::FxHashSet;
use wavemir_isa::{Target, Trait, op};
use wavemir_mc::assemble::Placed;
use wavemir_mc::elf::{STT_AMDGPU_HSA_KERNEL, Symbol};
use wavemir_mc::{CounterSum, Decoded, Decoder};

pub(crate) struct Extent<'a> {
    /// `None` for code that has no label.
    pub symbol: Option<&'a Symbol>,
    pub section: usize,
    pub start: u64,
    pub end: u64,
}

/// Decodes from each instruction of the text afresh, so that data cannot swallow one.
pub(crate) fn decode(
    decoder: &Decoder,
    section: &[u8],
    placed: &[&Placed],
    range: std::ops::Range<u64>,
) -> Vec<Decoded> {
    let later = &placed[placed.partition_point(|it| it.offset <= range.start)..];
    let inside = later.iter().take_while(|it| it.offset < range.end);
    let cuts = inside.filter(|it| it.is_instruction).map(|it| it.offset);
    let (mut code, mut start) = (Vec::new(), range.start);
    for end in cuts.chain([range.end]) {
        decoder.decode_range(section, start..end, &mut code);
        start = end;
    }
    code
}

/// Whether it is an instruction, and not one with which alignment fills a gap.
pub(crate) fn is_work(target: &Target, section: &[u8], piece: &Decoded) -> bool {
    let fillers = [op::S_NOP, op::S_CODE_END].map(|opcode| target.real_opcode(opcode));
    piece.inst.as_ref().is_some_and(|inst| !fillers.contains(&Some(inst.opcode())))
        && section[piece.offset as usize..piece.end() as usize].iter().any(|&byte| byte != 0)
}

fn ends_path(piece: &Decoded) -> bool {
    piece.inst.as_ref().is_some_and(|inst| inst.opcode().has(Trait::BARRIER))
}

/// Drops what only fills the space after the end of the last path.
pub(crate) fn trim_padding(target: &Target, section: &[u8], code: &mut Vec<Decoded>) {
    let Some(last) = code.iter().rposition(|piece| is_work(target, section, piece)) else { return };
    let is_reached = |piece: &Decoded| piece.branch().is_some_and(|it| it.1 == code[last].end());
    if ends_path(&code[last]) && !code.iter().any(is_reached) {
        code.truncate(last + 1);
    }
}

/// A function starts at a symbol that is declared as one or has a descriptor, and where a call leads.
/// Text that declares none is cut at the global labels, and at the others that control does not
/// reach from above. `work` is the section's code without its padding.
pub(crate) fn functions<'a>(
    (section, size): (usize, u64),
    symbols: &[&'a Symbol],
    has_descriptor: &dyn Fn(&Symbol) -> bool,
    work: &[Decoded],
    called: &[u64],
) -> Vec<Extent<'a>> {
    let entries = entries(work);
    let is_declared =
        |it: &Symbol| matches!(it.kind, STT_FUNC | STT_AMDGPU_HSA_KERNEL) || has_descriptor(it);
    let mut named: Vec<&Symbol> = symbols.iter().copied().filter(|it| is_declared(it)).collect();
    if named.is_empty() {
        let labels = symbols.iter().filter(|it| !it.is_optional && it.kind != STT_OBJECT);
        named.extend(labels.filter(|it| it.binding != STB_LOCAL || entries.contains(&it.address)));
    }
    let mut starts: Vec<_> = named.into_iter().map(|it| (it.address, Some(it))).collect();
    starts.extend(called.iter().filter(|&at| entries.contains(at)).map(|&at| (at, None)));
    // Of the names for one place, a kernel's counts.
    starts.sort_by_cached_key(|it| (it.0, !it.1.is_some_and(has_descriptor)));
    starts.dedup_by_key(|it| it.0);
    let mut extents = vec![Extent { symbol: None, section, start: 0, end: size }];
    for (start, symbol) in starts {
        extents.last_mut().into_iter().for_each(|last| last.end = start.min(size));
        extents.push(Extent { symbol, section, start, end: size });
    }
    let has_work = |extent: &Extent| {
        let next = work.get(work.partition_point(|piece| piece.offset < extent.start));
        next.is_some_and(|piece| piece.offset < extent.end)
    };
    let is_alone = extents.len() == 1;
    extents.retain(|it| it.start < it.end && (is_alone || it.symbol.is_some() || has_work(it)));
    extents
}

/// Whether it is the wait with which compilers begin a callable function.
pub(crate) fn waits_for_caller(target: &Target, first: &Decoded) -> bool {
    let waits = [op::S_WAITCNT, op::S_WAIT_LOADCNT_DSCNT].map(|wait| target.real_opcode(wait));
    first.inst.as_ref().is_some_and(|inst| waits.contains(&Some(inst.opcode())))
}

/// Whether a sum in `work` is the address of a function at `offset`. A long branch jumps at once.
pub(crate) fn is_callee(target: &Target, work: &[Decoded], sum: &CounterSum, offset: u64) -> bool {
    let opcode = |piece: &Decoded| piece.inst.as_ref().map(|inst| inst.opcode());
    let first = work.binary_search_by_key(&offset, |piece| piece.offset).ok();
    let mut next = work[sum.halves[1] + 1..].iter().take(2).map(opcode);
    first.is_some_and(|nth| waits_for_caller(target, &work[nth]))
        && !next.any(|it| it == target.real_opcode(op::S_SETPC_B64))
}

/// The start, and each place after the end of a path that no branch leads to or past.
fn entries(code: &[Decoded]) -> FxHashSet<u64> {
    let (mut entries, mut reach, mut is_open) = (FxHashSet::from_iter([0]), None, false);
    let end = code.last().map_or(0, Decoded::end);
    for piece in code {
        if !is_open && reach < Some(piece.offset) {
            entries.insert(piece.offset);
        }
        reach = reach.max(piece.branch().map(|it| it.1).filter(|&to| to < end));
        is_open = !ends_path(piece);
    }
    entries
}
