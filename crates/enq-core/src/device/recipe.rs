//! What decides the code of a kernel that a plan needs: a fused one, a merged one, or both.

use std::sync::Arc;

use crate::driver::Driver;
use crate::fusion::{FusedCode, FusedKernel, Fuser, HEADER_BYTES, KernelRef, LaunchTable};
use crate::{Error, Result};

/// The rows of the smallest table. Each further size has four times as many.
const FEWEST_ROWS: usize = 16;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Recipe {
    kernel: UnitKernel,
    /// The rows that its table should have, if it merges launches.
    rows: Option<usize>,
}

/// The kernel of each unit of a step.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum UnitKernel {
    Fused(FusedKernel),
    /// One form of a kernel that the program has launched.
    Loaded(KernelRef, Arc<KernelSource>),
}

/// C++ with one entry point.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct KernelSource {
    pub(crate) text: String,
    pub(crate) entry: String,
}

/// How the kernel of a recipe takes its parameters.
pub(crate) struct Interface {
    /// The block and the grid of a fused kernel, or of each unit if it is merged. The source has been removed.
    pub(crate) fused: Option<FusedCode>,
    /// The table of a merged kernel. It has at least one row.
    pub(crate) table: Option<LaunchTable>,
}

impl Recipe {
    /// That of a step with so many `units`. Tables have few sizes, so that most counts share a kernel
    /// and none pays for a table that is far too large.
    pub(crate) fn new(kernel: UnitKernel, units: usize) -> Self {
        let mut sizes = std::iter::successors(Some(FEWEST_ROWS), |rows| rows.checked_mul(4));
        Self { kernel, rows: sizes.find(|&rows| rows >= units).filter(|_| units > 1) }
    }

    pub(super) fn write(
        self,
        fuser: &dyn Fuser,
        driver: &Driver,
    ) -> Result<(KernelSource, Interface)> {
        let (mut source, fused, sizes, uses_scratch) = match self.kernel {
            UnitKernel::Fused(kernel) => {
                let mut code = fuser.fuse(&kernel, driver.backend().info())?;
                let (text, entry) = (std::mem::take(&mut code.source), code.entry.clone());
                let (sizes, uses_scratch) = (vec![code.input_bytes], code.scratch_bytes > 0);
                (KernelSource { text, entry }, Some(code), sizes, uses_scratch)
            }
            UnitKernel::Loaded(facts, source) => {
                let sizes = facts.raw_sizes().map(|bytes| bytes as usize).collect();
                (Arc::unwrap_or_clone(source), None, sizes, facts.reduces())
            }
        };
        let Some(rows) = self.rows else { return Ok((source, Interface { fused, table: None })) };
        let most = driver.backend().graphs().map_or(0, |graphs| graphs.most_parameter_bytes());
        let table = LaunchTable::new(sizes, most.saturating_sub(HEADER_BYTES), rows);
        let refuse = |reason| Err(Error::unsupported("merging these launches", reason));
        if uses_scratch {
            return refuse("they would share the scratch of their reductions");
        } else if table.capacity == 0 {
            return refuse("their parameters leave no room for a table");
        }
        source.text = fuser.merge(&source.text, &table)?;
        Ok((source, Interface { fused, table: Some(table) }))
    }
}
