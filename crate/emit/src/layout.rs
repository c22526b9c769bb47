//! Gives each instruction of a function its address and its final bytes.

use crate::inline::Piece;
use crate::lower::{Lowered, Lowering, Reference};
use wavemir_isa::{OpcodeMap, feature, op};
use wavemir_mc::assemble::FAULTY_BRANCH_OFFSET;
use wavemir_mc::elf::relocation_kind;
use wavemir_mc::{self as mc, Encoder, NOP, SymbolRef};
use wavemir_mir::{BlockId, Code, Diagnostic, Function, InstId};

/// A page. Beyond this, padding would only be a way to exhaust memory.
pub(crate) const MAX_ALIGNMENT: u64 = 4096;
/// Inline assembly is laid out only this far into a section.
const MAX_INLINE_CODE: u64 = 64 << 20;

pub(crate) struct Placed {
    pub id: InstId,
    /// This and `reads_counter` are copies, so that later walks need not load the instruction.
    block: BlockId,
    reads_counter: bool,
    /// `None` if it has no encoding.
    pub lowered: Option<Lowered>,
    pub address: u64,
    pub size: u64,
}

#[derive(Clone)]
pub(crate) struct Relocation {
    /// From the start of the section.
    pub address: u64,
    pub symbol: String,
    pub kind: u32,
    pub addend: i64,
}

/// A function in a code section. Addresses count from the start of the section.
pub(crate) struct Layout<'a> {
    pub lowering: Lowering<'a>,
    pub start: u64,
    pub insts: Vec<Placed>,
    /// By block index.
    block_addresses: Vec<u64>,
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
    /// What stands in the way of assembly text.
    pub problems: Vec<Diagnostic>,
    /// What stands in the way of bytes alone.
    pub object_problems: Vec<Diagnostic>,
    /// Whether it has inline assembly whose bytes depend on the rest of the module.
    pub needs_assembler: bool,
}

pub(crate) fn block_alignment(function: &Function, block: BlockId) -> u64 {
    function[block].label.alignment.clamp(1, MAX_ALIGNMENT).next_power_of_two()
}

impl<'a> Layout<'a> {
    /// Places the function at the first suitable address from `free`.
    pub fn new(encoder: &'a Encoder, function: &'a Function, number: usize, free: u64) -> Self {
        let lowering = Lowering { encoder, function, number };
        let (mut problems, mut room) = (Vec::new(), MAX_INLINE_CODE.saturating_sub(free));
        let (mut pieces, mut needs_assembler) = (Vec::new(), false);
        let insts = function.all_insts().map(|id| {
            let lowered = lowering.lower(id).map_err(|problem| problems.push(problem)).ok();
            let size = match &lowered {
                Some(Lowered::Code(real, _)) => encoder.size(real) as u64,
                Some(Lowered::InlineAsm(text)) => {
                    let mut piece = Piece::of(text, encoder, room);
                    let left = room.checked_sub(piece.bytes.len() as u64);
                    if left.is_none() {
                        piece = Piece::default();
                    }
                    room = left.unwrap_or(0);
                    needs_assembler |= !piece.stands_alone;
                    let size = piece.bytes.len() as u64;
                    pieces.push(piece);
                    size
                }
                _ => 0,
            };
            let (block, reads_counter) =
                (function[id].block, function[id].opcode == op::S_GETPC_B64);
            Placed { id, block, reads_counter, lowered, address: 0, size }
        });
        let insts = insts.collect();
        let least = if function.info.is_entry { 256 } else { 4 };
        let alignment = u64::from(function.properties.alignment)
            .clamp(least, MAX_ALIGNMENT)
            .next_power_of_two();
        let mut layout = Self {
            lowering,
            start: free.next_multiple_of(alignment),
            insts,
            block_addresses: vec![0; function.block_id_count()],
            bytes: Vec::new(),
            relocations: Vec::new(),
            problems,
            object_problems: Vec::new(),
            needs_assembler,
        };
        layout.place();
        while encoder.target.has(feature::OFFSET_3F_BUG) && layout.pad_faulty_branches() {
            layout.place();
        }
        layout.emit(&pieces);
        layout
    }

    pub fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    pub fn largest_block_alignment(&self) -> u64 {
        let function = self.lowering.function;
        function.blocks().map(|block| block_alignment(function, block)).max().unwrap_or(1)
    }

    pub fn bytes_of(&self, placed: &Placed) -> &[u8] {
        &self.bytes[(placed.address - self.start) as usize..][..placed.size as usize]
    }

