//! The promises of queues, events and memory, one function to a case.

/// The cases that these functions are. Each is named after its function.
macro_rules! cases {
    ($($body:ident),* $(,)?) => {
        pub(super) const CASES: &[crate::Case] = &[$({
            const SPELLED: &str = concat!("queue/", stringify!($body));
            const BYTES: [u8; SPELLED.len()] = super::hyphenated(SPELLED);
            let Ok(name) = str::from_utf8(&BYTES) else { unreachable!() };
            crate::Case::new(name, |target| super::run(target, $body))
        }),*];
    };
}

mod asynchrony;
mod errors;
mod events;
mod launch;
mod memory;
mod options;
mod order;
mod pressure;
mod reentry;
mod state;
mod transfers;
mod views;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use enq_core::{BoxError, Queue};

use crate::check::{Checked, Stop, bounded, need};
use crate::fixture::{Kernels, Via};
use crate::{Case, Target};

pub(crate) const CASES: &[&[Case]] = &[
    order::CASES,
    asynchrony::CASES,
    events::CASES,
    errors::CASES,
    reentry::CASES,
    options::CASES,
    pressure::CASES,
    transfers::CASES,
    views::CASES,
    launch::CASES,
    state::CASES,
    memory::CASES,
];

fn run(target: &Target, body: fn(&Target) -> Checked) -> Result<(), BoxError> {
    let target = target.clone();
    bounded(move || body(&target)).map_err(Stop::into_error)
}

const fn hyphenated<const N: usize>(name: &str) -> [u8; N] {
    let (mut bytes, mut index) = ([b'-'; N], 0);
    while index < N {
        if name.as_bytes()[index] != b'_' {
            bytes[index] = name.as_bytes()[index];
        }
        index += 1;
    }
    bytes
}

impl Target {
    fn queues<const N: usize>(&self) -> Checked<[Queue; N]> {
        let queues = (0..N).map(|_| self.queue()).collect::<Result<Vec<_>, _>>()?;
        Ok(queues.try_into().expect("there are N"))
    }

    /// Two queues that must run side by side. A GPU spreads its streams over a few channels, where
    /// one can be stuck behind another; with the pooled streams gone, these two share none.
    fn separate_queues(&self) -> Checked<[Queue; 2]> {
        self.device().trim()?;
        self.queues()
    }

    fn vias(&self) -> Vec<Via> {
        Via::all(self.device().info())
    }

    fn has_kernels(&self) -> bool {
        self.device().info().launch_limits.is_some()
    }

    /// Skips the case if there are none.
    fn need_kernels(&self) -> Checked<Arc<Kernels>> {
        need(self.has_kernels(), "kernels")?;
        Ok(Kernels::of(self.device())?)
    }

    fn need_native_commands(&self) -> Checked {
        need(self.device().info().native_commands, "native commands")
    }
}

/// Counts how often closures have run.
#[derive(Clone, Default)]
struct Runs(Arc<AtomicU32>);

impl Runs {
    fn count(&self) -> u32 {
        self.0.load(Ordering::SeqCst)
    }

    fn add(&self) {
        self.0.fetch_add(1, Ordering::SeqCst);
    }

    /// A host task with no arguments that is counted here.
    fn task(&self) -> impl FnOnce(()) -> Result<(), BoxError> + Send + use<> {
        let runs = self.clone();
        move |()| {
            runs.add();
            Ok(())
        }
    }
}

/// An error of the program's own.
#[derive(Debug, PartialEq)]
struct Broken(u32);

impl std::fmt::Display for Broken {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "broken {}", self.0)
    }
}

impl std::error::Error for Broken {}

/// Submits a host task that fails with `Broken(number)`.
fn fail(q: &Queue, number: u32) -> enq_core::Result<()> {
    q.host_task((), move |()| Err(Broken(number).into()))
}

/// Checks that `result` carries `Broken(number)`.
#[track_caller]
fn is_broken<T>(result: enq_core::Result<T>, number: u32) -> Checked {
    let result = result.map(drop);
    let cause = result.as_ref().err().and_then(|error| error.downcast_ref());
    crate::check::ensure!(cause == Some(&Broken(number)), "got {result:?}, not broken {number}");
    Ok(())
}

/// Panics without the panic hook's message, which would look like a failure of the suite.
fn panic_quietly(message: &'static str) -> ! {
    std::panic::resume_unwind(Box::new(message))
}
