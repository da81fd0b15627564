//! What the handles do. Nothing here is generic, so it is compiled once, and not again in each
//! program for each type. A place is the index of its path.

use std::any::TypeId;

use super::builder::{self, Builder, with};
use super::{Constant, Id, Op, Path, Rvalue, Stmt, Ty};

/// A type, as the function that makes it. Generic callers then compile no code to build or drop a [`Ty`].
type GetTy = fn() -> Ty;

pub(super) fn define(ty: GetTy, rvalue: Rvalue) -> Id {
    with(|builder| builder.define(ty(), rvalue))
}

pub(super) fn never(ty: GetTy) -> Id {
    define(ty, Rvalue::Constant(Constant::ZERO))
}

pub(super) fn op(ty: GetTy, op: Op, args: &[Id]) -> Id {
    define(ty, Rvalue::Op(op, args.to_vec()))
}

pub(super) fn refuse_equality(ty: &str) {
    let problem = format!(
        "`{ty}` has a `PartialEq` of its own, which kernel code cannot call: derive it, or use `match`"
    );
    with(|builder| builder.problem(&problem));
}

pub(super) fn local(ty: GetTy, site: usize, array: TypeId, bytes: usize, len: usize) -> Id {
    define(ty, Rvalue::Local(with(|builder| builder.local_array(site, array, bytes)), len))
}

pub(super) fn call(ty: GetTy, name: &'static str, key: TypeId, body: &dyn Fn(), args: &[Id]) -> Id {
    define(ty, Rvalue::Call(builder::function(name, key, body), args.to_vec()))
}

pub(super) fn variable(ty: GetTy, name: &'static str, first: Option<Id>) -> usize {
    place(|builder| {
        let variable = builder.declare(ty(), name, first);
        builder.whole(variable)
    })
}

pub(super) fn parameter(ty: GetTy, name: &'static str) -> usize {
    place(|builder| {
        let param = builder.value(ty(), name);
        builder.current(|function| function.params.push(param));
        builder.whole(param)
    })
}

pub(super) fn deref(whole: usize) -> usize {
    place(|builder| builder.deref(builder.paths[whole].clone()))
}

pub(super) fn referent(whole: usize) -> usize {
    place(|builder| builder.referent(builder.paths[whole].clone()))
}

pub(super) fn field(whole: usize, name: &str) -> usize {
    place(|builder| builder.field(builder.paths[whole].clone(), name))
}

pub(super) fn index(whole: usize, index: Id) -> usize {
    place(|builder| builder.index(builder.paths[whole].clone(), index))
}

/// Notes that the bounds checks which follow are at this place in the source.
pub(super) fn locate(location: &'static std::panic::Location<'static>) {
    with(|builder| builder.location = Some(location));
}

pub(super) fn atomic_at(ty: GetTy, slice: Id, index: Id) -> Id {
    with(|builder| builder.atomic_at(ty(), slice, index))
}

pub(super) fn value_at(place: usize, get: fn(&mut Builder, Path) -> Id) -> Id {
    with(|builder| get(builder, builder.paths[place].clone()))
}

pub(super) fn store(place: usize, value: Id) {
    with(|builder| builder.store(builder.paths[place].clone(), value));
}

pub(super) fn push(stmt: Stmt) {
    with(|builder| builder.push(stmt));
}

/// Starts a branch or a loop, and returns the variable that takes its result.
pub(super) fn open(ty: GetTy, start: Stmt) -> Id {
    let variable = with(|builder| builder.declare(ty(), "", None));
    push(start);
    variable
}

pub(super) fn assign_before(variable: Id, value: Id, next: Stmt) {
    with(|builder| builder.store(builder.whole(variable), value));
    push(next);
}

pub(super) fn result(variable: Id) -> Id {
    with(|builder| builder.load(builder.whole(variable)))
}

pub(super) fn output(ty: GetTy) {
    with(|builder| builder.current(|function| function.output = ty()));
}

pub(super) fn place(find: impl FnOnce(&mut Builder) -> Path) -> usize {
    with(|builder| {
        let path = find(builder);
        builder.paths.push(path);
        builder.paths.len() - 1
    })
}
