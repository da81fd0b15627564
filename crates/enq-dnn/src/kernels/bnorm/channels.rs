//! The kernels with a team for each channel: a work-group, or one work-item. They finish its sums in
//! `f64`, and write its coefficients into a table: a plane for each coefficient, with an entry for each column.
//!
//! An empty view stands for one that was left out.
#![allow(clippy::too_many_arguments, reason = "a kernel's views cannot be put in a struct")]

use enq_kernel::prelude::*;

use super::range::{distance_scale, inverse_scale_of_moments};
use super::sums::Partial;
use super::tiling::{Tiling, column_of};
use super::words::has_full_range;
use crate::bnorm::formulas::{
    Scalars, coefficients, gradient_coefficients, inverse_deviation, is_out_of_range, or_else,
    running, statistics,
};

const CHANNEL_GROUP: usize = 128;
/// One work-item takes a channel if there are at least so many, each with at most so many partials.
const MANY_CHANNELS: u32 = 1024;
const FEW_PARTIALS: u32 = 16;
/// The planes of the table in each pass.
pub(super) const FORWARD_PLANES: usize = 4;
pub(super) const BACKWARD_PLANES: usize = 6;

#[kernel(gpu_only, group_size = CHANNEL_GROUP)]
pub(super) fn bnorm_coefficients(
    g: Group,
    t: Tiling,
    scalars: Scalars,
    kind: u8,
    partials: &[Partial],
    given_mean: &[f32],
    given_variance: &[f32],
    scale: &[f32],
    shift: &[f32],
    saved_mean: Cells<f32>,
    saved_variance: Cells<f32>,
    running_mean: Cells<f32>,
    running_variance: Cells<f32>,
    table: Cells<f32>,
) {
    let (c, member) = channel_and_member(g, t);
    let (mean, variance) = if partials.is_empty() {
        (given_mean[c] as f64, given_variance[c] as f64)
    } else {
        let first = partial(t, partials, c, 0);
        let pivot = first[1] * inverse_scale_of_moments(first);
        let mut sum = 0.0_f64;
        let mut squares = 0.0_f64;
        for i in (member..t.copies * t.slices).step_by(team(t)) {
            let part = partial(t, partials, c, i);
            if part[0] != 0.0 {
                let undo = inverse_scale_of_moments(part) as f64;
                let count = part[0] as f64 * undo;
                let distance = part[1] as f64 * undo - pivot as f64 + part[2] as f64 * undo;
                sum += count * distance;
                squares += count * distance * distance + part[3] as f64 * (undo * undo);
            }
        }
        let (all_sum, all_squares) = (team_sum(g, t, sum), team_sum(g, t, squares));
        statistics(pivot, all_sum, all_squares, scalars)
    };
    if member == 0 && !saved_mean.is_empty() {
        saved_mean[c] = mean as f32;
        saved_variance[c] = variance as f32;
    }
    if member == 0 && !running_mean.is_empty() {
        let new = running((running_mean[c], running_variance[c]), mean, variance, scalars);
        running_mean[c] = new.0;
        running_variance[c] = new.1;
    }
    if member < t.copies {
        let inverse = inverse_deviation(variance, scalars);
        let (gamma, beta) = (or_else(scale, c, 1.0), or_else(shift, c, 0.0));
        let entry = coefficients(mean, inverse, gamma, beta, has_full_range(kind));
        enter::<FORWARD_PLANES>(t, table, c, member, entry);
    }
}

#[kernel(gpu_only, group_size = CHANNEL_GROUP)]
pub(super) fn bnorm_gradient_coefficients(
    g: Group,
    t: Tiling,
    scalars: Scalars,
    kind: u8,
    global: u8,
    partials: &[Partial],
    mean: &[f32],
    variance: &[f32],
    scale: &[f32],
    scale_gradient: Cells<f32>,
    shift_gradient: Cells<f32>,
    table: Cells<f32>,
) {
    let (c, member) = channel_and_member(g, t);
    let mut plain = 0.0_f64;
    let mut weighted = 0.0_f64;
    let mut squares = 0.0_f64;
    if !partials.is_empty() {
        for i in (member..t.copies * t.slices).step_by(team(t)) {
            let part = partial(t, partials, c, i);
            let undo = (1.0 / part[3]) as f64;
            plain += part[0] as f64 * undo;
            weighted += part[1] as f64 * undo;
            squares += part[2] as f64;
        }
    }
    let can_scale = has_full_range(kind);
    let x_scale =
        if can_scale { distance_scale(mean[c], variance[c], scalars.epsilon) } else { 1.0 };
    let undo = (1.0 / x_scale) as f64;
    let measured = team_sum(g, t, squares) * (undo * undo) / scalars.count;
    let measures = can_scale && global == 0 && is_out_of_range(variance[c], scalars);
    let inverse = inverse_deviation(if measures { measured } else { variance[c] as f64 }, scalars);
    let (of_shift, of_scale) = (team_sum(g, t, plain), team_sum(g, t, weighted) * undo * inverse);
    if member == 0 && !scale_gradient.is_empty() {
        scale_gradient[c] = of_scale as f32;
    }
    if member == 0 && !shift_gradient.is_empty() {
        shift_gradient[c] = of_shift as f32;
    }
    let gamma = or_else(scale, c, 1.0);
    let entry =
        gradient_coefficients(mean[c], inverse, gamma, of_shift, of_scale, scalars, can_scale);
    enter::<BACKWARD_PLANES>(t, table, c, member, entry);
}

pub(super) fn channel_range(t: Tiling) -> NdRange {
    NdRange::groups((channels(t) as usize * team(t)).div_ceil(CHANNEL_GROUP), CHANNEL_GROUP)
}

#[device_fn]
fn channels(t: Tiling) -> u32 {
    t.real_columns / t.copies
}

/// The work-items that share a channel.
#[device_fn]
fn team(t: Tiling) -> usize {
    let is_alone = channels(t) >= MANY_CHANNELS && t.copies * t.slices <= FEW_PARTIALS;
    if is_alone { 1 } else { CHANNEL_GROUP }
}

/// A work-item's channel, and its number in the team. One past the last channel gets a number
/// so high that it has nothing to do.
#[device_fn]
fn channel_and_member(g: Group, t: Tiling) -> (usize, u32) {
    if team(t) == 1 {
        let (own, last) = (g.group_id(0) * CHANNEL_GROUP + g.local_id(0), channels(t) as usize - 1);
        (own.min(last), if own > last { FEW_PARTIALS } else { 0 })
    } else {
        (g.group_id(0), g.local_id(0) as u32)
    }
}

#[device_fn]
fn team_sum(g: Group, t: Tiling, value: f64) -> f64 {
    // A collective may not stand behind a condition, and with many channels this one costs little.
    let all = g.reduce(value, Sum);
    if team(t) == 1 { value } else { all }
}

/// One of the `copies × slices` partials of a channel.
#[device_fn]
fn partial(t: Tiling, partials: &[Partial], channel: usize, number: u32) -> Partial {
    let column = column_of(t, channel as u32, number / t.slices);
    partials[column as u64 * t.slices as u64 + (number % t.slices) as u64]
}

#[device_fn]
fn enter<const PLANES: usize>(
    t: Tiling,
    table: Cells<f32>,
    channel: usize,
    member: u32,
    entry: [f32; PLANES],
) {
    for copy in (member..t.copies).step_by(team(t)) {
        let column = column_of(t, channel as u32, copy) as usize;
        #[unroll]
        for plane in 0..PLANES {
            table[plane * (table.len() / PLANES) + column] = entry[plane];
        }
    }
}
