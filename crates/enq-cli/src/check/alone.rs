//! The cases that need a process of their own, because they end it or drop a device's last handle.
//! For each, the program starts a copy of itself with the hidden option `--alone`.

use std::process::{Command, ExitCode, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use enq::blas::{self, Op};
use enq::prelude::*;
use enq::{BoxError, UserEvent};
use enq_conformance::{Case, Target};
use enq_programs::Options;

pub(super) const CASES: [Case; 2] = [
    Case::new("stress/a-program-can-end-with-work-in-flight", |target| {
        // Each scenario runs twice, because a crash at exit depends on timing.
        ["return", "exit"].repeat(2).into_iter().try_for_each(|name| start(target, name))
    }),
    Case::new("stress/a-device-can-be-dropped-in-every-order-with-work-in-flight", |target| {
        start(target, "drop")
    }),
];

/// The last thing that a scenario prints.
const FINISHED: &str = "finished";
const SIDE: usize = 64;

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Scenario {
    Return,
    Exit,
    Drop,
}

fn start(target: &Target, scenario: &str) -> Result<(), BoxError> {
    let (device, path) = (target.device().id().to_string(), target.path().to_string());
    let output = Command::new(std::env::current_exe()?)
        .args(["check", "--alone", scenario, "--device", &device, "--path", &path])
        .env("ENQ_SYNC", "0")
        .env_remove("ENQ_TRACE")
        .stdin(Stdio::null())
        .output()?;
    let [out, err] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    // A panic on one of the runtime's threads would not change the status.
    match output.status.success() && out.contains(FINISHED) && !err.contains("panicked") {
        true => Ok(()),
        false => Err(format!("`{scenario}` ended with {}: {err}", output.status).into()),
    }
}

impl Scenario {
    pub(super) fn run(self, options: &Options) -> Result<ExitCode> {
        let _kept = match self {
            Self::Drop => drop_in_every_order(options).map(|()| None)?,
            // One queue is dropped with its work, and the other lives to the end.
            _ => busy(options).and_then(|_| busy(options)).map(Some)?,
        };
        enq_programs::print(FINISHED)?;
        match self {
            Self::Exit => std::process::exit(0),
            _ => Ok(ExitCode::SUCCESS),
        }
    }
}

/// `c ← a·a + c`, by the vendor's library, whose own destructors run at exit.
fn gemm(q: &Queue, a: &Buffer<f32>, c: &mut Buffer<f32>) -> enq::Result<()> {
    let (a, mut c) = (a.matrix(SIDE, SIDE)?, c.matrix_mut(SIDE, SIDE)?);
    let q = &q.with_provider(enq::Provider::Vendor);
    blas::gemm(q, Op::NoTrans, Op::NoTrans, 1.0, &a, &a, 1.0, &mut c)
}

/// Returns a queue that has work on its stream, in host tasks, and held back behind those tasks.
fn busy(options: &Options) -> Result<(Queue, enq::Download<f32>)> {
    let q = options.queue()?;
    let (a, mut c) = (q.filled(SIDE * SIDE, 1.0)?, q.zeros(SIDE * SIDE)?);
    gemm(&q, &a, &mut c).and_then(|()| q.wait())?;
    let user = UserEvent::new();
    q.barrier_after(&[user.event()])?;
    for _ in 0..100 {
        (0..20).try_for_each(|_| gemm(&q, &a, &mut c))?;
        q.host_task(&mut c, |_| Ok(()))?;
    }
    let download = q.download(&c)?;
    user.complete();
    Ok((q, download))
}

fn drop_in_every_order(options: &Options) -> Result<()> {
    let orders = (0..256).map(|digits: usize| [0, 2, 4, 6].map(|shift| digits >> shift & 3));
    for order in orders.filter(|order| (0..4).all(|handle| order.contains(&handle))) {
        let user = UserEvent::new();
        let (mut handles, result) = held_work(options, &user)?;
        order.into_iter().for_each(|handle| handles[handle] = None);
        user.complete();
        let values = result.recv_timeout(Duration::from_secs(60))?;
        ensure!(values == [SIDE as f32; SIDE * SIDE], "the result is wrong after {order:?}");
    }
    Ok(())
}

type Handles = [Option<Box<dyn Send>>; 4];

/// Submits work that waits for `user`. Returns every handle to that work (the device, the queue,
/// the buffers and a download), and a channel that receives its result.
fn held_work(options: &Options, user: &UserEvent) -> Result<(Handles, Receiver<Vec<f32>>)> {
    let (q, (send, result)) = (options.queue()?, channel());
    let (a, mut c) = (q.filled(SIDE * SIDE, 1.0)?, q.zeros(SIDE * SIDE)?);
    q.barrier_after(&[user.event()])?;
    gemm(&q, &a, &mut c)?;
    let (device, download) = (q.device().clone(), q.download(&c)?);
    q.host_task(&c, move |c| Ok(send.send(c.to_vec())?))?;
    let handles: [Box<dyn Send>; 4] =
        [Box::new(device), Box::new(q), Box::new((a, c)), Box::new(download)];
    Ok((handles.map(Some), result))
}
