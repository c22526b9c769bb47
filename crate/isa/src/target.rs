//! GPUs, their features, and the facts that vary between them.

use crate::names::{Names, names};
use crate::table::{Column, Rows, data, rows, shown_by_name};
use crate::timing::{Model, Timing, Variant};
use crate::{Opcode, OpcodeMap, OperandInfo, PhysReg, RegClass, class, feature, op, reg};

static FEATURE_NAMES: Names = names!("features");
static IMPLIES: Column<u64> = data!("feature-implies");
static GPU_NAMES: Names = names!("gpus");
static GPU_FEATURES: Column<u64> = data!("gpu-features");
static GPU_FAMILY: Column<u8> = data!("gpu-family");
static GPU_SCHEDULE: Column<u8> = data!("gpu-schedule");
static LOWERING: Column<u16> = data!("opcode-lowering");
static LOWERING_STEPS: Rows<u16> = rows!("lowering-steps");
static MODE_CLASSES: Column<u16> = data!("mode-classes");
static VALU_KEYS: Rows<u16> = rows!("valu-keys");
static VALU_STEPS: Column<u16> = data!("valu-steps");

const NO_ENCODING: u16 = 0x8000;
const BY_MODE: u16 = 0x8000;
const SLOTS_PER_MODE: usize = 128;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Feature(pub(crate) u8);

shown_by_name!(Feature);

impl Feature {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..FEATURE_NAMES.len()).map(|index| Self(index as u8))
    }

    pub fn from_name(name: &str) -> Option<Self> {
        FEATURE_NAMES.position(name).map(|index| Self(index as u8))
    }

    pub fn name(self) -> &'static str {
        FEATURE_NAMES.get(self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Features([u64; 4]);

impl Features {
    fn row(table: Column<u64>, row: u8) -> Self {
        Self([0, 1, 2, 3].map(|word| table.get(4 * usize::from(row) + word)))
    }

    #[inline]
    fn has(&self, feature: Feature) -> bool {
        self.0[usize::from(feature.0 / 64)] >> (feature.0 % 64) & 1 != 0
    }

    /// Turns it on with all that it implies, or off.
    fn set(&mut self, feature: Feature, on: bool) {
        if on {
            let implied = Self::row(IMPLIES, feature.0);
            self.0.iter_mut().zip(implied.0).for_each(|(word, more)| *word |= more);
        } else {
            self.remove(feature);
        }
    }

    fn remove(&mut self, feature: Feature) {
        self.0[usize::from(feature.0 / 64)] &= !(1 << (feature.0 % 64));
    }
}

/// A processor name that `-mcpu` takes, aliases included.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Gpu(pub(crate) u8);

shown_by_name!(Gpu);

impl Gpu {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..GPU_NAMES.len() as u8).map(Self)
    }

    pub fn from_name(name: &str) -> Option<Self> {
        GPU_NAMES.position(name).map(|index| Self(index as u8))
    }

    /// What llc uses when no GPU is named.
    pub fn generic(os: Os) -> Self {
        let name = if os == Os::AmdHsa { "generic-hsa" } else { "generic" };
        Self::from_name(name).expect("both generic processors are in the table")
    }

    pub fn name(self) -> &'static str {
        GPU_NAMES.get(self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Generation {
    Gfx6,
    Gfx7,
    Gfx8,
    Gfx9,
    Gfx10,
    Gfx11,
    Gfx12,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Os {
    #[default]
    Unknown,
    AmdHsa,
    AmdPal,
    Mesa3d,
}

impl Os {
    pub fn triple(self) -> &'static str {
        match self {
            Self::AmdHsa => "amdgcn-amd-amdhsa",
            Self::AmdPal => "amdgcn-amd-amdpal",
            Self::Mesa3d => "amdgcn-mesa-mesa3d",
            Self::Unknown => "amdgcn",
        }
    }

    pub fn of_triple(triple: &str) -> Self {
        let known = [("amdhsa", Self::AmdHsa), ("amdpal", Self::AmdPal), ("mesa3d", Self::Mesa3d)];
        let named =
            |part: &str| known.iter().find(|(name, _)| part.starts_with(name)).map(|os| os.1);
        triple.split('-').skip(1).find_map(named).unwrap_or_default()
    }
}

/// A GPU with its features settled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    features: Features,
    /// The features that were named, on or off.
    chosen: Features,
    gpu: Gpu,
    os: Os,
    generation: Generation,
    class_mode: u8,
}

