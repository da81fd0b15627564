//! The public functions, and the rules for their arguments.

pub(crate) mod axes;
pub(crate) mod gather;
pub(crate) mod histogram;
pub(crate) mod reduce;
pub(crate) mod scan;
pub(crate) mod segments;
pub(crate) mod select;
pub(crate) mod sort;

use enq_core::{Device, Error, Queue, Result};
use enq_kit::rules::{Checker, Form};

/// Gives the value of `$host` on a device with host memory, and that of `$gpu` on any other.
macro_rules! dispatch {
    ($q:expr, $name:expr, host: $host:expr, gpu: $gpu:expr $(,)?) => {
        match enq_kit::Implementations::NONE.host().kernel().route($name, $q)? {
            #[cfg(feature = "cpu")]
            enq_kit::Route::Host => $host,
            #[cfg(feature = "gpu")]
            enq_kit::Route::Kernel => $gpu,
            other => enq_core::Result::<()>::Err(other.not_built($name, $q.device())),
        }
    };
}
use dispatch;

/// Fails unless `argument`, which has `len` elements, has `wanted`. `why` says what that number is.
fn require_len(name: &str, argument: &str, len: usize, wanted: usize, why: &str) -> Result<()> {
    if len == wanted {
        return Ok(());
    }
    let problem = format!("it has {len} elements, and must have {wanted}, {why}");
    Err(Error::invalid_argument(name, argument, problem))
}

/// Fails unless the arguments, whose `devices` these are, are all on the queue's.
fn require_device<'a>(
    q: &Queue,
    name: &'static str,
    devices: impl IntoIterator<Item = &'a Device>,
) -> Result<()> {
    let checker = Checker::new(name, q.device(), Form::Single);
    devices.into_iter().try_for_each(|device| checker.same_device(device))
}

/// Fails unless `argument` has one element.
fn require_one(name: &str, argument: &str, len: usize) -> Result<()> {
    require_len(name, argument, len, 1, "as `buffer.slice_mut(..1)` has")
}
