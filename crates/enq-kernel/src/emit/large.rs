//! C++ for large values. Constant ones are tables in the device's memory, and others are copied by loops.

use std::collections::HashSet;
use std::fmt::Write;

use super::Emitter;
use super::types::Types;
use crate::ir::{Constant, Id, Op, Rvalue, Stmt, Ty};

/// A constant of more bytes is a table, which work-items share.
const TABLE_BYTES: usize = 64;
/// A value of more bytes cannot be kept in registers.
pub(super) const LARGE_BYTES: usize = 1024;

impl Emitter<'_> {
    /// The constants of `body` that are tables, and the variables that only stand for one.
    pub(super) fn tables(&self, body: &[Stmt]) -> HashSet<Id> {
        let mut tables = HashSet::new();
        for stmt in body {
            match stmt {
                Stmt::Define(id, Rvalue::Constant(Constant::Parts(parts)))
                    if !parts.is_empty() && self.program.ty(*id).size() > TABLE_BYTES =>
                {
                    tables.insert(*id);
                }
                Stmt::Declare(id, Some(first))
                    if tables.contains(first) && !self.program.changed.contains(id) =>
                {
                    tables.insert(*id);
                }
                _ => {}
            }
        }
        tables
    }

    /// Writes `stmt` if it makes or copies a large value, and says whether it did.
    pub(super) fn large_stmt(
        &mut self,
        stmt: &Stmt,
        tables: &HashSet<Id>,
        hoisted: &HashSet<Id>,
    ) -> bool {
        let program = self.program;
        let (Stmt::Define(id, _) | Stmt::Declare(id, _) | Stmt::Store(_, id)) = stmt else {
            return false;
        };
        let (ty, name) = (program.ty(*id), self.name(*id));
        let is_table = tables.contains(id) && !matches!(stmt, Stmt::Store(..));
        if !is_table && ty.size() <= LARGE_BYTES {
            return false;
        }
        let declared = self.types.name(ty);
        let text = match stmt {
            Stmt::Define(_, Rvalue::Constant(constant)) if is_table => {
                format!("{declared}& {name} = *({declared}*){};", self.types.table(ty, constant))
            }
            Stmt::Define(_, Rvalue::Op(Op::Splat, value)) if matches!(ty, Ty::Array(..)) => {
                format!("{declared} {name}; enq_large_fill({name}, {});", self.name(value[0]))
            }
            Stmt::Define(_, Rvalue::Load(path)) if program.cell(path).is_none() => {
                let copy = copy(ty, &name, &self.place(path));
                match self.guard(path) {
                    None => format!("{declared} {name}; {copy}"),
                    Some(guard) => {
                        format!("{declared} {name}{{}}; if ({guard}) {{ {copy} }}")
                    }
                }
            }
            Stmt::Declare(_, Some(first)) if hoisted.contains(id) => {
                copy(ty, &name, &self.name(*first))
            }
            // Nothing else uses the array that was filled for this variable.
            Stmt::Declare(_, Some(first)) if is_table || self.last_filled == Some(*first) => {
                format!("{declared}& {name} = {};", self.name(*first))
            }
            Stmt::Declare(_, Some(first)) => {
                format!("{declared} {name}; {}", copy(ty, &name, &self.name(*first)))
            }
            Stmt::Store(path, _) if program.cell(path).is_none() => {
                let copy = copy(ty, &self.place(path), &name);
                self.guard(path).map_or(copy.clone(), |guard| format!("if ({guard}) {{ {copy} }}"))
            }
            _ => return false,
        };
        self.last_filled = matches!(stmt, Stmt::Define(_, Rvalue::Op(..))).then_some(*id);
        self.line(text);
        true
    }
}

/// Statements that copy each array in a value with a loop.
fn copy(ty: &Ty, to: &str, from: &str) -> String {
    let Ty::Struct(structure) = ty else { return format!("enq_large_copy({to}, {from});") };
    let field = |(index, (_, ty)): (usize, &(_, Ty))| {
        copy(ty, &format!("{to}.m{index}"), &format!("{from}.m{index}"))
    };
    structure.fields.iter().enumerate().map(field).collect::<Vec<_>>().join(" ")
}

impl Types {
    /// The name of an array of words that holds `constant`. Words need no initialiser that runs, as
    /// a NaN would.
    fn table(&mut self, ty: &Ty, constant: &Constant) -> String {
        let mut bytes = Vec::new();
        lay_out(ty, constant, &mut bytes);
        bytes.resize(bytes.len().next_multiple_of(4), 0);
        let words: Vec<u32> = bytes.chunks(4).map(bytemuck::pod_read_unaligned).collect();
        let table = (ty.align().max(4), words);
        let index = self.tables.iter().position(|known| *known == table).unwrap_or_else(|| {
            let ((align, words), index) = (&table, self.tables.len());
            let text = &mut self.definitions;
            let _ = write!(
                text,
                "alignas({align}) static __device__ const u32 enq_table{index}[] = {{"
            );
            words.iter().for_each(|word| _ = write!(text, "{word:#x},"));
            text.push_str("};\n");
            self.tables.push(table.clone());
            index
        });
        format!("enq_table{index}")
    }
}

/// Appends `constant` to `bytes`, as a GPU lays out its type.
fn lay_out(ty: &Ty, constant: &Constant, bytes: &mut Vec<u8>) {
    let start = bytes.len().next_multiple_of(ty.align());
    bytes.resize(start, 0);
    match (constant, ty) {
        (Constant::Bits(bits), _) => bytes.extend(bits.to_le_bytes().iter().take(ty.size())),
        (Constant::Parts(parts), Ty::Array(element, _) | Ty::Vector(element, _)) => {
            parts.iter().for_each(|part| lay_out(element, part, bytes));
        }
        (Constant::Parts(parts), _) => {
            ty.fields().iter().zip(parts).for_each(|((_, ty), part)| lay_out(ty, part, bytes));
        }
        (Constant::Reference, _) => {}
    }
    bytes.resize(start + ty.size(), 0);
}
