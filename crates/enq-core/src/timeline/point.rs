//! A command on a timeline, as something to wait for.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::blocked::{Blocked, Wait};
use super::{Era, Reach, Timeline};
use crate::scope::{Scope, refuse_in_native};
use crate::{Error, Result};

#[derive(Clone)]
pub(crate) struct Point {
    pub(crate) timeline: Arc<Timeline>,
    pub(crate) seq: u64,
    /// The command, at or before `seq`, whose outcome is ours too, and its era.
    pub(crate) verdict: Option<(u64, Arc<Era>)>,
}

impl Point {
    /// Command `seq` of `era`, with its outcome.
    pub(crate) fn in_era(timeline: &Arc<Timeline>, seq: u64, era: Arc<Era>) -> Self {
        Self { timeline: timeline.clone(), seq, verdict: Some((seq, era)) }
    }

    pub(crate) fn is_settled(&self) -> bool {
        self.timeline.settled() >= self.seq
    }

    /// Final once the point is settled.
    pub(crate) fn failure(&self) -> Option<Error> {
        self.verdict.as_ref().and_then(|(seq, era)| era.failure_through(*seq))
    }

    /// The outcome, given that of the wait. An earlier failure comes before a lost device.
    pub(crate) fn outcome(&self, waited: Result<()>) -> Result<()> {
        self.failure().map_or(waited, Err)
    }

    /// Blocks on behalf of the program, and returns the outcome.
    pub(crate) fn wait(&self) -> Result<()> {
        let _blocked = self.begin_wait()?;
        self.outcome(self.timeline.wait(self.seq))
    }

    /// Blocks on behalf of the program until the command is on its stream.
    pub(crate) fn wait_until_issued(&self) -> Result<()> {
        let _blocked = self.begin_wait()?;
        crate::worker::block_on(Reach::issued(&self.timeline, self.seq), None);
        Ok(())
    }

    pub(crate) fn settled(&self) -> Reach {
        Reach::settled(&self.timeline, self.seq)
    }

    /// Refuses a wait that this thread may not make, or that could never end.
    pub(crate) fn check_may_wait(&self) -> Result<()> {
        refuse_in_native("waiting")?;
        match Scope::current() {
            Scope::HostTask { timeline, seq }
                if self.is_held_by(|point| point.timeline.id() == timeline && point.seq >= seq) =>
            {
                Err(Error::deadlock())
            }
            _ => Ok(()),
        }
    }

    /// The same for a wait with no time limit, which lasts until the result is dropped. A host task
    /// announces it before it looks, so of the tasks that close a circle, at least one sees that.
    pub(crate) fn begin_wait(&self) -> Result<Option<Blocked>> {
        let blocked = match Scope::current() {
            Scope::HostTask { timeline, seq } if self.timeline.issued() < self.seq => {
                Some(Blocked::new(Wait { timeline, seq, awaited: self.clone() }))
            }
            _ => None,
        };
        self.check_may_wait().map(|()| blocked)
    }

    /// Whether this point, or anything that it waits for, is not issued yet and is a `culprit`. That
    /// includes what the host tasks in its way are waiting for.
    pub(crate) fn is_held_by(&self, culprit: impl Fn(&Self) -> bool) -> bool {
        if self.timeline.issued() >= self.seq {
            return false;
        }
        let waits = Blocked::all();
        let mut explored = BTreeMap::new();
        let mut open = vec![self.clone()];
        while let Some(point) = open.pop() {
            let through = explored.entry(point.timeline.id()).or_insert(point.timeline.issued());
            if point.seq > *through {
                if culprit(&point) {
                    return true;
                }
                open.extend(point.timeline.dependencies_between(*through, point.seq));
                let tasks = (point.timeline.id(), *through + 1..=point.seq);
                let theirs = waits
                    .iter()
                    .filter(|wait| wait.timeline == tasks.0 && tasks.1.contains(&wait.seq));
                open.extend(theirs.map(|wait| wait.awaited.clone()));
                *through = point.seq;
            }
        }
        false
    }
}
