//! What a file of code is labelled as built for.

use crate::elf::Image;
use crate::encoder::Encoder;
use wavemir_isa::{Feature, Os, Target, feature};

/// Of the code object.
pub const NEWEST_VERSION: u64 = 6;

/// XNACK or SRAM ECC. The numbers are those of an HSA header.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Setting {
    Unsupported,
    Any,
    Off,
    On,
}

impl Setting {
    pub fn xnack(target: &Target) -> Self {
        Self::of(target, feature::XNACK_SUPPORT, feature::XNACK)
    }

    pub fn sram_ecc(target: &Target) -> Self {
        Self::of(target, feature::SRAMECC_SUPPORT, feature::SRAMECC)
    }

    fn of(target: &Target, support: Feature, feature: Feature) -> Self {
        match target.choice(feature) {
            _ if !target.has(support) => Self::Unsupported,
            None => Self::Any,
            Some(false) => Self::Off,
            Some(true) => Self::On,
        }
    }

    pub fn may_be_on(self) -> bool {
        matches!(self, Self::Any | Self::On)
    }
}

#[derive(Clone)]
pub struct Identity {
    pub target: Target,
    pub gpu: &'static str,
    machine: u32,
    triple: String,
    pub xnack: Setting,
    pub sram_ecc: Setting,
    /// Of the code object.
    pub version: u64,
}

impl Identity {
    /// `triple` counts only if it has the target's OS.
    pub fn new(encoder: &Encoder, triple: Option<&str>) -> Self {
        let target = encoder.target;
        Self {
            target,
            gpu: encoder.gpu.name,
            machine: encoder.gpu.elf_machine,
            triple: whole_triple(triple, target.os()),
            xnack: Setting::xnack(&target),
            sram_ecc: Setting::sram_ecc(&target),
            version: NEWEST_VERSION,
        }
    }

    pub fn os(&self) -> Os {
        self.target.os()
    }

    /// The triple and the GPU, with the features that were chosen and that code must agree on.
    pub fn target_id(&self) -> String {
        let mut id = format!("{}-{}", self.triple, self.gpu);
        for (setting, name) in [(self.sram_ecc, feature::SRAMECC), (self.xnack, feature::XNACK)] {
            if self.os() == Os::AmdHsa && matches!(setting, Setting::Off | Setting::On) {
                id += &format!(":{name}{}", if setting == Setting::On { '+' } else { '-' });
            }
        }
        id
    }

    /// The three parts of a name such as `gfx90a` or `gfx10-3-generic`.
    pub fn gpu_version(&self) -> [u32; 3] {
        let name = self.gpu.trim_start_matches("gfx");
        let (major, rest) = name.split_once('-').unwrap_or(name.split_at(name.len() - 2));
        let mut digits =
            rest.trim_end_matches("generic").chars().filter_map(|digit| digit.to_digit(16));
        [major.parse().ok(), digits.next(), digits.next()].map(Option::unwrap_or_default)
    }

    /// An object with this label and no contents.
    pub fn empty_image(&self) -> Image {
        let (os_abi, abi_version) = match self.os() {
            Os::AmdHsa => (64, self.version as u8 - 2),
            Os::AmdPal => (65, 0),
            Os::Mesa3d => (66, 0),
            Os::Unknown => (0, 0),
        };
        Image {
            os_abi,
            abi_version,
            flags: self.elf_flags(),
            sections: Vec::new(),
            symbols: Vec::new(),
            has_addends: self.os() == Os::AmdHsa,
        }
    }

    fn elf_flags(&self) -> u32 {
        let generic_version = u32::from(self.gpu.ends_with("generic"));
        let [xnack, ecc] = [self.xnack, self.sram_ecc];
        self.machine
            | match self.os() {
                Os::AmdHsa => (xnack as u32) << 8 | (ecc as u32) << 10 | generic_version << 24,
                _ => u32::from(xnack.may_be_on()) << 8 | u32::from(ecc.may_be_on()) << 9,
            }
    }
}

/// With all four of its parts.
fn whole_triple(written: Option<&str>, os: Os) -> String {
    let written = written.filter(|triple| Os::of_triple(triple) == os);
    let mut parts: Vec<&str> = (written.unwrap_or(os.triple()).splitn(4, '-'))
        .map(|part| if part.is_empty() { "unknown" } else { part })
        .collect();
    parts.resize(4, "");
    parts.join("-")
}
