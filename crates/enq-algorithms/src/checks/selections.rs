//! Select, partition and unique; gather and scatter.

use enq_conformance::Target;
use enq_conformance::operators::Checked;
use enq_kernel::prelude::*;

use super::inputs::{Affine, draw, has_failed, holds, lengths, need_kernels, start};
use crate as algorithms;

#[device_fn]
fn is_below(x: u32, limit: u32) -> bool {
    x < limit
}

#[device_fn]
fn has_odd_term(x: Affine) -> bool {
    x.term % 2 == 1
}

fn partitioned<T: Copy>(flags: &[u8], values: &[T]) -> Vec<T> {
    let with = |is_set| values.iter().zip(flags).filter(move |it| (*it.1 != 0) == is_set);
    with(true).chain(with(false)).map(|it| *it.0).collect()
}

pub(super) fn tests(target: &Target) -> Checked {
    need_kernels(target)?;
    let (q, mut rng) = start(target)?;
    let mut count = q.filled(1, 7)?;
    for len in lengths(target)? {
        let values = draw::<u32>(&mut rng, len);
        let x = q.upload(&values)?;
        for limit in [0, rng.u32(..), u32::MAX] {
            let (kept, others): (Vec<_>, Vec<_>) = values.iter().partition(|&&x| x < limit);
            let mut out = q.filled(len, 7)?;
            algorithms::select_with(&q, is_below::function(), limit, &x, &mut out, &mut count)?;
            holds(&q, "the count", &count, &[kept.len()])?;
            holds(&q, "the selection", &out, &[kept, vec![7; others.len()]].concat())?;
        }

        let flags: Vec<u8> = (0..len).map(|_| rng.u8(..3)).collect();
        let mut out = q.zeros(len)?;
        algorithms::partition_flagged(&q, &q.upload(&flags)?, &x, &mut out, &mut count)?;
        holds(
            &q,
            "the count of flags",
            &count,
            &[flags.iter().filter(|&&flag| flag != 0).count()],
        )?;
        holds(&q, "the partition by flags", &out, &partitioned(&flags, &values))?;
    }
    // These are exactly 32 tiles, so the count of all is one entry of the second level.
    let values = draw::<Affine>(&mut rng, 32 * 3 * 256);
    let (kept, others): (Vec<_>, Vec<_>) = values.iter().partition(|x| x.term % 2 == 1);
    let mut out = q.zeros(values.len())?;
    algorithms::partition(&q, has_odd_term::function(), &q.upload(&values)?, &mut out, &mut count)?;
    holds(&q, "the count of structs", &count, &[kept.len()])?;
    holds::<Affine>(&q, "the partition of structs", &out, &[kept, others].concat())?;

    // These are too large to go through local memory.
    let (values, flags) =
        (draw::<[u64; 17]>(&mut rng, 521), Vec::from_iter((0..521).map(|_| rng.u8(..2))));
    let mut out = q.zeros(values.len())?;
    algorithms::partition_flagged(
        &q,
        &q.upload(&flags)?,
        &q.upload(&values)?,
        &mut out,
        &mut count,
    )?;
    holds(&q, "the partition of large elements", &out, &partitioned(&flags, &values))
}

pub(super) fn runs(target: &Target) -> Checked {
    need_kernels(target)?;
    let (q, mut rng) = start(target)?;
    let mut count = q.filled(1, 7)?;
    for len in lengths(target)? {
        let few = [0.0, -0.0, 1.0, f32::NAN];
        let repeats = [1, 1, 3, 5000][rng.usize(..4)];
        let drawn: Vec<_> = (0..len).map(|_| few[rng.usize(..4)]).collect();
        let mut values: Vec<_> = (0..len).map(|i| drawn[i / repeats]).collect();
        let mut out = q.filled(len, 7.0)?;
        algorithms::unique(&q, &q.upload(&values)?, &mut out, &mut count)?;
        values.dedup();
        holds(&q, "the count of runs", &count, &[values.len()])?;
        values.resize(len, 7.0);
        holds(&q, "the first of each run", &out, &values)?;
    }
    Ok(())
}

pub(super) fn indices(target: &Target) -> Checked {
    need_kernels(target)?;
    let (q, mut rng) = start(target)?;
    // In the last, few of the output's elements are named.
    for (len, reach, room) in [(0, 1, 3), (1, 1, 1), (4099, 1009, 1013), (257, 100, 4001)] {
        let (values, mut want) = (draw::<u64>(&mut rng, len), draw::<u64>(&mut rng, room));
        let indices: Vec<_> = (0..len).map(|_| rng.i32(0..reach)).collect();
        let (x, on_device, mut out) = (q.upload(&values)?, q.upload(&indices)?, q.upload(&want)?);
        algorithms::scatter(&q, &x, &on_device, &mut out)?;
        indices.iter().zip(&values).for_each(|(&index, &value)| want[index as usize] = value);
        holds(&q, "the scatter", &out, &want)?;

        let mut back = q.zeros(len)?;
        algorithms::gather(&q, &out, &on_device, &mut back)?;
        holds(&q, "the gather", &back, &Vec::from_iter(indices.iter().map(|&i| want[i as usize])))?;
    }
    let (x, mut out) = (q.upload(&[1_u64, 2])?, q.zeros(3)?);
    algorithms::scatter_distinct(&q, &x, &q.upload(&[2, 0])?, &mut out)?;
    holds(&q, "the scatter of distinct indices", &out, &[2, 0, 1])?;
    algorithms::scatter(&q, &x, &q.upload(&[0, 3])?, &mut out)?;
    has_failed(&q, "the index 3 was out of bounds for `out`")?;
    algorithms::gather(&q, &x, &q.upload(&[-1])?, &mut q.zeros(1)?)?;
    has_failed(&q, "out of bounds for `x`")
}
