//! Wave instructions a second, on the example kernels: `cargo bench -p wavemir-sim`.
//!
//! Each runs as selected MIR, on seeded memory, in workgroups of 256 with waves of 64. The time
//! includes starting the waves.

use std::path::Path;
use std::time::{Duration, Instant};

use wavemir_mir::parse::{TargetChoice, parse};
use wavemir_sim::{Launch, Runnable, choose_function};

const STEPS_FOR_EACH: u64 = 1_000_000;

/// This thread's time on a processor where the system tells, so that a busy machine matters less.
fn clock(start: Instant) -> Duration {
    let stated = std::fs::read_to_string("/proc/thread-self/schedstat").ok();
    stated
        .and_then(|text| text.split(' ').next()?.parse().ok())
        .map_or(start.elapsed(), Duration::from_nanos)
}

fn main() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/kernels");
    let mut paths: Vec<_> =
        folder.read_dir().expect("the examples").flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "mir"));
    paths.sort();
    let (start, mut all_steps, mut all_time) = (Instant::now(), 0, Duration::ZERO);
    for path in paths {
        let text = std::fs::read_to_string(&path).expect("a readable example");
        let functions = parse(&text, &TargetChoice::named("gfx900")).module.functions;
        let mut launch = Launch::default();
        (launch.workgroups, launch.workgroup_size, launch.max_steps) =
            ([8, 1, 1], Some([256, 1, 1]), STEPS_FOR_EACH / 10);
        let runnable =
            Runnable::new(choose_function(&functions, &launch).expect("a kernel"), &functions);
        let (before, mut steps) = (clock(start), 0);
        while steps < STEPS_FOR_EACH {
            steps += runnable.run(&launch).expect("a valid launch").steps();
            launch.seed += 1;
        }
        let time = clock(start) - before;
        report(&path.file_stem().unwrap_or_default().to_string_lossy(), steps, time);
        (all_steps, all_time) = (all_steps + steps, all_time + time);
    }
    report("all", all_steps, all_time);
}

fn report(name: &str, steps: u64, time: Duration) {
    println!(
        "{name:16}{:6.1} million wave instructions a second",
        steps as f64 / time.as_secs_f64() / 1e6
    );
}
