//! Why a pass left an instruction alone. Each reason is put to the test by taking its cause away.

use wavemir::Session;

use crate::command::{mir_files, run_lines, wavemir};
use crate::library::session;

/// What is said of the first instruction that has these words.
fn said(session: &mut Session, words: &str) -> String {
    let after = &session.changes(1).unwrap().after;
    let inst = after.insts[after.text.lines().position(|line| line.contains(words)).unwrap()];
    session.why_not(1, inst).unwrap().join(" ")
}

/// Each case is the code, words that pick an instruction, and its reason. In the code,
/// `[cause|cure]` marks what the reason blames, and what lets the pass change that instruction.
fn check(pass: &str, frame: &str, cases: &[(&str, &str, &str)]) {
    for &(code, subject, reason) in cases {
        let text = frame.replace("CODE", code).replace("; ", "\n") + "\n";
        let (head, rest) = text.split_once('[').unwrap();
        let (choices, tail) = rest.split_once(']').unwrap();
        let (cause, cure) = choices.split_once('|').unwrap();
        let [mut stopped, mut cured] =
            [cause, cure].map(|it| session(&[head, it, tail].concat(), pass));
        for run in [&stopped, &cured] {
            assert!(!run.report().has_errors(), "{code}: {:?}", run.report().problems);
        }
        let found = said(&mut stopped, subject);
        assert!(found.contains(reason), "{code}: {found}");
        let changes = cured.changes(1).unwrap();
        let line = changes.before.text.lines().position(|line| line.contains(subject)).unwrap();
        let inst = changes.before.insts[line];
        assert!(changes.instructions.iter().any(|it| it.inst == inst), "{code}: it is not cured");
        assert!(!cured.why_not(1, inst).unwrap().join(" ").contains(reason), "{code}");
    }
}

const STRAIGHT: &str = "%v:vgpr_32 = COPY $vgpr0; %w:vgpr_32 = COPY $vgpr1; %s:sreg_32 = COPY $sgpr0; \
    %t:sreg_32 = COPY $sgpr1; %p:vreg_64 = COPY $vgpr2_vgpr3; CODE; S_ENDPGM 0, implicit %r";

#[test]
fn shrinking() {
    check(
        "si-shrink-instructions",
        STRAIGHT,
        &[
            (
                "%r:vgpr_32 = V_ADD_F32_e64 [1|0], %v, 0, %w, 0, 0, implicit $mode, implicit $exec",
                "V_ADD",
                "no room for its modifiers",
            ),
            (
                "%r:vgpr_32 = V_LSHLREV_B32_e64 %v, [%s|%w], implicit $exec",
                "V_LSHL",
                "must be a VGPR",
            ),
            (
                "[%m:sreg_64|$vcc] = V_CMP_EQ_U32_e64 %v, %w, implicit $exec; %r:vgpr_32 = COPY %v",
                "V_CMP",
                "lane masks in VCC",
            ),
            (
                "S_CMP_LT_I32 %s, [70000|7000], implicit-def $scc; %r:vgpr_32 = COPY %v",
                "S_CMP",
                "does not fit the 16 bits",
            ),
            (
                "$sgpr5 = S_AND_B32 $sgpr5, -257, implicit-def [|dead ]$scc; %r:vgpr_32 = COPY %v",
                "S_AND",
                "not marked `dead`",
            ),
        ],
    );
}

#[test]
fn folding() {
    check(
        "si-fold-operands",
        STRAIGHT,
        &[
            (
                "%k:sreg_32 = S_MOV_B32 [1000|10]; %r:vgpr_32 = V_BFE_U32_e64 %v, %k, %w, implicit $exec",
                "V_BFE",
                "S_MOV_B32 (line 9) is not folded into it: the value would be a literal",
            ),
            (
                "%c:vgpr_32 = COPY %s; %r:vgpr_32 = V_BFE_U32_e64 %c, [%t|%v], %w, implicit $exec",
                "V_BFE",
                "than the constant bus carries",
            ),
            (
                "%c:vgpr_32 = V_MOV_B32_e32 %v, implicit $exec; [$exec|$vcc] = S_MOV_B64 1; %r:vgpr_32 = V_NOT_B32_e32 %c, implicit $exec",
                "V_NOT",
                "EXEC is not known to be the same",
            ),
        ],
    );
}

