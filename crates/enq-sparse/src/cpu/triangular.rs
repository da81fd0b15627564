//! Substitution in a triangular matrix.

use std::ops::Range;

use enq_core::op::{self, Call, Host};
use enq_core::view::{RawScalar, RawVector, RawVectorMut, RawView};
use enq_core::{Queue, Result};
use enq_kit::host::inlined;

use super::{Elements, share_rows, value_at};
use crate::analysis::Part;
use crate::field::Field;
use crate::formulas::{ONE, quotient, term};
use crate::problem::{Solve, Strides};

type Arguments<T> =
    ([RawView<u32>; 6], (RawView<T>, u32), RawScalar<T>, RawVector<T>, RawVectorMut<T>);

pub(crate) fn solve<T: Field>(q: &Queue, Solve { name, alpha, a, x, y }: Solve<T>) -> Result<()> {
    let call = Call::<Host, Arguments<T>>::new(name, |cx| {
        Ok(cx.enqueue(|(indices, (values, reading), alpha, x, y)| {
            let [levels, order, pivots, starts, columns, places] = indices;
            let line = |first, stride| Elements {
                first,
                strides: Strides { down: stride as i64, across: 0 },
            };
            let (x, y) = (x.as_raw(), y.as_raw());
            let (x, y) =
                (line(x.as_ptr().cast_mut(), x.stride()), line(y.as_mut_ptr(), y.stride()));
            let substitute = |positions: Range<usize>| {
                let (x, y) = (x, y);
                for at in positions {
                    let (row, entries) =
                        (order[at] as usize, starts[at] as usize..starts[at + 1] as usize);
                    // SAFETY: the indices are those of a checked structure, and the vectors have its
                    // order. A row reads only the elements of `y` that earlier levels have written.
                    unsafe {
                        let mut rest = inlined!(term(alpha, *x.at(row, 0)));
                        for k in entries {
                            let value = value_at(values, *places.get_unchecked(k), reading);
                            rest = rest - value * *y.at(*columns.get_unchecked(k) as usize, 0);
                        }
                        *y.at(row, 0) = match pivots[at] {
                            ONE => rest,
                            pivot => inlined!(quotient(rest, value_at(values, pivot, reading))),
                        };
                    }
                }
            };
            if levels.is_empty() {
                substitute(0..order.len());
            } else {
                enq_cpu::on_compute_pool(|| {
                    for ends in levels.windows(2) {
                        share_rows(starts, ends[0] as usize..ends[1] as usize, 2, &substitute);
                    }
                });
            }
            Ok(())
        })?)
    });
    let parts =
        [Part::Blocks, Part::Order, Part::Pivots, Part::Starts, Part::Columns, Part::Places];
    let indices = parts.map(|part| a.indices.table.part(part));
    // SAFETY: the closure only enqueues, and the work touches only its arguments.
    unsafe { op::submit(q, call.self_contained(), (indices, (a.values, a.reading), alpha, x, y)) }
}
