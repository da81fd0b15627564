//! The kernels of the copies and fills that the core does not leave to a GPU's driver.

use std::any::TypeId;
use std::sync::atomic::{AtomicBool, Ordering};

use enq_core::generated::{self, KernelTransfer, TransferBorrows, WordSource, Words};
use enq_core::{ErrorKind, Queue, Result, Value};

use super::assembled::{Assembled, Range};
use crate::KernelType;
use crate::emit::ParamForm;
use crate::ir;

struct TransferKernel {
    assembled: Assembled,
    /// Set once it has failed to compile or to load, so that later transfers do not try again.
    is_missing: AtomicBool,
}

/// The one [`TransferLauncher`](generated::TransferLauncher).
///
/// # Safety
/// - As for that type.
pub(crate) unsafe fn launch(
    queue: &Queue,
    transfer: &KernelTransfer,
    borrows: TransferBorrows<'_, '_>,
) -> Option<Result<()>> {
    let KernelTransfer { name, sizes, word_bytes, source, to } = *transfer;
    let is_fill = matches!(source, WordSource::Value(_));
    let variant = word_bytes << 2 | usize::from(is_fill) << 1 | usize::from(name == "fill");
    let build = || {
        let assembled = match word_bytes {
            1 => assemble::<u8>(name, is_fill),
            2 => assemble::<u16>(name, is_fill),
            4 => assemble::<u32>(name, is_fill),
            8 => assemble::<u64>(name, is_fill),
            _ => assemble::<[u64; 2]>(name, is_fill),
        };
        Ok(TransferKernel { assembled, is_missing: AtomicBool::new(false) })
    };
    let key = (TypeId::of::<TransferKernel>(), variant);
    let kernel = generated::cached(queue.device(), key, &build).ok()?;
    if kernel.is_missing.load(Ordering::Relaxed) {
        return None;
    }

    let mut range = Range::new(sizes);
    let mut own = |Words { address, strides }| {
        range.add_elements(address, strides);
        (address, Value(strides))
    };
    let (to, assembled) = (own(to), &kernel.assembled);
    // SAFETY: the caller's promise. These are the parameters that `assemble` declares, where a scalar is a
    // null address and its value, and the range knows of all own elements.
    let outcome = unsafe {
        match source {
            WordSource::Memory(from) => {
                let from = own(from);
                assembled.launch(queue, &range, (from, to, borrows))
            }
            WordSource::Value([word, _]) if word_bytes == 8 => {
                assembled.launch(queue, &range, (0_usize, word, to, borrows))
            }
            WordSource::Value(words) => {
                assembled.launch(queue, &range, (0_usize, Value(words), to, borrows))
            }
        }
    };
    let lacks_compiler = outcome.as_ref().is_err_and(|error| {
        use ErrorKind::{Compile, LibraryNotFound, SymbolNotFound, Unsupported};
        let kind = error.kind();
        matches!(
            kind,
            Compile { .. } | LibraryNotFound { .. } | SymbolNotFound { .. } | Unsupported { .. }
        )
    });
    if lacks_compiler {
        kernel.is_missing.store(true, Ordering::Relaxed);
        return None;
    }
    Some(outcome)
}

/// The kernel `fn(value: T, to: &mut T)` if it `is_fill`, and otherwise `fn(from: &T, to: &mut T)`.
fn assemble<T: KernelType>(name: &'static str, is_fill: bool) -> Assembled {
    let own = |writes| ParamForm::Element { writes, optional: false };
    let params = vec![if is_fill { ParamForm::Scalar } else { own(false) }, own(true)];
    Assembled::new(name, params, &|| {
        let word = match is_fill {
            true => ir::parameter::<T>("value").load(),
            false => ir::parameter::<&T>("from").deref::<T>().load(),
        };
        ir::parameter::<&mut T>("to").deref::<T>().store(word);
    })
}
