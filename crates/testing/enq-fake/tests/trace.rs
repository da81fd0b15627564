//! The file that `ENQ_TRACE` names, on the fake driver, the CPU and a CUDA GPU. The program starts
//! itself again to be the process that is traced.

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use enq_core::prelude::*;
use enq_core::{BoxError, NotFused, UserEvent};
use enq_fake::Fake;
use enq_fake::rig::eventually;
use libtest_mimic::{Arguments, Failed, Trial};
use serde_json::Value;

const ODD_NAME: &str = "\"},{\\ \n\0 é </script>";
const NAP: Duration = Duration::from_millis(30);

fn main() -> Result<(), BoxError> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--work", device] => work(&open(device)?),
        ["--planned", device] => planned(&open(device)?),
        ["--hang", device] => hang(&open(device)?),
        _ => {
            let whole = ["fake", "cpu", "cuda"].map(|device| {
                let name =
                    format!("{device}::a_trace_has_every_command_in_the_order_of_its_arrows");
                Trial::test(name.clone(), move || match enq_cuda::device_count() {
                    Err(missing) if device == "cuda" => {
                        println!("skipped: {name}: no GPU: {missing}");
                        Ok(())
                    }
                    _ => test_work(device),
                })
            });
            let others = [
                Trial::test("a_trace_says_what_a_plan_made_of_each_command", test_planned),
                Trial::test("a_program_that_hangs_leaves_a_trace_of_where", test_hang),
                Trial::test("a_trace_that_cannot_be_written_is_an_error_that_names_it", test_bad),
            ];
            libtest_mimic::run(&Arguments::from_args(), whole.into_iter().chain(others).collect())
                .exit()
        }
    }
}

fn open(device: &str) -> enq_core::Result<Device> {
    match device {
        "fake" => Fake::new(0).open(),
        "cpu" => enq_cpu::device(),
        _ => enq_cuda::device(0),
    }
}

fn start(scenario: &str, device: &str, trace: &Path) -> Result<Child, Failed> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args([scenario, device]).env("ENQ_TRACE", trace).env("ENQ_SYNC", "0");
    Ok(command.stderr(Stdio::piped()).spawn()?)
}

fn work(device: &Device) -> Result<(), BoxError> {
    let (first, second) = (Queue::new(device)?, Queue::new(device)?);
    let (mut x, mut y) = (first.zeros::<u32>(64)?, second.zeros::<u32>(64)?);
    first.submit(|q| q.name(ODD_NAME).fill(&mut x, 1))?;
    first.submit(|q| {
        q.name("nap").host_task(&mut x, |x| {
            std::thread::sleep(NAP);
            x[0] = 2;
            Ok(())
        })
    })?;
    second.submit(|q| q.name("across").copy(&x, &mut y))?;
    for _ in 0..10 {
        second.batch(|q| {
            Ok(q.submit(|q| (0..4).try_for_each(|_| q.name("repeated").copy(&y, &mut x)))?)
        })?;
    }
    assert_eq!(second.download(&x)?.wait()?[..2], [2, 1]);
    first.submit(|q| q.name("failing").host_task((), |()| Err("no luck".into())))?;
    assert!(first.wait().is_err());
    second.host_task((), |()| Err(Unspeakable.into()))?;
    assert!(second.wait().is_err());
    Ok(())
}

/// An error that cannot be printed, which must not hang its queue.
#[derive(Debug)]
struct Unspeakable;

impl std::fmt::Display for Unspeakable {
    fn fmt(&self, _: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::panic::resume_unwind(Box::new(()))
    }
}

impl std::error::Error for Unspeakable {}

