//! Against what lc0 itself gave.

use enq_lc0::forward::{Evaluator, Precision};
use enq_lc0::network::{Network, SIZE_LIMIT};
use enq_lc0::policy::priors;
use enq_lc0::search::search;

use super::{queue, submitted};
use crate::{Case, Record, data, recorded};

const REAL: [&str; 2] = ["maia-1900", "meangirl-8"];
const SYNTHETIC: [&str; 3] =
    ["synthetic/se-wdl-mlh", "synthetic/classical", "synthetic/attention-policy-mish"];

fn open(name: &str, precision: Precision, capacity: usize) -> Option<(Evaluator, Record)> {
    let network = Network::load(&data(&format!("{name}.pb.gz"))?, SIZE_LIMIT).unwrap();
    Some((Evaluator::new(&queue(), &network, precision, capacity).unwrap(), recorded(name)?))
}

/// The limits are on the errors of logits, of `q` and `d`, of priors, and of `m`.
fn outputs_are_within(precision: Precision, limits: [f32; 4]) {
    for name in REAL.into_iter().chain(SYNTHETIC) {
        let Some((mut evaluator, Record { positions, .. })) = open(name, precision, 64) else {
            return;
        };
        assert_eq!(positions.len(), 67);
        // Batches of three sizes, all in flight at once.
        let games: Vec<_> = positions.iter().map(Case::game).collect();
        let batches = [0..1, 1..4, 4..67].map(|part| submitted(&mut evaluator, &games[part]));
        let outputs = batches.iter().flat_map(|batch| batch.outputs().unwrap());

        let mut worst = [0.0_f32; 4];
        for ((case, game), got) in positions.iter().zip(&games).zip(outputs) {
            let mut judge = |kind: usize, what: &str, got: f32, want: f32| {
                let error = (got - want).abs();
                assert!(
                    error <= limits[kind],
                    "{name}, {}: {what} is {got}, not {want}",
                    case.name
                );
                worst[kind] = worst[kind].max(error);
            };
            let (want, priors) = (&case.want, priors(got.logits, 1.0));
            assert_eq!(got.moves.len(), want.policy.len(), "{}", case.name);
            for (text, _, logit, prior, _) in &want.policy {
                let at = got.moves.iter().position(|&legal| game.name(legal) == *text).unwrap();
                judge(0, &format!("the logit of {text}"), got.logits[at], *logit);
                judge(2, &format!("the prior of {text}"), priors[at], *prior);
            }
            judge(1, "q", got.q, want.q);
            judge(1, "d", got.d, want.d);
            judge(3, "m", got.m, want.m);
        }
        let ([logits, values, priors, m], device) = (worst, evaluator.queue().device().id());
        println!(
            "{name} in {precision} on {device}: logits {logits:.1e}, values {values:.1e}, priors {priors:.1e}, m {m:.1e}"
        );
    }
}

#[test]
fn every_output_in_f32_is_lc0s() {
    outputs_are_within(Precision::F32, [2e-4, 5e-5, 5e-5, 2e-4]);
}

#[test]
fn every_output_in_f16_is_near_lc0s() {
    outputs_are_within(Precision::F16, [0.2, 0.03, 0.03, 0.05]);
}

fn searches_are_lc0s(name: &str, most_nodes: u32) {
    let Some((mut evaluator, Record { mut searches, .. })) = open(name, Precision::F32, 1) else {
        return;
    };
    searches.retain(|case| case.want.nodes <= most_nodes);
    assert!(searches.len() >= 5);
    let mut worst = 0;
    for case in &searches {
        let (game, want, context) = (case.game(), &case.want, format!("{name}, {}", case.name));
        let tree = search(&mut evaluator, &game, &[], want.nodes, &mut |_| true).unwrap();
        assert_eq!(game.name(tree.line(&game)[0].played), want.bestmove, "{context}");
        assert_eq!(tree.root().visits, want.nodes, "{context}");
        assert!((-tree.root().q() - want.q).abs() <= 0.01, "{context}: q is {}", -tree.root().q());
        for child in tree.children(tree.root()) {
            let text = game.name(child.played);
            let visits = want.visits.iter().find(|row| row.0 == text).map_or(0, |row| row.1);
            // lc0's own search has approximate functions, and priors of 16 bits.
            let off = child.visits.abs_diff(visits);
            assert!(
                off <= 2 + want.nodes / 50,
                "{context}: {text} has {}, not {visits}",
                child.visits
            );
            worst = worst.max(off);
        }
    }
    println!("{name}: {} searches, with visits off by at most {worst}", searches.len());
}

#[test]
fn the_short_searches_of_the_small_network_are_lc0s() {
    searches_are_lc0s("meangirl-8", 200);
}

#[test]
#[ignore = "slow on the CPU"]
fn every_search_is_lc0s() {
    REAL.into_iter().for_each(|name| searches_are_lc0s(name, u32::MAX));
}
