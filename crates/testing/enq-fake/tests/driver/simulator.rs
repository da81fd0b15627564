//! A device that compiles notices what is wrong with a kernel, or its verdicts would mean nothing.

use std::collections::BTreeSet;

use enq_core::{BoxError, Code, ErrorKind, LaunchDims, Queue, QueueOptions, RawKernel, generated};
use enq_fake::{Dialect, Fake};

type Checked<T = ()> = Result<T, BoxError>;

/// The number of elements that each kernel is given.
const LEN: usize = 512;

/// `None`, having said so, on a machine where the test is skipped.
fn open(dialect: Dialect) -> Checked<Option<(Fake, Queue)>> {
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    let fake = Fake::compiling(0, dialect).inspect_err(|why| println!("skipped: {test}: {why}"));
    let Ok(fake) = fake else { return Ok(None) };
    // Under `ENQ_SYNC`, a launch itself would fail, and not the wait for it.
    let q = Queue::with_options(&fake.open()?, QueueOptions::new().synchronous(false))?;
    Ok(Some((fake, q)))
}

/// A kernel whose `body` has the elements `x`, and its work-item's number `own`.
fn load(q: &Queue, body: &str) -> enq_core::Result<RawKernel> {
    let source = format!(
        "extern \"C\" __global__ void sample(unsigned* x) {{\n\
         const unsigned own = blockIdx.x * blockDim.x + threadIdx.x;\n{body}\n}}"
    );
    // SAFETY: it is source, not a code object.
    unsafe { RawKernel::load(q.device(), Code::source(&source), "sample") }
}

/// Runs it in 4 work-groups of 128, each with 64 bytes of local memory, on elements that are zero.
fn run(q: &Queue, kernel: &RawKernel) -> enq_core::Result<Vec<u32>> {
    let mut x = q.zeros(LEN)?;
    // SAFETY: the fake device checks every access of a compiled kernel.
    unsafe { q.launch_raw(kernel, LaunchDims::linear(4, 128).with_local_bytes(64), &mut x) }?;
    q.download(&x)?.wait()
}

#[test]
fn what_a_gpu_forbids_loses_the_device_and_is_named() -> Checked {
    let samples = [
        ("x[own + (1ull << 40)] = 1;", "outside its memory"),
        ("extern __shared__ unsigned words[]; words[own % 17] = 1;", "outside its memory"),
        ("*(unsigned long long*)(x + 1) = 1;", "misaligned"),
        ("x[own] = 1u << own % 33;", "a shift is by the type's width or more at"),
        ("x[own] = 1 / x[own];", "division is by zero"),
        ("x[own] = (int)own + 0x7fffff00;", ".cu:3"),
        ("x[own] = (int)(own * 1e9f);", "does not fit"),
        ("unsigned few[4] = {}; x[own] = few[own % 5];", "outside its array"),
        ("if (own % 2) __syncthreads(); else __syncwarp(~0u);", "different barriers"),
        ("x[own] = own % 2 ? __ballot_sync(~0u, 1) : __shfl_sync(~0u, 1, 0);", "collectives"),
        ("__syncwarp(1);", "mask"),
    ];
    for (body, expected) in samples {
        let Some((fake, q)) = open(Dialect::Cuda)? else { break };
        let error = run(&q, &load(&q, body)?).expect_err(body);
        assert!(matches!(error.kind(), ErrorKind::DeviceLost { .. }), "{body}: {error}");
        let misuse = fake.misuse().concat();
        assert!(misuse.starts_with("sample") && misuse.contains(expected), "{body}: {misuse}");
    }
    Ok(())
}

#[test]
fn before_its_wait_a_kernel_only_loads_what_no_running_kernel_stores() -> Checked {
    // Each launch takes the steps of one word: w waits, t triggers, a small letter loads an element,
    // and a capital stores it.
    const SOURCE: &str = r#"struct Header { long words[4]; };
        extern "C" __global__ void early(Header, volatile unsigned* x, unsigned long long steps) {
          for (; const char step = steps; steps >>= 8) {
            if (step == 'w') asm volatile("griddepcontrol.wait;" ::: "memory");
            else if (step == 't') asm volatile("griddepcontrol.launch_dependents;");
            else if (step >= 'a') steps += x[step - 'a'] == 2;
            else x[step - 'A'] = 1;
          }
        }"#;
    const STALE: Option<&str> = Some("may still be running");
    let samples = [
        ("wA", None),
        ("Aw", Some("before the kernel ahead has ended")),
        ("a", Some("without having waited")),
        ("wA wa", None),
        ("wA aw", STALE),
        ("wB acw", None),
        ("wA wt aw", None),
        ("wA tw aw", STALE),
        ("wA tw tw aw", STALE),
        ("wA tw wt aw", None),
    ];
    for (launches, expected) in samples {
        let Some((fake, q)) = open(Dialect::Cuda)? else { break };
        let mut x = q.zeros::<u32>(3)?;
        // SAFETY: the fake device stops a kernel that does not wait, which is the point.
        unsafe {
            let kernel = generated::load_quiet(q.device(), SOURCE, "early", "early")?;
            for word in launches.split(' ') {
                let steps = word.bytes().rev().fold(0, |steps, step| steps << 8 | u64::from(step));
                generated::launch(&q, kernel, LaunchDims::linear(1, 1), false, (&mut x, steps))?;
            }
        }
        assert_eq!(q.wait().is_ok(), expected.is_none(), "{launches}");
        assert!(fake.misuse().concat().contains(expected.unwrap_or_default()), "{launches}");
    }
    Ok(())
}

