//! How a kernel is started, from its descriptor and its entry in the metadata.

use wavemir_analysis::UnitSet;
use wavemir_isa::{Feature, Generation, PhysReg, RegFile, Target, feature};
use wavemir_mc::Node;
use wavemir_mc::descriptor::{self, PROPERTIES, RSRC1, RSRC2, RSRC3};
use wavemir_mir::Function;
use wavemir_mir::header::{Argument, Arguments, Lifted, Mode};

const PRELOAD: u32 = PROPERTIES + 16;

/// Of an `amd_kernel_code_t` before the code, and of the second way into a kernel with preloading.
pub(crate) const HEADER_BYTES: usize = 256;

/// The 64 bytes of HSA, or the 256 that older code has before a kernel. They agree on the packed words.
#[derive(Clone, Copy)]
pub(crate) struct Descriptor<'a>(pub &'a [u8]);

impl Descriptor<'_> {
    fn bits(self, at: u32, length: u32) -> u32 {
        descriptor::read(self.0, at, length) as u32
    }

    fn is_set(self, at: u32) -> bool {
        self.bits(at, 1) != 0
    }

    fn is_header(self) -> bool {
        self.0.len() == HEADER_BYTES
    }

    fn preloaded(self) -> u32 {
        if self.is_header() { 0 } else { self.bits(PRELOAD, 7) }
    }

    /// How far after its symbol the hardware starts the kernel.
    pub fn entry_offset(self) -> u64 {
        if self.is_header() || self.preloaded() > 0 { HEADER_BYTES as u64 } else { 0 }
    }

    /// What it says of the target.
    pub fn switches(self, target: &Target) -> Vec<(Feature, bool)> {
        let mut switches = Vec::new();
        if target.generation() >= Generation::Gfx10 {
            let is_wave32 = self.is_set(PROPERTIES + 10);
            switches.push((feature::WAVEFRONTSIZE32, is_wave32));
            switches.push((feature::WAVEFRONTSIZE64, !is_wave32));
            switches.push((feature::CUMODE, !self.is_set(RSRC1 + 29)));
        } else if target.has(feature::GFX90A_INSTS) && !self.is_header() {
            switches.push((feature::TGSPLIT, self.is_set(RSRC3 + 16)));
        }
        switches
    }

    /// Fills in the function's header, and gives the registers that arrive with a value.
    pub fn apply(self, f: &mut Function) -> UnitSet {
        let (lds, scratch) = if self.is_header() { (64, 60) } else { (0, 4) };
        f.info.lds_size = self.bits(8 * lds, 32);
        f.frame.info.stack_size = self.bits(8 * scratch, 32).into();
        let is_set = |bit| self.is_set(RSRC1 + bit);
        let has_bits = f.target.generation() < Generation::Gfx12;
        f.info.mode = Mode {
            fp32_input_denormals: is_set(16),
            fp32_output_denormals: is_set(17),
            fp64_fp16_input_denormals: is_set(18),
            fp64_fp16_output_denormals: is_set(19),
            dx10_clamp: is_set(21) || !has_bits,
            ieee: is_set(23) || !has_bits,
            ..Mode::default()
        };
        f.lifted = Some(Lifted {
            has_descriptor: true,
            has_dynamic_stack: self.is_set(PROPERTIES + if self.is_header() { 20 } else { 11 }),
            rounding: self.bits(RSRC1 + 12, 4),
            vgprs: (self.bits(RSRC1, 6) + 1) * f.target.vgpr_block(),
        });
        let (arguments, arriving) = self.arguments(&f.target);
        f.info.kernarg_preload_sgprs =
            if arguments.first_kernarg_preload.is_some() { self.preloaded() } else { 0 };
        f.info.arguments = Some(arguments);
        arriving
    }

    fn arguments(self, target: &Target) -> (Arguments, UnitSet) {
        let (mut given, mut arriving) = (Arguments::default(), UnitSet::default());
        let mut take = |next: &mut u32, dwords: u32, is_enabled: bool| {
            let first = *next;
            *next += if is_enabled { dwords } else { 0 };
            (first..*next)
                .filter_map(|it| PhysReg::tuple(RegFile::Sgpr, it, 1))
                .for_each(|reg| arriving.insert(reg));
            PhysReg::tuple(RegFile::Sgpr, first, dwords).filter(|_| is_enabled).map(in_register)
        };
        let user = [
            (&mut given.private_segment_buffer, 4),
            (&mut given.dispatch_ptr, 2),
            (&mut given.queue_ptr, 2),
            (&mut given.kernarg_segment_ptr, 2),
            (&mut given.dispatch_id, 2),
            (&mut given.flat_scratch_init, 2),
            (&mut given.private_segment_size, 1),
        ];
        let mut next = 0;
        for ((argument, dwords), bit) in user.into_iter().zip(PROPERTIES..) {
            *argument = take(&mut next, dwords, self.is_set(bit));
        }
        // MIR can only say that preloading starts with the first argument. Else they are undefined.
        if self.preloaded() > 0 && self.bits(PRELOAD + 7, 9) == 0 {
            given.first_kernarg_preload = take(&mut next, 1, true);
            take(&mut next, self.preloaded() - 1, true);
        }
        next = self.bits(RSRC2 + 1, 5);
        let ids = [&mut given.workgroup_id_x, &mut given.workgroup_id_y, &mut given.workgroup_id_z];
        for (argument, bit) in ids.into_iter().zip(RSRC2 + 7..) {
            *argument =
                take(&mut next, 1, self.is_set(bit) && !target.has(feature::ARCHITECTED_SGPRS));
        }
        given.workgroup_info = take(&mut next, 1, self.is_set(RSRC2 + 10));
        let has_offset = self.is_set(RSRC2) && !target.has(feature::ARCHITECTED_FLAT_SCRATCH);
        given.private_segment_wave_offset = take(&mut next, 1, has_offset);
        let ids = [&mut given.workitem_id_x, &mut given.workitem_id_y, &mut given.workitem_id_z];
        for (argument, axis) in ids.into_iter().zip(0..=self.bits(RSRC2 + 11, 2)) {
            *argument = Some(match target.has(feature::PACKED_TID) {
                true => {
                    Argument { mask: Some(0x3ff << (10 * axis)), ..in_register(PhysReg::vgpr(0)) }
                }
                false => in_register(PhysReg::vgpr(axis)),
            });
            argument.iter().for_each(|it| arriving.insert(it.reg));
        }
        (given, arriving)
    }
}

