//! The twelve runs of the BLAS's test programs, with Debian's own inputs.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::program::Program;

/// What the programs of level 1 call, which have no input to say so.
const LEVEL_1: [(char, &str); 4] = [
    ('s', "sdot saxpy srotg srot scopy sswap snrm2 sasum sscal isamax srotmg srotm sdsdot"),
    ('d', "ddot daxpy drotg drot dcopy dswap dnrm2 dasum dscal idamax drotmg drotm dsdot"),
    ('c', "cdotc cdotu caxpy ccopy cswap scnrm2 scasum cscal csscal icamax"),
    ('z', "zdotc zdotu zaxpy zcopy zswap dznrm2 dzasum zscal zdscal izamax"),
];

/// `folder` holds the programs and their inputs.
pub(crate) fn programs(folder: &Path) -> Result<Vec<Program>> {
    let mut programs = Vec::new();
    for (level, (letter, of_level_1)) in (1..=3).flat_map(|level| LEVEL_1.map(|of| (level, of))) {
        let (name, stem) = (format!("xblat{level}{letter}"), format!("{letter}blat{level}"));
        let (input, routines, words): (_, Vec<_>, &[_]) = if level == 1 {
            (String::new(), of_level_1.split(' ').map(Into::into).collect(), &["----- PASS -----"])
        } else {
            let file = folder.join(format!("{stem}.in"));
            let input = fs::read_to_string(&file)
                .with_context(|| format!("cannot read {}", file.display()))?;
            let tests = input.lines().filter(|line| line.contains("PUT F FOR NO TEST"));
            let routines =
                tests.filter_map(|line| Some(line.split(' ').next()?.to_lowercase())).collect();
            (
                input,
                routines,
                &["PASSED THE COMPUTATIONAL TESTS", "PASSED THE TESTS OF ERROR-EXITS"],
            )
        };
        programs.push(Program {
            name: format!("blas/{name}"),
            executable: folder.join(name),
            input,
            report: (level > 1).then(|| format!("{stem}.out")),
            passes: words.iter().map(|&words| (words, routines.len())).collect(),
            routines,
            with_our_blas: true,
        });
    }
    Ok(programs)
}
