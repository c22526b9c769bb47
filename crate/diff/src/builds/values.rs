//! Numbers the values of finished code, so that two builds can be compared whatever their registers.

use std::ops::Range;

use rustc_hash::FxHashMap;
use wavemir_analysis::DisjointSets;
use wavemir_isa::RegFile;
use wavemir_mir::{BlockId, Function, Operand};

/// A value is what one 16-bit unit holds from its writes to its reads. Writes that reach one read are one value.
pub struct Values {
    /// By instruction in layout order: its runs in `reads` and in `writes`.
    runs: Vec<[Range<usize>; 2]>,
    reads: Vec<usize>,
    writes: Vec<usize>,
    /// By unit, what the function is entered with.
    pub arguments: FxHashMap<usize, usize>,
    /// By value: the first instruction that writes it.
    writers: FxHashMap<usize, usize>,
}

/// EXEC, VCC and their like are never renamed, so they count by name.
pub fn is_renamable(operand: &Operand) -> bool {
    operand
        .phys()
        .is_some_and(|reg| matches!(reg.file(), RegFile::Sgpr | RegFile::Vgpr | RegFile::Agpr))
}

fn units(operands: &[Operand], is_def: bool) -> impl Iterator<Item = usize> {
    let own = operands.iter().filter(move |it| is_renamable(it) && it.is_def() == is_def);
    own.filter_map(Operand::phys).flat_map(|reg| reg.units())
}

impl Values {
    pub fn of(f: &Function) -> Self {
        let (mut runs, mut reads, mut writes, mut count) = (Vec::new(), Vec::new(), Vec::new(), 0);
        let mut fresh = || {
            count += 1;
            count - 1
        };
        let mut ends = FxHashMap::<BlockId, [FxHashMap<usize, usize>; 2]>::default();
        for block in f.blocks() {
            let live_in = f[block].live_ins.iter().flat_map(|it| it.reg.units());
            let entry: FxHashMap<_, _> = live_in.map(|unit| (unit, fresh())).collect();
            let mut held = entry.clone();
            for inst in f.insts(block) {
                let (operands, starts) = (f[inst].explicit(), [reads.len(), writes.len()]);
                reads.extend(
                    units(operands, false).map(|unit| *held.entry(unit).or_insert_with(&mut fresh)),
                );
                for unit in units(operands, true) {
                    writes.push(fresh());
                    held.insert(unit, writes[writes.len() - 1]);
                }
                // What a call gives back.
                held.extend(
                    units(&f[inst].operands[operands.len()..], true).map(|unit| (unit, fresh())),
                );
                runs.push([starts[0]..reads.len(), starts[1]..writes.len()]);
            }
            ends.insert(block, [entry, held]);
        }

        let mut sets = DisjointSets::new(count);
        for block in f.blocks() {
            for (unit, &value) in &ends[&block][0] {
                for arriving in f[block].predecessors.iter().filter_map(|it| ends[it][1].get(unit))
                {
                    sets.join(value, *arriving);
                }
            }
        }
        let mut arguments = f
            .blocks()
            .next()
            .and_then(|it| ends.remove(&it))
            .map(|[entry, _]| entry)
            .unwrap_or_default();
        for value in reads.iter_mut().chain(&mut writes).chain(arguments.values_mut()) {
            *value = sets.find(*value);
        }
        let written = runs
            .iter()
            .enumerate()
            .flat_map(|(inst, [_, run])| writes[run.clone()].iter().map(move |&it| (it, inst)));
        let writers = written.rev().collect();
        Self { runs, reads, writes, arguments, writers }
    }

    pub fn read_by(&self, inst: usize) -> &[usize] {
        &self.reads[self.runs[inst][0].clone()]
    }

    pub fn written_by(&self, inst: usize) -> &[usize] {
        &self.writes[self.runs[inst][1].clone()]
    }

    pub fn writer_of(&self, value: usize) -> Option<usize> {
        self.writers.get(&value).copied()
    }
}
