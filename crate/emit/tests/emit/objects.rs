//! What a linker and a loader read in an object. The expected values are llc's for the same IR.

use object::{Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget};
use rmpv::Value;
use wavemir_mir::parse::{TargetChoice, parse};

const HSA: &str = "target triple = \"amdgcn-amd-amdhsa\"\n";
const KERNEL: &str = "define amdgpu_kernel void @k() { ret void }\n";

/// A function's document, with more keys and some instructions before its end.
fn mir(name: &str, header: &str, code: &str) -> String {
    let code: String = code.lines().map(|line| format!("    {line}\n")).collect();
    format!("---\nname: {name}\n{header}\nbody: |\n  bb.0:\n{code}    S_ENDPGM 0\n...\n")
}

fn kernel(info: &str) -> String {
    mir("k", &format!("machineFunctionInfo: {{ isEntryFunction: true, {info} }}"), "")
}

/// The object, or the code and the message of the first error.
fn emit(gpu: &str, ir: &str, functions: &str) -> Result<Vec<u8>, String> {
    let ir: String = ir.lines().map(|line| format!("  {}\n", line.trim())).collect();
    let parsed = parse(&format!("--- |\n{ir}...\n{functions}"), &TargetChoice::named(gpu));
    let problem = match parsed.diagnostics.first() {
        Some(problem) => problem.clone(),
        None => match wavemir_emit::object(&parsed.module.functions) {
            Ok(elf) => return Ok(elf),
            Err(mut problems) => problems.remove(0).1,
        },
    };
    Err(format!("{}: {}", problem.code, problem.message))
}

fn with_variables(ir: &str) -> Result<Vec<u8>, String> {
    emit("gfx900", &format!("{HSA}{ir}\n{KERNEL}"), &kernel(""))
}

fn file(elf: &[u8]) -> object::File<'_> {
    object::File::parse(elf).unwrap()
}

fn section(elf: &[u8], name: &str) -> Vec<u8> {
    file(elf).section_by_name(name).unwrap().data().unwrap().into()
}

fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

/// Its section, address and size.
fn symbol(elf: &[u8], name: &str) -> (String, u64, u64) {
    let file = file(elf);
    let symbol = file.symbol_by_name(name).unwrap();
    let section = file.section_by_index(symbol.section_index().unwrap()).unwrap();
    (section.name().unwrap().into(), symbol.address(), symbol.size())
}

/// The place, the kind, the symbol or section, and the addend of each.
pub fn relocations<'a>(file: &object::File<'a>) -> Vec<(u64, u32, &'a str, i64)> {
    let all = file.sections().flat_map(|section| section.relocations().collect::<Vec<_>>());
    let described = all.map(|(at, relocation)| match (relocation.target(), relocation.flags()) {
        (RelocationTarget::Symbol(index), RelocationFlags::Elf { r_type }) => {
            let symbol = file.symbol_by_index(index).unwrap();
            let name = match symbol.name().unwrap() {
                "" => {
                    file.section_by_index(symbol.section_index().unwrap()).unwrap().name().unwrap()
                }
                name => name,
            };
            (at, r_type, name, relocation.addend())
        }
        other => panic!("{other:?}"),
    });
    described.collect()
}

fn metadata(elf: &[u8]) -> Value {
    let note = section(elf, ".note");
    let owner = note.windows(8).position(|bytes| bytes == b"AMDGPU\0\0").unwrap();
    rmpv::decode::read_value(&mut &note[owner + 8..]).unwrap()
}

fn first_kernel(elf: &[u8]) -> Value {
    metadata(elf)["amdhsa.kernels"][0].clone()
}

