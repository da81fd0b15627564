//! enq's own kernels. A pass is up to three: sums over slices of each column, then each channel's
//! coefficients, then the elements.

mod apply;
mod channels;
mod sums;
mod tiling;

use enq_core::{AsView, AsViewMut, Buffer, Element, Queue, Result, View, ViewMut};
use enq_kernel::prelude::*;
use enq_kernel::{Kernel, VecN, W1, W4, W8, Width};

use self::apply::{bnorm_input_gradient, bnorm_normalize};
use self::channels::{CHANNEL_GROUP, PLANES, bnorm_coefficients, bnorm_gradient_coefficients};
use self::sums::{Partial, bnorm_gradient_sums, bnorm_moments};
use self::tiling::{GROUP, Tiling};
use super::element::Kind;
use super::geometry::Geometry;
use super::{backward, forward};

/// The work-groups of a sum: enough for any GPU, and few enough that the partials stay small.
const SUMMING_GROUPS: u32 = 1024;
/// The most work-groups that write a tensor. HIP takes under 2³² work-items.
const WRITING_GROUPS: u32 = 1 << 23;

pub(super) fn forward(q: &Queue, pass: forward::Pass) -> Result<()> {
    let forward::Pass { options, geometry, scalars, kind, x, addend, y } = pass;
    let forward::Options { given, saved, running, scale, shift, slope, mask, .. } = options;
    let tensors = [x, addend, Some(y.view())];
    let plan = Plan::new(geometry, kind, &tensors, mask.as_ref().map(AsView::view));
    let (mut table, mut partials) = plan.scratch(q, given.is_none())?;

    if let (None, Some(floats)) = (given, plan.code.floats) {
        (floats.moments)(q, plan.summing, x.unwrap_or(y.view()), partials.view_mut())?;
    }
    let (spare, mut entries) = table.split_at_mut(0)?;
    let (spare, saved) = or_empty_pair(spare, saved)?;
    let (_, running) = or_empty_pair(spare, running)?;
    let ([mut mean, mut variance], [mut running_mean, mut running_variance]) = (saved, running);
    let absent = partials.slice(..0)?.into_cast()?;
    let [given_mean, given_variance] = given.unwrap_or([absent; 2]);
    q.launch(
        NdRange::groups(geometry.channels, CHANNEL_GROUP),
        bnorm_coefficients(
            plan.summing,
            scalars,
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
    (plan.code.normalize)(q, plan.writing, slope, table.view(), inputs, [y, mask])
}

pub(super) fn backward(q: &Queue, pass: backward::Pass) -> Result<()> {
    let backward::Pass { options, geometry, scalars, kind, x, dy, dx, of_addend } = pass;
    let needs_sums = options.needs_sums();
    let backward::Options { statistics, global, scale, mask, of_scale, of_shift, .. } = options;
    let tensors = [Some(x), dy, Some(dx.view()), of_addend.as_ref().map(AsView::view)];
    let plan = Plan::new(geometry, kind, &tensors, mask);
    let Some(code) = plan.code.floats else { return Ok(()) };
    let (mut table, mut partials) = plan.scratch(q, needs_sums)?;
    let [mean, variance] = statistics;

    if needs_sums {
        let absent = table.slice(..0)?.into_cast()?;
        let inputs = [x, dy.unwrap_or(dx.view()), mask.unwrap_or(absent)];
        (code.gradient_sums)(q, plan.summing, mean, inputs, partials.view_mut())?;
    }
    let (spare, mut entries) = table.split_at_mut(0)?;
    let (no_scale, no_shift) = spare.into_split_at(0)?;
    q.launch(
        NdRange::groups(geometry.channels, CHANNEL_GROUP),
        bnorm_gradient_coefficients(
            plan.summing,
            scalars,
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
    (code.input_gradient)(q, plan.writing, table.view(), inputs, [dx, of_addend])
}

/// What is left of the empty view `spare`, and `pair` or two empty views.
pub(super) fn or_empty_pair<'a>(
    spare: ViewMut<'a, f32>,
    pair: Option<[ViewMut<'a, f32>; 2]>,
) -> Result<(ViewMut<'a, f32>, [ViewMut<'a, f32>; 2])> {
    let (left, taken) = spare.into_split_at(0)?;
    Ok((left, pair.unwrap_or(taken.into_split_at(0)?.into())))
}

/// Every kernel, for the tests that compile them.
pub fn kernels() -> Vec<Kernel> {
    let mut all = vec![bnorm_coefficients::kernel(), bnorm_gradient_coefficients::kernel()];
    for code in [Kind::F32, Kind::F16, Kind::Bf16, Kind::I8].into_iter().flat_map(Code::of) {
        all.push((code.kernel)());
        all.extend(code.floats.into_iter().flat_map(|floats| (floats.kernels)()));
    }
    #[cfg(feature = "cuda")]
    all.extend([super::cudnn::bnorm_adopt::kernel(), super::cudnn::bnorm_invert::kernel()]);
    all
}

struct Plan {
    code: Code,
    summing: Tiling,
    writing: Tiling,
}

impl Plan {
    /// With wide vectors, if the layout and the views' addresses allow them.
    fn new(geometry: Geometry, kind: Kind, tensors: &[Option<Bytes>], mask: Option<Bytes>) -> Self {
        let [wide, narrow] = Code::of(kind);
        let fits = tensors.iter().flatten().all(|&tensor| (wide.fits[0])(tensor))
            && mask.is_none_or(wide.fits[1]);
        let (code, tiling) = match Tiling::wide(geometry, wide.len).filter(|_| fits) {
            Some(tiling) => (wide, tiling),
            None => (narrow, Tiling::new(geometry, 1, geometry.lanes, 1)),
        };
        Self {
            code,
            summing: tiling.sliced(SUMMING_GROUPS),
            writing: tiling.sliced(WRITING_GROUPS),
        }
    }

    /// The table, and the partials if there are `sums`.
    fn scratch(&self, q: &Queue, sums: bool) -> Result<(Buffer<f32>, Buffer<Partial>)> {
        let columns = self.summing.across as usize * self.code.len;
        let partials = if sums { columns * self.summing.slices as usize } else { 0 };
        // SAFETY: each partial and each channel's entries are written before they are read. What
        // is computed from the entries of padding is replaced by zeros.
        unsafe { Ok((q.uninit(PLANES * columns)?, q.uninit(partials)?)) }
    }
}

type Bytes<'a> = View<'a, u8>;
type BytesMut<'a> = ViewMut<'a, u8>;

/// The launchers for one type of element and one length of vector.
#[derive(Clone, Copy)]
#[allow(clippy::type_complexity, reason = "they are the kernels' signatures")]
struct Code {
    len: usize,
    /// Whether a tensor, and a mask, can be read as such vectors.
    fits: [fn(Bytes) -> bool; 2],
    normalize: fn(&Queue, Tiling, f32, View<f32>, [Bytes; 2], [BytesMut; 2]) -> Result<()>,
    kernel: fn() -> Kernel,
    floats: Option<FloatCode>,
}

#[derive(Clone, Copy)]
#[allow(clippy::type_complexity, reason = "they are the kernels' signatures")]
struct FloatCode {
    moments: fn(&Queue, Tiling, Bytes, ViewMut<Partial>) -> Result<()>,
    gradient_sums: fn(&Queue, Tiling, View<f32>, [Bytes; 3], ViewMut<Partial>) -> Result<()>,
    input_gradient: fn(&Queue, Tiling, View<f32>, [Bytes; 3], [BytesMut; 2]) -> Result<()>,
    kernels: fn() -> [Kernel; 3],
}

impl Code {
    /// The wide form, and the one that fits everything.
    fn of(kind: Kind) -> [Self; 2] {
        match kind {
            Kind::F32 => [Self::float::<f32, W4, 4>(), Self::float::<f32, W1, 1>()],
            Kind::F16 => [Self::float::<f16, W8, 8>(), Self::float::<f16, W1, 1>()],
            Kind::Bf16 => [Self::float::<bf16, W8, 8>(), Self::float::<bf16, W1, 1>()],
            Kind::I8 => [Self::new::<i8, W8, 8>(), Self::new::<i8, W1, 1>()],
        }
    }

    fn new<T: Real, W: Width, const N: usize>() -> Self {
        fn fits<V: Element>(bytes: Bytes) -> bool {
            bytes.into_cast::<V>().is_ok()
        }
        Self {
            len: N,
            fits: [fits::<VecN<T, W>>, fits::<VecN<u8, W>>],
            normalize: |q, t, slope, table, [x, addend], [y, mask]| {
                let (table, x, addend) = (table.into_cast()?, x.into_cast()?, addend.into_cast()?);
                let (y, mask) = (&mut y.into_cast()?, &mut mask.into_cast()?);
                q.launch(
                    t.range(),
                    bnorm_normalize::<T, W, N>(t, slope, &table, &x, &addend, y, mask),
                )
            },
            kernel: bnorm_normalize::kernel::<T, W, N>,
            floats: None,
        }
    }

    fn float<T: Real, W: Width, const N: usize>() -> Self {
        let floats = FloatCode {
            moments: |q, t, x, mut partials| {
                let x = x.into_cast()?;
                q.launch(t.range(), bnorm_moments::<T, W, N>(t, &x, GROUP * N, &mut partials))
            },
            gradient_sums: |q, t, mean, [x, dy, mask], mut partials| {
                let (x, dy, mask) = (&x.into_cast()?, &dy.into_cast()?, &mask.into_cast()?);
                let call =
                    bnorm_gradient_sums::<T, W, N>(t, &mean, x, dy, mask, GROUP * N, &mut partials);
                q.launch(t.range(), call)
            },
            input_gradient: |q, t, table, [x, dy, mask], [dx, of_addend]| {
                let (x, dy, mask) = (&x.into_cast()?, &dy.into_cast()?, &mask.into_cast()?);
                let (dx, of_addend) = (&mut dx.into_cast()?, &mut of_addend.into_cast()?);
                let table = &table.into_cast()?;
                q.launch(
                    t.range(),
                    bnorm_input_gradient::<T, W, N>(t, table, x, dy, mask, dx, of_addend),
                )
            },
            kernels: || {
                [
                    bnorm_moments::kernel::<T, W, N>(),
                    bnorm_gradient_sums::kernel::<T, W, N>(),
                    bnorm_input_gradient::kernel::<T, W, N>(),
                ]
            },
        };
        Self { floats: Some(floats), ..Self::new::<T, W, N>() }
    }
}
