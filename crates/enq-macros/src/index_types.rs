//! Gives `usize` to integers whose type in Rust comes only from being an index or a loop's step.
//!
//! Kernel code takes any integer there, so rustc would make the `i` of `for i in 0..100_000 {
//! x[i * i % 7] }` an `i32`, which wraps where Rust's `usize` does not. This module sorts the integers
//! into classes that must have one type. If it knows all that a class is used for, it gives the class's
//! literals a suffix. If not, it *defers* the subscript: generated code has rustc decide.

use crate::hir::{Body, Expr, Kind, LocalId, Shape, Stmt};

/// Operations whose first so many operands have one type, and whether the result has it too. Any further
/// operand may be any integer.
const OPERATIONS: [(&str, usize, bool); 4] = [
    ("add sub mul div rem and or xor not neg succ pred min max chunk_end chunk_start", 2, true),
    ("shl shr advance retreat", 1, true),
    ("eq ne lt le gt ge has_room", 2, false),
    ("cast check_faults_if_wide checked_step", 0, false),
];

/// Operations whose result has one type, whatever their operands are.
const TYPED: &str = "cast len size rows cols global_id global_size global_index local_id local_index lane group_id \
                     group_size group_len group_count group_index sub_group_id sub_group_size sub_group_count";

/// What is known of a class.
#[derive(Clone, Copy, Default)]
struct Facts {
    /// Something gives it a type.
    typed: bool,
    /// It flows into or out of something that this module does not follow, such as an array or a call.
    escapes: bool,
    /// It is negated, or tested for being negative, so it is not meant to be a `usize`.
    signed: bool,
}

const TYPED_FACTS: Facts = Facts { typed: true, escapes: false, signed: false };
const ESCAPES: Facts = Facts { typed: false, escapes: true, signed: false };
const SIGNED: Facts = Facts { typed: false, escapes: false, signed: true };

/// A union-find over the variables, then the literals, and then other expressions.
struct Classes<'a> {
    body: &'a Body,
    /// For each member: another of its class, or itself.
    parents: Vec<usize>,
    /// They are up to date for the members that are their own parent.
    facts: Vec<Facts>,
    /// Each subscript's number, and its member.
    subscripts: Vec<(usize, usize)>,
}

/// The first `params` variables of `body` are its parameters.
pub(crate) fn infer(body: &mut Body, params: usize) {
    let (first_literal, members) = (body.locals.len(), body.locals.len() + body.integers.len());
    let facts = (0..members).map(|member| Facts { typed: member < params, ..Facts::default() });
    let mut classes = Classes {
        body,
        parents: (0..members).collect(),
        facts: facts.collect(),
        subscripts: Vec::new(),
    };
    classes.escape(&body.expr);

    let roots: Vec<_> = (0..classes.parents.len()).map(|member| classes.root(member)).collect();
    let Classes { facts, subscripts, .. } = classes;
    // A negative number that escapes may come back as any subscript that does, and `usize` would refuse it.
    let may_defer =
        !roots.iter().map(|root| facts[*root]).any(|own| own.signed && own.escapes && !own.typed);
    for (number, member) in subscripts {
        let class = roots[member];
        match facts[class] {
            Facts { typed: true, .. } | Facts { signed: true, .. } => {}
            Facts { escapes: true, .. } => body.deferred[number] = may_defer,
            _ => {
                let literals = body.integers.iter_mut().zip(&roots[first_literal..]);
                for (own, _) in literals.filter(|(_, root)| **root == class) {
                    *own = syn::LitInt::new(&format!("{}usize", own.base10_digits()), own.span());
                }
            }
        }
    }
}

/// Whether `constant` has an integer literal without a suffix, which is negative if `negative`.
fn has_bare_integer(constant: &syn::Expr, negative: bool) -> bool {
    match crate::tokens::bare(constant) {
        syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Int(integer), .. }) => {
            integer.suffix().is_empty() && (!negative || integer.base10_digits().starts_with('-'))
        }
        syn::Expr::Unary(unary) => has_bare_integer(&unary.expr, false),
        syn::Expr::Array(array) => array.elems.iter().any(|part| has_bare_integer(part, negative)),
        _ => false,
    }
}

