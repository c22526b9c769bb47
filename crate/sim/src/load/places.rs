//! Where each register and stack object of a function lives.
//!
//! Before `si-fix-sgpr-copies`, a scalar register may hold a copy of a vector one. Such a register,
//! and all that scalar instructions compute from it, gets a value in each lane. That is the meaning
//! that the pass has to keep.

use rustc_hash::FxHashMap;
use wavemir_isa::{Kind, PhysReg, RegFile, Trait, class, op, reg};
use wavemir_mir::header::ObjectKind;
use wavemir_mir::{FrameIndex, Function, IdSet, Inst, InstId, SideTable, VReg};

use super::Placement;
use crate::memory::{LOCAL_APERTURE, PRIVATE_APERTURE, STACK_BYTES};
use crate::program::{Frame, Operand};
use crate::registers::{Place, slot};
use crate::value::ones;

/// Special registers, each with the first of its slots.
const SPECIAL: [(PhysReg, u32); 12] = [
    (reg::VCC, slot::VCC),
    (reg::EXEC, slot::EXEC),
    (reg::M0, slot::M0),
    (reg::MODE, slot::MODE),
    (reg::SGPR_NULL64, slot::DISCARD),
    (reg::SP_REG, slot::STACK_POINTER),
    (reg::FP_REG, slot::STACK_POINTER + 1),
    (reg::FLAT_SCR, slot::OTHER),
    (reg::XNACK_MASK, slot::OTHER + 2),
    (reg::TBA, slot::OTHER + 4),
    (reg::TMA, slot::OTHER + 6),
    (reg::PC_REG, slot::OTHER + 8),
];

pub(crate) fn physical_place(register: PhysReg) -> Option<Place> {
    let (base, first) = match (register, register.file()) {
        (reg::SCC | reg::SRC_SCC, _) => return Some(Place::SCC),
        (reg::PRIVATE_RSRC_REG, _) => return Some(Place::scalar(slot::SCRATCH_DESCRIPTOR, 128)),
        (reg::MODE, _) => return Some(Place::MODE),
        (reg::SP_REG, _) => return Some(Place::STACK_POINTER),
        (_, RegFile::Special) => {
            let &(whole, first) = SPECIAL.iter().find(|(whole, _)| whole.contains(register))?;
            (whole.units().start, Place::scalar(first, 64))
        }
        (_, file) => (
            file.units().start,
            match file {
                RegFile::Vgpr => Place::vector(0, 32 * slot::FIRST_AGPR),
                RegFile::Agpr => Place::vector(slot::FIRST_AGPR, 32 * slot::FIRST_AGPR),
                RegFile::Ttmp => Place::scalar(slot::TRAP_TEMPORARIES, 32 * 16),
                _ => Place::scalar(0, 32 * slot::VCC),
            },
        ),
    };
    let width = register.bits().max(16);
    Some(first.part(16 * (register.units().start - base) as u32, width))
        .filter(|place| place.width() == width)
}

/// The value of a register that can only be read.
pub(super) fn constant_register(register: PhysReg) -> Option<u64> {
    Some(match register {
        reg::SRC_PRIVATE_BASE | reg::SRC_PRIVATE_BASE_LO => PRIVATE_APERTURE << 32,
        reg::SRC_SHARED_BASE | reg::SRC_SHARED_BASE_LO => LOCAL_APERTURE << 32,
        reg::SRC_PRIVATE_LIMIT | reg::SRC_PRIVATE_LIMIT_LO => PRIVATE_APERTURE << 32 | ones(32),
        reg::SRC_SHARED_LIMIT | reg::SRC_SHARED_LIMIT_LO => LOCAL_APERTURE << 32 | ones(32),
        _ if reg::SGPR_NULL64.overlaps(register) => 0,
        _ => return None,
    })
}

#[derive(Default)]
pub(super) struct Places {
    pub virtuals: SideTable<VReg, Option<Place>>,
    pub scalars: u32,
    pub vectors: u32,
    /// The instructions that read, and those that write, an SCC that differs between lanes.
    pub reads_vector_scc: IdSet<InstId>,
    pub writes_vector_scc: IdSet<InstId>,
    pub has_per_lane_scalars: bool,
    pub objects: FxHashMap<FrameIndex, Operand>,
    pub frame: Frame,
}

impl Places {
    pub fn new(function: &Function) -> Self {
        let mut places = Self::default();
        let per_lane = places.find_per_lane_scalars(function);
        for vreg in function.vregs().filter(|&vreg| function.mentions(vreg).next().is_some()) {
            places.virtuals[vreg] = function[vreg].class().map(|class| {
                let width = if class == class::VREG_1 { 1 } else { class.bits() };
                places.allocate(!class.is_sgpr() || width == 1 || per_lane.contains(vreg), width)
            });
        }
        places.lay_out_frame(function);
        places
    }

