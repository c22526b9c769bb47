//! Assembly and code objects as input.

use wavemir::report::{Problem, Ruling, Severity};
use wavemir::{Options, Session, audit, blame, open};
use wavemir_mc::elf::{Names, load};

use crate::command::{mir_files, root, wavemir};
use crate::programs::Random;

const LOAD: &str = "global_load_dword v1, v[2:3], off";
const USE: &str = "v_not_b32 v4, v1";

fn options(gpu: &str) -> Options {
    let mut options = Options::default();
    options.mcpu = gpu.into();
    options
}

fn input(name: &str) -> Vec<u8> {
    std::fs::read(root().join("tests/inputs").join(name)).unwrap()
}

fn listing(object: &[u8]) -> String {
    open(object, &Options::default()).unwrap()
}

fn faults(text: &str, gpu: &str) -> Vec<Problem> {
    let mut found = audit(text, &options(gpu)).problems;
    found.retain(|problem| problem.severity != Severity::Note);
    found
}

fn only_fault(text: &str, gpu: &str) -> Problem {
    let found = faults(text, gpu);
    let [fault] = &found[..] else { panic!("{text}\n{found:#?}") };
    fault.clone()
}

fn marked<'a>(text: &'a str, problem: &Problem) -> &'a str {
    let span = problem.span.unwrap();
    &text[span.from as usize..span.to as usize]
}

fn mended(text: &str, problem: &Problem) -> String {
    let (edit, mut text) = (&problem.fixes[0].edits[0], text.to_owned());
    text.replace_range(edit.from as usize..edit.to as usize, &edit.insert);
    text
}

fn code_of(object: &[u8]) -> Vec<u8> {
    let sections = load(object, &mut Names::default()).unwrap().sections;
    sections.into_iter().filter(|it| it.is_code()).flat_map(|it| it.bytes).collect()
}

/// What `wavemir run` prints for a text, with made-up inputs or with a launch file.
fn results(text: &str, flags: &[&str]) -> String {
    let ran = wavemir(&[&["run"], flags].concat(), text);
    assert_eq!(ran.status, 0, "{}\n{text}", ran.err);
    ran.out
}

#[test]
fn compiled_kernels_come_back_from_their_assembly_and_their_objects() {
    for path in mir_files("examples")
        .iter()
        .filter(|path| path.with_extension("c").exists() || path.ends_with("allocated.mir"))
    {
        let mir = std::fs::read_to_string(path).unwrap();
        let compiling = wavemir::inspect(&mir).run_lines.remove(0).options;
        if !compiling.passes.iter().any(|pass| pass == "branch-relaxation") {
            continue;
        }
        let (last, mut session) = (compiling.passes.len(), Session::new(mir, &compiling));
        let (assembly, object) = (session.assembly(last).unwrap(), session.object(last).unwrap());
        let finished = session.mir(last).unwrap();
        for text in [assembly, listing(&object)] {
            let mut lifted = Session::new(&*text, &Options::default());
            let mut problems = lifted.report().problems.iter();
            assert_eq!(problems.find(|it| it.severity != Severity::Note), None, "{path:?}");
            assert_eq!(code_of(&lifted.object(0).unwrap()), code_of(&object), "{path:?}");
            assert_eq!(
                lifted.encoding(0).unwrap().summary,
                session.encoding(last).unwrap().summary
            );
            let compared = blame(&[&finished, &text], &compiling, None, &mut |_, _, _| {});
            assert_eq!((compared.culprit, compared.problems), (None, vec![]), "{path:?}");
        }
    }
}

#[test]
fn calls_and_tables_work_in_relocatable_and_linked_objects() {
    let launch = root().join("tests/inputs/calls.json");
    let table = |x: i32| [[0, 1, 4, 9], [2, 3, 5, 7]][x as usize & 1][x as usize >> 1 & 3];
    let expected: Vec<_> = (0..16).map(|i| table(i + 1) * 100 + (i & 7) * (i & 7)).collect();
    for name in ["calls.o", "calls.hsaco"] {
        let text = listing(&input(name));
        assert!(
            text.contains("squares@rel32@lo+4") && text.contains(".amdhsa_kernel calls"),
            "{text}"
        );
        assert_eq!(faults(&text, ""), [], "{name}");
        let printed = results(&text, &["--launch", launch.to_str().unwrap()]);
        let printed: serde_json::Value = serde_json::from_str(&printed).unwrap();
        assert_eq!(printed["buffers"][0], serde_json::json!(expected), "{name}");
    }
}

