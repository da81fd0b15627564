//! The program under construction, which belongs to the thread that is tracing a kernel.

use std::any::TypeId;
use std::cell::RefCell;
use std::collections::HashMap;
use std::panic::Location;

use enq_core::generated::IndexLimit;

use super::closure::CAPTURE;
use super::{
    Constant, Function, Id, Memory, Op, Path, Program, Root, Rvalue, Site, Step, Stmt, Ty,
};
use crate::launch::LOCAL_ALIGNMENT;

#[derive(Default)]
pub(super) struct Builder {
    pub(super) program: Program,
    /// The functions that are being traced, innermost last.
    pub(super) open: Vec<Function>,
    /// Their keys.
    open_keys: Vec<TypeId>,
    /// Those that are finished, in the order of the program's.
    traced: Vec<TypeId>,
    pub(super) paths: Vec<Path>,
    /// Arrays of local memory: where in the source, of what type, and at what offset.
    arrays: Vec<(usize, TypeId, usize)>,
    /// Where in the source the place is that is being indexed.
    pub(super) location: Option<&'static Location<'static>>,
    /// The names of the variables that each closure captures, by its function's first parameter.
    pub(super) captures: HashMap<Id, &'static [&'static str]>,
}

thread_local! {
    static BUILDER: RefCell<Builder> = RefCell::default();
}

pub(super) fn with<R>(work: impl FnOnce(&mut Builder) -> R) -> R {
    BUILDER.with_borrow_mut(work)
}

/// The program of the kernel whose body `body` traces.
pub(crate) fn trace(name: &'static str, body: &dyn Fn()) -> Program {
    BUILDER.take();
    function(name, TypeId::of::<Program>(), body);
    BUILDER.take().program
}

/// The index of a function, which is traced the first time.
pub(super) fn function(name: &'static str, key: TypeId, body: &dyn Fn()) -> usize {
    if let Some(index) = with(|builder| builder.traced.iter().position(|traced| *traced == key)) {
        return index;
    }
    // rustc finds the cycles among free functions, but not those through methods or arguments.
    if let Some(depth) = with(|builder| builder.open_keys.iter().position(|open| *open == key)) {
        let refuse = |builder: &mut Builder| {
            let name = builder.open[depth].name;
            builder.problem(&format!(
                "`{name}` is recursive: write a loop, with an array as its stack"
            ));
        };
        return function(name, TypeId::of::<Builder>(), &|| with(refuse));
    }
    with(|builder| {
        builder.open_keys.push(key);
        builder.open.push(Function { name, params: Vec::new(), output: Ty::Unit, body: Vec::new() })
    });
    body();
    with(|builder| {
        builder.program.functions.extend(builder.open.pop());
        builder.open_keys.pop();
        builder.traced.push(key);
        builder.traced.len() - 1
    })
}

impl Builder {
    pub(super) fn current(&mut self, change: impl FnOnce(&mut Function)) {
        self.open.last_mut().map(change);
    }

    pub(super) fn push(&mut self, stmt: Stmt) {
        self.current(|function| function.body.push(stmt));
    }

    pub(super) fn value(&mut self, ty: Ty, name: &'static str) -> Id {
        self.program.values.push((ty, name));
        Id(self.program.values.len() - 1)
    }

    pub(super) fn define(&mut self, ty: Ty, rvalue: Rvalue) -> Id {
        let id = self.value(ty, "");
        self.push(Stmt::Define(id, rvalue));
        id
    }

    pub(super) fn declare(&mut self, ty: Ty, name: &'static str, first: Option<Id>) -> Id {
        let id = self.value(ty, name);
        self.push(Stmt::Declare(id, first));
        id
    }

    pub(super) fn whole(&self, variable: Id) -> Path {
        Path::at(Root::Variable(variable), self.program.ty(variable).clone())
    }

    pub(super) fn load(&mut self, path: Path) -> Id {
        self.define(path.ty.clone(), Rvalue::Load(path))
    }

