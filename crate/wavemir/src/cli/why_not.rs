//! `-why-not`: the instructions that a pass left alone, each with the rule that stopped it.

use wavemir_mir::{Function, InstId, print};
use wavemir_passes::Pass;

use crate::plan::Plan;
use crate::session::why_not;

/// `None` if the pass, run on this function, has nothing to say.
pub fn show(pass: &'static Pass, before: &Function, plan: &Plan) -> Option<String> {
    let (f, omissions) = why_not::ask(pass, before, plan)?;
    let name = |inst: InstId| {
        let text = print::inst(&f, inst);
        let ends = [", implicit", " :: "].into_iter().filter_map(|noise| text.find(noise));
        format!("`{}`", &text[..ends.min().unwrap_or(text.len())])
    };
    let mut lines =
        Vec::from_iter(omissions.of_function.map(|it| format!("  {}", why_not::of_function(it))));
    for inst in f.all_insts().filter(|&inst| !omissions.of_insts[inst].is_empty()) {
        lines.push(format!("  {}", print::inst(&f, inst)));
        let own = omissions.of_insts[inst].iter();
        lines.extend(own.map(|omission| format!("      {}", why_not::sentence(omission, &name))));
    }
    lines.first()?;
    let lines: Vec<_> =
        lines.iter().map(|line| line.replace(char::is_control, "\u{fffd}")).collect();
    Some(format!(
        "Left alone by {} in {}\n{}\n\n",
        pass.name,
        f.name.escape_debug(),
        lines.join("\n")
    ))
}
