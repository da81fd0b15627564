//! The checks of this crate, for any device. Expected values come from plain loops and the standard
//! library's sort.

mod calls;
mod histograms;
mod huge;
mod inputs;
mod reductions;
mod scans;
mod selections;
mod sorts;

use enq_conformance::Case;

/// The cases that `enq check algorithms/` runs.
pub fn cases() -> Vec<Case> {
    vec![
        Case::new("algorithms/buffers-reduce-as-a-loop-does", reductions::buffers),
        Case::new("algorithms/any-axes-of-any-layout-reduce", reductions::axes),
        Case::new("algorithms/segments-of-any-lengths-reduce", reductions::segments),
        Case::new("algorithms/running-sums-match-a-loop", scans::sums),
        Case::new("algorithms/scans-keep-the-order-of-their-terms", scans::own_operations),
        Case::new("algorithms/select-and-partition-keep-order", selections::tests),
        Case::new("algorithms/unique-keeps-the-first-of-each-run", selections::runs),
        Case::new("algorithms/gather-and-scatter-follow-their-indices", selections::indices),
        Case::new("algorithms/integers-fall-into-exact-bins", histograms::integers),
        Case::new("algorithms/floats-fall-between-their-edges", histograms::floats),
        Case::new("algorithms/keys-sort-in-total-order", sorts::keys),
        Case::new("algorithms/sorts-of-pairs-are-stable", sorts::pairs),
        Case::new("algorithms/sorts-by-a-comparison-are-stable", sorts::comparisons),
        Case::new("algorithms/other-widths-sort", sorts::other_widths),
        Case::new("algorithms/bad-arguments-enqueue-nothing", calls::bad_arguments),
        Case::new("algorithms/only-overwritten-outputs-lose-a-failure", calls::outputs),
        Case::new("algorithms/every-path-gives-the-same-bits", calls::same_bits),
        Case::new("algorithms/a-sum-fuses-with-its-terms", calls::fusion),
        Case::new("algorithms/no-index-wraps-at-32-bits", huge::past_32_bits),
    ]
}
