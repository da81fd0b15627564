//! The small tree that a function is lowered to. `for`, `while`, `if let` and the short-circuit
//! operators are gone from it, so both targets get the same meaning for them.

mod calls;

use proc_macro2::{Ident, Span, TokenStream};

pub(crate) use self::calls::{CallForm, Callee, Capture, Choice, Closure};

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

#[derive(Clone)]
pub(crate) struct Local {
    pub(crate) name: Ident,
    pub(crate) mutable: bool,
    pub(crate) role: Role,
    /// The variable's level before anything is assigned to it.
    pub(crate) level: Level,
    /// Whether all work-items see the same `len()`, even if they see different elements.
    pub(crate) fixed_len: bool,
    /// Whether neither a fault nor a subtraction that wraps can change its value.
    pub(crate) fault_free: bool,
    /// Whether the macro made the variable, so that the program cannot name it.
    pub(crate) temporary: bool,
    /// Whether its name is used where another variable of that name is in scope too.
    pub(crate) is_ambiguous: bool,
}

/// What the macro knows of a variable's type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Plain,
    /// A reference to one value. Operators look through it.
    Reference,
    /// A name in a pattern: only rustc knows whether it is a reference.
    Unknown,
    Group,
    Reducer,
}

#[derive(Clone)]
pub(crate) struct Body {
    /// The parameters come first.
    pub(crate) locals: Vec<Local>,
    /// The integer literals that were written without a suffix.
    pub(crate) integers: Vec<syn::LitInt>,
    /// For each [`Kind::Subscript`]: whether rustc is left to find out if it defaults to `usize`.
    pub(crate) deferred: Vec<bool>,
    pub(crate) loops: usize,
    pub(crate) cell_reads: crate::cell_reads::CellReads,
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
    /// One of [`Body::integers`].
    Integer(usize),
    /// The expression's span is that of the name where it is used, which rustc resolves it by.
    Local(LocalId),
    Field(Box<Expr>, syn::Member),
    Index(Box<Expr>, Box<Expr>),
    /// An index or a loop's step, with its number. Rust wants a `usize` there, and kernel code any integer.
    Subscript(usize, Box<Expr>),
    Deref(Box<Expr>),
    /// The value of a place, or what it refers to if it holds a reference.
    Referent(Box<Expr>),
    Borrow {
        mutable: bool,
        place: Box<Expr>,
    },
    Op(Op, Vec<Expr>),
    Call(Callee, Vec<Expr>),
    Closure(Box<Closure>),
    /// A name that is spelt as a function's, and is not called. rustc finds a device function or a constant.
    /// The tokens give its value.
    Function(syn::Path, TokenStream),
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
    Match(Box<Expr>, Vec<Arm>),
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
    Unsafe(Box<Expr>),
}

#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "a function has few, and they live for a moment")]
pub(crate) enum Stmt {
    Let(LocalId, Option<syn::Type>, Option<Expr>),
    Expr(Expr),
    /// A `const` or a `type`.
    Item(TokenStream),
    /// A `let` with a pattern, and perhaps an `else`.
    Bind {
        pattern: Pattern,
        ty: Option<syn::Type>,
        subject: Expr,
        otherwise: Option<Expr>,
    },
}

#[derive(Clone)]
pub(crate) struct Arm {
    pub(crate) pattern: Pattern,
    pub(crate) guard: Option<Expr>,
    pub(crate) body: Expr,
}

#[derive(Clone)]
pub(crate) struct Pattern {
    pub(crate) written: syn::Pat,
    pub(crate) shape: Shape,
    pub(crate) names: Vec<LocalId>,
    /// `Some(true)` if it has a `ref mut`, and otherwise `Some(false)` if it has a `ref`.
    pub(crate) borrows: Option<bool>,
    /// Whether rustc would accept a constant for one of its names.
    pub(crate) may_name_constants: bool,
    /// Its parts of the form `Name { .. }`.
    pub(crate) empty_structs: Vec<TokenStream>,
}

