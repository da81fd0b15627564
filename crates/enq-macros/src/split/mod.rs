//! Splits a function with a `Group` at its barriers, for the CPU.
//!
//! The code between two barriers becomes a *region*: a loop over the work-items of a group. The
//! branches and loops around barriers, and the variables that steer them, run once for the whole group.
//! A kernel that does not fit this form keeps a resumable state for each work-item.
//!
//! The macro cannot see into a callee. So a split form lists what it [needs](Need) of its callees, and
//! rustc picks the first form whose needs are met.

mod atomics;
mod bounds;
mod shape;
mod simplify;
mod steps;
mod variables;

pub(crate) use self::shape::{Guard, SHORT_LOOP, literal};
use crate::hir::{Body, CallForm, Callee, Expr, Kind, LocalId, LoopId, Stmt, private};
use crate::signature::{FunctionKind, Param};

pub(crate) struct Split {
    /// The function, with the variables that splitting has added or renamed.
    pub(crate) body: Body,
    pub(crate) steps: Vec<Step>,
    /// Where each variable lives.
    pub(crate) homes: Vec<Home>,
    /// The variable that each parameter arrives in.
    pub(crate) params: Vec<LocalId>,
    pub(crate) needs: Vec<(syn::Path, Need)>,
}

/// What must be true of a callee.
#[derive(Clone, Copy)]
pub(crate) enum Need {
    NoBarriers,
    NoAtomics,
    SplitForm,
}

/// What one attempt at splitting does beyond the least.
#[derive(Clone, Copy)]
struct Attempt {
    function_kind: FunctionKind,
    has_result: bool,
    /// Whether a call that is given the `Group` becomes a step, where it can.
    splits_calls: bool,
    cuts: Cuts,
}

/// Where regions end although there is no barrier.
#[derive(Clone, Copy, PartialEq)]
enum Cuts {
    /// Where their loops are then [faster](shape).
    ForSpeed,
    Nowhere,
    /// Around assignments to the group's variables, which may steer a later barrier.
    ForGroupVariables,
}

/// One thing that a work-group does.
#[expect(clippy::large_enum_variant, reason = "a kernel has few, and they live for a moment")]
pub(crate) enum Step {
    /// A statement that has the same effect for every work-item, and so runs once.
    Once(Stmt),
    Region(Region),
    /// It needs no code: the region before it has ended.
    Barrier,
    /// The collective `name` over the variable `value`. `argument` is its operation, or its source.
    Collective {
        name: syn::Ident,
        value: LocalId,
        argument: Option<Expr>,
        result: LocalId,
    },
    /// The same for a sub-group, whose source may differ between work-items.
    SubGroup {
        name: syn::Ident,
        value: LocalId,
        operation: Option<Expr>,
        source: Option<LocalId>,
        result: LocalId,
    },
    /// A sub-group's barrier. It needs no code either.
    SubGroupBarrier,
    /// A call of the callee's own split form, with these variables beside the `Group`.
    Call {
        callee: Callee,
        args: Vec<LocalId>,
        result: LocalId,
    },
    Block(Vec<Step>),
    If {
        condition: Expr,
        then: Vec<Step>,
        otherwise: Vec<Step>,
    },
    Loop {
        id: LoopId,
        body: Vec<Step>,
        latch: Vec<Step>,
    },
}

/// Statements that each work-item runs in turn.
#[derive(Default)]
pub(crate) struct Region {
    pub(crate) stmts: Vec<Stmt>,
    /// The statements do nothing for a work-item that fails one of these.
    pub(crate) guards: Vec<Guard>,
    /// The `Cells` whose one store can wait for the region's end, unless a callee has atomics.
    pub(crate) staged: Vec<LocalId>,
    /// The indices that can be [checked once](bounds), each with the variable that it leads into.
    pub(crate) affine: Vec<(LocalId, Expr)>,
}

/// Where a variable lives.
#[derive(Clone)]
pub(crate) enum Home {
    /// Once for the group. No region changes it.
    Group,
    /// Once for the group, but it leads to memory that work-items write.
    Memory,
    /// It is a parameter that differs between work-items. Each region is given it anew.
    Parameter,
    /// In the one region that uses it.
    Region,
    /// Each region that uses it computes it again, with this type and value.
    Recomputed(Box<(Option<syn::Type>, Expr)>),
    /// In an array, with an element for each work-item.
    Array,
}

/// The split forms of a function with a `Group`, the fastest first.
pub(crate) fn split(
    body: &Body,
    params: &[Param],
    function_kind: FunctionKind,
    has_result: bool,
) -> Vec<Split> {
    let best = |splits_calls| {
        let attempt = |cuts| Attempt { function_kind, has_result, splits_calls, cuts };
        let choices = [Cuts::ForSpeed, Cuts::Nowhere, Cuts::ForGroupVariables];
        choices.into_iter().find_map(|cuts| form(body, params, attempt(cuts)))
    };
    let has_call = |split: &Split| {
        Step::all(&split.steps).iter().any(|step| matches!(step, Step::Call { .. }))
    };
    let with_calls = body.expr.any(&is_cooperative).then(|| best(true)).flatten().filter(has_call);
    best(false).into_iter().chain(with_calls).collect()
}

