//! A copy or a fill that would take the driver many calls is one launch, if the device can compile it.

use enq_core::BoxError;
use enq_core::prelude::*;
use enq_fake::rig::check_compiling;
use enq_fake::{Dialect, Fake};

/// Fills 1,000 `f64`s, and copies them to 100 padded blocks. Returns the launches that this took.
fn launches(fake: &Fake, device: &Device) -> Result<u64, BoxError> {
    enq_kernel::__private::install_fuser(device);
    let q = Queue::new(device)?;
    let (mut x, mut y) = (q.zeros::<f64>(1000)?, q.zeros::<f64>(1300)?);
    let blocks = MatrixShape::col_major(3, 3).with_batch(100, 9);
    let padded = blocks.with_leading_dimension(4).with_batch(100, 13);
    fake.reset_calls();
    q.fill(&mut x, 1.1)?;
    q.copy_matrix(&x.matrix_with(blocks)?, &mut y.matrix_with_mut(padded)?)?;
    let block = [1.1, 1.1, 1.1, 0.0, 1.1, 1.1, 1.1, 0.0, 1.1, 1.1, 1.1, 0.0, 0.0];
    assert_eq!(q.download(&y)?.wait()?, block.repeat(100));
    Ok(fake.calls().get("launch").copied().unwrap_or(0))
}

#[test]
fn a_wide_fill_and_a_copy_of_padded_blocks_are_one_launch_each() {
    let name = "a_wide_fill_and_a_copy_of_padded_blocks_are_one_launch_each";
    check_compiling(name, Dialect::Cuda, |rig| {
        assert_eq!(launches(&rig.fake, &rig.device)?, 2);
        Ok(())
    });
}

#[test]
fn without_a_compiler_the_driver_does_them() -> Result<(), BoxError> {
    // With no kernel registered, it fails every compilation.
    let fake = Fake::new(0);
    assert_eq!(launches(&fake, &fake.open()?)?, 0);
    Ok(())
}
