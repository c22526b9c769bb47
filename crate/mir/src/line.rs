//! A forgiving reader of single lines of a function's body.
//!
//! It knows the shape of an instruction and no opcode or register, so it also reads debug dumps,
//! the output of other LLVM versions and lines that are still being typed.

use std::ops::Range;

use crate::RegFlags;

bitflags::bitflags! {
    /// The words that can precede a register.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u8 {
        const DEF = RegFlags::DEF.bits() as u8;
        const IMPLICIT = RegFlags::IMPLICIT.bits() as u8;
        const KILLED = RegFlags::KILL.bits() as u8;
        const UNDEF = RegFlags::UNDEF.bits() as u8;
        const DEAD = RegFlags::DEAD.bits() as u8;
        const EARLY_CLOBBER = RegFlags::EARLY_CLOBBER.bits() as u8;
        const RENAMABLE = RegFlags::RENAMABLE.bits() as u8;
    }
}

pub fn flag_of_word(word: &str) -> Option<Flags> {
    Some(match word {
        "def" => Flags::DEF,
        "implicit" => Flags::IMPLICIT,
        "implicit-def" => Flags::IMPLICIT | Flags::DEF,
        "killed" => Flags::KILLED,
        "undef" => Flags::UNDEF,
        "dead" => Flags::DEAD,
        "early-clobber" => Flags::EARLY_CLOBBER,
        "renamable" => Flags::RENAMABLE,
        "internal" | "debug-use" => Flags::empty(),
        _ => return None,
    })
}

/// Where the parts of an instruction are, in bytes from the start of its line.
#[derive(Debug)]
pub struct InstText {
    pub opcode: Range<usize>,
    /// In the order of the instruction's operands, so definitions come first.
    pub operands: Vec<OperandText>,
    /// The memory operands, with their `::`. Empty if there are none.
    pub memory: Range<usize>,
}

#[derive(Debug)]
pub struct OperandText {
    pub span: Range<usize>,
    pub flags: Flags,
    /// `%5` or `$vgpr0`. Empty if the operand is not a register.
    pub register: Range<usize>,
    /// `.sub0`, if there is one. It starts where the register ends.
    pub sub_register: Range<usize>,
}

impl OperandText {
    pub fn is_register(&self) -> bool {
        !self.register.is_empty()
    }

    /// The register with its sub-register, or else the whole operand.
    pub fn value(&self) -> Range<usize> {
        if self.is_register() {
            self.register.start..self.sub_register.end
        } else {
            self.span.clone()
        }
    }
}

/// The number of the block that this line starts.
pub fn block_label(line: &str) -> Option<u32> {
    let rest = line.trim_start().strip_prefix("bb.")?;
    rest[..digits(rest)].parse().ok()
}

pub fn digits(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_digit).count()
}

pub fn indentation(line: &str) -> usize {
    line.bytes().take_while(|&byte| byte == b' ').count()
}

/// Where `part`, which must be a slice of `whole`, starts in it.
pub fn offset_in(whole: &str, part: &str) -> usize {
    part.as_ptr() as usize - whole.as_ptr() as usize
}

/// The numbers of the blocks that a line names as `%bb.N`, outside its comment.
pub fn block_references(line: &str) -> impl Iterator<Item = u32> {
    let code = line.split(';').next().unwrap_or_default();
    code.split("%bb.").skip(1).filter_map(|rest| rest[..digits(rest)].parse().ok())
}

/// Reads a line as an instruction. Labels, lists of live-ins, comments and the like give `None`.
pub fn instruction(line: &str) -> Option<InstText> {
    let Outline { equals, commas, memory, end } = outline(line);
    let opcode = opcode(line, equals.map_or(0, |at| at + 1)..memory)?;
    let mut operands = Vec::with_capacity(commas.len() + 2);
    let mut split = |range: Range<usize>, given: Flags| {
        let cuts = commas.iter().copied().filter(|at| range.contains(at));
        let mut start = range.start;
        for cut in cuts.chain([range.end]) {
            operands.extend(operand(line, start..cut, given));
            start = cut + 1;
        }
    };
    if let Some(equals) = equals {
        split(0..equals, Flags::DEF);
    }
    // A directive's registers are not operands, though they look it.
    if &line[opcode.clone()] != "CFI_INSTRUCTION" {
        split(opcode.end..memory, Flags::empty());
    }
    Some(InstText { opcode, operands, memory: memory..end })
}

/// The punctuation of a line that is outside brackets, strings and comments.
struct Outline {
    equals: Option<usize>,
    commas: Vec<usize>,
    memory: usize,
    end: usize,
}

