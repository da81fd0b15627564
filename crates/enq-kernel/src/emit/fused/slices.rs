//! C++ for the slices of a fused step that are read with no branch: the recomputed ones, and those of a quick pass.
//!
//! Such a slice has the type of any other, so it can go through calls, closures and variables. It carries a *tag*
//! that says where its elements come from. The tag is a constant once the calls are inlined, and each read tests it.
//!
//! An element is loaded or computed whether or not the index is in bounds: the last one, if it is not. With no
//! branch around them, the compiler merges the loads and the arithmetic that several reads have in common.

use enq_core::fusion::{Argument, KernelRef, Parameter, Role};

use super::call::Pass;
use super::{FusedEmitter, Layout};
use crate::emit::Emitter;
use crate::emit::param::Param;
use crate::ir::{Id, Memory, Path, Root, Step, Ty};

/// The tag of elements in memory. Those of the recomputed outputs follow it, and 0 is no tag.
const STORED: usize = 1;

impl Layout<'_> {
    pub(super) fn has_produced_slice(&self, member: usize) -> bool {
        (0..self.kernel.members[member].arguments.len())
            .any(|i| self.is_tagged((member, i), Pass::Exact))
    }

    /// Whether a member's parameter is a slice that has a tag in this pass.
    pub(super) fn is_tagged(&self, at @ (member, parameter): (usize, usize), pass: Pass) -> bool {
        let kind = self.codes[member].map(|(facts, _)| &facts.parameters[parameter]);
        let is_recomputed =
            |(producer, _): (usize, _)| self.kernel.members[producer].role == Role::Recomputed;
        matches!(kind, Some(Parameter::Slice { reads: Some(_), .. }))
            && self.producer(at).map_or(pass == Pass::Quick, is_recomputed)
    }

    /// The member and the parameter whose output an argument is.
    fn producer(&self, (member, parameter): (usize, usize)) -> Option<(usize, usize)> {
        match self.kernel.members[member].arguments[parameter] {
            Argument::Produced { member, parameter } => Some((member.into(), parameter.into())),
            _ => None,
        }
    }
}

impl FusedEmitter<'_> {
    /// Declares a function that reads an element, for each type of the slices that have a tag.
    pub(super) fn declare_readers(&mut self) {
        let layout = self.layout;
        for (member, own) in layout.kernel.members.iter().enumerate() {
            let pass = if layout.has_quick_pass(member) { Pass::Quick } else { Pass::Exact };
            let slices = (0..own.arguments.len()).filter(|&i| layout.is_tagged((member, i), pass));
            for ty in slices.filter_map(|i| layout.element_type(member, i)) {
                if !self.tagged_types.contains(ty) {
                    self.tagged_types.push(ty.clone());
                    let signature = self.signature(self.tagged_types.len() - 1);
                    self.out.line(signature + ";");
                }
            }
        }
    }

    /// Defines those functions. The recomputed outputs must have been defined.
    pub(super) fn define_readers(&mut self) {
        for (number, ty) in self.tagged_types.clone().iter().enumerate() {
            let signature = self.signature(number);
            self.out.line(signature + " {");
            self.out.line(format!("if (slice.tag == {STORED}) return slice.p[index];"));
            for (tag, output) in (STORED + 1..).zip(self.recomputed.clone()) {
                let value = self.recomputed_at(output, "index");
                if let Some(value) = value.filter(|value| value.ty.size() == ty.size()) {
                    let value = self.cast(&value, ty);
                    self.out.line(format!("if (slice.tag == {tag}) return {value};"));
                }
            }
            self.out.line("return {};");
            self.out.line("}\n");
        }
    }

    /// The types of this kernel's slices that may have a tag, with the function that reads each.
    pub(super) fn readers(&self, facts: &KernelRef) -> Vec<(Ty, String)> {
        let layout = self.layout;
        let is_it = |&member: &usize| layout.codes[member].is_some_and(|(own, _)| own == facts);
        let member = (0..layout.codes.len()).find(is_it).unwrap_or(0);
        let has_it = |ty: &Ty| {
            facts.parameters.iter().enumerate().any(|(i, own)| {
                matches!(own, Parameter::Slice { reads: Some(_), .. })
                    && layout.element_type(member, i) == Some(ty)
            })
        };
        let types = self.tagged_types.iter().enumerate().filter(|(_, ty)| has_it(ty));
        types.map(|(number, ty)| (ty.clone(), format!("enq_read{number}"))).collect()
    }

    /// The length of a slice that has a tag.
    pub(super) fn slice_len(&mut self, at: (usize, usize)) -> String {
        match self.layout.producer(at) {
            Some((producer, _)) => self.count(producer),
            None => self.raw(at, 1, "u64", 8),
        }
    }

    /// The value of such a slice. It is never empty, and in a quick pass its length has 32 bits.
    pub(super) fn tagged_slice(&mut self, member: usize, param: &Param, pass: Pass) -> String {
        let at = (member, param.index);
        let (len, word) = (self.slice_len(at), if pass == Pass::Quick { "u32" } else { "u64" });
        let producer = self.layout.producer(at);
        let (address, tag) = match self.recomputed.iter().position(|own| Some(*own) == producer) {
            Some(number) => ("0".into(), STORED + 1 + number),
            None => (self.raw(at, 0, &format!("{}*", param.element), 8), STORED),
        };
        format!("{{{address}, ({word}){len}, {tag}, 0, ({word})({len} - 1)}}")
    }

    fn signature(&mut self, number: usize) -> String {
        let ty = self.out.types.name(&self.tagged_types[number]);
        format!(
            "ENQ_FN {ty} enq_read{number}(const enq_step& step, enq_slice<{ty}> slice, u64 index)"
        )
    }
}

impl Emitter<'_> {
    /// The function that reads an element of `slice`, if a slice of its type may have a tag.
    pub(in crate::emit) fn reader(&self, slice: Id) -> Option<String> {
        let Ty::Slice(element, Memory::ReadOnly) = self.program.ty(slice) else { return None };
        let readers = &self.membership.as_ref()?.readers;
        readers.iter().find(|(ty, _)| ty == &**element).map(|(_, function)| function.clone())
    }

    /// The expression that checks and reads `path` for the value `id`, if its slice may have a tag.
    pub(in crate::emit) fn tagged_load(&mut self, id: Id, path: &Path) -> Option<String> {
        let Root::Element(slice, index) = path.root else { return None };
        let (function, n) = (self.reader(slice)?, id.0);
        let (ty, zero) =
            (self.types.name(self.program.ty(slice).element()), self.types.zero(&path.ty));
        let (slice, index) = (self.name(slice), self.name(index));
        let is_quick = self.membership.as_ref()?.pass == Pass::Quick;
        let clamped =
            format!("enq_fused_clamp<{}>({slice}, {index})", if is_quick { "u32" } else { "u64" });
        self.line(format!(
            "{ty} const whole{n} = {function}(enq_fused(cx).step, {slice}, {clamped});"
        ));
        self.line(format!("const bool holds{n} = {};", self.guard(path).unwrap_or("true".into())));
        // What a quick pass reads after a failed check is never used, so it need not be zero.
        let is_safe = path.steps.iter().all(|step| matches!(step, Step::Field(_)));
        let or_tagged =
            if is_quick && is_safe { format!(" | ({slice}.tag != 0)") } else { String::new() };
        let (part, place) = (self.steps(path), self.place(path));
        Some(format!("holds{n}{or_tagged} ? ({slice}.tag ? whole{n}{part} : {place}) : {zero}"))
    }
}
