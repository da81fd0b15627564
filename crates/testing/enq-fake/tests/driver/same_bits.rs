//! The test that authors of operators are given.

use std::sync::atomic::{AtomicU32, Ordering};

use enq_core::op::{self, AnyBackend, Call, check_same_bits};
use enq_core::view::RawViewMut;
use enq_core::{Path, Queue};
use enq_fake::rig::check;

#[test]
fn a_sound_operator_passes_and_its_result_is_returned() {
    check(|rig| {
        let got = check_same_bits(&rig.device, &[1, 2], |q, x| Ok(rig.add(q, x, 5)?))?;
        assert_eq!(got, [6, 7]);
        let nan = check_same_bits(&enq_cpu::device()?, &[0.0], |q, x| Ok(q.fill(x, f32::NAN)?))?;
        assert!(nan[0].is_nan());
        Ok(())
    });
}

#[test]
fn a_sign_that_differs_on_any_one_way_is_found_and_named() {
    type IsWay = fn(&Queue) -> bool;
    check(|rig| {
        let ways: [(&str, IsWay); 3] = [
            ("host-task", |q| q.path() == Path::HostTask),
            ("batch", |q| q.path() == Path::Batch),
            ("out-of-order", Queue::is_out_of_order),
        ];
        for (name, is_way) in ways {
            let error = check_same_bits(&rig.device, &[1.0_f32; 3], |q, x| {
                Ok(q.write(x, &[0.0, 0.0, if is_way(q) { -0.0 } else { 0.0 }])?)
            });
            let message = error.unwrap_err().to_string();
            assert!(message.contains(name) && message.contains("element 2"), "{message}");
        }
        Ok(())
    });
}

#[test]
fn a_call_that_depends_on_more_than_its_arguments_is_found_by_the_replay() {
    static HIDDEN: AtomicU32 = AtomicU32::new(0);
    check(|rig| {
        let outcome = check_same_bits(&rig.device, &[0_u32], |q, x| {
            let call = || {
                // SAFETY: the view is the command's argument.
                Call::<AnyBackend, RawViewMut<u32>>::new("fill", |cx| unsafe {
                    Ok(cx.fill(cx.args(), HIDDEN.load(Ordering::SeqCst))?)
                })
            };
            for value in [1, 2] {
                HIDDEN.store(value, Ordering::SeqCst);
                // SAFETY: a stale replay only writes another number.
                unsafe { op::submit(q, call(), &mut *x) }?;
                q.wait()?;
            }
            Ok(())
        });
        assert!(outcome.unwrap_err().to_string().contains("batch path differs"));
        Ok(())
    });
}
