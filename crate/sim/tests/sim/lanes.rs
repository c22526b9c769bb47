use crate::{each_lane, lanes};

fn dpp(control: u32, rows: u32, zero_fill: u32) -> Vec<Option<u32>> {
    lanes(
        "gfx900",
        &format!(
            "
        %0:vgpr_32 = V_MOV_B32_e32 99 +x
        %1:vgpr_32 = V_MOV_B32_dpp %0, $vgpr0, {control}, {rows}, 15, {zero_fill} +x
        S_ENDPGM 0, implicit %1"
        ),
    )
}

#[test]
fn dpp_moves_values_between_lanes() {
    assert_eq!(dpp(0xb1, 15, 0), each_lane(64, |lane| lane ^ 1));
    assert_eq!(dpp(0x112, 15, 0), each_lane(64, |lane| if lane % 16 < 2 { 99 } else { lane - 2 }));
    assert_eq!(dpp(0x112, 15, 1), each_lane(64, |lane| if lane % 16 < 2 { 0 } else { lane - 2 }));
    assert_eq!(dpp(0x138, 15, 0), each_lane(64, |lane| lane.checked_sub(1).unwrap_or(99)));
    assert_eq!(
        dpp(0x142, 10, 0),
        each_lane(64, |lane| if lane & 16 == 0 { 99 } else { lane / 16 * 16 - 1 })
    );
}

#[test]
fn reading_and_writing_a_lane_ignore_exec() {
    let got = lanes(
        "gfx900",
        "
        $exec = S_MOV_B64 48
        $sgpr0 = V_READFIRSTLANE_B32 $vgpr0 +x
        $sgpr1 = V_READLANE_B32 $vgpr0, 40
        $vgpr0 = V_WRITELANE_B32 $sgpr1, $sgpr0, $vgpr0
        $vgpr0 = V_WRITELANE_B32 $sgpr0, 63, $vgpr0
        $exec = S_MOV_B64 -1
        S_ENDPGM 0, implicit $vgpr0",
    );
    assert_eq!(
        got,
        each_lane(64, |lane| match lane {
            4 => 40,
            63 => 4,
            _ => lane,
        })
    );
}

#[test]
fn permutes_and_swizzles() {
    let through = |gpu, instruction: &str| {
        lanes(
            gpu,
            &format!(
                "
        %0:vgpr_32 = V_LSHLREV_B32_e32 2, $vgpr0 +x
        %1:vgpr_32 = {instruction} +x
        S_ENDPGM 0, implicit %1"
            ),
        )
    };
    assert_eq!(
        through("gfx900", "DS_BPERMUTE_B32 %0, $vgpr0, 12"),
        each_lane(64, |lane| (lane + 3) % 64)
    );
    assert_eq!(
        through("gfx900", "DS_PERMUTE_B32 %0, $vgpr0, 12"),
        each_lane(64, |lane| (lane + 61) % 64)
    );
    assert_eq!(
        through("gfx900", "DS_SWIZZLE_B32 $vgpr0, 16415, 0"),
        each_lane(64, |lane| lane ^ 16)
    );
    let wide = "gfx1030,+wavefrontsize64";
    assert_eq!(
        through(wide, "DS_BPERMUTE_B32 %0, $vgpr0, 12"),
        each_lane(64, |lane| lane & 32 | ((lane + 3) % 32))
    );
    let crossed = through("gfx1030", "V_PERMLANEX16_B32_e64 0, $vgpr0, 0, 1, 0, -1, %0, 0");
    assert_eq!(
        crossed,
        each_lane(32, |lane| !lane & 16
            | match lane % 16 {
                0 => 1,
                1..8 => 0,
                _ => 15,
            })
    );
}

#[test]
fn lanes_count_the_bits_below_them() {
    let got = lanes(
        "gfx900",
        "
        %0:vgpr_32 = V_MBCNT_LO_U32_B32_e64 -1, 0 +x
        %1:vgpr_32 = V_MBCNT_HI_U32_B32_e64 -1, %0 +x
        S_ENDPGM 0, implicit %1",
    );
    assert_eq!(got, each_lane(64, |lane| lane));
}

#[test]
fn a_reduction_covers_the_active_lanes() {
    let got = lanes(
        "gfx900",
        "
        $exec = S_MOV_B64 28
        %0:sgpr_32 = WAVE_REDUCE_ADD_PSEUDO_I32 $vgpr0, 0 +x
        S_ENDPGM 0, implicit %0",
    );
    assert_eq!(got, [Some(2 + 3 + 4)]);
}

#[test]
fn registers_are_indexed_by_lane_or_through_m0() {
    let got = lanes("gfx803", "
        %0:vreg_64 = V_MOV_B64_PSEUDO 30064771077 +x
        %1:vgpr_32 = V_AND_B32_e32 1, $vgpr0 +x
        %2:vgpr_32 = SI_INDIRECT_SRC_V2 %0, %1, 0, implicit-def $m0, implicit-def $exec, implicit-def $scc +x
        $m0 = S_MOV_B32 2
        V_MOVRELD_B32_e32 undef $vgpr4, %2, implicit $m0 +x
        S_ENDPGM 0, implicit $vgpr6");
    assert_eq!(got, each_lane(64, |lane| 5 + 2 * (lane % 2)));
}

#[test]
fn a_scalar_copy_of_a_vector_keeps_each_lane() {
    let got = lanes(
        "gfx900",
        "
        %0:sreg_32 = COPY $vgpr0
        S_CMP_LT_U32 %0, 10, implicit-def $scc
        %1:sreg_32 = S_CSELECT_B32 %0, 7, implicit $scc
        S_ENDPGM 0, implicit %1",
    );
    assert_eq!(got, each_lane(64, |lane| if lane < 10 { lane } else { 7 }));
}
