//! The routines on a device with host memory. Each problem is one job on the stream.

mod combine;
pub(crate) mod group;
mod large_gemv;
mod lines;
mod matrix;
mod mixed;
mod pool;
mod products;
mod rotations;
mod vectors;

use enq_core::op::{self, Call, Host};
use enq_core::{Result, Value};
use enq_kit::ElementType;
use enq_kit::host::fallible;
use num_complex::{Complex32, Complex64};
use rayon::prelude::*;

use self::matrix::{Field, Item, Matrix};
use self::pool::shared;
use crate::encoder::{Encoder, Raw};
use crate::problem::operations::{PRODUCT, with_operations};
use crate::problem::{Operation, Problem};

pub(crate) fn run(encoder: &mut Encoder<'_>, problem: &Problem) -> Result<()> {
    let q = encoder.q;
    let call = Call::<Host, Raw>::new(encoder.name, |cx| {
        Ok(cx.enqueue(|(_, Value(problem))| {
            // SAFETY: this is its command's job, on a device with host memory.
            Ok(unsafe { solve_all(&problem) }?)
        })?)
    });
    // SAFETY: the closure only enqueues a job, which depends on the problem alone.
    encoder.command(problem, |args| unsafe { op::submit(q, call, args) })
}

/// Fails only if the host has no room for a copy.
///
/// # Safety
/// - The host may use the operands and factors of `problem` as its formula does.
unsafe fn solve_all(problem: &Problem) -> Result<()> {
    let Problem { a, c, operation, .. } = problem;
    // SAFETY: the caller's promise. The outputs of a batch do not overlap.
    let one = |index| solve(&unsafe { Item::new(problem, index) });
    let is_product = operation.has(PRODUCT);
    let inner = if is_product { a.cols } else { 1 };
    if !enq_faer::is_worth_sharing(c.rows.saturating_mul(c.count), c.cols, inner) {
        (0..c.count).try_for_each(one)
    } else if c.count > 1 {
        shared(|| (0..c.count).into_par_iter().try_for_each(one))
    } else if is_product {
        shared(|| one(0))
    } else {
        one(0)
    }
}

fn solve(item: &Item) -> Result<()> {
    match item.ty() {
        ElementType::F32 => solve_as::<f32>(item),
        ElementType::F64 => solve_as::<f64>(item),
        ElementType::C32 => solve_as::<Complex32>(item),
        ElementType::C64 => solve_as::<Complex64>(item),
        _ => mixed::gemm(item),
    }
}

/// The most elements that faer allocates for this problem. It would abort if it found no room.
fn copied_by_faer<T: Field>(item: &Item) -> usize {
    let strided = |x: Matrix<'_, T>| if x.strides().0 == 1 { 0 } else { x.rows };
    match item.operation() {
        Operation::Nrm2 => strided(item.a()),
        Operation::Gemv => strided(item.b()) + strided(item.c()),
        Operation::Trmm => item.c::<T>().rows * item.c::<T>().cols,
        _ => 0,
    }
}

/// What a function of the table of operations returns: nothing, or a result if it allocates.
trait Outcome {
    fn into_result(self) -> Result<()>;
}

impl Outcome for () {
    fn into_result(self) -> Result<()> {
        Ok(())
    }
}

impl Outcome for Result<()> {
    fn into_result(self) -> Result<()> {
        self
    }
}

macro_rules! dispatch {
    ($($(#[$doc:meta])* $name:ident $properties:tt cpu $module:ident::$function:ident
        $(, kernel $kernel:ident)? $(, vendor $vendor:path)?;
    )*) => {
        fn solve_as<T: Field>(item: &Item) -> Result<()> {
            fallible::check_room::<T>(copied_by_faer::<T>(item))?;
            match item.operation() {
                $(Operation::$name => $module::$function::<T>(item).into_result(),)*
            }
        }
    };
}
with_operations!(dispatch);
