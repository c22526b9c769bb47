//! Compares two versions of a function by running both on the same inputs. It is a test, not a
//! proof: it finds only what those inputs show.

use serde::Serialize;
use wavemir_mir::{Diagnostic, Function, Place, Sort};

use crate::exec::{Machine, Observation};
use crate::fault::{Finding, Problem};
use crate::launch::{Bits, Launch};
use crate::run::{Runnable, Shown};
use crate::value::{Origin, Value, Word, lanes_of};

/// All lanes, every other one, an irregular half, the upper part of each half, one lane, and all again.
const EXEC_MASKS: [u64; 6] = [
    u64::MAX,
    0x5555_5555_5555_5555,
    0x9c3a_61d7_b42e_85f2,
    0xfff8_0000_fff8_0000,
    1 << 21,
    u64::MAX,
];
const MAX_STEPS: u64 = 1_000_000;
/// A pass may multiply the steps by this much, as a loop over lanes does, and not be suspected of hanging.
const SLOWDOWN: u64 = 1000;

#[derive(Clone, Debug)]
pub enum Verdict {
    /// No defined result changed, on this many inputs.
    Same {
        inputs: usize,
    },
    Differs(Box<Difference>),
    /// Why nothing could be compared.
    Undecided(String),
}

#[derive(Clone, Debug)]
pub struct Difference {
    /// Names the result, the lane and both values. Its places are in the later version.
    pub finding: Finding,
    /// The inputs that show it.
    pub launch: Launch,
    /// The first lane that differs.
    pub lane: Option<u32>,
    /// The result in each lane that has one.
    pub lanes: Vec<LaneResults>,
}

#[derive(Clone, Debug, Serialize)]
pub struct LaneResults {
    pub lane: u32,
    /// A register, or a place in memory.
    pub what: String,
    pub before: Shown,
    pub after: Shown,
    pub differs: bool,
}

/// Follows a function through a series of versions, comparing each with the one before.
pub struct Checker {
    trials: Vec<(Launch, Result<Machine, String>)>,
}

impl Checker {
    /// Runs the first version on seeded inputs under several EXEC masks, and on `launch` if given.
    pub fn new(function: &Function, module: &[Function], launch: Option<&Launch>) -> Self {
        let seeded = (1..).zip(EXEC_MASKS).map(|(seed, exec)| Launch {
            seed,
            exec: Some(Bits(exec)),
            max_steps: MAX_STEPS,
            ..Launch::default()
        });
        let runnable = Runnable::new(function, module);
        let trial = |launch: Launch| {
            let run = run(&runnable, &launch);
            (launch, run)
        };
        Self { trials: launch.cloned().into_iter().chain(seeded).map(trial).collect() }
    }

    /// Compares the next version with the last one, and remembers it for the next call.
    pub fn next(&mut self, function: &Function, module: &[Function]) -> Verdict {
        let runnable = Runnable::new(function, module);
        let (mut inputs, mut difference, mut doubt) = (0, None, None);
        for (launch, last) in &mut self.trials {
            // Inputs that ran into a limit would only run into it again, slowly.
            if let Some(fault) = last
                .as_ref()
                .ok()
                .filter(|run| run.fault.as_ref().is_some_and(|fault| fault.problem.is_exhaustion()))
                .and_then(|run| run.findings().pop())
            {
                *last = Err(fault.diagnostic.message.clone());
            }
            let after = last.as_ref().map_err(String::clone).and_then(|_| run(&runnable, launch));
            let before = std::mem::replace(last, after);
            match compare(&before, last, launch) {
                Ok(None) => inputs += 1,
                Ok(found) => difference = difference.or(found),
                Err(why) => doubt = doubt.or(Some(why)),
            }
        }
        match (difference, doubt) {
            (Some(difference), _) => Verdict::Differs(Box::new(difference)),
            (None, Some(why)) if inputs == 0 => Verdict::Undecided(why),
            (None, _) => Verdict::Same { inputs },
        }
    }
}

fn run(runnable: &Runnable, launch: &Launch) -> Result<Machine, String> {
    runnable.run(launch).map(|outcome| outcome.machine).map_err(|error| error.message.clone())
}

/// One result of both runs, in one lane or for the whole wave.
struct Pair {
    lane: Option<u32>,
    what: String,
    before: Word,
    after: Word,
}

impl Pair {
    /// A bit that was undefined may become anything.
    fn differs(&self) -> bool {
        (self.before.bits ^ self.after.bits | self.after.undef) & !self.before.undef != 0
    }
}

