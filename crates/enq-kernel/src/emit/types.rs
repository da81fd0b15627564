//! C++ for types and constants.

use std::fmt::Write;

use super::identifier;
use crate::ir::{Constant, FloatKind, Memory, Structure, Ty};

#[derive(Default)]
pub(super) struct Types {
    structs: Vec<Structure>,
    /// The alignment and the words of each table of constants.
    pub(super) tables: Vec<(usize, Vec<u32>)>,
    pub(super) definitions: String,
    pub(super) problem: Option<String>,
}

pub(super) fn is_empty(ty: &Ty) -> bool {
    matches!(ty, Ty::Unit | Ty::Group | Ty::Reduction(_))
}

/// Whether `ty` is a vector that `prelude/half.h` keeps as words of two 16-bit floats.
pub(super) fn is_packed(ty: &Ty) -> bool {
    matches!(ty, Ty::Vector(lane, 2 | 4 | 8 | 16) if super::numeric::is_half(lane))
}

/// The name of a number's type, which is Rust's.
pub(super) fn scalar(ty: &Ty) -> String {
    match ty {
        Ty::Int { bits, signed } => format!("{}{bits}", if *signed { 'i' } else { 'u' }),
        Ty::Float(kind) => format!("{kind:?}").to_lowercase(),
        _ => "bool".into(),
    }
}

impl Types {
    /// The C++ name of `ty`. The first use of a struct also writes its definition.
    pub(super) fn name(&mut self, ty: &Ty) -> String {
        match ty {
            Ty::Unit | Ty::Group | Ty::Reduction(_) => "enq_unit".into(),
            Ty::Bool | Ty::Int { .. } | Ty::Float(_) => scalar(ty),
            Ty::Complex(part) => format!("enq_complex<{}>", self.name(part)),
            Ty::Vector(lane, lanes) => format!("enq_vector<{}, {lanes}>", self.name(lane)),
            Ty::Array(element, len) => {
                if *len == 0 {
                    self.problem =
                        Some("an array in kernel code needs at least one element".into());
                }
                format!("enq_array<{}, {len}>", self.name(element))
            }
            Ty::Struct(structure) => self.structure(structure),
            Ty::Pointer(target) | Ty::Optional(target) => format!("{}*", self.name(target)),
            Ty::Slice(element, memory) => {
                if *memory == Memory::Local {
                    self.require_c_layout(element);
                }
                format!("enq_slice<{}>", self.name(element))
            }
            Ty::Atomic(number) => format!("enq_atomic<{}>", self.name(number)),
            Ty::Address(element) => {
                self.require_c_layout(element);
                format!("enq_address<{}>", self.name(element))
            }
            Ty::Item => "enq_item".into(),
        }
    }

    /// C++ gives a byte to what has no size in Rust, so a GPU would step outside the elements.
    pub(super) fn require_c_layout(&mut self, element: &Ty) {
        if !has_c_layout(element) {
            self.problem =
                Some("the elements of a buffer or of local memory need a size: use numbers".into());
        }
    }

    fn structure(&mut self, structure: &Structure) -> String {
        let name = |index: usize| format!("s{index}_{}", identifier(structure.name));
        if let Some(index) = self.structs.iter().position(|known| known == structure) {
            return name(index);
        }
        if !structure.is_loose() && structure.fields.iter().any(|(_, ty)| !has_c_layout(ty)) {
            self.problem = Some(format!(
                "`{}` has a tuple or an empty field, which a GPU lays out otherwise: use an array or a struct",
                structure.name
            ));
        }
        let fields = structure
            .fields
            .iter()
            .enumerate()
            .map(|(index, (_, ty))| format!(" {} m{index};", self.name(ty)));
        let fields: String = fields.collect();
        let (name, align) = (name(self.structs.len()), structure.align);
        let align = if align > 1 { format!("alignas({align}) ") } else { String::new() };
        let _ = writeln!(self.definitions, "struct {align}{name} {{{fields} }};");
        self.structs.push(structure.clone());
        name
    }

    /// A value of `ty` from the values of its parts, in order.
    pub(super) fn make(&mut self, ty: &Ty, parts: impl IntoIterator<Item = String>) -> String {
        let parts: Vec<_> = parts.into_iter().collect();
        if is_packed(ty) {
            let words = parts.chunks(2).map(|pair| format!("enq_pair({})", pair.join(", ")));
            return self.make_packed(ty, words.collect());
        }
        let (name, parts) = (self.name(ty), parts.join(", "));
        match ty {
            Ty::Array(..) | Ty::Vector(..) => format!("{name}{{{{{parts}}}}}"),
            _ => format!("{name}{{{parts}}}"),
        }
    }

    /// A packed vector from its words.
    pub(super) fn make_packed(&mut self, ty: &Ty, words: Vec<String>) -> String {
        format!("{}{{{{{{{}}}}}}}", self.name(ty), words.join(", "))
    }

    pub(super) fn zero(&mut self, ty: &Ty) -> String {
        match ty {
            Ty::Pointer(_) | Ty::Optional(_) => format!("({})0", self.name(ty)),
            _ => format!("{}{{}}", self.name(ty)),
        }
    }

    pub(super) fn constant(&mut self, ty: &Ty, constant: &Constant) -> String {
        let parts = match constant {
            Constant::Bits(bits) => return number(ty, *bits),
            Constant::Parts(parts) if !parts.is_empty() => parts,
            Constant::Parts(_) | Constant::Reference => return self.zero(ty),
        };
        let types = match ty {
            Ty::Array(element, len) | Ty::Vector(element, len) => vec![(**element).clone(); *len],
            _ => ty.fields().into_iter().map(|(_, ty)| ty).collect(),
        };
        let parts: Vec<_> =
            types.iter().zip(parts).map(|(ty, part)| self.constant(ty, part)).collect();
        self.make(ty, parts)
    }
}

fn has_c_layout(ty: &Ty) -> bool {
    match ty {
        Ty::Array(element, _) => has_c_layout(element),
        Ty::Struct(structure) => !structure.is_loose(),
        _ => !is_empty(ty),
    }
}

/// The number of type `ty` that has these bits.
pub(super) fn number(ty: &Ty, bits: u64) -> String {
    let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits));
    match ty {
        Ty::Bool => (bits != 0).to_string(),
        Ty::Int { signed: true, .. } if bits != 1 << 63 => {
            format!("({}){}ll", scalar(ty), bits.cast_signed())
        }
        Ty::Float(FloatKind::F32) if single.is_normal() || single == 0.0 => {
            format!("({single:e}f)")
        }
        Ty::Float(FloatKind::F64) if double.is_normal() || double == 0.0 => format!("({double:e})"),
        Ty::Float(FloatKind::F32) => format!("__uint_as_float({bits:#x}u)"),
        Ty::Float(FloatKind::F64) => format!("__longlong_as_double({bits:#x}ull)"),
        Ty::Float(_) => format!("{}{{{bits:#x}}}", scalar(ty)),
        _ => format!("({}){bits}ull", scalar(ty)),
    }
}
