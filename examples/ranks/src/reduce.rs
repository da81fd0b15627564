//! The all-reduce as a command: MPI in a host task, or on a GPU, NCCL in a native command.

use std::marker::PhantomData;

use anyhow::{Result, anyhow, ensure};
use cudarc::nccl::{result as nccl, sys};
use enq::prelude::*;
use enq::{BackendId, Cuda, ViewMut};

use crate::world::{self, World};

/// It waits for its queue when it is dropped, so that no command outlives NCCL or MPI.
pub struct Reducer<'w> {
    q: Queue,
    nccl: Option<Communicator>,
    world: PhantomData<&'w World>,
}

#[derive(Clone, Copy)]
struct Communicator(sys::ncclComm_t);

// SAFETY: any thread may use it, one at a time, and one queue's commands take turns.
unsafe impl Send for Communicator {}

fn failed(error: nccl::NcclError) -> anyhow::Error {
    anyhow!("NCCL gave {:?}", error.0)
}

impl<'w> Reducer<'w> {
    pub fn new(world: &'w World, q: &Queue) -> Result<Self> {
        let nccl = (q.device().backend() == BackendId::CUDA).then(|| Communicator::new(world, q));
        Ok(Self { q: q.clone(), nccl: nccl.transpose()?, world: PhantomData })
    }

    /// Enqueues the replacement of `x` by its sum over the ranks.
    pub fn sum(&self, x: &mut ViewMut<'_, f64>) -> enq::Result<()> {
        let Some(communicator) = self.nccl else {
            return self.q.host_task(x, |x| {
                world::sum(x);
                Ok(())
            });
        };
        // SAFETY: NCCL only enqueues, and the communicator lives until the queue has been waited for.
        unsafe {
            self.q.native::<Cuda, _>(x, move |cx| {
                let (x, stream, communicator) = (cx.args(), cx.stream().cast(), communicator);
                let (at, ty, op) = (
                    x.as_mut_ptr().cast(),
                    sys::ncclDataType_t::ncclFloat64,
                    sys::ncclRedOp_t::ncclSum,
                );
                nccl::all_reduce(at, at, x.len(), ty, op, communicator.0, stream)
                    .map_err(failed)?;
                Ok(())
            })
        }
    }
}

impl Communicator {
    fn new(world: &World, q: &Queue) -> Result<Self> {
        // SAFETY: opening NCCL runs only its own initialisers.
        let is_present = unsafe { sys::is_culib_present() };
        ensure!(
            is_present,
            "libnccl.so is not on the loader's path. Link that name to libnccl.so.2"
        );
        let mut id = [0; 128];
        if world.rank == 0 {
            id = nccl::get_uniqueid().map_err(failed)?.internal.map(|byte| byte as u8);
        }
        world::broadcast(&mut id);
        let id = sys::ncclUniqueId { internal: id.map(|byte| byte as _) };
        // SAFETY: it enqueues nothing. An export makes the device current, and may block.
        let made = unsafe {
            q.export_stream::<Cuda, _, _>((), |_, ()| {
                let (mut raw, size, rank) =
                    (std::ptr::null_mut(), world.size as i32, world.rank as i32);
                nccl::comm_init_rank(&raw mut raw, size, id, rank).map_err(failed)?;
                Ok(Self(raw))
            })
        };
        Ok(made?)
    }
}

impl Drop for Reducer<'_> {
    fn drop(&mut self) {
        // A failure has reached the program through its download.
        let _ = self.q.wait();
        // SAFETY: its work has finished, and it is not used again.
        let _ = self.nccl.map(|communicator| unsafe { nccl::comm_destroy(communicator.0) });
    }
}
