//! A group of items of any sizes, as one job.

use std::{ptr, slice};

use enq_core::op::{self, Call, Host};
use enq_core::{Result, Value, bytemuck};
use rayon::prelude::*;

use super::pool::shared;
use super::solve_all;
use crate::encoder::{Encoder, Raw};
use crate::problem::Problem;
use crate::problem::items::Entry;
use crate::problem::operations::PRODUCT;

pub(crate) fn run(encoder: &mut Encoder<'_>, model: &Problem, entries: &[Entry]) -> Result<()> {
    let (q, table) = (encoder.q, [encoder.upload(bytemuck::cast_slice(entries))?, entries.len()]);
    let call = Call::<Host, (Raw, Value<[usize; 2]>)>::new(encoder.name, |cx| {
        Ok(cx.enqueue(|((_, Value(model)), Value([address, len]))| {
            // SAFETY: this is its command's job, which borrows the table and the items in it.
            Ok(unsafe {
                solve_each(
                    &model,
                    slice::from_raw_parts(ptr::with_exposed_provenance(address), len),
                )
            }?)
        })?)
    });
    // SAFETY: the closure only enqueues a job, which depends on its arguments alone.
    encoder.command(model, |args| unsafe {
        op::submit(q, call.self_contained(), (args, Value(table)))
    })
}

/// # Safety
/// - As for [`solve_all`], for each item.
unsafe fn solve_each(model: &Problem, entries: &[Entry]) -> Result<()> {
    let one = |entry: &Entry| match entry.problem(model) {
        item if item.c.is_empty() => Ok(()),
        // SAFETY: the caller's promise. The outputs of a group do not overlap.
        item => unsafe {
            solve_all(&if item.has_no_terms() { item.without_terms() } else { item })
        },
    };
    let work = entries.iter().fold(0_usize, |work, Entry { form, .. }| {
        let depth = if model.operation.has(PRODUCT) { form.depth } else { 1 };
        work.saturating_add(
            (form.rows as usize * form.cols as usize).saturating_mul(depth as usize),
        )
    });
    match enq_faer::is_worth_sharing(work, 1, 1) {
        true => shared(|| entries.par_iter().try_for_each(one)),
        false => entries.iter().try_for_each(one),
    }
}
