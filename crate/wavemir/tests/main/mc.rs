//! `wavemir mc`, as a command and as a call, and listings as input.

use crate::command::wavemir;
use wavemir::{McOptions, Options};

const GFX900: [&str; 3] = ["mc", "-triple=amdgcn", "-mcpu=gfx900"];

#[test]
fn the_command_goes_on_after_a_bad_line_and_then_fails() {
    let ran = wavemir(&GFX900, "s_nop 1\n  s_nope 2\ns_endpgm\n");
    assert_eq!((ran.status, &*ran.out), (1, "\ts_nop 1\n\ts_endpgm\n"));
    assert!(
        ran.err.starts_with("error[assembly]") && ran.err.contains("<stdin>:2:3"),
        "{}",
        ran.err
    );
    let ran = wavemir(&[&GFX900[..], &["-filetype=obj"]].concat(), "s_branch nowhere\n");
    assert_eq!((ran.status, &*ran.out), (1, ""));
}

#[test]
fn bytes_that_do_not_decode_are_a_warning() {
    let ran = wavemir(&[&GFX900[..], &["-disassemble"]].concat(), "255 255 255 255 0 0 0x81 0xbf");
    assert_eq!((ran.status, &*ran.out), (0, "\ts_endpgm\n"));
    assert!(ran.err.starts_with("warning[assembly]"), "{}", ran.err);
    assert_eq!(wavemir(&["mc", "-mcpu=gfx9000"], "").status, 2);
}

#[test]
fn the_call_gives_an_object_or_places_its_problems() {
    let (mut options, mut what) = (Options::default(), McOptions::default());
    (options.mcpu, what.object) = ("gfx1100".into(), true);
    assert!(wavemir::mc("s_endpgm", &options, &what).object.unwrap().starts_with(b"\x7fELF"));
    let refused = wavemir::mc("; é\n.byte 300", &options, &what);
    let span = refused.problems[0].span.as_ref().unwrap();
    assert_eq!((refused.object.is_none(), span.from, span.line), (true, 10, 2));
}

#[test]
fn the_audit_finds_a_wait_that_is_taken_out_of_a_listing() {
    let lines = [
        "   0x7f1000 <+0>:\tglobal_load_dword v0, v[2:3], off\n",
        "   0x7f1008 <+8>:\ts_waitcnt vmcnt(0)\n",
        "=> 0x7f100c <+12>:\tv_not_b32_e32 v1, v0\n",
        "   0x7f1010 <+16>:\ts_endpgm\n",
    ];
    assert_eq!(wavemir(&["audit", "-mcpu=gfx900"], &lines.concat()).status, 0);
    let ran = wavemir(&["audit", "-mcpu=gfx900"], &lines.concat().replace(lines[1], ""));
    assert!(ran.status == 1 && ran.err.contains("error[missing-wait]"), "{}", ran.err);
}
