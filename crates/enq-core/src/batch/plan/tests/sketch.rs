//! Little programs over a memory of 32-bit words, and their lowering to a [`Program`].

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;
use std::sync::Arc;

use crate::batch::plan::program::{
    Access, Command, Domain, Dropped, Kind, Manner, Program, Region, Target,
};
use crate::fusion::{
    ElementType, KernelFacts, KernelRef, Parameter, PositionUse, Shape, SizeClass, Stores,
};

pub(super) const GPU: Target = Target { compiles: true, branches: 8, has_dependent_launch: true };
pub(super) const CPU: Target = Target { compiles: false, branches: 1, has_dependent_launch: false };

pub(super) const F32: ElementType = ElementType { bytes: 4, id: 0 };
pub(super) const U32: ElementType = ElementType { bytes: 4, id: 1 };
pub(super) const F64: ElementType = ElementType { bytes: 8, id: 2 };

/// A buffer, or a view of one. Its address and stride are in words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Array {
    pub(super) first: usize,
    pub(super) stride: isize,
    pub(super) len: usize,
    pub(super) element: ElementType,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Arg {
    Own(Array, Stores),
    Slice(Array, Option<u32>),
    Value,
    Scalar(Array),
    Sum(Array),
    /// Memory that is reached through cells or by a call, and whether some of it is written.
    Opaque(Array, bool),
}

#[derive(Clone, Debug)]
pub(super) enum Work {
    Kernel(KernelRef),
    Fill,
    Copy,
    Call,
    /// It reads and writes its arguments, but declares none.
    Barrier,
}

#[derive(Clone, Debug)]
pub(super) struct Submitted {
    pub(super) work: Work,
    pub(super) count: usize,
    pub(super) args: Vec<Arg>,
}

/// The facts of a kernel, apart from its parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Traits {
    pub(super) name: &'static str,
    pub(super) shape: Shape,
    pub(super) can_fault: bool,
    pub(super) may_spin: bool,
    pub(super) loads_early: bool,
    pub(super) cost: u32,
}

pub(super) struct Sketch {
    pub(super) target: Target,
    /// Whether its ranges stand for ones that fill the device.
    pub(super) is_wide: bool,
    pub(super) commands: Vec<Submitted>,
    pub(super) words: usize,
    /// The buffers that are not dropped.
    pub(super) live: Vec<Array>,
    drops: Vec<(Array, u32)>,
    free: Vec<Range<usize>>,
    kernels: Vec<(Traits, KernelRef)>,
}

pub(super) fn read(array: Array) -> Arg {
    Arg::Own(array, Stores::Never)
}

pub(super) fn write(array: Array) -> Arg {
    Arg::Own(array, Stores::Always)
}

pub(super) fn update(array: Array) -> Arg {
    Arg::Own(array, Stores::Maybe)
}

pub(super) fn slice(array: Array) -> Arg {
    Arg::Slice(array, Some(3))
}

pub(super) fn named(name: &'static str) -> Traits {
    let (shape, cost) = (Shape::Range, 3);
    Traits { name, shape, can_fault: false, may_spin: false, loads_early: false, cost }
}

impl Array {
    pub(super) fn width(self) -> usize {
        self.element.bytes as usize / 4
    }

    /// The words of an element.
    pub(super) fn at(self, index: usize) -> Range<usize> {
        assert!(index < self.len, "element {index} of {self:?}");
        let start = self.first.wrapping_add_signed(index as isize * self.stride);
        start..start + self.width()
    }

    pub(super) fn extent(self) -> Range<usize> {
        let (a, b) = (self.at(0), self.at(self.len - 1));
        a.start.min(b.start)..a.end.max(b.end)
    }

    /// `len` elements from `start` on, `step` apart.
    pub(super) fn part(self, start: usize, len: usize, step: isize) -> Self {
        let stride = if len == 1 { self.width() as isize } else { self.stride * step };
        Self { first: self.at(start).start, stride, len, ..self }
    }

    pub(super) fn cast(self, element: ElementType) -> Self {
        let width = element.bytes as usize / 4;
        Self { stride: width as isize, len: self.extent().len() / width, element, ..self }
    }
}

