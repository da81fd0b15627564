//! Batch normalization.

mod extremes;
mod outputs;
mod reference;
mod trial;

use enq_conformance::operators::{Checked, all, ensure, sized};
use enq_conformance::{Case, Target, skip};
use enq_core::prelude::*;
use enq_core::{BackendId, ErrorKind};

use self::extremes::*;
use self::trial::Type::{Bf16, F16, F32, I8};
use self::trial::{Outputs, Trial};
use crate::bnorm::{Backward, Forward};
use crate::{Provider, TensorLayout};

const TAGS: [&str; 3] = ["abx", "axb", "aBx16b"];
/// Each shape has a dimension at or past 65,535, the limit of a grid's second axis.
const LONG: [&[usize]; 6] =
    [&[65_537, 1], &[2, 66_000], &[65_535, 1], &[65_536, 1], &[140_000, 1], &[70_000, 2, 3]];

pub(super) fn cases() -> Vec<Case> {
    macro_rules! cases {
        ($($name:ident),* $(,)?) => {
            vec![$(Case::new(enq_conformance::case_name!("bnorm/", $name), $name)),*, outputs::CASE]
        };
    }
    cases![
        every_layout_rank_and_type_gives_the_formulas_results,
        every_set_of_options_gives_the_formulas_results,
        views_may_start_at_any_element,
        the_variance_is_accurate_beside_a_large_mean,
        one_huge_value_anywhere_in_a_long_channel_spoils_no_statistic,
        values_at_the_ends_of_the_range_give_the_formulas_results,
        given_statistics_at_the_ends_of_the_range_work,
        a_nan_spoils_its_own_channel_only,
        batches_past_the_limits_of_a_grid_are_whole,
        an_empty_batch_gives_zeros_and_leaves_the_averages,
        bad_arguments_are_refused_with_nothing_written,
        every_path_gives_the_same_bits,
        cudnn_gives_the_formulas_results,
        cudnn_gives_the_same_bits_on_every_path,
        cudnn_refuses_what_it_lacks,
        cudnn_takes_a_long_batch_whole_or_refuses_it,
    ]
}

/// Runs and verifies each trial, and describes the first few that fail.
fn sweep(target: &Target, trials: &[Trial], x: impl Fn(&Trial, usize, f64) -> f64) -> Checked {
    let (q, mut failures) = (target.queue()?, Vec::new());
    for (seed, trial) in (0..).zip(trials) {
        let inputs = trial.inputs(seed, |i, random| x(trial, i, random));
        if let Err(error) = trial.run(&q, &inputs).and_then(|got| trial.verify(&inputs, &got)) {
            failures.push(format!("\n  {trial:?}: {error}"));
            let _ = (q.wait(), q.take_error());
        }
    }
    let (count, shown) = (failures.len(), failures[..failures.len().min(3)].concat());
    ensure!(count == 0, "{count} of {} trials failed{shown}", trials.len());
    Ok(())
}

/// An ordinary input value. The channels have different means, so that mixing two of them up shows.
fn ordinary(trial: &Trial, position: usize, random: f64) -> f64 {
    random + (trial.channel_of(position) % 7) as f64 / 8.0
}

/// `trial` with the options whose bits are set.
fn with_options(trial: Trial, bits: usize) -> Trial {
    let [global, scale, shift, addend, in_place, relu] =
        [0, 1, 2, 3, 4, 5].map(|bit| bits >> bit & 1 == 1);
    let (global, slope) = (global || trial.ty == I8, if relu { 0.0 } else { 1.0 });
    Trial { global, scale, shift, addend, in_place, slope, ..trial }
}