fn test_work(device: &str) -> Result<(), Failed> {
    let folder = tempfile::tempdir()?;
    let child = start("--work", device, &folder.path().join("%p.json"))?;
    let file = folder.path().join(format!("{}.json", child.id()));
    let output = child.wait_with_output()?;
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    let events: Vec<Value> = serde_json::from_slice(&std::fs::read(file)?)?;

    let of = |category: &'static str| events.iter().filter(move |event| event["cat"] == category);
    let slice = |name: &str| of("device").find(|event| event["name"] == name).expect(name);
    let time = |value: &Value| value.as_f64().expect("a time");
    let end = |slice: &Value| time(&slice["ts"]) + time(&slice["dur"]);

    let [odd, nap, across] = [ODD_NAME, "nap", "across"].map(slice);
    assert_eq!([odd, nap, across].map(|s| &s["args"]["path"]), ["native", "host-task", "native"]);
    for key in ["queue", "stream"] {
        assert_eq!(odd["args"][key], nap["args"][key]);
        assert_ne!(nap["args"][key], across["args"][key]);
    }
    assert!(time(&nap["dur"]) > 0.99e6 * NAP.as_secs_f64(), "{nap}");
    assert!(events.iter().any(|event| event["args"]["error"] == "no luck"));

    // Each command is on the device once, alone or in a graph, after it was submitted and issued.
    let mut on_device = Vec::new();
    for slice in of("device") {
        let (args, issued) = (&slice["args"], time(&slice["args"]["issued"]));
        for command in args["commands"].as_array().map_or(std::slice::from_ref(args), |all| all) {
            assert!(
                time(&command["submitted"]) <= issued && issued <= time(&slice["ts"]),
                "{slice}"
            );
            on_device.push(&command["id"]);
        }
    }
    let is_event = |command: &&Value| command["name"] == "event";
    for command in of("submit").filter(|command| !is_event(command)) {
        let count = on_device.iter().filter(|id| ***id == command["args"]["id"]).count();
        assert_eq!(count, 1, "{command}");
    }
    assert_eq!(of("submit").filter(|command| command["name"] == "repeated").count(), 40);
    let graphs = of("device").filter(|slice| slice["args"]["path"] == "batch").count();
    assert_eq!(graphs > 0, device != "cpu");

    let around = |point: &Value| {
        let has = |slice: &&Value| {
            slice["tid"] == point["tid"]
                && (time(&slice["ts"])..end(slice)).contains(&time(&point["ts"]))
        };
        let slices: Vec<_> = of("device").filter(has).collect();
        assert_eq!(slices.len(), 1, "{point} lies in {slices:?}");
        slices[0]
    };
    let ends: Vec<_> = of("dependency").map(around).collect();
    let arrows: Vec<_> = ends.chunks(2).map(|ends| (ends[0], ends[1])).collect();
    assert!(arrows.iter().all(|(from, to)| end(from) <= time(&to["ts"]) + 1e-4));
    assert!(arrows.contains(&(odd, nap)) && arrows.contains(&(nap, across)));
    assert!(!arrows.contains(&(odd, across)));
    Ok(())
}

/// The CPU plans fills and copies without a compiler, and at once on an eager queue.
fn planned(device: &Device) -> Result<(), BoxError> {
    let q = Queue::with_options(device, QueueOptions::new().eager_capture(true).fuse(true))?;
    let (mut x, mut y, mut z) = (q.upload(&[0_u32; 8])?, q.upload(&[0; 8])?, q.upload(&[0; 4])?);
    q.wait()?;
    q.batch(|q| {
        q.fill(&mut x, 1)?;
        q.fill(&mut x, 2)?;
        q.copy(&x, &mut y)?;
        Ok(q.copy(&y.slice(2..6)?, &mut z)?)
    })?;
    assert_eq!(q.download(&z)?.wait()?, [2; 4]);
    Ok(())
}

fn test_planned() -> Result<(), Failed> {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("trace.json");
    let output = start("--planned", "cpu", &file)?.wait_with_output()?;
    assert!(output.status.success(), "{output:?}");
    let events: Vec<Value> = serde_json::from_slice(&std::fs::read(file)?)?;
    let commands = events.iter().find_map(|event| event["args"]["commands"].as_array());
    let commands = commands.expect("the batch is one slice");

    let plans = Vec::from_iter(commands.iter().map(|command| &command["plan"]));
    assert_eq!(
        plans,
        ["left out, since nothing reads what it writes", "step 1", "step 1", "step 2"]
    );
    let causes = Vec::from_iter(commands.iter().map(|command| command["not fused"].as_str()));
    assert_eq!(causes, [None, None, None, Some(&*NotFused::DifferentRanges.to_string())]);
    Ok(())
}

fn hang(device: &Device) -> Result<(), BoxError> {
    let (q, never) = (Queue::new(device)?, UserEvent::new());
    let event = never.event();
    q.submit(|q| q.name("stuck").host_task((), move |()| Ok(event.wait()?)))?;
    q.submit(|q| q.name("behind").host_task((), |()| Ok(())))?;
    never.event().wait_timeout(Duration::from_secs(150))?;
    Ok(())
}

fn test_hang() -> Result<(), Failed> {
    let file = tempfile::NamedTempFile::new()?;
    let mut child = start("--hang", "fake", file.path())?;
    let has = |category: &str, name: &str| {
        let text = std::fs::read_to_string(file.path()).unwrap() + "]";
        let events: Vec<Value> = serde_json::from_str(&text).unwrap_or_default();
        events.iter().any(|event| event["cat"] == category && event["name"] == name)
    };
    eventually("the trace has both", || has("issue", "stuck") && has("submit", "behind"));
    child.kill()?;
    child.wait()?;
    assert!(has("issue", "stuck") && !has("issue", "behind"));
    Ok(())
}

fn test_bad() -> Result<(), Failed> {
    let folder = tempfile::tempdir()?;
    let output = start("--work", "fake", &folder.path().join("no/t.json"))?.wait_with_output()?;
    let message = String::from_utf8(output.stderr)?;
    assert_eq!(output.status.code(), Some(1));
    assert!(
        message.contains("t.json cannot be written") && message.contains("ENQ_TRACE"),
        "{message}"
    );
    Ok(())
}
