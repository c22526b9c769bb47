//! Why a pass left an instruction alone. The pass runs once more, and is asked to say so.

use wavemir_mir::{Clause, Function, InstId, Omission, Omissions};
use wavemir_passes::{Context, Pass};

use super::{Session, Subject};
use crate::Error;
use crate::plan::Plan;

impl Session {
    /// A sentence for each thing that the step's pass could have done to an instruction and did not.
    /// Only the passes that shrink, fold, merge, hoist and sink say so.
    pub fn why_not(&mut self, step: usize, inst: u32) -> Result<Vec<String>, Error> {
        self.focus(step)?;
        let (Subject::Run(run, _), Some(focus)) = (&self.subject, &mut self.focus) else {
            return Ok(Vec::new());
        };
        let plan = &run.setup.plan;
        let (Some(pass), Some(before), Some(after)) =
            (plan.pass_of(step), &focus.before, &focus.after)
        else {
            return Ok(Vec::new());
        };
        if focus.omissions.is_none() {
            focus.omissions = ask(pass, before, plan).map(|asked| asked.1);
        }
        let found = focus.side.find(inst).and_then(|nth| after.all_insts().nth(nth));
        let (Some(omissions), Some(scope), Some(id)) = (&focus.omissions, pass.scope, found) else {
            return Ok(Vec::new());
        };
        let name = |other: InstId| {
            let place = after.all_insts().position(|it| it == other);
            let line = place
                .map_or("now gone".to_owned(), |nth| format!("line {}", focus.side.lines[nth] + 1));
            format!("{} ({line})", after[other].opcode)
        };
        let mut all: Vec<_> = omissions.of_insts[id].iter().map(|it| sentence(it, &name)).collect();
        // A move past one branch may be listed as a move of the branch.
        let is_untouched = focus.changes.instructions.iter().all(|change| change.inst != inst)
            && id.index() < before.inst_id_count()
            && before[id].block == after[id].block;
        if all.is_empty() && is_untouched {
            all.push(match omissions.of_function {
                Some(obstacle) => of_function(obstacle),
                None => format!("The pass found nothing to do here. It works on {scope}."),
            });
        }
        Ok(all)
    }
}

/// The function after the pass, and what that left undone. `None` if it does not say, or cannot run.
pub fn ask(
    pass: &'static Pass,
    before: &Function,
    plan: &Plan,
) -> Option<(Function, Box<Omissions>)> {
    pass.scope?;
    let mut function = before.clone();
    function.omissions = Some(Box::default());
    let mut context =
        Context { reverted: plan.reverted, flags: plan.flags.clone(), ..Context::default() };
    pass.run(&mut function, &mut context).ok()?;
    let omissions = function.omissions.take()?;
    Some((function, omissions))
}

pub fn of_function(obstacle: &str) -> String {
    format!("The pass does nothing: {obstacle}.")
}

pub fn sentence(omission: &Omission, name: &dyn Fn(InstId) -> String) -> String {
    let [outcome, obstacle] =
        [omission.outcome, omission.obstacle].map(|Clause { text, related }| {
            related.map_or(text.to_owned(), |inst| text.replace("{related}", &name(inst)))
        });
    format!("{outcome}: {obstacle}.")
}
