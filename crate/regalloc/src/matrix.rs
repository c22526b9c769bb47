//! Which virtual register holds each unit, at each slot.

use wavemir_analysis::{LiveRange, Slot};
use wavemir_isa::PhysReg;
use wavemir_mir::VReg;

use crate::life::{Grain, Life};
use crate::timeline::{Stay, Timeline};

pub struct Matrix {
    pub grain: Grain,
    /// By unit: one more than its place in `timelines`, or 0 while nothing has held it.
    places: Vec<u16>,
    timelines: Vec<Timeline<VReg>>,
    /// Each home that a register has left, in order.
    pub vacated: Vec<PhysReg>,
}

impl Matrix {
    pub fn new(grain: Grain) -> Self {
        let (timelines, vacated) = Default::default();
        Self { grain, places: vec![0; wavemir_isa::UNIT_COUNT], timelines, vacated }
    }

    pub fn timeline(&self, unit: usize) -> Option<&Timeline<VReg>> {
        self.timelines.get(usize::from(self.places[unit]).checked_sub(1)?)
    }

    fn timeline_mut(&mut self, unit: usize) -> &mut Timeline<VReg> {
        if self.places[unit] == 0 {
            self.timelines.push(Timeline::default());
            self.places[unit] = self.timelines.len() as u16;
        }
        &mut self.timelines[usize::from(self.places[unit]) - 1]
    }

    pub fn occupy(&mut self, holder: VReg, life: &Life, home: PhysReg) {
        for (unit, range) in life.by_unit(home, self.grain) {
            let timeline = self.timeline_mut(unit);
            for segment in &range.0 {
                timeline.insert(Stay { start: segment.start, end: segment.end, holder });
            }
        }
    }

    pub fn vacate(&mut self, life: &Life, home: PhysReg) {
        self.vacated.push(home);
        for (unit, range) in life.by_unit(home, self.grain) {
            let timeline = self.timeline_mut(unit);
            range.0.iter().for_each(|segment| timeline.remove(segment.start));
        }
    }

    pub fn is_free(&self, life: &Life, home: PhysReg) -> bool {
        life.by_unit(home, self.grain).all(|(unit, range)| self.is_unit_free(unit, range))
    }

    #[inline]
    pub fn is_unit_free(&self, unit: usize, range: &LiveRange) -> bool {
        self.timeline(unit).is_none_or(|timeline| {
            range.0.iter().all(|segment| timeline.is_free(segment.start, segment.end))
        })
    }

    pub fn stays(&self, unit: usize, start: Slot, end: Slot) -> impl Iterator<Item = &Stay<VReg>> {
        self.timeline(unit).into_iter().flat_map(move |timeline| timeline.overlapping(start, end))
    }

    pub fn extent(&self, unit: usize, start: Slot, end: Slot) -> Option<(Slot, Slot)> {
        self.timeline(unit)?.extent(start, end)
    }

    /// Those that hold the unit during the range, in order and with repeats.
    pub fn holders<'a>(&'a self, unit: usize, range: &'a LiveRange) -> impl Iterator<Item = VReg> {
        range
            .0
            .iter()
            .flat_map(move |it| self.stays(unit, it.start, it.end))
            .map(|stay| stay.holder)
    }
}
