//! Fused steps that are put together by hand, so that tests can give their code to a vendor's compiler.

use std::ffi::CString;

use enq_core::fusion::Argument::{self, DeviceScalar, Own, Passed, Produced};
use enq_core::fusion::Role::{self, EachItem, Recomputed};
use enq_core::fusion::SizeClass::{self, Huge, Large, Small};
use enq_core::fusion::{Body, FusedKernel, Fuser, LaunchTable, Member, Rows, View};
use enq_core::{BackendId, BoxError, DeviceId, DeviceInfo};
use enq_kernel::__private::KernelFuser;
use enq_kernel::Kernel;

use super::forms::{locate, mix};
use super::members::{halve, less_one, logarithm, look_up, search, set_constant, tally, turn};
use super::recomputed::{choose, flux, pair_up, stage, stencil};

/// The C++ of a few fused steps, which between them have every form and every kind of member. The
/// last is a merged launch of one of them.
pub fn fused_sources() -> Result<Vec<(&'static str, CString)>, BoxError> {
    let mut device = DeviceInfo::new(DeviceId::sole(BackendId::CUDA), String::new(), 0);
    device.launch_limits = Some(Default::default());
    let source =
        |(name, kernel)| Ok((name, CString::new(KernelFuser.fuse(&kernel, &device)?.source)?));
    let mut sources = samples().into_iter().map(source).collect::<Result<Vec<_>, BoxError>>()?;
    let unit = KernelFuser.fuse(&samples()[1].1, &device)?;
    let table = LaunchTable::new([unit.input_bytes], 2048, 16);
    sources.push(("merged", CString::new(KernelFuser.merge(&unit.source, &table)?)?));
    Ok(sources)
}

/// The C++ of a merged launch of the unchecked kernel in `source`. Each parameter has room to spare.
pub fn merged_source(source: &str) -> Result<CString, BoxError> {
    let (_, entry) = source.rsplit_once("(enq_launch launch").ok_or("it has no entry point")?;
    let parameters = entry.lines().take(1).flat_map(|line| line.matches(" v")).map(|_| 256);
    Ok(CString::new(KernelFuser.merge(source, &LaunchTable::new(parameters, 32_000, 16))?)?)
}

fn samples() -> [(&'static str, FusedKernel); 6] {
    let each_item = |kernel, axes, arguments: &[_]| member(kernel, EachItem, axes, arguments);
    let recomputed = |kernel, arguments: &[_]| member(kernel, Recomputed, 1, arguments);
    let transfer = |body, arguments| Member { body, arguments, ..each_item(mix::kernel(), 1, &[]) };
    let output = |member, parameter| Produced { member, parameter };

    let casts = vec![
        transfer(Body::Fill, vec![Passed, Own(0)]),
        each_item(less_one::kernel(), 1, &[Own(0)]),
        each_item(halve::kernel(), 1, &[Own(0)]),
        each_item(locate::kernel(), 2, &[Passed, Own(0)]),
        transfer(Body::Copy, vec![Own(0), Own(1)]),
    ];
    let faults = vec![
        each_item(look_up::kernel(), 1, &[Passed, DeviceScalar, Own(0)]),
        each_item(tally::kernel(), 3, &[Passed, Passed, Passed, Own(0)]),
        each_item(search::kernel(), 1, &[Own(0)]),
    ];
    let structs = vec![each_item(turn::kernel(), 1, &[Passed, Own(0), Own(1)]); 2];
    let stencil = vec![
        recomputed(stage::kernel(), &[Passed, DeviceScalar, Own(0), Own(1), Own(2)]),
        recomputed(flux::kernel(), &[Own(2), Own(3), Own(4)]),
        each_item(
            stencil::kernel(),
            2,
            &[Passed, output(0, 4), output(1, 1), output(1, 2), Own(5)],
        ),
    ];
    let parts = vec![
        recomputed(pair_up::kernel(), &[Own(0), Own(1)]),
        each_item(choose::kernel(), 1, &[Passed, output(0, 1), Passed, Own(2)]),
    ];
    let constant = [set_constant::kernel(), logarithm::kernel()];
    let constant = constant.map(|kernel| each_item(kernel, 1, &[Own(0)])).into();
    [
        ("casts", step(casts, &[4, 4], Large)),
        ("faults", step(faults, &[4], Huge)),
        ("structs", step(structs, &[28, 28], Large)),
        ("stencil", step(stencil, &[8; 6], Large)),
        ("parts", step(parts, &[4, 8, 4], Small)),
        ("constant", step(constant, &[4], Small)),
    ]
}

fn member(kernel: Kernel, role: Role, axes: u8, arguments: &[Argument]) -> Member {
    let (body, arguments) = (Body::Kernel(kernel.new_facts()), arguments.into());
    Member { body, role, axes, same_range_as: 0, arguments }
}

/// Members with as many axes have one range. The views have elements of these sizes, and the last is stored.
fn step(mut members: Vec<Member>, views: &[u32], size: SizeClass) -> FusedKernel {
    for number in 0..members.len() {
        let first = members.iter().position(|own| own.axes == members[number].axes);
        members[number].same_range_as = first.unwrap_or(number) as u16;
    }
    let view = |(number, &element_bytes)| View {
        element_bytes,
        is_dense: true,
        is_aligned: true,
        rows: Rows::Any,
        is_stored: number + 1 == views.len(),
        loads_early: false,
    };
    FusedKernel { members, views: views.iter().enumerate().map(view).collect(), size }
}
