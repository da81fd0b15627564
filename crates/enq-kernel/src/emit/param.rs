//! C++ for each form of a kernel's parameter: how it is passed, and how it becomes the body's argument.

use super::Emitter;
use super::parts::Parts;
use crate::ir::Ty;

/// How a parameter of the body reaches the entry point. `launch::param` passes the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParamForm {
    /// Nothing is passed: the entry point computes the work-item's position.
    Item,
    /// Nothing is passed.
    Group,
    /// An address that may be null, and a value.
    Scalar,
    /// The same, with an address that is always null. Only an assembled kernel has one.
    Value,
    /// An address alone. Only an assembled kernel has one.
    Address,
    /// A value, which the body takes by reference. Only an assembled kernel has one.
    Borrowed,
    /// An address and a length.
    Slice,
    /// A matrix or a tensor, or a struct, a tuple or an array with slices in it: what `parts` finds in its type.
    Parts,
    /// An offset and a length.
    Local,
    /// The address of the result. The body is given that of a partial result.
    Reducer,
    /// An address and three strides; if it is optional, three sizes too.
    #[expect(missing_docs, reason = "the variant describes them")]
    Element { writes: bool, optional: bool },
}

/// A parameter of the body: its number, its form, and the C++ of its type and of its elements'.
#[derive(Clone)]
pub(super) struct Param {
    pub(super) index: usize,
    pub(super) form: ParamForm,
    pub(super) ty: Ty,
    pub(super) name: String,
    pub(super) element: String,
    /// It is empty unless the form is [`ParamForm::Parts`].
    parts: Parts,
}

impl Emitter<'_> {
    /// The parameters of the kernel's body, which have these forms.
    pub(super) fn params(&mut self, forms: &[ParamForm]) -> Vec<Param> {
        let program = self.program;
        let body = program.functions.last().map_or(&[][..], |body| &body.params);
        let params = body.iter().zip(forms).enumerate();
        params
            .map(|(index, (id, form))| self.param(index, *form, program.ty(*id).clone()))
            .collect()
    }

    pub(super) fn param(&mut self, index: usize, form: ParamForm, ty: Ty) -> Param {
        let parts =
            if form == ParamForm::Parts { self.parts(index, &ty) } else { Parts::default() };
        let (Ty::Pointer(element) | Ty::Optional(element) | Ty::Slice(element, _)) = &ty else {
            let name = self.types.name(&ty);
            return Param { index, form, element: name.clone(), name, ty, parts };
        };
        if form != ParamForm::Reducer {
            self.types.require_c_layout(element);
        }
        let (element, name) = (self.types.name(element), self.types.name(&ty));
        Param { index, form, element, name, ty, parts }
    }

    /// Declares the arguments that are the same for every work-item, as `a0`, `a1` and so on.
    pub(super) fn shared_arguments(&mut self, params: &[Param]) {
        for Param { index: i, form, ty, name, parts, .. } in params {
            let value = match form {
                ParamForm::Scalar => format!("p{i} ? *p{i} : value{i}"),
                ParamForm::Value => format!("value{i}"),
                ParamForm::Address => format!("p{i}"),
                ParamForm::Borrowed => format!("&value{i}"),
                ParamForm::Slice => format!("{{p{i}, len{i}}}"),
                ParamForm::Parts => parts.value.clone(),
                ParamForm::Local => self.local_slice(ty, &format!("offset{i}"), &format!("len{i}")),
                ParamForm::Item
                | ParamForm::Group
                | ParamForm::Reducer
                | ParamForm::Element { .. } => continue,
            };
            self.line(format!("{name} const a{i} = {value};"));
        }
    }

    /// Calls the body for `item`. `element` gives the address of an own element, by the parameter's number.
    pub(super) fn call_body(&mut self, params: &[Param], element: impl Fn(usize) -> String) {
        let arg = |param: &Param| match param.form {
            ParamForm::Group => String::new(),
            ParamForm::Item => ", item".into(),
            ParamForm::Element { .. } => format!(", {}", element(param.index)),
            _ => format!(", a{}", param.index),
        };
        let args: String = params.iter().map(arg).collect();
        self.line(format!("{}(cx{args});", self.body_name));
    }
}

impl Param {
    /// The type and the name of each raw parameter that a launch passes for it.
    ///
    /// No pointer is `const` or `__restrict__`: a load through one could move above the wait.
    pub(super) fn inputs(&self) -> Vec<(String, String)> {
        let input = |ty: &str, name: &str| (ty.into(), format!("{name}{}", self.index));
        let address = input(&format!("{}*", self.element), "p");
        let (value, strides) =
            (input(&self.element, "value"), input("enq_array<i64, 3>", "strides"));
        match self.form {
            ParamForm::Item | ParamForm::Group => Vec::new(),
            ParamForm::Scalar | ParamForm::Value => vec![address, value],
            ParamForm::Address => vec![address],
            ParamForm::Reducer => vec![input("void*", "p")],
            ParamForm::Borrowed => vec![value],
            ParamForm::Slice => vec![address, input("u64", "len")],
            ParamForm::Parts => self.parts.inputs.clone(),
            ParamForm::Local => vec![input("u32", "offset"), input("u32", "len")],
            ParamForm::Element { optional: false, .. } => vec![address, strides],
            ParamForm::Element { optional: true, .. } => {
                vec![address, strides, input("enq_array<u64, 3>", "sizes")]
            }
        }
    }

    /// The values that the parameter's first access needs, as further operands of the exclusive or that
    /// `enq_have_ready` is given.
    pub(super) fn prefetch_operands(&self) -> String {
        let i = self.index;
        match self.form {
            ParamForm::Item
            | ParamForm::Group
            | ParamForm::Value
            | ParamForm::Borrowed
            | ParamForm::Local => String::new(),
            ParamForm::Scalar | ParamForm::Address | ParamForm::Reducer => format!(" ^ (u64)p{i}"),
            ParamForm::Parts => self.parts.addresses.clone(),
            ParamForm::Slice => format!(" ^ (u64)p{i} ^ len{i}"),
            ParamForm::Element { .. } => format!(" ^ (u64)p{i} ^ place{i}"),
        }
    }

    pub(super) fn is_element(&self) -> bool {
        matches!(self.form, ParamForm::Element { .. })
    }

    pub(super) fn writes(&self) -> bool {
        matches!(self.form, ParamForm::Element { writes: true, .. })
    }

    pub(super) fn is_optional(&self) -> bool {
        matches!(self.form, ParamForm::Element { optional: true, .. })
    }
}
