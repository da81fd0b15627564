//! The form and the grid with which a device runs a plain range.

use enq_core::generated::Loaded;
use enq_core::{Device, LaunchDims, LaunchLimits, Result};

use super::param::{Binding, NOT_WIDE};
use super::plan::{Plan, count};
use super::{Kernel, Walk};
use crate::cpu::HostPlan;
use crate::emit::{Form, LARGEST_DIRECT_PACK, MOST_SLOTS, RANGE_GROUP};

/// Threads take several work-items only if each multiprocessor still gets this many threads.
const THREADS_PER_UNIT: usize = 512;
/// Every GPU runs this many work-items in the dense form.
const SMALL_RANGE: usize = 1 << 16;
/// The same for large elements, whose accesses in that form waste most of the bandwidth.
const SMALL_RANGE_OF_LARGE_ELEMENTS: usize = 1 << 12;
/// Larger own elements do not fit a thread's registers, and get no wide accesses.
const LARGEST_WIDE_ELEMENT: usize = 512;
/// The slots of a reduction, unless the range is shorter or much longer. They fill any GPU.
const USUAL_SLOTS: usize = 1 << 19;
/// A reduction gets more slots rather than more work-items than this in each.
const ITEMS_PER_SLOT: usize = 32;
/// The bytes of partial results that a thread may keep, if it has more than one slot.
const TOTAL_BYTES_PER_THREAD: usize = 128;

/// What a kernel's parameters allow its launches over a plain range.
#[derive(Clone, Copy, Debug)]
pub(super) struct RangeForms {
    /// The work-items that a thread takes in the wide forms, if the kernel has them.
    pub(super) lanes: Option<usize>,
    /// The work-items that a thread can overlap in the general form.
    pub(super) overlapped: usize,
    /// The longest range that takes the fast path.
    small_range: usize,
    pub(super) reduces: bool,
}

impl RangeForms {
    /// The arguments are the constants of the kernel's `Param`.
    pub(super) const fn new(widest: usize, largest: usize, total_bytes: usize) -> Self {
        let (reduces, is_large) = (total_bytes > 0, largest > LARGEST_DIRECT_PACK);
        // A thread's elements are at most 16 bytes, unless it takes more to make whole words.
        let mut lanes = 1;
        while widest != NOT_WIDE
            && lanes < if reduces { 4 } else { 16 }
            && 2 * lanes * total_bytes <= TOTAL_BYTES_PER_THREAD
            && (2 * lanes * largest <= 16 || !(lanes * largest).is_multiple_of(4))
        {
            lanes *= 2;
        }
        let has_wide =
            matches!(largest, 1..=LARGEST_WIDE_ELEMENT) && (widest != NOT_WIDE || is_large);
        let small_range = match (reduces, has_wide && is_large) {
            (true, _) => 0,
            (false, true) => SMALL_RANGE_OF_LARGE_ELEMENTS,
            (false, false) => SMALL_RANGE,
        };
        Self {
            lanes: if has_wide { Some(lanes) } else { None },
            overlapped: if !has_wide || is_large {
                1
            } else if lanes < 8 {
                lanes
            } else {
                8
            },
            small_range,
            reduces,
        }
    }

    /// Those of a kernel with no wide forms, whose threads can overlap this many work-items.
    pub(super) const fn overlapping(overlapped: usize) -> Self {
        Self { overlapped, ..Self::new(NOT_WIDE, 0, 0) }
    }

    /// The grid of [`Form::Dense`], if this is a small range of one axis that takes it on any GPU.
    #[inline(always)]
    pub(super) fn small_grid(
        &self,
        range: [usize; 3],
        walk: Walk,
        dense: bool,
    ) -> Option<LaunchDims> {
        let ([x, 1, 1], true) = (range, dense) else { return None };
        (x.wrapping_sub(1) < self.small_range && !walk.is_permuted())
            .then(|| LaunchDims::linear((x as u32).div_ceil(RANGE_GROUP), RANGE_GROUP))
    }

