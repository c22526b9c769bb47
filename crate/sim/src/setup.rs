//! The state in which a launch starts: memory, and what hardware or a caller leaves in registers.

use std::rc::Rc;

use wavemir_isa::{Generation, Os, PhysReg, RegFile, feature, reg};
use wavemir_mir::Function;
use wavemir_mir::header::{Argument as Input, Arguments};
use wavemir_target::convention::scratch_descriptor;

use crate::alu::Mode;
use crate::exec::Bend;
use crate::launch::{Argument, Launch, NumberType, RegisterValue};
use crate::load::physical_place;
use crate::memory::{
    Cell, LOCAL_APERTURE, LONE_STACK, MAX_REGIONS, Memory, PRIVATE_APERTURE, Region, SCRATCH_BASE,
    STACK_BYTES, region, region_address,
};
use crate::pointers::{Pointer, pointers};
use crate::program::Program;
use crate::registers::{Place, Registers, slot};
use crate::seed::{MadeUp, Stream};
use crate::value::{Column, Value, ones, sign_extend};

/// Without an OS, nine words about the dispatch come before a kernel's own arguments.
const BARE_ARGUMENT_OFFSET: usize = 36;
const IMPLICIT_ARGUMENT_BYTES: usize = 256;
const MOST_ARGUMENT_BYTES: u32 = 1 << 16;
const PRELOADED_BYTES: usize = 64;
const DEFAULT_LOCAL_BYTES: u32 = 1 << 16;
/// The third and fourth words of the scratch descriptor: no size limit, and a record a lane.
const SCRATCH_FLAGS: u64 = 0x00e8_f000_ffff_ffff;

/// What a function expects at its start, apart from its code.
pub(crate) struct Entry {
    pub is_kernel: bool,
    /// Whether nothing is on the stack below it, as for a kernel or a chain function.
    starts_stack: bool,
    inputs: Arguments,
    scratch_descriptors: Vec<PhysReg>,
    seeded: Vec<Place>,
    pointers: Vec<Pointer>,
    mode: u32,
    argument_offset: usize,
    declared_argument_bytes: usize,
    preloaded: u32,
    local_bytes: u32,
    ids_in_trap_registers: bool,
}

/// A launch, checked and resolved.
pub(crate) struct Dispatch {
    entry: Rc<Entry>,
    workgroups: [u32; 3],
    size: [u32; 3],
    exec: u64,
    made_up: MadeUp,
    overrides: Vec<(Place, Vec<u64>)>,
    implicit_arguments: u64,
    /// The kernarg segment's words, if the launch gives them.
    argument_words: Vec<u32>,
    pub stack: u32,
    pub max_steps: u64,
    pub bend: Bend,
    pub buffers: Vec<Buffer>,
}

/// An argument that is a region of memory.
pub(crate) struct Buffer {
    pub argument: usize,
    pub region: usize,
    pub ty: NumberType,
    pub count: u32,
}

