//! Fusing, and dropping stores.

use super::*;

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
fn the_cpu_only_fuses_and_leaves_out_dead_commands() {
    let plan = expect("1 2 | 3 4 6 | 5", |s, _, [x, y, ..], [total, ..]| {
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
    assert!(matches!(plan.steps[2].units[0], Unit::Command(5)));
}

#[test]
fn a_barrier_may_read_what_is_overwritten_after_it() {
    expect("0 | 1 | 2", |s, _, [x, y, ..], _| {
        s.launch("f", &[write(x)]);
        s.submit(Work::Barrier, N, &[Arg::Opaque(x, false), Arg::Opaque(y, true)]);
        s.launch("g", &[write(x)]);
    });
}

/// It may fail, and that must be reported.
#[test]
fn a_call_runs_even_if_nothing_reads_what_it_writes() {
    expect("0", |s, _, [x, ..], _| {
        s.submit(Work::Call, N, &[Arg::Opaque(x, true)]);
        s.release(x);
    });
}
