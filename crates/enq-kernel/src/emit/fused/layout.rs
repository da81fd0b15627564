//! How the members of a fused step share its work-items, and how each of its views reaches them.

use enq_core::fusion::{
    Argument, Body, FusedKernel, KernelRef, Member, Parameter, PositionUse, Role, Rows, Shape,
    SizeClass, Stores, View,
};

use crate::emit::ParamForm;
use crate::ir::{KernelCode, Ty};

/// A [`FusedKernel`] that has been checked, so that all its numbers are valid indices.
pub(crate) struct Layout<'a> {
    pub(super) kernel: &'a FusedKernel,
    /// For each member, its kernel. A fill or a copy has none.
    pub(super) codes: Vec<Option<(&'a KernelRef, &'a KernelCode)>>,
    pub(super) views: Vec<ViewLayout>,
    /// The member over whose range the grid is laid.
    pub(crate) leader: usize,
    /// The axes of the grid. With 1, it counts the work-items, whatever the leader's range is.
    pub(super) axes: usize,
}

pub(super) struct ViewLayout {
    /// The type that it is loaded and stored as.
    pub(super) ty: Ty,
    /// The member and the parameter that pass its address and its strides.
    pub(super) owner: (usize, usize),
    /// Whether a work-item of the step needs the value that is in memory.
    pub(super) is_loaded: bool,
    /// Whether the entry point's form moves it, as it would a kernel's own elements. If not, it stays in
    /// registers, or its strides follow another range than the grid's, and the members' code moves it.
    pub(super) is_element: bool,
}

/// What decides the form of a fused step.
#[derive(Clone, Copy)]
pub(crate) struct Work {
    pub(crate) size: SizeClass,
    pub(crate) axes: usize,
    /// The size of the largest own element that the form moves.
    pub(crate) largest: usize,
    /// The size of all of them together.
    pub(crate) element_bytes: usize,
    /// Whether all of them are aligned, and dense or in padded rows.
    pub(crate) is_packed: bool,
    /// Whether some are neighbours along the second axis, and not along the first.
    pub(crate) is_crossed: bool,
    /// Whether a member touches memory in another way than through own elements and scalars.
    pub(crate) has_slices: bool,
    /// An estimate of the instructions of one work-item.
    pub(crate) cost: u32,
    /// The size of a partial result of each reduction, added up.
    pub(crate) total_bytes: usize,
}

impl<'a> Layout<'a> {
    /// The layout of `kernel`, or what is wrong with it.
    pub(crate) fn of(kernel: &'a FusedKernel) -> Result<Self, String> {
        let code = |member: &'a Member| match &member.body {
            Body::Kernel(facts) => KernelCode::of(facts).map(|code| Some((facts, code))),
            Body::Fill | Body::Copy => Ok(None),
        };
        let codes = kernel.members.iter().map(code).collect::<Result<_, _>>();
        let codes = codes.map_err(|error| error.to_string())?;
        let mut layout = Self { kernel, codes, views: Vec::new(), leader: 0, axes: 1 };
        if let Some(bad) = (0..kernel.members.len()).find(|&member| !layout.is_valid(member)) {
            return Err(format!("member {bad} does not fit its arguments or its role"));
        }
        if layout.with_role(Role::Epilogue).next().is_some() && layout.reductions().is_empty() {
            return Err("it has an epilogue, and no reduction".into());
        }
        let views = (0..kernel.views.len()).map(|view| layout.view(view));
        layout.views = views.collect::<Option<_>>().ok_or("a view has no user, or no type")?;

