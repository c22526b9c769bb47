//! The flags of llc that take passes out of the pipeline, that change nothing, or that we lack.

use crate::command::wavemir;

const CODE: &str = "%0:vgpr_32 = V_MOV_B32_e32 1, implicit $exec\nS_ENDPGM 0\n";

fn pipeline(flags: &[&str]) -> Vec<String> {
    let line = format!("# RUN: llc {} %s", flags.join(" "));
    let read = wavemir::inspect(&line).run_lines.remove(0);
    assert_eq!(read.ignored, [""; 0]);
    read.options.passes
}

#[test]
fn a_disabling_flag_takes_its_pass_out_of_the_pipeline() {
    let all = pipeline(&[]);
    for (flag, pass) in [
        ("-disable-early-taildup", "early-tailduplication"),
        ("-disable-machine-licm", "early-machinelicm"),
        ("-disable-postra-machine-licm", "machinelicm"),
        ("-disable-copyprop", "machine-cp"),
        ("-disable-post-ra", "postmisched"),
    ] {
        let others = Vec::from_iter(all.iter().filter(|name| *name != pass).cloned());
        assert!(others.len() < all.len());
        assert_eq!(pipeline(&[flag]), others, "{flag}");
        assert_eq!(pipeline(&[&format!("{flag}=0")]), all, "{flag}");
    }
}

#[test]
fn the_last_removal_of_dead_code_has_its_own_switch() {
    let runs = |flags| pipeline(flags).iter().filter(|name| *name == "dead-mi-elimination").count();
    assert_eq!(runs(&[]), 4);
    assert_eq!(runs(&["-disable-machine-dce"]), 1);
    assert_eq!(runs(&["-amdgpu-dce-in-ra=0"]), 3);
}

#[test]
fn a_named_pass_runs_though_it_is_disabled() {
    let ran = wavemir(&["-run-pass=dead-mi-elimination", "-disable-machine-dce"], CODE);
    assert!(ran.out.contains("S_ENDPGM") && !ran.out.contains("V_MOV_B32"), "{}", ran.err);
}

#[test]
fn a_flag_that_cannot_change_the_result_is_accepted() {
    let flags = ["-asm-verbose=0", "--disable-cgp", "-global-isel=false", "-schedmodel"];
    let ran = wavemir(&flags, CODE);
    assert_eq!((ran.status, ran.out), (0, wavemir(&[], CODE).out), "{}", ran.err);
    assert_eq!(pipeline(&flags), pipeline(&[]));
}

#[test]
fn a_flag_that_we_lack_is_told_from_a_typing_mistake() {
    for (flag, words) in [
        ("-amdgpu-loop-prefetch", "llc has the flag `-amdgpu-loop-prefetch`, but wavemir lacks it"),
        ("--misched=ilpmax", "llc has the flag `-misched`, but"),
        ("-global-isel", "llc has the flag `-global-isel=1`, but"),
        ("-asm-verbose=loud", "takes 0 or 1"),
        ("-disable-machine-snik", "a similar argument exists: '--disable-machine-sink'"),
    ] {
        let ran = wavemir(&[flag], CODE);
        assert!(ran.status == 2 && ran.err.contains(words), "{flag}: {}", ran.err);
    }
}

#[test]
fn the_point_after_a_pass_lies_after_those_that_llc_attaches_to_it() {
    let alone = |pass: &str, level| {
        pipeline(&[level, &format!("-start-before={pass}"), &format!("-stop-after={pass}")])
    };
    assert_eq!(
        alone("phi-node-elimination", "-O2"),
        ["phi-node-elimination", "si-lower-control-flow"]
    );
    assert_eq!(alone("twoaddressinstruction", "-O2"), ["twoaddressinstruction"]);
    assert_eq!(alone("twoaddressinstruction", "-O0"), ["twoaddressinstruction", "si-wqm"]);
    assert_eq!(alone("machine-scheduler", "-O2").last().unwrap(), "si-form-memory-clauses");
    assert_eq!(pipeline(&["-start-after=detect-dead-lanes"])[0], "init-undef");
}
