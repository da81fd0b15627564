//! The sums over each channel, in `f64` and in a fixed order.

use enq_core::Result;
use enq_kit::host::fallible;
use enq_kit::host::vectorized;

use super::lines::{Line, each_task};
use super::tensor::Input;
use crate::bnorm::geometry::Geometry;

/// What multiplies the distances of `x` from its centres.
#[derive(Clone, Copy)]
pub(super) enum Weight<'a> {
    Distance,
    /// With its mask.
    Gradient(Input<'a>, Option<&'a [u8]>),
}

/// For each channel, `Σ weight` and `Σ weight·(x − centre)`.
pub(super) fn sums(
    geometry: Geometry,
    x: Input,
    centres: &[f32],
    weight: Weight,
) -> Result<Vec<[f64; 2]>> {
    let partials = each_task(geometry, &|task| {
        let pattern = task.pattern()?;
        let centres = pattern.spread(centres, |&centre| f64::from(centre))?;
        let (narrow, wide) =
            (|| fallible::zeros::<f32>(task.len), || fallible::zeros::<f64>(task.len));
        let mut buffers = [narrow()?, narrow()?, narrow()?, narrow()?];
        let [mut plain, mut weighted, mut distances] = [wide()?, wide()?, wide()?];
        let mut lines = fallible::collect(task.lines())?;
        lines.sort_by_key(|line| line.range.len());
        let is_plain = matches!(weight, Weight::Distance) && !geometry.is_padded();
        vectorized(
            #[inline(always)]
            || {
                let mut ahead = lines.iter().skip(4);
                for group in lines.chunks(4) {
                    ahead.by_ref().take(4).for_each(|later| x.prefetch(later));
                    let [buffer, second, weights, fourth] = &mut buffers;
                    if let [a, b, c, d] = group
                        && is_plain
                        && a.range.len() == d.range.len()
                    {
                        let lines = [
                            x.read(a, buffer),
                            x.read(b, second),
                            x.read(c, weights),
                            x.read(d, fourth),
                        ];
                        add_four(lines, &centres, &mut plain, &mut weighted);
                        continue;
                    }
                    for line in group {
                        let x = x.read(line, buffer);
                        let distances = &mut distances[..x.len()];
                        for ((distance, x), centre) in distances.iter_mut().zip(x).zip(&centres) {
                            *distance = f64::from(*x) - centre;
                        }
                        pattern.clear_padding(line, distances);
                        match weight {
                            Weight::Distance => {
                                add_one(distances, distances, &mut plain, &mut weighted)
                            }
                            Weight::Gradient(dy, mask) => {
                                let weights = masked(dy.read(line, buffer), mask, line, weights);
                                pattern.clear_padding(line, weights);
                                add_one(weights, distances, &mut plain, &mut weighted);
                            }
                        }
                    }
                }
            },
        );
        let channels = task.channels();
        let mut sums = fallible::zeros::<[f64; 2]>(channels.len())?;
        let totals = pattern.totals(&plain).zip(pattern.totals(&weighted));
        sums.iter_mut().zip(totals).for_each(|(sum, total)| *sum = total.into());
        Ok((channels, sums))
    })?;
    let mut totals = fallible::zeros::<[f64; 2]>(geometry.channels)?;
    for (channels, sums) in partials {
        for (total, sum) in totals[channels].iter_mut().zip(sums) {
            *total = [total[0] + sum[0], total[1] + sum[1]];
        }
    }
    Ok(totals)
}

#[inline(always)]
fn add_one<W: Copy + Into<f64>>(
    weights: &[W],
    distances: &[f64],
    plain: &mut [f64],
    weighted: &mut [f64],
) {
    let sums = plain.iter_mut().zip(weighted);
    for ((plain, weighted), (&weight, &distance)) in sums.zip(weights.iter().zip(distances)) {
        *plain += weight.into();
        *weighted += weight.into() * distance;
    }
}

/// The common case in one loop, which stores the sums a quarter as often.
#[inline(always)]
fn add_four([a, b, c, d]: [&[f32]; 4], centres: &[f64], plain: &mut [f64], weighted: &mut [f64]) {
    let len = a.len();
    let (b, c, d, centres) = (&b[..len], &c[..len], &d[..len], &centres[..len]);
    let (plain, weighted) = (&mut plain[..len], &mut weighted[..len]);
    for i in 0..len {
        let (a, b) = (f64::from(a[i]) - centres[i], f64::from(b[i]) - centres[i]);
        let (c, d) = (f64::from(c[i]) - centres[i], f64::from(d[i]) - centres[i]);
        plain[i] += (a + b) + (c + d);
        weighted[i] += (a * a + b * b) + (c * c + d * d);
    }
}

/// A line of `dy`, with zeros wherever the mask has them.
#[inline(always)]
pub(super) fn masked<'r>(
    dy: &[f32],
    mask: Option<&[u8]>,
    line: &Line,
    buffer: &'r mut [f32],
) -> &'r mut [f32] {
    let passed = &mut buffer[..dy.len()];
    passed.copy_from_slice(dy);
    if let Some(mask) = mask {
        for (passed, &kept) in passed.iter_mut().zip(&mask[line.range.clone()]) {
            *passed = if kept != 0 { *passed } else { 0.0 };
        }
    }
    passed
}
