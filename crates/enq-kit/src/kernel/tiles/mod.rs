//! Kernels for many small matrices, which are compiled for their sizes when those are known.
//!
//! A work-group takes a run of consecutive matrices. It copies each operand into a padded [`Tile`] of local
//! memory with coalesced accesses, which are 16 bytes wide where the operand's address and strides allow. A
//! work-item, or a team of a few, then reads its matrix from its *slot* of the tile.
//!
//! Such a kernel is an [unchecked](super::load) one, with no `g.local()` of its own. It gets its sizes from
//! [`numbers`] and [`tile`], which are constants to the GPU's compiler. So an `#[unroll]` loop up to one of them
//! is unrolled, an array that only such loops index is kept in registers, and its unused end costs nothing.
//!
//! | Device function | Does |
//! |---|---|
//! | `load(g, tile, first, strides, count)` | copies the group's share of `count` matrices into the tile. A barrier must follow |
//! | `store(g, tile, first, strides, count)` | the reverse, after a barrier |
//! | `memory::<T>(g)` | gives all the local memory, to index with [`at`] |
//! | `live_slots(g, tile, count)` | gives the slots that stand for a matrix. The others hold some of the operand's numbers |
//!
//! ```
//! use enq_core::{Args, Buffer, Queue, Result, Value};
//! use enq_kernel::prelude::*;
//! use enq_kit::kernel::Ptr;
//! use enq_kit::kernel::tiles::{self, Lanes, Operand, Specialization, Strides};
//!
//! #[kernel(gpu_only, group_size = 64)]
//! fn subtract_trace(g: Group, a: Ptr<f32>, strides: Strides, count: i64) {
//!     let (tile, slot) = (tiles::tile::<0>(), g.local_id(0) as u32);
//!     tiles::load(g, tile, a, strides, count);
//!     g.barrier();
//!     let (memory, mut trace) = (tiles::memory::<f32>(g), 0.0);
//!     #[unroll]
//!     for i in 0..tile.rows {
//!         trace += memory[tiles::at(tile, slot, i, i)];
//!     }
//!     memory[tiles::at(tile, slot, 0, 0)] -= trace;
//!     g.barrier();
//!     tiles::store(g, tile, a, strides, count);
//! }
//!
//! fn on_gpu(q: &Queue, n: usize, a: &mut Buffer<f32>) -> Result<()> {
//!     let (count, address) = (a.len() / (n * n), Args::raw(&&*a).as_ptr().addr());
//!     let strides = Strides { down: 1, across: n as i64, batch: (n * n) as i64 };
//!     let operand = Operand { element_bytes: 4, rows: n, cols: n, count, strides, address };
//!     let mut plan = Specialization::new(64, 64, []);
//!     plan.add_tile(0, &operand, Lanes::Rows(1));
//!     let (loaded, groups) = (plan.load(q.device(), subtract_trace::kernel())?, plan.groups(count).unwrap());
//!     // SAFETY: these are its parameters, and the tile was made for this operand.
//!     unsafe { loaded.launch(q, groups, (a, Value(strides), count as i64)) }
//! }
//! ```

mod constants;
mod copy;
mod layout;

use std::collections::HashMap;
use std::sync::{PoisonError, RwLock};

use enq_core::{Device, Error, Result, generated};
use enq_kernel::__private::assembled;
use enq_kernel::Kernel;

use self::constants::{Constants, WORDS};
pub use self::constants::{Literal, numbers, tile};
pub use self::copy::{at, live_slots, load, memory, store};
pub use self::layout::{Lanes, Operand, Strides, Tile};
use super::{LoadedKernel, MOST_GROUPS, Source};

/// The most tiles of one kernel.
pub const MOST_TILES: usize = 8;

/// The constants and the local memory that one form of a kernel is compiled for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Specialization {
    constants: Constants,
    group_size: u32,
    slots: u32,
    /// The byte at which the next tile starts.
    next: usize,
    local_bytes: usize,
}

