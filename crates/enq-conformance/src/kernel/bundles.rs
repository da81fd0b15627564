//! Structs, tuples and arrays of slices are parameters, as their parts would be by themselves.

use enq_core::prelude::*;
use enq_kernel::MemoryOrder::Relaxed;
use enq_kernel::prelude::*;
use enq_kernel::{Argument, IntoArgument, Kernel};

use super::faults::{BAD_INDEX, faulted};
use crate::Target;
use crate::check::{Checked, each, first_seed, holds, mentions, refused};

cases![
    a_sparse_matrix_is_one_parameter,
    tuples_arrays_and_structs_nest,
    each_field_is_read_or_written_as_its_type_says,
];

pub(super) fn kernels() -> Vec<Kernel> {
    vec![sparse_product::kernel::<f32>(), mix::kernel()]
}

#[derive(Clone, Copy, KernelParam)]
struct Csr<'a, T> {
    starts: &'a [u32],
    columns: &'a [u32],
    values: &'a [T],
    scale: T,
}

#[derive(Clone, Copy, KernelParam)]
struct System<'a, T: Float> {
    a: Csr<'a, T>,
    x: &'a [T],
    y: Cells<T>,
}

/// A type of the host that stands for a `Csr`.
struct Sparse {
    starts: Buffer<u32>,
    columns: Buffer<u32>,
    values: Buffer<f32>,
}

impl<'a> IntoArgument<'a, Csr<'static, f32>> for &'a Sparse {
    fn into_argument(self) -> Argument<'a, Csr<'static, f32>> {
        let Sparse { starts, columns, values } = self;
        CsrArgs { starts, columns, values: values.view(), scale: 2.0 }.into_argument()
    }
}

#[device_fn]
fn term<T: Float>(a: Csr<'_, T>, x: &[T], k: u32) -> T {
    a.scale * a.values[k] * x[a.columns[k]]
}

/// A work-group for each row. How many collectives it has depends on what it reads from the struct.
#[kernel(group_size = 4)]
fn sparse_product<T: Float>(g: Group, system: System<'_, T>) {
    let (row, lane) = (g.group_id(0), g.local_id(0) as u32);
    let (start, end) = (system.a.starts[row], system.a.starts[row + 1]);
    for first in (start..end).step_by(4) {
        let own = if first + lane < end { term(system.a, system.x, first + lane) } else { T::ZERO };
        let sum = g.reduce(own, Sum);
        if lane == 0 {
            system.y[row] += sum;
        }
    }
}

fn a_sparse_matrix_is_one_parameter(target: &Target) -> Checked {
    const { assert!(sparse_product::__IS_SPLIT) };
    let (q, mut rng) = (target.queue()?, fastrand::Rng::with_seed(first_seed()?));
    each([&[0][..], &[1], &[0, 0, 9, 0], &[4, 5, 3, 0, 17, 8]], |lens| {
        let (mut starts, mut columns, mut values) = (vec![0], Vec::new(), Vec::new());
        let (x, mut expected) = ([1.0, -2.0, 4.0], vec![1.0_f32; lens.len()]);
        for (row, len) in lens.iter().enumerate() {
            for _ in 0..*len {
                let (column, value) = (rng.u32(..3), f32::from(rng.i8(..)));
                expected[row] += 2.0 * value * x[column as usize];
                columns.push(column);
                values.push(value);
            }
            starts.push(values.len() as u32);
        }
        let a = Sparse {
            starts: q.upload(&starts)?,
            columns: q.upload(&columns)?,
            values: q.upload(&values)?,
        };
        let (x, mut y) = (q.upload(&x)?, q.filled(lens.len(), 1.0)?);
        let system = SystemArgs { a: &a, x: &x, y: &mut y };
        q.launch(NdRange::new(4 * lens.len(), 4), sparse_product::<f32>(system))?;
        holds(&q, &y, &expected)
    })
}

#[derive(Clone, Copy, KernelParam)]
struct Counted(MatrixSlice<u32>, Atomics<u32>);

/// Only device functions take it, since it holds local memory.
#[derive(Clone, Copy, KernelParam)]
struct Staged<'a> {
    from: &'a [u32],
    through: Local<u32>,
}

/// A program's own type may have this name.
#[derive(Clone, Copy, KernelType, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Matrix([u32; 2]);

type Output = Cells<u32>;

#[derive(Clone, Copy, KernelParam)]
struct Tally(Cells<u32>);

#[device_fn]
impl Tally {
    /// It has the name of one of the language's methods, and reads a cell.
    fn size(&self, slot: usize) -> usize {
        self.0[slot] as usize
    }
}

