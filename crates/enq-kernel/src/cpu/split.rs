//! An nd-range whose kernel the macro has split at its barriers. The code between two barriers is a
//! loop over the work-items of a group, which the compiler can vectorise.
//!
//! The `unsafe` methods here are for that kernel, and have the contract of [`run_split`].
#![expect(missing_docs, reason = "only generated code calls these")]

use std::cell::Cell;
use std::collections::TryReserveError;
use std::mem::MaybeUninit;

use super::groups::{Worker, distribute};
use super::{Faults, Geometry, HostLaunch, HostResult, isa};
use crate::launch::param::{Param, Position};
use crate::types::ops::Real;
use crate::{Combine, Extent, Group};

/// Calls `kernel` on each thread of the launch. `size` gives the kernel's `group_size`, if it has one.
///
/// # Safety
/// - `args` are those of the running command, and were bound to the range of `launch`.
/// - The kernel keeps no own element beyond the region that is given it, and uses none outside regions.
/// - It uses a `PerItem` only with the `WorkItems` that made it, reads an element only after
///   setting it, and opens it at most once in a region.
/// - Every region tracks stops, if a work-item can stop before the last one.
#[inline(always)]
pub unsafe fn run_split<P: Param>(
    launch: &HostLaunch<'_>,
    args: P::Raw,
    size: impl Fn() -> Option<Extent> + Sync,
    kernel: impl Fn(&Faults, &WorkItems<'_, P>) -> Result<(), TryReserveError> + Sync,
) -> HostResult {
    // SAFETY: the caller's promise.
    let resolved = unsafe { P::resolve(args) };
    distribute(launch, &|worker| {
        let stopped = vec![Cell::new(false); worker.geometry().len];
        // SAFETY: the caller's promise.
        isa::fused(
            #[inline(always)]
            || unsafe { work(worker, resolved, &stopped, size(), &kernel) },
            || unsafe { work(worker, resolved, &stopped, size(), &kernel) },
        )
    })
}

/// # Safety
/// - As for [`run_split`], and `stopped` has a flag for each work-item of a group.
#[inline(always)]
unsafe fn work<P: Param>(
    worker: &Worker<'_>,
    resolved: P::Resolved,
    stopped: &[Cell<bool>],
    size: Option<Extent>,
    kernel: &impl Fn(&Faults, &WorkItems<'_, P>) -> Result<(), TryReserveError>,
) -> Result<(), TryReserveError> {
    // Only inlined code is given these two, so the compiler keeps them in registers.
    let mut geometry = worker.geometry();
    // SAFETY: `worker` outlives this call.
    let faults = unsafe { Faults::within(worker.failed) };
    if let Some(Extent(size @ [x, y, z])) = size {
        // The launch was refused unless it has this size. Here it is a constant.
        (geometry.size, geometry.len) = (size, x * y * z);
    }
    let live = Cell::new(geometry.len);
    kernel(&faults, &WorkItems { worker, geometry, resolved, stopped, live })
}

/// The work-items of the group that a thread is running.
pub struct WorkItems<'a, P: Param> {
    worker: &'a Worker<'a>,
    geometry: Geometry,
    resolved: P::Resolved,
    /// Which have returned, or were ended by a fault. Barriers and collectives leave them out.
    stopped: &'a [Cell<bool>],
    live: Cell<usize>,
}

/// One work-item's pass through a region.
pub struct Turn {
    index: usize,
    is_finished: Cell<bool>,
}

impl Turn {
    /// Notes that the work-item has reached the region's end.
    #[inline(always)]
    pub fn finish(&self) {
        self.is_finished.set(true);
    }
}

impl<P: Param> WorkItems<'_, P> {
    #[inline(always)]
    pub fn array<T: Copy>(&self) -> Result<PerItem<T>, TryReserveError> {
        PerItem::new(self.geometry.len)
    }

    /// Runs `group` for each of the thread's work-groups.
    #[inline(always)]
    pub unsafe fn for_each_group(&self, faults: &Faults, group: impl Fn()) {
        while let Some(index) = (self.worker.next)() {
            self.geometry.start(index);
            if self.live.replace(self.geometry.len) != self.geometry.len {
                resume_all(self.stopped);
            }
            group();
            faults.publish();
        }
    }

    /// The parameters of the group's first work-item. As arguments of the group's closure, its own
    /// elements would stay borrowed while the regions use them.
    #[inline(always)]
    pub unsafe fn first(&self) -> P::Item {
        // SAFETY: every group has this work-item, and the caller does not use its own elements.
        unsafe { self.parameters([0; 3], 0) }
    }

    /// Runs `region` for each work-item in order, and returns whether any goes on.
    // Unoptimised code shares no stack slots, so one frame would hold copies of the parameters for every region.
    #[cfg_attr(debug_assertions, inline)]
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn for_each<const TRACKS_STOPS: bool>(
        &self,
        region: impl Fn(&Turn, P::Item),
    ) -> bool {
        let [width, height, depth] = self.geometry.size;
        let mut z = 0;
        while z < depth {
            let mut y = 0;
            while y < height {
                let mut x = 0;
                while x < width {
                    let (local, index) = ([x, y, z], x + width * (y + height * z));
                    // After the region, this could be merged with an `x + 1` in one of the kernel's
                    // branches, and the compiler would no longer see a counted loop.
                    x += 1;
                    if !TRACKS_STOPS || !self.stopped[index].get() {
                        let turn = Turn { index, is_finished: Cell::new(false) };
                        // SAFETY: the position is in the group, and no earlier region has kept its elements.
                        region(&turn, unsafe { self.parameters(local, index) });
                        if TRACKS_STOPS && !turn.is_finished.get() {
                            self.stopped[index].set(true);
                            self.live.set(self.live.get() - 1);
                        }
                    }
                }
                y += 1;
            }
            z += 1;
        }
        !TRACKS_STOPS || self.live.get() > 0
    }

    /// # Safety
    /// - As for [`Param::item`].
    #[inline(always)]
    unsafe fn parameters(&self, local: [usize; 3], index: usize) -> P::Item {
        let group = Group { geometry: &raw const self.geometry, local, index };
        // SAFETY: the caller's promise.
        unsafe {
            P::item::<false>(self.resolved, Position { item: group.item(), group: Some(group) })
        }
    }
}

