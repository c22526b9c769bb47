use wavemir_isa::*;

#[test]
fn every_name_finds_its_owner() {
    assert!(Opcode::all().all(|opcode| Opcode::from_name(opcode.name()) == Some(opcode)));
    assert!(PhysReg::all().all(|reg| PhysReg::from_name(&reg.name()) == Some(reg)));
    assert!(RegClass::all().all(|class| RegClass::from_name(class.name()) == Some(class)));
    assert!(SubReg::all().all(|sub| SubReg::from_name(sub.name()) == Some(sub)));
    assert_eq!(PhysReg::all().map(|reg| reg.units().end).max(), Some(UNIT_COUNT));
}

#[test]
fn scalar_tuples_are_aligned_and_vector_tuples_are_not() {
    assert_eq!(PhysReg::from_name("sgpr1_sgpr2"), None);
    assert_eq!(PhysReg::from_name("vgpr1_vgpr3"), None);
    let pair = PhysReg::tuple(RegFile::Vgpr, 1, 2).unwrap();
    assert_eq!(pair.name(), "vgpr1_vgpr2");
    assert_eq!(pair.sub_reg(sub::SUB1), Some(PhysReg::vgpr(2)));
    assert_eq!(pair.sub_reg(sub::SUB2), None);
    assert!(class::VREG_64.contains(pair) && !class::VREG_64_ALIGN2.contains(pair));
    assert_eq!(reg::VCC.sub_index(reg::VCC_HI), Some(sub::SUB1));
    assert_eq!(reg::SRC_SHARED_BASE.sub_reg(sub::SUB0), Some(reg::SRC_SHARED_BASE_LO));
}

#[test]
fn lanes_select_units() {
    let low = PhysReg::vgpr(3).sub_reg(sub::LO16).unwrap();
    assert!(PhysReg::vgpr(3).units_in(sub::LO16.lanes()).eq(low.units()));
    assert_eq!(sub::SUB2_SUB3.lanes_to_whole(sub::SUB1.lanes()), sub::SUB3.lanes());
    assert_eq!(sub::SUB2_SUB3.lanes_from_whole(sub::SUB3.lanes()), sub::SUB1.lanes());
    assert_eq!(sub::SUB2_SUB3.compose(sub::SUB1), sub::SUB3);
}

#[test]
fn classes_narrow_to_fit() {
    assert_eq!(class::VS_32.common_subclass(class::SREG_32), Some(class::SREG_32));
    assert_eq!(class::VGPR_32.common_subclass(class::SREG_32), None);
    assert_eq!(class::VREG_128.sub_reg_class(sub::SUB1_SUB2), Some(class::VREG_64));
    assert_eq!(class::SREG_64.with_sub_reg_in(sub::SUB0, class::SGPR_32), Some(class::SGPR_64));
}

#[test]
fn facts_follow_the_gpu() {
    let (old, new) = (Target::named("tahiti").unwrap(), Target::named("gfx1030").unwrap());
    assert_eq!((old.generation(), old.wave_size(), new.wave_size()), (Generation::Gfx6, 64, 32));
    assert_eq!(old.real_opcode(op::V_ADD_U32_e32), None);
    assert_eq!(new.real_opcode(op::V_MOV_B32_e32).unwrap().name(), "V_MOV_B32_e32_gfx10");
    assert_eq!(old.valu_opcode(op::S_ADD_I32), Some(op::V_ADD_CO_U32_e32));
    assert_eq!(new.operand_class(op::V_CMP_EQ_U32_e64, 0).unwrap().bits(), 32);
    let wide = Target::new(new.gpu(), Os::AmdHsa, &[(feature::WAVEFRONTSIZE64, true)]);
    assert_eq!(wide.operand_class(op::V_CMP_EQ_U32_e64, 0).unwrap().bits(), 64);
    assert_eq!(op::V_FMA_F32_e64.index_of(OpName::Src1Modifiers), Some(3));
}
