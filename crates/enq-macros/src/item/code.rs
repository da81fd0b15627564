//! The members that hold a function's code for the CPU and for GPUs, and those through which it is called.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};

use super::Function;
use crate::hir::{Body, Kind, LocalId, Stmt, private};
use crate::print::{Printer, faults, gate, isa};
use crate::signature::{FunctionKind, Param, ParamKind};
use crate::{attributes, callable};

impl Function<'_> {
    /// A kernel's `body`, in which each function that it is given by type is first made callable.
    pub(super) fn with_functions(&self, body: &Body) -> Body {
        let mut body = body.clone();
        let lets = self
            .params
            .iter()
            .enumerate()
            .filter(|(_, param)| param.is_function && param.is_kernel_param);
        let lets = lets.map(|(id, param)| {
            let value = Kind::Const(self.function_on_cpu(param)).at(param.name.span());
            Stmt::Let(LocalId(id), None, Some(value))
        });
        if let Kind::Block(stmts, _) = &mut body.expr.kind {
            stmts.splice(..0, lets);
        }
        body
    }

    /// The closure for a kernel's parameter that is a function.
    pub(super) fn function_on_cpu(&self, Param { ty, .. }: &Param) -> TokenStream {
        let (rt, faults) = (&self.rt, faults());
        quote!((unsafe { #rt::function::on_cpu::<#ty>(#faults) }))
    }

    pub(super) fn cpu(&self, printer: &Printer<'_>) -> TokenStream {
        let Self { rt, output, .. } = self;
        let signature = self.assuming_elements(self.item.sig.clone());
        let (generics, clause) = (&signature.generics, &signature.generics.where_clause);
        let (names, types) = (self.private_names(), self.written_types());
        let params = self.params.iter().zip(&types).map(|(Param { name, mutable, .. }, ty)| {
            if *mutable { quote!(mut #name: #ty) } else { quote!(#name: #ty) }
        });
        let (faults, isa, body) = (faults(), isa(), printer.cpu_function(!self.grouped));
        if self.grouped {
            return quote! {
                #[doc(hidden)]
                #[inline(always)]
                pub async fn __cpu #generics(#faults: &#rt::Faults, #isa: impl ::core::marker::Copy, #(#params),*) -> #output #clause {
                    use #rt::indexing::*;
                    #body
                }
            };
        }
        let (run, turbofish) =
            (private("run", self.item.sig.ident.span()), callable::turbofish(generics));
        // The cast is sound because the struct is transparent, and has only the faults.
        quote! {
            #[doc(hidden)]
            #[inline(always)]
            pub fn __with(#faults: &#rt::Faults) -> &Self {
                unsafe { &*::core::ptr::from_ref(#faults).cast() }
            }

            #[doc(hidden)]
            #[inline(always)]
            pub fn #run #generics(&self, #(#params),*) -> (#output, impl ::core::marker::Copy + 'static) #clause {
                use #rt::indexing::*;
                let #faults = &self.faults;
                #body
            }

            #[doc(hidden)]
            #[inline(always)]
            pub fn __cpu #generics(#faults: &#rt::Faults, #(#names: #types),*) -> #output #clause {
                Self::__with(#faults).#run #turbofish(#(#names),*).0
            }
        }
    }

    pub(super) fn gpu(&self, printer: &Printer<'_>, function_kind: FunctionKind) -> TokenStream {
        let Self { rt, output, turbofish, .. } = self;
        let [traced, called] = [&self.named, &self.item.sig]
            .map(|own| self.assuming_elements(callable::traced(own, rt)));
        let (generics, clause) = (&traced.generics, &traced.generics.where_clause);
        let (name, names) = (&self.item.sig.ident, self.private_names());
        let (examples, inferred) =
            (callable::example_types(&self.named), callable::turbofish(&self.item.sig.generics));
        let declared =
            self.params.iter().map(|Param { ty, is_function, is_kernel_param, .. }| {
                let how = if *is_function && *is_kernel_param {
                    quote!(declare)
                } else {
                    quote!(parameter)
                };
                quote!(#rt::ir::#how::<#ty>)
            });
        let body = printer.gpu_function(&declared.collect::<Vec<_>>(), output);
        let (run, phantoms) =
            (private("run", name.span()), quote!(#(#rt::phantom::<#examples>()),*));
        let probe = match self.grouped {
            true => quote!(Self::__cpu #inferred(#rt::phantom(), 0_u8, #phantoms)),
            false => quote!(Self::#run #inferred(#rt::phantom(), #phantoms).1),
        };
        let (gate, type_checks) =
            (gate(&probe, rt), self.params.iter().filter_map(|param| param.type_check(rt)));
        let trace = quote! {
            #[doc(hidden)]
            #[allow(warnings, unused, nonstandard_style)]
            pub fn __trace #generics() #clause {
                use #rt::{indexing::*, ir::pattern::Present as _, places::BuiltinFields as _};
                #gate #(#type_checks)*
                #body
            }
        };

        let (inputs, result) = match function_kind {
            FunctionKind::DeviceFn => {
                (examples.iter().map(ToTokens::to_token_stream).collect(), output.clone())
            }
            // Its launcher takes no closure, so the name has no value to compare.
            FunctionKind::Kernel if self.params.iter().any(|param| param.is_function) => {
                return trace;
            }
            FunctionKind::Kernel => (
                self.params.iter().filter_map(|param| param.example(rt)).collect::<Vec<_>>(),
                self.call_type(&syn::Lifetime::new("'static", Span::call_site())),
            ),
        };
        // The GPU's code must accept each argument that rustc would coerce in the CPU's.
        let accepted = |(param, ty): (&Param, syn::Type)| match &param.kind {
            _ if callable::has_impl(&ty) => quote!(#rt::ir::Expr<#ty>),
            ParamKind::Slice(ty) => quote!(impl #rt::ir::SliceArgument<#ty>),
            ParamKind::Element { ty, writes: false, optional: false } => {
                let ty = crate::bundle::with_static_lifetimes(ty, rt);
                quote!(impl #rt::ir::ReferenceArgument<#ty>)
            }
            _ => quote!(#rt::ir::Expr<#ty>),
        };
        let [accepted, written] = [&traced, &called].map(|signature| -> Vec<_> {
            self.params
                .iter()
                .zip(callable::types(attributes::kept(&signature.inputs)))
                .map(accepted)
                .collect()
        });
        let (written_generics, written_clause) = (&called.generics, &called.generics.where_clause);
        let (text, all_inferred) = (name.to_string(), callable::turbofish(&self.named.generics));
        let [function, expected] =
            ["function", "expected"].map(|name| private(name, Span::call_site()));
        quote! {
            #trace

            #[doc(hidden)]
            #[allow(warnings, nonstandard_style)]
            pub fn __gpu #generics(#(#names: #accepted),*) -> #rt::ir::Expr<#output> #clause {
                #rt::ir::call(#text, Self::__trace #turbofish, &[#(#rt::ir::Argument::passed(#names)),*])
            }

            // Kernel code finds this type by the function's name. It passes the value of that name too,
            // since another function may hide the value and leave the type visible.
            #[doc(hidden)]
            #[allow(warnings, unused, nonstandard_style)]
            pub fn __call #written_generics(#function: impl ::core::ops::Fn(#(#inputs),*) -> #result + 'static, #(#names: #written),*) -> #rt::ir::Expr<#output> #written_clause {
                let #expected = #name #inferred;
                if false { loop {} let _: #result = #expected(#(#rt::phantom::<#inputs>()),*); }
                #rt::ir::confirm_callee(#text, #rt::type_of(&#function), #rt::type_of(&#expected));
                Self::__gpu #all_inferred(#(#names),*)
            }
        }
    }

    /// The members through which a device function is an argument of a kernel, or of another function.
    pub(super) fn as_value(&self) -> TokenStream {
        let Self { rt, output, turbofish, .. } = self;
        if self.grouped || callable::has_functions(&self.named.generics) {
            return TokenStream::new();
        }
        let (name, traced) = (&self.named.ident, callable::traced(&self.named, rt));
        let (generics, clause) = (&traced.generics, &traced.generics.where_clause);
        let (names, types, text, faults) =
            (self.private_names(), self.types(), name.to_string(), faults());
        let bound = callable::device_fn(types.iter().copied(), &self.named.output, rt);
        let [function, args] = ["function", "args"].map(|name| private(name, Span::call_site()));
        quote! {
            /// The function as an argument of a kernel.
            #[inline(always)]
            #[allow(warnings, unused, nonstandard_style)]
            pub fn function #generics() -> impl #bound #clause {
                #rt::function::function(
                    |#args| #rt::ir::call::<#output, _>(#text, Self::__trace #turbofish, #args).id(),
                    #[inline(always)] |#faults| #rt::function::inlined(#[inline(always)] move |#(#names: #types),*| Self::__cpu #turbofish(#faults, #(#names),*)),
                )
            }

            #[doc(hidden)]
            #[inline(always)]
            #[allow(warnings, unused, nonstandard_style)]
            pub fn __value #generics(#function: impl ::core::ops::Fn(#(#types),*) -> #output + 'static) -> #rt::function::Named<impl #bound> #clause {
                let #args = [#rt::type_of(&#function), #rt::type_of(&#name #turbofish)];
                #rt::function::Named { function: Self::function #turbofish(), name: #text, types: #args }
            }
        }
    }
}
