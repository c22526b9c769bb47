//! Each form of input gives the body of the clean file, and places lead back to the user's text.

use wavemir::report::Report;

use crate::command::{root, wavemir};
use crate::library::{input, options, session, spanned};

fn read(text: &str) -> Report {
    wavemir::run(text, &options(""))
}

fn body(text: &str) -> String {
    let mut session = session(text, "");
    let problems = session.report().problems.clone();
    session.changes(0).unwrap_or_else(|_| panic!("{problems:#?}")).after.text.clone()
}

fn each_line(text: &str, change: impl Fn(&str) -> String) -> String {
    text.lines().map(|line| change(line) + "\n").collect()
}

/// The name of each form, a word of its note, and how to make it of a clean file.
type Form = (&'static str, &'static str, fn(&str) -> String);

const WRAPPED_FORMS: [Form; 15] = [
    ("CRLF", "CRLF", |text| text.replace('\n', "\r\n")),
    ("CR", "CR", |text| text.replace('\n', "\r")),
    ("BOM", "byte order mark", |text| format!("\u{feff}{text}")),
    ("tabs", "tabs", |text| {
        text.replace("\n    ", "\n\t\t").replace("\n  ", "\n\t").replace(" = COPY ", "\t=\tCOPY\t")
    }),
    ("no-break spaces", "no-break", |text| {
        each_line(text, |line| {
            if line.contains(['"', ';']) { line.into() } else { line.replace(' ', "\u{a0}") }
        })
    }),
    ("zero-width spaces", "invisible", |text| text.replace("COPY ", "COPY \u{200b}")),
    ("colours", "colour", |text| text.replace("COPY", "\x1b[1;32mCOPY\x1b[0m")),
    ("lost indentation", "indentation", |text| each_line(text, |line| line.trim_start().into())),
    ("extra indentation", "indentation", |text| each_line(text, |line| format!("      {line}"))),
    ("all but the first line indented", "indentation", |text| {
        each_line(text, |line| format!("    {line}")).trim_start().into()
    }),
    ("fence", "fence", |text| {
        format!("I ran this:\n```sh\nllc x.mir\n```\nIt fails on:\n```llvm\n{text}```\nAny idea?")
    }),
    ("closing fence only", "fence", |text| format!("{text}```\n")),
    ("quotation", "`>`", |text| each_line(text, |line| format!("> {line}"))),
    ("added lines", "diff", |text| each_line(text, |line| format!("+{line}"))),
    ("patch", "diff", |text| {
        let hunk = each_line(text, |line| {
            if line.contains("COPY") {
                format!("-    S_NOP 0\n+{line}")
            } else {
                format!(" {line}")
            }
        });
        format!(
            "diff --git a/x.cpp b/x.cpp\n+++ b/x.cpp\n@@ -1 +1 @@\n+int x;\ndiff --git a/x.mir b/x.mir\n--- a/x.mir\n+++ b/x.mir\n@@ -1,9 +1,9 @@\n{hunk}-- \n2.47\n"
        )
    }),
];

#[test]
fn each_form_gives_the_clean_file() {
    let kernel = std::fs::read_to_string(root().join("examples/kernels/saxpy.mir")).unwrap();
    let with_every_header = read(&kernel).output.unwrap();
    for clean in [input("loop.mir"), kernel, with_every_header] {
        let expected = read(&clean);
        assert_eq!(expected.notes, [""; 0]);
        // Indentation within the IR cannot be known once it is lost.
        let unindented = |report: &Report| {
            report.output.as_deref().map(|text| each_line(text, |line| line.trim().into()))
        };
        for (name, note, make) in WRAPPED_FORMS {
            let report = read(&make(&clean));
            assert_eq!(report.problems, [], "{name}");
            assert_eq!(unindented(&report), unindented(&expected), "{name}");
            assert!(
                report.notes.iter().any(|text| text.contains(note)),
                "{name}: {:?}",
                report.notes
            );
        }
    }
}

