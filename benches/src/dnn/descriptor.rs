//! The word that gives a problem's sizes.

use anyhow::{Context, Result, bail, ensure};

use super::problem::{Driver, number};
use super::tag::MOST_DIMENSIONS;

#[derive(Debug, PartialEq)]
pub(super) struct Descriptor {
    pub(super) sizes: Vec<usize>,
    pub(super) epsilon: f32,
}

impl Descriptor {
    pub(super) fn parse(driver: Driver, word: &str) -> Result<Self> {
        // No key or number has this letter.
        let sizes = word.split(['n', 'N']).next().unwrap_or(word).to_ascii_lowercase();
        let sizes = sizes.strip_suffix('_').unwrap_or(&sizes);
        match driver {
            Driver::Eltwise => Self::of_eltwise(sizes).context("it is not like 16x32x7x7_nNAME"),
            Driver::Bnorm => Self::of_bnorm(sizes).context("it is not like mb2ic32ih7iw7_nNAME"),
        }
    }

    fn of_eltwise(text: &str) -> Result<Self> {
        let sizes = text.split('x').map(number).collect::<Result<Vec<_>>>()?;
        ensure!(sizes.len() <= MOST_DIMENSIONS, "it has more than {MOST_DIMENSIONS} dimensions");
        Ok(Self { sizes, epsilon: 0.0 })
    }

    fn of_bnorm(mut text: &str) -> Result<Self> {
        const KEYS: [&str; 6] = ["mb", "ic", "id", "ih", "iw", "eps"];
        let (mut sizes, mut epsilon) = ([None; 5], None);
        while !text.is_empty() {
            let key = KEYS.iter().position(|key| text.starts_with(key));
            let key = key.with_context(|| format!("the keys are {}", KEYS.join(", ")))?;
            text = &text[KEYS[key].len()..];
            let end = KEYS.iter().chain(&["_"]).filter_map(|next| text.find(next)).min();
            let (value, rest) = text.split_at(end.unwrap_or(text.len()));
            let repeated = match sizes.get_mut(key) {
                Some(size) => size.replace(number(value)?).is_some(),
                None => epsilon.replace(number(value)?).is_some(),
            };
            ensure!(!repeated, "it has {} twice", KEYS[key]);
            text = rest.strip_prefix('_').unwrap_or(rest);
        }
        let epsilon = epsilon.unwrap_or(1.0 / 16.0_f32);
        ensure!(epsilon >= 0.0 && epsilon.is_finite(), "eps must be finite and not negative");
        let [mb, ic, spatial @ ..] = sizes;
        let spatial = match spatial {
            [None, None, None] => vec![],
            [None, None, Some(w)] => vec![w],
            [None, Some(h), w] => vec![h, w.unwrap_or(h)],
            [Some(d), None, None] => vec![d; 3],
            [Some(d), Some(h), Some(w)] => vec![d, h, w],
            _ => bail!("id goes with both ih and iw, or with neither"),
        };
        let leading = vec![mb.unwrap_or(2), ic.context("ic is missing")?];
        Ok(Self { sizes: [leading, spatial].concat(), epsilon })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_that_are_left_out_follow_benchdnns_rules() -> Result<()> {
        for (word, sizes, epsilon) in [
            ("ic23n\"bnorm_ci_0d:1\"", &[2, 23][..], 0.0625),
            ("mb5_ic33_iw27_nic4", &[5, 33, 27], 0.0625),
            ("ic3ih7eps1e-5", &[2, 3, 7, 7], 1e-5),
            ("MB1IC3IH7EPS1E-5Name", &[1, 3, 7, 7], 1e-5),
            ("eps0.5ic3id4", &[2, 3, 4, 4, 4], 0.5),
            ("mb0ic1id4ih6iw5", &[0, 1, 4, 6, 5], 0.0625),
        ] {
            let want = Descriptor { sizes: sizes.into(), epsilon };
            assert_eq!(Descriptor::parse(Driver::Bnorm, word)?, want);
        }
        for word in ["mb2", "ic2id3ih4", "ic", "ic2oc3", "ic-1", "ic2eps-1", "ic2ic3", "2x3"] {
            assert!(Descriptor::parse(Driver::Bnorm, word).is_err(), "{word}");
        }
        assert_eq!(Descriptor::parse(Driver::Eltwise, "3x0x2_n\"1x2\"")?.sizes, [3, 0, 2]);
        Ok(())
    }
}
