//! enq's side of the reductions, scans, sorts and their kin.

use anyhow::{Result, bail};
use enq::algorithms::{self as alg, Key, Order};
use enq::prelude::*;

use super::arguments::{Arguments, Outcome};
use super::plain::Plain;
use super::routines::Entry;

pub(super) fn entry(name: &str, element: &str) -> Option<Entry> {
    match (name.strip_prefix("algorithms/")?, element) {
        ("bincount", _) => {
            Some(|a| alg::bincount::<i32, u32>(a.q, &a.view()?, &mut a.view()?)?.finish(a))
        }
        (name, "f32") => of_numbers::<f32>(name).or(of_floats::<f32>(name)),
        (name, "f64") => of_numbers::<f64>(name).or(of_floats::<f64>(name)),
        (name, "i32") => of_numbers::<i32>(name),
        _ => None,
    }
}

#[device_fn]
fn square<T: Real>(x: T) -> T {
    x * x
}

#[device_fn]
fn is_positive<T: Real>(x: T) -> bool {
    x > T::ZERO
}

fn order(a: &mut Arguments) -> Result<Order> {
    Ok(if a.plain()? { Order::Descending } else { Order::Ascending })
}

/// Calls the function that the next argument names.
macro_rules! named {
    ($a:ident $arguments:tt: $($name:literal => $function:expr),*) => {
        match $a.plain::<String>()?.as_str() {
            $($name => $function $arguments?.finish($a),)*
            other => bail!("the sweep has no function {other}"),
        }
    };
}

fn of_numbers<T: Real + Key + alg::KernelElement>(name: &str) -> Option<Entry> {
    Some(match name {
        "reduce" => |a| {
            let squares = |q, x: &_, y: &mut _| {
                alg::map_reduce::<Sum, T, T>(q, square::function::<T>(), x, y)
            };
            named!(a (a.q, &a.view::<T>()?, &mut a.view()?):
                "sum" => alg::sum, "min" => alg::min, "max" => alg::max, "argmin" => alg::argmin,
                "argmax" => alg::argmax, "reduce" => alg::reduce::<Max, T>, "map_reduce" => squares)
        },
        "axes" => |a| {
            let (function, x) = (a.plain::<String>()?, a.tensor::<T>()?);
            let x = alg::Tensor::from_view(x.storage(), x.layout())?;
            let axes = a.plain::<Vec<usize>>()?;
            match function.as_str() {
                "sum" => alg::sum_axes(a.q, &x, &axes, &mut a.view()?)?,
                "min" => alg::min_axes(a.q, &x, &axes, &mut a.view()?)?,
                "max" => alg::max_axes(a.q, &x, &axes, &mut a.view()?)?,
                "argmin" => alg::argmin_axis(a.q, &x, axes[0], &mut a.view()?)?,
                _ => alg::argmax_axis(a.q, &x, axes[0], &mut a.view()?)?,
            }
            a.stop()
        },
        "scan" => |a| {
            let (function, mut x) = (a.plain::<String>()?, a.view::<T>()?);
            match function.as_str() {
                "inclusive_sum" => alg::inclusive_sum(a.q, &x, &mut a.view()?)?,
                "exclusive_sum" => alg::exclusive_sum(a.q, &x, &mut a.view()?)?,
                "inclusive_in_place" => alg::inclusive_scan_in_place::<Sum, T>(a.q, &mut x)?,
                _ => alg::exclusive_scan_in_place::<Sum, T>(a.q, &mut x)?,
            }
            a.stop()
        },
        "sort" => |a| match (a.plain()?, order(a)?, a.view::<T>()?) {
            (true, order, mut keys) => alg::sort_in_place(a.q, order, &mut keys)?.finish(a),
            (false, order, keys) => alg::sort(a.q, order, &keys, &mut a.view()?)?.finish(a),
        },
        "sort_pairs" => |a| {
            let (is_in_place, order) = (a.plain()?, order(a)?);
            let (mut keys, mut values) = (a.view::<T>()?, a.view::<i32>()?);
            match is_in_place {
                true => alg::sort_pairs_in_place(a.q, order, &mut keys, &mut values)?,
                false => {
                    alg::sort_pairs(a.q, order, &keys, &values, &mut a.view()?, &mut a.view()?)?
                }
            }
            a.stop()
        },
        "argsort" => {
            |a| alg::argsort::<T, i32>(a.q, order(a)?, &a.view()?, &mut a.view()?)?.finish(a)
        }
        "select" => |a| select::<T>(a, false),
        "partition" => |a| select::<T>(a, true),
        "unique" => {
            |a| alg::unique::<T>(a.q, &a.view()?, &mut a.view()?, &mut a.view()?)?.finish(a)
        }
        "gather" => {
            |a| alg::gather::<T, i32>(a.q, &a.view()?, &a.view()?, &mut a.view()?)?.finish(a)
        }
        "scatter" => {
            |a| alg::scatter::<T, i64>(a.q, &a.view()?, &a.view()?, &mut a.view()?)?.finish(a)
        }
        "scatter_distinct" => |a| {
            alg::scatter_distinct::<T, i64>(a.q, &a.view()?, &a.view()?, &mut a.view()?)?.finish(a)
        },
        _ => return None,
    })
}

fn select<T: Real + alg::KernelElement>(a: &mut Arguments, keeps_all: bool) -> Result<()> {
    let flags = if a.plain()? { Some(a.view::<u8>()?) } else { None };
    let (q, keep, x) = (a.q, is_positive::function::<T>(), &a.view::<T>()?);
    let (out, count) = (&mut a.view()?, &mut a.view()?);
    match (flags, keeps_all) {
        (Some(flags), false) => alg::select_flagged(q, &flags, x, out, count)?,
        (Some(flags), true) => alg::partition_flagged(q, &flags, x, out, count)?,
        (None, false) => alg::select(q, keep, x, out, count)?,
        (None, true) => alg::partition(q, keep, x, out, count)?,
    }
    a.stop()
}

fn of_floats<T: Real + Key + alg::KernelElement + Plain>(name: &str) -> Option<Entry> {
    Some(match name {
        "segments" => |a| {
            named!(a (a.q, &a.view::<T>()?, &a.view::<i32>()?, &mut a.view()?):
                "sum" => alg::sum_segments, "min" => alg::min_segments, "max" => alg::max_segments,
                "argmin" => alg::argmin_segments, "argmax" => alg::argmax_segments)
        },
        "histogram" => |a| {
            let range = a.plain::<T>()?..a.plain()?;
            alg::histogram::<T, u32>(a.q, &a.view()?, range, &mut a.view()?)?.finish(a)
        },
        "histogram_edges" => |a| {
            alg::histogram_edges::<T, u32>(a.q, &a.view()?, &a.view()?, &mut a.view()?)?.finish(a)
        },
        _ => return None,
    })
}
