//! The figures that follow each function in assembly, and that the page shows.

use crate::identity;
use crate::layout::Layout;
use crate::occupancy::occupancy;
use crate::resources::Resources;
use crate::settings::Settings;
use wavemir_mc::Encoder;
use wavemir_mc::Setting;
use wavemir_mir::Function;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Summary {
    pub code_size: u64,
    /// With VCC and the other registers that are allocated beside the numbered ones.
    pub sgprs: u32,
    pub vgprs: u32,
    pub agprs: u32,
    /// Bytes of stack for each lane, callees included.
    pub scratch: u64,
    /// Whether the stack can grow past `scratch`.
    pub has_dynamic_stack: bool,
    pub lds: u32,
    /// The most waves that fit on one SIMD.
    pub occupancy: u32,
}

impl Summary {
    pub(crate) fn new(settings: &Settings<'_>, code_size: u64) -> Self {
        let Settings { function, resources, sgprs, vgprs, .. } = *settings;
        Self {
            code_size,
            sgprs,
            vgprs: resources.vgprs,
            agprs: resources.agprs,
            scratch: resources.scratch,
            has_dynamic_stack: resources.has_dynamic_stack,
            lds: function.info.lds_size,
            occupancy: occupancy(function, sgprs, vgprs),
        }
    }
}

/// One for each function. Before allocation, it counts only what has an encoding or a number.
pub fn summaries(functions: &[Function]) -> Vec<Summary> {
    let may_use_xnack = identity::shared(functions, Setting::xnack).may_be_on();
    let summary = |(function, resources): (&Function, Resources)| {
        let size = |encoder| Layout::new(&encoder, function, 0, 0).end();
        let settings = Settings::new(function, resources, may_use_xnack);
        Summary::new(&settings, Encoder::new(&function.target).map_or(0, size))
    };
    functions.iter().zip(Resources::of(functions)).map(summary).collect()
}
