//! The promises of queues under load: many threads, queues and commands, and large buffers.

mod drops;
mod large;
mod numbers;
mod tasks;
mod threads;

pub(crate) use numbers::kernels;

use crate::Case;
use crate::area::run;

const AREA: &str = "stress/";

pub(crate) const CASES: &[&[Case]] =
    &[threads::CASES, drops::CASES, numbers::CASES, tasks::CASES, large::CASES];
