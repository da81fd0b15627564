//! The loop that gives each work-item of a group its turn in a region.

use std::cell::Cell;
use std::mem::ManuallyDrop;

use super::PerItem;
use super::arrays::{Mark, Pool};
use crate::Group;
use crate::cpu::Geometry;
use crate::launch::param::{Param, Position};
use crate::types::ops::{Real, cast};

/// The work-items of one group, in a kernel or in a call of a function that returns `R`.
pub struct WorkItems<'a, R> {
    geometry: &'a Geometry,
    pool: &'a Pool,
    /// Which have returned, or were ended by a fault. Later regions and collectives leave them out.
    stopped: &'a PerItem<bool>,
    /// Whether `stopped` has values. The compiler mostly knows this, and then drops the tests.
    tracks_stops: Cell<bool>,
    live: Cell<usize>,
    results: &'a PerItem<R>,
}

/// One work-item's pass through a region.
pub struct Turn {
    group: Group,
    is_finished: Cell<bool>,
    is_in_bounds: bool,
}

impl Turn {
    #[inline(always)]
    pub(super) fn index(&self) -> usize {
        self.group.index
    }

    #[inline(always)]
    pub fn group(&self) -> Group {
        self.group
    }

    /// Whether the region's affine indices are known to be in bounds.
    #[inline(always)]
    pub fn is_in_bounds(&self) -> bool {
        self.is_in_bounds
    }

    /// What the work-item gets for one of the kernel's parameters.
    #[inline(always)]
    pub unsafe fn parameter<P: Param>(&self, resolved: &P::Resolved) -> P::Item {
        let position = Position { item: self.group.item(), group: Some(self.group) };
        // SAFETY: the position is in the range, and no earlier region has kept its elements.
        unsafe { P::item::<false>(*resolved, position) }
    }

    /// Notes that the work-item has reached the region's end.
    #[inline(always)]
    pub fn finish(&self) {
        self.is_finished.set(true);
    }
}

/// The work-items that a region visits: a range of each local id, and then one of the local index.
#[derive(Clone, Copy)]
pub struct Selection {
    pub(super) start: [usize; 4],
    pub(super) end: [usize; 4],
}

impl Selection {
    /// Leaves out those whose position on `axis`, as a `T`, is below `limit + offset`.
    #[inline(always)]
    pub fn from<T: Real>(mut self, axis: usize, _position: T, limit: T, offset: usize) -> Self {
        if let Some(limit) = exact(limit, offset) {
            self.start[axis] = self.start[axis].max(limit);
        }
        self
    }

    /// Keeps only those that [`from`](Self::from) leaves out.
    #[inline(always)]
    pub fn below<T: Real>(mut self, axis: usize, _position: T, limit: T, offset: usize) -> Self {
        if let Some(limit) = exact(limit, offset) {
            self.end[axis] = self.end[axis].min(limit);
        }
        self
    }
}

/// `limit + offset`, or 0 if that is negative; `None` unless `T` is an integer that holds any position.
#[inline(always)]
fn exact<T: Real>(limit: T, offset: usize) -> Option<usize> {
    let is_wide_integer = size_of::<T>() >= 4 && T::equal(cast(0.5_f32), T::ZERO);
    let sum = cast::<_, u64>(limit).min(1 << 31) as usize + offset;
    is_wide_integer.then_some(if limit < T::ZERO { 0 } else { sum })
}

impl<'a, R: Copy> WorkItems<'a, R> {
    #[inline(always)]
    pub(super) fn new(
        geometry: &'a Geometry,
        pool: &'a Pool,
        stopped: &'a PerItem<bool>,
        results: &'a PerItem<R>,
    ) -> Self {
        let (tracks_stops, live) = (Cell::new(false), Cell::new(geometry.len));
        Self { geometry, pool, stopped, tracks_stops, live, results }
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.geometry.len
    }

    #[inline(always)]
    pub(super) fn has_stopped(&self, index: usize) -> bool {
        // SAFETY: every work-item has a flag, and all are set while stops are tracked.
        self.tracks_stops.get() && index < self.len() && unsafe { *self.stopped.element(index) }
    }

    /// Whether any work-item has stopped.
    #[inline(always)]
    pub(super) fn has_gaps(&self) -> bool {
        self.tracks_stops.get() && self.live.get() < self.len()
    }

    #[inline(always)]
    pub(super) fn turn(&self, local @ [x, y, z]: [usize; 3]) -> Turn {
        let [width, height, _] = self.geometry.size;
        let group = Group { geometry: self.geometry, local, index: width * (y + height * z) + x };
        Turn { group, is_finished: Cell::new(false), is_in_bounds: false }
    }

