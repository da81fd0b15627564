//! The command-group form: a name and dependencies for the commands inside a closure.

use std::cell::Cell;
use std::ops::Deref;
use std::sync::Arc;

use crate::scope::refuse_in_native;
use crate::{Error, Event, Queue, Result};

/// What [`Queue::submit`] gives its closure. It dereferences to the queue, so every command and
/// every operator can be submitted through it.
#[derive(Debug)]
pub struct CommandGroup(Queue);

#[derive(Default)]
pub(crate) struct Group {
    pub(crate) after: Vec<Event>,
    pub(crate) name: Option<Arc<str>>,
}

impl CommandGroup {
    /// Makes the commands submitted through the group from here on wait for `event`.
    pub fn depends_on(&mut self, event: &Event) -> &mut Self {
        self.0.group_mut().after.push(event.clone());
        self
    }

    /// Gives the commands submitted through the group from here on a name, for errors.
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
        group.barrier()?;
        Ok(result)
    }

    /// [`submit`](Self::submit), followed by an [event](Self::event).
    pub fn submit_with_event(
        &self,
        commands: impl FnOnce(&mut CommandGroup) -> Result<()>,
    ) -> Result<Event> {
        self.submit(commands).and_then(|()| self.event())
    }
}
