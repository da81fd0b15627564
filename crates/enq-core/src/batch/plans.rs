//! A stream's cache of plans, and the kernels that they need.

use std::hash::{BuildHasher, BuildHasherDefault};
use std::sync::Arc;

use super::describe::{Describer, Geometry, Structure, WordHasher};
use super::keys::Segment;
use super::plan::program::{Kind, Target};
use super::plan::{Plan, Program, Step, Unit, plan};
use super::policy::Policy;
use crate::device::{Compilation, Recipe, UnitKernel};
use crate::fusion::Outline;
use crate::lru::LruCache;
use crate::scheduler::{BRANCHES, Scheduler};
use crate::scope::Scope;
use crate::{BatchCause, Device, Error, Result};

/// The most structures, and the most plans, that a stream caches.
const MAX_PLANS: usize = 128;
/// The most geometries that are remembered of one structure, for buffers that take turns.
const MAX_GEOMETRIES: usize = 4;

pub(super) struct Plans {
    /// By the digest of their segments' keys under a plan.
    structures: LruCache<Repeated>,
    /// By the digest of their programs.
    plans: LruCache<Arc<Planned>>,
    describer: Describer,
}

/// A structure that has repeated.
struct Repeated {
    structure: Structure,
    /// Its recent geometries with their plans, the most recent first.
    geometries: Vec<(Geometry, Arc<Planned>)>,
}

/// A program with its plan.
pub(super) struct Planned {
    pub(super) program: Program,
    pub(super) plan: Plan,
    /// It is empty if there is a `failure`.
    pub(super) outline: Arc<Outline>,
    /// Why there is no plan after all.
    failure: Option<Error>,
    /// Whether the plan differs from running the commands as they were submitted.
    changes_anything: bool,
    /// A digest of the program.
    pub(super) digest: u64,
    /// The kernel of each step that is fused or merged, in the order of the steps.
    pub(super) kernels: Vec<Arc<Compilation>>,
}

/// The plan of a segment.
#[derive(Clone, Copy)]
pub(super) struct Found<'a> {
    pub(super) structure: &'a Structure,
    pub(super) planned: &'a Arc<Planned>,
}

impl Plans {
    pub(super) fn new() -> Self {
        let (structures, plans) = (LruCache::new(MAX_PLANS), LruCache::new(MAX_PLANS));
        Self { structures, plans, describer: Describer::default() }
    }

    /// The plan of `segment`, whose [digest](Segment::planned_digest) this is.
    /// `None` if the policy does not have it planned yet. With `at_once`, it need not have repeated.
    pub(super) fn find(
        &mut self,
        scheduler: &Scheduler,
        policy: &mut Policy,
        (digest, segment): (u64, Segment<'_>),
        at_once: bool,
    ) -> Option<Found<'_>> {
        let device = scheduler.device();
        if !self.structures.get(digest).is_some_and(|known| known.structure.matches(segment)) {
            if !at_once
                && !policy.has_repeated(digest, segment.entries(), scheduler.batch_options.is_eager)
                && !scheduler.batches.lock().plans.is_pictured()
            {
                return None;
            }
            let structure = Structure::of(segment, device);
            self.structures.insert(digest, Repeated { structure, geometries: Vec::new() });
        }
        let Repeated { structure, geometries } = self.structures.get(digest)?;
        match geometries.iter().position(|(geometry, _)| geometry.matches(structure, segment)) {
            Some(index) => geometries[..=index].rotate_right(1),
            None => {
                let is_full = geometries.len() >= MAX_GEOMETRIES;
                let mut geometry =
                    geometries.pop_if(|_| is_full).map_or_else(Geometry::default, |old| old.0);
                geometry.read(structure, segment);
                let units = device.info().compute_units;
                let program = self.describer.describe(structure, &geometry, target(device), units);
                let mut recent = geometries.iter().map(|(_, planned)| planned);
                let planned = match recent.find(|planned| planned.program == *program) {
                    Some(planned) => planned.clone(),
                    None => plan_of(&mut self.plans, scheduler, policy, program)?,
                };
                geometries.insert(0, (geometry, planned));
            }
        }
        geometries.first().map(|(_, planned)| Found { structure, planned })
    }
}

fn target(device: &Device) -> Target {
    let graphs = device.driver().backend().graphs();
    Target {
        compiles: graphs.is_some(),
        branches: graphs.map_or(1, |graphs| graphs.most_branches().clamp(1, BRANCHES as u8)),
        has_dependent_launch: graphs.is_some_and(|graphs| graphs.has_dependent_launch()),
    }
}

