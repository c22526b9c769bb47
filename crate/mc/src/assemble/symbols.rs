//! The symbols of a file, and the values of expressions that use them.

use crate::symbol::Specifier;
use crate::term::{Operator, Term};
use rustc_hash::FxHashMap;
use std::cell::Cell;
use std::ops::Range;
use wavemir_isa::{Generation, Target};

/// How long a chain of symbols may be in which each is defined by a later one.
const MAX_DEPTH: usize = 400;

pub(super) type Id = usize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Place {
    pub section: usize,
    pub offset: u64,
}

/// An expression in postfix order. Its symbols are those that the names meant where it was written.
pub(super) type Formula = Vec<Step>;

pub(super) enum Step {
    Number(i64),
    Symbol(Id, Specifier),
    Unary(char),
    Binary(Operator),
    Call(&'static str, usize),
}

#[derive(Default)]
pub(super) enum Meaning {
    #[default]
    Undefined,
    Label(Place),
    Number(i64),
    Formula(Formula),
    /// The linker places it. `section` is one of the `SHN_` numbers.
    Common {
        section: u16,
        alignment: u64,
    },
}

#[derive(Default)]
pub(super) struct Entry {
    pub name: String,
    pub meaning: Meaning,
    pub kind: u8,
    pub binding: Option<u8>,
    pub visibility: u8,
    pub size: Option<Formula>,
    /// Whether no file lists it: it is built in, has no name of its own, or has been defined anew.
    pub is_unlisted: bool,
    /// Whether a formula refers to it.
    pub is_used: bool,
    /// Where it is defined, or else first named.
    pub span: Range<usize>,
    /// Its value, or the symbol that this waits for. While it is computed, that is itself.
    known: Cell<Option<Result<Value, Id>>>,
}

/// An address in an expression.
#[derive(Clone, Copy)]
pub(super) struct Base {
    pub id: Id,
    pub specifier: Specifier,
    /// `None` if the linker supplies it.
    pub place: Option<Place>,
}

/// `plus - minus + number`.
#[derive(Clone, Copy, Default)]
pub(super) struct Value {
    pub plus: Option<Base>,
    pub minus: Option<Base>,
    pub number: i64,
    /// Whether a label went into it.
    needs_layout: bool,
}

pub(super) enum Fault {
    /// This symbol may still be defined.
    Waits(Id),
    Wrong(&'static str),
}

const NOT_AN_ADDRESS: Fault =
    Fault::Wrong("this must come to a number, or to a symbol and an offset");

impl Value {
    fn of(number: i64) -> Self {
        Self { number, ..Self::default() }
    }

    pub fn as_number(self) -> Option<i64> {
        (self.plus.is_none() && self.minus.is_none()).then_some(self.number)
    }

    fn negated(self) -> Self {
        Self { plus: self.minus, minus: self.plus, number: self.number.wrapping_neg(), ..self }
    }

    /// Two places in one section cancel.
    fn sum(self, other: Self) -> Option<Self> {
        let (mut plus, mut minus) = ([self.plus, other.plus], [self.minus, other.minus]);
        let mut number = self.number.wrapping_add(other.number);
        let place = |base: Option<Base>| base.filter(|it| it.specifier == Specifier::None)?.place;
        for (added, taken) in [(0, 1), (1, 0)] {
            if let Some((to, from)) = place(plus[added]).zip(place(minus[taken]))
                && to.section == from.section
            {
                number = number.wrapping_add(to.offset.wrapping_sub(from.offset) as i64);
                (plus[added], minus[taken]) = (None, None);
            }
        }
        let one = |[first, second]: [Option<Base>; 2]| {
            first.and(second).is_none().then(|| first.or(second))
        };
        Some(Self { plus: one(plus)?, minus: one(minus)?, number, needs_layout: false })
    }
}

pub(super) struct Table {
    pub entries: Vec<Entry>,
    ids: FxHashMap<String, Id>,
    /// For each numeric label, its last definition and its next.
    numeric: FxHashMap<i64, [Option<Id>; 2]>,
    temporaries: usize,
    target: Target,
    /// Whether the text has ended, so that what is undefined is left to the linker.
    pub is_complete: bool,
}

impl Table {
    pub fn new(target: Target) -> Self {
        let (ids, numeric) = Default::default();
        Self { entries: Vec::new(), ids, numeric, temporaries: 0, target, is_complete: false }
    }

    pub fn is_defined(&self, name: &str) -> bool {
        self.ids
            .get(name)
            .is_some_and(|&id| !matches!(self.entries[id].meaning, Meaning::Undefined))
    }

