use enq_conformance::{Outcome, TWINS, Target, cases};
use enq_core::Path;
use enq_fake::rig::{Rig, check};

#[test]
fn the_suite_passes_with_native_commands_and_leaves_nothing_behind() {
    run_suite("queue/", Path::Native);
}

#[test]
fn the_suite_passes_with_host_tasks_and_leaves_nothing_behind() {
    run_suite("queue/", Path::HostTask);
}

#[test]
fn the_suite_passes_on_the_batch_path_and_leaves_nothing_behind() {
    run_suite("queue/", Path::Batch);
}

#[test]
fn batches_conform_and_leave_nothing_behind() {
    run_suite("batch/", Path::Native);
}

#[test]
fn the_stress_cases_pass_and_leave_nothing_behind() {
    run_suite("stress/", Path::Batch);
}

/// Each case has a device of its own, so that a leak or a misuse names its case.
fn run_suite(area: &str, path: Path) {
    // The fake driver cannot run generated kernels.
    let mut cases = cases();
    cases.retain(|case| case.name().starts_with(area) && !case.name().contains("generated"));
    assert!(!cases.is_empty());
    let failed = cases.into_iter().filter(|&case| {
        let run = move |Rig { fake, device, .. }: &Rig| {
            TWINS.iter().for_each(|twin| fake.register(twin.name, twin.params, twin.function));
            match case.run(&Target::new(device, path)) {
                Outcome::Passed => {}
                Outcome::Failed(why) => Err(format!("{}: {why}", case.name()))?,
                Outcome::Skipped(why) => {
                    println!("skipped: {} on the fake driver: does not apply: {why}", case.name());
                }
            }
            Ok(())
        };
        std::panic::catch_unwind(|| check(run)).is_err()
    });
    assert_eq!(failed.map(|case| case.name()).collect::<Vec<_>>(), [""; 0]);
}