fn every_layout_rank_and_type_gives_the_formulas_results(target: &Target) -> Checked {
    // The rows of these shapes hold whole SIMD vectors, do so only once they are merged, or never
    // do. Some shapes span several tiles.
    const SHAPES: [&[usize]; 9] = [
        &[1, 1],
        &[2, 23],
        &[3, 300],
        &[33, 8, 7],
        &[5, 3, 8],
        &[2, 1, 5, 3],
        &[3, 18, 4, 6],
        &[2, 2, 33, 40],
        &[2, 16, 3, 1, 2],
    ];
    let tags = ["abx", "axb", "bax", "aBx8b", "aBx16b", "ABx4a16b", "Abx2a"];
    let layouts = SHAPES.into_iter().flat_map(|dims| tags.map(|tag| (dims, tag)));
    let mut trials = Vec::new();
    for (number, (dims, tag)) in layouts.enumerate() {
        let everything = 0b101110 | (number & 1) << 4;
        let types = [F32, [F16, Bf16, I8][number % 3]];
        trials.extend(types.map(|ty| with_options(Trial::plain(ty, dims, tag), everything)));
    }
    // So many channels get one work-item each on a GPU.
    let many = [(&[3, 1030][..], "abx"), (&[2, 1025, 4], "abx")];
    trials.extend(many.map(|(dims, tag)| with_options(Trial::plain(F32, dims, tag), 0b101110)));
    sweep(target, &trials, ordinary)
}

fn every_set_of_options_gives_the_formulas_results(target: &Target) -> Checked {
    let plain =
        |bits: usize| Trial::plain([F32, F16, Bf16][bits % 3], &[3, 8, 8], TAGS[bits / 3 % 3]);
    let all: Vec<_> = (0..64).map(|bits| with_options(plain(bits), bits)).collect();
    let leaky = all[..16].iter().map(|&trial| Trial { slope: -0.5, ..trial });
    sweep(target, &[all.clone(), leaky.collect()].concat(), ordinary)
}

fn views_may_start_at_any_element(target: &Target) -> Checked {
    let at = |ty, offset| {
        TAGS.map(|tag| Trial {
            offset,
            ..with_options(Trial::plain(ty, &[2, 8, 8], tag), 0b101110)
        })
    };
    sweep(target, &[at(F32, 1), at(F16, 4), at(Bf16, 3), at(I8, 5)].concat(), ordinary)
}

fn the_variance_is_accurate_beside_a_large_mean(target: &Target) -> Checked {
    let trials = ["abx", "axb", "ABx16a16b"].map(|tag| Trial::plain(F32, &[8, 5, 16, 16], tag));
    sweep(target, &trials, |trial, position, random| match trial.channel_of(position) {
        0 => [9999.0, 10001.0][position % 2],
        1 => 1e4 + random,
        2 => -1e6 + random,
        3 => 12345.678,
        // Its first element is far from all the others.
        _ => {
            if position == 4 * 256 {
                0.0
            } else {
                1e4 + random
            }
        }
    })
}

