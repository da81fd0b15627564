//! Each kernel's name says what must be found out about it.

use enq_core::fusion::{KernelRef, Parameter, Shape, Stores};

use crate::Kernel;
use crate::prelude::*;

fn facts(kernel: Kernel) -> KernelRef {
    kernel.facts(&enq_cpu::device().unwrap()).unwrap().clone()
}

/// Defines a kernel with these parameters for each body, and gives the facts of all.
macro_rules! kernels {
    ($params:tt $($name:ident $body:block)*) => {{
        $(#[kernel] fn $name $params $body)*
        [$(facts($name::kernel())),*]
    }};
}

#[derive(Clone, Copy, KernelType, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Point {
    id: u32,
    at: [u32; 2],
}

const ORIGIN: Point = Point { id: 0, at: [0; 2] };

#[device_fn]
fn set(to: &mut u32, value: u32) {
    *to = value;
}

#[device_fn]
fn set_unless_zero(to: &mut u32, value: u32) {
    if value == 0 {
        return;
    }
    *to = value;
}

#[device_fn]
fn first(list: &[u32]) -> u32 {
    list[0]
}

fn stores(facts: &KernelRef) -> (&'static str, Stores) {
    let Some(Parameter::Own(_, stores)) = facts.parameters.last() else { panic!("{facts:?}") };
    (facts.name, *stores)
}

#[test]
fn an_element_that_every_path_stores_first_is_overwritten() {
    let all = kernels! { (n: u32, p: &mut Point)
        whole_and_then_read { *p = ORIGIN; p.id += n; }
        on_both_branches { if n > 0 { *p = ORIGIN; return; } *p = Point { id: n, at: [n; 2] }; }
        field_by_field { p.id = n; p.at[0] = p.id; p.at[1] = p.at[0]; }
        through_callees { set(&mut p.id, n); set(&mut p.at[0], n); set(&mut p.at[1], n); }
        through_a_closure { let mut put = |id| *p = Point { id, at: [0; 2] }; put(n); }
        through_variables { let id = &mut p.id; let at = &mut p.at; *id = n; *at = [n; 2]; }
        after_a_loop { let mut sum = 0; for i in 0..n { sum += i; } *p = Point { id: sum, at: [0; 2] }; }
    };
    all.iter().for_each(|own| assert_eq!(stores(own), (own.name, Stores::Always)));
}

#[test]
fn an_element_that_may_be_read_or_left_is_not_overwritten() {
    let all = kernels! { (n: u32, p: &mut Point)
        read_first { let id = p.id; *p = Point { id, at: [n; 2] }; }
        on_one_branch { if n > 0 { *p = ORIGIN; } }
        after_a_return { if n > 0 { return; } *p = ORIGIN; }
        all_but_one_field { p.id = n; p.at[1] = n; }
        with_a_field_read_early { p.id = n; p.at[0] = p.at[1]; p.at[1] = n; }
        at_a_varying_index { p.id = n; p.at[0] = n; p.at[n] = n; }
        read_at_a_varying_index { p.at[0] = n; p.id = p.at[n]; p.at[1] = n; }
        read_as_a_slice { p.id = first(&p.at); p.at = [n; 2]; }
        by_a_callee_that_may_return { p.at = [0; 2]; set_unless_zero(&mut p.id, n); }
        by_a_closure_that_may_not_run { let mut put = || *p = ORIGIN; if n > 0 { put(); } }
        read_by_a_closure { let get = || p.id; let id = get(); *p = Point { id, at: [n; 2] }; }
        in_a_loop_that_may_not_run { for _ in 0..n { *p = ORIGIN; } }
        after_a_return_from_a_loop { for i in 0..n { if i == 7 { return; } } *p = ORIGIN; }
        after_a_loop_that_a_fault_stops { let mut i = n; while i > 1 { i /= 2; } *p = ORIGIN; }
        through_a_chosen_reference { let mut other = ORIGIN; let to = if n > 0 { p } else { &mut other }; *to = ORIGIN; }
        through_a_replaced_reference { let mut other = ORIGIN; let mut to = p; if n > 0 { to = &mut other; } *to = ORIGIN; }
    };
    all.iter().for_each(|own| assert_eq!(stores(own), (own.name, Stores::Maybe)));
}

