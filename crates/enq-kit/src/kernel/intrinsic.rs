//! Device functions that are written in the kernel language's IR, because the language cannot express them.

/// Defines functions that kernel code calls as it does device functions: through a type of the same name.
///
/// Kernel code calls one that is marked `[unsafe]` only
/// in an `unsafe` block. The caller imports `ir` and `Expr`.
macro_rules! intrinsics {
    ($(
        $(#[$doc:meta])*
        $([$unsafety:tt])? fn $name:ident[$($generic:ident: $bound:path),*]($($param:ident: $ty:ty),*) -> $output:ty {
            cpu: |$faults:pat_param| $cpu:expr,
            gpu: $gpu:expr,
        }
    )*) => {$(
        $(#[$doc])*
        #[allow(clippy::unused_unit, reason = "every function names its result")]
        #[inline(always)]
        pub fn $name<$($generic: $bound),*>($($param: $ty),*) -> $output {
            enq_kernel::__private::on_host(#[inline(always)] |$faults| $cpu)
        }

        #[doc(hidden)]
        #[derive(Clone, Copy)]
        #[expect(non_camel_case_types, reason = "it is imported with the function")]
        pub struct $name<'a> {
            faults: &'a enq_kernel::__private::Faults,
        }

        #[doc(hidden)]
        #[allow(clippy::missing_safety_doc, clippy::unused_unit, reason = "as for the function")]
        impl<'a> $name<'a> {
            /// It may be called by any work-item alone.
            pub const RECURSION_IS_NOT_ALLOWED_IN_KERNEL_CODE: u8 = u8::MAX;
            pub const __EFFECTS: u8 = 0;
            pub const __UNIFORM: u64 = 0;

            #[inline(always)]
            pub fn __with(faults: &'a enq_kernel::__private::Faults) -> Self {
                Self { faults }
            }

            #[inline(always)]
            pub $($unsafety)? fn __enq_run<$($generic: $bound),*>(self, $($param: $ty),*) -> ($output,) {
                let $faults = self.faults;
                ($cpu,)
            }

            pub fn __call<$($generic: $bound + 'static),*>(
                function: impl Fn($($ty),*) -> $output + 'static,
                $($param: Expr<$ty>),*
            ) -> Expr<$output> {
                let given = std::any::Any::type_id(&function);
                let expected = std::any::Any::type_id(&$name::<$($generic),*>);
                ir::confirm_callee(stringify!($name), given, expected);
                $gpu
            }
        }
    )*};
}
pub(super) use intrinsics;
