//! Draws random programs, and changes to them.

use fastrand::Rng;

use super::Operation::{self, *};
use super::{Command, Order, Place, Program, Step};

/// Ranges of one work-item, of less than a sub-group, of no whole number of vectors, and of several groups.
const RANGES: [[usize; 2]; 6] = [[1, 1], [3, 2], [7, 5], [16, 4], [33, 9], [32, 32]];
/// A range over which a GPU's threads take several work-items.
const LARGE_RANGE: [usize; 2] = [612, 515];
/// The buffers that have exactly as many elements as the range. They come first.
const EXACT_SLOTS: usize = 6;
/// The commands of a [fan](Generator::fan), and the length of the last buffer.
const FAN: usize = 10;

/// The more often one is listed, the more often it is drawn.
const OPERATIONS: [Operation; 25] = [
    Map, Map, Map, Map, Map, Map, Update, Update, Update, Stencil, Stencil, Stencil, Fill, Copy,
    Sometimes, Number, Divide, Iterate, Scatter, Count, Halves, Product, Shift, Sum, FloatSum,
];

pub(super) struct Generator {
    rng: Rng,
    range: [usize; 2],
    slots: Vec<usize>,
    /// Every place that a command has used, with the outputs after their inputs.
    used: Vec<Place>,
    /// The places that hold the result of a reduction or of a single task.
    scalars: Vec<Place>,
}

impl Generator {
    pub(super) fn new(seed: u64, may_be_large: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        let range = match rng.usize(..RANGES.len() + usize::from(may_be_large)) {
            number if number < RANGES.len() => RANGES[number],
            _ => LARGE_RANGE,
        };
        let len = range[0] * range[1];
        let slots = [&[len; EXACT_SLOTS][..], &[2 * len + 4; 2], &[1, 1, FAN]].concat();
        Self { rng, range, slots, used: Vec::new(), scalars: Vec::new() }
    }

    pub(super) fn program(&mut self) -> Program {
        let (len, mut steps) = (self.rng.usize(6..24), Vec::new());
        while steps.len() < len {
            match self.rng.u8(..40) {
                0 => steps.push(Step::Peek(self.recent().slot)),
                1 => steps.push(Step::RunElsewhere(self.any_command())),
                2..7 => steps.push(Step::Drop(self.recent().slot)),
                7..10 => steps.extend(self.idiom(&[Map, Map, Stencil])),
                10..12 => steps.extend(self.idiom(&[Product, Shift, FloatSum])),
                12..14 => steps.extend(self.normalization()),
                14..16 => steps.extend(self.twins()),
                16 | 17 => steps.extend(self.fan()),
                _ => steps.push(Step::Run(self.any_command())),
            }
        }
        Program { slots: self.slots.clone(), steps }
    }

    /// The same kernels in the same order, of which one or two have another view or another buffer.
    pub(super) fn mutate(&mut self, steps: &[Step]) -> Vec<Step> {
        let mut steps = steps.to_vec();
        for _ in 0..2 {
            let at = self.place_in(&steps);
            match &mut steps[at] {
                Step::Run(command) | Step::RunElsewhere(command) => {
                    let old = *command;
                    *command = self.valid(|this| match this.rng.bool() {
                        true => Command { from: this.near(old.from), ..old },
                        false => Command { to: this.near(old.to), ..old },
                    });
                }
                Step::Drop(slot) | Step::Peek(slot) => *slot = self.recent().slot,
            }
        }
        steps
    }

    /// The same steps, of which about half of those that can fault do.
    pub(super) fn with_faults(&mut self, steps: &[Step]) -> Vec<Step> {
        let spoil = |step: &Step| match *step {
            Step::Run(command @ Command { operation: Stencil | Divide, .. }) => {
                Step::Run(Command { is_faulty: self.rng.bool(), ..command })
            }
            other => other,
        };
        steps.iter().map(spoil).collect()
    }

    pub(super) fn place_in(&mut self, steps: &[Step]) -> usize {
        self.rng.usize(..steps.len())
    }

    pub(super) fn equal_slots(&mut self) -> (usize, usize) {
        (self.rng.usize(..EXACT_SLOTS / 2), self.rng.usize(EXACT_SLOTS / 2..EXACT_SLOTS))
    }

    fn any_command(&mut self) -> Command {
        let operation = OPERATIONS[self.rng.usize(..OPERATIONS.len())];
        let (len, [rows, columns]) = (self.range[0] * self.range[1], self.range);
        let range = match self.rng.u8(..20) {
            0 | 1 => [1, 1],
            2 => [len.div_ceil(2), 1],
            3 => [columns, rows],
            4..9 => self.range,
            _ => [len, 1],
        };
        self.command(operation, range, |this| this.recent())
    }

    /// Commands of which each takes the output of the one before it.
    fn idiom(&mut self, operations: &[Operation]) -> Vec<Step> {
        let range = [self.range[0] * self.range[1], 1];
        let link = |&operation| Step::Run(self.command(operation, range, Self::latest));
        operations.iter().map(link).collect()
    }

