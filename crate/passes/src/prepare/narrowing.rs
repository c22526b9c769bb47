//! `rewrite-partial-reg-uses`: shrinks a register of which only parts are ever named.

use rustc_hash::FxHashMap;
use wavemir_isa::{RegClass, SubReg};
use wavemir_mir::{Cursor, Reason, RegFlags};

use crate::{Analyses, Context, Flag, Outcome, Pass};

pub const PASS: Pass = Pass::new(
    "rewrite-partial-reg-uses",
    "Replaces a register of which only some parts are named by the narrowest that holds them.",
    run,
)
.alias("amdgpu-rewrite-partial-reg-uses")
.preserves(Analyses::all())
.switched_by(&[&ENABLED])
.left_out_at_o0();

const ENABLED: Flag =
    Flag::switch("amdgpu-enable-rewrite-partial-reg-uses", "Puts the pass into the pipeline", true);

const NARROWER: Reason = Reason::new(
    "Only parts of the old register are ever named, and {new} is the narrowest that holds them.",
)
.removes(RegFlags::UNDEF, "It now writes all of {reg}, so no other lane is left undefined.");

/// Where the parts go in the new register.
#[derive(Clone, Copy)]
struct Shift {
    bits: u32,
    /// A part that holds all the others, and so becomes the whole.
    cover: Option<SubReg>,
}

fn run(f: &mut Cursor<'_>, _: &Context) -> Outcome {
    let mut known = FxHashMap::default();
    for reg in f.vregs() {
        let named = || f.defs(reg).chain(f.uses(reg)).map(|site| f[site].sub);
        let Some(class) = f[reg].class().filter(|_| named().all(SubReg::is_part)) else { continue };
        let mut parts: Vec<SubReg> = named().collect();
        parts.sort_by_cached_key(|part| part.index());
        parts.dedup();
        let narrower =
            known.entry((class, parts)).or_insert_with_key(|key| narrowest(class, &key.1));
        let Some((class, shift)) = *narrower else { continue };
        let (new, mut f) = (f.new_vreg(class), f.because(&NARROWER));
        for site in f.mentions(reg).collect::<Vec<_>>() {
            // Only a debug instruction can name a part that is gone.
            let part = shift.apply(f[site].sub).filter(|&part| class.supports(part));
            let operand = f[site].with_reg(new).with_sub(part.unwrap_or(SubReg::WHOLE));
            let is_whole_write = operand.is_def() && operand.sub.is_whole();
            f.set_operand(site, operand);
            if is_whole_write {
                f.set_flag(site, RegFlags::UNDEF, false);
            }
        }
    }
    Ok(())
}

impl Shift {
    /// As far down as the parts can go and stay aligned.
    fn of(class: RegClass, parts: &[SubReg]) -> Option<Self> {
        let start = parts.iter().map(|part| part.offset()).min()?;
        let end = parts.iter().map(|part| part.offset() + part.bits()).max()?;
        let cover = parts.iter().copied().find(|part| part.bits() == end - start);
        let alignment = |part: &SubReg| part.bits().min(if class.is_sgpr() { 128 } else { 32 });
        let strictest = parts.iter().map(alignment).max()?;
        let strict = parts.iter().filter(|part| alignment(part) == strictest);
        let anchor = strict.map(|part| part.offset()).min()?;
        let bits = match cover {
            Some(_) => start,
            None => anchor.checked_sub((anchor - start).next_multiple_of(strictest))?,
        };
        Some(Self { bits, cover })
    }

    fn apply(self, part: SubReg) -> Option<SubReg> {
        if self.cover == Some(part) {
            return Some(SubReg::WHOLE);
        }
        SubReg::from_bits(part.offset().checked_sub(self.bits)?, part.bits())
    }
}

/// The largest of the narrowest classes in which each part keeps its own class.
fn narrowest(old: RegClass, parts: &[SubReg]) -> Option<(RegClass, Shift)> {
    let shift = Shift::of(old, parts)?;
    let moved = parts.iter().map(|&part| shift.apply(part).zip(old.sub_reg_class(part)));
    let moved: Vec<(SubReg, RegClass)> = moved.collect::<Option<_>>()?;
    let holds = |class: RegClass, (part, inner): (SubReg, RegClass)| match part.is_whole() {
        true => inner.includes(class),
        false => class.supports(part) && class.with_sub_reg_in(part, inner) == Some(class),
    };
    let mut best: Option<RegClass> = None;
    for class in RegClass::all() {
        if class.bits() < best.map_or(old.bits() + 1, RegClass::bits)
            && class.is_allocatable()
            && class.is_sgpr() == old.is_sgpr()
            && (class.is_aligned() || !old.is_aligned())
            && moved.iter().all(|&part| holds(class, part))
        {
            best = Some(class);
        }
    }
    best.filter(|&class| class != old || shift.bits != 0).map(|class| (class, shift))
}