fn outline(line: &str) -> Outline {
    let bytes = line.as_bytes();
    let (mut equals, mut commas, mut memory) = (None, Vec::with_capacity(8), None);
    let (mut at, mut depth) = (0, 0u32);
    while let Some(&byte) = bytes.get(at) {
        match byte {
            b'"' => at += line[at + 1..].find('"').map_or(line.len(), |length| length + 1),
            b'/' if bytes.get(at + 1) == Some(&b'*') => {
                at += line[at..].find("*/").map_or(line.len(), |length| length + 1);
            }
            b'(' | b'[' | b'<' => depth += 1,
            b')' | b']' | b'>' => depth = depth.saturating_sub(1),
            b';' => break,
            _ if depth > 0 || memory.is_some() => {}
            b'{' => break,
            b'=' if equals.is_none() => equals = Some(at),
            b',' => commas.push(at),
            b':' if bytes.get(at + 1) == Some(&b':') => memory = Some(at),
            _ => {}
        }
        at += 1;
    }
    let end = at.min(line.len());
    Outline { equals, commas, memory: memory.unwrap_or(end), end }
}

/// The first word with a capital, after instruction flags such as `nofpexcept`.
fn opcode(line: &str, within: Range<usize>) -> Option<Range<usize>> {
    let is_flag = |word: &str| word.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-');
    let word = line[within].split_ascii_whitespace().find(|word| !is_flag(word))?;
    let is_name = word.starts_with(|first: char| first.is_ascii_uppercase())
        && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let start = offset_in(line, word);
    is_name.then(|| start..start + word.len())
}

fn operand(line: &str, within: Range<usize>, mut flags: Flags) -> Option<OperandText> {
    let text = line[within].trim_ascii();
    if text.is_empty() {
        return None;
    }
    let start = offset_in(line, text);
    let span = start..start + text.len();
    for word in text.split_ascii_whitespace() {
        let length = register_length(word);
        if length == 0 {
            let Some(flag) = flag_of_word(word) else { break };
            flags |= flag;
            continue;
        }
        let end = offset_in(line, word) + length;
        let sub = word[length..].strip_prefix('.').map_or(0, |name| 1 + name_length(name));
        return Some(OperandText {
            span,
            flags,
            register: end - length..end,
            sub_register: end..end + sub,
        });
    }
    Some(OperandText {
        span,
        flags: Flags::empty(),
        register: start..start,
        sub_register: start..start,
    })
}

pub fn name_length(text: &str) -> usize {
    text.bytes()
        .take_while(|&byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'))
        .count()
}

/// The length of the register that `text` starts with, or 0.
pub fn register_length(text: &str) -> usize {
    const NOT_REGISTERS: [&[u8]; 8] =
        [b"bb", b"stack", b"fixed-stack", b"const", b"jump-table", b"subreg", b"ir", b"ir-block"];
    let [sigil @ (b'%' | b'$'), rest @ ..] = text.as_bytes() else { return 0 };
    let (name, after) = rest.split_at(name_length(&text[1..]));
    let is_register = match (sigil, name.first()) {
        (_, None) => false,
        (b'%', _) => after.first() != Some(&b'.') || !NOT_REGISTERS.contains(&name),
        // Debug dumps number the operands of inline assembly as `$0:[…]`.
        (_, Some(first)) => !first.is_ascii_digit(),
    };
    if is_register { name.len() + 1 } else { 0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(line: &str) -> (&str, Vec<(&str, Flags)>) {
        let inst = instruction(line).unwrap();
        let operands = inst.operands.iter().map(|operand| (&line[operand.value()], operand.flags));
        (&line[inst.opcode], operands.collect())
    }

    #[test]
    fn reads_flags_registers_and_other_operands() {
        let line = "  undef %1.sub0:vreg_64, dead $vcc = nuw V_X killed %a(tied-def 0), %bb.2, \
                    implicit-def $scc :: (load (s32), addrspace 1) ; a, b = C";
        let expected = vec![
            ("%1.sub0", Flags::DEF | Flags::UNDEF),
            ("$vcc", Flags::DEF | Flags::DEAD),
            ("%a", Flags::KILLED),
            ("%bb.2", Flags::empty()),
            ("$scc", Flags::DEF | Flags::IMPLICIT),
        ];
        assert_eq!(parts(line), ("V_X", expected));
    }

    #[test]
    fn strings_and_comments_hide_punctuation() {
        let (_, operands) = parts("INLINEASM &\"a, b = ; c\", 1 /* x, y */, def %0");
        assert_eq!(operands.len(), 3);
        assert_eq!(operands[2], ("%0", Flags::DEF));
    }

    #[test]
    fn other_lines_are_not_instructions() {
        for line in [
            "bb.0.Flow:",
            "liveins: $vgpr0",
            "successors: %bb.1",
            "}",
            "",
            "; S_NOP",
            "\"é",
            "a::b=c",
        ] {
            assert!(instruction(line).is_none(), "{line}");
        }
    }
}
