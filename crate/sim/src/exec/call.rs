//! Calls, returns and stack frames, before and after frame lowering.

use std::rc::Rc;

use super::{Next, State, Wave, World, first_lane};
use crate::fault::{Fault, Problem, Sink, Site};
use crate::memory::{CODE_BASE, STACK_BYTES};
use crate::program::{Call, Clobbers, Operand, Program};
use crate::registers::{Bases, Place, Registers};
use crate::value::{Value, lanes_of};

pub(crate) const MAX_CALL_DEPTH: usize = 256;
/// The most words of vector registers that all the calls of one wave may hold.
const MAX_VECTOR_WORDS: usize = 1 << 21;

#[derive(Clone)]
pub(crate) struct Activation {
    pub routine: usize,
    /// The next operation.
    pub next: u32,
    /// Private addresses: the incoming arguments, the function's own objects, and their end.
    pub base: u32,
    pub locals: u32,
    pub limit: u32,
    caller_registers: Bases,
    /// While it waits for a callee: its physical registers at the call, and which must survive.
    saved: Option<Rc<(Registers, Rc<Clobbers>)>>,
}

impl Activation {
    pub fn enter(program: &Program, index: usize, registers: &mut Registers, base: u32) -> Self {
        let routine = &program.routines[index];
        let frame = routine.frame;
        let aligned = |address: u32| {
            address.checked_next_multiple_of(frame.alignment.max(16)).unwrap_or(address)
        };
        let (locals, end) = if frame.is_placed {
            (base, base.saturating_add(frame.local_bytes))
        } else {
            let locals = aligned(base.saturating_add(frame.argument_bytes));
            (locals, aligned(locals.saturating_add(frame.local_bytes)))
        };
        if frame.implicit {
            set_stack_pointer(registers, program, end);
        }
        let limit = if frame.unbounded { base.saturating_add(STACK_BYTES) } else { end };
        let caller_registers = registers.push(routine.scalars, routine.vectors);
        Self { routine: index, next: 0, base, locals, limit, caller_registers, saved: None }
    }
}

fn set_stack_pointer(registers: &mut Registers, program: &Program, address: u32) {
    let scaled = address.wrapping_mul(program.stack_scale);
    registers.set(Place::STACK_POINTER, 0, Value::new(scaled.into()));
}

/// A number that stands for the place after a call. It is no function's address.
fn return_address(caller: &Activation) -> u64 {
    CODE_BASE + ((caller.routine as u64 + 1) << 32) + u64::from(caller.next) * 4
}

impl Wave {
    pub(super) fn call(
        &mut self,
        call: &Call,
        site: Site,
        program: &Program,
        world: &mut World,
    ) -> Result<Next, Fault> {
        let exec = self.exec().bits;
        let target = Sink::Branch.demand(self.read(call.target, first_lane(exec)), None)?;
        if call.target.is_per_lane()
            && lanes_of(exec).any(|lane| self.read(call.target, lane).bits != target)
        {
            return Err(
                Problem::Unmodelled("a call whose lanes have different callees".into()).into()
            );
        }
        let index =
            usize::try_from(target.wrapping_sub(CODE_BASE).rotate_right(8)).unwrap_or(usize::MAX);
        let callee = program.routines.get(index);
        // A made-up pointer to a function is as good as one to a function that the file lacks.
        let is_unknown = callee.map_or(world.memory.is_made_up, |callee| callee.ops.is_empty());
        if is_unknown && program.invents_callees {
            self.wait_for_all();
            self.call_unknown(call, target, site, world)?;
            return match call.tail {
                true if self.callers.is_empty() => Ok(Next::Switch(State::Finished)),
                true => self.leave(None, program).map(|()| Next::Continue),
                false => Ok(Next::Continue),
            };
        }
        let callee = callee.ok_or(Problem::NoFunctionAt(target))?;
        if callee.ops.is_empty() {
            return Err(Problem::ExternalCall(callee.name.as_str().into()).into());
        }
        if self.callers.len() == MAX_CALL_DEPTH || self.registers.vector_count() > MAX_VECTOR_WORDS
        {
            return Err(Problem::TooDeep(self.callers.len()).into());
        }
        // A callee that has yet to get its waits will begin with one for everything.
        if callee.counters.is_none() {
            self.wait_for_all();
        }
        if call.tail {
            self.drop_frame(program);
        } else {
            if let Some(link) = call.link {
                self.registers.set(link, 0, Value::new(return_address(&self.running)));
            }
            let saved = Some(Rc::new((self.registers.physical(), Rc::clone(&call.clobbered))));
            self.callers.push(Activation { saved, ..self.running.clone() });
        }
        let pointer = self.registers.get(Place::STACK_POINTER, 0);
        let base = match Sink::Address.demand(pointer, None) {
            // Such a callee shows by itself whether it needs the pointer.
            Err(_) if callee.frame.is_lifted => 0,
            pointer => pointer? as u32 / program.stack_scale,
        };
        self.running = Activation::enter(program, index, &mut self.registers, base);
        Ok(Next::Continue)
    }

    fn drop_frame(&mut self, program: &Program) {
        if program.routines[self.running.routine].frame.implicit {
            set_stack_pointer(&mut self.registers, program, self.running.base);
        }
        self.registers.pop(self.running.caller_registers);
    }

    /// Returns to the caller, if there is one.
    pub(super) fn leave(
        &mut self,
        address: Option<Operand>,
        program: &Program,
    ) -> Result<(), Fault> {
        let Some(caller) = self.callers.last() else { return Ok(()) };
        if let Some(address) = address {
            let target =
                Sink::Branch.demand(self.read(address, first_lane(self.exec().bits)), None)?;
            if target != return_address(caller) {
                return Err(Problem::WrongReturn.into());
            }
        }
        self.drop_frame(program);
        if let Some(caller) = self.callers.pop() {
            self.running = caller;
        }
        if let (Some(saved), None) = (self.running.saved.take(), address) {
            saved.1.kept.iter().for_each(|&word| self.registers.restore(word, &saved.0));
        }
        Ok(())
    }
}
