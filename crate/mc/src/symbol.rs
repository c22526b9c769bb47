//! How assembly names a symbol, and a part of its address.

/// Which bits of which address of a symbol are meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Specifier {
    None,
    GotPcRel,
    GotPcRel32Lo,
    GotPcRel32Hi,
    Rel32Lo,
    Rel32Hi,
    Rel64,
    Abs32Lo,
    Abs32Hi,
    Abs64,
}

impl Specifier {
    pub(crate) const ALL: [Self; 10] = {
        use Specifier::*;
        [
            None,
            GotPcRel,
            GotPcRel32Lo,
            GotPcRel32Hi,
            Rel32Lo,
            Rel32Hi,
            Rel64,
            Abs32Lo,
            Abs32Hi,
            Abs64,
        ]
    };

    pub(crate) fn of_suffix(suffix: &str) -> Result<Self, String> {
        let mut all = Self::ALL.into_iter();
        all.find(|specifier| specifier.suffix().eq_ignore_ascii_case(suffix))
            .ok_or_else(|| format!("`{suffix}` is no kind of relocation"))
    }

    pub fn suffix(self) -> &'static str {
        match self {
            Self::None => "",
            Self::GotPcRel => "@gotpcrel",
            Self::GotPcRel32Lo => "@gotpcrel32@lo",
            Self::GotPcRel32Hi => "@gotpcrel32@hi",
            Self::Rel32Lo => "@rel32@lo",
            Self::Rel32Hi => "@rel32@hi",
            Self::Rel64 => "@rel64",
            Self::Abs32Lo => "@abs32@lo",
            Self::Abs32Hi => "@abs32@hi",
            Self::Abs64 => "@abs64",
        }
    }
}

/// A symbol as assembly spells it, in quotes if it must be.
pub fn quoted(name: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_$.".contains(letter);
    if !name.is_empty() && name.chars().all(is_plain) {
        return name.into();
    }
    let escaped = name.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    format!("\"{escaped}\"")
}

/// The name that [`quoted`] put between its quotes.
pub fn unescaped(written: &str) -> String {
    let mut letters = written.chars();
    let next = || match letters.next()? {
        '\\' => letters.next().map(|letter| if letter == 'n' { '\n' } else { letter }),
        letter => Some(letter),
    };
    std::iter::from_fn(next).collect()
}
