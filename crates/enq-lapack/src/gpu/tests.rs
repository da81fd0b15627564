//! What is refused before a vendor's library is called.

use enq_blas::internal::CUBLAS_CODES;
use enq_blas::internal::vendor::{Binder, Codes};
use enq_core::prelude::*;
use enq_core::{ErrorKind, Result};
use enq_gpu::Library;

use super::{Rules, Table, Vendor, admit, getrf};
use crate::validate;

enum Absent {}

impl Vendor for Absent {
    type Backend = enq_cuda::Cuda;

    const CODES: Codes = CUBLAS_CODES;
    const DETERMINISTIC: i32 = 1;

    fn table() -> Result<&'static Table> {
        // SAFETY: there is no such file.
        static LIBRARY: Library =
            unsafe { Library::new("it", || vec!["libenq-absent.so".into()], "Install it") };
        // SAFETY: no function is ever found.
        let table = unsafe { Table::new(&mut Binder::new(&LIBRARY, "absent", |_| "")) };
        table.usable().map(|table| &*Box::leak(Box::new(table)))
    }
}

#[test]
fn a_missing_library_fails_the_call_with_nothing_enqueued() -> Result<()> {
    let q = Queue::new(&enq_cpu::device()?)?;
    let mut a = q.upload(&[1.0_f32])?;
    let before = q.stats().commands;
    let call = validate::getrf(&q, a.matrix_mut(1, 1)?)?.unwrap();
    let error = getrf::<Absent, f32>(&q, call).unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::LibraryNotFound { .. }), "{error}");
    assert_eq!((error.command(), q.stats().commands), (Some("lapack::getrf"), before));
    q.wait()
}

#[test]
fn a_matrix_past_32_bit_offsets_is_refused() {
    let too_large = |shape| {
        let error = admit::<Absent>(Rules("test"), &[("a", shape)], |_| Ok(())).unwrap_err();
        matches!(error.kind(), ErrorKind::InvalidArgument { .. })
    };
    assert!(!too_large(MatrixShape::col_major(46_340, 46_340)));
    assert!(too_large(MatrixShape::col_major(46_341, 46_341)));
    assert!(too_large(MatrixShape::col_major(2, 2).with_leading_dimension(1 << 32)));
    assert!(!too_large(MatrixShape::col_major(2, 1).with_leading_dimension(usize::MAX)));
}
