//! The cases that every enq backend must pass.
//!
//! A case is skipped only where it needs something that the device does not claim in its
//! [`DeviceInfo`](enq_core::DeviceInfo). Run the cases of one device one at a time: some limit its
//! memory for a moment. Each gives up after a bounded time, so a hang is a failure.
//!
//! ```no_run
//! use enq_conformance::{Target, cases};
//!
//! let target = Target::new(&enq_cpu::device()?, enq_core::Path::Native);
//! for case in cases() {
//!     println!("{}: {:?}", case.name(), case.run(&target));
//! }
//! # Ok::<(), enq_core::Error>(())
//! ```
//!
//! Each operator crate has cases of its own, in its module `checks`. They are written with [`operators`].
//!
//! Some cases run random programs against a sequential model; [`soak()`] goes on with them for as long
//! as is asked. These variables are read:
//!
//! | Variable | Meaning |
//! |---|---|
//! | `ENQ_CHECK_SEED` | the seed of the first program and of the structured matrices, as a failure prints it; by default 0 |
//! | `ENQ_CHECK_SLOWDOWN` | multiplies the minute that a case or a program may take, for a run under a sanitizer |
//! | `ENQ_CHECK_SAMPLE` | if n, only one in n of the random programs is run, and of the trials of an operator |
//! | `ENQ_CHECK_SERIAL` | if 1, kernels do not overlap each other or the host, as under compute-sanitizer. A [`Gate`] is then a host task, and the cases that need more are skipped |
//! | `ENQ_CHECK_LARGE` | if 1, even an unoptimised build tries buffers past 2³¹ elements in host memory, and every structure of matrix at large orders |
//!
//! Another case runs random kernels against the same code in plain Rust. They are written when this
//! crate is built, so its variables are read then:
//!
//! | Variable | Meaning |
//! |---|---|
//! | `ENQ_KERNEL_SEED` | the seed of the first program, which a failure names; by default 0 |
//! | `ENQ_KERNEL_PROGRAMS` | how many there are of each kind; by default 24 that vary the arithmetic, and 16 the syntax |

#[macro_use]
mod area;
mod batch;
mod case;
mod check;
mod fixture;
mod fusion;
mod kernel;
pub mod operators;
mod planted;
mod process;
mod program;
mod progress;
mod queue;
mod soak;
mod stress;

#[doc(hidden)]
pub use area::hyphenated;
pub use case::{Case, Outcome, Target, skip};
#[doc(hidden)]
pub use check::{first_seed, is_large, is_serial, one_in};
pub use fixture::Gate;
#[doc(hidden)]
pub use fixture::twins::{SOURCE, TWINS, Twin};
#[doc(hidden)]
pub use fusion::*;
#[doc(hidden)]
pub use planted::planted_faults;
pub use soak::{Level, Soak, soak};

/// Every case of the suite.
pub fn cases() -> Vec<Case> {
    let programs: &[&[Case]] = &[&[program::CASE]];
    [
        programs,
        queue::CASES,
        kernel::CASES,
        progress::CASES,
        batch::CASES,
        fusion::CASES,
        stress::CASES,
    ]
    .concat()
    .concat()
}

/// Every generated kernel that the cases launch.
#[doc(hidden)]
pub fn kernels() -> Vec<enq_kernel::Kernel> {
    [kernel::kernels(), progress::kernels(), batch::kernels(), fusion::kernels(), stress::kernels()]
        .concat()
}

/// Each form of each of [`kernels`] as C++, with the kernel's name. The order is shuffled, always in
/// the same way, so that the first few are a sample.
#[doc(hidden)]
pub fn kernel_sources() -> Result<Vec<(&'static str, std::ffi::CString)>, enq_core::BoxError> {
    let mut forms = Vec::new();
    for kernel in kernels() {
        for source in kernel.sources()? {
            forms.push((kernel.name(), std::ffi::CString::new(source)?));
        }
    }
    fastrand::Rng::with_seed(0).shuffle(&mut forms);
    Ok(forms)
}
