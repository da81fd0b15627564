//! Every 16-bit float through the operations that a GPU has packed instructions for, against `half`.

use std::any::type_name;
use std::cmp::Ordering;

use enq_kernel::Kernel;
use enq_kernel::prelude::*;
use fastrand::Rng;

use super::table::Rounded;
use crate::Target;
use crate::check::{Checked, ensure};

cases![packed_operations_give_the_bits_of_f32_and_one_rounding];

pub(super) fn kernels() -> Vec<Kernel> {
    vec![packed::kernel::<f16>(), packed::kernel::<bf16>()]
}

const OPERATIONS: [&str; 12] = [
    "a + b",
    "a - b",
    "a * b",
    "min",
    "max",
    "-a",
    "abs",
    "copysign",
    "mul_add",
    "a * b + c",
    "cast",
    "single lanes",
];

#[kernel]
fn packed<T: Float>(_g: Group, x: &[Vec8<T>; 3], wide: &Vec8<f32>, y: &mut [Vec8<T>; 12]) {
    let [a, b, c] = *x;
    let mut lanes = a;
    for i in 0..8 {
        lanes[i] = (a[i] * b[i] + c[i] - b[i]).max(a[i]).min(c[i]);
    }
    *y = [
        a + b,
        a - b,
        a * b,
        a.min(b),
        a.max(b),
        -a,
        a.abs(),
        a.copysign(b),
        a.mul_add(b, c),
        a * b + c,
        wide.cast::<T>(),
        lanes,
    ];
}

fn expected<T: Rounded<Wide = f32>>([a, b, c]: [f32; 3], wide: f32) -> [f32; 12] {
    let round = |x: f32| T::narrow(x).wide();
    // A NaN loses, and -0 is less than +0.
    let pick = |a: f32, b: f32, wanted| {
        if b.is_nan() || !a.is_nan() && a.total_cmp(&b) == wanted { a } else { b }
    };
    let unfused = round(round(a * b) + c);
    [
        a + b,
        a - b,
        a * b,
        pick(a, b, Ordering::Less),
        pick(a, b, Ordering::Greater),
        -a,
        a.abs(),
        a.copysign(b),
        a.mul_add(b, c),
        unfused,
        wide,
        pick(pick(round(unfused - b), a, Ordering::Greater), c, Ordering::Less),
    ]
    .map(round)
}

/// Each value meets its negation, its neighbour, an edge value and a random one. The third operand is
/// often tiny, which decides a product that lies halfway, unless that is rounded to `f32` first.
fn inputs<T: Rounded<Wide = f32>>() -> Vec<([T; 3], f32)> {
    let (edges, mut rng) = (T::edges(), Rng::with_seed(2));
    // No device promises what `min` does with a signalling NaN.
    let of = |bits: u16| T::narrow(bytemuck::cast::<u16, T>(bits).wide());
    let mut inputs = Vec::new();
    for round in 0..4 {
        for bits in 0..=u16::MAX {
            let (a, next) = (of(bits), of(bits.wrapping_add(1)));
            let b = [of(bits ^ 0x8000), next, edges[rng.usize(..edges.len())], of(rng.u16(..))];
            let c = of(if rng.bool() { rng.u16(..) } else { rng.u16(..) & 0x8001 });
            // The midpoint of two neighbours, and the floats on either side of it.
            let middle = ((f64::from(a.wide()) + f64::from(next.wide())) / 2.0) as f32;
            let wide = [middle, middle.next_up(), middle.next_down(), f32::from_bits(rng.u32(..))];
            inputs.push(([a, b[round], c], wide[round]));
        }
    }
    inputs
}

fn check<T: Float + Rounded<Wide = f32>>(target: &Target) -> Checked {
    let (q, inputs) = (target.queue()?, inputs::<T>());
    let (groups, _) = inputs.as_chunks::<8>();
    let operands =
        |own: &[([T; 3], f32); 8]| [0, 1, 2].map(|k| Vec8::from_array(own.map(|x| x.0[k])));
    let x = q.upload(&groups.iter().map(operands).collect::<Vec<_>>())?;
    let wide: Vec<_> = groups.iter().map(|own| Vec8::from_array(own.map(|x| x.1))).collect();
    let (wide, mut y) = (q.upload(&wide)?, q.zeros(groups.len())?);
    q.launch(super::over(groups.len()), packed::<T>(&x, &wide, &mut y))?;
    let y = q.download(&y)?.wait()?;
    for (index, &(operands, wide)) in inputs.iter().enumerate() {
        let expected = expected::<T>(operands.map(T::wide), wide);
        for ((name, got), expected) in OPERATIONS.iter().zip(&y[index / 8]).zip(expected) {
            let got = got[index % 8].wide();
            ensure!(
                got.to_bits() == expected.to_bits() || got.is_nan() && expected.is_nan(),
                "`{name}` of {operands:?} and {wide:e} in {} is {got:e}, not {expected:e}",
                type_name::<T>()
            );
        }
    }
    Ok(())
}

fn packed_operations_give_the_bits_of_f32_and_one_rounding(target: &Target) -> Checked {
    check::<f16>(target).and_then(|()| check::<bf16>(target))
}
