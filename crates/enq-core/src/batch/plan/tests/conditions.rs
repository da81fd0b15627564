//! For each condition of a rewrite, a program that meets it and one that does not.

use super::sketch::{
    Arg, Array, CPU, F32, F64, Sketch, Traits, U32, Work, named, read, slice, update, write,
};
use super::{check, outline};
use crate::batch::plan::{Plan, Unit};
use crate::fusion::{NotFused, Shape};

const N: usize = 4;

/// Checks the plan of a program with four buffers of `2 * N` elements, four of `N`, and four of one.
#[track_caller]
fn expect(
    expected: &str,
    build: impl FnOnce(&mut Sketch, [Array; 4], [Array; 4], [Array; 4]),
) -> Plan {
    let mut s = Sketch::new();
    let (long, arrays, scalars) = (s.buffers(2 * N), s.buffers(N), s.buffers(1));
    build(&mut s, long, arrays, scalars);
    let plan = check(&s);
    assert_eq!(outline(&plan), expected);
    plan
}

fn faulting(name: &'static str) -> Traits {
    Traits { can_fault: true, ..named(name) }
}

fn spinning(name: &'static str) -> Traits {
    Traits { may_spin: true, ..named(name) }
}

#[test]
fn commands_fuse_only_over_each_work_items_own_elements() {
    type Second = fn(Array) -> Arg;
    let cases: [(Second, Option<NotFused>); 9] = [
        (|x| read(x.part(0, N, 1)), None),
        (|x| read(x.cast(U32).part(0, N, 1)), None),
        (|x| read(x.part(1, N, 1)), Some(NotFused::OtherElements)),
        (|x| read(x.part(N - 1, N, -1)), Some(NotFused::OtherElements)),
        (|x| update(x.part(0, N, 2)), Some(NotFused::OtherElements)),
        (|x| read(x.cast(F64)), Some(NotFused::OtherElements)),
        (|x| slice(x.part(0, N, 1)), Some(NotFused::Slice)),
        (|x| Arg::Scalar(x.part(0, 1, 1)), Some(NotFused::Scalar)),
        (|x| Arg::Opaque(x.part(0, N, 1), false), Some(NotFused::Cells)),
    ];
    for ((second, cause), is_writer_first) in
        cases.iter().flat_map(|own| [(own, true), (own, false)])
    {
        let plan =
            expect(if cause.is_none() { "0 1" } else { "0 | 1" }, |s, [x, ..], [y, ..], _| {
                s.launch("f", &[update(x.part(0, N, 1))]);
                s.launch("g", &[update(y), second(x)]);
                if !is_writer_first {
                    s.commands.reverse();
                }
            });
        assert_eq!(plan.boundaries, Vec::from_iter(cause.map(|cause| (1, cause))));
    }
}

#[test]
fn only_plain_ranges_of_one_count_fuse() {
    let plan = expect("0 | 1 | 2 | 3 | 4", |s, [long, ..], [x, y, ..], _| {
        s.launch("f", &[update(long), slice(y)]);
        s.launch("f", &[update(x), slice(y)]);
        s.launch_as(Traits { shape: Shape::Groups, ..named("g") }, &[update(x)]);
        s.submit(Work::Call, N, &[Arg::Opaque(x, true)]);
        s.submit(Work::Barrier, N, &[]);
    });
    use NotFused::{Barrier, Call, DifferentRanges, WorkGroups};
    assert_eq!(plan.boundaries, [(1, DifferentRanges), (2, WorkGroups), (3, Call), (4, Barrier)]);
}

#[test]
fn cells_fuse_if_no_other_member_touches_them() {
    for (is_shared, expected) in [(false, "0 1"), (true, "0 | 1")] {
        expect(expected, |s, [a, b, ..], [x, ..], _| {
            s.launch("f", &[update(x), Arg::Opaque(a, true)]);
            s.launch("g", &[update(x), Arg::Opaque(if is_shared { a } else { b }, true)]);
        });
    }
}

