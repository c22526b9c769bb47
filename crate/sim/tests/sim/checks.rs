//! What the checker may not call the same, and what it may not call different.

use wavemir_sim::{Checker, Launch, Reach, Verdict};

use crate::{document, functions};

fn verdict(before: &str, after: &str, launch: Option<&str>) -> Verdict {
    let launch = launch.map(|json| Launch::from_json(json).unwrap());
    let [before, after] = [before, after].map(|text| functions("gfx900", text));
    Checker::new(&before[0], &before, launch.as_ref()).next(&after[0], &before)
}

fn edited(body: &str, old: &str, new: &str, launch: Option<&str>) -> Verdict {
    assert!(body.contains(old));
    verdict(&document("f", "", body), &document("f", "", &body.replace(old, new)), launch)
}

#[track_caller]
fn assert_undecided(verdict: Verdict, why: &str) {
    assert!(matches!(&verdict, Verdict::Undecided(reason) if reason.contains(why)), "{verdict:?}");
}

const RARE_BRANCH: &str = "bb.0:
    $sgpr5 = S_MOV_B32 1
    $sgpr4 = S_MUL_I32 $sgpr4, 3
    S_CMP_EQ_U32 $sgpr4, 123456789, implicit-def $scc
    S_CBRANCH_SCC0 %bb.2, implicit $scc
    bb.1:
    $sgpr5 = S_MOV_B32 2
    bb.2:
    S_ENDPGM 0, implicit $sgpr5";
