//! Says what limits a function's waves and its vector registers.

use wavemir_emit::occupancy;
use wavemir_isa::feature;
use wavemir_mir::Function;
use wavemir_target::budget::{self, Budget, Limit};

use crate::report::{Occupancy, OccupancyStep};

/// For the most registers that are live at once. Allocation may need more.
pub fn of(function: &Function, sgprs: u32, vgprs: u32) -> Option<Occupancy> {
    let waves = waves(function, sgprs, vgprs)?;
    let allowed = Budget::of(function);
    let budget = allowed.vgprs + allowed.agprs;
    let waves_with = |vgprs| occupancy(function, 0, vgprs);
    let steps = (1..budget)
        .filter(|&count| waves_with(count + 1) < waves_with(count))
        .map(|vgprs| OccupancyStep { vgprs, waves: waves_with(vgprs) })
        .collect();
    let explanation = format!(
        "At most {waves} wave{} a SIMD{}. {}",
        if waves == 1 { "" } else { "s" },
        limit_of_waves(function, sgprs, vgprs),
        budget_sentence(function, false),
    );
    Some(Occupancy { budget, steps, explanation })
}

/// `None` where VGPRs and AGPRs are separate files, which one count does not tell apart.
pub fn waves(function: &Function, sgprs: u32, vgprs: u32) -> Option<u32> {
    let target = &function.target;
    let is_split = target.has(feature::MAI_INSTS) && !target.has(feature::GFX90A_INSTS);
    (!is_split).then(|| occupancy(function, sgprs, vgprs))
}

pub fn limit_of_waves(function: &Function, sgprs: u32, vgprs: u32) -> String {
    let (waves, lds) = (occupancy(function, sgprs, vgprs), function.info.lds_size);
    let by_groups = |lds| budget::waves_by_work_groups(function, lds);
    let cause = if waves == budget::most_waves(&function.target) {
        return ", which is all that it holds".to_owned();
    } else if waves < occupancy(function, 0, 0) {
        let is_vector = occupancy(function, 0, vgprs) == waves;
        if is_vector { format!("{vgprs} live VGPRs") } else { format!("{sgprs} live SGPRs") }
    } else if let Some(lifted) = function.lifted
        && waves < by_groups(lds)
    {
        format!("the {} VGPRs that its descriptor asks for", lifted.vgprs)
    } else if by_groups(lds) == waves && waves < by_groups(0) {
        format!("{lds} bytes of LDS")
    } else if by_groups(0) == waves {
        format!("work-groups of {} items", budget::workgroup_size(function))
    } else {
        "the function's attributes".to_owned()
    };
    format!(", because of {cause}")
}

/// How many registers of one kind the function may use, and what sets that.
pub fn budget_sentence(function: &Function, is_scalar: bool) -> String {
    let (allowed, (least_waves, _)) = (Budget::of(function), budget::waves_per_simd(function));
    let amount = match allowed {
        Budget { sgprs, .. } if is_scalar => format!("{sgprs} SGPRs"),
        Budget { vgprs, agprs: 0, .. } => format!("{vgprs} VGPRs"),
        Budget { vgprs, agprs, .. } => format!("{vgprs} VGPRs and {agprs} AGPRs"),
    };
    let attribute = if is_scalar { "amdgpu-num-sgpr" } else { "amdgpu-num-vgpr" };
    let cause = match budget::limit(function, is_scalar) {
        Limit::Stated => format!("because of `{attribute}`"),
        Limit::Addressable => "which is all that a wave can have".to_owned(),
        Limit::Waves if function.ir.numbers("amdgpu-waves-per-eu").next() == Some(least_waves) => {
            format!("because `amdgpu-waves-per-eu` asks for {least_waves} waves")
        }
        Limit::Waves => format!(
            "because a work-group may have {} items, so that {least_waves} waves share a SIMD",
            budget::workgroup_size(function)
        ),
    };
    format!("The budget is {amount}, {cause}.")
}
