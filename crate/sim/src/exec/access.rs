//! Loads, stores and atomics, lane by lane from the lowest.

use super::format::Choice;
use super::{MAX_RECORDS, Stored, Wave, World};
use crate::alu::Ty;
use crate::fault::{Fault, Problem, Sink, Site};
use crate::memory::{LOCAL_APERTURE, PRIVATE_APERTURE, SCRATCH_BASE, Space};
use crate::program::{Access, Address, Buffer, Operand, RangeCheck, Transfer, Window};
use crate::value::{Value, lanes_of, ones, sign_extend};

/// Where one lane's access starts.
#[derive(Clone, Copy)]
struct Target {
    space: Space,
    address: u64,
    /// How many bytes from here a buffer's size allows.
    room: i64,
    /// The last word of a buffer's descriptor, which holds its format.
    format_word: u32,
    lane: usize,
    site: Site,
}

impl Wave {
    pub(super) fn access(
        &mut self,
        access: &Access,
        site: Site,
        world: &mut World,
    ) -> Result<(), Fault> {
        for lane in lanes_of(self.lanes(access.lanes)?) {
            let start = self.locate(&access.address, lane, site, world.memory.seed.is_some())?;
            for (offset, transfer) in &access.transfers {
                self.transfer(transfer, start.offset(*offset), world)
                    .map_err(|problem| Fault { lane: Some(lane), ..problem.into() })?;
            }
        }
        Ok(())
    }

    fn locate(
        &self,
        address: &Address,
        lane: usize,
        site: Site,
        seeded: bool,
    ) -> Result<Target, Fault> {
        let known = |operand| Sink::Address.demand(self.read(operand, lane), Some(lane));
        let mut sum = 0u64;
        for &term in &address.terms {
            sum = sum.wrapping_add(known(term)?);
        }
        let private = Space::Private(self.first_item + lane as u16);
        let at =
            |space, address| Target { space, address, room: i64::MAX, format_word: 0, lane, site };
        let Buffer { descriptor, index, scalar_offset, range } = match address.window {
            Window::Buffer(buffer) => buffer,
            Window::Flat if sum >> 32 == PRIVATE_APERTURE => return Ok(at(private, sum)),
            Window::Flat if sum >> 32 == LOCAL_APERTURE => return Ok(at(Space::Local, sum)),
            // Made-up pointers are not aligned as real ones would be.
            Window::Aligned if !seeded => return Ok(at(Space::Global, sum & !3)),
            Window::Flat | Window::Global | Window::Aligned => return Ok(at(Space::Global, sum)),
            Window::Local => return Ok(at(Space::Local, sum)),
            Window::Private => return Ok(at(private, sum)),
        };
        let (base, scalar_offset) = (known(descriptor.part(0, 48))?, known(scalar_offset)?);
        if base >> 32 == SCRATCH_BASE >> 32 {
            // The lanes' words are interleaved, so the wave's offsets count all lanes.
            let shared = (base as u32).wrapping_add(scalar_offset as u32) / self.lanes;
            return Ok(at(private, sum.wrapping_add(shared.into())));
        }
        let (stride, flags) = (known(descriptor.part(48, 14))?, known(descriptor.part(96, 32))?);
        if range == RangeCheck::None {
            let address = base.wrapping_add(scalar_offset).wrapping_add(sum);
            return Ok(Target { format_word: flags as u32, ..at(Space::Global, address) });
        }
        let (offset, size) = (sum & ones(32), known(descriptor.part(64, 32))?);
        let record =
            index.map_or(Ok(0), known)? + if flags >> 23 & 1 != 0 { lane as u64 } else { 0 };
        let room = match range {
            RangeCheck::Records if stride != 0 && index.is_some() => {
                if record < size {
                    i64::MAX
                } else {
                    0
                }
            }
            _ => (size * stride.max(1)) as i64 - offset as i64,
        };
        let within = if known(descriptor.part(63, 1))? == 0 || range == RangeCheck::Bytes {
            record * stride + offset
        } else {
            let (element, group) = (2 << (flags >> 19 & 3), 8 << (flags >> 21 & 3));
            (record / group * stride + offset / element * element) * group
                + record % group * element
                + offset % element
        };
        let target = at(Space::Global, base + scalar_offset + within);
        Ok(Target { room, format_word: flags as u32, ..target })
    }

