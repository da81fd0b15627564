//! The `_group` functions: lists of problems that lie anywhere in memory.

use enq_core::bytemuck::{self, Zeroable};
use enq_core::{Error, ErrorKind, Provider, Queue, Result};
use enq_kit::Route;

use super::accesses::Accesses;
use crate::encoder::Encoder;
use crate::problem::items::Entry;
use crate::problem::operations::VENDOR_BATCH;
use crate::problem::{Operation, Problem, SMALL};

/// Work of so many nanoseconds at full speed is worth a command of its own, in which it gets the best code
/// for its form.
const WORTH_A_COMMAND: f64 = 5000.0;

/// Adds to `error` that it is about the item at `index` of a group.
#[cold]
pub(crate) fn in_item(name: &str, index: usize, error: Error) -> Error {
    match error.kind() {
        ErrorKind::InvalidArgument { argument, problem, .. } => {
            Error::invalid_argument(name, argument, format!("in item {index}, {problem}"))
        }
        _ => error,
    }
}

/// The items of a group, as its function checks them one by one.
#[derive(Default)]
pub(crate) struct Group<'a> {
    /// Every item has the same number of borrows here.
    pub(crate) accesses: Accesses<'a>,
    /// The first item's problem, for all that the items share.
    model: Option<Problem>,
    entries: Vec<Entry>,
    /// The items that no entry can describe, with their indices. Their entries are empty.
    huge: Vec<(usize, Problem)>,
    /// The most rows or columns of any matrix.
    largest: usize,
}

/// The items that one command, or a few, take together.
enum Part {
    /// These share all but their addresses.
    Batch(Vec<usize>),
    /// One launch of a kernel of enq's takes these, whatever their sizes.
    Mixed(Vec<usize>),
    /// The item with this place in [`Group::huge`].
    Huge(usize),
}

impl Group<'_> {
    /// Adds one of `count` items. Its borrows are entered next.
    #[inline(always)]
    pub(crate) fn push(&mut self, problem: &Problem, count: usize) {
        if self.model.is_none() {
            self.start(*problem, count);
        }
        self.largest = self.largest.max(problem.c.rows).max(problem.c.cols).max(problem.a.cols);
        let entry = Entry::of(problem).unwrap_or_else(|| {
            self.huge.push((self.entries.len(), *problem));
            Entry::zeroed()
        });
        self.entries.push(entry);
    }

    #[cold]
    fn start(&mut self, model: Problem, count: usize) {
        let factors = [model.alpha, model.beta].iter().filter(|it| it.address != 0).count();
        self.model = Some(model);
        self.entries.reserve(count);
        self.accesses.reads.reserve((2 + factors) * count);
        self.accesses.writes.reserve(count);
    }

    pub(crate) fn run(mut self, q: &Queue, name: &'static str) -> Result<()> {
        let Some(model) = self.model else { return Ok(()) };
        self.accesses.check_devices(q, name, "an item")?;
        let (count, overwrites) = (self.entries.len(), model.overwrites());
        if count == 1 && self.huge.is_empty() {
            return self.accesses.run(q, name, &model);
        }
        let can_mix = can_mix(q, &model);
        if can_mix
            && self.huge.is_empty()
            && (self.largest <= SMALL || q.device().has_host_memory())
        {
            let run =
                || self.accesses.encoder(q, name, overwrites).run_entries(&model, &self.entries);
            return self.accesses.submit(q, run);
        }
        let parts = self.parts(&model, can_mix);
        self.accesses.reorder(parts.iter().flat_map(|part| part.items(&self.huge)).copied(), count);
        let [reads, writes] =
            [self.accesses.reads.len(), self.accesses.writes.len()].map(|all| all / count);
        let mut start = 0;
        let run = |part: &Part| {
            let (items, accesses) = (part.items(&self.huge), &self.accesses);
            let end = start + items.len();
            let (reads, writes) = (
                &accesses.reads[start * reads..end * reads],
                &accesses.writes[start * writes..end * writes],
            );
            start = end;
            let mut encoder = Encoder::new(q, name, reads, writes, overwrites);
            let entries = Vec::from_iter(items.iter().map(|&index| self.entries[index]));
            match *part {
                Part::Huge(place) => encoder.run(&self.huge[place].1),
                Part::Mixed(_) if entries.len() > 1 => encoder.run_entries(&model, &entries),
                _ => encoder.run_batch(&model, &entries),
            }
        };
        self.accesses.submit(q, || parts.iter().try_for_each(run))
    }

    /// Items of one form make a batch if that is worth a command. The lighter ones are mixed, if they can be.
    fn parts(&self, model: &Problem, can_mix: bool) -> Vec<Part> {
        let mut order = Vec::from_iter(0..self.entries.len());
        order.retain(|index| self.huge.binary_search_by_key(index, |(index, _)| *index).is_err());
        order.sort_by_key(|&index| &self.entries[index].form);
        let (mut parts, mut mixed) =
            (Vec::from_iter((0..self.huge.len()).map(Part::Huge)), Vec::new());
        for alike in
            order.chunk_by(|&one, &other| self.entries[one].form == self.entries[other].form)
        {
            let item = self.entries[alike[0]].problem(model);
            let time = item.nanoseconds(false);
            let is_light = can_mix && item.suits_a_table() && time < WORTH_A_COMMAND;
            if is_light && (item.is_small() || time * (alike.len() as f64) < WORTH_A_COMMAND) {
                mixed.extend(alike);
                continue;
            }
            let (listed, rest): (Vec<_>, Vec<_>) =
                alike.iter().partition(|&&index| suits_a_list(&item, &self.entries[index]));
            parts.extend((!listed.is_empty()).then_some(Part::Batch(listed)));
            match is_light {
                true => mixed.extend(rest),
                false => parts.extend(rest.into_iter().map(|index| Part::Batch(vec![index]))),
            }
        }
        parts.extend((!mixed.is_empty()).then_some(Part::Mixed(mixed)));
        parts
    }
}

