//! `localstackalloc`: lays out the local objects, and gives those that an offset cannot reach a
//! register to count from.

use wavemir_isa::{Generation, Kind, OpName, class, feature, op, reg};
use wavemir_mir::header::StackId;
use wavemir_mir::{
    At, Cursor, FrameIndex, Function, InstId, NewInst, Operand, Reason, RegFlags, Site, VReg, Value,
};
use wavemir_target::classes::{is_sgpr_operand, is_vgpr_operand};
use wavemir_target::constants::is_inline_32;
use wavemir_target::stack::is_in_reach;

use crate::frame::check_sizes;
use crate::{Context, Outcome, Pass};

pub const PASS: Pass = Pass::new(
    "localstackalloc",
    "Lays out local stack objects, and shares base registers among far or computed addresses.",
    run,
);

const MAKES_BASE: Reason =
    Reason::new("It computes an address in the frame for {related} and others to count from.");
const FROM_BASE: Reason =
    Reason::new("It counts from a base register that holds an address in the same frame.");
const IS_BASE: Reason = Reason::new("The base register holds just this sum.");
const NEEDS_VGPR: Reason = Reason::new("{related} cannot take this operand in an SGPR.");

/// An instruction that adds something to the address of a local object.
#[derive(Clone, Copy)]
struct Reference {
    site: Site,
    object: FrameIndex,
    /// Of the object among the locals.
    place: i64,
    /// The offset of an access, or the other source of an add.
    addend: Site,
    is_access: bool,
}

fn run(f: &mut Cursor<'_>, _: &Context) -> Outcome {
    if f.frame.objects().all(|object| f.frame.is_fixed(object)) {
        return Ok(());
    }
    check_sizes(f)?;
    lay_out(f);
    let insts = f.blocks().flat_map(|block| f.top_level(block));
    let mut references: Vec<_> =
        insts.filter_map(|inst| Reference::wanting_base(f, inst)).collect();
    references.sort_by_cached_key(|reference| {
        (reference.place + reference.constant(f), reference.object)
    });
    let mut base: Option<(VReg, i64)> = None;
    for (index, reference) in references.iter().enumerate() {
        if base.is_none_or(|(_, place)| !reference.reaches(f, place)) {
            // A base for one instruction alone would save nothing.
            let place = reference.place + reference.constant(f);
            if references.get(index + 1).is_none_or(|next| !next.reaches(f, place)) {
                continue;
            }
            base = Some((make_base(f, reference), place));
        }
        base.into_iter().for_each(|(reg, place)| reference.count_from(f, reg, place));
    }
    f.frame.has_local_block = base.is_some();
    Ok(())
}

fn lay_out(f: &mut Function) {
    let is_local =
        |&it: &FrameIndex| !f.frame.is_fixed(it) && f.frame[it].stack == StackId::Default;
    let mut end = 0u64;
    for object in f.frame.objects().filter(is_local).collect::<Vec<_>>() {
        let object = &mut f.frame[object];
        end = end.next_multiple_of(object.alignment.into());
        object.local_offset = Some(end as i64);
        end += object.size;
    }
    f.frame.info.local_frame_size = end as u32;
}

impl Reference {
    fn wanting_base(f: &Function, id: InstId) -> Option<Self> {
        let (inst, target) = (&f[id], &f.target);
        let (site, object) = f.sites(id).find_map(|site| Some((site, f[site].frame()?)))?;
        let place = f.frame[object].local_offset?;
        if inst.is(Kind::MUBUF | Kind::FLAT_SCRATCH) {
            let is_scratch = inst.is(Kind::FLAT_SCRATCH);
            let address = inst.index_of(if is_scratch { OpName::Saddr } else { OpName::Vaddr });
            let addend = id.at(inst.index_of(OpName::Offset)?);
            let access = Self { site, object, place, addend, is_access: true };
            let takes_base =
                address == Some(site.index) && is_scratch == target.uses_flat_scratch();
            return (takes_base && !access.reaches(f, 0)).then_some(access);
        }
        let is_wanted = match inst.opcode {
            op::V_ADD_U32_e32 | op::V_ADD_U32_e64 => !target.uses_flat_scratch(),
            op::V_ADD_CO_U32_e32 | op::V_ADD_CO_U32_e64 => inst.defs().nth(1)?.is_dead(),
            _ => false,
        };
        let sources =
            is_wanted.then(|| [OpName::Src0, OpName::Src1].map(|it| f.site_of(id, it)))?;
        let addend = sources.into_iter().find(|&source| source != site)?;
        let has_room = inst.is(Kind::VOP3) || target.generation() >= Generation::Gfx10;
        let other = &f[addend];
        (other.is_imm() || is_vgpr_operand(f, other) || has_room && other.is_reg())
            .then_some(Self { site, object, place, addend, is_access: false })
    }

