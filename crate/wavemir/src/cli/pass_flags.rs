//! The flags that the passes declare, and `-O`, as arguments of the command.

use clap::{Arg, ArgMatches, Command, Error};
use wavemir_passes::{Flag, FlagKind};

use crate::other_flags;

/// The words that were given, spelled as for `Options::flags`.
pub struct PassFlags(pub Vec<String>);

const LEVEL: &str = "level";

fn argument(flag: &'static Flag) -> Arg {
    let help = format!("{} [default: {}]", flag.summary, flag.spelled_default());
    let arg = Arg::new(flag.name).long(flag.name).help(help);
    match flag.kind {
        FlagKind::Number { .. } => arg.value_name("N"),
        FlagKind::Word(_) => arg.value_name("WORD"),
        FlagKind::Switch { .. } => as_switch(arg),
    }
}

fn as_switch(arg: Arg) -> Arg {
    arg.value_name("0|1").num_args(0..=1).require_equals(true).default_missing_value("1")
}

impl clap::Args for PassFlags {
    fn augment_args(command: Command) -> Command {
        let level = Arg::new(LEVEL)
            .short('O')
            .value_name("LEVEL")
            .help("With -O0, the pipeline leaves out the optimising passes [default: 2]");
        let arguments = std::iter::once(level).chain(wavemir_passes::flags().map(argument));
        let others =
            other_flags::switches().map(|name| as_switch(Arg::new(name).long(name).hide(true)));
        command.args(arguments.map(|arg| arg.help_heading("Flags of passes"))).args(others)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for PassFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        let value = |name| matches.get_one::<String>(name);
        let level = value(LEVEL).map(|level| format!("-O{level}"));
        let names = wavemir_passes::flags().map(|flag| flag.name).chain(other_flags::switches());
        let word = |name| Some(format!("-{name}={}", value(name)?));
        Ok(Self(level.into_iter().chain(names.filter_map(word)).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