impl Part {
    fn items<'p>(&'p self, huge: &'p [(usize, Problem)]) -> &'p [usize] {
        match self {
            Self::Batch(items) | Self::Mixed(items) => items,
            Self::Huge(place) => std::slice::from_ref(&huge[*place].0),
        }
    }
}

/// Whether one command can take items of any sizes and layouts.
fn can_mix(q: &Queue, model: &Problem) -> bool {
    let route = model.operation.implementations().find(q.provider(), q.device().info());
    let has_kernel = match model.operation {
        Operation::Rearrange => return false,
        Operation::Mixed => model.is_product_of_floats(),
        _ => true,
    };
    match route {
        Some(Route::Host) => true,
        Some(Route::Kernel) => has_kernel,
        _ => {
            has_kernel && q.provider() == Provider::Enq && q.device().info().launch_limits.is_some()
        }
    }
}

/// Whether the item, which has the form of `like`, can be in an array of pointers.
fn suits_a_list(like: &Problem, item: &Entry) -> bool {
    let mut operands = [like.a, like.b, like.c].into_iter().zip(item.addresses);
    !like.operation.has(VENDOR_BATCH)
        || operands.all(|(x, address)| x.is_absent() || x.suits_a_list(address as usize))
}

impl Encoder<'_> {
    /// Runs items of one form as a batch, whose operands are arrays of pointers.
    fn run_batch(&mut self, model: &Problem, items: &[Entry]) -> Result<()> {
        let problem = items[0].problem(model);
        if items.len() == 1 || problem.c.is_empty() {
            return self.run(&problem);
        }
        let list = |operand: usize| items.iter().map(move |item| item.addresses[operand] as usize);
        let mut lists = Vec::from_iter((0..3).flat_map(list));
        lists.resize(lists.len().next_multiple_of(4), 0);
        let lists = self.upload(bytemuck::cast_slice(&lists))?;
        self.run(&problem.listed_at(lists, items.len()))
    }

    /// Runs items of any forms as one command. The queue [can mix](can_mix) them.
    fn run_entries(&mut self, model: &Problem, items: &[Entry]) -> Result<()> {
        match self.q.device().has_host_memory() {
            #[cfg(feature = "cpu")]
            true => crate::cpu::group::run(self, model, items),
            #[cfg(feature = "gpu")]
            false => self.launch_entries(model, items),
            #[allow(unreachable_patterns, reason = "it is reached in a build that lacks a feature")]
            is_host => Err(if is_host { Route::Host } else { Route::Kernel }
                .not_built(self.name, self.q.device())),
        }
    }
}