#[test]
fn problems_and_fixes_point_into_the_text_as_given() {
    let faulty =
        input("loop.mir").replace("V_XOR_B32_e64", "V_XOR_B32_e46").replace("# RUN", "# 🌊 é");
    let bare: Form = ("bare", "", |text| text.split_once("body: |\n").unwrap().1.into());
    for (name, _, make) in WRAPPED_FORMS.into_iter().chain([bare]) {
        let text = make(&faulty);
        let report = read(&text);
        let problem = &report.problems[0];
        assert_eq!(spanned(&text, problem.span.unwrap()), "V_XOR_B32_e46", "{name}");
        let edit = &problem.fixes[0].edits[0];
        assert_eq!(
            (edit.from, edit.to),
            (problem.span.unwrap().from, problem.span.unwrap().to),
            "{name}"
        );
    }
}

#[test]
fn the_command_shows_the_line_as_given() {
    let ran = wavemir(&["-run-pass=none"], "```\n+  S_NOP 0\n+  S_NOPP 0\n```\n");
    assert_eq!(ran.status, 1);
    assert!(ran.err.contains("<stdin>:3:4") && ran.err.contains("3 | +  S_NOPP 0"), "{}", ran.err);
    assert!(ran.err.contains("note: Read the new side of a diff."));
}

#[test]
fn utf16_is_known_by_its_mark_and_named_without_one() {
    let clean = input("loop.mir");
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let bytes: Vec<_> = format!("\u{feff}{clean}").encode_utf16().flat_map(to_bytes).collect();
        assert_eq!(wavemir::decode(&bytes), clean);
        let unmarked = read(&wavemir::decode(&bytes[2..]));
        assert!(unmarked.problems[0].help.as_ref().unwrap().contains("UTF-16"));
    }
    let path = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("utf16.mir");
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    std::fs::write(&path, windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>())
        .unwrap();
    let ran = wavemir(&["-mcpu=gfx900", "-run-pass=none", path.to_str().unwrap()], "");
    assert_eq!(Some(ran.out), read(&clean).output);
    assert!(ran.err.contains("UTF-16"));
}

#[test]
fn a_bare_body_gets_a_header_and_live_ins() {
    let clean = input("loop.mir");
    let bare = clean.split_once("body: |\n").unwrap().1;
    let without = |text: &str, line: &str| {
        each_line(text, |other| if other.contains(line) { String::new() } else { other.into() })
    };
    assert_eq!(body(bare), body(&clean));
    assert_eq!(body(&without(bare, "liveins")), body(&clean));
    assert_eq!(body(&without(&without(bare, "liveins"), "bb.0:")), body(&clean));
    assert_eq!(read(&without(bare, "liveins")).notes[1], "Inferred the live-ins: $vgpr0, $vgpr1.");
}

#[test]
fn live_ins_pass_through_blocks_and_leave_out_what_is_written() {
    let text = "$vgpr0 = V_MOV_B32_e32 0, implicit $exec\nbb.1:\nS_NOP 0\nbb.2:\nS_ENDPGM 0, implicit $vgpr0_vgpr1, implicit undef $sgpr0";
    let body = body(text);
    let lists: Vec<_> =
        body.lines().filter_map(|line| line.trim().strip_prefix("liveins: ")).collect();
    assert_eq!(lists, ["$vgpr1", "$vgpr0_vgpr1", "$vgpr0_vgpr1"]);
    assert_eq!(read(text).problems, []);
}

#[test]
fn a_dump_gives_the_body_of_the_file_that_llc_dumped() {
    let (dump, clean) = (input("frame.dump"), body(&input("frame.mir")));
    assert_eq!(read(&dump).problems, []);
    assert_eq!(body(&dump), clean);
    assert_eq!(
        body(&each_line(&dump, |line| line.split_once('\t').map_or(line, |(_, rest)| rest).into())),
        clean
    );
}

#[test]
fn a_verifier_failure_is_read_and_placed_in_the_dump() {
    let dump = input("use-after-kill.dump");
    assert_eq!(body(&dump), body(&input("use-after-kill.mir")));
    assert_eq!(spanned(&dump, read(&dump).problems[0].span.unwrap()), "%0:vgpr_32");
}

