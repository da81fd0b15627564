//! An asynchronous fake GPU driver on host memory, for enq's own tests.
//!
//! A [`Fake`] is one device. It counts calls and live objects, fails calls on request, and notes
//! what a real driver would punish with a crash or a stall. Calls are named as the methods of
//! [`enq_gpu::Api`] are. On a device from [`Fake::new`], a kernel is a host function, registered by
//! name. One from [`Fake::compiling`] compiles the C++ that a GPU would get, and runs that.

mod api;
pub mod bindings;
mod branches;
mod engine;
mod fuser;
mod graphs;
pub mod heap;
mod kernels;
mod ledger;
mod objects;
mod overlap;
mod races;
pub mod rig;
mod simulator;
pub mod stand_in;
mod work;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use enq_core::{BackendId, Device, DeviceId, HostKernel, Path, Result};
use enq_gpu::GpuBackend;

pub use api::{Context, switches};
pub use engine::Pause;
pub use objects::Live;
pub use simulator::Dialect;

use crate::engine::Engine;
use crate::kernels::Kernel;
use crate::ledger::Ledger;
use crate::objects::Objects;
use crate::simulator::Compiler;

/// The size of the device's memory.
pub const MEMORY_BYTES: usize = 1 << 30;
/// The patches that a graph can take.
pub const MOST_PATCHES: u64 = 1 << 14;
/// A status after which the device still works. Misuse gives it too.
pub const INVALID_VALUE: i32 = 1;
/// The status that loses the device. A kernel causes it by unwinding, or by doing what a GPU forbids.
pub const ILLEGAL_ADDRESS: i32 = 700;

/// One fake device, and the controls of its driver. Clones are the same device.
#[derive(Clone)]
pub struct Fake(Arc<Shared>);

struct Shared {
    id: DeviceId,
    /// `None` if its kernels are host functions.
    compiler: Option<(&'static Compiler, Dialect)>,
    engine: Arc<Engine>,
    ledger: Mutex<Ledger>,
    objects: Mutex<Objects>,
}

impl Fake {
    /// The device `fake:<ordinal>`. It shares nothing with any other, even of the same number.
    pub fn new(ordinal: u32) -> Self {
        Self::with_compiler(ordinal, None)
    }

    /// A device that compiles its kernels' C++ with the host's compiler, and runs it.
    ///
    /// # Errors
    /// The reason for which a test is skipped, such as `no package: ...` on a machine without g++.
    pub fn compiling(ordinal: u32, dialect: Dialect) -> Result<Self, &'static str> {
        Ok(Self::with_compiler(ordinal, Some((Compiler::get()?, dialect))))
    }

    fn with_compiler(ordinal: u32, compiler: Option<(&'static Compiler, Dialect)>) -> Self {
        Self(Arc::new(Shared {
            id: DeviceId::numbered(BackendId::new("fake"), ordinal),
            compiler,
            engine: Engine::new(),
            ledger: Mutex::default(),
            objects: Mutex::new(Objects::new()),
        }))
    }

    /// Opens it as enq opens a GPU.
    pub fn open(&self) -> Result<Device> {
        Device::from_backend(Box::new(GpuBackend::new(self.context(), Path::Native)?))
    }

    /// The driver itself.
    pub fn context(&self) -> Context {
        Context::new(self)
    }

    /// Lets code that mentions `name` load, and run `function` for that kernel. A device that
    /// compiles takes no notice.
    pub fn register(&self, name: &str, parameter_sizes: &[usize], function: HostKernel) {
        let kernel = Kernel::Host(parameter_sizes.into(), function);
        self.objects().kernels.insert(name.into(), kernel);
    }

    /// Seeds the order of a graph's branches, and that in which compiled kernels' work-groups and
    /// work-items start and take turns.
    /// The next launch uses `seed`, and each later one the next number. It starts at 0.
    pub fn set_seed(&self, seed: u64) {
        let mut objects = self.objects();
        (objects.seed, objects.graph_seed) = (seed, seed);
    }

    /// Starts no more work until the result is dropped, or the device is lost.
    pub fn pause(&self) -> Pause {
        self.0.engine.pause()
    }

    /// Waits for the work on every stream, without enq learning of it.
    pub fn drain(&self) {
        let streams = self.objects().streams.all();
        streams.iter().for_each(|stream| stream.synchronize());
    }

    /// Fails the next call of this `name` with `status`, once.
    pub fn fail(&self, name: &'static str, status: i32) {
        self.fail_call_after(name, 0, status);
    }

    /// Lets `passing` calls of this `name` pass, and fails the one after them with `status`.
    pub fn fail_call_after(&self, name: &'static str, passing: u64, status: i32) {
        self.ledger().plan(Some(name), passing, status);
    }

    /// Lets `passing` calls pass, and fails the one after them with `status`.
    pub fn fail_after(&self, passing: u64, status: i32) {
        self.ledger().plan(None, passing, status);
    }

    /// Whether a failure that was asked for has yet to happen.
    pub fn will_fail(&self) -> bool {
        self.ledger().has_plans()
    }

    /// Faults now: pending work is dropped, and every wait and every later call fails.
    pub fn lose(&self) {
        self.0.engine.lose();
    }

    /// Spoils every capture that is under way, as a wait for the whole device does.
    pub fn spoil_captures(&self) {
        self.objects().captures.values_mut().for_each(|capture| capture.spoilt = true);
    }

    /// Leaves only `bytes` of the device's memory to this process, as a neighbour might.
    pub fn set_available_memory(&self, bytes: usize) {
        self.objects().available_bytes = bytes;
    }

    /// Claims a limit on the time of a kernel, when the device is next opened.
    pub fn claim_watchdog(&self) {
        self.objects().watchdog = true;
    }

    /// How often each call has begun since [`Fake::reset_calls`].
    pub fn calls(&self) -> BTreeMap<&'static str, u64> {
        self.ledger().calls.clone()
    }

    /// Counts calls from zero again.
    pub fn reset_calls(&self) {
        self.ledger().calls.clear();
    }

    /// Attaches a profiler, which new queues tell of their commands.
    pub fn profile(&self) {
        self.ledger().ranges = Some(String::new());
    }

    /// What the profiler has seen: each range as `name()`, with those inside it in the brackets.
    pub fn ranges(&self) -> String {
        self.ledger().ranges.clone().unwrap_or_default()
    }

    /// What has been created and not destroyed.
    pub fn live(&self) -> Live {
        self.objects().live()
    }

    /// Each call or compiled kernel that broke the driver's rules, and how.
    pub fn misuse(&self) -> Vec<String> {
        self.ledger().misuse.clone()
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        lock(&self.0.ledger)
    }

    fn objects(&self) -> MutexGuard<'_, Objects> {
        lock(&self.0.objects)
    }
}

/// Why a call does not succeed.
enum Refusal {
    Status(i32),
    Misuse(String),
}

type Answer<T = ()> = std::result::Result<T, Refusal>;

fn require(rule: bool, otherwise: &str) -> Answer {
    if rule { Ok(()) } else { Err(Refusal::Misuse(otherwise.into())) }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The manual's use of the fake is a test.
#[cfg(doctest)]
#[doc = include_str!("../../../../docs/testing.md")]
mod manual {}