#[test]
fn a_constant_may_be_reached_from_its_neighbour() {
    let text = listing(&input("calls.hsaco"));
    let moved = text
        .replace("squares@rel32@lo+4", "primes@rel32@lo-28")
        .replace("squares@rel32@hi+12", "primes@rel32@hi-20");
    let launch = root().join("tests/inputs/calls.json");
    let flags = ["--launch", launch.to_str().unwrap()];
    assert_ne!(moved, text);
    assert_eq!(results(&moved, &flags), results(&text, &flags));
}

#[test]
fn a_descriptor_is_listed_as_directives_that_give_its_bytes() {
    let make = |text: &str| {
        let assembled = wavemir_mc::assemble::assemble(text, &Default::default());
        assert_eq!(assembled.problems, [], "{text}");
        wavemir_mc::elf::write(assembled.image)
    };
    let data =
        |object: &[u8]| load(object, &mut Names::default()).unwrap().sections.remove(1).bytes;
    for gpu in ["gfx600", "gfx700", "gfx802", "gfx900", "gfx900:xnack-", "gfx1030", "gfx1200"] {
        for sgprs in [1, 13, 90, 100].into_iter().filter(|&count| count < 100 || gpu != "gfx802") {
            let object = make(&format!(
                ".amdgcn_target \"amdgcn-amd-amdhsa--{gpu}\"\nk: s_endpgm\n.rodata\n.amdhsa_kernel k\n\
                 .amdhsa_next_free_vgpr 70\n.amdhsa_next_free_sgpr {sgprs}\n.end_amdhsa_kernel"
            ));
            let text = listing(&object);
            assert!(text.contains(".amdhsa_kernel k"), "{text}");
            assert_eq!(data(&make(&text)), data(&object), "{text}");
        }
    }
}

#[test]
fn an_address_finds_its_line_also_after_an_edit() {
    let text = listing(&input("calls.hsaco"));
    let call = text.lines().find(|line| line.contains("s_swappc_b64")).unwrap();
    let address = u64::from_str_radix(call.rsplit("0x").next().unwrap(), 16).unwrap();
    assert!(address > 0x1000);
    let text = text.replacen("\ts_waitcnt", "\ts_nop 0\n\ts_waitcnt", 1);
    let session = Session::new(&*text, &Options::default());
    let found = session.find_address(address + 2).unwrap();
    assert!(text[found.span.from as usize..].starts_with("s_swappc_b64"));
    assert_eq!(found.function.as_deref(), Some("calls"));
    assert_eq!(session.find_address(0x10), None);
}

#[test]
fn a_missing_wait_is_shown_and_mended_in_assembly() {
    let text = std::fs::read_to_string(root().join("examples/missing-wait.s")).unwrap();
    let fault = only_fault(&text, "");
    assert_eq!((fault.code.as_str(), marked(&text, &fault)), ("missing-wait", "v2"));
    assert!(mended(&text, &fault).contains("\ts_waitcnt vmcnt(0)\n\tv_fmac_f32"));
    assert_eq!(faults(&mended(&text, &fault), ""), []);
    let saved = format!("\u{feff}```asm\r\n{}```\r\n", text.replace('\n', "\r\n"));
    assert_eq!(only_fault(&saved, "").span.unwrap().line, fault.span.unwrap().line + 1);
}

#[test]
fn a_hazard_is_mended_in_assembly() {
    let text = "v_readfirstlane_b32 s4, v0\nglobal_load_dword v1, v0, s[4:5]\ns_endpgm\n";
    let fault = only_fault(text, "gfx900");
    assert_eq!((fault.code.as_str(), marked(text, &fault)), ("hazard", "s[4:5]"));
    assert!(mended(text, &fault).contains("s_nop 4\nglobal_load"));
}

#[test]
fn the_text_gives_the_length_of_an_images_address() {
    let text = format!("{LOAD}\ns_nop 0\nimage_load v4, v[0:1], s[0:7] dmask:1\ns_endpgm");
    assert_eq!(marked(&text, &only_fault(&text, "gfx900")), "v[0:1]");
}

