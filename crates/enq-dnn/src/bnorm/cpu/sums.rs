//! The sums over each channel, in `f64` and in a fixed order.

use enq_kernel::__private::widest;

use super::lines::{Line, each_task};
use super::tensor::Input;
use crate::bnorm::geometry::Geometry;

/// What multiplies the distances of `x` from its centres.
#[derive(Clone, Copy)]
pub(super) enum Weight<'a> {
    Themselves,
    /// With its mask.
    Gradient(Input<'a>, Option<&'a [u8]>),
}

/// For each channel, `Σ weight` and `Σ weight·(x − centre)`.
pub(super) fn sums(geometry: Geometry, x: Input, centres: &[f32], weight: Weight) -> Vec<[f64; 2]> {
    let partials = each_task(geometry, &|task| {
        let pattern = task.pattern();
        let centres = pattern.spread(centres, |&centre| centre);
        let [mut room, mut distances, mut weights] = [(); 3].map(|()| vec![0.0; task.len]);
        let [mut plain, mut weighted] = [(); 2].map(|()| vec![0.0_f64; task.len]);
        widest(
            #[inline(always)]
            || {
                for line in task.lines() {
                    let x = x.read(&line, &mut room);
                    let sums = plain.iter_mut().zip(&mut weighted);
                    // One loop, so that the arithmetic hides behind the loads.
                    if matches!(weight, Weight::Themselves) && !geometry.is_padded() {
                        for (sums, (x, centre)) in sums.zip(x.iter().zip(&centres)) {
                            add(sums, x - centre, x - centre);
                        }
                        continue;
                    }
                    let distances = &mut distances[..x.len()];
                    for ((distance, x), centre) in distances.iter_mut().zip(x).zip(&centres) {
                        *distance = x - centre;
                    }
                    pattern.clear_padding(&line, distances);
                    let weights = match weight {
                        Weight::Themselves => &*distances,
                        Weight::Gradient(dy, mask) => {
                            let weights =
                                masked(dy.read(&line, &mut room), mask, &line, &mut weights);
                            pattern.clear_padding(&line, weights);
                            weights
                        }
                    };
                    for (sums, (&weight, &distance)) in sums.zip(weights.iter().zip(&*distances)) {
                        add(sums, weight, distance);
                    }
                }
            },
        );
        let channels = task.channels();
        let mut sums = vec![[0.0; 2]; channels.len()];
        for (at, channel) in pattern.channels.iter().enumerate() {
            if let Some(sum) = sums.get_mut(channel - channels.start) {
                *sum = [sum[0] + plain[at], sum[1] + weighted[at]];
            }
        }
        (channels, sums)
    });
    let mut totals = vec![[0.0; 2]; geometry.channels];
    for (channels, sums) in partials {
        for (total, sum) in totals[channels].iter_mut().zip(sums) {
            *total = [total[0] + sum[0], total[1] + sum[1]];
        }
    }
    totals
}

#[inline(always)]
fn add((plain, weighted): (&mut f64, &mut f64), weight: f32, distance: f32) {
    *plain += f64::from(weight);
    *weighted += f64::from(weight) * f64::from(distance);
}

/// A line of `dy`, with zeros wherever the mask has them.
#[inline(always)]
pub(super) fn masked<'r>(
    dy: &[f32],
    mask: Option<&[u8]>,
    line: &Line,
    room: &'r mut [f32],
) -> &'r mut [f32] {
    let passed = &mut room[..dy.len()];
    passed.copy_from_slice(dy);
    if let Some(mask) = mask {
        for (passed, &kept) in passed.iter_mut().zip(&mask[line.range.clone()]) {
            *passed = if kept != 0 { *passed } else { 0.0 };
        }
    }
    passed
}
