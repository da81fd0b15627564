//! The small tree that a function is lowered to. Patterns, `match`, `for`, `while` and the
//! short-circuit operators are gone from it, so both targets get the same meaning for them.

use proc_macro2::{Ident, Span, TokenStream};

/// The widest set of work-items for which a value, or a place in the code, is the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Root,
    WorkGroup,
    SubGroup,
    WorkItem,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct LocalId(pub(crate) usize);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct LoopId(pub(crate) usize);

pub(crate) struct Local {
    pub(crate) name: Ident,
    pub(crate) mutable: bool,
    pub(crate) role: Role,
    /// Its level before anything is assigned to it.
    pub(crate) level: Level,
    /// Whether its length is the same everywhere, whatever its elements are.
    pub(crate) fixed_len: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Plain,
    /// A reference to one value. Operators look through it.
    Reference,
    Group,
}

pub(crate) struct Body {
    /// The parameters come first.
    pub(crate) locals: Vec<Local>,
    pub(crate) loops: usize,
    pub(crate) expr: Expr,
}

#[derive(Clone)]
pub(crate) struct Expr {
    pub(crate) kind: Kind,
    pub(crate) span: Span,
}

#[derive(Clone)]
pub(crate) enum Kind {
    /// A literal, a path or a `const` block: Rust that the host evaluates.
    Const(TokenStream),
    Local(LocalId),
    Field(Box<Expr>, syn::Member),
    Index(Box<Expr>, Box<Expr>),
    Deref(Box<Expr>),
    Borrow {
        mutable: bool,
        place: Box<Expr>,
    },
    Op(Op, Vec<Expr>),
    Call(Callee, Vec<Expr>),
    Assign {
        place: Box<Expr>,
        op: Option<Op>,
        value: Box<Expr>,
    },
    If {
        condition: Box<Expr>,
        then: Box<Expr>,
        otherwise: Box<Expr>,
    },
    Block(Vec<Stmt>, Option<Box<Expr>>),
    /// `latch` runs after `body`, and after a `continue`.
    Loop {
        id: LoopId,
        unroll: Unroll,
        body: Box<Expr>,
        latch: Box<Expr>,
    },
    Break(LoopId, Box<Expr>),
    Continue(LoopId),
    Return(Box<Expr>),
    /// An `unsafe` block: the program vouches for the barriers in it.
    Trusted(Box<Expr>),
}

#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "a function has few, and they live for a moment")]
pub(crate) enum Stmt {
    Let(LocalId, Option<syn::Type>, Option<Expr>),
    Expr(Expr),
    /// A `const` or a `type`.
    Item(TokenStream),
    /// The arms of a `match` on the local that never runs, so that rustc checks the patterns.
    Check(LocalId, TokenStream),
}

#[derive(Clone)]
pub(crate) enum Unroll {
    Default,
    Full,
    By(syn::Expr),
}

/// Something built into the language.
#[derive(Clone)]
pub(crate) struct Op {
    /// What the emitter knows it by.
    pub(crate) name: String,
    pub(crate) form: Form,
    /// The result varies at least this much, and as much as the arguments from this index on.
    pub(crate) varies: (Level, usize),
    /// All work-items of this level must reach it together.
    pub(crate) sync: Option<Level>,
}

/// How the CPU does it. The same Rust, never run, gives the GPU's expansion its types.
///
/// None is a method call: a trait of the program's could answer that, and keep the `Cells` or the
/// `Group` that it is given beyond the launch.
#[derive(Clone)]
pub(crate) enum Form {
    /// A function of the runtime module, which takes the fault flags last if `faults`.
    Runtime {
        path: TokenStream,
        faults: bool,
    },
    /// A function under the path that the program wrote.
    Path(TokenStream),
    /// `group.local::<T, N>()`, whose memory is told from others by its place in the source.
    LocalMemory(Option<syn::AngleBracketedGenericArguments>),
    Tuple,
    Array,
    Repeat(syn::Expr),
    Struct(syn::Path, Vec<syn::Member>),
}

