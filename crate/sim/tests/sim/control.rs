use crate::{assert_says, document, each_lane, lanes, run, run_text, words};

#[test]
fn lanes_take_their_own_side_of_a_branch() {
    for (gpu, mask, count) in [("gfx900", "sreg_64", 64), ("gfx1100", "sreg_32", 32)] {
        let got = lanes(
            gpu,
            &format!(
                "
            bb.0:
            %c:{mask} = V_CMP_GT_U32_e64 10, $vgpr0 +x
            %u:vgpr_32 = IMPLICIT_DEF
            %if:{mask} = SI_IF %c, %bb.2 +flow
            bb.1:
            %then:vgpr_32 = V_OR_B32_e32 256, $vgpr0 +x
            bb.2:
            %half:vgpr_32 = PHI %u, %bb.0, %then, %bb.1
            %else:{mask} = SI_ELSE %if, %bb.4 +flow
            bb.3:
            %other:vgpr_32 = V_OR_B32_e32 512, $vgpr0 +x
            bb.4:
            %r:vgpr_32 = PHI %half, %bb.2, %other, %bb.3
            SI_END_CF %else +flow
            S_ENDPGM 0, implicit %r"
            ),
        );
        assert_eq!(got, each_lane(count, |lane| lane | if lane < 10 { 256 } else { 512 }));
    }
}

#[test]
fn a_lane_keeps_what_it_had_when_it_left_a_loop() {
    let got = lanes(
        "gfx900",
        "
        bb.0:
        %none:sreg_64 = S_MOV_B64 0
        %zero:vgpr_32 = V_MOV_B32_e32 0 +x
        bb.1:
        %gone:sreg_64 = PHI %none, %bb.0, %left, %bb.1
        %n:vgpr_32 = PHI %zero, %bb.0, %next, %bb.1
        %next:vgpr_32 = V_ADD_U32_e32 1, %n +x
        %even:sreg_64 = V_CMP_GT_U32_e64 5, %n +x
        %flag:vreg_1 = COPY %even
        %stop:sreg_64 = V_CMP_EQ_U32_e64 %n, $vgpr0 +x
        %left:sreg_64 = SI_IF_BREAK %stop, %gone, implicit-def dead $scc
        SI_LOOP %left, %bb.1 +flow
        bb.2:
        SI_END_CF %left +flow
        %mask:sreg_64_xexec = COPY %flag
        %r:vgpr_32 = V_CNDMASK_B32_e64 0, %n, 0, %next, %mask +x
        S_ENDPGM 0, implicit %r",
    );
    assert_eq!(got, each_lane(64, |lane| lane + u32::from(lane < 5)));
}

#[test]
fn an_endless_loop_stops_at_the_limit() {
    let outcome =
        run_text("gfx900", &document("f", "", "bb.0:\nS_BRANCH %bb.0"), r#"{"max_steps": 500}"#);
    assert_says(&outcome, "limit of 500 steps");
}

fn calling(callee: &str, after: &str) -> wavemir_sim::Outcome {
    let stack = "stack:\n  - { id: 0, size: 4, alignment: 4 }";
    let caller = document("f", stack, &format!("
        $vgpr40 = V_MOV_B32_e32 3 +x
        $vgpr1 = V_MOV_B32_e32 4 +x
        BUFFER_STORE_DWORD_OFFEN $vgpr1, %stack.0, $private_rsrc_reg, 0, 0, 0, 0 +x
        %0:sreg_64 = SI_PC_ADD_REL_OFFSET target-flags(amdgpu-gotprel32-lo) @g, target-flags(amdgpu-gotprel32-hi) @g, implicit-def dead $scc
        %1:sreg_64_xexec = S_LOAD_DWORDX2_IMM %0, 0, 0
        $sgpr30_sgpr31 = SI_CALL %1, @g, csr_amdgpu, implicit-def $vgpr0
        %kept:vgpr_32 = BUFFER_LOAD_DWORD_OFFEN %stack.0, $private_rsrc_reg, 0, 0, 0, 0 +x
        {after}"));
    let module = "--- |\n  define void @f() {\n    ret void\n  }\n  define void @g() {\n    ret void\n  }\n...\n";
    let callee = if callee.is_empty() { String::new() } else { document("g", stack, callee) };
    run_text("gfx900", &format!("{module}{caller}{callee}"), "{}")
}

#[test]
fn a_call_has_its_own_frame_and_keeps_to_the_convention() {
    let callee = "
        $vgpr0 = V_MOV_B32_e32 9 +x
        $vgpr40 = COPY $vgpr0
        SI_SPILL_V32_SAVE $vgpr0, %stack.0, $sgpr32, 0 +x
        SI_RETURN implicit $vgpr0";
    let outcome = calling(
        callee,
        "S_ENDPGM 0, implicit $vgpr0, implicit %kept, implicit $vgpr40, implicit $vgpr1",
    );
    let first: Vec<_> = words(&outcome).iter().map(|lanes| lanes[0].known()).collect();
    assert_eq!(first, [Some(9), Some(4), Some(3), None]);
}

#[test]
fn final_code_must_keep_the_convention_itself() {
    let clobbers = "$vgpr40 = V_MOV_B32_e32 9 +x\nS_SETPC_B64_return undef $sgpr30_sgpr31";
    assert_eq!(words(&calling(clobbers, "S_ENDPGM 0, implicit $vgpr40"))[0][0].known(), Some(9));
    let lost = "$sgpr30 = S_MOV_B32 0\nS_SETPC_B64_return undef $sgpr30_sgpr31";
    assert_says(&calling(lost, ""), "does not go back to its call");
    assert_says(&calling("", ""), "cannot call `g`");
}

#[test]
fn endless_recursion_stops() {
    let again = "
        %0:sreg_64 = SI_PC_ADD_REL_OFFSET target-flags(amdgpu-rel32-lo) @g, target-flags(amdgpu-rel32-hi) @g, implicit-def dead $scc
        SI_CALL_ISEL %0, @g, csr_amdgpu";
    assert_says(&calling(again, ""), "calls nest 256 deep");
}

#[test]
fn a_snippet_may_define_and_read_registers_with_s_nop() {
    let outcome = run(
        "gfx900",
        "
        S_NOP 0, implicit-def %0:vgpr_32
        %1:vgpr_32 = V_NOT_B32_e32 %0 +x
        S_NOP 0, implicit %0, implicit %1",
    );
    let words = words(&outcome);
    assert!(
        words[0]
            .iter()
            .zip(&words[1])
            .all(|(x, y)| x.known().is_some() && y.known() == Some(!x.bits))
    );
}
