//! Raw kernels: their arguments, their grids, and code that does not load.

use enq_core::prelude::*;
use enq_core::{BackendId, Code, LaunchDims, RawKernel, ScalarArg, Value};

use crate::check::{Checked, each, holds, mentions, need, noise, not_yet, refused, same};
use crate::{Gate, Target};

cases![
    numbers_and_structs_reach_a_kernel_intact,
    every_item_of_a_grid_of_three_axes_runs,
    a_kernel_can_have_more_than_48_kib_of_local_memory,
    an_empty_grid_runs_nothing_and_keeps_the_order,
    a_grid_past_a_limit_is_refused_with_nothing_enqueued,
    source_that_does_not_compile_gives_the_log_of_the_compiler,
    ptx_runs_and_bad_ptx_is_an_error,
];

fn numbers_and_structs_reach_a_kernel_intact(t: &Target) -> Checked {
    let (kernels, q) = (t.need_kernels()?, t.queue()?);
    let (on_device, mut out) = (q.filled(1, 6_u32)?, q.zeros::<u64>(6)?);
    // A 64-bit word, and two of 32 bits.
    let record = Value([u64::MAX - 1, enq_core::bytemuck::cast([3_u32, 4])]);
    each([(ScalarArg::from(5), 5), (ScalarArg::from(&on_device), 6)], |(scalar, value)| {
        let args = (200_u8, record, scalar, 1e15_f64, &mut out);
        // SAFETY: these are the kernel's parameters, and it writes six elements.
        unsafe { q.launch_raw(&kernels.echo, LaunchDims::linear(1, 1), args) }?;
        holds(&q, &out, &[200, u64::MAX - 1, 3, 4, value, 1_000_000_000_000_000])
    })
}

fn every_item_of_a_grid_of_three_axes_runs(t: &Target) -> Checked {
    let (kernels, q) = (t.need_kernels()?, t.queue()?);
    let mut expected = Vec::new();
    for z in 0..4 {
        (0..6).for_each(|y| expected.extend((0..16).map(|x| x + 256 * y + 65_536 * z)));
    }
    // This kernel leaves its local memory unused.
    each([0, 1024], |local_bytes| {
        let mut out = q.filled(expected.len(), u32::MAX)?;
        let dims = LaunchDims::new([4, 2, 2], [4, 3, 2]).with_local_bytes(local_bytes);
        // SAFETY: there is an element for each work-item.
        unsafe { q.launch_raw(&kernels.coordinates, dims, &mut out) }?;
        holds(&q, &out, &expected)
    })
}

fn a_kernel_can_have_more_than_48_kib_of_local_memory(t: &Target) -> Checked {
    let (kernels, q) = (t.need_kernels()?, t.queue()?);
    let most = t.device().info().launch_limits.unwrap_or_default().local_bytes.min(256 << 10);
    need(most > 48 << 10, "local memory beyond 48 KiB")?;
    each([1024, (48 << 10) + 4, most], |bytes| {
        let mut values = noise::<u32>(10, bytes as usize / 4);
        let (mut x, dims) =
            (q.upload(&values)?, LaunchDims::linear(1, 256).with_local_bytes(bytes));
        // SAFETY: the kernel takes that many elements, and as much local memory.
        unsafe { q.launch_raw(&kernels.reverse, dims, (&mut x, bytes / 4)) }?;
        values.reverse();
        holds(&q, &x, &values)
    })
}

fn an_empty_grid_runs_nothing_and_keeps_the_order(t: &Target) -> Checked {
    let (kernels, [writer, q]) = (t.need_kernels()?, t.queues()?);
    let mut x = writer.zeros::<u32>(4)?;
    let gate = Gate::hold(&writer)?;
    writer.write(&mut x, &[1, 2, 3, 4])?;
    for dims in
        [LaunchDims::linear(0, 4), LaunchDims::new([1, 1, 0], [4, 1, 1]), LaunchDims::linear(1, 0)]
    {
        // SAFETY: the kernel takes that many elements, and as much local memory.
        unsafe { q.launch_raw(&kernels.reverse, dims.with_local_bytes(16), (&mut x, 4_u32)) }?;
    }
    let event = q.event()?;
    not_yet("the empty launches", || event.is_complete())?;
    gate.open()?;
    holds(&q, &x, &[1, 2, 3, 4])
}

