//! The expansion for GPUs: Rust that builds the IR when it runs.
//!
//! Every value becomes an `Expr<T>` and every variable a `Place<T>`, where `T` is its type on the
//! CPU. The CPU's own code, behind `if false`, tells rustc the type of each result.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;

use super::{Printer, member_name, operand_names, site};
use crate::hir::{
    CallForm, CpuForm, Expr, Kind, Local, LocalId, LoopId, Op, Stmt, Unroll, private,
};
use crate::lower::{in_ir, indexes_matrix_memory, is_part};

pub(super) fn name(text: &str) -> Ident {
    private(text, Span::call_site())
}

/// The program's own names could be those of constants, so each variable has one of the macro's.
pub(super) fn variable(id: LocalId) -> Ident {
    name(&format!("variable{}", id.0))
}

/// The name of a marker that holds an ambiguous variable's number. It has the hygiene of `span`, so rustc
/// resolves it as it does the variable, and the marker's type shows which one that is.
fn number_of(local: &Local, span: Span) -> Ident {
    format_ident!("__enq_number_of_{}", local.name.unraw(), span = span)
}

fn loop_name(id: LoopId) -> Ident {
    name(&format!("loop{}", id.0))
}

/// The handle that each `return` is given to. It has the function's result type.
pub(super) fn exit() -> Ident {
    name("exit")
}

/// The runtime's `Gate`, which every value passes.
pub(super) fn gate_name() -> Ident {
    name("gate")
}