    /// A turn of a work-item that has not stopped, for what is the same for all. Its local ids are 0.
    #[inline(always)]
    pub fn leader(&self) -> Turn {
        let mut index = 0;
        while self.has_stopped(index) {
            index += 1;
        }
        let mut turn = self.turn([0; 3]);
        turn.group.index = index;
        turn
    }

    #[inline(always)]
    pub fn everyone(&self) -> Selection {
        let [width, height, depth] = self.geometry.size;
        Selection { start: [0; 4], end: [width, height, depth, usize::MAX] }
    }

    /// Runs `region` for each selected work-item in order, and returns whether any goes on.
    // Unoptimised code shares no stack slots, so one frame would hold the variables of every region.
    #[cfg_attr(debug_assertions, inline)]
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn for_each<const MAY_STOP: bool, const HAS_AFFINE_INDICES: bool>(
        &self,
        selection: Selection,
        is_in_bounds: bool,
        region: impl Fn(&Turn) -> R,
    ) -> bool {
        // SAFETY: the caller's promise.
        unsafe {
            // Each of these two is a copy of the region, which only the optimiser could gain from.
            if const { HAS_AFFINE_INDICES && !cfg!(debug_assertions) } && is_in_bounds {
                self.visit::<MAY_STOP>(selection, true, &region)
            } else {
                self.visit::<MAY_STOP>(selection, is_in_bounds, &region)
            }
        }
    }

    #[inline(always)]
    unsafe fn visit<const MAY_STOP: bool>(
        &self,
        Selection { start, end }: Selection,
        is_in_bounds: bool,
        region: &impl Fn(&Turn) -> R,
    ) -> bool {
        if MAY_STOP && !self.tracks_stops.replace(true) {
            // SAFETY: every work-item has a flag.
            unsafe { self.stopped.element(0).write_bytes(0, self.len()) };
        }
        let ([width, height, _], has_gaps) = (self.geometry.size, self.has_gaps());
        let mut z = start[2];
        while z < end[2] {
            let mut y = start[1];
            while y < end[1] {
                let row = width * (y + height * z);
                let mut x = start[0].max(start[3].saturating_sub(row));
                let last = if end[3] == usize::MAX {
                    end[0]
                } else {
                    end[0].min(end[3].saturating_sub(row))
                };
                while x < last {
                    let turn = Turn { is_in_bounds, ..self.turn([x, y, z]) };
                    // After the region, this could be merged with an `x + 1` in one of the kernel's
                    // branches, and the compiler would no longer see a counted loop.
                    x += 1;
                    // SAFETY: every work-item has a flag and a result, and with gaps the flags are set.
                    unsafe {
                        let stopped = self.stopped.element(turn.index());
                        if has_gaps && *stopped {
                            continue;
                        }
                        let result = region(&turn);
                        if MAY_STOP && !turn.is_finished.get() {
                            self.results.set(&turn, &result);
                            *stopped = true;
                            self.live.set(self.live.get() - 1);
                        }
                    }
                }
                y += 1;
            }
            z += 1;
        }
        !MAY_STOP || self.live.get() > 0
    }

    /// A function that was called keeps this while it uses its arrays.
    #[inline(always)]
    pub fn mark(&self) -> Mark<'a> {
        self.pool.mark()
    }

    /// An array for such a function.
    #[inline(always)]
    pub fn array<T>(&self) -> Option<ManuallyDrop<PerItem<T>>> {
        self.pool.take(self.len())
    }

    /// Runs a split `function` for the work-items that have not stopped. Those that do not return by
    /// themselves get its result. It returns whether there was room for the function's arrays.
    #[inline(always)]
    pub unsafe fn call<T: Copy>(
        &self,
        results: &PerItem<T>,
        function: impl Fn(&WorkItems<'_, T>) -> T,
    ) -> bool {
        let Some(stopped) = self.array() else { return false };
        let inner = WorkItems::new(self.geometry, self.pool, &stopped, results);
        if self.has_gaps() {
            // SAFETY: both arrays have a flag for each work-item, and with gaps these are set.
            unsafe {
                stopped.element(0).copy_from_nonoverlapping(self.stopped.element(0), self.len())
            };
            inner.tracks_stops.set(true);
            inner.live.set(self.live.get());
        }
        let common = function(&inner);
        if size_of::<T>() > 0 && inner.live.get() > 0 {
            for index in (0..self.len()).filter(|&index| !inner.has_stopped(index)) {
                // SAFETY: every work-item has a result.
                unsafe { results.element(index).copy_from_nonoverlapping(&common, 1) };
            }
        }
        self.pool.check().is_ok()
    }
}
