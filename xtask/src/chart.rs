//! `cargo xtask chart`: the README's chart, from the table in `docs/performance.md`.

use std::fmt::Write;

use anyhow::{Context, Result};

use crate::cargo::root;

const FILE: &str = "docs/speedups.svg";

/// Each row, and what the chart calls it.
const ROWS: &[(&str, &str)] = &[
    ("fuse/independent-solves", "200 small solves, against cuSOLVER in a graph"),
    ("fuse/chain-8-large", "8 large elementwise kernels, against a graph"),
    ("fuse/independent-gemms", "200 small products, against cuBLAS in a graph"),
    ("native-over-host-task/axpy", "a small axpy, against a host task"),
    ("fuse/chain-200", "200 small elementwise kernels, against a graph"),
    ("fuse/decode-products", "GPT-2's products, against cuBLAS in a graph"),
    ("fuse/shallow-water-large", "shallow water, against a graph"),
    ("launch/kernel", "a chain of small kernels, against cuLaunchKernel"),
    ("native/axpy", "a small axpy, against cublasSaxpy"),
    ("kernel/matmul", "a tiled product in Rust, against CUDA C++"),
];

/// In pixels: where the bars start, the longest one, and the distance between them.
const LEFT: f64 = 330.0;
const LONGEST: f64 = 340.0;
const PITCH: usize = 28;

pub(crate) fn run() -> Result<()> {
    Ok(std::fs::write(root().join(FILE), draw()?)?)
}

fn draw() -> Result<String> {
    let page = std::fs::read_to_string(root().join("docs/performance.md"))?;
    let speedup = |name: &str| -> Option<f64> {
        // Tables that describe the row have no speedup.
        let mut lines = page.lines().filter(|line| line.starts_with(&format!("| `{name}` |")));
        lines.find_map(|line| line.split('|').nth(5)?.trim().parse().ok())
    };
    let speedups = ROWS.iter().map(|(name, _)| speedup(name).with_context(|| format!("no {name}")));
    let speedups = speedups.collect::<Result<Vec<_>>>()?;
    let unit = LONGEST / speedups.iter().copied().fold(1.0, f64::max);
    let (bottom, even) = (10 + PITCH * ROWS.len(), LEFT + unit);

    let mut svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="730" height="{}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="white"/>
"#,
        bottom + 24
    );
    for (((_, label), speedup), y) in ROWS.iter().zip(speedups).zip((10..).step_by(PITCH)) {
        let (width, line) = (speedup * unit, y + 15);
        let after = even.max(LEFT + width) + 6.0;
        writeln!(svg, r#"<text x="{}" y="{line}" text-anchor="end">{label}</text>"#, LEFT - 8.0)?;
        writeln!(
            svg,
            r#"<rect x="{LEFT}" y="{y}" width="{width:.0}" height="20" fill="steelblue"/>"#
        )?;
        writeln!(svg, r#"<text x="{after:.0}" y="{line}">{speedup:.2}×</text>"#)?;
    }
    writeln!(svg, r#"<path d="M{even:.0} 4V{bottom}" stroke="black" stroke-dasharray="3"/>"#)?;
    let below = bottom + 15;
    writeln!(svg, r#"<text x="{even:.0}" y="{below}" text-anchor="middle">as fast</text></svg>"#)?;
    Ok(svg)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_chart_has_the_current_figures() -> Result<()> {
        let drawn = std::fs::read_to_string(root().join(FILE))?;
        assert!(drawn.lines().eq(draw()?.lines()), "run `cargo xtask chart`");
        Ok(())
    }
}
