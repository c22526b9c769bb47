//! Functions that share the processor's cores give what they give one after the other.

use crate::command::wavemir;

/// The earlier functions are the longer ones, so they tend to finish later.
fn file(last_line: &str) -> String {
    let function = |number: usize| {
        let padding = "    S_NOP 0\n".repeat(4000 >> number);
        format!(
            "---\nname: f{number}\ntracksRegLiveness: true\nbody: |\n  bb.0:\n{padding}    {last_line}\n...\n"
        )
    };
    (0..12).map(function).collect()
}

#[test]
fn results_and_problems_keep_the_order_of_the_file() {
    let flags = ["-mcpu=gfx900", "-run-pass=si-insert-waitcnts", "-verify-machineinstrs"];
    for (last_line, status) in [("S_ENDPGM 0", 0), ("S_ENDPGM 0, implicit $vgpr7", 1)] {
        let text = file(last_line);
        let shared = wavemir(&flags, &text);
        let in_turn = wavemir(&[&flags[..], &["-why-not"]].concat(), &text);
        assert_eq!(shared.status, status, "{}", shared.err);
        assert_eq!(shared.err.matches("error[").count(), 12 * status as usize);
        assert_eq!((shared.out, shared.err), (in_turn.out, in_turn.err));
    }
}
