//! The two expansions of a [tree](crate::hir), and what they share.

mod checks;
mod closure;
mod cpu;
mod gpu;
mod method;
mod pattern;
mod place;
mod split;
mod unroll;

use std::cell::{Cell, RefCell};

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;

pub(crate) use self::gpu::gate;
pub(crate) use self::split::{effects, first_allowed, is_split, split_function, split_kernel};
use crate::hir::{Body, CpuForm, Expr, LocalId, Op, private};
use crate::lower::{indexes_matrix_memory, is_part};

pub(crate) struct Printer<'a> {
    /// The path of the runtime module.
    rt: &'a TokenStream,
    body: &'a Body,
    /// The CPU's variables that a reference may point into, and which so belong to the whole function.
    outer: RefCell<Vec<TokenStream>>,
    /// How many temporaries of places have been named.
    names: Cell<usize>,
    /// Whether a `return` gives the runtime's `gate::MARKER` beside its value.
    returns_marker: Cell<bool>,
    /// The variables that the current region of a split kernel takes from their arrays.
    loaded: RefCell<Vec<LocalId>>,
    /// Whether this is split code, in whose regions no call has a barrier.
    is_split: Cell<bool>,
    /// The indices that the current region checks once, each with the variable that it leads into.
    affine: RefCell<Vec<(LocalId, Expr)>>,
}

/// The parameter through which the CPU's code reports a bad index or a zero divisor.
pub(crate) fn faults() -> Ident {
    private("faults", Span::call_site())
}

/// The parameter whose type gives each instruction set its own copy of a resumable function.
pub(crate) fn isa() -> Ident {
    private("isa", Span::call_site())
}

/// `(a, (b, (c, ())))`: a list of any length, for which the runtime needs only two `impl`s.
pub(crate) fn nest(parts: impl DoubleEndedIterator<Item = TokenStream>) -> TokenStream {
    parts.rfold(quote!(()), |rest, part| quote!((#part, #rest)))
}

pub(crate) fn member_name(member: &syn::Member) -> String {
    match member {
        syn::Member::Named(name) => name.unraw().to_string(),
        syn::Member::Unnamed(index) => index.index.to_string(),
    }
}

/// The name of the method that `#[derive(KernelType)]` adds for a field, and that is as visible as it.
pub(crate) fn field_witness(member: &syn::Member) -> Ident {
    format_ident!("__enq_field_{}", member_name(member), span = member.span())
}

fn subscript_type(number: usize) -> Ident {
    private(&format!("subscript{number}"), Span::call_site())
}

/// A name for each of an operation's operands.
fn operand_names<'a>(args: impl IntoIterator<Item = &'a Expr>) -> Vec<Ident> {
    args.into_iter()
        .enumerate()
        .map(|(index, arg)| private(&format!("operand{index}"), arg.span))
        .collect()
}

impl<'a> Printer<'a> {
    pub(crate) fn new(rt: &'a TokenStream, body: &'a Body) -> Self {
        Self {
            rt,
            body,
            outer: RefCell::default(),
            names: Cell::new(0),
            returns_marker: Cell::new(false),
            loaded: RefCell::default(),
            is_split: Cell::new(false),
            affine: RefCell::default(),
        }
    }

    /// The runtime's path, placed so that errors in a call point at the program's own code.
    fn rt_at(&self, span: Span) -> TokenStream {
        let place = |mut token: proc_macro2::TokenTree| {
            token.set_span(token.span().located_at(span));
            token
        };
        self.rt.clone().into_iter().map(place).collect()
    }

    /// The `Location` of `span`, which an index fault names.
    fn here(&self, span: Span) -> TokenStream {
        let rt = self.rt;
        quote_spanned!(span=> #rt::indexing::__Here.location())
    }

    /// The code `value` of the subscript with this number. If it is deferred, its type is noted.
    fn subscript(&self, number: usize, value: TokenStream) -> TokenStream {
        let ty = subscript_type(number);
        if self.body.deferred[number] { quote!(#ty.__of(#value)) } else { value }
    }

    /// If any subscripts are deferred: the code before the body that declares their types, and the code
    /// after it that makes a `usize` of each that rustc still has no type for.
    fn subscript_types(&self) -> Option<[TokenStream; 2]> {
        let numbers = (0..self.body.deferred.len()).filter(|number| self.body.deferred[*number]);
        let (rt, types) = (self.rt, numbers.map(subscript_type).collect::<Vec<_>>());
        (!types.is_empty()).then(|| {
            [
                quote!(#(let #types = #rt::indexing::__SubscriptType::NEW;)*),
                quote!(#(#types.__default();)*),
            ]
        })
    }

    /// The CPU's code for `op`, but for the `.await` of one that synchronises.
    fn apply(
        &self,
        op: &Op,
        args: &[TokenStream],
        faults: impl ToTokens,
        span: Span,
    ) -> TokenStream {
        let rt = self.rt_at(span);
        let (receiver, rest) = (args.first(), args.get(1..).unwrap_or_default());
        match &op.form {
            CpuForm::Runtime { path, faults: can_fault }
                if op.name == "atomic"
                    || is_part(op) && *can_fault
                    || indexes_matrix_memory(op) =>
            {
                let here = self.here(span);
                quote_spanned!(span=> #rt::#path(#(#args,)* #here, #faults))
            }
            CpuForm::Runtime { path, faults: true } => {
                quote_spanned!(span=> #rt::#path(#(#args,)* #faults))
            }
            CpuForm::Runtime { path, faults: false } => {
                quote_spanned!(span=> #rt::#path(#(#args),*))
            }
            CpuForm::OnType { function, owner } if function == "new" => {
                quote_spanned!(span=> #rt::associated::new(#owner::__TYPE, (#(#args,)*)))
            }
            CpuForm::OnType { function, owner } => {
                quote_spanned!(span=> #rt::associated::#function(#owner::__TYPE, #(#args),*))
            }
            CpuForm::FaultCheck => {
                let iterations =
                    if op.name == "check_faults" { quote!(#receiver) } else { quote!(0) };
                let zero = self.returned(quote!(#rt::Owned::__zero()), span);
                quote!(if #rt::Faults::ends_loop(#faults, #iterations) { return #zero; })
            }
            CpuForm::LocalMemory(generics) => {
                let site = site();
                quote_spanned!(span=> #rt::Group::local_at #generics(#receiver, #site, #(#rest),*))
            }
            CpuForm::Tuple => quote!((#(#args,)*)),
            CpuForm::Array => quote!([#(#args),*]),
            CpuForm::Repeat(len) => quote!([#receiver; #len]),
            CpuForm::Struct(path, members) => {
                quote_spanned!(span=> #rt::ops::value(#path { #(#members: #args),* }))
            }
            // The pattern shows that the path is not a function's.
            CpuForm::Constructor(path) => {
                let made = private("made", span);
                quote_spanned!(span=> (match #rt::ops::value(#path(#(#args),*)) { #made @ #path(..) => #made }))
            }
        }
    }
}

/// A reference to a new static, whose address identifies this place in the source.
fn site() -> TokenStream {
    quote!({
        static SITE: ::core::sync::atomic::AtomicBool =
            ::core::sync::atomic::AtomicBool::new(false);
        &SITE
    })
}
