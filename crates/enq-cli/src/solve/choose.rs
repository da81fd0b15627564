//! Tries the methods in turn. For a sparse matrix, the predicted cost of a factor decides whether it
//! is made sparse or dense, and whether to iterate first.

use std::rc::Rc;

use anyhow::{Result, bail};
use enq::Queue;
use enq_faer_sparse::Cost;
use enq_programs::sparse::{MAX_ENTRIES, Sparse};

use super::attempt::{DeviceSystem, Number, Plan};
use super::factor::Ordered;
use super::iterate::{Preconditioner, Settings};
use super::method::{Choice, Failure, Method};
use super::report::Rejected;
use super::rescale::{Solved, solve_by};
use super::stored::Stored;
use super::system::{self, System};

/// `auto` iterates before it makes a factor of more bytes or more operations than these.
const LARGE_FACTOR: (f64, f64) = ((2_u64 << 30) as f64, 2e11);
/// A sparse matrix of up to this many elements gets dense QR if sparse QR fails. Only that can tell
/// heavy rows from a lack of rank.
const SMALL_QR: usize = 1 << 24;

/// A solution, and how it was arrived at.
pub(super) struct Found<T: Number> {
    pub(super) solved: Solved<T>,
    /// Why its method was used, as it was.
    pub(super) reason: String,
    pub(super) rejected: Vec<Rejected>,
}

struct Search<'a, T: Number> {
    q: &'a Queue,
    system: &'a System<T>,
    on_device: Rc<DeviceSystem<T>>,
    settings: Settings,
    may_iterate: bool,
    rejected: Vec<Rejected>,
}

/// A solution with what is to be said of its method, or a failure.
type Tried<T> = Result<(Solved<T>, String), Failure>;

pub(super) fn solve<T: Number>(
    q: &Queue,
    system: &System<T>,
    choice: Choice,
    settings: Settings,
) -> Result<Found<T>> {
    let (methods, (rows, cols)) = (choice.methods(&system.a)?, system.a.shape());
    let on_device = Rc::new(DeviceSystem::upload(q, system)?);
    let may_iterate =
        choice == Choice::Auto && rows == cols && q.device().info().launch_limits.is_some();
    let mut search = Search { q, system, on_device, settings, may_iterate, rejected: Vec::new() };
    for &method in &methods {
        let tried = match &system.a {
            _ if method.is_iterative() => {
                search.run(Plan::Iterative(method, settings), String::new())
            }
            Stored::Dense(_) => search.run(Plan::Dense(method), String::new()),
            Stored::Sparse(a) => search.factor(a, method),
        };
        let failure = match tried? {
            Ok((solved, how)) => {
                let why = match method {
                    _ if choice != Choice::Auto => "it was asked for",
                    _ if !search.rejected.is_empty() => "it is the next to try",
                    Method::Cholesky => "the matrix equals its adjoint",
                    Method::Lu => "the matrix is square, and differs from its adjoint",
                    _ => "the matrix is not square",
                };
                let reason =
                    if solved.plan.method() == method { format!("{why}{how}") } else { how };
                return Ok(Found { solved, reason, rejected: search.rejected });
            }
            Err(failure) => failure,
        };
        let reason = failure.explain(method, rows == cols);
        if failure.is_final(method) || methods.last() == Some(&method) {
            let earlier = search.rejected.iter().filter(|it| it.method.is_iterative());
            let earlier: String = earlier.map(|it| format!("{}; ", it.reason)).collect();
            bail!("{earlier}{reason}{}", failure.advice(method));
        }
        // An iterative method would hide what this factorization has found out.
        search.may_iterate &= !failure.is_singular(method);
        search.rejected.push(Rejected { method, reason });
    }
    bail!("no method applies")
}

