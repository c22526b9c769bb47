//! Shares the functions of a file among the processor's cores.

use std::sync::Mutex;
use std::thread;

/// The results are in the order of the items.
pub fn map<T: Send, R: Send>(items: &mut [T], work: impl Fn(&mut T) -> R + Sync) -> Vec<R> {
    let mut results: Vec<Option<R>> = items.iter().map(|_| None).collect();
    let threads = thread::available_parallelism().map_or(1, usize::from).min(items.len());
    let waiting = Mutex::new(items.iter_mut().zip(&mut results));
    let take = || waiting.lock().expect("no thread panics with the lock").next();
    let help = || {
        while let Some((item, result)) = take() {
            *result = Some(work(item));
        }
    };
    thread::scope(|scope| {
        // This thread works too, so it is no loss if the system refuses another.
        (1..threads).for_each(|_| _ = thread::Builder::new().spawn_scoped(scope, help));
        help();
    });
    results.into_iter().flatten().collect()
}
