//! Where lanes note their reads of a resource that several of them keep reading, such as weights.
//!
//! A lane with a seat has nothing to wait for, and writes only to the seat's own cache line. So
//! threads that read one buffer do not slow each other down.

use crate::sync::Mutex;
use crate::timeline::Timeline;

/// Lanes that are made in a row get different ones. One that finds its seat taken does without.
const SEATS: usize = 16;

#[derive(Default)]
pub(crate) struct Seats([Seat; SEATS]);

/// Processors fetch cache lines in pairs.
#[derive(Default)]
#[repr(align(128))]
struct Seat(Mutex<Option<Reader>>);

#[derive(Clone, Copy)]
struct Reader {
    lane: u64,
    /// The last write of the resource's first lane, which records writes without any lock.
    home_write: u64,
    read: u64,
}

impl Seats {
    fn of(&self, lane: &Timeline) -> &Mutex<Option<Reader>> {
        &self.0[lane.id() as usize % SEATS].0
    }

    /// Seats `lane`, which need not wait for any write up to `home_write`, unless another is there.
    pub(crate) fn offer(&self, lane: &Timeline, home_write: u64) {
        let mut seat = self.of(lane).lock();
        let reader = seat.get_or_insert(Reader { lane: lane.id(), home_write, read: 0 });
        if reader.lane == lane.id() {
            reader.home_write = home_write;
        }
    }

    /// If `lane` was seated after `home_write`, notes that its command `seq` reads. 0 only asks.
    pub(crate) fn read(&self, lane: &Timeline, home_write: u64, seq: u64) -> bool {
        let mut seat = self.of(lane).lock();
        let own = seat.as_mut().filter(|it| it.lane == lane.id() && it.home_write == home_write);
        own.map(|reader| reader.read = reader.read.max(seq)).is_some()
    }

    /// The last read that `lane` has noted here, or 0. With `vacate`, it notes no more.
    pub(crate) fn last_read(&self, lane: &Timeline, vacate: bool) -> u64 {
        let mut seat = self.of(lane).lock();
        let own = seat.filter(|reader| reader.lane == lane.id());
        seat.take_if(|_| vacate && own.is_some());
        own.map_or(0, |reader| reader.read)
    }
}
