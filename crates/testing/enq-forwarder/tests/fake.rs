//! The conformance suite through `enq-hip`, on the fake driver. It is one test, because it sets the
//! process's environment.

#![cfg(target_os = "linux")]

use std::env;

use enq_conformance::{Outcome, Target, cases};
use enq_fake::rig::eventually;
use enq_gpu::Symbol;
use enq_hip::libraries::RUNTIME;
use enq_hip::{BoxError, Path};

#[test]
fn the_queue_and_batch_cases_pass_through_hip_and_leave_nothing_behind() -> Result<(), BoxError> {
    let rocm = tempfile::tempdir()?;
    let (lib, forwarder) =
        (rocm.path().join("lib"), env::current_exe()?.with_file_name("libenq_forwarder.so"));
    assert!(forwarder.exists(), "cargo did not build {}", forwarder.display());
    std::fs::create_dir(&lib)?;
    for name in ["amdhip64", "hiprtc", "amd_comgr"] {
        std::os::unix::fs::symlink(&forwarder, lib.join(format!("lib{name}.so")))?;
    }
    // SAFETY: no other thread is running.
    unsafe {
        env::set_var("ROCM_PATH", rocm.path());
        env::set_var("ENQ_FORWARD_TO", "fake");
        env::set_var("ENQ_CACHE_DIR", "");
    }

    let device = enq_hip::device(0)?;
    let limits = device.info().launch_limits.ok_or("it runs no kernels")?;
    assert_eq!((limits.local_bytes, limits.most_groups(0, 1024)), (64 << 10, (1 << 22) - 1));
    assert_eq!(device.info().architecture, "gfx000");
    assert!(enq_hip::device(1).is_err());

    let (mut passed, mut failed) = (0, Vec::new());
    for (area, path) in
        [("queue/", Path::Native), ("queue/", Path::HostTask), ("batch/", Path::Native)]
    {
        let target = Target::new(&device, path);
        for case in cases()
            .into_iter()
            .filter(|case| case.name().starts_with(area) && !case.name().contains("generated"))
        {
            let name = case.name();
            let outcome = match name.contains("the-log-of-the-compiler") {
                true => Outcome::Skipped("the fake driver compiles nothing".into()),
                false => case.run(&target),
            };
            match outcome {
                Outcome::Passed => passed += 1,
                Outcome::Failed(why) => failed.push(format!("{name}, {path}: {why}")),
                Outcome::Skipped(why) => {
                    println!("skipped: {name} on fake HIP: does not apply: {why}")
                }
            }
        }
    }
    assert!(failed.is_empty() && passed > 0, "{failed:#?}");
    println!("{passed} cases passed");

    drop(device);
    // SAFETY: the forwarder defines it so.
    let is_clean =
        unsafe { Symbol::<extern "C" fn() -> bool>::new(&RUNTIME, &["enq_forwarder_is_clean"]) }
            .get()?;
    eventually("the driver holds nothing, and was never misused", || is_clean());
    Ok(())
}