    pub fn id(&mut self, name: &str, span: Range<usize>) -> Id {
        if let Some(&id) = self.ids.get(name) {
            return id;
        }
        self.ids.insert(name.into(), self.entries.len());
        self.entries.push(Entry { name: name.into(), span, ..Entry::default() });
        self.entries.len() - 1
    }

    pub fn temporary(&mut self, span: Range<usize>) -> Id {
        let name = format!(".Ltmp{}", self.temporaries);
        self.temporaries += 1;
        self.entries.push(Entry { name, span, is_unlisted: true, ..Entry::default() });
        self.entries.len() - 1
    }

    /// The symbol that `1f` means. `defines` makes it what `1b` means from now on.
    pub fn next_numeric(&mut self, number: i64, defines: bool, span: Range<usize>) -> Id {
        let [last, next] = self.numeric.get(&number).copied().unwrap_or_default();
        let id = next.unwrap_or_else(|| self.temporary(span));
        self.numeric.insert(number, if defines { [Some(id), None] } else { [last, Some(id)] });
        id
    }

    pub fn last_numeric(&self, number: i64) -> Option<Id> {
        self.numeric.get(&number)?[0]
    }

    /// Gives a symbol a value. Formulas that use its old value keep that.
    pub fn assign(&mut self, mut id: Id, meaning: Meaning, span: Range<usize>) {
        let old = &mut self.entries[id];
        if old.is_used && !matches!(old.meaning, Meaning::Undefined) {
            let Entry { kind, binding, visibility, is_unlisted, .. } = *old;
            let (name, size) = (old.name.clone(), old.size.take());
            old.is_unlisted = true;
            id = self.entries.len();
            self.ids.insert(name.clone(), id);
            self.entries.push(Entry {
                name,
                kind,
                binding,
                visibility,
                size,
                is_unlisted,
                ..Entry::default()
            });
        }
        let entry = &mut self.entries[id];
        (entry.meaning, entry.span, entry.known) = (meaning, span, Cell::new(None));
    }

    /// The value of a symbol, if that is a number which does not depend on where labels are.
    pub fn constant(&self, name: &str) -> Option<i64> {
        let value = self.value_of(*self.ids.get(name)?, 0).ok()?;
        value.as_number().filter(|_| !value.needs_layout)
    }

    pub fn evaluate(&self, formula: &[Step]) -> Result<Value, Fault> {
        self.run(formula, 0)
    }

    pub fn number(&self, formula: &[Step]) -> Result<i64, Fault> {
        let value = self.evaluate(formula)?;
        let undefined =
            [value.plus, value.minus].into_iter().flatten().find(|it| it.place.is_none());
        value.as_number().ok_or(match undefined {
            Some(base) => Fault::Waits(base.id),
            None => Fault::Wrong("this must come to a number, not an address"),
        })
    }

    pub fn explain(&self, fault: Fault) -> String {
        match fault {
            Fault::Waits(id) if self.is_complete => {
                format!("`{}` is not defined", self.entries[id].name)
            }
            Fault::Waits(id) => format!("`{}` must be defined before this", self.entries[id].name),
            Fault::Wrong(message) => message.into(),
        }
    }

    pub fn value_of(&self, id: Id, depth: usize) -> Result<Value, Fault> {
        let entry = &self.entries[id];
        let at = |place| {
            let plus = Some(Base { id, specifier: Specifier::None, place });
            Value { plus, needs_layout: true, ..Value::default() }
        };
        let formula = match &entry.meaning {
            Meaning::Undefined if !self.is_complete => return Err(Fault::Waits(id)),
            Meaning::Undefined | Meaning::Common { .. } => return Ok(at(None)),
            Meaning::Label(place) => return Ok(at(Some(*place))),
            Meaning::Number(number) => return Ok(Value::of(*number)),
            Meaning::Formula(formula) => formula,
        };
        // Callers share their callees' symbols, so without a memory this would take exponential time.
        match entry.known.get() {
            Some(Ok(value)) => return Ok(value),
            Some(Err(awaited)) if awaited == id => {
                return Err(Fault::Wrong("a symbol is defined by itself"));
            }
            _ if depth > MAX_DEPTH => {
                return Err(Fault::Wrong("a symbol may be defined through 400 later ones"));
            }
            Some(Err(awaited))
                if !self.is_complete
                    && matches!(self.entries[awaited].meaning, Meaning::Undefined) =>
            {
                return Err(Fault::Waits(awaited));
            }
            _ => entry.known.set(Some(Err(id))),
        }
        let value = self.run(formula, depth + 1).map(|value| match value {
            // An alias is a symbol of its own, which the linker may replace.
            Value {
                plus: Some(Base { place: Some(place), specifier: Specifier::None, .. }),
                minus: None,
                number,
                ..
            } => at(Some(Place { offset: place.offset.wrapping_add_signed(number), ..place })),
            _ => value,
        });
        entry.known.set(match value {
            Ok(value) => Some(Ok(value)),
            Err(Fault::Waits(awaited)) => Some(Err(awaited)),
            Err(Fault::Wrong(_)) => None,
        });
        value
    }

