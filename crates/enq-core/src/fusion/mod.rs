//! The hook between the planner and `enq-kernel`. Not part of the API.
//!
//! The core knows no IR. `enq-kernel` tells it the [`KernelFacts`] of each kernel that it loads. The
//! planner answers with a [`FusedKernel`], and asks the [`Fuser`] for its code.

mod code;
mod facts;
mod host;
mod kernel;
mod outline;
mod rewrites;
mod table;

pub use code::{FusedCode, Fuser, HEADER_BYTES, Input, InputSource};
pub use facts::{ElementType, KernelFacts, KernelRef, Parameter, PositionUse, Shape, Stores};
pub use host::{HostKernel, Pieces};
pub use kernel::{Argument, Body, FusedKernel, Member, Role, Rows, SizeClass, View};
pub(crate) use outline::{Outcome, Outline, OutlinedStep};
pub use rewrites::{NotFused, Rewrites};
pub use table::LaunchTable;
