//! The driver's functions.

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::sync::Arc;

use enq_backend::{
    Current, DeviceId, LaunchDims, LaunchMode, MemoryKind, Profiler, Progress, RawContext,
    RawFunction, RawMarker, RawModule, RawStream, Result, Transfer,
};
use enq_gpu::{Api, Attribute, Failure, FunctionAttribute, Image, Status, Word};

use crate::engine::{Allocation, Mark, Stream};
use crate::kernels::{Function, GROUPS_PER_MULTIPROCESSOR, MULTIPROCESSORS};
use crate::objects::Event;
use crate::work::Work;
use crate::{Answer, Fake, ILLEGAL_ADDRESS, INVALID_VALUE, MEMORY_BYTES, Refusal, heap, require};

thread_local! {
    /// As with a real driver, each thread has one current device.
    static CURRENT: Cell<usize> = const { Cell::new(0) };
    static SWITCHES: Cell<u64> = const { Cell::new(0) };
}

/// How often this thread has set its current device.
pub fn switches() -> u64 {
    SWITCHES.get()
}

fn switch_to(address: usize) -> Status {
    CURRENT.set(address);
    SWITCHES.set(SWITCHES.get() + 1);
    Ok(())
}

/// The driver of a [`Fake`].
pub struct Context(pub(crate) Fake);

impl Context {
    pub(crate) fn new(fake: &Fake) -> Self {
        fake.objects().contexts += 1;
        Self(fake.clone())
    }

    fn address(&self) -> usize {
        Arc::as_ptr(&self.0.0).addr()
    }

    /// Counts a call, and makes it unless it is to fail.
    pub(crate) fn call<T>(
        &self,
        name: &'static str,
        body: impl FnOnce() -> Answer<T>,
    ) -> Status<T> {
        self.answer(name, |planned| planned.and_then(|()| body()))
    }

    /// Destroys even when it fails, as a real driver does once the context goes.
    pub(crate) fn destroy(&self, name: &'static str, body: impl FnOnce() -> Answer) -> Status {
        self.answer(name, |planned| body().and(planned))
    }

    pub(crate) fn answer<T>(
        &self,
        name: &'static str,
        body: impl FnOnce(Answer) -> Answer<T>,
    ) -> Status<T> {
        heap::uncounted(|| {
            let planned = self.0.ledger().begin(name);
            if planned.is_some_and(|status| self.is_fatal(status)) {
                self.0.lose();
            }
            let planned = planned.map_or_else(|| self.alive(), |code| Err(Refusal::Status(code)));
            let bound = require(CURRENT.get() == self.address(), "the context is not bound");
            bound.and_then(|()| body(planned)).map_err(|refusal| match refusal {
                Refusal::Status(code) => Failure { call: name, code },
                Refusal::Misuse(what) => {
                    self.0.ledger().misuse.push(format!("{name}: {what}"));
                    Failure { call: name, code: INVALID_VALUE }
                }
            })
        })
    }

    fn alive(&self) -> Answer {
        if self.0.0.engine.is_lost() { Err(Refusal::Status(ILLEGAL_ADDRESS)) } else { Ok(()) }
    }

    /// The work of a lost device never runs, so it uses nothing.
    pub(crate) fn require_unused<T>(&self, last: Arc<T>) -> Answer {
        require(Arc::strong_count(&last) == 1 || self.alive().is_err(), "pending work uses it")
    }

    pub(crate) fn stream(&self, stream: RawStream) -> Answer<Arc<Stream>> {
        self.require_not_capturing(stream)?;
        let mut objects = self.0.objects();
        require(!objects.invalid_streams.contains(&stream.0.addr()), "a capture of it has failed")?;
        objects.streams.get(stream.0).cloned()
    }

    fn mark(&self, event: RawMarker) -> Answer<Arc<Mark>> {
        self.0.objects().mark(event)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.0.objects().contexts -= 1;
    }
}

// SAFETY: the CPU backend's streams and markers keep the promises.
unsafe impl Api for Context {
    fn id(&self) -> DeviceId {
        self.0.0.id
    }

    fn name(&self) -> Status<String> {
        Ok("Fake GPU".into())
    }

    fn architecture(&self) -> Status<String> {
        Ok("fake".into())
    }

    fn has_tensor_cores(&self) -> bool {
        matches!(self.0.0.compiler, Some((_, crate::Dialect::Cuda)))
    }

    fn total_memory(&self) -> Status<usize> {
        Ok(MEMORY_BYTES)
    }

