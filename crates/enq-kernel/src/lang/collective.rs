//! Barriers, reductions, scans and shuffles.
//!
//! On the CPU the work-items of a group run in turn, in order, each up to its next barrier. So a
//! collective is: write a slot, perhaps using the one before; let the others run; read a slot.

use enq_core::ExecutionScope::{self, Root, SubGroup, WorkGroup};

use super::Group;
use crate::cpu::{PARTIAL_RESULTS, SUB_GROUP_SIZE, Slots};
use crate::ir::{Constant, Numeric, Ty};
use crate::types::kernel_type;
use crate::types::ops::{Int, Number, Real, sealed::Sealed};
use crate::{KernelType, VecN, Width};

/// How a reduction or a scan combines two values. Floats are combined in an order that is fixed for
/// a device and a group size. Vectors are combined lane by lane.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot combine values of type `{T}`",
    note = "`Sum` and `Product` take any number; `Min` and `Max` integers and floats; `BitAnd`, `BitOr` and `BitXor` integers. Each takes vectors of those too"
)]
pub trait Combine<T>: KernelType + Sealed {
    #[doc(hidden)]
    fn identity() -> T;
    #[doc(hidden)]
    fn combine(a: T, b: T) -> T;
}

macro_rules! combinations {
    ($($(#[$doc:meta])* $name:ident: $bound:ident, $op:ident $variant:ident, $identity:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name;

        kernel_type!([] $name = Ty::Reduction(Numeric::$variant), Self, |_unit| Constant::ZERO);

        impl Sealed for $name {}

        impl<T: $bound> Combine<T> for $name {
            fn identity() -> T {
                $identity
            }

            #[inline(always)]
            fn combine(a: T, b: T) -> T {
                T::$op(a, b)
            }
        }
    )*};
}

/// For the operations whose bound a vector does not meet.
macro_rules! lane_by_lane {
    ($($name:ident: $bound:ident),*) => {$(
        impl<T: $bound, W: Width> Combine<VecN<T, W>> for $name {
            fn identity() -> VecN<T, W> {
                VecN::splat(<Self as Combine<T>>::identity())
            }

            #[inline(always)]
            fn combine(a: VecN<T, W>, b: VecN<T, W>) -> VecN<T, W> {
                VecN::from_fn(#[inline(always)] |i| <Self as Combine<T>>::combine(a[i], b[i]))
            }
        }
    )*};
}

lane_by_lane!(Min: Real, Max: Real, BitAnd: Int, BitOr: Int, BitXor: Int);

combinations! {
    /// Adds. An exclusive scan starts with 0.
    Sum: Number, add Add, T::ZERO;
    /// Multiplies. An exclusive scan starts with 1.
    Product: Number, mul Mul, T::ONE;
    /// Takes the least. An exclusive scan starts with the type's maximum, or with infinity.
    Min: Real, min Min, T::GREATEST;
    /// Takes the greatest. An exclusive scan starts with the type's minimum, or minus infinity.
    Max: Real, max Max, T::LEAST;
    /// Takes the bits that all have. An exclusive scan starts with every bit.
    BitAnd: Int, and And, T::not(T::ZERO);
    /// Takes the bits that any has. An exclusive scan starts with none.
    BitOr: Int, or Or, T::ZERO;
    /// Takes the bits that an odd number have. An exclusive scan starts with none.
    BitXor: Int, xor Xor, T::ZERO;
}

/// What the work-item `own` puts in its slot: a partial result, or if it is the last, the whole result.
#[inline(always)]
fn reduce<T: Number, C: Combine<T>>(slots: Slots<T>, own: usize, value: T) -> T {
    let before = own.checked_sub(PARTIAL_RESULTS);
    let partial = before.map_or(value, |before| C::combine(slots.get(before), value));
    if own + 1 < slots.len() {
        return partial;
    }
    slots.set(own, partial);
    let last_of = |first: usize| slots.get(own - (own - first) % PARTIAL_RESULTS);
    (1..PARTIAL_RESULTS.min(own + 1)).map(last_of).fold(last_of(0), C::combine)
}

/// Defines the collectives that work-groups and sub-groups both have.
macro_rules! collectives {
    ($scope:ident $what:literal $position:literal: $reduce:ident $inclusive:ident $exclusive:ident $broadcast:ident $any:ident $all:ident) => {
        #[doc = concat!("The values of the whole ", $what, ", combined.")]
        #[inline(always)]
        pub async fn $reduce<T: Number, C: Combine<T>>(self, value: T, _how: C) -> T {
            let (slots, _) = self.exchange($scope, |slots, own| reduce::<T, C>(slots, own, value)).await;
            slots.get(slots.len() - 1)
        }

        #[doc = concat!("The values of the ", $what, " up to this work-item's, combined.")]
        #[inline(always)]
        pub async fn $inclusive<T: Number, C: Combine<T>>(self, value: T, _how: C) -> T {
            let (slots, own) = self.scan::<T, C>($scope, value).await;
            slots.get(own)
        }

        #[doc = concat!("The values of the ", $what, " before this work-item's, combined.")]
        #[inline(always)]
        pub async fn $exclusive<T: Number, C: Combine<T>>(self, value: T, _how: C) -> T {
            let (slots, own) = self.scan::<T, C>($scope, value).await;
            own.checked_sub(1).map_or_else(C::identity, |before| slots.get(before))
        }

        #[doc = concat!("The value of the work-item whose ", $position, " is `from`, which is the same for all; or of the last, if there is no such one.")]
        #[inline(always)]
        pub async fn $broadcast<T: Number>(self, value: T, from: usize) -> T {
            let (slots, _) = self.exchange($scope, |_, _| value).await;
            slots.get(from.min(slots.len() - 1))
        }

        #[doc = concat!("Whether `condition` holds for any work-item of the ", $what, ".")]
        #[inline(always)]
        pub async fn $any(self, condition: bool) -> bool {
            self.$reduce(u8::from(condition), BitOr).await != 0
        }

        #[doc = concat!("Whether `condition` holds for every work-item of the ", $what, ".")]
        #[inline(always)]
        pub async fn $all(self, condition: bool) -> bool {
            !self.$any(!condition).await
        }
    };
}

/// Every work-item of the group must reach each of these together. Only barriers order memory.
impl Group {
    /// Waits for the whole work-group. What any of it wrote before, all of it sees after.
    #[inline(always)]
    pub async fn barrier(self) {
        self.shared().pause(WorkGroup).await;
    }

    /// As [`barrier`](Self::barrier), for the sub-group.
    #[inline(always)]
    pub async fn sub_group_barrier(self) {
        self.shared().pause(SubGroup).await;
    }

    /// As [`barrier`](Self::barrier), for the whole launch. A kernel that has one can be launched
    /// with at most [`Kernel::max_groups`](crate::Kernel::max_groups) work-groups.
    #[inline(always)]
    pub async fn root_barrier(self) {
        self.shared().pause(Root).await;
    }

    collectives!(WorkGroup "work-group" "`local_index`": reduce inclusive_scan exclusive_scan broadcast any all);
    collectives!(
        SubGroup "sub-group" "`lane`":
        sub_group_reduce sub_group_inclusive_scan sub_group_exclusive_scan sub_group_broadcast sub_group_any sub_group_all
    );

    /// A bit for each lane of the sub-group for which `condition` holds.
    #[inline(always)]
    pub async fn ballot(self, condition: bool) -> u64 {
        self.sub_group_reduce(u64::from(condition) << self.lane(), BitOr).await
    }

    /// The value of the sub-group's work-item in `lane`; or its own, if there is no such one.
    #[inline(always)]
    pub async fn shuffle<T: Number>(self, value: T, lane: usize) -> T {
        let (slots, _) = self.exchange(SubGroup, |_, _| value).await;
        if lane < slots.len() { slots.get(lane) } else { value }
    }

    /// A [`shuffle`](Self::shuffle) from `distance` lanes below.
    #[inline(always)]
    pub async fn shuffle_up<T: Number>(self, value: T, distance: usize) -> T {
        self.shuffle(value, self.lane().checked_sub(distance).unwrap_or(usize::MAX)).await
    }

    /// A [`shuffle`](Self::shuffle) from `distance` lanes above.
    #[inline(always)]
    pub async fn shuffle_down<T: Number>(self, value: T, distance: usize) -> T {
        self.shuffle(value, self.lane().saturating_add(distance)).await
    }

    /// A [`shuffle`](Self::shuffle) from the lane whose number differs in the bits of `mask`.
    #[inline(always)]
    pub async fn shuffle_xor<T: Number>(self, value: T, mask: usize) -> T {
        self.shuffle(value, self.lane() ^ mask).await
    }

    #[inline(always)]
    async fn scan<T: Number, C: Combine<T>>(
        self,
        scope: ExecutionScope,
        value: T,
    ) -> (Slots<T>, usize) {
        self.exchange(scope, |slots, own| {
            own.checked_sub(1).map_or(value, |before| C::combine(slots.get(before), value))
        })
        .await
    }

    /// Returns the group's slots once all are filled, and the place of this work-item's.
    #[inline(always)]
    async fn exchange<T: Number>(
        self,
        scope: ExecutionScope,
        value: impl FnOnce(Slots<T>, usize) -> T,
    ) -> (Slots<T>, usize) {
        let (own, len) = match scope {
            SubGroup => {
                (self.lane(), (self.group_len() - (self.index - self.lane())).min(SUB_GROUP_SIZE))
            }
            _ => (self.index, self.group_len()),
        };
        let slots = self.shared().slots(scope, len);
        slots.set(own, value(slots, own));
        self.shared().pause(scope).await;
        (slots, own)
    }
}