fn resume_all(stopped: &[Cell<bool>]) {
    stopped.iter().for_each(|own| own.set(false));
}

/// The collectives of [`Group`], over the `values` that the region before has set.
impl<P: Param> WorkItems<'_, P> {
    #[inline(always)]
    pub unsafe fn reduce<T: Real, C: Combine<T>>(&self, values: &PerItem<T>, _how: C) -> T {
        // SAFETY: the caller's promise.
        unsafe { values.fold(self.stopped, C::combine, |_, _, _| {}) }.unwrap_or_else(C::identity)
    }

    #[inline(always)]
    pub unsafe fn inclusive_scan<T: Real, C: Combine<T>>(
        &self,
        results: &PerItem<T>,
        values: &PerItem<T>,
        _how: C,
    ) {
        let keep = |index: usize, _, with| results.0[index].set(MaybeUninit::new(with));
        // SAFETY: the caller's promise.
        unsafe { values.fold(self.stopped, C::combine, keep) };
    }

    #[inline(always)]
    pub unsafe fn exclusive_scan<T: Real, C: Combine<T>>(
        &self,
        results: &PerItem<T>,
        values: &PerItem<T>,
        _how: C,
    ) {
        let keep = |index: usize, before: Option<T>, _| {
            results.0[index].set(MaybeUninit::new(before.unwrap_or_else(C::identity)));
        };
        // SAFETY: the caller's promise.
        unsafe { values.fold(self.stopped, C::combine, keep) };
    }

    #[inline(always)]
    pub unsafe fn broadcast<T: Real>(&self, values: &PerItem<T>, from: usize) -> T {
        let from = from.min(self.geometry.len - 1);
        // SAFETY: a work-item that has not stopped has set its value.
        if self.stopped[from].get() { T::ZERO } else { unsafe { *values.element(from) } }
    }

    #[inline(always)]
    pub unsafe fn any(&self, values: &PerItem<bool>) -> bool {
        // SAFETY: the caller's promise.
        unsafe { values.fold(self.stopped, |a, b| a | b, |_, _, _| {}) == Some(true) }
    }

    #[inline(always)]
    pub unsafe fn all(&self, values: &PerItem<bool>) -> bool {
        // SAFETY: the caller's promise.
        unsafe { values.fold(self.stopped, |a, b| a & b, |_, _, _| {}) != Some(false) }
    }
}

