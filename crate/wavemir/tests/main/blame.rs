//! `wavemir blame` on real logs, as they are and with a fault planted.

use std::io::Read;

use wavemir::Options;
use wavemir::report::{Blamed, BlamedFunction, Ruling};

use crate::command::{root, wavemir};

const BANNER: &str = "# *** IR Dump After ";
const END: &str = "# End machine code for function k.\n";

fn unzipped(name: &str) -> String {
    let file = std::fs::File::open(root().join("tests/logs").join(name)).unwrap();
    let mut text = String::new();
    flate2::read::GzDecoder::new(file).read_to_string(&mut text).unwrap();
    text
}

fn blame(texts: &[&str], gpu: &str) -> Blamed {
    let mut options = Options::default();
    options.mcpu = gpu.into();
    wavemir::blame(texts, &options, None, &mut |_, _, _| {})
}

#[track_caller]
fn assert_cleared(report: &Blamed) {
    assert!(
        report.culprit.is_none() && report.problems.is_empty() && !report.has_undecided(),
        "{report:#?}"
    );
    let steps = report.functions.iter().flat_map(|function| &function.steps);
    assert!(steps.filter(|step| step.ruling == Ruling::Cleared).count() > 0, "{report:#?}");
}

/// The log up to the kernel's dump after a pass, with the last `old` in that dump replaced, and its line.
fn planted(pass: &str, old: &str, new: &str) -> (String, u32) {
    let log = unzipped("calls.log.gz");
    let start = log.find(&format!("({pass}) ***:\n# Machine code for function k:")).unwrap();
    let end = start + log[start..].find(END).unwrap() + END.len();
    let at = start + log[start..end].rfind(old).unwrap();
    let line = log[..at].matches('\n').count() as u32 + 1;
    (format!("{}{new}{}", &log[..at], &log[at + old.len()..end]), line)
}

#[test]
fn a_log_with_calls_a_table_and_a_stack_is_cleared() {
    let ran = wavemir(&["blame", "tests/logs/calls.log.gz"], "");
    assert_eq!((ran.status, ran.err.as_str()), (0, ""));
    assert_eq!(ran.out.matches(" 0 undecided").count(), 3, "{}", ran.out);
}

#[test]
fn registers_and_sizes_that_no_dump_declares_raise_no_alarm() {
    for log in ["unstated-amdpal.log.gz", "unstated-mesa3d.log.gz"] {
        let report = blame(&[&unzipped(log)], "");
        assert!(report.culprit.is_none() && report.problems.is_empty(), "{report:#?}");
        let is_decided = |function: &&BlamedFunction| {
            function.steps.iter().all(|step| step.ruling != Ruling::Undecided)
        };
        let decided = report.functions.iter().filter(is_decided);
        let names: Vec<_> = decided.map(|function| function.function.as_str()).collect();
        assert_eq!(names, ["chain", "size", "crowded"], "{log}");
    }
}

#[test]
fn a_fault_that_only_long_runs_show_is_put_down_to_its_own_step() {
    let dump = |pass: &str, start: &str, mask: u32| {
        format!(
            "{BANNER}Pass ({pass}) ***:
            # Machine code for function k: NoPHIs, NoVRegs
            bb.0:
              $vgpr1 = V_MBCNT_LO_U32_B32_e64 -1, 0, implicit $exec
              $vgpr1 = V_LSHLREV_B32_e32 6, $vgpr1, implicit $exec
              $vgpr2 = {start} 0, implicit $exec
              $sgpr4_sgpr5 = S_MOV_B64 $exec
            bb.1:
              $vgpr2 = V_ADD_U32_e32 1, $vgpr2, implicit $exec
              V_CMP_LT_U32_e32 $vgpr2, $vgpr1, implicit-def $vcc, implicit $exec
              $exec = S_MOV_B64 $vcc
              S_CBRANCH_EXECNZ %bb.1, implicit $exec
            bb.2:
              $exec = S_MOV_B64 $sgpr4_sgpr5
              $vgpr2 = V_AND_B32_e32 {mask}, $vgpr2, implicit $exec
              S_ENDPGM 0, implicit $vgpr2
            {END}"
        )
    };
    let log = |mask| {
        let (long, short) = ("V_MOV_B32_e64", "V_MOV_B32_e32");
        [dump("first", long, 4095), dump("second", long, mask), dump("third", short, mask)].concat()
    };
    assert_cleared(&blame(&[&log(8191)], "gfx900"));
    let report = blame(&[&log(1023)], "gfx900");
    assert_eq!(report.functions.len(), 1);
    let culprit = report.culprit.unwrap();
    assert_eq!(culprit.pass, "second");
    assert!(culprit.instruction.contains("V_AND_B32_e32 1023"), "{}", culprit.instruction);
}

