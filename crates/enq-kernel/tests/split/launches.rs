//! Split kernels with several axes, with faults, and with large parameters.

use enq_cpu::Result;
use enq_cpu::prelude::*;
use enq_kernel::prelude::*;

use super::GROUPS;

/// Reverses each square of the range. Outside the shape of `x`, it reads zeros.
#[kernel(group_size = [4, 2])]
fn reverse<T: Real>(g: Group, tile: Local<T>, x: Option<&T>, y: &mut T) {
    let own = if let Some(x) = x { *x } else { T::ZERO };
    g.barrier();
    tile[g.local_index()] = own;
    g.barrier();
    *y = tile[(1 - g.local_id(1)) * 4 + 3 - g.local_id(0)];
}

#[test]
fn a_generic_kernel_with_optional_elements_is_split_on_two_axes() -> Result<()> {
    const { assert!(reverse::__IS_SPLIT) };
    let q = Queue::new(&enq_cpu::device()?)?;
    let (x, mut y) = (q.upload(&[1, 2, 3, 4, 5, 6_i16])?, q.zeros(16)?);
    q.launch(NdRange::new([8, 2], [4, 2]), reverse(8, &x, &mut y))?;
    assert_eq!(q.download(&y)?.wait()?, [0, 0, 0, 0, 0, 0, 0, 0, 4, 3, 2, 1, 0, 0, 6, 5]);
    Ok(())
}

/// The work-item `stray` searches past the end of `x`, for ever. The others count themselves.
#[kernel]
fn search(g: Group, stray: usize, x: &[u32], y: Cells<u32>) {
    let mut at = 0;
    while g.global_id(0) == stray && x[at] != 9 {
        at += 1;
    }
    g.barrier();
    y[g.global_id(0)] = g.reduce(1, Sum);
}

/// The whole group searches, with a barrier in each step.
#[kernel]
fn search_together(g: Group, x: &[u32], y: &mut u32) {
    let mut at = 0;
    while x[at] != 9 {
        at += 1;
        g.barrier();
        *y += 1;
    }
}

#[test]
fn a_fault_ends_loops_and_barriers_do_not_wait_for_stopped_work_items() -> Result<()> {
    assert_eq!([search::__IS_SPLIT, search_together::__IS_SPLIT], [true; 2]);
    let q = Queue::with_options(&enq_cpu::device()?, QueueOptions::new().synchronous(false))?;
    let (x, range) = (q.upload(&[2, 5])?, NdRange::groups(GROUPS, 4));
    let mut y = q.zeros(GROUPS * 4)?;
    q.launch(range, search(1_usize, &x, &mut y))?;
    assert_eq!(q.wait().unwrap_err().command(), Some("search"));
    assert!(q.take_error().is_some());
    q.accept(&mut y)?;
    assert_eq!(q.download(&y)?.wait()?, [3, 0, 3, 3, 4, 4, 4, 4, 4, 4, 4, 4]);

    q.launch(range, search_together(&x, &mut y))?;
    assert_eq!(q.wait().unwrap_err().command(), Some("search_together"));
    assert!(q.take_error().is_some());
    Ok(())
}

#[kernel]
fn positions(g: Group, y: &mut u32) {
    let place = g.local_id(0) + 10 * g.local_id(1) + 100 * g.local_id(2) + 1000 * g.group_id(2);
    let before = g.exclusive_scan(1, Sum);
    *y = place as u32 + 10_000 * before;
}

#[test]
fn work_items_take_turns_in_order_on_three_axes() -> Result<()> {
    const { assert!(positions::__IS_SPLIT) };
    let q = Queue::new(&enq_cpu::device()?)?;
    let mut y = q.zeros(4 * 3 * 8)?;
    q.launch(NdRange::new([4, 3, 8], [2, 3, 4]), positions(&mut y))?;
    let expected = (0..96).map(|i| {
        let (x, y, z) = (i % 2, i / 4 % 3, i / 12 % 4);
        x + 10 * y + 100 * z + 1000 * (i / 48) + 10_000 * (x + 2 * y + 6 * z)
    });
    assert_eq!(q.download(&y)?.wait()?, expected.collect::<Vec<u32>>());
    Ok(())
}

macro_rules! with_a_region_for_each {
    ($($index:literal)*) => {
        #[kernel]
        fn many_regions(g: Group, table: [u32; 960], a: u32, b: u32, c: u32, y: &mut u32) {
            $(*y += table[$index] + a + b + c; g.barrier(); *y += 1; g.barrier();)*
        }
    };
}

with_a_region_for_each!(
    0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31
    0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31
);

