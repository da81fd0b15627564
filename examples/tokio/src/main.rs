//! Awaits enq under tokio. The runtime has one thread, so a wait that blocked it would hang the rest.
#![forbid(unsafe_code)]

use std::time::Duration;

use anyhow::{Result, ensure};
use enq::UserEvent;
use enq::prelude::*;
use tokio::task::JoinSet;
use tokio::time::timeout;

#[kernel]
fn square(x: &mut u32) {
    *x *= *x;
}

/// Answers one request, on a queue of its own.
async fn serve(q: Queue, value: u32) -> enq::Result<u32> {
    // A full queue would block its submitter.
    q.ready().await?;
    let mut x = q.upload(&[value])?;
    q.launch(1, square(&mut x))?;
    Ok(q.download(&x)?.await?[0])
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    // Opening a device and compiling a kernel block, so they run beside the runtime.
    let open = || {
        enq::default_device().and_then(|device| square::kernel().prepare(&device).map(|_| device))
    };
    let device = tokio::task::spawn_blocking(open).await??;

    let (start, mut requests) = (UserEvent::new(), JoinSet::new());
    for value in 1..=10 {
        let q = Queue::new(&device)?;
        q.barrier_after(&[start.event()])?;
        requests.spawn(serve(q, value));
    }
    // The timer runs while all ten wait. A future of enq may be dropped at any time.
    let early = timeout(Duration::from_millis(20), start.event()).await;
    ensure!(early.is_err() && requests.try_join_next().is_none(), "a request ended too early");

    start.complete();
    let sum: u32 = requests.join_all().await.into_iter().sum::<enq::Result<_>>()?;
    ensure!(sum == 385, "the squares of 1 to 10 add up to {sum}");
    println!("ten requests were served on {} by one thread", device.id());
    Ok(())
}
