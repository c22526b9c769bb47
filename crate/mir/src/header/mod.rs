//! The typed parts of a function's YAML header.

pub(crate) mod field;
mod frame;
mod info;

use field::fields;
pub use frame::{Frame, FrameInfo, FrameObject, ObjectKind, StackId};
pub use info::{Argument, Arguments, FunctionInfo, Lifted, Mode, SpillState};

fields! {
    /// The top-level switches. `no_phis`, `is_ssa` and `no_vregs` are inferred unless stated.
    Properties {
        "alignment" alignment: u32 = 1,
        "exposesReturnsTwice" exposes_returns_twice: bool = false,
        "legalized" legalized: bool = false,
        "regBankSelected" reg_bank_selected: bool = false,
        "selected" selected: bool = false,
        "failedISel" failed_isel: bool = false,
        "tracksRegLiveness" tracks_liveness: bool = false,
        "hasWinCFI" has_win_cfi: bool = false,
        "noPhis" no_phis: bool = false,
        "isSSA" is_ssa: bool = false,
        "noVRegs" no_vregs: bool = false,
        "hasFakeUses" has_fake_uses: bool = false,
        "callsEHReturn" calls_eh_return: bool = false,
        "callsUnwindInit" calls_unwind_init: bool = false,
        "hasEHContTarget" has_eh_continuation: bool = false,
        "hasEHScopes" has_eh_scopes: bool = false,
        "hasEHFunclets" has_eh_funclets: bool = false,
        "isOutlined" is_outlined: bool = false,
        "debugInstrRef" debug_instr_ref: bool = false,
        "failsVerification" fails_verification: bool = false,
        "tracksDebugUserValues" tracks_debug_user_values: bool = false,
        /// Set by `twoaddressinstruction`. MIR has no key for it.
        "" tied_operands_rewritten: bool = false,
    }
}