#[test]
fn a_command_moves_past_independent_ones_only() {
    let program = |expected, work: Work, reads_x: bool, writes_y: bool| {
        expect(expected, |s, [a, b, ..], [x, y, ..], _| {
            s.launch("f", &[update(x)]);
            let (from, to) = (if reads_x { x } else { a }, if writes_y { y } else { b });
            s.submit(work, N, &[Arg::Opaque(from, false), Arg::Opaque(to, true)]);
            s.launch("g", &[read(x), update(y)]);
        })
    };
    program("0 2 | 1", Work::Call, true, false);
    program("1 | 0 2", Work::Call, false, true);
    program("0 | 1 | 2", Work::Call, true, true);
    program("0 | 1 | 2", Work::Barrier, false, false);
}

#[test]
fn a_store_is_dropped_only_if_all_of_it_is_overwritten_unread() {
    type Overwrite = fn(&mut Sketch, Array);
    let cases: [(Overwrite, &str); 9] = [
        (|s, x| s.launch("g", &[write(x)]), "1"),
        (|s, x| s.release(x), ""),
        (|s, x| [0, N].into_iter().for_each(|at| s.launch("g", &[write(x.part(at, N, 1))])), "1 2"),
        (|_, _| (), "0"),
        (|s, x| s.launch("g", &[write(x.part(0, N, 1))]), "0 | 1"),
        (|s, x| s.launch("g", &[write(x.part(0, 2, 7))]), "0 | 1"),
        (|s, x| s.launch_over(named("g"), N, &[Arg::Opaque(x, true)]), "0 | 1"),
        (|s, x| s.launch("g", &[update(x)]), "0 1"),
        (
            |s, x| {
                s.submit(Work::Barrier, N, &[Arg::Opaque(x, false), Arg::Opaque(s.live[1], true)]);
                s.release(x);
            },
            "0 | 1",
        ),
    ];
    for (overwrite, expected) in cases {
        expect(expected, |s, [x, ..], _, _| {
            s.submit(Work::Fill, 2 * N, &[Arg::Value, write(x)]);
            overwrite(s, x);
        });
    }
}

#[test]
fn elements_with_gaps_overwrite_only_the_same_elements() {
    let program = |expected, step: usize, reads_between: bool| {
        expect(expected, |s, [x, y, ..], _, _| {
            s.launch("f", &[write(x.part(0, 3, 3))]);
            if reads_between {
                s.launch("g", &[read(x), write(y)]);
            }
            s.launch("h", &[write(x.part(0, 6 / step + 1, step as isize))]);
        })
    };
    program("1", 3, false);
    program("0 | 1", 2, false);
    program("0 | 1 | 2", 3, true);
}

#[test]
fn a_later_buffer_at_a_freed_address_is_live() {
    expect("1 2", |s, _, [x, ..], _| {
        s.launch("f", &[update(x)]);
        s.release(x);
        let y = s.zeros(N, F32);
        assert_eq!(x, y);
        s.launch("g", &[update(y)]);
    });
}

#[test]
fn a_command_whose_stores_all_go_keeps_its_checks() {
    for (traits, expected) in [(named("g"), ""), (faulting("g"), "0 1"), (spinning("g"), "0 1")] {
        let plan = expect(expected, |s, _, [x, y, ..], _| {
            s.launch("f", &[write(x)]);
            s.launch_as(traits, &[read(x), write(y)]);
            s.release(x);
            s.release(y);
        });
        assert_eq!(plan.rewrites.dropped_stores, 2);
    }
}

#[test]
fn a_producer_is_recomputed_only_if_it_is_pure() {
    let cases: [(Traits, fn(Array) -> Arg, &str); 6] = [
        (named("f"), read, "0r 1"),
        (faulting("f"), read, "0 | 1"),
        (spinning("f"), read, "0 | 1"),
        (Traits { shape: Shape::Groups, ..named("f") }, read, "0 | 1"),
        (named("f"), slice, "0 | 1"),
        (named("f"), |x| Arg::Opaque(x, false), "0 | 1"),
    ];
    for (traits, input, expected) in cases {
        expect(expected, |s, _, [x, t, y, _], _| {
            s.launch_as(traits, &[write(t), input(x)]);
            s.launch("stencil", &[slice(t), write(y)]);
            s.release(t);
        });
    }
}

