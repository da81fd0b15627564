//! Solving a triangular system in one launch.
//!
//! Work-groups take the blocks of a [`Sweep`](crate::analysis::Sweep) by ticket, so a block waits only for
//! blocks that have started. A team loads its row while the rows before it are still being solved, and
//! then polls for their unknowns. An unknown is its own flag: until it is known, all its bits are ones. So
//! a level costs one store and one load, and within a block those are in local memory.
//!
//! A device that promises no fairness gets the same launch with a limit on the polls. If any work-item
//! meets that, a second launch solves the system with one work-group, which needs no fairness.

use enq_core::{Queue, Result, Value};
use enq_kernel::prelude::*;
use enq_kit::kernel::{self, Ptr, ptr, wait_for_inputs};

use super::operands::{
    entries, factor, factor_arguments, locate, multiply_add, stored, team_sum, value_of,
};
use crate::analysis::{GROUP, HELD, Offsets, Part};
use crate::field::Field;
use crate::formulas::{INDEX, ONE, quotient, term};
use crate::problem::Solve;

/// The words of the scratch memory, all of which start as ones: one less than the next ticket,
const TICKET: usize = 0;
/// 0 if a work-item has given up,
const IS_INTACT: usize = 1;
/// and from here on the unknowns, by position.
const UNKNOWNS: usize = 32;

/// What a launch does.
#[derive(Clone, Copy, KernelType, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Pass {
    blocks: u32,
    /// The polls of one block after which a sub-group gives up, or 0 if it never does.
    patience: u32,
    /// 1 for the launch of one work-group that makes up for those that gave up.
    is_alone: u32,
    reading: u32,
}

pub(crate) fn spsv<T: Field>(q: &Queue, solve: Solve<T>) -> Result<()> {
    use ExecutionScope::{Root, SubGroup, WorkGroup};
    let strongest = |actor, within| q.device().info().progress.strongest(actor, within);
    let is_fair =
        matches!(strongest(WorkGroup, Root), Some(Guarantee::Parallel | Guarantee::Concurrent))
            && strongest(SubGroup, WorkGroup) == Some(Guarantee::Concurrent);
    spsv_with_patience(q, solve, if is_fair { 0 } else { 1 << 20 })
}

/// [`spsv`] with this limit on the polls, or with none if it is 0.
pub(crate) fn spsv_with_patience<T: Field>(
    q: &Queue,
    solve: Solve<T>,
    patience: u32,
) -> Result<()> {
    let Solve { alpha, a, x, mut y, .. } = solve;
    let (sweep, loaded) = (a.indices, kernel::load(q.device(), sparse_spsv::kernel::<T>())?);
    let mut scratch = q.filled(UNKNOWNS + sweep.rows * size_of::<T>() / 4, u32::MAX)?;
    // Enough work-groups to load some levels ahead. More would only crowd the cache with their polls.
    let blocks = sweep.table.len(Part::Blocks) / 4;
    let wanted = 12 * blocks / sweep.levels + 4;
    let groups = wanted.min(4 * q.device().info().compute_units as usize).clamp(1, blocks);
    let passes = [(groups, patience, 0), (1, 0, 1)];
    for (groups, patience, is_alone) in passes.into_iter().take(if patience == 0 { 1 } else { 2 }) {
        let (pass, y_step) =
            (Pass { blocks: blocks as u32, patience, is_alone, reading: a.reading }, y.stride());
        let arguments = (
            (sweep.table.whole(), Value(sweep.table.offsets()), Value(pass), a.values),
            (factor_arguments(alpha), x, x.stride() as i64, &mut y, y_step as i64, &mut scratch),
        );
        // SAFETY: these are its parameters. The indices are those of a checked structure, with which the
        // vectors agree. Every wait is for an earlier position, and ends as the module's comment says.
        unsafe { loaded.launch(q, groups, arguments) }?;
    }
    Ok(())
}