fn form(body: &Body, params: &[Param], attempt: Attempt) -> Option<Split> {
    let mut body = body.clone();
    let simplified = simplify::function(&mut body, params, attempt);
    let (mut steps, mut homes) = steps::plan(&simplified, &body, params, attempt)?;
    let in_patterns = variables::place(&steps, &body, &simplified, params, &mut homes)?;
    let mut needs = atomics::needs(&steps)?;
    for step in Step::all(&steps) {
        match step {
            Step::Call { callee, .. } => needs.push((named(callee)?.clone(), Need::SplitForm)),
            Step::Region(region) => {
                for callee in region.callees().filter(|callee| callee.cooperative) {
                    needs.push((named(callee)?.clone(), Need::NoBarriers));
                }
            }
            _ => {}
        }
    }
    let is_kernel = attempt.function_kind == FunctionKind::Kernel;
    let cells = if is_kernel { shape::only_indexed_cells(&body, params) } else { Vec::new() };
    let finder = bounds::Finder { body: &body, params, homes: &homes };
    Step::for_each_region(&mut steps, &|region| {
        (region.staged, region.affine) =
            (shape::staged(region, &cells), finder.affine_indices(region));
    });
    // Declarations move past each other, so variables that share a name each get one of their own.
    let renamed = |id: &usize| !in_patterns[*id] && variables::shares_name(&body, LocalId(*id));
    for id in (0..body.locals.len()).filter(renamed).collect::<Vec<_>>() {
        let local = &mut body.locals[id];
        (local.name, local.temporary) = (private(&format!("renamed{id}"), local.name.span()), true);
        // rustc reports a missing `mut` for the resumable form, which has the program's own name.
        local.mutable = true;
    }
    Some(Split { body, steps, homes, params: simplified.params, needs })
}

/// The type whose constants describe the callee, if it has one.
pub(crate) fn named(callee: &Callee) -> Option<&syn::Path> {
    matches!(callee.form, CallForm::Function).then_some(&callee.path)
}

/// Whether `expr` is a call that is given the `Group`.
fn is_cooperative(expr: &Expr) -> bool {
    matches!(&expr.kind, Kind::Call(callee, _) if callee.cooperative)
}

/// Whether `expr` is a barrier or a collective, or a call of a method that may have one.
pub(crate) fn waits(expr: &Expr) -> bool {
    expr.synchronises() && !matches!(&expr.kind, Kind::Call(callee, _) if named(callee).is_some())
}

/// Whether `expr` is an atomic operation, or a call of something that may hide one.
pub(crate) fn is_atomic(expr: &Expr) -> bool {
    match &expr.kind {
        Kind::Op(op, _) => crate::lower::is_atomic(op),
        Kind::Call(callee, _) => named(callee).is_none(),
        _ => false,
    }
}

/// The calls among `parts`.
pub(crate) fn callees<'a>(
    parts: impl IntoIterator<Item = &'a Expr>,
) -> impl Iterator<Item = &'a Callee> {
    parts.into_iter().filter_map(|part| match &part.kind {
        Kind::Call(callee, _) => Some(callee),
        _ => None,
    })
}

impl Step {
    fn for_each_region(steps: &mut [Self], change: &dyn Fn(&mut Region)) {
        for step in steps {
            match step {
                Self::Region(region) => change(region),
                Self::Block(steps) => Self::for_each_region(steps, change),
                Self::If { then: a, otherwise: b, .. } | Self::Loop { body: a, latch: b, .. } => {
                    [a, b].into_iter().for_each(|steps| Self::for_each_region(steps, change));
                }
                _ => {}
            }
        }
    }

    /// The steps and all steps inside them, in the order of the source.
    pub(crate) fn all(steps: &[Self]) -> Vec<&Self> {
        let mut all = Vec::new();
        for step in steps {
            all.push(step);
            match step {
                Self::Block(steps) => all.extend(Self::all(steps)),
                Self::If { then: a, otherwise: b, .. } | Self::Loop { body: a, latch: b, .. } => {
                    all.extend([a, b].into_iter().flat_map(|steps| Self::all(steps)));
                }
                _ => {}
            }
        }
        all
    }
}

impl Region {
    fn any(&self, test: &dyn Fn(&Expr) -> bool) -> bool {
        self.stmts.iter().any(|stmt| stmt.any(test))
    }

    fn parts(&self) -> impl Iterator<Item = &Expr> {
        self.stmts.iter().flat_map(Stmt::parts)
    }

    pub(crate) fn callees(&self) -> impl Iterator<Item = &Callee> {
        callees(self.parts())
    }

    /// Whether a work-item may end in it, by a `return` or because of a fault.
    pub(crate) fn may_stop(&self) -> bool {
        self.any(&Expr::may_return)
    }

    /// The variables that its own statements declare, without those of inner blocks.
    pub(crate) fn declared(&self) -> Vec<LocalId> {
        self.stmts.iter().flat_map(Stmt::declared).collect()
    }

    pub(crate) fn used(&self) -> Vec<LocalId> {
        self.parts().filter_map(Expr::variable).collect()
    }

    /// The variables that it may change.
    pub(crate) fn changed(&self) -> Vec<LocalId> {
        self.stmts.iter().flat_map(variables::changed).collect()
    }
}
