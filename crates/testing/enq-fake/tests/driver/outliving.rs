//! A buffer that outlives another device, or the graph and the queue that used it.

use enq_core::{Queue, QueueOptions, Result};
use enq_fake::Fake;
use enq_fake::rig::{assert_closes, check};

#[test]
fn a_buffer_goes_back_to_its_own_device_whenever_another_is_opened_and_dropped() -> Result<()> {
    let orders = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
    for (order, elsewhere) in orders.into_iter().flat_map(|order| [(order, false), (order, true)]) {
        let fakes = [Fake::new(0), Fake::new(1)];
        let first = fakes[0].open()?;
        let x = Queue::new(&first)?.upload(&[7_u32; 10])?;
        let second = fakes[1].open()?;
        // This thread is then bound to the second.
        assert_eq!(Queue::new(&second)?.filled(1, 1_u32)?.len(), 1);
        let mut things: [Option<Box<dyn Send>>; 3] =
            [Some(Box::new(x)), Some(Box::new(first)), Some(Box::new(second))];
        for index in order {
            let thing = things[index].take();
            if elsewhere && index == 0 {
                std::thread::spawn(|| drop(thing)).join().unwrap();
            }
        }
        fakes.iter().for_each(assert_closes);
    }
    Ok(())
}

#[test]
fn a_buffer_of_a_captured_batch_is_read_and_dropped_after_its_queue_has_gone() {
    check(|rig| {
        let options = QueueOptions::new().synchronous(false).eager_capture(true);
        let (q, other) = (Queue::with_options(&rig.device, options)?, rig.queue()?);
        let mut x = q.zeros(16)?;
        (0..3).try_for_each(|_| q.batch(|q| Ok(rig.add(q, &mut x, 2)?)))?;
        assert_eq!((q.batch_report().captures, q.batch_report().hits), (1, 2));
        drop(q);
        assert_eq!(other.download(&x)?.wait()?, [6; 16]);
        drop(x);
        rig.device.trim()?;
        assert_eq!(other.download(&other.filled(16, 9_u32)?)?.wait()?, [9; 16]);
        Ok(())
    });
}
