//! Cooperative matrices and asynchronous copies.
//!
//! The numbers are small integers, so every device must give exactly the sums of plain loops.

use enq_core::Element;
use enq_core::prelude::*;
use enq_kernel::prelude::*;
use enq_kernel::{Kernel, MatrixElement, Vec16};

use super::faults::{BAD_INDEX, faulted};
use crate::Target;
use crate::check::{Checked, each, ensure, holds, mentions, need, refused};

cases![
    products_are_right_from_any_memory_in_any_layout_at_any_alignment,
    elements_rows_and_columns_are_where_their_positions_say,
    a_matrix_at_a_bad_index_is_a_fault_and_touches_nothing_else,
    only_checks_that_cannot_fail_are_dropped,
    a_fault_that_ends_one_work_item_ends_its_team,
    a_team_stays_together_where_most_of_it_skips_a_loop,
    a_fault_that_ends_the_wait_at_a_root_barrier_ends_the_team,
    work_groups_with_matrices_are_whole_teams,
    copies_arrive_by_their_wait_and_need_none,
];

pub(super) fn kernels() -> Vec<Kernel> {
    vec![
        products::kernel::<f16, f16>(),
        products::kernel::<bf16, Vec8<bf16>>(),
        products::kernel::<f16, Vec16<f16>>(),
        anatomy::kernel(),
        stray::kernel(),
        edges::kernel::<99>(),
        copies::kernel::<Vec4<u32>>(),
        copies::kernel::<[u64; 3]>(),
        copies::kernel::<u32>(),
        copies::kernel::<u8>(),
    ]
}

/// Three teams: with sub-groups of 64, a full one and a short one.
const TEAMS: usize = 3;

fn one_group() -> NdRange {
    NdRange::new(TEAMS * TEAM_SIZE, TEAMS * TEAM_SIZE)
}

/// Integers from -3 to 3, so that a sum of 16 products is exact in `bf16`.
fn integers(len: usize, seed: u32) -> Vec<f32> {
    let mix = |i: u32| {
        (i ^ seed << 16).wrapping_mul(0x9e37_79b9).rotate_left(13).wrapping_mul(0x85eb_ca6b)
    };
    (0..len as u32).map(|i| ((mix(i) >> 8) % 7) as f32 - 3.0).collect()
}

/// Each team has `room` elements of each memory, and its lines begin at `first + i * stride` in those.
/// It multiplies what is there by itself, adds `sums`, and stores that there in `sums` and in `cells`.
///
/// `way` chooses the memory. Its lowest two bits say whether the left operand and the right one are
/// read by columns, and the result is stored as the left one was read.
#[kernel]
fn products<T: HalfFloat, E: MatrixElement<Number = T>>(
    g: Group,
    way: u32,
    shape: [i32; 4],
    x: &[E],
    cells: Cells<E>,
    local: Local<E>,
    sums: Cells<f32>,
) {
    let [room, first, stride, half] = shape;
    let team = (g.local_index() / TEAM_SIZE) as i32;
    let at = team * room + first;
    for i in (g.local_index() as u32..x.len() as u32).step_by(g.group_len()) {
        local[i] = x[i];
    }
    g.barrier();
    let ((row, row_half), (column, column_half)) = (g.row_major_piece(), g.col_major_piece());
    let of_row = at + row as i32 * stride + row_half as i32 * half;
    let of_column = at + column as i32 * stride + column_half as i32 * half;
    let (a, b): (MatrixA<T>, MatrixB<T>) = match way {
        0 => (g.load_row_major(x, at, stride), g.load_row_major(x, at, stride)),
        3 => (g.load_col_major(cells, at, stride), g.load_col_major(cells, at, stride)),
        4 => (g.load_row_major(local, at, stride), g.load_row_major(local, at, stride)),
        7 => (g.load_col_major(local, at, stride), g.load_col_major(local, at, stride)),
        9 => (g.gather_col_major(local, of_column), g.gather_row_major(local, of_row)),
        _ => (g.gather_row_major(x, of_row), g.gather_col_major(local, of_column)),
    };
    let product = g.mma(a, b, g.load_row_major(sums, team * 257, 16));
    let rounded = g.to_operand::<T>(product);
    g.barrier();
    g.store_col_major(sums, team * 257, 16, product);
    match way {
        0 => g.store_row_major(cells, at, stride, rounded),
        3 => g.scatter_col_major(cells, of_column, rounded),
        4 => g.store_col_major(local, at, stride, g.transpose_operand(rounded)),
        7 => g.store_col_major(local, at, stride, rounded),
        9 => g.scatter_row_major(local, of_row, g.transpose_operand(rounded)),
        _ => g.scatter_row_major(local, of_row, rounded),
    }
    g.barrier();
    if way >= 4 {
        for i in (g.local_index() as u32..x.len() as u32).step_by(g.group_len()) {
            cells[i] = local[i];
        }
    }
}

