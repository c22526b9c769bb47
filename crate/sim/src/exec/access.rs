//! Loads, stores and atomics. Each word of an access goes lane by lane, from the lowest.

use super::buffer::Descriptor;
use super::by_wave::{Reach, extend, in_lane};
use super::{MAX_RECORDS, Stored, Wave, World};
use crate::alu::U64;
use crate::fault::{Fault, Problem, Sink, Site};
use crate::format::Choice;
use crate::memory::{LOCAL_APERTURE, PRIVATE_APERTURE, SCRATCH_BASE};
use crate::program::{Access, Buffer, Operand, RangeCheck, Transfer, Window};
use crate::registers::Place;
use crate::space::Space;
use crate::value::{Column, MAX_LANES, Value, extent, lanes_of, ones};

/// Where one lane's access starts.
#[derive(Clone, Copy)]
struct Target {
    space: Space,
    address: u64,
    /// How many bytes from here a buffer's size, or M0, allows.
    room: i64,
    /// The last word of a buffer's descriptor, which holds its format.
    format_word: u32,
    lane: u8,
}

impl Wave {
    #[inline(never)]
    pub(super) fn access(
        &mut self,
        access: &Access,
        site: Site,
        world: &mut World,
    ) -> Result<(), Fault> {
        let lanes = self.lanes(access.lanes)?;
        let (mut sums, term) = ([0u64; MAX_LANES], &mut world.sources[0]);
        for &operand in &access.address.terms {
            self.read_column(&operand.into(), U64, lanes, term);
            if let Some(lane) = lanes_of(term.spoilt & lanes).next() {
                return Err(Sink::Address.fault(term.origin[lane], Some(lane)));
            }
            sums[..extent(lanes)]
                .iter_mut()
                .zip(&term.bits)
                .for_each(|(sum, term)| *sum = sum.wrapping_add(*term));
        }
        if let Window::Aligned | Window::Buffer(Buffer { range: RangeCheck::Scalar, .. }) =
            access.address.window
        {
            let first = sums[super::first_lane(lanes)];
            let base_may_differ = matches!(access.address.window, Window::Buffer(buffer) if buffer.descriptor.is_per_lane());
            world.divergence.in_scalar_address |=
                base_may_differ || lanes_of(lanes).any(|lane| sums[lane] != first);
        }
        let limit = match access.address.window {
            Window::LocalBelow(limit) if lanes != 0 => {
                Sink::Address.demand(self.read(limit, 0), None)?
            }
            _ => ones(32),
        };
        // Compilers set the limit to all ones, which turns it off.
        let window = match access.address.window {
            Window::LocalBelow(_) if limit == ones(32) => Window::Local,
            window => window,
        };
        if let Some(races) = &mut world.lds_races
            && matches!(window, Window::Local | Window::LocalBelow(_) | Window::Flat)
        {
            let is_local = |&lane: &usize| match window {
                Window::Flat => sums[lane] >> 32 == LOCAL_APERTURE,
                _ => sums[lane] & ones(32) < limit,
            };
            let starts = lanes_of(lanes).filter(is_local).map(|lane| (lane, sums[lane]));
            races.note(access, (u32::from(self.first_item) / self.lanes, site), starts);
        }
        // Stepping records each store, which the general way does.
        if let Some(reach) =
            Reach::of(access, window, &sums, lanes).filter(|_| world.stores.is_none())
        {
            return self.access_by_wave(access, &reach, site, world);
        }
        let (mut targets, mut shared) = (Vec::with_capacity(lanes.count_ones() as usize), None);
        for lane in lanes_of(lanes) {
            let (sum, private) = (sums[lane], Space::Private(self.first_item + lane as u16));
            let at = |space, address| Target {
                space,
                address,
                room: i64::MAX,
                format_word: 0,
                lane: lane as u8,
            };
            targets.push(match &window {
                Window::Flat if sum >> 32 == PRIVATE_APERTURE => at(private, sum),
                Window::Flat if sum >> 32 == LOCAL_APERTURE => at(Space::Local, sum),
                // Made-up pointers are not aligned as real ones would be.
                Window::Aligned if !world.memory.is_made_up => at(Space::Global, sum & !3),
                Window::Flat | Window::Global | Window::Aligned => at(Space::Global, sum),
                Window::Local => at(Space::Local, sum),
                Window::LocalBelow(_) => {
                    Target { room: limit as i64 - (sum & ones(32)) as i64, ..at(Space::Local, sum) }
                }
                Window::Private => at(private, sum),
                Window::Buffer(buffer) => {
                    let descriptor = shared.map_or_else(|| self.descriptor(buffer, lane), Ok)?;
                    let differs =
                        buffer.descriptor.is_per_lane() || buffer.scalar_offset.is_per_lane();
                    shared = (!differs).then_some(descriptor);
                    world.divergence.by_descriptor |= descriptor.adds_lane();
                    self.locate_in_buffer(buffer, descriptor, at(private, sum))?
                }
            });
        }
        for (offset, transfer) in &access.transfers {
            let column = &mut world.sources[0];
            match transfer {
                Transfer::Store { from, .. } => {
                    self.read_column(&(*from).into(), U64, lanes, column)
                }
                _ => column.spoilt = 0,
            }
            for start in &targets {
                self.transfer(transfer, start.offset(*offset), site, world)
                    .map_err(in_lane(start.lane.into()))?;
            }
            if let Transfer::Load { into, .. } = transfer {
                self.deliver(*into, lanes, &world.sources[0]);
            }
        }
        Ok(())
    }

