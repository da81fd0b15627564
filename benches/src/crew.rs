//! A contender that is several, each on a thread of its own.

use std::any::Any;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;

use anyhow::{Context, Result};

use crate::harness::Contender;

/// Its members make each call at the same time, and each waits for its own work.
pub(crate) struct Crew<O> {
    members: Vec<Member<O>>,
    /// What the members use. It outlives their threads.
    _shared: Box<dyn Any>,
}

struct Member<O> {
    orders: Sender<Order>,
    answers: Receiver<Result<Option<O>>>,
    thread: JoinHandle<()>,
}

#[derive(Clone, Copy)]
enum Order {
    Reset,
    Call,
    Output,
}

impl<O: Send + 'static> Crew<O> {
    /// Each of the `count` threads makes its own contender.
    pub(crate) fn new<C: Contender<Output = O>>(
        count: usize,
        shared: impl Any,
        make: impl Fn() -> Result<C> + Clone + Send + 'static,
    ) -> Result<Self> {
        let members = (0..count).map(|_| {
            let ((orders, inbox), (outbox, answers), make) = (channel(), channel(), make.clone());
            let thread = std::thread::spawn(move || match make() {
                Ok(mut own) => {
                    inbox.into_iter().for_each(|order| _ = outbox.send(obey(&mut own, order)));
                }
                Err(error) => _ = outbox.send(Err(error)),
            });
            Member { orders, answers, thread }
        });
        let crew = Self { members: members.collect(), _shared: Box::new(shared) };
        crew.all(Order::Reset).map(|_| crew)
    }

    fn all(&self, order: Order) -> Result<Vec<O>> {
        // A member that has gone has left its reason.
        self.members.iter().for_each(|member| _ = member.orders.send(order));
        let answers = self.members.iter().map(|member| member.answers.recv());
        answers
            .filter_map(|answer| answer.context("a thread panicked").flatten().transpose())
            .collect()
    }
}

fn obey<C: Contender>(own: &mut C, order: Order) -> Result<Option<C::Output>> {
    match order {
        Order::Reset => own.reset().map(|()| None),
        Order::Call => own.call().and_then(|()| own.wait()).map(|()| None),
        Order::Output => own.output().map(Some),
    }
}

impl<O: Send + 'static> Contender for Crew<O> {
    type Output = Vec<O>;

    fn reset(&mut self) -> Result<()> {
        self.all(Order::Reset).map(drop)
    }

    fn call(&mut self) -> Result<()> {
        self.all(Order::Call).map(drop)
    }

    fn wait(&mut self) -> Result<()> {
        Ok(())
    }

    fn output(&mut self) -> Result<Vec<O>> {
        self.all(Order::Output)
    }
}

impl<O> Drop for Crew<O> {
    fn drop(&mut self) {
        for Member { orders, thread, .. } in self.members.drain(..) {
            drop(orders);
            // A panic has been printed, and `all` has reported it.
            let _ = thread.join();
        }
    }
}
