//! Decides when to capture a graph, when to plan, and where to split a run. It sees only digests, and calls no
//! driver.

use super::keys::{Class, Entry};
use crate::args::ArgBits;
use crate::lru::LruCache;
use crate::{BatchCause, Error};

/// A segment is captured when it has occurred this many times. By then, issuing it directly has
/// cost about as much as a capture does.
const OCCURRENCES_TO_CAPTURE: u32 = 3;
/// A segment is planned when it has occurred this many times, however eager the queue is to capture.
const OCCURRENCES_TO_PLAN: u32 = 3;
/// The capacity of each table of a [`Policy`].
const TABLE_CAPACITY: usize = 128;
/// A call whose key has changed stays out of graphs for this many runs of the same functions.
const EXCLUDED_RUNS: u8 = 16;
/// A failed capture is tried again after this many runs. The delay doubles with each further
/// failure.
const FIRST_RETRY_DELAY: u64 = 64;

/// Captures are paid for with credit, in estimated nanoseconds. A command that is issued directly
/// earns a thirtieth of its cost, and a replayed one a third of the time that it saved. So once
/// this initial credit is spent, graphs that are never reused slow a program by a few percent at
/// most.
const MAX_CREDIT: u64 = 50_000_000;
const COST_OF_A_GRAPH: u64 = 40_000;
const COST_OF_A_NODE: u64 = 10_000;
const EARNED_BY_ISSUING: u64 = 120;
const EARNED_BY_REPLAYING: u64 = 1_000;

/// Plans and compilations have a credit of their own, which commands earn in the same way. A
/// compilation takes longer than it is charged, but on another core.
const MAX_PLANNING_CREDIT: i64 = 2_000_000_000;
const COST_OF_PLANNING_A_COMMAND: u64 = 5_000;
const COST_OF_A_COMPILATION: u64 = 10_000_000;

pub(super) struct Policy {
    /// How often each segment has occurred with no graph, by its digest.
    occurrences: LruCache<u32>,
    /// The same for segments with no plan.
    unplanned: LruCache<u32>,
    /// The history of each command of a run. The table's key is a digest of the run's functions.
    structures: LruCache<Vec<History>>,
    /// What has failed to be captured: a function, a key or, if no command was to blame, a segment.
    exclusions: LruCache<Exclusion>,
    credit: u64,
    /// It is negative after a plan that cost more than there was.
    planning_credit: i64,
    runs: u64,
    /// Whether [`Policy::cuts`] has found that the current run's functions have not come before.
    is_new: bool,
    /// The run at which the last exclusion ends. From then on `exclusions` need not be searched.
    excluded_until: u64,
}

/// How a command's key has changed from run to run.
struct History {
    /// The digests of its last key, and of the addresses and the shapes in that.
    last: [u64; 3],
    /// For how many more runs it stays out of graphs, and why.
    excluded_runs: u8,
    change: Change,
}

#[derive(Clone, Copy)]
enum Change {
    Value,
    Address,
    Shape,
}

impl History {
    fn new(entry: &Entry) -> Self {
        let last = [entry.key, entry.addresses, entry.shapes];
        Self { last, excluded_runs: 0, change: Change::Value }
    }

    /// Notes the command's newest `entry`, and says why it stays out of graphs if it does.
    fn update(&mut self, entry: &Entry) -> Option<BatchCause> {
        let [key, addresses, shapes] = std::mem::replace(&mut self.last, Self::new(entry).last);
        self.excluded_runs = self.excluded_runs.saturating_sub(1);
        if key != entry.key {
            self.excluded_runs = EXCLUDED_RUNS;
            self.change = match (shapes != entry.shapes, addresses != entry.addresses) {
                (true, _) => Change::Shape,
                (false, true) => Change::Address,
                (false, false) => Change::Value,
            };
        }
        (self.excluded_runs > 0).then(|| match (entry.class, self.change) {
            (Class::Transfer | Class::Fill(_) | Class::Copy(_), _) => BatchCause::TransferChanged,
            (_, Change::Value) => BatchCause::ArgumentsChanged,
            (_, Change::Address) => BatchCause::AddressChanged,
            (_, Change::Shape) => BatchCause::ShapeChanged,
        })
    }
}