impl Specialization {
    /// For work-groups of `group_size` work-items, which is the kernel's own, that take `slots` matrices each.
    /// The kernel finds up to 16 `numbers` at the start of what [`numbers()`] gives.
    pub fn new<const N: usize>(group_size: usize, slots: usize, numbers: [u32; N]) -> Self {
        const { assert!(N <= WORDS, "a kernel has at most 16 numbers") };
        let mut constants = Constants::default();
        constants.numbers[..N].copy_from_slice(&numbers);
        let [group_size, slots] = [group_size, slots].map(|n| n.clamp(1, 1 << 16) as u32);
        Self { constants, group_size, slots, next: 0, local_bytes: 0 }
    }

    /// Lays out the tile that [`tile::<INDEX>`](tile) gives for this `index`, after the last one that was
    /// added. A tile that is never added has no rows and no columns.
    pub fn add_tile(&mut self, index: usize, operand: &Operand, lanes: Lanes) {
        self.add(index, operand, lanes, self.slots);
    }

    /// [`add_tile`](Self::add_tile) for an input whose batch has the stride 0. The tile has only the slot 0.
    pub fn add_shared_tile(&mut self, index: usize, operand: &Operand, lanes: Lanes) {
        self.add(index, &Operand { count: operand.count.max(2), ..*operand }, lanes, 1);
    }

    fn add(&mut self, index: usize, operand: &Operand, lanes: Lanes, slots: u32) {
        let (tile, bytes) = Tile::new(operand, lanes, slots, self.group_size, self.next);
        self.next = self.next.saturating_add(bytes);
        self.local_bytes = self.local_bytes.max(self.next);
        match self.constants.tiles.get_mut(index) {
            Some(place) => *place = tile,
            None => self.local_bytes = usize::MAX,
        }
    }

    /// Makes the next tiles share memory with the earlier ones. The kernel needs a barrier between their uses.
    pub fn rewind(&mut self) {
        self.next = 0;
    }

    /// The local memory of a work-group. [`load`](Self::load) refuses more than the device has.
    pub fn local_bytes(&self) -> usize {
        self.local_bytes
    }

    /// The work-groups for `count` matrices, unless that is none or more than one launch may have.
    pub fn groups(&self, count: usize) -> Option<usize> {
        let groups = count.div_ceil(self.slots as usize);
        (1..=MOST_GROUPS as usize).contains(&groups).then_some(groups)
    }

    /// Finds this form of `kernel`, as [`kernel::load`](super::load) finds an unchecked kernel. Its launch
    /// must pass operands like those that the tiles were made for, and the [`groups`](Self::groups) for them.
    pub fn load(&self, device: &Device, kernel: Kernel) -> Result<LoadedKernel> {
        /// No other form of a kernel is cached under this number.
        const VARIANT: usize = usize::MAX - 1;
        type Forms = RwLock<HashMap<Specialization, LoadedKernel>>;
        let key = (assembled::key(&kernel), VARIANT);
        let forms = generated::cached(device, key, &|| Ok(Forms::default()))?;
        if let Some(loaded) = forms.read().unwrap_or_else(PoisonError::into_inner).get(self) {
            return Ok(*loaded);
        }
        let loaded = super::unchecked::compile(device, &kernel, self.trace(&kernel)?)?;
        let mut forms = forms.write().unwrap_or_else(PoisonError::into_inner);
        Ok(*forms.entry(self.clone()).or_insert(loaded))
    }

    /// The code that [`load`](Self::load) compiles.
    pub fn source(&self, kernel: Kernel) -> Result<Source> {
        let source = self.trace(&kernel)?;
        Ok(Source { name: kernel.name(), entry: source.entry, text: source.text })
    }

    #[cold]
    fn trace(&self, kernel: &Kernel) -> Result<assembled::UncheckedSource> {
        let source = self.constants.bake_into(|| assembled::unchecked_source(kernel))?;
        if source.local_bytes > 0 || source.group_size != [self.group_size as usize, 1, 1] {
            let (name, size) = (kernel.name(), self.group_size);
            let problem = format!(
                "{name} does not suit its tiles. Give it a `group_size` of {size}, and a tile in the place of each `g.local()`"
            );
            return Err(Error::invalid_argument("Specialization::load", "kernel", problem));
        }
        Ok(assembled::UncheckedSource { local_bytes: self.local_bytes, ..source })
    }
}
