//! The public routines. Each is declared once, in the grammar of [`enq_kit::routines!`].
//!
//! A declaration's body is the [`Problem`](crate::problem::Problem) that its arguments make: an
//! [`Operation`](crate::problem::Operation) with its fields. There, a view is an operand that has
//! passed its [`Rule`](rules::Rule), and a scalar is a factor. After `launch` comes the function
//! that runs a single call as a kernel, and takes its arguments as they are. `or_own` marks a product, which goes
//! straight to enq's kernel if that is preferred. After `or` comes a fast path in `vendor::direct`,
//! for a routine whose cost is mostly its submission. The notes say what runs it on
//! the CPU and on a GPU, for the table in the manual.

/// The body of each function. It checks the arguments, makes their problem, and runs that.
macro_rules! run {
    (single, $q:ident, $name:expr, ($($arg:ident: $role:ident<$ty:ty> $(= $rule:expr)?),*),
        { $operation:ident $fields:tt launch ($launch:expr) $($more:tt)* }, $notes:expr
    ) => {{
        #[cfg(feature = "gpu")]
        if crate::routines::takes_kernel($q, crate::problem::Operation::$operation) {
            _ = problem!(single, $q, $name, [$($arg $role $($rule)?;)*] $operation $fields);
            return $launch($q, $($arg),*);
        }
        run!(single, $q, $name, ($($arg: $role<$ty> $(= $rule)?),*), { $operation $fields $($more)* }, $notes)
    }};
    ($form:ident, $q:ident, $name:expr, $parameters:tt,
        { $operation:ident $fields:tt launch $launch:tt $($more:tt)* }, $notes:expr
    ) => {
        run!($form, $q, $name, $parameters, { $operation $fields $($more)* }, $notes)
    };
    (single, $q:ident, $name:expr, ($($arg:ident: $role:ident<$ty:ty> $(= $rule:expr)?),*),
        { $operation:ident $fields:tt or_own $($more:tt)* }, $notes:expr
    ) => {{
        #[cfg(feature = "gpu")]
        if crate::kernels::may_choose($q) {
            let problem = problem!(single, $q, $name, [$($arg $role $($rule)?;)*] $operation $fields);
            if let Some(method) = problem.preferred_method() {
                let mut accesses = crate::routines::accesses::Accesses::default();
                $(argument!(enter $role accesses $arg);)*
                // One launch cannot fail halfway.
                return accesses.encoder($q, $name, problem.overwrites()).launch_product(&problem, &method);
            }
        }
        run!(single, $q, $name, ($($arg: $role<$ty> $(= $rule)?),*), { $operation $fields $($more)* }, $notes)
    }};
    ($form:ident, $q:ident, $name:expr, $parameters:tt,
        { $operation:ident $fields:tt or_own $($more:tt)* }, $notes:expr
    ) => {
        run!($form, $q, $name, $parameters, { $operation $fields $($more)* }, $notes)
    };
    (group, $q:ident, $name:expr, ($($arg:ident: $role:ident<$ty:ty> $(= $rule:expr)?),*),
        { $operation:ident $fields:tt $(or $direct:ident)? }, $notes:expr
    ) => {{
        let mut group = crate::routines::group::Group::default();
        enq_kit::for_each_item!($name, "items", ($($arg: $role<$ty>),*), |index, count| {
            let keys = [$(argument!(key $role $arg)),*];
            if let Err(joins) = group.continues(&keys) {
                let checked = || Ok(problem!(single, $q, $name, [$($arg $role $($rule)?;)*] $operation $fields));
                let problem = checked().map_err(|error| crate::routines::group::in_item($name, index, error))?;
                if group.push(&problem, &keys, joins, count - index - 1) {
                    let mut accesses = &mut group.accesses;
                    $(argument!(enter $role accesses $arg);)*
                }
            }
        });
        group.run($q, $name)
    }};
    (single, $q:ident, $name:expr, ($($arg:ident: $role:ident<$ty:ty> $(= $rule:expr)?),*),
        { $operation:ident $fields:tt or $direct:ident }, $notes:expr
    ) => {{
        #[cfg(any(feature = "cuda", feature = "hip"))]
        if let Some(call) = crate::vendor::direct::$direct::<T>(
            $q,
            &problem!(single, $q, $name, [$($arg $role $($rule)?;)*] $operation $fields),
        ) {
            return call.submit($q, $name, ($(argument!(borrow $role $arg),)*));
        }
        crate::routines::out_of_line(move || {
            run!(@general single, $q, $name, [$($arg $role $($rule)?;)*] $operation $fields)
        })
    }};
    ($form:ident, $q:ident, $name:expr, ($($arg:ident: $role:ident<$ty:ty> $(= $rule:expr)?),*),
        { $operation:ident $fields:tt $(or $direct:ident)? }, $notes:expr
    ) => {
        run!(@general $form, $q, $name, [$($arg $role $($rule)?;)*] $operation $fields)
    };
    (@general $form:ident, $q:ident, $name:expr, [$($arg:ident $role:ident $($rule:expr)?;)*] $operation:ident $fields:tt) => {{
        let problem = problem!($form, $q, $name, [$($arg $role $($rule)?;)*] $operation $fields);
        let mut accesses = crate::routines::accesses::Accesses::default();
        $(argument!(enter $role accesses $arg);)*
        accesses.run($q, $name, &problem)
    }};
}

