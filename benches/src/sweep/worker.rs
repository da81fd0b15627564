//! The process that runs enq's side of the cases, so that one that hangs or spoils the device can
//! be ended.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use enq::Queue;
use enq_programs::Options;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::arguments::{Argument, Arguments, Array, Case, Operand, UNWRITTEN};
use super::routines::entry;

/// As in `sweep/timing.py`.
const BUDGET: Duration = Duration::from_millis(8);
const CALLS: std::ops::Range<usize> = 3..100;

#[derive(Deserialize, Serialize)]
pub(super) struct Request {
    pub(super) case: Case,
    /// The file that has the inputs and gets the outputs. Without one, the inputs are zeros.
    pub(super) file: Option<PathBuf>,
    /// Whether to stop after the first call, and give its time.
    pub(super) only_first: bool,
}

/// Answers each request of the input.
pub(super) fn run(options: &Options) -> Result<ExitCode> {
    let mut staging = Vec::new();
    for line in std::io::stdin().lines() {
        let request = serde_json::from_str(&line?)?;
        // A failure stays with its queue, so each case gets a new one.
        let seconds = options.queue().and_then(|q| serve(&q, &request, &mut staging));
        println!("{}", serde_json::to_string(&seconds.map_err(|error| format!("{error:#}")))?);
    }
    Ok(ExitCode::SUCCESS)
}

/// The seconds of one call and its wait.
fn serve(q: &Queue, request: &Request, staging: &mut Vec<u8>) -> Result<f64> {
    let (case, entry) = (&request.case, entry(&request.case)?);
    let open = |path| File::options().read(true).write(true).open(path);
    let file = request.file.as_ref().map(open).transpose()?;
    let arguments = case.args.iter().map(|value| load(q, value, file.as_ref(), staging));
    let mut arguments = arguments.collect::<Result<Vec<_>>>()?;
    let mut kept = None;
    let mut once = || -> Result<f64> {
        for Operand { buffer, initial, .. } in operands(&mut arguments) {
            initial.iter().try_for_each(|initial| q.copy(initial, buffer))?;
        }
        q.wait_for_compilation()?;
        q.wait()?;
        let mut arguments = Arguments::new(q, case, &mut arguments, &mut kept);
        entry(&mut arguments)?;
        Ok(arguments.elapsed.as_secs_f64())
    };
    let first = once()?;
    if request.only_first {
        return Ok(first);
    }
    // A batch settles on its plan in its first few runs.
    let warm_ups = if case.routine == "queue/batch" { 20 } else { 0 };
    (0..warm_ups).try_for_each(|_| once().map(drop))?;
    let (mut times, start) = (vec![once()?], Instant::now());
    let is_very_slow = times[0] > 25.0 * BUDGET.as_secs_f64();
    while !is_very_slow
        && (times.len() < CALLS.start || times.len() < CALLS.end && start.elapsed() < BUDGET)
    {
        times.push(once()?);
    }
    times.sort_by(f64::total_cmp);
    for Operand { array, buffer, .. } in operands(&mut arguments) {
        if let Some(mut file) = file.as_ref().filter(|_| array.role != "in") {
            file.seek(SeekFrom::Start(array.at))?;
            file.write_all(&q.download(buffer)?.wait()?)?;
        }
    }
    Ok(times[(times.len() - 1) / 2])
}

fn operands(arguments: &mut [Argument]) -> impl Iterator<Item = &mut Operand> {
    arguments.iter_mut().flat_map(|argument| match argument {
        Argument::Operands(runs) => runs.as_mut_slice(),
        Argument::Plain(_) => &mut [],
    })
}

fn load(q: &Queue, value: &Value, file: Option<&File>, staging: &mut Vec<u8>) -> Result<Argument> {
    let Ok(arrays) = Vec::<Array>::deserialize(value) else {
        return Ok(Argument::Plain(value.clone()));
    };
    let operands = arrays.into_iter().map(|array| {
        let buffer = match file {
            _ if array.role == "out" => q.filled(array.bytes, UNWRITTEN)?,
            None => q.zeros(array.bytes)?,
            Some(mut file) => {
                staging.resize(array.bytes.max(staging.len()), 0);
                file.seek(SeekFrom::Start(array.at))?;
                file.read_exact(&mut staging[..array.bytes])?;
                q.upload(&staging[..array.bytes])?
            }
        };
        let mut initial = (array.role == "inout").then(|| q.zeros(array.bytes)).transpose()?;
        initial.iter_mut().try_for_each(|initial| q.copy(&buffer, initial))?;
        Ok(Operand { array, buffer, initial })
    });
    Ok(Argument::Operands(operands.collect::<Result<_>>()?))
}