    pub(super) fn store(&mut self, path: Path, value: Id) {
        self.note_change(&path, path.steps.is_empty());
        self.push(Stmt::Store(path, value));
    }

    fn note_change(&mut self, path: &Path, assigns_whole: bool) {
        if let Root::Variable(variable) = path.root {
            self.program.changed.insert(variable);
            self.program.altered.extend((!assigns_whole).then_some(variable));
        }
    }

    pub(super) fn usize(&mut self, value: usize) -> Id {
        self.define(Ty::USIZE, Rvalue::Constant(Constant::Bits(value as u64)))
    }

    /// The length of an array or a slice.
    pub(super) fn len(&mut self, path: Path) -> Id {
        if let Ty::Array(_, len) = path.ty {
            return self.usize(len);
        }
        let slice = self.load(path);
        self.define(Ty::USIZE, Rvalue::Op(Op::Len, vec![slice]))
    }

    pub(super) fn address_mut(&mut self, path: Path) -> Id {
        self.note_change(&path, false);
        self.address(path)
    }

    pub(super) fn address(&mut self, mut path: Path) -> Id {
        // A cell has no address: it may change under a reference. The CPU refers to a copy too.
        if matches!(path.root, Root::Element(slice, _) if !matches!(self.program.ty(slice), Ty::Slice(_, Memory::ReadOnly)))
        {
            let (ty, value) = (path.ty.clone(), self.load(path));
            let copy = self.declare(ty, "copy", Some(value));
            path = self.whole(copy);
        }
        self.define(Ty::Pointer(path.ty.clone().into()), Rvalue::Address(path))
    }

    pub(super) fn deref(&mut self, path: Path) -> Path {
        match path.ty.clone() {
            Ty::Pointer(target) => Path::at(Root::Target(self.load(path)), *target),
            _ => self.refuse("`*` works only on a reference to one value", path),
        }
    }

    /// Looks through references, as `.` and `[]` do.
    pub(super) fn referent(&mut self, mut path: Path) -> Path {
        while matches!(path.ty, Ty::Pointer(_)) {
            path = self.deref(path);
        }
        path
    }

    pub(super) fn field(&mut self, path: Path, name: &str) -> Path {
        let path = self.referent(path);
        match path.ty.fields().into_iter().enumerate().find(|(_, field)| field.0 == name) {
            Some((index, (_, ty))) => path.step(Step::Field(index), ty),
            None => self.refuse(&format!("the field `{name}` is not one of a kernel type"), path),
        }
    }

    pub(super) fn index(&mut self, path: Path, index: Id) -> Path {
        let path = self.referent(path);
        if let Some(element) = self.strided_element(path.clone(), index) {
            return element;
        }
        let name = self.name_of(&path);
        let (mut element, len) = match path.ty.clone() {
            Ty::Array(element, len) | Ty::Vector(element, len) => {
                (path.step(Step::Index(index), *element), self.usize(len))
            }
            Ty::Address(element) => {
                let (ty, first) = (Ty::Pointer(element.clone()), self.load(path));
                let pointer = self.define(ty, Rvalue::Op(Op::Follow, vec![first, index]));
                return Path::at(Root::Target(pointer), *element);
            }
            Ty::Slice(element, Memory::Atomic) => {
                let (ty, slice) = (Ty::Atomic(element), self.load(path));
                let atomic = self.atomic_at(ty.clone(), slice, index);
                let variable = self.declare(ty, "atomic", Some(atomic));
                return self.whole(variable);
            }
            Ty::Slice(element, _) => {
                let slice = self.load(path);
                (
                    Path::at(Root::Element(slice, index), *element),
                    self.define(Ty::USIZE, Rvalue::Op(Op::Len, vec![slice])),
                )
            }
            _ => return self.refuse("only arrays, vectors and slices can be indexed", path),
        };
        element.checks.push(self.in_bounds(name, index, len));
        element
    }

    /// The bounds check of an index into what the source calls `name`.
    pub(super) fn in_bounds(&mut self, name: String, index: Id, len: Id) -> Id {
        self.below(name, index, len, IndexLimit::Length)
    }

