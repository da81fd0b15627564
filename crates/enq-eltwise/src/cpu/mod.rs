//! The CPU runs a program one step at a time, over tiles that fit the first-level cache. Each step is
//! a vectorised loop of its own, so no combination of steps has to be compiled.

mod loops;
mod stream;
mod tile;

use std::mem::MaybeUninit;
use std::ops::Range;
use std::slice;

use enq_core::bytemuck::{cast_slice, cast_slice_mut};
use enq_core::op::{self, Host};
use enq_core::view::{RawView, RawViewMut};
use enq_core::{Queue, Result, Value};
use enq_kernel::Float;
use enq_kit::ElementType;
use rayon::prelude::*;

use self::tile::{Cursor, TILE, Tile};
use crate::formula::Arity;
use crate::nest::{Nest, TENSORS};
use crate::program::{Direction, Program};
use crate::routines::{Call, INPUTS};

/// The positions that a core takes at a time. Fewer are not worth waking it for.
const CHUNK: usize = 1 << 15;

type Raw = ((RawViewMut<u8>, [Option<RawView<u8>>; INPUTS]), Value<Program>, Value<Nest>);

pub(crate) fn submit(q: &Queue, mut call: Call<'_, '_>) -> Result<()> {
    let (nest, program) = (Nest::new(&call)?, *call.program);
    let command = op::Call::<Host, Raw>::new(call.name, |cx| {
        let args = cx.args();
        Ok(cx.enqueue(move |_| {
            // SAFETY: these are the running command's, and the nest was made of its tensors.
            unsafe { run(&args) };
            Ok(())
        })?)
    });
    // SAFETY: the closure only enqueues, and the work touches only its arguments.
    unsafe {
        op::submit(q, command.self_contained(), (call.borrows(), Value(program), Value(nest)))
    }
}

/// # Safety
/// - The command may use every position of the nest in each tensor, and write it in the output.
unsafe fn run(args: &Raw) {
    let (_, Value(program), Value(nest)) = args;
    let (len, chunk) =
        (nest.len(), if program.signature.in_f64 { chunk::<f64> } else { chunk::<f32> });
    // SAFETY: the caller's promise; chunks share no position.
    let work = |index: usize| unsafe { chunk(args, index * CHUNK..len.min((index + 1) * CHUNK)) };
    match len.div_ceil(CHUNK) {
        1 => work(0),
        count => enq_cpu::on_compute_pool(|| (0..count).into_par_iter().for_each(work)),
    }
}

#[repr(align(64))]
struct Scratch<F>(MaybeUninit<[F; TILE]>);

/// # Safety
/// - As for [`run`], and nothing else writes these positions.
unsafe fn chunk<F: Float>(args: &Raw, positions: Range<usize>) {
    let ((output, inputs), Value(Program { signature, constants }), Value(nest)) = args;
    let mut bases = [output.as_mut_ptr(); TENSORS];
    for (base, input) in bases[1..].iter_mut().zip(inputs) {
        *base = input.map_or(*base, |input| input.as_ptr().cast_mut());
    }
    let mut scratch = [const { Scratch::<F>(MaybeUninit::zeroed()) }; 3];
    let [mut free, mut used, second] =
        scratch.each_mut().map(|tile| tile.0.as_mut_ptr().cast::<F>());
    let own_type = if size_of::<F>() == 8 { ElementType::F64 } else { ElementType::F32 };
    let last_main = usize::from(signature.direction == Direction::Backward);
    // Large outputs bypass the caches, unless the call is in place and has read them anyway.
    let streams = nest.len() >= stream::MIN_BYTES / size_of::<F>() && inputs[last_main].is_some();
    let (mut cursor, mut tile) = (Cursor::new(nest, positions), Tile::new(nest));

    while cursor.fill(&mut tile) {
        let len = tile.len();
        // The address of the tile in a tensor, if a step can use it there without a copy.
        let in_memory = |column: usize, ty: ElementType| {
            let offset = tile.contiguous(column).filter(|_| ty == own_type)?;
            Some(bases[column].cast::<F>().wrapping_offset(offset))
        };
        // SAFETY: the tile's positions are the caller's, and fit a scratch tile. No step is given
        // the memory that it writes to read, too. What is streamed is finished below.
        unsafe {
            let fetch = |column: usize, ty: ElementType, spare: *mut F| {
                let at = in_memory(column, ty).unwrap_or_else(|| {
                    loops::gather(ty)(
                        &tile,
                        column,
                        bases[column],
                        slice::from_raw_parts_mut(spare, len),
                    );
                    spare
                });
                slice::from_raw_parts(at, len)
            };
            let target = in_memory(0, signature.ty);
            let (mut value, mut column) = (fetch(1, signature.ty, used), 1);
            for (index, (step, constants)) in signature.steps().iter().zip(constants).enumerate() {
                let code = loops::formula::<F>(step.formula);
                let mut operand = value;
                if let Arity::Binary(_) = code {
                    column += 1;
                    operand = fetch(column, step.operand, second);
                }
                let is_last = index + 1 == signature.steps().len();
                let is_unread =
                    |at: &*mut F| ![value.as_ptr(), operand.as_ptr()].contains(&at.cast_const());
                let at = target.filter(|at| is_last && !streams && is_unread(at)).unwrap_or(free);
                let result = slice::from_raw_parts_mut(at, len);
                match code {
                    Arity::Unary(apply) => apply(value, constants, result),
                    Arity::Binary(apply) => apply(value, operand, result),
                }
                (value, free, used) = (result, used, free);
            }
            match target {
                Some(at) if at.cast_const() == value.as_ptr() => {}
                Some(at) if streams => stream::copy(
                    cast_slice(value),
                    cast_slice_mut(slice::from_raw_parts_mut(at, len)),
                ),
                _ => loops::scatter(signature.ty)(&tile, bases[0], value),
            }
        }
    }
    if streams {
        stream::finish();
    }
}