/// A GPU keeps its partial sums in `f32`, so the manual promises it less accuracy than the CPU.
fn one_huge_value_anywhere_in_a_long_channel_spoils_no_statistic(target: &Target) -> Checked {
    const CHANNELS: usize = 7;
    let (q, (len, of_spread)) = (target.queue()?, sized(target, (1 << 13, 0.0), (1 << 22, 2e-4)));
    let mut rng = fastrand::Rng::with_seed(5);
    // For each channel: the centre of its ordinary values, its outlier, and the outlier's position.
    let channels: [_; CHANNELS] = [
        (3.0, 1e8, 0),
        (3.0, 1e8, len / 2),
        (3.0, -1e8, len - 1),
        (3.0, 1e14, 0),
        (1e4, 0.0, 0),
        (1e6, 1e6, 0),
        (-0.25, 1e4, 1),
    ]
    .map(|(usual, outlier, place): (f32, f32, usize)| -> Vec<f32> {
        (0..len).map(|i| if i == place { outlier } else { usual + rng.f32() }).collect()
    });
    let want = channels.each_ref().map(|values| {
        let mean = values.iter().map(|&x| f64::from(x)).sum::<f64>() / len as f64;
        (mean, values.iter().map(|&x| (f64::from(x) - mean).powi(2)).sum::<f64>() / len as f64)
    });
    for tag in ["abx", "axb", "aBx8b"] {
        let layout = TensorLayout::from_tag(&[1, CHANNELS, len], tag)?;
        let mut stored = vec![f32::NAN; layout.storage_len()];
        for (c, values) in channels.iter().enumerate() {
            let places = stored[layout.offset(&[0, c, 0]).unwrap_or(0)..].iter_mut();
            places.step_by(layout.strides()[2]).zip(values).for_each(|(to, &x)| *to = x);
        }
        let (mut mean, mut variance) = (q.zeros(CHANNELS)?, q.zeros(CHANNELS)?);
        Forward::training(&layout, 1e-5, &mut mean, &mut variance)
            .run_in_place(&q, &mut q.upload(&stored)?)?;
        let got = q.download(&mean)?.wait()?.into_iter().zip(q.download(&variance)?.wait()?);
        for (c, (got, (mean, variance))) in got.zip(want).enumerate() {
            let is_near = |got: f32, want: f64, spread: f64| {
                (f64::from(got) - want).abs() <= 1e-6 * want.abs() + of_spread * spread
            };
            ensure!(
                is_near(got.0, mean, variance.sqrt()) && is_near(got.1, variance, variance),
                "in {tag}, channel {c} has the mean and the variance {got:?}, not {:?}",
                (mean, variance)
            );
        }
    }
    Ok(())
}

fn a_nan_spoils_its_own_channel_only(target: &Target) -> Checked {
    let trials = TAGS.map(|tag| with_options(Trial::plain(F32, &[3, 4, 8], tag), 0b100110));
    sweep(target, &trials, |_, position, random| if position == 41 { f64::NAN } else { random })
}

fn batches_past_the_limits_of_a_grid_are_whole(target: &Target) -> Checked {
    let shapes = LONG[..sized(target, 2, LONG.len())].iter();
    let trials: Vec<_> = shapes.map(|dims| Trial::plain(F32, dims, "abx")).collect();
    sweep(target, &trials, |_, i, random| random + (i / 66_000 % 2 * 4) as f64)
}

fn an_empty_batch_gives_zeros_and_leaves_the_averages(target: &Target) -> Checked {
    let q = target.queue()?;
    for dims in [&[0, 2, 3][..], &[4, 2, 0], &[4, 0]] {
        let (layout, x, mut y) = (TensorLayout::row_major(dims)?, q.zeros::<f32>(0)?, q.zeros(0)?);
        let mut all = q.filled(6 * dims[1], 7.0_f32)?;
        let (mut mean, rest) = all.split_at_mut(dims[1])?;
        let (mut variance, rest) = rest.into_split_at(dims[1])?;
        let (mut of_scale, rest) = rest.into_split_at(dims[1])?;
        let (mut of_shift, rest) = rest.into_split_at(dims[1])?;
        let mut running = rest.into_split_at(dims[1])?;
        Forward::training(&layout, 1e-5, &mut mean, &mut variance)
            .running_averages(0.1, &mut running.0, &mut running.1)
            .run(&q, &x, &mut y)?;
        Backward::new(&layout, 1e-5, &mean, &variance)
            .scale_gradient(&mut of_scale)
            .shift_gradient(&mut of_shift)
            .run_in_place(&q, &x, &mut y)?;
        let (got, want) =
            (q.download(&all)?.wait()?, [vec![0.0; 4 * dims[1]], vec![7.0; 2 * dims[1]]]);
        ensure!(got == want.concat(), "for {dims:?} the vectors are {got:?}");
    }
    Ok(())
}

