//! What a pass could have done and did not, and the rule that stopped it. Kept only when asked for.

use crate::{Cursor, Function, InstId, SideTable};

/// Half a sentence, in which `{related}` stands for an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Clause {
    pub text: &'static str,
    pub related: Option<InstId>,
}

impl Clause {
    pub fn about(text: &'static str, related: InstId) -> Self {
        Self { text, related: Some(related) }
    }
}

impl From<&'static str> for Clause {
    fn from(text: &'static str) -> Self {
        Self { text, related: None }
    }
}

/// The answer of a pass's rules. The error is the one that said no, so that a decision and its
/// explanation cannot part.
pub type Ruling<T = ()> = Result<T, Clause>;

#[inline]
pub fn ensure(holds: bool, obstacle: impl Into<Clause>) -> Ruling {
    if holds { Ok(()) } else { Err(obstacle.into()) }
}

/// Reads as "outcome: obstacle."
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Omission {
    pub outcome: Clause,
    pub obstacle: Clause,
}

#[derive(Clone, Debug, Default)]
pub struct Omissions {
    pub of_insts: SideTable<InstId, Vec<Omission>>,
    /// Why the pass looked at nothing.
    pub of_function: Option<&'static str>,
}

/// A constant may have thousands of readers.
const MOST_FOR_EACH: usize = 8;

impl Function {
    #[inline]
    pub fn takes_omissions(&self) -> bool {
        self.omissions.is_some()
    }

    pub fn omit_all(&mut self, obstacle: &'static str) {
        self.omissions.iter_mut().for_each(|all| all.of_function = Some(obstacle));
    }
}

impl Cursor<'_> {
    /// It takes the place of an earlier one with the same outcome.
    pub fn omit(&mut self, inst: InstId, outcome: impl Into<Clause>, obstacle: impl Into<Clause>) {
        if self.takes_omissions() {
            self.add_omission(
                inst,
                Omission { outcome: outcome.into(), obstacle: obstacle.into() },
            );
        }
    }

    fn add_omission(&mut self, inst: InstId, new: Omission) {
        let Some(all) = &mut self.omissions else { return };
        let own = &mut all.of_insts[inst];
        own.retain(|old| old.outcome != new.outcome);
        own.extend((own.len() < MOST_FOR_EACH).then_some(new));
    }

    /// For an instruction that is tried again.
    pub fn forget_omissions(&mut self, inst: InstId) {
        if self.takes_omissions() {
            self.omissions.iter_mut().for_each(|all| all.of_insts[inst].clear());
        }
    }
}
