//! The rows of `enq::algorithms`, against CUB.

mod windows;

use std::rc::Rc;

use anyhow::Result;
use enq::Element;
use enq::algorithms::Order;
use enq::prelude::*;
use rayon::prelude::*;

use self::windows::{on_outputs, windows};
use super::{Bench, MICROS, Row};
use crate::contender::{Runtime, on_array};
use crate::harness::Contest;
use crate::raw::Cub;
use crate::{check, random};

const CALLS: u32 = 10;
const LEN: usize = 1 << 27;
const SORTED_LEN: usize = 1 << 26;

/// enq's side of a row.
type Call<Inputs, Outputs> = fn(&Queue, &Inputs, &mut Outputs) -> enq::Result<()>;

pub(super) fn rows() -> Vec<Row> {
    let row = |name, against, set_up: fn(&Bench) -> Result<Contest>| {
        Row::cuda(name, MICROS, against, set_up).unless(Cub::lacks)
    };
    vec![
        row("algorithms/sum", "CUB's DeviceReduce::Sum", sum),
        row("algorithms/argmax", "CUB's DeviceReduce::ArgMax", argmax),
        row("algorithms/histogram", "CUB's HistogramEven", histogram),
        row("algorithms/histogram-u8", "CUB's HistogramEven", histogram_of_bytes),
        row("algorithms/scan", "CUB's InclusiveSum", scan),
        row("algorithms/select", "CUB's DeviceSelect::If", select),
        row("algorithms/sort-keys", "CUB's DeviceRadixSort::SortKeys", sort_keys),
        row("algorithms/sort-pairs", "CUB's DeviceRadixSort::SortPairs", sort_pairs),
    ]
}

/// A row whose output is short. `function` is CUB's, and may use a second output of one element.
fn short_output<T: Element, U: Element>(
    bench: &Bench,
    (x, outputs): (&[T], usize),
    function: &str,
    call: Call<Buffer<T>, Buffer<U>>,
    check: impl Fn(&[U]) -> Result<()> + 'static,
) -> Result<Contest> {
    let (q, stream, zeros) =
        (bench.queue()?, bench.stream()?, Rc::from(vec![U::zeroed(); outputs]));
    let on_queue = q.upload(x)?;
    let enq = on_array(&q, &zeros, move |q, out| Ok(call(q, &on_queue, out)?))?;
    let (cub, x) = (Cub::open(&stream, function, x.len())?, stream.upload(x)?);
    let second = stream.allocate::<T>(1)?;
    let raw = on_array(&stream, &zeros, move |_, out| {
        // SAFETY: these are the function's arrays.
        unsafe {
            cub.run_pairs([x.ptr().cast_const().cast(); 2], [out.ptr().cast(), second.ptr().cast()])
        }
    })?;
    Ok(Contest::new(CALLS, enq, raw, move |got| check(&got.array)))
}

fn sum(bench: &Bench) -> Result<Contest> {
    // The terms are positive, so that a relative tolerance means something.
    let x: Vec<_> = random::f32s("x", LEN).par_iter().map(|x| x.abs()).collect();
    let want = x.par_iter().map(|&x| f64::from(x)).sum();
    let check = move |got: &[f32]| check::close(got, &[want], 1e-5);
    short_output(bench, (&x, 1), "sum_f32", algorithms::sum, check)
}

fn argmax(bench: &Bench) -> Result<Contest> {
    let x = random::f32s("x", LEN);
    let greatest = x.par_iter().copied().reduce(|| f32::MIN, f32::max);
    let want = Vec::from_iter(x.par_iter().position_first(|&x| x == greatest));
    let check = move |got: &[usize]| check::equal(got, &want);
    short_output(bench, (&x, 1), "argmax_f32", algorithms::argmax, check)
}

fn histogram(bench: &Bench) -> Result<Contest> {
    let x = random::f32s("x", LEN);
    let want = count(x.iter().map(|&x| ((f64::from(x) + 1.0) * 128.0) as usize));
    let call = |q: &_, x: &_, out: &mut _| algorithms::histogram(q, x, -1.0..1.0, out);
    short_output(bench, (&x, 256), "histogram_f32", call, move |got| check::equal(got, &want))
}