#[test]
fn a_slice_is_recomputed_only_if_it_is_exactly_what_was_written() {
    type Both = fn(Array) -> [Arg; 2];
    let cases: [(Both, &str); 7] = [
        (|t| [write(t), slice(t)], "0r 1"),
        (|t| [update(t), slice(t)], "0 | 1"),
        (|t| [write(t), Arg::Slice(t, None)], "0 | 1"),
        (|t| [write(t), slice(t.cast(U32))], "0 | 1"),
        (|t| [write(t), slice(t.part(1, N, 1))], "0 | 1"),
        (|t| [write(t.part(0, N, 1)), slice(t)], "0 | 1"),
        (|t| [write(t.part(2 * N - 1, 2 * N, -1)), slice(t)], "0 | 1"),
    ];
    for (both, expected) in cases {
        expect(expected, |s, [t, y, ..], _, _| {
            s.launch("f", &[both(t)[0]]);
            s.launch("stencil", &[both(t)[1], write(y)]);
            s.release(t);
        });
    }
}

#[test]
fn only_the_last_writer_is_recomputed() {
    type Between = fn(&mut Sketch, Array);
    let cases: [(Between, &str); 3] = [
        (|s, t| s.launch("in place", &[update(t)]), "0r 1r 2"),
        (|s, t| s.launch("boundary", &[write(t.part(1, 2, 1))]), "0 | 1 | 2"),
        (|s, t| s.submit(Work::Barrier, N, &[Arg::Opaque(t, true)]), "0 | 1 | 2"),
    ];
    for (between, expected) in cases {
        expect(expected, |s, _, [x, t, y, _], _| {
            s.launch("f", &[read(x), write(t)]);
            between(s, t);
            s.launch("stencil", &[slice(t), write(y)]);
            s.release(t);
        });
    }
}

#[test]
fn a_recomputed_producers_inputs_last_until_its_consumer_has_ended() {
    let program = |expected, place: usize, is_scalar: bool| {
        expect(expected, |s, _, [x, t, y, _], [c, ..]| {
            let change = |here: usize| match (here == place, is_scalar) {
                (false, _) => Arg::Value,
                (true, false) => update(x),
                (true, true) => Arg::Sum(c),
            };
            let input = if place == 0 { update(x) } else { read(x) };
            s.launch("f", &[input, Arg::Scalar(c), write(t)]);
            s.launch_over(faulting("between"), N, &[change(1)]);
            s.launch("stencil", &[slice(t), write(y), change(2)]);
            s.launch_over(faulting("after"), N, &[change(3), read(y)]);
            s.release(t);
        })
    };
    program("0r 1 2 3", 4, false);
    program("0 1 | 2 3", 0, false);
    for is_scalar in [false, true] {
        assert_eq!(program("0r 1 2 | 3", 3, is_scalar).rewrites.recomputed, 1);
        program("0 1 | 2 3", 2, is_scalar);
    }
    program("0 1 | 2 3", 1, false);
    program("0 | 1 2 3", 1, true);
}

#[test]
fn a_recomputed_producers_input_is_stored_even_if_it_is_dropped_before_the_consumer() {
    expect("0 | 1r 2", |s, _, [x, y, ..], _| {
        let [t, out] = s.buffers(N);
        s.launch_as(faulting("f"), &[read(x), write(y.part(N - 1, N, -1))]);
        s.launch("g", &[read(y), write(t)]);
        s.release(y);
        s.launch("stencil", &[slice(t), write(out)]);
        s.release(t);
    });
}

#[test]
fn a_chain_is_recomputed_only_over_the_same_elements() {
    for (shift, expected) in [(0, "0r 1r 2"), (1, "0 | 1r 2")] {
        expect(expected, |s, [a, ..], [t, y, ..], _| {
            s.launch("f", &[write(if shift == 0 { a.part(0, N, 1) } else { a })]);
            s.launch("g", &[read(a.part(shift, N, 1)), write(t)]);
            s.launch("stencil", &[slice(t), write(y)]);
            s.release(a);
            s.release(t);
        });
    }
}

#[test]
fn a_recomputed_output_that_stays_live_is_stored_too() {
    expect("0 0r 1", |s, _, [x, t, y, _], _| {
        s.launch("f", &[read(x), write(t)]);
        s.launch("stencil", &[slice(t), write(y)]);
    });
}

