//! Puts changes into words. Every register and opcode is quoted from the printed lines.

use crate::derive::{Change, InstEdit};
use crate::lines::Lines;
use crate::reasons::{FlagCause, Journal, Related, Sentence};
use crate::report::{FlagAction, FlagKind};

pub struct Wording<'a> {
    pub before: &'a Lines<'a>,
    pub after: &'a Lines<'a>,
    /// llc's logs give no reasons, so their changes only say what they mean.
    pub journal: Option<&'a Journal<'a>>,
}

impl Wording<'_> {
    pub fn of_flag(&self, change: &Change, register: &str) -> String {
        let Some(journal) = self.journal else { return meaning(change).to_owned() };
        match journal.of_flag(change) {
            FlagCause::Stated(sentence) => self.fill(&sentence, None).replace("{reg}", register),
            FlagCause::Declared(opcode) => {
                let (side, operand) = match change.action {
                    FlagAction::Removed => (self.before, change.before),
                    _ => (self.after, change.after),
                };
                let is_def = operand.is_some_and(|operand| side.is_def(operand));
                let verb = if is_def { "writes" } else { "reads" };
                let other = if change.action == FlagAction::Removed { "new" } else { "old" };
                format!("{opcode} always {verb} {register} implicitly, unlike the {other} opcode.")
            }
            FlagCause::Edit(edit, sentences) => {
                format!("{} {}", meaning(change), self.join(&sentences, edit))
            }
        }
    }

    pub fn of_inst(&self, edit: InstEdit) -> String {
        if let Some(journal) = self.journal {
            return self.join(&journal.of_inst(edit), edit);
        }
        let (Some(old), Some(new)) = (edit.before, edit.after) else {
            let what = if edit.after.is_some() { "new" } else { "gone" };
            return format!("This instruction is {what}.");
        };
        let (was, is) = (self.before.opcode(old), self.after.opcode(new));
        let line = self.before.line_of(old) + 1;
        match edit.is_moved {
            true if was == is => format!("It moved here from line {line}."),
            true => format!("It moved here from line {line}, where it was {was}."),
            false if was == is && self.after.side.is_assembly => {
                "Its sources, modifiers, target or block differ.".to_owned()
            }
            false if was == is => "Its operands or attributes changed.".to_owned(),
            false => format!("Its opcode was {was}."),
        }
    }

    fn join(&self, sentences: &[Sentence], edit: InstEdit) -> String {
        let mut filled: Vec<_> = sentences.iter().map(|it| self.fill(it, Some(edit))).collect();
        filled.dedup();
        filled.join(" ")
    }

    fn fill(&self, sentence: &Sentence, edit: Option<InstEdit>) -> String {
        let mut text = sentence.text.to_owned();
        let mut fill = |blank: &str, filling: &dyn Fn() -> String| {
            if text.contains(blank) {
                text = text.replace(blank, &filling());
            }
        };
        fill("{related}", &|| self.related(sentence.related));
        fill("{new}", &|| self.list(&sentence.new));
        fill("{result}", &|| {
            let result = edit.and_then(|edit| match edit.after {
                Some(new) => self.after.result(new),
                None => self.before.result(edit.before?),
            });
            result.unwrap_or("its result").to_owned()
        });
        text
    }

    fn related(&self, related: Option<Related>) -> String {
        match related {
            Some(Related::Now(inst)) => {
                format!("{} (line {})", self.after.opcode(inst), self.after.line_of(inst) + 1)
            }
            Some(Related::Before(inst)) => {
                format!("{} (old line {})", self.before.opcode(inst), self.before.line_of(inst) + 1)
            }
            Some(Related::Unseen) | None => "an instruction that is gone again".to_owned(),
        }
    }

    /// The registers of some operands, as in "$sgpr0, $sgpr1 and $vgpr0".
    fn list(&self, operands: &[u32]) -> String {
        const MOST: usize = 8;
        let mut operands = operands.to_vec();
        operands.sort_unstable();
        let mut names = Vec::new();
        for name in operands.into_iter().filter_map(|operand| self.after.register(operand)) {
            if names.len() == MOST {
                return names.join(", ") + " and more";
            } else if !names.contains(&name) {
                names.push(name);
            }
        }
        match names.split_last() {
            Some((last, rest @ [_, ..])) => format!("{} and {last}", rest.join(", ")),
            _ => names.concat(),
        }
    }
}

/// What a change means, whatever it was made for.
fn meaning(change: &Change) -> &'static str {
    use FlagAction::{Added, Moved, Removed};
    use FlagKind::{Dead, EarlyClobber, Implicit, Killed, Renamable, Undef};
    let is_new = change.before.is_none();
    match (change.kind, change.action) {
        (Killed, Added) if is_new => "This new read is marked as the value's last.",
        (Killed, Added) => "This read is now marked as the value's last.",
        (Killed, Moved) => "This read is now marked as the value's last, in place of another.",
        (Killed, Removed) if change.after.is_none() => {
            "The read that was marked as the value's last is gone."
        }
        (Killed, Removed) => "This read is no longer marked as the value's last.",
        (Undef, Removed) => "This operand is no longer marked as having no value to read.",
        (Undef, _) if is_new => "The value that the register holds does not matter here.",
        (Undef, _) => "The value that the register held no longer matters here.",
        (Dead, Removed) => "This result is no longer marked as unread.",
        (Dead, _) if is_new => "This new result is marked as unread.",
        (Dead, _) => "This result is now marked as unread.",
        (EarlyClobber, Removed) => "This result may now share a register with an input.",
        (EarlyClobber, _) => "This result may not share a register with an input.",
        (Renamable, Removed) => "Later passes must now keep this very register.",
        (Renamable, _) => "Later passes may put another register here.",
        (Implicit, Added) => {
            "The instruction now names this register outside its encoded operands."
        }
        (Implicit, Removed) => {
            "The instruction no longer names this register outside its encoded operands."
        }
        (Implicit, Moved) => "This instruction now carries the implicit operand of another.",
    }
}
