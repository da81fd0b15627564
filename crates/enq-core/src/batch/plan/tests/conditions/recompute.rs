//! Recomputing.

use super::*;

#[test]
fn a_producer_is_recomputed_only_if_it_is_pure() {
    type Input = fn(Array) -> Arg;
    let cases: [(Traits, Input, &str); 6] = [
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
fn a_fill_is_recomputed_only_as_elements_of_its_size() {
    for (element, expected) in [(U32, "0r 1"), (F64, "0 | 1")] {
        expect(expected, |s, _, [y, ..], _| {
            let t = s.zeros(N, F32);
            s.launch("stencil", &[slice(t.cast(element)), write(y)]);
            s.release(t);
        });
    }
}

#[test]
fn an_update_in_place_is_recomputed_only_with_the_command_before_it() {
    for (cost, expected) in [(3, "0r 1r 2"), (10_000, "0 1 | 2")] {
        expect(expected, |s, _, [t, u, y, _], _| {
            s.launch_as(Traits { cost, ..named("f") }, &[write(t)]);
            s.launch("g", &[update(t), write(u)]);
            s.launch("stencil", &[slice(t), slice(u), write(y)]);
            s.release(t);
            s.release(u);
        });
    }
}
