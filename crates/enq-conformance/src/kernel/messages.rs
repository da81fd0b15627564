//! The message of a bad index is true and names the cause, for matrices, parts, structs, methods and closures.

use enq_core::prelude::*;
use enq_kernel::Kernel;
use enq_kernel::prelude::*;

use crate::Target;
use crate::check::{Checked, each, mentions, refused};

cases![a_fault_names_its_axis_its_argument_and_the_first_cause];

pub(super) fn kernels() -> Vec<Kernel> {
    vec![overreach::kernel()]
}

#[derive(Clone, Copy, KernelParam)]
struct Table<'a> {
    keys: &'a [u32],
    values: &'a [u32],
}

const FIRST_LINE: u32 = line!();

#[device_fn]
impl Table<'_> {
    fn value(self, index: usize) -> u32 {
        self.values[index]
    }
}

#[device_fn]
fn entry(line: impl Readable<u32>, index: usize) -> u32 {
    line[index]
}

#[kernel]
fn overreach(_g: Group, kind: u32, i: usize, m: MatrixSlice<u32>, t: Table<'_>, y: &mut u32) {
    let (keys, squares) = (t.keys, [0, 1, 4, 9, 16, 25]);
    let key = |index: usize| keys[index];
    let value = |index: usize| t.values[index] + squares[0];
    let square = |index: usize| keys[0] + squares[index];
    match kind {
        0 => *y = m[[i, 0]],
        1 => *y = m[(0_i32, 0_usize.wrapping_sub(i))],
        2 => *y = m.row(0)[i],
        3 => *y = entry(m.column(0), i),
        4 => *y = m.transposed()[[i, 0]],
        5 => *y = keys[2..i - 8].len() as u32,
        6 => *y = t.keys[1..][i],
        7 => *y = t.value(i),
        8 => *y = key(i),
        9 => *y = value(i),
        10 => *y = square(i),
        // In the rest, the first fault leaves an empty part, which is then indexed.
        11 => *y = entry(m.column(i), 1),
        12 => *y = t.values[2..i - 9][0],
        _ => {
            let rest = &t.values[1..i];
            *y = rest[1..][0];
        }
    }
}

fn a_fault_names_its_axis_its_argument_and_the_first_cause(target: &Target) -> Checked {
    let q = target.queue()?;
    let (m, keys, values) = (q.zeros(12)?, q.zeros(5)?, q.zeros(7)?);
    let text = |index: usize, what: &str, len: usize| {
        format!("index {index} was out of bounds for {what}, whose length is {len}")
    };
    let reversed = |what: &str, end: usize| {
        format!("start 2 was out of bounds for a range of {what}, whose end is {end}")
    };
    let expected = [
        (text(9, "axis 0 of `m`", 3), 21),
        (text(usize::MAX - 8, "axis 1 of `m`", 4), 22),
        (text(9, "a part of `m`", 4), 23),
        (text(9, "`line` (a part of the argument `m`)", 3), 11),
        (text(9, "axis 0 of a part of `m`", 4), 25),
        (reversed("`keys`", 1), 26),
        (text(9, "a part of `t`", 4), 27),
        (text(9, "`self.values` (the argument `t`)", 7), 5),
        (text(9, "`keys` (the argument `t`)", 5), 17),
        (text(9, "`t.values`", 7), 18),
        (text(9, "`squares`", 6), 19),
        (text(9, "axis 1 of `m`", 4), 33),
        (reversed("`t.values`", 0), 34),
        (text(9, "`t.values`", 7), 36),
    ];
    each(0..expected.len(), |kind| {
        let (table, mut y) = (TableArgs { keys: &keys, values: &values }, q.zeros(1)?);
        let matrix = m.matrix(3, 4)?;
        q.launch(NdRange::new(1, 1), overreach(kind as u32, 9_usize, &matrix, table, &mut y))?;
        let (error, (fault, line)) = (refused!(q.wait(), KernelFault), &expected[kind]);
        q.take_error();
        mentions(error, &format!("{fault}, at {}:{} ", file!(), FIRST_LINE + line))
    })
}
