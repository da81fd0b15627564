//! Copying values into other arrangements.

use enq_core::op::{self, Call, Host};
use enq_core::view::{RawMatrixMut, RawVectorMut, RawView};
use enq_core::{MatrixMut, Queue, Result};
use enq_kit::host::inlined;
use rayon::prelude::*;

use super::{Elements, TASK, on_cores_for};
use crate::analysis::Part;
use crate::field::Field;
use crate::formulas::{entry_at, gathered};
use crate::problem::{Gather, Operand, Strides};

pub(crate) fn gather<T: Field>(q: &Queue, gather: Gather<T>) -> Result<()> {
    let Gather { name, starts, places, values, reading, out } = gather;
    let call =
        Call::<Host, ([RawView<u32>; 2], RawView<T>, u32, RawVectorMut<T>)>::new(name, |cx| {
            Ok(cx.enqueue(|([starts, places], values, reading, out)| {
                let (len, out) = (out.len(), out.as_raw());
                let strides = Strides { down: out.stride() as i64, across: 0 };
                let out = &Elements { first: out.as_mut_ptr(), strides };
                let store = |index: usize| {
                    let sum = inlined!(gathered(starts, places, values, reading, index as u32));
                    // SAFETY: this is an element of the output, and each is stored once.
                    unsafe { *out.at(index, 0) = sum };
                };
                on_cores_for(places.len(), |is_shared| match is_shared {
                    true => (0..len).into_par_iter().with_min_len(TASK).for_each(store),
                    false => (0..len).for_each(store),
                });
                Ok(())
            })?)
        });
    // SAFETY: the closure only enqueues, and the work touches only its arguments.
    unsafe { op::submit(q, call.self_contained(), ([starts, places], values, reading, out)) }
}

pub(crate) fn to_dense<T: Field>(
    q: &Queue,
    name: &'static str,
    a: Operand<T>,
    dense: MatrixMut<T>,
) -> Result<()> {
    let call =
        Call::<Host, ([RawView<u32>; 3], RawView<T>, u32, RawMatrixMut<T>)>::new(name, |cx| {
            Ok(cx.enqueue(|([starts, columns, places], values, reading, mut dense)| {
                for line in 0..dense.rows().max(dense.cols()) {
                    dense.line_mut(line).unwrap_or_default().fill(T::ZERO);
                }
                for (row, ends) in starts.windows(2).enumerate() {
                    for k in ends[0] as usize..ends[1] as usize {
                        dense[(row, columns[k] as usize)] = match places.get(k) {
                            Some(&place) => inlined!(entry_at(values, place, reading)),
                            None => values[k],
                        };
                    }
                }
                Ok(())
            })?)
        });
    let indices =
        [Part::Starts, Part::Columns, Part::Places].map(|part| a.indices.table.part(part));
    // SAFETY: the closure only enqueues, and the work touches only its arguments.
    unsafe { op::submit(q, call.self_contained(), (indices, a.values, a.reading, dense)) }
}
