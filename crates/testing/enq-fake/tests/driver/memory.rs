//! A device that runs out of memory.

use enq_core::{ErrorKind, PinnedBuffer};
use enq_fake::MEMORY_BYTES;
use enq_fake::rig::{check, eventually};

const MIB: usize = 1 << 20;

#[test]
fn pooled_memory_goes_back_to_the_driver_before_an_allocation_fails() {
    check(|rig| {
        rig.fake.set_available_memory(10 * MIB);
        let q = rig.queue()?;
        drop([q.zeros::<u8>(3 * MIB)?, q.zeros(3 * MIB)?]);
        q.wait()?;
        assert_eq!(rig.fake.live().device_bytes, 6 * MIB);

        let large = q.filled(8 * MIB, 7_u8)?;
        assert_eq!(rig.fake.live().device_bytes, 8 * MIB);
        assert!(q.download(&large)?.wait()? == vec![7; 8 * MIB]);
        Ok(())
    });
}

#[test]
fn memory_that_pending_work_uses_is_given_back_only_once_that_has_finished() {
    check(|rig| {
        rig.fake.set_available_memory(10 * MIB);
        let (q, other, pause) = (rig.queue()?, rig.queue()?, rig.fake.pause());
        drop(other.zeros::<u8>(6 * MIB)?);
        std::thread::scope(|scope| {
            let large = scope.spawn(|| q.zeros::<u8>(8 * MIB));
            eventually("it waits", || rig.fake.calls().contains_key("event_synchronize"));
            assert_eq!(rig.fake.live().device_bytes, 6 * MIB);
            drop(pause);
            assert_eq!(large.join().unwrap()?.len(), 8 * MIB);
            Ok(())
        })
    });
}

#[test]
fn running_out_of_memory_names_the_sizes_and_leaves_the_queue_working() {
    check(|rig| {
        rig.fake.set_available_memory(10 * MIB);
        let q = rig.queue()?;
        let mut kept = q.filled(MIB, 1_u32)?;

        let error = q.zeros::<u8>(8 * MIB).unwrap_err();
        let ErrorKind::OutOfMemory { place, requested, in_use, .. } = error.kind() else {
            panic!("{error}")
        };
        assert_eq!((place.as_str(), *requested, *in_use), ("fake:0", 8 * MIB, 4 * MIB));
        assert!(["8388608", "4194304"].iter().all(|size| error.to_string().contains(size)));

        rig.add(&q, &mut kept, 1)?;
        assert!(q.download(&kept)?.wait()? == vec![2; MIB]);
        drop(kept);
        assert_eq!(q.zeros::<u8>(8 * MIB)?.len(), 8 * MIB);
        Ok(q.wait()?)
    });
}

#[test]
fn more_than_the_device_has_is_refused_without_a_call() {
    check(|rig| {
        let q = rig.queue()?;
        rig.fake.reset_calls();
        for len in [MEMORY_BYTES / 4 + 1, usize::MAX] {
            let error = q.zeros::<u32>(len).unwrap_err();
            assert!(matches!(error.kind(), ErrorKind::OutOfMemory { .. }), "{error}");
        }
        assert_eq!(rig.fake.calls(), [].into());
        Ok(())
    });
}

#[test]
fn running_out_of_pinned_memory_says_which_memory_it_is() {
    check(|rig| {
        let error = PinnedBuffer::<u8>::zeros(&rig.device, MEMORY_BYTES + 1).unwrap_err();
        assert!(
            error.to_string().starts_with("the pinned host memory of fake:0 is out"),
            "{error}"
        );
        assert_eq!(PinnedBuffer::from_slice(&rig.device, &[1, 2])?.read()?, [1, 2]);
        Ok(())
    });
}

#[test]
fn a_device_that_is_always_a_little_behind_needs_only_a_few_staging_blocks() {
    check(|rig| {
        let (q, values) = (rig.queue()?, vec![1_u8; MIB / 4]);
        let (mut x, mut count) = (q.zeros(values.len())?, q.zeros(1)?);
        for _ in 0..200 {
            let pause = rig.fake.pause();
            rig.add(&q, &mut count, 1)?;
            q.write(&mut x, &values)?;
            drop(pause);
            rig.fake.drain();
        }
        let blocks = rig.fake.live().pinned_bytes / values.len();
        assert!(blocks <= 4, "it has {blocks}");
        Ok(())
    });
}

#[test]
fn trimming_leaves_the_driver_with_only_what_is_in_use() {
    check(|rig| {
        let q = rig.queue()?;
        let _kept = q.zeros::<u8>(MIB)?;
        q.download(&q.upload(&[1_u8; 4096])?)?.wait()?;
        drop(rig.queue()?);
        rig.device.trim()?;
        let live = rig.fake.live();
        assert_eq!((live.device_bytes, live.pinned_bytes, live.streams), (MIB, 0, 1));
        assert_eq!(rig.device.memory_stats().device.reserved, MIB);
        Ok(())
    });
}

#[test]
fn a_crowd_of_small_buffers_shares_allocations_and_gives_them_all_back() {
    check(|rig| {
        let q = rig.queue()?;
        let crowd = (0..10_000_u32).map(|i| q.filled(64, i)).collect::<Result<Vec<_>, _>>()?;
        let allocations = rig.fake.calls()["alloc"];
        assert!(allocations < 5000, "{allocations} allocations");
        for (i, buffer) in (0..).zip(&crowd).step_by(7) {
            assert_eq!(q.download(buffer)?.wait()?, [i; 64]);
        }
        drop(crowd);
        q.wait()?;
        q.device().trim()?;
        assert_eq!(rig.fake.live().device_bytes, 0);
        Ok(())
    });
}