    /// A reduction, a single task on its result, and a reader of that.
    fn normalization(&mut self) -> [Step; 3] {
        let operation = if self.rng.bool() { Map } else { Update };
        let sum = self.command(Sum, self.range, Self::latest);
        let task = self.command(operation, [1, 1], Self::latest);
        let reader = self.command(Update, self.range, Self::recent);
        let scalar = Some(task.to).filter(|place| place.slot != reader.to.slot);
        [sum, task, Command { scalar, ..reader }].map(Step::Run)
    }

    /// Launches of one kernel that cannot be fused, and often do not depend on each other.
    fn twins(&mut self) -> [Step; 3] {
        [(); 3].map(|()| Step::Run(self.command(Count, self.range, Self::fresh)))
    }

    /// Independent reductions over different ranges, which can neither be fused nor merged.
    fn fan(&mut self) -> [Step; FAN] {
        let (len, slot) = (self.range[0] * self.range[1], self.slots.len() - 1);
        std::array::from_fn(|offset| {
            let (range, to) =
                ([len.min(offset + 2), 1], Place { slot, offset, order: Order::Dense });
            let from = self.fresh();
            Step::Run(Command { operation: Sum, range, scalar: None, from, to, is_faulty: false })
        })
    }

    fn command(
        &mut self,
        operation: Operation,
        range: [usize; 2],
        input: fn(&mut Self) -> Place,
    ) -> Command {
        let is_scalar = range == [1, 1] || matches!(operation, Sum | FloatSum);
        let command = self.valid(|this| {
            let from = if this.rng.u8(..8) == 0 { this.fresh() } else { input(this) };
            let to = match this.rng.u8(..3) {
                _ if operation == Shift => input(this),
                0 | 1 if is_scalar => this.anywhere(),
                0 => this.recent(),
                _ => this.fresh(),
            };
            let has_scalar = matches!(operation, Map | Update | Number) && this.rng.u8(..3) == 0;
            let scalar = has_scalar.then(|| this.scalar());
            Command { operation, range, scalar, from, to, is_faulty: false }
        });
        self.used.extend([command.from, command.to]);
        self.scalars.extend(is_scalar.then_some(command.to));
        command
    }

    /// Draws until the places fit their buffers, and no input is in the output's.
    fn valid(&mut self, mut draw: impl FnMut(&mut Self) -> Command) -> Command {
        loop {
            let command @ Command { operation, range, scalar, from, to, .. } = draw(self);
            let fits = |Place { slot, offset, order }, len: usize| {
                offset + len * if order == Order::EveryOther { 2 } else { 1 } <= self.slots[slot]
            };
            let len = range[0] * range[1];
            let written = if matches!(operation, Sum | FloatSum) { 1 } else { len };
            let is_apart = [from].into_iter().chain(scalar).all(|input| input.slot != to.slot);
            if fits(from, len)
                && fits(to, written)
                && is_apart
                && scalar.is_none_or(|it| fits(it, 1))
            {
                return command;
            }
        }
    }

    fn latest(&mut self) -> Place {
        self.used.last().copied().filter(|_| self.rng.u8(..10) > 0).unwrap_or_else(|| self.recent())
    }

    /// A place that a recent command has used, or one near it.
    fn recent(&mut self) -> Place {
        match (self.used.iter().rev().nth(self.rng.usize(..6)).copied(), self.rng.u8(..8)) {
            (None, _) | (_, 0) => self.fresh(),
            (Some(place), 1 | 2) => self.near(place),
            (Some(place), _) => place,
        }
    }

    /// `place`, shifted, in another order, in another buffer, or as it is.
    fn near(&mut self, place: Place) -> Place {
        let orders = [Order::Dense, Order::Reversed, Order::EveryOther, Order::RowMajor];
        match self.rng.u8(..4) {
            0 => Place { offset: self.rng.usize(..5), ..place },
            1 => Place { order: orders[self.rng.usize(..orders.len())], ..place },
            2 => Place { slot: self.fresh().slot, ..place },
            _ => place,
        }
    }

    /// The start of any buffer that can hold the range.
    fn fresh(&mut self) -> Place {
        Place { slot: self.rng.usize(..EXACT_SLOTS + 2), offset: 0, order: Order::Dense }
    }

    fn anywhere(&mut self) -> Place {
        let slot = self.rng.usize(EXACT_SLOTS..self.slots.len());
        Place { slot, offset: self.rng.usize(..self.slots[slot].min(3)), order: Order::Dense }
    }

    /// Mostly the last scalar that was computed, and otherwise the first element of an array.
    fn scalar(&mut self) -> Place {
        self.scalars
            .last()
            .copied()
            .filter(|_| self.rng.u8(..4) > 0)
            .unwrap_or_else(|| self.recent())
    }
}
