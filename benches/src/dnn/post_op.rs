//! The steps of `--attr-post-ops`, and their reference.

use std::fmt::{self, Display};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::dt::Dt;
use super::function::{Alg, Function};
use super::problem::{find, name_of, named, number};
use super::tag::Tag;

/// The longest chain that oneDNN takes.
const MOST_STEPS: usize = 32;

#[derive(Clone, Debug)]
pub(super) enum PostOp {
    Eltwise(Function),
    /// Bit `d` of `mask` is set if the second tensor varies along dimension `d`.
    Binary {
        op: Binary,
        dt: Dt,
        mask: u32,
        tag: Option<Tag>,
    },
    /// One that benchdnn knows and enq lacks, as it was written.
    Other(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Min,
    Max,
    Ge,
    Gt,
    Le,
    Lt,
    Eq,
    Ne,
}

impl Binary {
    #[rustfmt::skip]
    const NAMES: &[(&str, Self)] = &[
        ("add", Self::Add), ("sub", Self::Sub), ("mul", Self::Mul), ("div", Self::Div),
        ("min", Self::Min), ("max", Self::Max), ("ge", Self::Ge), ("gt", Self::Gt),
        ("le", Self::Le), ("lt", Self::Lt), ("eq", Self::Eq), ("ne", Self::Ne),
    ];

    pub(super) fn apply(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::Ge => (a >= b).into(),
            Self::Gt => (a > b).into(),
            Self::Le => (a <= b).into(),
            Self::Lt => (a < b).into(),
            Self::Eq => (a == b).into(),
            Self::Ne => (a != b).into(),
        }
    }
}

#[rustfmt::skip]
const MASKS: &[(&str, u32)] = &[
    ("common", 0), ("per_oc", 0b10), ("per_tensor", u32::MAX), ("per_dim_0", 0b1),
    ("per_dim_1", 0b10), ("per_dim_01", 0b11), ("per_dim_2", 0b100), ("per_dim_3", 0b1000),
];

impl PostOp {
    pub(super) fn parse_chain(text: &str) -> Result<Arc<[Self]>> {
        let steps: Vec<_> = text.split_terminator('+').collect();
        ensure!(steps.len() <= MOST_STEPS, "a chain may have at most {MOST_STEPS} steps");
        let parse = |step| Self::parse(step).with_context(|| format!("in the post-op {step:?}"));
        steps.into_iter().map(parse).collect()
    }

    fn parse(step: &str) -> Result<Self> {
        let mut parts = step.split(':');
        let name = parts.next().unwrap_or(step).to_lowercase();
        let name = name.strip_prefix("binary_").unwrap_or(&name);
        let parsed = if ["sum", "prelu", "dw", "select"].contains(&name) {
            return Ok(Self::Other(step.into()));
        } else if let Some(op) = find(Binary::NAMES, name) {
            let dt = named(Dt::NAMES, parts.next().context("it needs a type, as in add:f32")?)?;
            let mask = parts.next().unwrap_or("common");
            let mask = mask.parse().or_else(|_| named(MASKS, mask))?;
            Self::Binary { op, dt, mask, tag: parts.next().map(Tag::parse).transpose()? }
        } else {
            let alg = Alg::parse(name)?;
            let [alpha, beta] = [(); 2].map(|()| number(parts.next().unwrap_or("0")));
            Self::Eltwise(Function { alg, alpha: alpha?, beta: beta? })
        };
        ensure!(parts.next().is_none(), "it has too many parts");
        Ok(parsed)
    }

    pub(super) fn is_binary(&self) -> bool {
        matches!(self, Self::Binary { .. })
    }

    pub(super) fn tag(&self) -> Option<&Tag> {
        match self {
            Self::Binary { tag, .. } => tag.as_ref(),
            _ => None,
        }
    }
}

impl Display for PostOp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Eltwise(Function { alg, alpha: 0.0, beta: 0.0 }) => write!(f, "{alg}"),
            Self::Eltwise(Function { alg, alpha, beta: 0.0 }) => write!(f, "{alg}:{alpha}"),
            Self::Eltwise(Function { alg, alpha, beta }) => write!(f, "{alg}:{alpha}:{beta}"),
            Self::Binary { op, dt, mask, tag } => {
                write!(f, "{}:{}:", name_of(Binary::NAMES, *op), name_of(Dt::NAMES, *dt))?;
                match name_of(MASKS, *mask) {
                    "" => write!(f, "{mask}")?,
                    name => f.write_str(name)?,
                }
                tag.iter().try_for_each(|tag| write!(f, ":{tag}"))
            }
            Self::Other(text) => f.write_str(text),
        }
    }
}
