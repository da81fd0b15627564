//! Ordinary programs get the plans that one would write by hand.

use std::collections::HashSet;

use super::sketch::{
    Arg, Array, F32, F64, Sketch, Traits, Work, named, read, slice, update, write,
};
use super::{check, outline};
use crate::batch::plan::{Plan, Unit};
use crate::fusion::{FusedKernel, NotFused, Role, Shape};

const N: usize = 4;

fn kernels(plan: &Plan) -> impl Iterator<Item = &FusedKernel> {
    plan.steps.iter().flat_map(|step| &step.units).filter_map(|unit| match unit {
        Unit::Command(_) => None,
        Unit::Fused(kernel, _) => Some(kernel),
    })
}

fn distinct_kernels(plan: &Plan) -> usize {
    kernels(plan).collect::<HashSet<_>>().len()
}

fn stores(plan: &Plan) -> usize {
    kernels(plan).flat_map(|kernel| &kernel.views).filter(|view| view.is_stored).count()
}

/// RK4 with a flux kernel, a stencil and an update for each field.
fn shallow_water(steps: usize, has_temporaries: bool, is_wide: bool) -> Sketch {
    let mut s = Sketch::new();
    s.is_wide = is_wide;
    let fields = |s: &mut Sketch| [(); 3].map(|()| s.buffer(N, F64));
    let (u, kept) = (fields(&mut s), [(); 6].map(|()| fields(&mut s)));
    let (top, dt) = (s.buffer(1, F64), s.buffer(1, F64));
    let get = |s: &mut Sketch, index: usize| match has_temporaries {
        true => [(); 3].map(|()| s.zeros(N, F64)),
        false => kept[index],
    };
    let give_back = |s: &mut Sketch, arrays: [Array; 3]| {
        arrays.into_iter().filter(|_| has_temporaries).for_each(|array| s.release(array));
    };
    for _ in 0..steps {
        let speed = Traits { shape: Shape::Groups, can_fault: true, ..named("top") };
        s.launch_over(speed, 2, &[slice(u[0]), slice(u[1]), slice(u[2]), Arg::Opaque(top, true)]);
        s.launch("pick", &[update(top), write(dt)]);
        let mut ks: Vec<[Array; 3]> = Vec::new();
        for stage in 0..4 {
            let y = if stage == 0 { u } else { get(&mut s, 4) };
            for v in (0..3).filter(|_| stage > 0) {
                let k = ks[stage - 1][v];
                s.launch("stage", &[Arg::Value, Arg::Scalar(dt), read(u[v]), read(k), write(y[v])]);
            }
            let (flux, k) = (get(&mut s, 5), get(&mut s, stage));
            s.launch_as(
                Traits { cost: 20, ..named("flux") },
                &[y.map(read), flux.map(write)].concat(),
            );
            let (fields, fluxes) =
                (y.map(|own| Arg::Slice(own, Some(7))), flux.map(|own| Arg::Slice(own, Some(4))));
            let stencil = Traits { cost: 150, can_fault: true, ..named("stencil") };
            s.launch_as(stencil, &[fields, fluxes, k.map(write)].concat());
            ks.push(k);
            give_back(&mut s, flux);
            if stage > 0 {
                give_back(&mut s, y);
            }
        }
        for v in 0..3 {
            let terms = ks.iter().map(|k| read(k[v]));
            s.launch("combine", &Vec::from_iter(terms.chain([Arg::Scalar(dt), update(u[v])])));
        }
        ks.into_iter().for_each(|k| give_back(&mut s, k));
    }
    s
}

#[test]
fn shallow_water_takes_six_kernels_a_step() {
    for (has_temporaries, is_wide) in [(false, false), (false, true), (true, false), (true, true)] {
        let plan = check(&shallow_water(5, has_temporaries, is_wide));
        assert_eq!(plan.steps.len(), 6 * 5, "{}", outline(&plan));
        // Three slopes, two stages and the fields. At the end, a workspace has the rest too.
        assert_eq!(stores(&plan), 18 * 5 + if has_temporaries { 0 } else { 6 });
        assert!(distinct_kernels(&plan) <= 6, "{} kernels", distinct_kernels(&plan));
        assert_eq!(plan.rewrites.branched, 0);
    }
}

fn chain(commands: usize, period: usize) -> Sketch {
    let mut s = Sketch::new();
    let arrays: [Array; 2] = s.buffers(N);
    for index in 0..commands {
        let name = ["a", "b", "c", "d", "e", "f", "g"][index % period];
        s.launch(
            name,
            &[Arg::Value, Arg::Value, read(arrays[index % 2]), update(arrays[1 - index % 2])],
        );
    }
    s
}

