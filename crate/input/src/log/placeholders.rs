//! What `finalize-isel` puts for its placeholders tells facts that no dump states.

use super::LoggedStep;

const DESCRIPTOR: &str = "$private_rsrc_reg";
const LOCAL_SIZE: &str = " = GET_GROUPSTATICSIZE";

/// The last dump that has a placeholder, and the one after it.
fn around_end_of<'a>(placeholder: &str, steps: &'a [LoggedStep]) -> Option<(&'a str, &'a str)> {
    let having = steps.iter().take_while(|step| step.text.contains(placeholder)).count();
    Some((&steps[having.checked_sub(1)?].text, &steps.get(having)?.text))
}

/// The descriptor of scratch memory, if it gets registers that nothing else has named.
pub fn new_descriptor(steps: &[LoggedStep]) -> Option<&str> {
    let (before, after) = around_end_of(DESCRIPTOR, steps)?;
    let mut words = after.split([' ', ',', '\n']);
    words.find(|word| {
        word.starts_with("$sgpr") && word.matches('_').count() == 3 && !before.contains(word)
    })
}

/// The bytes of local memory, if the function asks for them.
pub fn local_size(steps: &[LoggedStep]) -> Option<u32> {
    let (before, after) = around_end_of(LOCAL_SIZE, steps)?;
    let (result, _) = before.lines().find_map(|line| line.split_once(LOCAL_SIZE))?;
    let moved =
        after.lines().find_map(|line| line.strip_prefix(result)?.strip_prefix(" = S_MOV_B32 "));
    moved?.split([',', ' ']).next()?.parse().ok()
}
