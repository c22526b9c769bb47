//! The copies that a walk has passed, and which of them still hold.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavemir_analysis::UnitSet;
use wavemir_isa::{PhysReg, RegFile};
use wavemir_mir::{Function, InstId, Operand};

pub struct Record {
    pub inst: InstId,
    pub result: PhysReg,
    pub source: PhysReg,
    /// Whether both registers still have the value.
    pub holds: bool,
}

impl Record {
    /// `None` for another instruction, and for a copy whose sides overlap.
    pub fn of(f: &Function, inst: InstId) -> Option<Self> {
        let copy = Some(&f[inst]).filter(|copy| copy.is_copy())?;
        let (result, source) = (copy.result().phys()?, copy.source().phys()?);
        (!result.overlaps(source)).then_some(Self { inst, result, source, holds: true })
    }

    pub fn is_by_lane(&self) -> bool {
        matches!(self.result.file(), RegFile::Vgpr | RegFile::Agpr)
    }
}

#[derive(Default)]
pub struct Copies {
    pub records: Vec<Record>,
    /// By unit: the copy that wrote what it has now.
    writers: FxHashMap<usize, usize>,
    /// By unit: the copies that read what it has now.
    readers: FxHashMap<usize, SmallVec<[usize; 2]>>,
    /// Every unit that the maps may have.
    touched: UnitSet,
    /// Those that may still hold.
    open: Vec<usize>,
}

impl Copies {
    pub fn add(&mut self, record: Record) -> usize {
        let index = self.records.len();
        self.writers.extend(record.result.units().map(|unit| (unit, index)));
        record.source.units().for_each(|unit| self.readers.entry(unit).or_default().push(index));
        self.touched.insert(record.result);
        self.touched.insert(record.source);
        self.records.push(record);
        self.open.push(index);
        index
    }

    /// The register gets another value.
    pub fn overwrite(&mut self, reg: PhysReg) {
        if !self.touched.overlaps(reg) {
            return;
        }
        self.touched.remove(reg);
        for unit in reg.units() {
            let readers = self.readers.remove(&unit).unwrap_or_default();
            for index in readers.into_iter().chain(self.writers.remove(&unit)) {
                self.records[index].holds = false;
            }
        }
    }

    /// As in llc, overwriting what is left of a wide copy ends the newer copies into its result.
    pub fn end_neighbours(&mut self, reg: PhysReg) {
        let results = self.writers(reg.units()).map(|index| self.records[index].result);
        let wider = results.filter(|&result| !reg.contains(result));
        let ended: SmallVec<[usize; 8]> = wider.flat_map(|it| self.writers(it.units())).collect();
        ended.into_iter().for_each(|index| self.records[index].holds = false);
    }

    pub fn end_where(&mut self, test: impl Fn(&Record) -> bool) {
        self.open.retain(|&index| {
            let record = &mut self.records[index];
            record.holds &= !test(record);
            record.holds
        });
    }

    pub fn pass_call(&mut self, f: &Function, mask: &Operand) {
        self.end_where(|it| f.mask_clobbers(mask, it.result) || f.mask_clobbers(mask, it.source));
    }

    /// The copies whose results are still in these units.
    pub fn writers(&self, units: impl Iterator<Item = usize>) -> impl Iterator<Item = usize> {
        units
            .filter(|&unit| self.touched.has_unit(unit))
            .filter_map(|unit| self.writers.get(&unit).copied())
    }

    /// The copy that holds, and whose result has all of the register.
    pub fn with_result(&self, reg: PhysReg) -> Option<usize> {
        let is_it = |record: &Record| record.holds && record.result.contains(reg);
        self.writers(reg.units().take(1)).find(|&index| is_it(&self.records[index]))
    }

    /// The copy that holds, and whose source is just this register.
    pub fn with_source(&self, reg: PhysReg) -> Option<usize> {
        let first = reg.units().find(|&unit| self.touched.has_unit(unit))?;
        let is_it = |record: &Record| record.holds && record.source == reg;
        self.readers.get(&first)?.iter().copied().find(|&index| is_it(&self.records[index]))
    }
}
