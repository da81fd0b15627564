//! Kernels that follow addresses: what they compute on the fake GPUs, and who refuses them.
#![cfg(feature = "kernel")]

use enq_core::{Args, ErrorKind, Queue, Result, Value};
use enq_fake::Dialect;
use enq_fake::rig::check_compiling;
use enq_kernel::prelude::*;
use enq_kit::kernel::{self, Ptr, ptr};

/// Group `n` reverses the `n`th of `rows`, and notes the largest real part of all in `largest`.
#[kernel(gpu_only, group_size = 8)]
fn reverse_rows(g: Group, rows: Ptr<Ptr<u8>>, len: i32, largest: Ptr<i32>, none: Ptr<i32>) {
    let row = ptr::cast::<u8, Complex<f32>>(rows[g.group_id(0)]);
    let (end, copy) = (ptr::offset(row, len as i64), g.local::<Complex<f32>, 20>());
    for i in (g.local_id(0) as i32..len).step_by(8) {
        copy[i] = end[-1 - i];
        largest.atomic(0).fetch_max(row[i].re as i32, MemoryOrder::Relaxed);
    }
    g.barrier();
    for i in (g.local_id(0) as i32..len).step_by(8) {
        row[i] = copy[i];
        row[i].im += if ptr::is_null(none) { 0.5 } else { 0.0 };
    }
}

#[kernel]
fn follow(x: Ptr<f32>) {
    x[0] = 1.0;
}

#[device_fn]
fn first(x: Ptr<f32>) -> f32 {
    x[0]
}

#[test]
fn a_kernel_follows_an_array_of_pointers_in_both_directions() {
    for dialect in [Dialect::Cuda, Dialect::Hip] {
        check_compiling("follows_an_array_of_pointers", dialect, |rig| {
            let q = Queue::new(&rig.device)?;
            let values: Vec<_> = (0..40).map(|i| Complex::new(i as f32, 1.0)).collect();
            let (mut x, mut largest) = (q.upload(&values)?, q.zeros::<i32>(1)?);
            let address = Args::raw(&&x).as_ptr().expose_provenance() as u64;
            let rows = q.upload(&[address + 20 * 8, address])?;
            let loaded = kernel::load(q.device(), reverse_rows::kernel())?;
            let borrows = [&mut x];
            let args = (&rows, 19, &mut largest, Value(0_u64), enq_core::Borrowed(&borrows));
            // SAFETY: these are its parameters, and both rows lie in `x`, apart from each other.
            unsafe { loaded.launch(&q, 2, args) }?;

            let mut expected = values;
            for row in expected.chunks_mut(20) {
                row[..19].reverse();
                row[..19].iter_mut().for_each(|z| z.im = 1.5);
            }
            assert_eq!(q.download(&x)?.wait()?, expected);
            assert_eq!(q.download(&largest)?.wait()?, [38]);
            Ok(())
        });
    }
}

#[test]
fn an_unchecked_kernel_has_no_checks_and_no_volatile_accesses() -> Result<()> {
    let text = kernel::source(reverse_rows::kernel())?.text;
    for word in ["enq_watch", "enq_cell_", "enq_report(launch", "enq_clear_local_memory(160"] {
        assert!(!text.contains(word), "{word}");
    }
    Ok(())
}

#[test]
fn a_safe_launch_refuses_a_kernel_that_follows_an_address() -> Result<()> {
    let q = Queue::new(&enq_fake::Fake::new(0).open()?)?;
    let error = q.single_task(follow(Ptr::new(8))).unwrap_err();
    assert!(error.to_string().contains("follows a `Ptr`"), "{error}");
    assert!(Queue::new(&enq_cpu::device()?)?.single_task(follow(Ptr::new(8))).is_err());
    Ok(())
}

#[test]
#[should_panic(expected = "index")]
fn the_host_does_not_follow_an_address() {
    let value = 1.0_f32;
    first(Ptr::new(std::ptr::from_ref(&value).expose_provenance() as u64));
}

#[test]
fn only_a_gpu_loads_an_unchecked_kernel_and_only_one_with_groups() -> Result<()> {
    let error = kernel::load(&enq_cpu::device()?, reverse_rows::kernel()).unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::Unsupported { .. }), "{error}");
    let error = kernel::source(follow::kernel()).unwrap_err();
    assert!(error.to_string().contains("Give it a `Group`"), "{error}");
    Ok(())
}
