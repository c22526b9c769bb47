//! `si-split-smrd` and `si-smrd-to-valu`, on each generation's offsets.

use crate::command::wavemir;

/// Each GPU with the bytes in a unit of its immediate offset, and the greatest offset.
const GPUS: [(&str, i64, i64); 7] = [
    ("gfx600", 4, 255),
    ("gfx700", 4, 255),
    ("gfx803", 1, 0xfffff),
    ("gfx900", 1, 0xfffff),
    ("gfx90a", 1, 0xfffff),
    ("gfx1030", 1, 0xfffff),
    ("gfx1200", 1, 0x7fffff),
];

/// The forms of a load with a half of this many bytes: a suffix, the offset operands, and
/// whether the high half's immediate fits.
fn forms(
    gpu: &str,
    unit: i64,
    greatest: i64,
    half_bytes: i64,
) -> Vec<(&'static str, String, bool)> {
    let (step, word) = (half_bytes / unit, 4 / unit);
    let last = greatest / word * word;
    let mut offsets = vec![0, last - step, last - step + word, last];
    let has_both = gpu.starts_with("gfx9") || gpu.len() == 7;
    offsets.extend(if has_both { vec![-greatest - 1, -step] } else { vec![] });
    let mut forms = Vec::new();
    for offset in offsets {
        let fits = offset + step <= greatest;
        forms.push(("IMM", offset.to_string(), fits));
        forms.extend(has_both.then(|| ("SGPR_IMM", format!("KILL%offset, {offset}"), fits)));
    }
    forms.extend((gpu != "gfx1200").then(|| ("SGPR", "KILL%offset".into(), false)));
    forms.extend((gpu == "gfx700").then(|| ("IMM_ci", "4096".into(), true)));
    forms
}

fn function(name: &str, load: &str, wide_base: bool, live_scc: bool) -> String {
    let base = if wide_base {
        "sgpr_128 = COPY $sgpr4_sgpr5_sgpr6_sgpr7"
    } else {
        "sreg_64 = COPY $sgpr4_sgpr5"
    };
    let scc = if live_scc { ", implicit $scc" } else { "" };
    format!(
        "---\nname: {name}\ntracksRegLiveness: true\nbody: |\n  bb.0:
    liveins: $sgpr4_sgpr5_sgpr6_sgpr7, $sgpr8
    %base:{base}
    %offset:sreg_32 = S_AND_B32 $sgpr8, 1020, implicit-def dead $scc
    S_CMP_LT_U32 $sgpr8, 100, implicit-def $scc
    {load}
    S_ENDPGM 0, implicit %words{scc}\n...\n"
    )
}

/// Runs a pass under the verifier and the simulator, and returns each function's body.
#[track_caller]
fn checked(gpu: &str, pass: &str, functions: &[String]) -> Vec<String> {
    let ran = wavemir(
        &["-mcpu", gpu, "-run-pass", pass, "-verify-machineinstrs", "-check-passes"],
        &functions.concat(),
    );
    assert!(ran.status == 0 && !ran.err.contains("undecided"), "{gpu}: {}", ran.err);
    let bodies: Vec<String> = ran
        .out
        .split("\nbody:")
        .skip(1)
        .map(|body| body.split("\n...").next().unwrap().into())
        .collect();
    assert_eq!(bodies.len(), functions.len());
    bodies
}

#[test]
fn loads_split_at_every_offset_boundary() {
    for (gpu, unit, greatest) in GPUS {
        let (mut functions, mut cases) = (Vec::new(), Vec::new());
        for dwords in [8, 16] {
            for (suffix, offset, fits) in forms(gpu, unit, greatest, 2 * dwords) {
                for [kills, wide_base, live_scc] in
                    (0..8).map(|bits| [1, 2, 4].map(|bit| bits & bit != 0))
                {
                    let base = if wide_base { "KILL%base.sub2_sub3" } else { "KILL%base" };
                    let load = format!(
                        "%words:sgpr_{0} = S_LOAD_DWORDX{dwords}_{suffix} {base}, {offset}, 0 :: (load (s{0}), addrspace 4)",
                        32 * dwords
                    );
                    let load = load.replace("KILL", if kills { "killed " } else { "" });
                    functions.push(function(
                        &format!("f{}", functions.len()),
                        &load,
                        wide_base,
                        live_scc,
                    ));
                    cases.push((
                        dwords,
                        suffix.starts_with("SGPR"),
                        fits,
                        kills,
                        wide_base,
                        live_scc,
                    ));
                }
            }
        }
        for (body, (dwords, has_register, fits, kills, wide_base, live_scc)) in
            checked(gpu, "si-split-smrd", &functions).iter().zip(cases)
        {
            let lines = |opcode: &str| {
                body.lines().filter(|line| line.contains(opcode)).collect::<Vec<_>>()
            };
            let [low, high] = lines(&format!("S_LOAD_DWORDX{}_", dwords / 2))[..] else {
                panic!("{body}")
            };
            assert!(!low.contains("killed"), "{body}");
            assert_eq!(high.contains("killed %base"), kills, "{body}");
            assert!(
                [low, high].iter().all(|half| half.contains("%base.sub2_sub3") == wide_base),
                "{body}"
            );
            assert!(
                high.contains(&format!("(s{}) from unknown-address + {}", 16 * dwords, 2 * dwords)),
                "{body}"
            );
            assert_eq!(lines("S_MOV_B32").len(), usize::from(!fits && !has_register), "{body}");
            assert_eq!(lines("S_ADD_I32").len(), usize::from(!fits && has_register), "{body}");
            assert_eq!(
                lines("S_ADD_I32 killed %offset").len(),
                usize::from(!fits && has_register && kills),
                "{body}"
            );
            assert_eq!(
                lines("S_CSELECT_B32").len(),
                usize::from(!fits && has_register && live_scc),
                "{body}"
            );
        }
    }
}

