//! How a sub-group shares its work-items and its local memory between matrices.
//!
//! Each matrix has a *team* of lanes, whose number is a power of two. The teams' elements are interleaved,
//! and leading dimensions are odd. So the lanes of a sub-group use different banks when each team reads
//! along a row or a column, even if the teams are at different places in their matrices.

use enq_kernel::prelude::*;

use super::plan::Plan;

/// The work-items of a group, which is one sub-group on every GPU.
pub(super) const LANES: usize = 32;
/// The most rows or columns that a lane works on at once.
pub(super) const MOST_EACH: usize = 4;

/// One team's matrix in local memory.
#[derive(Clone, Copy, KernelParam)]
pub(super) struct Tile<T: ComplexField> {
    memory: Local<T>,
    start: u32,
    down: u32,
    across: u32,
}

#[device_fn]
impl<T: ComplexField> Tile<T> {
    pub(super) fn get(self, i: u32, j: u32) -> T {
        self.memory[self.start as usize + (i * self.down + j * self.across) as usize]
    }

    pub(super) fn set(self, i: u32, j: u32, value: T) {
        self.memory[self.start as usize + (i * self.down + j * self.across) as usize] = value;
    }

    pub(super) fn get_real(self, i: u32, j: u32) -> T::Part {
        self.get(i, j).re()
    }

    pub(super) fn set_real(self, i: u32, j: u32, value: T::Part) {
        self.set(i, j, T::from_real(value));
    }

    /// The part that starts at the element `(i, j)`. Constant places in it cost no arithmetic.
    pub(super) fn part(self, i: u32, j: u32) -> Self {
        let mut part = self;
        part.start += i * self.down + j * self.across;
        part
    }

    pub(super) fn transposed_if(self, holds: bool) -> Self {
        let (down, across) =
            if holds { (self.across, self.down) } else { (self.down, self.across) };
        Self { memory: self.memory, start: self.start, down, across }
    }

    /// A matrix of `rows` in the memory after this one's first `cols` columns.
    pub(super) fn after(self, cols: u32, rows: u32) -> Self {
        let mut next = self.part(0, cols);
        next.across = (rows | 1) * self.down;
        next
    }
}

/// The first matrix of this work-item's team.
#[device_fn]
pub(super) fn first_tile<T: ComplexField>(g: Group, plan: Plan, memory: Local<T>) -> Tile<T> {
    Tile { memory, start: team_of(g, plan), down: plan.teams, across: (plan.rows | 1) * plan.teams }
}

/// This work-item's team.
#[device_fn]
pub(super) fn team_of(g: Group, plan: Plan) -> u32 {
    g.local_id(0) as u32 & (plan.teams - 1)
}

/// This work-item's place in its team.
#[device_fn]
pub(super) fn lane_of(g: Group, plan: Plan) -> u32 {
    g.local_id(0) as u32 >> plan.teams.trailing_zeros()
}

/// The sum of a team's values, or their maximum. Each lane gets the same bits.
#[device_fn]
pub(super) fn combined<R: Float, const IS_SUM: bool>(g: Group, #[uniform] plan: Plan, own: R) -> R {
    let mut value = own;
    #[unroll]
    for bit in 0..const { LANES.ilog2() } {
        if 1_u32 << bit >= plan.teams {
            let other = g.shuffle_xor(value, 1 << bit);
            value = if IS_SUM { value + other } else { value.max(other) };
        }
    }
    value
}
