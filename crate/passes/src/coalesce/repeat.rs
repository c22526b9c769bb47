//! Rematerialisation: a copy that must stay gives way to the cheap instruction that set its source.

use wavemir_analysis::Slot;
use wavemir_isa::{Kind, PhysReg, SubReg, Trait, op, reg};
use wavemir_mir::{
    At, Cursor, Function, InstId, NewInst, Operand, Reason, Reg, RegFlags, Site, VReg,
};
use wavemir_target::classes::narrowed;
use wavemir_target::effects::{Liveness, is_repeatable, liveness_at};

use super::Coalescer;
use super::merge::{PARTIAL_WRITE, has_names};
use super::pair::{Pair, is_alone};

/// How far to look for a read of a physical register that a wider move would overwrite.
const REACH: usize = 1000;

const SET_AGAIN: Reason = Reason::new(
    "The two sides of the copy could not be one register, and repeating the instruction that set its source costs no more than the copy.",
)
.adds(RegFlags::UNDEF, "The repeated instruction writes only {reg}, and no other lane has a value.")
.adds(RegFlags::DEAD, "The copy did not write {reg} as such: the implicit operand names what it wrote.")
.adds(RegFlags::IMPLICIT, "The repeated instruction has {reg} for an operand, or the copy wrote it.")
.removes(RegFlags::UNDEF, "The repeated instruction writes the whole register.")
.removes(RegFlags::DEAD, "The repeated instruction is new, and has none of the flags of the copy.")
.overriding();
const WIDENED: Reason = Reason::new(
    "A copy of a part gave way to the instruction that sets the whole, so the value is now in {new}.",
);
const CLASS_OF_REPEAT: Reason = Reason::new(
    "A copy to {result} gave way to the instruction that set its source, so its class suits that too.",
);
const FOLLOWS_VALUE: Reason =
    Reason::new("Its register is gone, so it follows the value to where that is set again.");