#[device_fn]
fn second(staged: &Staged) -> u32 {
    staged.through[0] = staged.from[1];
    staged.through[0]
}

#[kernel]
fn mix(
    g: Group,
    pair: (&[u32], (u8, [Matrix; 2])),
    inputs: [&[u32]; 2],
    outputs: [Cells<u32>; 2],
    counted: Counted,
    own: Matrix,
    echo: Output,
    tally: Tally,
) {
    let (first, (k, table)) = pair;
    let staged = Staged { from: &inputs[1][1..], through: g.local::<u32, 1>() };
    let chosen = inputs[k];
    outputs[k][0] = first[0] + table[1].0[0] + own.0[1] + chosen.len() as u32;
    outputs[0][1] += second(&staged);
    counted.1[0].fetch_add(counted.0[[1, 0]], Relaxed);
    // Each read of a cell stays behind the write.
    let alias = echo;
    alias[0] = g.local_id(0) as u32 + 5;
    let written = echo[0];
    tally.0[0] = written + g.local_id(0) as u32;
    let counted = tally.size(0);
    echo[1] = counted as u32;
}

fn tuples_arrays_and_structs_nest(target: &Target) -> Checked {
    const { assert!(mix::__IS_SPLIT) };
    let q = target.queue()?;
    let (x, y) = (q.upload(&[100, 20, 30, 40])?, q.upload(&[1, 2, 3])?);
    each(
        [(0, [[1114, 3], [0, 0]]), (1, [[0, 3], [1113, 0]]), (2, [[0, 3], [0, 0]])],
        |(k, expected)| {
            let (mut a, mut b, mut count, mut echo) =
                (q.zeros(2)?, q.zeros(2)?, q.zeros(1)?, q.zeros(2)?);
            let mut tally = q.zeros(1)?;
            // A scalar may be read on the device, here too.
            let on_device = q.upload(&[k as u8])?;
            let pair = (&x, (&on_device, [Matrix([0; 2]), Matrix([1000, 0])]));
            let counted = CountedArgs(&x.matrix(2, 2)?, &mut count);
            let call = mix(
                pair,
                [&x, &y],
                [&mut a, &mut b],
                counted,
                Matrix([0, 10]),
                &mut echo,
                TallyArgs(&mut tally),
            );
            q.launch(NdRange::new(1, 1), call)?;
            if k == 2 {
                faulted(&q, "mix", BAD_INDEX)?;
                q.accept((&mut a, &mut b, &mut count, &mut echo))?;
            }
            holds(&q, &a, &expected[0]).and_then(|()| holds(&q, &b, &expected[1]))?;
            holds(&q, &count, &[20]).and_then(|()| holds(&q, &echo, &[5, 5]))
        },
    )
}

/// A failure marks what a command writes and reaches what reads that, so it shows the command's accesses.
fn each_field_is_read_or_written_as_its_type_says(target: &Target) -> Checked {
    let (q, other, one) = (target.queue()?, target.queue()?, NdRange::new(4, 4));
    let (starts, columns) = (q.upload(&[0, 1])?, q.upload(&[0, 7])?);
    let (values, mut y, mut z) = (q.upload(&[3.0])?, q.upload(&[5.0_f32, 6.0])?, q.zeros(1)?);
    let matrix = |first: usize| -> enq_core::Result<_> {
        Ok(CsrArgs {
            starts: &starts,
            columns: columns.slice(first..)?,
            values: &values,
            scale: 1.0,
        })
    };
    let system = SystemArgs { a: matrix(1)?, x: &values, y: y.slice_mut(..1)? };
    q.launch(one, sparse_product::<f32>(system))?;
    let error = refused!(q.wait(), KernelFault);
    mentions(
        &error,
        "index 7 was out of bounds for `x` (the argument `system`), whose length is 1",
    )?;
    q.take_error();
    holds(&other, &values, &[3.0])?;

    other.launch(
        one,
        sparse_product::<f32>(SystemArgs { a: matrix(0)?, x: y.slice(1..)?, y: &mut z }),
    )?;
    holds(&other, &z, &[18.0])?;
    let system = SystemArgs { a: matrix(0)?, x: y.slice(..1)?, y: &mut z };
    let product = other.launch(one, sparse_product::<f32>(system));
    refused!(product.and_then(|()| other.download(&z)?.wait()), KernelFault);
    other.take_error();

    let a = CsrArgs { starts: &starts, columns: &columns, values: &values, scale: &y };
    let system = SystemArgs { a, x: &values, y: &mut z };
    let error = refused!(q.launch(one, sparse_product::<f32>(system)), InvalidArgument);
    mentions(&error, "system").and_then(|()| mentions(&error, "a scalar must have 1"))
}
