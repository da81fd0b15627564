//! Methods of a program's own types mean what they do in Rust, whatever their names are.

use enq_kernel::Kernel;
use enq_kernel::prelude::*;

use super::faults::{BAD_INDEX, faulted};
use super::table::{compare, nothing_in};
use crate::Target;
use crate::check::{Checked, ensure, holds};

cases![
    methods_resolve_and_borrow_as_in_rust,
    a_method_can_have_barriers,
    a_struct_of_slices_has_methods_in_a_split_kernel,
    a_method_with_a_built_in_name_runs_where_it_is_written,
    a_method_can_keep_a_reference_across_a_barrier,
    references_are_coerced_for_methods_and_closures,
    a_deref_of_the_programs_is_refused,
    a_fault_in_a_method_or_in_its_receiver_is_reported,
];

pub(super) fn kernels() -> Vec<Kernel> {
    vec![
        samples::kernel(),
        totals::kernel(),
        product::kernel(),
        overwrite::kernel(),
        keep::kernel(),
        coerce::kernel(),
        overflow::kernel(),
    ]
}

/// The same items with the attribute `$mark`, which is `device_fn` or one that does nothing.
macro_rules! items {
    ($module:ident, $mark:meta) => {
        #[allow(clippy::all, reason = "odd code is the point")]
        mod $module {
            use enq_kernel::prelude::*;

            /// It has the name of a type of the language, and methods with the names of that one's.
            #[derive(Clone, Copy, KernelType)]
            #[repr(C)]
            pub(super) struct Vec2 {
                x: u32,
                y: u32,
            }

            #[$mark]
            impl Vec2 {
                fn new(x: u32, y: u32) -> Vec2 {
                    Vec2 { x, y: y + 1 }
                }
                fn splat(x: u32) -> Self {
                    Self::new(x, x * 2)
                }
                fn dot(&self, other: &Self) -> u32 {
                    self.x * other.x + self.y * other.y + 1
                }
                fn min(self, other: Self) -> Self {
                    Self { x: self.x.min(other.x), y: self.y.max(other.y) }
                }
                fn max(&self) -> u32 {
                    self.x.max(self.y)
                }
                fn scale(&mut self, by: u32) {
                    self.x *= by;
                    self.y += by;
                }
                fn shifted(mut self, by: u32) -> Self {
                    self.x += by;
                    self
                }
                fn bump(&mut self) -> u32 {
                    self.y += 1;
                    self.y
                }
                fn code(self) -> u32 {
                    self.x * 1000 + self.y
                }
            }

            #[derive(Clone, Copy, KernelType)]
            #[repr(C)]
            pub(super) struct Stack<T, const N: usize> {
                items: [T; N],
                len: u32,
            }

            impl<T: KernelType, const N: usize> Stack<T, N> {
                #[$mark]
                pub(super) fn filled(value: T) -> Self {
                    Self { items: [value; N], len: 0 }
                }
                #[$mark]
                pub(super) fn push(&mut self, value: T) {
                    self.items[self.len as usize] = value;
                    self.len += 1;
                }
                #[$mark]
                pub(super) fn len(&self) -> u32 {
                    self.len * 10 + self.items.len() as u32
                }
                #[$mark]
                fn fold<A: KernelType>(&self, mut all: A, f: impl Fn(A, &T) -> A) -> A {
                    for i in 0..self.len as usize {
                        all = f(all, &self.items[i]);
                    }
                    all
                }
            }

            #[$mark]
            impl<const N: usize> Stack<Vec2, N> {
                fn bump_top(&mut self) -> u32 {
                    self.items[self.len as usize - 1].bump() + self.items[0].code() + self.len()
                }
            }

            #[derive(Clone, Copy, KernelType)]
            #[repr(u8)]
            enum Side {
                Left,
                Right,
            }

            #[$mark]
            trait Measure: KernelType {
                fn unit() -> u32;
                fn measure(&self) -> u32;
                fn grow(&mut self);
                fn doubled(&self) -> u32 {
                    self.measure() * 2 + Self::unit()
                }
            }

            #[$mark]
            impl Measure for Vec2 {
                fn unit() -> u32 {
                    5
                }
                fn measure(&self) -> u32 {
                    self.x + self.y
                }
                fn grow(&mut self) {
                    self.x += 3;
                }
            }

            #[$mark]
            impl Measure for Side {
                fn unit() -> u32 {
                    7
                }
                fn measure(&self) -> u32 {
                    *self as u32 + 1
                }
                fn grow(&mut self) {
                    *self = Self::Right;
                }
                fn doubled(&self) -> u32 {
                    100 + self.measure()
                }
            }

            #[$mark]
            fn grown<T: Measure>(mut value: T) -> u32 {
                value.grow();
                value.doubled() + T::unit()
            }

            #[$mark]
            pub(super) fn samples(a: u32, b: u32) -> [u32; 9] {
                let (mut p, q) = (Vec2::new(a, b), Vec2::splat(b));
                let by_name = p.dot(&q) + p.min(q).code() + q.max() + Vec2::min(q, p).dot(&p);
                p.scale(b);
                Vec2::scale(&mut p, 2);
                let by_value = p.shifted(1).shifted(a).code() + p.code();
                let alias = &mut p;
                alias.scale(3);
                let through = alias.bump() + alias.dot(&q) + (&&q).code() + Vec2::bump(alias);

                let mut stack = Stack::<Vec2, 3>::filled(q);
                stack.push(p);
                stack.push(Vec2::new(stack.len(), 0));
                let top = stack.bump_top() + stack.items[a as usize % 3].bump();
                let folded = stack.fold(0, |all, item| all * 7 + item.max() + item.x.min(b));
                let mut step = || p.bump();
                let stepped = step() + step() + p.y;

                p.grow();
                let traits = grown(p) + grown(Side::Left) * 1000 + Side::Left.doubled();
                let paths = <Vec2 as Measure>::unit() + Measure::measure(&q) + <Side>::unit();
                [by_name, by_value, through, top, folded, stepped, traits, paths, p.code()]
            }
        }
    };
}