impl Entry {
    pub fn new(function: &Function, program: &Program) -> Self {
        let info = &function.info;
        let is_kernel = info.is_entry || function.ir.calling_conv.is_entry();
        let block_live_ins =
            function.entry().into_iter().flat_map(|entry| &function[entry].live_ins);
        let live_ins: Vec<PhysReg> = block_live_ins
            .map(|live| live.reg)
            .chain(function.live_ins.iter().map(|live| live.0))
            .collect();
        // llc prints a calling convention's registers for any snippet, which may use them otherwise.
        let is_meant = is_kernel || function.ir_module.is_present();
        let inputs = info
            .arguments
            .clone()
            .filter(|_| is_meant)
            .unwrap_or_else(|| guess_inputs(&live_ins, is_kernel));
        let has_stack = function.frame.objects().next().is_some();
        let stated =
            [inputs.private_segment_buffer.map(|input| input.reg), Some(info.scratch_rsrc)];
        let mut scratch_descriptors: Vec<_> = stated.into_iter().flatten().collect();
        if has_stack
            && inputs.private_segment_buffer.is_none()
            && info.scratch_rsrc == reg::PRIVATE_RSRC_REG
        {
            scratch_descriptors.extend((!is_kernel).then(scratch_descriptor));
        }
        let needs_descriptor =
            program.uses_scratch_descriptor && !function.target.uses_flat_scratch();
        scratch_descriptors.retain(|_| needs_descriptor);
        // With liveness tracked, only live-ins and reserved registers may be read unwritten.
        let is_free = |register: &&PhysReg| {
            !function.properties.tracks_liveness
                || function.lifted.is_some_and(|lifted| !lifted.has_descriptor)
                || **register == info.frame_pointer
                || matches!(register.file(), RegFile::Special | RegFile::Ttmp)
        };
        let seeded = program
            .named
            .iter()
            .filter(is_free)
            .chain(&live_ins)
            .filter_map(|&register| physical_place(register));
        let mode = &info.mode;
        // gfx12 has neither bit, and acts as if the first were set and the second clear.
        let has_bits = function.target.generation() < Generation::Gfx12;
        let switches = [
            mode.fp32_input_denormals,
            mode.fp32_output_denormals,
            mode.fp64_fp16_input_denormals,
            mode.fp64_fp16_output_denormals,
            mode.dx10_clamp || !has_bits,
            mode.ieee && has_bits,
        ];
        Self {
            is_kernel,
            starts_stack: is_kernel || function.ir.calling_conv.is_chain(),
            inputs,
            scratch_descriptors,
            pointers: pointers(function),
            seeded: seeded.flat_map(Place::words).collect(),
            mode: switches.iter().rev().fold(0, |bits, &on| bits << 1 | u32::from(on))
                << Mode::ROUNDING.count_ones()
                | function.lifted.map_or(0, |lifted| lifted.rounding),
            argument_offset: if function.target.os() == Os::Unknown {
                BARE_ARGUMENT_OFFSET
            } else {
                0
            },
            declared_argument_bytes: info.explicit_kernarg_size.min(1 << 20) as usize,
            preloaded: info.kernarg_preload_sgprs,
            local_bytes: if info.lds_size == 0 { DEFAULT_LOCAL_BYTES } else { info.lds_size },
            ids_in_trap_registers: function.target.has(feature::ARCHITECTED_SGPRS),
        }
    }

    /// Where the number of the workgroup arrives, for each axis that the function asks for.
    pub fn workgroup_registers(&self) -> Vec<PhysReg> {
        if self.ids_in_trap_registers {
            return [9, 7]
                .into_iter()
                .filter_map(|it| PhysReg::tuple(RegFile::Ttmp, it, 1))
                .collect();
        }
        let inputs = &self.inputs;
        let ids = [inputs.workgroup_id_x, inputs.workgroup_id_y, inputs.workgroup_id_z];
        ids.into_iter().flatten().map(|input| input.reg).collect()
    }
}

/// Whether a register is live-in, or read before anything writes it, as reserved ones are.
pub fn is_input(function: &Function, register: PhysReg) -> bool {
    let live_ins = function.entry().map(|entry| &function[entry].live_ins[..]).unwrap_or_default();
    let mut insts = function.all_insts().map(|inst| &function[inst]);
    live_ins.iter().any(|live_in| live_in.reg.overlaps(register))
        || insts
            .find(|inst| inst.reads(register) || inst.writes(register))
            .is_some_and(|inst| inst.reads(register))
}

/// For a hand-written function that does not say where its inputs are: a kernel's first SGPR pair
/// points to its arguments, its first lone SGPR is the workgroup, and `$vgpr0` is the work item.
fn guess_inputs(live_ins: &[PhysReg], is_kernel: bool) -> Arguments {
    let input = |reg| Input { reg, ..Input::default() };
    let scalar = |bits| {
        live_ins
            .iter()
            .copied()
            .find(|live| live.file() == RegFile::Sgpr && live.bits() == bits)
            .map(input)
    };
    let mut inputs = Arguments::default();
    if is_kernel {
        (inputs.kernarg_segment_ptr, inputs.workgroup_id_x) = (scalar(64), scalar(32));
        inputs.workitem_id_x = Some(input(PhysReg::vgpr(0)));
    }
    inputs
}

/// Little-endian bytes that grow as they are written.
#[derive(Default)]
struct Bytes(Vec<u8>);