#[test]
fn a_chain_of_200_is_one_step() {
    let plan = check(&chain(200, 3));
    assert_eq!((plan.steps.len(), plan.rewrites.fused, stores(&plan)), (1, 199, 2));
}

#[test]
fn a_long_chain_is_cut_at_the_same_place_in_each_period() {
    for period in [1, 3, 5, 7] {
        let plan = check(&chain(1024, period));
        assert!((4..=5).contains(&plan.steps.len()), "{} steps", plan.steps.len());
        assert!(distinct_kernels(&plan) <= 2, "{} kernels", distinct_kernels(&plan));
        assert!(plan.boundaries.iter().all(|&(_, cause)| cause == NotFused::TooLarge));
    }
}

#[test]
fn a_step_is_cut_before_it_has_too_many_parameters_registers_or_instructions() {
    let steps = |cost, values, is_kept: bool| {
        let mut s = Sketch::new();
        s.is_wide = true;
        let [mut x] = s.buffers(N);
        for _ in 0..64 {
            let y = s.zeros(N, F32);
            let args = [vec![read(x), write(y)], vec![Arg::Value; values]].concat();
            s.launch_as(Traits { cost, ..named("f") }, &args);
            if !is_kept {
                s.release(x);
            }
            x = y;
        }
        check(&s).steps.len()
    };
    assert_eq!(
        [steps(3, 1, false), steps(3, 20, false), steps(3, 1, true), steps(200, 1, false)],
        [1, 2, 2, 2]
    );
}

#[test]
fn an_optimiser_is_one_launch_of_one_unit_for_each_tensor() {
    for has_temporary in [false, true] {
        let mut s = Sketch::new();
        for len in [4, 3, 4, 2, 4, 4, 3, 4] {
            let [weight, gradient, m, v] = s.buffers(len);
            s.launch("first", &[Arg::Value, read(gradient), update(m)]);
            s.launch("second", &[Arg::Value, read(gradient), update(v)]);
            let step = if has_temporary { s.zeros(len, F32) } else { s.buffer(len, F32) };
            s.launch("ratio", &[read(m), read(v), write(step)]);
            s.launch("apply", &[Arg::Value, read(step), update(weight)]);
            if has_temporary {
                s.release(step);
            }
        }
        let plan = check(&s);
        assert_eq!((plan.steps.len(), plan.steps[0].units.len()), (1, 8), "{}", outline(&plan));
    }
}

/// A pointwise kernel of the given cost, two blurs of so many taps, and another pointwise kernel.
fn image_pipeline(cost: u32, taps: u32) -> Sketch {
    let mut s = Sketch::new();
    s.is_wide = true;
    let [image, a, b, c, out] = s.buffers(N);
    s.launch_as(Traits { cost, ..named("gain") }, &[read(image), write(a)]);
    let blur = Traits { can_fault: true, cost: 6 * taps, ..named("blur") };
    s.launch_as(blur, &[Arg::Slice(a, Some(taps)), write(b)]);
    s.launch_as(blur, &[Arg::Slice(b, Some(taps)), write(c)]);
    s.launch("sharpen", &[read(image), read(c), write(out)]);
    [a, b, c].into_iter().for_each(|array| s.release(array));
    s
}

#[test]
fn an_image_pipeline_is_two_kernels() {
    let plan = check(&image_pipeline(5, 7));
    assert_eq!((&*outline(&plan), stores(&plan)), ("0r 1 | 2 3", 2));
}

#[test]
fn an_expensive_producer_is_not_recomputed_many_times() {
    assert_eq!(outline(&check(&image_pipeline(50, 25))), "0 | 1 | 2 3");
    assert_eq!(outline(&check(&image_pipeline(1, 1024))), "0 | 1 | 2 3");
}

#[test]
fn a_producer_is_not_recomputed_from_more_than_it_writes() {
    let mut s = Sketch::new();
    s.is_wide = true;
    let [x, a, b, c, t, out] = s.buffers(N);
    s.launch("gradient", &[slice(x), write(a), write(b), write(c)]);
    s.launch("norm", &[read(a), read(b), read(c), write(t)]);
    s.launch("blur", &[slice(t), write(out)]);
    [a, b, c, t].into_iter().for_each(|array| s.release(array));
    assert_eq!(outline(&check(&s)), "0 1 | 2");
}