#[test]
fn every_dump_of_a_real_log_verifies_and_passes_take_the_last() {
    let log = input("saxpy.log");
    for dump in log.split("# *** IR Dump").skip(1) {
        assert_eq!(read(&format!("# *** IR Dump{dump}")).problems, [], "{dump}");
    }
    assert!(body(&log).contains("S_WAITCNT"));
    assert!(wavemir::inspect(&log).is_log && !wavemir::inspect(&input("frame.dump")).is_log);
}

#[test]
fn waits_by_name_get_the_number_of_their_gpu() {
    // The numbers are what llvm-mc encodes for `s_waitcnt vmcnt(1) lgkmcnt(0)` and the like.
    let cases = [
        ("gfx600", "S_WAITCNT .Lgkmcnt_0", "S_WAITCNT 127"),
        ("gfx900", "S_WAITCNT .Lgkmcnt_0", "S_WAITCNT 49279"),
        ("gfx900", "S_WAITCNT .Vmcnt_17_Expcnt_0", "S_WAITCNT 20225"),
        ("gfx1010", "S_WAITCNT .AllOff", "S_WAITCNT 65407"),
        ("gfx1100", "S_WAITCNT_soft .Vmcnt_1_Lgkmcnt_0", "S_WAITCNT_soft 1031"),
        ("gfx1200", "S_WAIT_LOADCNT_DSCNT .Loadcnt_1_Dscnt_2", "S_WAIT_LOADCNT_DSCNT 258"),
        ("gfx1200", "S_WAITCNT_DEPCTR .VaVdst_0", "S_WAITCNT_DEPCTR 3999"),
    ];
    for (gpu, named, numbered) in cases {
        let mut options = options("");
        options.mcpu = gpu.into();
        let output = wavemir::run(named, &options).output;
        assert!(output.is_some());
        assert_eq!(output, wavemir::run(numbered, &options).output, "{named} on {gpu}");
    }
    let own_gpu = "--- |\n  define void @f() #0 { ret void }\n  attributes #0 = { \"target-cpu\"=\"gfx600\" }\n---\nname: f\nbody: |\n  bb.0:\n    S_WAITCNT .Lgkmcnt_0\n";
    assert!(body(own_gpu).contains("S_WAITCNT 127"));
    for wrong in [".Vmcnt_64", ".Vmcnt", ".Loadcnt_0"] {
        let text = format!("S_WAITCNT {wrong}");
        let problem = &read(&text).problems[0];
        assert_eq!(
            (problem.code.as_str(), spanned(&text, problem.span.unwrap()).as_str()),
            ("named-wait", wrong)
        );
    }
}

#[test]
fn other_texts_are_named_for_what_they_are() {
    let mir = |body: &str| format!("---\nname: f\nbody: |\n  bb.0:\n    {body}\n");
    let cases = [
        (
            "llvm-ir",
            "target triple = \"amdgcn-amd-amdhsa\"\ndefine void @f() {\n  ret void\n}\n".to_owned(),
        ),
        ("llvm-ir", wavemir::decode(b"BC\xc0\xde\x35\x14\0\0").into_owned()),
        ("not-text", "MZ\x02\x01\x01\0\0".to_owned()),
        ("source-code", "__kernel void f(__global int *p) {\n  *p = 1;\n}\n".to_owned()),
        ("other-target", mir("$eax = MOV32ri 1")),
        (
            "other-target",
            format!(
                "--- |\n  target triple = \"aarch64--\"\n  define void @f() {{ ret void }}\n{}",
                mir("RET undef $lr")
            ),
        ),
        ("old-syntax", "%vreg3<def> = V_MOV_B32_e32 %vreg2<kill>, %EXEC<imp-use>".to_owned()),
        ("old-syntax", mir("%vgpr0 = V_MOV_B32_e32 0, implicit %exec")),
    ];
    for (code, text) in cases {
        let report = read(&text);
        let found: Vec<_> = report.problems.iter().map(|problem| problem.code.as_str()).collect();
        assert_eq!(found, [code], "{text}");
        assert!(report.problems[0].help.as_ref().unwrap().contains(if code == "old-syntax" {
            "$vgpr0"
        } else {
            "llc -mtriple"
        }));
    }
    // Such names are fine for virtual registers, so another fault keeps its own message.
    let named = mir("%vgpr0:vgpr_32 = IMPLICIT_DEF\n    %1:vgpr_32 = COPY %vgpr0\n    S_NOPP 0");
    assert!(read(&named).problems[0].message.contains("S_NOPP"));
}

