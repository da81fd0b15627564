//! Priorities among streams that each have a thread.
//!
//! A stream puts off its next job while a stream of a higher priority is running one. It does so
//! only for a moment, because that job may be waiting for it in ways that nobody declared.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use enq_backend::Priority;

pub(crate) struct Turns {
    /// The jobs that are running, from the lowest priority up. They order no memory, which would
    /// hide races between streams from a sanitizer.
    running: [AtomicUsize; 3],
    patience: Duration,
}

impl Turns {
    pub(crate) fn new(patience: Duration) -> Self {
        Self { running: Default::default(), patience }
    }

    pub(crate) fn run(&self, priority: Priority, job: impl FnOnce()) {
        let level =
            usize::from(priority >= Priority::Normal) + usize::from(priority >= Priority::High);
        let outranked =
            || self.running[level + 1..].iter().any(|jobs| jobs.load(Ordering::Relaxed) > 0);
        if outranked() {
            let start = Instant::now();
            while outranked() && start.elapsed() < self.patience {
                std::thread::sleep(Duration::from_micros(50));
            }
        }
        self.running[level].fetch_add(1, Ordering::Relaxed);
        job();
        self.running[level].fetch_sub(1, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;

    #[test]
    fn a_job_starts_after_a_running_one_of_higher_priority_and_beside_any_other() {
        let (turns, log) = (Turns::new(Duration::MAX), Mutex::new(Vec::new()));
        let note = |name| log.lock().unwrap().push(name);
        std::thread::scope(|scope| {
            turns.run(Priority::Normal, || {
                scope.spawn(|| turns.run(Priority::Low, || note("low")));
                for _ in 0..100 {
                    scope.spawn(|| turns.run(Priority::Normal, || note("beside"))).join().unwrap();
                    scope.spawn(|| turns.run(Priority::High, || note("beside"))).join().unwrap();
                }
                note("end");
            });
        });
        assert_eq!(log.into_inner().unwrap()[200..], ["end", "low"]);
    }

    #[test]
    fn a_job_of_low_priority_is_not_starved() {
        let (turns, mut ran) = (Turns::new(Duration::from_millis(1)), false);
        turns.run(Priority::High, || turns.run(Priority::Low, || ran = true));
        assert!(ran);
    }
}