#[derive(Clone)]
pub(crate) struct Callee {
    pub(crate) path: syn::Path,
    pub(crate) generics: Option<syn::AngleBracketedGenericArguments>,
    /// Whether it is given the `Group`.
    pub(crate) cooperative: bool,
}

impl Op {
    /// One whose result varies as its arguments do.
    pub(crate) fn pure(name: &str, form: Form) -> Self {
        Self { name: name.into(), form, varies: (Level::Root, 0), sync: None }
    }
}

impl Kind {
    pub(crate) fn at(self, span: Span) -> Expr {
        Expr { kind: self, span }
    }
}

impl Expr {
    pub(crate) fn unit(span: Span) -> Self {
        Kind::Block(Vec::new(), None).at(span)
    }

    pub(crate) fn when(condition: Self, then: Self, otherwise: Self) -> Self {
        let span = condition.span;
        Kind::If { condition: condition.into(), then: then.into(), otherwise: otherwise.into() }
            .at(span)
    }

    /// Whether it never gives a value, because every path through it jumps away.
    pub(crate) fn diverges(&self) -> bool {
        match &self.kind {
            Kind::Break(..) | Kind::Continue(_) | Kind::Return(_) => true,
            Kind::If { then, otherwise, .. } => then.diverges() && otherwise.diverges(),
            Kind::Block(stmts, tail) => {
                stmts.iter().any(Stmt::diverges)
                    || tail.as_ref().is_some_and(|tail| tail.diverges())
            }
            Kind::Loop { id, .. } => {
                !self.any(&|expr| matches!(expr.kind, Kind::Break(to, _) if to == *id))
            }
            Kind::Trusted(inner) => inner.diverges(),
            _ => false,
        }
    }

    pub(crate) fn synchronises(&self) -> bool {
        matches!(
            &self.kind,
            Kind::Op(Op { sync: Some(_), .. }, _) | Kind::Call(Callee { cooperative: true, .. }, _)
        )
    }

    /// Whether it, or any expression inside it, passes `test`.
    pub(crate) fn any(&self, test: &dyn Fn(&Self) -> bool) -> bool {
        let any = |exprs: &[&Self]| exprs.iter().any(|expr| expr.any(test));
        test(self)
            || match &self.kind {
                Kind::Const(_) | Kind::Local(_) | Kind::Continue(_) => false,
                Kind::Field(a, _)
                | Kind::Deref(a)
                | Kind::Borrow { place: a, .. }
                | Kind::Break(_, a)
                | Kind::Return(a)
                | Kind::Trusted(a) => a.any(test),
                Kind::Index(a, b)
                | Kind::Assign { place: a, value: b, .. }
                | Kind::Loop { body: a, latch: b, .. } => any(&[a, b]),
                Kind::Op(_, args) | Kind::Call(_, args) => args.iter().any(|arg| arg.any(test)),
                Kind::If { condition, then, otherwise } => any(&[condition, then, otherwise]),
                Kind::Block(stmts, tail) => stmts
                    .iter()
                    .filter_map(Stmt::expr)
                    .chain(tail.as_deref())
                    .any(|expr| expr.any(test)),
            }
    }
}

impl Stmt {
    fn expr(&self) -> Option<&Expr> {
        match self {
            Self::Let(_, _, value) => value.as_ref(),
            Self::Expr(expr) => Some(expr),
            Self::Item(_) | Self::Check(..) => None,
        }
    }

    pub(crate) fn diverges(&self) -> bool {
        self.expr().is_some_and(Expr::diverges)
    }
}

/// A name that nothing of the program's can clash with, which errors show at `span`.
pub(crate) fn private(name: &str, span: Span) -> Ident {
    Ident::new(name, Span::mixed_site().located_at(span))
}
