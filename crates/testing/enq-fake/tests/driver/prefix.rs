//! When a batch sends its first commands early, and when it gathers nothing at all.

use enq_core::{BatchCause, Buffer, Queue, QueueOptions, Result};
use enq_fake::rig::{Rig, check};

const COMMANDS: u32 = 100;
/// Enough rounds for a run to be captured and cut, and for its parts to be captured.
const WARM_UP: u32 = 12;

/// Runs a batch that adds 1 so many times. Returns how many commands were still held at its end.
fn batch(rig: &Rig, q: &Queue, x: &mut Buffer<u32>, commands: u32) -> Result<u32> {
    q.batch(|q| {
        (0..commands).try_for_each(|_| rig.add(q, x, 1))?;
        Ok(q.stats().held as u32)
    })
}

fn was_cut(q: &Queue) -> bool {
    q.batch_report().notes.iter().any(|note| matches!(note.cause, BatchCause::SentEarly))
}

#[test]
fn a_loop_that_waits_for_each_batch_sends_the_same_prefix_early_and_asks_the_driver_nothing() {
    for uploads in [false, true] {
        check(move |rig| {
            let q = rig.queue()?;
            let mut x = q.upload(&[0])?;
            let mut held = Vec::new();
            for round in 0..WARM_UP + 5 {
                if uploads {
                    q.write(&mut x, &[round * COMMANDS])?;
                }
                rig.fake.reset_calls();
                held.push(batch(rig, &q, &mut x, COMMANDS)?);
                if round >= WARM_UP {
                    assert_eq!(rig.fake.calls(), [("graph_launch", 3)].into(), "round {round}");
                }
                assert_eq!(q.download(&x)?.wait()?, [(round + 1) * COMMANDS]);
            }
            let steady = &held[WARM_UP as usize..];
            assert!((40..80).contains(&steady[0]), "{held:?}");
            assert!(steady.iter().all(|&count| count == steady[0]), "{held:?}");
            assert_eq!((held[0], q.batch_report().captures, was_cut(&q)), (COMMANDS, 4, true));

            // Behind unfinished work, the same batch is the one graph that it was at first.
            let pause = rig.fake.pause();
            rig.add(&q, &mut x, 0)?;
            assert_eq!(batch(rig, &q, &mut x, COMMANDS)?, COMMANDS);
            drop(pause);
            assert_eq!(q.batch_report().captures, 4);
            Ok(q.wait()?)
        });
    }
}

#[test]
fn no_prefix_is_sent_in_a_loop_that_runs_ahead_nor_of_a_short_or_an_eagerly_captured_batch() {
    // Whether the queue captures eagerly, the commands of a batch, and the batches between two waits.
    for (is_eager, commands, ahead) in [(false, COMMANDS, 2), (false, 20, 1), (true, COMMANDS, 1)] {
        check(move |rig| {
            let options = QueueOptions::new().synchronous(false).eager_capture(is_eager);
            let q = Queue::with_options(&rig.device, options)?;
            let mut x = q.upload(&[0])?;
            for _ in 0..WARM_UP {
                let pause = rig.fake.pause();
                for _ in 0..ahead {
                    assert_eq!(batch(rig, &q, &mut x, commands)?, commands);
                }
                drop(pause);
                q.wait()?;
            }
            assert_eq!(q.download(&x)?.wait()?, [WARM_UP * ahead * commands]);
            assert_eq!((q.batch_report().captures, was_cut(&q)), (1, false));
            Ok(())
        });
    }
}

#[test]
fn a_cut_is_forgotten_when_its_batch_has_become_too_short_for_it() {
    check(|rig| {
        let q = rig.queue()?;
        let mut x = q.upload(&[0])?;
        let mut round = |commands| batch(rig, &q, &mut x, commands).inspect(|_| q.wait().unwrap());
        let held = (0..WARM_UP).map(|_| round(COMMANDS)).last().transpose()?;
        let shorter = COMMANDS - held.unwrap() + 1;
        assert_eq!([round(shorter)?, round(shorter)?], [1, shorter]);
        Ok(())
    });
}

#[test]
fn batches_that_never_repeat_are_mostly_not_gathered_until_they_do() {
    check(|rig| {
        let q = rig.queue()?;
        let mut x = q.upload(&[0])?;
        let mut gathered = |commands| batch(rig, &q, &mut x, commands).map(|held| held > 0);
        let fresh = (2..66).map(&mut gathered).collect::<Result<Vec<_>>>()?;
        assert!(fresh[..16].iter().all(|&was| was), "{fresh:?}");
        assert_eq!(fresh[16..].iter().filter(|&&was| was).count(), 6, "{fresh:?}");
        let repeated = (0..40).map(|_| gathered(70)).collect::<Result<Vec<_>>>()?;
        assert!(repeated[16..].iter().all(|&was| was), "{repeated:?}");
        assert_eq!(q.download(&x)?.wait()?, [(2..66).sum::<u32>() + 40 * 70]);
        assert_eq!(q.batch_report().captures, 1);
        Ok(())
    });
}