const TAKING_IT: Option<&str> = Some(r#"{"registers": {"$sgpr4": 41152263}}"#);

#[test]
fn a_change_that_no_run_reaches_is_undecided() {
    assert_undecided(edited(RARE_BRANCH, "B32 2", "B32 3", None), "changes in bb.1");
    assert_undecided(edited(RARE_BRANCH, "$sgpr5 = S_MOV_B32 2", "", None), "what was bb.1");
    assert!(matches!(edited(RARE_BRANCH, "B32 2", "B32 3", TAKING_IT), Verdict::Differs(_)));
    let elsewhere = edited(RARE_BRANCH, "S_MOV_B32 1", "S_MOVK_I32 1", None);
    assert!(matches!(elsewhere, Verdict::Same { inputs: 6.., .. }), "{elsewhere:?}");
}

#[test]
fn a_constant_of_the_code_is_tried_as_an_input() {
    let direct = RARE_BRANCH.replace("$sgpr4 = S_MUL_I32 $sgpr4, 3", "");
    assert!(matches!(edited(&direct, "B32 2", "B32 3", None), Verdict::Differs(_)));
}

#[test]
fn a_forced_comparison_clears_a_harmless_change_and_says_so() {
    let harmless = RARE_BRANCH.replace("S_MOV_B32 2", "S_MOVK_I32 2");
    let [before, after] =
        [RARE_BRANCH, &harmless].map(|body| functions("gfx900", &document("f", "", body)));
    let mut checker = Checker::new(&before[0], &before, None);
    assert!(matches!(checker.next(&after[0], &before), Verdict::Same { .. }));
    assert_eq!(checker.reach(), Reach { changed: 1, tested: 1, forced: 1 });
}

#[test]
fn a_test_of_a_bit_is_forced_as_the_comparison_that_it_replaces() {
    let never = RARE_BRANCH.replace("S_MUL_I32 $sgpr4, 3", "S_MUL_I32 $sgpr4, 8");
    let compare = "S_CMP_EQ_U32 $sgpr4, 123456789, implicit-def $scc";
    let masked = "$sgpr6 = S_AND_B32 $sgpr4, 4, implicit-def dead $scc
        S_CMP_LG_U32 $sgpr6, 0, implicit-def $scc";
    let after = never.replace(compare, "S_BITCMP1_B32 $sgpr4, 2, implicit-def $scc");
    let [before, after] =
        [never.replace(compare, masked), after.replace("S_MOV_B32 2", "S_MOVK_I32 2")];
    let found = verdict(&document("f", "", &before), &document("f", "", &after), None);
    assert!(matches!(found, Verdict::Same { .. }), "{found:?}");
}

#[test]
fn a_kernel_is_also_tried_in_later_workgroups() {
    let kernel = |opcode: &str, dead: &str| {
        let body = format!(
            "bb.0:
            liveins: $sgpr6
            {dead}
            $sgpr0 = {opcode} 100, $sgpr6, implicit-def dead $scc
            S_ENDPGM 0, implicit $sgpr0"
        );
        let ir = "--- |\n  define amdgpu_kernel void @k() { ret void }\n...\n";
        let header = "machineFunctionInfo:\n  argumentInfo:\n    workGroupIDX: { reg: '$sgpr6' }
    workGroupIDY: { reg: '$sgpr7' }";
        ir.to_owned() + &document("k", header, &body)
    };
    let found =
        verdict(&kernel("S_ADD_I32", "$sgpr1 = COPY $sgpr7"), &kernel("S_SUB_I32", ""), None);
    let Verdict::Differs(difference) = found else { panic!("{found:?}") };
    assert!(difference.finding.diagnostic.message.contains("where `$sgpr6` is 0x"));
    assert_eq!(Vec::from_iter(difference.launch.registers.keys()), ["$sgpr6"]);
}

#[test]
fn a_loop_that_no_longer_ends_is_run_past_the_limit_to_show_it() {
    let [before, after] = ["S_ADD_I32", "S_SUB_I32"].map(|opcode| {
        let body = format!(
            "bb.0:
            $sgpr4 = S_MOV_B32 0
            bb.1:
            $sgpr4 = {opcode} $sgpr4, 1, implicit-def dead $scc
            S_CMP_LG_U32 $sgpr4, 100, implicit-def $scc
            S_CBRANCH_SCC1 %bb.1, implicit $scc
            bb.2:
            S_ENDPGM 0, implicit $sgpr4"
        );
        functions("gfx900", &document("f", "", &body))
    });
    let found = Checker::with_step_limit(&before[0], &[], None, 10_000).next(&after[0], &[]);
    assert!(matches!(found, Verdict::Differs(_)), "{found:?}");
}

#[test]
fn the_half_of_a_result_that_is_not_live_may_be_killed() {
    let verdict = |live: &str| {
        let [before, after] = ["", "killed"].map(|flag| {
            let body = format!(
                "bb.0:
                liveins: $vgpr0
                $vgpr0_lo16 = COPY {flag} $vgpr0_hi16
                bb.1:
                liveins: {live}
                SI_RETURN implicit $vgpr0"
            );
            functions("gfx1100,+real-true16", &document("f", "tracksRegLiveness: true", &body))
        });
        Checker::new(&before[0], &[], None).next(&after[0], &[])
    };
    assert!(matches!(verdict("$vgpr0_lo16"), Verdict::Same { .. }));
    assert!(matches!(verdict("$vgpr0"), Verdict::Differs(_)));
}

#[test]
fn code_that_ran_without_lanes_was_not_reached() {
    let body = "bb.0:
        $sgpr4_sgpr5 = S_AND_SAVEEXEC_B64 0, implicit-def $exec, implicit-def dead $scc +x
        bb.1:
        $vgpr0 = V_MOV_B32_e32 2 +x
        bb.2:
        $exec = S_MOV_B64 $sgpr4_sgpr5
        S_ENDPGM 0, implicit $vgpr0";
    assert_undecided(edited(body, "e32 2", "e32 3", None), "changes in bb.1");
}

#[test]
fn a_launch_that_stops_leaves_the_step_undecided() {
    let body = RARE_BRANCH.replace("$sgpr5 = S_MOV_B32 2", "S_SETHALT 1");
    let found = edited(&body, "S_MOV_B32 1", "S_MOVK_I32 1", TAKING_IT);
    assert_undecided(
        found,
        "launch could not be compared: before the pass, the simulator does not",
    );
}

#[test]
fn stack_addresses_are_compared_by_their_objects() {
    let function = |stack: &str, address: &str| {
        let header = format!(
            "frameInfo:\n  stackSize: 64\nstack:\n{stack}machineFunctionInfo:\n  isEntryFunction: true"
        );
        document(
            "f",
            &header,
            &format!("$vgpr0 = V_MOV_B32_e32 {address} +x\nS_ENDPGM 0, implicit $vgpr0"),
        )
    };
    let at = |first, second| {
        format!(
            "  - {{ id: 0, offset: {first}, size: 8, alignment: 4 }}\n  - {{ id: 1, offset: {second}, size: 8, alignment: 4 }}\n"
        )
    };
    let before = function(&at(0, 0), "%stack.1");
    let lowered = |stack: String, address| verdict(&before, &function(&stack, address), None);
    assert!(matches!(lowered(at(16, 40), "40"), Verdict::Same { .. }));
    assert!(matches!(lowered(at(16, 40), "16"), Verdict::Differs(_)), "another object");
    assert!(matches!(lowered(at(16, 40), "44"), Verdict::Differs(_)), "another offset");
    assert!(matches!(lowered(at(36, 40), "40"), Verdict::Differs(_)), "objects that overlap");
}

#[test]
fn a_scalar_load_may_take_its_address_from_the_first_lane() {
    let body = "%p:sreg_64 = COPY $vgpr0_vgpr1
        %x:sreg_32_xm0_xexec = S_LOAD_DWORD_IMM %p, 0, 0
        %y:vgpr_32 = COPY %x
        SI_RETURN implicit %y";
    let first_lane = "%l:sreg_32_xm0 = V_READFIRSTLANE_B32 $vgpr0 +x
        %h:sreg_32_xm0 = V_READFIRSTLANE_B32 $vgpr1 +x
        %p:sreg_64 = REG_SEQUENCE %l, %subreg.sub0, %h, %subreg.sub1";
    let copy = "%p:sreg_64 = COPY $vgpr0_vgpr1";
    let found = edited(body, copy, first_lane, None);
    assert!(
        matches!(&found, Verdict::Same { inputs: 1.., left_out } if left_out.len() >= 5),
        "{found:?}"
    );
    let swapped = first_lane.replace("$vgpr1", "$vgpr0");
    assert!(matches!(edited(body, copy, &swapped, None), Verdict::Differs(_)));
}

#[test]
fn an_index_outside_its_vector_promises_nothing() {
    let pseudo = "$vgpr0_vgpr1 = V_INDIRECT_REG_WRITE_MOVREL_B32_V2 $vgpr0_vgpr1, $vgpr9, 3, implicit $m0 +x";
    let body = format!(
        "$m0 = S_AND_B32 $sgpr4, 3, implicit-def dead $scc
        {pseudo}
        S_ENDPGM 0, implicit $vgpr0_vgpr1_vgpr2_vgpr3"
    );
    let expanded = |base| {
        let mover = format!("V_MOVRELD_B32_e32 undef {base}, $vgpr9, implicit $m0 +x");
        edited(&body, pseudo, &mover, None)
    };
    let right = expanded("$vgpr0");
    assert!(matches!(&right, Verdict::Same { left_out, .. } if !left_out.is_empty()), "{right:?}");
    assert!(matches!(expanded("$vgpr1"), Verdict::Differs(_)));
}