struct Exclusion {
    until: u64,
    delay: u64,
    error: Error,
}

fn nodes(entries: &[Entry]) -> u64 {
    entries.iter().filter(|entry| entry.function != 0).count() as u64
}

fn is_too_short(entries: &[Entry], eager: bool) -> bool {
    nodes(entries) < if eager { 1 } else { 2 }
}

fn cost(entries: &[Entry]) -> u64 {
    COST_OF_A_GRAPH + nodes(entries) * COST_OF_A_NODE
}

impl Policy {
    pub(super) fn new() -> Self {
        Self {
            occurrences: LruCache::new(TABLE_CAPACITY),
            unplanned: LruCache::new(TABLE_CAPACITY),
            structures: LruCache::new(TABLE_CAPACITY),
            exclusions: LruCache::new(TABLE_CAPACITY),
            credit: MAX_CREDIT,
            planning_credit: MAX_PLANNING_CREDIT,
            runs: 0,
            is_new: false,
            excluded_until: 0,
        }
    }

    pub(super) fn begin_run(&mut self) {
        (self.runs, self.is_new) = (self.runs + 1, false);
    }

    pub(super) fn is_run_new(&self) -> bool {
        self.is_new
    }

    /// Counts an occurrence of a segment that has no graph, and decides whether to capture it now.
    /// If so, the cost is taken from the credit. A segment that `is_planned` has occurred often enough.
    pub(super) fn allow_capture(
        &mut self,
        digest: u64,
        entries: &[Entry],
        eager: bool,
        is_planned: bool,
    ) -> Result<(), BatchCause> {
        if is_too_short(entries, eager) {
            return Err(BatchCause::TooShort);
        }
        let mut parts =
            entries.iter().flat_map(|entry| [entry.function, entry.key]).chain([digest]);
        if self.has_exclusions()
            && let Some(cause) = parts.find_map(|part| self.exclusion(part))
        {
            return Err(cause);
        }
        if eager {
            return Ok(());
        }

        let earlier = if is_planned { Some(OCCURRENCES_TO_CAPTURE) } else { None };
        let occurrences =
            self.occurrences.remove(digest).or(earlier).unwrap_or(0).saturating_add(1);
        let left = self.credit.checked_sub(cost(entries));
        if let Some(left) = left.filter(|_| occurrences >= OCCURRENCES_TO_CAPTURE) {
            self.credit = left;
            return Ok(());
        }
        self.occurrences.insert(digest, occurrences);
        Err(if occurrences < OCCURRENCES_TO_CAPTURE {
            BatchCause::NotRepeated
        } else {
            BatchCause::BackedOff
        })
    }

    /// Counts an occurrence of a segment that has no plan, and says whether it should get one now.
    pub(super) fn has_repeated(&mut self, digest: u64, entries: &[Entry], eager: bool) -> bool {
        if is_too_short(entries, eager) {
            return false;
        }
        let occurrences = self.unplanned.remove(digest).unwrap_or(0) + 1;
        if occurrences < OCCURRENCES_TO_PLAN {
            self.unplanned.insert(digest, occurrences);
        }
        occurrences >= OCCURRENCES_TO_PLAN
    }

    /// Whether there is credit for a new plan.
    pub(super) fn allows_planning(&self) -> bool {
        self.planning_credit > 0
    }

    pub(super) fn pay_for_planning(&mut self, commands: usize, compilations: u64) {
        let cost =
            commands as u64 * COST_OF_PLANNING_A_COMMAND + compilations * COST_OF_A_COMPILATION;
        self.planning_credit = self.planning_credit.saturating_sub_unsigned(cost);
    }

    /// Returns the credit for a capture that was allowed, but could not begin.
    pub(super) fn refund(&mut self, entries: &[Entry]) {
        self.earn(cost(entries));
    }

