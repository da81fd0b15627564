//! What needs a process of its own: leaving with work in flight, and losing the device. Each runs
//! on the fake driver and on a CUDA GPU. The program starts itself again to be that process.

#[path = "processes/cache.rs"]
mod cache;
#[path = "processes/context.rs"]
mod context;
#[path = "processes/ending.rs"]
mod ending;
#[cfg(unix)]
#[path = "processes/fork.rs"]
mod fork;

use std::cell::OnceCell;
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use enq_blas::Op;
use enq_core::prelude::*;
use enq_core::{BoxError, Code, ErrorKind, LaunchDims, Path, RawKernel, Result};
use enq_fake::Fake;
use enq_fake::rig::{Rig, eventually};
use libtest_mimic::{Arguments, Failed, Trial};

/// The last thing that a scenario prints.
const FINISHED: &str = "finished";
const SIDE: usize = 256;

fn main() -> Result<(), BoxError> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--leave", device, variant] => leave(device, variant.parse()?),
        ["--fault", device] => fault(device),
        ["--end", device, name] => ending::scenario(device, name),
        ["--cached"] => cache::scenario(),
        #[cfg(unix)]
        ["--fork", device] => fork::scenario(device),
        _ => {
            let trials = ["fake", "cuda"].into_iter().flat_map(|device| {
                [
                    trial(device, "a_program_that_leaves_work_in_flight_ends_cleanly", test_leave),
                    trial(device, "a_faulting_kernel_loses_the_device_and_is_named", test_fault),
                    trial(device, "nothing_is_lost_unseen_when_a_program_ends", ending::test),
                ]
            });
            let trials = trials.chain([cache::test(), context::test()]);
            #[cfg(unix)]
            let trials = trials.chain(fork::tests());
            libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit()
        }
    }
}

fn trial(device: &'static str, name: &str, test: fn(&str) -> Result<(), Failed>) -> Trial {
    let name = format!("{device}::{name}");
    Trial::test(name.clone(), move || {
        if let Some(Err(missing)) = (device == "cuda").then(enq_cuda::device_count) {
            println!("skipped: {name}: no GPU: {missing}");
            return Ok(());
        }
        test(device)
    })
}

/// Every variant many times, because a crash at exit is a matter of timing.
fn test_leave(device: &str) -> Result<(), Failed> {
    let rounds = if device == "cuda" { 4 } else { 13 };
    (0..rounds).try_for_each(|_| {
        run_cleanly((0..8).map(|variant| myself(&["--leave", device, &variant.to_string()], "0")))
    })
}

fn test_fault(device: &str) -> Result<(), Failed> {
    ["0", "1"].into_iter().try_for_each(|sync| run_cleanly([myself(&["--fault", device], sync)]))
}

