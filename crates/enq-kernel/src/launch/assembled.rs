//! The launch of a kernel that is put together at run time. It takes the forms and the grids of any
//! other kernel over a plain range, and has facts as those do.

use std::sync::OnceLock;

use enq_core::fusion::KernelRef;
use enq_core::generated::{ErasedArgs, Loaded};
use enq_core::{Args, Device, Queue, Result, Value};

use super::Walk;
use super::kernel::{emit_form, load_form};
use super::param::NOT_WIDE;
use super::range_plan::{Grid, RangeForms};
use crate::emit::{Form, ParamForm};
use crate::ir::{self, KernelCode};

/// The work-items of a launch, with what is known of how their own elements lie.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    sizes: [usize; 3],
    walk: Walk,
    dense: bool,
    aligned: bool,
}

impl Range {
    /// So many work-items on each axis. Put the axis along which elements are neighbours first.
    #[inline(always)]
    pub fn new(sizes: [usize; 3]) -> Self {
        Self { sizes, walk: Walk::default(), dense: true, aligned: true }
    }

    /// Notes own elements that start at `address`, and have these strides in elements. An axis of one
    /// work-item has the stride 0.
    #[inline(always)]
    pub fn add_elements(&mut self, address: usize, strides: [isize; 3]) {
        self.dense &= strides[0] == 1 || self.sizes[0] <= 1;
        self.aligned &= address.is_multiple_of(16);
        self.walk.note_strides(strides);
    }
}

/// An assembled kernel for one device. Each form is compiled when a launch first takes it.
#[derive(Debug)]
pub struct Assembled {
    facts: KernelRef,
    forms: RangeForms,
    loaded: [OnceLock<Loaded>; Form::VARIANTS],
}

impl Assembled {
    /// Traces `body`, which declares parameters of these forms. None is a `Reducer` or optional.
    pub fn new(name: &'static str, params: Vec<ParamForm>, body: &dyn Fn()) -> Self {
        let program = ir::trace(name, &|| {
            let exit = ir::Exit::<()>::new();
            body();
            exit.with::<()>(ir::constant(()));
        });
        let typed = program.parameters().iter().zip(&params);
        let own = typed.filter(|(_, form)| matches!(form, ParamForm::Element { .. }));
        let largest = own.map(|(id, _)| program.ty(*id).element().size()).max().unwrap_or(0);
        let widest = if params.contains(&ParamForm::Address) { NOT_WIDE } else { largest };
        Self {
            facts: KernelCode { program, params, group_size: None }.into_facts(name),
            forms: RangeForms::new(widest, largest, 0),
            loaded: Default::default(),
        }
    }

    /// The name of its entry point, and the C++ of each form, the most usual one first.
    pub fn sources(&self) -> Result<(String, Vec<String>)> {
        let texts = self.forms.all().into_iter().map(|form| emit_form(&self.facts, form));
        Ok((crate::emit::entry_name(self.facts.name), texts.collect::<Result<_>>()?))
    }

    /// # Safety
    /// - It has been launched on no other device, and the queue's is a GPU.
    /// - `range` has at least one work-item, and has been told of all own elements.
    /// - `args` are its parameters, and keep each work-item within what they borrow, with no race.
    #[inline(always)]
    pub unsafe fn launch<A: Args<Raw: Sync>>(
        &self,
        queue: &Queue,
        range: &Range,
        args: A,
    ) -> Result<()> {
        let [x, y, z] = range.sizes;
        let args = (Value([x, y, z, range.walk.word()]), args);
        // SAFETY: the caller's promise.
        ErasedArgs::with(self.facts.name, &args, |args, _| unsafe {
            self.submit(queue, range, args)
        })
    }

    /// # Safety
    /// - As for [`launch`](Self::launch), and `args` start with the range.
    #[inline(never)]
    unsafe fn submit(&self, queue: &Queue, range: &Range, args: &ErasedArgs<'_>) -> Result<()> {
        let (device, &Range { sizes, walk, dense, aligned }) = (queue.device(), range);
        let (form, dims) = match self.forms.small_grid(sizes, walk, dense) {
            Some(dims) => (Form::Dense(1), dims),
            None => {
                let count = sizes.into_iter().product();
                Grid::new(device, self.forms, (sizes, count), walk, [dense, aligned])?.choose()
            }
        };
        let loaded = match self.loaded[form.variant()].get() {
            Some(loaded) => loaded,
            None => self.load(device, form)?,
        };
        // SAFETY: the form was chosen for these elements, and the rest is the caller's promise.
        unsafe { args.launch(queue, loaded, dims, false) }
    }

    #[cold]
    fn load(&self, device: &Device, form: Form) -> Result<&Loaded> {
        let source = emit_form(&self.facts, form)?;
        // SAFETY: that is the emitter's source, and each launch promises to suit it.
        let loaded = unsafe { load_form(device, &self.facts, &source) }?;
        Ok(self.loaded[form.variant()].get_or_init(|| loaded))
    }
}