    fn constant(&self, f: &Function) -> i64 {
        f[self.addend].imm().map_or(0, |number| (number as i32).into())
    }

    /// Whether it can count from a base at this place among the locals.
    fn reaches(&self, f: &Function, base: i64) -> bool {
        let (inst, target) = (&f[self.site.inst], &f.target);
        let (distance, offset) = (self.place - base, self.place + self.constant(f) - base);
        match () {
            () if inst.is(Kind::MUBUF) => (0..1
                << if target.generation() >= Generation::Gfx12 { 23 } else { 12 })
                .contains(&offset),
            () if self.is_access => is_in_reach(target, offset),
            // llc would drop the distance, or let the sum saturate.
            () if !f[self.addend].is_imm() => distance == 0,
            () if inst.is_set(OpName::Clamp) && offset < 0 => false,
            () if inst.is(Kind::VOP3) && !target.has(feature::VOP3_LITERAL) => {
                (-16..=64).contains(&distance) && is_inline_32(target, offset as i32)
            }
            () => true,
        }
    }

    fn count_from(&self, f: &mut Cursor<'_>, base: VReg, place: i64) {
        let (inst, offset) = (self.site.inst, self.place + self.constant(f) - place);
        if !self.is_access && f[self.addend].is_imm() && offset == 0 {
            let copy = NewInst::new(op::COPY).operand(f[inst].result()).reg(base);
            let copy = copy.flags(f[inst].flags);
            f.because(&IS_BASE).replace(inst, copy);
            return;
        }
        let mut f = f.because(&FROM_BASE);
        f.set_operand(self.site, Operand::read(base));
        if f[self.addend].is_imm() {
            f.set_imm(self.addend, offset);
        }
        if !self.is_access {
            fit_sources(&mut f, inst);
        }
    }
}

/// Makes an add legal again, after an SGPR may have taken the place of its object.
fn fit_sources(f: &mut Cursor<'_>, add: InstId) {
    let [first, second] = [OpName::Src0, OpName::Src1].map(|name| f.site_of(add, name));
    let (a, b) = (f[first], f[second]);
    let has_wide_bus = f.target.generation() >= Generation::Gfx10;
    if !is_sgpr_operand(f, &b) || f[add].is(Kind::VOP3) && (has_wide_bus || !is_sgpr_operand(f, &a))
    {
        return;
    }
    if is_vgpr_operand(f, &a) {
        f.set_operand(first, b);
        f.set_operand(second, a);
        return;
    }
    let vector = f.new_vreg(class::VGPR_32);
    f.because(NEEDS_VGPR.about(add))
        .insert_before(add, NewInst::new(op::COPY).def(vector).operand(b));
    f.set_operand(second, Operand::read(vector));
}

/// At the top of the function: the address that the reference computes, but for any register.
fn make_base(f: &mut Cursor<'_>, reference: &Reference) -> VReg {
    let mut f = f.because(MAKES_BASE.about(reference.site.inst));
    let entry = f.entry().expect("a function with a reference has a block");
    let (at, offset) = (f.in_order(At::Start(entry)), reference.constant(&f));
    let is_scalar = f.target.uses_flat_scratch();
    let (mov, base_class, address_class) = match is_scalar {
        true => (op::S_MOV_B32, class::SREG_32_XEXEC_HI, class::SREG_32_XM0),
        false => (op::V_MOV_B32_e32, class::VGPR_32, class::VGPR_32),
    };
    let address_in = |reg| NewInst::new(mov).def(reg).operand(Value::Frame(reference.object));
    let base = f.new_vreg(base_class);
    if offset == 0 {
        f.insert(at, address_in(base));
        return base;
    }
    let (number, address) = (f.new_vreg(class::SREG_32_XM0), f.new_vreg(address_class));
    f.insert(at, NewInst::new(op::S_MOV_B32).def(number).imm(offset));
    f.insert(at, address_in(address));
    let add = if is_scalar {
        NewInst::new(op::S_ADD_I32).def(base).killed(number).reg(address).dead(reg::SCC)
    } else if f.target.generation() >= Generation::Gfx9 {
        NewInst::new(op::V_ADD_U32_e64).def(base).killed(number).reg(address).imm(0)
    } else {
        let (mask_class, vcc) = (f.target.bool_class(), f.target.vcc());
        let carry = f.new_vreg(mask_class);
        f.vreg_mut(carry).hint = Some(vcc.into());
        let add = NewInst::new(op::V_ADD_CO_U32_e64).def(base);
        add.operand(Operand::write(carry).with(RegFlags::DEAD)).killed(number).reg(address).imm(0)
    };
    f.insert(at, add);
    base
}
