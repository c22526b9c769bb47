//! Two runs differ. Is that the fault of the pass, and if so, of which instruction?

use wavemir_isa::PhysReg;
use wavemir_mir::{Function, Place};

use super::results::{Compared, Surface, compare};
use super::{Culprit, Difference, Version, cause, races, run, stack};
use crate::exec::Machine;
use crate::fault::CauseKind;
use crate::launch::{Bits, Launch};
use crate::load::Agreement;
use crate::run::Runnable;
use crate::setup::is_input;
use crate::value::Origin;

/// Two versions of a function.
pub(super) struct Pair<'a> {
    pub last: &'a Version,
    pub next: &'a Version,
    pub module: &'a [Function],
    pub agreement: &'a Agreement,
}

impl Pair<'_> {
    /// The error says why these inputs show nothing.
    pub fn confirm(
        &self,
        before: &Machine,
        after: &Machine,
        launch: &Launch,
    ) -> Result<Compared, String> {
        if let Some(found @ Compared::Differs(..)) = self.confirm_without_unread(launch) {
            return Ok(found);
        }
        let (last, next) = (self.last, self.next);
        let is_open = last.runnable.program.routines[0].frame.implicit;
        let placement =
            is_open.then(|| stack::placement(&last.function, &next.function, &next.runnable));
        let agreement = Agreement { placement: placement.flatten(), ..self.agreement.clone() };
        let moved = agreement
            .placement
            .as_ref()
            .map(|_| Runnable::agreeing(&last.function, self.module, &agreement));
        let compared = match &moved {
            Some(moved) => compare(&stack::run_moved(moved, &agreement, launch)?, after, launch)?,
            None => compare(before, after, launch)?,
        };
        let Compared::Differs(mut difference, surface, origin) = compared else {
            return Ok(compared);
        };
        keeps_promises(before, after)?;
        let start =
            |runnable: &Runnable| runnable.start(launch).map_err(|error| error.message.clone());
        let (old, new) = (start(moved.as_ref().unwrap_or(&last.runnable))?, start(&next.runnable)?);
        if races::reorders_race(old.clone(), new.clone(), 2 * before.steps.max(after.steps)) {
            return self.confirm_alone(difference.lane, launch);
        }
        let marked = origin.and_then(|origin| marked_undefined(&new, origin, &difference));
        let (old, new) = ((&last.function, old), (&next.function, new));
        difference.culprit = marked.or_else(|| cause::find(old, new, surface, difference.lane));
        point_at_culprit(&mut difference, &next.function, surface);
        Ok(Compared::Differs(difference, surface, origin))
    }

    /// A launch is shown with the later version, so it should set no register that this ignores.
    fn confirm_without_unread(&self, launch: &Launch) -> Option<Compared> {
        let is_read = |name: &str| {
            let register = PhysReg::from_name(name.trim_start_matches('$'));
            register.is_some_and(|register| is_input(&self.next.function, register))
        };
        let mut plainer = launch.clone();
        plainer.registers.retain(|name, _| is_read(name));
        if plainer == *launch {
            return None;
        }
        let before = run(&self.last.runnable, &plainer, plainer.max_steps).ok()?;
        let after = run(&self.next.runnable, &plainer, plainer.max_steps).ok()?;
        self.confirm(&before, &after, &plainer).ok()
    }

    /// One lane cannot race.
    fn confirm_alone(&self, lane: Option<u32>, launch: &Launch) -> Result<Compared, String> {
        let races =
            || "work items race on these inputs, and the pass reorders their accesses".to_owned();
        let exec = Some(Bits(1 << (lane.unwrap_or(0) % self.next.runnable.program.lanes)));
        if launch.args.is_some() || launch.exec == exec {
            return Err(races());
        }
        let alone = Launch { exec, ..launch.clone() };
        let before = run(&self.last.runnable, &alone, alone.max_steps)?;
        let after = run(&self.next.runnable, &alone, alone.max_steps)?;
        match compare(&before, &after, &alone)? {
            Compared::Differs(..) => self.confirm(&before, &after, &alone),
            _ => Err(races()),
        }
    }
}

/// The operand whose flag made the result undefined.
fn marked_undefined(start: &Machine, origin: Origin, difference: &Difference) -> Option<Culprit> {
    use CauseKind::{Dead, Killed, PartialDef, UndefRead};
    let cause = start.program.causes[origin.0 as usize];
    let is_flag = matches!(cause.kind, UndefRead | Killed | Dead | PartialDef);
    Some(Culprit {
        inst: cause.site.inst.filter(|_| is_flag && cause.site.routine == 0)?,
        operand: cause.operand.map(|(index, _)| index),
        lane: difference.lane,
        exec: None,
        values: Vec::new(),
    })
}

fn point_at_culprit(difference: &mut Difference, function: &Function, surface: Surface) {
    let (Some(culprit), finding) = (&difference.culprit, &mut difference.finding) else { return };
    if finding.function != function.name {
        finding.diagnostic.help = Some(format!("the run stops in `{}`", finding.function));
        finding.diagnostic.related.clear();
        finding.function.clone_from(&function.name);
    }
    let (inst, diagnostic) = (culprit.inst, &mut finding.diagnostic);
    diagnostic.place =
        culprit.operand.map_or(Place::Inst(inst), |index| Place::Operand(inst, index));
    diagnostic.related.retain(|(place, _)| place.inst() != Some(inst));
    if let Surface::Inst(shown) = surface
        && shown != inst
    {
        diagnostic.related.push((shown.into(), "the difference shows here".into()));
    }
}

/// Instruction selection uses the scalar unit for what the source program keeps uniform, and takes
/// indexes to be in range. Inputs that break a promise say nothing about the pass that relies on it.
fn keeps_promises(before: &Machine, after: &Machine) -> Result<(), &'static str> {
    let (old, new) = (&before.world.divergence, &after.world.divergence);
    let mixes_units = before.program.routines[0].has_per_lane_scalars;
    if old.in_scalar_address && new.first_lane_reads > old.first_lane_reads {
        Err("the address of a scalar load differs between lanes, and the pass takes the first")
    } else if old.by_descriptor && mixes_units && before.world.memory.is_made_up {
        Err("a made-up descriptor makes a uniform load differ between lanes")
    } else if before.world.wrote_past_vector {
        Err("before the pass, it writes at an index outside the vector")
    } else {
        Ok(())
    }
}