    pub(super) fn deliver(&mut self, into: Place, lanes: u64, loaded: &Column) {
        match into.vector {
            true => self.registers.scatter(into, lanes, loaded),
            false => self.registers.set(into, 0, loaded.get(0)),
        }
    }

    /// `own` is the lane's offset, as an address in its private memory.
    fn locate_in_buffer(
        &self,
        buffer: &Buffer,
        descriptor: Descriptor,
        own: Target,
    ) -> Result<Target, Fault> {
        let Descriptor { base, flags, scalar_offset, .. } = descriptor;
        if base >> 32 == SCRATCH_BASE >> 32 {
            // The lanes' words are interleaved, so the wave's offsets count all lanes.
            return Ok(own.offset(
                ((base as u32).wrapping_add(scalar_offset as u32) >> self.lanes.ilog2()).into(),
            ));
        }
        let global = |within: u64, room| Target {
            space: Space::Global,
            address: (base + scalar_offset).wrapping_add(within),
            room,
            format_word: flags as u32,
            ..own
        };
        if buffer.range == RangeCheck::None {
            return Ok(global(own.address, i64::MAX));
        }
        let (lane, offset) = (usize::from(own.lane), own.address & ones(32));
        let index =
            buffer.index.map(|index| Sink::Address.demand(self.read(index, lane), Some(lane)));
        let (within, room) = descriptor.locate(buffer.range, index.transpose()?, offset, lane);
        Ok(global(within, room))
    }

    /// Plain loads and stores pass their values in the world's first column.
    #[inline]
    fn transfer(
        &mut self,
        transfer: &Transfer,
        at: Target,
        site: Site,
        world: &mut World,
    ) -> Result<(), Problem> {
        let lane = usize::from(at.lane);
        match transfer {
            Transfer::Load { ty, .. } => {
                let (bytes, Target { space, address, .. }) = (ty.width() / 8, at);
                let value = extend(self.load(at, bytes, world)?, *ty);
                if world.stores.is_some() {
                    world.loads.push(Stored { lane, space, address, bytes, value });
                }
                world.sources[0].set(lane, value);
            }
            Transfer::Store { bytes, .. } => {
                self.store(at, *bytes, world.sources[0].get(lane), site, world)?
            }
            Transfer::Atomic { formula, data, old } => {
                let width = formula.source.width();
                let [first, second] = data.map(|operand| self.read(operand, lane).field(0, width));
                let before = self.load(at, width / 8, world)?;
                self.store(
                    at,
                    width / 8,
                    formula.apply_once(self.mode(), [before, first, second]),
                    site,
                    world,
                )?;
                if let Some(old) = old {
                    self.registers.set(*old, lane, before);
                }
            }
            Transfer::Formatted { registers, half, store, format } => {
                self.transfer_formatted(
                    registers,
                    *half,
                    store.then_some(site),
                    *format,
                    at,
                    world,
                )?;
            }
        }
        Ok(())
    }

