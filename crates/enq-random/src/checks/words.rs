//! The results that are the same on every device, against a Philox that shares no code with the crate's.

use enq_conformance::operators::{Checked, ensure, with_huge};
use enq_conformance::{Target, is_large, skip};
use enq_core::prelude::*;
use enq_kernel::prelude::*;

use crate::{self as random, Generator, Streams, philox};

const SEED: u64 = 0x0123_4567_89AB_CDEF;
const STREAM: u64 = 0xFEDC_BA98_7654_3210;
/// A fill of this length takes the kernels and the launches of large ones, on any GPU.
pub(super) const LARGE: usize = 600_001;

fn plain_philox(mut x: [u32; 4], mut key: [u32; 2]) -> [u32; 4] {
    for _ in 0..10 {
        let products = [u64::from(x[0]) * 0xD2511F53, u64::from(x[2]) * 0xCD9E8D57];
        let [high, low] = [32, 0].map(|shift| products.map(|product| (product >> shift) as u32));
        x = [high[1] ^ x[1] ^ key[0], low[1], high[0] ^ x[3] ^ key[1], low[0]];
        key = [key[0].wrapping_add(0x9E3779B9), key[1].wrapping_add(0xBB67AE85)];
    }
    x
}

/// A word of a stream, as the manual defines it.
fn word(seed: u64, stream: u64, position: u64) -> u32 {
    let halves = |value: u64| [value as u32, (value >> 32) as u32];
    let ([a, b], [c, d]) = (halves(position / 4), halves(stream));
    plain_philox([a, b, c, d], halves(seed))[position as usize % 4]
}

fn at(position: u64) -> Generator {
    let mut rng = Generator::new(SEED).with_stream(STREAM);
    rng.skip(position);
    rng
}

#[kernel]
fn answer(question: &[u32; 6], block: &mut [u32; 4]) {
    let [a, b, c, d, low, high] = *question;
    *block = philox([a, b, c, d], [low, high]);
}

/// Random123's vectors. A line has the generator, its rounds, the counter, the key and the result.
pub(super) fn known_answers(target: &Target) -> Checked {
    let data = std::env::var_os("ENQ_TEST_DATA").map(std::path::PathBuf::from);
    let text = data.and_then(|data| std::fs::read_to_string(data.join("philox/kat_vectors")).ok());
    let text = text.ok_or_else(|| skip("no data: ENQ_TEST_DATA has no philox/kat_vectors"))?;
    let (q, mut count) = (target.queue()?, 0);
    for line in text.lines().filter_map(|line| line.strip_prefix("philox4x32 10 ")) {
        let numbers = line.split_whitespace().map(|number| u32::from_str_radix(number, 16));
        let [a, b, c, d, low, high, ref want @ ..] = numbers.collect::<Result<Vec<_>, _>>()?[..]
        else {
            return Err(format!("{line:?} is too short").into());
        };
        let (counter, key) = ([a, b, c, d], [low, high]);
        let mut got = vec![philox(counter, key), plain_philox(counter, key)];
        if q.device().info().launch_limits.is_some() {
            let mut block = q.zeros(1)?;
            q.launch(1, answer(&q.upload(&[[a, b, c, d, low, high]])?, &mut block))?;
            got.extend(q.download(&block)?.wait()?);
        }
        ensure!(got.iter().all(|got| got == want), "{line} gave {got:08x?}");
        count += 1;
    }
    ensure!(count >= 3, "the file has only {count} vectors of Philox4x32-10");
    Ok(())
}