    /// The indices of the commands at which to split a run that has no graph, each with its reason.
    /// Those commands are issued directly, so that the others can go into graphs.
    pub(super) fn cuts(&mut self, entries: &[Entry]) -> Vec<(usize, BatchCause)> {
        let structure = ArgBits::digest(entries.iter().map(|entry| entry.function));
        let known = self.structures.remove(structure).filter(|keys| keys.len() == entries.len());
        self.is_new = known.is_none();
        let mut keys = known.unwrap_or_else(|| entries.iter().map(History::new).collect());
        let mut cuts = Vec::new();
        for (index, (entry, history)) in entries.iter().zip(&mut keys).enumerate() {
            let change = history.update(entry);
            let cause =
                self.exclusion(entry.function).or_else(|| self.exclusion(entry.key)).or(change);
            cuts.extend(cause.map(|cause| (index, cause)));
        }
        self.structures.insert(structure, keys);
        cuts
    }

    /// Keeps a function, a key or a segment out of graphs for a while.
    pub(super) fn exclude(&mut self, digest: u64, error: Error) -> BatchCause {
        let delay = self
            .exclusions
            .remove(digest)
            .map_or(FIRST_RETRY_DELAY, |last| last.delay.saturating_mul(2));
        let until = self.runs.saturating_add(delay);
        self.excluded_until = self.excluded_until.max(until);
        self.exclusions.insert(digest, Exclusion { until, delay, error: error.clone() });
        BatchCause::CaptureFailed(error)
    }

    fn has_exclusions(&self) -> bool {
        self.runs < self.excluded_until
    }

    fn exclusion(&mut self, digest: u64) -> Option<BatchCause> {
        let runs = self.has_exclusions().then_some(self.runs)?;
        let exclusion = self.exclusions.get(digest).filter(|exclusion| runs < exclusion.until)?;
        Some(BatchCause::CaptureFailed(exclusion.error.clone()))
    }

    pub(super) fn earn_by_issuing(&mut self, commands: usize) {
        self.earn(commands as u64 * EARNED_BY_ISSUING);
    }

    pub(super) fn earn_by_replaying(&mut self, commands: usize) {
        self.earn(commands as u64 * EARNED_BY_REPLAYING);
    }

    fn earn(&mut self, nanos: u64) {
        self.credit = MAX_CREDIT.min(self.credit + nanos);
        self.planning_credit =
            MAX_PLANNING_CREDIT.min(self.planning_credit.saturating_add_unsigned(nanos));
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    fn calls(keys: &[u64]) -> Vec<Entry> {
        keys.iter().map(|&key| Entry::new(1, key)).collect()
    }

    #[test]
    fn graphs_that_are_never_launched_again_cost_a_few_percent() {
        let (mut policy, entries) = (Policy::new(), calls(&[0; 200]));
        let (mut capturing, mut issuing) = (0, 0);
        for digest in (0..100_000).map(|run| 2 * (run / 3)) {
            match policy.allow_capture(digest, &entries, false, false) {
                Ok(()) => capturing += 200 * 10,
                Err(_) => policy.earn_by_issuing(200),
            }
            issuing += 200 * 4;
        }
        assert!(capturing > 0 && capturing < issuing / 25, "{capturing} us beside {issuing} us");
    }

    #[test]
    fn a_call_is_cut_out_while_its_key_changes_and_comes_back_when_it_settles() {
        let mut policy = Policy::new();
        let mut cuts =
            |keys| Vec::from_iter(policy.cuts(&calls(keys)).into_iter().map(|cut| cut.0));
        assert_eq!(cuts(&[1, 2, 3]), []);
        let after: Vec<_> = (0..20).map(|_| cuts(&[1, 9, 3])).collect();
        assert_eq!((&after[0][..], &after[15][..], &after[16][..]), (&[1][..], &[1][..], &[][..]));
    }

    #[test]
    fn a_failed_capture_is_tried_again_ever_more_rarely() {
        let (mut policy, entries, mut tries) = (Policy::new(), calls(&[1, 2]), Vec::new());
        for run in 0..1000 {
            policy.begin_run();
            if policy.allow_capture(8, &entries, true, false).is_ok() {
                policy.exclude(1, Error::panicked("no"));
                tries.push(run);
            }
        }
        assert_eq!(tries, [0, 64, 192, 448, 960]);
    }
}
