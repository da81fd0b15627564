//! Waiting for a moment without sleeping.

use std::time::{Duration, Instant};

/// Waking a thread takes 5 to 20 µs, which matters little to a wait that is longer than this.
const LONGEST: Duration = Duration::from_micros(100);
/// From here on, any other thread that wants the core gets it.
const BEFORE_YIELDING: Duration = Duration::from_micros(5);

/// Polls `is_over` until it holds, but for at most 100 µs. Call it before going to sleep on something that
/// another thread often ends soon.
pub fn spin_briefly(mut is_over: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_over() {
        match start.elapsed() {
            waited if waited < BEFORE_YIELDING => std::hint::spin_loop(),
            waited if waited < LONGEST => std::thread::yield_now(),
            _ => return,
        }
    }
}