#[test]
fn a_kernel_can_fault_unless_each_check_is_certain_to_pass() {
    let never = kernels! { (n: i32, y: &mut i32)
        constant_index { let list = [n, 2, 3]; *y = list[0] + list[2]; }
        constant_divisor { const SIZE: usize = 4; *y = n / 3 + n % SIZE as i32 + n.rem_euclid(-2); }
        float_divisor { *y = (1.0 / n as f32) as i32; }
        constant_step { for i in (0..n).step_by(2) { *y += i; } }
    };
    never.iter().for_each(|own| assert!(!own.can_fault, "{own:?}"));
    let maybe = kernels! { (n: i32, y: &mut i32)
        varying_index { *y = [1, 2, 3][n]; }
        negative_index { let (list, at) = ([n; 300], -1_i8); *y = list[at]; }
        varying_divisor { *y %= n; }
        changed_divisor { let mut by = 2; if n > 0 { by = 0; } *y /= by; }
        divisor_that_wraps_to_zero { let by = 256_u32; *y = (n as u8 / by as u8) as i32; }
        divisor_of_a_lane { *y = (Vec2::splat(4) / Vec2::new(1, n)).sum(); }
        varying_step { for i in (0..9).step_by(n as usize) { *y += i; } }
        in_a_callee { *y = first(&[1, 2][..n as usize]) as i32; }
    };
    maybe.iter().for_each(|own| assert!(own.can_fault, "{own:?}"));
}

#[kernel]
fn of_every_kind(
    _g: Group,
    _scalar: u32,
    _own: &u32,
    _slice: &[i32],
    _optional: Option<&mut u32>,
    _cells: Cells<u32>,
    _local: Local<u32>,
    _parts: (NdSlice<u32, 2>, [&[u8]; 2], u16),
) {
}

#[test]
fn parameters_list_what_a_launch_passes_and_equal_types_have_equal_ids() {
    let facts = facts(of_every_kind::kernel());
    let [
        Parameter::Position,
        Parameter::Scalar(scalar),
        Parameter::Own(own, Stores::Never),
        Parameter::Slice { element, .. },
        others @ ..,
    ] = &facts.parameters[..]
    else {
        panic!("{:?}", facts.parameters)
    };
    assert_eq!((facts.shape, scalar), (Shape::Groups, own));
    assert!(element.bytes == own.bytes && element.id != own.id);
    let sizes: [&[u32]; 4] = [&[8, 24, 24], &[8, 8], &[4, 4], &[8, 16, 16, 8, 8, 8, 8, 8, 2]];
    assert_eq!(others, sizes.map(|sizes| Parameter::Other(sizes.into())));
}

#[test]
fn reads_are_counted_through_calls_and_loops_with_constant_ends() {
    let all = kernels! { (x: &[u32], other: &[u32], y: &mut u32)
        none { *y = other[0] + x.len() as u32; }
        one_through_a_shared_callee { *y = first(x) + first(other); }
        two_through_a_part { let part = &x[1..]; *y = part[0] + part[1] + other[0]; }
        nine { for i in 0..3 { for j in -1..=1 { *y += x[i + j] + other[0]; } } }
        three_backwards { for i in (0..6).rev().step_by(2) { *y += x[i] + other[0]; } }
        four_in_a_search { for i in 0..4 { if x[i] == other[0] { break; } *y += 1; } }
        many { for i in 0..other[0] { *y += x[i]; } }
        borrowed { let element = &x[0]; *y = *element + other[0]; }
    };
    let reads = all.map(|facts| match facts.parameters[0] {
        Parameter::Slice { reads, .. } => reads,
        _ => panic!("{facts:?}"),
    });
    assert_eq!(reads[..7], [0, 1, 2, 9, 3, 4, 1024].map(Some));
    assert_eq!(reads[7], None);
}

#[test]
fn a_loop_costs_by_its_length_and_much_if_that_is_unknown() {
    let [once, four, hundred, unknown] = kernels! { (count: u32, y: &mut u32)
        once { *y = *y * 3 + count; }
        four { for _ in 0..4 { *y = *y * 3 + count; } }
        hundred { for _ in 0..100 { *y = *y * 3 + count; } }
        unknown { for _ in 0..count { *y = *y * 3 + count; } }
    }
    .map(|facts| facts.cost);
    assert!(once < 8 && (4 * once..64).contains(&four), "{once} {four}");
    assert!(hundred >= 100 * once && unknown >= 1000 * once, "{hundred} {unknown}");
}
