//! The note that tells an HSA runtime about each kernel and its arguments.

use crate::kernarg::{Segment, Slot};
use crate::settings::Settings;
use crate::spills;
use wavemir_isa::feature;
use wavemir_mc::{Identity, Node};
use wavemir_mir::ir::{IrModule, IrType, Metadata};
use wavemir_mir::{Function, address_space};
use wavemir_target::budget::workgroup_size;

const PRINTF_FORMATS: &str = "llvm.printf.fmts";

/// The arguments that every kernel gets from version 5 on: a kind, an offset and a size.
const ALWAYS_HIDDEN: [(&str, u64, u64); 13] = [
    ("block_count_x", 0, 4),
    ("block_count_y", 4, 4),
    ("block_count_z", 8, 4),
    ("group_size_x", 12, 2),
    ("group_size_y", 14, 2),
    ("group_size_z", 16, 2),
    ("remainder_x", 18, 2),
    ("remainder_y", 20, 2),
    ("remainder_z", 22, 2),
    ("global_offset_x", 40, 8),
    ("global_offset_y", 48, 8),
    ("global_offset_z", 56, 8),
    ("grid_dims", 64, 2),
];

const IMAGE_SHAPES: [&str; 12] = [
    "1d",
    "1d_array",
    "1d_buffer",
    "2d",
    "2d_array",
    "2d_array_depth",
    "2d_array_msaa",
    "2d_array_msaa_depth",
    "2d_depth",
    "2d_msaa",
    "2d_msaa_depth",
    "3d",
];

pub(crate) fn module(ir: &IrModule, identity: &Identity, kernels: Vec<Node>) -> Node {
    let mut root = Node::default();
    root.set("amdhsa.kernels", Node::List(kernels));
    root.set("amdhsa.target", &*identity.target_id());
    root.set("amdhsa.version", Node::from_iter([1u32, if identity.version >= 5 { 2 } else { 1 }]));
    if let Some(formats) = ir.named_metadata(PRINTF_FORMATS) {
        let texts = formats.iter().filter_map(|node| ir.operands(node)?.first()?.string());
        root.set("amdhsa.printf", Node::from_iter(texts));
    }
    root
}

pub(crate) fn kernel(settings: &Settings<'_>, segment: &Segment<'_>, version: u64) -> Node {
    let (function, resources, mut node) = (settings.function, &settings.resources, Node::default());
    let own = segment.slots.iter().map(|slot| own_argument(function, slot));
    let hidden = match version {
        _ if segment.hidden_size == 0 => Vec::new(),
        4 => hidden_in_version_4(function, segment.hidden_size),
        _ => hidden_arguments(settings),
    };
    let hidden = hidden.into_iter().map(|(kind, offset, size)| {
        argument(&format!("hidden_{kind}"), segment.hidden_offset + offset, size)
    });
    node.set(".args", Node::from_iter(own.chain(hidden)));
    node.set(".name", &*function.name);
    node.set(".symbol", &*format!("{}.kd", function.name));
    node.set(".kernarg_segment_size", segment.size);
    node.set(".kernarg_segment_align", segment.alignment);
    node.set(".group_segment_fixed_size", function.info.lds_size);
    node.set(".private_segment_fixed_size", resources.scratch);
    node.set(".wavefront_size", function.target.wave_size());
    node.set(".max_flat_workgroup_size", workgroup_size(function));
    node.set(".sgpr_count", settings.sgprs);
    node.set(".vgpr_count", settings.vgprs);
    node.set(".sgpr_spill_count", spills::sgprs(function));
    node.set(".vgpr_spill_count", spills::vgprs(function));
    if function.target.has(feature::MAI_INSTS) {
        node.set(".agpr_count", resources.agprs);
    }
    if version >= 5 {
        node.set(".uses_dynamic_stack", resources.has_dynamic_stack);
        if settings.is_rdna() {
            node.set(".workgroup_processor_mode", u32::from(settings.is_paired()));
        }
    }
    add_attributes(function, version, &mut node);
    add_language(function, &mut node);
    node
}