#[test]
fn merging_accesses() {
    let frame = STRAIGHT.replace("CODE", "%r:vgpr_32 = GLOBAL_LOAD_DWORD %p, 0, 0, implicit $exec :: (load (s32), addrspace 1); CODE");
    let second = |operands: &str, kind: &str| {
        format!(
            "%q:vgpr_32 = GLOBAL_LOAD_DWORD {operands}, implicit $exec :: ({kind}load (s32), addrspace 1)"
        )
    };
    let other_base = format!("%o:vreg_64 = COPY $vgpr4_vgpr5; {}", second("[%o|%p], 4, 0", ""));
    let store =
        "GLOBAL_STORE_DWORD %p, %v, [4|64], 0, implicit $exec :: (store (s32), addrspace 1)";
    check(
        "si-load-store-opt",
        &frame,
        &[
            (&second("%p, [8|4], 0", ""), "%r:", "does not start just where the other ends"),
            (&second("%p, 4, [1|0]", ""), "%q:", "differ in cache policy"),
            (&second("%p, 4, 0", "[volatile |]"), "%q:", "it is volatile"),
            (&other_base, "%r:", "has the same base"),
            (
                &format!("{store}; {}", second("%p, 4, 0", "")),
                "%q:",
                "GLOBAL_STORE_DWORD (line 10), which may touch the same memory",
            ),
        ],
    );
}

#[test]
fn selecting_parts() {
    check(
        "si-peephole-sdwa",
        STRAIGHT,
        &[
            (
                "%h:vgpr_32 = V_LSHRREV_B32_e64 16, %v, implicit $exec; %r:vgpr_32 = V_MUL_[LO_U32|HI_U32_U24]_e64 %h, %w, implicit $exec",
                "V_MUL",
                "has no SDWA form",
            ),
            (
                "%x:vgpr_32 = V_NOT_B32_e32 %v, implicit $exec; %r:vgpr_32 = V_LSHLREV_B32_e64 [15|16], %x, implicit $exec",
                "V_LSHL",
                "exactly one byte or one half",
            ),
            (
                "%x:vgpr_32 = V_NOT_B32_e32 %v, implicit $exec; %r:vgpr_32 = V_LSHLREV_B32_e64 16, %x, implicit $exec; S_NOP 0, implicit [%x|%v]",
                "V_LSHL",
                "that it alone reads",
            ),
        ],
    );
}

#[test]
fn fetching_from_other_lanes() {
    let frame = STRAIGHT.replace(
        "CODE",
        "%u:vgpr_32 = IMPLICIT_DEF; %d:vgpr_32 = V_MOV_B32_dpp %u, %v, 1, 15, CODE",
    );
    check(
        "gcn-dpp-combine",
        &frame,
        &[
            (
                "[14|15], 1, implicit $exec; %r:vgpr_32 = V_NOT_B32_e32 %d, implicit $exec",
                "_dpp",
                "may skip lanes",
            ),
            (
                "15, 1, implicit $exec; %r:vgpr_32 = V_XOR_B32_e32 %d, [%d|%w], implicit $exec",
                "V_XOR",
                "reads the moved value twice",
            ),
            (
                "15, 1, implicit $exec; [$exec|$vcc] = S_MOV_B64 1; %r:vgpr_32 = V_NOT_B32_e32 %d, implicit $exec",
                "_dpp",
                "S_MOV_B64 (line 11) writes EXEC",
            ),
        ],
    );
}

#[test]
fn hoisting() {
    let frame = "bb.0:; %v:vgpr_32 = COPY $vgpr0; %p:vreg_64 = COPY $vgpr2_vgpr3; bb.1:; \
        %i:vgpr_32 = PHI %v, %bb.0, %n, %bb.1; CODE; %n:vgpr_32 = V_XOR_B32_e32 %r, %i, implicit $exec; \
        S_CBRANCH_SCC1 %bb.1, implicit undef $scc; bb.2:; S_ENDPGM 0";
    check(
        "early-machinelicm",
        frame,
        &[
            (
                "%r:vgpr_32 = V_NOT_B32_e32 [%i|%v], implicit $exec",
                "V_NOT",
                "reads the result of PHI",
            ),
            (
                "%r:vgpr_32 = [|nofpexcept ]V_ADD_F32_e32 %v, %v, implicit $mode, implicit $exec",
                "V_ADD",
                "floating-point exception",
            ),
            (
                "%r:vgpr_32 = GLOBAL_LOAD_DWORD %p, 0, 0, implicit $exec :: (load (s32), addrspace 1); \
          [GLOBAL_STORE_DWORD %p, %i, 0, 0, implicit $exec|KILL %i]",
                "_LOAD",
                "may write memory",
            ),
            (
                "%r:sreg_32 = S_ADD_I32 1, 2, implicit-def [|dead ]$scc",
                "S_ADD",
                "not marked `dead`",
            ),
        ],
    );
}