/// Runs [`products`] in each way, with each first index and stride.
fn check_products<T: HalfFloat + Into<f32>, E: MatrixElement<Number = T>>(
    q: &Queue,
    round: fn(f32) -> T,
    places: &[(i32, i32)],
) -> Checked {
    let width = size_of::<E>() / size_of::<T>();
    // A piece starts at an element, so the widest vectors cannot be gathered or scattered.
    let ways = if width <= 8 { &[0, 3, 4, 7, 9, 10][..] } else { &[0, 4, 7] };
    let all = ways.iter().flat_map(|&way| places.iter().map(move |&place| (way, place)));
    each(all, |(way, (first, stride)): (u32, _)| {
        // The last team's last line ends where the memory does.
        let room = first.max(first + 15 * stride) + 16 / width as i32;
        let (x, start) = (integers(TEAMS * room as usize * width, way), integers(TEAMS * 257, 99));
        let (mut want, mut want_sums) = (x.clone(), start.clone());
        for (team, i, j) in (0..TEAMS * 256).map(|n| (n / 256, n / 16 % 16, n % 16)) {
            let at = |by_columns: u32, i: usize, j: usize| {
                let (line, offset) = if by_columns == 0 { (i, j) } else { (j, i) };
                (team as i32 * room + first + line as i32 * stride) as usize * width + offset
            };
            let terms = (0..16).map(|k| x[at(way & 1, i, k)] * x[at(way & 2, k, j)]);
            let sum = start[team * 257 + i * 16 + j] + terms.sum::<f32>();
            (want[at(way & 1, i, j)], want_sums[team * 257 + j * 16 + i]) = (sum, sum);
        }
        let x: Vec<_> = x.into_iter().map(round).collect();
        let (x, mut cells, mut sums) = (q.upload(&x)?, q.upload(&x)?, q.upload(&start)?);
        let shape = [room, first, stride, 8 / width as i32];
        let len = TEAMS * room as usize;
        q.launch(
            one_group(),
            products::<T, E>(way, shape, &x.cast()?, &mut cells.cast_mut()?, len, &mut sums),
        )?;
        holds(q, &sums, &want_sums)?;
        holds(q, &cells, &want.into_iter().map(round).collect::<Vec<_>>())
    })
}

fn products_are_right_from_any_memory_in_any_layout_at_any_alignment(target: &Target) -> Checked {
    let q = target.queue()?;
    let scalars = [(0, 16), (8, 24), (1, 16), (2, 18), (0, 17), (15 * 24, -24)];
    check_products::<f16, f16>(&q, f16::from_f32, &scalars)?;
    check_products::<bf16, Vec8<bf16>>(&q, bf16::from_f32, &[(0, 2), (1, 3), (45, -3)])?;
    check_products::<f16, Vec16<f16>>(&q, f16::from_f32, &[(1, 2)])
}

