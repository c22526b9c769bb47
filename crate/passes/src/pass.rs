//! What a pass declares, and the checks and bookkeeping around running one.

use bitflags::bitflags;
use wavemir_isa::Target;
use wavemir_mir::{Code, Cursor, Diagnostic, Function, Place, Reason, Vacancies};
use wavemir_target::branch::stray_branch;

use crate::{Coverage, Flag, FlagValues};

bitflags! {
    /// Analyses that change what later passes do while they are alive.
    ///
    /// A pass that uses one computes it afresh, so only the fact that it is alive is carried along.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Analyses: u8 {
        const LIVE_VARIABLES = 1;
        const LIVE_INTERVALS = 1 << 1;
        const LOOPS = 1 << 2;
        /// The allocator's choices, and when its stack slots are live. The function carries these.
        const ASSIGNMENT = 1 << 3;
        const SPILL_SLOTS = 1 << 4;
        /// Where the coalescer's erased copies left lanes with no value, for just the next pass.
        const VOIDS = 1 << 5;
    }

    /// The five fixes that can be switched off.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Fixes: u8 {
        const I1_VALU = 1;
        const I1_LOGIC = 1 << 1;
        const SMRD_KILL = 1 << 2;
        const IMPLICIT_OPS = 1 << 3;
        const UNDEF_LANES = 1 << 4;
    }

    /// The stage that a function must be at.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Needs: u8 {
        const SSA = 1;
        const NO_PHIS = 1 << 1;
        const NO_VREGS = 1 << 2;
        const TRACKED_LIVENESS = 1 << 3;
        /// Along an edge that is not listed, values would be taken for dead and blocks for unreachable.
        const LISTED_EDGES = 1 << 4;
        /// A virtual register is let pass if nothing reads its value.
        const NO_VIRTUAL_VALUES = 1 << 5;
    }
}

impl Fixes {
    /// As `-revert-fix` spells them, in the order of the bits.
    pub const NAMES: [&str; 5] =
        ["i1-valu", "i1-logic", "smrd-kill", "implicit-ops", "undef-lanes"];

    pub fn named(name: &str) -> Option<Self> {
        Self::NAMES
            .iter()
            .position(|&known| known == name)
            .map(|bit| Self::from_bits_retain(1 << bit))
    }
}

/// What a pass knows beyond the function.
#[derive(Clone, Debug, Default)]
pub struct Context {
    pub reverted: Fixes,
    pub alive: Analyses,
    pub flags: FlagValues,
}

impl Context {
    /// False under `optnone` or `-O0`, for a pass that runs even then, but does less.
    pub fn optimizes(&self, f: &Function) -> bool {
        self.flags.optimizes() && !f.ir.has_attribute("optnone")
    }
}

/// An error means that the pass cannot handle the function, and names what it lacks.
pub type Outcome = Result<(), Diagnostic>;

pub struct Pass {
    pub name: &'static str,
    /// Its name for `-passes`, where that differs.
    pub alias: Option<&'static str>,
    /// One sentence on what it does.
    pub summary: &'static str,
    pub needs: Needs,
    pub makes: Analyses,
    pub preserves: Analyses,
    /// Whether it is of our own design, rather than equal to llc's pass of the same name.
    pub is_our_own: bool,
    /// It refuses the other GPUs.
    pub coverage: Coverage,
    /// The flags of llc that it reads.
    pub flags: &'static [&'static Flag],
    /// Whether `optnone` turns it off.
    pub is_optimization: bool,
    is_left_out_at_o0: bool,
    /// The flag that puts it into the pipeline, or takes it out.
    switch: Option<&'static Flag>,
    /// The flag that has its input and its result verified.
    verification: Option<&'static Flag>,
    /// The fixes that `-revert-fix` can take out of it.
    pub fixes: Fixes,
    /// If it says why it leaves an instruction alone: what it works on, for those that it passes by.
    pub scope: Option<&'static str>,
    body: fn(&mut Cursor<'_>, &Context) -> Outcome,
}

impl Pass {
    pub const fn new(
        name: &'static str,
        summary: &'static str,
        body: fn(&mut Cursor<'_>, &Context) -> Outcome,
    ) -> Self {
        Self {
            name,
            alias: None,
            summary,
            needs: Needs::empty(),
            makes: Analyses::empty(),
            preserves: Analyses::empty(),
            is_our_own: false,
            coverage: Coverage::ALL,
            flags: &[],
            is_optimization: false,
            is_left_out_at_o0: false,
            switch: None,
            verification: None,
            fixes: Fixes::empty(),
            scope: None,
            body,
        }
    }

    pub const fn alias(self, alias: &'static str) -> Self {
        Self { alias: Some(alias), ..self }
    }

    pub const fn needs(self, needs: Needs) -> Self {
        Self { needs: self.needs.union(needs), ..self }
    }

    pub const fn makes(self, makes: Analyses) -> Self {
        Self { makes, ..self }
    }

    pub const fn preserves(self, preserves: Analyses) -> Self {
        Self { preserves, ..self }
    }

    pub const fn our_own(self) -> Self {
        Self { is_our_own: true, ..self }
    }

    pub const fn covers(self, coverage: Coverage) -> Self {
        Self { coverage, ..self }
    }

    pub const fn flags(self, flags: &'static [&'static Flag]) -> Self {
        Self { flags, ..self }
    }

