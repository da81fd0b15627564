//! The cache of compiled kernels, as processes share it. The fake driver has none.

use std::fs::{self, File};

use enq_core::prelude::*;
use enq_core::{BoxError, Code, LaunchDims, RawKernel};
use libtest_mimic::Trial;

use crate::{FINISHED, myself, run_cleanly, trial};

pub(crate) fn test() -> Trial {
    trial("cuda", "processes_fill_one_kernel_cache_and_rebuild_its_damaged_entries", |_| {
        let folder = tempfile::tempdir()?;
        let run_eight = || {
            let mut commands = [(); 8].map(|()| myself(&["--cached"], "0"));
            commands.iter_mut().for_each(|command| _ = command.env("ENQ_CACHE_DIR", folder.path()));
            run_cleanly(commands)
        };
        run_eight()?;
        let entries = fs::read_dir(&folder)?.collect::<Result<Vec<_>, _>>()?;
        assert_eq!(entries.len(), 2, "{entries:?}");
        let lengths = || [0, 1].map(|index| fs::metadata(entries[index].path()).unwrap().len());
        let cut = [lengths()[0] / 2, 0];
        for (entry, len) in entries.iter().zip(cut) {
            File::options().write(true).open(entry.path())?.set_len(len)?;
        }
        run_eight()?;
        assert!(lengths().into_iter().zip(cut).all(|(now, cut)| now > cut), "one is still cut");
        Ok(())
    })
}

pub(crate) fn scenario() -> Result<(), BoxError> {
    let q = Queue::new(&enq_cuda::device(0)?)?;
    let mut x = q.upload(&[1_u32])?;
    for factor in [3, 5] {
        let source = format!(r#"extern "C" __global__ void f(unsigned* x) {{ *x *= {factor}; }}"#);
        // SAFETY: it is source, and the kernel touches the one element that it is given.
        unsafe {
            let kernel = RawKernel::load(q.device(), Code::source(&source), "f")?;
            q.launch_raw(&kernel, LaunchDims::linear(1, 1), &mut x)?;
        }
    }
    assert_eq!(q.download(&x)?.wait()?, [15]);
    println!("{FINISHED}");
    Ok(())
}
