//! A GPU runs a program as one kernel, which is put together and compiled when it is first needed.
//!
//! A kernel is specialised for its types and formulas, and never for sizes or parameters. There are three
//! kinds, which give the same bits. A batch can fuse [`own`], so that runs wherever it is no slower.

mod divider;
mod nested;
mod own;
mod steps;
#[cfg(all(test, feature = "cuda", feature = "hip"))]
mod tests;
mod unrolled;

use std::collections::HashMap;
use std::sync::{LazyLock, PoisonError, RwLock};

use enq_core::{Queue, Result};
use enq_kit::ElementType;

use self::divider::divider;
pub(crate) use self::own::submit_flat;
use crate::nest::Nest;
use crate::program::Signature;
use crate::routines::{Call, FlatCall};

/// The bytes of the output that a work-item takes with one access.
const PACK: usize = 16;
/// The fewest elements for which work-items take packs. Fewer finish sooner with a work-item each.
const MIN_PACKED_LEN: usize = 1 << 16;

/// Whether [`submit`] would surely choose the kernel that [`submit_flat`] launches.
#[inline]
pub(crate) fn takes_flat(call: &FlatCall<'_, '_>) -> bool {
    let inputs = call.inputs.iter().flatten().map(|input| input.address());
    call.len < MIN_PACKED_LEN
        || inputs.chain([call.output.address()]).all(|address| address.is_multiple_of(PACK))
}

pub(crate) fn submit(q: &Queue, call: Call<'_, '_>) -> Result<()> {
    let nest = Nest::new(&call)?;
    let packs = nested::Packs::of(&nest, &call);
    if packs.is_none() && unrolled::takes(&nest) {
        unrolled::submit(q, call, &nest)
    } else if nest.bounds == 0 && nest.depth <= 3 && (packs.is_none() || own::is_wide(&nest, &call))
    {
        own::submit(q, call, &nest)
    } else {
        nested::submit(q, call, nest, packs)
    }
}

/// The elements of a pack.
fn lanes(ty: ElementType) -> usize {
    PACK / ty.size()
}

/// A number that is equal exactly for equal arguments.
fn number_of(signature: Signature, flags: [u8; 2]) -> usize {
    type Numbers = HashMap<(Signature, [u8; 2]), usize>;
    static NUMBERS: LazyLock<RwLock<Numbers>> = LazyLock::new(RwLock::default);
    let key = (signature, flags);
    let known = NUMBERS.read().unwrap_or_else(PoisonError::into_inner).get(&key).copied();
    known.unwrap_or_else(|| {
        let mut numbers = NUMBERS.write().unwrap_or_else(PoisonError::into_inner);
        let next = numbers.len();
        *numbers.entry(key).or_insert(next)
    })
}
