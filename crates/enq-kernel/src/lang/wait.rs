//! Where an unchecked kernel waits for the kernel ahead of it. `enq-kit` has the API.

use std::any::Any;

use crate::cpu::Faults;
use crate::ir::{self, Expr, Op};

/// Defines functions that kernel code calls as it does device functions: through a type of the same name.
macro_rules! waits {
    ($($(#[$doc:meta])* $name:ident = $op:ident;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name(prepared: u64) {
            let _ = prepared;
        }

        #[doc(hidden)]
        #[derive(Debug)]
        #[expect(non_camel_case_types, reason = "it is imported with the function")]
        pub struct $name {}

        #[doc(hidden)]
        impl $name {
            /// It may be called by any work-item alone.
            pub const RECURSION_IS_NOT_ALLOWED_IN_KERNEL_CODE: u8 = u8::MAX;
            pub const __EFFECTS: u8 = 0;

            #[inline(always)]
            pub fn __with(_: &Faults) -> Self {
                Self {}
            }

            #[inline(always)]
            pub fn __enq_run(self, _: u64) -> ((),) {
                ((),)
            }

            pub fn __call(function: impl Fn(u64) + 'static, prepared: Expr<u64>) -> Expr<()> {
                ir::confirm_callee(stringify!($name), function.type_id(), $name.type_id());
                ir::op(Op::$op, &[prepared.id()])
            }
        }
    )*};
}

waits! {
    /// In an unchecked kernel, waits until the commands ahead have ended. A kernel that never calls it
    /// waits at its start. One that does may touch only local memory until then.
    ///
    /// A compiler puts off whatever is not needed yet. In a small launch, all that `prepared` depends
    /// on is computed before the wait, while the kernel ahead is still running.
    wait_for_inputs = WaitForInputs;
    /// In an unchecked kernel, waits as `wait_for_inputs` does, unless the launch may *load early*.
    ///
    /// Between this call and that one, the kernel may load from the first view or borrow among its
    /// launch's arguments. A batch lets it go on where nothing that may still be running writes there.
    wait_unless_early = WaitUnlessEarly;
}
