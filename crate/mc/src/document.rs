//! The tree that a metadata note holds, as MessagePack and as YAML.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

/// Maps are sorted by this order, as LLVM's are.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Node {
    Negative(i64),
    Number(u64),
    Bool(bool),
    /// Not always UTF-8: a format of `printf` may hold any byte.
    Text(Vec<u8>),
    List(Vec<Node>),
    Map(BTreeMap<Node, Node>),
}

impl Default for Node {
    fn default() -> Self {
        Self::Map(BTreeMap::new())
    }
}

impl From<u64> for Node {
    fn from(number: u64) -> Self {
        Self::Number(number)
    }
}

impl From<u32> for Node {
    fn from(number: u32) -> Self {
        Self::Number(number.into())
    }
}

impl From<bool> for Node {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl From<&[u8]> for Node {
    fn from(text: &[u8]) -> Self {
        Self::Text(text.into())
    }
}

impl From<&str> for Node {
    fn from(text: &str) -> Self {
        text.as_bytes().into()
    }
}

impl<T: Into<Node>> FromIterator<T> for Node {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(T::into).collect())
    }
}

impl Node {
    /// The entry of a map. A missing one starts as an empty map, and so does a node that is none.
    pub fn at(&mut self, key: impl Into<Node>) -> &mut Self {
        if !matches!(self, Self::Map(_)) {
            *self = Self::default();
        }
        let Self::Map(entries) = self else { unreachable!("it has just been made a map") };
        entries.entry(key.into()).or_default()
    }

    /// The first item of a list, made in the same way.
    pub fn first(&mut self) -> &mut Self {
        if !matches!(self, Self::List(items) if !items.is_empty()) {
            *self = Self::List(vec![Self::default()]);
        }
        let Self::List(items) = self else { unreachable!("it has just been made a list") };
        &mut items[0]
    }

    pub fn set(&mut self, key: &str, value: impl Into<Node>) {
        *self.at(key) = value.into();
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        match self {
            Self::Map(entries) => entries.get(&key.into()),
            _ => None,
        }
    }

    pub fn number(&self) -> Option<u64> {
        match self {
            Self::Number(number) => Some(*number),
            _ => None,
        }
    }

    /// `None` if it is malformed, or holds a kind of value that no note has.
    pub fn from_message_pack(mut bytes: &[u8]) -> Option<Self> {
        const MAX_DEPTH: usize = 128;
        if bytes.is_empty() {
            return Some(Self::default());
        }
        Self::of(&rmpv::decode::read_value_ref_with_max_depth(&mut bytes, MAX_DEPTH).ok()?)
    }

    fn of(value: &rmpv::ValueRef<'_>) -> Option<Self> {
        use rmpv::ValueRef::*;
        Some(match value {
            Integer(number) => {
                number.as_u64().map(Self::Number).or(number.as_i64().map(Self::Negative))?
            }
            Boolean(value) => (*value).into(),
            String(text) => text.as_bytes().into(),
            Array(items) => items.iter().map(Self::of).collect::<Option<_>>()?,
            Map(entries) => {
                let entries = entries.iter().map(|(key, value)| Self::of(key).zip(Self::of(value)));
                Self::Map(entries.collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }

    pub fn message_pack(&self) -> Vec<u8> {
        let mut out = Vec::new();
        self.pack(&mut out).expect("writing to memory cannot fail");
        out
    }

    fn pack(&self, out: &mut Vec<u8>) -> std::io::Result<()> {
        match self {
            Self::Number(number) => _ = rmp::encode::write_uint(out, *number)?,
            Self::Negative(number) => _ = rmp::encode::write_sint(out, *number)?,
            Self::Bool(value) => rmp::encode::write_bool(out, *value)?,
            Self::Text(text) => {
                rmp::encode::write_str_len(out, text.len() as u32)?;
                out.extend(text);
            }
            Self::List(items) => {
                rmp::encode::write_array_len(out, items.len() as u32)?;
                items.iter().try_for_each(|item| item.pack(out))?;
            }
            Self::Map(entries) => {
                rmp::encode::write_map_len(out, entries.len() as u32)?;
                for (key, value) in entries {
                    key.pack(out)?;
                    value.pack(out)?;
                }
            }
        }
        Ok(())
    }

    /// Goes on from the current line.
    pub fn write_yaml(&self, out: &mut String, indent: usize) -> fmt::Result {
        match self {
            Self::Number(number) => writeln!(out, " {number}"),
            Self::Negative(number) => writeln!(out, " {number}"),
            Self::Bool(value) => writeln!(out, " {value}"),
            Self::Text(text) => {
                // LLVM reads even a quoted scalar as a number or a truth value if it can.
                let text = String::from_utf8_lossy(text);
                let words = ["true", "false", "y", "n", "yes", "no", "on", "off"];
                let is_ambiguous = text.parse::<f64>().is_ok()
                    || text.starts_with("0x")
                    || words.iter().any(|word| text.eq_ignore_ascii_case(word));
                writeln!(out, " {}{}", if is_ambiguous { "!str " } else { "" }, quoted(&text))
            }
            Self::List(items) if items.is_empty() => writeln!(out, " []"),
            Self::Map(entries) if entries.is_empty() => writeln!(out, " {{}}"),
            Self::List(items) => {
                out.push('\n');
                items.iter().try_for_each(|item| {
                    write!(out, "{:indent$}-", "")?;
                    item.write_yaml(out, indent + 2)
                })
            }
            Self::Map(entries) => entries.iter().try_for_each(|(key, value)| {
                match out.chars().next_back() {
                    Some('-') => out.push(' '),
                    Some(':') => write!(out, "\n{:indent$}", "")?,
                    _ => write!(out, "{:indent$}", "")?,
                }
                key.write_key(out)?;
                value.write_yaml(out, indent + 2)
            }),
        }
    }

    fn write_key(&self, out: &mut String) -> fmt::Result {
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"._".contains(byte);
        match self {
            Self::Text(text) if text.iter().all(is_plain) => {
                write!(out, "{}:", String::from_utf8_lossy(text))
            }
            Self::Text(text) => write!(out, "{}:", quoted(&String::from_utf8_lossy(text))),
            other => write!(out, "{:#x}:", other.number().unwrap_or_default()),
        }
    }
}

/// `;` would start a comment for the assembler.
fn quoted(text: &str) -> String {
    let escape = |letter: char| match letter {
        '"' | '\\' | ';' | '\0'..' ' => format!("\\x{:02x}", u32::from(letter)),
        _ => letter.into(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