#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn sparse_spsv<T: Field>(
    g: Group,
    indices: Ptr<u32>,
    offsets: Offsets,
    pass: Pass,
    values: Ptr<T>,
    alpha: T,
    alpha_address: Ptr<T>,
    x: Ptr<T>,
    x_step: i64,
    y: Ptr<T>,
    y_step: i64,
    scratch: Ptr<u32>,
) {
    wait_for_inputs(0);
    let a = entries(indices, &offsets, values, pass.reading, false);
    let (own, is_alone) = (g.local_id(0) as u32, pass.is_alone != 0);
    let (alpha, near) = (factor(alpha, alpha_address), g.local::<T::Part, { 2 * GROUP }>());
    let far = ptr::cast::<u32, T::Part>(ptr::offset(scratch, UNKNOWNS as i64));
    let mut in_turn = if is_alone && scratch[IS_INTACT] != 0 { pass.blocks } else { 0 };
    loop {
        near[own] = unknown::<T::Part>();
        near[own + GROUP as u32] = unknown::<T::Part>();
        let ticket = if own == 0 && !is_alone {
            scratch.atomic(TICKET).fetch_add(1, MemoryOrder::Relaxed) + 1
        } else {
            in_turn
        };
        let number = g.broadcast(ticket, 0);
        if number >= pass.blocks {
            break;
        }
        in_turn += 1;
        g.barrier();

        let block = ptr::cast::<u32, Vec4<u32>>(ptr::offset(indices, offsets.blocks))[number];
        let (first, bits) = (block[0], block[2]);
        let (slot, member) = (own >> bits, own & ((1 << bits) - 1));
        let (position, is_leader) = (first + slot, slot < block[1] && member == 0);
        let (mut row, mut at, mut end, mut pivot) = (0, 0, 0, ONE);
        if slot < block[1] {
            at = indices[offsets.starts + position as i64] + member;
            end = indices[offsets.starts + position as i64 + 1];
            row = indices[offsets.order + position as i64];
            pivot = indices[offsets.pivots + position as i64];
        }
        let (mut right, mut divisor) = (T::ZERO, T::ZERO);
        if is_leader {
            right = x[row as i64 * x_step];
        }
        if pivot != ONE {
            divisor = values[pivot & INDEX];
        }
        let team = ((1_u64 << (1_u32 << bits)) - 1) << (g.lane() as u32 - member);

        // When alone, the sub-groups take turns.
        for turn in 0..if is_alone { g.sub_group_count() } else { 1 } {
            if !is_alone || turn == g.sub_group_id() {
                let mut run = locate::<T, HELD>(&a, HELD as u32, at, 1 << bits, end);
                let (mut left, mut known) = (stored::<T, HELD>(&a, &run), [T::ZERO; HELD]);
                let (mut rest, divisor) = (term(alpha, right), value_of(&a, divisor, pivot));
                let (mut awaited, mut polls, mut is_due) = (run.exists, 0_u32, is_leader);
                loop {
                    #[unroll]
                    for j in 0..HELD {
                        known[j] =
                            poll::<T>(near, far, first, run.columns[j], awaited[j], known[j]);
                    }
                    let mut is_complete = at < end;
                    #[unroll]
                    for j in 0..HELD {
                        awaited[j] = is_unknown(known[j]);
                        is_complete &= !awaited[j];
                    }
                    if is_complete {
                        #[unroll]
                        for j in 0..HELD {
                            rest =
                                multiply_add(-value_of(&a, left[j], run.places[j]), known[j], rest);
                        }
                        at += (HELD as u32) << bits;
                        if at < end {
                            run = locate::<T, HELD>(&a, HELD as u32, at, 1 << bits, end);
                            left = stored::<T, HELD>(&a, &run);
                            known = [T::ZERO; HELD];
                            awaited = run.exists;
                        }
                    }
                    let busy = g.ballot(at < end);
                    let is_ready = is_due && busy & team == 0;
                    if g.sub_group_any(is_ready) {
                        // SAFETY: the whole work-group has one block.
                        let total = unsafe { team_sum(g, 0, bits, rest) };
                        if is_ready {
                            let solution =
                                if pivot == ONE { total } else { quotient(total, divisor) };
                            publish::<T>(near, far, slot, position, solution);
                            y[row as i64 * y_step] = solution;
                            is_due = false;
                        }
                    }
                    polls += 1;
                    if busy == 0 {
                        break;
                    } else if polls == pass.patience && polls != 0 {
                        scratch.atomic(IS_INTACT).store(0, MemoryOrder::Relaxed);
                        scratch.atomic(TICKET).swap(pass.blocks, MemoryOrder::Relaxed);
                        break;
                    }
                }
            }
            g.barrier();
        }
    }
}

/// What stands for an unknown's part until it is known.
#[device_fn]
fn unknown<R: Float>() -> R {
    R::from_bits(!(R::ZERO.to_bits()))
}

#[device_fn]
fn is_unknown<T: Field>(value: T) -> bool {
    let ones = unknown::<T::Part>().to_bits();
    (value.re().to_bits() == ones) | (T::IS_COMPLEX & (value.im().to_bits() == ones))
}

/// The unknown at `position` or what stands for it, if it `is_awaited`; and otherwise `old`. Those from
/// `first` on are `near`.
#[device_fn]
fn poll<T: Field>(
    near: Local<T::Part>,
    far: Ptr<T::Part>,
    first: u32,
    position: u32,
    is_awaited: bool,
    old: T,
) -> T {
    let (count, mut parts) = (if T::IS_COMPLEX { 2_u32 } else { 1 }, [old.re(), old.im()]);
    #[unroll]
    for part in 0..count {
        if is_awaited & (position >= first) {
            parts[part] = near.atomic((position - first) * count + part).load(MemoryOrder::Relaxed);
        }
        if is_awaited & (position < first) {
            parts[part] = far.atomic(position * count + part).load(MemoryOrder::Relaxed);
        }
    }
    T::from_parts(parts[0], parts[1])
}

/// Makes an unknown known. Each part is a flag of its own, so no order is needed between them.
#[device_fn]
fn publish<T: Field>(near: Local<T::Part>, far: Ptr<T::Part>, slot: u32, position: u32, value: T) {
    let (count, parts) = (if T::IS_COMPLEX { 2_u32 } else { 1 }, [value.re(), value.im()]);
    #[unroll]
    for part in 0..count {
        // A NaN of all ones becomes another NaN.
        let is_taken = parts[part].to_bits() == unknown::<T::Part>().to_bits();
        let word = if is_taken { f64::NAN as T::Part } else { parts[part] };
        far.atomic(position * count + part).store(word, MemoryOrder::Relaxed);
        near.atomic(slot * count + part).store(word, MemoryOrder::Relaxed);
    }
}
