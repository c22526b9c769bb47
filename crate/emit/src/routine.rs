//! A function in its section, with what the loader is told about it.

use crate::descriptor::Descriptor;
use crate::kernarg::Segment;
use crate::layout::{Layout, MAX_ALIGNMENT};
use crate::lower::Lowered;
use crate::sections::section_of;
use crate::settings::{Settings, is_started_outside};
use crate::variables::{Alias, Name};
use crate::{mesa, metadata};
use wavemir_isa::Os;
use wavemir_mc::elf::{Content, Section, Sections};
use wavemir_mc::{Encoder, Identity, Node, code_header};
use wavemir_mir::ir::CallingConv;
use wavemir_mir::{Code, Diagnostic, Function, Place};

pub(crate) struct Routine<'a> {
    pub name: Name,
    pub section: usize,
    pub address: u64,
    pub alignment: u64,
    /// What stands between its address and its code. Only a Mesa kernel has any.
    pub header: Vec<u8>,
    pub layout: Layout<'a>,
    pub settings: Settings<'a>,
    pub kernel: Option<HsaKernel>,
}

pub(crate) struct HsaKernel {
    pub descriptor: Descriptor,
    /// Of the descriptor.
    pub section: usize,
    pub address: u64,
    pub metadata: Node,
}

impl<'a> Routine<'a> {
    /// `number` is its place in the module.
    pub fn new(
        settings: Settings<'a>,
        encoder: &'a Encoder,
        number: usize,
        identity: &Identity,
        sections: &mut Sections,
    ) -> Result<Self, Diagnostic> {
        let function = settings.function;
        if is_started_outside(function) {
            settings.check_limits()?;
        }
        let name = Name::of(&function.ir_module, &function.name);
        let placement = &function.ir.placement;
        let section = section_of(&name.text, placement, Content::Code, &function.ir_module);
        let section = sections.add(section.map_err(|what| unsupported(function, &what))?);
        let alignment = alignment(function)?;
        let address = sections.reserve(section, 0, alignment);

        let is_kernel = function.ir.calling_conv == CallingConv::Kernel;
        let header = match identity.os() {
            Os::Mesa3d if is_kernel && alignment > code_header::SIZE as u64 => {
                return Err(unsupported(function, "is a Mesa kernel aligned to more than 256"));
            }
            Os::Mesa3d if is_kernel => {
                mesa::kernel_header(&settings, &Segment::of(function)?, identity)
            }
            _ => Vec::new(),
        };
        let layout = Layout::new(encoder, function, number, address + header.len() as u64);
        sections.reserve(section, layout.end() - address, 1);

        let mut kernel = None;
        if is_kernel && identity.os() == Os::AmdHsa {
            let (segment, version) = (Segment::of(function)?, identity.version);
            // As in llc, inline assembly is not counted for prefetching.
            let own =
                layout.insts.iter().filter(|it| matches!(it.lowered, Some(Lowered::Code(..))));
            let code_size = own.map(|placed| placed.size).sum();
            let section = sections.add(Section::usual(Content::ReadOnly));
            kernel = Some(HsaKernel {
                descriptor: Descriptor::new(&settings, &segment, version, code_size),
                section,
                address: sections.reserve(section, 64, 64),
                metadata: metadata::kernel(&settings, &segment, version),
            });
        }
        Ok(Self { name, section, address, alignment, header, layout, settings, kernel })
    }

    pub fn size(&self) -> u64 {
        self.layout.end() - self.address
    }

    pub fn has_unwind_table(&self) -> bool {
        self.settings.function.ir.has_attribute("uwtable")
    }

    /// The address by which a dispatcher knows how many blocks of VGPRs a chained function needs.
    pub fn dynamic_vgpr_alias(&self) -> Option<Alias> {
        let function = self.settings.function;
        let block = function.info.dynamic_vgpr_block_size;
        (block > 0 && function.ir.calling_conv == CallingConv::Chain).then(|| Alias {
            name: Name { text: format!("_dvgpr${}", self.name.text), ..self.name.clone() },
            base: self.name.text.clone(),
            offset: i64::from(self.settings.allocated_vgprs.div_ceil(block) - 1) << 3,
            is_function: true,
            size: None,
        })
    }
}

fn unsupported(function: &Function, what: &str) -> Diagnostic {
    Diagnostic::error(Code::UnsupportedSymbol, Place::Whole, format!("`@{}` {what}", function.name))
}

fn alignment(function: &Function) -> Result<u64, Diagnostic> {
    let least = if function.info.is_entry { 256 } else { 4 };
    let stated = function.ir.placement.alignment.unwrap_or(1);
    let own = stated.max(function.properties.alignment.into()).max(least);
    let blocks = function.blocks().map(|block| function[block].label.alignment);
    match blocks.fold(own, u64::max) <= MAX_ALIGNMENT {
        true => Ok(own.next_power_of_two()),
        false => Err(unsupported(function, &format!("aligns code to more than {MAX_ALIGNMENT}"))),
    }
}
