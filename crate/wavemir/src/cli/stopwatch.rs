//! Adds up where the time goes, for `-time-passes`.

use std::time::{Duration, Instant};

pub struct Stopwatch {
    last: Instant,
    totals: Vec<(&'static str, Duration)>,
}

impl Stopwatch {
    pub fn start() -> Self {
        Self { last: Instant::now(), totals: Vec::new() }
    }

    /// Puts the time since the last lap down to this stage.
    pub fn lap(&mut self, stage: &'static str) {
        let now = Instant::now();
        let spent = now - std::mem::replace(&mut self.last, now);
        match self.totals.iter_mut().find(|total| total.0 == stage) {
            Some(total) => total.1 += spent,
            None => self.totals.push((stage, spent)),
        }
    }

    pub fn table(&self) -> String {
        self.totals
            .iter()
            .map(|(stage, spent)| format!("{:10.3} ms  {stage}\n", spent.as_secs_f64() * 1e3))
            .collect()
    }
}
