//! An instruction as the hardware knows it.

use crate::expr::Expr;
use crate::modifiers::{OP_SEL, OP_SEL_HI};
use wavemir_isa::encoding::Encoding;
use wavemir_isa::syntax::Item;
use wavemir_isa::{Kind, OpName, Opcode, OperandType, PhysReg, RegFile, Target, ValueType};

/// No real opcode has more.
pub(crate) const MOST_OPERANDS: usize = 32;

/// The value of an operand. A modifier such as `clamp` or `offset` is an immediate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Operand {
    Reg(PhysReg),
    Imm(i64),
    /// A word that follows the instruction though an inline constant has its value: `lit(0)`.
    Literal(u32),
    /// A register that is not allocated yet. It encodes as the first of its file.
    Virtual {
        name: String,
        is_vector: bool,
    },
    /// A number that layout or the linker supplies. It encodes as 0.
    Expr(Box<Expr>),
}

impl From<Expr> for Operand {
    fn from(expr: Expr) -> Self {
        Self::Expr(Box::new(expr))
    }
}

impl Operand {
    pub(crate) fn is_vector(&self) -> bool {
        match self {
            Self::Reg(reg) => matches!(reg.file(), RegFile::Vgpr | RegFile::Agpr),
            Self::Virtual { is_vector, .. } => *is_vector,
            _ => false,
        }
    }
}

/// An opcode that has an encoding, with a value for each of its explicit operands, in their order.
#[derive(Clone, Debug)]
pub struct Inst {
    pub(crate) opcode: Opcode,
    pub(crate) encoding: Encoding,
    pub(crate) operands: Box<[Operand]>,
}

impl Inst {
    /// `None` if the opcode is a pseudo. Operands that are left off count as 0.
    pub fn new(opcode: Opcode, operands: impl IntoIterator<Item = Operand>) -> Option<Self> {
        let padded = operands.into_iter().chain(std::iter::repeat(Operand::Imm(0)));
        let operands = padded.take(opcode.operand_count()).collect();
        Some(Self { opcode, encoding: Encoding::of(opcode)?, operands })
    }

    /// With 0 for each operand.
    pub(crate) fn blank(encoding: Encoding) -> Self {
        let operands = (0..encoding.opcode.operand_count()).map(|_| Operand::Imm(0)).collect();
        Self { opcode: encoding.opcode, encoding, operands }
    }

    pub fn opcode(&self) -> Opcode {
        self.opcode
    }

    pub fn operands(&self) -> &[Operand] {
        &self.operands
    }

    pub fn encoding(&self) -> &Encoding {
        &self.encoding
    }

    /// The value of the immediate of this name, if the opcode has it.
    pub(crate) fn named(&self, name: OpName) -> Option<i64> {
        Some(self.imm(self.opcode.index_of(name)?))
    }

    /// The 16-bit register whose half this bit of a source's modifiers picks, and its operand.
    pub(crate) fn half_picked_by(&self, modifiers: usize, bit: i64) -> Option<(usize, PhysReg)> {
        let index = match bit {
            OP_SEL => modifiers + 1,
            // Outside packed instructions, this bit of the first source picks the half of the result.
            OP_SEL_HI if !self.opcode.is(Kind::VOP3P) => 0,
            _ => return None,
        };
        let &Operand::Reg(reg) = self.operands.get(index)? else { return None };
        let is_own = self.opcode.operand(index)?.tied_to().is_none();
        (is_own && reg.file() == RegFile::Vgpr && reg.units().len() == 1).then_some((index, reg))
    }

    /// Gives a register to each register operand that neither text nor bytes name.
    pub(crate) fn fill_unwritten(&mut self, target: &Target, is_written: impl Fn(usize) -> bool) {
        for (index, info) in self.opcode.operands().enumerate() {
            match info.tied_to() {
                Some(result) if is_written(index) && !is_written(result) => {
                    self.operands[result] = self.operands[index].clone();
                }
                _ if is_written(index) => {}
                Some(result) => self.operands[index] = self.operands[result].clone(),
                None => match target.class_of(info) {
                    Some(class) if class.is_sgpr() => {
                        self.operands[index] = Operand::Reg(target.vcc());
                    }
                    Some(_) => self.operands[index] = self.operands[0].clone(),
                    None => {}
                },
            }
        }
    }

    /// The first operand that layout or the linker supplies.
    pub fn expr(&self) -> Option<&Expr> {
        self.operands.iter().find_map(|operand| match operand {
            Operand::Expr(expr) => Some(&**expr),
            _ => None,
        })
    }

    pub(crate) fn operand_type(&self, index: usize) -> OperandType {
        self.opcode.operand(index).map_or(OperandType::Unknown, |info| info.ty())
    }

    pub(crate) fn mnemonic(&self) -> String {
        let mut text = String::new();
        self.encoding.write_mnemonic(&mut text);
        text
    }

    pub(crate) fn is_atomic(&self) -> bool {
        self.opcode.is(Kind::ATOMIC_RETURN | Kind::ATOMIC_NO_RETURN)
    }

    /// The piece of syntax that writes an operand.
    pub(crate) fn item_of(&self, index: usize) -> Option<Item> {
        self.encoding.template().find(|item| item.operand() == Some(index))
    }

    /// The word that follows the instruction if this operand is no inline constant.
    pub(crate) fn literal(&self, index: usize) -> u32 {
        if let Operand::Literal(word) = self.operands[index] {
            return word;
        }
        let value = self.imm(index);
        match self.operand_type(index).source_type() {
            Some(ValueType::F64) => (value >> 32) as u32,
            Some(ValueType::F16 | ValueType::Bf16) => (value as u16).into(),
            _ => value as u32,
        }
    }

    /// The operand's value if it is an immediate, and otherwise 0.
    pub(crate) fn imm(&self, index: usize) -> i64 {
        match self.operands.get(index) {
            Some(&Operand::Imm(value)) => value,
            _ => 0,
        }
    }
}