/// The plan of `program`, from the cache or else new. `None` if the policy allows no new one now.
fn plan_of(
    plans: &mut LruCache<Arc<Planned>>,
    scheduler: &Scheduler,
    policy: &mut Policy,
    program: &Program,
) -> Option<Arc<Planned>> {
    let digest = BuildHasherDefault::<WordHasher>::default().hash_one(program);
    if let Some(planned) = plans.get(digest).filter(|planned| planned.program == *program) {
        return Some(planned.clone());
    }
    if !policy.allows_planning() && !scheduler.batch_options.is_eager {
        return None;
    }
    let mut planned = Planned {
        program: program.clone(),
        plan: Plan::default(),
        outline: Arc::default(),
        failure: None,
        changes_anything: false,
        digest,
        kernels: Vec::new(),
    };
    let mut compilations = 0;
    // A panic of the planner must not lose the commands, which can still run unfused.
    let outcome = Scope::Native.run(|| {
        planned.plan = plan(program);
        planned.changes_anything = changes_anything(program, &planned.plan);
        if program.target.compiles {
            compilations = planned.request_kernels(scheduler.device())?;
        }
        planned.outline = Arc::new(planned.plan.outline(program.commands.len()));
        Ok(())
    });
    planned.failure = outcome.err();
    policy.pay_for_planning(program.commands.len(), compilations);
    let mut stats = scheduler.batches.lock();
    stats.counts.plans += 1;
    stats.counts.compilations += compilations;
    stats.expect(planned.kernels.iter());
    drop(stats);
    let planned = Arc::new(planned);
    plans.insert(digest, planned.clone());
    Some(planned)
}

/// Whether the graph of `plan` would differ from that of the commands as they were submitted.
fn changes_anything(program: &Program, plan: &Plan) -> bool {
    let commands = (0..).zip(&program.commands).filter(|(_, own)| own.kind != Kind::Nothing);
    let as_submitted = |step: &Step| match step.units[..] {
        [Unit::Command(index)] if step.branch == 0 && !step.loads_early => Some(index),
        _ => None,
    };
    // A plan with no steps is too rare to be worth the risk of an empty graph.
    !plan.steps.is_empty()
        && !plan.steps.iter().map(as_submitted).eq(commands.map(|(index, _)| Some(index)))
}

impl Planned {
    /// Asks the device for the kernels of the fused and the merged steps. Returns how many were new to it.
    fn request_kernels(&mut self, device: &Device) -> Result<u64> {
        let mut new = 0;
        for step in &self.plan.steps {
            let kernel = match &step.units[..] {
                [Unit::Fused(kernel, _), ..] => UnitKernel::Fused(kernel.clone()),
                [Unit::Command(index), _, ..] => self.loaded_kernel(device, *index)?,
                _ => continue,
            };
            let recipe = Recipe::new(kernel, step.units.len());
            let lacks = || Error::unsupported("fusing", "the device was given no fuser");
            let fuser = *device.kernels().fuser.get().ok_or_else(lacks)?;
            let (compilation, is_new) =
                device.kernels().fused.lock().request(device.driver(), fuser, recipe);
            self.kernels.push(compilation);
            new += u64::from(is_new);
        }
        Ok(new)
    }

    /// The kernel that the command at `index` launches.
    fn loaded_kernel(&self, device: &Device, index: u32) -> Result<UnitKernel> {
        let no_kernel = || Error::panicked("a merged command is no generated kernel");
        let Kind::Kernel(facts, domain) = &self.program.commands[index as usize].kind else {
            return Err(no_kernel());
        };
        let source = device.kernels().source(self.program.functions[domain.form as usize]);
        Ok(UnitKernel::Loaded(facts.clone(), source.ok_or_else(no_kernel)?))
    }

    /// Whether it needs a graph of its own.
    pub(super) fn changes_anything(&self) -> bool {
        self.changes_anything || self.failure.is_some()
    }

    /// Says why it cannot be captured now, if it cannot.
    pub(super) fn check_ready(&self) -> Result<(), BatchCause> {
        let outcomes = || self.kernels.iter().map(|kernel| kernel.outcome());
        if let Some(error) = self.failure.as_ref().or_else(|| outcomes().find_map(|own| own?.err()))
        {
            return Err(BatchCause::CompilationFailed(error.clone()));
        }
        if outcomes().all(|outcome| outcome.is_some()) {
            Ok(())
        } else {
            Err(BatchCause::Compiling)
        }
    }
}
