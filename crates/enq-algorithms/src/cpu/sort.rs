//! Sorts on the host, by rayon's, on the keys' codes.

use enq_core::view::{RawView, RawViewMut};
use enq_core::{Result, Value};
use enq_kernel::prelude::*;
use enq_kit::host::{fallible, inlined};
use rayon::prelude::*;

use super::{CHUNK, enqueue, for_each};
use crate::bins::cast;
use crate::key::{Coding, decode, encode};
use crate::routines::sort::{Column, Sort};

/// Up to this many keys are sorted on one thread.
const SEQUENTIAL: usize = 1 << 12;

type RawColumn<T> = (Option<RawView<T>>, Option<RawViewMut<T>>);
type HostColumn<'a, T> = (Option<&'a [T]>, Option<&'a mut [T]>);

pub(crate) fn submit<K: Int + Ord, V: Int, const HAS_VALUES: bool>(
    Sort { q, name, coding, keys, numbers_keys, .. }: Sort<'_, K>,
    values: Column<'_, V>,
) -> Result<()> {
    let args = (Value(coding), numbers_keys, (keys.from, keys.to), (values.from, values.to));
    enqueue!(q, name, (Value<Coding>, bool, RawColumn<K>, RawColumn<V>), args, |(
        Value(coding),
        numbers_keys,
        keys,
        values,
    )| {
        if HAS_VALUES {
            sort_pairs(coding, numbers_keys, keys, values)?;
        } else {
            sort_keys(coding, keys.0, keys.1.unwrap_or_default());
        }
        Ok(())
    },)
}

/// Keys with equal codes have equal bits, so any sort of them is stable.
fn sort_keys<K: Int + Ord>(coding: Coding, from: Option<&[K]>, to: &mut [K]) {
    for_each(to.par_chunks_mut(CHUNK).enumerate(), |(number, chunk)| {
        if let Some(from) = from {
            chunk.copy_from_slice(&from[number * CHUNK..][..chunk.len()]);
        }
        chunk.iter_mut().for_each(|key| *key = inlined!(encode(coding, *key)));
    });
    match to.len() {
        ..=SEQUENTIAL => to.sort_unstable(),
        _ => enq_cpu::on_compute_pool(|| to.par_sort_unstable()),
    }
    for_each(to.par_chunks_mut(CHUNK), |chunk| {
        chunk.iter_mut().for_each(|code| *code = inlined!(decode(coding, *code)));
    });
}

fn sort_pairs<K: Int + Ord, V: Int>(
    coding: Coding,
    numbers_keys: bool,
    (keys, keys_to): HostColumn<'_, K>,
    (values, values_to): HostColumn<'_, V>,
) -> Result<()> {
    let values_to = values_to.unwrap_or_default();
    let (keys, values) =
        (keys.or(keys_to.as_deref()).unwrap_or_default(), values.unwrap_or(values_to));
    let pair = |i: usize| {
        (inlined!(encode(coding, keys[i])), if numbers_keys { cast(i) } else { values[i] })
    };
    let (len, mut pairs) = (keys.len(), fallible::with_capacity::<(K, V)>(keys.len())?);
    // A stable sort allocates a second array, and aborts if it cannot.
    fallible::check_room::<(K, V)>(len)?;
    if len <= SEQUENTIAL {
        pairs.extend((0..len).map(pair));
        pairs.sort_by_key(|pair| pair.0);
    } else {
        enq_cpu::on_compute_pool(|| {
            pairs.par_extend((0..len).into_par_iter().with_min_len(CHUNK).map(pair));
            pairs.par_sort_by_key(|pair| pair.0);
        });
    }
    let keys_to = keys_to.unwrap_or_default();
    for_each(keys_to.par_chunks_mut(CHUNK).zip(pairs.par_chunks(CHUNK)), |(to, pairs)| {
        to.iter_mut().zip(pairs).for_each(|(to, pair)| *to = inlined!(decode(coding, pair.0)));
    });
    for_each(values_to.par_chunks_mut(CHUNK).zip(pairs.par_chunks(CHUNK)), |(to, pairs)| {
        to.iter_mut().zip(pairs).for_each(|(to, pair)| *to = pair.1);
    });
    Ok(())
}