fn compare(
    before: &Result<Machine, String>,
    after: &Result<Machine, String>,
    launch: &Launch,
) -> Result<Option<Difference>, String> {
    let (before, after) = (before.as_ref()?, after.as_ref()?);
    let stop = |machine: &Machine| {
        machine.fault.as_ref().map(|fault| fault.word(&machine.program, &machine.world.memory))
    };
    if let Some(stop) = stop(before) {
        return Err(format!("before the pass, {}", stop.diagnostic.message));
    }
    let inputs = match launch.exec {
        Some(exec) if launch.args.is_none() => format!(
            "with seed {} and EXEC {:#x}",
            launch.seed,
            exec.0 & crate::value::ones(after.program.lanes)
        ),
        _ => "with the given launch".into(),
    };
    let found = |mut finding: Finding, lane, lanes| {
        finding.diagnostic.code = "changed-result";
        finding.diagnostic.message = format!("{}, {inputs}", finding.diagnostic.message);
        Ok(Some(Difference { finding, launch: launch.clone(), lane, lanes }))
    };
    if let (Some(fault), Some(mut stop)) = (&after.fault, stop(after)) {
        let hangs = matches!(fault.problem, Problem::TooManySteps(steps) if steps / SLOWDOWN > before.steps);
        if fault.problem.is_ours() && !hangs {
            return Err(format!("after the pass, {}", stop.diagnostic.message));
        }
        stop.diagnostic.message =
            format!("it ran to its end before, and now {}", stop.diagnostic.message);
        stop.diagnostic.help = None;
        return found(stop, fault.lane.map(|lane| lane as u32), Vec::new());
    }
    let mut any_defined = false;
    let registers = before.world.observations.iter().flat_map(|seen| {
        let counterpart =
            after.world.observations.binary_search_by_key(&seen.key, |other| other.key).ok();
        let counterpart = counterpart.map(|index| &after.world.observations[index]);
        let place = counterpart.map_or(Place::Whole, |other| other.site.place());
        (0..seen.words.len()).map(move |word| (place, register_pairs(seen, counterpart, word)))
    });
    for (place, pairs) in
        registers.chain(std::iter::once_with(|| (Place::Whole, memory_pairs(before, after))))
    {
        any_defined |= pairs.iter().any(|pair| pair.before.undef != u32::MAX);
        let Some(first) = pairs.iter().find(|pair| pair.differs()) else { continue };
        let lane = first.lane.map(|lane| format!(" in lane {lane}")).unwrap_or_default();
        let (was, is) = (Shown::from(first.before), Shown::from(first.after));
        let mut diagnostic =
            Diagnostic::error("", place, format!("{}{lane} was {was} and is now {is}", first.what));
        if first.after.undef & !first.before.undef != 0 {
            diagnostic.message += &format!(" ({})", after.program.explain(first.after.origin));
            diagnostic = after.program.with_origin(diagnostic, 0, first.after.origin);
        }
        return found(
            Finding { function: after.program.routines[0].name.clone(), diagnostic },
            first.lane,
            by_lane(&pairs),
        );
    }
    if any_defined {
        Ok(None)
    } else {
        Err("it has no defined result: it stores nothing and returns nothing".into())
    }
}

fn register_pairs(before: &Observation, after: Option<&Observation>, word: usize) -> Vec<Pair> {
    let suffix = if before.words.len() > 1 { format!(" (word {word})") } else { String::new() };
    let missing = Word::from(Value::undefined(Origin::UNWRITTEN_REGISTER));
    // A scalar may have become a vector, or the reverse.
    let lanes = before.lanes.or(after.and_then(|after| after.lanes));
    let read = |seen: &Observation, lane: usize| {
        let values = seen.words.get(word)?;
        values
            .get(lane)
            .filter(|_| seen.lanes.is_some_and(|active| active >> lane & 1 != 0))
            .or(values.first().filter(|_| seen.lanes.is_none()))
            .copied()
    };
    let pair = |lane: usize| Pair {
        lane: lanes.map(|_| lane as u32),
        what: format!("`{}`{suffix}", before.name),
        before: read(before, lane).unwrap_or(missing),
        after: after.and_then(|after| read(after, lane)).unwrap_or(missing),
    };
    lanes_of(lanes.unwrap_or(1)).map(pair).collect()
}

fn memory_pairs(before: &Machine, after: &Machine) -> Vec<Pair> {
    let (old, new) = (&before.world.memory, &after.world.memory);
    let mut words = old.written();
    words.extend(new.written());
    words.put_in_order();
    words.dedup();
    let pair = |(space, word): (_, u64)| {
        let (before, after) = (old.cell(space, word).ok()?, new.cell(space, word).ok()?);
        let lane = after.writer.or(before.writer).map(u32::from);
        Some(Pair {
            lane,
            what: old.describe(space, word << 2),
            before: before.word,
            after: after.word,
        })
    };
    words.into_iter().filter_map(pair).collect()
}

/// One result a lane: its first that differs, or else its first.
fn by_lane(pairs: &[Pair]) -> Vec<LaneResults> {
    let mut chosen: Vec<Option<&Pair>> = Vec::new();
    for pair in pairs {
        let lane = pair.lane.unwrap_or(0) as usize;
        chosen.resize(chosen.len().max(lane + 1), None);
        if chosen[lane].is_none_or(|earlier| pair.differs() && !earlier.differs()) {
            chosen[lane] = Some(pair);
        }
    }
    let results = |pair: &Pair| LaneResults {
        lane: pair.lane.unwrap_or(0),
        what: pair.what.clone(),
        before: pair.before.into(),
        after: pair.after.into(),
        differs: pair.differs(),
    };
    chosen.into_iter().flatten().map(results).collect()
}
