//! A function's parameters: what each one means to a launch, and how much it varies.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{FnArg, GenericArgument, GenericParam, Pat, PathArguments, ReturnType, Type};

use crate::bundle::stand_in;
use crate::callable::{has_word, is_function};
use crate::hir::{Level, Local, Role};
use crate::{attributes, refuse};

const NAMED_LIFETIME: &str = "kernel code has no named lifetimes: leave it out";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FunctionKind {
    Kernel,
    DeviceFn,
}

pub(crate) struct Param {
    pub(crate) name: Ident,
    pub(crate) mutable: bool,
    pub(crate) ty: Type,
    pub(crate) kind: ParamKind,
    /// Whether the function counts on every work-item passing the same.
    pub(crate) uniform: bool,
    /// Whether it is an own element that the body stores before any other use.
    pub(crate) is_overwritten: bool,
    /// Whether it belongs to a kernel, and not to a device function.
    pub(crate) is_kernel_param: bool,
    /// Whether its spelling shows that it holds, or refers to, nothing but plain data.
    is_plain: bool,
    /// Whether it is a function. A kernel is given that by its type alone.
    pub(crate) is_function: bool,
}

/// What a parameter is to a launch. A variant's type is that of its elements.
pub(crate) enum ParamKind {
    Item,
    Group,
    /// Any other type: plain data, or whatever else implements the runtime's `KernelParam`.
    Scalar,
    Slice(Type),
    Element {
        ty: Type,
        writes: bool,
        optional: bool,
    },
    Cells(Type),
    Atomics(Type),
    Local(Type),
    /// With the type of its values, and its operation.
    Reducer(Type, Box<Type>),
}

