//! The arguments that are no operands, from their JSON.

use std::fmt::Debug;

use enq::MatrixShape;
use enq::blas::{Complex32, Complex64, Tf32, bf16, f16};
use serde::Deserialize;
use serde_json::Value;

/// A mode or a number.
pub(super) trait Plain: Sized {
    fn from_json(value: &Value) -> Option<Self>;
}

fn named<M: Debug + Copy>(value: &Value, all: &[M]) -> Option<M> {
    all.iter().copied().find(|mode| value == format!("{mode:?}").as_str())
}

macro_rules! plain {
    (modes: $($mode:ty: $($variant:ident)*;)*) => {$(
        impl Plain for $mode {
            fn from_json(value: &Value) -> Option<Self> {
                named(value, &[$(Self::$variant),*])
            }
        }
    )*};
    (as_they_are: $($plain:ty),*) => {$(
        impl Plain for $plain {
            fn from_json(value: &Value) -> Option<Self> {
                Self::deserialize(value).ok()
            }
        }
    )*};
    (numbers: $($number:ty: $convert:expr;)*) => {$(
        impl Plain for $number {
            fn from_json(value: &Value) -> Option<Self> {
                value.as_f64().map($convert)
            }
        }
    )*};
}

plain! { modes:
    enq::blas::Op: NoTrans Trans ConjTrans;
    enq::blas::Side: Left Right;
    enq::blas::Uplo: Upper Lower;
    enq::blas::Diag: NonUnit Unit;
    enq::Layout: ColMajor RowMajor;
    enq::lapack::Vectors: No Yes;
    enq::lapack::Problem: AxIsLambdaBx AbxIsLambdaX BaxIsLambdaX;
    enq::lapack::Factor: Q P;
    enq::lapack::Norm: One Infinity;
    enq::fft::Norm: Backward Ortho Forward;
    enq::eltwise::Binary: Add Mul Sub Max;
}

plain! { numbers:
    f32: |x| x as f32;
    f64: |x| x;
    Tf32: |x| Tf32(x as f32);
    Complex32: |x| (x as f32).into();
    Complex64: Into::into;
    f16: f16::from_f64;
    bf16: bf16::from_f64;
    i8: |x| x as i8;
    u8: |x| x as u8;
    i32: |x| x as i32;
    usize: |x| x as usize;
}

plain! { as_they_are: bool, String, Vec<usize> }

/// A packed column-major batch.
impl Plain for MatrixShape {
    fn from_json(value: &Value) -> Option<Self> {
        let [count, rows, cols] = <[usize; 3]>::deserialize(value).ok()?;
        Some(Self::col_major(rows, cols).with_batch(count, rows * cols))
    }
}
