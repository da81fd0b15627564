//! An nd-range on the CPU. A work-group keeps its thread until it ends, which makes work-groups
//! parallel. Unless the kernel is [split](super::split), each work-item is a resumable state.

use std::cell::Cell;
use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::task::{Context, Waker};

use enq_core::{BoxError, ExecutionScope};

use super::{
    Faults, Geometry, HAS_CPU_CODE, HostLaunch, HostPlan, HostResult, LaunchFaults, SUB_GROUP_SIZE,
    WorkGroup, gpu_only, isa,
};
use crate::Group;
use crate::launch::param::{Param, Position};

/// Runs an nd-range. `plain` and `fast` are the same kernel, for two instruction sets.
///
/// # Safety
/// - `args` are those of the running command, and were bound to the range of `launch`.
/// - The kernel keeps nothing that it is given beyond its own end.
#[inline(always)]
pub unsafe fn run_groups<P: Param, F: Future<Output = ()>, G: Future<Output = ()>>(
    launch: &HostLaunch<'_>,
    args: P::Raw,
    plain: impl Fn(&'static Faults, P::Item) -> F + Sync,
    fast: impl Fn(&'static Faults, P::Item) -> G + Sync,
) -> HostResult {
    if !HAS_CPU_CODE {
        return gpu_only();
    }
    // SAFETY: the caller's promise.
    let resolved = unsafe { P::resolve(args) };
    distribute(launch, &|worker| {
        // SAFETY: the caller's promise.
        isa::fused(
            #[inline(always)]
            || unsafe { work::<P, G>(worker, resolved, &fast) },
            || unsafe { work::<P, F>(worker, resolved, &plain) },
        )
    })
}

/// A thread claims work-groups with up to so many work-items at once. A claim is an atomic operation
/// that threads contend for, which takes longer than a small group does.
const CLAIMED_ITEMS: usize = 8192;
/// Claims shrink towards the end of a launch, so that each thread can still make this many.
const CLAIMS_LEFT: usize = 4;

/// So many bytes could not be allocated for the variables of a work-group.
#[derive(Clone, Copy, Debug)]
pub struct NoRoom(pub(super) usize);

/// One thread's part in a launch.
pub(super) struct Worker<'a> {
    plan: &'a HostPlan,
    group: WorkGroup,
    /// Gives the id of each work-group that the thread is to run.
    pub(super) next: &'a dyn Fn() -> Option<[usize; 3]>,
    root: &'a RootBarrier,
    /// The faults that the launch's threads have published.
    pub(super) failed: &'a LaunchFaults,
}

impl Worker<'_> {
    /// The result must not outlive the worker.
    #[inline(always)]
    pub(super) fn geometry(&self) -> Geometry {
        // SAFETY: both ways to run a kernel keep it in a variable, while they borrow the worker.
        unsafe { Geometry::new(self.plan, &self.group) }
    }
}

/// # Safety
/// - As for [`run_groups`].
#[inline(always)]
unsafe fn work<P: Param, F: Future<Output = ()>>(
    worker: &Worker<'_>,
    resolved: P::Resolved,
    kernel: &impl Fn(&'static Faults, P::Item) -> F,
) -> Result<(), NoRoom> {
    let Worker { group: shared, next, root, failed, .. } = worker;
    let geometry = worker.geometry();
    // SAFETY: `worker` outlives this call.
    let own_faults = unsafe { Faults::within(failed) };
    // SAFETY: only `items` keeps the reference, and that is dropped first.
    let faults: &'static Faults = unsafe { std::ptr::NonNull::from(&own_faults).as_ref() };
    let mut items: Vec<Option<F>> = Vec::new();
    items
        .try_reserve_exact(geometry.len)
        .or(Err(NoRoom(size_of::<F>().saturating_mul(geometry.len))))?;
    while let Some(id) = next() {
        geometry.start(id);
        items.clear();
        for z in 0..geometry.size[2] {
            for y in 0..geometry.size[1] {
                for x in 0..geometry.size[0] {
                    let group = Group {
                        geometry: &raw const geometry,
                        local: [x, y, z],
                        index: items.len(),
                    };
                    let position = Position { item: group.item(), group: Some(group) };
                    // SAFETY: the position is in the range, and is visited once.
                    items.push(Some(kernel(faults, unsafe {
                        P::item::<false>(resolved, position)
                    })));
                }
            }
        }
        while let Some(scope) = run_to_barrier(shared, &mut items) {
            if scope == ExecutionScope::Root {
                faults.publish();
                root.wait();
            }
            shared.release(scope);
        }
        faults.publish();
    }
    drop(items);
    Ok(())
}

/// Runs every work-item to its next barrier that is wider than a sub-group, and says which that is;
/// `None` if they have all ended.
#[inline(always)]
fn run_to_barrier<F: Future<Output = ()>>(
    shared: &WorkGroup,
    items: &mut [Option<F>],
) -> Option<ExecutionScope> {
    let (mut context, mut barrier) = (Context::from_waker(Waker::noop()), None);
    for sub_group in items.chunks_mut(SUB_GROUP_SIZE) {
        loop {
            let mut paused = false;
            for item in &mut *sub_group {
                let Some(state) = item else { continue };
                // SAFETY: once polled, a state stays in its place in the list until it is dropped.
                if unsafe { Pin::new_unchecked(state) }.poll(&mut context).is_ready() {
                    *item = None;
                } else {
                    paused = true;
                }
            }
            if paused && shared.paused.get() == ExecutionScope::SubGroup {
                shared.release(ExecutionScope::SubGroup);
            } else {
                barrier = barrier.or(paused.then(|| shared.paused.get()));
                break;
            }
        }
    }
    barrier
}

type Work<'a> = dyn Fn(&Worker<'_>) -> Result<(), NoRoom> + Sync + 'a;