    /// The forms that a launch may take, the most usual one first.
    pub(super) fn all(self) -> Vec<Form> {
        let wide = |form: fn(usize) -> Form| self.lanes.map(form);
        let (narrow, wide) = match self.reduces {
            true => (vec![Form::Reduce(1), Form::Reduce(3)], [wide(Form::ReduceWide), None]),
            false => (
                vec![Form::Dense(1), Form::Dense(2), Form::General(self.overlapped)],
                [wide(Form::Wide), wide(Form::WideRows)],
            ),
        };
        narrow.into_iter().chain(wide.into_iter().flatten()).collect()
    }
}

/// The fast path for a small range of one axis on a GPU, where the host's time matters most. It returns
/// `None` for a launch that needs [`plain`].
#[inline(always)]
pub(super) fn small_range<'d>(
    kernel: &Kernel,
    device: &'d Device,
    binding: &Binding,
) -> Result<Option<(&'d Loaded, LaunchDims)>> {
    let Binding { range, walk, dense, .. } = *binding;
    let Some(dims) = kernel.definition.forms.small_grid(range, walk, dense) else {
        return Ok(None);
    };
    Ok(kernel.prepared(device, Form::Dense(1))?.loaded.as_ref().map(|loaded| (loaded, dims)))
}

pub(super) fn plain<'d>(
    kernel: &Kernel,
    device: &'d Device,
    binding: &Binding,
) -> Result<Plan<'d>> {
    let (Binding { range, walk, dense, aligned, .. }, forms) = (*binding, kernel.definition.forms);
    let grid = Grid::new(device, forms, (range, count(kernel, range)?), walk, [dense, aligned])?;
    if grid.count == 0 && !forms.reduces {
        return Ok(Plan::Nothing);
    }
    let (form, dims) = grid.choose();
    let prepared = kernel.prepared(device, form)?;
    Ok(match &prepared.loaded {
        Some(loaded) => Plan::Device { loaded, dims, resident: false },
        None => Plan::Host(
            HostPlan {
                global: binding.range,
                group_size: [1; 3],
                dense: binding.dense,
                walk: binding.walk,
                static_local_bytes: 0,
                local_bytes: 0,
                private_bytes: prepared.private_bytes,
                may_spin: prepared.facts.may_spin,
                resident: false,
            },
            &prepared.facts,
        ),
    })
}

/// A thread for each slot of a reduction over `count` work-items, or for several. The number of slots
/// depends on the count alone.
pub(super) fn reducing_grid(count: usize, form: Form) -> LaunchDims {
    let slots = (count / ITEMS_PER_SLOT).next_power_of_two().clamp(USUAL_SLOTS, MOST_SLOTS);
    let groups = count.clamp(1, slots).div_ceil(form.slots() * RANGE_GROUP as usize);
    LaunchDims::linear(groups as u32, RANGE_GROUP)
}

/// What decides the form and the grid on a GPU.
pub(super) struct Grid {
    /// This and the next three are as a [`Binding`] has them.
    pub(super) range: [usize; 3],
    pub(super) walk: Walk,
    pub(super) dense: bool,
    pub(super) aligned: bool,
    pub(super) forms: RangeForms,
    pub(super) limits: LaunchLimits,
    /// The number of work-items.
    pub(super) count: usize,
    pub(super) least_threads: usize,
}

impl Grid {
    /// That of a launch over `range`, which has `count` work-items.
    pub(super) fn new(
        device: &Device,
        forms: RangeForms,
        (range, count): ([usize; 3], usize),
        walk: Walk,
        [dense, aligned]: [bool; 2],
    ) -> Result<Self> {
        let info = device.info();
        let Some(limits) = info.launch_limits else { return Err(info.lacks("launching a kernel")) };
        let least_threads = info.compute_units as usize * THREADS_PER_UNIT;
        Ok(Self { range, walk, dense, aligned, forms, limits, count, least_threads })
    }

    /// The leanest form that fits, with its grid.
    pub(super) fn choose(&self) -> (Form, LaunchDims) {
        if self.forms.reduces {
            self.reducing()
        } else {
            self.wide().unwrap_or_else(|| self.boxes())
        }
    }

    /// Whether the work-items' ids are their places on one axis.
    fn is_line(&self) -> bool {
        matches!(self.range, [_, 1, 1]) && !self.walk.is_permuted()
    }