/// The runtime's `Pattern` describes these. The strings name variants of its `Relation`.
#[derive(Clone)]
pub(crate) enum Shape {
    Any,
    Name(LocalId, Box<Shape>),
    Compare(&'static str, TokenStream),
    Parts(Vec<(Part, Shape)>),
    Len(&'static str, usize),
    Reference(Box<Shape>),
    All(Vec<Shape>),
    Either(Vec<Shape>),
}

#[derive(Clone)]
pub(crate) enum Part {
    Field(syn::Member),
    First(usize),
    Last(usize),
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
    /// The name of its Rust function. The IR's variant follows from it.
    pub(crate) name: String,
    pub(crate) form: CpuForm,
    /// How the result differs between work-items: by at least this level, and by as much as the
    /// arguments do from this index on.
    pub(crate) variance: (Level, usize),
    /// All work-items of this level must reach it together.
    pub(crate) sync: Option<Level>,
    pub(crate) checks: Vec<Check>,
}

/// Code that never runs, and compiles only if what the program wrote means this operation in Rust.
#[derive(Clone)]
pub(crate) enum Check {
    /// No method of the program's own answers this call, which has so many arguments beside its receiver.
    Method(Ident, usize, Receiver),
    /// The first path names the function that the second does.
    Same(TokenStream, TokenStream),
    /// The path names this function of `Ord`.
    Ord(TokenStream, Ident),
    /// The first operand has a type whose compound assignment evaluates its right side first.
    Primitive(Span),
    /// The first operand has such a type, or this variable is not a `&mut`, through which a call could change it.
    PrimitiveIfMutable(Span, LocalId),
    /// The call may mean a method of the program's instead.
    Choice(Box<Choice>),
}

/// How the receiver of a method, as the program wrote it, relates to the operation's first operand.
#[derive(Clone, Copy)]
pub(crate) enum Receiver {
    /// It is the operand.
    Operand,
    /// It is `&` or, if `mutable`, `&mut` of the operand.
    Borrow { mutable: bool },
    /// The operand is a reference to it, and it may be a reference itself.
    Inspected,
    /// It is this variable after so many `*`, and may be a reference.
    Variable(LocalId, usize),
}

/// How the CPU's code performs an operation. The same Rust, never run, gives the GPU's expansion its types.
///
/// None is a method call: a trait of the program's could answer that, and keep the `Cells` or the
/// `Group` that it is given beyond the launch.
#[derive(Clone)]
pub(crate) enum CpuForm {
    /// A function of the runtime module, which takes the fault flags last if `faults`.
    Runtime {
        path: TokenStream,
        faults: bool,
    },
    /// A function of the runtime's `associated`, which takes the type that the program wrote first.
    OnType {
        function: Ident,
        owner: TokenStream,
    },
    /// Returns from the function if a fault has ended the launch's loops.
    FaultCheck,
    /// `group.local::<T, N>()`, whose memory is told from others by its place in the source.
    LocalMemory(Option<syn::AngleBracketedGenericArguments>),
    Tuple,
    Array,
    Repeat(syn::Expr),
    Struct(syn::Path, Vec<syn::Member>),
    Constructor(syn::Path),
}

impl Op {
    /// An operation whose result is as uniform as its arguments are.
    pub(crate) fn pure(name: &str, form: CpuForm) -> Self {
        Self { name: name.into(), form, variance: (Level::Root, 0), sync: None, checks: Vec::new() }
    }

    pub(crate) fn choice(&self) -> Option<&Choice> {
        self.checks.iter().find_map(|check| match check {
            Check::Choice(choice) => Some(&**choice),
            _ => None,
        })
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
            Kind::Match(_, arms) => arms.iter().all(|arm| arm.body.diverges()),
            Kind::Block(stmts, tail) => {
                stmts.iter().any(Stmt::diverges)
                    || tail.as_ref().is_some_and(|tail| tail.diverges())
            }
            Kind::Loop { id, .. } => {
                !self.any(&|expr| matches!(expr.kind, Kind::Break(to, _) if to == *id))
            }
            Kind::Unsafe(inner) => inner.diverges(),
            _ => false,
        }
    }

    pub(crate) fn synchronises(&self) -> bool {
        matches!(
            &self.kind,
            Kind::Op(Op { sync: Some(_), .. }, _) | Kind::Call(Callee { cooperative: true, .. }, _)
        )
    }

    /// Whether it is an operation that may turn out to be a method of the program's.
    pub(crate) fn is_choice(&self) -> bool {
        matches!(&self.kind, Kind::Op(op, _) if op.choice().is_some())
    }

    pub(crate) fn is_jump(&self) -> bool {
        matches!(self.kind, Kind::Break(..) | Kind::Continue(_))
    }

    /// Whether it is a `return`, or the check that returns after a fault.
    pub(crate) fn may_return(&self) -> bool {
        matches!(self.kind, Kind::Return(_) | Kind::Op(Op { form: CpuForm::FaultCheck, .. }, _))
    }

    pub(crate) fn variable(&self) -> Option<LocalId> {
        if let Kind::Local(id) = self.kind { Some(id) } else { None }
    }

    /// The expression, and every expression inside it.
    pub(crate) fn parts(&self) -> Vec<&Self> {
        let (mut parts, mut visited) = (vec![self], 0);
        while let Some(&part) = parts.get(visited) {
            parts.extend(part.children());
            visited += 1;
        }
        parts
    }

    /// The expression's parts, if it is written as a tuple.
    pub(crate) fn tuple(&self) -> Option<&[Self]> {
        match &self.kind {
            Kind::Op(Op { form: CpuForm::Tuple, .. }, parts) => Some(parts),
            _ => None,
        }
    }

    pub(crate) fn is_place(&self) -> bool {
        matches!(self.kind, Kind::Local(_) | Kind::Field(..) | Kind::Index(..) | Kind::Deref(_))
    }

    /// Whether it is a place that is reached from a variable with no index.
    pub(crate) fn is_variable_or_part(&self) -> bool {
        match &self.kind {
            Kind::Field(base, _) | Kind::Deref(base) => base.is_variable_or_part(),
            kind => matches!(kind, Kind::Local(_)),
        }
    }

    /// The variable that this place is a part of.
    pub(crate) fn root(&self) -> Option<LocalId> {
        match &self.kind {
            Kind::Local(id) => Some(*id),
            Kind::Field(base, _) | Kind::Index(base, _) | Kind::Deref(base) => base.root(),
            _ => None,
        }
    }

    /// Whether it is made of constants alone.
    pub(crate) fn is_constant(&self) -> bool {
        !self.any(&|part| {
            !matches!(
                part.kind,
                Kind::Const(_) | Kind::Integer(_) | Kind::Op(..) | Kind::Subscript(..)
            )
        })
    }

    /// Whether it, or any expression inside it, passes `test`.
    pub(crate) fn any(&self, test: &dyn Fn(&Self) -> bool) -> bool {
        test(self) || self.children().into_iter().any(|child| child.any(test))
    }

    pub(crate) fn children(&self) -> Vec<&Self> {
        match &self.kind {
            Kind::Const(_)
            | Kind::Integer(_)
            | Kind::Local(_)
            | Kind::Continue(_)
            | Kind::Function(..) => Vec::new(),
            Kind::Closure(own) => {
                own.captures.iter().map(|own| &own.borrow).chain([&own.body]).collect()
            }
            Kind::Field(a, _)
            | Kind::Subscript(_, a)
            | Kind::Deref(a)
            | Kind::Referent(a)
            | Kind::Borrow { place: a, .. }
            | Kind::Break(_, a)
            | Kind::Return(a)
            | Kind::Unsafe(a) => vec![a],
            Kind::Index(a, b)
            | Kind::Assign { place: a, value: b, .. }
            | Kind::Loop { body: a, latch: b, .. } => vec![a, b],
            Kind::Op(_, args) | Kind::Call(_, args) => args.iter().collect(),
            Kind::If { condition, then, otherwise } => vec![condition, then, otherwise],
            Kind::Match(subject, arms) => {
                let arms = arms.iter().flat_map(|arm| arm.guard.iter().chain([&arm.body]));
                arms.chain([&**subject]).collect()
            }
            Kind::Block(stmts, tail) => {
                stmts.iter().flat_map(Stmt::exprs).flatten().chain(tail.as_deref()).collect()
            }
        }
    }
}

impl Stmt {
    /// The expression that always runs, and the one that may.
    fn exprs(&self) -> [Option<&Expr>; 2] {
        match self {
            Self::Let(_, _, value) => [value.as_ref(), None],
            Self::Bind { subject, otherwise, .. } => [Some(subject), otherwise.as_ref()],
            Self::Expr(expr) => [Some(expr), None],
            Self::Item(_) => [None, None],
        }
    }