#[test]
fn an_opcode_gets_the_pseudo_that_llc_has_for_it() {
    for (gpu, text, lifted) in [
        ("gfx803", "ds_read_b32 v0, v1", "DS_READ_B32 $vgpr1, 0, 0, implicit $m0"),
        ("gfx900", "ds_read_b32 v0, v1", "DS_READ_B32_gfx9 $vgpr1, 0, 0, implicit $exec"),
        ("gfx900", "s_movk_i32 s0, 0xfffe", "S_MOVK_I32 -2"),
        (
            "gfx900",
            "s_load_dword s0, s[2:3], s4 offset:8",
            "S_LOAD_DWORD_SGPR_IMM $sgpr2_sgpr3, $sgpr4, 8",
        ),
        ("gfx900", "v_mov_b32_sdwa v0, v1 dst_sel:BYTE_1", "implicit $vgpr0(tied-def 0)"),
        ("gfx1030", "v_cndmask_b32_dpp v0, v1, v2, vcc_lo row_shr:1", "V_CNDMASK_B32_dpp"),
        ("gfx1100", "s_bitset0_b32 s2, s3", "$sgpr2 = S_BITSET0_B32 $sgpr3, $sgpr2"),
        (
            "gfx1200",
            "flat_atomic_add_u32 v0, v[2:3], v1 th:TH_ATOMIC_RETURN",
            "$vgpr0 = FLAT_ATOMIC_ADD_RTN",
        ),
    ] {
        let mir = wavemir::run(text, &options(gpu)).output.unwrap();
        assert!(mir.contains(lifted) && !mir.contains("_gfx1"), "{text}\n{mir}");
    }
}

#[test]
fn the_gpu_is_the_files_or_is_asked_for() {
    assert_eq!(only_fault(USE, "").code, "no-gpu");
    let text = format!(".amdgcn_target \"amdgcn-amd-amdhsa--gfx1100\"\n{USE}");
    assert_eq!(Session::new(text, &options("gfx900")).report().timelines[0].gpu, "gfx1100");
}

#[test]
fn a_wait_is_followed_through_a_long_branch() {
    let text = format!(
        "{LOAD}\ns_getpc_b64 s[0:1]\n.Lhere:\ns_add_u32 s0, s0, (.Lfar-.Lhere)&4294967295\n\
         s_addc_u32 s1, s1, (.Lfar-.Lhere)>>32\ns_setpc_b64 s[0:1]\ns_waitcnt vmcnt(0)\n.Lfar:\n{USE}\ns_endpgm"
    );
    assert_eq!(only_fault(&text, "gfx900").span.unwrap().line, 9);
}

#[test]
fn only_code_that_may_return_has_a_caller() {
    assert_eq!(faults("s_mov_b32 s3, exec_lo\ns_mov_b32 exec_lo, s3", "gfx1200"), []);
    let fault = only_fault(&format!("{USE}\ns_setpc_b64 s[30:31]"), "gfx900");
    assert!(fault.message.contains("a load of the caller"), "{}", fault.message);
    assert_eq!(
        only_fault(&format!("{USE}\ns_setpc_b64 s[4:5]\ns_endpgm"), "gfx900").code,
        "undecided"
    );
}

#[test]
fn a_callee_needs_no_symbol() {
    let text = "s_getpc_b64 s[4:5]\ns_add_u32 s4, s4, 16\ns_addc_u32 s5, s5, 0\n\
                s_swappc_b64 s[30:31], s[4:5]\ns_endpgm\ns_waitcnt 0\nv_mov_b32 v2, 7\n\
                global_store_dword v[0:1], v2, off\ns_setpc_b64 s[30:31]";
    assert!(results(text, &["-mcpu=gfx900", "--exec=1"]).contains("\"value\":7"));
    let notes = audit(&text.replace("s4, 16", "s4, 400"), &options("gfx900")).notes;
    assert!(notes.iter().any(|note| note.contains("is not audited")), "{notes:?}");
}

#[test]
fn what_cannot_be_known_is_said() {
    let text = "s_nop 0\n.long 0xffffffff\ns_endpgm";
    let fault = only_fault(text, "gfx900");
    assert_eq!((fault.code.as_str(), marked(text, &fault)), ("undecided", ".long 0xffffffff"));
    assert_eq!(wavemir(&["run", "-mcpu=gfx900"], text).status, 1);
    assert_eq!(faults("s_endpgm\n.long 0xffffffff", "gfx900"), []);

    let text = "global_load_lds_dword v[0:1], off\nds_read_b32 v2, v3\ns_endpgm";
    let doubt = only_fault(text, "gfx942");
    assert_eq!((doubt.code.as_str(), doubt.severity), ("possible-wait", Severity::Warning));
}

