//! The suite on the CPU and the Level Zero stub, and what takes more than one device to show.

mod devices;
mod short_work;

use enq_conformance::{Outcome, Target, cases};
use enq_core::{Device, Path};

/// Runs each case of `area` on a device of its own, and returns the reasons of those that were skipped.
/// `ENQ_CHECK_FILTER` keeps the cases whose names contain it.
fn run(area: &str, open: fn() -> Device, path: Path) -> Vec<String> {
    let filter = std::env::var("ENQ_CHECK_FILTER").unwrap_or_default();
    let (mut failures, mut skips) = (String::new(), Vec::new());
    for case in
        cases().iter().filter(|case| case.name().starts_with(area) && case.name().contains(&filter))
    {
        let start = std::time::Instant::now();
        match case.run(&Target::new(&open(), path)) {
            Outcome::Passed => println!("passed: {} ({:.0?})", case.name(), start.elapsed()),
            Outcome::Skipped(reason) => {
                println!("does not apply: {}: {reason}", case.name());
                skips.push(reason);
            }
            Outcome::Failed(reason) => failures += &format!("\n{}: {reason}", case.name()),
        }
    }
    assert!(failures.is_empty(), "{failures}");
    skips
}

fn cpu() -> Device {
    Device::from_backend(enq_cpu::backend()).unwrap()
}

/// Asserts that each skip is for lack of one of `lacking`, and that each of those caused a skip.
fn assert_skips(skips: &[String], lacking: &[&str]) {
    for reason in skips {
        let lacks = reason.strip_prefix("the device has no ");
        assert!(lacks.is_some_and(|what| lacking.contains(&what)), "skipped because {reason}");
    }
    if std::env::var_os("ENQ_CHECK_FILTER").is_none() {
        for what in lacking {
            assert!(skips.iter().any(|reason| reason.ends_with(what)), "no case needs {what}");
        }
    }
}

#[test]
fn the_cpu_conforms_on_the_native_path() {
    assert_skips(&run("queue/", cpu, Path::Native), &["C++ compiler", "PTX"]);
}

#[test]
fn the_cpu_conforms_on_the_host_task_path() {
    assert_skips(&run("queue/", cpu, Path::HostTask), &["C++ compiler", "PTX"]);
}

#[test]
fn the_cpu_runs_batches_as_their_plain_calls() {
    assert_skips(&run("batch/", cpu, Path::Native), &["graphs"]);
}

#[test]
fn the_cpu_runs_kernels_as_they_are_written() {
    assert_skips(&run("kernel/", cpu, Path::Native), &["time for 2³² work-items"]);
}

#[test]
fn the_cpu_makes_the_progress_that_it_claims() {
    let lacking = ["parallel progress within a work-group"];
    assert_skips(&run("progress/", cpu, Path::Native), &lacking);
}

#[test]
fn the_level_zero_stub_conforms_and_skips_exactly_what_it_does_not_claim() {
    let lacking = ["C++ compiler", "PTX", "kernels", "native commands", "priorities"];
    // `stress/` is slow, and `enq check`'s own tests run it on the stub.
    let stub = |area| run(area, || enq_level_zero_stub::device().unwrap(), Path::HostTask);
    assert_skips(&["queue/", "kernel/", "progress/", "batch/"].map(stub).concat(), &lacking);
}

#[test]
fn every_case_has_a_name_of_its_own() {
    let mut names = std::collections::BTreeSet::new();
    for name in cases().iter().map(|case| case.name()) {
        let has_area = ["queue/", "kernel/", "progress/", "batch/", "fusion/", "stress/"]
            .iter()
            .any(|area| name.starts_with(area));
        assert!(has_area && !name.contains('_') && names.insert(name), "{name}");
    }
}

#[test]
fn a_soak_reports_what_keeps_growing() {
    let target = Target::new(&cpu(), Path::Native);
    let q = target.queue().unwrap();
    let leak = || std::mem::forget(q.zeros::<u8>(1 << 20).unwrap());
    let soak = enq_conformance::soak(&target, std::time::Duration::ZERO, leak);
    let grew = matches!(&soak.outcome, Outcome::Failed(why) if why.contains("device bytes grew"));
    assert!(grew, "{soak:?}");
}
