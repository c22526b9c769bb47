//! Every pass, in the order in which a pipeline first reaches it.

use crate::{Analyses, Pass};

pub static PASSES: &[Pass] = &[
    // Booleans and moves to the vector unit.

    // Optimisation in SSA form.

    // Leaving SSA form.
    Pass::new(
        "machine-loops",
        "Finds the loops, whose back edges PHI elimination then leaves whole.",
        |_, _| Ok(()),
    )
    .alias("require<machine-loops>")
    .makes(Analyses::LOOPS)
    .preserves(Analyses::all()),
    // Registers and the frame.

    // Final code.
];

/// From selected MIR to machine code.
const PIPELINE: &[&str] = &[
    "si-fix-sgpr-copies",
    "si-i1-copies",
    "finalize-isel",
    "dead-mi-elimination",
    "si-fold-operands",
    "dead-mi-elimination",
    "si-shrink-instructions",
    "detect-dead-lanes",
    "dead-mi-elimination",
    "processimpdefs",
    "livevars",
    "machine-loops",
    "phi-node-elimination",
    "si-lower-control-flow",
    "twoaddressinstruction",
    "coalesce-copies",
    "allocate-registers",
    "si-optimize-exec-masking",
    "lower-frame",
    "postrapseudos",
    "si-shrink-instructions",
    "si-memory-legalizer",
    "si-insert-waitcnts",
    "si-mode-register",
    "si-late-branch-lowering",
    "si-pre-emit-peephole",
    "post-RA-hazard-rec",
    "branch-relaxation",
];

/// By its name for `-run-pass` or for `-passes`.
pub fn find(name: &str) -> Option<&'static Pass> {
    PASSES.iter().find(|pass| pass.name == name || pass.alias == Some(name))
}

pub fn pipeline() -> Vec<&'static Pass> {
    PIPELINE.iter().filter_map(|name| find(name)).collect()
}
