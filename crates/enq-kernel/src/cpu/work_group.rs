//! What the work-items of one work-group share on the CPU. One thread runs them all.

use std::any::TypeId;
use std::cell::{Cell, OnceCell, RefCell};
use std::task::Poll;

use enq_core::ExecutionScope;

use super::HostPlan;
use crate::launch::LOCAL_ALIGNMENT;
use crate::types::ops::Number;

pub(crate) const SUB_GROUP_SIZE: usize = 32;
/// A reduction first combines, in order, the values whose indices are equal modulo this, as the lanes of
/// a vector do. It then combines those partial results in order.
pub(crate) const PARTIAL_RESULTS: usize = 16;

/// A work-group's place in the launch. It is apart from the [`WorkGroup`], so that a thread can keep it
/// where the compiler sees that no store of the kernel changes it.
pub(crate) struct Geometry {
    pub(crate) id: Cell<[usize; 3]>,
    pub(crate) size: [usize; 3],
    pub(crate) count: [usize; 3],
    pub(crate) global: [usize; 3],
    pub(crate) len: usize,
    /// It outlives this.
    shared: *const WorkGroup,
}

pub(crate) struct WorkGroup {
    /// What the work-item that ran last is waiting for.
    pub(super) paused: Cell<ExecutionScope>,
    /// The slots for the sub-group's collectives, and then those for the work-group's.
    exchanges: [Exchange; 2],
    local: Box<[Cell<CacheLine>]>,
    local_bytes: usize,
    static_local_bytes: usize,
    /// The kernel's own arrays that have been asked for: where in the source, of what type, and
    /// where each ends.
    arrays: RefCell<Vec<(usize, TypeId, usize)>>,
}

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct CacheLine([u8; 64]);

/// The room in a slot: for most numbers, and for the largest vector.
const SLOT_BYTES: [usize; 2] = [8, 128];

/// Two sets of slots, used in turn: a work-item may reach its next collective before the others
/// have read the result of this one.
struct Exchange {
    /// The work-items that it serves.
    len: usize,
    /// The memory of both sets, for each of the [`SLOT_BYTES`]. It is allocated at its first use.
    memory: [OnceCell<Box<[Cell<CacheLine>]>>; 2],
    second: Cell<bool>,
}

/// One number for each work-item of a group. They last as long as the [`WorkGroup`].
#[derive(Clone, Copy)]
pub(crate) struct Slots<T>(*const [Cell<T>]);

impl Geometry {
    /// # Safety
    /// - `shared` outlives the result.
    #[inline(always)]
    pub(super) unsafe fn new(plan: &HostPlan, shared: &WorkGroup) -> Self {
        let (size, global) = (plan.group_size, plan.global);
        let count = [global[0] / size[0], global[1] / size[1], global[2] / size[2]];
        Self {
            id: Cell::new([0; 3]),
            size,
            count,
            global,
            len: size[0] * size[1] * size[2],
            shared,
        }
    }

    #[inline(always)]
    pub(crate) fn shared<'a>(&self) -> &'a WorkGroup {
        // SAFETY: the promise to `new`.
        unsafe { &*self.shared }
    }

    /// Resets the state for the work-group with this id.
    #[inline(always)]
    pub(super) fn start(&self, id: [usize; 3]) {
        self.id.set(id);
        self.shared().clear_local();
    }
}

impl WorkGroup {
    pub(super) fn new(plan: &HostPlan) -> Self {
        let len = plan.group_size.iter().product();
        let exchange = |len| Exchange { len, memory: Default::default(), second: Cell::new(false) };
        Self {
            paused: Cell::new(ExecutionScope::WorkGroup),
            exchanges: [exchange(SUB_GROUP_SIZE), exchange(len)],
            local: zeros(plan.local_bytes.div_ceil(64)),
            local_bytes: plan.local_bytes,
            static_local_bytes: plan.static_local_bytes,
            arrays: RefCell::default(),
        }
    }