impl Bytes {
    fn put(&mut self, at: usize, size: usize, value: u64) {
        self.0.resize(self.0.len().max(at + size), 0);
        self.0[at..at + size].copy_from_slice(&value.to_le_bytes()[..size]);
    }

    /// Padded, since scalar loads may read past the last value.
    fn words(mut self) -> Vec<u32> {
        self.0.resize(self.0.len().next_multiple_of(64) + 64, 0);
        self.0.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
    }
}

fn cells(words: &[u32]) -> Rc<Vec<Cell>> {
    Rc::new(words.iter().copied().map(Cell::initial).collect())
}

impl Dispatch {
    pub fn new(
        entry: &Rc<Entry>,
        program: &Program,
        launch: &Launch,
    ) -> Result<(Self, Memory), String> {
        launch.validate()?;
        let mut regions = program.regions.clone();
        let mut dispatch = Self {
            entry: Rc::clone(entry),
            workgroups: launch.workgroups,
            size: launch.workgroup_size.unwrap_or([program.lanes, 1, 1]),
            exec: launch.exec.map_or(u64::MAX, |exec| exec.0),
            made_up: MadeUp { seed: launch.seed, values: launch.values.as_slice().into() },
            overrides: launch
                .registers
                .iter()
                .map(|(name, value)| starting_value(name, value))
                .collect::<Result<_, _>>()?,
            implicit_arguments: region_address(region::ARGUMENTS),
            argument_words: Vec::new(),
            stack: if entry.starts_stack { 0 } else { LONE_STACK },
            max_steps: launch.max_steps,
            bend: launch.bend,
            buffers: Vec::new(),
        };
        if let Some(args) = &launch.args {
            dispatch.pass_arguments(args, &mut regions)?;
        } else if !entry.is_kernel {
            dispatch.pass_arguments(&[], &mut regions)?;
        } else if !entry.pointers.is_empty() {
            dispatch.make_up_arguments(&mut regions);
        }
        regions[region::PACKET].cells = cells(&dispatch.packet().words());
        let mut queue = Bytes::default();
        queue.put(0x40, 8, PRIVATE_APERTURE << 32 | LOCAL_APERTURE);
        regions[region::QUEUE].cells = cells(&queue.words());
        let local_bytes = entry.local_bytes.saturating_add(launch.dynamic_lds_bytes);
        let made_up = dispatch.made_up.clone();
        let mut memory = Memory::new(regions, made_up, launch.args.is_none(), local_bytes);
        let start = dispatch.stack + program.routines[0].frame.argument_bytes;
        memory.stack = start..start + STACK_BYTES;
        Ok((dispatch, memory))
    }

    fn pass_arguments(
        &mut self,
        args: &[Argument],
        regions: &mut Vec<Region>,
    ) -> Result<(), String> {
        let (mut bytes, mut end) = (Bytes::default(), 0usize);
        let (start, declared) = (self.entry.argument_offset, self.entry.declared_argument_bytes);
        for (number, arg) in args.iter().enumerate() {
            let (value, size) = arg.encode(region_address(regions.len()));
            end = end.next_multiple_of(size) + size;
            bytes.put(start + end - size, size, value);
            if let Argument::Buffer { ty, count, .. } = *arg {
                self.buffers.push(Buffer { argument: number, region: regions.len(), ty, count });
                regions.push(Region {
                    name: format!("argument {number}").into(),
                    cells: cells(&arg.words()),
                });
            }
        }
        if regions.len() > MAX_REGIONS {
            return Err(format!(
                "a launch may have {MAX_REGIONS} buffers and global variables at most"
            ));
        }
        if end < declared {
            return Err(format!(
                "the kernel takes {declared} bytes of arguments, and the launch gives {end}"
            ));
        }
        let hidden = start
            + if declared == 0 { end } else { declared }.next_multiple_of(if start == 0 {
                8
            } else {
                4
            });
        for (axis, (groups, size)) in self.workgroups.into_iter().zip(self.size).enumerate() {
            bytes.put(hidden + 4 * axis, 4, groups.into());
            bytes.put(hidden + 12 + 2 * axis, 2, size.into());
            for (row, value) in [groups, groups.wrapping_mul(size), size]
                .into_iter()
                .enumerate()
                .filter(|_| start != 0)
            {
                bytes.put(12 * row + 4 * axis, 4, value.into());
            }
        }
        bytes.put(hidden + 64, 2, self.dimensions());
        bytes.put(hidden + 192, 8, LOCAL_APERTURE << 32 | PRIVATE_APERTURE);
        bytes.put(hidden + 200, 8, region_address(region::QUEUE));
        bytes.put(hidden + IMPLICIT_ARGUMENT_BYTES - 1, 1, 0);
        self.argument_words = bytes.words();
        regions[region::ARGUMENTS].cells = cells(&self.argument_words);
        self.implicit_arguments += hidden as u64;
        Ok(())
    }

