//! The made-up inputs that a check tries, in the order in which it tries them.

use wavemir_isa::{Kind, OpName, PhysReg};
use wavemir_mir::Function;
use wavemir_mir::ir::CallingConv;

use crate::exec::Bend;
use crate::launch::{Bits, Launch, RegisterValue};
use crate::run::Runnable;
use crate::seed::mix;
use crate::setup::is_input;

/// All lanes, every other one, an irregular half, the upper part of each half, one lane, and all again.
const EXEC_MASKS: [u64; 6] = [
    u64::MAX,
    0x5555_5555_5555_5555,
    0x9c3a_61d7_b42e_85f2,
    0xfff8_0000_fff8_0000,
    1 << 21,
    u64::MAX,
];
/// The first ones are always used.
pub const USUAL: u64 = EXEC_MASKS.len() as u64;
const LARGER_GROUP: u32 = 256;
const SIGN: u32 = 1 << 31;

pub struct Inputs {
    /// The constants of the code, and their neighbours.
    boundaries: Vec<u32>,
    /// The work items of a larger group, if it is a kernel that may have one.
    larger_group: Option<u32>,
    /// The registers that give a kernel the number of its workgroup, if it reads them.
    group_registers: Vec<PhysReg>,
}

impl Inputs {
    pub fn new(f: &Function, runnable: &Runnable) -> Self {
        let mut constants = vec![0];
        for inst in f.all_insts().map(|id| &f[id]).filter(|inst| inst.is(Kind::SALU | Kind::VALU)) {
            let names = [OpName::Src0, OpName::Src1, OpName::Src2];
            let short = inst.named_imm(OpName::Simm16).filter(|_| inst.is(Kind::SOPK));
            for value in names.into_iter().filter_map(|name| inst.named_imm(name)).chain(short) {
                constants.extend([value as u32, (value >> 32) as u32]);
            }
        }
        let near = |value: u32| {
            // A large constant is probably a float, which is often compared without its sign.
            let negated = if value as i32 >> 23 > 0 { value ^ SIGN } else { value.wrapping_neg() };
            [value, value.wrapping_add(1), value.wrapping_sub(1), negated]
        };
        let mut boundaries: Vec<u32> = constants.into_iter().flat_map(near).collect();
        boundaries.sort_unstable();
        boundaries.dedup();
        let most_items = f.ir.numbers("amdgpu-flat-work-group-size").nth(1).unwrap_or(LARGER_GROUP);
        let is_kernel = f.ir.calling_conv == CallingConv::Kernel;
        let mut group_registers = runnable.entry.workgroup_registers();
        group_registers.retain(|register| is_kernel && is_input(f, *register));
        let larger_group = is_kernel.then_some(most_items.clamp(1, LARGER_GROUP));
        Self { boundaries, larger_group, group_registers }
    }

    /// The nth launch, from 1. After the usual ones, every other one has only values on boundaries.
    /// With few of those, whole waves agree, as they must to take a uniform branch.
    pub fn launch(&self, nth: u64, max_steps: u64) -> Launch {
        let on_boundaries = nth > USUAL && nth % 2 == 1;
        let count = if on_boundaries { [2, 32, 1, 3, 8][nth as usize / 2 % 5] } else { 0 };
        let pick =
            |slot| self.boundaries[(mix(nth << 8 | slot) % self.boundaries.len() as u64) as usize];
        let mask = if nth > USUAL { mix(nth) } else { nth - 1 } % USUAL;
        // In the first workgroup, its number is 0 and hides whatever is done with it.
        let is_later_group = nth > 2 && nth % 4 >= 2;
        let number = |(axis, register): (u64, &PhysReg)| {
            (format!("${register}"), RegisterValue::Uniform(Bits(1 + mix(nth << 2 | axis) % 15)))
        };
        Launch {
            registers: (0..)
                .zip(&self.group_registers)
                .filter(|_| is_later_group)
                .map(number)
                .collect(),
            seed: nth,
            exec: Some(Bits(EXEC_MASKS[mask as usize])),
            values: (0..count).map(pick).collect(),
            workgroup_size: self.larger_group.filter(|_| nth % 16 == 10).map(|items| [items, 1, 1]),
            max_steps,
            ..Launch::default()
        }
    }

    /// The same, in a run that forces some of its comparisons.
    pub fn bent(&self, nth: u64, max_steps: u64, spares_booleans: bool) -> Launch {
        let rarity = [2, 4, 3, 8, 16][nth as usize % 5];
        let bend = Bend { seed: nth, rarity, spares_booleans };
        Launch { bend, exec: None, workgroup_size: None, ..self.launch(nth, max_steps) }
    }
}

/// Completes "it differs".
pub fn describe(launch: &Launch, lanes: u32) -> String {
    let Some(exec) = launch.exec.filter(|_| launch.args.is_none()) else {
        return "with the given launch".into();
    };
    let exec = exec.0 & crate::value::ones(lanes);
    let values: Vec<_> = launch.values.iter().map(|value| format!("{value:#x}")).collect();
    let group = launch.workgroup_size.map(|[items, ..]| format!(", in a group of {items}"));
    let inputs = match values.len() {
        0 => format!("with seed {} and EXEC {exec:#x}", launch.seed),
        1..=3 => format!(
            "with seed {}, EXEC {exec:#x} and inputs among {}",
            launch.seed,
            values.join(", ")
        ),
        _ => format!(
            "with seed {}, EXEC {exec:#x} and inputs near the code's constants",
            launch.seed
        ),
    };
    let registers = launch.registers.iter().filter_map(|(name, value)| match value {
        RegisterValue::Uniform(bits) => Some(format!(", where `{name}` is {:#x}", bits.0)),
        RegisterValue::Lanes(_) => None,
    });
    inputs + &group.unwrap_or_default() + &registers.collect::<String>()
}