#[test]
fn the_order_of_work_items_follows_from_the_seed_alone() -> Checked {
    let Some((fake, q)) = open(Dialect::Hip)? else { return Ok(()) };
    let kernel = load(&q, "if (own) x[own] = atomicAdd(x, 1);")?;
    let tickets = |seed| {
        fake.set_seed(seed);
        run(&q, &kernel)
    };
    let orders = (0..16).map(tickets).collect::<Result<BTreeSet<_>, _>>()?;
    assert_eq!(orders.len(), 16);
    assert!(orders.contains(&tickets(5)?));
    // Both within a work-group and between two, either of a pair comes first for some seed.
    for (a, b) in [(1, 2), (1, LEN - 1)] {
        assert_eq!(BTreeSet::from_iter(orders.iter().map(|order| order[a] < order[b])).len(), 2);
    }
    Ok(())
}

#[test]
fn races_and_unwritten_local_memory_give_wrong_results() -> Checked {
    let Some((_, q)) = open(Dialect::Cuda)? else { return Ok(()) };
    let first = |body: &str| Checked::Ok(run(&q, &load(&q, body)?)?[0]);
    assert_eq!(first("for (int i = 0; i < 8; ++i) atomicAdd(x, 1);")?, 8 * 512);
    assert!(first("for (int i = 0; i < 8; ++i) *(volatile unsigned*)x += 1;")? < 8 * 512);

    let mirrored = |barrier: &str| {
        let body = format!(
            "__shared__ unsigned ids[128]; ids[threadIdx.x] = own; {barrier} \
             x[own] = ids[127 - threadIdx.x];"
        );
        Checked::Ok(run(&q, &load(&q, &body)?)? == Vec::from_iter((0..512).map(|own| own ^ 127)))
    };
    assert!(mirrored("__syncthreads();")? && !mirrored("")?);
    assert_ne!(first("extern __shared__ unsigned words[]; x[own] = words[3];")?, 0);
    Ok(())
}

#[test]
fn a_sub_group_may_run_far_ahead_of_the_others() -> Checked {
    let Some((_, q)) = open(Dialect::Cuda)? else { return Ok(()) };
    let body = "__shared__ unsigned flag; flag = 0; __syncthreads(); x[own] = flag; \
                for (int i = 0; i < 20; ++i) __syncwarp(~0u); flag = 1;";
    let kernel = load(&q, body)?;
    let runs = (0..8).map(|_| run(&q, &kernel)).collect::<Result<Vec<_>, _>>()?;
    assert!(runs.concat().contains(&1));
    Ok(())
}

#[test]
fn each_dialect_compiles_its_own_branch_and_has_its_own_sub_groups() -> Checked {
    let body = "#ifdef __AMDGCN__\n x[own] = __popcll(__ballot(1));\n\
                #else\n x[own] = __popc(__ballot_sync(~0u, 1));\n#endif";
    for (dialect, lanes) in [(Dialect::Cuda, 32), (Dialect::Hip, 64)] {
        let Some((_, q)) = open(dialect)? else { break };
        assert_eq!(run(&q, &load(&q, body)?)?, [lanes; LEN]);
    }
    Ok(())
}

#[test]
fn bad_source_and_unknown_instructions_give_the_compilers_log() -> Checked {
    let Some((_, q)) = open(Dialect::Cuda)? else { return Ok(()) };
    for (body, expected) in [("nonsense;", "nonsense"), (r#"asm("bar.sync 0;");"#, "bar_sync")] {
        let error = load(&q, body).expect_err(body);
        let is_named = |log: &str| log.contains(".cu:3:") && log.contains(expected);
        assert!(matches!(error.kind(), ErrorKind::Compile { log, .. } if is_named(log)), "{error}");
    }
    Ok(())
}
