//! Where a command's words have each of its parameters.

use crate::Device;
use crate::batch::keys::{Class, GRID_WORDS};
use crate::fusion::{ElementType, KernelRef, Parameter, Shape, Stores};

/// The parameters of a kernel with facts, or of a dense transfer as if it were a kernel.
pub(crate) struct Signature {
    /// `None` for a transfer.
    pub(crate) kernel: Option<KernelRef>,
    /// The raw parameters, from the range on. An unchecked kernel's are not listed.
    pub(crate) raw: Vec<RawParameter>,
    /// The parameters that lead to memory in a way that the planner can follow.
    pub(super) operands: Vec<Operand>,
    /// Whether its borrows may have memory that the operands do not.
    pub(super) has_opaque_borrows: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct RawParameter {
    /// Its first word, counted from the first of the launch's grid.
    pub(crate) word: usize,
    pub(crate) bytes: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Operand {
    /// Its number among the parameters of the kernel's body.
    pub(super) parameter: u16,
    pub(super) kind: OperandKind,
    /// The word with its address. Its strides or its length follow.
    pub(super) word: usize,
    pub(super) element_bytes: u32,
    pub(super) writes: bool,
}

#[derive(Clone, Copy)]
pub(super) enum OperandKind {
    Own,
    Slice,
    Scalar,
    Reduction,
}

/// The words of a bound range: three sizes and the walk.
pub(super) const RANGE_WORDS: usize = 4;

impl Signature {
    /// That of a command with so many `words` of grid and parameters.
    pub(super) fn of(class: Class, device: &Device, words: usize) -> Option<Self> {
        let element = |bytes| ElementType { bytes, id: 0 };
        let to = |bytes| Parameter::Own(element(bytes), Stores::Always);
        match class {
            Class::Fill(bytes) => Self::new(&[Parameter::Scalar(element(bytes)), to(bytes)], words),
            Class::Copy(bytes) => {
                Self::new(&[Parameter::Own(element(bytes), Stores::Never), to(bytes)], words)
            }
            Class::Generated(function) => {
                let kernel = device.kernels().facts(function)?;
                let signature = match kernel.shape {
                    Shape::Unchecked => Self::opaque(),
                    _ => Self::new(&kernel.parameters, words)?,
                };
                Some(Self { kernel: Some(kernel), ..signature })
            }
            _ => None,
        }
    }

    fn opaque() -> Self {
        Self { kernel: None, raw: Vec::new(), operands: Vec::new(), has_opaque_borrows: true }
    }

    /// `None` unless a range and `parameters` fill exactly the `words` of a launch.
    fn new(parameters: &[Parameter], words: usize) -> Option<Self> {
        let mut signature = Self { has_opaque_borrows: false, ..Self::opaque() };
        let mut end = signature.add_raw(GRID_WORDS, &[8 * RANGE_WORDS as u32]);
        for (parameter, declared) in parameters.iter().enumerate() {
            let word = end;
            end = signature.add_raw(word, &declared.raw_sizes());
            let (kind, element, writes) = match declared {
                Parameter::Position => continue,
                Parameter::Scalar(element) => (OperandKind::Scalar, element, false),
                Parameter::Own(element, stores) => {
                    (OperandKind::Own, element, *stores != Stores::Never)
                }
                Parameter::Slice { element, .. } => (OperandKind::Slice, element, false),
                Parameter::Reduction { output, .. } => (OperandKind::Reduction, output, true),
                Parameter::Other(_) => {
                    signature.has_opaque_borrows = true;
                    continue;
                }
            };
            let (parameter, element_bytes) = (parameter.try_into().ok()?, element.bytes);
            signature.operands.push(Operand { parameter, kind, word, element_bytes, writes });
        }
        (end == words).then_some(signature)
    }

    /// Adds raw parameters from `word` on, and returns the word after them.
    fn add_raw(&mut self, word: usize, sizes: &[u32]) -> usize {
        sizes.iter().fold(word, |word, &bytes| {
            self.raw.push(RawParameter { word, bytes });
            word + bytes.div_ceil(8) as usize
        })
    }

    /// Whether the launch passes a range.
    pub(super) fn has_range(&self) -> bool {
        !self.raw.is_empty()
    }

    /// Sets those of the launch's words in `mask` that a program may depend on.
    pub(super) fn mark_geometry(&self, mask: &mut [u64]) {
        mask[..GRID_WORDS + if self.has_range() { RANGE_WORDS } else { 0 }].fill(u64::MAX);
        for operand in &self.operands {
            let words = match operand.kind {
                OperandKind::Own => 4,
                OperandKind::Slice => 2,
                OperandKind::Scalar | OperandKind::Reduction => 1,
            };
            mask[operand.word..][..words].fill(u64::MAX);
        }
    }
}
