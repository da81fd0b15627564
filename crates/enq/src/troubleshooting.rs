//! Makes each mistake that the manual's table of failed calls explains, and compares the messages.

use crate::blas::Op::NoTrans;
use crate::prelude::*;
use crate::{Result, UserEvent};

#[kernel]
fn first(x: &[f32], y: &mut f32) {
    *y = x[0];
}

type Mistake = fn(&Queue, &mut Buffer<f32>) -> Result<()>;

/// In the order of the table's rows.
const MISTAKES: &[Mistake] = &[
    |_, _| crate::device("gpu").map(drop),
    |_, x| x.matrix(3, 1).map(drop),
    |q, x| {
        let a = q.zeros(4)?;
        let (a, b) = (a.matrix(2, 2)?, a.matrix(4, 1)?);
        blas::gemm(q, NoTrans, NoTrans, 1.0, &a, &b, 0.0, &mut x.matrix_mut(2, 2)?)
    },
    |q, x| q.launch(5, first(&q.zeros(1)?, x)),
    |q, x| q.launch(4, first(&q.zeros(0)?, x)),
    |q, x| q.host_task(x, |_| panic!("on purpose")),
    |q, _| q.zeros::<u8>(usize::MAX / 4).map(drop),
    |q, x| {
        let own = q.clone();
        q.host_task(x, move |_| Ok(own.wait()?))
    },
    |q, _| q.barrier_after(&[UserEvent::new().event()]),
    |q, x| lapack::getrf(q, &mut x.matrix_mut(2, 2)?)?.status().wait(),
];

#[test]
fn the_manual_quotes_the_messages_that_mistakes_give() -> Result<()> {
    let page = include_str!("../../../docs/troubleshooting.md");
    let section = page.split("\n## ").find(|text| text.starts_with("When a call")).unwrap();
    let cells = section.lines().filter_map(|line| line.strip_prefix("| ")?.split('|').next());
    let quotes: Vec<_> = cells.skip(1).collect();
    assert_eq!(quotes.len(), MISTAKES.len());
    for (quote, mistake) in quotes.into_iter().zip(MISTAKES) {
        let q = Queue::new(&crate::device("cpu")?)?;
        let message = mistake(&q, &mut q.zeros(4)?).and(q.wait()).unwrap_err().to_string();
        println!("{message}");
        assert!(quote.split('…').all(|part| message.contains(part.trim())), "{quote}: {message}");
    }
    Ok(())
}