impl Coalescer<'_> {
    pub(super) fn source_writer(
        &mut self,
        f: &Function,
        copy: InstId,
        source: VReg,
    ) -> Option<InstId> {
        let value = self.lives.of(f, source).whole.value_at(self.lives.slot(copy))?;
        self.lives.writer(value)
    }

    /// The instruction that set the source, if it can stand in for the copy.
    fn repeatable(&mut self, f: &Function, copy: InstId, source: VReg) -> Option<InstId> {
        let writer = self.source_writer(f, copy, source)?;
        let inst = &f[writer];
        let is_fit = inst.has(Trait::CHEAP_AS_A_MOVE)
            && !inst.is_copy_like()
            && inst.opcode.def_count() == 1
            && is_repeatable(f, inst)
            && is_alone(f, writer)
            && !inst.result().reads_value()
            && !f[copy].result().reads_value()
            && f[copy].implicit().iter().all(|operand| operand.virt().is_none());
        let [here, there] = [copy, writer].map(|inst| self.lives.slot(inst));
        let mut reads = inst.uses().filter(|read| read.reads_value());
        (is_fit && reads.all(|read| self.is_same_at(f, writer, read, [there, here])))
            .then_some(writer)
    }

    fn is_same_at(
        &mut self,
        f: &Function,
        reader: InstId,
        read: &Operand,
        slots: [Slot; 2],
    ) -> bool {
        if let Some(reg) = read.virt() {
            self.lives.voids.forget(reg);
            let life = self.lives.of(f, reg);
            let [first, second] = slots.map(|slot| life.whole.value_at(slot));
            return first == second
                && life.lanes_at(slots[1]).contains(read.sub.lanes() & life.lanes);
        }
        let is_plain_valu = f[reader].is(Kind::VALU) && f[reader].extra_operands().is_empty();
        // The copy wrote only the lanes that are active at it, too.
        let is_mask = read.is(reg::EXEC) && read.is_implicit() && is_plain_valu;
        let slots = &self.lives.intervals.slots;
        is_mask || read.phys().is_none_or(|reg| self.fixed.is_constant(f, slots, reg))
    }

    pub(super) fn repeat_into_virtual(
        &mut self,
        f: &mut Cursor<'_>,
        copy: InstId,
        pair: &Pair,
    ) -> bool {
        let (to, from) = (pair.to, pair.from);
        if to.place.is_part() && from.place.is_part() {
            return false;
        }
        let Some(writer) = self.repeatable(f, copy, from.reg) else { return false };
        let allowed = f.target.result_class(f[writer].opcode);
        let (mut class, mut place) = (pair.class, to.place);
        let mut written = from.place.compose(f[writer].result().sub);
        // A result that is just the part which is written need not grow.
        if place.is_part()
            && place == written
            && let Some(common) =
                allowed.zip(f[to.reg].class()).and_then(|(a, b)| a.common_subclass(b))
        {
            (class, place, written) = (common, SubReg::WHOLE, SubReg::WHOLE);
        }
        let class = allowed.map_or(Some(class), |allowed| narrowed(class, written, allowed));
        let Some(class) = class.filter(|_| has_names(f, to.reg, place)) else { return false };
        if place.is_part() {
            self.widen(f, to.reg, place, copy);
        }
        if f[to.reg].class() != Some(class) {
            f.set_class(to.reg, class, &CLASS_OF_REPEAT);
        }
        let was = f[copy].result();
        let result = was.with_sub(written).with_if(RegFlags::UNDEF, written.is_part());
        self.repeat(f, copy, writer, result.without(RegFlags::DEAD), None);
        if place.is_part() || written != was.sub {
            self.lives.mend(f, to.reg);
        }
        self.release_source(f, from.reg);
        true
    }

    /// Makes a register a part of itself, everywhere but in the copy.
    fn widen(&mut self, f: &mut Cursor<'_>, reg: VReg, place: SubReg, copy: InstId) {
        self.lives.voids.forget(reg);
        let life = self.lives.of(f, reg);
        for site in f.mentions(reg).filter(|site| site.inst != copy).collect::<Vec<Site>>() {
            if f[site].is_def() {
                let is_live = life.whole.value_at(self.lives.slot(site.inst)).is_some();
                f.because(&PARTIAL_WRITE).set_flag(site, RegFlags::UNDEF, !is_live);
            }
            f.because(&WIDENED).substitute(site, reg, place);
        }
    }

    /// `home` is the physical register that the whole source would be.
    pub(super) fn repeat_into_physical(
        &mut self,
        f: &mut Cursor<'_>,
        copy: InstId,
        source: VReg,
        home: PhysReg,
    ) -> bool {
        let Some(writer) = self.repeatable(f, copy, source) else { return false };
        let (Some(wanted), Some(written)) =
            (f[copy].result().phys(), home.sub_reg(f[writer].result().sub))
        else {
            return false;
        };
        let is_allowed = f[writer].opcode == op::IMPLICIT_DEF
            || f.target.result_class(f[writer].opcode).is_some_and(|class| class.contains(written));
        let is_free = |other: PhysReg| {
            !self.fixed.reserved.contains(other)
                && liveness_at(f, other, At::Before(copy), REACH) == Liveness::Dead
        };
        let spare = home.units().filter(|unit| !wanted.units().contains(unit));
        let mut spare = spare.filter_map(|unit| PhysReg::from_units(unit, 1));
        if !is_allowed || !spare.all(is_free) {
            return false;
        }
        let result = Operand::write(written).with_if(RegFlags::DEAD, written != wanted);
        self.repeat(f, copy, writer, result, (written != wanted).then_some(wanted));
        self.fixed.note_write(written, self.lives.slot(copy).register());
        self.release_source(f, source);
        true
    }

    fn repeat(
        &mut self,
        f: &mut Cursor<'_>,
        copy: InstId,
        writer: InstId,
        result: Operand,
        also_written: Option<PhysReg>,
    ) {
        let model = &f[writer];
        let new = NewInst::new(model.opcode)
            .operand(result)
            .operands(model.operands[1..].iter().map(|read| read.without(RegFlags::KILL)))
            .operands(also_written.map(Operand::implicit_write))
            .operands(f[copy].implicit().iter().copied())
            .like(model)
            .location(f[copy].location)
            .complete();
        let source = model.result_vreg();
        self.lives.release_reads(f, copy);
        let new = f.because(&SET_AGAIN).replace(copy, new);
        self.lives.intervals.slots.replace(copy, new);
        if let Some((source, holder)) = source.filter(|&reg| !f.is_used(reg)).zip(result.reg()) {
            let is_whole = result.sub.is_whole() && f[writer].result().sub.is_whole();
            follow_with_debug_reads(f, source, is_whole.then_some(holder), new);
            f.forward_from(f[new].next)
                .take_while(|&inst| f[inst].is_debug())
                .for_each(|inst| self.lives.intervals.slots.share(new, inst));
        }
    }

    fn release_source(&mut self, f: &mut Cursor<'_>, source: VReg) {
        let dead = self.lives.trim(f, source);
        self.lives.eliminate(f, dead);
    }
}

fn follow_with_debug_reads(f: &mut Cursor<'_>, source: VReg, holder: Option<Reg>, setter: InstId) {
    let Some(holder) = holder else { return };
    let mut f = f.because(&FOLLOWS_VALUE);
    for site in f.all_uses(source).collect::<Vec<_>>() {
        f.substitute(site, holder, SubReg::WHOLE);
        f.move_to(site.inst, At::After(setter));
    }
}