    /// Moves the stack objects. Those that have no place there go well clear of the frame.
    pub fn follow(&mut self, placement: &Placement) {
        for address in self.objects.values_mut() {
            if let Operand::Local(offset) = address {
                *offset += STACK_BYTES / 2;
            }
        }
        for (index, bytes) in &placement.objects {
            self.objects.insert(*index, Operand::Local(bytes.start));
        }
        self.frame =
            Frame { is_placed: true, local_bytes: placement.size, unbounded: true, ..self.frame };
    }

    pub fn allocate(&mut self, vector: bool, width: u32) -> Place {
        let used = if vector { &mut self.vectors } else { &mut self.scalars };
        let place = Place { vector, local: true, ..Place::scalar(*used, width) };
        *used += width.div_ceil(32);
        place
    }

    fn find_per_lane_scalars(&mut self, function: &Function) -> IdSet<VReg> {
        let is_vector = |reg| {
            function.class_of(reg).is_some_and(|class| {
                class != class::VREG_1 && !class.is_sgpr() && class.has_vector_regs()
            })
        };
        let reads_vector = |&inst: &InstId| {
            function[inst].uses().filter_map(|operand| operand.reg()).any(is_vector)
        };
        let mut pending: Vec<InstId> = function
            .all_insts()
            .filter(|&inst| follows_its_sources(&function[inst]))
            .filter(reads_vector)
            .collect();
        let (mut per_lane, mut seen) = (IdSet::default(), IdSet::default());
        while let Some(id) = pending.pop() {
            let inst = &function[id];
            if !follows_its_sources(inst) || !seen.insert(id) {
                continue;
            }
            for vreg in inst.defs().filter_map(|operand| operand.virt()) {
                if function[vreg]
                    .class()
                    .is_some_and(|class| class.is_sgpr() && class != class::VREG_1)
                    && per_lane.insert(vreg)
                {
                    self.has_per_lane_scalars = true;
                    pending.extend(function.uses(vreg).map(|site| site.inst));
                }
            }
            if inst.writes(reg::SCC)
                && inst.defs().all(|def| def.is(reg::SCC) || def.virt().is_some())
            {
                self.writes_vector_scc.insert(id);
                for later in function.forward_from(inst.next) {
                    if function[later].reads(reg::SCC) {
                        self.reads_vector_scc.insert(later);
                        pending.push(later);
                    }
                    if function[later].writes(reg::SCC) {
                        break;
                    }
                }
            }
        }
        per_lane
    }

    fn lay_out_frame(&mut self, function: &Function) {
        let (objects, frame) = (&function.frame, &mut self.frame);
        let insts = || function.all_insts().map(|inst| &function[inst]);
        let bounded = |bytes: u64| bytes.min(STACK_BYTES.into()) as u32;
        frame.implicit = insts().any(|inst| {
            inst.opcode == op::ADJCALLSTACKUP
                || !inst.has(Trait::META) && inst.operands.iter().any(|operand| operand.is_frame())
        });
        frame.is_lifted = function.lifted.is_some();
        frame.unbounded = insts().any(|inst| inst.has(Trait::CALL))
            || function.lifted.is_some_and(|it| !it.has_descriptor || it.has_dynamic_stack);
        for index in objects.objects() {
            let object = &objects[index];
            frame.unbounded |= object.kind == ObjectKind::VariableSized;
            let address = if objects.is_fixed(index) {
                let end = object.offset.saturating_add_unsigned(object.size).max(0);
                frame.argument_bytes = frame.argument_bytes.max(bounded(end as u64));
                Operand::Argument(object.offset as u32)
            } else {
                let alignment = object.alignment.clamp(1, 1 << 16).next_power_of_two();
                let start = frame.local_bytes.next_multiple_of(alignment);
                frame.alignment = frame.alignment.max(alignment);
                frame.local_bytes = bounded(object.size.saturating_add(start.into()));
                Operand::Local(start)
            };
            self.objects.insert(index, address);
        }
        frame.local_bytes = frame.local_bytes.max(bounded(objects.info.stack_size));
    }
}

/// Whether its result differs between lanes exactly when a source does.
fn follows_its_sources(inst: &Inst) -> bool {
    let moves = [
        op::COPY,
        op::PHI,
        op::REG_SEQUENCE,
        op::INSERT_SUBREG,
        op::EXTRACT_SUBREG,
        op::SUBREG_TO_REG,
        op::WQM,
        op::SOFT_WQM,
        op::STRICT_WQM,
        op::STRICT_WWM,
    ];
    // These have no vector form. Their source counts as uniform, so its first lane is read.
    let only_scalar = [
        op::S_WQM_B32,
        op::S_WQM_B64,
        op::S_QUADMASK_B32,
        op::S_QUADMASK_B64,
        op::S_BITREPLICATE_B64_B32,
        op::S_INVERSE_BALLOT_U32,
        op::S_INVERSE_BALLOT_U64,
    ];
    if only_scalar.contains(&inst.opcode) {
        return false;
    }
    let scalar_result = inst.is(Kind::TRANS)
        || inst.is(Kind::SALU | Kind::SMEM) && !super::control::handles(inst.opcode);
    moves.contains(&inst.opcode)
        || scalar_result && !inst.is(Kind::SPILL) && !inst.writes(reg::EXEC)
}