#[test]
fn sinking() {
    let frame =
        "bb.0:; %v:vgpr_32 = COPY $vgpr0; %r:vgpr_32 = V_NOT_B32_e32 %v, implicit $exec; CODE";
    let fork = "S_CBRANCH_SCC1 %bb.2, implicit undef $scc; bb.1:; S_ENDPGM 0, implicit %r; bb.2:; S_ENDPGM 0";
    check(
        "machine-sink",
        frame,
        &[
            (
                &format!("S_NOP 0, implicit [%r|%v]; {fork}"),
                "V_NOT",
                "S_NOP (line 7) reads its result in this block",
            ),
            (
                &format!("S_NOP 0; {fork}, implicit [%r|%v]"),
                "V_NOT",
                "on every path to its readers",
            ),
        ],
    );
}

#[test]
fn an_instruction_that_sank_is_not_said_to_be_left_alone() {
    let code = "bb.0:; %r:vgpr_32 = V_NOT_B32_e32 7, implicit $exec; \
        S_CBRANCH_SCC1 %bb.2, implicit undef $scc; bb.1:; S_ENDPGM 0, implicit %r; bb.2:; S_ENDPGM 0; ";
    let code = code.replace("; ", "\n");
    assert_eq!(said(&mut session(&code, "machine-sink"), "V_NOT"), "");
}

#[test]
fn a_pass_that_looked_at_nothing_says_so() {
    let code = "%0:vgpr_32 = V_NOT_B32_e32 $vgpr0, implicit $exec\nS_ENDPGM 0, implicit %0\n";
    assert!(
        said(&mut session(code, "early-machinelicm"), "V_NOT").contains("instructions in loops")
    );
    assert_eq!(said(&mut session(code, "livevars"), "V_NOT"), "");
    let ran = wavemir(&["-mcpu=gfx1100", "-run-pass=si-peephole-sdwa", "-why-not"], code);
    assert!(ran.err.contains("The pass does nothing: this GPU has no SDWA."), "{}", ran.err);
}

#[test]
fn asking_changes_no_output_and_leaves_no_blank() {
    let mut sentences = 0;
    for folder in ["merging", "motion", "shrink", "si-fold-operands"] {
        for path in mir_files(&format!("tests/files/{folder}")) {
            let text = std::fs::read_to_string(&path).unwrap();
            for flags in run_lines(&text).into_iter().filter(|it| !it.contains(&"-check-passes")) {
                let asked = wavemir(&[&flags[..], &["-why-not"]].concat(), &text);
                assert_eq!(asked.out, wavemir(&flags, &text).out, "{}", path.display());
                assert!(!asked.err.contains("{related}"), "{}", asked.err);
                sentences += asked.err.matches("\n      It").count();
            }
        }
    }
    assert!(sentences > 100, "only {sentences}");
}

#[test]
fn the_scheduler_tells_its_effect_on_pressure_and_waves() {
    // All are made before any is read, and the scheduler can put each beside its reader.
    let made = (0..30).map(|n| format!("%m{n}:vgpr_32 = V_MOV_B32_e32 {n}, implicit $exec\n"));
    let read = (0..30)
        .map(|n| format!("%s{}:vgpr_32 = V_XOR_B32_e32 %m{n}, %s{n}, implicit $exec\n", n + 1));
    let code: String = made.chain(read).collect();
    let text = format!("%s0:vgpr_32 = COPY $vgpr0\n{code}S_ENDPGM 0, implicit %s30\n");
    let mut session = session(&text, "machine-scheduler");
    let [before, after] =
        [0, 1].map(|it| *session.liveness(it).unwrap().vgprs.iter().max().unwrap());
    assert!(after < before);
    let remarks = session.summary(1).unwrap();
    assert_eq!(
        remarks[0].text,
        format!("The peak of live vector registers falls from {before} to {after}.")
    );
    assert!(remarks[0].inst.is_some());
    assert!(remarks[2].text.contains("rises from 8 to 10 waves"), "{}", remarks[2].text);
}