/// What llc 22's `si-insert-waitcnts` makes of a release.
#[test]
fn llc_drops_the_wait_for_a_write_back() {
    let code = |wait: &str| {
        format!(
            "# RUN: llc -mcpu=gfx942 -run-pass=si-insert-waitcnts %s\n\
             BUFFER_WBL2 17, implicit $exec\n{wait}\n\
             GLOBAL_STORE_DWORD $vgpr0_vgpr1, $vgpr2, 0, 17, implicit $exec :: (store (s32), addrspace 1)\n\
             S_ENDPGM 0"
        )
    };
    let before = code("S_WAITCNT_soft 3952");
    let culprit = blame(&[&before, &code("")], "gfx942").culprit.unwrap();
    assert_eq!((culprit.code.as_str(), culprit.line), ("missing-wait", 4));
    assert_cleared(&blame(&[&before, &code("S_WAITCNT 3952")], "gfx942"));
}

/// What llc 22's `twoaddressinstruction` makes of a vector with a hole. Its own verifier refuses
/// that, once there are live intervals.
#[test]
fn llc_reads_a_lane_that_has_no_value() {
    let code = |vector: &str, flag: &str| {
        format!(
            "---\nname: f\ntracksRegLiveness: true\nbody: |
  bb.0:
    liveins: $vgpr0
    %0:vgpr_32 = COPY $vgpr0
    {vector}
    $m0 = S_MOV_B32 1
    %2:vgpr_32 = V_MOVRELS_B32_e32 {flag}%1.sub0, implicit $m0, implicit $exec, implicit %1
    S_ENDPGM 0, implicit %2\n...\n"
        )
    };
    let before =
        code("%1:vreg_64 = REG_SEQUENCE undef %3:vgpr_32, %subreg.sub0, %0, %subreg.sub1", "");
    let after = |flag| code("undef %1.sub1:vreg_64 = COPY %0", flag);
    let culprit = blame(&[&before, &after("")], "gfx1100").culprit.unwrap();
    assert_eq!((culprit.code.as_str(), culprit.line), ("undefined-lanes", 10));
    assert_cleared(&blame(&[&before, &after("undef ")], "gfx1100"));
}

#[test]
fn an_older_release_is_cleared() {
    let report = blame(&[&unzipped("calls-19.log.gz")], "");
    assert_cleared(&report);
    assert_eq!((report.functions[1].gpu.as_str(), &report.notes[..]), ("gfx1100", &[][..]));
}

#[test]
fn an_older_release_may_have_another_budget_of_registers() {
    let log = |layout: &str| {
        let dump = |pass, register| {
            format!(
                "{BANNER}Pass ({pass}) ***:
                # Machine code for function k: NoPHIs, NoVRegs
                bb.0:
                  {register} = V_MOV_B32_e32 1, implicit $exec
                  S_ENDPGM 0, implicit {register}
                {END}"
            )
        };
        format!(
            "*** IR Dump After Pass (first) ***\n; ModuleID = 'k'\ntarget datalayout = \"{layout}\"\n\
             target triple = \"amdgcn-amd-amdhsa\"\n\n\
             define amdgpu_kernel void @k() #0 {{\n  ret void\n}}\n\n\
             attributes #0 = {{ \"amdgpu-no-agpr\" }}\n{}{}",
            dump("second", "renamable $vgpr0"),
            dump("third", "renamable $vgpr65")
        )
    };
    assert_cleared(&blame(&[&log("e-p:64:64")], "gfx90a"));
    let newer = blame(&[&log("e-m:e-p:64:64")], "gfx90a");
    assert_eq!(newer.culprit.map(|culprit| culprit.code), Some("renamable-reserved".into()));
}

