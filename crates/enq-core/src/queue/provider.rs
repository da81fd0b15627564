//! Choosing whose code runs an operator.

use crate::{Error, Queue};

/// Whose code runs an operator. See [`Queue::with_provider`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Provider {
    /// enq chooses, from the arguments' shapes and the device. It takes its own kernels where they are
    /// faster, or where a batch can fuse them, and the vendor's library for the rest.
    #[default]
    Enq,
    /// The library of the device's vendor runs every routine that enq has bound from it, as a native
    /// command or a host task. Other routines, and devices with no such library, get enq's own code.
    Vendor,
    /// cuDNN 9. Any operator, device or call that it lacks is an error of the kind `Unsupported`.
    Cudnn,
}

impl Provider {
    /// For authors of operators: the error for a call of `operation` that this provider cannot run.
    #[cold]
    pub fn lacks(self, operation: &str, reason: &str) -> Error {
        let (name, advice) = match self {
            Self::Enq => ("enq's own code", "Use another provider"),
            Self::Vendor => ("the vendor's library", "Use `Provider::Enq`"),
            Self::Cudnn => ("cuDNN", "Use `Provider::Enq`"),
        };
        Error::unsupported(format!("{operation} with {name}"), format!("{reason}. {advice}"))
    }
}

impl Queue {
    /// The same queue, as a clone is, but operators that are given it run on `provider`.
    ///
    /// Providers differ in rounding, and a batch fuses only enq's own kernels.
    ///
    /// ```
    /// # use enq_core::{Provider, Queue};
    /// # fn example(q: &Queue) {
    /// let on_vendor = q.with_provider(Provider::Vendor);
    /// assert_eq!((q.provider(), on_vendor.provider()), (Provider::Enq, Provider::Vendor));
    /// # }
    /// ```
    #[must_use]
    pub fn with_provider(&self, provider: Provider) -> Self {
        Self { handle: self.handle.clone(), group: self.group.clone(), provider }
    }

    /// Whose code runs the operators that are given this queue.
    #[inline]
    pub fn provider(&self) -> Provider {
        self.provider
    }
}
