//! enq's own kernels. A pass is up to three: sums over slices of each column, then each channel's
//! coefficients, then the elements.

mod apply;
mod channels;
mod launchers;
mod range;
mod sums;
mod tiling;
mod words;

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use enq_core::{AsView, AsViewMut, Buffer, Queue, Result, ViewMut};
use enq_kernel::Kernel;
use enq_kernel::prelude::*;
use enq_kit::ElementType;

use self::channels::{
    BACKWARD_PLANES, FORWARD_PLANES, bnorm_coefficients, bnorm_gradient_coefficients, channel_range,
};
use self::launchers::{Bytes, Launchers};
use self::sums::Partial;
use self::tiling::{GROUP, Tiling};
use self::words::format_of;
use crate::bnorm::geometry::Geometry;
use crate::bnorm::{backward, forward};

/// The work-groups of a sum: as many as a large GPU runs at once. Each costs partials and a tree.
const SUMMING_GROUPS: u32 = 512;
/// The work-groups that measure `bf16` statistics. They take more registers, so fewer run at once.
const BF16_MOMENT_GROUPS: u32 = 384;
/// Small work-groups that load once keep the traffic closest to a copy's. There are at most as many
/// as HIP takes.
const WRITING_GROUP: u32 = 64;
const WRITING_GROUPS: u32 = 1 << 25;

pub(crate) fn forward(q: &Queue, pass: forward::Pass) -> Result<()> {
    let forward::Pass { options, geometry, scalars, ty, x, addend, y } = pass;
    let forward::Options { given, saved, running, scale, shift, slope, mask, .. } = options;
    let tensors = [x, addend, Some(y.view())];
    let groups = if ty == ElementType::Bf16 { BF16_MOMENT_GROUPS } else { SUMMING_GROUPS };
    let plan = Plan::new(geometry, ty, groups, &tensors, mask.as_ref().map(AsView::view));
    let full = addend.is_some() || mask.is_some() || plan.is_padded;
    plan.compile(q, ty, [false, given.is_none(), full], &|| {
        let floats = plan.launchers.floats.filter(|_| given.is_none());
        let sums = floats.and_then(|floats| (floats.kernels)().into_iter().next());
        let writing = (plan.launchers.kernels)().into_iter().nth(full.into());
        [sums, Some(bnorm_coefficients::kernel()), writing]
    });
    let (mut table, mut partials) = plan.scratch(q, FORWARD_PLANES, given.is_none())?;

    if let (None, Some(floats)) = (given, plan.launchers.floats) {
        let x = x.unwrap_or(y.view());
        (floats.moments)(q, plan.summing, scalars.epsilon, x, partials.view_mut())?;
    }
    let (spare, mut entries) = table.split_at_mut(0)?;
    let (spare, saved) = or_empty_pair(spare, saved)?;
    let (_, running) = or_empty_pair(spare, running)?;
    let ([mut mean, mut variance], [mut running_mean, mut running_variance]) = (saved, running);
    let absent = partials.slice(..0)?.into_cast()?;
    let [given_mean, given_variance] = given.unwrap_or([absent; 2]);
    q.launch(
        channel_range(plan.summing),
        bnorm_coefficients(
            plan.summing,
            scalars,
            format_of(ty),
            &partials,
            &given_mean,
            &given_variance,
            &scale.unwrap_or(absent),
            &shift.unwrap_or(absent),
            &mut mean,
            &mut variance,
            &mut running_mean,
            &mut running_variance,
            &mut entries,
        ),
    )?;
    let absent = table.slice(..0)?.into_cast()?;
    let mask = mask.map_or_else(|| partials.slice_mut(..0)?.into_cast(), Ok)?;
    let inputs = [x, addend].map(|input| input.unwrap_or(absent));
    plan.launchers.normalize[usize::from(full)](
        q,
        plan.writing,
        slope,
        table.view(),
        inputs,
        [y, mask],
    )
}

pub(crate) fn backward(q: &Queue, pass: backward::Pass) -> Result<()> {
    let backward::Pass { options, geometry, scalars, ty, x, dy, dx, of_addend } = pass;
    let needs_sums = options.needs_sums();
    let backward::Options { statistics, global, scale, mask, of_scale, of_shift, .. } = options;
    let tensors = [Some(x), dy, Some(dx.view()), of_addend.as_ref().map(AsView::view)];
    let plan = Plan::new(geometry, ty, SUMMING_GROUPS, &tensors, mask);
    let Some(launchers) = plan.launchers.floats else { return Ok(()) };
    plan.compile(q, ty, [true, needs_sums, false], &|| {
        let [_, sums, writing] = (launchers.kernels)();
        [needs_sums.then_some(sums), Some(bnorm_gradient_coefficients::kernel()), Some(writing)]
    });
    let (mut table, mut partials) = plan.scratch(q, BACKWARD_PLANES, needs_sums)?;
    let [mean, variance] = statistics;

    if needs_sums {
        let absent = table.slice(..0)?.into_cast()?;
        let inputs = [x, dy.unwrap_or(dx.view()), mask.unwrap_or(absent)];
        (launchers.gradient_sums)(
            q,
            plan.summing,
            scalars.epsilon,
            statistics,
            inputs,
            partials.view_mut(),
        )?;
    }
    let (spare, mut entries) = table.split_at_mut(0)?;
    let (no_scale, no_shift) = spare.into_split_at(0)?;
    q.launch(
        channel_range(plan.summing),
        bnorm_gradient_coefficients(
            plan.summing,
            scalars,
            format_of(ty),
            u8::from(global),
            &partials,
            &mean,
            &variance,
            &scale.unwrap_or(mean.into_slice(..0)?),
            &mut of_scale.unwrap_or(no_scale),
            &mut of_shift.unwrap_or(no_shift),
            &mut entries,
        ),
    )?;
    let absent = table.slice(..0)?.into_cast()?;
    let of_addend = of_addend.map_or_else(|| partials.slice_mut(..0)?.into_cast(), Ok)?;
    let inputs = [Some(x).filter(|_| !global), dy, mask].map(|input| input.unwrap_or(absent));
    (launchers.input_gradient)(q, plan.writing, table.view(), inputs, [dx, of_addend])
}