fn bad_arguments_are_refused_with_nothing_written(target: &Target) -> Checked {
    let (q, layout) = (target.queue()?, TensorLayout::row_major(&[2, 4])?);
    let (x, four, mut bytes) = (q.zeros::<f32>(8)?, q.zeros::<f32>(4)?, q.zeros::<i8>(8)?);
    let (mut y, mut a, mut b) =
        (q.filled(8, 7.0_f32)?, q.filled(4, 7.0_f32)?, q.filled(4, 7.0_f32)?);
    let (plain, mut mask) = (|| Forward::new(&layout, 0.5), q.zeros::<u8>(8)?);
    let mut over = |layout: TensorLayout| Forward::new(&layout, 0.5).run(&q, &x, &mut y);
    let refusals = [
        ("2 to 5", over(TensorLayout::row_major(&[8])?)),
        ("2 to 5", over(TensorLayout::row_major(&[2, 4, 1, 1, 1, 1])?)),
        ("gaps", over(TensorLayout::strided(&[2, 3], &[5, 1])?)),
        ("blocked", over(TensorLayout::from_tag(&[2, 4], "AB2b2a")?)),
        ("8 elements, but the layout takes 6", over(TensorLayout::row_major(&[2, 3])?)),
        ("channels is 4", plain().scale(&x).run(&q, &x, &mut y)),
        ("addend", plain().addend(&four).run(&q, &x, &mut y)),
        ("epsilon", Forward::training(&layout, -1.0, &mut a, &mut b).run(&q, &x, &mut y)),
        ("epsilon", Backward::new(&layout, f32::NAN, &four, &four).run_in_place(&q, &x, &mut y)),
        (
            "momentum",
            Forward::new(&layout, 0.5).running_averages(1.5, &mut a, &mut b).run(&q, &x, &mut y),
        ),
        (
            "nothing to average",
            Forward::inference(&layout, 0.5, &four, &four)
                .running_averages(0.1, &mut a, &mut b)
                .run(&q, &x, &mut y),
        ),
        (
            "leaky",
            Forward::new(&layout, 0.5)
                .relu_with_mask(&mut mask)
                .leaky_relu(0.1)
                .run(&q, &x, &mut y),
        ),
        ("i8", Forward::new(&layout, 0.5).run_in_place(&q, &mut bytes)),
        (
            "variance",
            Backward::new(&layout, 0.5, &four, &x).scale_gradient(&mut a).run(&q, &x, &x, &mut y),
        ),
    ];
    for (word, result) in refusals {
        let text = result.err().map(|error| error.to_string());
        ensure!(
            text.as_ref().is_some_and(|text| text.contains(word)),
            "{word:?} is not in {text:?}"
        );
    }
    for buffer in [&y, &a, &b] {
        ensure!(
            q.download(buffer)?.wait()?.iter().all(|&value| value == 7.0),
            "an output was written"
        );
    }
    Ok(())
}

fn every_path_gives_the_same_bits(target: &Target) -> Checked {
    let full = |ty, tag| with_options(Trial::plain(ty, &[5, 8, 12, 20], tag), 0b101110);
    same_bits(target, &[small_in_place(Provider::Enq), full(F32, "axb"), full(F16, "abx")])
}

/// A 2 × 23 problem, which once hung in oneDNN because of a wait inside a native command.
fn small_in_place(provider: Provider) -> Trial {
    Trial { provider, in_place: true, ..Trial::plain(F32, &[2, 23], "abx") }
}

/// Input values that are far apart, so that even two have a variance that any provider can measure.
fn spread_out(trial: &Trial, position: usize, random: f64) -> f64 {
    ordinary(trial, position, random) / 2.0
        + [-1.0, 1.0][position / trial.dims[1..].iter().product::<usize>() % 2]
}

