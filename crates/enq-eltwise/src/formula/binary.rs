//! The binary operations.

use enq_kernel::prelude::*;

macro_rules! operations {
    ($($name:ident($a:ident, $b:ident) $body:block)*) => {$(
        #[device_fn]
        pub(crate) fn $name<F: Float>($a: F, $b: F) -> F $body
    )*};
}

operations! {
    add(a, b) { a + b }
    sub(a, b) { a - b }
    mul(a, b) { a * b }
    div(a, b) { a / b }
    min(a, b) { if (a < b) | a.is_nan() { a } else { b } }
    max(a, b) { if (a > b) | a.is_nan() { a } else { b } }
    ge(a, b) { (a >= b) as F }
    gt(a, b) { (a > b) as F }
    le(a, b) { (a <= b) as F }
    lt(a, b) { (a < b) as F }
    eq(a, b) { (a == b) as F }
    ne(a, b) { (a != b) as F }
}