/// `pair`, or two empty views if it was left out. Those are split off the empty view `spare`, whose
/// remainder is returned first.
pub(crate) fn or_empty_pair<'a>(
    spare: ViewMut<'a, f32>,
    pair: Option<[ViewMut<'a, f32>; 2]>,
) -> Result<(ViewMut<'a, f32>, [ViewMut<'a, f32>; 2])> {
    let (left, taken) = spare.into_split_at(0)?;
    Ok((left, pair.unwrap_or(taken.into_split_at(0)?.into())))
}

/// Every kernel, for the tests that compile them.
#[cfg(test)]
pub(super) fn all() -> Vec<Kernel> {
    let mut all = vec![bnorm_coefficients::kernel(), bnorm_gradient_coefficients::kernel()];
    for launchers in [ElementType::F32, ElementType::F16, ElementType::Bf16, ElementType::I8]
        .into_iter()
        .flat_map(Launchers::of)
    {
        all.extend((launchers.kernels)());
        all.extend(launchers.floats.into_iter().flat_map(|floats| (floats.kernels)()));
    }
    all
}

struct Plan {
    launchers: Launchers,
    summing: Tiling,
    writing: Tiling,
    is_padded: bool,
}

impl Plan {
    /// Uses wide vectors if the layout and the views' addresses allow them. A sum gets about
    /// `groups` work-groups.
    fn new(
        geometry: Geometry,
        ty: ElementType,
        groups: u32,
        tensors: &[Option<Bytes>],
        mask: Option<Bytes>,
    ) -> Self {
        let [wide, narrow] = Launchers::of(ty);
        let fits = tensors.iter().flatten().all(|&tensor| (wide.fits[0])(tensor))
            && mask.is_none_or(wide.fits[1]);
        let (launchers, tiling) = match Tiling::wide(geometry, wide.len).filter(|_| fits) {
            Some(tiling) => (wide, tiling),
            None => (narrow, Tiling::new(geometry, 1, geometry.lanes, 1)),
        };
        let summing = tiling.sliced(GROUP as u32, groups);
        let writing = tiling.sliced(WRITING_GROUP, WRITING_GROUPS);
        Self { launchers, summing, writing, is_padded: geometry.is_padded() }
    }

    /// Compiles a pass's `kernels` side by side at its first call, as they would take over a second
    /// one after another. `options` tell the passes of a type apart.
    fn compile(
        &self,
        q: &Queue,
        ty: ElementType,
        options: [bool; 3],
        kernels: &dyn Fn() -> [Option<Kernel>; 3],
    ) {
        /// Whether a pass has been called, on any device. A second device compiles at each first launch.
        static IS_CALLED: [AtomicBool; 2048] = [const { AtomicBool::new(false) }; 2048];
        let (device, instance) = (q.device(), (ty as usize) << 4 | self.launchers.len);
        let number = options.into_iter().fold(instance, |bits, bit| bits << 1 | usize::from(bit));
        let Some(is_called) = IS_CALLED.get(number).filter(|own| !own.load(Ordering::Relaxed))
        else {
            return;
        };
        is_called.store(true, Ordering::Relaxed);
        thread::scope(|scope| {
            // Whatever fails here fails again at the kernel's launch, and is reported then.
            for kernel in kernels().into_iter().flatten() {
                _ = thread::Builder::new().spawn_scoped(scope, move || kernel.prepare(device));
            }
        });
    }

    /// The table, and the partials if there are `sums`.
    fn scratch(
        &self,
        q: &Queue,
        planes: usize,
        sums: bool,
    ) -> Result<(Buffer<f32>, Buffer<Partial>)> {
        let columns = self.summing.across as usize * self.launchers.len;
        let partials = if sums { columns * self.summing.slices as usize } else { 0 };
        let entries = planes * columns;
        // SAFETY: each partial and each channel's entries are written before they are read.
        unsafe {
            // Nothing writes the entries of padding, so they must start as zeros.
            let table = if self.is_padded { q.zeros(entries) } else { q.uninit(entries) };
            Ok((table?, q.uninit(partials)?))
        }
    }
}