/// The statement that declares the gate. `probe` has the type of the marker that the CPU's code returns.
pub(crate) fn gate(probe: &TokenStream, rt: &TokenStream) -> TokenStream {
    let gate = gate_name();
    quote!(let #gate = { use #rt::gate::HasNoError as _; #rt::gate::Probe::of(&|| { loop {} #probe }).__gate() };)
}

impl Printer<'_> {
    /// The body of the function that builds this one, whose result has the type `output`. Each of `params`
    /// is a function that declares a parameter.
    pub(crate) fn gpu_function(&self, params: &[TokenStream], output: &TokenStream) -> TokenStream {
        let (rt, exit, body) = (self.rt, exit(), self.gpu(&self.body.expr));
        let ids: Vec<_> = (0..params.len()).map(LocalId).collect();
        let (variables, scope) = (ids.iter().map(|id| variable(*id)), self.open_scope(&ids));
        let names = self.body.locals.iter().map(|local| local.name.to_string());
        let [declared, defaults] = self.subscript_types().unwrap_or_default();
        quote! {
            #(let #variables = #params(#names);)*
            #scope #declared
            let #exit = #rt::ir::Exit::<#output>::new();
            let _: #rt::ir::Expr<()> = #exit.with(#body);
            #defaults
        }
    }

    /// Declares the markers of those of these variables that are ambiguous.
    pub(super) fn open_scope(&self, ids: &[LocalId]) -> TokenStream {
        let numbers =
            ids.iter().filter(|id| self.body.locals[id.0].is_ambiguous).map(|&LocalId(id)| {
                let (rt, local) = (self.rt, &self.body.locals[id]);
                let number = number_of(local, local.name.span());
                quote!(let #number = #rt::Variable::<#id>;)
            });
        numbers.collect()
    }

    pub(super) fn gpu(&self, expr: &Expr) -> TokenStream {
        let (gate, value) = (gate_name(), self.gpu_value(expr));
        quote!(#gate.pass(#value))
    }

    fn gpu_value(&self, expr: &Expr) -> TokenStream {
        let rt = self.rt;
        match &expr.kind {
            Kind::Const(tokens) => quote!(#rt::ir::literal(&(#tokens))),
            Kind::Integer(id) => {
                let integer = &self.body.integers[*id];
                quote!(#rt::ir::literal(&#integer))
            }
            Kind::Subscript(number, value) => self.subscript(*number, self.gpu(value)),
            Kind::Referent(place) => {
                let place = self.gpu_place(place);
                quote!(#place.referent().load())
            }
            Kind::Match(subject, arms) => self.gpu_match(subject, arms),
            Kind::Local(_) | Kind::Field(..) | Kind::Index(..) | Kind::Deref(_) => {
                let place = self.gpu_place(expr);
                quote!(#place.load())
            }
            Kind::Borrow { mutable, place } => {
                let place = self.gpu_place(place);
                if *mutable { quote!(#place.borrow_mut()) } else { quote!(#place.borrow()) }
            }
            Kind::Closure(closure) => self.gpu_closure(closure),
            Kind::Function(path, value) => {
                let (gate, named) = (gate_name(), self.named(path, value, expr.span));
                quote!(#gate.pass(#named).on_gpu())
            }
            Kind::Op(op, args) => {
                if let Some(choice) = op.choice() {
                    return self.gpu_choice(expr, op, choice, args);
                }
                let (names, args) = (operand_names(args), args.iter().map(|arg| self.gpu(arg)));
                let applied = self.gpu_op(op, &names, expr.span);
                quote!({ #(let #names = #args;)* #applied })
            }
            Kind::Call(callee, args) => match callee.form {
                CallForm::Function => self.with_gpu_arguments(&args.iter().collect::<Vec<_>>(), |values| {
                    let (path, generics, gate) = (&callee.path, &callee.generics, gate_name());
                    let args = args.iter().zip(values).map(|(arg, value)| self.gpu_argument(expr, arg, value));
                    quote_spanned!(expr.span=> #gate.pass(#path::__call #generics)(#path #generics, #(#args),*))
                }),
                CallForm::Value => self.gpu_call_of_value(args),
                CallForm::Method { .. } | CallForm::OnType(_) => self.gpu_method(expr, callee, args),
            },
            Kind::Assign { place, op, value } => {
                let (target, names) = (name("target"), [name("old"), name("new")]);
                let ([old, new], value, place) = (&names, self.gpu(value), self.gpu_place(place));
                let stored = op.as_ref().map_or_else(
                    || quote!(#new),
                    |op| {
                        let applied = self.gpu_op(op, &names, expr.span);
                        quote!({ let #old = #target.load(); #applied })
                    },
                );
                quote!({ let #new = #value; let #target = #place; #target.store(#stored) })
            }
            Kind::If { condition, then, otherwise } => {
                let [condition, then, otherwise] =
                    [condition, then, otherwise].map(|part| self.gpu(part));
                quote!(#rt::ir::Branch::open(#condition).then(#then).otherwise(#otherwise))
            }
            Kind::Block(stmts, tail) => {
                let tail = match tail {
                    Some(tail) => self.gpu(tail),
                    None if stmts.iter().any(Stmt::diverges) => quote!(#rt::ir::never()),
                    None => quote!(#rt::ir::constant(())),
                };
                let stmts = stmts.iter().map(|stmt| self.gpu_stmt(stmt));
                quote!(({ #(#stmts)* #tail }))
            }
            Kind::Loop { id, unroll, body, latch } => {
                let (own, body, latch) = (loop_name(*id), self.gpu(body), self.gpu(latch));
                let unroll = match unroll {
                    Unroll::Default => quote!(Default),
                    Unroll::Full => quote!(Full),
                    Unroll::By(times) => quote!(By(const { #times })),
                };
                quote!({ let #own = #rt::ir::Loop::open(#rt::ir::Unroll::#unroll); #own.body(#body).latch(#latch) })
            }
            Kind::Break(id, value) => {
                let (own, value) = (loop_name(*id), self.gpu(value));
                quote!(#own.leave(#value))
            }
            Kind::Continue(id) => {
                let own = loop_name(*id);
                quote!(#own.again())
            }
            Kind::Return(value) => {
                let (exit, value) = (exit(), self.gpu(value));
                quote!(#exit.with(#value))
            }
            Kind::Unsafe(inner) => self.gpu(inner),
        }
    }

    /// An argument of `call`, with the check that it holds no cells if a barrier depends on the result.
    fn gpu_argument(&self, call: &Expr, arg: &Expr, value: TokenStream) -> TokenStream {
        let rt = self.rt_at(arg.span);
        match self.body.cell_reads.check(call) {
            Some(steers) => {
                quote_spanned!(arg.span=> #rt::uniform::argument::<{ #steers }, _>(#value))
            }
            None => value,
        }
    }

    /// Applies `op` to the values called `names`.
    fn gpu_op(&self, op: &Op, names: &[Ident], span: Span) -> TokenStream {
        let (rt, result, own) = (self.rt, name("result"), in_ir(op, names.len(), self.rt));
        let phantoms: Vec<_> = names.iter().map(|name| quote!(#name.phantom())).collect();
        let mut typed = self.apply(op, &phantoms, quote!(#rt::phantom()), span);
        if op.sync.is_some() {
            typed = quote!(#rt::awaited(#typed));
        }
        let built = match &op.form {
            CpuForm::LocalMemory(generics) => {
                let site = site();
                return quote!(#rt::ir::local #generics(#site));
            }
            CpuForm::FaultCheck => return quote!(#rt::ir::op::<()>(#own, &[#(#names.id()),*])),
            _ if indexes_matrix_memory(op) => {
                let here = self.here(span);
                quote!(#rt::ir::indexing_op(#own, &[#(#names.id()),*], #here))
            }
            _ if is_part(op) => {
                let here = self.here(span);
                quote!(#rt::ir::part(#own, &[#(#names.id()),*], #here))
            }
            _ if op.name == "contribute" => quote_spanned!(span=> #rt::ir::contribute(#(#names),*)),
            _ if op.name == "atomic" => {
                let here = self.here(span);
                quote!(#rt::ir::atomic_at(#(#names.id(),)* #here))
            }
            _ if op.name == "eq" || op.name == "ne" => quote!(#rt::ir::equality(#own, #(#names),*)),
            _ => quote!(#rt::ir::op(#own, &[#(#names.id()),*])),
        };
        let checks = op.checks.iter().map(|check| self.check(check, &phantoms, None));
        quote!({ let #result = #built; if false { #result.is(#typed); #({ loop {} #checks })* } #result })
    }

    fn gpu_stmt(&self, stmt: &Stmt) -> TokenStream {
        let rt = self.rt;
        let written = |ty: &Option<syn::Type>| {
            ty.as_ref().map_or_else(|| quote!(_), ToTokens::to_token_stream)
        };
        match stmt {
            Stmt::Let(id, ty, value) => {
                let (own, ty, scope) = (variable(*id), written(ty), self.open_scope(&[*id]));
                let text = self.body.locals[id.0].name.to_string();
                let declared = match value.as_ref().map(|value| self.gpu(value)) {
                    Some(value) => quote!(variable(#text, #value)),
                    None => quote!(declare(#text)),
                };
                quote!(let #own: #rt::ir::Place<#ty> = #rt::ir::#declared; #scope)
            }
            Stmt::Bind { pattern, ty, subject, otherwise } => {
                self.gpu_bind(pattern, &written(ty), subject, otherwise.as_ref())
            }
            Stmt::Expr(expr) => {
                let (ty, expr) =
                    (if expr.diverges() { quote!(()) } else { quote!(_) }, self.gpu(expr));
                quote!(let _: #rt::ir::Expr<#ty> = #expr;)
            }
            Stmt::Item(item) => item.clone(),
        }
    }

    pub(super) fn gpu_place(&self, expr: &Expr) -> TokenStream {
        let (rt, whole, part, position) =
            (self.rt, private("whole", expr.span), name("part"), name("position"));
        let (base, setup, built, typed) = match &expr.kind {
            Kind::Local(id) if self.body.locals[id.0].is_ambiguous => {
                let (rt, number) =
                    (self.rt_at(expr.span), number_of(&self.body.locals[id.0], expr.span));
                let (own, id, gate) = (variable(*id), id.0, gate_name());
                return quote_spanned!(expr.span=> ({ #rt::is_variable::<#id>(&#number); #gate.pass(#own) }));
            }
            Kind::Local(id) => {
                let (gate, own) = (gate_name(), variable(*id));
                return quote!(#gate.pass(#own));
            }
            Kind::Field(base, member) => {
                let text = member_name(member);
                (base, None, quote!(field(#text)), quote!(#whole.phantom().#member))
            }
            Kind::Deref(base) => {
                (base, None, quote_spanned!(expr.span=> deref()), quote!(*#whole.phantom()))
            }
            Kind::Index(base, index) => {
                let (index, built) =
                    (self.gpu(index), quote_spanned!(expr.span=> index(#position.id())));
                let typed = quote!(*#whole.phantom().__at(#position.phantom(), #rt::phantom()));
                (base, Some(quote!(let #position = #index;)), built, typed)
            }
            _ => {
                let value = self.gpu(expr);
                return quote!(#rt::ir::variable("", #value));
            }
        };
        let check = match &expr.kind {
            Kind::Field(_, member) => Some(self.check_field(&whole, member)),
            _ => self.body.cell_reads.check(expr).map(|steers| {
                let rt = self.rt_at(expr.span);
                quote_spanned!(expr.span=> #rt::uniform::read::<{ #steers }>(#whole.phantom());)
            }),
        };
        let base = self.gpu_place(base);
        quote!(({ let #whole = #base; #setup let #part = #whole.#built; if false { #part.is(&#typed); #check } #part }))
    }
}
