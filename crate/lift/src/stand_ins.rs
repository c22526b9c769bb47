//! Physical registers that stand in for the virtual operands of inline assembly while it is assembled.

use wavemir_analysis::UnitSet;
use wavemir_isa::{PhysReg, RegFile};
use wavemir_mir::{Function, InstId, Operand};

const FILES: [RegFile; 3] = [RegFile::Sgpr, RegFile::Vgpr, RegFile::Agpr];
/// The strictest alignment of a tuple.
const ALIGNMENT: usize = 4;

pub(crate) struct StandIns {
    /// By operand: its own register if that is physical.
    pub registers: Vec<Option<PhysReg>>,
    virtuals: Vec<(PhysReg, Operand)>,
}

impl StandIns {
    /// They avoid each number in the text, which may be that of a register. `None` if too few are left.
    pub fn choose(f: &Function, id: InstId, text: &str) -> Option<Self> {
        let inst = &f[id];
        let mut taken: UnitSet = inst.operands.iter().filter_map(Operand::phys).collect();
        for word in text.split(|letter: char| !letter.is_ascii_digit() && !":$".contains(letter)) {
            let mut numbers = word.split(':').filter_map(|number| number.parse::<u8>().ok());
            let Some(first) = numbers.next() else { continue };
            for number in first..=numbers.next().unwrap_or(first) {
                let named = FILES.iter().filter_map(|&file| PhysReg::tuple(file, number.into(), 1));
                named.for_each(|reg| taken.insert(reg));
            }
        }
        let mut chosen = Self { registers: Vec::new(), virtuals: Vec::new() };
        for (index, operand) in inst.operands.iter().enumerate() {
            let result = operand.tied_to().filter(|&result| result < index);
            let register = match (operand.virt(), result) {
                (_, Some(result)) => chosen.registers[result],
                (None, _) => operand.phys(),
                (Some(virtual_register), _) => {
                    let class = f[virtual_register].class()?;
                    let file = FILES[usize::from(!class.is_sgpr()) + usize::from(class.is_agpr())];
                    let bits =
                        if operand.sub.is_part() { operand.sub.bits() } else { class.bits() };
                    let step = 2 * (bits.div_ceil(32) as usize).next_power_of_two().min(ALIGNMENT);
                    let candidates = file.units().step_by(step);
                    let mut free =
                        candidates.filter_map(|at| PhysReg::from_units(at, bits as usize / 16));
                    let register = free.find(|&it| !taken.overlaps(it))?;
                    taken.insert(register);
                    chosen.virtuals.push((register, *operand));
                    Some(register)
                }
            };
            chosen.registers.push(register);
        }
        Some(chosen)
    }

    /// Puts the virtual register back. `None` if the operand reaches beyond it.
    pub fn restore(&self, operand: Operand) -> Option<Operand> {
        let Some(&(whole, original)) = self.virtuals.iter().find(|it| operand.overlaps(it.0))
        else {
            return Some(operand);
        };
        let sub = match operand.is(whole) {
            true => original.sub,
            false => original.sub.compose(whole.sub_index(operand.phys()?)?),
        };
        Some(operand.with_reg(original.reg()?).with_sub(sub))
    }
}