impl Arg {
    pub(super) fn array(self) -> Option<Array> {
        match self {
            Self::Value => None,
            Self::Own(array, _) | Self::Slice(array, _) | Self::Opaque(array, _) => Some(array),
            Self::Scalar(array) | Self::Sum(array) => Some(array),
        }
    }

    fn parameter(self) -> Parameter {
        match self {
            Self::Own(array, stores) => Parameter::Own(array.element, stores),
            Self::Slice(array, reads) => Parameter::Slice { element: array.element, reads },
            Self::Value => Parameter::Scalar(F32),
            Self::Scalar(array) => Parameter::Scalar(array.element),
            Self::Sum(array) => Parameter::Reduction { output: array.element, total_bytes: 8 },
            Self::Opaque(..) => Parameter::Other(vec![8, 8]),
        }
    }
}

impl Sketch {
    pub(super) fn new() -> Self {
        let (commands, live, drops, free, kernels) = Default::default();
        Self { target: GPU, is_wide: false, commands, words: 0, live, drops, free, kernels }
    }

    /// Buffers of `f32` that were there before the run.
    pub(super) fn buffers<const N: usize>(&mut self, len: usize) -> [Array; N] {
        [(); N].map(|()| self.buffer(len, F32))
    }

    pub(super) fn buffer(&mut self, len: usize, element: ElementType) -> Array {
        let array = Array { first: self.words, stride: element.bytes as isize / 4, len, element };
        self.words += (len * array.width()).next_multiple_of(4);
        self.live.push(array);
        array
    }

    /// A new buffer with its fill. It takes the address of the last one dropped that is large enough.
    pub(super) fn zeros(&mut self, len: usize, element: ElementType) -> Array {
        let stride = element.bytes as isize / 4;
        let words = (len * stride as usize).next_multiple_of(4);
        let array = match self.free.iter().rposition(|block| block.len() == words) {
            Some(index) => {
                self.live.push(Array {
                    first: self.free.remove(index).start,
                    stride,
                    len,
                    element,
                });
                self.live[self.live.len() - 1]
            }
            None => self.buffer(len, element),
        };
        self.submit(Work::Fill, len, &[Arg::Value, write(array)]);
        array
    }

    pub(super) fn release(&mut self, array: Array) {
        self.live.retain(|own| *own != array);
        let is_part = |part: Array| array.extent().contains(&part.first);
        let uses = |own: &Submitted| {
            !matches!(own.work, Work::Barrier)
                && own.args.iter().any(|arg| arg.array().is_some_and(is_part))
        };
        self.drops
            .push((array, self.commands.iter().rposition(uses).map_or(0, |last| last as u32 + 1)));
        self.free.push(array.first..array.extent().end.next_multiple_of(4));
    }

    pub(super) fn submit(&mut self, work: Work, count: usize, args: &[Arg]) {
        self.commands.push(Submitted { work, count, args: args.into() });
    }

    /// Launches a cheap kernel over its own elements.
    pub(super) fn launch(&mut self, name: &'static str, args: &[Arg]) {
        self.launch_as(named(name), args);
    }

    pub(super) fn launch_as(&mut self, traits: Traits, args: &[Arg]) {
        let own = args.iter().find(|arg| matches!(arg, Arg::Own(..))).unwrap_or(&args[0]);
        self.launch_over(traits, own.array().map_or(1, |array| array.len), args);
    }

    pub(super) fn launch_over(&mut self, traits: Traits, count: usize, args: &[Arg]) {
        let parameters: Vec<_> = args.iter().map(|arg| arg.parameter()).collect();
        let is_same =
            |own: &&(Traits, KernelRef)| own.0 == traits && own.1.parameters == parameters;
        let kernel = self.kernels.iter().find(is_same).map(|own| own.1.clone());
        let kernel = kernel.unwrap_or_else(|| {
            let Traits { name, shape, can_fault, may_spin, loads_early, cost } = traits;
            let (position_use, code) = (PositionUse::Index, Box::new(()));
            let kernel = KernelRef(Arc::new(KernelFacts {
                name,
                shape,
                parameters,
                position_use,
                can_fault,
                may_spin,
                loads_early,
                cost,
                code,
            }));
            self.kernels.push((traits, kernel.clone()));
            kernel
        });
        self.submit(Work::Kernel(kernel), count, args);
    }

