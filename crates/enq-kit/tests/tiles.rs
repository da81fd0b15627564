//! Kernels that are compiled for the sizes of their small matrices, on the fake GPU.
#![cfg(feature = "kernel")]

use enq_core::{Args, Queue, Result, Value};
use enq_fake::Dialect;
use enq_fake::rig::check_compiling;
use enq_kernel::prelude::*;
use enq_kit::kernel::Ptr;
use enq_kit::kernel::tiles::{self, Lanes, Operand, Specialization, Strides};

const GROUP: usize = 16;
const LANES: usize = 2;

/// `y ← xᵀ + increment`
#[kernel(gpu_only, group_size = GROUP)]
fn transpose(g: Group, x: Ptr<u32>, xs: Strides, y: Ptr<u32>, ys: Strides, count: i64) {
    let ([increment, ..], from, to) = (tiles::numbers(), tiles::tile::<0>(), tiles::tile::<1>());
    let (slot, lane) = ((g.local_id(0) / LANES) as u32, (g.local_id(0) % LANES) as u32);
    let memory = tiles::memory::<u32>(g);
    tiles::load(g, from, x, xs, count);
    g.barrier();
    for i in (lane..from.rows).step_by(LANES) {
        #[unroll]
        for j in 0..from.cols {
            memory[tiles::at(to, slot, j, i)] = memory[tiles::at(from, slot, i, j)] + increment;
        }
    }
    g.barrier();
    tiles::store(g, to, y, ys, count);
}

/// The offset of the first element, and the strides.
type Placement = (usize, [i64; 3]);

fn check(q: &Queue, [rows, cols, count]: [usize; 3], places: [Placement; 2]) -> Result<()> {
    let index = |(first, [down, across, batch]): Placement, i: usize, j: usize, item: usize| {
        (first as i64 + i as i64 * down + j as i64 * across + item as i64 * batch) as usize
    };
    let values: Vec<u32> = (0..1024).collect();
    let mut expected = vec![0; values.len()];
    for (item, i, j) in
        (0..count * rows * cols).map(|k| (k / rows / cols, k % rows, k / rows % cols))
    {
        expected[index(places[1], j, i, item)] = values[index(places[0], i, j, item)] + 5000;
    }
    let (x, mut y) = (q.upload(&values)?, q.zeros::<u32>(values.len())?);
    let starts = [&x, &y].map(|buffer| Args::raw(&buffer).as_ptr().expose_provenance());
    let mut plan = Specialization::new(GROUP, GROUP / LANES, [5000]);
    let [from, to] = [(0, rows, cols), (1, cols, rows)].map(|(tile, rows, cols)| {
        let (first, [down, across, batch]) = places[tile];
        let (strides, address) = (Strides { down, across, batch }, starts[tile] + 4 * first);
        let operand = Operand { element_bytes: 4, rows, cols, count, strides, address };
        plan.add_tile(tile, &operand, [Lanes::Rows(LANES), Lanes::Columns(LANES)][tile]);
        (Value(address as u64), Value(strides))
    });
    let (read, written) = ([&x], [&mut y]);
    let borrows = (enq_core::Borrowed(&read), enq_core::Borrowed(&written));
    let loaded = plan.load(q.device(), transpose::kernel())?;
    // SAFETY: these are its parameters, and the tiles were made for them.
    unsafe { loaded.launch(q, plan.groups(count).unwrap(), (from, to, count as i64, borrows)) }?;
    assert_eq!(q.download(&y)?.wait()?, expected, "{count} of {rows} × {cols} at {places:?}");
    Ok(())
}

#[test]
fn tiles_move_matrices_with_any_strides_and_nothing_between_them() {
    check_compiling("tiles_move_matrices", Dialect::Cuda, |rig| {
        let q = Queue::new(&rig.device)?;
        // Wide accesses straddle the matrices of one operand, and the other is not aligned.
        check(&q, [3, 3, 12], [(0, [1, 3, 9]), (1, [1, 3, 9])])?;
        // Both are wide with gaps, and have padded lines.
        check(&q, [4, 8, 11], [(0, [12, 1, 52]), (4, [1, 8, 40])])?;
        // One runs backwards and repeats, and wide accesses straddle the lines of the other.
        Ok(check(&q, [2, 6, 9], [(100, [-2, -5, 0]), (0, [2, 1, 16])])?)
    });
}

#[test]
fn a_kernel_is_refused_tiles_for_another_group_size() {
    let error = Specialization::new(2 * GROUP, 1, []).source(transpose::kernel()).unwrap_err();
    assert!(error.to_string().contains("`group_size` of 32"), "{error}");
}
