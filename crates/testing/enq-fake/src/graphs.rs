//! The driver's functions for graphs.

use std::ffi::c_void;
use std::sync::{Arc, Weak};

use enq_backend::{LaunchDims, LaunchMode, MemoryKind, RawFunction, RawNode, RawStream};
use enq_gpu::{Failure, GraphApi, Status};

use crate::branches::Dependences;
use crate::kernels::KernelLaunch;
use crate::overlap::Unfinished;
use crate::races::{Race, RaceFinder};
use crate::work::{Job, Work, holding};
use crate::{Answer, Context, Fake, Refusal, Shared, require};

/// A node's handle is its place, counted from 1.
#[derive(Clone, Default)]
pub(crate) struct Graph {
    nodes: Vec<Work>,
    dependences: Dependences,
}

#[derive(Default)]
pub(crate) struct Capture {
    graph: Graph,
    /// The nodes that the next one will follow.
    tail: Vec<usize>,
    /// It records nothing more, and gives no graph.
    pub(crate) spoilt: bool,
}

pub(crate) struct Executable {
    source: usize,
    graph: Graph,
    /// Pending launches hold it.
    launches: Arc<()>,
}

impl Capture {
    pub(crate) fn record(&mut self, work: Work) -> Answer {
        self.check()?;
        let is_early = matches!(&work, Work::Kernel(launch) if launch.mode.early);
        require(!is_early || self.tail.len() <= 1, "a dependent launch follows several nodes")?;
        let predecessors = std::mem::replace(&mut self.tail, vec![self.graph.nodes.len()]);
        self.graph.dependences.push(predecessors);
        self.graph.nodes.push(work);
        Ok(())
    }

    fn check(&self) -> Answer {
        if self.spoilt { Err(Refusal::Status(Failure::CAPTURE_INVALIDATED)) } else { Ok(()) }
    }
}

/// Runs the job of each node, in the order given. A race is a misuse, and loses the device.
fn run(jobs: Vec<(usize, Job)>, dependences: &Dependences, device: &Weak<Shared>) {
    let mut behind = vec![Unfinished::default(); jobs.len()];
    let mut finder = RaceFinder::new(dependences);
    for (node, job) in jobs {
        let mut ahead = Unfinished::default();
        dependences.of(node).iter().for_each(|&earlier| ahead.join(&behind[earlier]));
        for Race { nodes: [a, b], address } in finder.run(node, || behind[node] = job(ahead)) {
            let Some(fake) = device.upgrade().map(Fake) else { return };
            // Kernels that fault at once store to one word of pinned memory on purpose.
            if !fake.objects().holding(address, 1).is_ok_and(|own| own.kind == MemoryKind::Pinned) {
                let problem = format!("the nodes {a} and {b} of a graph race for {address:#x}");
                fake.ledger().misuse.push(problem);
                return fake.lose();
            }
        }
    }
}

fn not_capturing() -> Refusal {
    Refusal::Misuse("the stream is not capturing".into())
}

// SAFETY: a launch enqueues each node's work as it is then, after that of its predecessors.
unsafe impl GraphApi for Context {
    fn has_graphs(&self) -> bool {
        true
    }

    fn most_patches(&self) -> u64 {
        crate::MOST_PATCHES
    }

    fn most_branches(&self) -> u8 {
        8
    }

    fn has_dependent_launch(&self) -> bool {
        matches!(self.0.0.compiler, Some((_, crate::Dialect::Cuda)))
    }

    fn most_parameter_bytes(&self) -> usize {
        4096
    }

    fn survives_failed_capture(&self) -> bool {
        false
    }

    unsafe fn capture_begin(&self, stream: RawStream) -> Status {
        self.call("capture_begin", || {
            self.stream(stream)?;
            self.0.objects().captures.insert(stream.0.addr(), Capture::default());
            Ok(())
        })
    }

    unsafe fn capture_tail(&self, stream: RawStream) -> Status<Vec<RawNode>> {
        self.call("capture_tail", || {
            let objects = self.0.objects();
            let capture = objects.captures.get(&stream.0.addr()).ok_or_else(not_capturing)?;
            let handle = |node: &usize| RawNode(std::ptr::without_provenance_mut(node + 1));
            capture.check().map(|()| capture.tail.iter().map(handle).collect())
        })
    }