    /// Clears the arrays that have been laid out, and those of the parameters. The rest was never written.
    fn clear_local(&self) {
        let laid_out = self.arrays.borrow().last().map_or(0, |array| array.2);
        for bytes in [0..laid_out, self.static_local_bytes..self.local_bytes] {
            if !bytes.is_empty() {
                // SAFETY: both ranges lie in local memory, which is made of cells.
                unsafe { self.local(bytes.start).write_bytes(0, bytes.len()) };
            }
        }
    }

    /// The address `offset` bytes into local memory.
    #[inline(always)]
    pub(crate) fn local(&self, offset: usize) -> *mut u8 {
        self.local.as_ptr().cast::<u8>().cast_mut().wrapping_add(offset)
    }

    /// The address of the array that `g.local()` gives at `site`. The first call lays it out.
    pub(crate) fn local_at(&self, site: usize, ty: TypeId, bytes: usize) -> *mut u8 {
        let mut arrays = self.arrays.borrow_mut();
        let room = bytes.next_multiple_of(LOCAL_ALIGNMENT);
        let known =
            arrays.iter().find(|array| (array.0, array.1) == (site, ty)).map(|array| array.2);
        let end = known.unwrap_or_else(|| {
            let end = arrays.last().map_or(0, |array| array.2) + room;
            // The IR was built from the same calls, so this holds. It fails the launch if not.
            assert!(
                end <= self.static_local_bytes,
                "the kernel uses more local memory than it declares"
            );
            arrays.push((site, ty, end));
            end
        });
        self.local(end - room)
    }

    fn exchange(&self, scope: ExecutionScope) -> &Exchange {
        &self.exchanges[usize::from(scope != ExecutionScope::SubGroup)]
    }

    /// The slots of the collective that a group of `len` work-items is arriving at.
    #[inline(always)]
    pub(crate) fn slots<T: Number>(&self, scope: ExecutionScope, len: usize) -> Slots<T> {
        const { assert!(size_of::<T>() <= SLOT_BYTES[1] && align_of::<T>() <= align_of::<CacheLine>()) };
        let (exchange, kind) = (self.exchange(scope), usize::from(size_of::<T>() > SLOT_BYTES[0]));
        let lines = (exchange.len * SLOT_BYTES[kind]).div_ceil(size_of::<CacheLine>());
        let memory = exchange.memory[kind].get_or_init(|| zeros(2 * lines));
        let set = &memory[if exchange.second.get() { lines } else { 0 }..];
        Slots(std::ptr::slice_from_raw_parts(set.as_ptr().cast(), len.min(exchange.len)))
    }

    /// Swaps the two sets of slots. Call it once the whole group has arrived at a collective.
    pub(super) fn release(&self, scope: ExecutionScope) {
        let second = &self.exchange(scope).second;
        second.set(!second.get());
    }

    /// Lets the other work-items of `scope` run, up to here.
    #[inline(always)]
    pub(crate) fn pause(&self, scope: ExecutionScope) -> impl Future<Output = ()> {
        self.paused.set(scope);
        let mut resumed = false;
        std::future::poll_fn(move |_| {
            if std::mem::replace(&mut resumed, true) { Poll::Ready(()) } else { Poll::Pending }
        })
    }
}

fn zeros(lines: usize) -> Box<[Cell<CacheLine>]> {
    vec![Cell::new(CacheLine([0; 64])); lines].into()
}

impl<T: Number> Slots<T> {
    #[inline(always)]
    fn cells<'a>(self) -> &'a [Cell<T>] {
        // SAFETY: only a work-item's state has these, and the work-group outlives that. They lie in
        // its cells, aligned. A number has no padding, and any bytes are one.
        unsafe { &*self.0 }
    }

    #[inline(always)]
    pub(crate) fn len(self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    pub(crate) fn get(self, index: usize) -> T {
        self.cells()[index].get()
    }

    #[inline(always)]
    pub(crate) fn set(self, index: usize, value: T) {
        self.cells()[index].set(value);
    }
}