items!(marked, device_fn);
items!(plain, allow(dead_code));

#[kernel]
fn samples(_g: Group, x: &[u32; 2], y: &mut [u64; 9]) {
    let all = marked::samples(x[0], x[1]);
    for i in 0..all.len() {
        y[i] = all[i] as u64;
    }
}

fn methods_resolve_and_borrow_as_in_rust(target: &Target) -> Checked {
    let rows =
        ["by name", "by value", "through", "top", "folded", "stepped", "traits", "paths", "last"];
    let (q, mut report) = (target.queue()?, String::new());
    let inputs: Vec<_> = (0..256).map(|both| [both / 16, both % 16]).collect();
    let (x, mut y) = (q.upload(&inputs)?, q.zeros(inputs.len())?);
    q.launch(super::over(inputs.len()), samples(&x, &mut y))?;
    let expected = |[a, b]: [u32; 2]| plain::samples(a, b).map(u64::from);
    compare(
        &rows.map(|row| (row, false)),
        &inputs,
        &q.download(&y)?.wait()?,
        expected,
        &mut report,
    );

    let mut on_host = marked::Stack::<u8, 4>::filled(0);
    on_host.push(1);
    ensure!(on_host.len() == 14);
    nothing_in(&report)
}

#[derive(Clone, Copy, KernelType)]
#[repr(C)]
struct Tally(u32);

#[device_fn]
impl Tally {
    fn gather(&mut self, g: Group, factor: u32) {
        self.0 = g.reduce(self.0, Sum) * factor + g.local_id(0) as u32;
    }
}

#[kernel]
fn totals(g: Group, y: &mut u32) {
    let mut tally = Tally(*y);
    tally.gather(g, 10);
    *y = tally.0;
}

fn a_method_can_have_barriers(target: &Target) -> Checked {
    let q = target.queue()?;
    let mut y = q.upload(&[1, 2, 3, 4])?;
    q.launch(NdRange::new(4, 2), totals(&mut y))?;
    holds(&q, &y, &[30, 31, 70, 71])
}

#[derive(Clone, Copy, KernelParam)]
struct Sparse<'a, T: Number> {
    starts: &'a [u32],
    columns: &'a [u32],
    values: &'a [T],
}

#[device_fn]
impl<T: Number> Sparse<'_, T> {
    fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    fn row(&self, i: usize, mut visit: impl FnMut(u32, T)) {
        for k in self.starts[i]..self.starts[i + 1] {
            visit(self.columns[k], self.values[k]);
        }
    }

    fn dot(&self, i: usize, x: impl Readable<T>) -> T {
        let mut sum = T::ZERO;
        self.row(i, |column, value| sum += value * x[column]);
        sum
    }
}

#[kernel]
fn product(g: Group, a: Sparse<'_, i32>, factor: i32, x: &[i32], y: &mut i32) {
    let (tile, own) = (g.local::<i32, 3>(), g.local_id(0));
    let scaled = |i: usize| x[i] * factor;
    tile[own] = scaled(own);
    g.barrier();
    *y = if own < a.rows() { a.dot(own, tile) } else { scaled(0) };
}

fn a_struct_of_slices_has_methods_in_a_split_kernel(target: &Target) -> Checked {
    const { assert!(product::__IS_SPLIT) };
    let q = target.queue()?;
    let (starts, columns) = (q.upload(&[0, 2, 3])?, q.upload(&[0, 2, 1])?);
    let (values, x, mut y) = (q.upload(&[2, 3, -4])?, q.upload(&[1, 5, 7])?, q.zeros(3)?);
    let a = SparseArgs { starts: &starts, columns: &columns, values: &values };
    q.launch(NdRange::new(3, 3), product(a, 10, &x, &mut y))?;
    holds(&q, &y, &[230, -200, 10])
}

#[derive(Clone, Copy, KernelParam)]
struct Floor(Cells<u32>);

#[device_fn]
impl Floor {
    fn max(self, value: u32) -> u32 {
        self.0[0].max(value)
    }
}

