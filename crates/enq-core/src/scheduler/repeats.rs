//! Finds the batches that never repeat. Gathering their commands only delays them, so most such batches
//! are run as plain calls.

use std::panic::Location;

/// After this many batches in a row that had nothing but new runs, only samples are gathered.
const NEW_BATCHES_TO_BACK_OFF: u32 = 16;
/// The batches from one sample to the next.
const SAMPLE_PERIOD: u32 = 16;
/// The batches of a sample. The second shows whether the program has begun to repeat the first.
const SAMPLE_LENGTH: u32 = 2;

/// What is known of the batches that were last opened, all at one place in the program.
#[derive(Default)]
pub(crate) struct Repeats {
    place: Option<&'static Location<'static>>,
    /// The batches since the last that was not new, whether they were gathered or not.
    new_batches: u32,
    /// Whether the last batch was gathered, and none of its runs is known to be new.
    is_in_doubt: bool,
}

impl Repeats {
    /// Counts a batch that is opened at `place`, and decides whether it gathers its commands.
    pub(crate) fn should_gather(&mut self, place: &'static Location<'static>) -> bool {
        if self.place.replace(place).is_none_or(|last| !std::ptr::eq(last, place))
            || self.is_in_doubt
        {
            self.new_batches = 0;
        }
        let gathers = match self.new_batches.checked_sub(NEW_BATCHES_TO_BACK_OFF) {
            Some(since) => since % SAMPLE_PERIOD >= SAMPLE_PERIOD - SAMPLE_LENGTH,
            None => true,
        };
        (self.new_batches, self.is_in_doubt) = (self.new_batches.wrapping_add(1), gathers);
        gathers
    }

    /// Notes a run that is being issued, and whether its commands have never come before.
    pub(crate) fn note_run(&mut self, is_new: bool) {
        self.is_in_doubt = false;
        if !is_new {
            self.new_batches = 0;
        }
    }
}
