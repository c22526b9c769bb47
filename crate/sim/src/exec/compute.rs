//! ALU operations and copies: gather the sources, apply the formula, write the result.

use super::{Bend, Wave, World, first_lane};
use crate::alu::{Mode, Ty};
use crate::fault::{Fault, Sink};
use crate::program::{Compute, Lanes, Operand, Part, Shuffle, Source};
use crate::registers::Place;
use crate::scalar::ScalarPart;
use crate::value::{Column, Value, extent, has, lanes_of, ones, sign_extend};

impl Wave {
    pub(super) fn mode(&self) -> Mode {
        Mode(self.registers.get(Place::MODE, 0).bits as u32)
    }

    /// Gives false, with nothing done, where it takes [`Self::compute`].
    #[inline]
    pub(super) fn compute_scalars(&mut self, parts: &[ScalarPart], bend: Bend) -> bool {
        let registers = &mut self.registers;
        let [first, others @ ..] = parts else { return false };
        if first.compares && bend.rarity != 0 {
            return false;
        }
        let Some(bits) = first.evaluate(registers) else { return false };
        if let [second] = others {
            let Some(second_bits) = second.evaluate(registers) else { return false };
            registers.set_scalar(first.destination, bits);
            registers.set_scalar(second.destination, second_bits);
        } else {
            registers.set_scalar(first.destination, bits);
        }
        true
    }

    #[inline(never)]
    pub(super) fn compute(
        &mut self,
        compute: &Compute,
        exec: Value,
        world: &mut World,
    ) -> Result<(), Fault> {
        let mode = self.mode();
        let exec = if compute.lanes == Lanes::All { Value::new(ones(self.lanes)) } else { exec };
        if let Some((from, into)) = compute.word_copy() {
            self.registers.copy_word(from, into, Sink::Exec.demand(exec, None)?);
            return Ok(());
        }
        if let [part] = &*compute.parts
            && !part.per_lane
            && !part.destination.vector
        {
            let value = self.compute_once(part, mode, exec.bits, world.bend);
            if let Some(vector) = part.sources[0].operand.place().filter(|place| place.vector) {
                let read = |lane| self.registers.get(vector, lane).bits;
                let first = read(first_lane(exec.bits));
                let differs = lanes_of(exec.bits).any(|lane| read(lane) != first);
                world.divergence.first_lane_reads += u64::from(differs);
            }
            self.registers.set(part.destination, 0, value);
            return Ok(());
        }
        if world.results.len() < compute.parts.len() {
            world.results.resize(compute.parts.len(), (Column::EMPTY, 0));
        }
        for (part, (result, lanes)) in compute.parts.iter().zip(&mut world.results) {
            let formula = &part.formula;
            let sources = part.sources.iter().zip(&formula.inputs).take(formula.arity.into());
            if !part.per_lane {
                result.set(0, self.compute_once(part, mode, exec.bits, world.bend));
                continue;
            }
            *lanes = Sink::Exec.demand(exec, None)?;
            for (column, (source, input)) in world.sources.iter_mut().zip(sources) {
                match &compute.shuffle {
                    Some(shuffle) if source.shuffled => {
                        *lanes = self.read_shuffled(source, input.ty, shuffle, *lanes, column);
                    }
                    _ => self.read_column(source, input.ty, *lanes, column),
                }
            }
            if world.bend.applies_to(formula) {
                let [a, b, _] = &mut *world.sources;
                for lane in lanes_of(*lanes) {
                    world.bend.apply(formula, &mut a.bits[lane], &mut b.bits[lane]);
                }
            }
            formula.apply(mode, &mut world.sources, *lanes, result);
        }
        for (part, (result, lanes)) in compute.parts.iter().zip(&world.results) {
            self.write(part, result, if part.per_lane { *lanes } else { exec.bits });
        }
        Ok(())
    }

    fn compute_once(&self, part: &Part, mode: Mode, exec: u64, bend: Bend) -> Value {
        let formula = &part.formula;
        let mut values = [Value::default(); 3];
        let sources = part.sources.iter().zip(&formula.inputs).take(formula.arity.into());
        for (value, (source, input)) in values.iter_mut().zip(sources) {
            *value = self.read_scalar(source, exec).field(0, input.ty.width());
        }
        if bend.applies_to(formula) {
            let [a, b, _] = &mut values;
            bend.apply(formula, &mut a.bits, &mut b.bits);
        }
        match formula.copies(formula.result.width()) {
            true => values[0].field(0, formula.result.width()),
            false => formula.apply_once(mode, values),
        }
    }

