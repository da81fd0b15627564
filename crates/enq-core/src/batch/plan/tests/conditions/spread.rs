//! Merging, branching and loading early.

use super::*;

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
fn only_launches_of_one_kernel_merge() {
    expect("0 + 1 + 3 | 2", |s, _, arrays, _| {
        for (name, array) in ["f", "f", "g", "f"].into_iter().zip(arrays) {
            s.launch_as(Traits { shape: Shape::Groups, ..named(name) }, &[update(array)]);
        }
    });
}

#[test]
fn fused_kernels_with_several_axes_merge_only_over_one_range() {
    let mut s = Sketch::new();
    for len in [4, 4, 6, 4] {
        let [x] = s.buffers(len);
        s.launch("f", &[update(x)]);
        s.launch("g", &[update(x)]);
    }
    let mut program = s.lower();
    assert_eq!(outline(&plan(&program)), "0 1 + 2 3 + 4 5 + 6 7");
    for command in &mut program.commands {
        let Kind::Kernel(_, domain) = &mut command.kind else { unreachable!() };
        domain.axes = 2;
    }
    assert_eq!(outline(&plan(&program)), "0 1 + 2 3 + 6 7 | 4 5");
}

#[test]
fn what_another_branch_writes_is_not_loaded_early() {
    let mut s = Sketch::new();
    let (arrays, [sum]): ([Array; 4], _) = (s.buffers(N), s.buffers(N));
    (0..24).for_each(|index| s.submit(Work::Call, N, &[Arg::Opaque(arrays[index % 4], true)]));
    arrays.into_iter().for_each(|array| s.launch("add", &[read(array), update(sum)]));
    let plan = check(&s);
    let Step { units, after, .. } = &plan.steps[24];
    let Unit::Fused(kernel, _) = &units[0] else { unreachable!() };
    assert_eq!((after.len(), kernel.views.iter().filter(|view| view.loads_early).count()), (3, 1));
}
