//! Lowers ALU instructions in every encoding: modifiers, `op_sel`, SDWA, packed math and VOPD.

use wavemir_isa::{Generation, Kind, OpName, Operation, Shape, reg};

use super::emit::{Arg, Emitter, Lowered, Resolved, moves, part, temporary};
use super::forms::{Alu, Unit};
use super::shuffle;
use crate::alu::{
    Denormals, EQUAL, F16, F32, Finish, Flow, Formula, Input, LIMITED_RANGE, NOT_EQUAL, Rule, Ty,
    U32, U64,
};
use crate::program::{Action, Compute, Lanes, Operand, Part, Source};
use crate::registers::{Place, slot};

pub(super) const NEGATE: u64 = 1;
pub(super) const ABSOLUTE: u64 = 2;
pub(super) const NEGATE_HIGH: u64 = 2;
pub(super) const HIGH_HALF: u64 = 4;
/// For a packed operation's high half; in a mixed one, a half; elsewhere, the result's high half.
pub(super) const SECOND_SELECTOR: u64 = 8;
const SIGN_EXTEND: u64 = 16;

pub(super) const SDWA_WHOLE: u64 = 6;
const SDWA_EXTEND: u64 = 1;
const SDWA_PRESERVE: u64 = 2;

/// The truth table that takes the second source where the third is set, and else the first.
pub(super) const SELECT: u8 = 0xd8;

/// A source as the instruction gives it.
#[derive(Clone, Copy)]
struct Given {
    value: Operand,
    modifiers: u64,
    /// The SDWA selector.
    field: u64,
    shuffled: bool,
}

impl Given {
    fn plain(value: Operand) -> Self {
        Self { value, modifiers: 0, field: SDWA_WHOLE, shuffled: false }
    }
}

pub(super) fn sdwa_field(selector: u64) -> (u32, u32) {
    match selector as u32 {
        byte @ 0..4 => (8 * byte, 8),
        half @ 4..6 => (16 * (half - 4), 16),
        _ => (0, 32),
    }
}

/// The sources among some explicit operands, in order.
fn given_sources(inst: &Resolved, alu: &Alu, range: std::ops::Range<usize>) -> Vec<Given> {
    use OpName::*;
    let dpp = inst.opcode.has_operand(DppCtrl) || inst.opcode.has_operand(Dpp8);
    let default = if alu.shape == Shape::Packed { SECOND_SELECTOR } else { 0 };
    let with = |value, modifiers: OpName, field: Option<OpName>| Given {
        modifiers: if inst.opcode.has_operand(modifiers) {
            inst.setting(modifiers)
        } else {
            default
        },
        field: field
            .filter(|&name| inst.opcode.has_operand(name))
            .map_or(SDWA_WHOLE, |name| inst.setting(name)),
        ..Given::plain(value)
    };
    let source = |index: usize| {
        let value = inst.args.get(index)?.value;
        Some(match inst.opcode.operand(index)?.name() {
            Some(Src0) => Given { shuffled: dpp, ..with(value, Src0Modifiers, Some(Src0Sel)) },
            Some(Src1) => with(value, Src1Modifiers, Some(Src1Sel)),
            Some(Src2) => with(value, Src2Modifiers, None),
            Some(Simm16) => Given::plain(match (value.part(0, 16), alu.source) {
                (Operand::Constant(bits), Ty::Signed(_)) => Operand::Constant(bits as i16 as u64),
                (value, _) => value,
            }),
            None
            | Some(Imm | ImmX | Sdst | SdstIn | Src0X | Src0Y | Vsrc1X | Vsrc1Y | Src2X | Src2Y) => {
                Given::plain(value)
            }
            _ => return None,
        })
    };
    range.filter_map(source).collect()
}