impl<T: Number> Search<'_, T> {
    fn run(&self, plan: Plan, how: String) -> Result<Tried<T>> {
        Ok(solve_by(self.q, self.system, &self.on_device, plan)?.map(|solved| (solved, how)))
    }

    /// Solves by a factorization of `a`, or by what stands in for one that is too large.
    fn factor(&mut self, a: &Sparse<T>, method: Method) -> Result<Tried<T>> {
        let spinner = enq_programs::progress(format!("ordering for {method}"), None);
        let ordered = match Ordered::new(a, method) {
            Ok(ordered) => ordered,
            Err(failure) => return Ok(Err(failure)),
        };
        drop(spinner);
        let cost @ Cost { entries, flops } = ordered.cost();
        let (bytes, room) = (entries * size_of::<f64>() as f64, system::host_memory() as f64);
        let size = enq_programs::bytes(bytes as u128);
        let predicted =
            format!("a sparse factor is predicted to take {size} and {flops:.1e} operations");
        if self.is_faster_dense(method, cost) {
            return self.densely(a, method, format!("; {predicted}, so a dense one is faster"));
        }
        // Supernodes are padded, and QR keeps whole fronts.
        let padding = if method == Method::Qr { 3.0 } else { 1.25 };
        let fits = padding * bytes < room && padding * entries < MAX_ENTRIES as f64;
        let is_filled = entries > 8.0 * a.values().len() as f64;
        let is_large = !fits || (bytes > LARGE_FACTOR.0 && is_filled) || flops > LARGE_FACTOR.1;
        if self.may_iterate && is_large && method != Method::Qr {
            let reason = format!("{method} is too costly: {predicted}");
            self.rejected.push(Rejected { method, reason: reason.clone() });
            // This many iterations take about as long as the factor would.
            let worth = (flops / (20.0 * a.values().len() as f64)).max(1000.0) as u64;
            match self.iterate(method, worth, reason)? {
                Err(Failure::Indefinite(at)) => return Ok(Err(Failure::Indefinite(at))),
                Err(_) => {}
                found => return Ok(found),
            }
        }
        if !fits {
            return Ok(Err(Failure::NoRoom(Some(padding * bytes))));
        }
        let tried = self.run(Plan::Sparse(method, ordered), format!("; {predicted}"))?;
        let is_small = a.rows() != a.cols() && a.rows().saturating_mul(a.cols()) <= SMALL_QR;
        match tried {
            Err(_) if is_small => self.densely(a, method, "; a sparse factor failed".into()),
            tried => Ok(tried),
        }
    }

    /// Whether so much fills in that the device factors the whole matrix sooner, and in good time.
    fn is_faster_dense(&self, method: Method, sparse: Cost) -> bool {
        let (device, (rows, cols)) = (self.q.device(), self.system.a.shape());
        let (long, short) = (rows.max(cols) as f64, rows.min(cols) as f64);
        let for_each_type = match method {
            Method::Cholesky => short.powi(3) / 3.0,
            Method::Lu => 2.0 * short.powi(3) / 3.0,
            _ => 2.0 * short * short * (long - short / 3.0),
        };
        let flops = for_each_type * if T::COMPLEX { 4.0 } else { 1.0 };
        // A GPU is far faster than a host task, once it has spent a second on opening its libraries.
        let (gain, least, most): (f64, f64, f64) =
            if device.has_host_memory() { (4.0, 0.0, 4e11) } else { (50.0, 2e10, 2e13) };
        let fits =
            system::check_room::<T>(device, (rows, cols), None, self.system.b.cols()).is_ok();
        fits && flops < most.min(gain * sparse.flops) && sparse.flops > least
    }

    fn densely(&self, a: &Sparse<T>, method: Method, how: String) -> Result<Tried<T>> {
        let system = System { a: Stored::Dense(a.to_dense()?), b: self.system.b.clone() };
        let on_device = Rc::new(DeviceSystem::upload(self.q, &system)?);
        Ok(solve_by(self.q, &system, &on_device, Plan::Dense(method))?.map(|solved| (solved, how)))
    }

    /// Tries the iterative methods that stand in for `direct`, each for `most` iterations by default.
    fn iterate(&mut self, direct: Method, most: u64, reason: String) -> Result<Tried<T>> {
        let [first, second] = match direct {
            Method::Cholesky => {
                [(Method::Cg, Preconditioner::Jacobi), (Method::Cg, Preconditioner::Ic0)]
            }
            _ => {
                [(Method::Bicgstab, Preconditioner::Jacobi), (Method::Gmres, Preconditioner::Ilu0)]
            }
        };
        let given = self.settings;
        let mut attempt = |(method, preconditioner): (Method, _), most| -> Result<Tried<T>> {
            let mut settings = given;
            settings.preconditioner.get_or_insert(preconditioner);
            settings.max_iterations.get_or_insert(most);
            let tried = self.run(Plan::Iterative(method, settings), reason.clone())?;
            if let Err(failure) = &tried {
                self.rejected.push(Rejected { method, reason: failure.explain(method, true) });
            }
            Ok(tried)
        };
        let is_repeat = first.0 == second.0 && given.preconditioner.is_some();
        match attempt(first, most)? {
            // Each iteration of the second takes several times as long.
            Err(failure) if !is_repeat && !matches!(failure, Failure::Indefinite(_)) => {
                attempt(second, most / 4)
            }
            tried => Ok(tried),
        }
    }
}
