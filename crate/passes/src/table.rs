//! Every pass, in order from selected MIR to machine code. Each is declared in its own file.

use std::sync::LazyLock;

use crate::{
    Flag, FlagValues, Pass, allocation, cleanup, coalesce, frame, late, layout, lower, modes,
    prepare, schedule, ssa,
};
use Row::{OnRequest, Step};

enum Row {
    /// A step of the pipeline. A pass may have several.
    Step(&'static Pass),
    /// A pass that runs only when it is named.
    OnRequest(&'static Pass),
}

static TABLE: &[Row] = &[
    // Booleans and moves to the vector unit.
    OnRequest(&ssa::valu::scalar_loads::PASS),
    OnRequest(&ssa::valu::move_loads::PASS),
    Step(&ssa::valu::PASS),
    Step(&ssa::booleans::masks::PASS),
    OnRequest(&ssa::booleans::vectors::PASS),
    // Optimisation in SSA form.
    Step(&ssa::finalize::PASS),
    Step(&layout::duplicate_early::PASS),
    Step(&ssa::motion::phis::PASS),
    Step(&ssa::stack::colouring::PASS),
    Step(&ssa::stack::bases::PASS),
    Step(&ssa::dead_code::PASS),
    Step(&ssa::motion::hoist::PASS),
    Step(&ssa::motion::common::PASS),
    Step(&ssa::motion::sink::PASS),
    Step(&ssa::peephole::PASS),
    Step(&ssa::dead_code::PASS),
    Step(&ssa::fold::PASS),
    Step(&ssa::dpp::PASS),
    Step(&ssa::accesses::PASS),
    Step(&ssa::sdwa::PASS),
    Step(&ssa::motion::hoist::PASS),
    Step(&ssa::motion::common::PASS),
    Step(&ssa::fold::PASS),
    Step(&ssa::dead_code::PASS),
    Step(&ssa::shrink::PASS),
    Step(&prepare::either_file::PASS),
    Step(&ssa::dead_lanes::PASS),
    Step(&ssa::dead_code::BEFORE_ALLOCATION),
    Step(&prepare::init_undef::PASS),
    Step(&ssa::implicit_defs::PASS),
    // Leaving SSA form.
    Step(&lower::liveness::unreachable::PASS),
    Step(&lower::liveness::variables::PASS),
    OnRequest(&lower::liveness::intervals::PASS),
    Step(&lower::liveness::loops::PASS),
    Step(&prepare::branch_ranges::PASS),
    Step(&lower::phis::PASS),
    Step(&lower::control_flow::PASS),
    Step(&lower::two_address::PASS),
    // Registers, the frame and the order of blocks.
    Step(&coalesce::PASS),
    Step(&prepare::independent_parts::PASS),
    Step(&prepare::narrowing::PASS),
    Step(&schedule::early::PASS),
    Step(&prepare::moves::PASS),
    Step(&modes::PASS),
    Step(&prepare::exec_masks::PASS),
    Step(&prepare::clauses::PASS),
    Step(&prepare::long_branch::PASS),
    OnRequest(&allocation::whole_wave::NO_CHOICES),
    OnRequest(&allocation::fast::ALL),
    OnRequest(&allocation::fast::SCALAR),
    OnRequest(&allocation::fast::WHOLE_WAVE),
    OnRequest(&allocation::fast::VECTOR),
    OnRequest(&allocation::greedy::ALL),
    Step(&allocation::greedy::SCALAR),
    Step(&allocation::greedy::REWRITER),
    Step(&allocation::greedy::SLOT_COLOURING),
    Step(&frame::sgpr_spills::PASS),
    Step(&allocation::whole_wave::PRE_ALLOCATION),
    Step(&allocation::greedy::WHOLE_WAVE),
    Step(&allocation::whole_wave::COPIES),
    Step(&allocation::greedy::REWRITER),
    Step(&allocation::whole_wave::RESERVATION),
    Step(&allocation::greedy::VECTOR),
    Step(&allocation::image_addresses::PASS),
    Step(&allocation::greedy::REWRITER),
    Step(&allocation::last_loads::PASS),
    Step(&allocation::greedy::SLOT_COLOURING),
    Step(&cleanup::propagate::PASS),
    Step(&cleanup::invariants::PASS),
    Step(&allocation::vector_copies::PASS),
    Step(&late::exec_masking::PASS),
    Step(&cleanup::sink::PASS),
    Step(&frame::PASS),
    Step(&cleanup::repeats::PASS),
    Step(&layout::fold::PASS),
    Step(&layout::duplicate::PASS),
    Step(&cleanup::propagate::PASS),
    Step(&late::pseudos::PASS),
    Step(&ssa::shrink::PASS),
    Step(&late::memory_bundles::PASS),
    Step(&schedule::PASS),
    OnRequest(&schedule::BY_LATENCY),
    Step(&layout::placement::PASS),
    // Final code.
    Step(&late::dual_issue::PASS),
    Step(&late::memory_model::PASS),
    Step(&late::waits::PASS),
    Step(&late::mode_register::PASS),
    Step(&late::hard_clauses::PASS),
    Step(&late::late_branches::PASS),
    Step(&late::peephole::PASS),
    Step(&late::hazards::PASS),
    Step(&late::hazards::sgprs::PASS),
    Step(&late::alu_delays::PASS),
    Step(&late::branch_relaxation::PASS),
];

/// Each pass once, in the order of its first row.
pub static PASSES: LazyLock<Vec<&'static Pass>> = LazyLock::new(|| {
    let mut passes: Vec<&Pass> = Vec::new();
    for &(Step(pass) | OnRequest(pass)) in TABLE {
        if passes.iter().all(|known| known.name != pass.name) {
            passes.push(pass);
        }
    }
    passes
});

/// By its name for `-run-pass` or for `-passes`.
pub fn find(name: &str) -> Option<&'static Pass> {
    PASSES.iter().copied().find(|pass| pass.name == name || pass.alias == Some(name))
}

/// The flags that the passes declare, each once.
pub fn flags() -> impl Iterator<Item = &'static Flag> {
    let mut seen = rustc_hash::FxHashSet::default();
    PASSES.iter().flat_map(|pass| pass.flags.iter().copied()).filter(move |it| seen.insert(it.name))
}

pub fn pipeline() -> Vec<&'static Pass> {
    let step = |row: &Row| match *row {
        Step(pass) => Some(pass),
        OnRequest(_) => None,
    };
    TABLE.iter().filter_map(step).collect()
}

/// The pipeline with the allocators that the flags choose, and without the passes that they remove.
pub fn pipeline_for(flags: &FlagValues) -> Vec<&'static Pass> {
    let is_kept = |pass: &&Pass| !pass.flags.iter().any(|it| it.removes_pass && flags.is_on(it));
    pipeline()
        .into_iter()
        .filter(is_kept)
        .map(|step| allocation::fast::in_place_of(step, flags))
        .collect()
}
