//! One launch of a compiled kernel, as the runtime is told of it.

use std::ffi::{CStr, c_char, c_void};
use std::sync::Arc;

use enq_backend::{LaunchDims, LaunchMode};

use super::module::{Description, Layout, Range};
use super::{CompiledKernel, Dialect};
use crate::engine::Allocation;
use crate::overlap::{PageBits, Stores, Unfinished};
use crate::races;

/// The work-groups that take turns in a launch that is not resident. They are fewer than a resident
/// launch may have, so a kernel that needs residency without asking for it hangs.
const OVERLAPPING_GROUPS: u32 = 3;

/// What decides how a kernel runs.
pub(crate) struct Launch<'l> {
    pub(crate) dims: LaunchDims,
    pub(crate) mode: LaunchMode,
    pub(crate) params: &'l [*const c_void],
    /// The order of its work-groups and work-items follows from this alone.
    pub(crate) seed: u64,
    /// The live allocation that has so many bytes at an address.
    pub(crate) find_allocation: &'l dyn Fn(usize, usize) -> Option<Arc<Allocation>>,
    /// What it must not load before its wait.
    pub(crate) ahead: &'l Unfinished,
}

/// `Request` of `runtime/scheduler.h`.
#[repr(C)]
pub(super) struct Request {
    kernel: *const Description,
    layout: Layout,
    parameters: *const *const c_void,
    groups: [u32; 3],
    group_size: [u32; 3],
    dynamic_local_bytes: u32,
    sub_group_size: u32,
    resident_groups: u32,
    starts_early: bool,
    seed: u64,
    driver: *mut c_void,
    find_allocation: unsafe extern "C" fn(*mut c_void, usize, usize) -> Range,
    report: unsafe extern "C" fn(*mut c_void, *const c_char),
    is_unfinished: unsafe extern "C" fn(*mut c_void, usize, usize) -> bool,
    note_stores: unsafe extern "C" fn(*mut c_void, usize, &PageBits),
    note_accesses: Option<extern "C" fn(usize, &PageBits, bool)>,
}

/// What the runtime's calls back to the driver work on.
struct Running<'l> {
    launch: &'l Launch<'l>,
    /// The runtime remembers these as valid, so they must last as long as the launch.
    touched: Vec<Arc<Allocation>>,
    problem: Option<String>,
    stores: Stores,
}

impl CompiledKernel {
    /// Runs every work-item on this thread, and gives what the next launch may overlap. It stops at
    /// the first thing that a GPU does not allow, and says what that is.
    ///
    /// # Safety
    /// - The parameters are the kernel's, each aligned to 16 bytes, and the grid is not empty.
    pub(crate) unsafe fn run(&self, launch: &Launch<'_>) -> Result<Unfinished, String> {
        let (Launch { dims, mode, .. }, dialect) = (launch, self.module.dialect);
        let mut running =
            Running { launch, touched: Vec::new(), problem: None, stores: Stores::new() };
        let request = Request {
            kernel: std::ptr::with_exposed_provenance(self.description),
            layout: self.layout,
            parameters: launch.params.as_ptr(),
            groups: dims.groups,
            group_size: dims.group_size,
            dynamic_local_bytes: dims.local_bytes,
            sub_group_size: dialect.sub_group_size(),
            resident_groups: if mode.resident { u32::MAX } else { OVERLAPPING_GROUPS },
            starts_early: mode.early && dialect == Dialect::Cuda,
            seed: launch.seed,
            driver: (&raw mut running).cast(),
            find_allocation,
            report,
            is_unfinished,
            note_stores,
            note_accesses: races::is_watching().then_some(note_accesses),
        };
        // SAFETY: the caller's promise. The runtime checks each of the kernel's accesses.
        let triggers_first = unsafe { (self.module.runtime.launch)(&raw const request) };
        running.problem.map_or(Ok(launch.ahead.behind(running.stores, triggers_first)), Err)
    }
}

/// # Safety
/// - `running` is the `driver` of the request that this thread is running.
unsafe extern "C" fn find_allocation(running: *mut c_void, address: usize, bytes: usize) -> Range {
    // SAFETY: the caller's promise.
    let running = unsafe { &mut *running.cast::<Running>() };
    (running.launch.find_allocation)(address, bytes).map_or_else(Range::default, |found| {
        let range = Range { start: found.address, bytes: found.bytes };
        running.touched.push(found);
        range
    })
}

/// # Safety
/// - As for [`find_allocation`], and `problem` ends with a zero byte.
unsafe extern "C" fn report(running: *mut c_void, problem: *const c_char) {
    // SAFETY: the caller's promise.
    let (running, problem) = unsafe { (&mut *running.cast::<Running>(), CStr::from_ptr(problem)) };
    running.problem = Some(problem.to_string_lossy().into());
}

/// # Safety
/// - As for [`find_allocation`].
unsafe extern "C" fn is_unfinished(running: *mut c_void, address: usize, bytes: usize) -> bool {
    // SAFETY: the caller's promise.
    unsafe { &*running.cast::<Running>() }.launch.ahead.touches(address, bytes)
}

/// # Safety
/// - As for [`find_allocation`].
unsafe extern "C" fn note_stores(running: *mut c_void, page_number: usize, page: &PageBits) {
    // SAFETY: the caller's promise.
    unsafe { &mut *running.cast::<Running>() }.stores.insert(page_number, *page);
}

extern "C" fn note_accesses(page: usize, bits: &PageBits, is_store: bool) {
    races::note_page(page, bits, is_store);
}
