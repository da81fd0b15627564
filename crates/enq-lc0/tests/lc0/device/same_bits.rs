//! Host tasks, native commands and batches agree, while another queue loads the device.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use enq::Path;
use enq::blas::Op::NoTrans;
use enq::prelude::*;
use enq_lc0::forward::{Evaluator, Precision};
use enq_lc0::network::{Network, SIZE_LIMIT};
use enq_lc0::search::search;

use super::{queue, submitted};
use crate::{after, at, data};

/// Keeps products in flight, and offers a tick after each, until nobody takes them any more.
fn load(ticks: &SyncSender<()>) -> enq::Result<()> {
    let q = queue();
    let n = if q.device().has_host_memory() { 96 } else { 1024 };
    let (a, mut c) = (q.filled(n * n, 0.37_f32)?, q.zeros(n * n)?);
    let (a, mut earlier) = (a.matrix(n, n)?, q.event()?);
    while ticks.try_send(()) != Err(std::sync::mpsc::TrySendError::Disconnected(())) {
        for _ in 0..4 {
            blas::gemm(&q, NoTrans, NoTrans, 1.0, &a, &a, 0.0, &mut c.matrix_mut(n, n)?)?;
        }
        std::mem::replace(&mut earlier, q.event()?).wait()?;
    }
    q.wait()
}

/// The bits of some outputs and of a search's root, and its best move.
fn bits(evaluator: &mut Evaluator, nodes: u32) -> (Vec<u32>, String) {
    let games = [after("d2d4 g8f6 c2c4"), after(""), at("1n2k3/P7/8/8/8/8/8/4K2R w K - 37 60")];
    let batch = submitted(evaluator, &games);
    let tree = search(evaluator, &games[0], &[], nodes, &mut |_| true).unwrap();
    let outputs = batch.outputs().unwrap();
    let outputs = outputs.iter().flat_map(|got| [&[got.q, got.d, got.m], got.logits].concat());
    let mut bits: Vec<_> = outputs.map(f32::to_bits).collect();
    let nodes = tree.children(tree.root()).iter().chain([tree.root()]);
    bits.extend(nodes.flat_map(|node| [node.visits, node.q().to_bits(), node.prior.to_bits()]));
    (bits, games[0].name(tree.line(&games[0])[0].played))
}

fn compare(
    network: &Network,
    precision: Precision,
    repeats: usize,
    nodes: u32,
    ticks: &Receiver<()>,
) {
    let (device, mut first) = (queue().device().clone(), None);
    for path in [Path::HostTask, Path::Native, Path::Batch] {
        let q = Queue::with_options(&device, QueueOptions::new().path(path)).unwrap();
        // Only the vendor's calls take a path.
        let q = q.with_provider(enq::Provider::Vendor);
        let mut evaluator = Evaluator::new(&q, network, precision, 32).unwrap();
        for repeat in 0..repeats {
            ticks.recv().expect("the other queue is at work");
            let got = bits(&mut evaluator, nodes);
            assert!(
                got == *first.get_or_insert_with(|| got.clone()),
                "{network} in {precision}: repeat {repeat} on {path}"
            );
        }
        // Each path was really taken.
        let (stats, report) = (q.stats(), q.batch_report());
        assert_eq!(stats.host_tasks > 0, path == Path::HostTask, "{path}: {stats:?}");
        assert_eq!(
            report.hits > 0,
            path == Path::Batch && device.info().graphs,
            "{path}: {report}"
        );
        if report.hits > 0 {
            println!("{network} in {precision}: {report}");
        }
    }
}

fn paths_agree(network: &Network, repeats: usize, nodes: u32) {
    std::thread::scope(|scope| {
        let (sender, ticks) = sync_channel(1);
        scope.spawn(move || load(&sender).unwrap());
        for precision in [Precision::F32, Precision::F16] {
            compare(network, precision, repeats, nodes, &ticks);
        }
    });
}

#[test]
fn every_path_gives_the_same_bits() {
    paths_agree(&Network::random(1, 8), 4, 40);
}

#[test]
#[ignore = "slow on the CPU"]
fn every_path_gives_the_same_bits_a_hundred_times() {
    let (blocks, filters, nodes) =
        if queue().device().has_host_memory() { (1, 8, 8) } else { (15, 192, 300) };
    paths_agree(&Network::random(blocks, filters), 100, nodes);
    let Some(maia) = data("maia-1900.pb.gz") else { return };
    paths_agree(&Network::load(&maia, SIZE_LIMIT).unwrap(), 100, nodes);
}
