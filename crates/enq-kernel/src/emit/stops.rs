//! How a fault ends the loops that could otherwise run on for ever.
//!
//! A work-item that has had a fault goes on, so that checks need no branches. Long loops look for a
//! fault now and then, and the work-item leaves the kernel if there is one: barriers do not wait for
//! threads that have left. If work-items read what others have computed, one's fault can make another
//! spin, so such a kernel's loops look for a fault of the whole launch. Any kernel may spin on what an
//! earlier one has failed to write, so each work-item looks for that once.
//!
//! In a fused step the thread has other members' work to finish, so the member's functions return instead.

use crate::ir::{Id, Op, Program, Rvalue, Stmt};

/// Whose faults, among those of its own launch, a kernel's loops check for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FaultScope {
    /// It has no loop that checks.
    None,
    /// Each work-item checks for its own.
    Own,
    /// Work-items exchange data, so each checks for those of all.
    Launch,
}

impl Program {
    /// Whether it has a loop that looks for faults.
    pub(crate) fn may_spin(&self) -> bool {
        self.fault_scope() != FaultScope::None
    }

    pub(super) fn fault_scope(&self) -> FaultScope {
        let mut stmts = self.functions.iter().flat_map(|function| &function.body);
        if !stmts.clone().any(|stmt| self.checks_faults(stmt)) {
            FaultScope::None
        } else if stmts.any(|stmt| self.communicates(stmt)) || self.merges_may_spin() {
            FaultScope::Launch
        } else {
            FaultScope::Own
        }
    }

    /// Whether a reduction's operation could spin on what a work-item that has stopped never gave it.
    fn merges_may_spin(&self) -> bool {
        let mut stmts = self.reductions.iter().flat_map(|own| &self.functions[own.merge].body);
        stmts.any(|stmt| self.checks_faults(stmt))
    }

    /// Whether this operation looks for a fault.
    pub(super) fn is_fault_check(&self, op: Op, args: &[Id]) -> bool {
        let is_wide = |counter: &Id| self.ty(*counter).size() > 4;
        op == Op::CheckFaults || op == Op::CheckFaultsIfWide && args.iter().all(is_wide)
    }

    /// The position in the kernel's own `body` from which a work-item must publish its faults before it
    /// waits for others, as one of them may be spinning. That is the first top-level statement which
    /// contains a loop that checks for faults.
    pub(super) fn first_publishing(&self, body: &[Stmt]) -> Option<usize> {
        let (mut depth, mut outermost) = (0, 0);
        for (index, stmt) in body.iter().enumerate() {
            outermost = if depth == 0 { index } else { outermost };
            match stmt {
                Stmt::If(_) | Stmt::Loop(_) => depth += 1,
                Stmt::EndIf | Stmt::EndLoop(_) => depth -= 1,
                _ if self.checks_faults(stmt) => return Some(outermost),
                _ => {}
            }
        }
        None
    }

    pub(super) fn checks_faults(&self, stmt: &Stmt) -> bool {
        match stmt {
            Stmt::Define(_, Rvalue::Op(op, args)) => self.is_fault_check(*op, args),
            Stmt::Define(_, Rvalue::Call(callee, _)) => {
                self.functions[*callee].body.iter().any(|stmt| self.checks_faults(stmt))
            }
            _ => false,
        }
    }

    pub(super) fn calls_stopping_function(&self, stmt: &Stmt) -> bool {
        matches!(stmt, Stmt::Define(_, Rvalue::Call(..))) && self.checks_faults(stmt)
    }

    fn communicates(&self, stmt: &Stmt) -> bool {
        match stmt {
            Stmt::Define(_, Rvalue::Load(path)) => self.cell(path).is_some(),
            Stmt::Define(_, Rvalue::Op(op, _)) => {
                matches!(op, Op::AtomicAt | Op::Collective(_) | Op::Matrix(_))
            }
            _ => false,
        }
    }
}
