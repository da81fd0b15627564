//! The items that a `#[kernel]` or a `#[device_fn]` becomes.
//!
//! The CPU's code and the GPU's are associated functions of a struct with the function's name. As a
//! type, it does not clash with the function, is imported with it, and can be declared inside a function.

mod code;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{GenericParam, ItemFn};

use crate::cell_reads::CellReads;
use crate::hir::{Level, LocalId, private};
use crate::lower::Owner;
use crate::method::{self, Method};
use crate::options::Options;
use crate::print::{Printer, faults, nest, split_kernel};
use crate::print::{effects, first_allowed, is_split, split_function};
use crate::signature::{self, FunctionKind, Param, ParamKind};
use crate::split::{Split, split};
use crate::tokens::parenthesise_groups;
use crate::uniformity::{self, CallSite, Requirements};
use crate::{attributes, callable, index_types, lower, overwrites, refuse};

struct Function<'a> {
    rt: TokenStream,
    item: &'a ItemFn,
    /// The signature, with a generic parameter for each `impl Fn(..)`.
    named: syn::Signature,
    params: Vec<Param>,
    output: TokenStream,
    /// The generic parameters, as arguments.
    turbofish: TokenStream,
    grouped: bool,
}

/// After an error it still gives the function, with no body, so that its callers are not errors too.
pub(crate) fn expand(
    function_kind: FunctionKind,
    options: TokenStream,
    tokens: TokenStream,
) -> syn::Result<TokenStream> {
    try_expand(function_kind, options.clone(), tokens.clone()).or_else(|error| {
        let Ok(mut item) = syn::parse2::<ItemFn>(tokens) else { return Err(error) };
        (item.block, item.attrs) =
            (syn::parse_quote!({ loop {} }), vec![syn::parse_quote!(#[allow(warnings, unused)])]);
        let stub = try_expand(function_kind, options, item.to_token_stream()).unwrap_or_default();
        Ok([error.into_compile_error(), stub].into_iter().collect())
    })
}

fn try_expand(
    function_kind: FunctionKind,
    options: TokenStream,
    tokens: TokenStream,
) -> syn::Result<TokenStream> {
    let (written, tokens) = (parenthesise_groups(options), parenthesise_groups(tokens));
    let options = Options::parse(written.clone())?;
    let (rt, own) = (
        options.runtime(),
        if function_kind == FunctionKind::Kernel { quote!(kernel) } else { quote!(device_fn) },
    );
    let is_device_fn = function_kind == FunctionKind::DeviceFn;
    if is_device_fn && let Some(marked) = method::mark_each(&options.root(), &written, &tokens)? {
        return Ok(marked);
    }
    if let Some(copies) = attributes::split_on_condition(&quote!(#[#rt::#own(#written)]), &tokens)?
    {
        return Ok(copies);
    }
    let (tokens, inner_lints) = attributes::take_lints(tokens)?;
    let lints = |attrs: &[syn::Attribute]| -> TokenStream {
        attrs
            .iter()
            .filter_map(|attr| attributes::lint(&attr.meta))
            .chain(inner_lints.clone())
            .collect()
    };
    if is_device_fn && let Some(method) = Method::parse(&rt, &options, &tokens)? {
        return method.expand(&lints(&method.attrs));
    }
    let mut item = syn::parse2::<ItemFn>(tokens)?;
    attributes::only_built_in(&item.attrs)?;
    item.sig = callable::with_named_types(&item.sig, !is_device_fn);
    let mut function = Function::new(&item, function_kind, rt)?;
    let (name, vis) = (&item.sig.ident, &item.vis);
    let mut body =
        lower::lower(&function.named, &item.block, &function.params, Owner::Module, &function.rt)?;
    index_types::infer(&mut body, function.params.len());
    for (index, param) in function.params.iter_mut().enumerate() {
        param.is_overwritten = matches!(param.kind, ParamKind::Element { writes: true, .. })
            && overwrites::is_overwritten(&body, LocalId(index));
    }
    let requirements = uniformity::analyse(&body)?;
    body.cell_reads = CellReads::find(&body, &function.params, &requirements);
    let constants = function.constants(&requirements);
    let printer = Printer::new(&function.rt, &body);
    let (cpu, gpu) = (function.cpu(&printer), function.gpu(&printer, function_kind));
    let splits = match function.grouped && !options.gpu_only {
        true => split(
            &function.with_functions(&body),
            &function.params,
            function_kind,
            matches!(item.sig.output, syn::ReturnType::Type(..)),
        ),
        false => Vec::new(),
    };
    let effects = effects(&function.rt, &body);
    // Only a device function is called in its split form, so that a kernel has just one.
    let as_callee = function.grouped.then(|| {
        let is_called = is_device_fn && !callable::has_functions(&function.named.generics);
        let (splits, types) = (if is_called { &splits[..] } else { &[] }, function.written_types());
        split_function(
            &function.rt,
            splits,
            &function.params,
            &types,
            &item.sig.generics,
            &function.output,
        )
    });
    let (members, outer) = match (function_kind, &options.group_size) {
        (FunctionKind::Kernel, size) if size.is_none() || function.grouped => {
            (function.entries(size.as_ref(), options.gpu_only, &splits), function.launcher())
        }
        _ if options.gpu_only && function_kind == FunctionKind::DeviceFn => {
            return refuse(name, "only a kernel can be `gpu_only`");
        }
        (FunctionKind::DeviceFn, None) => (function.as_value(), function.host_function()),
        (_, size) => {
            return refuse(size, "only a kernel with a `Group` parameter has a group size");
        }
    };

    let (lints, generated, rt) = (lints(&item.attrs), generated_lints(), &function.rt);
    let elements = function.own_elements().into_iter();
    let elements =
        elements.map(|ty| quote_spanned!(ty.span()=> const _: fn() = #rt::is_element::<#ty>;));
    let doc = match function_kind {
        FunctionKind::Kernel => {
            quote!(#[doc = ::core::concat!("The kernel behind [`", ::core::stringify!(#name), "()`].")])
        }
        FunctionKind::DeviceFn => quote!(#[doc(hidden)]),
    };
    Ok(quote! {
        #outer

        #doc
        #[allow(dead_code, non_camel_case_types, missing_debug_implementations, missing_copy_implementations)]
        #[repr(transparent)]
        #vis struct #name { faults: #rt::Faults }

        #lints #generated
        impl #name {
            #constants #effects #as_callee #cpu #gpu #members
        }

        const _: ::core::primitive::u8 = #name::RECURSION_IS_NOT_ALLOWED_IN_KERNEL_CODE;
        #(#elements)*
    })
}

/// The lints that generated code is allowed.
pub(crate) fn generated_lints() -> TokenStream {
    quote! {
        #[allow(
            dead_code, unreachable_code, unreachable_pub, unused_braces, unused_labels, unused_must_use, unused_parens,
            unused_unsafe, unused_imports, path_statements, private_interfaces, clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction
        )]
    }
}

impl<'a> Function<'a> {
    fn new(item: &'a ItemFn, function_kind: FunctionKind, rt: TokenStream) -> syn::Result<Self> {
        let named = callable::with_named_types(&item.sig, true);
        let params = signature::parse(&named, function_kind)?;
        let arguments = named.generics.params.iter().map(|param| match param {
            GenericParam::Type(param) => param.ident.to_token_stream(),
            GenericParam::Const(param) => param.ident.to_token_stream(),
            GenericParam::Lifetime(param) => param.lifetime.to_token_stream(),
        });
        let (output, turbofish) = (method::output_of(&named), quote!(::<#(#arguments),*>));
        let grouped = params.iter().any(Param::is_group);
        Ok(Self { rt, item, named, params, output, turbofish, grouped })
    }

    fn names(&self) -> Vec<&syn::Ident> {
        self.params.iter().map(|param| &param.name).collect()
    }

    fn private_names(&self) -> Vec<syn::Ident> {
        (0..self.params.len())
            .map(|index| private(&format!("param{index}"), Span::call_site()))
            .collect()
    }

    fn types(&self) -> Vec<&syn::Type> {
        self.params.iter().map(|param| &param.ty).collect()
    }

    /// The constants that callers check their calls against. The first is the level on which a call must
    /// be uniform. It is computed from each callee's, so recursion makes a cycle of constants, and rustc's
    /// error for that shows the constant's name. The second has a bit for each `#[uniform]` parameter.
    fn constants(&self, requirements: &Requirements) -> TokenStream {
        let uniform = self
            .params
            .iter()
            .enumerate()
            .fold(0_u64, |mask, (index, param)| mask | u64::from(param.uniform) << index);
        let levels = checked_levels(requirements, &self.rt);
        quote! {
            #[doc(hidden)]
            pub const RECURSION_IS_NOT_ALLOWED_IN_KERNEL_CODE: ::core::primitive::u8 = #levels;
            #[doc(hidden)]
            pub const __UNIFORM: ::core::primitive::u64 = #uniform;
        }
    }

    /// The types of the parameters, with each `impl Fn(..)` as it was written.
    fn written_types(&self) -> Vec<syn::Type> {
        callable::types(attributes::kept(&self.item.sig.inputs))
    }

    /// The types of the program's own that a kernel takes buffers of.
    fn own_elements(&self) -> Vec<&syn::Type> {
        let mut types: Vec<&syn::Type> = Vec::new();
        let text = |ty: &syn::Type| ty.to_token_stream().to_string();
        for ty in self.params.iter().filter_map(|param| param.own_element(&self.named.generics)) {
            types.extend(types.iter().all(|own| text(own) != text(ty)).then_some(ty));
        }
        types
    }

    /// Lets an item take for granted that those can lie in a buffer, which is checked once.
    fn assuming_elements(&self, mut signature: syn::Signature) -> syn::Signature {
        let rt = &self.rt;
        for ty in self.own_elements() {
            // Without a binder, rustc would check the bound where it stands.
            let predicate = syn::parse_quote!(for<'__any> #ty: #rt::KernelType + #rt::Element);
            signature.generics.make_where_clause().predicates.push(predicate);
        }
        signature
    }

    /// The runtime's type for the whole list of parameters.
    fn param_types(&self) -> TokenStream {
        nest(self.params.iter().map(|param| param.param_type(&self.rt)))
    }

    /// What the launcher returns.
    fn call_type(&self, life: &syn::Lifetime) -> TokenStream {
        let (rt, param_types) = (&self.rt, self.param_types());
        let kind = if self.grouped { quote!(Grouped) } else { quote!(Plain) };
        quote!(#rt::KernelCall<#life, #rt::#kind, #param_types>)
    }

    fn entries(
        &self,
        group_size: Option<&syn::Expr>,
        gpu_only: bool,
        splits: &[Split],
    ) -> TokenStream {
        let Self { rt, turbofish, .. } = self;
        let (launched, inferred) = (
            self.assuming_elements(callable::launched(&self.named, rt)),
            callable::turbofish(&self.named.generics),
        );
        let (generics, clause) = (&launched.generics, &launched.generics.where_clause);
        let (param_types, text, faults) =
            (self.param_types(), self.item.sig.ident.to_string(), faults());
        let names = self.private_names();
        let labels = self.params.iter().map(|param| param.name.to_string());
        let pattern = nest(names.iter().map(ToTokens::to_token_stream));
        let value = |(param, name): (&Param, _)| {
            if param.is_function { self.function_on_cpu(param) } else { quote!(#name) }
        };
        let values: Vec<_> = self.params.iter().zip(&names).map(value).collect();
        let body = |isa: TokenStream| quote!(#[inline(always)] |#faults, #pattern| Self::__cpu #inferred(#faults, #isa #(#values),*));
        let (run, bodies) = match self.grouped {
            true => (
                quote!(run_groups::<#param_types, _, _>),
                vec![body(quote!(0_u8,)), body(quote!(0_u16,))],
            ),
            false => (quote!(run_range::<#param_types>), vec![body(quote!())]),
        };
        let [launch, args] = ["launch", "args"].map(|name| private(name, Span::call_site()));
        let size = group_size.map_or_else(
            || quote!(::core::option::Option::None),
            |size| quote!(::core::option::Option::Some(#rt::Extent::from(const { #size }))),
        );
        let run_split = |split: &Split| {
            let kernel = split_kernel(rt, split, &self.params);
            quote!(#rt::cpu_code!(or #rt::gpu_only(); unsafe { #rt::run_split::<#param_types>(#launch, #args, || #size, #kernel) }))
        };
        let on_host = match gpu_only {
            true => quote!({ let _ = (#launch, #args); #rt::gpu_only() }),
            false => first_allowed(
                rt,
                splits,
                run_split,
                quote!(unsafe { #rt::#run(#launch, #args, #(#bodies),*) }),
            ),
        };
        // The program's lints are reported for `__cpu`, which other kernels call and so is always there.
        let (is_split, quiet) = (
            is_split(rt, splits),
            splits.first().map(|_| quote!(#[allow(warnings, unused, nonstandard_style)])),
        );
        let definition = private("definition", Span::call_site());
        let group_size = group_size.map_or_else(
            || quote!(::core::option::Option::None),
            |size| quote!(::core::option::Option::Some(|| #rt::Extent::from(const { #size }))),
        );
        quote! {
            /// The kernel, for queries, for its source, and to compile it before its first launch.
            #[inline]
            pub fn kernel #generics() -> #rt::Kernel #clause {
                let #definition = const {
                    &#rt::Definition::new::<#param_types>(#text, &[#(#labels),*], Self::__trace #turbofish, #group_size)
                };
                unsafe { #rt::kernel(#definition, Self::__trace #turbofish) }
            }

            #[doc(hidden)]
            pub const __IS_SPLIT: ::core::primitive::bool = #is_split;

            #[doc(hidden)]
            #quiet
            pub unsafe fn __host #generics(#launch: &#rt::HostLaunch<'_>, #args: <#param_types as #rt::param::Param>::Raw) -> #rt::HostResult #clause {
                #on_host
            }
        }
    }

    /// The function that programs call: it takes buffers, and gives something to launch.
    fn launcher(&self) -> TokenStream {
        let Self { rt, turbofish, .. } = self;
        let (ItemFn { attrs, vis, .. }, sig) =
            (self.item, self.assuming_elements(callable::launched(&self.named, rt)));
        let (name, generics, clause) =
            (&sig.ident, &sig.generics.params, &sig.generics.where_clause);
        let life = syn::Lifetime::new("'args", Span::call_site());
        let (types, values): (Vec<_>, Vec<_>) =
            self.params.iter().map(|param| param.given(rt, &life)).unzip();
        let inputs = self
            .names()
            .into_iter()
            .zip(types)
            .filter_map(|(name, ty)| ty.map(|ty| quote!(#name: #ty)));
        let [kernel, host, args] =
            ["kernel", "host", "args"].map(|name| private(name, Span::call_site()));
        let (values, call) = (nest(values.into_iter()), self.call_type(&life));
        quote! {
            #(#attrs)*
            #[allow(clippy::too_many_arguments, clippy::type_complexity, clippy::undocumented_unsafe_blocks, clippy::extra_unused_lifetimes)]
            #vis fn #name<#life, #generics>(#(#inputs),*) -> #call #clause {
                let (#kernel, #host, #args) = (#name::kernel #turbofish(), #name::__host #turbofish, #values);
                unsafe { #rt::call(#kernel, #host, #args) }
            }
        }
    }

    /// The device function as the host calls it. If the host cannot have its parameters, as with a
    /// `Group`, the function is hidden, and exists only so that no other function has its name.
    fn host_function(&self) -> TokenStream {
        let on_host = |param: &Param| {
            matches!(
                param.kind,
                ParamKind::Scalar | ParamKind::Slice(_) | ParamKind::Element { .. }
            )
        };
        let Self { rt, output, .. } = self;
        let ItemFn { attrs, vis, sig, .. } = self.item;
        let turbofish = callable::turbofish(&sig.generics);
        let (name, generics, clause) = (&sig.ident, &sig.generics, &sig.generics.where_clause);
        let (names, types, faults) = (self.names(), self.written_types(), faults());
        let body = match self.grouped {
            true => quote!(#rt::phantom()),
            false => quote!(#rt::on_host(|#faults| #name::__cpu #turbofish(#faults, #(#names),*))),
        };
        if !self.params.iter().all(on_host) {
            return quote! {
                #[doc(hidden)]
                #[allow(warnings, unused, nonstandard_style, clippy::all, clippy::pedantic)]
                #[inline]
                #vis fn #name #generics(#(#names: #types),*) -> #output #clause {
                    #body
                }
            };
        }
        // An inline function is compiled only where the host calls it.
        let inline =
            (!attrs.iter().any(|attr| attr.path().is_ident("inline"))).then(|| quote!(#[inline]));
        quote! {
            #(#attrs)*
            #inline
            #[allow(dead_code, clippy::too_many_arguments)]
            #[track_caller]
            #vis fn #name #generics(#(#names: #types),*) -> #output #clause {
                #body
            }
        }
    }
}

/// A constant expression for the level on which the function must be called.
pub(crate) fn checked_levels(requirements: &Requirements, rt: &TokenStream) -> TokenStream {
    let (sync, calls) = (requirements.sync as u8, requirements.calls.iter().map(checked_level));
    quote!(#rt::least(&[#sync, #(#calls),*]))
}

/// A constant expression for the level on which a callee must be called. It fails to compile if this
/// call, or one of its `#[uniform]` arguments, is less uniform than that.
fn checked_level(CallSite { callee, control, args }: &CallSite) -> TokenStream {
    let (level, control) = (private("level", callee.span()), *control as u8);
    let args = args.iter().enumerate().filter(|(index, (level, _))| *index < 64 && *level > Level::Root).map(|(index, (own, span))| {
        let own = *own as u8;
        quote_spanned!(*span=> ::core::assert!(
            #callee::__UNIFORM >> #index & 1 == 0 || #own <= #level,
            "this argument may differ between work-items, but the function's barriers depend on it: make it uniform with `broadcast`, which is not enough for a root barrier; or, if it is uniform already, put the call in an `unsafe` block",
        );)
    });
    quote_spanned!(callee.span()=> {
        let #level = #callee::RECURSION_IS_NOT_ALLOWED_IN_KERNEL_CODE;
        ::core::assert!(
            #control <= #level,
            "this function has a barrier or a collective, but not every work-item may call it: move the call out of the branch",
        );
        #(#args)*
        #level
    })
}
