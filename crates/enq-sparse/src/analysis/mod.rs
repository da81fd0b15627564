//! What routines find out about a structure, on the host, the first time that they need it.
//!
//! All of it is indices. Values are always read from the program's buffer, so they may change at any time.

mod rows;
mod selection;
mod sweep;
mod table;

use std::sync::OnceLock;

use enq_core::{Device, Result};
use enq_kit::host::fallible;

pub(crate) use self::rows::{BLOCK, Rows};
use self::selection::require_places;
pub(crate) use self::selection::{Selected, Selection};
pub(crate) use self::sweep::{HELD, Sweep};
pub(crate) use self::table::{Offsets, Part, Table};
use crate::Structure;
use crate::formulas::{ZERO, find};
use crate::structure::Lists;

/// The work-items of every work-group.
pub(crate) const GROUP: usize = 256;

/// The analyses of one structure. An array has a slot for each [`Selection`].
pub(crate) struct Cache {
    stored: Rows,
    rows: [OnceLock<Box<Rows>>; Selection::COUNT],
    sweeps: [OnceLock<Box<Sweep>>; Selection::COUNT],
    diagonal: OnceLock<Box<Table>>,
    sources: OnceLock<Box<Table>>,
}

impl Cache {
    pub(crate) fn new(device: &Device, stored: &Lists) -> Result<Self> {
        Ok(Self {
            stored: Rows::new(device, stored, None)?,
            rows: Default::default(),
            sweeps: Default::default(),
            diagonal: OnceLock::new(),
            sources: OnceLock::new(),
        })
    }

    /// The rows as they are stored.
    pub(crate) fn stored(&self) -> &Rows {
        &self.stored
    }
}

impl Structure {
    /// The operand of a product with `selection`.
    #[inline]
    pub(crate) fn rows_of(&self, operation: &str, selection: Selection) -> Result<&Rows> {
        if selection == Selection::STORED {
            return Ok(self.cache().stored());
        }
        cached(&self.cache().rows[selection.number()], || {
            let Selected { rows, places } = selection.select(operation, self)?;
            Rows::new(self.device(), &rows, Some(&places))
        })
    }

    /// The operand of a solve with `selection`, which is triangular.
    pub(crate) fn sweep_of(&self, operation: &str, selection: Selection) -> Result<&Sweep> {
        cached(&self.cache().sweeps[selection.number()], || {
            let selected = selection.select(operation, self)?;
            Sweep::new(operation, self.device(), &selected, selection.is_lower())
        })
    }

    /// The `Places` of the diagonal.
    pub(crate) fn diagonal_table(&self, operation: &str) -> Result<&Table> {
        cached(&self.cache().diagonal, || {
            require_places(operation, self.entries())?;
            let places = (0..self.rows().min(self.cols())).map(|row| {
                let (start, end) = (self.starts()[row], self.starts()[row + 1]);
                let found = find(self.columns(), start, end, row as u32);
                if found < end { found | crate::formulas::DIAGONAL } else { ZERO }
            });
            Table::upload(self.device(), &[(Part::Places, &fallible::collect(places)?)])
        })
    }

    /// The `Starts` and the `Places` of its own [`sources`](Self::sources).
    pub(crate) fn sources_table(&self, operation: &str, sources: &Lists) -> Result<&Table> {
        cached(&self.cache().sources, || {
            require_places(operation, sources.items.len())?;
            let parts = [(Part::Starts, &sources.starts[..]), (Part::Places, &sources.items)];
            Table::upload(self.device(), &parts)
        })
    }
}

/// A failure is not kept. Threads that come together each make a value, so that none waits for another.
fn cached<T>(slot: &OnceLock<Box<T>>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    if let Some(value) = slot.get() {
        return Ok(value);
    }
    let value = Box::new(make()?);
    Ok(slot.get_or_init(|| value))
}