    fn write(&mut self, part: &Part, result: &Column, lanes: u64) {
        let place = part.destination;
        let is_mask = part.formula.result == Ty::Mask && !place.is_boolean();
        if part.per_lane && !is_mask {
            return self.registers.scatter(place, lanes, result);
        }
        let value = if part.per_lane { pack_mask(result, lanes) } else { result.get(0) };
        for lane in lanes_of(if place.vector { lanes } else { 1 }) {
            let own = if place.is_boolean() { value.field(lane as u32, 1) } else { value };
            self.registers.set(place, lane, own);
        }
    }

    /// One lane's bit of a lane mask.
    fn read_bit(&self, operand: Operand, lane: usize) -> Value {
        let single = matches!(operand, Operand::Register(place) if place.width == 1);
        self.read(operand, lane).field(if single { 0 } else { lane as u32 }, 1)
    }

    /// A source of a scalar operation. A boolean a lane becomes a mask whose inactive bits are
    /// undefined, since no way of lowering booleans promises them.
    pub(super) fn read_scalar(&self, source: &Source, exec: u64) -> Value {
        match source.operand {
            Operand::Register(place) if place.is_boolean() || place.vector && source.mask => {
                let unknown = Value::undefined(crate::value::Origin::INACTIVE_BOOLEAN);
                lanes_of(exec).fold(unknown, |mask, lane| {
                    mask.with_field(lane as u32, 1, self.read_bit(source.operand, lane))
                })
            }
            _ => self.read_extended(source, first_lane(exec)),
        }
    }

    fn read_extended(&self, source: &Source, lane: usize) -> Value {
        let value = self.read(source.operand, lane);
        match source.signed_from {
            0 => value,
            width => value.map(|bits| sign_extend(bits, width.into())),
        }
    }

    pub(super) fn read_column(&self, source: &Source, ty: Ty, lanes: u64, out: &mut Column) {
        let operand = source.operand;
        let by_bit =
            ty == Ty::Mask && !matches!(operand, Operand::Register(place) if place.width == 1);
        match operand {
            Operand::Register(place) if place.vector && source.signed_from == 0 && !by_bit => {
                self.registers.gather(place.part(0, ty.width()), lanes, out);
            }
            Operand::Register(place)
                if place.vector && !by_bit && self.registers.is_defined(place, lanes) =>
            {
                self.registers.gather(place.part(0, 64), lanes, out);
                let (from, mask) = (source.signed_from.into(), ones(ty.width()));
                out.bits.iter_mut().for_each(|bits| *bits = sign_extend(*bits, from) & mask);
            }
            _ if operand.is_per_lane() => {
                for lane in lanes_of(lanes) {
                    let value = self.read_extended(source, lane);
                    out.set(lane, value.field(if by_bit { lane as u32 } else { 0 }, ty.width()));
                }
            }
            _ if by_bit => {
                let mask = self.read(operand, 0);
                for (lane, bit) in out.bits[..extent(lanes)].iter_mut().enumerate() {
                    *bit = mask.bits >> lane & 1;
                }
                out.spoilt = 0;
                lanes_of(mask.undef & lanes)
                    .for_each(|lane| out.set(lane, mask.field(lane as u32, 1)));
            }
            _ => {
                let value = self.read_extended(source, 0).field(0, ty.width());
                out.bits[..extent(lanes)].fill(value.bits);
                out.spoilt = 0;
                lanes_of(if value.undef == 0 { 0 } else { lanes })
                    .for_each(|lane| out.set(lane, value));
            }
        }
    }

    /// Reads each lane's value from another lane, and returns the lanes that may write.
    fn read_shuffled(
        &self,
        source: &Source,
        ty: Ty,
        shuffle: &Shuffle,
        exec: u64,
        out: &mut Column,
    ) -> u64 {
        let mut writing = exec & shuffle.enabled;
        for lane in lanes_of(writing) {
            let from = shuffle.from[lane].map(usize::from);
            match from.filter(|&from| shuffle.reads_inactive || has(exec, from)) {
                Some(from) => out.set(lane, self.read_extended(source, from).field(0, ty.width())),
                None if shuffle.zero_fill => out.set(lane, Value::new(0)),
                None => writing &= !(1 << lane),
            }
        }
        writing
    }
}

/// A lane mask from one bit a lane. Inactive lanes get zero.
fn pack_mask(bits: &Column, lanes: u64) -> Value {
    let numbered = bits.bits[..extent(lanes)].iter().enumerate();
    let mask = Value::new(numbered.fold(0, |mask, (lane, bit)| mask | (bit & 1) << lane) & lanes);
    lanes_of(bits.spoilt & lanes)
        .fold(mask, |mask, lane| mask.with_field(lane as u32, 1, bits.get(lane)))
}