#[test]
fn conjugate_gradients_take_three_kernels_an_iteration() {
    let mut s = Sketch::new();
    let ([x, r, p, ap, matrix], [rr, new, pap, alpha, beta]) = (s.buffers(N), s.buffers(1));
    for _ in 0..6 {
        let product = Traits { can_fault: true, may_spin: true, cost: 100, ..named("spmv") };
        s.launch_as(product, &[slice(matrix), Arg::Slice(p, Some(1024)), update(ap)]);
        s.launch("dot", &[read(p), read(ap), Arg::Sum(pap)]);
        s.launch("divide", &[read(rr), read(pap), write(alpha)]);
        s.launch("axpy", &[Arg::Scalar(alpha), read(p), update(x)]);
        s.launch("axmy", &[Arg::Scalar(alpha), read(ap), update(r)]);
        s.launch("dot", &[read(r), read(r), Arg::Sum(new)]);
        s.launch("divide", &[read(new), read(rr), write(beta)]);
        s.submit(Work::Copy, 1, &[read(new), write(rr)]);
        s.launch("xpay", &[Arg::Scalar(beta), read(r), update(p)]);
    }
    let plan = check(&s);
    assert_eq!(plan.steps.len(), 3 * 6, "{}", outline(&plan));
    assert!(distinct_kernels(&plan) <= 6, "{} kernels", distinct_kernels(&plan));
    let folded =
        kernels(&plan).flat_map(|own| &own.members).filter(|own| own.role == Role::Epilogue);
    assert_eq!(folded.count(), 3 * 6);
}

#[test]
fn monte_carlo_is_one_kernel_that_stores_only_its_result() {
    let mut s = Sketch::new();
    s.is_wide = true;
    let (draws, payoffs, total) = (s.zeros(N, F32), s.zeros(N, F32), s.zeros(1, F32));
    s.launch_as(Traits { cost: 100, ..named("draw") }, &[Arg::Value, write(draws)]);
    let payoff = Traits { cost: 20_000, may_spin: true, ..named("payoff") };
    s.launch_as(payoff, &[read(draws), update(payoffs)]);
    s.launch("sum", &[read(payoffs), Arg::Sum(total)]);
    s.release(draws);
    s.release(payoffs);
    let plan = check(&s);
    assert_eq!((&*outline(&plan), stores(&plan)), ("1 3 4 5", 0));
}

#[test]
fn unrelated_kernels_share_a_launch_only_if_they_are_light() {
    for (cost, expected) in [(3, "0 1"), (1000, "0 | 1")] {
        let mut s = Sketch::new();
        s.is_wide = true;
        let [x, y] = s.buffers(N);
        s.launch_as(Traits { cost, ..named("f") }, &[update(x)]);
        s.launch_as(Traits { cost, ..named("g") }, &[update(y)]);
        assert_eq!(outline(&check(&s)), expected);
    }
}

#[test]
fn independent_chains_of_calls_each_keep_to_a_branch() {
    let mut s = Sketch::new();
    let arrays: [Array; 4] = s.buffers(N);
    for index in 0..40 {
        s.submit(Work::Call, N, &[Arg::Opaque(arrays[index % 4], true)]);
    }
    let plan = check(&s);
    for (index, step) in plan.steps.iter().enumerate() {
        assert_eq!((usize::from(step.branch), step.after.len()), (index % 4, 0));
    }
}

#[test]
fn wide_kernels_are_not_branched_nor_parted_from_their_consumers() {
    for (is_wide, has_consumers, steps) in [(false, true, 2), (true, true, 40), (true, false, 1)] {
        let mut s = Sketch::new();
        s.is_wide = is_wide;
        for len in 2..22 {
            let [x, y] = s.buffers(len);
            s.launch("f", &[update(x)]);
            if has_consumers {
                s.launch("stencil", &[slice(x), write(y)]);
            }
        }
        let plan = check(&s);
        assert_eq!((plan.steps.len(), plan.rewrites.branched), (steps, 0));
    }
}

#[test]
fn updates_merge_although_their_gradients_come_one_after_another() {
    let mut s = Sketch::new();
    let [activations] = s.buffers(N);
    let tensors = [2, 3, 4, 5].map(|len| s.buffers(len));
    for [gradient, _] in tensors {
        s.submit(Work::Call, N, &[Arg::Opaque(activations, true), Arg::Opaque(gradient, true)]);
    }
    for [gradient, weight] in tensors {
        s.launch("descend", &[read(gradient), update(weight)]);
    }
    assert_eq!(outline(&check(&s)), "0 | 1 | 2 | 3 | 4 + 5 + 6 + 7");
}

#[test]
fn clearing_a_counter_takes_no_launch_of_its_own() {
    let mut s = Sketch::new();
    let [x] = s.buffers(N);
    s.launch("step", &[update(x)]);
    let count = s.zeros(1, F32);
    let traits = Traits { shape: Shape::Groups, ..named("count") };
    s.launch_over(traits, 2, &[slice(x), Arg::Opaque(count, true)]);
    assert_eq!(outline(&check(&s)), "0 1p | 2");
}
