//! The routines. Each is described once, and its forms, checks and accesses follow from that.
//!
//! A description gives the routine's names, its arguments, and the [`Problem`] that they make:
//!
//! - The second name, if there is one, takes strided batches, and the third takes lists.
//! - An argument is a `mode`, a `scalar`, or a `view`, `vector` or `matrix`. Those end in `_mut` if
//!   they are written, and have a [`Rule`] for their shape.
//! - After `on` comes what runs it on the CPU and on a GPU, for the table in the manual.

#![allow(clippy::too_many_arguments, reason = "they are the BLAS's, in its order")]

/// Defines the functions of each description.
macro_rules! routines {
    ($(
        #[doc = $summary:literal] $(#[$more:meta])*
        fn $name:ident $(/ $batch:ident $(/ $group:ident)?)? [$($generics:tt)*] $arguments:tt
        => $kind:ident $fields:tt on $cpu:literal, $gpu:literal;
    )*) => {
        $(routines!(@forms [$name $($batch $($group)?)?] [#[doc = $summary] $(#[$more])*]
            { [$($generics)*] $arguments $kind $fields });)*

        #[cfg(test)]
        pub(crate) const DESCRIBED: &[crate::manual::Described] = &[$(crate::manual::Described {
            names: &[stringify!($name) $(, stringify!($batch) $(, stringify!($group))?)?],
            summary: $summary,
            generics: stringify!($($generics)*),
            runs_on: [$cpu, $gpu],
        }),*];
    };
    (@forms [$name:ident $($batch:ident $($group:ident)?)?] [$($doc:tt)*] $rest:tt) => {
        routines!(@define single $name [$($doc)*] $rest);
        $(routines!(@define batch $batch [#[doc = concat!(
            "[`", stringify!($name), "`] for each matrix of a [strided batch](crate#batches)."
        )]] $rest);
        $(routines!(@define group $group [#[doc = concat!(
            "[`", stringify!($name), "`] for each item of a [group](crate#batches)."
        )]] $rest);)?)?
    };
    (@define $form:ident $name:ident [$($doc:tt)*] {
        [$($generics:tt)*] ($($arg:ident: $role:ident<$ty:ty> $(= $rule:expr)?),* $(,)?)
        $kind:ident { $($field:ident $(: $value:expr)?),* $(,)? }
    }) => {
        $($doc)*
        #[allow(clippy::extra_unused_lifetimes, reason = "only scalars have one")]
        pub fn $name<'a, $($generics)*>(
            q: &enq_core::Queue,
            $($arg: argument!(type $form $role 'a $ty)),*
        ) -> enq_core::Result<()> {
            #[allow(unused_imports, reason = "each description uses some")]
            use crate::check::{Rule::*, Size::{self, *}};
            let mut check = crate::check::Check::new(concat!("blas::", stringify!($name)), routines!(@is_batch $form));
            routines!(@body $form q check [$($arg $role)*] {
                $(#[allow(unused_variables, reason = "a mode may serve only a rule")]
                let $arg = argument!(take $form $role check $arg $($rule)?);)*
                crate::problem::Problem { $($field $(: $value)?,)* ..crate::problem::Kind::$kind.blank() }
            })
        }
    };
    (@is_batch batch) => { true };
    (@is_batch $other:ident) => { false };
    (@body group $q:ident $check:ident [$($arg:ident $role:ident)*] $problem:block) => {{
        let len = $check.common_len(&[$(argument!(len $role $arg)),*])?;
        $(let mut $arg = argument!(items $role $arg);)*
        let mut problems = Vec::with_capacity(len);
        while problems.len() < len {
            $(let Some($arg) = $arg.next() else { break };)*
            $check.begin_item(problems.len());
            problems.push($problem);
        }
        $check.run_group($q, &problems)
    }};
    (@body $form:ident $q:ident $check:ident $roles:tt $problem:block) => {{
        let problem = $problem;
        $check.run($q, &problem)
    }};
}

/// What an argument of each role is in each form: its type, and how it is checked.
#[rustfmt::skip]
macro_rules! argument {
    (type $form:ident mode $a:lifetime $ty:ty) => { $ty };
    (type $form:ident scalar $a:lifetime $ty:ty) => { impl Into<enq_core::ScalarArg<$a, $ty>> };
    (type group vector $a:lifetime $ty:ty) => { &[impl enq_core::AsVector<$ty>] };
    (type group matrix $a:lifetime $ty:ty) => { &[impl enq_core::AsMatrix<$ty>] };
    (type group view_mut $a:lifetime $ty:ty) => { &mut [impl enq_core::AsViewMut<$ty>] };
    (type group vector_mut $a:lifetime $ty:ty) => { &mut [impl enq_core::AsVectorMut<$ty>] };
    (type group matrix_mut $a:lifetime $ty:ty) => { &mut [impl enq_core::AsMatrixMut<$ty>] };
    (type single vector $a:lifetime $ty:ty) => { &impl enq_core::AsVector<$ty> };
    (type single vector_mut $a:lifetime $ty:ty) => { &mut impl enq_core::AsVectorMut<$ty> };
    (type batch vector $a:lifetime $ty:ty) => { &impl enq_core::AsMatrix<$ty> };
    (type batch vector_mut $a:lifetime $ty:ty) => { &mut impl enq_core::AsMatrixMut<$ty> };
    (type $form:ident view $a:lifetime $ty:ty) => { &impl enq_core::AsView<$ty> };
    (type $form:ident view_mut $a:lifetime $ty:ty) => { &mut impl enq_core::AsViewMut<$ty> };
    (type $form:ident matrix $a:lifetime $ty:ty) => { &impl enq_core::AsMatrix<$ty> };
    (type $form:ident matrix_mut $a:lifetime $ty:ty) => { &mut impl enq_core::AsMatrixMut<$ty> };

    (take $form:ident mode $check:ident $arg:ident) => { $arg };
    (take group scalar $check:ident $arg:ident) => { $check.factor(stringify!($arg), $arg)? };
    (take $form:ident scalar $check:ident $arg:ident) => { $check.factor(stringify!($arg), $arg.into())? };
    (take $form:ident $role:ident $check:ident $arg:ident $rule:expr) => {
        $check.operand(stringify!($arg), argument!(span $form $role $arg), $rule)?
    };

    (span batch vector $arg:ident) => { $arg.as_matrix() };
    (span batch vector_mut $arg:ident) => { $arg.as_matrix_mut() };
    (span $form:ident matrix $arg:ident) => { $arg.as_matrix() };
    (span $form:ident matrix_mut $arg:ident) => { $arg.as_matrix_mut() };
    (span $form:ident $role:ident $arg:ident) => { $arg.$role() };

    (len mode $arg:ident) => { None };
    (len scalar $arg:ident) => { None };
    (len $role:ident $arg:ident) => { Some((stringify!($arg), $arg.len())) };

    (items mode $arg:ident) => { std::iter::repeat($arg) };
    (items scalar $arg:ident) => { std::iter::repeat($arg.into()) };
    (items $role:ident $arg:ident) => { IntoIterator::into_iter($arg) };
}

pub(crate) mod extensions;
pub(crate) mod level1;
pub(crate) mod level2;
pub(crate) mod level3;
