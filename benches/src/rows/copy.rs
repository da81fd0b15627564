//! Large copies between pageable memory and the device.

use std::rc::Rc;

use anyhow::Result;

use super::Bench;
use crate::contender::{Site, on_array};
use crate::harness::Contest;
use crate::{check, random};

/// 256 MiB.
const LEN: usize = 64 << 20;

/// Into device memory that exists already.
pub(super) fn upload(bench: &Bench) -> Result<Contest> {
    upload_between(&bench.queue()?, &bench.stream()?, LEN)
}

/// Into a new `Vec`, so both sides pay for its page faults. Freeing it is not timed.
pub(super) fn download(bench: &Bench) -> Result<Contest> {
    download_between(&bench.queue()?, &bench.stream()?, LEN)
}

fn upload_between<E: Site, B: Site>(enq: &E, baseline: &B, len: usize) -> Result<Contest> {
    let (old, new) = (random::u32s("old", len), random::u32s("new", len));
    let (for_enq, for_baseline) = (Rc::clone(&new), Rc::clone(&new));
    let enq = on_array(enq, &old, move |site, array| site.write(array, &for_enq))?;
    let baseline = on_array(baseline, &old, move |site, array| site.write(array, &for_baseline))?;
    Ok(Contest::new(1, enq, baseline, move |got| check::equal(&got.array, &new)))
}

fn download_between<E: Site, B: Site>(enq: &E, baseline: &B, len: usize) -> Result<Contest> {
    let values = random::u32s("values", len);
    let enq = on_array(enq, &values, |site, array| site.download(array))?;
    let baseline = on_array(baseline, &values, |site, array| site.download(array))?;
    Ok(Contest::new(1, enq, baseline, move |got| check::equal(&got.returned[0], &values)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::contender::Host;

    #[test]
    fn both_copies_pass_their_checks_on_the_cpu() -> Result<()> {
        let q = Bench::on_cpu()?.queue()?;
        upload_between(&q, &Host, 100)?.measure()?;
        download_between(&q, &Host, 100)?.measure().map(drop)
    }
}
