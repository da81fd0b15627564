//! Closures, calls of them, and device functions as values, in both expansions.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};

use super::gpu::{exit, name, variable};
use super::{Printer, faults, nest, operand_names};
use crate::hir::{Closure, Expr, Kind, private};

impl Printer<'_> {
    pub(super) fn cpu_closure(&self, closure: &Closure, span: Span) -> TokenStream {
        let params = closure.params.iter().map(|(id, ty)| {
            let local = &self.body.locals[id.0];
            let (name, ty) = (&local.name, ty.iter());
            let mutable = local.mutable.then(|| quote!(mut));
            quote!(#mutable #name #(: #ty)*)
        });
        // A region of a split kernel reaches some variables through references, which must not be moved.
        let loaded = self.loaded.borrow().clone();
        let copied =
            closure.captures.iter().filter(|own| closure.moves && loaded.contains(&own.variable));
        let mut copies = TokenStream::new();
        for own in copied {
            let name = &self.body.locals[own.variable.0].name;
            let value = self.cpu(&Kind::Local(own.variable).at(span));
            copies.extend(quote!(let mut #name = #value;));
            self.loaded.borrow_mut().retain(|id| *id != own.variable);
        }
        let (around, had_marker) = (self.outer.take(), self.returns_marker.replace(false));
        let body = self.cpu(&closure.body);
        let own = self.outer.replace(around);
        self.returns_marker.set(had_marker);
        self.loaded.replace(loaded);

        let (moves, output) = (closure.moves.then(|| quote!(move)), closure.output.iter());
        let code = quote_spanned!(span=> #moves |#(#params),*| #(-> #output)* { #(#own)* #body });
        if copies.is_empty() { quote_spanned!(span=> (#code)) } else { quote!({ #copies #code }) }
    }

    /// The value of a closure, and the statement that defines its body, which must follow.
    fn gpu_closure_parts(&self, closure: &Closure, own: &syn::Ident) -> [TokenStream; 3] {
        let (rt, exit, head, body) = (self.rt, exit(), name("head"), self.gpu(&closure.body));
        let captures = nest(closure.captures.iter().map(|capture| {
            let used = match capture.borrow.kind {
                _ if closure.moves => quote!(Moved),
                Kind::Borrow { mutable: true, .. } if capture.is_replaced => quote!(Replaced),
                Kind::Borrow { mutable: true, .. } => quote!(Written),
                _ => quote!(Read),
            };
            let variable = variable(capture.variable);
            quote!(#rt::ir::Capture::<_, { #rt::ir::Use::#used as ::core::primitive::u8 }>(#variable))
        }));
        let captured =
            nest(closure.captures.iter().map(|own| variable(own.variable).to_token_stream()));
        let captured_names =
            closure.captures.iter().map(|own| self.body.locals[own.variable.0].name.to_string());
        let written =
            |ty: &Option<syn::Type>| ty.as_ref().map_or(quote!(_), ToTokens::to_token_stream);
        let (ids, types): (Vec<_>, Vec<_>) =
            closure.params.iter().map(|(id, ty)| (*id, written(ty))).unzip();
        let params: Vec<_> = ids.iter().copied().map(variable).collect();
        let names = ids.iter().map(|id| self.body.locals[id.0].name.to_string());
        let (gaps, output, scope) =
            (ids.iter().map(|_| quote!(_)), written(&closure.output), self.open_scope(&ids));
        [
            quote!(let #own = #rt::ir::Closure::<_, fn(#(#gaps),*) -> _, _>::NEW;),
            quote!(#own.capture(#captures)),
            quote! {
                let #head = #own.0;
                #own.define(move || {
                    let #captured = #head.captured(&[#(#captured_names),*]);
                    #(let #params = #rt::ir::parameter::<#types>(#names);)*
                    #scope
                    let #exit = #rt::ir::Exit::<#output>::new();
                    if false { loop {} #exit.is(#head.signature()(#(#params.phantom()),*)); }
                    let _: #rt::ir::Expr<()> = #exit.with(#body);
                });
            },
        ]
    }

    pub(super) fn gpu_closure(&self, closure: &Closure) -> TokenStream {
        let [declared, value, defined] = self.gpu_closure_parts(closure, &name("closure"));
        let result = name("result");
        quote!(({ #declared let #result = #value; #defined #result }))
    }

    /// The code that `call` makes of the arguments' values. As in Rust, the body of a closure among
    /// them is checked last, so that the types of its parameters are known by then.
    pub(super) fn with_gpu_arguments(
        &self,
        args: &[&Expr],
        call: impl FnOnce(Vec<TokenStream>) -> TokenStream,
    ) -> TokenStream {
        let (rt, mut before, mut after) = (self.rt, Vec::new(), Vec::new());
        let mut argument = |(index, arg): (usize, &Expr)| {
            let (inner, borrow) = match &arg.kind {
                Kind::Borrow { mutable: false, place } => (&**place, Some(quote!(borrow))),
                Kind::Borrow { mutable: true, place } => (&**place, Some(quote!(borrow_mut))),
                _ => (arg, None),
            };
            let Kind::Closure(closure) = &inner.kind else { return self.gpu(arg) };
            let [declared, value, defined] =
                self.gpu_closure_parts(closure, &name(&format!("closure{index}")));
            before.push(declared);
            after.push(defined);
            borrow.map_or(value.clone(), |borrow| quote!(#rt::ir::variable("", #value).#borrow()))
        };
        let call = call(args.iter().copied().enumerate().map(&mut argument).collect());
        if before.is_empty() {
            return call;
        }
        let result = name("result");
        quote!(({ #(#before)* let #result = #call; #(#after)* #result }))
    }

    pub(super) fn cpu_call_of_value(&self, args: &[Expr], span: Span) -> TokenStream {
        let (callee, args) =
            (self.cpu(borrowed(&args[0])), args[1..].iter().map(|arg| self.cpu(arg)));
        quote_spanned!(span=> (#callee)(#(#args),*))
    }

    pub(super) fn gpu_call_of_value(&self, args: &[Expr]) -> TokenStream {
        let (callee, result, names) = (name("callee"), name("result"), operand_names(&args[1..]));
        let place = self.gpu_place(borrowed(&args[0]));
        self.with_gpu_arguments(&args[1..].iter().collect::<Vec<_>>(), |args| {
            quote!(({
                let #callee = #place;
                #(let #names = #args;)*
                let #result = #callee.call(&[#(#names.id()),*]);
                if false { loop {} #result.is(#callee.signature()(#(#names.phantom()),*)); }
                #result
            }))
        })
    }

    pub(super) fn cpu_function_value(
        &self,
        path: &syn::Path,
        value: &TokenStream,
        span: Span,
    ) -> TokenStream {
        let (named, faults) = (self.named(path, value, span), faults());
        quote!((unsafe { #named.on_cpu(#faults) }))
    }

    /// The runtime's `Named` for a device function, or its `NamedConstant` for anything else.
    ///
    /// A device function is a type too. The import brings that type if there is one, and hides the
    /// stand-in. The macro is there so that the import cannot fail, and rustc reports an unknown name
    /// as it always does.
    pub(super) fn named(&self, path: &syn::Path, value: &TokenStream, span: Span) -> TokenStream {
        let (rt, alias, mut bare) = (self.rt, private("function", span), path.clone());
        let generics = bare.segments.last_mut().map(|last| std::mem::take(&mut last.arguments));
        let own = format_ident!("__enq_value", span = span);
        let (outside, stand_in, value) = match bare.get_ident() {
            Some(name) => (
                Some(quote!(let #own = #value;)),
                Some(quote!(#[allow(unused_macros)] macro_rules! #name { () => {} })),
                quote!(#own),
            ),
            None => (None, None, quote!(#alias #generics)),
        };
        quote!(({
            #outside
            #[allow(non_camel_case_types)]
            enum #alias {}
            {
                #stand_in
                use {#bare as #alias, #rt::function::NotADeviceFn as _};
                #alias::__value #generics(#value)
            }
        }))
    }
}

/// The place that a call's first operand borrows.
pub(super) fn borrowed(receiver: &Expr) -> &Expr {
    if let Kind::Borrow { place, .. } = &receiver.kind { place } else { receiver }
}
