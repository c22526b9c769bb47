//! Runs each `# RUN:` line under tests/files, and compares the result with the snapshot beside it.
//!
//! A line that starts with `llc` says that llc gives the same: `./x conform files` checks that.

use crate::command::{mir_files, run_lines, wavemir};

/// Of MIR, only each function's name and body.
fn without_headers(output: &str) -> String {
    let mut in_header = false;
    let kept = output.lines().filter(|line| {
        let was_in_header = in_header;
        in_header = line.starts_with("---") || in_header && !line.starts_with("body:");
        !was_in_header && !in_header && *line != "..." || line.starts_with("name:")
    });
    kept.flat_map(|line| [line.trim_end(), "\n"]).collect()
}

#[test]
fn files_give_their_snapshots() {
    for path in mir_files("tests/files") {
        let text = std::fs::read_to_string(&path).unwrap();
        let mut shown = String::new();
        for flags in run_lines(&text) {
            let ran = wavemir(&flags, &text);
            assert!((0..=2).contains(&ran.status), "{}: {}", path.display(), ran.err);
            let out =
                if text.contains("# SHOW: header") { ran.out } else { without_headers(&ran.out) };
            shown +=
                &format!("$ wavemir {}\n{out}{}exit {}\n\n", flags.join(" "), ran.err, ran.status);
        }
        assert!(!shown.is_empty(), "{} has no RUN line", path.display());
        insta::with_settings!({
            snapshot_path => path.parent().unwrap(),
            prepend_module_to_snapshot => false,
            omit_expression => true,
        }, { insta::assert_snapshot!(path.file_stem().unwrap().to_str().unwrap(), shown) });
    }
}