    fn place(&mut self) {
        let function = self.lowering.function;
        let (mut address, mut insts) = (self.start, self.insts.iter_mut().peekable());
        for block in function.blocks() {
            address = address.next_multiple_of(block_alignment(function, block));
            self.block_addresses[block.index()] = address;
            while let Some(placed) = insts.next_if(|placed| placed.block == block) {
                placed.address = address;
                address += placed.size;
            }
        }
    }

    /// Follows each such branch with a no-op, which moves its target one word further.
    fn pad_faulty_branches(&mut self) -> bool {
        let mut changed = false;
        for placed in &mut self.insts {
            if let Some(Lowered::Code(real, Some(Reference::Branch(to)))) = &placed.lowered
                && placed.size == 4
                && real.opcode().map(OpcodeMap::SOPPWithRelaxation).is_some()
                && words_between(placed.address, self.block_addresses[to.index()])
                    == FAULTY_BRANCH_OFFSET
            {
                (placed.size, changed) = (8, true);
            }
        }
        changed
    }

    fn emit(&mut self, pieces: &[Piece]) {
        let function = self.lowering.function;
        let last_block = function.last_block().map(|block| self.block_addresses[block.index()]);
        let end = self
            .insts
            .last()
            .map(|last| last.address + last.size)
            .max(last_block)
            .unwrap_or(self.start);
        self.bytes = NOP.repeat((end - self.start) as usize / 4);
        let (insts, mut program_counter) = (std::mem::take(&mut self.insts), 0);
        let mut pieces = pieces.iter();
        for placed in &insts {
            if placed.reads_counter {
                program_counter = placed.address + placed.size;
            }
            match &placed.lowered {
                Some(Lowered::Code(real, reference)) => {
                    let bytes = self.lowering.encoder.bytes(real);
                    self.write(placed.address, &bytes);
                    if let Some(reference) = reference {
                        self.resolve(placed, real, reference, program_counter);
                    }
                }
                Some(Lowered::InlineAsm(_)) => {
                    self.write(placed.address, pieces.next().map_or(&[], |piece| &piece.bytes));
                }
                _ => {}
            }
        }
        self.insts = insts;
    }

    fn write(&mut self, address: u64, bytes: &[u8]) {
        self.bytes[(address - self.start) as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    fn resolve(
        &mut self,
        placed: &Placed,
        real: &mc::Inst,
        reference: &Reference,
        program_counter: u64,
    ) {
        let literal =
            self.lowering.encoder.symbol_offset(real).map(|offset| placed.address + offset as u64);
        match (reference, literal) {
            (&Reference::Branch(to), None) => {
                let words = words_between(placed.address, self.block_addresses[to.index()]);
                match i16::try_from(words) {
                    Ok(words) => self.write(placed.address, &words.to_le_bytes()),
                    Err(_) => self.object_problems.push(
                        Diagnostic::error(
                            Code::BranchTooFar,
                            placed.id,
                            format!("a branch cannot reach {words} words"),
                        )
                        .with_help("run `branch-relaxation` first"),
                    ),
                }
            }
            (&Reference::Branch(to), Some(literal)) => {
                let distance = self.block_addresses[to.index()].wrapping_sub(literal);
                self.write(literal, &(distance as u32).to_le_bytes());
            }
            (&Reference::FarBranch { to, high }, Some(literal)) => {
                let distance = self.block_addresses[to.index()].wrapping_sub(program_counter);
                self.write(
                    literal,
                    &((distance >> if high { 32 } else { 0 }) as u32).to_le_bytes(),
                );
            }
            (Reference::Symbol(SymbolRef { name, specifier, offset }), Some(address)) => {
                let (symbol, kind) = (name.clone(), relocation_kind(*specifier));
                self.relocations.push(Relocation { address, symbol, kind, addend: *offset });
            }
            (&Reference::Unresolved(index), _) => {
                let problem = Diagnostic::error(
                    Code::UnresolvedOperand,
                    placed.id.at(index),
                    "machine code cannot hold this operand",
                );
                self.problems
                    .push(problem.with_help("allocate registers and lower the frame first"));
            }
            _ => {
                let message = "this instruction has no room for the address of a symbol";
                self.object_problems.push(Diagnostic::error(
                    Code::UnresolvedOperand,
                    placed.id,
                    message,
                ));
            }
        }
    }
}

/// A branch counts from the word after it.
fn words_between(branch: u64, target: u64) -> i64 {
    (target as i64 - branch as i64 - 4) / 4
}
