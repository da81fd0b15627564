//! `#[unroll]` on the CPU. Rust has no hint for it, and the compiler by itself unrolls only short loops.
//! A private array that a longer one indexes would stay in memory.

use proc_macro2::TokenStream;
use quote::quote;

use super::Printer;
use super::cpu::label;
use crate::hir::{CpuForm, Expr, Kind, Stmt, Unroll};
use crate::split::{SHORT_LOOP, literal};

/// The most characters that all copies of a body may have. Each costs build time.
const MOST_CHARACTERS: usize = 128 << 10;

impl Printer<'_> {
    /// The code of `block`, if it is a `for` loop between two numbers that asks for unrolling.
    pub(super) fn unrolled(&self, block: &Expr) -> Option<TokenStream> {
        // Splitting turns the block's last expression into a statement.
        let (stmts, tail) = match &block.kind {
            Kind::Block(stmts, Some(tail)) => (&stmts[..], &**tail),
            Kind::Block(stmts, None) => match stmts.split_last()? {
                (Stmt::Expr(tail), stmts) => (stmts, tail),
                _ => return None,
            },
            _ => return None,
        };
        let [Stmt::Let(_, _, Some(start)), Stmt::Let(_, _, Some(end)), ..] = stmts else {
            return None;
        };
        let Kind::Loop { id, unroll: Unroll::Full, body, latch } = &tail.kind else { return None };
        let count = literal(end, self.body)?.checked_sub(literal(start, self.body)?)?;
        let is_short =
            count <= SHORT_LOOP && !body.any(&|part| matches!(part.kind, Kind::Loop { .. }));
        // Each copy of `g.local()` would be another array.
        let must_stay_one = |part: &Expr| {
            part.synchronises()
                || matches!(&part.kind, Kind::Op(op, _) if matches!(op.form, CpuForm::LocalMemory(_)))
        };
        if is_short || body.any(&must_stay_one) {
            return None;
        }
        // Every copy has the loop's own test, so their number changes no result.
        let stmts: TokenStream = stmts.iter().map(|stmt| self.cpu_stmt(stmt)).collect();
        let (whole, iteration) = (label("loop", *id), label("iteration", *id));
        let (body, latch) = (self.cpu(body), self.cpu(latch));
        let once = quote!(let () = #iteration: { #body }; #latch;);
        let fits = |count: &usize| *count <= MOST_CHARACTERS / once.to_string().len();
        let copies =
            vec![&once; usize::try_from(count.saturating_sub(1)).ok().filter(fits).unwrap_or(0)];
        Some(
            quote!({ #stmts #whole: loop { #once #[cfg(not(debug_assertions))] { #(#copies)* } } }),
        )
    }
}
