//! Dividing the runs of a group among commands.

use enq_core::{Provider, Queue, Result, bytemuck};
use enq_kit::Route;

use super::{Group, Run};
use crate::encoder::Encoder;
use crate::problem::items::Entry;
use crate::problem::operations::VENDOR_BATCH;
use crate::problem::{Operation, Problem, SMALL};

/// Work of so many nanoseconds at full speed is worth a command of its own, in which it gets the best code
/// for its form.
const WORTH_A_COMMAND: f64 = 5000.0;
/// So is a run of so many items, which would take as long to put in a table.
const LONG_RUN: usize = 128;
/// So many commands take no longer than one with the upload of its table.
const FEW: usize = 2;

/// The runs, by their places, that go together.
enum Part {
    /// Each is a strided batch.
    Apart(Vec<usize>),
    /// Their items share all but their addresses, and make one batch of arrays of pointers.
    Listed(Vec<usize>),
    /// One command takes their items from a table, whatever their sizes.
    Mixed(Vec<usize>),
}

impl Part {
    fn runs(&self) -> &[usize] {
        let (Self::Apart(runs) | Self::Listed(runs) | Self::Mixed(runs)) = self;
        runs
    }
}

impl Run {
    fn items(&self) -> impl Iterator<Item = Entry> {
        (0..self.count).map(|item| {
            let address =
                |index: usize| self.first.addresses[index] + (item * self.strides[index]) as u64;
            Entry { addresses: [address(0), address(1), address(2)], ..self.first }
        })
    }

    fn is_small_and_short(&self) -> bool {
        let form = &self.first.form;
        self.count < LONG_RUN && form.rows.max(form.cols).max(form.depth) as usize <= SMALL
    }
}

impl Group<'_> {
    /// Submits all the items.
    pub(crate) fn run(&mut self, q: &Queue, name: &'static str) -> Result<()> {
        let Some(model) = self.model else { return Ok(()) };
        (0..self.open.len()).for_each(|place| self.close(place));
        self.accesses.check_devices(q, name, "an item")?;
        let (count, overwrites) = (self.runs.len(), model.overwrites());
        if count == 1 && self.huge.is_empty() {
            let run =
                || self.accesses.encoder(q, name, overwrites).run_strided(&model, &self.runs[0]);
            return self.accesses.submit(q, run);
        }
        let parts = self.parts(q, &model);
        self.accesses.reorder(parts.iter().flat_map(Part::runs).copied(), count);
        let (accesses, mut start) = (&self.accesses, 0);
        let [reads, writes] = [accesses.reads.len(), accesses.writes.len()].map(|all| all / count);
        // This gives an encoder with the borrows of the next so many runs.
        let mut next = |runs: usize| {
            let (from, to) = (start, start + runs);
            start = to;
            Encoder::new(
                q,
                name,
                &accesses.reads[from * reads..to * reads],
                &accesses.writes[from * writes..to * writes],
                overwrites,
            )
        };
        let items = |runs: &[usize]| {
            let mut items = Vec::with_capacity(runs.iter().map(|&run| self.runs[run].count).sum());
            runs.iter().for_each(|&run| items.extend(self.runs[run].items()));
            items
        };
        let run = |part: &Part| match part {
            Part::Listed(runs) if runs.len() > 1 => {
                next(runs.len()).run_listed(&model, &items(runs))
            }
            Part::Mixed(runs) if runs.len() > FEW => {
                next(runs.len()).run_entries(&model, &items(runs))
            }
            _ => part.runs().iter().try_for_each(|&run| match self.huge_item(run) {
                Some(item) => next(1).run(item),
                None => next(1).run_strided(&model, &self.runs[run]),
            }),
        };
        accesses.submit(q, || parts.iter().try_for_each(run))
    }

    fn huge_item(&self, run: usize) -> Option<&Problem> {
        self.huge.binary_search_by_key(&run, |(run, _)| *run).ok().map(|place| &self.huge[place].1)
    }

    /// Long runs stay apart. The items of the others make a batch for each form if that is worth a command,
    /// and the lighter ones are mixed, if they can be.
    fn parts(&self, q: &Queue, model: &Problem) -> Vec<Part> {
        let (can_mix, is_host) = (can_mix(q, model), q.device().has_host_memory());
        let (mut apart, mut mixed, mut rest) =
            (Vec::new(), Vec::with_capacity(self.runs.len()), Vec::new());
        for (place, run) in self.runs.iter().enumerate() {
            if self.runs.len() <= FEW || run.count >= LONG_RUN || self.huge_item(place).is_some() {
                apart.push(place);
            } else if can_mix && (is_host || run.is_small_and_short()) {
                mixed.push(place);
            } else {
                rest.push(place);
            }
        }
        let (form, mut parts) = (|place: usize| &self.runs[place].first.form, Vec::new());
        rest.sort_by_key(|&place| form(place));
        for alike in rest.chunk_by(|&one, &other| form(one) == form(other)) {
            let item = self.runs[alike[0]].first.problem(model);
            let (time, count) = (
                item.nanoseconds(false),
                alike.iter().map(|&place| self.runs[place].count).sum::<usize>(),
            );
            let is_light = can_mix && item.suits_a_table() && time < WORTH_A_COMMAND;
            if is_light && time * (count as f64) < WORTH_A_COMMAND {
                mixed.extend(alike);
            } else if let [only] = alike {
                apart.push(*only);
            } else {
                let (listed, unaligned): (Vec<_>, Vec<_>) =
                    alike.iter().partition(|&&place| suits_a_list(&item, &self.runs[place]));
                parts.push(Part::Listed(listed));
                if is_light { &mut mixed } else { &mut apart }.extend(unaligned);
            }
        }
        parts.extend([Part::Apart(apart), Part::Mixed(mixed)]);
        parts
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

/// Whether the items of `run`, which have the form of `like`, can be in an array of pointers.
fn suits_a_list(like: &Problem, run: &Run) -> bool {
    let addresses = [0, 1, 2].map(|index| run.first.addresses[index] as usize | run.strides[index]);
    let mut operands = [like.a, like.b, like.c].into_iter().zip(addresses);
    !like.operation.has(VENDOR_BATCH)
        || operands.all(|(x, address)| x.is_absent() || x.suits_a_list(address))
}

impl Encoder<'_> {
    /// Runs the items of a run as a strided batch.
    fn run_strided(&mut self, model: &Problem, run: &Run) -> Result<()> {
        let mut batch = run.first.problem(model);
        let is_reversed = batch.b.ld.min(batch.c.ld) < 0;
        if is_reversed && model.operation.has(VENDOR_BATCH) && !self.q.device().has_host_memory() {
            // The vendors' batched functions are not documented to take a negative increment.
            return run.items().try_for_each(|item| self.run(&item.problem(model)));
        }
        for (x, stride) in
            batch.operands_mut().into_iter().zip(run.strides).filter(|(x, _)| !x.is_absent())
        {
            (x.count, x.stride) = (run.count, stride / x.ty.size());
        }
        self.run(&batch)
    }

    /// Runs items of one form as a batch, whose operands are arrays of pointers.
    fn run_listed(&mut self, model: &Problem, items: &[Entry]) -> Result<()> {
        let problem = items[0].problem(model);
        if problem.c.is_empty() {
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