#[test]
fn the_limit_on_size_holds_in_the_library() {
    let text = "\t".repeat(33 << 20);
    assert_eq!(read(&text).problems[0].code, "limit");
    assert_eq!(wavemir::compare(&[&text, ""], &options("")).problems[0].code, "limit");
}

#[test]
fn run_lines_give_options() {
    let text = "# RUN: not --crash llc -march=amdgcn -mcpu gfx1010 -mattr=+wavefrontsize64 \\\n\
                # RUN:   -passes='require<machine-loops>,shrink-wrap' -O3 -amdgpu-s-branch-bits 5 -foo -o - %s 2>&1 | FileCheck -x %s\n\
                # RUN: opt -S %s\n; RUN: wavemir --run-pass=none -revert-fix=i1-valu %s\n";
    let lines = wavemir::inspect(text).run_lines;
    assert_eq!(lines.len(), 2);
    let first = &lines[0].options;
    assert_eq!(
        [&first.mtriple, &first.mcpu, &first.mattr],
        ["amdgcn", "gfx1010", "+wavefrontsize64"]
    );
    assert_eq!(
        (&first.passes[..], &lines[0].ignored[..]),
        (&["machine-loops".to_owned()][..], &["-foo".to_owned(), "shrink-wrap".to_owned()][..])
    );
    assert_eq!(first.flags, ["-O3", "-amdgpu-s-branch-bits=5"]);
    assert!(wavemir::commands(first).llc.contains(" -O3 -amdgpu-s-branch-bits=5 "));
    assert_eq!(
        (lines[1].options.passes.len(), &lines[1].options.revert_fixes[0][..]),
        (0, "i1-valu")
    );
}

/// Cuts and splices every form, which meets the edges of each rewriting stage.
#[test]
fn mangled_forms_never_panic() {
    let mut texts = vec![input("frame.dump"), input("saxpy.log")[..6000].to_owned()];
    texts.extend(WRAPPED_FORMS.map(|(_, _, make)| {
        make(&input("loop.mir").replace("S_MOV_B32 3", "S_MOV_B32 3\n    S_WAITCNT .Vmcnt_0"))
    }));
    let mut seed = 1u64;
    let mut below = |limit: usize| {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (seed >> 33) as usize % limit.max(1)
    };
    for round in 0..300 {
        let mut characters: Vec<_> = texts[round % texts.len()].chars().collect();
        for _ in 0..=below(4) {
            let (at, length) = (below(characters.len()), below(12));
            let inserted = [
                "", "é", "\n", "\"", "%stack.", "::", "=", ",", "```", "\n+", "bb.", "\u{1b}[",
                "\r", "🌊", "$0:[",
            ][below(15)];
            characters.splice(at..(at + length).min(characters.len()), inserted.chars());
        }
        let text: String = characters.into_iter().collect();
        let units = text.encode_utf16().count() as u32;
        let session = session(&text, "");
        assert!(
            session
                .report()
                .problems
                .iter()
                .filter_map(|problem| problem.span)
                .all(|span| span.from <= span.to && span.to <= units),
            "{text}"
        );
        session.references(below(text.len()) as u32);
        wavemir::compare(&[&text, &texts[round % texts.len()]], &options(""));
        wavemir::inspect(&text);
        let line = text.lines().nth(below(20)).unwrap_or_default();
        wavemir::hover(line, below(60) as u32, "gfx900");
        wavemir::complete(&line.chars().take(below(60)).collect::<String>(), "gfx900");
    }
}
