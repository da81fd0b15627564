//! The ranks of the program: those of MPI, or without that feature, this process alone.

pub use self::chosen::{World, broadcast, sum};

#[cfg(feature = "mpi")]
mod chosen {
    use anyhow::{Context, Result, ensure};
    use mpi::Threading;
    use mpi::collective::SystemOperation;
    use mpi::topology::SimpleCommunicator;
    use mpi::traits::*;

    pub struct World {
        pub rank: usize,
        pub size: usize,
        _universe: mpi::environment::Universe,
    }

    impl World {
        pub fn join() -> Result<Self> {
            // A queue's host tasks run one at a time, but on any thread.
            let started = mpi::initialize_with_threading(Threading::Serialized);
            let (universe, threading) = started.context("MPI has been started already")?;
            ensure!(threading >= Threading::Serialized, "this MPI serves only the main thread");
            let (rank, size) = (universe.world().rank() as usize, universe.world().size() as usize);
            Ok(Self { rank, size, _universe: universe })
        }
    }

    pub fn sum(x: &mut [f64]) {
        let own = x.to_vec();
        SimpleCommunicator::world().all_reduce_into(&own, x, SystemOperation::sum());
    }

    pub fn broadcast(bytes: &mut [u8]) {
        SimpleCommunicator::world().process_at_rank(0).broadcast_into(bytes);
    }
}

#[cfg(not(feature = "mpi"))]
mod chosen {
    pub struct World {
        pub rank: usize,
        pub size: usize,
    }

    impl World {
        pub fn join() -> anyhow::Result<Self> {
            Ok(Self { rank: 0, size: 1 })
        }
    }

    pub fn sum(_: &mut [f64]) {}

    pub fn broadcast(_: &mut [u8]) {}
}
