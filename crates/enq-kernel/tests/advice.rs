//! What compile errors tell a program to write instead does compile, for the CPU and as C++.
//!
//! Each comment quotes the advice that the code below it follows.

use enq_kernel::prelude::*;

#[device_fn]
fn rounds(g: Group, #[uniform] count: usize) {
    for _ in 0..count {
        g.barrier();
    }
}

#[device_fn]
fn sub_group_rounds(g: Group, #[uniform] count: usize) {
    for _ in 0..count {
        g.sub_group_barrier();
    }
}

#[device_fn]
fn root_rounds(g: Group, #[uniform] count: usize) {
    for _ in 0..count {
        g.root_barrier();
    }
}

#[kernel]
fn work_group(g: Group, y: &mut usize) {
    // "make the condition uniform, with `broadcast`, `any` or a `#[uniform]` parameter"
    if g.broadcast(*y, 0) > 0 || g.any(*y == 1) {
        g.barrier();
    }
    // "make it uniform with `broadcast`"
    rounds(g, g.broadcast(*y, 0));
    // "make the condition uniform, with `sub_group_broadcast`, `sub_group_any` or a `#[uniform]` parameter"
    if g.sub_group_broadcast(*y, 0) > 0 || g.sub_group_any(*y == 1) {
        sub_group_rounds(g, g.sub_group_broadcast(*y, 0));
    }
    // "exchange values through local memory"
    let tile = g.local::<usize, 4>();
    tile[g.local_id(0)] = *y;
    g.barrier();
    *y = tile[*y];
}

#[kernel]
fn root(g: Group, steps: usize, limits: &[usize], flag: Cells<usize>) {
    // "compute the condition from scalars, slices and `#[uniform]` parameters alone"
    for _ in 0..steps.min(limits[0]) {
        g.root_barrier();
    }
    root_rounds(g, limits.len());
    // "if it is uniform already, put the call in an `unsafe` block"
    while flag[0] != 0 {
        // SAFETY: nothing writes the flag.
        unsafe {
            g.root_barrier();
            root_rounds(g, flag[1]);
        }
    }
}

/// "a struct in kernel code needs `#[repr(C)]`"; "add `#[derive(KernelType)]` to it"
#[derive(Clone, Copy, KernelType)]
#[repr(C)]
struct Offset(u32);

#[device_fn]
impl Offset {
    /// "give the type a `#[device_fn]` method, such as `plus`"
    fn plus(self, more: u32) -> u32 {
        self.0 + more
    }

    fn scale(&mut self, by: u32) -> u32 {
        self.0 *= by;
        self.0
    }

    fn len(&self) -> u32 {
        self.0
    }
}

impl Offset {
    const fn first() -> Self {
        Self(1)
    }
}

/// "return a struct with a `#[device_fn]` method"
#[device_fn]
fn adding(by: u32) -> Offset {
    Offset(by)
}

/// "take `impl Fn(..)`"; "write `impl`"; "return the value"
#[device_fn]
fn apply(f: &impl Fn(u32) -> u32, x: &u32) -> u32 {
    f(*x)
}

#[derive(Clone, Copy, KernelParam)]
struct Stack {
    top: Cells<u32>,
}

#[device_fn]
impl Stack {
    fn len(&self) -> u32 {
        self.top[0]
    }
}

#[kernel]
fn calls(g: Group, stack: Stack, y: &mut u32) {
    // "`const { .. }` if it is a `const fn`"
    let mut offset = const { Offset::first() };
    // "call it on the type, as in `Type::method(&mut x)`", and "as in `Type::len(&x)`"
    *y = Offset::scale(&mut offset, 2) + Stack::len(&stack) + offset.len() + adding(1).plus(*y);
    // "Call any other in a closure"; "make this call outside the closure"
    let total = g.reduce(*y, Sum);
    *y = apply(&|x| apply(&|x| x + total, &x), y);
}

/// "take `Cells<T>` to write anywhere"; "pass a `bool` beside the value"; "add a `Group` parameter"
#[kernel]
fn statements(
    _g: Group,
    x: &[f32],
    own: Option<&f32>,
    has_limit: bool,
    tile: Local<f32>,
    y: Cells<f32>,
) {
    // "`let Some(x) = .. else { return }`"
    let Some(own) = own else { return };
    // "write `for i in 0..x.len()`"; "keep its two ends in variables"; "write `x[i] = value`"
    let (start, end) = (0, x.len());
    for i in start..end {
        // "cast it with `as`"; "dereference it first: `(*x).abs()`"
        y[i] = x[i] + i as f32 + (*own).abs();
    }
    // "write `loop { ..; break }`"; "use `loop` and `let .. else`"
    loop {
        let true = has_limit else { break };
        // "write `..` without a name"; "use `to_bits` and `from_bits`"
        let [first, ..] = [own.to_bits(), 2, 3];
        tile[0] = f32::from_bits(first);
        if first > 0 {
            break;
        }
    }
}

/// "bound a generic type by `Number`, `Real`, `Int` or `Float`"; "write a loop, with an array as its stack"
#[kernel]
fn generic<T: Int>(y: &mut T) {
    let (mut stack, mut len) = ([*y; 8], 1);
    while len > 0 {
        len -= 1;
        // "compute the index in a `let` first"
        let top = len;
        stack[top] += *y % (3 as T);
    }
    *y = stack[0];
}

#[device_fn]
fn scaled(x: f32, by: f32) -> f32 {
    x * by
}

/// "pass what a closure would capture as further arguments of the kernel"
#[kernel]
fn map(f: impl Fn(f32, f32) -> f32, by: f32, y: &mut f32) {
    *y = f(*y, by);
}

#[test]
fn the_advice_of_compile_errors_compiles() -> enq_cpu::Result<()> {
    use enq_cpu::prelude::*;

    for kernel in [
        work_group::kernel(),
        root::kernel(),
        calls::kernel(),
        statements::kernel(),
        generic::kernel::<u8>(),
    ] {
        kernel.source()?;
    }
    // "write `name::function()` here"
    let q = Queue::new(&enq_cpu::device()?)?;
    let mut y = q.upload(&[2.0])?;
    q.launch(1, map(scaled::function(), 3.0, &mut y))?;
    assert_eq!(q.download(&y)?.wait()?, [6.0]);
    Ok(())
}