/// Adds the sources that the instruction does not name, and puts all in the rule's order.
fn complete(
    inst: &Resolved,
    alu: &Alu,
    mut given: Vec<Given>,
    destination: Place,
) -> Lowered<Vec<Given>> {
    for letter in alu.rule.sources.bytes().skip(given.len()) {
        let value = match letter {
            b'm' => inst.condition()?.value,
            b'l' => Operand::LaneNumber,
            _ => destination.into(),
        };
        let modifiers = if alu.shape == Shape::Packed { SECOND_SELECTOR } else { 0 };
        given.push(Given { modifiers, ..Given::plain(value) });
    }
    if alu.reversed {
        given.swap(0, 1);
    }
    Ok(given)
}

/// The type of a source, the bits of the operand that hold it, and whether it is a control.
fn input(letter: u8, alu: &Alu) -> (Ty, u32, bool) {
    let width = alu.source.width() as u8;
    match letter {
        b's' => (alu.source, 0, false),
        b'd' => (alu.result, 0, false),
        b'r' => (Ty::Unsigned(width), 0, false),
        b'e' => (Ty::Signed(width.min(32)), 0, false),
        b'W' => (U64, 0, false),
        b'L' | b'H' => (Ty::Unsigned(16), if letter == b'H' { 16 } else { 0 }, false),
        b'0'..=b'3' => (Ty::Unsigned(8), 8 * u32::from(letter - b'0'), false),
        b'm' => (Ty::Mask, 0, false),
        b'n' => (Ty::Unsigned(width.ilog2() as u8), 0, true),
        _ => (U32, 0, letter == b'c'),
    }
}

fn denormals(alu: &Alu, generation: Generation) -> Denormals {
    match alu.unit() {
        Unit::MultiplyAdd { .. } if alu.source == F16 => Denormals::Flushed,
        Unit::MultiplyAdd { .. } | Unit::Transcendental => Denormals::SinglesFlushed,
        Unit::Selection if generation < Generation::Gfx9 => Denormals::Kept,
        _ => Denormals::ByMode,
    }
}

