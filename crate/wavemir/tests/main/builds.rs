//! Comparing two builds of machine code.

use wavemir::report::{InstAction, Report};
use wavemir::{Options, Session, compare, open};

use crate::command::root;

const LOOP: &str = "
    v_mov_b32 v1, 0
    s_mov_b32 s4, 8
again:
    v_add_u32 v1, v1, v0
    v_sub_u32 v2, v1, v0
    s_sub_u32 s4, s4, 1
    s_cmp_lg_u32 s4, 0
    s_cbranch_scc1 again
    ds_write_b32 v1, v2
    s_endpgm
";

fn options() -> Options {
    let mut options = Options::default();
    options.mcpu = "gfx900".into();
    options
}

/// Each instruction that differs, with its sign.
fn differences(before: &str, after: &str) -> Vec<String> {
    let mut session =
        Session::compare(vec![before.into(), after.into()], &options(), &mut |_, _, _| {});
    let changes = session.changes(1).unwrap();
    let rows = changes.instructions.iter().map(|change| {
        let (sign, side) = match change.action {
            InstAction::Added => ('+', &changes.after),
            InstAction::Removed => ('-', &changes.before),
            _ => ('~', &changes.after),
        };
        format!("{sign}{}", side.text.lines().nth(change.line as usize).unwrap().trim())
    });
    rows.collect()
}

fn renamed(text: &str) -> String {
    text.replace("v1", "v70").replace("v2", "v1").replace("s4", "s9")
}

#[test]
fn renamed_registers_are_no_difference() {
    assert_eq!(differences(LOOP, &renamed(LOOP)), [""; 0]);
}

#[test]
fn another_value_is_a_difference_whatever_its_register() {
    let swapped = LOOP.replace("v2, v1, v0", "v2, v0, v1");
    assert_eq!(differences(LOOP, &renamed(&swapped)), ["~v_sub_u32_e32 v1, v0, v70"]);
    // An argument is known by the register that it arrives in.
    let other_argument = LOOP.replace("v1, v1, v0", "v1, v1, v5");
    assert_eq!(differences(LOOP, &other_argument), ["~v_add_u32_e32 v1, v1, v5"]);
    // The loop now reads the first value each time, though every name is as it was or is new.
    let not_carried = LOOP
        .replace("v_add_u32 v1,", "v_add_u32 v3,")
        .replace("v2, v1,", "v2, v3,")
        .replace("b32 v1, v2", "b32 v3, v2");
    assert!(!differences(LOOP, &not_carried).is_empty());
}

#[test]
fn constants_targets_and_new_instructions_are_differences() {
    assert_eq!(differences(LOOP, &renamed(&LOOP.replace("s4, 8", "s4, 9"))), ["~s_mov_b32 s9, 9"]);
    assert_eq!(
        differences(LOOP, &LOOP.replace("    ds_write", "    s_nop 0\n    ds_write")),
        ["+s_nop 0"]
    );
    let later = LOOP.replace("again:\n", "").replace("    s_sub_u32", "again:\n    s_sub_u32");
    // Two instructions leave the loop, so the store gets a value that no longer goes round it.
    let differing =
        ["~v_add_u32_e32 v1, v1, v0", "~v_sub_u32_e32 v2, v1, v0", "~ds_write_b32 v1, v2"];
    assert_eq!(differences(LOOP, &later), differing);
}

#[test]
fn each_build_has_its_cost() {
    let report = compare(&[LOOP, &renamed(&LOOP.replace("s4, 8", "s4, 800"))], &options());
    let [before, after] = [0, 1].map(|step| report.timelines[0].steps[step].cost.unwrap());
    assert_eq!((before.code_bytes, after.code_bytes), (40, 44));
    assert_eq!((before.vgprs, after.vgprs), (3, 71));
    assert_eq!((before.occupancy, after.occupancy), (10, 3));
}

#[test]
fn an_object_is_the_same_before_and_after_linking() {
    let text = |name| {
        open(&std::fs::read(root().join("tests/inputs").join(name)).unwrap(), &Options::default())
            .unwrap()
    };
    let report = compare(&[&text("calls.o"), &text("calls.hsaco")], &Options::default());
    assert!(report.timelines.len() > 1 && report.problems.is_empty(), "{:?}", report.problems);
    assert!(report.timelines.iter().all(|it| it.steps[1].edits == 0), "{:#?}", report.timelines);
}

#[test]
fn what_cannot_be_compared_is_refused() {
    let message = |report: Report| report.problems[0].message.clone();
    assert!(message(compare(&[LOOP, "S_ENDPGM 0"], &options())).contains("give two builds"));
    let report = compare(&[LOOP, &LOOP.replace("s_endpgm", "s_end")], &options());
    assert_eq!((report.problems[0].step, report.problems[0].span.unwrap().line), (1, 11));
}