    /// Every expression in it.
    pub(crate) fn parts(&self) -> Vec<&Expr> {
        self.exprs().into_iter().flatten().flat_map(Expr::parts).collect()
    }

    pub(crate) fn any(&self, test: &dyn Fn(&Expr) -> bool) -> bool {
        self.exprs().into_iter().flatten().any(|expr| expr.any(test))
    }

    /// The variables that it brings into scope.
    pub(crate) fn declared(&self) -> Vec<LocalId> {
        match self {
            Self::Let(id, ..) => vec![*id],
            Self::Bind { pattern, .. } => pattern.names.clone(),
            Self::Expr(_) | Self::Item(_) => Vec::new(),
        }
    }

    pub(crate) fn diverges(&self) -> bool {
        self.exprs()[0].is_some_and(Expr::diverges)
    }
}

impl Shape {
    pub(crate) fn names(&self) -> Vec<LocalId> {
        match self {
            Self::Name(id, inner) => [vec![*id], inner.names()].concat(),
            Self::Parts(parts) => parts.iter().flat_map(|(_, part)| part.names()).collect(),
            Self::Reference(inner) => inner.names(),
            Self::All(all) | Self::Either(all) => all.iter().flat_map(Self::names).collect(),
            Self::Any | Self::Compare(..) | Self::Len(..) => Vec::new(),
        }
    }

    /// The pattern's parts, if it lists all `len` fields of a tuple.
    pub(crate) fn fields(&self, len: usize) -> Option<impl Iterator<Item = &Self>> {
        let Self::Parts(parts) = self else { return None };
        let is_whole =
            parts.len() == len && parts.iter().all(|(part, _)| !matches!(part, Part::Field(_)));
        is_whole.then(|| parts.iter().map(|(_, shape)| shape))
    }

    /// Pairs the pattern with `subject`. If both are written as tuples, it pairs their parts instead.
    pub(crate) fn paired_with<'a>(&'a self, subject: &'a Expr) -> Vec<(&'a Self, &'a Expr)> {
        match subject.tuple().and_then(|values| Some(self.fields(values.len())?.zip(values))) {
            Some(pairs) => pairs.collect(),
            None => vec![(self, subject)],
        }
    }
}

/// A name for generated code, which errors show at `span`. Hygiene keeps it apart from the program's
/// variables. Constants have no hygiene, so the prefix keeps it apart from those.
pub(crate) fn private(name: &str, span: Span) -> Ident {
    Ident::new(&format!("__enq_{name}"), Span::mixed_site().located_at(span))
}
