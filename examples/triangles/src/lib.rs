//! An operator from outside enq: LAPACK's `trttp`, which packs a triangle for `spmv` and its kin.
//!
//! `docs/writing-an-operator.md` goes through it. It says nothing of paths, batches or backends, and
//! gets them all.

use enq::kit::rules::{Dims, Len, Size::Exactly, Size::N};
use enq::kit::{Implementations, Route, TypedElement, Vendor};
use enq::{Matrix, Queue, Result, ViewMut};
pub use enq::{kernel::KernelType, kit::Uplo};

mod cpu;
mod kernels;
mod vendor;

enq::kit::routines! {
    { family: "triangles" }

    /// Enqueues packing the triangle `uplo` of `A`, column by column.
    fn pack [T: TypedElement + KernelType] (
        uplo: mode<Uplo>,
        a: matrix<T> = Dims(N, N),
        packed: view_out<T> = Len(Exactly(a.rows() * (a.rows() + 1) / 2, "n·(n + 1)/2")),
    ) => dispatch;
}

fn dispatch<T: TypedElement + KernelType>(
    q: &Queue,
    name: &'static str,
    uplo: Uplo,
    a: Matrix<'_, T>,
    packed: ViewMut<'_, T>,
) -> Result<()> {
    if packed.is_empty() {
        return Ok(());
    }
    let mut has = Implementations::NONE.host().kernel();
    if vendor::takes(&a) {
        has = has.vendor(Vendor::Nvidia);
    }
    match has.route(name, q)? {
        Route::Host => cpu::pack(q, name, uplo, a, packed),
        Route::Kernel => kernels::pack(q, uplo, a, packed),
        Route::Vendor(vendor) => vendor::pack(q, name, vendor, uplo, a, packed),
        other => Err(other.not_built(name, q.device())),
    }
}