    fn run(&self, formula: &[Step], depth: usize) -> Result<Value, Fault> {
        let (mut stack, mut needs_layout) = (Vec::<Value>::new(), false);
        for step in formula {
            let count = match *step {
                Step::Number(_) | Step::Symbol(..) => 0,
                Step::Unary(_) => 1,
                Step::Binary(_) => 2,
                Step::Call(_, count) => count,
            };
            let first = stack.len() - count;
            let value = self.step(step, &stack[first..], depth)?;
            needs_layout |= value.needs_layout;
            stack.truncate(first);
            stack.push(value);
        }
        Ok(Value { needs_layout, ..stack[0] })
    }

    fn step(&self, step: &Step, inputs: &[Value], depth: usize) -> Result<Value, Fault> {
        let number = |value: &Value| match value.plus.or(value.minus) {
            Some(Base { id, place: None, .. }) => Err(Fault::Waits(id)),
            _ => value.as_number().ok_or(NOT_AN_ADDRESS),
        };
        match *step {
            Step::Number(number) => Ok(Value::of(number)),
            Step::Symbol(id, Specifier::None) => self.value_of(id, depth),
            Step::Symbol(id, specifier) => {
                let value = self.value_of(id, depth)?;
                let base = value.plus.unwrap_or(Base { id, specifier, place: None });
                let number = if value.plus.is_some() { value.number } else { 0 };
                Ok(Value { plus: Some(Base { specifier, ..base }), number, ..value })
            }
            Step::Unary('+') => Ok(inputs[0]),
            Step::Unary('-') => Ok(inputs[0].negated()),
            Step::Unary(sign) => Ok(Value::of(Term::apply_unary(sign, number(&inputs[0])?))),
            Step::Binary(operator) => match operator.mark {
                "+" => inputs[0].sum(inputs[1]).ok_or(NOT_AN_ADDRESS),
                "-" => inputs[0].sum(inputs[1].negated()).ok_or(NOT_AN_ADDRESS),
                _ => (operator.apply(number(&inputs[0])?, number(&inputs[1])?).map(Value::of))
                    .ok_or(Fault::Wrong("division by zero")),
            },
            Step::Call(function, _) => {
                let arguments = inputs.iter().map(number).collect::<Result<Vec<_>, _>>()?;
                (call(&self.target, function, &arguments).map(Value::of))
                    .ok_or(Fault::Wrong("these arguments do not suit the function"))
            }
        }
    }
}

fn call(target: &Target, function: &str, arguments: &[i64]) -> Option<i64> {
    let counts = arguments.iter().map(|&it| u16::try_from(it).ok().map(u32::from));
    let counts = counts.collect::<Option<Vec<u32>>>().unwrap_or_default();
    Some(match (function, &*counts) {
        ("extrasgprs", &[vcc, flat_scratch, xnack]) => {
            target.extra_sgprs(vcc != 0, flat_scratch != 0, xnack != 0).into()
        }
        ("totalnumvgprs", &[agprs, vgprs]) => target.total_vgprs(vgprs, agprs).into(),
        ("occupancy", &[most @ (1..), granule @ (1..), file, generation, start, sgprs, vgprs]) => {
            // LLVM's numbers for the generations.
            let generation = match generation {
                ..=6 => Generation::Gfx6,
                7 | 8 => Generation::Gfx8,
                _ => Generation::Gfx10,
            };
            let by_sgprs = (sgprs > 0).then(|| generation.waves_by_sgprs(sgprs).unwrap_or(most));
            let by_vgprs =
                (vgprs > 0).then(|| (file / vgprs.next_multiple_of(granule)).clamp(1, most));
            by_sgprs.into_iter().chain(by_vgprs).fold(start, u32::min).into()
        }
        _ => return Term::apply_call(function, arguments),
    })
}
