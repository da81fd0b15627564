//! The IR of a kernel's reductions. A `Reducer` is a pointer to its thread's partial result.

use std::any::{Any, TypeId};

use super::{Exit, Expr, builder, constant, parameter, variable};
use crate::lang::convert;
use crate::{Reducer, Reduction};

/// The functions that the entry point needs for one `Reducer`, by their index in the program.
#[derive(Clone, Copy)]
pub(crate) struct ReductionFunctions {
    /// Gives the partial result of no values.
    pub(crate) identity: usize,
    /// Combines two partial results.
    pub(crate) merge: usize,
    /// Turns the last partial result into the output.
    pub(crate) finish: usize,
}

/// `reducer.combine(value)`.
pub fn contribute<T: 'static, R: Reduction<T>>(
    reducer: Expr<Reducer<T, R>>,
    value: Expr<R::Input>,
) -> Expr<()> {
    let total = variable("reducer", Expr::<&R::Total>::of(reducer.id())).deref();
    total.store(R::__trace_merge(total.load(), convert(value)))
}

/// Adds the functions of the kernel's next `Reducer` to the program.
pub(crate) fn declare_reduction<T: 'static, R: Reduction<T>>() {
    let total = |name| parameter::<R::Total>(name).load();
    let functions = ReductionFunctions {
        identity: function("identity", || Exit::new().with(constant(R::__identity()))),
        merge: function("merge", move || {
            Exit::new().with(R::__trace_merge(total("a"), total("b")))
        }),
        finish: function("finish", move || Exit::new().with(R::__trace_finish(total("total")))),
    };
    builder::with(|builder| builder.add_reduction(functions));
}

fn function<F: Fn() -> Expr<()> + Any>(name: &'static str, body: F) -> usize {
    builder::function(name, TypeId::of::<F>(), &|| _ = body())
}
