//! Tensors as the arguments of kernels.
#![cfg(feature = "kernel")]

use enq_core::{ErrorKind, Queue, Result};
use enq_fake::Dialect;
use enq_fake::rig::check_compiling;
use enq_kernel::prelude::*;
use enq_kit::tensor::{Tensor, TensorLayout, TensorMut};

/// Sums over the last dimension.
#[kernel]
fn fold(it: Item, x: NdSlice<u32, 4>, sum: &mut u32) {
    let line = &x[(it.global_id(0), it.global_id(1), it.global_id(2), ..)];
    for l in 0..line.len() {
        *sum += line[l];
    }
}

#[test]
fn a_kernel_finds_each_element_where_the_layout_has_it() {
    check_compiling("tensors", Dialect::Cuda, |rig| {
        let (q, values) = (Queue::new(&rig.device)?, Vec::from_iter((0..120).map(|i| i * i)));
        let from = TensorLayout::from_tag(&[2, 3, 4, 5], "acdb")?;
        let to = TensorLayout::strided(&[2, 3, 4], &[4, 10, 1])?;
        let (x, mut sums) = (q.upload(&values)?, q.zeros(to.storage_len())?);
        q.launch([2, 3, 4], fold(&Tensor::new(&x, &from)?, &mut TensorMut::new(&mut sums, &to)?))?;

        let mut expected = vec![0; to.storage_len()];
        for (i, j, k, l) in (0..120).map(|n| (n % 2, n / 2 % 3, n / 6 % 4, n / 24)) {
            expected[4 * i + 10 * j + k] += values[60 * i + j + 15 * k + 3 * l];
        }
        assert_eq!(q.download(&sums)?.wait()?, expected);
        Ok(())
    });
}

#[test]
fn a_blocked_tensor_is_refused() -> Result<()> {
    let q = Queue::new(&enq_cpu::device()?)?;
    let layout = TensorLayout::from_tag(&[1, 3, 1, 1], "aBx4b")?;
    let (x, mut sums) = (q.zeros(4)?, q.zeros(3)?);
    let error = q.launch([1, 3], fold(&Tensor::new(&x, &layout)?, &mut sums)).unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::InvalidArgument { .. }), "{error}");
    assert!(error.to_string().contains("has blocks"), "{error}");
    Ok(())
}