    /// [`Self::in_bounds`], where `limit` says what `len` is.
    pub(super) fn below(&mut self, name: String, index: Id, len: Id, limit: IndexLimit) -> Id {
        let check = self.define(Ty::Bool, Rvalue::Op(Op::InBounds, vec![index, len]));
        let site = |location| Site { check, index, len, name, location, limit, takes_part: false };
        self.program.sites.extend(self.location.map(site));
        check
    }

    /// The atomic, of the type `ty`, at an index of a slice.
    pub(super) fn atomic_at(&mut self, ty: Ty, slice: Id, index: Id) -> Id {
        if let Some(operands) = self.strided_atomic(slice, index) {
            return self.define(ty, Rvalue::Op(Op::AtomicAt, operands));
        }
        if matches!(self.program.ty(slice), Ty::Address(_)) {
            return self.define(ty, Rvalue::Op(Op::AtomicAt, vec![slice, index]));
        }
        let len = self.define(Ty::USIZE, Rvalue::Op(Op::Len, vec![slice]));
        let check = self.in_bounds(self.name_of_value(slice), index, len);
        self.define(ty, Rvalue::Op(Op::AtomicAt, vec![slice, index, check]))
    }

    /// The variable that a place is in, with the fields that lead to it before any index.
    pub(super) fn name_of(&self, path: &Path) -> String {
        let (mut name, mut ty) = match path.root {
            Root::Variable(id) => (self.program.values[id.0].1.into(), self.program.ty(id).clone()),
            Root::Target(id) => match self.program.ty(id) {
                Ty::Pointer(target) => (self.name_of_value(id), (**target).clone()),
                _ => return String::new(),
            },
            Root::Element(slice, _) => return self.name_of_value(slice),
        };
        if name.is_empty() {
            return name;
        }
        for step in &path.steps {
            let Step::Field(number) = step else { break };
            let Some((field, inner)) = ty.fields().into_iter().nth(*number) else { break };
            let captured = self.captured_name(*number).filter(|_| field == CAPTURE);
            (name, ty) = (captured.map_or_else(|| format!("{name}.{field}"), Into::into), inner);
        }
        name
    }

    /// The name of a variable that the closure which is being traced has captured.
    fn captured_name(&self, number: usize) -> Option<&'static str> {
        self.captures.get(self.open.last()?.params.first()?)?.get(number).copied()
    }

    /// The name of the place that a value was loaded from.
    pub(super) fn name_of_value(&self, value: Id) -> String {
        let body = self.open.last().map_or(&[][..], |function| &function.body);
        let name = body.iter().rev().find_map(|stmt| match stmt {
            Stmt::Define(id, Rvalue::Load(path)) if *id == value => Some(self.name_of(path)),
            _ => None,
        });
        name.unwrap_or_default()
    }

    /// The offset of an array of local memory.
    pub(super) fn local_array(&mut self, site: usize, ty: TypeId, bytes: usize) -> usize {
        if let Some(array) = self.arrays.iter().find(|array| (array.0, array.1) == (site, ty)) {
            return array.2;
        }
        let offset = self.program.local_bytes;
        self.program.local_bytes = offset.saturating_add(bytes.next_multiple_of(LOCAL_ALIGNMENT));
        self.arrays.push((site, ty, offset));
        offset
    }

    pub(super) fn add_reduction(&mut self, functions: super::ReductionFunctions) {
        self.program.reductions.push(functions);
    }

    pub(super) fn problem(&mut self, problem: &str) {
        self.program.problems.push(problem.into());
    }

    fn refuse(&mut self, problem: &str, path: Path) -> Path {
        self.problem(problem);
        path
    }
}

impl Path {
    pub(super) fn at(root: Root, ty: Ty) -> Self {
        Self { root, steps: Vec::new(), checks: Vec::new(), ty }
    }

    pub(super) fn step(mut self, step: Step, ty: Ty) -> Self {
        self.steps.push(step);
        Self { ty, ..self }
    }
}