    pub const fn optimization(self) -> Self {
        Self { is_optimization: true, ..self.left_out_at_o0() }
    }

    pub const fn left_out_at_o0(self) -> Self {
        Self { is_left_out_at_o0: true, ..self }
    }

    /// Declares its only flag, which is its switch.
    pub const fn switched_by(self, flag: &'static [&'static Flag; 1]) -> Self {
        Self { switch: Some(flag[0]), flags: flag, ..self }
    }

    pub const fn verified_by(self, flag: &'static Flag) -> Self {
        Self { verification: Some(flag), ..self }
    }

    pub fn asks_for_verification(&self, flags: &FlagValues) -> bool {
        self.verification.is_some_and(|flag| flags.is_on(flag))
    }

    pub const fn works_on(self, scope: &'static str) -> Self {
        Self { scope: Some(scope), ..self }
    }

    pub const fn fixes(self, fixes: Fixes) -> Self {
        Self { fixes, ..self }
    }

    /// A pass that is named runs whatever this says.
    pub fn is_in_pipeline(&self, flags: &FlagValues) -> bool {
        let switched = self.switch.and_then(|flag| flags.given(flag));
        switched.map_or(flags.optimizes() || !self.is_left_out_at_o0, |value| value != 0)
    }

    /// Why it cannot run for this GPU, if it cannot.
    pub fn refusal(&self, target: &Target) -> Option<String> {
        let Coverage { words, includes } = self.coverage;
        (!includes(target)).then(|| format!("{} covers {words}, not {}", self.name, target.gpu()))
    }

    pub fn check_stage(&self, f: &Function) -> Outcome {
        let properties = &f.properties;
        let has_vregs = || f.vregs().any(|reg| f.defs(reg).chain(f.uses(reg)).next().is_some());
        let has_virtual_values =
            || f.vregs().any(|reg| f.uses(reg).any(|site| !f[site].is_undef()));
        let lacks = |need| self.needs.contains(need);
        let (fault, help) = if lacks(Needs::SSA) && !properties.is_ssa {
            (
                "is not in SSA form",
                "it must come before phi-node-elimination; for later code, start the pipeline later, as with -start-after=branch-relaxation",
            )
        } else if lacks(Needs::NO_PHIS) && f.blocks().any(|block| f.phis(block).next().is_some()) {
            ("still has PHIs", "phi-node-elimination must come first")
        } else if lacks(Needs::NO_VREGS) && has_vregs()
            || lacks(Needs::NO_VIRTUAL_VALUES) && has_virtual_values()
        {
            (
                "still has virtual registers",
                "phi-node-elimination, si-lower-control-flow, twoaddressinstruction, greedy and virtregrewriter must come first",
            )
        } else if lacks(Needs::TRACKED_LIVENESS) && !properties.tracks_liveness {
            ("does not list its live-ins", "add `tracksRegLiveness: true` to its header")
        } else {
            return Ok(());
        };
        Err(Diagnostic::error(
            Code::WrongStage,
            Place::Whole,
            format!("{} cannot run: `{}` {fault}", self.name, f.name),
        )
        .with_help(help))
    }

    fn check_edges(&self, f: &Function) -> Outcome {
        let mut blocks = f.blocks().take_while(|_| self.needs.contains(Needs::LISTED_EDGES));
        let Some(site) = blocks.find_map(|block| stray_branch(f, block)) else { return Ok(()) };
        let (pass, from) = (self.name, f[f[site.inst].block].number);
        let message =
            format!("{pass} cannot run: bb.{from} branches to a block that it does not list");
        Err(Diagnostic::error(Code::MissingSuccessor, site, message)
            .with_help(format!("add that block to the `successors:` of bb.{from}")))
    }

    pub fn run(&'static self, f: &mut Function, context: &mut Context) -> Outcome {
        if let Some(refusal) = self.refusal(&f.target) {
            return Err(Diagnostic::error(Code::Unsupported, Place::Whole, refusal));
        }
        f.remarks.clear();
        let numbered = Analyses::LIVE_INTERVALS | Analyses::ASSIGNMENT;
        if !(context.alive | self.makes).intersects(numbered) && !f.allocation.has_intervals {
            f.allocation.vacancies = Vacancies::paused();
        }
        let is_skipped =
            f.entry().is_none() || self.is_optimization && f.ir.has_attribute("optnone");
        if is_skipped {
            f.omit_all("the function is `optnone`");
        } else {
            self.check_stage(f)?;
            self.check_edges(f)?;
            (self.body)(&mut f.edit(&Reason::MISSING), context)?;
        }
        context.alive = context.alive & self.preserves | self.makes;
        if !self.makes.contains(Analyses::VOIDS) {
            f.allocation.voids.clear();
        }
        if !context.alive.contains(Analyses::LIVE_INTERVALS) && !f.allocation.has_intervals {
            f.allocation.vacancies = Vacancies::default();
            f.allocation.void_reads.clear();
        }
        Ok(())
    }
}

impl std::fmt::Debug for Pass {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}
