//! C++ for a kernel's parameter that is passed in parts: a matrix, or a struct, a tuple or an array of slices.

use std::fmt::Write;

use super::Emitter;
use crate::ir::Ty;

/// How the entry point takes such a parameter. `launch::parts` passes the same.
#[derive(Clone, Default)]
pub(super) struct Parts {
    /// The entry point's parameters, each as its type and its name.
    pub(super) inputs: Vec<(String, String)>,
    /// The expression that puts them together.
    pub(super) value: String,
    /// Their addresses, as further operands of an exclusive or.
    pub(super) addresses: String,
}

impl Emitter<'_> {
    /// The parts of the parameter with this number, in the order of its fields.
    pub(super) fn parts(&mut self, number: usize, ty: &Ty) -> Parts {
        let mut parts = Parts::default();
        parts.value = self.part(&number.to_string(), ty, &mut parts);
        parts
    }

    /// Adds the inputs of a value of `ty`, whose names end in `id`, and returns the value.
    fn part(&mut self, id: &str, ty: &Ty, parts: &mut Parts) -> String {
        let fields = ty.fields().into_iter().map(|(_, ty)| ty);
        let inner: Vec<_> = match ty {
            Ty::Struct(structure) if structure.is_loose() && ty.rank().is_none() => {
                fields.collect()
            }
            Ty::Array(element, len) if element.has_parts() => vec![(**element).clone(); *len],
            _ => return self.leaf(id, ty, parts),
        };
        let part = |(index, ty)| self.part(&format!("{id}_{index}"), ty, parts);
        let values: Vec<_> = inner.iter().enumerate().map(part).collect();
        self.types.make(ty, values)
    }

    fn leaf(&mut self, id: &str, ty: &Ty, parts: &mut Parts) -> String {
        let first = ty.rank().and_then(|_| ty.fields().into_iter().next());
        let first = first.as_ref().map_or(ty, |(_, slice)| slice);
        self.types.require_c_layout(first.element());
        let element = self.types.name(first.element());
        let (rest, value) = match (ty.rank(), ty) {
            (Some(rank), _) => {
                let axes = ["sizes", "strides"]
                    .into_iter()
                    .flat_map(|name| (0..rank).map(move |axis| format!("{name}{id}.e[{axis}]")));
                let values = [format!("{{p{id}, 0}}")].into_iter().chain(axes);
                (
                    vec![
                        (format!("enq_array<u64, {rank}>"), "sizes"),
                        (format!("enq_array<i64, {rank}>"), "strides"),
                    ],
                    self.types.make(ty, values),
                )
            }
            (None, Ty::Slice(..)) => {
                (vec![("u64".into(), "len")], self.types.make(ty, [format!("p{id}, len{id}")]))
            }
            (None, _) => (vec![(element.clone(), "value")], format!("p{id} ? *p{id} : value{id}")),
        };
        let inputs = [(element + "*", "p")].into_iter().chain(rest);
        parts.inputs.extend(inputs.map(|(ty, name)| (ty, format!("{name}{id}"))));
        let _ = write!(parts.addresses, " ^ (u64)p{id}");
        value
    }
}
