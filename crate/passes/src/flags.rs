//! The flags of llc that steer passes: how a pass declares one, and the values that a run gives them.

/// Declared beside the pass that reads it, and listed in its [`Pass`](crate::Pass).
#[derive(Debug)]
pub struct Flag {
    /// As llc spells it, without the dash.
    pub name: &'static str,
    /// What it does, with no full stop.
    pub summary: &'static str,
    pub kind: FlagKind,
    /// Whether it takes the pass that lists it out of the pipeline.
    pub(crate) removes_pass: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlagKind {
    Switch {
        default: bool,
    },
    Number {
        default: u32,
        least: u32,
        most: u32,
    },
    /// One of these words, which is read as its index. The first is the default.
    Word(&'static [&'static str]),
}

impl Flag {
    pub const fn switch(name: &'static str, summary: &'static str, default: bool) -> Self {
        Self { name, summary, kind: FlagKind::Switch { default }, removes_pass: false }
    }

    pub const fn removal(name: &'static str) -> Self {
        Self {
            removes_pass: true,
            ..Self::switch(name, "Takes this pass out of the pipeline", false)
        }
    }

    pub const fn number(
        name: &'static str,
        summary: &'static str,
        default: u32,
        range: std::ops::RangeInclusive<u32>,
    ) -> Self {
        let (least, most) = (*range.start(), *range.end());
        Self { name, summary, kind: FlagKind::Number { default, least, most }, removes_pass: false }
    }

    pub const fn word(
        name: &'static str,
        summary: &'static str,
        words: &'static [&'static str],
    ) -> Self {
        Self { name, summary, kind: FlagKind::Word(words), removes_pass: false }
    }

    /// As it would be written after the `=`.
    pub fn spelled_default(&self) -> String {
        match self.kind {
            FlagKind::Word(words) => words[0].to_owned(),
            _ => self.default().to_string(),
        }
    }

    /// A switch is 0 or 1.
    pub fn default(&self) -> u32 {
        match self.kind {
            FlagKind::Switch { default } => default.into(),
            FlagKind::Number { default, .. } => default,
            FlagKind::Word(_) => 0,
        }
    }

    /// The values that it takes, in words.
    pub fn values(&self) -> String {
        match self.kind {
            FlagKind::Switch { .. } => "0 or 1".to_owned(),
            FlagKind::Number { least, most: u32::MAX, .. } => format!("{least} or more"),
            FlagKind::Number { least, most, .. } => format!("{least} to {most}"),
            FlagKind::Word(words) => words.join(" or "),
        }
    }

    /// Reads what follows the `=`. A switch that has none is on.
    pub fn parse(&self, text: Option<&str>) -> Option<u32> {
        match (self.kind, text) {
            (FlagKind::Switch { .. }, None | Some("1" | "true" | "True" | "TRUE")) => Some(1),
            (FlagKind::Switch { .. }, Some("0" | "false" | "False" | "FALSE")) => Some(0),
            (FlagKind::Number { least, most, .. }, Some(text)) => {
                let (digits, radix) = text.strip_prefix("0x").map_or((text, 10), |hex| (hex, 16));
                u32::from_str_radix(digits, radix).ok().filter(|it| (least..=most).contains(it))
            }
            (FlagKind::Word(words), Some(text)) => {
                (0..).zip(words).find(|it| *it.1 == text).map(|it| it.0)
            }
            _ => None,
        }
    }
}

/// The flags that a run was given.
#[derive(Clone, Debug, Default)]
pub struct FlagValues {
    given: Vec<(&'static str, u32)>,
    /// The digit of `-O0` to `-O3`.
    pub level: Option<u8>,
}

impl FlagValues {
    pub fn set(&mut self, flag: &Flag, value: u32) {
        self.given.push((flag.name, value));
    }

    /// `None` if it was left at its default. The last mention counts.
    pub fn given(&self, flag: &Flag) -> Option<u32> {
        self.given.iter().rfind(|(name, _)| *name == flag.name).map(|&(_, value)| value)
    }

    pub fn number(&self, flag: &Flag) -> u32 {
        self.given(flag).unwrap_or_else(|| flag.default())
    }

    pub fn is_on(&self, flag: &Flag) -> bool {
        self.number(flag) != 0
    }

    /// False only with `-O0`: llc's default is `-O2`.
    pub fn optimizes(&self) -> bool {
        self.level != Some(0)
    }
}
