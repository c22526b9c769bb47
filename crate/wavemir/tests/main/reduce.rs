//! Minimising inputs.

use wavemir::Goal;
use wavemir::report::FlagKind;

use crate::command::{root, wavemir};
use crate::library::{input, last_flags, options};

fn example(path: &str) -> String {
    std::fs::read_to_string(root().join("examples").join(path)).unwrap()
}

#[test]
fn a_kernel_with_one_error_comes_down_to_a_few_lines() {
    let kernel = example("kernels/binary-search.mir").replacen(
        "V_CMP_LT_U32_e64 ",
        "V_CMP_LT_U32_e64 0, ",
        1,
    );
    let original = wavemir::run(&kernel, &options(""));
    let ran = wavemir(&["reduce", "-mcpu=gfx900"], &kernel);
    assert!(ran.status == 0 && ran.out.lines().count() < 15, "{}{}", ran.out, ran.err);
    assert!(
        ran.out.starts_with("# RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -run-pass=none")
    );
    assert!(!ran.out.contains("%ir") && ran.out.contains("V_CMP_LT_U32_e64 0, "));
    assert_eq!(wavemir::run(&ran.out, &options("")).problems[0].code, original.problems[0].code);
}

#[test]
fn a_flag_change_is_kept_in_its_pass() {
    let mut goal = Goal::default();
    goal.flag = Some(FlagKind::Dead);
    let reduced = wavemir::reduce(
        &input("loop.mir"),
        &options("livevars,phi-node-elimination"),
        &goal,
        &mut |_, _, _| {},
    )
    .unwrap();
    assert!(
        reduced.lines_after <= 9 && reduced.text.contains("-run-pass=livevars "),
        "{}",
        reduced.text
    );
    assert!(
        last_flags(&wavemir::run(&reduced.text, &options("livevars")))
            .iter()
            .any(|flag| flag.starts_with("dead added"))
    );
}

#[test]
fn a_wrong_lane_is_kept() {
    let lesson = example("lessons/i1-valu.mir");
    let flags = ["-mcpu=gfx900", "-run-pass=si-i1-copies-valu", "-revert-fix=i1-valu"];
    let reduced = wavemir(&[&["reduce", "-wrong-lane"], &flags[..]].concat(), &lesson);
    assert!(
        reduced.out.lines().count() < lesson.lines().count() - 5,
        "{}{}",
        reduced.out,
        reduced.err
    );
    assert_eq!(wavemir(&[&flags[..], &["-check-passes"]].concat(), &reduced.out).status, 1);
}

#[test]
fn a_syntax_error_can_be_reduced_and_a_clean_file_cannot() {
    let ran = wavemir(
        &["reduce", "-mcpu=gfx900", "-run-pass=none"],
        &input("loop.mir").replace("S_SUB_I32", "S_SUBB"),
    );
    assert!(ran.out.contains("S_SUBB") && !ran.out.contains("PHI"), "{}", ran.out);
    let ran = wavemir(&["reduce", "-mcpu=gfx900", "-run-pass=none"], &input("loop.mir"));
    assert!(ran.status == 1 && ran.out.is_empty() && ran.err.contains("nothing to keep"));
}
