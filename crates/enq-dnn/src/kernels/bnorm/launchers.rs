//! Each instance of the generic kernels, behind functions that take bytes.

use enq_core::{Element, Queue, Result, View, ViewMut};
use enq_kernel::prelude::*;
use enq_kernel::{VecN, W1, W2, W4, W8, Width};
use enq_kit::ElementType;

use super::apply::{bnorm_input_gradient, bnorm_normalize};
use super::sums::{Partial, bnorm_gradient_sums, bnorm_moments};
use super::tiling::{GROUP, Tiling};
use super::words::{BF16, F16, F32, I8};

pub(super) type Bytes<'a> = View<'a, u8>;
type BytesMut<'a> = ViewMut<'a, u8>;

/// The launchers for one type of element and one length of vector.
#[derive(Clone, Copy)]
#[allow(clippy::type_complexity, reason = "they are the kernels' signatures")]
pub(super) struct Launchers {
    pub(super) len: usize,
    /// Whether a tensor, and a mask, can be read as such vectors.
    pub(super) fits: [fn(Bytes) -> bool; 2],
    /// The plain form, and the full one.
    pub(super) normalize:
        [fn(&Queue, Tiling, f32, View<f32>, [Bytes; 2], [BytesMut; 2]) -> Result<()>; 2],
    /// Those of `normalize`.
    pub(super) kernels: fn() -> [enq_kernel::Kernel; 2],
    pub(super) floats: Option<FloatLaunchers>,
}

#[derive(Clone, Copy)]
#[allow(clippy::type_complexity, reason = "they are the kernels' signatures")]
pub(super) struct FloatLaunchers {
    pub(super) moments: fn(&Queue, Tiling, f32, Bytes, ViewMut<Partial>) -> Result<()>,
    pub(super) gradient_sums:
        fn(&Queue, Tiling, f32, [View<f32>; 2], [Bytes; 3], ViewMut<Partial>) -> Result<()>,
    pub(super) input_gradient:
        fn(&Queue, Tiling, View<f32>, [Bytes; 3], [BytesMut; 2]) -> Result<()>,
    /// Those of the three launchers, in their order.
    pub(super) kernels: fn() -> [enq_kernel::Kernel; 3],
}

impl Launchers {
    /// The launchers for wide vectors, and those for single elements, which fit every tensor.
    pub(super) fn of(ty: ElementType) -> [Self; 2] {
        match ty {
            ElementType::F32 => {
                [Self::float::<u32, W4, W4, 4, F32>(), Self::float::<u32, W1, W1, 1, F32>()]
            }
            ElementType::F16 => {
                [Self::float::<u32, W4, W8, 8, F16>(), Self::float::<u16, W1, W1, 1, F16>()]
            }
            ElementType::Bf16 => {
                [Self::float::<u32, W4, W8, 8, BF16>(), Self::float::<u16, W1, W1, 1, BF16>()]
            }
            // `Data` has only one more type.
            _ => [Self::new::<u32, W2, W8, 8, I8>(), Self::new::<u8, W1, W1, 1, I8>()],
        }
    }

    fn new<U: Int, W: Width, L: Width, const N: usize, const K: u8>() -> Self {
        fn fits<V: Element>(bytes: Bytes) -> bool {
            bytes.into_cast::<V>().is_ok()
        }
        Self {
            len: N,
            fits: [fits::<VecN<U, W>>, fits::<VecN<u8, L>>],
            normalize: [normalize::<U, W, L, N, K, false>, normalize::<U, W, L, N, K, true>],
            kernels: || {
                [
                    bnorm_normalize::kernel::<U, W, L, N, K, false>(),
                    bnorm_normalize::kernel::<U, W, L, N, K, true>(),
                ]
            },
            floats: None,
        }
    }

    fn float<U: Int, W: Width, L: Width, const N: usize, const K: u8>() -> Self {
        let floats = FloatLaunchers {
            moments: |q, t, epsilon, x, mut partials| {
                let x = x.into_cast()?;
                let call = bnorm_moments::<U, W, N, K>(t, epsilon, &x, GROUP * N, &mut partials);
                q.launch(t.range(), call)
            },
            gradient_sums: |q, t, epsilon, [mean, variance], [x, dy, mask], mut partials| {
                let (x, dy, mask) = (&x.into_cast()?, &dy.into_cast()?, &mask.into_cast()?);
                let call = bnorm_gradient_sums::<U, W, L, N, K>(
                    t,
                    epsilon,
                    &mean,
                    &variance,
                    x,
                    dy,
                    mask,
                    GROUP * N,
                    &mut partials,
                );
                q.launch(t.range(), call)
            },
            input_gradient: |q, t, table, [x, dy, mask], [dx, of_addend]| {
                let (x, dy, mask) = (&x.into_cast()?, &dy.into_cast()?, &mask.into_cast()?);
                let (dx, of_addend) = (&mut dx.into_cast()?, &mut of_addend.into_cast()?);
                let table = &table.into_cast()?;
                q.launch(
                    t.range(),
                    bnorm_input_gradient::<U, W, L, N, K>(t, table, x, dy, mask, dx, of_addend),
                )
            },
            kernels: || {
                [
                    bnorm_moments::kernel::<U, W, N, K>(),
                    bnorm_gradient_sums::kernel::<U, W, L, N, K>(),
                    bnorm_input_gradient::kernel::<U, W, L, N, K>(),
                ]
            },
        };
        Self { floats: Some(floats), ..Self::new::<U, W, L, N, K>() }
    }
}

fn normalize<U: Int, W: Width, L: Width, const N: usize, const K: u8, const FULL: bool>(
    q: &Queue,
    t: Tiling,
    slope: f32,
    table: View<f32>,
    [x, addend]: [Bytes; 2],
    [y, mask]: [BytesMut; 2],
) -> Result<()> {
    let (table, x, addend) = (&table.into_cast()?, &x.into_cast()?, &addend.into_cast()?);
    let (y, mask) = (&mut y.into_cast()?, &mut mask.into_cast()?);
    q.launch(t.range(), bnorm_normalize::<U, W, L, N, K, FULL>(t, slope, table, x, addend, y, mask))
}