/// Each team writes a matrix whose elements depend on their rows' and their columns' others.
#[kernel]
fn anatomy(g: Group, x: &[Vec2<f32>], y: Cells<f32>) {
    let team = (g.local_index() / TEAM_SIZE) as u32;
    let own: Accumulator = g.load_row_major(x, team * 128, 8);
    let (greatest, totals) = (g.reduce_rows(own, Max), g.reduce_rows(own, Sum));
    let (scaled, columns) = (g.scale_rows(own, totals), g.reduce_columns(own, Sum));
    let mut thirds = Accumulator::ZERO;
    for i in 0..8 {
        thirds[i] = own[i] / 3.0;
    }
    let rounded = g.to_accumulator(g.to_operand::<bf16>(thirds));
    for i in 0..8 {
        let (row, column) = g.element_position(i);
        let at = (team * 256 + row * 16 + column) * 4;
        y[at] = greatest[i / 2 % 2];
        y[at + 1] = scaled[i];
        y[at + 2] = columns[i % 2 + i / 4 * 2];
        y[at + 3] = rounded[i];
    }
}

fn elements_rows_and_columns_are_where_their_positions_say(target: &Target) -> Checked {
    let (q, noise) = (target.queue()?, integers(TEAMS * 256, 1));
    let x: Vec<_> = noise.iter().zip(integers(TEAMS * 256, 2)).map(|(a, b)| a * 7.0 + b).collect();
    let of_element = |at: usize| {
        let row = &x[at / 16 * 16..][..16];
        let column = x[at / 256 * 256..][..256].iter().skip(at % 16).step_by(16);
        [
            row.iter().copied().fold(f32::MIN, f32::max),
            x[at] * row.iter().sum::<f32>(),
            column.sum(),
            bf16::from_f32(x[at] / 3.0).to_f32(),
        ]
    };
    let mut y = q.filled(4 * x.len(), f32::NAN)?;
    q.launch(one_group(), anatomy(&q.upload(&x)?.cast()?, &mut y))?;
    holds(&q, &y, &(0..x.len()).flat_map(of_element).collect::<Vec<_>>())
}

/// One team moves a matrix. Its work-item 5 passes `at`, and the others `rest`.
#[kernel]
fn stray(
    g: Group,
    kind: u32,
    at: i64,
    rest: i64,
    x: &[f16],
    cells: Cells<f16>,
    local: Local<Vec8<f16>>,
) {
    let at = if g.local_index() == 5 { at } else { rest };
    let mut a = MatrixA::<f16>::ZERO;
    match kind {
        0 => a = g.load_row_major(x, at, 16),
        1 => a = g.gather_row_major(local, at),
        2 => g.store_col_major(cells, at, 16, a),
        3 => g.scatter_row_major(local, at, a),
        4 => {
            let mut turns = 0;
            while g.local_index() == 5 && x[at + turns] == f16::ZERO {
                turns += 1;
            }
        }
        _ => {
            for _ in 0..2_u32 {
                let _sums = g.mma(a, MatrixB::ZERO, Accumulator::ZERO);
                if g.local_index() != 5 {
                    continue;
                }
                let mut turns = 0;
                while turns != at && x[turns] == f16::ZERO {
                    turns += 1;
                }
            }
        }
    }
    let _sums = g.mma(a, MatrixB::ZERO, Accumulator::ZERO);
}

/// Launches [`stray`] on 256 numbers, or on `pieces` of local memory, and checks whether it faults.
fn check_stray(
    q: &Queue,
    (kind, at, rest, pieces): (u32, i64, i64, usize),
    is_bad: bool,
) -> Checked {
    let (x, mut cells) = (q.zeros(256)?, q.filled(256 + 2 * 64, f16::ONE)?);
    let range = NdRange::new(TEAM_SIZE, TEAM_SIZE);
    q.launch(range, stray(kind, at, rest, &x, &mut cells.slice_mut(64..64 + 256)?, pieces))?;
    if is_bad {
        faulted(q, "stray", BAD_INDEX)?;
        q.accept(&mut cells)?;
    }
    holds(q, &cells.slice(..64)?, &[f16::ONE; 64])?;
    holds(q, &cells.slice(64 + 256..)?, &[f16::ONE; 64])
}