    fn attribute(&self, attribute: Attribute) -> Status<i32> {
        Ok(match attribute {
            Attribute::MaxGrid(axis) => [i32::MAX, 65_535, 65_535][axis],
            Attribute::MaxBlock(axis) => [1024, 1024, 64][axis],
            Attribute::MaxSharedBytes => 96 << 10,
            Attribute::MaxPitch => i32::MAX,
            Attribute::Multiprocessors => MULTIPROCESSORS,
        })
    }

    fn progress(&self) -> Status<Progress> {
        Ok(self.0.0.compiler.map_or_else(Progress::default, |(_, dialect)| dialect.progress()))
    }

    fn has_watchdog(&self) -> Status<bool> {
        Ok(self.0.objects().watchdog)
    }

    fn priority_range(&self) -> Status<(i32, i32)> {
        self.call("priority_range", || Ok((0, -5)))
    }

    fn describe(&self, code: i32) -> String {
        format!("fake status {code}")
    }

    fn is_fatal(&self, code: i32) -> bool {
        code == ILLEGAL_ADDRESS
    }

    fn profiler(&self) -> Option<&dyn Profiler> {
        self.0.ledger().ranges.is_some().then_some(self)
    }

    /// It is not counted, and never fails: it does not reach the device.
    fn bind(&self) -> Status {
        switch_to(self.address())
    }

    fn current(&self) -> Status<Current> {
        Ok(match CURRENT.get() {
            0 => Current::Nothing,
            own if own == self.address() => Current::Own,
            other => Current::Other(RawContext(std::ptr::without_provenance_mut(other))),
        })
    }

    unsafe fn restore(&self, context: RawContext) -> Status {
        switch_to(context.0.addr())
    }

    fn stream_create(&self, _priority: i32) -> Status<RawStream> {
        self.call("stream_create", || {
            let stream = Arc::new(Stream::new(&self.0.0.engine));
            Ok(RawStream(self.0.objects().streams.insert(stream)))
        })
    }

    unsafe fn stream_destroy(&self, stream: RawStream) -> Status {
        self.destroy("stream_destroy", || {
            self.0.objects().invalid_streams.remove(&stream.0.addr());
            self.0.objects().streams.remove(stream.0).map(drop)
        })
    }

    unsafe fn stream_synchronize(&self, stream: RawStream) -> Status {
        self.call("stream_synchronize", || {
            self.stream(stream)?.synchronize();
            self.alive()
        })
    }

    unsafe fn stream_wait_event(&self, stream: RawStream, event: RawMarker) -> Status {
        self.call("stream_wait_event", || {
            self.stream(stream)?.enqueue_wait(&*self.mark(event)?);
            Ok(())
        })
    }

    fn event_create(&self, timed: bool) -> Status<RawMarker> {
        self.call("event_create", || {
            Ok(RawMarker(self.0.objects().events.insert(Event { timed, recorded: None })))
        })
    }

    unsafe fn event_destroy(&self, event: RawMarker) -> Status {
        self.destroy("event_destroy", || self.0.objects().events.remove(event.0).map(drop))
    }

    unsafe fn event_record(&self, event: RawMarker, stream: RawStream) -> Status {
        self.call("event_record", || {
            let timed = self.0.objects().events.get(event.0)?.timed;
            let mark = Arc::new(self.stream(stream)?.mark(timed));
            self.0.objects().events.get(event.0)?.recorded = Some(mark);
            Ok(())
        })
    }

    unsafe fn event_query(&self, event: RawMarker) -> Status {
        self.call("event_query", || match self.mark(event)?.is_reached() {
            true => self.alive(),
            false => Err(Refusal::Status(Failure::NOT_READY)),
        })
    }

    unsafe fn event_synchronize(&self, event: RawMarker) -> Status {
        self.call("event_synchronize", || {
            self.mark(event)?.wait();
            self.alive()
        })
    }

    unsafe fn event_elapsed(&self, start: RawMarker, end: RawMarker) -> Status<f32> {
        self.call("event_elapsed", || match self.mark(end)?.since(&*self.mark(start)?) {
            Some(time) => Ok(time.as_secs_f32() * 1e3),
            None => Err(Refusal::Misuse("the events are not both timed and reached".into())),
        })
    }

    fn alloc(&self, kind: MemoryKind, bytes: usize) -> Status<*mut u8> {
        self.call("alloc", || {
            require(bytes > 0, "the allocation is empty")?;
            let mut objects = self.0.objects();
            let room = match kind {
                MemoryKind::Device => {
                    objects.available_bytes.saturating_sub(objects.live().device_bytes)
                }
                MemoryKind::Pinned => MEMORY_BYTES - objects.live().pinned_bytes,
                _ => return Err(Refusal::Status(Failure::NOT_SUPPORTED)),
            };
            let new = (bytes <= room).then(|| Allocation::new(&self.0.0.engine, kind, bytes));
            let new = new.flatten().ok_or(Refusal::Status(Failure::OUT_OF_MEMORY))?;
            let ptr = new.ptr();
            objects.allocations.insert(new.address, Arc::new(new));
            Ok(ptr)
        })
    }

