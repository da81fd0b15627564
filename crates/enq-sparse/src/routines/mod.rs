//! The public functions: their checks, and the choice of an implementation.

pub(crate) mod conversions;
pub(crate) mod products;
pub(crate) mod triangular;

use enq_core::op::Outputs;
use enq_core::view::{Access, Shape, Span, Strided, Write};
use enq_core::{Element, Provider, Queue, Result, ScalarArg};
use enq_kit::rules::{Checker, Form};
use enq_kit::{Implementations, Route, Vendor};

use crate::{Kind, Op, Scalar, SparseView};

/// The checks of one call.
struct Rules<'q>(Checker<'q>);

impl<'q> Rules<'q> {
    /// Checks the sparse matrix `a`.
    #[inline]
    fn new<T: Element>(name: &'static str, q: &'q Queue, a: &SparseView<T>) -> Result<Self> {
        let check = Checker::new(name, q.device(), Form::Single);
        check.same_device(a.structure.device())?;
        if a.kind != Kind::General {
            let why = "its rows, as only a general matrix need not be square";
            check.agree("a", (a.cols(), "columns"), (a.rows(), why))?;
        }
        Ok(Self(check))
    }

    #[inline]
    fn scalar<T: Element>(&self, argument: &str, scalar: &ScalarArg<T>) -> Result<()> {
        scalar.check(self.0.operation(), argument)?;
        scalar.on_device().map_or(Ok(()), |view| self.0.memory(argument, &view))
    }

    /// `wanted` is a length and the reason for it.
    #[inline]
    fn vector<'s, T: Element, A: Access>(
        &self,
        argument: &str,
        vector: &Span<'s, T, Strided, A>,
        wanted: (usize, &str),
    ) -> Result<()>
    where
        Span<'s, T, Strided, A>: enq_core::Args,
    {
        self.0.agree(argument, (vector.len(), "elements"), wanted)?;
        self.0.memory(argument, vector)
    }
}

/// The rows and the columns of `op(A)`, each with the words for it in an error.
#[inline]
fn size_of_op<T: Element>(op: Op, a: &SparseView<T>) -> [(usize, &'static str); 2] {
    let [rows, cols] = [(a.rows(), "the rows of `a`"), (a.cols(), "the columns of `a`")];
    if op == Op::NoTrans { [rows, cols] } else { [cols, rows] }
}

/// The output of a call, which it does not read if `beta` is 0.
#[inline]
fn output<'a, T: Scalar, S: Shape>(
    q: &'a Queue,
    beta: ScalarArg<T>,
    span: &Span<'a, T, S, Write>,
) -> Outputs<'a> {
    let mut outputs = Outputs::new(q);
    if beta.on_host() == Some(T::ZERO) {
        outputs.overwrites(span);
    } else {
        outputs.updates(span);
    }
    outputs
}

/// What all routines have.
const OWN: Implementations = Implementations::NONE.host().kernel();

/// The route of a routine that cuSPARSE runs on request. AMD's devices always get enq's kernels.
#[inline]
fn route_with_cusparse(name: &str, q: &Queue) -> Result<Route> {
    let is_requested = q.provider() == Provider::Vendor;
    if is_requested { OWN.vendor(Vendor::Nvidia) } else { OWN }.route(name, q)
}
