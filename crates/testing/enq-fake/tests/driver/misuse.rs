//! The fake driver itself: the other tests rely on it to notice these.

use enq_backend::{MemoryKind, RawStream};
use enq_fake::{Context, Fake, INVALID_VALUE, Live};
use enq_gpu::{Api, Status, Word};

/// Only the last call of `calls` is wrong, in the way `expected`.
#[track_caller]
fn assert_flagged(expected: &str, calls: impl FnOnce(&Fake, &Context, RawStream) -> Status) {
    let fake = Fake::new(0);
    let api = fake.context();
    let stream = api.bind().and_then(|()| api.stream_create(0)).unwrap();
    assert_eq!(calls(&fake, &api, stream).map_err(|failure| failure.code), Err(INVALID_VALUE));
    assert_eq!(fake.misuse(), [expected]);
}

#[test]
fn a_call_while_another_device_is_bound_is_flagged() {
    assert_flagged("event_create: the context is not bound", |_, api, _| {
        Fake::new(0).context().bind()?;
        api.event_create(false).map(drop)
    });
}

#[test]
fn freeing_memory_that_pending_work_uses_is_flagged() {
    // SAFETY: the fake checks every handle and address.
    assert_flagged("free: pending work uses it", |fake, api, stream| unsafe {
        let (memory, _pause) = (api.alloc(MemoryKind::Device, 8)?, fake.pause());
        api.memset(stream, memory, Word::U8(0), 8)?;
        api.free(MemoryKind::Device, memory)
    });
}

#[test]
fn a_double_free_is_flagged() {
    // SAFETY: the fake checks every address.
    assert_flagged("free: it is not allocated", |_, api, _| unsafe {
        let memory = api.alloc(MemoryKind::Device, 8)?;
        api.free(MemoryKind::Device, memory)?;
        api.free(MemoryKind::Device, memory)
    });
}

#[test]
fn a_destroyed_handle_is_flagged() {
    let expected = "stream_synchronize: the stream has been destroyed, or is not this device's";
    // SAFETY: the fake checks every handle.
    assert_flagged(expected, |_, api, stream| unsafe {
        api.stream_destroy(stream)?;
        api.stream_create(0)?;
        api.stream_synchronize(stream)
    });
}

#[test]
fn a_copy_from_host_to_host_is_flagged() {
    let expected = "memcpy: a copy from host to host would wait for the stream";
    // SAFETY: the fake checks every handle and address.
    assert_flagged(expected, |_, api, stream| unsafe {
        api.memcpy(stream, api.alloc(MemoryKind::Pinned, 8)?, api.alloc(MemoryKind::Pinned, 8)?, 8)
    });
}

#[test]
fn work_past_the_end_of_an_allocation_is_flagged() {
    // SAFETY: the fake checks every handle and address.
    assert_flagged(
        "memset: the memory is not inside one live allocation",
        |_, api, stream| unsafe {
            api.memset(stream, api.alloc(MemoryKind::Device, 8)?, Word::U32(0), 3)
        },
    );
}

#[test]
fn what_is_not_destroyed_is_counted() {
    let fake = Fake::new(0);
    let rig = enq_fake::rig::Rig::open(fake.clone()).unwrap();
    let q = rig.queue().unwrap();
    let _buffer = q.zeros::<u8>(1024).unwrap();
    q.wait().unwrap();
    let (contexts, streams, events, modules, allocations) = (1, 1, 1, 1, 1);
    let (device_bytes, pinned_bytes) = (1024, 0);
    let live = Live {
        contexts,
        streams,
        events,
        modules,
        allocations,
        device_bytes,
        pinned_bytes,
        ..Live::default()
    };
    assert_eq!(fake.live(), live);
}
