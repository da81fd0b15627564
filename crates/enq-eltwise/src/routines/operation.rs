//! What a call computes, and who computes it.

use enq_core::view::Read;
use enq_kit::tensor::TensorArg;

use crate::{AsTensor, Function, Provider, Scalar};

/// A function with its post-ops and its provider. The calls also take an [`Alg`](crate::Alg) or a [`Function`].
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Eltwise<'a> {
    pub(crate) function: Function,
    pub(crate) post_ops: &'a [PostOp<'a>],
    pub(crate) provider: Option<Provider>,
}

impl<'a> Eltwise<'a> {
    /// The most post-ops of one call.
    pub const MAX_POST_OPS: usize = 16;
    /// The most of them that are binary.
    pub const MAX_BINARY_POST_OPS: usize = 6;

    /// `function` alone, on enq's own kernels.
    #[inline]
    pub fn new(function: impl Into<Function>) -> Self {
        Self { function: function.into(), post_ops: &[], provider: None }
    }

    /// Applies these in turn to each result, before it is rounded to the output's type. Only a
    /// forward pass has post-ops.
    #[inline]
    pub fn post_ops(self, post_ops: &'a [PostOp<'a>]) -> Self {
        Self { post_ops, ..self }
    }

    /// Runs on `provider`, whatever the [queue's](enq_core::Queue::with_provider) is.
    #[inline]
    pub fn provider(self, provider: Provider) -> Self {
        Self { provider: Some(provider), ..self }
    }
}

impl<F: Into<Function>> From<F> for Eltwise<'_> {
    #[inline]
    fn from(function: F) -> Self {
        Self::new(function)
    }
}

/// A step that follows a forward pass, in the same kernel.
#[derive(Clone, Copy, Debug)]
pub struct PostOp<'a>(pub(crate) PostOpKind<'a>);

#[derive(Clone, Copy, Debug)]
pub(crate) enum PostOpKind<'a> {
    Eltwise(Function),
    Binary(Binary, TensorArg<'a, Read>),
}

impl<'a> PostOp<'a> {
    /// Applies another function: an [`Alg`](crate::Alg) or a [`Function`].
    pub fn eltwise(function: impl Into<Function>) -> Self {
        Self(PostOpKind::Eltwise(function.into()))
    }

    /// Combines the result so far, on the left, with `operand`, which may have any type and layout.
    ///
    /// It has one element, or the output's dimensions with 1 for each that it is repeated along.
    pub fn binary<T: Scalar>(op: Binary, operand: &'a impl AsTensor<T>) -> Self {
        Self(PostOpKind::Binary(op, operand.tensor_arg()))
    }
}

/// The operation of a binary [`PostOp`]. A comparison gives 1 or 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Binary {
    /// `a + b`.
    Add,
    /// `a − b`.
    Sub,
    /// `a·b`.
    Mul,
    /// `a/b`.
    Div,
    /// The smaller, or NaN if either is.
    Min,
    /// The larger, or NaN if either is.
    Max,
    /// `a ≥ b`.
    Ge,
    /// `a > b`.
    Gt,
    /// `a ≤ b`.
    Le,
    /// `a < b`.
    Lt,
    /// `a = b`.
    Eq,
    /// `a ≠ b`.
    Ne,
}
