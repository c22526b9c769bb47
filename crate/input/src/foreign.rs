//! Recognises text that is not AMDGPU MIR of today, to read it as assembly or to say what it is.

use std::ops::Range;

use wavemir_mc::assemble::is_listing;
use wavemir_mir::Code;
use wavemir_mir::line::{self, offset_in};

pub struct Foreign {
    pub code: Code,
    pub message: String,
    pub help: String,
    pub span: Range<usize>,
}

const MAKE_MIR: &str = "-mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -stop-before=si-fix-sgpr-copies";

/// Asked only of text that failed to parse, so a guess can never turn good input away.
pub fn recognise(text: &str) -> Option<Foreign> {
    let found = |line: &str, code, message: &str, help: String| {
        let start = offset_in(text, line);
        Some(Foreign { code, message: message.to_owned(), help, span: start..start + line.len() })
    };
    let from_ir = format!("make MIR from LLVM IR with: llc {MAKE_MIR} input.ll -o input.mir");
    if text.starts_with("BC\u{fffd}") {
        return found(
            &text[..2],
            Code::LlvmIr,
            "this is LLVM bitcode, not MIR",
            from_ir.replace(".ll", ".bc"),
        );
    }
    if text.contains('\0') {
        let (message, help) = match text.starts_with("\x7fELF") {
            true => ("this is an object file that was read as text", "open the file itself".into()),
            false => (
                "this is a binary file, and no code object",
                format!("if it is text in UTF-16, save it as UTF-8. Or {from_ir}"),
            ),
        };
        return found(&text[..0], Code::NotText, message, help);
    }
    let lines = || text.lines().map(str::trim).filter(|line| !line.starts_with([';', '#']));
    let has_body = text.contains("# Machine code for function")
        || lines().any(|line| line.starts_with("body:"));
    if let Some(line) = lines().find(|line| is_old_syntax(line)) {
        let help = "write `killed %3` for `%vreg3<kill>`, `$vgpr0` for `%vgpr0` and `%bb.1` for `<BB#1>`, \
                    or print the function again with LLVM 22";
        return found(
            line,
            Code::OldSyntax,
            "this is the MIR syntax of LLVM 6 or earlier",
            help.to_owned(),
        );
    }
    if let Some((line, target)) = lines().find_map(|line| Some((line, other_target(line)?)))
        && (has_body || !line.starts_with("target triple"))
    {
        let message =
            format!("this is MIR for {target}, and wavemir reads only AMDGPU (amdgcn) MIR");
        return found(line, Code::OtherTarget, &message, from_ir);
    }
    if has_body {
        return None;
    }
    if let Some(line) =
        lines().find(|line| line.starts_with("define ") || line.starts_with("target triple"))
    {
        return found(line, Code::LlvmIr, "this is LLVM IR, not MIR", from_ir);
    }
    let line = lines().find(|line| is_source_code(line))?;
    let help = format!(
        "make assembly with `clang -target amdgcn-amd-amdhsa -nogpulib -O2 -S`. \
         With `-emit-llvm` too it gives LLVM IR, and then {from_ir}"
    );
    found(line, Code::SourceCode, "this is source code, not MIR or assembly", help)
}

/// Whether a text is assembly, a listing or hex. MIR writes no opcode in lower case.
pub fn is_assembly(text: &str) -> bool {
    let is_other = |line: &str| {
        ["body:", "bb.", "# Machine code for", "define ", "target triple"]
            .iter()
            .any(|it| line.starts_with(it))
            || is_source_code(line)
            || line.split(';').next().is_some_and(has_register_of_mir)
    };
    let lines = || text.lines().map(str::trim_start);
    !lines().any(is_other)
        && !text.contains('\0')
        && (lines().any(is_statement) || is_listing(text))
}

/// A numbered line of MIR would otherwise pass for one of a listing.
fn has_register_of_mir(code: &str) -> bool {
    ["$vgpr", "$sgpr", "$exec", ":vgpr_", ":sreg_"].iter().any(|name| code.contains(name))
}

fn is_old_syntax(line: &str) -> bool {
    let is_physical = |word: &str| {
        let name = word.trim_end_matches(',').to_ascii_lowercase();
        name == "%exec"
            || name == "%scc"
            || name == "%vcc"
            || name
                .strip_prefix("%vgpr")
                .or(name.strip_prefix("%sgpr"))
                .is_some_and(|rest| line::digits(rest) > 0)
    };
    // `%vgpr0` and `%vreg3` are fine names for virtual registers today, so the place decides.
    let words: Vec<_> = line.split_ascii_whitespace().take(64).collect();
    ["<kill>", "<def>", "<imp-use", "<imp-def", "<def,", "<undef>", "BB#"]
        .iter()
        .any(|mark| line.contains(mark))
        || words.windows(2).any(|pair| {
            (matches!(pair[0], "liveins:" | "implicit" | "implicit-def")
                && is_physical(pair[1])
                && (pair[0] == "liveins:" || !pair[1].contains("gpr")))
                || (is_physical(pair[0]) && !pair[0].contains([':', '.']) && pair[1] == "=")
        })
}

fn other_target(line: &str) -> Option<String> {
    if let Some(triple) = line.strip_prefix("target triple") {
        let architecture = triple.trim_start_matches([' ', '=', '"']).split(['-', '"']).next()?;
        return (!architecture.is_empty() && !architecture.starts_with("amd"))
            .then(|| architecture.to_owned());
    }
    const SIGNS: [(&str, &[&str]); 7] = [
        ("x86", &["$eax", "$rax", "$edi", "$rdi", "$eflags", "$xmm0", ":gr32", ":gr64"]),
        ("AArch64", &["$w0", "$nzcv", "$xzr", "$wzr", ":gpr32", ":gpr64", "RET_ReallyLR"]),
        ("RISC-V", &["PseudoRET", "$x10"]),
        ("ARM", &["$cpsr", "BX_RET", ":rgpr", ":tgpr"]),
        ("PowerPC", &["BLR8", ":g8rc", ":gprc"]),
        ("NVPTX", &[":int32regs", ":int64regs"]),
        ("R600", &[":r600_reg", "$t0_x"]),
    ];
    SIGNS
        .iter()
        .find(|(_, signs)| signs.iter().any(|sign| line.contains(sign)))
        .map(|(name, _)| (*name).to_owned())
}

fn is_source_code(line: &str) -> bool {
    ["__kernel ", "kernel void", "__global__ ", "void ", "int main"]
        .iter()
        .any(|start| line.starts_with(start))
}

fn is_statement(line: &str) -> bool {
    const STARTS: [&str; 15] = [
        "s_", "v_", "ds_", "buffer_", "tbuffer_", "global_", "flat_", "scratch_", "image_", "exp ",
        "export ", ".amdgcn_", ".amdhsa_", ".text", ".long ",
    ];
    let after_label = line.split_once(": ").filter(|it| !it.0.contains([' ', ';', '#']));
    let statement = after_label.map_or(line, |it| it.1.trim_start());
    STARTS.iter().any(|start| statement.starts_with(start))
}