fn same_bits(target: &Target, trials: &[Trial]) -> Checked {
    let bits = |outputs: Outputs| -> Vec<u64> {
        outputs.into_iter().flat_map(|(_, values)| values).map(f64::to_bits).collect()
    };
    let queues = target.queue_on_each_path()?;
    for trial in trials {
        let inputs = trial.inputs(1, |i, random| spread_out(trial, i, random));
        let first = trial.run(&target.queue()?, &inputs)?;
        trial.verify(&inputs, &first).map_err(|error| format!("{trial:?}: {error}"))?;
        let first = bits(first);
        for (path, q) in queues.iter().flat_map(|path| [path; 2]) {
            ensure!(
                bits(trial.run(q, &inputs)?) == first,
                "the {path} path has other bits for {trial:?}"
            );
        }
    }
    Ok(())
}

/// Skips the case unless cuDNN can run.
fn require_cudnn(target: &Target) -> Checked {
    let (q, trial) = (target.queue()?, small_in_place(Provider::Cudnn));
    let Err(error) = trial.run(&q, &trial.inputs(0, |_, random| random)) else { return Ok(()) };
    let kind = error.downcast_ref().map(enq_core::Error::kind);
    if q.device().backend() != BackendId::CUDA {
        ensure!(error.to_string().contains("needs a CUDA device"), "the refusal is: {error}");
        return Err(skip("cuDNN needs a CUDA device"));
    }
    Err(if matches!(kind, Some(ErrorKind::LibraryNotFound { .. })) {
        skip(error.to_string())
    } else {
        error
    })
}

fn with_cudnn(trial: Trial, bits: usize) -> Trial {
    Trial { provider: Provider::Cudnn, addend: false, ..with_options(trial, bits) }
}

fn cudnn_gives_the_formulas_results(target: &Target) -> Checked {
    require_cudnn(target)?;
    let shapes: [&[usize]; 4] = [&[4, 24], &[2, 3, 7], &[3, 8, 4, 6], &[2, 5, 3, 2, 2]];
    let plain =
        |n: usize| Trial::plain([F32, F16, Bf16][n % 3], shapes[n / 3 % 4], TAGS[n / 12 % 2]);
    let trials: Vec<_> = (0..128).map(|n| with_cudnn(plain(n), n % 64)).collect();
    sweep(target, &trials, spread_out)
}

fn cudnn_gives_the_same_bits_on_every_path(target: &Target) -> Checked {
    require_cudnn(target)?;
    let full = |tag| with_cudnn(Trial::plain(F32, &[5, 8, 12, 20], tag), 0b110);
    same_bits(target, &[small_in_place(Provider::Cudnn), full("abx"), full("axb")])
}

fn cudnn_refuses_what_it_lacks(target: &Target) -> Checked {
    require_cudnn(target)?;
    let (q, plain) = (target.queue()?, with_cudnn(Trial::plain(F32, &[2, 20, 3], "abx"), 0));
    for trial in [
        Trial { tag: "aBx16b", ..plain },
        Trial { addend: true, ..plain },
        Trial { slope: 0.5, ..plain },
        Trial { offset: 1, ..plain },
        Trial { ty: I8, global: true, ..plain },
    ] {
        let text = trial.run(&q, &trial.inputs(0, |_, random| random)).err().map(|e| e.to_string());
        ensure!(
            text.as_ref().is_some_and(|text| text.contains("Provider::Enq")),
            "{trial:?}: {text:?}"
        );
    }
    Ok(())
}

fn cudnn_takes_a_long_batch_whole_or_refuses_it(target: &Target) -> Checked {
    require_cudnn(target)?;
    let q = target.queue()?;
    all(LONG.map(|dims| {
        let trial = with_cudnn(Trial::plain(F32, dims, "abx"), 0);
        let inputs = trial.inputs(0, |i, random| spread_out(&trial, i, random));
        match trial.run(&q, &inputs) {
            Err(error) if error.to_string().contains("a batch of up to 65,535") => Ok(()),
            got => got.and_then(|got| trial.verify(&inputs, &got)),
        }
        .map_err(|error| format!("{dims:?}: {error}").into())
    }))
}
