//! The promises of queues, events and memory, one function to a case.

mod asynchrony;
mod contents;
mod errors;
mod events;
mod launch;
mod memory;
mod options;
mod order;
mod out_of_order;
mod pressure;
mod reentry;
mod state;
pub(crate) mod transfers;
mod views;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use enq_core::{BoxError, Queue};

pub(crate) use self::events::parked;
use crate::area::run;
use crate::check::{Checked, need};
use crate::fixture::Via;
use crate::{Case, Target};

pub(crate) const CASES: &[&[Case]] = &[
    order::CASES,
    asynchrony::CASES,
    events::CASES,
    errors::CASES,
    contents::CASES,
    reentry::CASES,
    options::CASES,
    out_of_order::CASES,
    pressure::CASES,
    transfers::CASES,
    views::CASES,
    launch::CASES,
    state::CASES,
    memory::CASES,
];

const AREA: &str = "queue/";

impl Target {
    fn vias(&self) -> Vec<Via> {
        Via::all(self.device().info())
    }

    fn need_native_commands(&self) -> Checked {
        need(self.device().info().native_commands, "native commands")
    }
}

/// Counts how often closures have run.
#[derive(Clone, Default)]
pub(crate) struct Runs(Arc<AtomicU32>);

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
