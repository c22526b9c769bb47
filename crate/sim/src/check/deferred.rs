//! A fault lasts into later versions, so most inputs of a long series need be tried only on its
//! first version and its last. Those on which the two differ are then tried on each.

use super::results::{Compared, compare};
use super::{Checker, EXTRA_STEPS, START_STEPS, Trial, Version, run};
use crate::exec::Machine;
use crate::launch::{Bits, Launch};

const LONG_STEPS: u64 = 4_000;
/// A wave loops for as long as its slowest lane, so few lanes often end much sooner.
const FEW_LANES: u64 = 0xff;
/// The most inputs that are made up for the ends alone, and the steps that they may add up to.
const FURTHER_INPUTS: u64 = 32;
const FURTHER_STEPS: u64 = 30_000;

impl Checker {
    /// Sets inputs aside for [`Self::suspect_inputs`]: further ones, and those that run for long.
    /// `suspects` are tried on each version. Call it before [`Self::next`].
    pub fn defer(&mut self, suspects: &[Launch]) {
        self.defer_long_runs();
        let trial = |launch: Launch, limit| Trial {
            run: run(&self.last.runnable, &launch, limit),
            launch,
            is_given: false,
        };
        self.trials.extend(suspects.iter().map(|launch| trial(launch.clone(), launch.max_steps)));
        let (mut steps, last) = (0, self.tried + FURTHER_INPUTS);
        while steps < FURTHER_STEPS && self.tried < last {
            self.tried += 1;
            let further = trial(self.inputs.launch(self.tried, self.max_steps), EXTRA_STEPS);
            steps += START_STEPS + further.run.as_ref().map_or(0, |run| run.steps);
            self.deferred.extend(further.finished().is_some().then_some(further));
        }
    }

    /// A long run stays only if it reaches a block that the short ones miss.
    fn defer_long_runs(&mut self) {
        let is_long = |trial: &mut Trial| !trial.is_given && trial.steps() > LONG_STEPS;
        let mut long: Vec<_> = self.trials.extract_if(.., is_long).collect();
        for trial in &long {
            let lanes = trial.launch.exec.map_or(u64::MAX, |exec| exec.0) & FEW_LANES;
            if lanes != 0 && self.trials.iter().map(Trial::steps).sum::<u64>() <= LONG_STEPS {
                let launch = Launch { exec: Some(Bits(lanes)), ..trial.launch.clone() };
                let run = run(&self.last.runnable, &launch, LONG_STEPS);
                let shorter = Trial { launch, is_given: false, run };
                self.trials.extend(shorter.finished().is_some().then_some(shorter));
            }
        }
        let coverage = &mut self.last.coverage;
        coverage.clear();
        self.trials.iter().filter_map(Trial::finished).for_each(|run| _ = coverage.add(run));
        long.sort_by_cached_key(Trial::steps);
        for trial in long {
            match trial.finished().is_some_and(|run| coverage.add(run)) {
                true => self.trials.push(trial),
                false => self.deferred.push(trial),
            }
        }
    }

    /// The inputs set aside on which the latest version does not give the first one's results.
    /// That need not be a fault, which only comparing each step can tell.
    pub fn suspect_inputs(&self) -> Vec<Launch> {
        let agrees = |Trial { launch, run: first, .. }: &&Trial| {
            let last = run(&self.last.runnable, launch, launch.max_steps);
            let (Ok(first), Ok(last)) = (first, last) else { return false };
            matches!(compare(first, &last, launch), Ok(Compared::Same | Compared::Empty))
        };
        self.deferred.iter().filter(|it| !agrees(it)).map(|it| it.launch.clone()).collect()
    }

    /// Makes a trial of each input set aside that reaches a block which the trials miss.
    pub(super) fn recall(&mut self, next: &Version) {
        let version = if next.coverage.is_complete() { &self.last } else { next };
        let mut coverage = version.coverage.clone();
        for Trial { launch, .. } in &self.deferred {
            if coverage.is_complete() {
                break;
            }
            let probe = run(&version.runnable, launch, launch.max_steps);
            if probe.is_ok_and(|probe| probe.finished && coverage.add(&probe)) {
                let run = run(&self.last.runnable, launch, launch.max_steps);
                self.trials.push(Trial { launch: launch.clone(), is_given: false, run });
            }
        }
    }
}

impl Trial {
    /// Its last run, if that came to its end.
    fn finished(&self) -> Option<&Machine> {
        self.run.as_ref().ok().filter(|run| run.finished)
    }

    fn steps(&self) -> u64 {
        self.finished().map_or(0, |run| run.steps)
    }
}
