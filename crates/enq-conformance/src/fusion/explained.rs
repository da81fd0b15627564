//! What a batch says about its plan.

use enq_core::{Buffer, NotFused, Queue, Result};
use enq_kernel::Kernel;
use enq_kernel::prelude::*;

use super::RUNS_TO_PLAN;
use crate::Target;
use crate::check::{Checked, ensure, need, same_elements};

cases![the_report_and_the_picture_show_what_was_fused_and_why_not];

const LEN: usize = 64;

#[kernel]
fn double(x: &u32, y: &mut u32) {
    *y = 2 * *x;
}

#[kernel]
fn increment(x: &mut u32) {
    *x += 1;
}

#[kernel]
fn rotate(item: Item, x: &[u32], y: &mut u32) {
    *y = x[(item.global_index() + 1) % x.len()];
}

pub(super) fn kernels() -> Vec<Kernel> {
    vec![double::kernel(), increment::kernel(), rotate::kernel()]
}

/// Leaves `2 * x[i + 2] + 1` in `z[i]`, with indices that wrap.
fn program(q: &Queue, x: &Buffer<u32>, y: &mut Buffer<u32>, z: &mut Buffer<u32>) -> Result<()> {
    let mut doubled = q.zeros::<u32>(LEN)?;
    q.launch(LEN, double(x, &mut doubled))?;
    q.launch(LEN, rotate(&doubled, &mut *y))?;
    q.launch(LEN, increment(&mut *y))?;
    q.launch(LEN, rotate(&*y, z))
}

fn the_report_and_the_picture_show_what_was_fused_and_why_not(target: &Target) -> Checked {
    need(target.device().info().graphs, "graphs")?;
    let q = target.fusing_queue()?;
    let x = q.upload(&Vec::from_iter(0..LEN as u32))?;
    let (mut y, mut z) = (q.zeros(LEN)?, q.zeros(LEN)?);

    let dot = q.batch_to_dot(|q| Ok(program(q, &x, &mut y, &mut z)?))?;
    let slice = format!(r"step 2\nnot fused with 4: {}", NotFused::Slice).replace('&', "&amp;");
    let remarks = [r"\nleft out", r"\nrecomputed in step 1", r#"{ label="step 1";"#, &slice];
    ensure!(remarks.iter().all(|remark| dot.contains(remark)), "{dot}");

    q.wait_for_compilation()?;
    for _ in 0..RUNS_TO_PLAN {
        q.batch(|q| Ok(program(q, &x, &mut y, &mut z)?))?;
    }
    let expected = Vec::from_iter((0..LEN as u32).map(|i| 2 * ((i + 2) % LEN as u32) + 1));
    same_elements(&q.download(&z)?.wait()?, &expected)?;

    let report = q.batch_report();
    let name = |label: &String| label.split(' ').next().unwrap_or_default().to_owned();
    let names = |labels: &[String]| Vec::from_iter(labels.iter().map(name)).join(" ");
    let steps = report.steps.iter().map(|step| {
        let not_fused = step.not_fused.as_ref().map(|(other, cause)| (name(other), *cause));
        (names(&step.commands), names(&step.recomputed), not_fused)
    });
    let expected = [
        ("rotate increment".to_owned(), "double".to_owned(), None),
        ("rotate".to_owned(), String::new(), Some(("increment".to_owned(), NotFused::Slice))),
    ];
    ensure!(steps.eq(expected), "{report}");
    ensure!(report.to_string().contains("not fused with increment"), "{report}");
    Ok(())
}