impl Target {
    /// `switches` turn features on and off in order, as `-mattr` does.
    pub fn new(gpu: Gpu, os: Os, switches: &[(Feature, bool)]) -> Self {
        use feature::*;
        let mut features = Features::row(GPU_FEATURES, gpu.0);
        let mut chosen = Features([0; 4]);
        let mut defaults =
            vec![PROMOTE_ALLOCA, LOAD_STORE_OPT, ENABLE_DS128, ENABLE_PRT_STRICT_NULL];
        if os == Os::AmdHsa {
            defaults.extend([FLAT_FOR_GLOBAL, UNALIGNED_ACCESS_MODE, TRAP_HANDLER]);
        }
        defaults.into_iter().for_each(|feature| features.set(feature, true));
        let sizes = [WAVEFRONTSIZE32, WAVEFRONTSIZE64];
        if switches.iter().any(|&(feature, on)| on && sizes.contains(&feature)) {
            sizes.into_iter().for_each(|size| features.remove(size));
        }
        for &(feature, on) in switches {
            features.set(feature, on);
            chosen.0[usize::from(feature.0 / 64)] |= 1 << (feature.0 % 64);
        }
        let named = [
            (GFX12, Generation::Gfx12),
            (GFX11, Generation::Gfx11),
            (GFX10, Generation::Gfx10),
            (GFX9, Generation::Gfx9),
            (VOLCANIC_ISLANDS, Generation::Gfx8),
            (SEA_ISLANDS, Generation::Gfx7),
            (SOUTHERN_ISLANDS, Generation::Gfx6),
        ];
        let fallback = if os == Os::AmdHsa { Generation::Gfx7 } else { Generation::Gfx6 };
        let generation =
            named.iter().find(|named| features.has(named.0)).map_or(fallback, |named| named.1);
        if !sizes.iter().any(|&size| features.has(size)) {
            features.set(sizes[usize::from(generation < Generation::Gfx10)], true);
        }
        let class_mode = match (features.has(VGPR_ALIGN2), features.has(WAVEFRONTSIZE32)) {
            (true, true) => 2,
            (true, false) => 1,
            (false, true) => 4,
            (false, false) => 0,
        };
        Self { features, chosen, gpu, os, generation, class_mode }
    }

    /// The GPU of this name with its default features, under HSA.
    pub fn named(gpu: &str) -> Option<Self> {
        Gpu::from_name(gpu).map(|gpu| Self::new(gpu, Os::AmdHsa, &[]))
    }

    pub fn gpu(&self) -> Gpu {
        self.gpu
    }

    pub fn os(&self) -> Os {
        self.os
    }

    #[inline]
    pub fn generation(&self) -> Generation {
        self.generation
    }

    #[inline]
    pub fn has(&self, feature: Feature) -> bool {
        self.features.has(feature)
    }

    /// `Some` if the feature was turned on or off by name.
    pub fn choice(&self, feature: Feature) -> Option<bool> {
        self.chosen.has(feature).then(|| self.has(feature))
    }

    /// The switches that make this target again.
    pub fn choices(&self) -> Vec<(Feature, bool)> {
        Feature::all().filter_map(|feature| Some((feature, self.choice(feature)?))).collect()
    }

    /// XNACK counts as on wherever the GPU supports it, unless it was turned off.
    pub fn may_use_xnack(&self) -> bool {
        self.has(feature::XNACK_SUPPORT) && self.choice(feature::XNACK) != Some(false)
    }

    /// Whether 16-bit values live in 16-bit registers.
    pub fn uses_real_true16(&self) -> bool {
        self.has(feature::TRUE16) && self.has(feature::REAL_TRUE16)
    }

    /// Whether the stack is reached by scratch instructions instead of buffer instructions.
    pub fn uses_flat_scratch(&self) -> bool {
        self.has(feature::ARCHITECTED_FLAT_SCRATCH)
            || self.has(feature::ENABLE_FLAT_SCRATCH) && self.has(feature::FLAT_SCRATCH_INSTS)
    }