    /// Words beyond the last pointer are made up as all memory is.
    fn make_up_arguments(&mut self, regions: &mut [Region]) {
        let (start, mut bytes) = (self.entry.argument_offset, Bytes::default());
        let pointers = self.entry.pointers.iter().filter(|it| it.at < MOST_ARGUMENT_BYTES);
        let end = pointers.clone().map(|it| start + (it.at + it.bytes) as usize).max().unwrap_or(0);
        for at in (0..end + PRELOADED_BYTES).step_by(4) {
            let location = (region_address(region::ARGUMENTS) + at as u64) >> 2;
            bytes.put(at, 4, self.made_up.word(Stream::Global, location).into());
        }
        pointers.for_each(|it| bytes.put(start + it.at as usize, it.bytes as usize, it.value(0)));
        self.argument_words =
            bytes.0.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
        regions[region::ARGUMENTS].cells = cells(&self.argument_words);
    }

    fn dimensions(&self) -> u64 {
        (0..3).rposition(|axis| self.workgroups[axis] > 1 || self.size[axis] > 1).unwrap_or(0)
            as u64
            + 1
    }

    fn packet(&self) -> Bytes {
        let mut bytes = Bytes::default();
        bytes.put(2, 2, self.dimensions());
        for (axis, (groups, size)) in self.workgroups.into_iter().zip(self.size).enumerate() {
            bytes.put(4 + 2 * axis, 2, size.into());
            bytes.put(12 + 4 * axis, 4, u64::from(groups) * u64::from(size));
        }
        bytes.put(40, 8, region_address(region::ARGUMENTS));
        bytes
    }

    /// Work items in a group.
    pub fn items(&self) -> u32 {
        self.size.iter().product()
    }

    pub fn groups(&self) -> u64 {
        self.workgroups.iter().fold(1, |all, &count| all.saturating_mul(count.into()))
    }

