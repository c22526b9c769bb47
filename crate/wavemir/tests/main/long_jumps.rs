//! A long jump for which no pair of SGPRs is free changes no register, in any lane.

use crate::command::wavemir;

/// It turns lane 0 off for the jump, and returns every register that it may overwrite.
fn crowded(is_kernel: bool, vgprs: u32, is_wave32: bool) -> String {
    let sgprs = (4..if is_wave32 { 106 } else { 102 }).filter(|n| !(30..34).contains(n));
    let sgprs = (0..4).filter(|_| is_kernel).chain((30..34).filter(|_| is_kernel)).chain(sgprs);
    let halves = ["$vcc_lo".to_string(), "$vcc_hi".to_string()];
    let sgprs: Vec<String> = sgprs.map(|n| format!("$sgpr{n}")).chain(halves).collect();
    let vgprs: Vec<String> = (0..vgprs).map(|n| format!("$vgpr{n}")).collect();
    let set_exec = if is_wave32 { "$exec_lo = S_MOV_B32" } else { "$exec = S_MOV_B64" };
    let sets = sgprs.iter().zip(1000..).map(|(reg, n)| format!("    {reg} = S_MOV_B32 {n}\n"));
    let (header, end) = match is_kernel {
        true => ("isEntryFunction: true", "S_ENDPGM 0,"),
        false => (
            "stackPtrOffsetReg: '$sgpr32', scratchRSrcReg: '$sgpr0_sgpr1_sgpr2_sgpr3'",
            "SI_RETURN",
        ),
    };
    let all = [&sgprs[..], &vgprs[..]].concat();
    format!(
        "---\nname: crowded\ntracksRegLiveness: true\nmachineFunctionInfo: {{ {header} }}\nbody: |
  bb.0:\n    liveins: {}\n{}    {set_exec} 42\n    S_BRANCH %bb.2
  bb.1:\n    liveins: {live}\n{}
  bb.2:\n    liveins: {live}\n    {set_exec} -1\n    {end} implicit {}\n...\n",
        vgprs.join(", "),
        sets.collect::<String>(),
        "    S_NOP 0\n".repeat(200),
        all.join(", implicit "),
        live = all.join(", "),
    )
}

#[test]
fn a_borrowed_pair_comes_back_and_needs_no_further_wait() {
    for gpu in ["gfx600", "gfx900", "gfx90a", "gfx942", "gfx1010", "gfx1100", "gfx1200"] {
        for (is_kernel, vgprs) in [(true, 2), (false, 2), (false, 64)] {
            let (mcpu, text) = (format!("-mcpu={gpu}"), crowded(is_kernel, vgprs, gpu.len() == 7));
            let before = wavemir(&[&mcpu, "-run-pass=si-insert-waitcnts"], &text).out;
            let pass = ["-run-pass=branch-relaxation", "-amdgpu-s-branch-bits=8"];
            let relaxed = wavemir(&[&mcpu, pass[0], pass[1], "-verify-machineinstrs"], &before);
            assert_eq!(relaxed.status, 0, "{gpu}: {}", relaxed.err);
            assert!(relaxed.out.contains("V_WRITELANE_B32"), "{gpu}: {}", relaxed.out);
            assert_eq!(relaxed.out.contains("_STORE_DWORD"), !is_kernel, "{gpu}");
            let [old, new] = [&before, &relaxed.out].map(|text| wavemir(&["run", &mcpu], text));
            assert!(old.out.contains("returned"), "{gpu}: {}", old.err);
            assert_eq!((new.status, &new.out), (0, &old.out), "{gpu}: {}", new.err);
            let audit = wavemir(&["audit", &mcpu], &relaxed.out);
            assert_eq!(audit.status, 0, "{gpu}: {}", audit.err);
        }
    }
}
