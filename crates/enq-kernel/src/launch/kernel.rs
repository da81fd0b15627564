//! A kernel as a value: its source, its compiled forms, and what a device allows it.

use std::any::TypeId;
use std::fmt;

use enq_core::fusion::{KernelRef, PositionUse};
use enq_core::generated::{self, Loaded};
use enq_core::{Device, Error, KernelInfo, Result};

use super::param::Param;
use super::range_plan::RangeForms;
use super::{Extent, LaunchConfig, plan};
use crate::cpu::{HAS_CPU_CODE, MAX_PRIVATE_BYTES, no_cpu_code};
use crate::emit::{self, Entry, Form, ParamForm};
use crate::ir::{self, Collective, KernelCode, Op, Program};

/// One kernel, with its generic arguments. `#[kernel] fn name` gives it as `name::kernel()`.
#[derive(Clone, Copy)]
pub struct Kernel {
    pub(super) definition: &'static Definition,
    pub(super) key: TypeId,
}

/// What is constant about a kernel. A launch passes only its address.
#[derive(Debug)]
pub struct Definition {
    pub(super) name: &'static str,
    pub(super) param_names: &'static [&'static str],
    /// It is a function because `Extent::from` is not `const`.
    group_size: Option<fn() -> Extent>,
    pub(super) forms: RangeForms,
    /// Whether it has a reduction whose bits depend on the order of the work-items.
    pub(super) is_ordered: bool,
    /// Whether a launch over several axes must ask what the body does with its `Item`.
    has_item: bool,
    body: fn(),
    trace_reductions: fn(),
    describe: fn(&mut Vec<ParamForm>),
}

/// All the private memory of a thread on NVIDIA's GPUs. AMD's have less.
const MAX_GPU_VARIABLE_BYTES: usize = 512 << 10;

/// One form of a kernel, ready for one device.
pub(super) struct Prepared {
    /// `None` on the CPU.
    pub(super) loaded: Option<Loaded>,
    pub(super) info: KernelInfo,
    /// The bytes of its `g.local()` arrays. The local memory of its parameters lies behind them.
    pub(super) own_local_bytes: usize,
    /// The bytes of a work-item's values and variables, before any are optimised away.
    pub(super) private_bytes: usize,
    pub(super) has_root_barrier: bool,
    /// Whether it has cooperative matrices, so that its work-groups must be whole teams.
    pub(super) needs_teams: bool,
    /// All forms of the kernel on the device share these.
    pub(super) facts: KernelRef,
}

impl Definition {
    /// That of a kernel whose parameters are `P`, and whose IR `body` builds.
    pub const fn new<P: Param>(
        name: &'static str,
        param_names: &'static [&'static str],
        body: fn(),
        group_size: Option<fn() -> Extent>,
    ) -> Self {
        Self {
            name,
            param_names,
            group_size,
            forms: RangeForms::new(P::WIDEST, P::LARGEST, P::TOTAL_BYTES),
            is_ordered: P::IS_ORDERED,
            has_item: P::HAS_ITEM,
            body,
            trace_reductions: if P::TOTAL_BYTES > 0 {
                P::trace_reductions
            } else {
                <()>::trace_reductions
            },
            describe: P::describe,
        }
    }
}

/// # Safety
/// - The definition's body traces a kernel with its parameters and its group size.
/// - `F` is the function item of that body. A device keeps the code under that type alone.
#[inline(always)]
pub unsafe fn kernel<F: 'static>(definition: &'static Definition, _body: F) -> Kernel {
    Kernel { definition, key: TypeId::of::<F>() }
}

