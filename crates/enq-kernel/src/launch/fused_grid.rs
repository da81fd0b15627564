//! The form and the grid of a fused step.
//!
//! A launch picks its form from its sizes. A fused kernel has one form, which must suit every range of
//! its [`SizeClass`].

use enq_core::fusion::SizeClass;
use enq_core::{LaunchDims, LaunchLimits};

use super::Walk;
use super::param::NOT_WIDE;
use super::range_plan::{Grid, RangeForms, reducing_grid};
use crate::emit::fused::Work;
use crate::emit::{Form, RANGE_GROUP};

/// With more bytes of own elements, one work-item keeps the memory busy, and several would not fit in registers.
const MOST_WIDE_BYTES: usize = 96;
/// With more instructions, memory is not the limit, and copies of the body only lengthen the compilation.
const MOST_WIDE_COST: u32 = 1024;
/// A stencil with no more work-groups leaves half of a large device idle. Twice as many still signal the next
/// kernel early.
const FEW_GROUPS: usize = 64;

#[derive(Clone, Copy)]
pub(crate) struct FusedGrid {
    form: Form,
    /// Whether the work-items are laid along one axis, whatever the range is.
    is_line: bool,
    is_crossed: bool,
    has_slices: bool,
    limits: LaunchLimits,
}

impl FusedGrid {
    pub(crate) fn new(work: Work, limits: LaunchLimits) -> Self {
        let Work { size, axes, largest, .. } = work;
        let is_light = work.element_bytes <= MOST_WIDE_BYTES && work.cost <= MOST_WIDE_COST;
        let widest = if is_light && !work.has_slices { largest } else { NOT_WIDE };
        let forms = RangeForms::new(widest, largest, work.total_bytes);
        let suits = |lanes| match size {
            SizeClass::Single => false,
            SizeClass::Small => lanes == 1,
            SizeClass::Large => true,
            // A grid of 2³⁸ threads covers any memory with a pack for each.
            SizeClass::Huge => axes == 1 && limits.most_groups(0, RANGE_GROUP) >= 1 << 30,
        };
        let lanes = forms.lanes.filter(|&lanes| work.is_packed && suits(lanes));
        let form = match (lanes, size) {
            (Some(lanes), SizeClass::Large) if forms.reduces && axes == 1 => {
                Form::ReduceWide(lanes)
            }
            _ if forms.reduces => Form::Reduce(if axes == 1 { 1 } else { 3 }),
            (Some(lanes), _) if axes == 1 => Form::Wide(lanes),
            (Some(lanes), _) => Form::WideRows(lanes),
            (None, SizeClass::Huge) => Form::General(forms.overlapped),
            (None, SizeClass::Large) if forms.overlapped > 1 => Form::General(forms.overlapped),
            _ if axes == 3 => Form::General(1),
            _ => Form::Dense(axes),
        };
        let Work { is_crossed, has_slices, .. } = work;
        Self { form, is_line: axes == 1, is_crossed, has_slices, limits }
    }

    pub(crate) fn form(self) -> Form {
        self.form
    }

    /// The grid for the leader's bound range.
    pub(crate) fn dims(self, range: [usize; 3]) -> LaunchDims {
        let count: usize = range.iter().product();
        let line = |lanes: usize| {
            LaunchDims::linear(count.div_ceil(lanes * RANGE_GROUP as usize) as u32, RANGE_GROUP)
        };
        let grid = |overlapped| Grid {
            range: if self.is_line { [count, 1, 1] } else { range },
            walk: Walk::crossed_if(self.is_crossed),
            dense: false,
            aligned: false,
            forms: RangeForms::overlapping(overlapped),
            limits: self.limits,
            count,
            least_threads: 0,
        };
        match self.form {
            Form::Wide(lanes) | Form::WideRows(lanes) => line(lanes),
            Form::Reduce(_) | Form::ReduceWide(_) => reducing_grid(count, self.form),
            Form::General(overlapped) => grid(overlapped).boxes().1,
            _ if self.is_line => line(1),
            _ => {
                let groups =
                    |size: [u32; 3]| [0, 1].map(|axis| range[axis].div_ceil(size[axis] as usize));
                let mut size = grid(1).group_size();
                let count: usize = groups(size).iter().product();
                if self.has_slices && size[0] >= 64 && count <= FEW_GROUPS {
                    size[0] /= 2;
                }
                // The rows that the grid's second axis cannot hold continue on its third.
                let [across, down] = groups(size);
                let layers = down.div_ceil(self.limits.most_groups(1, size[1]).max(1) as usize);
                LaunchDims::new(
                    [across, down.div_ceil(layers.max(1)), layers].map(|n| n as u32),
                    size,
                )
            }
        }
    }
}
