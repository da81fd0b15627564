//! Runs the kernels that the build script generates in both of the CPU's forms, and compares all that
//! they write. `ENQ_SPLIT_SEED` picks other kernels.
#![cfg(test)]

use enq_cpu::Result;
use enq_cpu::prelude::*;
use enq_kernel::prelude::*;
use enq_kernel::{BitXor, Product};

const GROUPS: usize = 3;
/// One work-item; short and whole sub-groups; and two and three axes.
const GROUP_SIZES: [[usize; 3]; 6] =
    [[1, 1, 1], [7, 1, 1], [37, 1, 1], [64, 1, 1], [5, 3, 1], [4, 4, 5]];

/// A kernel's own elements, cells and atomics.
type Outputs = [Buffer<u32>; 3];
type Form = fn(&Queue, NdRange, &Buffer<u32>, &mut Outputs) -> Result<()>;

fn compare(split: Form, resumable: Form) -> Result<()> {
    let q = Queue::new(&enq_cpu::device()?)?;
    for size @ [width, height, depth] in GROUP_SIZES {
        let len = GROUPS * width * height * depth;
        let x: Vec<_> = (1..=len as u32).map(|i| i.wrapping_mul(0x9e37_79b9) >> 11).collect();
        let run = |launch: Form| {
            let mut outputs = [q.zeros(len)?, q.zeros(len)?, q.zeros(1)?];
            launch(&q, NdRange::groups([GROUPS, 1, 1], size), &q.upload(&x)?, &mut outputs)?;
            outputs.iter().map(|output| q.download(output)?.wait()).collect::<Result<Vec<_>>>()
        };
        let expected = run(resumable)?;
        assert!(expected[0].iter().any(|&own| own != 0), "the kernel wrote nothing");
        assert_eq!(run(split)?, expected, "groups of {size:?}");
    }
    Ok(())
}

/// The test of a module's `subject`. A kernel that hands its own element to a callee with barriers is
/// not split, so `caller` runs the resumable form.
macro_rules! test_of_subject {
    () => {
        #[kernel]
        fn caller(
            g: Group,
            n: u32,
            x: &[u32],
            y: &mut u32,
            cells: Cells<u32>,
            total: Atomics<u32>,
        ) {
            g.barrier();
            // SAFETY: every work-item passes the same cells.
            unsafe { subject(g, n, x, y, cells, total) };
        }

        #[test]
        fn is_split_and_agrees_with_its_resumable_form() -> Result<()> {
            assert_eq!([subject::__IS_SPLIT, caller::__IS_SPLIT], [true, false]);
            compare(
                |q, range, x, [y, cells, total]| {
                    q.launch(range, subject(5_u32, x, y, cells, total))
                },
                |q, range, x, [y, cells, total]| q.launch(range, caller(5_u32, x, y, cells, total)),
            )
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
