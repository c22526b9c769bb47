//! Reads the initial values of the IR module's global variables: numbers, strings, and arrays,
//! vectors and structures of them.

const MAX_BYTES: u64 = 1 << 24;

/// The words of a definition such as `[2 x i32] [i32 1, i32 2], align 4`, if it is understood.
pub(super) fn words(definition: &str, size: u64) -> Option<Vec<u32>> {
    let size = usize::try_from(size).ok().filter(|_| size <= MAX_BYTES)?;
    let mut bytes = Vec::new();
    // The bytes of the aggregate type that was named last, and its elements so far.
    let (mut aggregate, mut count) = (size, 1usize);
    let (mut depth, mut packed) = (0usize, false);
    let mut tokens = tokens(definition).peekable();
    while let Some(token) = tokens.next() {
        match token {
            "," if depth == 0 => break,
            "<" | "[" | "{" => {
                packed |= token == "<" && tokens.peek() == Some(&"{");
                depth += 1;
            }
            ">" | "]" | "}" => depth = depth.checked_sub(1)?,
            "," | "x" => {}
            "zeroinitializer" | "undef" | "poison" => {
                let more = if depth == 0 { size } else { aggregate };
                bytes.resize(bytes.len().checked_add(more).filter(|&end| end <= size)?, 0);
            }
            _ if token.starts_with("c\"") => unescape(token.get(2..token.len() - 1)?, &mut bytes)?,
            _ if token.starts_with('%') => aggregate = usize::MAX,
            _ if tokens.peek() == Some(&"x") => count = count.checked_mul(token.parse().ok()?)?,
            _ => {
                let width = scalar_bytes(token)?;
                aggregate = std::mem::replace(&mut count, 1).checked_mul(width)?;
                if let Some(value) = tokens.next_if(|next| !matches!(*next, "]" | ">" | "}" | ","))
                {
                    bytes.resize(bytes.len().next_multiple_of(if packed { 1 } else { width }), 0);
                    bytes.extend(&scalar(token, value)?.to_le_bytes()[..width]);
                }
            }
        }
    }
    // Only padding may be missing.
    size.checked_sub(bytes.len()).filter(|&padding| padding < 16 && !bytes.is_empty())?;
    bytes.resize(size.next_multiple_of(4), 0);
    Some(bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect())
}

/// The address that `!absolute_symbol` gives a variable in local memory.
pub(super) fn absolute_address(definition: &str, module: &str) -> Option<u64> {
    let node = tokens(definition.split_once("!absolute_symbol")?.1).next()?;
    let range = module.lines().find_map(|line| line.strip_prefix(node)?.strip_prefix(" = !{"))?;
    tokens(range).nth(1)?.parse().ok()
}

fn tokens(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        text = text.trim_start();
        let length = match text.strip_prefix("c\"") {
            Some(string) => string.find('"')? + 3,
            None => text
                .find(|c: char| c.is_whitespace() || "[]<>{},".contains(c))
                .unwrap_or(text.len())
                .max(1),
        };
        let (token, rest) = text.split_at_checked(length)?;
        text = rest;
        Some(token)
    })
}

fn scalar_bytes(ty: &str) -> Option<usize> {
    match ty {
        "i1" | "i8" => Some(1),
        "i16" | "half" | "bfloat" => Some(2),
        "i32" | "float" => Some(4),
        "i64" | "double" => Some(8),
        _ => None,
    }
}

fn scalar(ty: &str, value: &str) -> Option<u64> {
    if let Some(digits) = value.strip_prefix("0xH").or(value.strip_prefix("0xR")) {
        return u64::from_str_radix(digits, 16).ok();
    }
    let double = || match value.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(f64::from_bits),
        None => value.parse().ok(),
    };
    match (ty, value) {
        (_, "true") => Some(1),
        (_, "false" | "undef" | "poison") => Some(0),
        ("float", _) => double().map(|x| (x as f32).to_bits().into()),
        ("double", _) => double().map(f64::to_bits),
        _ => value.parse().ok().map(i64::cast_unsigned),
    }
}

fn unescape(string: &str, bytes: &mut Vec<u8>) -> Option<()> {
    let mut rest = string;
    while let Some((plain, escaped)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let (code, after) = match escaped.strip_prefix('\\') {
            Some(after) => ("5c", after),
            None => escaped.split_at_checked(2)?,
        };
        bytes.push(u8::from_str_radix(code, 16).ok()?);
        rest = after;
    }
    bytes.extend(rest.bytes());
    Some(())
}