    #[inline]
    pub fn is_wave32(&self) -> bool {
        self.has(feature::WAVEFRONTSIZE32)
    }

    /// The first value in wave32, the second in wave64.
    #[inline]
    pub fn by_wave<T>(&self, wave32: T, wave64: T) -> T {
        if self.is_wave32() { wave32 } else { wave64 }
    }

    pub fn wave_size(&self) -> u32 {
        self.by_wave(32, 64)
    }

    pub fn exec(&self) -> PhysReg {
        self.by_wave(reg::EXEC_LO, reg::EXEC)
    }

    pub fn vcc(&self) -> PhysReg {
        self.by_wave(reg::VCC_LO, reg::VCC)
    }

    /// The class of a lane mask.
    pub fn bool_class(&self) -> RegClass {
        self.by_wave(class::SREG_32, class::SREG_64)
    }

    /// The class of a lane mask that may not be EXEC.
    pub fn wave_mask_class(&self) -> RegClass {
        self.by_wave(class::SREG_32_XM0_XEXEC, class::SREG_64_XEXEC)
    }

    #[inline]
    pub fn class_of(&self, operand: OperandInfo) -> Option<RegClass> {
        RegClass::from_cell(match operand.class_slot() {
            slot if slot == u16::MAX || slot & BY_MODE == 0 => slot,
            slot => MODE_CLASSES
                .get(usize::from(self.class_mode) * SLOTS_PER_MODE + usize::from(slot & !BY_MODE)),
        })
    }

    #[inline]
    pub fn operand_class(&self, opcode: Opcode, index: usize) -> Option<RegClass> {
        self.class_of(opcode.operand(index)?)
    }

    /// The class of its only result, or of the first.
    #[inline]
    pub fn result_class(&self, opcode: Opcode) -> Option<RegClass> {
        self.operand_class(opcode, 0)
    }

    /// The opcode that llc encodes it as: itself if it is real, or a pseudo with no encoding on any
    /// GPU. `None` if other generations encode it and this one does not. Features are not checked.
    pub fn real_opcode(&self, opcode: Opcode) -> Option<Opcode> {
        let step = LOWERING_STEPS.get(GPU_FAMILY.get(self.gpu.0)).get(LOWERING.get(opcode.0));
        (step != NO_ENCODING).then(|| Opcode(opcode.0.wrapping_add(step)))
    }

    /// The related opcode, if this GPU encodes it.
    pub fn mapped(&self, opcode: Opcode, map: OpcodeMap) -> Option<Opcode> {
        opcode.map(map).filter(|&related| self.real_opcode(related).is_some())
    }

    /// The opcode that computes the same with the first two sources swapped, if it commutes at all.
    pub fn commuted_opcode(&self, opcode: Opcode) -> Option<Opcode> {
        match opcode.map(OpcodeMap::CommuteRev).or_else(|| opcode.map(OpcodeMap::CommuteOrig)) {
            Some(other) => self.real_opcode(other).map(|_| other),
            None => Some(opcode),
        }
    }

    /// The vector twin of a scalar opcode. `S_MOV_B32` is taken to move a constant.
    pub fn valu_opcode(&self, opcode: Opcode) -> Option<Opcode> {
        let with_carry = matches!(opcode, op::S_ADD_I32 | op::S_SUB_I32)
            && !self.has(feature::ADD_NO_CARRY_INSTS);
        let table = if with_carry { 0 } else { 1 + usize::from(self.uses_real_true16()) };
        opcode.look_up(VALU_KEYS, VALU_STEPS, table)
    }

    /// LLVM's scheduling model. The generic GPUs have none.
    pub fn model(&self) -> Option<Model> {
        Model::numbered(GPU_SCHEDULE.get(self.gpu.0))
    }

    /// Cycles in LLVM's scheduling model. `None` where that depends on the operands.
    pub fn latency(&self, opcode: Opcode) -> Option<u32> {
        let model = self.model().filter(|model| !model.varies(opcode))?;
        model.timing(opcode, Variant::Light).map(Timing::latency)
    }
}