pub(super) fn distribute(launch: &HostLaunch<'_>, work: &Work<'_>) -> HostResult {
    let plan = launch.plan;
    let count @ [across, down, _] = [0, 1, 2].map(|axis| plan.global[axis] / plan.group_size[axis]);
    let groups: usize = count.iter().product();
    let id_of = |index: usize| [index % across, index / across % down, index / across / down];
    let (root, failed, no_memory) =
        (RootBarrier::new(groups), LaunchFaults::default(), OnceLock::new());
    let run = |next: &dyn Fn() -> Option<[usize; 3]>| {
        let worker =
            Worker { plan, group: WorkGroup::new(plan), next, root: &root, failed: &failed };
        if let Err(error) = work(&worker) {
            no_memory.get_or_init(|| error);
            failed.stop_all();
        }
    };

    if plan.resident || groups == 1 {
        launch.on_threads(groups, &|index| {
            let _member = Participant(&root);
            let own = Cell::new(Some(id_of(index)));
            run(&|| own.take());
        })?;
    } else {
        // Threads claim work-groups in order, and run them in order. So the earliest group that has not
        // ended is always running, and a group can wait for an earlier one.
        let (claimed, threads) = (AtomicUsize::new(0), launch.cores.count().min(groups));
        let most = CLAIMED_ITEMS.div_ceil(plan.group_size.iter().product());
        launch.for_each(threads, &|_| {
            let (left, id, seen) = (Cell::new(0), Cell::new([0; 3]), Cell::new(0));
            run(&|| {
                if left.get() == 0 {
                    let wanted = ((groups - seen.get()) / (CLAIMS_LEFT * threads)).clamp(1, most);
                    let first = claimed.fetch_add(wanted, Ordering::Relaxed).min(groups);
                    seen.set(first.saturating_add(wanted).min(groups));
                    left.set((seen.get() - first).checked_sub(1)?);
                    id.set(id_of(first));
                } else {
                    left.set(left.get() - 1);
                    id.set(match id.get() {
                        [x, y, z] if x + 1 < across => [x + 1, y, z],
                        [_, y, z] if y + 1 < down => [0, y + 1, z],
                        [_, _, z] => [0, 0, z + 1],
                    });
                }
                Some(id.get())
            });
        })?;
    }
    if let Some(NoRoom(bytes)) = no_memory.into_inner() {
        let remedy = "Use smaller work-groups, or smaller arrays";
        Err(BoxError::from(format!(
            "the variables of a work-group do not fit: {bytes} bytes could not be allocated. {remedy}"
        )))?;
    }
    Ok(failed)
}

/// A barrier among the work-groups that have not ended.
struct RootBarrier {
    state: Mutex<Arrivals>,
    released: Condvar,
}

struct Arrivals {
    members: usize,
    waiting: usize,
    generation: u64,
}

/// Leaves the barrier when it is dropped, so that nobody waits for a group that has ended.
struct Participant<'a>(&'a RootBarrier);

impl RootBarrier {
    fn new(members: usize) -> Self {
        Self {
            state: Mutex::new(Arrivals { members, waiting: 0, generation: 0 }),
            released: Condvar::new(),
        }
    }

    /// Applies `change`, and releases the waiters if they are now all. Returns their generation.
    fn update(&self, change: impl FnOnce(&mut Arrivals)) -> (MutexGuard<'_, Arrivals>, u64) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let generation = state.generation;
        change(&mut state);
        if state.waiting >= state.members {
            (state.waiting, state.generation) = (0, generation + 1);
            self.released.notify_all();
        }
        (state, generation)
    }

    fn wait(&self) {
        let (state, generation) = self.update(|state| state.waiting += 1);
        drop(self.released.wait_while(state, |state| state.generation == generation));
    }
}

impl Drop for Participant<'_> {
    fn drop(&mut self) {
        drop(self.0.update(|state| state.members -= 1));
    }
}
