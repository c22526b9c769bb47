//! Gives symbols to the operands that hold addresses, and tells returns, calls and long branches apart.

use rustc_hash::FxHashSet;
use wavemir_isa::{PhysReg, Trait, op};
use wavemir_mc::elf::{self, Image, Relocation};
use wavemir_mc::{Decoded, counter_sums};
use wavemir_mir::{Function, NewInst, Operand, TargetFlag, Value};
use wavemir_target::convention::return_address;

use crate::data::Data;
use crate::instruction::{Item, opaque};

/// A function's code, before it has blocks. `items` has one entry for each piece of `code`.
pub(crate) struct Resolver<'a, 'b> {
    pub f: &'a mut Function,
    pub data: &'a mut Data<'b>,
    pub image: &'b Image,
    pub section: usize,
    pub code: &'a [Decoded],
    pub items: &'a mut [Item],
}

/// What a pair of SGPRs is known to hold.
#[derive(Clone, Copy)]
enum Held {
    Symbol(Operand),
    /// The address of this symbol's entry in the table of addresses.
    Entry(Operand),
    /// A place in the function itself, and the two additions that make it.
    Local(u64, [usize; 2]),
}

impl Resolver<'_, '_> {
    /// `is_kernel` says that the function has no caller, whatever its code does.
    pub fn run(&mut self, is_kernel: bool) {
        (0..self.code.len()).for_each(|nth| self.relocate(nth));
        let sums = self.sums();
        let mut targets: FxHashSet<u64> =
            self.items.iter().filter_map(|it| Some(it.jump?.0)).collect();
        for (.., held) in &sums {
            targets.extend(if let Held::Local(to, _) = held { Some(to) } else { None });
        }
        let (mut sums, mut known) = (sums.into_iter().peekable(), Vec::<(PhysReg, Held)>::new());
        for nth in 0..self.items.len() {
            if targets.contains(&self.items[nth].offset) {
                known.clear();
            }
            let new = &self.items[nth].new;
            let (opcode, source) = (new.opcode, new.operands.get(new.opcode.def_count()));
            let held = known.iter().find(|it| source.is_some_and(|source| source.is(it.0)));
            let held = held.map(|it| it.1);
            let result = new.operands.first().filter(|it| it.is_def()).and_then(Operand::phys);
            known.retain(|it| !new.operands.iter().any(|def| def.is_def() && def.overlaps(it.0)));
            match (opcode, held) {
                (op::S_MOV_B64, Some(held)) => known.extend(result.zip(Some(held))),
                (op::S_LOAD_DWORDX2_IMM | op::S_LOAD_DWORDX2_SGPR, Some(Held::Entry(symbol))) => {
                    known.extend(result.zip(Some(Held::Symbol(symbol))));
                }
                (op::S_SETPC_B64 | op::S_SWAPPC_B64, _) => {
                    self.transfer(nth, held, is_kernel);
                    known.clear();
                }
                _ => {}
            }
            while let Some((_, pair, held)) = sums.next_if(|sum| sum.0 <= nth) {
                known.push((pair, held));
            }
        }
    }

    fn relocation(&self, nth: usize) -> Option<&Relocation> {
        let piece = &self.code[nth];
        self.image.sections[self.section].relocations_in(piece.offset..piece.end()).first()
    }

    fn relocate(&mut self, nth: usize) {
        let Some(one) = self.relocation(nth) else { return };
        let (target, addend, piece) = (one.target.clone(), one.addend, &self.code[nth]);
        let flag = target_flag(one.kind).filter(|_| one.address + 4 == piece.end());
        let operand = piece
            .inst
            .as_ref()
            .and_then(|inst| wavemir_mc::Encoder::new(&self.f.target)?.relocatable_operand(inst));
        match flag.zip(operand).filter(|_| self.items[nth].new.opcode != op::INLINEASM) {
            Some((flag, index)) => {
                let (name, distance) = self.data.name_of(&target);
                self.items[nth].new.operands[index] =
                    self.global(&name, distance.wrapping_add(addend)).with_target_flag(flag);
            }
            None => self.make_opaque(nth),
        }
    }

    fn global(&mut self, name: &str, offset: i64) -> Operand {
        Operand::new(Value::Global { name: self.f.intern(name), offset })
    }

    fn make_opaque(&mut self, nth: usize) {
        self.items[nth] = opaque(self.f, &self.image.sections[self.section].bytes, &self.code[nth]);
    }