#[test]
fn a_kernel_starts_as_its_descriptor_says() {
    let kernel = |code: &str, setting: &str| {
        format!(
            ".amdgcn_target \"amdgcn-amd-amdhsa--gfx900\"\nk:\n{code}\n\
             global_store_dword v[0:1], v2, off\ns_endpgm\n.rodata\n.amdhsa_kernel k\n{setting}\n\
             .amdhsa_next_free_vgpr 200\n.amdhsa_next_free_sgpr 8\n.end_amdhsa_kernel"
        )
    };
    let denormal = "v_mov_b32 v0, 0\nv_mov_b32 v1, 1\nv_mul_f32_e64 v2, 1.0, 1";
    for (mode, product) in [(0, 0), (3, 1)] {
        let text = kernel(denormal, &format!(".amdhsa_float_denorm_mode_32 {mode}"));
        assert!(results(&text, &["--exec=1"]).contains(&format!("\"value\":{product}")));
    }
    let ran = wavemir(&["run"], &kernel(denormal, ".amdhsa_float_round_mode_32 3"));
    assert!(ran.err.contains("rounding other than to nearest"), "{}", ran.err);
    let ran = wavemir(&["run"], &kernel("", ""));
    assert!(ran.err.contains("undefined-value"), "{}", ran.err);
    let summary =
        Session::new(kernel(denormal, ""), &Options::default()).encoding(0).unwrap().summary;
    assert_eq!(summary.last().unwrap().value, "1 waves");
}

#[test]
fn blame_points_into_assembly() {
    let good = "v_add_u32 v2, v0, v0\nglobal_store_dword v[4:5], v2, off\ns_endpgm";
    let judge = |after: &str| blame(&[good, after], &options("gfx900"), None, &mut |_, _, _| {});
    let same = judge(&good.replace("v_add_u32 v2, v0", "v_lshlrev_b32 v2, 1"));
    assert_eq!(same.functions[0].steps.last().unwrap().ruling, Ruling::Cleared);
    let culprit = judge(&format!("s_nop 0\n{}", good.replace("v_add", "v_sub"))).culprit.unwrap();
    assert_eq!((culprit.line, culprit.instruction.trim()), (2, "v_sub_u32 v2, v0, v0"));
}

#[test]
fn blame_runs_a_kernel_whose_table_alone_has_changed() {
    let before = listing(&input("calls.hsaco"));
    let after = before.replace(".long 0x00000002, 0x00000003", ".long 0x00000002, 0x00000004");
    let blamed = blame(&[&before, &after], &Options::default(), None, &mut |_, _, _| {});
    assert_eq!(blamed.culprit.unwrap().function, "calls");
}

fn bundle(entries: &[&[u8]]) -> Vec<u8> {
    let mut file = b"__CLANG_OFFLOAD_BUNDLE__".to_vec();
    file.extend((entries.len() as u64).to_le_bytes());
    let mut offset = file.len() + 28 * entries.len();
    for entry in entries {
        file.extend([offset, entry.len(), 4].iter().flat_map(|&it| (it as u64).to_le_bytes()));
        file.extend(b"name");
        offset += entry.len();
    }
    [file, entries.concat()].concat()
}

#[test]
fn a_bundle_gives_all_its_code_for_one_gpu() {
    let text = std::fs::read_to_string(root().join("examples/missing-wait.s")).unwrap();
    let (gfx900, gfx942) =
        (input("calls.hsaco"), Session::new(text, &Options::default()).object(0).unwrap());
    let file = [bundle(&[&[], &gfx900, &gfx942]), vec![0; 9], bundle(&[&gfx900])].concat();
    let chosen = open(&file, &options("gfx942")).unwrap();
    assert!(chosen.starts_with("; The file also has code for gfx900.\n"), "{chosen}");
    assert_eq!(only_fault(&chosen, "").code, "missing-wait");
    let report = audit(&listing(&file), &Options::default());
    assert!(!report.has_errors(), "{:?}", report.problems);
    assert!(["calls", "calls.2"].iter().all(|name| report.functions.iter().any(|it| it == name)));

    let refusal = |file: &[u8]| open(file, &Options::default()).unwrap_err().to_string();
    assert!(refusal(b"CCOB\x03\0\x01\0").contains("clang-offload-bundler --unbundle"));
    assert!(refusal(&bundle(&[b"BC\xc0\xde"])).contains("bitcode"));
    assert!(refusal(&file[..100]).contains("damaged"));
}

