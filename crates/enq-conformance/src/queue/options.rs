//! Priorities, synchronous queues and the command-group form.

use std::time::Duration;

use enq_core::prelude::*;
use enq_core::{Priority, Provider, UserEvent};

use super::{Broken, Runs, fail, is_broken};
use crate::Target;
use crate::check::{Checked, each, ensure, holds, mentions, need, not_yet, refused, same};
use crate::fixture::{Hold, Mix};

cases![
    queues_of_every_priority_keep_their_order_and_wait_for_each_other,
    a_command_group_gives_what_the_plain_calls_give,
    a_command_group_waits_for_its_events_even_if_it_is_empty,
    a_synchronous_queue_has_finished_each_command_when_the_call_returns,
    a_synchronous_queue_returns_a_failure_from_the_call_that_caused_it,
    a_synchronous_queue_does_not_wait_where_that_would_hang,
];

fn queues_of_every_priority_keep_their_order_and_wait_for_each_other(t: &Target) -> Checked {
    need(t.device().info().priorities, "priorities")?;
    let mut x = t.queue()?.zeros(8)?;
    let priorities = [Priority::Low, Priority::High, Priority::Normal, Priority::Low];
    for (digit, priority) in (1..).zip(priorities) {
        let q = Queue::with_options(t.device(), t.options().priority(priority))?;
        same(q.priority(), priority)?;
        Mix::new(10, digit).after(Duration::from_micros(500)).on(&q, &mut x)?;
    }
    holds(&t.queue()?, &x, &[1234; 8])
}

fn a_command_group_gives_what_the_plain_calls_give(t: &Target) -> Checked {
    let q = t.queue()?;
    each(t.vias(), |via| {
        let (mut plain, mut grouped) = (q.filled(8, 2)?, q.filled(8, 2)?);
        let before = q.stats().commands;
        Mix::new(3, 1).submit(&q, via, None, plain.view_mut())?;
        q.submit(|group| Mix::new(3, 1).submit(group, via, None, grouped.view_mut()))?;
        q.submit(|_| Ok(()))?;
        same(q.stats().commands - before, 2)?;
        holds(&q, &plain, &[7; 8])?;
        holds(&q, &grouped, &[7; 8])
    })?;
    is_broken(q.submit::<()>(|_| Err(enq_core::BoxError::from(Broken(1)).into())), 1)?;
    Ok(q.submit_with_event(|_| Ok(()))?.wait()?)
}

fn a_command_group_waits_for_its_events_even_if_it_is_empty(t: &Target) -> Checked {
    each(Hold::BOTH, |hold| {
        let ([gated, full, other, empty], runs) = (t.queues()?, Runs::default());
        let gate = hold.shut(&gated)?;
        let event = gated.event()?;
        let done = [
            full.submit_with_event(|group| group.depends_on(&event).host_task((), runs.task()))?,
            other.submit_with_event(|group| {
                group.depends_on(&event).with_provider(Provider::Vendor).host_task((), runs.task())
            })?,
            empty.submit_with_event(|group| {
                group.depends_on(&event);
                Ok(())
            })?,
        ];
        not_yet("a group", || runs.count() > 0 || done.iter().any(Event::is_complete))?;
        gate.open()?;
        done.iter().try_for_each(Event::wait)?;
        same(runs.count(), 2)
    })
}

fn synchronous(t: &Target) -> Checked<Queue> {
    Ok(Queue::with_options(t.device(), t.options().synchronous(true))?)
}

fn a_synchronous_queue_has_finished_each_command_when_the_call_returns(t: &Target) -> Checked {
    let (q, other) = (synchronous(t)?, t.queue()?);
    let slow = Mix::add(1).after(Duration::from_millis(2));
    each(t.vias(), |via| {
        let mut x = other.zeros(8)?;
        slow.submit(&other, via, None, x.view_mut())?;
        slow.submit(&q, via, None, x.view_mut())?;
        ensure!(other.event()?.is_complete());
        let commands = q.stats().commands;
        // An event of a queue that is known to be idle needs no command.
        ensure!(q.event()?.is_complete() && q.stats().commands == commands);
        let download = q.download(&x)?;
        ensure!(download.is_complete());
        same(download.wait()?, vec![2; 8])
    })
}

fn a_synchronous_queue_returns_a_failure_from_the_call_that_caused_it(t: &Target) -> Checked {
    let q = synchronous(t)?;
    is_broken(fail(&q, 1), 1)?;
    let x = q.filled(4, 1_u32)?;
    is_broken(q.download(&x)?.wait(), 1)?;
    ensure!(q.take_error().is_some());
    let panicked = q.submit(|g| g.name("culprit").host_task((), |()| super::panic_quietly("boom")));
    mentions(refused!(panicked, Panicked), "culprit")
}

fn a_synchronous_queue_does_not_wait_where_that_would_hang(t: &Target) -> Checked {
    let (q, other, user) = (synchronous(t)?, synchronous(t)?, UserEvent::new());
    let mut x = q.zeros(4)?;
    q.barrier_after(&[user.event()])?;
    Mix::add(1).on(&q, &mut x)?;
    Mix::add(1).on(&other, &mut x)?;
    user.complete();
    holds(&q, &x, &[2; 4])?;

    let (own, runs) = (q.clone(), Runs::default());
    let later = runs.task();
    q.host_task((), move |()| Ok(own.host_task((), later)?))?;
    q.wait()?;
    same(runs.count(), 1)
}