#[test]
fn a_large_parameter_takes_no_stack_for_each_region() -> Result<()> {
    const { assert!(many_regions::__IS_SPLIT) };
    let q = Queue::new(&enq_cpu::device()?)?;
    let mut y = q.zeros(8)?;
    q.launch(NdRange::groups(4, 2), many_regions([1_u32; 960], 0_u32, 0_u32, 0_u32, &mut y))?;
    assert_eq!(q.download(&y)?.wait()?, [128; 8]);
    Ok(())
}

fn asynchronous_queue() -> Result<Queue> {
    Queue::with_options(&enq_cpu::device()?, QueueOptions::new().synchronous(false))
}

/// Both indices are checked once for the group, and the store waits for the region's end.
#[kernel]
fn affine(g: Group, first: i32, across: i32, down: i32, x: &[u32], y: Cells<u32>) {
    let at = first + across * g.local_id(0) as i32 + g.local_id(1) as i32 * down;
    y[g.local_index()] = x[at] + 1;
}

#[test]
fn an_index_that_is_checked_once_faults_exactly_if_a_work_item_is_out_of_bounds() -> Result<()> {
    const { assert!(affine::__IS_SPLIT) };
    let (q, values) = (asynchronous_queue()?, (100..164).collect::<Vec<u32>>());
    // With the last two steps, the index wraps back into bounds at the far end of an axis.
    let (x, steps) = (q.upload(&values)?, [0, 1, -1, 3, -16, 17, i32::MIN, 1 << 28]);
    for first in [-1, 0, 16, 45, 46, 63, 64_i32] {
        for (across, down) in steps.into_iter().flat_map(|one| steps.map(|other| (one, other))) {
            let read = |i: i32| {
                let at = across.wrapping_mul(i % 17).wrapping_add(down.wrapping_mul(i / 17));
                values.get(first.wrapping_add(at) as usize)
            };
            let mut y = q.zeros(51)?;
            q.launch(NdRange::groups([1, 1], [17, 3]), affine(first, across, down, &x, &mut y))?;
            assert_eq!(q.wait().is_ok(), (0..51).all(|i| read(i).is_some()));
            q.take_error();
            q.accept(&mut y)?;
            let expected: Vec<_> = (0..51).map(|i| read(i).unwrap_or(&0) + 1).collect();
            assert_eq!(q.download(&y)?.wait()?, expected, "{first}, {across}, {down}");
        }
    }
    Ok(())
}

#[kernel]
fn read_step(g: Group, x: &[u32], step: Cells<u32>) {
    step[0] = g.reduce(x[g.local_id(0) + 2], Max);
}

#[device_fn]
fn count_together(g: Group, step: u32) -> u32 {
    let mut sum = 0;
    while g.any(sum < 18) {
        sum += step;
    }
    sum
}

/// The loop is in a callee's split form. With a step of 0, only a fault ends it.
#[kernel]
fn count_steps(g: Group, step: &[u32], at: usize, y: &mut u32) {
    *y = count_together(g, step[at]);
}

#[test]
fn a_fault_ends_the_loops_of_split_callees_and_of_later_kernels() -> Result<()> {
    const { assert!(read_step::__IS_SPLIT && count_steps::__IS_SPLIT) };
    let (q, range) = (asynchronous_queue()?, NdRange::groups(GROUPS, 4));
    let (x, mut step) = (q.upload(&[2, 5])?, q.zeros(1)?);
    q.launch(range, count_steps(&x, 2_usize, &mut q.zeros(GROUPS * 4)?))?;
    assert_eq!(q.wait().unwrap_err().command(), Some("count_steps"));
    assert!(q.take_error().is_some());

    q.launch(NdRange::groups(1, 4), read_step(&x, &mut step))?;
    q.launch(range, count_steps(&step, 0_usize, &mut q.zeros(GROUPS * 4)?))?;
    assert_eq!(q.wait().unwrap_err().command(), Some("read_step"));
    assert!(q.take_error().is_some());
    Ok(())
}

/// Each work-group waits for the one before it.
#[kernel]
fn chain(g: Group, done: Atomics<u32>) {
    if g.local_id(0) == 0 {
        while done[0].load(MemoryOrder::Acquire) != g.group_index() as u32 {}
        done[0].fetch_add(1, MemoryOrder::Release);
    }
}

#[test]
fn work_groups_that_a_thread_claims_together_run_once_and_in_order() -> Result<()> {
    let q = Queue::new(&enq_cpu::device()?)?;
    let mut done = q.zeros(1)?;
    q.launch(NdRange::groups([7, 5, 9], [2, 1, 1]), chain(&mut done))?;
    assert_eq!(q.download(&done)?.wait()?, [315]);
    Ok(())
}