#[test]
fn loads_from_a_vector_become_vector_loads_in_every_form() {
    for (gpu, unit, greatest) in GPUS {
        let mut functions = Vec::new();
        for (size, class) in [
            ("", "sreg_32_xm0_xexec"),
            ("X2", "sreg_64_xexec"),
            ("X4", "sgpr_128"),
            ("X8", "sgpr_256"),
            ("X16", "sgpr_512"),
        ] {
            for (suffix, offset, _) in forms(gpu, unit, greatest, 16) {
                let load = format!(
                    "%from:sreg_64 = COPY $vgpr0_vgpr1\n    %words:{class} = S_LOAD_DWORD{size}_{suffix} killed %from, {offset}, 0"
                );
                let text = function(
                    &format!("f{}", functions.len()),
                    &load.replace("KILL", "killed "),
                    false,
                    true,
                );
                functions.push(text.replace("liveins:", "liveins: $vgpr0_vgpr1,"));
            }
        }
        let unit = match gpu {
            "gfx600" | "gfx700" => "_ADDR64",
            "gfx803" => "FLAT_LOAD",
            _ => "GLOBAL_LOAD",
        };
        for body in checked(gpu, "si-smrd-to-valu", &functions) {
            assert!(body.contains(unit) && !body.contains("S_LOAD"), "{body}");
        }
    }
}

#[test]
fn each_lane_loads_its_own_words() {
    let kernel = "---\nname: k\ntracksRegLiveness: true\nmachineFunctionInfo:\n  isEntryFunction: true\nbody: |\n  bb.0:
    liveins: $vgpr0, $sgpr4_sgpr5
    %in:sreg_64_xexec = S_LOAD_DWORDX2_IMM $sgpr4_sgpr5, 0, 0
    %step:vgpr_32 = V_LSHLREV_B32_e32 2, $vgpr0, implicit $exec
    %zero:vgpr_32 = V_MOV_B32_e32 0, implicit $exec
    %wide:vreg_64 = REG_SEQUENCE %step, %subreg.sub0, %zero, %subreg.sub1
    %own:vreg_64 = V_ADD_U64_PSEUDO %in, %wide, implicit-def dead $vcc, implicit $exec
    %base:sreg_64 = COPY %own
    %words:sgpr_512 = S_LOAD_DWORDX16_IMM killed %base, 0, 0
    %sum:sreg_32 = S_ADD_I32 %words.sub1, %words.sub15, implicit-def dead $scc
    S_ENDPGM 0, implicit %sum\n...\n";
    let launch = crate::simulator::launch_file(
        "lanes",
        &format!(r#"{{"args": [{{"buffer": {:?}}}]}}"#, Vec::from_iter(0..80)),
    );
    for gpu in ["gfx600", "gfx700", "gfx803", "gfx900"] {
        let target = ["-mtriple=amdgcn-amd-amdhsa", "-mcpu", gpu];
        let moved = wavemir(
            &[
                &target[..],
                &["-run-pass=si-smrd-to-valu,si-fix-sgpr-copies", "-verify-machineinstrs"],
            ]
            .concat(),
            kernel,
        );
        assert!(!moved.out.contains("READFIRSTLANE"), "{}", moved.out);
        let ran = wavemir(&[&["run", "--launch", &launch], &target[..]].concat(), &moved.out);
        let sums =
            format!("{:?}", Vec::from_iter((0..64).map(|lane| 2 * lane + 16))).replace(' ', "");
        assert!(ran.out.contains(&sums), "{gpu}: {}{}{}", moved.err, ran.err, ran.out);
    }
}
