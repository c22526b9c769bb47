//! The note that tells an HSA runtime about each kernel and its arguments.

use crate::descriptor::implicit_arguments;
use crate::program::{Program, Routine};
use std::fmt::Write;
use wavemir_isa::feature;
use wavemir_mir::ir::{IrGlobal, ParameterLayout, Parameters};
use wavemir_mir::{Function, address_space};
use wavemir_target::budget::workgroup_size;

/// The keys of a map are in alphabetical order.
pub(crate) enum Node {
    Number(u64),
    Bool(bool),
    Text(String),
    List(Vec<Node>),
    Map(Vec<(&'static str, Node)>),
}

use Node::{Bool, List, Map, Number, Text};

/// What the runtime puts after the kernel's own arguments: a kind, an offset, a size, and the
/// attribute by which a kernel declines it.
const HIDDEN: [(&str, u64, u64, &str); 18] = [
    ("block_count_x", 0, 4, ""),
    ("block_count_y", 4, 4, ""),
    ("block_count_z", 8, 4, ""),
    ("group_size_x", 12, 2, ""),
    ("group_size_y", 14, 2, ""),
    ("group_size_z", 16, 2, ""),
    ("remainder_x", 18, 2, ""),
    ("remainder_y", 20, 2, ""),
    ("remainder_z", 22, 2, ""),
    ("global_offset_x", 40, 8, ""),
    ("global_offset_y", 48, 8, ""),
    ("global_offset_z", 56, 8, ""),
    ("grid_dims", 64, 2, ""),
    ("hostcall_buffer", 80, 8, "amdgpu-no-hostcall-ptr"),
    ("multigrid_sync_arg", 88, 8, "amdgpu-no-multigrid-sync-arg"),
    ("heap_v1", 96, 8, "amdgpu-no-heap-ptr"),
    ("default_queue", 104, 8, "amdgpu-no-default-queue"),
    ("completion_action", 112, 8, "amdgpu-no-completion-action"),
];

impl Node {
    /// `None` if there is no HSA kernel.
    pub fn of(program: &Program<'_>) -> Option<Self> {
        let mut parameters = Parameters::new(program.ir);
        let is_unsized_lds =
            |global: &IrGlobal| global.address_space == address_space::LOCAL && global.size == 0;
        let has_unsized_lds = program.ir.globals.iter().any(is_unsized_lds);
        let kernels = program.routines.iter().filter_map(|routine| {
            kernel(routine, &parameters.of(&routine.layout.lowering.function.ir), has_unsized_lds)
        });
        let kernels: Vec<Self> = kernels.collect();
        (!kernels.is_empty()).then(|| {
            Map(vec![
                ("amdhsa.kernels", List(kernels)),
                ("amdhsa.target", Text(program.target_id())),
                ("amdhsa.version", List(vec![Number(1), Number(2)])),
            ])
        })
    }

    pub fn write_message_pack(&self, out: &mut Vec<u8>) {
        // A small count shares its byte with the tag.
        let head =
            |out: &mut Vec<u8>, count: usize, (small, limit): (u8, usize), large: u8| match count
                < limit
            {
                true => out.push(small | count as u8),
                false => out.extend([large].into_iter().chain((count as u32).to_be_bytes())),
            };
        match self {
            Number(number) => head(out, *number as u32 as usize, (0, 128), 0xce),
            Bool(value) => out.push(0xc2 | u8::from(*value)),
            Text(text) => {
                head(out, text.len(), (0xa0, 32), 0xdb);
                out.extend(text.bytes());
            }
            List(items) => {
                head(out, items.len(), (0x90, 16), 0xdd);
                items.iter().for_each(|item| item.write_message_pack(out));
            }
            Map(entries) => {
                head(out, entries.len(), (0x80, 16), 0xdf);
                for (key, value) in entries {
                    Text((*key).into()).write_message_pack(out);
                    value.write_message_pack(out);
                }
            }
        }
    }

    /// Goes on from the current line.
    pub fn write_yaml(&self, out: &mut String, indent: usize) -> std::fmt::Result {
        match self {
            Number(number) => writeln!(out, " {number}"),
            Bool(value) => writeln!(out, " {value}"),
            Text(text) => writeln!(out, " \"{}\"", crate::lower::escaped(text)),
            List(items) if items.is_empty() => writeln!(out, " []"),
            List(items) => {
                out.push('\n');
                items.iter().try_for_each(|item| {
                    write!(out, "{:indent$}-", "")?;
                    item.write_yaml(out, indent + 2)
                })
            }
            Map(entries) => entries.iter().enumerate().try_for_each(|(nth, (key, value))| {
                write!(out, "{:1$}{key}:", "", if nth == 0 { indent.min(1) } else { indent })?;
                value.write_yaml(out, indent + 2)
            }),
        }
    }
}

fn kernel(
    routine: &Routine<'_>,
    parameters: &[ParameterLayout],
    has_unsized_lds: bool,
) -> Option<Node> {
    let (descriptor, summary) = (routine.descriptor.as_ref()?, &routine.summary);
    let function = routine.layout.lowering.function;
    let mut arguments = own_arguments(parameters);
    let takes_lds =
        parameters.iter().any(|parameter| parameter.address_space == Some(address_space::LOCAL));
    add_hidden_arguments(function, takes_lds || has_unsized_lds, &mut arguments);
    let least_alignment = if implicit_arguments(function).is_empty() { 4 } else { 8 };
    let agprs = function
        .target
        .has(feature::MAI_INSTS)
        .then_some((".agpr_count", Number(summary.agprs.into())));
    let entries = [
        (".args", List(arguments)),
        (".group_segment_fixed_size", Number(summary.lds.into())),
        (
            ".kernarg_segment_align",
            Number(function.info.max_kernarg_align.max(least_alignment).into()),
        ),
        (".kernarg_segment_size", Number(descriptor.kernarg_size)),
        (".max_flat_workgroup_size", Number(workgroup_size(function).into())),
        (".name", Text(function.name.clone())),
        (".private_segment_fixed_size", Number(summary.scratch)),
        (".sgpr_count", Number(summary.sgprs.into())),
        (".symbol", Text(format!("{}.kd", routine.symbol))),
        (".uses_dynamic_stack", Bool(summary.has_dynamic_stack)),
        (".vgpr_count", Number(descriptor.vgprs.into())),
        (".wavefront_size", Number(function.target.wave_size().into())),
    ];
    Some(Map(agprs.into_iter().chain(entries).collect()))
}

fn argument(offset: u64, size: u64, kind: String) -> Vec<(&'static str, Node)> {
    vec![(".offset", Number(offset)), (".size", Number(size)), (".value_kind", Text(kind))]
}

fn own_arguments(parameters: &[ParameterLayout]) -> Vec<Node> {
    let mut end = 0u64;
    let arguments = parameters.iter().map(|parameter| {
        let offset = end.next_multiple_of(parameter.alignment);
        end = offset + parameter.size;
        let (kind, space) = match parameter.address_space {
            None => ("by_value", None),
            Some(address_space::LOCAL) => ("dynamic_shared_pointer", Some("local")),
            Some(address_space::FLAT) => ("global_buffer", Some("generic")),
            Some(address_space::CONSTANT) => ("global_buffer", Some("constant")),
            Some(_) => ("global_buffer", Some("global")),
        };
        let mut entries = argument(offset, parameter.size, kind.into());
        if space == Some("local") {
            entries.insert(1, (".pointee_align", Number(parameter.stated_alignment.unwrap_or(1))));
        }
        if let Some(space) = space {
            entries.insert(0, (".address_space", Text(space.into())));
        }
        Map(entries)
    });
    arguments.collect()
}

fn add_hidden_arguments(function: &Function, has_dynamic_lds: bool, arguments: &mut Vec<Node>) {
    let place = implicit_arguments(function);
    if place.is_empty() {
        return;
    }
    let mut add = |kind: &str, offset, size| {
        arguments.push(Map(argument(place.start + offset, size, format!("hidden_{kind}"))))
    };
    for (kind, offset, size, _) in
        HIDDEN.into_iter().filter(|hidden| !function.ir.has_attribute(hidden.3))
    {
        add(kind, offset, size);
    }
    if has_dynamic_lds {
        add("dynamic_lds_size", 120, 4);
    }
    if !function.target.has(feature::APERTURE_REGS) {
        add("private_base", 192, 4);
        add("shared_base", 196, 4);
    }
    if !function.ir.has_attribute("amdgpu-no-queue-ptr") {
        add("queue_ptr", 200, 8);
    }
}