/// Every word of a block, a carry into the counter's second word, and memory at any alignment.
pub(super) fn fills(target: &Target) -> Checked {
    let (q, carry) = (target.queue()?, (4 << 32) - 8);
    let mut trials = vec![
        (0, 0, 0),
        (0, 1, 0),
        (1, 2, 1),
        (2, 1031, 0),
        (carry + 3, 67, 3),
        (u64::MAX - 11, 5, 0),
    ];
    let large = if q.device().has_host_memory() { 40_001 } else { LARGE };
    trials.extend([(carry, large, 0), (carry + 1, large, 0), (1, large, 1)]);
    for (position, len, offset) in trials {
        let what = format!("{len} elements at word {position} and offset {offset}");
        // Of a long fill, both ends and a sample are compared.
        let places = || (0..len).filter(|&index| index < 40 || len - index < 40 || index % 97 == 0);
        let single = |index: usize| word(SEED, STREAM, position + index as u64);
        let double = |index: usize| {
            let first = position.next_multiple_of(2) + 2 * index as u64;
            u64::from(word(SEED, STREAM, first)) | u64::from(word(SEED, STREAM, first + 1)) << 32
        };
        macro_rules! check {
            ($fill:ident($($parameter:expr),*), $guard:expr, $want:expr) => {{
                let (mut rng, mut x) = (at(position), q.filled(offset + len + 1, $guard)?);
                random::$fill(&q, &mut rng, $($parameter,)* &mut x.slice_mut(offset..offset + len)?)?;
                let (got, name) = (q.download(&x)?.wait()?, stringify!($fill));
                let wrong = places().find(|&index| got[offset + index] != $want(index));
                ensure!(wrong.is_none(), "{name} of {what}: element {wrong:?} is wrong");
                let mut around = got[..offset].iter().chain(got.last());
                ensure!(around.all(|got| *got == $guard), "{name} of {what} wrote outside its view");
                rng
            }};
        }
        let mut after = check!(bits(), 7_u32, single);
        ensure!(after.next_u32() == single(len), "the generator does not follow {what}");
        let unit = |index| (single(index) >> 8) as f32 / (1 << 24) as f32;
        check!(uniform(-3.0, 4.5), 7.0_f32, |index| f32::mul_add(unit(index), 7.5, -3.0));
        check!(uniform(0.0, 1.0), 7.0_f64, |index| (double(index) >> 11) as f64
            / (1_u64 << 53) as f64);
        // Of all words, this range rejects one in 2³⁰.
        check!(integers(-3..3), 7_i8, |index| ((u64::from(single(index)) * 6) >> 32) as i8 - 3);
    }
    Ok(())
}

#[kernel]
fn draw(item: Item, streams: Streams, drawn: &mut [u64; 5]) {
    let mut rng = streams.get(item.global_index());
    *drawn = some_draws(&mut rng);
}

#[device_fn]
fn some_draws(rng: &mut Generator) -> [u64; 5] {
    let (first, pair) = (rng.next_u32() as u64, rng.next_u64());
    rng.skip(5);
    let (single, double) = (rng.uniform::<f32>() * 16_777_216.0, rng.uniform::<f64>());
    [first, pair, single as u64, double.to_bits(), rng.integer(10_u64, 1_u64 << 40)]
}

pub(super) fn kernels(target: &Target) -> Checked {
    let want = |seed: u64, stream: u64| {
        let single = |position| u64::from(word(seed, stream, position));
        let double = |position| single(position) | single(position + 1) << 32;
        let unit = (double(10) >> 11) as f64 / (1_u64 << 53) as f64;
        let integer = 10 + ((u128::from(double(12)) * ((1 << 40) - 10)) >> 64) as u64;
        [single(0), double(2), single(9) >> 8, unit.to_bits(), integer]
    };
    ensure!(some_draws(&mut at(0)) == want(SEED, STREAM), "the host's draws are wrong");
    if target.device().info().launch_limits.is_none() {
        return Ok(());
    }
    let (q, mut rng) = (target.queue()?, at(3));
    let mut drawn = q.zeros(100)?;
    q.launch(33, draw(rng.streams(33), &mut drawn.slice_mut(..33)?))?;
    q.launch(67, draw(rng.streams(67), &mut drawn.slice_mut(33..)?))?;
    let [low, high, ..] = plain_philox(
        [0, 3 << 30, STREAM as u32, (STREAM >> 32) as u32],
        [SEED as u32, (SEED >> 32) as u32],
    );
    for (got, stream) in q.download(&drawn)?.wait()?.into_iter().zip(3..) {
        ensure!(
            got == want(u64::from(low) | u64::from(high) << 32, stream),
            "stream {stream} is wrong"
        );
    }
    Ok(())
}

pub(super) fn past_32_bits(target: &Target) -> Checked {
    const LEN: usize = (1 << 32) + 1024;
    let info = target.device().info();
    if info.architecture == "fake" || info.host_memory && cfg!(debug_assertions) && !is_large()? {
        return Err(skip(
            "it draws 2³² numbers, so it needs a GPU, a release build or ENQ_CHECK_LARGE=1",
        ));
    }
    let case = |q: &Queue, x: &mut Buffer<f32>| -> Checked {
        let mut x = x.cast_mut::<u8>()?;
        random::bits(q, &mut at(0), &mut x)?;
        for start in [0, (1 << 31) - 8, (1 << 32) - 8, LEN - 16] {
            let got = q.download(&x.slice(start..start + 16)?)?.wait()?;
            let want = (start..start + 16).map(|index| word(SEED, STREAM, index as u64) as u8);
            ensure!(want.eq(got), "the elements from {start} on are wrong");
        }
        Ok(())
    };
    // SAFETY: the case fills the buffer first.
    unsafe { with_huge(target, LEN / 4, case) }
}
