//! The `_group` functions: lists of problems that lie anywhere in memory.

use enq_core::{Error, ErrorKind, Queue, Result, bytemuck};

use super::accesses::Accesses;
use crate::encoder::Encoder;
use crate::problem::Problem;
use crate::problem::operations::VENDOR_BATCH;

/// Adds to `error` that it is about the item at `index` of a group.
#[cold]
pub(crate) fn in_item(name: &str, index: usize, error: Error) -> Error {
    match error.kind() {
        ErrorKind::InvalidArgument { argument, problem, .. } => {
            Error::invalid_argument(name, argument, format!("in item {index}, {problem}"))
        }
        _ => error,
    }
}

impl Accesses<'_> {
    /// Runs the problems that were made of these arguments. Neighbours of one shape run as one batch.
    pub(crate) fn run_group(
        &self,
        q: &Queue,
        name: &'static str,
        problems: &[Problem],
    ) -> Result<()> {
        self.check_devices(q, name, "an item")?;
        // Every problem has the same number of borrows.
        let [reads, writes] =
            [self.reads.len(), self.writes.len()].map(|all| all / problems.len().max(1));
        let mut start = 0;
        let mut batches =
            problems.chunk_by(|a, b| shape_of(a).is_some_and(|a| Some(a) == shape_of(b)));
        let run = |batch: &[Problem]| {
            let end = start + batch.len();
            let (reads, writes) = (
                &self.reads[start * reads..end * reads],
                &self.writes[start * writes..end * writes],
            );
            let mut encoder = Encoder::new(q, name, reads, writes, batch[0].overwrites());
            let problem = listed(&mut encoder, batch)?;
            start = end;
            encoder.run(&problem)
        };
        self.submit(q, || batches.try_for_each(run))
    }
}

/// All of `problem` but its addresses, if it can be in a list. Vendors' libraries cannot see the
/// addresses in one, and assume that they suit their widest loads.
fn shape_of(problem: &Problem) -> Option<Problem> {
    let mut shape = *problem;
    let needs_alignment = shape.operation.has(VENDOR_BATCH);
    for operand in shape.operands_mut() {
        if needs_alignment && (!operand.address.is_multiple_of(16) || operand.ld < 0) {
            return None;
        }
        operand.address = 0;
    }
    Some(shape)
}

/// Joins problems of one shape into one batch, whose operands are arrays of pointers.
fn listed(encoder: &mut Encoder<'_>, batch: &[Problem]) -> Result<Problem> {
    let (problem, count) = (batch[0], batch.len());
    if count == 1 || problem.c.is_empty() {
        return Ok(problem);
    }
    let addresses = |pick: fn(&Problem) -> usize| batch.iter().map(pick);
    let mut lists: Vec<_> = addresses(|p| p.a.address)
        .chain(addresses(|p| p.b.address))
        .chain(addresses(|p| p.c.address))
        .collect();
    lists.resize(lists.len().next_multiple_of(4), 0);
    Ok(problem.listed_at(encoder.upload(bytemuck::cast_slice(&lists))?, count))
}