    unsafe fn free(&self, kind: MemoryKind, ptr: *mut u8) -> Status {
        self.destroy("free", || {
            let freed = self.0.objects().allocations.remove(&ptr.addr());
            let freed = freed.ok_or_else(|| Refusal::Misuse("it is not allocated".into()))?;
            require(freed.kind == kind, "it is memory of the other kind")?;
            self.require_unused(freed)
        })
    }

    unsafe fn memcpy(
        &self,
        stream: RawStream,
        src: *const u8,
        dst: *mut u8,
        bytes: usize,
    ) -> Status {
        self.call("memcpy", || {
            self.submit(stream, Work::Copy(Transfer::contiguous(src, dst, bytes)))
        })
    }

    unsafe fn memcpy_2d(&self, stream: RawStream, transfer: &Transfer) -> Status {
        self.call("memcpy_2d", || self.submit(stream, Work::Copy(*transfer)))
    }

    unsafe fn memset(&self, stream: RawStream, dst: *mut u8, word: Word, count: usize) -> Status {
        self.call("memset", || {
            let word = match word {
                Word::U8(word) => vec![word],
                Word::U16(word) => word.to_ne_bytes().into(),
                Word::U32(word) => word.to_ne_bytes().into(),
            };
            self.submit(stream, Work::Fill(dst.expose_provenance(), word, count))
        })
    }

    fn compile(&self, source: &CStr, options: &[&CStr]) -> Result<Vec<u8>> {
        self.0.compile(source, options)
    }

    fn compiler_version(&self) -> Result<Option<String>> {
        Ok(None)
    }

    fn loads_ptx(&self) -> bool {
        false
    }

    unsafe fn module_load(&self, image: &Image, log: &mut String) -> Status<RawModule> {
        self.call("module_load", || {
            // SAFETY: an image ends with a zero byte, and the caller promises that it is well formed.
            let loaded = unsafe { self.0.load(CStr::from_ptr(image.as_ptr().cast())) };
            let module = loaded.map_err(|problem| {
                *log = problem;
                Refusal::Status(INVALID_VALUE)
            })?;
            Ok(RawModule(self.0.objects().modules.insert(Arc::new(module))))
        })
    }

    unsafe fn module_unload(&self, module: RawModule) -> Status {
        self.destroy("module_unload", || {
            let mut objects = self.0.objects();
            objects.functions.retain(|function| function.module != module);
            self.require_unused(objects.modules.remove(module.0)?)
        })
    }

    unsafe fn module_function(&self, module: RawModule, name: &CStr) -> Status<RawFunction> {
        self.call("module_function", || {
            let mut objects = self.0.objects();
            let code = objects.modules.get(module.0)?.clone();
            let kernel = code.kernel(&name.to_string_lossy(), &objects.kernels);
            let kernel = kernel.ok_or(Refusal::Status(Failure::NOT_FOUND))?;
            Ok(RawFunction(objects.functions.insert(Function { module, kernel })))
        })
    }

    unsafe fn function_attribute(
        &self,
        function: RawFunction,
        attribute: FunctionAttribute,
    ) -> Status<i32> {
        self.call("function_attribute", || {
            Ok(self.0.objects().functions.get(function.0)?.kernel.attribute(attribute))
        })
    }

    unsafe fn allow_shared_bytes(&self, function: RawFunction, _bytes: i32) -> Status {
        self.call("allow_shared_bytes", || self.0.objects().functions.get(function.0).map(drop))
    }

    unsafe fn occupancy(&self, _: RawFunction, _: i32, _: usize) -> Status<i32> {
        self.call("occupancy", || Ok(GROUPS_PER_MULTIPROCESSOR))
    }

    unsafe fn launch(
        &self,
        stream: RawStream,
        function: RawFunction,
        dims: &LaunchDims,
        mode: LaunchMode,
        params: &[*const c_void],
    ) -> Status {
        self.call("launch", || {
            // SAFETY: the caller's promise.
            let launch = unsafe { self.kernel(function, dims, mode, params) }?;
            self.submit(stream, Work::Kernel(launch))
        })
    }
}

impl Profiler for Context {
    fn push(&self, name: &str) {
        self.0.ledger().ranges.get_or_insert_default().extend([name, "("]);
    }

    fn pop(&self) {
        self.0.ledger().ranges.get_or_insert_default().push(')');
    }
}
