//! The runs of LAPACK's test programs.

use std::path::Path;

use anyhow::Result;

use crate::program::Program;

/// `folder` holds the programs and their inputs.
pub(crate) fn programs(_folder: &Path) -> Result<Vec<Program>> {
    Ok(Vec::new())
}