#[test]
fn a_wrong_opcode_is_named_and_not_the_store_that_shows_it() {
    for pass in ["machine-sink", "virtregrewriter", "branch-relaxation"] {
        let (log, line) = planted(pass, "V_XOR_B32", "V_AND_B32");
        let culprit = blame(&[&log], "").culprit.unwrap();
        assert_eq!((culprit.pass.as_str(), culprit.line), (pass, line), "{culprit:#?}");
        assert!(culprit.message.starts_with("argument 0 + "), "{culprit:#?}");
        assert!(culprit.before != culprit.after && culprit.lane.is_some(), "{culprit:#?}");
        assert_eq!(culprit.values.iter().filter(|value| !value.is_result).count(), 2);
        assert!(wavemir::read_launch(&culprit.inputs.unwrap()).is_ok());
    }
}

#[test]
fn a_fault_is_found_where_only_a_larger_group_goes_and_in_an_unknown_callees_argument() {
    let (log, line) = planted("machine-cse", "V_CMP_GT_U32", "V_CMP_GE_U32");
    let launch = r#"{"workgroup_size": [128, 1, 1], "function": "k"}"#;
    let report = wavemir::blame(&[&log], &Options::default(), Some(launch), &mut |_, _, _| {});
    assert_eq!(report.culprit.map(|culprit| culprit.line), Some(line));
}

#[test]
fn a_missing_wait_is_put_down_to_the_pass_that_owes_it() {
    let (log, _) = planted("si-insert-waitcnts", "  S_WAITCNT 3952\n", "");
    let culprit = blame(&[&log], "").culprit.unwrap();
    assert_eq!(
        (culprit.pass.as_str(), culprit.code.as_str()),
        ("si-insert-waitcnts", "missing-wait")
    );
    assert!(
        culprit.message.contains(&format!("on line {}", culprit.related[0].line)),
        "{culprit:#?}"
    );
}

#[test]
fn a_prefix_and_the_hosts_dumps_change_no_line() {
    let (log, line) = planted("machine-sink", "V_XOR_B32", "V_AND_B32");
    let host = "; ModuleID = 'host.c'\ntarget triple = \"x86_64-unknown-linux-gnu\"\n\
        # *** IR Dump After X86 DAG->DAG Instruction Selection (x86-isel) ***:\n\
        # Machine code for function k: IsSSA\n\nbb.0:\n  RET 0\n\n# End machine code for function k.\n";
    let prefixed = |(nth, text): (usize, &str)| format!("#8 {}.5 {text}\r\n", nth / 100);
    let mixed: String = [host, &log].concat().lines().enumerate().map(prefixed).collect();
    let report = blame(&[&mixed], "");
    assert_eq!(report.culprit.unwrap().line, line + host.lines().count() as u32);
    assert_eq!(report.notes, ["Skipped the dumps that are not for amdgcn."]);
}

#[test]
fn pieces_of_any_size_and_the_condensed_log_give_the_same_culprit() {
    let (log, _) = planted("machine-sink", "V_XOR_B32", "V_AND_B32");
    let mut reader = wavemir::Log::default();
    log.as_bytes().chunks(997).for_each(|piece| reader.push(piece));
    let condensed = reader.condensed();
    assert!(condensed.len() * 3 < log.len());
    let [whole, short] = [&log, &condensed].map(|text| blame(&[text], "").culprit.unwrap());
    assert_eq!(
        (whole.pass, whole.message, whole.instruction),
        (short.pass, short.message, short.instruction)
    );
}

