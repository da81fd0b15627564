//! Constants whose values are chosen while a kernel is traced, and not when Rust is compiled.

use std::cell::Cell;
use std::marker::PhantomData;

use enq_core::bytemuck;
use enq_kernel::__private::ir::{Constant, Ty, Typed};
use enq_kernel::__private::{Owned, ops};
use enq_kernel::{KernelType, device_fn};

use super::{MOST_TILES, Tile};

/// The numbers in one constant. The emitter would put a larger one in the device's memory.
pub(super) const WORDS: usize = 16;

/// All the constants of one form of a kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Constants {
    pub(super) numbers: [u32; WORDS],
    pub(super) tiles: [Tile; MOST_TILES],
}

impl std::hash::Hash for Constants {
    /// Each launch looks its form up, so this hashes whole arrays and not each field.
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write(bytemuck::bytes_of(&self.numbers));
        self.tiles
            .iter()
            .filter(|tile| tile.rows > 0)
            .for_each(|tile| state.write(bytemuck::bytes_of(tile)));
    }
}

thread_local! {
    /// The constants of the kernel that this thread is tracing.
    static CURRENT: Cell<Constants> = Cell::default();
}

impl Constants {
    /// Makes these the values of the constants in the kernel that `trace` traces.
    pub(super) fn bake_into<R>(self, trace: impl FnOnce() -> R) -> R {
        CURRENT.set(self);
        let traced = trace();
        CURRENT.take();
        traced
    }
}

/// A constant that the emitter replaces with the current numbers, or with the current tile `INDEX`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Placeholder<T, const INDEX: usize> {
    value: T,
}

impl<T: Owned, const INDEX: usize> Placeholder<T, INDEX> {
    /// What the derive of `KernelType` gives each field.
    fn __enq_field_value(&self) -> PhantomData<Self> {
        PhantomData
    }
}

/// The index that stands for the numbers.
const NUMBERS: usize = usize::MAX;

// SAFETY: it is laid out as its one field.
unsafe impl<T: Typed, const INDEX: usize> Typed for Placeholder<T, INDEX> {
    fn ty() -> Ty {
        Ty::structure::<Self>("Placeholder", &[("value", T::ty)])
    }

    fn constant(&self) -> Constant {
        let Constants { numbers, tiles } = CURRENT.get();
        Constant::Parts(vec![tiles.get(INDEX).map_or_else(|| numbers.constant(), Tile::constant)])
    }
}

impl<T: Owned, const INDEX: usize> Owned for Placeholder<T, INDEX> {
    fn __zero() -> Self {
        Self { value: T::__zero() }
    }
}

// SAFETY: `Typed` describes its layout.
unsafe impl<T: KernelType, const INDEX: usize> KernelType for Placeholder<T, INDEX> {}

/// One of the [`numbers`], which kernel code reads as `const { Literal::<INDEX> } as u32`.
///
/// If the condition of an `if` is made only of these and of literals, the GPU's compiler drops the other branch
/// before it inlines anything. That can save a good part of its time.
#[derive(Clone, Copy, Debug)]
pub struct Literal<const INDEX: usize>;

// SAFETY: it is only ever a constant, and never lies in memory.
unsafe impl<const INDEX: usize> Typed for Literal<INDEX> {
    fn ty() -> Ty {
        u32::ty()
    }

    fn constant(&self) -> Constant {
        CURRENT.get().numbers.get(INDEX).unwrap_or(&0).constant()
    }
}

impl<const INDEX: usize> Owned for Literal<INDEX> {
    fn __zero() -> Self {
        Self
    }
}

// SAFETY: as above. It is not `NoUninit`, so it cannot be an argument or an element.
unsafe impl<const INDEX: usize> KernelType for Literal<INDEX> {}

impl<const INDEX: usize> ops::Castable for Literal<INDEX> {
    fn cast<U: ops::Real>(_: Self) -> U {
        ops::Castable::cast(0_u32)
    }
}

/// The numbers of the kernel's [`Specialization`](super::Specialization), followed by zeros.
#[device_fn]
pub fn numbers() -> [u32; 16] {
    let placeholder = const { Placeholder::<[u32; WORDS], NUMBERS> { value: [0; WORDS] } };
    placeholder.value
}

/// The tile that was [added](super::Specialization::add_tile) with this index.
#[device_fn]
pub fn tile<const INDEX: usize>() -> Tile {
    let placeholder = const {
        assert!(INDEX < MOST_TILES, "a kernel has at most 8 tiles");
        Placeholder::<Tile, INDEX> { value: Tile::NONE }
    };
    placeholder.value
}
