//! The public routines. Each is declared once, in the grammar of [`enq_kit::routines!`].
//!
//! A declaration's body names the function of [`crate::compose`] that computes it. Its notes are the
//! [`Steps`] that this may use, which the device must have, and which the manual's table shows.

use crate::step::Step;

/// Calls the routine's function in `compose`. `(small or name)` first tries the one in [`crate::small`], which
/// needs none of the steps.
macro_rules! enqueue {
    ($encoder:ident, $steps:expr, (small or $function:ident), $($arg:ident),*) => {{
        $(let mut $arg = $arg;)*
        match crate::small::$function::<T>($encoder, $(&mut $arg),*)? {
            Some(done) => Ok(done),
            None => enqueue!($encoder, $steps, $function, $($arg),*),
        }
    }};
    ($encoder:ident, $steps:expr, $function:ident, $($arg:ident),*) => {{
        if !$steps.only_if_large {
            $encoder.require(&$steps, T::TYPE)?;
        }
        crate::compose::$function::<T>($encoder, $($arg),*)
    }};
}

/// The body of each function: the kit's own, around [`enqueue!`].
macro_rules! run {
    ($form:ident, $q:ident, $name:expr, ($($arg:ident: $role:ident<$ty:ty> $(= $rule:expr)?),*),
        $function:tt, $steps:expr
    ) => {{
        #[allow(unused_imports, reason = "each declaration uses some")]
        use {crate::routines::rules::*, enq_kit::rules::{Len, Size::{self, *}}};
        let compose = |q, name, $($arg),*| -> enq_core::Result<_> {
            let encoder = crate::step::Encoder { q, name };
            enqueue!(encoder, $steps, $function, $($arg),*)
        };
        enq_kit::run_checked!($form, $q, $name, ($($arg: $role<$ty> $(= $rule)?),*), compose)
    }};
}

/// Lists a routine's [`Steps`]. `; trsm` says that it also calls `blas::trsm`, and `; if large` that
/// a small problem needs none of them.
macro_rules! steps {
    ($($step:ident),*) => {
        crate::routines::Steps::of(&[$(crate::step::Step::$step),*])
    };
    ($($step:ident),*; if large) => {
        crate::routines::Steps { only_if_large: true, ..steps![$($step),*] }
    };
    ($($step:ident),*; trsm) => {
        crate::routines::Steps { uses_trsm: true, ..steps![$($step),*] }
    };
}

pub(crate) mod condition;
pub(crate) mod drivers;
pub(crate) mod linear;
#[cfg(test)]
mod manual;
pub(crate) mod orthogonal;
pub(crate) mod rules;
pub(crate) mod spectral;

/// What a routine is made of.
pub(crate) struct Steps {
    pub(crate) list: &'static [Step],
    pub(crate) uses_trsm: bool,
    /// Whether the routine itself requires them of the device, once it has found that the problem is not small.
    pub(crate) only_if_large: bool,
}

impl Steps {
    pub(crate) const fn of(list: &'static [Step]) -> Self {
        Self { list, uses_trsm: false, only_if_large: false }
    }
}