#[derive(Clone, Copy, KernelParam)]
struct Window<'a> {
    values: &'a [u32],
}

#[device_fn]
impl Window<'_> {
    fn replace(&mut self, other: Self) {
        *self = other;
    }

    fn tail(self) -> Self {
        Self { values: &self.values[1..] }
    }
}

#[derive(Clone, Copy, KernelType)]
#[repr(C)]
struct Share(u32);

#[device_fn]
impl Share {
    fn min(self, parts: u32) -> u32 {
        self.0 / parts
    }

    fn weigh(self, values: &[u32], other: &Self) -> u32 {
        self.0 * values[values.len() - 1] + other.0
    }
}

#[kernel]
fn overwrite(g: Group, floor: Floor, parts: u32, y: &mut u32) {
    let before = floor.max(g.local_id(0) as u32);
    g.barrier();
    if g.local_id(0) == 0 {
        floor.0[0] = 100;
    }
    g.barrier();
    *y = before;
    if before > parts {
        return;
    }
    let share = Share(60).min(parts);
    *y += share;
}

fn a_method_with_a_built_in_name_runs_where_it_is_written(target: &Target) -> Checked {
    const { assert!(overwrite::__IS_SPLIT) };
    let (q, range) = (target.queue()?, NdRange::new(4, 4));
    // With no parts, every work-item returns before the division.
    for (parts, expected) in [(2, [32, 32, 32, 3]), (0, [2, 2, 2, 3])] {
        let (mut floor, mut y) = (q.upload(&[2])?, q.zeros(4)?);
        q.launch(range, overwrite(FloorArgs(&mut floor), parts, &mut y))?;
        holds(&q, &y, &expected)?;
    }
    Ok(())
}

#[device_fn]
fn stored(g: Group, x: &[u32]) -> u32 {
    let own = [g.local_id(0) as u32, 7];
    let mut window = Window { values: x };
    window.replace(Window { values: &own });
    g.barrier();
    window.values[0]
}

#[device_fn]
fn returned(g: Group) -> u32 {
    let own = [7, g.local_id(0) as u32];
    let whole = Window { values: &own };
    let tail = whole.tail();
    g.barrier();
    tail.values[0]
}

#[kernel]
fn keep(g: Group, x: &[u32], y: &mut u32) {
    *y = stored(g, x) * 10 + returned(g);
}

fn a_method_can_keep_a_reference_across_a_barrier(target: &Target) -> Checked {
    let q = target.queue()?;
    let mut y = q.zeros(3)?;
    q.launch(NdRange::new(3, 3), keep(&q.upload(&[9])?, &mut y))?;
    holds(&q, &y, &[0, 11, 22])
}

#[kernel]
fn coerce(_g: Group, x: &[u32], y: &mut [u32; 3]) {
    let (own, share) = ([1, 2, 3], Share(10));
    let (array, other) = (&own, &share);
    let first = |values: &[u32]| values[0];
    *y = [share.weigh(&x, &other), share.weigh(array, other), first(&x) + first(&own)];
}

fn references_are_coerced_for_methods_and_closures(target: &Target) -> Checked {
    let q = target.queue()?;
    let mut y = q.zeros(1)?;
    q.launch(NdRange::new(1, 1), coerce(&q.upload(&[4, 5])?, &mut y))?;
    holds(&q, &y, &[[60, 40, 5]])
}

#[derive(Clone, Copy, KernelType)]
#[repr(C)]
struct Wrapper(Share);

impl std::ops::Deref for Wrapper {
    type Target = Share;

    fn deref(&self) -> &Share {
        &self.0
    }
}

#[kernel]
fn unwrap(x: &[u32], y: &mut u32) {
    let wrapper = Wrapper(Share(2));
    *y = Share(1).weigh(x, &wrapper);
}

fn a_deref_of_the_programs_is_refused(target: &Target) -> Checked {
    let q = target.queue()?;
    let launched = q.single_task(unwrap(&q.upload(&[4])?, &mut q.zeros(1)?));
    ensure!(launched.is_err_and(|error| error.to_string().contains("`Deref`")));
    Ok(())
}

#[kernel]
fn overflow(_g: Group, which: usize, pushes: u32, y: &mut u32) {
    let mut stacks = [marked::Stack::<u32, 2>::filled(0); 2];
    for i in 0..pushes {
        stacks[which].push(i);
    }
    *y = stacks[0].len() * 100 + stacks[1].len();
}

fn a_fault_in_a_method_or_in_its_receiver_is_reported(target: &Target) -> Checked {
    let (q, range) = (target.queue()?, NdRange::new(1, 1));
    for (which, pushes) in [(1, 3), (2, 1)] {
        q.launch(range, overflow(which, pushes, &mut q.zeros(1)?))?;
        faulted(&q, "overflow", BAD_INDEX)?;
    }
    let mut y = q.zeros(1)?;
    q.launch(range, overflow(1, 2, &mut y))?;
    holds(&q, &y, &[222])
}