/// `WAVEMIR_SEEDS` multiplies the number of damaged files.
#[test]
fn a_damaged_object_is_refused_or_read_and_never_panics() {
    let rounds: u64 = std::env::var("WAVEMIR_SEEDS").map_or(6, |count| count.parse().unwrap());
    let files = [input("calls.o"), input("calls.hsaco"), bundle(&[&input("calls.o")])];
    let (mut read, mut refused) = (0, 0);
    for seed in 0..25 * rounds {
        let mut random = Random::new(seed);
        let mut file = random.pick(&files);
        for _ in 0..1 + random.below(12) {
            let (at, byte) = (random.below(file.len()), random.below(256) as u8);
            let length = random.pick(&[1, 1, 4, 8]);
            file[at..]
                .iter_mut()
                .take(length)
                .for_each(|old| *old = random.pick(&[byte, byte, 0, 0xff]));
        }
        let opened = std::panic::catch_unwind(|| {
            let mut session =
                Session::new(open(&file, &Options::default()).ok()?, &Options::default());
            _ = (session.encoding(0), session.liveness(0), session.cfg(0));
            Some(())
        });
        *if opened.unwrap_or_else(|_| panic!("seed {seed}")).is_some() {
            &mut read
        } else {
            &mut refused
        } += 1;
    }
    assert!(read > 10 && refused > 10, "{read} read, {refused} refused");
}

fn inline(text: &str, operands: &str) -> String {
    format!("INLINEASM &\"{}\", 1{operands}\n", text.replace('\n', "\\0A"))
}

#[test]
fn inline_assembly_is_audited() {
    let (load, read) = (inline(LOAD, ""), "$vgpr4 = V_NOT_B32_e32 $vgpr1, implicit $exec\n");
    let fault = only_fault(&format!("{load}{read}"), "gfx900");
    assert!(
        fault.message.starts_with("`v1` is read while the load on line 1"),
        "{}",
        fault.message
    );
    assert_eq!(faults(&format!("{load}{}{read}", inline("s_waitcnt vmcnt(0)", "")), "gfx900"), []);

    let text = format!(
        "S_NOP 0\n{}",
        inline(&format!("{LOAD}\ns_cbranch_scc0 .Lskip\ns_waitcnt 0\n.Lskip:\n{USE}"), "")
    );
    let fault = only_fault(&text, "gfx900");
    assert_eq!((fault.span.unwrap().line, fault.fixes.len()), (2, 0));
    let fault = only_fault(&inline("v_nonsense v0", ""), "gfx900");
    assert!(fault.message.contains("does not assemble"), "{}", fault.message);
}

#[test]
fn inline_assembly_runs_on_virtual_and_physical_registers() {
    // A definition, a use that is tied to it, and another use.
    let operands = |[result, start, step]: [&str; 3]| {
        format!(", 10, def {result}, 2147483657, {start}(tied-def 3), 9, {step}")
    };
    let thrice = "s_mov_b32 s0, 3\n.Lagain:\nv_add_u32 $0, $0, $2\ns_sub_u32 s0, s0, 1\n\
                  s_cmp_lg_u32 s0, 0\ns_cbranch_scc1 .Lagain";
    for (names, used) in [
        (["%2:vgpr_32", "%0:vgpr_32", "%1:vgpr_32"], "%2"),
        (["$vgpr5", "$vgpr5", "$vgpr6"], "$vgpr5"),
    ] {
        let text = format!(
            "{} = V_MOV_B32_e32 100, implicit $exec\n{} = V_MOV_B32_e32 7, implicit $exec\n{}SI_RETURN implicit {used}",
            names[1],
            names[2],
            inline(thrice, &operands(names)),
        );
        assert!(results(&text, &["-mcpu=gfx900"]).contains("[[121,121,"), "{text}");
    }
    let ran = wavemir(&["run", "-mcpu=gfx900"], &format!("S_NOP 0\n{}", inline("v_nonsense", "")));
    assert!(ran.err.contains("does not assemble") && ran.err.contains("<stdin>:2"), "{}", ran.err);
}
