//! Tables of routines: one declaration gives a routine's functions, their checks and its row in a manual.

/// Declares routines.
///
/// ```
/// use enq_core::op::{self, Call, Host};
/// use enq_core::view::{RawView, RawViewMut};
/// use enq_core::{Queue, Result, View, ViewMut};
/// use enq_kit::rules::{Len, Size::N};
///
/// enq_kit::routines! {
///     { family: "mine" }
///
///     /// Enqueues `y ← x`, in reverse.
///     fn reverse [] (x: view<u32> = Len(N), y: view_out<u32> = Len(N)) => enqueue_reverse;
/// }
///
/// fn enqueue_reverse(q: &Queue, name: &'static str, x: View<u32>, y: ViewMut<u32>) -> Result<()> {
///     let call = Call::<Host, (RawView<u32>, RawViewMut<u32>)>::new(name, |cx| {
///         Ok(cx.enqueue(|(x, y)| {
///             y.iter_mut().zip(x.iter().rev()).for_each(|(y, x)| *y = *x);
///             Ok(())
///         })?)
///     });
///     // SAFETY: the closure only enqueues, and the work touches only its arguments.
///     unsafe { op::submit(q, call, (x, y)) }
/// }
///
/// let q = Queue::new(&enq_cpu::device()?)?;
/// let (x, mut y) = (q.upload(&[1, 2, 3])?, q.zeros(3)?);
/// reverse(&q, &x, &mut y)?;
/// assert_eq!(q.download(&y)?.wait()?, [3, 2, 1]);
/// let error = reverse(&q, &x, &mut q.zeros(2)?).unwrap_err();
/// assert!(error.to_string().starts_with("mine::reverse: invalid `y`"));
/// # Ok::<(), enq_core::Error>(())
/// ```
///
/// # A declaration
///
/// ```text
/// /// One line that says what it computes. More documentation may follow.
/// fn name / batch_name / group_name (or alias if CONDITION) [generics] (parameter: role<Type> = rule, ..)
///     -> Output, GroupOutput => body on notes;
/// ```
///
/// | Part | Meaning |
/// |---|---|
/// | `name` | a public function that takes the queue, and then the parameters |
/// | `/ batch_name` | optional: the same for strided batches of matrices |
/// | `/ group_name` | optional: the same for slices of arguments, which are all checked before any is enqueued |
/// | `(or alias if ..)` | optional: a second name of the first function, which errors use if the condition holds |
/// | `= rule` | optional: a [`Rule`](crate::rules::Rule), which may mention the other parameters |
/// | `-> Output` | optional: what `body` returns. The group's function collects those into `GroupOutput` |
/// | `body` | a function of the queue, the routine's name, and the arguments, once they have passed their rules |
/// | `on notes` | optional: a constant for the routine's [`Description`] |
///
/// | Role | The function takes | `body` gets |
/// |---|---|---|
/// | `view`, `vector`, `matrix` | `&impl AsView`, `AsVector` or `AsMatrix`. In a batch, a vector is a matrix of one column | that view |
/// | the same with `_mut` | `&mut` of the trait that writes | a view that it may read and write |
/// | `view_out`, `matrix_out` | likewise | a view that it overwrites, and does not read first |
/// | `optional_out` | `Option<MatrixMut>`; in a group, `&mut` of a slice of those | the same, to overwrite |
/// | `scalar` | a number, or a view of one element | a `ScalarArg` |
/// | `mode` | the value, which a whole group shares | the value |
/// | `group_mode` | the value; in a group, a slice with one for each item | the value |
/// | `object` | a reference; in a group, a slice of `impl AsRef` | the reference |
///
/// Every view is checked to be aligned and on the queue's device. If `body` fails after some of its
/// commands, the outputs that those wrote fail too.
///
/// # The header
///
/// - `family` comes before each routine's name in errors.
/// - `runner: name`, optional, is a macro that expands to each function's body, in the place of
///   [`run_checked!`](crate::run_checked), and is called as that is. Then `body` may be any one token tree.
/// - `notes: Type`, optional, also declares `ROUTINES`, a slice of [`Description`]s. It exists only in
///   tests, for one that keeps a manual's table current.
#[macro_export]
macro_rules! routines {
    ({ family: $family:literal $(, runner: $runner:ident)? $(, notes: $notes:ty)? } $($rest:tt)*) => {
        $crate::__declare!(@all { $family [$($runner)?] } [$($notes)?] $($rest)*);
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __declare {
    (@all $header:tt $notes_type:tt $(
        #[doc = $summary:literal] $(#[$more:meta])*
        fn $name:ident $(/ $batch:ident $(/ $group:ident)?)? $((or $alias:ident if $condition:expr))?
            [$($generics:tt)*] $parameters:tt $(-> $output:ty $(, $group_output:ty)?)?
            => $body:tt $(on $notes:expr)?;
    )*) => {
        $($crate::__declare!(@forms
            [#[doc = $summary] $(#[$more])*] [$name $($batch $($group)?)?] [$($alias $condition)?]
            [$($output)?] [$($($group_output)?)?]
            { $header [$($generics)*] $parameters $body [$($notes)?] }
        );)*

        $crate::__declare!(@table $notes_type $({
            name: stringify!($name),
            other_forms: &[$(stringify!($batch) $(, stringify!($group))?)?],
            aliases: &[$(stringify!($alias))?],
            first_line: $summary,
            generics: stringify!($($generics)*),
            parameters: $crate::__declare!(@parameters $parameters),
            $(notes: $notes)?
        })*);
    };
    (@table [] $($description:tt)*) => {};
    (@table [$notes_type:ty] $({ $($field:tt)* })*) => {
        #[cfg(test)]
        pub(crate) const ROUTINES: &[$crate::Description<$notes_type>] =
            &[$($crate::Description { $($field)* }),*];
    };
    (@parameters ($($name:ident: $role:ident<$ty:ty> $(= $rule:expr)?),* $(,)?)) => {
        &[$([stringify!($name), stringify!($role), stringify!($($rule)?)]),*]
    };
    (@forms $docs:tt [$name:ident $($batch:ident $($group:ident)?)?] [$($alias:ident $condition:expr)?]
        $output:tt $group_output:tt $shared:tt
    ) => {
        $crate::__declare!(@function single $name $docs [$($alias $condition)?] $output $shared);
        $(pub use $name as $alias;)?
        $(
            $crate::__declare!(@function batch $batch [#[doc = concat!(
                "[`", stringify!($name), "`] for each matrix of a [strided batch](crate#batches)."
            )]] [] $output $shared);
            $($crate::__declare!(@function group $group [#[doc = concat!(
                "[`", stringify!($name), "`] for each item of a [group](crate#batches)."
            )]] [] $group_output $shared);)?
        )?
    };
    (@function $form:ident $name:ident $docs:tt $alias:tt $output:tt {
        $header:tt $generics:tt ($($arg:ident: $role:ident<$ty:ty> $(= $rule:expr)?),* $(,)?) $body:tt $notes:tt
    }) => {
        $crate::__declare!(@lifetime [$($role)*]
            $form $name $docs $alias $output $header $generics
            ($($arg: $role<$ty> $(= $rule)?),*) $body $notes);
    };
    // Only a function with a scalar needs a named lifetime.
    (@lifetime [scalar $($role:ident)*] $($rest:tt)*) => { $crate::__declare!(@define ['a,] 'a $($rest)*); };
    (@lifetime [$other:ident $($role:ident)*] $($rest:tt)*) => { $crate::__declare!(@lifetime [$($role)*] $($rest)*); };
    (@lifetime [] $($rest:tt)*) => { $crate::__declare!(@define [] '_ $($rest)*); };
    (@define [$($declared:tt)*] $lifetime:lifetime $form:ident $name:ident [$($docs:tt)*]
        [$($alias:ident $condition:expr)?] [$($output:ty)?] { $family:literal $runner:tt } [$($generics:tt)*]
        ($($arg:ident: $role:ident<$ty:ty> $(= $rule:expr)?),*) $body:tt [$($notes:expr)?]
    ) => {
        $($docs)*
        #[allow(clippy::too_many_arguments, reason = "they are the routine's, in its usual order")]
        #[allow(unused_parens, reason = "the brackets stand for `()` if there is no output")]
        pub fn $name<$($declared)* $($generics)*>(
            q: &$crate::__macros::core::Queue,
            $($arg: $crate::__role!(type $form $role $lifetime $ty)),*
        ) -> $crate::__macros::core::Result<($($output)?)> {
            $(let $arg = $crate::__role!(argument $form $role $ty, $arg);)*
            $crate::__declare!(@run $runner
                $form,
                q,
                $(if $condition { concat!($family, "::", stringify!($alias)) } else)?
                    { concat!($family, "::", stringify!($name)) },
                ($($arg: $role<$ty> $(= $rule)?),*),
                $body
                $(, $notes)?
            )
        }
    };
    (@run [] $($call:tt)*) => { $crate::run_checked!($($call)*) };
    (@run [$runner:ident] $($call:tt)*) => { $runner!($($call)*) };
}

/// The body that [`routines!`] gives a function: it checks each argument, and calls the routine's `body`.
///
/// Its arguments are the form (`single`, `batch` or `group`), the queue, the routine's name, the
/// parameters as they were declared, `body`, and the notes if there are any. Unless the form is
/// `group`, each parameter's name already holds what its role gives to `body`.
#[macro_export]
macro_rules! run_checked {
    (group, $q:ident, $name:expr, ($($arg:ident: $role:ident<$ty:ty> $(= $rule:expr)?),*), $body:tt $(, $notes:expr)?) => {{
        let mut outputs = $crate::__macros::core::op::Outputs::new($q);
        let mut groups = Vec::new();
        $crate::for_each_item!($name, "groups", ($($arg: $role<$ty>),*), |index, count| {
            let form = $crate::rules::Form::Group(index);
            let mut checker = $crate::rules::Checker::new($name, $q.device(), form);
            $($crate::__role!(check $role checker $arg $($rule)?);)*
            $($crate::__role!(output $role outputs $arg);)*
            groups.reserve(count - index);
            groups.push(($($arg,)*));
        });
        outputs.finish(groups.into_iter().map(|($($arg,)*)| $body($q, $name, $($arg),*)).collect())
    }};
    ($form:ident, $q:ident, $name:expr, ($($arg:ident: $role:ident<$ty:ty> $(= $rule:expr)?),*), $body:tt $(, $notes:expr)?) => {{
        let mut checker = $crate::rules::Checker::new($name, $q.device(), $crate::__role!(form $form));
        $($crate::__role!(check $role checker $arg $($rule)?);)*
        let mut outputs = $crate::__macros::core::op::Outputs::new($q);
        $($crate::__role!(output $role outputs $arg);)*
        outputs.finish($body($q, $name, $($arg),*))
    }};
}

/// For a runner of [`routines!`]: runs a block for each item of a grouped call.
///
/// It takes the routine's name, the word for its items, and its parameters without their rules. In
/// the block, each parameter's name holds that item's argument. If the slices differ in length, it
/// returns an error from the function around it.
#[macro_export]
macro_rules! for_each_item {
    ($name:expr, $unit:literal, ($($arg:ident: $role:ident<$ty:ty>),*), |$index:ident, $count:ident| $block:block) => {{
        let $count = $crate::rules::common_len($name, $unit, &[$($crate::__role!(len $role $arg)),*])?;
        $(let mut $arg = $crate::__role!(items $role $arg);)*
        for $index in 0..$count {
            $(let Some($arg) = $arg.next() else { break };)*
            $(let $arg = $crate::__role!(item $role $ty, $arg);)*
            $block
        }
    }};
}

/// What each role of a parameter means.
#[doc(hidden)]
#[macro_export]
#[rustfmt::skip]
macro_rules! __role {
    (form single) => { $crate::rules::Form::Single };
    (form batch) => { $crate::rules::Form::Batch };

    // The type that the public function takes.
    (type group group_mode $a:lifetime $ty:ty) => { &[$ty] };
    (type group object $a:lifetime $ty:ty) => { &[impl AsRef<$ty>] };
    (type group view $a:lifetime $ty:ty) => { &[impl $crate::__macros::core::AsView<$ty>] };
    (type group vector $a:lifetime $ty:ty) => { &[impl $crate::__macros::core::AsVector<$ty>] };
    (type group matrix $a:lifetime $ty:ty) => { &[impl $crate::__macros::core::AsMatrix<$ty>] };
    (type group view_mut $a:lifetime $ty:ty) => { &mut [impl $crate::__macros::core::AsViewMut<$ty>] };
    (type group vector_mut $a:lifetime $ty:ty) => { &mut [impl $crate::__macros::core::AsVectorMut<$ty>] };
    (type group matrix_mut $a:lifetime $ty:ty) => { &mut [impl $crate::__macros::core::AsMatrixMut<$ty>] };
    (type group optional_out $a:lifetime $ty:ty) => { &mut [Option<$crate::__macros::core::MatrixMut<'_, $ty>>] };
    (type batch vector $a:lifetime $ty:ty) => { &impl $crate::__macros::core::AsMatrix<$ty> };
    (type batch vector_mut $a:lifetime $ty:ty) => { &mut impl $crate::__macros::core::AsMatrixMut<$ty> };
    (type $form:ident mode $a:lifetime $ty:ty) => { $ty };
    (type $form:ident group_mode $a:lifetime $ty:ty) => { $ty };
    (type $form:ident object $a:lifetime $ty:ty) => { &$ty };
    (type $form:ident scalar $a:lifetime $ty:ty) => { impl Into<$crate::__macros::core::ScalarArg<$a, $ty>> };
    (type $form:ident view $a:lifetime $ty:ty) => { &impl $crate::__macros::core::AsView<$ty> };
    (type $form:ident vector $a:lifetime $ty:ty) => { &impl $crate::__macros::core::AsVector<$ty> };
    (type $form:ident matrix $a:lifetime $ty:ty) => { &impl $crate::__macros::core::AsMatrix<$ty> };
    (type $form:ident view_mut $a:lifetime $ty:ty) => { &mut impl $crate::__macros::core::AsViewMut<$ty> };
    (type $form:ident vector_mut $a:lifetime $ty:ty) => { &mut impl $crate::__macros::core::AsVectorMut<$ty> };
    (type $form:ident matrix_mut $a:lifetime $ty:ty) => { &mut impl $crate::__macros::core::AsMatrixMut<$ty> };
    (type $form:ident view_out $a:lifetime $ty:ty) => { $crate::__role!(type $form view_mut $a $ty) };
    (type $form:ident matrix_out $a:lifetime $ty:ty) => { $crate::__role!(type $form matrix_mut $a $ty) };
    (type $form:ident optional_out $a:lifetime $ty:ty) => { Option<$crate::__macros::core::MatrixMut<'_, $ty>> };

    // What a runner is given. Each conversion is made once, so the checks see what then runs.
    (argument $form:ident scalar $ty:ty, $arg:ident) => { $arg.into() };
    (argument group $role:ident $ty:ty, $arg:ident) => { $arg };
    (argument batch vector $ty:ty, $arg:ident) => { (*$arg).as_matrix() };
    (argument batch vector_mut $ty:ty, $arg:ident) => { (*$arg).as_matrix_mut() };
    (argument $form:ident view $ty:ty, $arg:ident) => { (*$arg).view() };
    (argument $form:ident view_mut $ty:ty, $arg:ident) => { (*$arg).view_mut() };
    (argument $form:ident view_out $ty:ty, $arg:ident) => { (*$arg).view_mut() };
    (argument $form:ident vector $ty:ty, $arg:ident) => { (*$arg).vector() };
    (argument $form:ident vector_mut $ty:ty, $arg:ident) => { (*$arg).vector_mut() };
    (argument $form:ident matrix $ty:ty, $arg:ident) => { (*$arg).as_matrix() };
    (argument $form:ident matrix_mut $ty:ty, $arg:ident) => { (*$arg).as_matrix_mut() };
    (argument $form:ident matrix_out $ty:ty, $arg:ident) => { (*$arg).as_matrix_mut() };
    (argument $form:ident $role:ident $ty:ty, $arg:ident) => { $arg };

    // A grouped call's argument: its length, its items, and what each item becomes.
    (len mode $arg:ident) => { None };
    (len scalar $arg:ident) => { None };
    (len $role:ident $arg:ident) => { Some((stringify!($arg), $arg.len())) };
    (items mode $arg:ident) => { std::iter::repeat($arg) };
    (items scalar $arg:ident) => { std::iter::repeat($arg) };
    (items $role:ident $arg:ident) => { IntoIterator::into_iter($arg) };
    (item scalar $ty:ty, $arg:ident) => { $arg };
    (item group_mode $ty:ty, $arg:ident) => { *$arg };
    (item object $ty:ty, $arg:ident) => { AsRef::<$ty>::as_ref($arg) };
    (item optional_out $ty:ty, $arg:ident) => { $arg.as_mut().map($crate::__macros::core::AsMatrixMut::<$ty>::as_matrix_mut) };
    (item $role:ident $ty:ty, $arg:ident) => { $crate::__role!(argument single $role $ty, $arg) };

    // The checks of `run_checked!`.
    (rule $checker:ident $arg:ident, $value:expr $(, $rule:expr)?) => {
        $($crate::rules::Rule::check($rule, &mut $checker, stringify!($arg), $value)?;)?
    };
    (check mode $checker:ident $arg:ident $($rule:expr)?) => { $crate::__role!(rule $checker $arg, &$arg $(, $rule)?); };
    (check group_mode $checker:ident $arg:ident $($rule:expr)?) => { $crate::__role!(rule $checker $arg, &$arg $(, $rule)?); };
    (check object $checker:ident $arg:ident $($rule:expr)?) => { $crate::__role!(rule $checker $arg, $arg $(, $rule)?); };
    (check scalar $checker:ident $arg:ident) => {
        $crate::__macros::core::ScalarArg::check(&$arg, $checker.operation(), stringify!($arg))?;
        if let Some(view) = $arg.on_device() {
            $checker.memory(stringify!($arg), &view)?;
        }
    };
    (check optional_out $checker:ident $arg:ident $($rule:expr)?) => {
        if let Some(matrix) = &$arg {
            $crate::__role!(rule $checker $arg, matrix $(, $rule)?);
            $checker.memory(stringify!($arg), matrix)?;
        }
    };
    (check $role:ident $checker:ident $arg:ident $($rule:expr)?) => {
        $crate::__role!(rule $checker $arg, &$arg $(, $rule)?);
        $checker.memory(stringify!($arg), &$arg)?;
    };

    // What `run_checked!` tells `Outputs`.
    (output view_mut $outputs:ident $arg:ident) => { $outputs.updates(&$arg) };
    (output vector_mut $outputs:ident $arg:ident) => { $outputs.updates(&$arg) };
    (output matrix_mut $outputs:ident $arg:ident) => { $outputs.updates(&$arg) };
    (output view_out $outputs:ident $arg:ident) => { $outputs.overwrites(&$arg) };
    (output matrix_out $outputs:ident $arg:ident) => { $outputs.overwrites(&$arg) };
    (output optional_out $outputs:ident $arg:ident) => { $arg.iter().for_each(|matrix| $outputs.overwrites(matrix)) };
    (output $role:ident $outputs:ident $arg:ident) => {};
}

/// One declaration of [`routines!`], for the table in a manual.
#[derive(Clone, Copy, Debug)]
pub struct Description<Notes> {
    /// The name of its first function.
    pub name: &'static str,
    /// The names of its functions for a batch and for a group, as far as it has those.
    pub other_forms: &'static [&'static str],
    /// Its second name, if it has one.
    pub aliases: &'static [&'static str],
    /// The first line of its documentation.
    pub first_line: &'static str,
    /// Its generic parameters, as they were written.
    pub generics: &'static str,
    /// The name, the role and the rule of each parameter, as they were written.
    pub parameters: &'static [[&'static str; 3]],
    /// What follows `on`.
    pub notes: Notes,
}

impl<Notes> Description<Notes> {
    /// The first line of its documentation, without its full stop. A link keeps only its text.
    pub fn summary(&self) -> String {
        let mut parts = self.first_line.trim().trim_end_matches('.').split("](");
        let first = parts.next().unwrap_or_default();
        let rest = parts.map(|part| part.split_once(')').map_or(part, |(_, after)| after));
        std::iter::once(first).chain(rest).collect::<String>().replace(['[', ']'], "")
    }
}
