//! Calls of a program's methods that have the name of one of the language's, such as `max`.
//!
//! The macro cannot know that such a call is the program's. When it splits a kernel for the CPU it
//! assumes that the call orders no memory, and may move a store past it. The IR shows whether that holds.

use super::{Id, Op, Origin, Program, Rvalue, Stmt, sites::Origins};
use crate::MemoryOrder;

impl Program {
    /// What is wrong with such a call, in a kernel with a `Group`.
    pub(crate) fn namesake_problem(&self) -> Option<String> {
        if self.namesakes.is_empty() {
            return None;
        }
        let (origins, mut orders) = (self.origins(), Vec::<bool>::new());
        for function in &self.functions {
            let own = function.body.iter().any(|stmt| orders_memory(stmt, &origins, &orders));
            orders.push(own);
        }
        let mut stmts = self.functions.iter().flat_map(|function| &function.body);
        stmts.find_map(|stmt| match stmt {
            Stmt::Define(id, Rvalue::Call(callee, _))
                if orders[*callee] && self.namesakes.contains(id) =>
            {
                Some(format!(
                    "the method `{}` has the name of one of the language's, and a fence or an atomic that \
                     is not `Relaxed`. A kernel with a `Group` cannot call such a method: rename it",
                    self.functions[*callee].name
                ))
            }
            _ => None,
        })
    }
}

/// `callees` has the answer for each function that the statement may call.
fn orders_memory(stmt: &Stmt, origins: &Origins<'_>, callees: &[bool]) -> bool {
    let is_relaxed =
        |order: &Id| origins.of(*order) == Some(Origin::Constant(MemoryOrder::Relaxed as u64));
    match stmt {
        Stmt::Define(_, Rvalue::Op(Op::Atomic(super::AtomicOp::Scoped), _)) => false,
        // The order is an atomic operation's last operand.
        Stmt::Define(_, Rvalue::Op(Op::Atomic(_), args)) => !args.last().is_some_and(is_relaxed),
        Stmt::Define(_, Rvalue::Op(Op::Fence, _)) => true,
        Stmt::Define(_, Rvalue::Call(callee, _)) => callees.get(*callee) == Some(&true),
        _ => false,
    }
}
