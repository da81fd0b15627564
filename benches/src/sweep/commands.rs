//! enq's side of the queue's own commands, and of the launches of a user's kernels.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::Result;
use enq::blas::{Complex64, f16};
use enq::prelude::*;
use enq::{Element, PinnedBuffer};

use super::arguments::{Arguments, Outcome};
use super::plain::Plain;
use super::routines::Entry;

pub(super) fn entry(name: &str, element: &str) -> Option<Entry> {
    match element {
        "u8" => transfer::<u8>(name).or(of_bytes(name)),
        "f16" => transfer::<f16>(name),
        "f32" => transfer::<f32>(name).or(of_floats(name)),
        "f64" => transfer::<f64>(name),
        "c64" => transfer::<Complex64>(name),
        _ => None,
    }
}

/// A result that is not an operand is copied to one, after the clock has stopped.
fn transfer<T: Element + Plain>(name: &str) -> Option<Entry> {
    Some(match name.strip_prefix("queue/")? {
        "copy" => |a| a.q.copy::<T>(&a.view()?, &mut a.view()?)?.finish(a),
        "copy_from" => |a| a.q.copy_from::<T>(a.q, &a.view()?, &mut a.view()?)?.finish(a),
        "copy_matrix" | "copy_matrix_batch" => {
            |a| a.q.copy_matrix::<T>(&a.matrix()?, &mut a.matrix_mut()?)?.finish(a)
        }
        "fill" => |a| {
            let value = a.plain::<T>()?;
            a.q.fill(&mut a.view()?, value)?.finish(a)
        },
        "filled" => |a| {
            let (value, mut dst) = (a.plain::<T>()?, a.view()?);
            let made = a.q.filled(dst.len(), value)?;
            a.stop()?;
            Ok(a.q.copy(&made, &mut dst)?)
        },
        "write" => |a| {
            let values = a.values::<T>()?;
            a.q.write(&mut a.view()?, &values)?.finish(a)
        },
        "upload" => |a| {
            let (values, mut dst) = (a.values::<T>()?, a.view()?);
            let made = a.q.upload(&values)?;
            a.stop()?;
            Ok(a.q.copy(&made, &mut dst)?)
        },
        "download" => |a| {
            let (src, mut dst) = (a.view::<T>()?, a.view()?);
            let values = a.q.download(&src)?.wait()?;
            a.stop()?;
            Ok(a.q.write(&mut dst, &values)?)
        },
        "copy_to_pinned" => |a| {
            let (src, mut dst) = (a.view::<T>()?, a.view()?);
            let pinned = pinned(a, &dst)?;
            a.q.copy(&src, &mut *pinned.borrow_mut())?.finish(a)?;
            Ok(a.q.copy(&*pinned.borrow(), &mut dst)?)
        },
        "copy_from_pinned" => |a| {
            let src = a.view::<T>()?;
            let pinned = pinned(a, &src)?;
            a.q.copy(&*pinned.borrow(), &mut a.view()?)?.finish(a)
        },
        _ => return None,
    })
}

/// The case's one pinned buffer, which starts as a copy of `values`.
fn pinned<T: Element>(
    a: &mut Arguments,
    values: &impl AsView<T>,
) -> Result<Rc<RefCell<PinnedBuffer<T>>>> {
    let q = a.q;
    let pinned = a.kept(|| {
        let values = q.download(values)?.wait()?;
        Ok(Rc::new(RefCell::new(PinnedBuffer::from_slice(q.device(), &values)?)))
    })?;
    a.started(pinned)
}

#[kernel]
fn add(x: &f32, y: &mut f32) {
    *y += *x;
}

#[kernel]
fn add_bytes(x: &u8, y: &mut u8) {
    *y += *x;
}

#[kernel]
fn sum(x: &f32, total: Reducer<f32, Sum>) {
    total.combine(*x);
}

/// The entry that launches `$kernel` over two matrices, or over two batches of them.
macro_rules! over_matrices {
    ($kernel:ident) => {
        |a| {
            let (x, mut y) = (a.matrix()?, a.matrix_mut()?);
            match x.shape().batch_count() {
                1 => a.q.launch([x.rows(), x.cols()], $kernel(&x, &mut y))?,
                count => a.q.launch([x.rows(), x.cols(), count], $kernel(&x, &mut y))?,
            }
            a.stop()
        }
    };
}

fn of_bytes(name: &str) -> Option<Entry> {
    name.starts_with("kernel/add").then_some(over_matrices!(add_bytes))
}

fn of_floats(name: &str) -> Option<Entry> {
    Some(match name {
        "kernel/add" | "kernel/add_batch" => over_matrices!(add),
        "kernel/sum" => |a| {
            let (x, mut total) = (a.vector::<f32>()?, a.view::<f32>()?);
            a.q.launch(x.len(), sum(&x, &mut total))?.finish(a)
        },
        "queue/host_task" => |a| {
            a.q.host_task(&mut a.view::<f32>()?, |x| {
                x.iter_mut().for_each(|x| *x = -*x);
                Ok(())
            })?;
            a.stop()
        },
        "queue/batch" => |a| {
            let (calls, x, mut y) = (a.plain::<usize>()?, a.view::<f32>()?, a.view::<f32>()?);
            a.q.batch(|q| Ok((0..calls).try_for_each(|_| q.launch(x.len(), add(&x, &mut y)))?))?;
            a.stop()
        },
        _ => return None,
    })
}
