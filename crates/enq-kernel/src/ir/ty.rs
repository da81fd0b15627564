//! Types and constants, as the emitter knows them.

use crate::KernelType;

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
    /// A reference, or an optional one, which may be null.
    Pointer(Box<Ty>),
    Slice(Box<Ty>, Memory),
    Atomic(Box<Ty>),
    Item,
    Group,
    /// `Sum` and its kin, by the name of their operation.
    Combination(&'static str),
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
    pub(crate) align: usize,
    pub(crate) fields: Vec<(&'static str, Ty)>,
}

#[derive(Clone, Debug)]
pub enum Constant {
    /// A number's bits, sign-extended if it is an integer.
    Bits(u64),
    Parts(Vec<Constant>),
}

impl Ty {
    pub(crate) const USIZE: Self = Self::Int { bits: usize::BITS, signed: false };
    pub(crate) const F32: Self = Self::Float(FloatKind::F32);

    /// A struct that is laid out as C would, and aligned at least as `T`.
    pub fn structure<T>(name: &'static str, fields: &[(&'static str, Self)]) -> Self {
        Self::Struct(Box::new(Structure { name, align: align_of::<T>(), fields: fields.to_vec() }))
    }

    /// The fields that can be named.
    pub(crate) fn fields(&self) -> Vec<(&'static str, Self)> {
        match self {
            Self::Struct(structure) => structure.fields.clone(),
            Self::Complex(part) => vec![("re", (**part).clone()), ("im", (**part).clone())],
            _ => Vec::new(),
        }
    }
}

impl Constant {
    pub(crate) fn parts<T: KernelType>(parts: &[T]) -> Self {
        Self::Parts(parts.iter().map(T::constant).collect())
    }
}