fn a_grid_past_a_limit_is_refused_with_nothing_enqueued(t: &Target) -> Checked {
    let (kernels, q) = (t.need_kernels()?, t.queue()?);
    let (limits, one) =
        (t.device().info().launch_limits.unwrap_or_default(), LaunchDims::linear(1, 1));
    let (mix, most) = (&kernels.mix, kernels.mix.info().max_group_size);
    let mut grids = vec![LaunchDims::new([1; 3], [most / 2 + 1, 2, 1])];
    grids.extend(limits.local_bytes.checked_add(1).map(|bytes| one.with_local_bytes(bytes)));
    for axis in 0..3 {
        let past = |limits: [u32; 3]| {
            let size = limits[axis].checked_add(1)?;
            Some(std::array::from_fn(|index| if index == axis { size } else { 1 }))
        };
        grids.extend(past(limits.groups).map(|groups| LaunchDims::new(groups, [1; 3])));
        grids.extend(past(limits.group_size).map(|size| LaunchDims::new([1; 3], size)));
    }
    let mut x = q.zeros::<u32>(1)?;
    let before = q.stats().commands;
    each(grids, |dims| {
        let args = (None::<&Buffer<u32>>, &mut x, [0_u32; 4]);
        // SAFETY: these are the kernel's parameters, and with no elements it touches nothing.
        mentions(refused!(unsafe { q.launch_raw(mix, dims, args) }, InvalidArgument), "limit")
    })?;
    same(q.stats().commands, before)?;
    holds(&q, &x, &[0])
}

fn load(t: &Target, code: Code<'_>, name: &str) -> enq_core::Result<RawKernel> {
    // SAFETY: the cases pass only text.
    unsafe { RawKernel::load(t.device(), code, name) }
}

fn source_that_does_not_compile_gives_the_log_of_the_compiler(t: &Target) -> Checked {
    need([BackendId::CUDA, BackendId::HIP].contains(&t.device().backend()), "C++ compiler")?;
    let source = r#"extern "C" __global__ void set(unsigned* x) { *x = NUMBER; }"#;
    mentions(refused!(load(t, Code::source(source), "set"), Compile), "NUMBER")?;
    refused!(load(t, Code::source("\0"), "set"), InvalidArgument);
    let set = load(t, Code::source_with(source, &["-DNUMBER=42"]), "set")?;
    mentions(refused!(set.sibling("absent"), InvalidArgument), "absent")?;
    sets_42(t, &set)
}

fn ptx_runs_and_bad_ptx_is_an_error(t: &Target) -> Checked {
    need(t.device().backend() == BackendId::CUDA, "PTX")?;
    let ptx = "\
        .version 7.0
        .target sm_50
        .address_size 64
        .visible .entry set(.param .u64 x) {
            .reg .u64 address;
            .reg .u32 number;
            ld.param.u64 address, [x];
            mov.u32 number, 42;
            st.u32 [address], number;
            ret;
        }";
    let bad = ptx.replace("mov.u32", "nonsense.u32");
    mentions(refused!(load(t, Code::Ptx(&bad), "set"), Compile), "nonsense")?;
    sets_42(t, &load(t, Code::Ptx(ptx), "set")?)
}

fn sets_42(t: &Target, set: &RawKernel) -> Checked {
    let q = t.queue()?;
    let mut x = q.zeros::<u32>(2)?;
    // SAFETY: the kernel writes one element.
    unsafe { q.launch_raw(set, LaunchDims::linear(1, 1), &mut x) }?;
    holds(&q, &x, &[42, 0])
}