pub(crate) fn in_register(reg: PhysReg) -> Argument {
    Argument { reg, ..Argument::default() }
}

pub(crate) fn items(list: Option<&Node>) -> &[Node] {
    if let Some(Node::List(items)) = list { items } else { &[] }
}

pub(crate) fn text<'a>(map: &'a Node, key: &str) -> &'a [u8] {
    if let Some(Node::Text(text)) = map.get(key) { text } else { &[] }
}

pub(crate) fn number(map: &Node, key: &str) -> Option<u64> {
    map.get(key)?.number().filter(|&number| number < 1 << 31)
}

/// IR parameters that lie where the metadata has the kernel's own arguments, and the end of the last.
pub(crate) fn parameters(kernel: &Node) -> (Vec<String>, u64) {
    let (mut parameters, mut end) = (Vec::new(), 0u64);
    for argument in items(kernel.get(".args")) {
        let kind = text(argument, ".value_kind");
        let place = number(argument, ".offset").zip(number(argument, ".size"));
        let Some((offset, size)) = place.filter(|it| it.0 >= end && !kind.starts_with(b"hidden_"))
        else {
            break;
        };
        let is_natural = size.is_power_of_two() && end.next_multiple_of(size) == offset;
        parameters.push(match (kind, size) {
            (b"global_buffer", 8) if is_natural => "ptr addrspace(1)".into(),
            (b"dynamic_shared_pointer", 4) if is_natural => "ptr addrspace(3)".into(),
            (_, ..=8) if is_natural => format!("i{}", 8 * size),
            _ => format!("ptr addrspace(4) byref([{} x i8]) align 1", offset + size - end),
        });
        end = offset + size;
    }
    (parameters, end)
}
