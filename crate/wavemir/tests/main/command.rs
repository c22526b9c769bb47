//! Runs the built command.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Runs from the project's root, with `input` on standard input.
pub fn wavemir(args: &[&str], input: &str) -> Ran {
    let mut child = Command::new(env!("CARGO_BIN_EXE_wavemir"))
        .args(args)
        .current_dir(root())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // It may exit on wrong usage before reading.
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    let output = child.wait_with_output().unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let status = output.status.code().unwrap_or_else(|| panic!("{args:?} was killed"));
    Ran { status, out: text(&output.stdout), err: text(&output.stderr) }
}

/// Every `.mir` file below a folder of the project.
pub fn mir_files(folder: &str) -> Vec<PathBuf> {
    let (mut found, mut folders) = (Vec::new(), vec![root().join(folder)]);
    while let Some(folder) = folders.pop() {
        for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else if path.extension().is_some_and(|extension| extension == "mir") {
                found.push(path);
            }
        }
    }
    found.sort();
    assert!(!found.is_empty());
    found
}

/// The flags of each `# RUN:` line, without the program, the input and the output.
pub fn run_lines(text: &str) -> Vec<Vec<&str>> {
    let commands = text.lines().filter_map(|line| line.strip_prefix("# RUN:"));
    let flags = commands.map(|line| line.split('|').next().unwrap().split_whitespace().skip(1));
    flags.map(|words| words.filter(|word| !["%s", "-o", "-"].contains(word)).collect()).collect()
}