#[test]
fn what_cannot_be_known_is_undecided() {
    let log = unzipped("calls.log.gz");
    let cut = wavemir(&["blame", "-"], &log[..log.find(END).unwrap() - 100]);
    assert!(cut.status == 3 && cut.out.contains("stops in the middle of its dump"), "{}", cut.out);
    let without_ir = &log[log.find(BANNER).unwrap()..];
    let ran = wavemir(&["blame", "-"], without_ir);
    assert!(ran.status == 3 && ran.out.contains("give `-mcpu`"), "{}", ran.out);
    assert_cleared(&blame(&[without_ir], "gfx900"));
    assert_eq!(wavemir(&["blame", "-"], "S_ENDPGM 0").status, 1);
}

#[test]
fn a_dump_runs_with_the_logs_table_and_argument_registers() {
    let launch = r#"{"workgroups": [1, 2, 1], "workgroup_size": [1, 1, 1], "args": [{"u32": [0]}, {"u32": 4}]}"#;
    let launch = crate::simulator::launch_file("dump", launch);
    let ran = wavemir(&["run", "--launch", &launch], &unzipped("calls.log.gz"));
    // The second group stores last: the table's entry 4, XOR its number.
    assert_eq!((ran.status, ran.out.as_str()), (0, "{\"buffers\":[[4]]}\n"), "{}", ran.err);
}

#[test]
fn a_boundary_of_a_comparison_is_tried() {
    let code = |opcode| {
        format!("%0:sreg_64 = {opcode} $vgpr0, $sgpr0, implicit $exec\nS_ENDPGM 0, implicit %0")
            .replace("%0:", "$sgpr0 = S_MOV_B32 123456\n%0:")
    };
    let (before, after) = (code("V_CMP_LT_U32_e64"), code("V_CMP_LE_U32_e64"));
    assert_eq!(blame(&[&before, &after], "gfx900").culprit.map(|culprit| culprit.line), Some(2));
    assert_cleared(&blame(&[&before, &before.replace("$vgpr0,", "killed $vgpr0,")], "gfx900"));
}

#[test]
fn stores_that_race_between_lanes_may_change_places_but_a_lanes_own_may_not() {
    let store = |value, offset| {
        format!("DS_WRITE_B32_gfx9 $vgpr0, $vgpr{value}, {offset}, 0, implicit $exec\n")
    };
    let swapped = |offset| {
        let start = "$vgpr0 = V_AND_B32_e32 12, $vgpr3, implicit $exec\n";
        let (first, second) = (store(1, 0), store(2, offset));
        blame(&[&[start, &first, &second].concat(), &[start, &second, &first].concat()], "gfx900")
    };
    assert!(swapped(4).culprit.is_none());
    assert!(swapped(0).culprit.is_some());
}

#[test]
fn the_pass_of_a_run_line_owes_its_hazards() {
    let body = "$vgpr0 = V_MOV_B32_e32 1, implicit $exec\n\
        $vgpr1 = V_MOV_B32_dpp $vgpr1, $vgpr0, 1, 15, 15, 0, implicit $exec\nS_ENDPGM 0, implicit $vgpr1";
    let before = format!("# RUN: llc -mcpu=gfx900 -run-pass=post-RA-hazard-rec %s\n{body}");
    assert_eq!(
        blame(&[&before, body], "gfx900").culprit.map(|culprit| culprit.code),
        Some("hazard".into())
    );
    assert_cleared(&blame(
        &[&before, &body.replace("$vgpr1 = V", "S_NOP 1\n$vgpr1 = V")],
        "gfx900",
    ));
}

#[test]
fn a_merged_load_that_xnack_cannot_replay_is_a_fault() {
    let load = |opcode, bytes: u32| {
        let class = if bytes == 4 { "sreg_32_xm0_xexec" } else { "sreg_64_xexec" };
        let part = if bytes == 4 { "" } else { ".sub0" };
        format!(
            "%0:sgpr_64 = COPY $sgpr4_sgpr5\n\
             %1:{class} = {opcode} %0, 0, 0 :: (load (s{}), align 4, addrspace 4)\nS_ENDPGM 0, implicit %1{part}",
            8 * bytes
        )
    };
    let report = blame(&[&load("S_LOAD_DWORD_IMM", 4), &load("S_LOAD_DWORDX2_IMM", 8)], "gfx90a");
    assert_eq!(report.culprit.map(|culprit| culprit.code), Some("replayed-load".into()));
}

