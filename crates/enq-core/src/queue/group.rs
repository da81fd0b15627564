//! The command-group form: a name and dependencies for the commands inside a closure.

use std::cell::Cell;
use std::ops::Deref;
use std::sync::Arc;

use crate::scheduler::NoWork;
use crate::scope::refuse_in_native;
use crate::sync::Mutex;
use crate::{Error, Event, Queue, Result};

/// What [`Queue::submit`] gives its closure. It dereferences to the queue, so every command and
/// every operator can be submitted through it.
#[derive(Debug)]
pub struct CommandGroup(Queue);

#[derive(Default)]
pub(super) struct Group {
    pub(super) after: Vec<Event>,
    pub(super) name: Option<Arc<str>>,
    /// The events of the commands that were submitted through the group. Only an out-of-order queue
    /// keeps them.
    pub(super) members: Mutex<Vec<Event>>,
}

// A group is copied if it changes while a queue from `with_provider` still shares it.
impl Clone for Group {
    fn clone(&self) -> Self {
        let members = Mutex::new(self.members.lock().clone());
        Self { after: self.after.clone(), name: self.name.clone(), members }
    }
}

impl CommandGroup {
    /// Makes the commands submitted through the group from here on wait for `event`.
    pub fn depends_on(&mut self, event: &Event) -> &mut Self {
        self.0.group_mut().after.push(event.clone());
        self
    }

    /// Gives the commands submitted through the group from here on a name, for errors and traces.
    pub fn name(&mut self, name: &str) -> &mut Self {
        self.0.group_mut().name = Some(name.into());
        self
    }
}

impl Deref for CommandGroup {
    type Target = Queue;

    fn deref(&self) -> &Queue {
        &self.0
    }
}

impl Queue {
    /// Runs `commands` at once, on this thread, with a [`CommandGroup`] for this queue. A group
    /// with dependencies and no command is a barrier. Groups do not nest.
    ///
    /// ```
    /// # fn example(q: &enq_core::Queue, loaded: &enq_core::Event, x: &mut enq_core::Buffer<f32>) -> enq_core::Result<()> {
    /// q.submit(|group| group.name("clear").depends_on(loaded).fill(x, 0.0))
    /// # }
    /// ```
    pub fn submit<R>(&self, commands: impl FnOnce(&mut CommandGroup) -> Result<R>) -> Result<R> {
        self.in_group(commands).map(|(result, _)| result)
    }

    /// [`submit`](Self::submit), with an event that is complete when the group's commands are. On an
    /// out-of-order queue that is how a later group comes to [depend](CommandGroup::depends_on) on
    /// these commands, and not on all.
    pub fn submit_with_event(
        &self,
        commands: impl FnOnce(&mut CommandGroup) -> Result<()>,
    ) -> Result<Event> {
        let (_, members) = self.in_group(commands)?;
        let Some(last) = members.last() else { return self.event() };
        let is_with_last = |timeline: &Arc<_>| Arc::ptr_eq(timeline, &last.point.timeline);
        if members.iter().all(|member| is_with_last(&member.point.timeline)) {
            return Ok(last.clone());
        }
        // The event goes to the last command's stream. On the stream that joins all others, it
        // would also wait for every earlier event.
        let scheduler =
            self.schedulers().iter().find(|scheduler| is_with_last(scheduler.timeline()));
        self.join("event", scheduler.unwrap_or(self.scheduler()), &members, &mut NoWork)
    }

    fn in_group<R>(
        &self,
        commands: impl FnOnce(&mut CommandGroup) -> Result<R>,
    ) -> Result<(R, Vec<Event>)> {
        thread_local!(static INSIDE: Cell<bool> = const { Cell::new(false) });
        struct Leave;
        impl Drop for Leave {
            fn drop(&mut self) {
                INSIDE.set(false);
            }
        }

        refuse_in_native("submitting")?;
        if INSIDE.replace(true) {
            return Err(Error::reentered("another command group", "a command group"));
        }
        let _leave = Leave;
        let mut group = CommandGroup(self.with_group(Group::default()));
        let result = commands(&mut group)?;
        let members = std::mem::take(&mut *group.0.group_mut().members.lock());
        if members.is_empty() {
            group.barrier_after(&[])?;
        }
        Ok((result, members))
    }
}
