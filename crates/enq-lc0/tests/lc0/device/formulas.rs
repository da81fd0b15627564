//! Against the formulas in `f64`, for networks that are wider than any with recorded outputs.

use cozy_chess::Piece;
use enq_lc0::forward::{Evaluator, Precision};
use enq_lc0::game::Game;
use enq_lc0::network::{Block, Head, Layer, Network, Policy};
use enq_lc0::planes::{CLOCK, PLANES, encode};

use super::{queue, submitted};
use crate::{after, at};

/// `[channel][square]`
type Planes = Vec<[f64; 64]>;

fn dot(weights: &[f32], x: &[f64]) -> f64 {
    weights.iter().zip(x).map(|(&weight, x)| f64::from(weight) * x).sum()
}

fn dense(layer: &Layer, x: &[f64]) -> Vec<f64> {
    let rows = layer.weights.chunks(x.len()).zip(&layer.biases);
    rows.map(|(row, &bias)| dot(row, x) + f64::from(bias)).collect()
}

fn relu(x: Vec<f64>) -> Vec<f64> {
    x.into_iter().map(|x| x.max(0.0)).collect()
}

/// `layer` of what lies within `reach` of each square.
fn convolve(layer: &Layer, x: &Planes, reach: i32, activate: fn(f64) -> f64) -> Planes {
    let of = |square: i32| {
        let steps = (-reach..=reach).flat_map(|up| (-reach..=reach).map(move |right| (up, right)));
        let around: Vec<_> =
            steps.map(|(up, right)| (square / 8 + up, square % 8 + right)).collect();
        let read = |plane: &[f64; 64], &(rank, file): &(i32, i32)| {
            let is_inside = (0..8).contains(&rank) && (0..8).contains(&file);
            if is_inside { plane[(8 * rank + file) as usize] } else { 0.0 }
        };
        let inputs = x.iter().flat_map(|plane| around.iter().map(move |place| read(plane, place)));
        dense(layer, &inputs.collect::<Vec<_>>())
    };
    let squares: Vec<_> = (0..64).map(of).collect();
    (0..layer.outputs())
        .map(|c| std::array::from_fn(|square| activate(squares[square][c])))
        .collect()
}

/// `q`, `d`, `m` and the logits.
fn outputs(network: &Network, game: &Game) -> Vec<f64> {
    let (mut masks, rectify) = ([0; PLANES], |x: f64| x.max(0.0));
    encode(game, &mut masks);
    let mut x: Planes =
        masks.map(|mask| std::array::from_fn(|bit| (mask >> bit & 1) as f64)).into();
    x[CLOCK] = [masks[CLOCK] as f64; 64];
    x = convolve(&network.input, &x, 1, rectify);
    for Block { first, second, squeeze_excitation } in &network.blocks {
        let y = convolve(second, &convolve(first, &x, 1, rectify), 1, |y| y);
        let [squeeze, excite] = squeeze_excitation.as_ref().unwrap();
        let means: Vec<_> = y.iter().map(|plane| plane.iter().sum::<f64>() / 64.0).collect();
        let z = dense(excite, &relu(dense(squeeze, &means)));
        for (c, square) in (0..y.len()).flat_map(|c| (0..64).map(move |square| (c, square))) {
            x[c][square] =
                rectify(x[c][square] + y[c][square] / (1.0 + (-z[c]).exp()) + z[y.len() + c]);
        }
    }
    let head = |Head { squares, hidden, last }: &Head| {
        dense(last, &relu(dense(hidden, convolve(squares, &x, 0, rectify).as_flattened())))
    };
    let odds: Vec<_> = head(&network.value).into_iter().map(f64::exp).collect();
    let (all, m) = (odds.iter().sum::<f64>(), head(network.moves_left.as_ref().unwrap())[0]);

    let Policy::Attention { embedding, query, key, promotions } = &network.policy else { panic!() };
    let selu = |x: f64| 1.050_700_98 * if x > 0.0 { x } else { 1.673_263_24 * x.exp_m1() };
    let (embedded, mover) = (convolve(embedding, &x, 0, selu), game.now().board.side_to_move());
    let [queries, keys] = [query, key].map(|layer| convolve(layer, &embedded, 0, |x| x));
    let logits = game.moves().into_iter().map(|legal| {
        let [from, to] = [legal.from, legal.to].map(|square| square.relative_to(mover) as usize);
        let key: Vec<_> = keys.iter().map(|plane| plane[to]).collect();
        let plain: f64 = queries.iter().zip(&key).map(|(plane, key)| plane[from] * key).sum();
        let row = |row: usize| dot(&promotions[row * key.len()..], &key);
        let piece = [Piece::Queen, Piece::Rook, Piece::Bishop]
            .iter()
            .position(|&piece| Some(piece) == legal.promotion);
        plain / (key.len() as f64).sqrt() + piece.map_or(0.0, |piece| row(piece) + row(3))
    });
    [(odds[0] - odds[2]) / all, odds[1] / all, rectify(m)].into_iter().chain(logits).collect()
}

fn follows_the_formulas(blocks: usize, filters: usize, sizes: &[usize]) {
    let mut network = Network::random(blocks, filters);
    // Otherwise it might be cut off at zero.
    network.moves_left.as_mut().unwrap().last.biases[0] += 5.0;
    let games = [at("1n2k3/8/8/8/8/8/p5p1/1N2K2R b K - 37 60"), after("e2e4 c7c5 g1f3 b8c6")];
    let wanted = games.each_ref().map(|game| outputs(&network, game));
    for (precision, limit) in [(Precision::F32, 5e-5), (Precision::F16, 0.05)] {
        let mut evaluator = Evaluator::new(&queue(), &network, precision, 256).unwrap();
        let mut worst = 0.0_f64;
        for &size in sizes {
            let batch = submitted(
                &mut evaluator,
                &Vec::from_iter(games.iter().cycle().take(size).cloned()),
            );
            for (got, want) in batch.outputs().unwrap().iter().zip(wanted.iter().cycle()) {
                let got = [&[got.q, got.d, got.m], got.logits].concat();
                assert_eq!(got.len(), want.len());
                worst = got
                    .iter()
                    .zip(want)
                    .fold(worst, |worst, (&got, want)| worst.max((f64::from(got) - want).abs()));
            }
        }
        println!("{blocks}x{filters} in {precision}: off by {worst:.1e}");
        assert!(worst <= limit);
    }
}

/// One position is shared between work-groups, and each of many has one.
#[test]
fn channels_that_do_not_fill_their_work_groups_or_vectors_follow_the_formulas() {
    follows_the_formulas(
        1,
        70,
        &[1, 3 + queue().device().info().compute_units.min(250) as usize / 2],
    );
}

#[test]
#[ignore = "slow on the CPU"]
fn the_largest_benchmark_network_and_the_widest_follow_the_formulas() {
    let many = if queue().device().has_host_memory() { 3 } else { 256 };
    follows_the_formulas(15, 192, &[1, many]);
    follows_the_formulas(1, 512, &[1, many]);
}