    fn fills_device(&self, per_thread: usize) -> bool {
        per_thread == 1 || self.count / per_thread >= self.least_threads
    }

    /// The work-items of a thread, if the launch can use wide accesses and is large enough for them.
    fn lanes(&self) -> Option<usize> {
        let is_packed = self.dense && self.aligned;
        self.forms.lanes.filter(|&lanes| is_packed && self.fills_device(lanes))
    }

    fn reducing(&self) -> (Form, LaunchDims) {
        let form = match self.lanes() {
            Some(lanes) if self.is_line() => Form::ReduceWide(lanes),
            _ if self.is_line() || self.count == 0 => Form::Reduce(1),
            _ => Form::Reduce(3),
        };
        (form, reducing_grid(self.count, form))
    }

    fn wide(&self) -> Option<(Form, LaunchDims)> {
        let (lanes, width, walk) = (self.lanes()?, self.range[0], self.walk);
        let (form, threads) = if self.is_line() {
            (Form::Wide(lanes), width.div_ceil(lanes))
        } else {
            // Each row then starts with a whole vector, and few of its work-items are left over.
            let has_wide_rows = usize::from(walk.pitch_bits).is_multiple_of(lanes)
                && (width.is_multiple_of(lanes) || width >= 8 * lanes);
            let threads = match walk.is_flat {
                true => self.count.div_ceil(lanes),
                false => width.div_ceil(lanes) * (self.count / width),
            };
            let fits_32_bits =
                threads < (u32::MAX as usize / lanes).saturating_sub(2 * RANGE_GROUP as usize);
            ((walk.is_flat || has_wide_rows) && fits_32_bits).then_some(())?;
            (Form::WideRows(lanes), threads)
        };
        let groups = u32::try_from(threads.div_ceil(RANGE_GROUP as usize)).ok()?;
        (groups <= self.limits.most_groups(0, RANGE_GROUP))
            .then(|| (form, LaunchDims::linear(groups, RANGE_GROUP)))
    }

    /// Work-groups that are boxes of the range.
    pub(super) fn boxes(&self) -> (Form, LaunchDims) {
        let Self { range: range @ [x, y, z], dense, walk, .. } = *self;
        let (size, overlapped) = (self.group_size(), self.forms.overlapped);
        let mut groups = [0, 1, 2].map(|axis| range[axis].div_ceil(size[axis] as usize));
        let most = [0, 1, 2].map(|axis| self.limits.most_groups(axis, size[axis]) as usize);
        let is_covered = (0..3).all(|axis| groups[axis] <= most[axis]);
        let form = if overlapped > 1 && self.fills_device(overlapped) {
            // The kernel finds the axis that its grid does not cover, and overlaps work-items along it.
            let longest = (0..3).max_by_key(|&axis| groups[axis]).unwrap_or(0);
            let axis = if walk.is_crossed && groups[1] >= overlapped { 1 } else { longest };
            groups[axis] = groups[axis].div_ceil(overlapped);
            Form::General(overlapped)
        } else if dense && z == 1 && x.max(y) < 1 << 31 && is_covered && !walk.is_permuted() {
            Form::Dense(if y == 1 { 1 } else { 2 })
        } else {
            Form::General(overlapped)
        };
        (form, LaunchDims::new([0, 1, 2].map(|axis| groups[axis].min(most[axis]) as u32), size))
    }

    /// Threads are shared out among the axes, the first taking most.
    pub(super) fn group_size(&self) -> [u32; 3] {
        let Self { range: [x, y, z], walk, .. } = *self;
        let threads = |len: usize, most: u32| len.next_power_of_two().min(most as usize) as u32;
        let across = if y == 1 && z == 1 {
            RANGE_GROUP
        } else if walk.is_crossed && y >= 32 {
            // A sub-group then uses most of each sector, along either axis.
            threads(x, if self.forms.overlapped < 8 { 8 } else { 16 })
        } else {
            threads(x, RANGE_GROUP / threads(y.saturating_mul(z), 4))
        };
        let down = threads(y, RANGE_GROUP / across);
        let most_deep = (RANGE_GROUP / across / down).min(self.limits.group_size[2].max(1));
        [across, down, threads(z, most_deep)]
    }
}
