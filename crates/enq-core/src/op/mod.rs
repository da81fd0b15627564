//! For authors of operators: submitting a call of a vendor's library, or of host code. The rest of what
//! an operator needs is in the crate `enq-kit`.
//!
//! An operator validates its arguments, and then describes its vendor call to [`submit`], the one
//! function that picks between a native command and a host task. [`check_same_bits`] tests it on each.
//!
//! ```
//! use enq_core::op::{self, Call, Host};
//! use enq_core::{AsViewMut, Queue, Result};
//!
//! /// Enqueues `x ← factor·x`.
//! fn scale(q: &Queue, factor: f32, x: &mut impl AsViewMut<f32>) -> Result<()> {
//!     let call = Call::<Host, (f32, enq_core::view::RawViewMut<f32>)>::new("scale", |cx| {
//!         Ok(cx.enqueue(|(factor, x)| {
//!             x.iter_mut().for_each(|x| *x *= factor);
//!             Ok(())
//!         })?)
//!     });
//!     // SAFETY: the closure only enqueues, and the work touches only its arguments.
//!     unsafe { op::submit(q, call, (factor, x.view_mut())) }
//! }
//! ```

mod context;
mod interop;
mod outputs;
mod same_bits;
mod state;
mod task;
mod unread;

pub use context::Context;
pub use enq_backend::RawStream;
pub use interop::{AnyBackend, Host, Interop};
pub use outputs::Outputs;
pub use same_bits::check_same_bits;
pub use state::{InitContext, State};
pub use unread::check_unread;

use self::task::Submitted;
use crate::scheduler::{Command, Mode, OnceTask};
use crate::scope::Scope;
use crate::{Args, BoxError, Path, Queue, RawArgs, Result};

/// Enqueues a vendor call on the context's stream.
pub type EnqueueFn<B, R, S> = fn(&mut Context<'_, B, R, S>) -> Result<(), BoxError>;

/// The bytes of scratch memory that a call needs.
pub type ScratchFn<R, S> = fn(&mut S, &R) -> Result<usize, BoxError>;

/// A vendor call for the backend `B`, over the raw arguments `R`, with the per-stream state `S`.
///
/// It closes over nothing: the function, the arguments and the state's key say all about it. So
/// the runtime is free to run it once and replay what it enqueued.
#[must_use = "a call does nothing until it is submitted"]
pub struct Call<B, R, S: State = ()> {
    name: &'static str,
    key: S::Key,
    scratch: Option<ScratchFn<R, S>>,
    enqueue: EnqueueFn<B, R, S>,
    blocks_host: bool,
    is_self_contained: bool,
    /// Whether it is self-contained host code on few bytes. [`submit`] finds that out.
    is_short: bool,
}

impl<B: Interop, R: RawArgs, S: State> Call<B, R, S> {
    /// A call whose state, if it has any, exists once on each stream. Errors carry its `name`.
    pub fn new(name: &'static str, enqueue: EnqueueFn<B, R, S>) -> Self
    where
        S: State<Key = ()>,
    {
        Self::with_key(name, (), enqueue)
    }

    /// A call whose state exists once for each `key` on each stream, such as a plan for one size.
    pub fn with_key(name: &'static str, key: S::Key, enqueue: EnqueueFn<B, R, S>) -> Self {
        let (blocks_host, is_self_contained, is_short) = (false, false, false);
        Self { name, key, scratch: None, enqueue, blocks_host, is_self_contained, is_short }
    }

    /// Asks for scratch memory. `bytes` runs just before the call, and enqueues nothing.
    pub fn scratch(self, bytes: ScratchFn<R, S>) -> Self {
        Self { scratch: Some(bytes), ..self }
    }

    /// Says that the vendor's function waits for the stream. It is then a host task on every path.
    pub fn blocks_host(self) -> Self {
        Self { blocks_host: true, ..self }
    }

    /// Says that the call has no hidden state: it touches only the memory that its arguments borrow,
    /// and its result does not depend on the calls that its state has seen. A [batch](Queue::batch)
    /// may then move other commands past it, and run it beside them with a state of its own.
    /// On an idle CPU queue, its host code runs on the calling thread if it borrows at most 16 KiB.
    ///
    /// That is not so for a call that advances a generator, or that talks to another process.
    pub fn self_contained(self) -> Self {
        Self { is_self_contained: true, ..self }
    }
}

impl<B, R, S: State> std::fmt::Debug for Call<B, R, S> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Call").field("name", &self.name).finish_non_exhaustive()
    }
}

/// Fails unless every span and device scalar of `args` starts at a multiple of its elements' size.
///
/// Vendors' libraries assume that of complex numbers, and a GPU is lost if it does not hold. Rust
/// aligns those only as their parts, so a `cast` at an odd offset breaks it.
#[inline]
pub fn check_aligned(operation: &str, args: &impl Args) -> Result<()> {
    use crate::args::sealed::RawArgs as _;
    if args.raw().is_size_aligned() {
        return Ok(());
    }
    let problem = "it does not start at a multiple of its elements' size. Cast from an even offset";
    Err(crate::Error::invalid_argument(operation, "a view", problem))
}

/// Submits `call` as a native command, or as a host task if that is the queue's
/// [path](Queue::path) or the call [blocks the host](Call::blocks_host).
///
/// # Safety
/// The call's functions, and the `init` of its state:
/// - keep the contract of [`Queue::native`], but that `init` and a call marked so may block;
/// - have no effect but enqueuing, and depend on nothing but their arguments and their state;
/// - give the device no host memory to read later, but that of the arguments and the state;
/// - set every mode of the state that they depend on, since other calls share it;
/// - have no hidden state, if the call is marked as [self-contained](Call::self_contained).
#[inline(always)]
pub unsafe fn submit<B: Interop, A: Args, S: State>(
    queue: &Queue,
    mut call: Call<B, A::Raw, S>,
    args: A,
) -> Result<()> {
    B::check(queue.device().info()).map_err(|error| error.in_command(call.name))?;
    if call.is_self_contained && queue.device().has_host_memory() {
        let mut bytes = 0_usize;
        args.for_each_access(&mut |access| {
            bytes = bytes.saturating_add(access.footprint.region.size())
        });
        call.is_short = bytes <= enq_backend::SHORT_WORK_BYTES;
    }
    let native = queue.path() != Path::HostTask && !call.blocks_host;
    let (name, task) = (call.name, Submitted { call, args: args.raw() });
    if native {
        return queue.run(Command::new(name, Mode::Native), &args, task);
    }
    let task = OnceTask::new(move |issue, stream| {
        issue.scheduler.count(Mode::HostTask, 1);
        // As in a native command, the closure may not call enq, so that the paths differ only in timing.
        Scope::Native.run(|| task.enqueue(issue, stream))
    });
    queue.run_work(Command::new(name, Mode::HostTask), &args, &mut Some(task)).map(drop)
}