        let axes = |member: usize| match layout.needs_coordinates(member) {
            true => usize::from(kernel.members[member].axes),
            false => 1,
        };
        let leader = layout.with_role(Role::EachItem).rev().max_by_key(|&member| axes(member));
        let leader = leader.ok_or("no member runs for each work-item")?;
        (layout.leader, layout.axes) = (leader, axes(leader));
        for number in 0..kernel.views.len() {
            let (view, own) = (kernel.views[number], &layout.views[number]);
            let is_used = layout.users(number).any(|(member, _)| layout.is_each_item(member));
            let follows_grid = view.is_dense
                || kernel.members[own.owner.0].axes == 1
                || layout.shares_grid(own.owner.0);
            layout.views[number].is_element =
                is_used && (own.is_loaded || view.is_stored) && follows_grid;
        }
        Ok(layout)
    }

    pub(crate) fn work(&self) -> Work {
        let views = self.elements().map(|view| self.kernel.views[view]);
        let sizes = views.clone().map(|view| view.element_bytes as usize);
        let kernels = self.with_role(Role::EachItem).filter_map(|member| self.codes[member]);
        let is_slice =
            |own: &Parameter| matches!(own, Parameter::Slice { .. } | Parameter::Other(_));
        // A sub-group stores larger packs together, as if no row ended among them.
        let has_small_packs = sizes.clone().all(|size| 16_usize.is_multiple_of(size));
        let has_dense_packs =
            |view: View| view.is_dense || view.rows == Rows::Padded && has_small_packs;
        // A sum of values that never reach memory takes packs too, as it would if they were words in a
        // buffer. Neighbours can then share code, as those of a random fill share a block of Philox.
        let in_registers = if self.reductions().is_empty() { 0 } else { size_of::<u32>() };
        Work {
            size: self.kernel.size,
            axes: self.axes,
            largest: sizes.clone().max().unwrap_or(in_registers),
            element_bytes: sizes.sum(),
            is_packed: views.clone().all(|view| view.is_aligned && has_dense_packs(view)),
            is_crossed: views.clone().any(|view| view.rows == Rows::Crossed),
            has_slices: kernels.clone().any(|(facts, _)| facts.parameters.iter().any(is_slice)),
            cost: kernels.map(|(facts, _)| facts.cost).fold(0, u32::saturating_add),
            total_bytes: self.reductions().iter().map(|own| own.total().size()).sum(),
        }
    }

    /// The views that the entry point's form moves.
    pub(super) fn elements(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.views.len()).filter(|&view| self.views[view].is_element)
    }

    pub(super) fn with_role(&self, role: Role) -> impl DoubleEndedIterator<Item = usize> + Clone {
        (0..self.codes.len()).filter(move |&member| self.kernel.members[member].role == role)
    }

    pub(super) fn is_each_item(&self, member: usize) -> bool {
        self.kernel.members[member].role == Role::EachItem
    }

    /// Whether the grid's coordinates are those of the member's range.
    pub(super) fn shares_grid(&self, member: usize) -> bool {
        let range = |member: usize| self.kernel.members[member].same_range_as;
        self.axes > 1 && range(member) == range(self.leader)
    }

    /// Whether the member's `Item` must have its true coordinates. If not, its index on one axis will do.
    pub(super) fn sees_coordinates(&self, member: usize) -> bool {
        self.codes[member].is_some_and(|(facts, _)| match facts.position_use {
            PositionUse::Nothing => false,
            PositionUse::Index => self.kernel.members[member].axes == 3,
            PositionUse::Axes => true,
        })
    }

    /// What the member does to the own elements of this parameter. It is `None` for any other parameter.
    pub(super) fn stores(&self, member: usize, parameter: usize) -> Option<Stores> {
        match (&self.kernel.members[member].body, parameter) {
            (Body::Kernel(facts), _) => match facts.parameters.get(parameter)? {
                Parameter::Own(_, stores) => Some(*stores),
                _ => None,
            },
            (Body::Copy, 0) => Some(Stores::Never),
            (_, 1) => Some(Stores::Always),
            _ => None,
        }
    }

    /// The members and the parameters that name a view, in order.
    pub(super) fn users(&self, view: usize) -> impl Iterator<Item = (usize, usize)> {
        self.kernel.members.iter().enumerate().flat_map(move |(member, own)| {
            let names_it = move |&(_, own): &(_, &Argument)| *own == Argument::Own(view as u16);
            own.arguments.iter().enumerate().filter(names_it).map(move |(n, _)| (member, n))
        })
    }

    /// The type of a kernel's parameter, or of its elements.
    pub(super) fn element_type(&self, member: usize, parameter: usize) -> Option<&'a Ty> {
        let program = &self.codes[member]?.1.program;
        Some(program.ty(*program.functions.last()?.params.get(parameter)?).element())
    }

    /// The size of each raw parameter that a launch passes for a parameter.
    pub(super) fn raw_sizes(&self, member: usize, parameter: usize) -> Vec<usize> {
        let Some((facts, _)) = self.codes[member] else {
            // A fill's scalar and a copy's source are both two raw parameters, which is all that counts here.
            return vec![8, 24];
        };
        facts.parameters[parameter].raw_sizes().into_iter().map(|size| size as usize).collect()
    }

    /// The number of the first raw parameter of a parameter. Number 0 is the range.
    pub(super) fn first_raw(&self, member: usize, parameter: usize) -> usize {
        1 + (0..parameter).map(|earlier| self.raw_sizes(member, earlier).len()).sum::<usize>()
    }

    fn is_valid(&self, number: usize) -> bool {
        let (member, code) = (&self.kernel.members[number], self.codes[number]);
        let is_pure = |facts: &KernelRef| {
            let is_local = |own: &Parameter| {
                matches!(own, Parameter::Position | Parameter::Scalar(_) | Parameter::Own(..))
            };
            !facts.can_fault && !facts.may_spin && facts.parameters.iter().all(is_local)
        };
        let fits = |(parameter, argument): (usize, &Argument)| match *argument {
            Argument::Passed | Argument::DeviceScalar => self.stores(number, parameter).is_none(),
            Argument::Own(view) => self.kernel.views.get(usize::from(view)).is_some_and(|view| {
                let ty = self.element_type(number, parameter);
                self.stores(number, parameter).is_some()
                    && ty.is_none_or(|ty| ty.size() == view.element_bytes as usize)
            }),
            Argument::Produced { member, parameter } => {
                let earlier = self.kernel.members[..number].get(usize::from(member));
                earlier.is_some_and(|own| usize::from(parameter) < own.arguments.len())
            }
        };
        (1..=3).contains(&member.axes)
            && usize::from(member.same_range_as) <= number
            && member.arguments.len() == code.map_or(2, |(facts, _)| facts.parameters.len())
            && member.arguments.iter().enumerate().all(fits)
            && code.is_none_or(|(facts, code)| {
                facts.shape == Shape::Range
                    && match member.role {
                        Role::EachItem => true,
                        Role::Recomputed | Role::Prologue => is_pure(facts),
                        Role::Epilogue => code.program.reductions.is_empty(),
                    }
            })
    }

    fn view(&self, view: usize) -> Option<ViewLayout> {
        let typed = self.users(view).find_map(|(member, n)| self.element_type(member, n));
        // The elements of a fill or a copy are aligned to their size.
        let bits = || match self.kernel.views[view].element_bytes {
            bytes @ (1 | 2 | 4 | 8) => Some(Ty::Int { bits: 8 * bytes, signed: false }),
            16 => Some(Ty::Vector(Ty::Int { bits: 32, signed: false }.into(), 4)),
            _ => None,
        };
        let first = self.users(view).find(|&(member, _)| self.is_each_item(member));
        Some(ViewLayout {
            ty: typed.cloned().or_else(bits)?,
            owner: self.users(view).next()?,
            is_loaded: first.is_some_and(|(member, n)| self.needs_old_value(member, n)),
            is_element: false,
        })
    }

    /// Whether a member must be given the present value of its own element `n`.
    pub(super) fn needs_old_value(&self, member: usize, n: usize) -> bool {
        self.stores(member, n) != Some(Stores::Always)
            && !self.codes[member].is_some_and(|(_, code)| code.overwrites_unless_stopped(n))
    }

    /// Whether the member would have to divide the index, if the grid had another shape than its range.
    fn needs_coordinates(&self, member: usize) -> bool {
        let is_optional =
            |form: &ParamForm| matches!(form, ParamForm::Element { optional: true, .. });
        let mut views = self.views.iter().zip(&self.kernel.views);
        self.sees_coordinates(member)
            || self.codes[member].is_some_and(|(_, code)| code.params.iter().any(is_optional))
            || views.any(|(own, view)| {
                own.owner.0 == member && !view.is_dense && (own.is_loaded || view.is_stored)
            })
    }
}
