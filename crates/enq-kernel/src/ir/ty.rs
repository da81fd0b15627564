//! Types and constants, as the emitter knows them.

use super::Numeric;

/// Anything that a variable of kernel code can hold.
///
/// # Safety
/// - If it can lie in a buffer or be a kernel's argument, the emitter gives [`Typed::ty`] its layout.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be used in kernel code",
    note = "use numbers, vectors, arrays and tuples, or add `#[derive(KernelType)]` to it"
)]
pub unsafe trait Typed {
    fn ty() -> Ty;

    #[doc(hidden)]
    fn constant(&self) -> Constant {
        Constant::Reference
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ty {
    Unit,
    Bool,
    Int {
        bits: u32,
        signed: bool,
    },
    Float(FloatKind),
    Complex(Box<Ty>),
    Vector(Box<Ty>, usize),
    Array(Box<Ty>, usize),
    Struct(Box<Structure>),
    /// A reference.
    Pointer(Box<Ty>),
    /// An `Option` of a reference to this type, which is null for `None`.
    Optional(Box<Ty>),
    Slice(Box<Ty>, Memory),
    Atomic(Box<Ty>),
    /// A `Ptr` to this type, which is its address.
    Address(Box<Ty>),
    Item,
    Group,
    /// `Sum` and its kin, with their operation.
    Reduction(Numeric),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatKind {
    F16,
    Bf16,
    F32,
    F64,
}

/// What a slice is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    /// Nothing writes it while the kernel runs.
    ReadOnly,
    Global,
    Local,
    Atomic,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Structure {
    pub(crate) name: &'static str,
    /// It is 0 if the struct has no layout of its own, and only lives in variables.
    pub(crate) align: usize,
    pub(crate) fields: Vec<(&'static str, Ty)>,
}

#[derive(Clone, Debug)]
pub enum Constant {
    /// A number's bits, sign-extended if it is an integer.
    Bits(u64),
    /// The parts of an aggregate. An empty list stands for all zeros.
    Parts(Vec<Constant>),
    /// The IR has no such constants, but a pattern may name one.
    Reference,
}

/// A field's name, and the function that gives its type.
type Field = (&'static str, fn() -> Ty);

impl Structure {
    /// The name of every tuple. No struct can have it.
    pub(crate) const TUPLE: &str = "(tuple)";

    /// Whether Rust may lay it out otherwise than C does, so that it cannot lie in a buffer.
    pub(crate) fn is_loose(&self) -> bool {
        self.name == Self::TUPLE || self.align == 0
    }
}

impl Ty {
    pub(crate) const USIZE: Self = Self::Int { bits: usize::BITS, signed: false };
    pub(crate) const F32: Self = Self::Float(FloatKind::F32);

    /// A struct that is laid out as C would, and aligned at least as `T`.
    pub fn structure<T>(name: &'static str, fields: &[Field]) -> Self {
        Self::aligned_structure(name, align_of::<T>(), fields)
    }

    #[inline(never)]
    fn aligned_structure(name: &'static str, align: usize, fields: &[Field]) -> Self {
        let fields = fields.iter().map(|(name, ty)| (*name, ty())).collect();
        Self::Struct(Box::new(Structure { name, align, fields }))
    }

    /// A struct that only lives in variables, and may hold slices.
    pub fn loose(name: &'static str, fields: Vec<(&'static str, Self)>) -> Self {
        Self::Struct(Box::new(Structure { name, align: 0, fields }))
    }

    /// What a reference refers to, or a slice is made of; any other type itself.
    pub(crate) fn element(&self) -> &Self {
        match self {
            Self::Pointer(element) | Self::Optional(element) | Self::Slice(element, _) => element,
            _ => self,
        }
    }

    /// Its size on a GPU, which is Rust's for whatever can lie in a buffer.
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Unit | Self::Bool | Self::Group | Self::Reduction(_) => 1,
            Self::Int { bits, .. } => *bits as usize / 8,
            Self::Float(FloatKind::F16 | FloatKind::Bf16) => 2,
            Self::Float(FloatKind::F32) => 4,
            Self::Float(FloatKind::F64) | Self::Pointer(_) | Self::Optional(_) => 8,
            Self::Slice(..) | Self::Atomic(_) => 16,
            Self::Address(_) => 8,
            Self::Item => 48,
            Self::Complex(part) => 2 * part.size(),
            Self::Vector(element, len) | Self::Array(element, len) => element.size() * len,
            Self::Struct(structure) => {
                let add =
                    |end: usize, (_, ty): &(_, Self)| end.next_multiple_of(ty.align()) + ty.size();
                structure.fields.iter().fold(0, add).next_multiple_of(self.align())
            }
        }
    }

    pub(crate) fn align(&self) -> usize {
        match self {
            Self::Complex(element) | Self::Array(element, _) => element.align(),
            // The greatest power of two that divides the size.
            Self::Vector(..) => 1 << self.size().trailing_zeros().min(4),
            Self::Struct(structure) => {
                structure.fields.iter().map(|(_, ty)| ty.align()).fold(structure.align, usize::max)
            }
            _ => self.size().min(8),
        }
    }

    /// The offset and the type of the field with this number.
    pub(crate) fn field_at(&self, number: usize) -> Option<(usize, Self)> {
        let (mut end, mut fields) = (0_usize, self.fields().into_iter().map(|(_, ty)| ty));
        for earlier in fields.by_ref().take(number) {
            end = end.next_multiple_of(earlier.align()) + earlier.size();
        }
        fields.next().map(|ty| (end.next_multiple_of(ty.align()), ty))
    }

    /// Whether it is more than plain data, so that a launch passes it in parts.
    pub(crate) fn has_parts(&self) -> bool {
        match self {
            Self::Array(element, _) => element.has_parts(),
            Self::Struct(structure) => structure.is_loose(),
            _ => matches!(self, Self::Slice(..)),
        }
    }

    /// The fields that can be named.
    pub(crate) fn fields(&self) -> Vec<(&'static str, Self)> {
        match self {
            Self::Struct(structure) => structure.fields.clone(),
            Self::Address(_) => vec![("address", Self::Int { bits: 64, signed: false })],
            Self::Complex(part) => vec![("re", (**part).clone()), ("im", (**part).clone())],
            _ => Vec::new(),
        }
    }
}

impl Constant {
    pub(crate) const ZERO: Self = Self::Parts(Vec::new());

    pub(crate) fn parts<T: Typed>(parts: &[T]) -> Self {
        Self::Parts(parts.iter().map(T::constant).collect())
    }
}