/// As `kind offset size`.
fn arguments(elf: &[u8]) -> Vec<String> {
    let describe = |one: &Value| {
        format!("{} {} {}", one[".value_kind"].as_str().unwrap(), one[".offset"], one[".size"])
    };
    first_kernel(elf)[".args"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn a_variable_has_the_bytes_of_its_type() {
    let values: [(&str, &[u8]); 13] = [
        ("[2 x %pair] [%pair <{ i8 1, i16 -2 }>, %pair zeroinitializer]", &[1, 254, 255, 0, 0, 0]),
        ("<2 x half> splat (half 0xH3C00)", &[0, 0x3c, 0, 0x3c]),
        ("half -2.0", &[0, 0xc0]),
        ("[5 x i8] c\" a,\\5C;\"", b" a,\\;"),
        ("float 0x3FF8000000000000", &[0, 0, 0xc0, 0x3f]),
        ("float 0x7FF2000000000000", &[0, 0, 0x90, 0x7f]),
        ("float 0x36A0000000000000", &[1, 0, 0, 0]),
        ("<4 x i1> <i1 false, i1 true, i1 true, i1 false>", &[6]),
        ("<2 x i12> <i12 -1, i12 2>", &[0xff, 0x2f, 0, 0]),
        ("i5 -1", &[0x1f]),
        ("i72 -256", &[0, 255, 255, 255, 255, 255, 255, 255, 255, 0, 0, 0, 0, 0, 0, 0]),
        ("{ <3 x i8>, i8 } { <3 x i8> <i8 1, i8 2, i8 3>, i8 4 }", &[1, 2, 3, 0, 4, 0, 0, 0]),
        ("ptr addrspace(3) addrspacecast (ptr null to ptr addrspace(3))", &[255; 4]),
    ];
    for (definition, bytes) in values {
        let ir = format!("@v = addrspace(1) global {definition}\n%pair = type <{{ i8, i16 }}>");
        assert_eq!(section(&with_variables(&ir).unwrap(), ".data"), bytes, "{definition}");
    }
}

#[test]
fn a_variable_goes_to_the_section_of_its_kind() {
    let elf = with_variables(
        r#"$once = comdat any
        @slots = addrspace(1) global [3 x ptr] zeroinitializer
        @after = addrspace(1) global i32 0
        @small = addrspace(1) global i8 1
        @far = addrspace(1) global i8 1, align 8192
        @own = addrspace(1) global i32 0, section "table"
        @text = unnamed_addr addrspace(4) constant [3 x i8] c"hi\00"
        @link = addrspace(4) constant ptr addrspace(1) getelementptr (ptr, ptr addrspace(1) @slots, i32 2)
        @once = linkonce_odr addrspace(1) global i16 3, comdat
        @second = alias ptr, getelementptr (i8, ptr addrspace(1) @slots, i64 8)"#,
    )
    .unwrap();
    for (name, section, address, size) in [
        ("slots", ".bss", 0, 24),
        ("after", ".bss", 24, 4),
        ("far", ".data", 8192, 1),
        ("own", "table", 0, 4),
        ("text", ".rodata.str1.1", 0, 3),
        ("link", ".data.rel.ro", 0, 8),
        ("once", ".data.once", 0, 2),
        ("second", ".bss", 8, 24),
    ] {
        assert_eq!(symbol(&elf, name), (section.into(), address, size), "{name}");
    }
    assert_eq!(relocations(&file(&elf))[1], (0, 3, "slots", 16));
    assert_eq!(file(&elf).comdats().count(), 1);
}

#[test]
fn what_is_not_understood_is_refused_by_name() {
    let deep = format!("@v = global {}i8{} undef", "[1 x ".repeat(9999), "]".repeat(9999));
    for (ir, start) in [
        ("@v = global [1 x i8] [i32 1]", "initial-value: the initial value of `@v` does not fit"),
        ("@v = global <4000000000 x i8> splat (i8 1)", "initial-value: the initial value of `@v`"),
        ("@v = global float 0.1", "initial-value: the initial value of `@v` has `0.1`"),
        ("@v = global i16 ptrtoint (ptr @k to i16)", "initial-value: the initial value of `@v`"),
        ("%t = type { %t }\n@v = global %t undef", "initial-value: the initial value of `@v`"),
        ("@v = addrspace(3) global i32 1", "initial-value: `@v` is in LDS"),
        ("@v = thread_local global i32 1", "unsupported-symbol: `@v` has `thread_local`"),
        ("@v = alias i8, ptr @v", "unsupported-symbol: `@v` is an alias of no symbol"),
        ("@k.kd = global i8 0", "unsupported-symbol: the symbol `k.kd` is defined twice"),
        ("@v = global [4 x int] undef", "ir-syntax: `@v`, on line 2 of the IR module, cannot"),
        (&deep, "ir-syntax: `@v`"),
        (&"!0 = !DIFile(\n".repeat(99), "ir-syntax: line 51 of the IR module cannot be read"),
        ("module asm \"s_nope 0\"", "inline-asm: `s_nope 0` does not assemble"),
    ] {
        let error = with_variables(ir).unwrap_err();
        assert!(error.starts_with(start), "{error}");
    }
    let of_kernel = |ir: &str| emit("gfx900", &format!("{HSA}{ir}"), &kernel("")).unwrap_err();
    let error = of_kernel("%t = type opaque\ndefine amdgpu_kernel void @k(i8, %t) { ret void }");
    assert!(error.starts_with("kernel-argument: argument 2 of `k`"), "{error}");
    let error = of_kernel("define amdgpu_kernel void @k() #0 { ret void }\nattributes #0 = { 5 }");
    assert!(error.starts_with("ir-syntax: `@k`, on line 3"), "{error}");
}

#[test]
fn inline_assembly_is_assembled_with_what_is_around_it() {
    let with =
        |ir: &str, code: &str| emit("gfx900", &format!("{HSA}{ir}\n{KERNEL}"), &mir("k", "", code));
    let alone = with("", "INLINEASM &\"s_mov_b32 $0, $1\", 1, 10, def $sgpr4, 13, 7").unwrap();
    assert_eq!(words(&section(&alone, ".text")), [0xbe840087, 0xbf810000]);

    let code = "INLINEASM &\"again: s_nop pause\", 1\nS_NOP 1\n\
                INLINEASM &\"s_cbranch_scc0 again\\0As_mov_b32 s0, v@abs32@lo\", 1";
    let shared = with("module asm \"pause = 5\"", code).unwrap();
    let expected = [0xbf800005, 0xbf800001, 0xbf84fffd, 0xbe8000ff, 0, 0xbf810000];
    assert_eq!(words(&section(&shared, ".text")), expected);
    assert_eq!(symbol(&shared, "k"), (".text".into(), 0, 24));
    assert_eq!(relocations(&file(&shared))[0], (16, 1, "v", 0));
    assert_eq!(
        section(&shared, ".note"),
        section(&with("", "INLINEASM &\"\", 1").unwrap(), ".note")
    );

    let error = with("", "INLINEASM &\"s_branch nowhere\", 1").unwrap_err();
    assert!(error.starts_with("inline-asm: `s_branch nowhere` does not assemble"), "{error}");
}

#[test]
fn constructors_are_listed_by_priority() {
    let elf = with_variables(
        "@llvm.global_ctors = appending addrspace(1) global [2 x { i32, ptr, ptr }] [
           { i32, ptr, ptr } { i32 65535, ptr @late, ptr null },
           { i32, ptr, ptr } { i32 7, ptr @early, ptr null }]
         declare void @early()
         declare void @late()",
    )
    .unwrap();
    assert_eq!([".init_array.7", ".init_array"].map(|name| section(&elf, name).len()), [8, 8]);
    assert_eq!(relocations(&file(&elf))[1..], [(0, 3, "early", 0), (0, 3, "late", 0)]);
}

#[test]
fn a_kernel_is_described_as_opencl_declares_it() {
    let ir = r#"%s = type { [3 x ptr], i8 }
        define amdgpu_kernel void @k(i8 %c, ptr addrspace(4) byref(%s) align 16 %s,
            ptr addrspace(1) noalias readonly initializes((0, 4)) %in) #0
            !kernel_arg_type !0 !reqd_work_group_size !1 { ret void }
        attributes #0 = { memory(argmem: read) "amdgpu-no-heap-ptr" }
        !llvm.printf.fmts = !{!2}
        !0 = !{!"char", !"struct s", !"int*"}
        !1 = !{i32 4, i32 2, i32 1}
        !2 = !{!"1:1:4:%d\0A"}"#;
    let elf = emit("gfx900", &format!("{HSA}{ir}"), &kernel("")).unwrap();
    let (kernel, arguments) = (first_kernel(&elf), arguments(&elf));
    let own = ["by_value 0 1", "by_value 16 32", "global_buffer 48 8", "hidden_block_count_x 56 4"];
    assert_eq!(arguments[..4], own);
    assert!(arguments.contains(&"hidden_printf_buffer 128 8".into()));
    assert!(!arguments.iter().any(|argument| argument.contains("heap")));
    let texts =
        [".name", ".type_name", ".actual_access"].map(|key| kernel[".args"][2][key].as_str());
    assert_eq!(texts, ["in", "int*", "read_only"].map(Some));
    assert_eq!(kernel[".reqd_workgroup_size"].to_string(), "[4, 2, 1]");
    assert_eq!(kernel[".kernarg_segment_size"].as_u64(), Some(312));
    assert_eq!(metadata(&elf)["amdhsa.printf"][0].as_str(), Some("1:1:4:%d\n"));
}

#[test]
fn version_4_has_its_own_arguments_and_assumes_a_stack() {
    let object = |version: u32| {
        let flag = format!("!0 = !{{i32 1, !\"amdhsa_code_object_version\", i32 {version}}}");
        let ir = format!("{HSA}{KERNEL}declare void @f()\n!llvm.module.flags = !{{!0}}\n{flag}");
        let call = "$sgpr30_sgpr31 = SI_CALL undef $sgpr4_sgpr5, @f, csr_amdgpu";
        emit("gfx900", &ir, &mir("k", "machineFunctionInfo: { isEntryFunction: true }", call))
    };
    let elf = object(400).unwrap();
    assert_eq!((elf[8], &*arguments(&elf)[0]), (2, "hidden_global_offset_x 0 8"));
    assert_eq!(words(&section(&elf, ".rodata"))[1..3], [16384, 56]);
    assert_eq!(words(&section(&object(500).unwrap(), ".rodata"))[1..3], [0, 256]);
    assert!(object(300).unwrap_err().starts_with("target-id: code object version 3"));
}

#[test]
fn the_target_id_is_that_of_all_functions() {
    let object = |first: &str, second: &str| {
        let ir = format!("{HSA}define void @f() {first} {{}}\ndefine void @g() {second} {{}}");
        emit("gfx906", &ir, &(mir("f", "", "") + &mir("g", "", "")))
    };
    let [on, off] = ["+xnack", "-xnack"].map(|switch| format!("\"target-features\"=\"{switch}\""));
    let elf = object("", &on).unwrap();
    assert_eq!(metadata(&elf)["amdhsa.target"].as_str(), Some("amdgcn-amd-amdhsa--gfx906:xnack+"));
    assert_eq!(words(&elf[48..52]), [0x72f]);
    assert!(object(&off, &on).unwrap_err().starts_with("target-id: `g` and an earlier"));
    assert!(object("", "\"target-cpu\"=\"gfx803\"").unwrap_err().contains("`g` is for gfx803"));
}

#[test]
fn a_kernel_past_the_limits_of_its_gpu_is_refused() {
    let ir = format!("{HSA}{KERNEL}");
    assert!(emit("gfx900", &ir, &kernel("ldsSize: 65536")).is_ok());
    let error = emit("gfx900", &ir, &kernel("ldsSize: 65540")).unwrap_err();
    assert_eq!(error, "resource-limit: `k` needs 65540 bytes of LDS, and gfx900 allows 65536");

    // The callee is reached through an alias, and its registers are where the kernel has VCC.
    let ir = format!("{ir}@other = alias void (), ptr @f\ndefine void @f() norecurse {{}}");
    let call = "$vcc = SI_CALL undef $sgpr4_sgpr5, @other, csr_amdgpu";
    let functions = mir("f", "", "$sgpr95 = S_MOV_B32 0")
        + &mir("k", "machineFunctionInfo: { isEntryFunction: true }", call);
    let error = emit("gfx802", &ir, &functions).unwrap_err();
    assert_eq!(error, "resource-limit: `k` needs 98 SGPRs, and gfx802 allows 96");
    let elf = emit("gfx803", &ir, &functions).unwrap();
    assert_eq!(symbol(&elf, "other"), symbol(&elf, "f"));
    assert_eq!(first_kernel(&elf)[".uses_dynamic_stack"].as_bool(), Some(false));
}

#[test]
fn registers_are_asked_for_to_limit_the_waves() {
    let ir = r#"define amdgpu_kernel void @k() "amdgpu-flat-work-group-size"="1,64"
        "amdgpu-waves-per-eu"="2,2" { ret void }"#;
    let elf = emit("gfx900", &format!("{HSA}{ir}"), &kernel("")).unwrap();
    assert_eq!(words(&section(&elf, ".rodata"))[12], 0xaf0315);
}

#[test]
fn preloaded_arguments_are_loaded_for_older_firmware() {
    let info = "numKernargPreloadSGPRs: 3, argumentInfo: { kernargSegmentPtr: { reg: '$sgpr0_sgpr1' }, \
                firstKernArgPreloadReg: { reg: '$sgpr2' } }";
    let code = words(&section(
        &emit("gfx942", &format!("{HSA}{KERNEL}"), &kernel(info)).unwrap(),
        ".text",
    ));
    assert_eq!(code[..6], [0xc0060080, 0, 0xc0020100, 8, 0xbf8cc07f, 0xbf82003a]);
    assert_eq!(code[64], 0xbf810000);
}

#[test]
fn without_an_os_settings_are_a_list_of_registers() {
    let header = "frameInfo: { stackSize: 20 }\nmachineFunctionInfo: { isEntryFunction: true }";
    let elf = emit("gfx900", KERNEL, &mir("k", header, "$sgpr0 = S_MOV_B32 &SCRATCH_RSRC_DWORD1"))
        .unwrap();
    assert_eq!(relocations(&file(&elf)), [(4, 1, "SCRATCH_RSRC_DWORD1", 0)]);
    let config = words(&section(&elf, ".AMDGPU.config"));
    assert_eq!(config, [0xb848, 0xaf0000, 0xb84c, 0x81, 0xb860, 0x2000, 4, 0, 8, 0]);
}

#[test]
fn a_mesa_kernel_starts_with_its_header() {
    let ir = format!("target triple = \"amdgcn-mesa-mesa3d\"\n{KERNEL}");
    let code = words(&section(&emit("gfx90a", &ir, &kernel("ldsSize: 12")).unwrap(), ".text"));
    assert_eq!(
        (&code[..5], code[16], code[64]),
        (&[1, 2, 0x90001, 0xa0000, 256][..], 12, 0xbf810000)
    );
}

#[test]
fn pal_metadata_adds_to_that_of_the_front_end() {
    let pipeline = |blob: &str| {
        let ir = format!(
            "target triple = \"amdgcn-amd-amdpal\"\ndefine amdgpu_ps void @k() {{ ret void }}
             !amdgpu.pal.metadata.msgpack = !{{!0}}\n!0 = !{{!\"{blob}\"}}"
        );
        let elf = emit("gfx1030", &ir, &kernel("psInputEnable: 2"))?;
        Ok::<_, String>(metadata(&elf)["amdpal.pipelines"][0].clone())
    };
    let old = pipeline("").unwrap();
    assert_eq!(old[".hardware_stages"][".ps"][".entry_point_symbol"].as_str(), Some("k"));
    assert!(old[".registers"].as_map().unwrap().contains(&(0xa1b3.into(), 2.into())));
    let new = pipeline("\\81\\AEamdpal.version\\92\\03\\00").unwrap();
    let inputs = &new[".graphics_registers"][".spi_ps_input_ena"];
    assert_eq!(
        (inputs[".persp_center_ena"].as_bool(), &new[".registers"]),
        (Some(true), &Value::Nil)
    );
    assert!(pipeline("\\81").unwrap_err().starts_with("pal-metadata:"));
}

#[test]
fn pal_metadata_without_a_shader_sets_no_register() {
    let ir = "target triple = \"amdgcn-amd-amdpal\"\ndefine void @k() { ret void }";
    let elf = emit("gfx1030", ir, "---\nname: k\nbody: |\n  bb.0:\n    S_ENDPGM 0\n...\n").unwrap();
    assert_eq!(metadata(&elf)["amdpal.pipelines"][0][".registers"], Value::Map(Vec::new()));
}

#[test]
fn the_scavenging_slot_follows_its_object_over_a_gap_in_the_numbers() {
    let header = "stack: [{ id: 2, size: 4 }, { id: 5, size: 4 }]\n\
                  machineFunctionInfo: { scavengeFI: '%stack.5' }";
    let parsed = parse(&mir("f", header, ""), &TargetChoice::named("gfx900"));
    assert_eq!(parsed.module.functions[0].info.scavenge_slot.as_deref(), Some("%stack.1"));
}
