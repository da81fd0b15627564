//! C++ for functions, statements and places.

use enq_core::generated::Fault;

use super::Emitter;
use super::types::is_empty;
use crate::ir::{Id, Memory, Path, Root, Rvalue, Step, Stmt, Ty, Unroll};

/// It stands in the branch that a failed check takes anyway, so a check is not made twice.
fn bad_index() -> String {
    format!("cx.faults |= {}", Fault::BAD_INDEX)
}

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
        for stmt in &function.body {
            self.stmt(stmt, &function.body);
        }
        self.line("}\n");
    }

    fn stmt(&mut self, stmt: &Stmt, body: &[Stmt]) {
        match stmt {
            Stmt::Define(id, rvalue) => self.define(*id, rvalue),
            Stmt::Declare(id, _) if is_empty(self.program.ty(*id)) => {}
            Stmt::Declare(id, first) => {
                let ty = self.program.ty(*id);
                let first =
                    first.map(|first| self.name(first)).unwrap_or_else(|| self.types.zero(ty));
                let text = format!("{} {} = {first};", self.types.name(ty), self.name(*id));
                self.line(text);
            }
            Stmt::Store(path, _) if is_empty(&path.ty) => {}
            Stmt::Store(path, value) => {
                let store = self.store(path, &self.name(*value));
                self.line(self.guard(path).map_or_else(
                    || store.clone(),
                    |guard| format!("if ({guard}) {store} else {};", bad_index()),
                ));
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
            Rvalue::Constant(constant) => self.types.constant(ty, constant),
            Rvalue::Load(path) => {
                let load = self.cell(path).map_or_else(
                    || self.place(path),
                    |(local, cell, rest)| format!("enq_cell_load<{local}>({cell}){rest}"),
                );
                self.guard(path).map_or_else(
                    || load.clone(),
                    |guard| {
                        format!("{guard} ? {load} : ({}, {})", bad_index(), self.types.zero(ty))
                    },
                )
            }
            // Behind a bad index, or for what has no variable, a reference is to a spare zero.
            Rvalue::Address(path) => {
                match self.guard(path).or_else(|| is_empty(&path.ty).then(|| "false".into())) {
                    None => format!("&{}", self.place(path)),
                    Some(guard) => {
                        let spare = format!(
                            "{} spare{} = {};",
                            self.types.name(&path.ty),
                            id.0,
                            self.types.zero(&path.ty)
                        );
                        self.line(spare);
                        if is_empty(&path.ty) {
                            format!("&spare{}", id.0)
                        } else {
                            format!(
                                "{guard} ? &{} : ({}, &spare{})",
                                self.place(path),
                                bad_index(),
                                id.0
                            )
                        }
                    }
                }
            }
            Rvalue::Op(name, args) => self.op(name, args, ty).unwrap_or_else(|| {
                let name = name.split(' ').next().unwrap_or(name);
                self.problems.push(format!(
                    "`{name}` is not in the kernel language for this type: write a `#[device_fn]`"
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
        format!("enq_slice<{element}>{{({element}*)((u8*)enq_local_memory + {offset}), {len}}}")
    }

    fn call(&mut self, function: usize, args: &[Id]) -> String {
        let program = self.program;
        let mut passed = vec!["cx".to_string()];
        for (&arg, &param) in args.iter().zip(&program.functions[function].params) {
            match (program.ty(arg), program.ty(param)) {
                (ty, _) if is_empty(ty) => {}
                (Ty::Pointer(array), slice @ Ty::Slice(..)) => {
                    let len = if let Ty::Array(_, len) = **array { len } else { 0 };
                    passed.push(format!(
                        "{}{{{}->e, {len}}}",
                        self.types.name(slice),
                        self.name(arg)
                    ));
                }
                _ => passed.push(self.name(arg)),
            }
        }
        format!("{}({})", self.function_name(function), passed.join(", "))
    }

    fn store(&mut self, path: &Path, value: &str) -> String {
        match self.cell(path) {
            None => format!("{} = {value};", self.place(path)),
            Some((local, cell, rest)) if rest.is_empty() => {
                format!("enq_cell_store<{local}>({cell}, {value});")
            }
            Some((local, cell, rest)) => format!(
                "{{ auto whole = enq_cell_load<{local}>({cell}); whole{rest} = {value}; enq_cell_store<{local}>({cell}, whole); }}"
            ),
        }
    }

    fn guard(&self, path: &Path) -> Option<String> {
        let checks: Vec<_> = path.checks.iter().map(|check| self.name(*check)).collect();
        (!checks.is_empty()).then(|| checks.join(" && "))
    }

    /// If the place is in a cell: whether that is local memory, its address, and the way into it.
    fn cell(&self, path: &Path) -> Option<(bool, String, String)> {
        let Root::Element(slice, index) = path.root else { return None };
        let Ty::Slice(_, memory @ (Memory::Global | Memory::Local)) = self.program.ty(slice) else {
            return None;
        };
        let local = *memory == Memory::Local;
        // Local memory has 32-bit addresses, and the index has been checked.
        let index = format!("{}{}", if local { "(u32)" } else { "" }, self.name(index));
        Some((local, format!("{}.p + {index}", self.name(slice)), self.steps(path)))
    }

    fn place(&self, path: &Path) -> String {
        let root = match path.root {
            Root::Variable(variable) => self.name(variable),
            Root::Target(pointer) => format!("(*{})", self.name(pointer)),
            Root::Element(slice, index) => format!("{}.p[{}]", self.name(slice), self.name(index)),
        };
        root + &self.steps(path)
    }

    fn steps(&self, path: &Path) -> String {
        let step = |step: &Step| match step {
            Step::Field(index) => format!(".f{index}"),
            Step::Index(index) => format!(".e[{}]", self.name(*index)),
        };
        path.steps.iter().map(step).collect()
    }
}