fn a_matrix_at_a_bad_index_is_a_fault_and_touches_nothing_else(target: &Target) -> Checked {
    let q = target.queue()?;
    each([(0, 0), (1, 9), (2, 0), (3, 9)], |(kind, last)| {
        check_stray(&q, (kind, last, last, 10), false)?;
        each([last + 1, -1, 1 << 32, i64::MAX], |at| check_stray(&q, (kind, at, at, 10), true))?;
        // Work-items that disagree get some matrix, or a fault.
        check_stray(&q, (kind, 1 << 40, last, 10), true)
    })?;
    each([1, 3], |kind| check_stray(&q, (kind, 0, 0, 0), true))
}

#[device_fn]
fn set(index: &mut u32, value: u32) {
    *index = value;
}

/// Each kind reaches element 99 of its array and no further: seven by ways that can be bounded,
/// and those from 6 on by ways that a careless analysis would take for less.
#[kernel(group_size = TEAM_SIZE)]
fn edges<const LEN: usize>(g: Group, kind: u32, hundred: u32, x: &[Vec8<f16>]) {
    let (tile, own) = (g.local::<Vec8<f16>, LEN>(), g.local_index() as u32);
    let (row, half) = g.row_major_piece();
    let mut borrowed = 0;
    let mut carried = 0;
    match kind {
        0 => g.store_row_major(tile, 8, 6, MatrixA::ZERO),
        1 => g.scatter_row_major(tile, 8 + row * 6 + half, MatrixB::ZERO),
        2 => g.copy_async(tile, 68 + (own ^ 5), x, 0),
        3 => g.copy_async(tile, (hundred - 1) % 100, x, 0),
        4 => g.copy_async(tile, if hundred > 7 { 99 } else { 0 }, x, 0),
        5 => {
            for i in 0..34 {
                g.copy_async(tile, 3 * i, x, 0);
            }
        }
        6 => {
            set(&mut borrowed, hundred - 1);
            g.copy_async(tile, borrowed, x, 0);
        }
        7 => g.copy_async(tile, 99 - (own as u8 + 240) / 4, x, 0),
        8 => {
            for _ in 0..2 {
                g.copy_async(tile, carried, x, 0);
                carried = hundred - 1;
            }
        }
        _ => {
            fetch(g, tile, hundred - 1, x, 0);
            fetch(g, tile, 0, x, 0);
        }
    }
}

fn only_checks_that_cannot_fail_are_dropped(target: &Target) -> Checked {
    let (q, range) = (target.queue()?, NdRange::new(TEAM_SIZE, TEAM_SIZE));
    let x = q.zeros(1)?;
    each(0..10_u32, |kind| {
        q.launch(range, edges::<100>(kind, 100, &x))?;
        q.wait()?;
        q.launch(range, edges::<99>(kind, 100, &x))?;
        faulted(&q, "edges", "index 99")
    })?;
    let unchecked =
        |kernel: Kernel| kernel.source().map(|text| text.matches(">(enq_unit{}, ").count());
    let counts = [unchecked(edges::kernel::<100>())?, unchecked(edges::kernel::<99>())?];
    ensure!(counts == [7, 0], "{counts:?} accesses have no check");
    Ok(())
}

fn a_fault_that_ends_one_work_item_ends_its_team(target: &Target) -> Checked {
    check_stray(&target.queue()?, (4, 0, 0, 1), true)
}

fn a_team_stays_together_where_most_of_it_skips_a_loop(target: &Target) -> Checked {
    let q = target.queue()?;
    each([(3, false), (-1, true)], |(end, is_bad)| check_stray(&q, (5, end, 0, 1), is_bad))
}