    fn transfer(
        &mut self,
        transfer: &Transfer,
        at: Target,
        world: &mut World,
    ) -> Result<(), Problem> {
        match transfer {
            Transfer::Load { into, ty } => {
                let mut value = self.load(at, ty.width() / 8, world)?;
                if matches!(ty, Ty::Signed(_)) {
                    value = value.map(|bits| sign_extend(bits, ty.width()));
                }
                self.registers.set(*into, at.lane, value);
            }
            Transfer::Store { from, bytes } => {
                self.store(at, *bytes, self.read(*from, at.lane), world)?
            }
            Transfer::Atomic { formula, data, old } => {
                let width = formula.source.width();
                let [first, second] =
                    data.map(|operand| self.read(operand, at.lane).field(0, width));
                let before = self.load(at, width / 8, world)?;
                self.store(
                    at,
                    width / 8,
                    formula.apply_once(self.mode(), [before, first, second]),
                    world,
                )?;
                if let Some(old) = old {
                    self.registers.set(*old, at.lane, before);
                }
            }
            Transfer::Formatted { registers, half, store, format } => {
                self.transfer_formatted(registers, *half, *store, *format, at, world)?;
            }
        }
        Ok(())
    }

    fn transfer_formatted(
        &mut self,
        registers: &[Operand],
        half: bool,
        store: bool,
        choice: Choice,
        at: Target,
        world: &mut World,
    ) -> Result<(), Problem> {
        let format = choice.resolve(at.format_word);
        let mut element = [Value::default(); 4];
        let bytes = format.bytes();
        let words =
            (0..bytes).step_by(4).map(|from| (at.offset(from.into()), (bytes - from).min(4)));
        for (word, (at, bytes)) in element.iter_mut().zip(words.clone()) {
            *word = self.load(at, bytes, world)?;
        }
        for (channel, &operand) in registers.iter().enumerate() {
            match operand {
                _ if store => {
                    format.encode(&mut element, channel, self.read(operand, at.lane), half)
                }
                Operand::Register(into) => {
                    self.registers.set(into, at.lane, format.decode(&element, channel, half))
                }
                _ => {}
            }
        }
        for (word, (at, bytes)) in element.into_iter().zip(words).filter(|_| store) {
            self.store(at, bytes, word, world)?;
        }
        Ok(())
    }

    /// The address to use, or none if a buffer's size drops the access.
    fn admit(&self, at: Target, bytes: u32, world: &World) -> Result<Option<u64>, Problem> {
        let address = if at.space == Space::Global { at.address } else { at.address & ones(32) };
        let past_frame = address.saturating_add(bytes.into()) > self.running.limit.into();
        if matches!(at.space, Space::Private(_)) && world.memory.seed.is_none() && past_frame {
            return Err(Problem::OutOfBounds { space: at.space, address });
        }
        Ok((at.room >= bytes.into()).then_some(address))
    }

    fn load(&self, at: Target, bytes: u32, world: &World) -> Result<Value, Problem> {
        let address = self.admit(at, bytes, world)?;
        address.map_or(Ok(Value::new(0)), |address| world.memory.load(at.space, address, bytes))
    }

    fn store(
        &self,
        at: Target,
        bytes: u32,
        value: Value,
        world: &mut World,
    ) -> Result<(), Problem> {
        let Some(address) = self.admit(at, bytes, world)? else { return Ok(()) };
        let (Target { space, lane, site, .. }, value) = (at, value.field(0, bytes * 8));
        world.memory.store(space, address, bytes, value, self.first_item + lane as u16)?;
        if let Some(stores) = &mut world.stores {
            stores.push(Stored { lane, space, address, bytes, value });
        }
        // Spills save undefined lanes as a matter of course, so the stack only keeps track.
        if value.undef != 0
            && !matches!(space, Space::Private(_))
            && world.reports.len() < MAX_RECORDS
            && world.reports.iter().all(|report| report.site != site)
        {
            world.reports.push(Fault { site, ..Sink::Memory.fault(value.origin, Some(lane)) });
        }
        Ok(())
    }
}

impl Target {
    fn offset(self, bytes: i64) -> Self {
        let address = self.address.wrapping_add_signed(bytes);
        Self { address, room: self.room.saturating_sub(bytes), ..self }
    }
}
