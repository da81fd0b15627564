//! Solves by one plan, and again under several scalings if the matrix looks singular.

use std::rc::Rc;

use anyhow::Result;
use enq::{AsView, Queue};

use super::attempt::{DeviceSystem, Number, Plan, Solution};
use super::balance::Balance;
use super::factor::Ordered;
use super::method::Failure;
use super::residual::Norms;
use super::stored::Stored;
use super::system::System;

pub(super) struct Solved<T: Number> {
    pub(super) solution: Solution<T>,
    /// The system that was given to the method, and how it was solved.
    pub(super) on_device: Rc<DeviceSystem<T>>,
    pub(super) plan: Plan,
    /// If the system had to be scaled, its solution before that was undone.
    pub(super) scaled: Option<Solution<T>>,
}

/// Solves the system as it is. If its matrix looks singular, this tries several scalings of it, and
/// keeps the solution with the best condition number.
pub(super) fn solve_by<T: Number>(
    q: &Queue,
    system: &System<T>,
    on_device: &Rc<DeviceSystem<T>>,
    plan: Plan,
) -> Result<Result<Solved<T>, Failure>> {
    // The search ends at a condition number that leaves half of the digits right. A sparse solution
    // has been refined, which makes its accuracy depend little on the scaling.
    let good_condition = if let Plan::Sparse(..) = plan { 1e12 } else { 1e8 };
    let method = plan.method();
    let spinner = || enq_programs::progress(format!("solving by {method}"), None);
    let _spinner = (!method.is_iterative()).then(spinner);
    let mut best = match on_device.submit(q, &plan, Some((&system.a, None)))?.wait()? {
        Ok(solution) => {
            return Ok(Ok(Solved { solution, on_device: on_device.clone(), plan, scaled: None }));
        }
        Err(failure) if !failure.is_singular(method) => return Ok(Err(failure)),
        Err(failure) => Err(failure),
    };
    for balance in Balance::candidates(&system.a, method) {
        best = match (best, solve_balanced(q, system, on_device, &plan, &balance)?) {
            (Ok::<Solved<T>, _>(old), Ok(new))
                if old.solution.condition <= new.solution.condition =>
            {
                Ok(old)
            }
            (_, Ok(found)) | (Ok(found), _) => Ok(found),
            (Err(Failure::IllConditioned(old)), Err(Failure::IllConditioned(new))) => {
                Err(Failure::IllConditioned(old.min(new)))
            }
            (Err(old), Err(new)) => Err(if new.is_singular(method) { old } else { new }),
        };
        if best.as_ref().is_ok_and(|found| found.solution.condition <= Some(good_condition)) {
            break;
        }
    }
    Ok(best)
}

/// Solves the system as `balance` scales it, and measures the errors in the original system.
fn solve_balanced<T: Number>(
    q: &Queue,
    system: &System<T>,
    original: &DeviceSystem<T>,
    plan: &Plan,
    balance: &Balance,
) -> Result<Result<Solved<T>, Failure>> {
    let (scaled, method) = (balance.apply(system)?, plan.method());
    let plan = match &scaled.a {
        Stored::Dense(_) => Plan::Dense(method),
        Stored::Sparse(a) => match Ordered::new(a, method) {
            Ok(ordered) => Plan::Sparse(method, ordered),
            Err(failure) => return Ok(Err(failure)),
        },
    };
    let on_device = Rc::new(DeviceSystem::upload(q, &scaled)?);
    let own =
        match on_device.submit(q, &plan, Some((&scaled.a, balance.weights.as_deref())))?.wait()? {
            Ok(own) => own,
            Err(failure) => return Ok(Err(failure)),
        };
    let x = balance.undo(&own.x)?;
    let uploaded = q.upload(x.values())?;
    let norms = Norms::enqueue(q, original, &uploaded.matrix(x.rows(), x.cols())?)?;
    let solution = Solution::measured(x, norms, &plan, None, own.condition)?;
    Ok(solution.map(|solution| Solved { solution, on_device, plan, scaled: Some(own) }))
}
