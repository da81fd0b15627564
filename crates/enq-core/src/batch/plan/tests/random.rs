//! Seeded random programs. A few buffers and sizes make commands meet often.

use super::check;
use super::machine::mix;
use super::sketch::{Arg, Array, CPU, F32, F64, Sketch, Traits, U32, Work, named, read, write};
use crate::fusion::{Rewrites, Shape, Stores};

struct Generator {
    state: u64,
    sketch: Sketch,
    /// One view in so many is shifted, reversed, strided or cast.
    odd_views: usize,
}

impl Generator {
    fn below(&mut self, bound: usize) -> usize {
        self.state = mix(self.state, 7).wrapping_add(1);
        (self.state >> 16) as usize % bound
    }

    fn one_in(&mut self, chances: usize) -> bool {
        self.below(chances) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// A view of `len` elements that overlaps none of `taken`, unless only read.
    fn view(&mut self, len: usize, is_dense: bool, taken: &[Array]) -> Option<Array> {
        let is_odd = self.one_in(self.odd_views);
        let fits = |own: &&Array| own.len == len || (is_odd && own.len > len);
        let buffers: Vec<Array> = self.sketch.live.iter().filter(fits).copied().collect();
        let mut array = *buffers.get(self.below(buffers.len().max(1)))?;
        if is_odd {
            if self.one_in(4) {
                array = array.cast(self.pick(&[F32, U32]));
            }
            let step = if !is_dense && array.len >= 2 * len { self.pick(&[1, 2]) } else { 1 };
            let start = self.below((array.len - (len - 1) * step).min(3));
            array = array.part(start, len, step as isize);
            if !is_dense && self.one_in(3) {
                array = array.part(len - 1, len, -1);
            }
        }
        let (own, mut others) = (array.extent(), taken.iter().map(|other| other.extent()));
        others.all(|other| own.end <= other.start || other.end <= own.start).then_some(array)
    }

    fn command(&mut self) {
        let count = self.pick(&[1, 1, 4, 4, 4, 4, 4, 8]);
        let kind = self.below(40);
        let (mut args, mut written) = (Vec::new(), Vec::new());
        for _ in 0..self.pick(&[1, 1, 1, 2]) {
            let choice = self.below(12);
            let len = if choice == 0 && count > 1 { 1 } else { count };
            let Some(array) = self.view(len, choice < 2, &written) else { continue };
            written.push(array);
            args.push(match choice {
                _ if kind < 3 => Arg::Opaque(array, true),
                0 => Arg::Sum(array),
                1 => Arg::Opaque(array, true),
                2..5 => Arg::Own(array, Stores::Maybe),
                _ => write(array),
            });
        }
        for _ in 0..self.below(4) {
            let choice = self.below(9);
            let len = [1, 1, 4, 4, self.pick(&[4, 8])].get(choice).copied().unwrap_or(count);
            let Some(array) = self.view(len, choice < 5, &written) else { continue };
            args.insert(
                0,
                match choice {
                    _ if kind < 3 => Arg::Opaque(array, false),
                    0..2 => Arg::Scalar(array),
                    2..5 if count > 1 || self.one_in(4) => {
                        Arg::Slice(array, Some(2).filter(|_| !self.one_in(10)))
                    }
                    2..5 => Arg::Value,
                    _ => read(array),
                },
            );
        }
        let mut traits =
            Traits { can_fault: self.one_in(6), may_spin: self.one_in(20), ..named("k") };
        match (kind, &args[..]) {
            (0, _) if self.one_in(2) => return self.sketch.submit(Work::Barrier, 8, &args),
            (0..2, _) => return self.sketch.submit(Work::Call, count, &args),
            (2, _) => (traits.shape, traits.loads_early) = (Shape::Unchecked, true),
            (3, _) => traits.shape = Shape::Groups,
            (4..12, [Arg::Own(from, Stores::Never), Arg::Own(to, Stores::Always)])
                if from.stride == 1 && to.stride == 1 =>
            {
                return self.sketch.submit(Work::Copy, count, &args);
            }
            _ => {}
        }
        self.sketch.launch_over(traits, count, &args);
    }
}

fn program(seed: u64) -> Sketch {
    let mut generator = Generator { state: mix(seed, 3), sketch: Sketch::new(), odd_views: 1 };
    generator.odd_views = generator.pick(&[2, 6, 50]);
    generator.sketch.is_wide = generator.one_in(4);
    if generator.one_in(8) {
        generator.sketch.target = CPU;
    }
    for _ in 0..generator.pick(&[1, 1, 2, 10]) {
        for (len, element) in [(1, F32), (1, F32), (4, F32), (4, F32), (4, F64), (8, F32), (9, F32)]
        {
            generator.sketch.buffer(len, element);
        }
    }
    for _ in 0..generator.pick(&[0, 1, 4, 8, 16, 40]) {
        match generator.below(10) {
            0 => {
                let (len, element) =
                    generator.pick(&[(1, F32), (4, F32), (4, U32), (8, F32), (4, F64)]);
                generator.sketch.zeros(len, element);
            }
            1 if generator.sketch.live.len() > 4 => {
                let buffer = generator.pick(&generator.sketch.live.clone());
                generator.sketch.release(buffer);
            }
            _ => generator.command(),
        }
    }
    generator.sketch
}

#[test]
fn a_plan_does_what_its_random_program_does() {
    let seeds = std::env::var("ENQ_TEST_PLAN_SEEDS").map_or(2000, |seeds| seeds.parse().unwrap());
    let mut total = Rewrites::default();
    (0..seeds).for_each(|seed| total += check(&program(seed)).rewrites);
    let Rewrites { fused, dropped_stores, recomputed, folded, merged, branched, early_loads } =
        total;
    let counts = [fused, dropped_stores, recomputed, folded, merged, branched, early_loads];
    assert!(counts.iter().all(|&count| count >= 10), "some rewrite is hardly tested: {total}");
    println!("{total}");
}
