//! Textbook kernels with barriers and local memory on the CPU, beside the same kernels on PoCL.

use std::rc::Rc;

use anyhow::Result;
use enq::prelude::*;
use enq_programs::bench::MILLIS;

use super::{Bench, Row};
use crate::contender::{Output, Runtime, on_array};
use crate::harness::{Contender, Contest};
use crate::raw::opencl::{self, Pocl};
use crate::{check, random};

const GROUP: usize = 256;
const TILE: usize = 16;
const WIDE: usize = 32;
const HIGH: usize = 8;
const PITCH: usize = WIDE + 2;

pub(super) fn rows() -> Vec<Row> {
    let row = |name, set_up: fn(&Bench, usize) -> Result<Contest>, size| {
        Row::new(name, MILLIS, "the same kernel in OpenCL, on PoCL", move |bench| {
            set_up(bench, size)
        })
        .unless(opencl::skip_reason)
    };
    vec![
        row("cpu/group-reduce", group_reduce, 1 << 22),
        row("cpu/tiled-matmul", tiled_matmul, 512),
        row("cpu/local-stencil", local_stencil, 2048),
    ]
}

/// Each work-group adds its elements up in a tree.
#[kernel(group_size = GROUP)]
fn group_sums(g: Group, x: &[f32], sums: Cells<f32>) {
    let (partial, own) = (g.local::<f32, GROUP>(), g.local_id(0));
    partial[own] = x[g.global_id(0)];
    let mut distance = GROUP / 2;
    while distance > 0 {
        g.barrier();
        if own < distance {
            partial[own] += partial[own + distance];
        }
        distance /= 2;
    }
    if own == 0 {
        sums[g.group_id(0)] = partial[0];
    }
}

fn group_reduce(bench: &Bench, len: usize) -> Result<Contest> {
    let (q, values) = (bench.cpu_queue()?, random::f32s("x", len));
    let (x, unwritten) = (q.upload(&values)?, Rc::from(vec![f32::NAN; len / GROUP]));
    let enq = on_array(&q, &unwritten, move |q, sums| {
        Ok(q.launch(NdRange::new(len, GROUP), group_sums(&x, sums))?)
    })?;
    // SAFETY: it reads an element for each work-item, and writes one for each group.
    let pocl = unsafe { on_pocl("group_sums", [[len, 1], [GROUP, 1]], &[&values], &unwritten) }?;
    let want: Vec<f64> =
        values.chunks(GROUP).map(|group| group.iter().copied().map(f64::from).sum()).collect();
    Ok(Contest::new(4, enq, pocl, move |sums| check::close(&sums.array, &want, 1e-5)))
}

/// `c ← a·b` for square, column-major matrices. Each work-item computes one element.
#[kernel(group_size = [TILE, TILE])]
fn tiled_product(g: Group, a: &[f32], b: &[f32], c: Cells<f32>) {
    let (tile_a, tile_b) = (g.local::<f32, { TILE * TILE }>(), g.local::<f32, { TILE * TILE }>());
    let (x, y) = (g.local_id(0), g.local_id(1));
    let (row, column, n) = (g.global_id(0), g.global_id(1), g.global_size(0));
    let mut sum = 0.0_f32;
    for step in 0..n / TILE {
        tile_a[y * TILE + x] = a[(step * TILE + y) * n + row];
        tile_b[y * TILE + x] = b[column * n + step * TILE + x];
        g.barrier();
        for k in 0..TILE {
            sum = tile_a[k * TILE + x].mul_add(tile_b[y * TILE + k], sum);
        }
        g.barrier();
    }
    c[column * n + row] = sum;
}

fn tiled_matmul(bench: &Bench, n: usize) -> Result<Contest> {
    let (q, [a, b]) = (bench.cpu_queue()?, ["a", "b"].map(|name| random::f32s(name, n * n)));
    let (our_a, our_b, unwritten) = (q.upload(&a)?, q.upload(&b)?, Rc::from(vec![f32::NAN; n * n]));
    let enq = on_array(&q, &unwritten, move |q, c| {
        Ok(q.launch(NdRange::new([n, n], [TILE, TILE]), tiled_product(&our_a, &our_b, c))?)
    })?;
    // SAFETY: the matrices have the order of the range.
    let pocl = unsafe { on_pocl("tiled_product", [[n, n], [TILE, TILE]], &[&a, &b], &unwritten) }?;
    Ok(Contest::new(2, enq, pocl, move |c| check::product(n, [&a, &b, &c.array], 1e-4)))
}