    /// Puts a wave's registers in their starting state.
    pub fn start(&self, registers: &mut Registers, program: &Program, group: u64, first_item: u32) {
        let (entry, inputs) = (&*self.entry, &self.entry.inputs);
        let mut column = Column::EMPTY;
        registers.reset();
        let mut fill = |place: Place, value: &dyn Fn(u32) -> u64| {
            if !place.vector {
                return registers.set(place, 0, Value::new(value(0)));
            }
            (0..program.lanes).zip(&mut column.bits).for_each(|(lane, bits)| *bits = value(lane));
            registers.scatter(place, ones(program.lanes), &column);
        };
        let ids = [inputs.workitem_id_x, inputs.workitem_id_y, inputs.workitem_id_z];
        let id_words = ids.map(|id| physical_place(id?.reg));
        for &word in entry.seeded.iter().filter(|&&word| !id_words.contains(&Some(word))) {
            let stream = if word.vector { Stream::Vector } else { Stream::Scalar };
            let item = |lane| if word.vector { first_item + lane } else { 0 };
            fill(word, &|lane| {
                (self.made_up.word(stream, u64::from(word.slot << 16 | item(lane))) >> word.shift)
                    .into()
            });
        }
        for pointer in entry.pointers.iter().filter(|_| !entry.is_kernel) {
            fill(Place::vector(pointer.at, 8 * pointer.bytes), &|lane| {
                pointer.value(first_item + lane)
            });
        }
        let active = ones((self.items() - first_item).min(program.lanes)) & self.exec;
        fill(Place::scalar(slot::EXEC, 64), &|_| active);
        fill(Place::MODE, &|_| entry.mode.into());
        if !entry.is_kernel {
            fill(Place::STACK_POINTER, &|_| (self.stack * program.stack_scale).into());
        }
        for descriptor in entry
            .scratch_descriptors
            .iter()
            .chain(&[reg::PRIVATE_RSRC_REG])
            .filter_map(|&reg| physical_place(reg))
        {
            fill(descriptor.part(0, 64), &|_| SCRATCH_BASE);
            fill(descriptor.part(64, 64), &|_| SCRATCH_FLAGS);
        }
        let [x, y, z] = coordinates(group, self.workgroups);
        if entry.ids_in_trap_registers {
            let trap = |number| Place::scalar(slot::TRAP_TEMPORARIES + number, 32);
            fill(trap(7), &|_| z << 16 | y);
            fill(trap(8), &|_| u64::from(first_item / program.lanes) << 25);
            fill(trap(9), &|_| x);
        }
        let uniform = [
            (inputs.dispatch_ptr, region_address(region::PACKET)),
            (inputs.queue_ptr, region_address(region::QUEUE)),
            (inputs.kernarg_segment_ptr, region_address(region::ARGUMENTS)),
            (inputs.implicit_arg_ptr, self.implicit_arguments),
            (inputs.dispatch_id, 0),
            (inputs.flat_scratch_init, 0),
            (inputs.private_segment_size, STACK_BYTES.into()),
            (inputs.private_segment_wave_offset, 0),
            (inputs.workgroup_id_x, x),
            (inputs.workgroup_id_y, y),
            (inputs.workgroup_id_z, z),
        ];
        for (input, value) in uniform {
            input.and_then(input_place).into_iter().for_each(|place| fill(place, &|_| value));
        }
        if let Some(first) = inputs.first_kernarg_preload.and_then(input_place) {
            for (slot, &word) in
                (first.slot..first.slot + entry.preloaded.min(16)).zip(&self.argument_words)
            {
                fill(Place::scalar(slot, 32), &|_| word.into());
            }
        }
        id_words.into_iter().flatten().for_each(|whole| fill(whole, &|_| 0));
        for (axis, place) in
            ids.into_iter().enumerate().filter_map(|(axis, id)| Some((axis, input_place(id?)?)))
        {
            if self.size[axis] == 1 {
                continue;
            }
            fill(place, &|lane| coordinates((first_item + lane).into(), self.size)[axis]);
        }
        for (place, values) in &self.overrides {
            fill(*place, &|lane| values[(first_item + lane) as usize % values.len()]);
        }
    }
}

fn coordinates(number: u64, [x, y, _]: [u32; 3]) -> [u64; 3] {
    let (x, y) = (u64::from(x), u64::from(y));
    if number < x {
        return [number, 0, 0];
    }
    let row = number / x;
    if row < y { [number % x, row, 0] } else { [number % x, row % y, row / y] }
}

fn input_place(input: Input) -> Option<Place> {
    let place = physical_place(input.reg)?;
    Some(input.mask.map_or(place, |mask| place.part(mask.trailing_zeros(), mask.count_ones())))
}

fn starting_value(name: &str, value: &RegisterValue) -> Result<(Place, Vec<u64>), String> {
    let place = PhysReg::from_name(name.trim_start_matches('$')).and_then(physical_place);
    let place =
        place.ok_or_else(|| format!("`{name}` in `registers` is not a physical register"))?;
    let values: Vec<u64> = match value {
        RegisterValue::Uniform(bits) => vec![bits.0],
        RegisterValue::Lanes(list) if place.vector && !list.is_empty() => {
            list.iter().map(|bits| bits.0).collect()
        }
        RegisterValue::Lanes(_) => {
            return Err(format!(
                "`{name}` takes a number, or if it is a vector register, a list with at least one"
            ));
        }
    };
    let width = place.width();
    if width > 64 {
        return Err(format!("`{name}` is wider than 64 bits: give its parts one by one"));
    }
    match values.iter().find(|&&bits| bits > ones(width) && bits != sign_extend(bits, width)) {
        Some(&bits) => {
            Err(format!("{} does not fit the {width}-bit register `{name}`", bits as i64))
        }
        None => Ok((place, values)),
    }
}
