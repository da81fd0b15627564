//! Folding.

use super::*;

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
fn a_single_task_that_reduces_or_recomputes_is_not_folded() {
    expect("0 | 1", |s, _, [x, ..], [total, out, ..]| {
        s.launch("sum", &[read(x), Arg::Sum(total)]);
        s.launch("t", &[read(total), Arg::Sum(out)]);
    });
    expect("1 | 0r 2", |s, [t, ..], [x, ..], [total, out, ..]| {
        s.launch("f", &[write(t)]);
        s.launch("sum", &[read(x), Arg::Sum(total)]);
        s.launch("t", &[read(total), slice(t), write(out)]);
        s.release(t);
    });
}

#[test]
fn an_epilogue_does_not_read_what_work_items_store_through_cells() {
    expect("0 | 1", |s, _, [x, ..], [total, count, out, _]| {
        s.launch("sum", &[read(x), Arg::Sum(total), Arg::Opaque(count, true)]);
        s.launch("t", &[read(total), read(count), write(out)]);
    });
}

#[test]
fn epilogues_hand_on_only_the_same_element() {
    for (element, expected) in [(F32, "0 1e 2e"), (F64, "0 1e | 2")] {
        expect(expected, |s, _, [x, y, ..], [total, out, ..]| {
            s.launch("sum", &[read(x), Arg::Sum(total)]);
            s.launch("t", &[read(total), write(y.cast(element).part(0, 1, 1))]);
            s.launch("u", &[read(y.part(0, 1, 1)), write(out)]);
        });
    }
}

#[test]
fn a_prologue_has_no_cells_and_starts_only_a_plain_range_that_takes_it_as_a_scalar() {
    expect("0 | 1", |s, _, [x, ..], [a, b, ..]| {
        s.launch("t", &[write(a), Arg::Opaque(b, false)]);
        s.launch("f", &[update(x), Arg::Scalar(a)]);
    });
    expect("0 | 1", |s, _, [x, ..], [a, ..]| {
        s.launch("t", &[write(a)]);
        s.launch_as(Traits { shape: Shape::Groups, ..named("f") }, &[update(x), Arg::Scalar(a)]);
    });
    expect("0 | 1", |s, _, [x, ..], [a, ..]| {
        s.launch("t", &[write(a)]);
        s.launch("f", &[update(x), read(Array { stride: 0, len: N, ..a })]);
    });
}

#[test]
fn an_epilogue_may_write_a_prologues_input_but_not_its_output() {
    for (is_input, expected) in [(true, "0p 1 2e"), (false, "0 | 1 2e")] {
        expect(expected, |s, _, [x, ..], [a, b, total, _]| {
            s.launch("t", &[read(a), write(b)]);
            s.launch("sum", &[read(x), Arg::Scalar(b), Arg::Sum(total)]);
            s.launch("u", &[read(total), update(if is_input { a } else { b })]);
        });
    }
}
