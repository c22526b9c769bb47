//! What a session gives to take elsewhere.

use wavemir_mir::{Diagnostic, Module, print};

use super::run::Run;
use super::{Session, Subject};
use crate::report::Commands;
use crate::{Error, Options, driver, export};

impl Session {
    /// The whole file after a step.
    pub fn mir(&mut self, step: usize) -> Result<String, Error> {
        let options = print::Options::default();
        // The usual file has one function, and printing it needs no copy.
        if let (Subject::Run(run, _), Some(function)) = (&self.subject, self.known_after(step))
            && run.input.module.functions.len() == 1
        {
            let mut text = String::new();
            print::write_ir(&run.input.module.ir, &mut text);
            print::write_function(function, options, &mut text, None);
            return Ok(text);
        }
        Ok(print::module(&self.module(step)?, options))
    }

    /// The whole file after a step, as assembly.
    pub fn assembly(&mut self, step: usize) -> Result<String, Error> {
        let module = self.verified_module(step)?;
        wavemir_emit::assembly(&module.functions, false).map_err(|all| first_of(&module, all))
    }

    /// The whole file after a step, as a relocatable ELF file.
    pub fn object(&mut self, step: usize) -> Result<Vec<u8>, Error> {
        let module = self.verified_module(step)?;
        wavemir_emit::object(&module.functions).map_err(|all| first_of(&module, all))
    }

    /// The input as a lit test, whose CHECK lines match the result of a step.
    pub fn lit_test(&mut self, step: usize) -> Result<String, Error> {
        let (run, options) = self.repeatable(step)?;
        Ok(export::lit_test(&options, &run.input, &self.verified_module(step)?))
    }

    /// The input as llc must have it, to read it as wavemir did.
    pub fn portable_input(&self) -> Result<String, Error> {
        let (run, options) = self.repeatable(0)?;
        Ok(export::portable::input(&options, &run.input))
    }

    /// The commands that take [`Self::portable_input`] as far as a step.
    pub fn commands(&self, step: usize) -> Result<Commands, Error> {
        let (run, options) = self.repeatable(step)?;
        Ok(export::commands_for(&options, &run.input.module))
    }

    /// The run, and the options that repeat it up to a step.
    fn repeatable(&self, step: usize) -> Result<(&Run<'static>, Options), Error> {
        self.check_step(step)?;
        let Subject::Run(run, _) = &self.subject else {
            return Err(Error::new("a comparison runs no passes, so there is nothing to repeat"));
        };
        let mut options = self.options.up_to(&run.setup, step);
        if options.mtriple.is_empty() {
            options.mtriple = run.input.module.ir.triple.clone().unwrap_or_default();
        }
        Ok((run, options))
    }

    /// The timeline speaks of one function, and a comparison may not have verified any.
    fn verified_module(&self, step: usize) -> Result<Module, Error> {
        let module = self.module(step)?;
        let is_wrong = |function| Some((function, driver::errors(function).into_iter().next()?));
        match module.functions.iter().find_map(is_wrong) {
            Some((function, error)) => Err(Error::new(format!(
                "`{}` fails verification: {}",
                function.name, error.message
            ))),
            None => Ok(module),
        }
    }
}

fn first_of(module: &Module, mut problems: Vec<(usize, Diagnostic)>) -> Error {
    let (index, problem) = problems.swap_remove(0);
    let inst = module.functions.get(index).zip(problem.place.inst());
    let error = Error::of(problem);
    match inst {
        Some((f, inst)) => Error::new(format!("{error} (`{}` in `{}`)", f[inst].opcode, f.name)),
        None => error,
    }
}