impl Kernel {
    /// The function's name.
    #[inline]
    pub fn name(&self) -> &'static str {
        self.definition.name
    }

    /// The C++ that GPUs compile: the same text for CUDA and HIP. A kernel over a plain range has a
    /// few forms, for launches of different shapes; [`sources`](Self::sources) gives them all.
    pub fn source(&self) -> Result<String> {
        self.emit(&self.trace(), self.forms()[0])
    }

    /// The C++ of each of its forms.
    pub fn sources(&self) -> Result<Vec<String>> {
        let program = self.trace();
        self.forms().into_iter().map(|form| self.emit(&program, form)).collect()
    }

    /// Compiles and loads every form now, or takes them from the disk cache, so that no launch on
    /// `device` has to. This blocks, and a driver may wait for the whole device.
    pub fn prepare(&self, device: &Device) -> Result<()> {
        self.forms().into_iter().try_for_each(|form| self.prepared(device, form).map(drop))
    }

    /// Its largest work-group, its own local memory and its registers on `device`. The CPU reports
    /// no registers. It blocks as [`prepare`](Self::prepare) does.
    pub fn info(&self, device: &Device) -> Result<KernelInfo> {
        Ok(self.prepared(device, self.forms()[0])?.info)
    }

    /// The most work-groups that a launch may have, with the group size and the progress requests
    /// of `config` and with `local_bytes` for its `Local` parameters, each rounded up to 16. The
    /// number of work-items in `config` does not matter. It is 0 if not even one would run.
    ///
    /// # Errors
    /// A request that the device lacks; a group size of 0; a kernel with no `Group` parameter.
    pub fn max_groups(
        &self,
        device: &Device,
        config: impl Into<LaunchConfig>,
        local_bytes: usize,
    ) -> Result<usize> {
        if self.forms() != [Form::Groups] {
            return Err(Error::invalid_argument(
                "Kernel::max_groups",
                "self",
                format!("{} has no `Group` parameter", self.name()),
            ));
        }
        plan::max_groups(self, device, &config.into(), local_bytes)
    }

    pub(super) fn group_size(&self) -> Option<Extent> {
        self.definition.group_size.map(|size| size())
    }

    pub(crate) fn trace(&self) -> Program {
        let mut program = ir::trace(self.name(), &|| {
            (self.definition.trace_reductions)();
            (self.definition.body)();
        });
        program.prepare_matrices(self.group_size().and_then(|size| size.count()));
        program
    }

    pub(super) fn position_use(&self, device: &Device) -> Result<PositionUse> {
        if !self.definition.has_item {
            return Ok(PositionUse::Nothing);
        }
        Ok(self.facts(device)?.position_use)
    }

    /// What the planner of batches may know about it. The first call for a device traces the kernel.
    pub(crate) fn facts<'d>(&self, device: &'d Device) -> Result<&'d KernelRef> {
        generated::cached(device, (self.key, Form::VARIANTS), &|| Ok(self.new_facts()))
    }

    /// Traces it for facts that no device knows, so that a test can put a fused step together.
    #[doc(hidden)]
    pub fn new_facts(&self) -> KernelRef {
        self.code(self.trace()).into_facts(self.name())
    }

    /// The kernel with `program` as its IR.
    pub(super) fn code(&self, program: Program) -> KernelCode {
        let group_size = self.group_size().map(Extent::sizes);
        KernelCode { program, params: self.params(), group_size }
    }

    pub(super) fn params(&self) -> Vec<ParamForm> {
        let mut params = Vec::new();
        (self.definition.describe)(&mut params);
        params
    }

    /// The forms that a launch of it may take, the most usual one first.
    fn forms(&self) -> Vec<Form> {
        if self.params().contains(&ParamForm::Group) {
            return vec![Form::Groups];
        }
        self.definition.forms.all()
    }

    pub(super) fn emit(&self, program: &Program, form: Form) -> Result<String> {
        let (params, group_size) = (&self.params(), self.group_size().map(Extent::sizes));
        emit_entry(program, &Entry { name: self.name(), form, params, group_size })
    }

    #[inline(always)]
    pub(super) fn prepared<'d>(&self, device: &'d Device, form: Form) -> Result<&'d Prepared> {
        let variant = if device.has_host_memory() { 0 } else { form.variant() };
        generated::cached(device, (self.key, variant), &|| self.build(device, form))
    }

    /// The one form of a kernel with a `Group`.
    #[inline(never)]
    pub(super) fn prepared_groups<'d>(&self, device: &'d Device) -> Result<&'d Prepared> {
        self.prepared(device, Form::Groups)
    }

    /// Traces the kernel, and compiles it for a GPU. The CPU has its code already, but goes through
    /// this too: it must refuse what a GPU would, and needs the sizes that the IR gives.
    #[cold]
    fn build(&self, device: &Device, form: Form) -> Result<Prepared> {
        let Some(limits) = device.info().launch_limits else {
            return Err(device.info().lacks("launching a kernel"));
        };
        if device.has_host_memory() && !HAS_CPU_CODE {
            return Err(no_cpu_code(self.name(), device));
        }
        let facts = self.facts(device)?;
        let program = &KernelCode::of(facts)?.program;
        let private_bytes = program.private_bytes();
        if private_bytes > MAX_PRIVATE_BYTES {
            let reason = format!(
                "its arrays and their copies add up to {private_bytes} bytes for each work-item, and \
                 the limit is {MAX_PRIVATE_BYTES}. Keep large arrays in a buffer"
            );
            return Err(Error::unsupported(format!("the kernel {}", self.name()), reason));
        }
        // The driver would refuse it too, but only when it is issued, which a batch puts off.
        let is_too_large = |&(_, bytes): &(_, usize)| bytes > MAX_GPU_VARIABLE_BYTES;
        if !device.has_host_memory()
            && let Some((name, bytes)) = program.variables().find(is_too_large)
        {
            let reason = format!(
                "its variable `{name}` takes {bytes} bytes, and a GPU's thread has at most \
                 {MAX_GPU_VARIABLE_BYTES}. Keep large arrays in a buffer"
            );
            return Err(Error::unsupported(format!("the kernel {}", self.name()), reason));
        }
        let source = emit_form(facts, form)?;
        let fixed = self
            .group_size()
            .map(|size| size.count().and_then(|len| u32::try_from(len).ok()).unwrap_or(0));
        if let Some(size) = self
            .group_size()
            .filter(|_| fixed.is_some_and(|len| len == 0 || len > limits.group_size[0]))
        {
            let reason = format!(
                "{} runs 1 to {} work-items in a group. Change the kernel's `group_size`",
                device.id(),
                limits.group_size[0]
            );
            return Err(Error::unsupported(
                format!("{}, with its group size of {:?},", self.name(), size.sizes()),
                reason,
            ));
        }

        let loaded = if device.has_host_memory() {
            // SAFETY: the IR and the CPU's code are two expansions of one text.
            unsafe { generated::set_host_facts(device, facts) };
            None
        } else {
            // SAFETY: the emitter's source is sound for the arguments that `Param` binds.
            Some(unsafe { load_form(device, facts, &source) }?)
        };
        let mut info = loaded.map_or_else(KernelInfo::default, |loaded| loaded.info());
        if loaded.is_none() {
            info.max_group_size = fixed.unwrap_or(limits.group_size[0]);
        }
        info.static_local_bytes = u32::try_from(program.local_bytes)
            .unwrap_or(u32::MAX)
            .saturating_add(info.static_local_bytes);
        Ok(Prepared {
            loaded,
            info,
            own_local_bytes: program.local_bytes,
            private_bytes,
            needs_teams: program.needs_teams(),
            has_root_barrier: program.uses(Op::Collective(Collective::RootBarrier)),
            facts: facts.clone(),
        })
    }
}