/// A variable that lives across a barrier, with an element for each work-item.
pub struct PerItem<T>(Vec<Cell<MaybeUninit<T>>>);

/// Room for a region's copy of a small variable, which the compiler can then keep in registers.
#[repr(align(64))]
pub struct WorkingCopy(MaybeUninit<[u8; 64]>);

impl WorkingCopy {
    pub const NEW: Self = Self(MaybeUninit::uninit());
}

impl<T: Copy> PerItem<T> {
    /// A larger variable is used where it lies.
    const IS_COPIED: bool =
        size_of::<T>() <= size_of::<WorkingCopy>() && align_of::<T>() <= align_of::<WorkingCopy>();

    fn new(len: usize) -> Result<Self, TryReserveError> {
        let mut elements = Vec::new();
        elements.try_reserve_exact(len)?;
        // SAFETY: there is room for them, and they need no value.
        unsafe { elements.set_len(len) };
        Ok(Self(elements))
    }

    #[inline(always)]
    fn element(&self, index: usize) -> *mut T {
        self.0.as_ptr().cast::<T>().cast_mut().wrapping_add(index)
    }

    #[inline(always)]
    pub unsafe fn set(&self, turn: &Turn, value: T) {
        // SAFETY: each work-item has an element, which lies in a cell.
        unsafe { self.element(turn.index).write(value) };
    }

    /// The work-item's variable. A change lasts only if it is then given to [`close`](Self::close).
    #[inline(always)]
    pub unsafe fn open<'a>(&'a self, turn: &Turn, copy: &'a mut WorkingCopy) -> &'a mut T {
        let (element, copy) = (self.element(turn.index), copy.0.as_mut_ptr().cast::<T>());
        // SAFETY: the element was set, and has no other reference. The copy is made only if it fits.
        unsafe {
            if Self::IS_COPIED {
                copy.write(element.read());
                &mut *copy
            } else {
                &mut *element
            }
        }
    }

    #[inline(always)]
    pub unsafe fn close(&self, turn: &Turn, opened: &mut T) {
        if Self::IS_COPIED {
            // SAFETY: as in `set`, and `opened` is the copy.
            unsafe { self.element(turn.index).copy_from_nonoverlapping(opened, 1) };
        }
    }

    /// Combines the elements in order. `each` is given every index, with the result before and with it.
    ///
    /// # Safety
    /// - `stopped` has a flag for each element, and those that are not stopped were set.
    #[inline]
    unsafe fn fold(
        &self,
        stopped: &[Cell<bool>],
        combine: impl Fn(T, T) -> T,
        each: impl Fn(usize, Option<T>, T),
    ) -> Option<T> {
        let (mut before, mut index) = (None, 0);
        while index < stopped.len() {
            if !stopped[index].get() {
                // SAFETY: the caller's promise.
                let own = unsafe { *self.element(index) };
                let with = if let Some(before) = before { combine(before, own) } else { own };
                each(index, before, with);
                before = Some(with);
            }
            index += 1;
        }
        before
    }
}