impl Classes<'_> {
    fn root(&self, member: usize) -> usize {
        if self.parents[member] == member { member } else { self.root(self.parents[member]) }
    }

    fn new_class(&mut self, facts: Facts) -> usize {
        self.parents.push(self.parents.len());
        self.facts.push(facts);
        self.parents.len() - 1
    }

    fn note(&mut self, member: usize, Facts { typed, escapes, signed }: Facts) -> usize {
        let root = self.root(member);
        let own = &mut self.facts[root];
        (own.typed, own.escapes, own.signed) =
            (own.typed | typed, own.escapes | escapes, own.signed | signed);
        root
    }

    fn join(&mut self, a: usize, b: usize) -> usize {
        let (a, b) = (self.root(a), self.root(b));
        self.parents[a.max(b)] = a.min(b);
        self.note(a.min(b), self.facts[a.max(b)])
    }

    fn escape(&mut self, expr: &Expr) -> usize {
        let own = self.class(expr);
        self.note(own, ESCAPES)
    }

    /// The class of a field, an element or a referent of `whole`. It has a type if `whole` has one.
    fn part_of(&mut self, whole: &Expr) -> usize {
        let whole = self.escape(whole);
        self.new_class(Facts { typed: self.facts[whole].typed, ..ESCAPES })
    }

    fn is_zero(&self, expr: &Expr) -> bool {
        matches!(expr.kind, Kind::Integer(id) if self.body.integers[id].base10_digits() == "0")
    }

    fn class(&mut self, expr: &Expr) -> usize {
        match &expr.kind {
            Kind::Local(LocalId(id)) => *id,
            Kind::Integer(id) => self.body.locals.len() + id,
            Kind::Const(tokens) => {
                let constant = syn::parse2(tokens.clone()).ok();
                let has =
                    |negative| constant.as_ref().is_some_and(|own| has_bare_integer(own, negative));
                let is_block = matches!(constant, Some(syn::Expr::Const(_)));
                self.new_class(Facts {
                    typed: !has(false) && !is_block,
                    escapes: true,
                    signed: has(true),
                })
            }
            // A class does not tell a number from a reference to it.
            Kind::Referent(inner) | Kind::Unsafe(inner) => self.class(inner),
            Kind::Subscript(number, value) => {
                let own = self.class(value);
                self.subscripts.push((*number, own));
                own
            }
            Kind::Index(base, index) => {
                self.class(index);
                self.part_of(base)
            }
            Kind::Field(base, _) | Kind::Deref(base) => self.part_of(base),
            Kind::Op(op, args) => {
                let is_listed = |names: &str| names.split_whitespace().any(|name| name == op.name);
                let classes: Vec<_> = args.iter().map(|arg| self.class(arg)).collect();
                let result = self.new_class(if is_listed(TYPED) { TYPED_FACTS } else { ESCAPES });
                let Some(&(_, alike, keeps)) =
                    OPERATIONS.iter().find(|(names, ..)| is_listed(names))
                else {
                    classes.into_iter().for_each(|class| _ = self.note(class, ESCAPES));
                    return result;
                };
                let joined = classes.into_iter().take(alike).reduce(|a, b| self.join(a, b));
                let tests_sign =
                    is_listed("lt ge") && args.last().is_some_and(|last| self.is_zero(last));
                if let Some(joined) = joined.filter(|_| tests_sign || is_listed("neg")) {
                    self.note(joined, SIGNED);
                }
                joined.filter(|_| keeps).unwrap_or(result)
            }
            Kind::Assign { place, op, value } => {
                let (place, value) = (self.class(place), self.class(value));
                if !op.as_ref().is_some_and(|op| matches!(&*op.name, "shl" | "shr")) {
                    self.join(place, value);
                }
                self.new_class(Facts::default())
            }
            Kind::If { condition, then, otherwise } => {
                self.class(condition);
                let (then, otherwise) = (self.class(then), self.class(otherwise));
                self.join(then, otherwise)
            }
            Kind::Block(stmts, tail) => {
                stmts.iter().for_each(|stmt| self.stmt(stmt));
                match tail {
                    Some(tail) => self.class(tail),
                    None => self.new_class(Facts::default()),
                }
            }
            _ => {
                if let Kind::Match(_, arms) = &expr.kind {
                    let names = arms.iter().flat_map(|arm| &arm.pattern.names);
                    names.for_each(|id| _ = self.note(id.0, ESCAPES));
                }
                if let Kind::Closure(closure) = &expr.kind {
                    closure.params.iter().for_each(|(id, _)| _ = self.note(id.0, ESCAPES));
                    // What it captures is followed in its body.
                    self.escape(&closure.body);
                    return self.new_class(ESCAPES);
                }
                expr.children().into_iter().for_each(|child| _ = self.escape(child));
                self.new_class(ESCAPES)
            }
        }
    }

    fn stmt(&mut self, stmt: &Stmt) {
        match stmt {
            Stmt::Let(id, ty, value) => {
                let value = value.as_ref().map_or(id.0, |value| self.class(value));
                let own = self.join(id.0, value);
                if let Some(ty) = ty {
                    let has_gap = quote::quote!(#ty).to_string().contains('_');
                    self.note(own, if has_gap { ESCAPES } else { TYPED_FACTS });
                }
            }
            Stmt::Bind { pattern, ty, subject, otherwise } => {
                for (shape, value) in pattern.shape.paired_with(subject) {
                    let is_plain = ty.is_none()
                        && otherwise.is_none()
                        && pattern.borrows.is_none()
                        && matches!(shape, Shape::Name(_, inner) if matches!(**inner, Shape::Any));
                    let whole = if is_plain { self.class(value) } else { self.part_of(value) };
                    for id in shape.names() {
                        let own = if is_plain { whole } else { self.new_class(self.facts[whole]) };
                        self.join(id.0, own);
                    }
                }
                otherwise.iter().for_each(|exit| _ = self.class(exit));
            }
            Stmt::Expr(expr) => _ = self.class(expr),
            Stmt::Item(_) => {}
        }
    }
}