    unsafe fn capture_set_tail(&self, stream: RawStream, nodes: &[RawNode]) -> Status {
        self.call("capture_set_tail", || {
            let mut objects = self.0.objects();
            let capture = objects.captures.get_mut(&stream.0.addr()).ok_or_else(not_capturing)?;
            capture.check()?;
            let mut tail: Vec<_> = nodes.iter().map(|node| node.0.addr().wrapping_sub(1)).collect();
            tail.sort_unstable();
            tail.dedup();
            require(tail.len() == nodes.len(), "a node is named twice")?;
            let count = capture.graph.nodes.len();
            require(tail.iter().all(|&node| node < count), "a node is not of this capture")?;
            capture.tail = tail;
            Ok(())
        })
    }

    unsafe fn capture_end(&self, stream: RawStream) -> Status<*mut c_void> {
        self.answer("capture_end", |planned| {
            let mut objects = self.0.objects();
            let capture = objects.captures.remove(&stream.0.addr()).ok_or_else(not_capturing)?;
            let ended = planned.and(capture.check());
            if ended.is_err() {
                objects.invalid_streams.insert(stream.0.addr());
            }
            ended.map(|()| objects.sources.insert(capture.graph))
        })
    }

    unsafe fn graph_instantiate(&self, source: *mut c_void) -> Status<*mut c_void> {
        self.call("graph_instantiate", || {
            let mut objects = self.0.objects();
            let graph = objects.sources.get(source)?.clone();
            Ok(objects.executables.insert(Executable {
                source: source.addr(),
                graph,
                launches: Arc::default(),
            }))
        })
    }

    unsafe fn graph_set_kernel(
        &self,
        executable: *mut c_void,
        node: RawNode,
        function: RawFunction,
        dims: &LaunchDims,
        params: &[*const c_void],
    ) -> Status {
        self.call("graph_set_kernel", || {
            // SAFETY: the caller's promise.
            let patched = unsafe { self.kernel(function, dims, LaunchMode::default(), params) }?;
            let mut objects = self.0.objects();
            let source = objects.executables.get(executable)?.source;
            objects.sources.get(std::ptr::without_provenance_mut(source))?;
            let nodes = &mut objects.executables.get(executable)?.graph.nodes;
            match nodes.get_mut(node.0.addr().wrapping_sub(1)) {
                Some(Work::Kernel(launch)) if launch.function == function => {
                    *launch = KernelLaunch { mode: launch.mode, ..patched };
                }
                _ => return Err(Refusal::Misuse("the node is no launch of this kernel".into())),
            }
            Ok(())
        })
    }

    unsafe fn graph_launch(&self, executable: *mut c_void, stream: RawStream) -> Status {
        self.call("graph_launch", || {
            let (Graph { nodes, dependences }, launches, seed) = {
                let mut objects = self.0.objects();
                let seed = objects.graph_seed;
                objects.graph_seed = seed.wrapping_add(1);
                let Executable { graph, launches, .. } = objects.executables.get(executable)?;
                (graph.clone(), launches.clone(), seed)
            };
            let job = |node: usize| Ok((node, self.job(&nodes[node])?));
            let jobs = dependences.order(seed).into_iter().map(job).collect::<Answer<Vec<_>>>()?;
            let device = Arc::downgrade(&self.0.0);
            self.stream(stream)?
                .enqueue(holding(launches, move || run(jobs, &dependences, &device)));
            Ok(())
        })
    }

    unsafe fn executable_destroy(&self, executable: *mut c_void) -> Status {
        self.destroy("executable_destroy", || {
            self.require_unused(self.0.objects().executables.remove(executable)?.launches)
        })
    }

    unsafe fn source_destroy(&self, source: *mut c_void) -> Status {
        self.destroy("source_destroy", || self.0.objects().sources.remove(source).map(drop))
    }
}

impl Context {
    /// Refuses what is not work on a stream that is capturing.
    pub(crate) fn require_not_capturing(&self, stream: RawStream) -> Answer {
        require(
            !self.0.objects().captures.contains_key(&stream.0.addr()),
            "the stream is capturing",
        )
    }
}
