//! Cases on fake devices that compile and run their kernels' C++.

use enq_conformance::{Case, Target, first_seed};
use enq_core::Path;
use enq_fake::Dialect;
use enq_fake::rig::check_compiling;

use crate::{Test, conclude, seed, take_turns};

/// Which tests of a list run every day. The others are ignored, and `cargo xtask test every-case` runs them.
#[derive(Clone, Copy, Debug)]
pub enum Sample {
    /// Every case, in one dialect. The dialects take turns, starting with one that `ENQ_CHECK_SEED` picks.
    All,
    /// One in so many, drawn by `ENQ_CHECK_SEED`.
    OneIn(usize),
    /// Not one.
    None,
}

/// Each case in each [`Dialect`], as `fake-cuda::CASE` and `fake-hip::CASE`. `ENQ_CHECK_SEED` also
/// seeds the order of the work-items. A test fails too if the driver is misused or an object leaks.
pub fn on_fake_gpus(cases: Vec<Case>, everyday: Sample) -> Vec<Test> {
    let tests = cases.into_iter().flat_map(|case| Dialect::ALL.map(|dialect| test(case, dialect)));
    let mut tests: Vec<_> = tests.collect();
    match everyday {
        Sample::All => take_turns(tests.chunks_mut(Dialect::ALL.len())),
        Sample::OneIn(many) => {
            let count = tests.len().div_ceil(many.max(1));
            for test in fastrand::Rng::with_seed(seed()).choose_multiple(&mut tests, count) {
                test.is_ignored = false;
            }
        }
        Sample::None => {}
    }
    tests
}

/// Takes the cases whose names contain one of `parts` out of `cases`.
///
/// # Panics
/// If a part is in no name, so that a case that is renamed does not drop out of a list unseen.
pub fn take(cases: &mut Vec<Case>, parts: &[&str]) -> Vec<Case> {
    let mut taken = Vec::new();
    for part in parts {
        let before = taken.len();
        taken.extend(cases.extract_if(.., |case| case.name().contains(part)));
        assert!(taken.len() > before, "no case has `{part}` in its name");
    }
    taken
}

fn test(case: Case, dialect: Dialect) -> Test {
    let run = move |name: &str| {
        let own_name = name.to_owned();
        check_compiling(name, dialect, move |rig| {
            rig.fake.set_seed(first_seed()?);
            conclude(&own_name, case.run(&Target::new(&rig.device, Path::Native)))
        });
        Ok(())
    };
    let target = format!("fake-{dialect:?}").to_lowercase();
    Test { name: format!("{target}::{}", case.name()), is_ignored: true, run: Box::new(run) }
}
