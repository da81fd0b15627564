//! What a device remembers of its kernels.

use std::any::TypeId;

use enq_core::generated::cached;
use enq_core::op::AnyBackend;
use enq_core::{ErrorKind, Queue, Result};

fn key<Test: 'static>(number: usize) -> (TypeId, usize) {
    (TypeId::of::<Test>(), number)
}

#[test]
fn a_key_has_values_of_one_type() -> Result<()> {
    struct Test;
    let device = enq_cpu::device()?;
    cached(&device, key::<Test>(0), &|| Ok(1_u8))?;
    let error = cached(&device, key::<Test>(0), &|| Ok(1_i8)).unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::InvalidArgument { .. }), "{error}");
    Ok(())
}

#[test]
fn a_native_closure_may_look_but_not_build() -> Result<()> {
    struct Test;
    let device = enq_cpu::device()?;
    let q = Queue::new(&device)?;
    cached(&device, key::<Test>(0), &|| Ok(7))?;
    let look = move || {
        assert_eq!(*cached(&device, key::<Test>(0), &|| Ok(8)).unwrap(), 7);
        cached(&device, key::<Test>(1), &|| Ok(9)).map(drop)
    };
    // SAFETY: it neither blocks nor enqueues.
    let error = unsafe { q.native::<AnyBackend, _>((), move |_| Ok(look()?)) }.unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::Reentered { .. }), "{error}");
    Ok(())
}