impl Emitter<'_> {
    /// Builds one part. `high` asks for the upper element of a packed operation.
    fn bind(
        &self,
        inst: &Resolved,
        alu: &Alu,
        rule: Rule,
        given: &[Given],
        high: bool,
        destination: Place,
    ) -> Lowered<Part> {
        let generation = self.target.generation();
        let mut formula = Formula {
            result: alu.result,
            constant: alu.outcomes | inst.setting(OpName::Bitop3) as u8,
            finish: if inst.setting(OpName::Clamp) == 0 { Finish::Plain } else { Finish::Clamp },
            scale: inst.setting(OpName::Omod) as u8,
            denormals: denormals(alu, generation),
            keeps_zero_sign: self.signless_zeros,
            compares: matches!(
                alu.operation,
                Operation::Cmp | Operation::Bitcmp0 | Operation::Bitcmp1
            ),
            ..Formula::uniform(&rule, alu.source)
        };
        if alu.unit() == Unit::Trigonometric && generation < Generation::Gfx9 {
            formula.constant = LIMITED_RANGE;
        }
        if !alu.result.is_float() && generation < Generation::Gfx8 {
            formula.finish = Finish::Plain;
        }
        if formula.finish == Finish::Clamp && alu.result.width() == 64 && !alu.result.is_float() {
            return Err("with a 64-bit integer clamp");
        }
        let mut sources = Vec::new();
        for (index, (letter, given)) in rule.sources.bytes().zip(given).enumerate() {
            let (mut ty, mut from, control) = input(letter, alu);
            let set = |bit: u64| given.modifiers & bit != 0;
            let (mut negate, mut absolute) = (set(NEGATE), set(ABSOLUTE));
            let element = alu.source.width();
            match alu.shape {
                Shape::Packed => {
                    // A constant for two floats is 32 bits, which serve for both.
                    let repeated = element == 32 && matches!(given.value, Operand::Constant(_));
                    from = if set(if high { SECOND_SELECTOR } else { HIGH_HALF }) && !repeated {
                        element
                    } else {
                        0
                    };
                    (negate, absolute) = (set(if high { NEGATE_HIGH } else { NEGATE }), false);
                }
                Shape::Mixed | Shape::MixedToHigh if set(SECOND_SELECTOR) => {
                    (ty, from) = (F16, if set(HIGH_HALF) { 16 } else { 0 })
                }
                Shape::Mixed | Shape::MixedToHigh => ty = F32,
                Shape::ChosenSigns => {
                    formula.constant |= u8::from(negate) << index;
                    negate = false;
                }
                _ if letter == b'w' && given.modifiers & !SECOND_SELECTOR != 0 => {
                    return Err("with modifiers on packed sources");
                }
                _ => {
                    let is_half =
                        matches!(given.value, Operand::Register(place) if place.width <= 16);
                    from += if set(HIGH_HALF) && ty.width() <= 16 && !is_half { 16 } else { 0 };
                }
            }
            let (mut operand, mut signed_from) = (given.value, 0);
            if given.field != SDWA_WHOLE {
                let (start, width) = sdwa_field(given.field);
                operand = operand.part(start, width);
                signed_from = if set(SIGN_EXTEND) { width as u8 } else { 0 };
            }
            if ty != Ty::Mask && from != 0 {
                operand = operand.part(from, ty.width());
            }
            formula.inputs[index] = Input { ty, negate, absolute, control };
            sources.push(Source { operand, signed_from, mask: false, shuffled: given.shuffled });
        }
        let mut part = part(formula, &sources, destination);
        // A scalar instruction that writes a boolean computes a whole lane mask.
        part.per_lane &= alu.vector || !destination.is_boolean() || !destination.local;
        Ok(part)
    }

    pub fn alu(&mut self, inst: &Resolved, alu: &Alu) -> Lowered {
        let mut given =
            given_sources(inst, alu, inst.opcode.def_count()..inst.opcode.operand_count());
        if alu.shape == Shape::Compare {
            return self.compare(inst, alu, &given);
        }
        let destination = inst.result()?;
        if matches!(alu.shape, Shape::SavesExec | Shape::WritesExec) {
            return self.write_exec(inst, alu);
        }
        if let Some(carry) = given
            .get_mut(2)
            .filter(|_| !alu.vector && alu.shape == Shape::Carries && !destination.vector)
        {
            // The pseudos take their carry as a lane mask.
            let (set, zero) = (temporary(false, 0, 1), Operand::Constant(0));
            let mask = Source { mask: true, ..carry.value.into() };
            self.compute(vec![part(Formula::differs(self.mask_type()), &[mask, zero.into()], set)]);
            carry.value = set.into();
        }
        let given = complete(inst, alu, given, destination)?;
        let build = |rule, high, place| self.bind(inst, alu, rule, &given, high, place);
        let old = inst.named(OpName::Old).or(inst.named(OpName::VdstIn));
        let mut parts = old
            .filter(|old| old.value != destination.into())
            .map_or_else(Vec::new, |old| moves(destination, old.value));
        let mut afterwards = Vec::new();
        match alu.shape {
            Shape::Packed => {
                let width = alu.source.width();
                parts.push(build(alu.rule, false, destination.part(0, width))?);
                parts.push(match alu.rule.flow {
                    Flow::Copy => self.bind(
                        inst,
                        alu,
                        alu.rule,
                        given.get(1..).unwrap_or_default(),
                        false,
                        destination.part(width, width),
                    )?,
                    _ => build(alu.rule, true, destination.part(width, width))?,
                });
            }
            Shape::Mixed | Shape::MixedToHigh => parts.push(build(
                alu.rule,
                false,
                destination
                    .part(if alu.shape == Shape::MixedToHigh { 16 } else { 0 }, alu.result.width()),
            )?),
            Shape::ScaledByVcc => {
                let [plain, scaled] =
                    [0, 1].map(|number| temporary(true, number, destination.width()));
                parts.extend([
                    build(alu.rule, false, plain)?,
                    build(alu.second.unwrap_or(alu.rule), false, scaled)?,
                ]);
                let mut select = Formula::bitwise(SELECT, Ty::Unsigned(destination.width as u8));
                let choice = temporary(true, 2, 1);
                parts.extend(self.copy(
                    &Arg::of(choice.into()),
                    &self.lane_mask(inst.condition()?),
                    inst.origin,
                )?);
                select.inputs[2] = Input::plain(Ty::Signed(1));
                afterwards.push(part(
                    select,
                    &[plain.into(), scaled.into(), choice.into()],
                    destination,
                ));
            }
            _ => {
                let mut main = build(alu.rule, false, destination)?;
                if alu.shape == Shape::Packs {
                    main.formula.result = Ty::Unsigned(destination.width().min(64) as u8);
                }
                if alu.vector {
                    self.place_result(inst, alu, &mut main, &mut parts, &mut afterwards);
                }
                parts.push(main);
                self.second_result(inst, alu, &given, &mut parts, &mut afterwards)?;
            }
        }
        let shuffle = shuffle::dpp(inst, self.target)?.map(Box::new);
        self.emit(Action::Compute(Compute::new(parts, shuffle, Lanes::Active)));
        self.compute(afterwards);
        Ok(())
    }

    /// VCC at the wave's width, though the instruction may name all of it.
    fn lane_mask(&self, arg: &Arg) -> Arg {
        Arg { place: arg.place.map(|place| place.part(0, self.lanes())), ..*arg }
    }

    /// Narrows a vector result to its part of the register, and settles the rest.
    fn place_result(
        &self,
        inst: &Resolved,
        alu: &Alu,
        main: &mut Part,
        before: &mut Vec<Part>,
        afterwards: &mut Vec<Part>,
    ) {
        let whole = main.destination;
        if inst.opcode.has_operand(OpName::DstSel) && inst.setting(OpName::DstSel) != SDWA_WHOLE {
            let (from, width) = sdwa_field(inst.setting(OpName::DstSel));
            let tied = inst.args.iter().find(|arg| arg.implicit && arg.tied && !arg.is_def);
            main.destination = whole.part(from, width);
            match inst.setting(OpName::DstUnused) {
                SDWA_PRESERVE => {
                    before.extend(tied.map_or_else(Vec::new, |old| moves(whole, old.value)))
                }
                unused => {
                    before.extend(moves(whole, Operand::Constant(0)));
                    let field = Source { signed_from: width as u8, ..main.destination.into() };
                    afterwards.extend(
                        (unused == SDWA_EXTEND)
                            .then(|| part(Formula::copy(U32), &[field], whole.part(from, 32))),
                    );
                }
            }
        } else if main.formula.result.width() == 16 && whole.width() == 32 {
            let selects = inst.opcode.has_operand(OpName::OpSel);
            let keeps_from = match alu.unit() {
                Unit::MultiplyAdd { short: true } => Generation::Gfx9,
                _ => Generation::Gfx10,
            };
            let zeroes =
                inst.opcode.is(Kind::SDWA) || !selects && self.target.generation() < keeps_from;
            if selects && inst.setting(OpName::Src0Modifiers) & SECOND_SELECTOR != 0 {
                main.destination = whole.part(16, 16);
            } else if !zeroes {
                // The hardware keeps the other half, but MIR counts the whole register as written.
                main.destination = whole.part(0, 16);
                if !inst.opcode.has_operand(OpName::Old) {
                    before.extend(moves(whole.part(16, 16), Operand::Undefined(inst.origin)));
                }
            }
        }
    }

    /// A carry mask, or SCC.
    fn second_result(
        &self,
        inst: &Resolved,
        alu: &Alu,
        given: &[Given],
        parts: &mut Vec<Part>,
        afterwards: &mut Vec<Part>,
    ) -> Lowered {
        let explicit = inst.results().ok().map(|[_, flag]| flag);
        let flag =
            explicit.or_else(|| inst.implicit(if alu.vector { reg::VCC } else { reg::SCC }, true));
        let Some(flag) = flag.filter(|flag| !flag.dead) else { return Ok(()) };
        let (place, main) = (flag.place()?, inst.result()?);
        let carries = alu.shape == Shape::Carries && alu.source.width() <= 32;
        let Some(rule) = alu.second.or(carries.then_some(alu.rule)) else {
            match alu.vector || alu.shape == Shape::Carries {
                true => afterwards.extend(moves(place, Operand::Undefined(inst.origin))),
                false => afterwards.push(nonzero(main, place)),
            }
            return Ok(());
        };
        let spread = !alu.vector && place.width() > 1;
        let bit = if spread { temporary(place.vector, 1, 1) } else { place.part(0, self.lanes()) };
        let mut second = self.bind(inst, alu, rule, given, false, bit)?;
        second.formula.result = if alu.vector { Ty::Mask } else { Ty::Unsigned(1) };
        second.formula.finish = if carries { Finish::Overflows(alu.result) } else { Finish::Plain };
        second.per_lane |= alu.vector;
        parts.push(second);
        if spread {
            let source = Source { signed_from: 1, ..bit.into() };
            afterwards.push(part(Formula::copy(self.mask_type()), &[source], place));
        }
        Ok(())
    }

    fn compare(&mut self, inst: &Resolved, alu: &Alu, given: &[Given]) -> Lowered {
        let explicit = inst.results().ok().map(|[mask]| mask);
        let implicit =
            [reg::SCC, reg::VCC, reg::EXEC].map(|register| inst.implicit(register, true));
        let mut parts = Vec::new();
        for result in implicit.into_iter().chain([explicit]).flatten() {
            let mut part = self.bind(
                inst,
                alu,
                alu.rule,
                given,
                false,
                result.place()?.part(0, self.lanes()),
            )?;
            part.formula.result = if alu.vector { Ty::Mask } else { Ty::Unsigned(1) };
            part.formula.finish = Finish::Plain;
            part.per_lane |= alu.vector;
            if !alu.source.is_float() && matches!(alu.outcomes, EQUAL | NOT_EQUAL) {
                part.formula.flow = Flow::Equal;
            }
            parts.push(part);
        }
        let shuffle = shuffle::dpp(inst, self.target)?.map(Box::new);
        self.emit(Action::Compute(Compute::new(parts, shuffle, Lanes::Active)));
        Ok(())
    }

    fn write_exec(&mut self, inst: &Resolved, alu: &Alu) -> Lowered {
        let (exec, saved) = (Place::scalar(slot::EXEC, alu.source.width()), inst.result()?);
        let sources = [inst.source()?.mask(), exec.into()];
        let new = |place| part(Formula::uniform(&alu.rule, alu.source), &sources, place);
        let keeps_old = alu.shape == Shape::SavesExec;
        let mut parts = if keeps_old { moves(saved, exec.into()) } else { vec![new(saved)] };
        parts.push(new(exec));
        self.compute(parts);
        if let Some(scc) = inst.implicit(reg::SCC, true).filter(|scc| !scc.dead) {
            self.compute(vec![nonzero(exec, scc.place()?)]);
        }
        Ok(())
    }

    pub fn dual(&mut self, inst: &Resolved, x: &Alu, y: &Alu) -> Lowered {
        let middle = inst.opcode.index_of(OpName::Src0Y).ok_or("in this form")?;
        let mut parts = Vec::new();
        let [x_result, y_result] = inst.results()?;
        let (first, end) = (inst.opcode.def_count(), inst.opcode.operand_count());
        for (alu, result, range) in [(x, x_result, first..middle), (y, y_result, middle..end)] {
            let destination = result.place()?;
            let given = complete(inst, alu, given_sources(inst, alu, range), destination)?;
            parts.push(self.bind(inst, alu, alu.rule, &given, false, destination)?);
        }
        self.compute(parts);
        Ok(())
    }
}

pub(super) fn nonzero(value: Place, flag: Place) -> Part {
    let width = if value.is_boolean() { 64 } else { value.width().min(64) };
    part(
        Formula::differs(Ty::Unsigned(width as u8)),
        &[value.into(), Operand::Constant(0).into()],
        flag,
    )
}
