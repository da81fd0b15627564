//! How much one fused kernel may hold, and where a group that holds more is cut.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::ops::{Elements, Op, Readers, Run};
use super::program::{Kind, Manner};
use crate::fusion::{Parameter, Role, SizeClass};

/// A driver takes 4 KiB of parameters, and the header needs some.
const MAX_PARAMETER_BYTES: u32 = 3584;
const MAX_MEMBERS: u32 = 256;
/// A member that runs more instructions than this has loops, which add little code.
const MAX_COUNTED_INSTRUCTIONS: u32 = 1024;
const MAX_REDUCTIONS: u32 = 8;
const MAX_PARTIAL_RESULT_BYTES: u32 = 256;

/// What a thread of a fused kernel may hold and do.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    /// The 32-bit registers for own elements.
    registers: u32,
    /// The instructions of all members but the most expensive one.
    instructions: u32,
}

impl Limits {
    /// For commands that hand values on, which saves a trip through memory each time.
    pub(super) const DEPENDENT: Self = Self { registers: 192, instructions: 8192 };
    /// For independent commands, which gain too little to give up any occupancy for.
    pub(super) const INDEPENDENT: Self = Self { registers: 64, instructions: 256 };

    /// Whether `members` may be one kernel.
    pub(super) fn admit(self, run: &Run<'_>, members: &[u32]) -> bool {
        self.longest_prefix(run, members) == members.len()
    }

    fn longest_prefix(self, run: &Run<'_>, members: &[u32]) -> usize {
        let mut usage = Usage::default();
        let fits = |&(index, &member): &(usize, &u32)| {
            usage.add(run, member);
            // A command alone needs its registers under any plan.
            usage.parameter_bytes() <= MAX_PARAMETER_BYTES && (index == 0 || usage.is_within(self))
        };
        members.iter().enumerate().take_while(fits).count()
    }
}

/// What some members need together.
#[derive(Default)]
struct Usage {
    members: u32,
    reductions: u32,
    partial_result_bytes: u32,
    instructions: u32,
    most_instructions: u32,
    /// The bytes of all parameters but the views.
    argument_bytes: u32,
    ranges: Vec<u32>,
    views: Vec<HeldView>,
}

struct HeldView {
    elements: Elements,
    registers: u32,
    is_loaded: bool,
    /// The command after which nothing needs the value that was last written.
    needed_until: u32,
}

impl Usage {
    fn add(&mut self, run: &Run<'_>, command: u32) {
        let op = run.op(command);
        op.recomputes.iter().for_each(|&producer| self.add_member(run, producer));
        self.add_member(run, command);

        // A thread of a large range takes 16 bytes of each view.
        let is_large = op.range().is_some_and(|range| range.size > SizeClass::Small);
        for access in op.touches() {
            let Some(elements) = access.elements() else { continue };
            let index = self.views.iter().position(|view| view.elements == elements);
            let index = index.unwrap_or_else(|| {
                let registers = elements.bytes.div_ceil(4).max(if is_large { 4 } else { 1 });
                let is_loaded = access.reads;
                self.views.push(HeldView { elements, registers, is_loaded, needed_until: 0 });
                self.views.len() - 1
            });
            if access.writes {
                self.views[index].needed_until = match access.readers {
                    _ if op.role != Role::EachItem || access.is_read_outside(op.group) => u32::MAX,
                    Readers::Group { last, .. } => last,
                    _ => command,
                };
            }
        }
        self.views.retain(|view| view.is_loaded || view.needed_until > command);
    }

    fn add_member(&mut self, run: &Run<'_>, command: u32) {
        let op = run.op(command);
        self.members += 1;
        let instructions = op.cost().min(MAX_COUNTED_INSTRUCTIONS);
        self.instructions += instructions;
        self.most_instructions = self.most_instructions.max(instructions);
        if let Some(range) = op.range().filter(|range| !self.ranges.contains(&range.range)) {
            self.ranges.push(range.range);
            self.argument_bytes += 32;
        }
        self.argument_bytes += if op.handles_faults() { 8 } else { 0 };
        let Some(facts) = op.facts() else {
            self.argument_bytes += 16;
            return;
        };
        for (number, parameter) in (0..).zip(&facts.parameters) {
            if let Parameter::Reduction { total_bytes, .. } = parameter {
                self.reductions += 1;
                self.partial_result_bytes += total_bytes;
            }
            let bytes = match parameter {
                Parameter::Position | Parameter::Own(..) => 0,
                Parameter::Scalar(_) if is_on_device(op, command, number) => 8,
                Parameter::Scalar(element) => element.bytes,
                Parameter::Slice { .. } => 16,
                Parameter::Reduction { .. } => 8,
                Parameter::Other(sizes) => sizes.iter().sum(),
            };
            self.argument_bytes = self.argument_bytes.saturating_add(bytes);
        }
    }

    fn parameter_bytes(&self) -> u32 {
        let views = self.views.iter().map(|view| if view.elements.is_dense { 8 } else { 32 });
        self.argument_bytes.saturating_add(views.sum())
    }

    fn is_within(&self, limits: Limits) -> bool {
        self.members <= MAX_MEMBERS
            && self.reductions <= MAX_REDUCTIONS
            && self.partial_result_bytes <= MAX_PARTIAL_RESULT_BYTES
            && self.instructions - self.most_instructions <= limits.instructions
            && self.views.iter().map(|view| view.registers).sum::<u32>() <= limits.registers
    }
}

fn is_on_device(op: &Op<'_>, command: u32, parameter: u16) -> bool {
    op.uses.iter().any(|access| {
        (access.command, access.parameter, access.manner) == (command, parameter, Manner::Scalar)
    })
}

/// Cuts a group into parts that each fit a kernel. If its members repeat, the parts are whole periods,
/// so that they share their code.
pub(super) fn cut<'a>(run: &Run<'_>, members: &'a [u32]) -> Vec<&'a [u32]> {
    let (mut parts, mut rest) = (Vec::new(), members);
    let mut patterns = Vec::new();
    while !rest.is_empty() {
        let mut length = Limits::DEPENDENT.longest_prefix(run, rest).max(1);
        if length < rest.len() {
            if patterns.is_empty() {
                patterns = describe_members(run, members);
            }
            let mismatches = |shift: &usize| {
                let pairs = patterns.iter().zip(&patterns[*shift..]);
                pairs.take(length.min(members.len() - length)).filter(|(a, b)| a != b).count()
            };
            length = (length / 2 + 1..=length).rev().min_by_key(mismatches).unwrap_or(length);
        }
        let part;
        (part, rest) = rest.split_at(length);
        parts.push(part);
    }
    parts
}

/// A hash for each member of what it computes, and of how far back each of its arrays was last used.
fn describe_members(run: &Run<'_>, members: &[u32]) -> Vec<u64> {
    let mut last_users = vec![None; run.cells];
    let describe = |(index, &member): (usize, &u32)| {
        let op = run.op(member);
        let distances: Vec<Option<usize>> = op
            .touches()
            .map(|access| last_users[access.span.cells().start].replace(index))
            .map(|last| last.map(|last| index - last))
            .collect();
        BuildHasherDefault::<DefaultHasher>::new().hash_one((body_of(op), distances))
    };
    members.iter().enumerate().map(describe).collect()
}

/// A number that is equal for commands with the same code.
pub(super) fn body_of(op: &Op<'_>) -> usize {
    match op.kind {
        Kind::Kernel(kernel, _) => std::sync::Arc::as_ptr(&kernel.0).addr(),
        Kind::Fill(_) => 1,
        _ => 0,
    }
}