/// A five-point stencil from a tile in local memory. Both grids have a rim around the range.
#[kernel(group_size = [WIDE, HIGH])]
fn smooth(g: Group, old: &[f32], new: Cells<f32>) {
    let tile = g.local::<f32, { PITCH * (HIGH + 2) }>();
    let (x, y, pitch) = (g.local_id(0), g.local_id(1), g.global_size(0) + 2);
    let (from, at) = ((g.global_id(1) + 1) * pitch + g.global_id(0) + 1, (y + 1) * PITCH + x + 1);
    tile[at] = old[from];
    if x == 0 {
        tile[at - 1] = old[from - 1];
    }
    if x == WIDE - 1 {
        tile[at + 1] = old[from + 1];
    }
    if y == 0 {
        tile[at - PITCH] = old[from - pitch];
    }
    if y == HIGH - 1 {
        tile[at + PITCH] = old[from + pitch];
    }
    g.barrier();
    new[from] =
        0.2 * (tile[at] + tile[at - 1] + tile[at + 1] + tile[at - PITCH] + tile[at + PITCH]);
}

fn local_stencil(bench: &Bench, n: usize) -> Result<Contest> {
    let (q, pitch) = (bench.cpu_queue()?, n + 2);
    let (values, zeros) = (random::f32s("old", pitch * pitch), Rc::from(vec![0.0; pitch * pitch]));
    let old = q.upload(&values)?;
    let enq = on_array(&q, &zeros, move |q, new| {
        Ok(q.launch(NdRange::new([n, n], [WIDE, HIGH]), smooth(&old, new))?)
    })?;
    // SAFETY: both grids have a rim around the range.
    let pocl = unsafe { on_pocl("smooth", [[n, n], [WIDE, HIGH]], &[&values], &zeros) }?;
    let point = |at: usize| match [at % pitch, at / pitch].iter().all(|own| (1..=n).contains(own)) {
        true => [at, at - 1, at + 1, at - pitch, at + pitch].map(|at| f64::from(values[at])),
        false => [0.0; 5],
    };
    let want: Vec<_> = (0..values.len()).map(|at| point(at).iter().sum::<f64>() / 5.0).collect();
    Ok(Contest::new(4, enq, pocl, move |new| check::close(&new.array, &want, 1e-6)))
}

/// The OpenCL kernel `name`, which takes the `inputs` and then an output that starts as `initial`.
///
/// # Safety
/// - Over these global and group `sizes`, the kernel stays inside its arrays.
unsafe fn on_pocl(
    name: &str,
    sizes: [[usize; 2]; 2],
    inputs: &[&[f32]],
    initial: &Rc<[f32]>,
) -> Result<impl Contender<Output = Output<f32>> + use<>> {
    let options = format!("-DGROUP={GROUP} -DTILE={TILE} -DWIDE={WIDE} -DHIGH={HIGH}");
    let pocl = Pocl::open()?;
    let kernel = pocl.kernel(include_str!("cpu_groups.cl"), &options, name)?;
    let inputs = inputs.iter().map(|input| pocl.upload(input)).collect::<Result<Vec<_>>>()?;
    on_array(&pocl, initial, move |pocl, output| {
        let arrays: Vec<_> = inputs.iter().chain([&*output]).collect();
        // SAFETY: the caller's promise.
        unsafe { pocl.launch(&kernel, sizes, &arrays) }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const _: () =
        assert!(group_sums::__IS_SPLIT && tiled_product::__IS_SPLIT && smooth::__IS_SPLIT);

    #[test]
    #[ignore = "it needs PoCL"]
    fn both_sides_pass_their_checks() -> Result<()> {
        let bench = Bench::on_cpu()?;
        group_reduce(&bench, 3 * GROUP)?.measure()?;
        tiled_matmul(&bench, 2 * TILE)?.measure()?;
        local_stencil(&bench, 2 * WIDE)?.measure().map(drop)
    }
}