pub(crate) fn parse(
    signature: &syn::Signature,
    function_kind: FunctionKind,
) -> syn::Result<Vec<Param>> {
    let qualifiers =
        (&signature.constness, &signature.asyncness, &signature.unsafety, &signature.abi);
    if let (Some(_), ..) | (_, Some(_), ..) | (.., Some(_), _) | (.., Some(_)) = qualifiers {
        let (a, b, c, d) = qualifiers;
        return refuse(quote!(#a #b #c #d), "write a plain `fn` here");
    }
    if let Some(lifetime) =
        signature.generics.params.iter().find(|param| matches!(param, GenericParam::Lifetime(_)))
    {
        return refuse(lifetime, NAMED_LIFETIME);
    }
    match (&signature.output, function_kind) {
        (ReturnType::Type(_, ty), FunctionKind::Kernel) => {
            return refuse(
                ty,
                "a kernel returns nothing: write the result to a `&mut T` or a `Cells<T>` parameter",
            );
        }
        (ReturnType::Type(_, ty), _) if matches!(bare(ty), Type::ImplTrait(_)) => {
            return refuse(
                ty,
                "a closure cannot leave the function that makes it: return a struct with a `#[device_fn]` method",
            );
        }
        (ReturnType::Type(_, ty), _) if has_reference(ty) => {
            return refuse(ty, "a device function cannot return a reference: return the value");
        }
        _ => {}
    }
    for param in &signature.generics.params {
        attributes::only(&[], &attributes::leading(&quote!(#param)))?;
    }
    let inputs = attributes::kept(&signature.inputs);
    if let Some(extra) = inputs.get(64) {
        return refuse(extra, "at most 64 parameters are allowed: gather some in a struct");
    }

    let params = inputs
        .into_iter()
        .map(|input| param(input, &signature.generics, function_kind))
        .collect::<syn::Result<Vec<_>>>()?;
    let grouped = params.iter().any(Param::is_group);
    if let Some(second) = params.iter().filter(|param| param.is_group()).nth(1) {
        return refuse(&second.ty, "one `Group` parameter is enough");
    }
    if let Some(reducer) =
        params.iter().find(|param| grouped && matches!(param.kind, ParamKind::Reducer(..)))
    {
        return refuse(
            &reducer.ty,
            "a `Reducer` belongs to a plain range: take an `Item` instead of the `Group`",
        );
    }
    match params.iter().find(|param| matches!(param.kind, ParamKind::Local(_))) {
        Some(local) if function_kind == FunctionKind::Kernel && !grouped => {
            refuse(&local.ty, "local memory belongs to a work-group: add a `Group` parameter")
        }
        _ => Ok(params),
    }
}

/// `ty` without the brackets around it.
pub(crate) fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(syn::TypeGroup { elem, .. }) | Type::Paren(syn::TypeParen { elem, .. }) => {
            bare(elem)
        }
        _ => ty,
    }
}

/// Whether a reference is written in `ty`. rustc finds those behind an alias.
fn has_reference(ty: &Type) -> bool {
    match bare(ty) {
        Type::Tuple(tuple) => tuple.elems.iter().any(has_reference),
        ty => matches!(ty, Type::Reference(_)),
    }
}

fn param(
    input: &FnArg,
    generics: &syn::Generics,
    function_kind: FunctionKind,
) -> syn::Result<Param> {
    let FnArg::Typed(typed) = input else {
        return refuse(
            input,
            "a kernel is a free function: take the value as a parameter, and call its `#[device_fn]` methods",
        );
    };
    let Pat::Ident(syn::PatIdent { by_ref: None, subpat: None, mutability, ident, .. }) =
        &*typed.pat
    else {
        return refuse(&typed.pat, "give the parameter a name, and take it apart with `let`");
    };
    attributes::only(&["uniform"], &typed.attrs)?;
    let is_generic = |param: &syn::TypeParam| matches!(bare(&typed.ty), Type::Path(ty) if ty.path.is_ident(&param.ident));
    let kind = if generics.type_params().any(is_generic) {
        ParamKind::Scalar
    } else {
        classify(&typed.ty)?
    };
    let mark = typed.attrs.iter().find(|attr| attr.path().is_ident("uniform"));
    if let Some(mark) = mark.filter(|_| function_kind == FunctionKind::Kernel) {
        return refuse(
            mark,
            "only a `#[device_fn]` needs this: a kernel's scalars and slices are uniform, and its own elements never are",
        );
    }
    let given = function_kind == FunctionKind::Kernel
        && !matches!(kind, ParamKind::Item | ParamKind::Element { .. });
    let is_plain = match &kind {
        ParamKind::Scalar => is_plain(&typed.ty, generics, function_kind),
        ParamKind::Element { ty, .. } => is_plain(ty, generics, function_kind),
        _ => false,
    };
    Ok(Param {
        is_plain,
        is_function: is_function(generics, &typed.ty),
        name: ident.clone(),
        mutable: mutability.is_some(),
        ty: (*typed.ty).clone(),
        kind,
        uniform: mark.is_some() || given,
        is_overwritten: false,
        is_kernel_param: function_kind == FunctionKind::Kernel,
    })
}

/// Whether `ty` is spelt as a number, as a kernel's generic type, or as an array of those.
fn is_plain(ty: &Type, generics: &syn::Generics, function_kind: FunctionKind) -> bool {
    match bare(ty) {
        Type::Array(array) => is_plain(&array.elem, generics, function_kind),
        Type::Path(syn::TypePath { qself: None, path }) => path.get_ident().is_some_and(|name| {
            match generics.type_params().any(|param| param.ident == *name) {
                true => function_kind == FunctionKind::Kernel,
                false => name == "bool" || crate::lower::is_primitive(&name.to_string()),
            }
        }),
        _ => false,
    }
}

/// The type of the elements, if `ty` is spelt as an `NdCells` or a `MatrixCells`.
fn strided_cells(ty: &Type) -> Option<&GenericArgument> {
    let Type::Path(path) = bare(ty) else { return None };
    let last = path.path.segments.last()?;
    let PathArguments::AngleBracketed(arguments) = &last.arguments else { return None };
    arguments.args.first().filter(|_| last.ident == "NdCells" || last.ident == "MatrixCells")
}

fn classify(ty: &Type) -> syn::Result<ParamKind> {
    Ok(match bare(ty) {
        Type::Reference(syn::TypeReference { lifetime: Some(lifetime), .. })
            if lifetime.ident != "_" =>
        {
            return refuse(lifetime, NAMED_LIFETIME);
        }
        Type::Reference(reference) => match (bare(&reference.elem), reference.mutability) {
            (Type::Slice(slice), None) => ParamKind::Slice((*slice.elem).clone()),
            (Type::TraitObject(_), _) => {
                return refuse(ty, "kernel code has no `dyn`: write `impl`");
            }
            (Type::Slice(_), Some(_)) => {
                return refuse(
                    ty,
                    "every work-item would get the same `&mut [T]`: take `&mut T` for its own element, or `Cells<T>` to write anywhere",
                );
            }
            (elem, mutability) => ParamKind::Element {
                ty: elem.clone(),
                writes: mutability.is_some(),
                optional: false,
            },
        },
        Type::Ptr(_) => {
            return refuse(ty, "kernel code has no raw pointers: take `&[T]` or `Cells<T>`");
        }
        Type::BareFn(_) | Type::TraitObject(_) => {
            return refuse(ty, "kernel code has no pointers to functions: take `impl Fn(..)`");
        }
        Type::Path(path) => {
            let Some(last) = path.path.segments.last() else { return Ok(ParamKind::Scalar) };
            let argument = |index| match &last.arguments {
                PathArguments::AngleBracketed(arguments) => arguments.args.get(index),
                _ => None,
            };
            let inner = argument(0);
            match (last.ident.unraw().to_string().as_str(), inner) {
                ("Item", None) => ParamKind::Item,
                ("Group", None) => ParamKind::Group,
                ("Cells", Some(GenericArgument::Type(inner))) => ParamKind::Cells(inner.clone()),
                ("Atomics", Some(GenericArgument::Type(inner))) => {
                    ParamKind::Atomics(inner.clone())
                }
                ("Local", Some(GenericArgument::Type(inner))) => ParamKind::Local(inner.clone()),
                ("Reducer", Some(GenericArgument::Type(inner))) => match argument(1) {
                    Some(GenericArgument::Type(how)) => {
                        ParamKind::Reducer(inner.clone(), how.clone().into())
                    }
                    _ => return refuse(ty, "name its operation too, as in `Reducer<f32, Sum>`"),
                },
                ("Option", Some(GenericArgument::Type(inner))) => match classify(inner)? {
                    ParamKind::Element { ty, writes, optional: false } => {
                        ParamKind::Element { ty, writes, optional: true }
                    }
                    _ => {
                        return refuse(
                            ty,
                            "only `Option<&T>` and `Option<&mut T>` are allowed: pass a `bool` beside the value",
                        );
                    }
                },
                _ => ParamKind::Scalar,
            }
        }
        _ => ParamKind::Scalar,
    })
}

impl Param {
    pub(crate) fn is_group(&self) -> bool {
        matches!(self.kind, ParamKind::Group)
    }

    /// If it is a kernel's, and stands for a buffer of what is not spelt as numbers: that type.
    pub(crate) fn own_element(&self, generics: &syn::Generics) -> Option<&Type> {
        let (ParamKind::Slice(ty) | ParamKind::Cells(ty) | ParamKind::Element { ty, .. }) =
            &self.kind
        else {
            return None;
        };
        let is_generic = |name: &Ident| has_word(ty.to_token_stream(), &name.to_string());
        let names = generics.type_params().map(|own| &own.ident);
        let mut names = names.chain(generics.const_params().map(|own| &own.ident));
        let is_known = is_plain(ty, generics, FunctionKind::Kernel) || names.any(is_generic);
        (self.is_kernel_param && !is_known).then_some(ty)
    }

    /// Whether it is a slice, cells, atomics or local memory.
    pub(crate) fn is_slice(&self) -> bool {
        use ParamKind as K;
        matches!(self.kind, K::Slice(_) | K::Cells(_) | K::Atomics(_) | K::Local(_))
    }

    /// Whether the proof of uniformity takes it for plain data, which only rustc can confirm.
    pub(crate) fn may_hide_cells(&self) -> bool {
        self.uniform
            && !self.is_plain
            && matches!(self.kind, ParamKind::Scalar | ParamKind::Element { .. })
    }

    pub(crate) fn local(&self) -> Local {
        let (role, level) = match self.kind {
            ParamKind::Group => (Role::Group, Level::Root),
            ParamKind::Reducer(..) => (Role::Reducer, Level::WorkItem),
            ParamKind::Element { optional: false, writes, .. } => (
                Role::Reference,
                if self.uniform && !writes { Level::Root } else { Level::WorkItem },
            ),
            ParamKind::Scalar | ParamKind::Slice(_) if self.uniform => (Role::Plain, Level::Root),
            // Two work-items may read different values from one cell.
            _ => (Role::Plain, Level::WorkItem),
        };
        let fixed_len = self.uniform && !self.mutable;
        // A device function's caller may have read anything. Slices and cells are only read by index.
        let fault_free = !self.mutable
            && match self.kind {
                ParamKind::Scalar => self.is_kernel_param,
                ParamKind::Element { .. } => false,
                _ => true,
            };
        let (name, mutable) = (self.name.clone(), self.mutable);
        Local {
            name,
            mutable,
            role,
            level,
            fixed_len,
            fault_free,
            temporary: false,
            is_ambiguous: false,
        }
    }

    /// If the parameter's kind was taken from its type's name, returns code that compiles only if that
    /// type is really the runtime's.
    pub(crate) fn type_check(&self, rt: &TokenStream) -> Option<TokenStream> {
        let expected = match &self.kind {
            // A device function treats any other type as it would an `Item`.
            ParamKind::Item if self.is_kernel_param => quote!(#rt::Item),
            ParamKind::Group => quote!(#rt::Group),
            ParamKind::Cells(ty) if self.is_kernel_param => quote!(#rt::Cells<#ty>),
            ParamKind::Atomics(ty) if self.is_kernel_param => quote!(#rt::Atomics<#ty>),
            ParamKind::Local(ty) if self.is_kernel_param => quote!(#rt::Local<#ty>),
            ParamKind::Reducer(ty, how) => quote!(#rt::Reducer<#ty, #how>),
            ParamKind::Element { optional: true, .. } => quote!(::core::option::Option<_>),
            _ => return None,
        };
        let ty = &self.ty;
        Some(quote_spanned!(ty.span()=> #rt::is_parameter::<#ty, #expected>();))
    }

    /// The runtime's type for this kind of kernel parameter.
    pub(crate) fn param_type(&self, rt: &TokenStream) -> TokenStream {
        let ty = &self.ty;
        match &self.kind {
            _ if self.is_function => quote!(()),
            ParamKind::Item => quote!(#rt::param::Item),
            ParamKind::Group => quote!(#rt::param::Group),
            ParamKind::Scalar if self.is_plain => quote!(#rt::param::Scalar<#ty>),
            ParamKind::Scalar => {
                let ty = stand_in(ty, true, rt);
                quote!(#rt::kinds::Of<#ty>)
            }
            ParamKind::Slice(ty) => quote!(#rt::param::Slice<#ty>),
            ParamKind::Cells(ty) => quote!(#rt::param::Cells<#ty>),
            ParamKind::Atomics(ty) => quote!(#rt::param::Atomics<#ty>),
            ParamKind::Local(ty) => quote!(#rt::param::Local<#ty>),
            ParamKind::Reducer(ty, how) => quote!(#rt::param::Reducer<#ty, #how>),
            ParamKind::Element { ty, writes, optional } => {
                let access = if *writes { quote!(Write) } else { quote!(Read) };
                let element = quote!(#rt::param::Element<#ty, #rt::param::#access>);
                let element =
                    if *optional { quote!(#rt::param::Optional<#element>) } else { element };
                if self.is_overwritten {
                    quote!(#rt::param::Overwritten<#element>)
                } else {
                    element
                }
            }
        }
    }

    /// One of the types that the launcher takes for it, if it takes any.
    pub(crate) fn example(&self, rt: &TokenStream) -> Option<TokenStream> {
        Some(match &self.kind {
            ParamKind::Item | ParamKind::Group => return None,
            ParamKind::Local(_) => quote!(::core::primitive::usize),
            ParamKind::Reducer(ty, how) => {
                quote!(&'static mut #rt::Buffer<<#how as #rt::Reduction<#ty>>::Output>)
            }
            ParamKind::Scalar if self.is_plain => self.ty.to_token_stream(),
            ParamKind::Scalar => match strided_cells(&self.ty) {
                Some(element) => quote!(&'static mut #rt::Buffer<#element>),
                None => quote!(#rt::kinds::Example),
            },
            ParamKind::Slice(ty) | ParamKind::Element { ty, writes: false, .. } => {
                quote!(&'static #rt::Buffer<#ty>)
            }
            ParamKind::Cells(ty) | ParamKind::Atomics(ty) | ParamKind::Element { ty, .. } => {
                quote!(&'static mut #rt::Buffer<#ty>)
            }
        })
    }

    /// The type that the launcher takes for it, if any, and what the launcher makes of the value.
    pub(crate) fn given(
        &self,
        rt: &TokenStream,
        life: &syn::Lifetime,
    ) -> (Option<TokenStream>, TokenStream) {
        let (name, ty) = (&self.name, &self.ty);
        let (ty, method) = match &self.kind {
            _ if self.is_function => return (Some(quote!(#ty)), quote!({ let _ = #name; })),
            ParamKind::Item | ParamKind::Group => return (None, quote!(())),
            ParamKind::Local(_) => return (Some(quote!(::core::primitive::usize)), quote!(#name)),
            ParamKind::Scalar if !self.is_plain => {
                let own = stand_in(ty, true, rt);
                let taken = match strided_cells(ty) {
                    // rustc reborrows a `&mut` only for a parameter that is written as one.
                    Some(element) => quote!(&#life mut impl #rt::AsElementsMut<#element>),
                    None => quote!(impl #rt::IntoArgument<#life, #own>),
                };
                (taken, quote!(kinds::given::<#own>))
            }
            ParamKind::Scalar => {
                (quote!(impl #rt::IntoScalar<#life, #ty>), quote!(IntoScalar::into_scalar))
            }
            ParamKind::Reducer(ty, how) => (
                quote!(&#life mut impl #rt::AsViewMut<<#how as #rt::Reduction<#ty>>::Output>),
                quote!(AsViewMut::view_mut),
            ),
            ParamKind::Slice(ty) => (quote!(&#life impl #rt::AsView<#ty>), quote!(AsView::view)),
            ParamKind::Cells(ty) | ParamKind::Atomics(ty) => {
                (quote!(&#life mut impl #rt::AsViewMut<#ty>), quote!(AsViewMut::view_mut))
            }
            ParamKind::Element { ty, writes: false, .. } => {
                (quote!(&#life impl #rt::AsElements<#ty>), quote!(AsElements::elements))
            }
            ParamKind::Element { ty, writes: true, .. } => (
                quote!(&#life mut impl #rt::AsElementsMut<#ty>),
                quote!(AsElementsMut::elements_mut),
            ),
        };
        (Some(ty), quote!(#rt::#method(#name)))
    }
}
