//! How a generated kernel tells the host of a bad index or a zero divisor, with the device unharmed.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use crate::Error;

/// The bits of what can go wrong in a generated kernel.
#[derive(Debug)]
pub enum Fault {}

/// A bounds check in a kernel's source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IndexSite {
    /// What is indexed there, as a message words it. There are several if the place does not tell them apart.
    pub names: Vec<String>,
    /// The file and the line.
    pub place: String,
    /// Whether the index can be negative.
    pub is_signed: bool,
    /// What the index is compared with.
    pub limit: IndexLimit,
}

/// What a bounds check compares an index with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IndexLimit {
    /// The length of something with one axis.
    Length,
    /// The size of this axis of a matrix or a tensor.
    Axis(u8),
    /// The end of the range whose start the index is.
    RangeEnd,
}

impl IndexLimit {
    /// The limit on `axis` of something with `rank` axes.
    #[inline(always)]
    pub const fn of_axis(axis: usize, rank: usize) -> Self {
        if rank == 1 { Self::Length } else { Self::Axis(axis as u8) }
    }
}

/// Kernels' names and sites, by number.
static KERNELS: Mutex<Vec<(&'static str, Vec<IndexSite>)>> = Mutex::new(Vec::new());

impl IndexSite {
    /// Describes a failure of this check for an error message.
    pub fn describe(&self, index: u64, len: u64) -> String {
        let index = if self.is_signed { i128::from(index.cast_signed()) } else { index.into() };
        let whole = if self.names.is_empty() { "a value".into() } else { self.names.join(" or ") };
        let (role, what, limit) = match self.limit {
            IndexLimit::Length => ("index", whole, "length"),
            IndexLimit::Axis(axis) => ("index", format!("axis {axis} of {whole}"), "length"),
            IndexLimit::RangeEnd => ("start", format!("a range of {whole}"), "end"),
        };
        let place = &self.place;
        format!(
            "the {role} {index} was out of bounds for {what}, whose {limit} is {len}, at {place}"
        )
    }
}

impl Fault {
    /// An index was out of bounds.
    pub const BAD_INDEX: u32 = 1;
    /// An integer was divided by zero, or a loop's step was not positive.
    pub const ZERO_DIVISOR: u32 = 2;

    /// Describes the fault `bits` for an error message.
    pub fn describe(bits: u32) -> &'static str {
        match bits & Self::BAD_INDEX {
            0 => "an integer was divided by zero, or a loop's step was not positive",
            _ => "an index was out of bounds",
        }
    }

    pub(crate) fn number_of(name: &'static str, sites: Vec<IndexSite>) -> u32 {
        let (mut kernels, own) =
            (KERNELS.lock().unwrap_or_else(PoisonError::into_inner), (name, sites));
        let number = kernels.iter().position(|known| *known == own).unwrap_or(kernels.len());
        if number == kernels.len() {
            kernels.push(own);
        }
        number as u32
    }
}

/// A graph has at most this many commands, so the remainders of their numbers tell them apart.
pub(crate) const FAULT_SLOTS: usize = 1024;
/// The size of a fault record.
pub(crate) const FAULT_RECORD_BYTES: usize = size_of::<Record>();

/// The pinned memory in which a GPU's kernels report faults. `enq-kernel`'s `prelude/base.h` writes it.
///
/// The kernels of a graph may run in any order, and at once. Each fills its own command's slot, and
/// the record names the failure with the lowest rank among those that the program has not taken.
#[repr(C)]
struct Record {
    /// See [`failure_rank`]. One is added if the slot has no site, index and length.
    rank: AtomicU64,
    /// The last command whose failure the program has taken.
    taken: AtomicU64,
    /// The kernel's number above the [`Fault`]'s bits; the number of the [`IndexSite`]; the index; the length.
    slots: [[AtomicU64; 4]; FAULT_SLOTS],
}

/// The lowest rank that a failure of the command `seq` can have.
pub(crate) fn failure_rank(seq: u64) -> u64 {
    2 * seq
}

/// The fault record of a stream. Its memory stays valid until the stream's last command is settled.
pub(super) struct FaultRecord(*const Record);

// SAFETY: the host only reaches it through atomics.
unsafe impl Send for FaultRecord {}

impl FaultRecord {
    /// # Safety
    /// - `memory` is [`FAULT_RECORD_BYTES`] of aligned host memory that no work is using. It stays valid
    ///   while a command is unsettled or the queue lives.
    pub(super) unsafe fn new(memory: *mut u8, taken: u64) -> Self {
        // SAFETY: the caller's promise.
        unsafe { memory.write_bytes(0, FAULT_RECORD_BYTES) };
        let record = Self(memory.cast());
        record.forget_through(taken);
        record
    }

    fn record(&self) -> &Record {
        // SAFETY: the promise of `new`. The record is only used to settle a command, or by a live
        // queue.
        unsafe { &*self.0 }
    }

    /// The failure of a finished command in `after < seq <= through`.
    pub(super) fn failure_between(&self, after: u64, through: u64) -> Option<(u64, Error)> {
        let Record { rank, slots, .. } = self.record();
        let rank = rank.load(Ordering::Acquire);
        let seq = Some(rank / 2).filter(|seq| (after + 1..=through).contains(seq))?;
        let [what, site, index, len] =
            slots[seq as usize % FAULT_SLOTS].each_ref().map(|word| word.load(Ordering::Acquire));
        let kernels = KERNELS.lock().unwrap_or_else(PoisonError::into_inner);
        let (name, sites) = kernels
            .get((what >> 32) as usize)
            .map_or(("a kernel", &[][..]), |(name, sites)| (name, sites));
        let fault = match sites.get(site as usize).filter(|_| rank == failure_rank(seq)) {
            Some(site) => site.describe(index, len),
            None => Fault::describe(what as u32).into(),
        };
        Some((seq, Error::kernel_fault(fault).in_command(name)))
    }

    /// Lets later commands overwrite the failure of one up to `seq`.
    pub(super) fn forget_through(&self, seq: u64) {
        self.record().taken.store(seq, Ordering::SeqCst);
    }
}