fn add_attributes(function: &Function, version: u64, node: &mut Node) {
    let ir = &function.ir;
    for (count, axis) in ir.numbers("amdgpu-max-num-workgroups").zip(["x", "y", "z"]) {
        if count != 0 && count != u32::MAX {
            node.set(&format!(".max_num_workgroups_{axis}"), count);
        }
    }
    if ir.has_attribute("device-init") {
        node.set(".kind", "init");
    } else if ir.has_attribute("device-fini") {
        node.set(".kind", "fini");
    }
    if version >= 5 && ir.attribute("uniform-work-group-size") == Some("true") {
        node.set(".uniform_work_group_size", 1u32);
    }
    // All zeros means no clusters, and all 1024 that their size varies.
    let cluster: Vec<u32> = ir.numbers("amdgpu-cluster-dims").collect();
    if version >= 6 && cluster.len() == 3 && cluster != [0; 3] && cluster != [1024; 3] {
        node.set(".cluster_dims", Node::from_iter(cluster));
    }
}

fn attached<'a>(function: &'a Function, name: &str) -> Option<&'a [Metadata]> {
    function.ir_module.operands(function.ir.placement.attachment(name)?)
}

/// What OpenCL says of a kernel.
fn add_language(function: &Function, node: &mut Node) {
    let numbers = |nodes: &[Metadata]| Node::from_iter(nodes.iter().filter_map(Metadata::unsigned));
    let module = &function.ir_module;
    let versions = module.named_metadata("opencl.ocl.version").unwrap_or_default();
    if let Some(version) = versions.first().and_then(|node| module.operands(node)?.get(..2)) {
        node.set(".language", "OpenCL C");
        node.set(".language_version", numbers(version));
    }
    for (name, key) in [
        ("reqd_work_group_size", ".reqd_workgroup_size"),
        ("work_group_size_hint", ".workgroup_size_hint"),
    ] {
        if let Some(sizes) = attached(function, name) {
            node.set(key, numbers(if sizes.len() == 3 { sizes } else { &[] }));
        }
    }
    if let Some([Metadata::Value(sample), is_signed, ..]) = attached(function, "vec_type_hint") {
        node.set(".vec_type_hint", &*type_name(&sample.ty, is_signed.unsigned() != Some(0)));
    }
}

fn type_name(ty: &IrType, is_signed: bool) -> String {
    match ty {
        IrType::Integer(_) if !is_signed => format!("u{}", type_name(ty, true)),
        IrType::Integer(8) => "char".into(),
        IrType::Integer(16) => "short".into(),
        IrType::Integer(32) => "int".into(),
        IrType::Integer(64) => "long".into(),
        IrType::Integer(bits) => format!("i{bits}"),
        IrType::Half => "half".into(),
        IrType::Float => "float".into(),
        IrType::Double => "double".into(),
        IrType::Vector(count, element) => format!("{}{count}", type_name(element, is_signed)),
        _ => "unknown".into(),
    }
}

fn argument(kind: &str, offset: u64, size: u64) -> Node {
    let mut node = Node::default();
    node.set(".value_kind", kind);
    node.set(".offset", offset);
    node.set(".size", size);
    node
}

fn own_argument(function: &Function, slot: &Slot<'_>) -> Node {
    let stated = |list| {
        let text = attached(function, list)?.get(slot.index)?.string()?;
        Some(String::from_utf8_lossy(text))
    };
    let (parameter, qualifiers) =
        (slot.parameter, stated("kernel_arg_type_qual").unwrap_or_default());
    let space = if let IrType::Pointer(space) = slot.ty { Some(*space) } else { None };
    let special = opencl_kind(&stated("kernel_arg_base_type").unwrap_or_default(), &qualifiers);
    let kind = special.unwrap_or(match space {
        Some(address_space::LOCAL) => "dynamic_shared_pointer",
        Some(_) => "global_buffer",
        None => "by_value",
    });
    let mut node = argument(kind, slot.offset, slot.size);
    let name = stated("kernel_arg_name").or(parameter.name.as_deref().map(Into::into));
    let is_access = |text: &str| ["read_only", "write_only", "read_write"].contains(&text);
    let texts = [
        (".name", name),
        (".type_name", stated("kernel_arg_type")),
        (".access", stated("kernel_arg_access_qual").filter(|text| is_access(text))),
        (".actual_access", actual_access(slot).map(Into::into)),
        (
            ".address_space",
            space.filter(|_| special.is_none()).and_then(space_name).map(Into::into),
        ),
    ];
    for (key, text) in texts {
        if let Some(text) = text.filter(|text| !text.is_empty()) {
            node.set(key, &*text);
        }
    }
    if space == Some(address_space::LOCAL) {
        node.set(".pointee_align", parameter.alignment.unwrap_or(1));
    }
    for word in qualifiers.split(' ') {
        if ["const", "restrict", "volatile", "pipe"].contains(&word) {
            node.set(&format!(".is_{word}"), true);
        }
    }
    node
}

