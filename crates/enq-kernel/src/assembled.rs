//! The emitter's side of the kernels that operators put together at run time. `enq-kit` has their API.

use enq_core::{Error, LaunchDims, Result};

pub use crate::emit::ParamForm;
use crate::emit::{self, Entry, Form, RANGE_GROUP};
use crate::ir::{self, Expr, Typed};
pub use crate::lang::Ptr;
pub use crate::lang::wait::{wait_for_inputs, wait_unless_early};
pub use crate::launch::unchecked::{UncheckedSource, key, unchecked_source};

/// What the body takes for a [`ParamForm::Address`].
pub type Address = &'static u8;

/// The name of the entry point and the C++ of the kernel that `body` traces, for a range of `len`
/// work-items.
pub fn source(
    name: &'static str,
    params: &[ParamForm],
    len: usize,
    body: &dyn Fn(),
) -> Result<(String, String)> {
    let program = ir::trace(name, &|| {
        let exit = ir::Exit::<()>::new();
        body();
        exit.with::<()>(ir::constant(()));
    });
    let form = if is_long(len) { Form::General(1) } else { Form::Dense(1) };
    let text = emit::emit(&program, &Entry { name, form, params, group_size: None })
        .map_err(|problem| Error::compile(format!("in the kernel {name}: {problem}")))?;
    Ok((emit::entry_name(name), text))
}

/// The grid for a range of `len` work-items.
#[inline(always)]
pub fn dims(len: usize) -> LaunchDims {
    LaunchDims::linear((len.min(LONG) as u32).div_ceil(RANGE_GROUP), RANGE_GROUP)
}

/// Beyond this many work-items, threads take several.
const LONG: usize = 1 << 31;

/// Whether a range needs the form of the kernel in which threads take several work-items.
#[inline(always)]
pub fn is_long(len: usize) -> bool {
    len > LONG
}

/// The `lanes` numbers from `index` on, with one access. It is not checked, and the first is
/// aligned to the size of all, or to 16 bytes.
pub fn load<T: Typed>(base: Expr<Address>, index: Expr<i64>, lanes: usize) -> Vec<Expr<T>> {
    let pack = ir::vector_op::<T>(ir::Op::LoadPack, &[base.id(), index.id()], lanes);
    (0..lanes).map(|lane| ir::op(ir::Op::LaneOf, &[pack, ir::constant(lane).id()])).collect()
}

/// The reverse of [`load`].
pub fn store<T: Typed>(base: Expr<Address>, index: Expr<i64>, values: &[Expr<T>]) {
    let ids: Vec<_> = values.iter().map(|value| value.id()).collect();
    let pack = ir::vector_op::<T>(ir::Op::Make, &ids, ids.len());
    ir::op::<()>(ir::Op::StorePack, &[pack, base.id(), index.id()]);
}
