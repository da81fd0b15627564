//! The emitter's side of the kernels that operators put together at run time. `enq-kit` has their API.

pub use crate::emit::ParamForm;
use crate::ir::{self, Expr, Typed};
pub use crate::lang::Ptr;
pub use crate::lang::wait::{wait_for_inputs, wait_unless_early};
pub use crate::launch::assembled::{Assembled, Range};
pub use crate::launch::unchecked::{UncheckedSource, key, unchecked_source};

/// What the body takes for a [`ParamForm::Address`].
pub type Address = &'static u8;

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