    /// `store` is the instruction, if it stores.
    #[inline(never)]
    fn transfer_formatted(
        &mut self,
        registers: &[Operand],
        half: bool,
        store: Option<Site>,
        choice: Choice,
        at: Target,
        world: &mut World,
    ) -> Result<(), Problem> {
        let (format, lane) = (choice.resolve(at.format_word), usize::from(at.lane));
        let mut element = [Value::default(); 4];
        let bytes = format.bytes();
        let words =
            (0..bytes).step_by(4).map(|from| (at.offset(from.into()), (bytes - from).min(4)));
        for (word, (at, bytes)) in element.iter_mut().zip(words.clone()) {
            *word = self.load(at, bytes, world)?;
        }
        for (channel, &operand) in registers.iter().enumerate() {
            match operand {
                _ if store.is_some() => {
                    format.encode(&mut element, channel, self.read(operand, lane), half)
                }
                Operand::Register(into) => {
                    self.registers.set(into, lane, format.decode(&element, channel, half))
                }
                _ => {}
            }
        }
        let Some(site) = store else { return Ok(()) };
        element
            .into_iter()
            .zip(words)
            .try_for_each(|(word, (at, bytes))| self.store(at, bytes, word, site, world))
    }

    /// The address to use, or none if a buffer's size drops the access.
    #[inline]
    fn admit(&self, at: Target, bytes: u32, world: &World) -> Result<Option<u64>, Problem> {
        let address = if at.space == Space::Global { at.address } else { at.address & ones(32) };
        let is_bounded = matches!(at.space, Space::Private(_)) && !world.memory.is_made_up;
        if is_bounded && address + u64::from(bytes) > self.running.limit.into() {
            return Err(Problem::OutOfBounds { space: at.space, address });
        }
        Ok((at.room >= bytes.into()).then_some(address))
    }

    #[inline]
    fn load(&self, at: Target, bytes: u32, world: &World) -> Result<Value, Problem> {
        let address = self.admit(at, bytes, world)?;
        address.map_or(Ok(Value::new(0)), |address| world.memory.load(at.space, address, bytes))
    }

    #[inline]
    fn store(
        &self,
        at: Target,
        bytes: u32,
        value: Value,
        site: Site,
        world: &mut World,
    ) -> Result<(), Problem> {
        let Some(address) = self.admit(at, bytes, world)? else { return Ok(()) };
        let (space, lane, value) = (at.space, usize::from(at.lane), value.field(0, bytes * 8));
        let store = (address, value, self.first_item + lane as u16);
        world.memory.store(space, bytes, [store]).map_err(|(_, problem)| problem)?;
        if let Some(stores) = &mut world.stores {
            stores.push(Stored { lane, space, address, bytes, value });
        }
        // Spills save undefined lanes as a matter of course, so the stack only keeps track.
        if value.undef != 0 && !matches!(space, Space::Private(_)) {
            world.report_undefined_store(site, value, lane);
        }
        Ok(())
    }
}

impl World {
    #[cold]
    pub(super) fn report_undefined_store(&mut self, site: Site, value: Value, lane: usize) {
        if self.reports.len() < MAX_RECORDS && self.reports.iter().all(|seen| seen.site != site) {
            self.reports.push(Fault { site, ..Sink::Memory.fault(value.origin, Some(lane)) });
        }
    }
}

impl Target {
    fn offset(self, bytes: i64) -> Self {
        let address = self.address.wrapping_add_signed(bytes);
        Self { address, room: self.room.saturating_sub(bytes), ..self }
    }
}
