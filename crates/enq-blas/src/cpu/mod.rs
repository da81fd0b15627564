//! The routines on a device with host memory. Each problem is one job on the stream.

mod combine;
mod field;
pub(crate) mod group;
mod lines;
mod matrix;
mod matrix_vector;
mod mixed;
mod pool;
mod products;
mod rotations;
mod simd;
mod small;
mod vectors;

use enq_core::op::{self, Call, Host};
use enq_core::{Result, Value};
use enq_kit::ElementType;
use enq_kit::host::fallible;
use num_complex::{Complex32, Complex64};
use rayon::prelude::*;

use self::matrix::{Field, Item, Matrix};
use self::pool::{Parts, shared};
use crate::encoder::{Encoder, Raw};
use crate::problem::operations::{PRODUCT, with_operations};
use crate::problem::{Operation, Problem};

/// The traffic that takes as long as getting to an item of a batch.
const ITEM_BYTES: usize = 512;
/// A call on so few bytes [may run](Call::self_contained) on the thread that submits it, which must not wait for the pool.
const SHORT_BYTES: usize = 16 << 10;

pub(crate) fn run(encoder: &mut Encoder<'_>, problem: &Problem) -> Result<()> {
    let q = encoder.q;
    let call = Call::<Host, Raw>::new(encoder.name, |cx| {
        Ok(cx.enqueue(|(_, Value(problem))| {
            // SAFETY: this is its command's job, on a device with host memory.
            Ok(unsafe { solve_all(&problem) }?)
        })?)
    });
    // SAFETY: the closure only enqueues a job, which depends on the problem alone.
    encoder.command(problem, |args| unsafe { op::submit(q, call.self_contained(), args) })
}

/// Fails only if the host has no room for a copy.
///
/// # Safety
/// - The host may use the operands and factors of `problem` as its formula does.
unsafe fn solve_all(problem: &Problem) -> Result<()> {
    let Problem { a, b, c, operation, .. } = problem;
    // SAFETY: the caller's promise. The outputs of a batch do not overlap.
    let one = |index| solve(&unsafe { Item::new(problem, index) });
    let depth = if operation.has(PRODUCT) { a.cols } else { 1 };
    let shares_by_itself = match operation {
        Operation::Gemm | Operation::Mixed => {
            problem.ty().size() > 1 && products::is_matrix_vector(a, b, c)
        }
        Operation::Gemv => products::is_long(a),
        Operation::Ger => products::is_long(c),
        _ => !operation.has(PRODUCT),
    };
    if !shares_by_itself && enq_faer::is_worth_sharing(c.rows, c.cols, depth) {
        return shared(|| (0..c.count).into_par_iter().try_for_each(one));
    }
    // Eight multiply-adds take about as long as moving one element.
    let elements =
        [a, b, c].iter().fold(0_usize, |sum, x| sum.saturating_add(x.rows.saturating_mul(x.cols)));
    let arithmetic = (c.rows * c.cols).saturating_mul(depth) / 8;
    let each = elements
        .saturating_add(arithmetic)
        .saturating_mul(c.ty.size().max(4))
        .saturating_add(ITEM_BYTES);
    let code = small::code(problem);
    // A few large items go one after another, each on all cores.
    let is_few = shares_by_itself && each > 1 << 20 && c.count < 2 * pool::threads();
    let bytes = [a, b, c].map(|x| x.rows.saturating_mul(x.cols).saturating_mul(x.ty.size()));
    let is_short = bytes.iter().all(|bytes| bytes.saturating_mul(c.count) <= SHORT_BYTES);
    let most = if is_few || is_short { 1 } else { c.count };
    let parts = Parts::new(each.saturating_mul(c.count), most);
    let some = |part| {
        let mut items = parts.range(part, c.count);
        match code {
            Some(code) => {
                // SAFETY: as above, and it is this problem's code.
                unsafe { code(problem, items) };
                Ok(())
            }
            None => items.try_for_each(one),
        }
    };
    parts.map(&some).into_iter().collect()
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