fn emit_entry(program: &Program, entry: &Entry<'_>) -> Result<String> {
    emit::emit(program, entry)
        .map_err(|problem| Error::compile(format!("in the kernel {}: {problem}", entry.name)))
}

/// The C++ of one form of the kernel that has these facts.
pub(super) fn emit_form(facts: &KernelRef, form: Form) -> Result<String> {
    let KernelCode { program, params, group_size } = KernelCode::of(facts)?;
    emit_entry(program, &Entry { name: facts.name, form, params, group_size: *group_size })
}

/// Compiles and loads `source` on a GPU, and tells the planner of batches about it.
///
/// # Safety
/// - `source` is from [`emit_form`] with these facts, which are the device's own for that kernel.
/// - Each launch keeps the kernel within what its arguments borrow.
pub(super) unsafe fn load_form(device: &Device, facts: &KernelRef, source: &str) -> Result<Loaded> {
    let (program, entry) = (&KernelCode::of(facts)?.program, emit::entry_name(facts.name));
    // SAFETY: the emitter has written the source.
    let loaded =
        unsafe { generated::load(device, source, &entry, facts.name, program.describe_sites()) }?;
    let loaded = loaded.with_scratch(program.scratch_bytes())?;
    // SAFETY: the facts come from the IR and the parameters that the source was written for.
    unsafe { generated::set_facts(device, &loaded, facts.clone()) };
    crate::fuse::install_fuser(device);
    Ok(loaded)
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({})", self.name())
    }
}