    /// Each sum with the program counter: the place of its last addition, its registers and its value.
    fn sums(&mut self) -> Vec<(usize, PhysReg, Held)> {
        let mut found = Vec::new();
        let own = self
            .code
            .first()
            .map_or(0..0, |first| first.offset + 1..self.code[self.code.len() - 1].end());
        for sum in counter_sums(&self.f.target, self.code) {
            let [low, high] = sum.halves;
            if sum.halves.iter().any(|&nth| self.items[nth].new.opcode == op::INLINEASM) {
                continue;
            }
            let bias = sum.bias(self.code);
            let place = self.data.place_of_sum(self.section, self.code, &sum);
            let is_local = place.is_some_and(|(to, at)| to == self.section && own.contains(&at));
            // A function without a symbol is reached through another's.
            let is_unnamed = |place: &(usize, u64)| match self.relocation(low) {
                Some(one) => {
                    one.kind == elf::R_AMDGPU_REL32_LO && self.data.functions.contains_key(place)
                }
                None => true,
            };
            if let Some(place) = place.filter(|place| !is_local && is_unnamed(place)) {
                let (name, distance) = self.data.name_at(place);
                let between = (self.code[high].offset - self.code[low].end()) as i64;
                let parts =
                    [(low, 0, TargetFlag::Rel32Lo), (high, 8 + between, TargetFlag::Rel32Hi)];
                for (nth, more, flag) in parts {
                    self.items[nth].new.operands[2] =
                        self.global(&name, distance + bias + more).with_target_flag(flag);
                }
            }
            let addend = self.items[low].new.operands[2];
            let held = match (place, addend.value(), addend.target_flag()) {
                (Some((_, at)), ..) if is_local => Held::Local(at, sum.halves),
                (_, Value::Global { name, offset }, flag) if offset == bias => {
                    let symbol = Operand::new(Value::Global { name, offset: 0 });
                    if flag == TargetFlag::Rel32Lo {
                        Held::Symbol(symbol)
                    } else {
                        Held::Entry(symbol)
                    }
                }
                _ => continue,
            };
            found.push((high, sum.pair, held));
        }
        found
    }

    fn transfer(&mut self, nth: usize, held: Option<Held>, is_kernel: bool) {
        let NewInst { opcode, ref operands, .. } = self.items[nth].new;
        let (operands, is_call) = (operands.clone(), opcode == op::S_SWAPPC_B64);
        let callee = match held {
            Some(Held::Local(to, halves)) if !is_call => {
                let distance = Operand::new(Value::Label(self.f.intern("")));
                for half in halves {
                    self.items[half].new.operands[2] =
                        distance.with_target_flag(TargetFlag::FarBranch);
                }
                self.items[nth].jump = Some((to, None));
                return;
            }
            // A routine inside the function keeps to no calling convention.
            Some(Held::Local(..)) => return self.make_opaque(nth),
            None if !is_call && is_kernel => return self.make_opaque(nth),
            Some(Held::Symbol(symbol)) => symbol,
            _ => Operand::immediate(0),
        };
        if let Value::Global { name, .. } = callee.value() {
            self.data.called.insert(self.f.text(name).into());
        }
        let takes_address = |opcode: &_| {
            let class = self.f.target.operand_class(*opcode, 0);
            class.zip(operands[0].phys()).is_some_and(|(class, reg)| class.contains(reg))
        };
        let opcode = match is_call {
            true => Some(op::SI_CALL),
            false if held.is_none() && operands[0].is(return_address()) => {
                Some(op::S_SETPC_B64_return)
            }
            false => [op::SI_TCRETURN, op::SI_TCRETURN_GFX, op::SI_TCRETURN_CHAIN]
                .into_iter()
                .find(takes_address),
        };
        let Some(opcode) = opcode else { return self.make_opaque(nth) };
        let rest = [callee, Operand::immediate(0)].into_iter().filter(|_| opcode.has(Trait::CALL));
        let operands = operands.into_iter().chain(rest).take(opcode.operand_count());
        self.items[nth].new = NewInst::new(opcode).operands(operands);
    }
}

fn target_flag(kind: u32) -> Option<TargetFlag> {
    Some(match kind {
        elf::R_AMDGPU_ABS32_LO | elf::R_AMDGPU_ABS32 => TargetFlag::Abs32Lo,
        elf::R_AMDGPU_ABS32_HI => TargetFlag::Abs32Hi,
        elf::R_AMDGPU_REL32_LO | elf::R_AMDGPU_REL32 => TargetFlag::Rel32Lo,
        elf::R_AMDGPU_REL32_HI => TargetFlag::Rel32Hi,
        elf::R_AMDGPU_GOTPCREL => TargetFlag::GotPcRel,
        elf::R_AMDGPU_GOTPCREL32_LO => TargetFlag::GotPcRel32Lo,
        elf::R_AMDGPU_GOTPCREL32_HI => TargetFlag::GotPcRel32Hi,
        _ => return None,
    })
}
