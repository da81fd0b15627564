//! The items that a `#[device_fn]` becomes in an `impl` or in a trait.
//!
//! The method itself stays, for the host. Beside it stand two twins with the same receiver, generics and
//! visibility, so that rustc resolves a call of a twin as it would that of the method.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::{FnArg, ImplItem, Signature, TraitItem};

use crate::hir::{Level, private};
use crate::item::{checked_levels, generated_lints};
use crate::lower::{self, Owner};
use crate::options::Options;
use crate::print::{Printer, faults, gate, isa};
use crate::signature::{self, FunctionKind, Param};
use crate::{attributes, callable, index_types, refuse, uniformity};

const OPERATORS: [&str; 8] = ["Add", "Sub", "Mul", "Div", "Rem", "Neg", "Not", "Index"];

/// The name of a method's twin for the CPU. rustc shows it if a method has none.
pub(crate) fn cpu_twin(name: &Ident) -> Ident {
    format_ident!("{}_as_device_fn", name.unraw(), span = name.span())
}

pub(crate) fn gpu_twin(name: &Ident) -> Ident {
    format_ident!("__gpu_{}", name.unraw(), span = name.span())
}

/// If `tokens` are an `impl` or a trait, returns that with the attribute on each of its functions.
pub(crate) fn mark_each(
    root: &TokenStream,
    options: &TokenStream,
    tokens: &TokenStream,
) -> syn::Result<Option<TokenStream>> {
    let mark = |owner: TokenStream, attrs: &mut Vec<syn::Attribute>| {
        attrs.retain(|attr| {
            attr.path().segments.last().is_none_or(|last| last.ident != "device_fn")
        });
        attrs.push(syn::parse_quote!(#[#root::device_fn(#owner, #options)]));
    };
    // A plain `impl` could replace a method of the trait, and leave it the twins of the default.
    let proof = quote!(#[doc(hidden)] const IMPL_IS_MARKED_DEVICE_FN: ());
    Ok(Some(match syn::parse2(tokens.clone()) {
        Ok(syn::Item::Impl(mut block)) => {
            if matches!(*block.self_ty, syn::Type::Reference(_)) {
                return refuse(block.self_ty, "implement it for the type itself, and take `&self`");
            }
            let name = block.trait_.as_ref().and_then(|(_, path, _)| path.segments.last());
            let has_output =
                |item: &ImplItem| matches!(item, ImplItem::Type(own) if own.ident == "Output");
            if let Some(name) = name.filter(|own| OPERATORS.iter().any(|name| own.ident == name))
                && block.items.iter().any(has_output)
            {
                return refuse(
                    name,
                    "kernel code has no operators on a program's types: give the type a `#[device_fn]` method, such as `plus`",
                );
            }
            let of_trait = block.trait_.as_ref().map(|(_, path, _)| quote!(= #path));
            for item in &mut block.items {
                if let ImplItem::Fn(function) = item {
                    mark(quote!(__method #of_trait), &mut function.attrs);
                }
            }
            block.items.extend(of_trait.map(|_| ImplItem::Verbatim(quote!(#proof = ();))));
            block.into_token_stream()
        }
        Ok(syn::Item::Trait(mut block)) => {
            for item in &mut block.items {
                if let TraitItem::Fn(function) = item {
                    mark(quote!(__method), &mut function.attrs);
                }
            }
            block.items.push(TraitItem::Verbatim(quote!(#proof;)));
            block.into_token_stream()
        }
        _ => return Ok(None),
    }))
}

/// Whether a function with this signature can only stand in an `impl`.
fn is_associated(signature: &Signature) -> bool {
    signature.receiver().is_some() || callable::has_word(signature.to_token_stream(), "Self")
}

/// A function of an `impl`, or of a trait, where it may have no body.
pub(crate) struct Method<'a> {
    rt: &'a TokenStream,
    pub(crate) attrs: Vec<syn::Attribute>,
    vis: syn::Visibility,
    signature: Signature,
    block: Option<syn::Block>,
    /// The trait that its `impl` is of.
    of_trait: Option<&'a syn::Path>,
}

impl<'a> Method<'a> {
    /// `None` if `tokens` are a free function.
    pub(crate) fn parse(
        rt: &'a TokenStream,
        options: &'a Options,
        tokens: &TokenStream,
    ) -> syn::Result<Option<Self>> {
        let (attrs, vis, signature, block) = match syn::parse2::<syn::TraitItemFn>(tokens.clone()) {
            Ok(own) if own.default.is_none() => {
                (own.attrs, syn::Visibility::Inherited, own.sig, None)
            }
            _ => {
                let own = syn::parse2::<syn::ItemFn>(tokens.clone())?;
                (own.attrs, own.vis, own.sig, Some(*own.block))
            }
        };
        if options.method.is_none() && !is_associated(&signature) {
            return Ok(None);
        }
        if options.gpu_only || options.group_size.is_some() {
            return refuse(
                signature.ident,
                "only a kernel has `gpu_only` and `group_size`: remove the option",
            );
        }
        attributes::only_built_in(&attrs)?;
        let of_trait = options.method.as_ref().and_then(Option::as_ref);
        Ok(Some(Self { rt, attrs, vis, signature, block, of_trait }))
    }

    pub(crate) fn expand(&self, lints: &TokenStream) -> syn::Result<TokenStream> {
        let Self { rt, attrs, vis, signature: written, .. } = self;
        let named = with_typed_receiver(callable::with_named_types(written, true))?;
        let params = signature::parse(&named, FunctionKind::DeviceFn)?;
        if let Some(param) = params.iter().find(|param| param.uniform) {
            return refuse(
                &param.name,
                "a method cannot have a `#[uniform]` parameter: write a free `#[device_fn]`",
            );
        }
        let grouped = params.iter().any(Param::is_group);
        let bodies = match &self.block {
            Some(block) => self.bodies(&named, &params, block)?.map(|body| quote!({ #body })),
            None => [(); 3].map(|()| quote!(;)),
        };

        let (name, output, how) = (&written.ident, output_of(written), self.how());
        let (faults, isa, traced) = (faults(), isa(), callable::traced(written, rt));
        // The parameters come first in each twin, so that rustc counts them as the program does.
        let header = |signature: &Signature,
                      name: Ident,
                      more: TokenStream,
                      result: TokenStream,
                      bound: TokenStream| {
            let (generics, inputs) = (&signature.generics, attributes::kept(&signature.inputs));
            let predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
            quote!(fn #name #generics(#(#inputs,)* #more) -> #result where Self: ::core::marker::Sized #bound, #(#predicates),*)
        };
        let cpu = if grouped {
            let more = quote!(#faults: &#rt::Faults, #isa: impl ::core::marker::Copy);
            let header = header(written, cpu_twin(name), more, output.clone(), quote!());
            quote!(async #header)
        } else {
            let call = quote!(impl ::core::ops::FnOnce(&#rt::Faults) -> (#output));
            header(
                written,
                cpu_twin(name),
                quote!(),
                quote!(#rt::method::Pending<#how, #call>),
                quote!(),
            )
        };
        let result = quote!(#rt::ir::Traced<Self, #how, #output, impl ::core::ops::Fn() + ::core::marker::Copy>);
        let (gpu, [on_host, on_cpu, on_gpu]) =
            (header(&traced, gpu_twin(name), quote!(), result, quote!(+ 'static)), bodies);

        let has_inline = attrs.iter().any(|attr| attr.path().is_ident("inline"));
        let [inline, inline_always, track] = [
            (!has_inline).then(|| quote!(#[inline])),
            Some(quote!(#[inline(always)])),
            Some(quote!(#[track_caller])),
        ]
        .map(|attribute| attribute.filter(|_| self.block.is_some()));
        let generated = generated_lints();
        Ok(quote! {
            #(#attrs)*
            #[allow(dead_code, unused_mut, unused_variables, clippy::too_many_arguments)]
            #inline #track
            #vis #written #on_host

            #[doc(hidden)]
            #lints #generated
            #[allow(async_fn_in_trait, non_snake_case)]
            #inline_always
            #vis #cpu #on_cpu

            #[doc(hidden)]
            #generated
            #[allow(warnings, unused, nonstandard_style)]
            #vis #gpu #on_gpu
        })
    }

    /// The runtime's type for how it takes its receiver.
    fn how(&self) -> TokenStream {
        let how = match self.signature.receiver().map(|receiver| &*receiver.ty) {
            Some(syn::Type::Reference(own)) if own.mutability.is_some() => {
                quote!(ByMutableReference)
            }
            Some(syn::Type::Reference(_)) => quote!(ByReference),
            _ => quote!(ByValue),
        };
        let rt = self.rt;
        quote!(#rt::method::#how)
    }

    /// The bodies for the host, for the CPU and for GPUs.
    fn bodies(
        &self,
        named: &Signature,
        params: &[Param],
        block: &syn::Block,
    ) -> syn::Result<[TokenStream; 3]> {
        let Self { rt, signature: written, .. } = self;
        let owner = if self.of_trait.is_some() { Owner::Trait } else { Owner::Type };
        let mut body = lower::lower(named, block, params, owner, rt)?;
        index_types::infer(&mut body, params.len());
        let requirements = uniformity::analyse(&body)?;
        let (levels, group) = (checked_levels(&requirements, rt), Level::WorkGroup as u8);
        let (printer, faults, output) = (Printer::new(rt, &body), faults(), output_of(written));
        let (name, turbofish) = (&written.ident, callable::turbofish(&written.generics));
        let (twin, text) = (cpu_twin(name), name.unraw().to_string());
        let twin = self.of_trait.map_or(quote!(Self::#twin), |path| quote!(<Self as #path>::#twin));
        let (names, examples) =
            (params.iter().map(|param| &param.name), callable::example_types(named));

        // A type that was written with `impl` has no name, and is taken from the parameter.
        let written_types = callable::types(attributes::kept(&written.inputs));
        let (mut declared, mut witnesses, mut probed) = (Vec::new(), Vec::new(), Vec::new());
        for (index, (Param { name, ty, .. }, example)) in params.iter().zip(examples).enumerate() {
            let (witness, has_impl) = (
                private(&format!("type{index}"), Span::call_site()),
                callable::has_impl(&written_types[index]),
            );
            let is_function =
                example.to_token_stream().to_string() != ty.to_token_stream().to_string();
            probed.push(if has_impl && !is_function {
                quote!(#witness.phantom())
            } else {
                quote!(#rt::phantom::<#example>())
            });
            declared.push(if has_impl {
                quote!(#witness.parameter)
            } else {
                quote!(#rt::ir::parameter::<#ty>)
            });
            witnesses
                .extend(has_impl.then(|| quote!(let #witness = #rt::ir::TypeOf::new(&#name);)));
        }

        let (code, marker) = (printer.cpu_function(false), private("marker", Span::call_site()));
        let code = quote! {
            use #rt::indexing::*;
            const _: () = ::core::assert!(#levels >= #group, "a method cannot have a root barrier: write a free `#[device_fn]`");
            #code
        };
        let (on_host, on_cpu, probe) = if params.iter().any(Param::is_group) {
            (
                quote!(#rt::phantom()),
                code,
                quote!(#twin #turbofish(#(#probed,)* #rt::phantom(), 0_u8)),
            )
        } else {
            (
                quote!(#rt::on_host(|#faults| #twin #turbofish(#(#names),*).run(#faults))),
                quote! {
                    let #marker = #rt::gate::MARKER;
                    #rt::method::Pending::new(#[inline(always)] move |#faults: &#rt::Faults| -> #output { let _ = &#marker; #code })
                },
                quote!(#twin #turbofish(#(#probed),*)),
            )
        };
        let (gate, traced) = (gate(&probe, rt), printer.gpu_function(&declared, &output));
        let type_checks = params.iter().filter_map(|param| param.type_check(rt));
        // rustc would prefer a method of the type itself to the trait's, and that one has no twins.
        let is_own =
            self.of_trait.filter(|_| written.generics.params.is_empty() && witnesses.is_empty());
        let is_own =
            is_own.map(|path| quote!(#rt::methods::same(<Self>::#name, &<Self as #path>::#name);));
        let on_gpu = quote! {
            #(#witnesses)* #is_own
            #rt::ir::Traced::new(move || {
                use #rt::{indexing::*, ir::pattern::Present as _, places::BuiltinFields as _};
                #rt::ir::name_function(#text);
                #gate #(#type_checks)* #traced
            })
        };
        Ok([on_host, on_cpu, on_gpu])
    }
}

pub(crate) fn output_of(signature: &Signature) -> TokenStream {
    match &signature.output {
        syn::ReturnType::Default => quote!(()),
        syn::ReturnType::Type(_, ty) => ty.to_token_stream(),
    }
}

/// The signature, with its receiver written as any other parameter.
fn with_typed_receiver(mut signature: Signature) -> syn::Result<Signature> {
    let Some(first) = signature.inputs.first_mut() else { return Ok(signature) };
    if let FnArg::Receiver(receiver) = first {
        if receiver.colon_token.is_some() {
            return refuse(receiver, "write `self`, `&self` or `&mut self`");
        }
        let name = syn::PatIdent {
            attrs: Vec::new(),
            by_ref: None,
            mutability: receiver.mutability.filter(|_| receiver.reference.is_none()),
            ident: receiver.self_token.into(),
            subpat: None,
        };
        *first = FnArg::Typed(syn::PatType {
            attrs: receiver.attrs.clone(),
            pat: Box::new(name.into()),
            colon_token: Default::default(),
            ty: receiver.ty.clone(),
        });
    }
    Ok(signature)
}