#[test]
fn a_single_task_ends_a_reduction_only_if_it_needs_nothing_else_from_it() {
    type Task = fn(Array, Array, Array) -> Arg;
    let cases: [(Traits, Task, &str); 9] = [
        (named("t"), |_, total, _| read(total), "0 1 2e"),
        (named("t"), |_, total, _| Arg::Scalar(total), "0 1 2e"),
        (named("t"), |_, total, _| update(total), "0 1 2e"),
        (named("t"), |_, _, scale| update(scale), "0 1 2e"),
        (faulting("t"), |_, total, _| read(total), "0 1 2e"),
        (named("t"), |_, total, _| Arg::Slice(total, None), "0 1 | 2"),
        (named("t"), |_, total, _| read(total.cast(U32)), "0 1 | 2"),
        (named("t"), |x, _, _| read(x.part(0, 1, 1)), "0 1 | 2"),
        (named("t"), |x, _, _| Arg::Scalar(x.part(0, 1, 1)), "0 1 | 2"),
    ];
    for (traits, task, expected) in cases {
        expect(expected, |s, _, [x, ..], [total, scale, out, _]| {
            s.launch("f", &[update(x), Arg::Scalar(scale)]);
            s.launch("sum", &[read(x), Arg::Sum(total)]);
            s.launch_as(traits, &[write(out), task(x, total, scale)]);
        });
    }
    expect("0 | 1", |s, _, [x, ..], [scale, ..]| {
        s.launch("f", &[update(x), Arg::Scalar(scale)]);
        s.launch("t", &[update(scale)]);
    });
}

#[test]
fn a_reductions_result_is_not_read_in_its_own_kernel() {
    expect("0 | 1", |s, _, [x, ..], [total, ..]| {
        s.launch("sum", &[read(x), Arg::Sum(total)]);
        s.launch("scale", &[update(x), Arg::Scalar(total)]);
    });
}

#[test]
fn a_single_task_starts_a_kernel_only_if_every_thread_gets_the_same_from_it() {
    type Args = fn(Array, Array, Array) -> [Vec<Arg>; 2];
    let cases: [(Traits, Args, &str); 9] = [
        (named("t"), |_, a, b| [vec![read(a), write(b)], vec![Arg::Scalar(b)]], "0p 1"),
        (faulting("t"), |_, a, b| [vec![read(a), write(b)], vec![Arg::Scalar(b)]], "0 | 1"),
        (
            Traits { cost: 999, ..named("t") },
            |_, _, b| [vec![write(b)], vec![Arg::Scalar(b)]],
            "0 | 1",
        ),
        (named("t"), |_, _, b| [vec![update(b)], vec![Arg::Scalar(b)]], "0 | 1"),
        (named("t"), |_, _, b| [vec![write(b)], vec![Arg::Slice(b, None)]], "0 | 1"),
        (named("t"), |_, _, b| [vec![write(b)], vec![Arg::Scalar(b.cast(U32))]], "0 | 1"),
        (
            named("t"),
            |x, _, b| [vec![read(x.part(0, 1, 1)), write(b)], vec![Arg::Scalar(b)]],
            "0 | 1",
        ),
        (
            named("t"),
            |_, a, b| [vec![read(a), write(b)], vec![Arg::Scalar(b), Arg::Sum(a)]],
            "0 | 1",
        ),
        (named("t"), |x, _, _| [vec![write(x.part(0, 1, 1))], vec![]], "0 | 1"),
    ];
    for (traits, args, expected) in cases {
        expect(expected, |s, _, [x, ..], [a, b, ..]| {
            let [task, host] = args(x, a, b);
            s.launch_as(traits, &task);
            s.launch("f", &[host, vec![update(x)]].concat());
        });
    }
    // The kernel has a member that reads the scalar before the task replaces it.
    expect("0 2 | 1", |s, _, [x, ..], [a, ..]| {
        s.launch("f", &[update(x), Arg::Scalar(a)]);
        s.launch("t", &[write(a)]);
        s.launch("g", &[update(x)]);
    });
}

