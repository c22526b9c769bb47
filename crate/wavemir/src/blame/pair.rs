//! Checks the step between two texts of MIR or assembly.

use wavemir_blame::{Judge, evident_pass};
use wavemir_input::Input;
use wavemir_mir::{Code, Diagnostic, Place, print};

use super::Case;
use super::words::{Version, record, undecided};
use crate::problems::Placer;
use crate::report::BlamedFunction;

pub fn check(case: &mut Case, before: &str, after: &str) -> Result<(), Diagnostic> {
    let [mut old, mut new] = [before, after].map(|text| Input::read(text, &case.choice));
    for (step, input) in [&old, &new].into_iter().enumerate() {
        input.source.notes.iter().for_each(|note| case.note(note));
        let placer = Placer { source: &input.source, function: None, step };
        let errors = input.diagnostics.iter().filter(|diagnostic| diagnostic.is_error());
        case.report.problems.extend(errors.map(|error| placer.problem(error)));
    }
    if !case.report.problems.is_empty() {
        return Ok(());
    }
    let callees = old.module.functions.clone();
    let names: Vec<_> = callees.iter().map(|function| function.name.as_str()).collect();
    let is_lone = names.len() == 1 && new.module.functions.len() == 1;
    if !is_lone && !new.module.functions.iter().any(|it| names.contains(&it.name.as_str())) {
        let message = "the two texts have no function in common";
        return Err(Diagnostic::error(Code::NothingToCompare, Place::Whole, message));
    }
    let stated = stated_passes(before);
    let is_older = [&old, &new].iter().any(|input| input.is_older());
    // A build's kernel counts on the registers that its own callees spare, and on its own data.
    let are_builds = old.source.is_assembly && new.source.is_assembly;
    let own_callees = are_builds.then(|| new.module.functions.clone());
    let later_callees = own_callees.as_ref().unwrap_or(&callees);
    let whole = |input: &Input| print::module(&input.module, print::Options::default());
    let is_rest_changed = are_builds && whole(&old) != whole(&new);
    for index in case.chosen(&names)? {
        let (earlier, (gpu, steps)) = (&mut old.module.functions[index], Default::default());
        let mut blamed =
            BlamedFunction { function: earlier.name.clone(), gpu, steps, unchanged: 0 };
        let mut counterparts = new.module.functions.iter_mut();
        let Some(later) = counterparts.find(|later| is_lone || later.name == earlier.name) else {
            blamed.steps.push(undecided(
                "",
                1,
                "the second text does not have the function".into(),
            ));
            case.report.functions.push(blamed);
            continue;
        };
        blamed.gpu = later.target.gpu().name().to_owned();
        let is_changed =
            print::body(earlier) != print::body(later) || is_rest_changed && later.info.is_entry;
        if are_builds && is_changed && !earlier.info.is_entry {
            let count = wavemir_lift::agree_on_results([earlier, later]);
            case.note(&format!(
                "Machine code does not say what `{}` returns: compared its stores, and the first {count} VGPRs.",
                earlier.name
            ));
        }
        let mut passes: Vec<_> = stated.iter().map(String::as_str).collect();
        passes.extend(evident_pass(earlier, later).filter(|_| stated.is_empty()));
        let mut judge = Judge::new(case.launch_for(earlier), is_older);
        let sides = [
            (&old.source, earlier, &[][..], true, &callees),
            (&new.source, later, &passes, is_changed, later_callees),
        ];
        for (source, function, passes, is_changed, callees) in sides {
            let ruling = judge.rule(passes, function, is_changed, callees);
            let (pass, line) = (&passes.join(","), source.line_at(function.span.start as usize));
            let version =
                Version { source, function, pass, earlier: old.source.text(), first_line: 1, line };
            record(case, &mut blamed, ruling, &judge, &version);
        }
        case.report.functions.push(blamed);
        if case.report.culprit.is_some() {
            break;
        }
    }
    Ok(())
}

/// The passes that a test's RUN lines run, if they all agree.
fn stated_passes(text: &str) -> Vec<String> {
    let mut lists: Vec<_> =
        crate::inspect(text).run_lines.into_iter().map(|run| run.options.passes).collect();
    lists.retain(|passes| !passes.is_empty());
    lists.dedup();
    if lists.len() == 1 { lists.remove(0) } else { Vec::new() }
}