    pub(super) fn lower(&self) -> Program {
        let arrays = self.commands.iter().flat_map(|own| &own.args).filter_map(|arg| arg.array());
        let regions = Regions::new(arrays.chain(self.drops.iter().map(|own| own.0)));
        let (mut layouts, mut forms) = (HashMap::new(), HashMap::new());
        let mut program = Program { target: self.target, ..Program::default() };
        for Submitted { work, count, args } in &self.commands {
            let start = program.accesses.len() as u32;
            for (parameter, &arg) in (0..).zip(args).filter(|_| !matches!(work, Work::Barrier)) {
                let Some(array) = arg.array() else { continue };
                let (manner, writes) = match arg {
                    Arg::Own(_, stores) => {
                        let Array { first, stride, len, element } = array;
                        let manner = Manner::Own {
                            layout: number(&mut layouts, (first, stride, len, element.bytes)),
                            element_bytes: element.bytes,
                            is_dense: stride == array.width() as isize,
                            is_aligned: first % 4 == 0,
                            rows: Default::default(),
                        };
                        (manner, stores != Stores::Never)
                    }
                    Arg::Slice(..) => (Manner::Slice, false),
                    Arg::Scalar(_) | Arg::Value => (Manner::Scalar, false),
                    Arg::Sum(_) => (Manner::Reduction, true),
                    Arg::Opaque(_, writes) => (Manner::Opaque, writes),
                };
                let region = regions.of(array);
                let parameter = if manner == Manner::Opaque { 0 } else { parameter };
                program.accesses.push(Access { region, manner, parameter, writes });
            }
            let is_wide = self.is_wide && *count > 1;
            let size = if is_wide { SizeClass::Large } else { SizeClass::of(*count) };
            let count = *count as u32;
            let is_narrow = !is_wide;
            let domain =
                Domain { count, range: count, form: 0, grid: count, axes: 1, size, is_narrow };
            let kind = match work {
                Work::Kernel(kernel) => {
                    let form = number(&mut forms, Arc::as_ptr(&kernel.0));
                    Kind::Kernel(kernel.clone(), Domain { form, ..domain })
                }
                Work::Fill => Kind::Fill(domain),
                Work::Copy => Kind::Copy(domain),
                Work::Call => Kind::Call,
                Work::Barrier => Kind::Barrier,
            };
            program.commands.push(Command { kind, accesses: start..program.accesses.len() as u32 });
        }
        let dropped = |&(array, after): &(Array, u32)| Dropped { region: regions.of(array), after };
        program.drops = self.drops.iter().map(dropped).collect();
        program
    }
}

fn number<K: Eq + Hash>(numbers: &mut HashMap<K, u32>, key: K) -> u32 {
    let next = numbers.len() as u32;
    *numbers.entry(key).or_insert(next)
}

/// The sorted ends of the arrays of each cluster.
struct Regions(Vec<Vec<usize>>);

impl Regions {
    fn new(arrays: impl Iterator<Item = Array>) -> Self {
        let mut extents: Vec<_> = arrays.map(Array::extent).collect();
        extents.sort_by_key(|extent| extent.start);
        let (mut clusters, mut end) = (Vec::<Vec<usize>>::new(), 0);
        for extent in extents {
            match clusters.last_mut().filter(|_| extent.start < end) {
                Some(ends) => ends.extend([extent.start, extent.end]),
                None => clusters.push(vec![extent.start, extent.end]),
            }
            end = end.max(extent.end);
        }
        for ends in &mut clusters {
            ends.sort_unstable();
            ends.dedup();
        }
        Self(clusters)
    }

    fn of(&self, array: Array) -> Region {
        let Range { start, end } = array.extent();
        let cluster = self.0.partition_point(|ends| ends[0] <= start) - 1;
        let rank = |address| self.0[cluster].partition_point(|&own| own < address) as u32;
        Region { cluster: cluster as u32, start: rank(start), end: rank(end) }
    }
}
