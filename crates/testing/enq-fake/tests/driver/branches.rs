//! Graphs with branches: what the fake driver notices of them, and what batches do when it refuses.

use enq_backend::{MemoryKind, RawNode};
use enq_core::op::{self, AnyBackend, Call};
use enq_core::view::RawViewMut;
use enq_core::{Buffer, Queue, Result};
use enq_fake::rig::check;
use enq_fake::{Fake, INVALID_VALUE};
use enq_gpu::{Api, GraphApi, Status, Word};

/// A node of a graph: the earlier ones that it follows, and the bytes that it copies from and to. With
/// no source it is a fill.
type Node = (&'static [usize], Option<usize>, usize);

/// Launches a graph whose nodes each write four bytes, and gives the misuse.
fn launch(nodes: &[Node]) -> Status<Vec<String>> {
    let fake = Fake::new(0);
    let api = fake.context();
    let stream = api.bind().and_then(|()| api.stream_create(0))?;
    let (memory, mut handles) = (api.alloc(MemoryKind::Device, 8192)?, Vec::<RawNode>::new());
    // SAFETY: the fake checks every handle and address.
    unsafe {
        api.capture_begin(stream)?;
        for &(after, from, to) in nodes {
            api.capture_set_tail(stream, &Vec::from_iter(after.iter().map(|&node| handles[node])))?;
            match from {
                Some(from) => api.memcpy(stream, memory.add(from), memory.add(to), 4),
                None => api.memset(stream, memory.add(to), Word::U8(1), 4),
            }?;
            handles.extend(api.capture_tail(stream)?);
        }
        api.graph_launch(api.graph_instantiate(api.capture_end(stream)?)?, stream)?;
    }
    fake.drain();
    Ok(fake.misuse())
}

#[test]
fn nodes_that_touch_one_byte_race_unless_one_follows_the_other_or_both_read() {
    let samples: [(&[Node], bool); 8] = [
        (&[(&[], None, 0), (&[], None, 4)], false),
        (&[(&[], None, 0), (&[], None, 3)], true),
        (&[(&[], None, 4094), (&[], None, 4097)], true),
        (&[(&[], None, 0), (&[], Some(3), 100)], true),
        (&[(&[], Some(3), 100), (&[], None, 0)], true),
        (&[(&[], Some(0), 100), (&[], Some(0), 200)], false),
        (&[(&[], None, 0), (&[0], None, 8), (&[], None, 16), (&[1, 2], Some(0), 16)], false),
        (&[(&[], None, 0), (&[0], None, 8), (&[], None, 16), (&[1], Some(0), 16)], true),
    ];
    for (nodes, races) in samples {
        let misuse = launch(nodes).unwrap().concat();
        assert_eq!((misuse.contains("race"), misuse.is_empty()), (races, !races), "{nodes:?}");
    }
}

/// A batch of calls that each fill an array of their own with its number.
fn fan(q: &Queue, arrays: &mut [Buffer<u32>]) -> Result<()> {
    q.batch(|q| {
        for (number, array) in (1_u32..).zip(arrays) {
            let call = Call::<AnyBackend, (RawViewMut<u32>, u32)>::new("fill", |cx| {
                // SAFETY: the view is the call's.
                Ok(unsafe { cx.fill(cx.args().0, cx.args().1) }?)
            });
            // SAFETY: it only enqueues a fill of its argument.
            unsafe { op::submit(q, call.self_contained(), (array, number)) }?;
        }
        Ok(())
    })
}

#[test]
fn whichever_call_fails_while_branches_are_open_the_work_runs_and_nothing_is_left() {
    for passing in 0.. {
        let (sender, was_reached) = std::sync::mpsc::channel();
        check(move |rig| {
            let q = rig.queue()?;
            let mut arrays = (0..12).map(|_| q.zeros(2)).collect::<Result<Vec<_>>>()?;
            for round in 0..8 {
                arrays.iter_mut().try_for_each(|array| q.fill(array, 0))?;
                if round == 0 {
                    rig.fake.fail_call_after("capture_set_tail", passing, INVALID_VALUE);
                }
                fan(&q, &mut arrays)?;
                q.wait_for_compilation()?;
                for (number, array) in (1..).zip(&arrays) {
                    assert_eq!(q.download(array)?.wait()?, [number; 2], "after {passing} calls");
                }
            }
            assert_eq!(rig.fake.live().captures, 0);
            let is_unharmed = rig.fake.will_fail();
            assert!(!is_unharmed || q.batch_report().rewrites.branched > 0);
            Ok(sender.send(!is_unharmed)?)
        });
        if !was_reached.recv().unwrap() {
            return assert!(passing > 4, "the graph forked only {passing} times");
        }
    }
}