fn myself(arguments: &[&str], sync: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(arguments).env("ENQ_SYNC", sync).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// Runs them side by side. Each must finish its scenario, with status 0, and say nothing on
/// standard error but that its end took long, as it may on a busy machine.
fn run_cleanly(commands: impl IntoIterator<Item = Command>) -> Result<(), Failed> {
    let children: Vec<_> =
        commands.into_iter().map(|mut command| (command.spawn(), command)).collect();
    for (child, command) in children {
        let mut child = child?;
        eventually(&format!("{command:?} ends"), || !matches!(child.try_wait(), Ok(None)));
        let output = child.wait_with_output()?;
        let finished = output.stdout.trim_ascii() == FINISHED.as_bytes();
        let is_about_time =
            |line: &str| line.starts_with("enq: ") && line.contains("the process end");
        let is_quiet = String::from_utf8_lossy(&output.stderr).lines().all(is_about_time);
        if !(output.status.success() && is_quiet && finished) {
            Err(format!("{command:?} gave {output:?}"))?;
        }
    }
    Ok(())
}

/// The bits of `variant` choose the path, who owns the queues, and how the program leaves.
fn leave(device: &str, variant: u8) -> Result<(), BoxError> {
    static KEPT: OnceLock<Busy> = OnceLock::new();
    thread_local!(static LOCAL: OnceCell<Busy> = const { OnceCell::new() });

    let [host_tasks, kept, abrupt] = [1, 2, 4].map(|bit| variant & bit != 0);
    let path = if host_tasks { Path::HostTask } else { Path::Native };
    let rig = (device == "fake").then(|| Rig::open(Fake::new(0))).transpose()?;
    let device = rig.as_ref().map_or_else(|| enq_cuda::device(0), |rig| Ok(rig.device.clone()))?;
    let [first, second] = [(); 2].map(|()| Busy::new(&device, path, rig.as_ref()));
    let (first, second) = (first?, second?);
    if kept {
        KEPT.get_or_init(|| first);
        LOCAL.with(|local| _ = local.set(second));
    }
    println!("{FINISHED}");
    if abrupt { std::process::exit(0) } else { Ok(()) }
}

/// A queue with work on its stream, in a host task, and held behind that.
struct Busy {
    _queue: Queue,
    _buffers: [Buffer<f32>; 2],
    _download: enq_core::Download<f32>,
}

impl Busy {
    /// The work is a kernel on the fake driver, and otherwise cuBLAS's gemm.
    fn new(device: &Device, path: Path, rig: Option<&Rig>) -> Result<Self> {
        let q = Queue::with_options(device, QueueOptions::new().path(path))?;
        let q = q.with_provider(enq_core::Provider::Vendor);
        let (a, mut c) = (q.filled(SIDE * SIDE, 1.0_f32)?, q.zeros::<f32>(SIDE * SIDE)?);
        let work = |c: &mut Buffer<f32>| match rig {
            Some(rig) => rig.add(&q, &mut c.cast_mut()?, 1),
            None => {
                let (a, mut c) = (a.matrix(SIDE, SIDE)?, c.matrix_mut(SIDE, SIDE)?);
                enq_blas::gemm(&q, Op::NoTrans, Op::NoTrans, 1.0, &a, &a, 0.0, &mut c)
            }
        };
        work(&mut c)?;
        let expected = if rig.is_some() { f32::from_bits(1) } else { SIDE as f32 };
        assert!(q.download(&c)?.wait()?.iter().all(|value| *value == expected));

        for _ in 0..10 {
            (0..20).try_for_each(|_| work(&mut c))?;
            q.host_task(&mut c, |_| Ok(()))?;
        }
        Ok(Self { _download: q.download(&c)?, _queue: q, _buffers: [a, c] })
    }
}

fn fault(device: &str) -> Result<(), BoxError> {
    let device = if device == "fake" {
        let fake = Fake::new(0);
        fake.register("fault", &[8], |_, _| std::panic::resume_unwind(Box::new(())));
        fake.open()?
    } else {
        enq_cuda::device(0)?
    };
    let source = r#"extern "C" __global__ void fault(volatile int* p) { *p = 1; }"#;
    let q = Queue::new(&device)?;
    let x = q.upload(&[1_u32])?;
    // SAFETY: the kernel writes to an address that is not mapped, which the device catches.
    let launched = unsafe {
        let fault = RawKernel::load(&device, Code::source(source), "fault")?;
        q.submit(|q| q.name("culprit").launch_raw(&fault, LaunchDims::linear(1, 1), 8_u64))
    };
    if std::env::var("ENQ_SYNC")? == "1" {
        let error = launched.as_ref().err().ok_or("the launch did not report its fault")?;
        assert_eq!(error.command(), Some("culprit (kernel)"), "{error}");
    }
    for outcome in [
        launched.and_then(|()| q.wait()),
        q.download(&x).map(drop),
        q.take_error().map_or(Ok(()), Err),
        Queue::new(&device).map(drop),
    ] {
        let error = outcome.err().ok_or("a lost device did something")?;
        assert!(matches!(error.kind(), ErrorKind::DeviceLost { .. }), "{error}");
    }
    println!("{FINISHED}");
    Ok(())
}
