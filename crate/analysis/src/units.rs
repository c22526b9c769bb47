//! Sets of physical registers, by 16-bit unit, and the liveness of physical registers in a block.

use std::iter::successors;
use std::num::NonZeroU64;
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use rustc_hash::FxHashMap;
use wavemir_isa::{LaneMask, PhysReg, RegFile, RegMask, UNIT_COUNT};
use wavemir_mir::{BlockId, Function, InstId, Operand, Value};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnitSet([u64; UNIT_COUNT.div_ceil(64)]);

impl Default for UnitSet {
    fn default() -> Self {
        Self([0; _])
    }
}

/// The words that a range of units touches, each with its bits.
#[inline]
fn words(units: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    let span = if units.is_empty() { 0..0 } else { units.start / 64..units.end.div_ceil(64) };
    span.map(move |word| {
        let (low, high) = (units.start.saturating_sub(64 * word), (units.end - 64 * word).min(64));
        (word, u64::MAX >> (64 - (high - low)) << low)
    })
}

/// The same for a range within one word, as nearly every register is.
#[inline]
fn in_one_word(units: &Range<usize>) -> Option<(usize, u64)> {
    let (low, count) = (units.start % 64, units.end.wrapping_sub(units.start));
    (count < 64 && low + count <= 64).then(|| (units.start / 64, ((1 << count) - 1) << low))
}

impl UnitSet {
    #[inline]
    pub fn insert(&mut self, reg: PhysReg) {
        self.insert_units(reg.units());
    }

    #[inline]
    pub fn insert_units(&mut self, units: Range<usize>) {
        match in_one_word(&units) {
            Some((word, bits)) => self.0[word] |= bits,
            None => self.fill(units, true),
        }
    }

    #[inline]
    pub fn remove(&mut self, reg: PhysReg) {
        match in_one_word(&reg.units()) {
            Some((word, bits)) => self.0[word] &= !bits,
            None => self.fill(reg.units(), false),
        }
    }

    fn fill(&mut self, units: Range<usize>, is_in: bool) {
        for (word, bits) in words(units) {
            self.0[word] = self.0[word] & !bits | if is_in { bits } else { 0 };
        }
    }

    #[inline]
    pub fn has_unit(&self, unit: usize) -> bool {
        self.0[unit / 64] >> (unit % 64) & 1 != 0
    }

    /// Whether it holds any part of the register.
    #[inline]
    pub fn overlaps(&self, reg: PhysReg) -> bool {
        match in_one_word(&reg.units()) {
            Some((word, bits)) => self.0[word] & bits != 0,
            None => self.has_any_of(reg.units()),
        }
    }

    fn has_any_of(&self, units: Range<usize>) -> bool {
        words(units).any(|(word, bits)| self.0[word] & bits != 0)
    }

    /// Whether it holds all of the register.
    #[inline]
    pub fn covers(&self, reg: PhysReg) -> bool {
        words(reg.units()).all(|(word, bits)| self.0[word] & bits == bits)
    }

    pub fn union(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, more)| *word |= more);
    }

    pub fn subtract(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, less)| *word &= !less);
    }

    pub fn units(&self) -> impl Iterator<Item = usize> {
        self.0.iter().zip((0..).step_by(64)).flat_map(|(&word, first)| {
            let rests =
                successors(NonZeroU64::new(word), |it| NonZeroU64::new(it.get() & (it.get() - 1)));
            rests.map(move |rest| first + rest.trailing_zeros() as usize)
        })
    }

    /// The units that a register mask does not preserve.
    pub fn clobbered_by(f: &Function, mask: &Operand) -> Self {
        static NAMED: LazyLock<FxHashMap<RegMask, OnceLock<UnitSet>>> =
            LazyLock::new(|| RegMask::all().map(|mask| (mask, OnceLock::new())).collect());
        match mask.value() {
            Value::Mask(named) => NAMED[&named].get_or_init(|| Self::search_mask(f, mask)).clone(),
            _ => Self::search_mask(f, mask),
        }
    }

    fn search_mask(f: &Function, mask: &Operand) -> Self {
        let mut clobbered = Self::default();
        let numbered = RegFile::Agpr.units().start..RegFile::Vgpr.units().end;
        let mut unit = 0;
        while unit < UNIT_COUNT {
            // A mask names whole dwords of the numbered files.
            let size = if numbered.contains(&unit) && PhysReg::from_units(unit, 2).is_some() {
                2
            } else {
                1
            };
            if PhysReg::from_units(unit, size).is_some_and(|reg| f.mask_clobbers(mask, reg)) {
                clobbered.insert_units(unit..unit + size);
            }
            unit += size;
        }
        clobbered
    }

    pub fn add_live_ins(&mut self, f: &Function, block: BlockId) {
        for live_in in &f[block].live_ins {
            if live_in.lanes == LaneMask::ALL {
                self.insert(live_in.reg);
            } else {
                live_in.reg.units_in(live_in.lanes).for_each(|it| self.insert_units(it..it + 1));
            }
        }
    }

    /// What the successors list as live-in.
    pub fn live_out_of(f: &Function, block: BlockId) -> Self {
        let mut live = Self::default();
        f[block].succs().for_each(|successor| live.add_live_ins(f, successor));
        live
    }

    /// Turns what is live after the instruction into what is live before it.
    pub fn step_backward(&mut self, f: &Function, inst: InstId) {
        for operand in &f[inst].operands {
            match operand.phys() {
                Some(reg) if operand.is_def() => self.remove(reg),
                None if operand.is_mask() => self.subtract(&Self::clobbered_by(f, operand)),
                _ => {}
            }
        }
        let reads =
            f[inst].operands.iter().filter(|operand| operand.reads_value() && !operand.is_debug());
        reads.filter_map(Operand::phys).for_each(|reg| self.insert(reg));
    }
}

impl FromIterator<PhysReg> for UnitSet {
    fn from_iter<I: IntoIterator<Item = PhysReg>>(regs: I) -> Self {
        let mut set = Self::default();
        regs.into_iter().for_each(|reg| set.insert(reg));
        set
    }
}