fn histogram_of_bytes(bench: &Bench) -> Result<Contest> {
    let words = random::u32s("x", LEN / 4);
    let x: &[u8] = enq::bytemuck::cast_slice(&words);
    let want = count(x.iter().map(|&x| x.into()));
    let call = |q: &_, x: &_, out: &mut _| algorithms::histogram(q, x, 0..=255, out);
    short_output(bench, (x, 256), "histogram_u8", call, move |got| check::equal(got, &want))
}

fn count(bins: impl Iterator<Item = usize>) -> [u32; 256] {
    let mut want = [0_u32; 256];
    bins.for_each(|bin| want[bin] += 1);
    want
}

/// A row with up to two inputs and two outputs of `u32`. Each output starts as zeros, and has the length
/// and the values of one of `want`.
fn long_output(
    bench: &Bench,
    inputs: [&[u32]; 2],
    want: [&[u32]; 2],
    function: &str,
    call: Call<[Buffer<u32>; 2], [Buffer<u32>; 2]>,
) -> Result<Contest> {
    let (q, stream, lens) = (bench.queue()?, bench.stream()?, want.map(<[u32]>::len));
    let on_queue = [q.upload(inputs[0])?, q.upload(inputs[1])?];
    let enq = on_outputs(&q, lens, move |q, out| Ok(call(q, &on_queue, out)?))?;
    let cub = Cub::open(&stream, function, inputs[0].len())?;
    let x = [stream.upload(inputs[0])?, stream.upload(inputs[1])?];
    let raw = on_outputs(&stream, lens, move |_, out| {
        let inputs = x.each_ref().map(|x| x.ptr().cast_const().cast());
        // SAFETY: these are the function's arrays.
        unsafe { cub.run_pairs(inputs, out.each_ref().map(|out| out.ptr().cast())) }
    })?;
    let parts = want.iter().flat_map(|want| windows(want.len()).map(|part| &want[part]));
    let want: Vec<_> = parts.flatten().copied().collect();
    Ok(Contest::new(CALLS, enq, raw, move |got| check::equal(got, &want)))
}

fn scan(bench: &Bench) -> Result<Contest> {
    let x = random::u32s("x", LEN);
    let want = crate::examples::scan::in_turn(&x);
    long_output(bench, [&x, &[]], [&want, &[]], "inclusive_sum_u32", |q, [x, _], [out, _]| {
        algorithms::inclusive_sum(q, x, out)
    })
}

#[device_fn]
fn is_even(x: u32) -> bool {
    x % 2 == 0
}

fn select(bench: &Bench) -> Result<Contest> {
    let x = random::u32s("x", LEN);
    let mut want: Vec<_> = x.par_iter().copied().filter(|x| x.is_multiple_of(2)).collect();
    let count = [want.len() as u32, 0];
    want.resize(LEN, 0);
    long_output(bench, [&x, &[]], [&want, &count], "select_even_u32", |q, [x, _], [out, count]| {
        algorithms::select(q, is_even::function(), x, out, &mut count.cast_mut()?)
    })
}

fn sort_keys(bench: &Bench) -> Result<Contest> {
    let keys = random::u32s("keys", SORTED_LEN);
    let mut want = keys.to_vec();
    want.par_sort_unstable();
    long_output(bench, [&keys, &[]], [&want, &[]], "sort_keys_u32", |q, [keys, _], [out, _]| {
        algorithms::sort(q, Order::Ascending, keys, out)
    })
}

fn sort_pairs(bench: &Bench) -> Result<Contest> {
    let (keys, values) = (random::u32s("keys", SORTED_LEN), random::u32s("values", SORTED_LEN));
    let mut pairs: Vec<_> = keys.par_iter().copied().zip(values.par_iter().copied()).collect();
    pairs.par_sort_by_key(|pair| pair.0);
    let want: (Vec<_>, Vec<_>) = pairs.into_par_iter().unzip();
    long_output(
        bench,
        [&keys, &values],
        [&want.0, &want.1],
        "sort_pairs_u32",
        |q, x, [keys, values]| {
            algorithms::sort_pairs(q, Order::Ascending, &x[0], &x[1], keys, values)
        },
    )
}