/// Checks each argument, and gives the problem that they make.
macro_rules! problem {
    (@form batch) => { enq_kit::rules::Form::Batch };
    (@form single) => { enq_kit::rules::Form::Single };
    ($form:ident, $q:ident, $name:expr, [$($arg:ident $role:ident $($rule:expr)?;)*]
        $operation:ident { $($field:ident $(: $value:expr)?),* $(,)? }
    ) => {{
        #[allow(unused_imports, reason = "each declaration uses some")]
        use crate::routines::rules::{Rule::*, Size::{self, Exactly, K, M, N}, order_on};
        let mut check = crate::routines::rules::Check::new($q, $name, problem!(@form $form));
        $(#[allow(unused_variables, reason = "a mode may serve only a rule")]
        let $arg = argument!(check $role check $arg $($rule)?);)*
        crate::problem::Problem { $($field $(: $value)?,)* ..crate::problem::Operation::$operation.blank() }
    }};
}

/// For an argument of each role: its checked form, its entry among the call's accesses, its key in a
/// group, and its borrow.
#[rustfmt::skip]
macro_rules! argument {
    (check mode $check:ident $arg:ident) => { $arg };
    (check scalar $check:ident $arg:ident) => { $check.factor(stringify!($arg), &$arg)? };
    (check $role:ident $check:ident $arg:ident $rule:expr) => {
        $check.apply(stringify!($arg), crate::routines::accesses::Argument::operand(&$arg), $rule)?
    };

    (enter mode $accesses:ident $arg:ident) => {};
    (enter scalar $accesses:ident $arg:ident) => { if let Some(view) = $arg.on_device() { argument!(enter view $accesses view) } };
    (enter $role:ident $accesses:ident $arg:ident) => { crate::routines::accesses::Argument::enter($arg, &mut $accesses) };

    (key mode $arg:ident) => { crate::routines::group::Key::default() };
    (key scalar $arg:ident) => { crate::routines::group::Key::of_factor($arg.on_device().is_some()) };
    (key $role:ident $arg:ident) => { crate::routines::accesses::Argument::key(&$arg) };

    (borrow mode $arg:ident) => { () };
    (borrow $role:ident $arg:ident) => { $arg };
}

mod accesses;
pub(crate) mod extensions;
mod group;
pub(crate) mod level1;
pub(crate) mod level2;
pub(crate) mod level3;
#[cfg(test)]
mod manual;
pub(crate) mod matmul;
mod rules;

/// Whether the queue runs this operation as a kernel.
#[inline(always)]
fn takes_kernel(q: &enq_core::Queue, operation: crate::problem::Operation) -> bool {
    operation.implementations().find(q.provider(), q.device().info())
        == Some(enq_kit::Route::Kernel)
}

/// Keeps the general code, and the values that it spills, out of a function with a fast path.
#[inline(never)]
fn out_of_line<R>(general: impl FnOnce() -> R) -> R {
    general()
}
