//! C++ for functions, statements and places.

use std::collections::HashSet;

use super::Emitter;
use super::stops::FaultScope;
use super::types::is_empty;
use crate::ir::{Id, Path, Root, Rvalue, Step, Stmt, Ty, Unroll};

impl Emitter<'_> {
    pub(super) fn function(&mut self, index: usize) {
        let program = self.program;
        let function = &program.functions[index];
        let mut params = vec!["enq_context& cx".to_string()];
        for &param in function.params.iter().filter(|param| !is_empty(program.ty(**param))) {
            params.push(format!("{} {}", self.types.name(program.ty(param)), self.name(param)));
        }
        let output = self.types.name(&function.output);
        self.line(format!(
            "ENQ_FN {output} {}({}) {{",
            self.function_name(index),
            params.join(", ")
        ));
        // A reference to a constant, or to a spare zero, may outlive the block that made it.
        let tables = self.tables(&function.body);
        let mut hoisted = borrowed(&function.body);
        hoisted.retain(|variable| !tables.contains(variable));
        for stmt in &function.body {
            let (name, ty) = match stmt {
                Stmt::Declare(id, _) if hoisted.contains(id) && !is_empty(program.ty(*id)) => {
                    (self.name(*id), program.ty(*id))
                }
                Stmt::Define(id, Rvalue::Address(path)) if needs_zero(path) => {
                    (format!("spare{}", id.0), &path.ty)
                }
                _ => continue,
            };
            let text = format!("{} {name} = {};", self.types.name(ty), self.types.zero(ty));
            self.line(text);
        }
        self.open_matrices(index);
        let is_kernel = index + 1 == program.functions.len();
        let publishing = (is_kernel && self.fault_scope == FaultScope::Launch)
            .then(|| program.first_publishing(&function.body))
            .flatten();
        for (position, stmt) in function.body.iter().enumerate() {
            if publishing == Some(position) {
                self.line("cx.publishes = true;");
            }
            if !self.large_stmt(stmt, &tables, &hoisted) {
                self.stmt(stmt, &function.body, &hoisted);
            }
            if self.membership.is_some() && program.calls_stopping_function(stmt) {
                self.line("if (enq_fused(cx).has_stopped) return {};");
            }
            self.note_possible_stop(&function.body, position);
        }
        self.line("}\n");
    }

    fn stmt(&mut self, stmt: &Stmt, body: &[Stmt], hoisted: &HashSet<Id>) {
        match stmt {
            Stmt::Define(id, rvalue) => self.define(*id, rvalue),
            Stmt::Declare(id, _) if is_empty(self.program.ty(*id)) => {}
            Stmt::Declare(id, first) => {
                let ty = self.program.ty(*id);
                let first =
                    first.map(|first| self.name(first)).unwrap_or_else(|| self.types.zero(ty));
                let ty =
                    if hoisted.contains(id) { String::new() } else { self.types.name(ty) + " " };
                self.line(format!("{ty}{} = {first};", self.name(*id)));
            }
            Stmt::Store(path, _) if is_empty(&path.ty) => {}
            Stmt::Store(path, value) => {
                let store = self.store(path, &self.name(*value));
                self.line(
                    self.guard(path)
                        .map_or_else(|| store.clone(), |guard| format!("if ({guard}) {store}")),
                );
            }
            Stmt::If(condition) => self.line(format!("if ({}) {{", self.name(*condition))),
            Stmt::Else => self.line("} else {"),
            Stmt::EndIf => self.line("}"),
            Stmt::Loop(unroll) => {
                match unroll {
                    Unroll::Default => {}
                    Unroll::Full => self.line("#pragma unroll"),
                    Unroll::By(times) => self.line(format!("#pragma unroll {}", times.max(&1))),
                }
                self.line("for (;;) {");
                self.line("{");
            }
            Stmt::Latch(id) => {
                let continued =
                    body.iter().any(|stmt| matches!(stmt, Stmt::Continue(to) if to == id));
                self.line(if continued { format!("}} next{}:;", id.0) } else { "}".into() });
            }
            Stmt::EndLoop(id) => self.line(format!("}} done{}:;", id.0)),
            Stmt::Break(id) => self.line(format!("goto done{};", id.0)),
            Stmt::Continue(id) => self.line(format!("goto next{};", id.0)),
            Stmt::Return(value) => self.line(format!("return {};", self.name(*value))),
        }
    }

    fn define(&mut self, id: Id, rvalue: &Rvalue) {
        let ty = self.program.ty(id);
        let value = match rvalue {
            Rvalue::Constant(_) | Rvalue::Load(_) if is_empty(ty) => return,
            Rvalue::Constant(constant) => {
                self.note_constant(id, constant);
                self.types.constant(ty, constant)
            }
            Rvalue::Load(path) => self.tagged_load(id, path).unwrap_or_else(|| {
                let load = self.program.cell(path).map_or_else(
                    || self.place(path),
                    |local| format!("enq_cell_load<{local}>(&{})", self.place(path)),
                );
                self.guard(path).map_or_else(
                    || load.clone(),
                    |guard| {
                        format!("{guard} ? {load} : {}", self.types.zero(ty))
                    },
                )
            }),
            Rvalue::Address(path) if is_empty(&path.ty) => format!("&spare{}", id.0),
            Rvalue::Address(path) => match self.guard(path) {
                None => format!("&{}", self.place(path)),
                Some(guard) => {
                    let spare = format!("&(spare{} = {})", id.0, self.types.zero(&path.ty));
                    format!("{guard} ? &{} : {spare}", self.place(path))
                }
            },
            Rvalue::Op(op, args) => self.op(*op, args, ty).unwrap_or_else(|| {
                self.problems.push(format!(
                    "the operation {op:?} is not in the kernel language for this type: write a `#[device_fn]`"
                ));
                String::new()
            }),
            Rvalue::Call(function, args) => self.call(*function, args),
            Rvalue::Local(offset, len) => {
                self.local_slice(ty, &offset.to_string(), &len.to_string())
            }
        };
        let text = if is_empty(ty) {
            format!("{value};")
        } else {
            format!("{} const {} = {value};", self.types.name(ty), self.name(id))
        };
        self.line(text);
    }

    pub(super) fn local_slice(&mut self, slice: &Ty, offset: &str, len: &str) -> String {
        let Ty::Slice(element, _) = slice else { return String::new() };
        let element = self.types.name(element);
        format!("enq_slice<{element}>{{({element}*)enq_local_at({offset}), {len}}}")
    }

    fn call(&mut self, function: usize, args: &[Id]) -> String {
        let program = self.program;
        let mut passed = vec!["cx".to_string()];
        for (&arg, &param) in args.iter().zip(&program.functions[function].params) {
            if !is_empty(program.ty(arg)) {
                passed.push(self.coerced(arg, program.ty(param)));
            }
        }
        format!("{}({})", self.function_name(function), passed.join(", "))
    }

    /// `value` as an argument or a field of the type `to`. There rustc looks through references to
    /// references, and takes a borrowed array for a slice.
    pub(super) fn coerced(&mut self, value: Id, to: &Ty) -> String {
        let (mut from, mut text) = (self.program.ty(value), self.name(value));
        while let Ty::Pointer(target) = from
            && from != to
        {
            match (&**target, to) {
                (Ty::Array(element, len), Ty::Slice(wanted, _)) if element == wanted => {
                    return self.types.make(to, [format!("{text}->e"), len.to_string()]);
                }
                (Ty::Pointer(_) | Ty::Slice(..), _) => {
                    (from, text) = (target, format!("(*{text})"))
                }
                _ => {
                    self.problems.push(
                        "a reference is converted by a `Deref`, which kernel code cannot call: borrow the field itself"
                            .into(),
                    );
                    break;
                }
            }
        }
        text
    }

    fn store(&self, path: &Path, value: &str) -> String {
        match self.program.cell(path) {
            None => format!("{} = {value};", self.place(path)),
            Some(local) => format!("enq_cell_store<{local}>(&{}, {value});", self.place(path)),
        }
    }

    pub(super) fn place(&self, path: &Path) -> String {
        let root = match path.root {
            Root::Variable(variable) => self.name(variable),
            Root::Target(pointer) => format!("(*{})", self.name(pointer)),
            // Local memory has 32-bit addresses, and the index has been checked.
            Root::Element(slice, index) if self.program.cell(path) == Some(true) => {
                format!("{}.p[(u32){}]", self.name(slice), self.name(index))
            }
            Root::Element(slice, index) => format!("{}.p[{}]", self.name(slice), self.name(index)),
        };
        root + &self.steps(path)
    }

    pub(super) fn steps(&self, path: &Path) -> String {
        let step = |step: &Step| match step {
            Step::Field(index) => format!(".m{index}"),
            Step::Index(index) => format!(".e[{}]", self.name(*index)),
        };
        path.steps.iter().map(step).collect()
    }
}

/// Whether a reference to `path` may need a spare zero to point to: after a bad index, or because the
/// type has no variable in C++.
fn needs_zero(path: &Path) -> bool {
    !path.checks.is_empty() || is_empty(&path.ty)
}

/// The variables whose address is taken.
fn borrowed(body: &[Stmt]) -> HashSet<Id> {
    let variable = |stmt: &Stmt| match stmt {
        Stmt::Define(_, Rvalue::Address(Path { root: Root::Variable(id), .. })) => Some(*id),
        _ => None,
    };
    body.iter().filter_map(variable).collect()
}