/// The second work-group runs off the end of `x`, and never arrives.
#[kernel(group_size = TEAM_SIZE)]
fn deserted(g: Group, x: &[u32]) {
    let mut turns = 0;
    while g.group_id(0) == 1 && x[turns] == 0 {
        turns += 1;
    }
    let sums = g.mma(MatrixA::<f16>::ZERO, MatrixB::ZERO, Accumulator::ZERO);
    g.root_barrier();
    let _sums = g.mma(MatrixA::<f16>::ZERO, MatrixB::ZERO, sums);
}

fn a_fault_that_ends_the_wait_at_a_root_barrier_ends_the_team(target: &Target) -> Checked {
    need(target.device().info().progress.root_barrier, "root barrier")?;
    let (q, range) = (target.queue()?, NdRange::groups(2, TEAM_SIZE));
    need(deserted::kernel().max_groups(q.device(), range, 0)? >= 2, "room for two work-groups")?;
    q.launch(range, deserted(&q.zeros(4)?))?;
    faulted(&q, "deserted", BAD_INDEX)
}

fn work_groups_with_matrices_are_whole_teams(target: &Target) -> Checked {
    let q = target.queue()?;
    let (x, mut y) = (q.zeros(256)?, q.zeros(2048)?);
    let error = refused!(q.launch(NdRange::new(48, 48), anatomy(&x, &mut y)), InvalidArgument);
    mentions(&error, "a multiple of 32")
}

#[device_fn]
fn fetch<T: KernelType + Element>(g: Group, local: Local<T>, at: u32, from: &[T], index: u32) {
    g.copy_async(local, at, from, index);
    g.commit_copies();
}

/// Each work-item copies from a slice, from cells and from its own array, and passes on its neighbour's.
#[kernel(group_size = 40)]
fn copies<T: KernelType + Element>(g: Group, last: [u32; 2], x: &[T], y: Cells<T>) {
    let (local, own) = (g.local::<T, 160>(), g.local_index() as u32);
    fetch(g, local, own, x, own);
    g.copy_async(local, 40 + own, y, own);
    g.commit_copies();
    fetch(g, local, 80 + own, &[x[0], x[own + 40]], 1);
    for batch in 0..3 {
        g.wait_for_copies(2 - batch);
        g.barrier();
        y[40 + batch * 40 + own] = local[batch * 40 + (own + 1) % 40];
    }
    // Nothing waits for this one.
    g.copy_async(local, last[0] - own, x, last[1] - own);
}

fn check_copies<T: KernelType + Element + PartialEq + std::fmt::Debug>(
    q: &Queue,
    make: fn(u8) -> T,
) -> Checked {
    let numbered = |range: std::ops::Range<u8>| range.map(make).collect::<Vec<_>>();
    let x = q.upload(&numbered(1..81))?;
    each([[159, 79], [160, 79], [159, 80]], |last| {
        let mut y = q.upload(&numbered(90..250))?;
        q.launch(NdRange::new(40, 40), copies(last, &x, &mut y))?;
        if last != [159, 79] {
            return faulted(q, "copies", BAD_INDEX);
        }
        let passed_on =
            [1, 90, 41].map(|first| (0..40).map(move |own| make(first + (own + 1) % 40)));
        holds(q, &y.slice(40..)?, &passed_on.into_iter().flatten().collect::<Vec<_>>())
    })
}

fn copies_arrive_by_their_wait_and_need_none(target: &Target) -> Checked {
    let q = target.queue()?;
    check_copies(&q, |n| Vec4::from_array([1, 2, 3, 4].map(|lane| lane << 8 | u32::from(n))))?;
    check_copies(&q, |n| [1, 2, 3].map(|part| part << 40 | u64::from(n)))?;
    check_copies(&q, |n| u32::from(n) * 0x0101_0101)?;
    check_copies(&q, |n| n)
}
