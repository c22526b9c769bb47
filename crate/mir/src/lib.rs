//! Machine IR: data structures, parser, printer and editing cursor.
//!
//! A [`Function`] keeps instructions, blocks and virtual registers in arenas, so an id stays valid
//! through every edit. Reading is by id (`function[inst]`), and then by name or through a view
//! (`inst[OpName::Src0]`, `inst.result()`); editing is through a [`Cursor`].

mod allocation;
mod block;
mod brackets;
mod code;
mod cursor;
mod diagnostic;
mod edits;
mod function;
pub mod header;
mod ids;
mod inst;
pub mod ir;
mod journal;
pub mod line;
mod memory;
mod names;
mod omissions;
mod operand;
pub mod parse;
pub mod print;
mod sweep;
mod types;
mod uses;
mod vacancies;
mod value;
mod view;
mod yaml;

pub use allocation::{Allocation, SpillLife, Void};
pub use block::{Block, BlockLabel, LiveIn, Probability, Successor};
pub use code::Code;
pub use cursor::{At, Cursor, NewInst};
pub use diagnostic::{Diagnostic, Fix, Place, Severity, Span, nearest_names};
pub use edits::Edits;
pub use function::{Bank, Function, Module, RegKind, VRegInfo, VRegNotes};
pub use ids::{BlockId, FrameIndex, Id, IdSet, InstId, OperandId, SideTable, Symbol, VReg};
pub use inst::{AsmGroup, AsmKind, Inst, InstFlags, InstNotes};
pub use journal::{Edit, JournalEntry, Reason, Why};
pub use memory::{AtomicOrdering, MemFlags, MemOperand, Pointer, address_space};
pub use omissions::{Clause, Omission, Omissions, Ruling, ensure};
pub use operand::Operand;
pub use sweep::Sweep;
pub use types::{Element, Type};
pub use uses::Site;
pub use vacancies::Vacancies;
pub use value::{OtherKind, Reg, RegFlags, TargetFlag, Value};
pub use view::{ControlFlow, Insertion, PhiInput, Piece};
