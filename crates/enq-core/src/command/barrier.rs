//! Commands that only mark or order: events and barriers.

use std::sync::Arc;

use super::{Command, Mode};
use crate::driver::Marker;
use crate::timeline::Point;
use crate::{Event, Queue, Result};

impl Queue {
    /// An event that is complete when the commands submitted so far are.
    pub fn event(&self) -> Result<Event> {
        crate::scope::refuse_in_native("submitting")?;
        self.device().driver().check()?;
        let timeline = self.timeline();
        let (era, last) = (timeline.era(), timeline.submitted());
        if timeline.settled() >= last && !self.is_grouped() {
            return Ok(Event::new(Point::in_era(timeline, last, era)));
        }
        self.run_marked(Command::new("event", Mode::Transfer), &(), |_, _| Ok(()))
    }

    /// An [event](Self::event) that also takes the device's time, for [`Event::duration_since`].
    pub fn timed_event(&self) -> Result<Event> {
        let driver = self.device().driver();
        let timer = Arc::new(Marker::new(driver, true).map_err(|error| driver.note(error))?);
        let marker = timer.clone();
        let event =
            self.run_marked(Command::new("timed event", Mode::Transfer), &(), move |issue, _| {
                // SAFETY: both are this device's, and the marker is read only once this has succeeded.
                unsafe { issue.call(|backend| backend.record(marker.raw(), issue.stream)) }
            })?;
        Ok(Event { timer: Some(timer), ..event })
    }

    /// Makes later commands wait for all earlier ones, without blocking the host. An in-order queue
    /// does that anyway, so it costs no call of the driver.
    pub fn barrier(&self) -> Result<()> {
        self.barrier_after(&[])
    }

    /// Makes later commands wait for `events`, without blocking the host. They may come from any
    /// queue of any device, or from a [`UserEvent`](crate::UserEvent). Their failure is this queue's.
    pub fn barrier_after(&self, events: &[Event]) -> Result<()> {
        if events.is_empty() && !self.is_grouped() {
            crate::scope::refuse_in_native("submitting")?;
            return self.device().driver().check();
        }
        let command = Command { after: events, ..Command::new("barrier", Mode::Transfer) };
        self.run(command, &(), |_, _| Ok(()))
    }
}
