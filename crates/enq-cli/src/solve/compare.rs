//! `--compare`: the same solve on every path.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use enq::{Device, Queue, QueueOptions};
use serde::Serialize;

use super::attempt::Number;
use super::rescale::Solved;

/// The timing goes on for this long, as far as [`ROUNDS`] allows that number of rounds.
const DURATION: Duration = Duration::from_millis(500);
const ROUNDS: std::ops::Range<usize> = 3..201;

#[derive(Serialize)]
pub(super) struct Timing {
    pub(super) path: String,
    /// The median, from the first submission until the solution is on the host.
    pub(super) seconds: f64,
    pub(super) runs: usize,
}

/// Times the solve on each path in turn, after a round that warms them up. Fails unless every run
/// gives the bits of the first.
pub(super) fn paths<T: Number>(device: &Device, solved: &Solved<T>) -> Result<Vec<Timing>> {
    let expected = solved.scaled.as_ref().unwrap_or(&solved.solution);
    let _spinner = enq_programs::progress("timing every path", None);
    let run = |q: &Queue| {
        let start = Instant::now();
        let solution = solved.on_device.submit(q, &solved.plan, None)?.wait()?;
        let time = start.elapsed();
        ensure!(
            solution.is_ok_and(|solution| solution.has_same_bits(expected)),
            "the {} path gave other bits than the first solve, which is a fault in enq or in the \
             device's libraries",
            q.path()
        );
        Ok(time)
    };

    let mut contenders = Vec::new();
    for path in enq_programs::paths(device) {
        let q = Queue::with_options(device, QueueOptions::new().path(path))?;
        run(&q)?;
        contenders.push((q, Vec::new()));
    }
    let (start, count) = (Instant::now(), contenders.len());
    for round in 0..ROUNDS.end {
        if round >= ROUNDS.start && start.elapsed() >= DURATION {
            break;
        }
        // The order rotates, so that no path always goes first.
        for turn in 0..count {
            let (q, times) = &mut contenders[(round + turn) % count];
            times.push(run(q)?);
        }
    }
    let timing = |(q, mut times): (Queue, Vec<Duration>)| {
        times.sort();
        let seconds = times[times.len() / 2].as_secs_f64();
        Timing { path: q.path().to_string(), seconds, runs: times.len() }
    };
    Ok(contenders.into_iter().map(timing).collect())
}