#[test]
fn minimising_leaves_a_small_pair_with_the_same_culprit() {
    let (log, _) = planted("si-fold-operands", "V_XOR_B32", "V_AND_B32");
    let mut options = Options::default();
    options.minimise = true;
    let culprit = wavemir::blame(&[&log], &options, None, &mut |_, _, _| {}).culprit.unwrap();
    let small = culprit.minimised.unwrap();
    assert!(small.before.lines().count() < 20, "{}", small.before);
    assert!(
        small.lit_test.contains("-mcpu=gfx900 -run-pass=si-fold-operands"),
        "{}",
        small.lit_test
    );
    let again = blame(&[&small.before, &small.after], "gfx900").culprit.unwrap();
    assert_eq!((again.pass, again.instruction), (culprit.pass, culprit.instruction));
}

#[test]
fn the_timeline_of_a_sound_log_has_no_error() {
    for (log, gpu) in [("calls.log.gz", "gfx900"), ("calls-19.log.gz", "gfx1100")] {
        let mut options = Options::default();
        options.gpu = gpu.into();
        let report = wavemir::compare(&[&unzipped(log)], &options);
        assert_eq!(report.problems, [], "{log}");
        assert!(report.timelines[0].steps.len() > 80, "{log}");
    }
}

/// What llc 22's `peephole-opt` makes of opposite tests of one bit, after a test that it gets right.
#[test]
fn llc_answers_opposite_tests_alike() {
    let code = |first: &str, second: &str, third: &str| {
        format!(
            "---\nname: f\ntracksRegLiveness: true\nbody: |
  bb.0:
    liveins: $sgpr4, $sgpr5
    %0:sreg_32 = COPY $sgpr4
    %1:sreg_32 = COPY $sgpr5
    %2:sreg_32 = S_MOV_B32 2
    {first}
    S_CBRANCH_SCC0 %bb.2, implicit $scc
  bb.1:
    S_NOP 0
  bb.2:
    {second}
    %5:sreg_32 = S_CSELECT_B32 7, 8, implicit $scc
    {third}
    %6:sreg_32 = S_CSELECT_B32 9, 10, implicit $scc
    S_CMP_EQ_U32 %5, 7, implicit-def $scc
    S_CBRANCH_SCC1 %bb.4, implicit $scc
  bb.3:
    %7:vgpr_32 = COPY %6
    %8:vreg_64_align2 = V_MOV_B64_PSEUDO 64, implicit $exec
    GLOBAL_STORE_DWORD %8, %7, 0, 0, implicit $exec
  bb.4:
    S_ENDPGM 0\n...\n"
        )
    };
    let before = code(
        "%3:sreg_32 = S_AND_B32 %0, 1, implicit-def dead $scc\n    S_CMP_EQ_U32 %3, 0, implicit-def $scc",
        "%4:sreg_32 = S_AND_B32 %1, %2, implicit-def dead $scc\n    S_CMP_LG_U32 %4, 0, implicit-def $scc",
        "S_CMP_EQ_U32 %4, 0, implicit-def $scc",
    );
    let after = code(
        "S_BITCMP0_B32 %0, 0, implicit-def $scc",
        "S_BITCMP0_B32 %1, 1, implicit-def $scc",
        "",
    );
    let mut options = Options::default();
    (options.mcpu, options.minimise) = ("gfx942".into(), true);
    let culprit =
        wavemir::blame(&[&before, &after], &options, None, &mut |_, _, _| {}).culprit.unwrap();
    assert!(culprit.instruction.starts_with("S_BITCMP0_B32 %1, 1"), "{}", culprit.instruction);
    let small = culprit.minimised.unwrap();
    assert!(!small.before.contains("%2:sreg_32 = S_MOV_B32 52"), "{}", small.before);
}