fn opencl_kind(base_type: &str, qualifiers: &str) -> Option<&'static str> {
    let shape = base_type.strip_prefix("image").and_then(|rest| rest.strip_suffix("_t"));
    match base_type {
        _ if qualifiers.contains("pipe") => Some("pipe"),
        "sampler_t" => Some("sampler"),
        "queue_t" => Some("queue"),
        _ => shape.filter(|shape| IMAGE_SHAPES.contains(shape)).map(|_| "image"),
    }
}

fn actual_access(slot: &Slot<'_>) -> Option<&'static str> {
    let has = |name| slot.parameter.attributes.has(name);
    match has("noalias") {
        true if has("readonly") || has("readnone") => Some("read_only"),
        true if has("writeonly") => Some("write_only"),
        _ => None,
    }
}

fn space_name(space: u32) -> Option<&'static str> {
    ["generic", "global", "region", "local", "constant", "private"].get(space as usize).copied()
}

fn wants(function: &Function, what: &str) -> bool {
    !function.ir.has_attribute(&format!("amdgpu-no-{what}"))
}

fn prints(function: &Function) -> bool {
    function.ir_module.named_metadata(PRINTF_FORMATS).is_some()
}

/// Eight bytes each, for as many as fit. One that is not wanted keeps its place.
fn hidden_in_version_4(function: &Function, size: u64) -> Vec<(&'static str, u64, u64)> {
    let unless_declined = |kind, what| if wants(function, what) { kind } else { "none" };
    let kinds = [
        "global_offset_x",
        "global_offset_y",
        "global_offset_z",
        match prints(function) {
            true => "printf_buffer",
            false => unless_declined("hostcall_buffer", "hostcall-ptr"),
        },
        unless_declined("default_queue", "default-queue"),
        unless_declined("completion_action", "completion-action"),
        unless_declined("multigrid_sync_arg", "multigrid-sync-arg"),
    ];
    kinds.into_iter().zip(0..size / 8).map(|(kind, nth)| (kind, 8 * nth, 8)).collect()
}

fn hidden_arguments(settings: &Settings<'_>) -> Vec<(&'static str, u64, u64)> {
    let function = settings.function;
    let lacks_apertures = !function.target.has(feature::APERTURE_REGS);
    let optional = [
        (("printf_buffer", 72, 8), prints(function)),
        (("hostcall_buffer", 80, 8), wants(function, "hostcall-ptr")),
        (("multigrid_sync_arg", 88, 8), wants(function, "multigrid-sync-arg")),
        (("heap_v1", 96, 8), wants(function, "heap-ptr")),
        (("default_queue", 104, 8), wants(function, "default-queue")),
        (("completion_action", 112, 8), wants(function, "completion-action")),
        (("dynamic_lds_size", 120, 4), uses_dynamic_lds(function)),
        (("private_base", 192, 4), lacks_apertures),
        (("shared_base", 196, 4), lacks_apertures),
        (("queue_ptr", 200, 8), wants(function, "queue-ptr")),
    ];
    let present = optional.into_iter().filter_map(|(entry, is_there)| is_there.then_some(entry));
    ALWAYS_HIDDEN.into_iter().chain(present).collect()
}

/// Through an argument, through a variable without a size, or on behalf of its callees.
fn uses_dynamic_lds(function: &Function) -> bool {
    let (ir, module) = (&function.ir, &function.ir_module);
    let is_dynamic = |name: &str| {
        module.global(name).is_some_and(|global| {
            global.address_space == address_space::LOCAL && global.size == Some(0)
        })
    };
    ir.parameters.iter().any(|parameter| parameter.ty == IrType::Pointer(address_space::LOCAL))
        || is_dynamic(&format!("llvm.amdgcn.{}.dynlds", function.name))
        || ir.symbols_used().any(is_dynamic)
}
