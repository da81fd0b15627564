//! A call with its arguments, as the work of a command.

use std::any::Any;
use std::hash::Hash;
use std::marker::PhantomData;

use super::{Call, Context, Interop, State};
use crate::args::ArgBits;
use crate::scheduler::{IssueContext, Mode, Replay, ReplayableCall, States, Stream, Task};
use crate::{RawArgs, Result};

pub(super) struct Submitted<B, R, S: State> {
    pub(super) call: Call<B, R, S>,
    pub(super) args: R,
}

type Identity<B, R, S> = (<S as State>::Key, PhantomData<fn(B, R, S)>);

impl<B: Interop, R: RawArgs, S: State> Submitted<B, R, S> {
    #[inline(always)]
    pub(super) fn enqueue(&self, issue: IssueContext<'_>, stream: &mut Stream) -> Result<()> {
        let _current = issue.bind()?;
        let Stream { states, scratch, .. } = stream;
        let state = states.get::<S>(issue, self.call.key)?;
        scratch.lend(issue, self.scratch_bytes(state)?, |scratch| self.call(issue, state, scratch))
    }

    #[inline(always)]
    fn scratch_bytes(&self, state: &mut S) -> Result<usize> {
        Ok(self.call.scratch.map_or(Ok(0), |bytes| bytes(state, &self.args))?)
    }

    #[inline(always)]
    fn call(&self, issue: IssueContext<'_>, state: &mut S, scratch: *mut [u8]) -> Result<()> {
        let context = &mut Context::new(issue, &self.args, state, scratch, self.call.is_short);
        issue.after_start((self.call.enqueue)(context))
    }
}

impl<B: Interop, R: RawArgs, S: State> Task for Submitted<B, R, S> {
    #[inline(always)]
    fn run(&mut self, issue: IssueContext<'_>, stream: &mut Stream) -> Result<()> {
        issue.scheduler.count(Mode::Native, 1);
        self.enqueue(issue, stream)
    }

    fn replay(&self) -> Replay<'_> {
        Replay::Call(self)
    }
}

impl<B: Interop, R: RawArgs, S: State> ReplayableCall for Submitted<B, R, S> {
    fn function(&self) -> usize {
        self.call.enqueue as usize
    }

    fn describe(&self, words: &mut ArgBits) {
        words.push(self.call.scratch.map_or(0, |bytes| bytes as usize as u64));
        self.args.describe(words);
        self.call.key.hash(words);
    }

    fn identity(&self) -> Box<dyn Any + Send> {
        Box::<Identity<B, R, S>>::new((self.call.key, PhantomData))
    }

    fn has_identity(&self, identity: &dyn Any) -> bool {
        identity.downcast_ref::<Identity<B, R, S>>().is_some_and(|(key, _)| *key == self.call.key)
    }

    fn prepare(&self, issue: IssueContext<'_>, states: &mut States) -> Result<usize> {
        let _current = issue.bind()?;
        self.scratch_bytes(states.get::<S>(issue, self.call.key)?)
    }

    fn record(
        &self,
        issue: IssueContext<'_>,
        states: &mut States,
        scratch: *mut [u8],
    ) -> Result<()> {
        let _current = issue.bind()?;
        self.call(issue, states.get::<S>(issue, self.call.key)?, scratch)
    }

    fn is_native_command(&self) -> bool {
        true
    }

    fn is_self_contained(&self) -> bool {
        self.call.is_self_contained
    }
}
