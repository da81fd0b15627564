//! What the tree holds of calls and closures.

use proc_macro2::{Ident, TokenStream};

use super::{Expr, LocalId};

#[derive(Clone)]
pub(crate) struct Callee {
    pub(crate) path: syn::Path,
    pub(crate) generics: Option<syn::AngleBracketedGenericArguments>,
    /// Whether it is given the `Group`.
    pub(crate) cooperative: bool,
    pub(crate) form: CallForm,
}

#[derive(Clone)]
pub(crate) enum CallForm {
    /// The path is that of a device function or a kernel.
    Function,
    /// The first argument borrows what is called.
    Value,
    /// The path is a method's name, and the first argument borrows its receiver.
    Method {
        /// Whether the receiver's variable may allow `&mut self`.
        may_change: bool,
    },
    /// The path is the name of a function of a type or a trait, which these tokens lead to.
    OnType(TokenStream),
}

/// It has no barrier, and a `return` in its body is its own.
#[derive(Clone)]
pub(crate) struct Closure {
    pub(crate) moves: bool,
    pub(crate) captures: Vec<Capture>,
    pub(crate) params: Vec<(LocalId, Option<syn::Type>)>,
    pub(crate) output: Option<syn::Type>,
    pub(crate) body: Expr,
}

#[derive(Clone)]
pub(crate) struct Capture {
    pub(crate) variable: LocalId,
    /// A borrow of the variable, which is mutable if the closure may change it.
    pub(crate) borrow: Expr,
    /// Whether the closure may replace the whole variable.
    pub(crate) is_replaced: bool,
}

/// Lets a method of the program's answer a call in place of the language's operation.
#[derive(Clone)]
pub(crate) struct Choice {
    /// It is counted with the subscripts, and tells the call from all others.
    pub(crate) number: usize,
    pub(crate) name: Ident,
    /// The path before the name, if the call is on a type.
    pub(crate) owner: Option<TokenStream>,
    /// Types of operands with which the language's operation compiles.
    pub(crate) examples: Vec<TokenStream>,
    /// Whether the method may take `&mut self`.
    pub(crate) changes: bool,
    /// For each argument: whether its operand looks through the reference that the program wrote.
    pub(crate) through: Vec<bool>,
}

impl CallForm {
    pub(crate) fn has_receiver(&self) -> bool {
        matches!(self, Self::Value | Self::Method { .. })
    }
}
