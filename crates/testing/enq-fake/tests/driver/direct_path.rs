//! On a warm in-order queue, a command is one call of the driver and nothing else.

use std::collections::BTreeMap;

use enq_core::op::{self, AnyBackend, Call, InitContext, State};
use enq_core::view::{RawView, RawViewMut};
use enq_core::{
    AsView, AsViewMut, BoxError, Buffer, Code, LaunchDims, Queue, RawKernel, Result, UserEvent,
};
use enq_fake::rig::{Rig, check, eventually};
use enq_kernel::{Launch, Reducer, Sum, kernel};

use crate::HEAP;

const COMMANDS: u64 = 1000;

/// Makes a command that reads the one buffer and writes the other, and names its driver call.
type Subject = fn(&Rig) -> Result<(Submit, &'static str)>;
type Submit = Box<dyn Fn(&Queue, &Buffer<u32>, &mut Buffer<u32>) -> Result<()>>;

#[test]
fn a_raw_launch_is_one_call_and_no_allocation() {
    assert_free(raw_launch);
}

#[test]
fn a_generated_kernel_is_one_call_and_no_allocation() {
    assert_free(generated_kernel);
}

#[test]
fn a_reduction_over_two_axes_is_one_call_and_no_allocation() {
    assert_free(reduction);
}

#[test]
fn a_native_command_is_one_call_and_no_allocation() {
    assert_free(native_command);
}

#[test]
fn an_operator_call_with_state_and_scratch_is_one_call_and_no_allocation() {
    assert_free(operator_call);
}

#[test]
fn writes_of_ever_new_parts_are_one_call_and_no_allocation() {
    check(|rig| {
        let (q, mut places) = (rig.queue()?, 0..);
        let mut x = q.zeros(COMMANDS as usize + 1)?;
        let mut submit =
            || rig.add(&q, &mut x.slice_mut(places.next().map_or(0..0, |at| at..at + 1))?, 1);
        submit()?;
        assert_eq!(cost(rig, submit), (0, [("launch", COMMANDS)].into()));
        assert_eq!(q.download(&x)?.wait()?, [1; COMMANDS as usize + 1]);
        Ok(())
    });
}

#[test]
fn a_buffer_whose_failure_was_overwritten_is_as_free_as_before() {
    check(|rig| {
        let (q, (submit, call)) = (rig.queue()?, raw_launch(rig)?);
        let (x, mut y) = (q.upload(&[1, 2])?, q.zeros(2)?);
        q.host_task(&mut y, |_| Err("broken".into()))?;
        assert!(q.wait().is_err() && q.take_error().is_some());
        // Commands are held until the thread that ran the task has handed the stream back.
        let mut other = q.zeros(2)?;
        eventually("the queue issues its commands directly", || {
            q.wait().unwrap();
            HEAP.allocations_in(|| submit(&q, &x, &mut other).unwrap()) == 0
        });
        (0..2).try_for_each(|at| q.fill(&mut y.slice_mut(at..=at)?, 0))?;
        submit(&q, &x, &mut y)?;
        assert_eq!(cost(rig, || submit(&q, &x, &mut y)), (0, [(call, COMMANDS)].into()));
        Ok(q.wait()?)
    });
}

#[test]
fn the_counter_sees_that_held_commands_allocate() {
    for subject in [raw_launch, generated_kernel, native_command, operator_call] {
        check(move |rig| {
            let (q, (submit, _)) = (rig.queue()?, subject(rig)?);
            let (x, mut y) = (q.upload(&[1, 2])?, q.zeros(2)?);
            submit(&q, &x, &mut y)?;
            let gate = UserEvent::new();
            q.barrier_after(&[gate.event()])?;

            let (allocations, calls) = cost(rig, || submit(&q, &x, &mut y));
            assert!(allocations >= COMMANDS, "only {allocations} allocations were seen");
            assert_eq!(calls, BTreeMap::new());
            gate.complete();
            Ok(q.wait()?)
        });
    }
}

/// Whichever queue wrote the input, and whether or not that write has finished.
fn assert_free(subject: Subject) {
    for (other_queue, finished) in [(false, true), (false, false), (true, true), (true, false)] {
        check(move |rig| {
            let (q, (submit, call)) = (rig.queue()?, subject(rig)?);
            let writer = if other_queue { rig.queue()? } else { q.clone() };
            let pause = rig.fake.pause();
            let (x, mut y) = (writer.upload(&[1, 2])?, q.zeros(2)?);
            let pause = (!finished).then_some(pause);
            if finished {
                writer.wait()?;
            }
            submit(&q, &x, &mut y)?;

            let (allocations, calls) = cost(rig, || submit(&q, &x, &mut y));
            let case = format!("other queue: {other_queue}, finished: {finished}");
            assert_eq!(allocations, 0, "{case}");
            assert_eq!(calls, [(call, COMMANDS)].into(), "{case}");
            drop(pause);
            assert_eq!(q.download(&y)?.wait()?, [1, 2], "{case}");
            Ok(())
        });
    }
}

fn cost(rig: &Rig, mut submit: impl FnMut() -> Result<()>) -> (u64, BTreeMap<&'static str, u64>) {
    rig.fake.reset_calls();
    let allocations = HEAP.allocations_in(|| (0..COMMANDS).for_each(|_| submit().unwrap()));
    (allocations, rig.fake.calls())
}

fn raw_launch(rig: &Rig) -> Result<(Submit, &'static str)> {
    // SAFETY: the launch below gives two addresses of two elements.
    rig.fake.register("copy", &[size_of::<usize>(); 2], |_, params| unsafe {
        let [src, dst] = [0, 1].map(|index| params[index].cast::<*mut [u32; 2]>().read());
        *dst = *src;
    });
    // SAFETY: it is source, not a code object.
    let copy = unsafe { RawKernel::load(&rig.device, Code::source("copy"), "copy") }?;
    let dims = LaunchDims::linear(1, 1);
    // SAFETY: the kernel reads the first and writes the second.
    Ok((Box::new(move |q, x, y| unsafe { q.launch_raw(&copy, dims, (x, y)) }), "launch"))
}

fn generated_kernel(rig: &Rig) -> Result<(Submit, &'static str)> {
    #[kernel]
    fn assign(x: &u32, y: &mut u32) {
        *y = *x;
    }

    // A header and the range, then an address and three strides for each parameter.
    // SAFETY: the launch below gives two addresses of two elements.
    rig.fake.register("k_assign", &[32, 24, 8, 24, 8, 24], |_, params| unsafe {
        let [src, dst] = [2, 4].map(|index| params[index].cast::<*mut [u32; 2]>().read());
        *dst = *src;
    });
    Ok((Box::new(|q, x, y| q.launch(2, assign(x, y))), "launch"))
}

fn reduction(rig: &Rig) -> Result<(Submit, &'static str)> {
    #[kernel]
    fn sum_twice(x: &u32, first: Reducer<u32, Sum>, second: Reducer<u32, Sum>) {
        first.combine(*x % 2);
        second.combine(*x / 2 * 2);
    }

    // SAFETY: the launch below gives the address of two elements, and those of two results.
    rig.fake.register("k_sum_twice", &[32, 24, 8, 24, 8, 8], |_, params| unsafe {
        let [src, first, second] = [2, 4, 5].map(|index| params[index].cast::<*mut u32>().read());
        (*first, *second) = (*src, *src.add(1));
    });
    let submit: Submit = Box::new(|q, x, y| {
        let (mut first, mut second) = y.split_at_mut(1)?;
        q.launch([1, 2], sum_twice(x, &mut first, &mut second))
    });
    Ok((submit, "launch"))
}

fn native_command(_: &Rig) -> Result<(Submit, &'static str)> {
    // SAFETY: the closure only enqueues a copy between its arguments.
    let submit: Submit = Box::new(|q, x, y| unsafe {
        q.native::<AnyBackend, _>((x, y), |cx| Ok(cx.copy(cx.args().0, cx.args().1)?))
    });
    Ok((submit, "memcpy"))
}

fn operator_call(_: &Rig) -> Result<(Submit, &'static str)> {
    struct Handle {
        scratch_bytes: usize,
    }

    impl State for Handle {
        type Key = ();

        fn init(cx: &mut InitContext<'_>, (): &()) -> Result<Self, BoxError> {
            cx.workspace(1 << 16)?;
            Ok(Self { scratch_bytes: 4096 })
        }
    }

    let submit: Submit = Box::new(|q, x, y| {
        let call = Call::<AnyBackend, (RawView<u32>, RawViewMut<u32>), Handle>::new("copy", |cx| {
            assert_eq!(cx.scratch().len(), 4096);
            // SAFETY: both are the call's arguments.
            Ok(unsafe { cx.copy(cx.args().0, cx.args().1) }?)
        });
        let call = call.scratch(|handle, _| Ok(handle.scratch_bytes));
        // SAFETY: the call only enqueues a copy between its arguments.
        unsafe { op::submit(q, call, (x.view(), y)) }
    });
    Ok((submit, "memcpy"))
}