#[test]
fn launches_merge_only_if_they_are_independent_and_do_not_reduce() {
    let program = |expected, second: fn(usize, [Array; 4]) -> Arg| {
        expect(expected, |s, _, arrays, scalars| {
            for (index, array) in arrays.into_iter().enumerate() {
                let traits = Traits { shape: Shape::Groups, ..named("f") };
                s.launch_as(traits, &[update(array), second(index, scalars)]);
            }
        })
    };
    program("0 + 1 + 2 + 3", |_, scalars| Arg::Opaque(scalars[0], false));
    program("0 | 1 | 2 | 3", |_, scalars| Arg::Opaque(scalars[0], true));
    program("0 | 1 | 2 | 3", |index, scalars| Arg::Sum(scalars[index]));
}

#[test]
fn branches_keep_every_dependence_and_meet_at_a_barrier() {
    let mut s = Sketch::new();
    let arrays: [Array; 8] = s.buffers(N);
    let all = arrays.map(|array| Arg::Opaque(array, true));
    for work in [Work::Call, Work::Barrier, Work::Call] {
        (0..24).for_each(|index| s.submit(Work::Call, N, &[all[index % 8]]));
        s.submit(work, N, &all);
    }
    let plan = check(&s);
    assert_eq!(
        plan.rewrites.branched,
        3 * 21 + 2,
        "{:?}",
        plan.steps.iter().map(|s| s.branch).collect::<Vec<_>>()
    );
    assert_eq!((plan.steps[49].branch, plan.steps[49].after.len()), (0, 7));
}

#[test]
fn a_view_loads_early_only_if_no_running_step_writes_it() {
    let product = Traits { shape: Shape::Unchecked, loads_early: true, ..named("product") };
    let cases: [(Option<Traits>, Work, [bool; 3]); 4] = [
        (Some(Traits { loads_early: false, ..product }), Work::Call, [true, false, true]),
        (Some(product), Work::Call, [false, false, true]),
        (None, Work::Call, [false, false, true]),
        (None, Work::Barrier, [false, false, false]),
    ];
    for (traits, work, expected) in cases {
        let plan = expect("0 | 1 | 2 3", |s, [weights, ..], [x, y, z, _], _| {
            s.launch("f", &[update(x)]);
            let args = [Arg::Opaque(weights, false), Arg::Opaque(x, false), Arg::Opaque(y, true)];
            match traits {
                Some(traits) => s.launch_over(traits, N, &args),
                None => s.submit(work, N, &args),
            }
            s.launch("g", &[read(x), update(y)]);
            s.launch("g", &[read(y), update(z)]);
        });
        let Unit::Fused(kernel, _) = &plan.steps[2].units[0] else { unreachable!() };
        assert_eq!(Vec::from_iter(kernel.views.iter().map(|view| view.loads_early)), expected);
    }
}

#[test]
fn weights_load_early_only_once_their_writer_has_ended() {
    let product = Traits { shape: Shape::Unchecked, loads_early: true, ..named("product") };
    let plan = expect("0 | 1 | 2 | 3", |s, [new, old, ..], [x, ..], _| {
        s.launch_over(named("f"), N, &[Arg::Opaque(new, true), update(x)]);
        for weights in [old, new, new] {
            s.launch_over(product, N, &[Arg::Opaque(weights, false), Arg::Opaque(x, true)]);
        }
    });
    assert_eq!(
        Vec::from_iter(plan.steps.iter().map(|own| own.loads_early)),
        [false, true, false, true]
    );
}

#[test]
fn the_cpu_only_fuses_kernels_and_leaves_out_dead_commands() {
    let plan = expect("1 2 | 3 4 | 5 | 6", |s, _, [x, y, ..], [total, ..]| {
        s.target = CPU;
        let t = s.zeros(N, F32);
        s.launch("f", &[read(x), write(t)]);
        s.launch("g", &[update(t)]);
        s.launch("stencil", &[slice(t), write(y)]);
        s.launch("sum", &[read(y), Arg::Sum(total)]);
        s.launch("root", &[update(total)]);
        s.submit(Work::Copy, N, &[read(y), write(x)]);
        s.release(t);
    });
    assert!(matches!(plan.steps[3].units[0], Unit::Command(6)));
}
