//! Which kernels the CPU splits at their barriers, and that both forms compute what plain loops do.

use enq_cpu::Result;
use enq_cpu::prelude::*;
use enq_kernel::prelude::*;

mod launches;
mod subject;

const GROUPS: usize = 3;

/// A test of the kernel `$name`, which must be split or not as `$split` says. It also runs the kernel
/// through a caller, which is never split. `$expected` maps a group's input to its output.
macro_rules! case {
    ($name:ident, split: $split:literal, $expected:expr) => {
        mod $name {
            use super::*;

            #[kernel]
            fn caller(g: Group, x: &[u32], y: &mut u32) {
                subject::$name(g, x, y);
            }

            #[test]
            fn has_its_form_and_computes_what_plain_loops_do() -> Result<()> {
                assert_eq!([subject::$name::__IS_SPLIT, caller::__IS_SPLIT], [$split, false]);
                check($expected, |q, range, x, y| q.launch(range, subject::$name(x, y)))?;
                check($expected, |q, range, x, y| q.launch(range, caller(x, y)))
            }
        }
    };
}

fn check(
    expected: fn(&[u32]) -> Vec<u32>,
    launch: impl Fn(&Queue, NdRange, &Buffer<u32>, &mut Buffer<u32>) -> Result<()>,
) -> Result<()> {
    let q = Queue::new(&enq_cpu::device()?)?;
    for len in [1, 2, 37, 64] {
        let x: Vec<_> = (1..=(GROUPS * len) as u32).map(|i| i * i * 7919 % 1009).collect();
        let mut y = q.zeros(x.len())?;
        launch(&q, NdRange::groups(GROUPS, len), &q.upload(&x)?, &mut y)?;
        let expected: Vec<_> = x.chunks(len).flat_map(expected).collect();
        assert_eq!(q.download(&y)?.wait()?, expected, "groups of {len}");
    }
    Ok(())
}

fn per_item(x: &[u32], value: impl Fn(usize) -> u32) -> Vec<u32> {
    (0..x.len()).map(value).collect()
}

fn total(x: &[u32]) -> u32 {
    x.iter().sum()
}

/// The input of the work-item `by` places further on.
fn ahead(x: &[u32], own: usize, by: usize) -> u32 {
    x[(own + by) % x.len()]
}

case!(tree, split: true, |x| vec![total(x); x.len()]);
case!(jumps, split: true, |x| per_item(x, |own| {
    let (mut small, mut large) = (0, [0; 2]);
    for (i, j) in [(9, 0), (9, 1), (5, 0), (5, 1)] {
        small += ahead(x, own, i + j);
        large[j] += small + i as u32;
    }
    small + large[0] + 2 * large[1] + 5
}));
case!(names, split: true, |x| per_item(x, |own| 2 * x[own] + own as u32 + 1005));
case!(types, split: true, |x| per_item(x, |own| {
    let narrow = [44, 144][own % 2];
    narrow + (x[own] & narrow)
}));
case!(branch_type, split: false, |x| vec![44; x.len()]);
case!(collectives, split: true, |x| {
    let greatest = |x: &[u32]| x.iter().copied().max().unwrap_or(0);
    let rounds = (0..).find(|rounds| greatest(x) >> rounds <= 9).unwrap_or(0);
    let partial = |first| x.iter().skip(first).step_by(16).map(|&own| own as f32 / 7.0).sum::<f32>();
    let common = x[5.min(x.len() - 1)] * x.len() as u32
        + total(x)
        + (0..16).map(partial).sum::<f32>().to_bits() % 1024
        + rounds
        + if x.iter().all(|own| own >> rounds > 3) { 0 } else { 100 };
    per_item(x, |own| total(&x[..own]) + 3 * greatest(&x[..=own]) + common)
});
case!(returns, split: true, |x| per_item(x, |own| match own {
    0 => 0,
    _ => x[own] + 1000 / (x.len() as u32 - 1),
}));
case!(all_return, split: true, |x| per_item(x, |own| match own {
    0 => x[0],
    _ => x[own] + 1000 / (x.len() as u32 - 1),
}));
case!(diverging, split: true, |x| per_item(x, |own| {
    6 * (own as u32 % 2) + 3 * x[own] + 3 * own as u32 + 6
}));
case!(order, split: true, |x| {
    let greatest = x.iter().copied().max().unwrap_or(0) + 1;
    let a = |own: usize| 2 * (x[own] + 1) + greatest;
    per_item(x, |own| 3 * a(own) + 2 * a(1.min(x.len() - 1)) + 1)
});
case!(large, split: true, |x| per_item(x, |own| 3 * x[own] + 2));
case!(handles, split: true, |x| per_item(x, |own| ahead(x, own, 3)));
case!(reference, split: false, |x| per_item(x, |own| x[own] + 1));
case!(late_value, split: false, <[u32]>::to_vec);
case!(sub_groups, split: true, |x| x.chunks(32).flat_map(|x| vec![total(x); x.len()]).collect());
case!(calls, split: true, |x| per_item(x, |own| {
    let shared = Some(ahead(x, own, 1)).filter(|value| value % 2 == 1).unwrap_or(1);
    shared + x[own] * (1 + own as u32 % 2)
}));
case!(tickets_in_calls, split: false, |x| vec![1; x.len()]);
case!(closures, split: true, |x| per_item(x, |own| x[own] + x[0] + 12));
case!(part_across, split: true, <[u32]>::to_vec);
case!(closure_across, split: false, |x| per_item(x, |own| x[own] + 1));
case!(tickets, split: false, |x| vec![1; x.len()]);
