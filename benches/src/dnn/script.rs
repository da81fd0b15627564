//! Expands a command line, and the files that it includes, into problems.

use std::fmt::{self, Display};
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use enq_cli::Usage;

use super::globals::Globals;
use super::problem::{Driver, Problem};
use super::settings::Settings;
use super::words::{self, Files};

/// The deepest that batch files may include each other.
const DEEPEST: usize = 32;
/// The most problems of one run.
const MOST_PROBLEMS: u128 = 1_000_000;
/// The characters of a word that an error shows.
const SHOWN: usize = 80;

/// What a command line asks for. All of it is read before anything runs.
#[derive(Default)]
pub(crate) struct Script {
    /// Each with the global options that held where it stood.
    pub(crate) problems: Vec<(Problem, Rc<Globals>)>,
    /// As they are at the end.
    pub(super) globals: Rc<Globals>,
    driver: Option<Driver>,
    settings: Settings,
    files: Files,
    /// The files that are being read, the outermost first.
    open: Vec<PathBuf>,
}

/// An error that already says in which file it is.
#[derive(Debug)]
struct InFile(String);

impl Display for InFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for InFile {}

impl Script {
    pub(crate) fn parse<'w>(words: impl IntoIterator<Item = &'w str>) -> Result<Self> {
        let mut script = Self::default();
        for word in words {
            match script.word(word) {
                Ok(()) => {}
                Err(error) if error.is::<InFile>() => return Err(error),
                Err(error) if word.starts_with("--batch=") && script.driver.is_some() => {
                    return Err(error.context(shown(word)));
                }
                Err(error) => bail!(Usage(format!("{}: {error:#}", shown(word)))),
            }
        }
        script.driver().map_err(|error| Usage(error.to_string()))?;
        Ok(script)
    }

    fn word(&mut self, word: &str) -> Result<()> {
        words::check_length(word)?;
        if !word.starts_with('-') {
            return self.descriptor(word);
        }
        match word.split_once('=') {
            Some(("--batch", name)) => self.include(name),
            Some((name, value)) => {
                if Globals::is_option(name) {
                    let before = self.globals.engine;
                    Rc::make_mut(&mut self.globals).set(name, value)?;
                    let same = self.problems.is_empty() || self.globals.engine == before;
                    ensure!(same, "a run has one engine. Name it before the first problem");
                    return Ok(());
                }
                self.settings.set(self.driver()?, name, value)
            }
            None => {
                match word {
                    "--eltwise" => self.driver = Some(Driver::Eltwise),
                    "--bnorm" => self.driver = Some(Driver::Bnorm),
                    "--reset" => {}
                    _ if word.strip_prefix("-v").is_some_and(|n| n.parse::<u8>().is_ok()) => {
                        return Ok(());
                    }
                    _ => bail!(
                        "unknown option. The drivers are --eltwise and --bnorm, and an option's \
                         value follows `=`, with no space"
                    ),
                }
                self.settings = Settings::default();
                Ok(())
            }
        }
    }

    fn driver(&self) -> Result<Driver> {
        self.driver.context("no driver is chosen. Put --eltwise or --bnorm first")
    }

    fn descriptor(&mut self, word: &str) -> Result<()> {
        let driver = self.driver()?;
        ensure!(
            self.settings.count().saturating_add(self.problems.len() as u128) <= MOST_PROBLEMS,
            "a run may have at most {MOST_PROBLEMS} problems. Split the list"
        );
        let problems = self.settings.expand(driver, word)?;
        self.problems.extend(problems.into_iter().map(|problem| (problem, self.globals.clone())));
        Ok(())
    }

    fn include(&mut self, name: &str) -> Result<()> {
        let path = self.files.find(name, self.driver()?.name())?;
        // A pipe has no canonical name.
        let identity = path.canonicalize().unwrap_or_else(|_| path.clone());
        if let Some(first) = self.open.iter().position(|open| *open == identity) {
            let cycle = self.open[first..].iter().chain([&identity]);
            let names = cycle.map(|path| path.file_name().unwrap_or_default().to_string_lossy());
            bail!("the includes form a cycle: {}", names.collect::<Vec<_>>().join(" includes "));
        }
        ensure!(self.open.len() < DEEPEST, "batch files may nest at most {DEEPEST} deep");
        self.open.push(identity);
        for word in self.files.read(&path)? {
            match self.word(&word.text) {
                Ok(()) => {}
                Err(error) if error.is::<InFile>() => return Err(error),
                Err(error) => {
                    let (file, line, word) = (path.display(), word.line, shown(&word.text));
                    bail!(InFile(format!("{file}:{line}: {word}: {error:#}")));
                }
            }
        }
        self.open.pop();
        Ok(())
    }
}

/// `word`, short and with no control character.
fn shown(word: &str) -> String {
    let mut characters = word.chars().map(|c| if c.is_control() { '\u{fffd}' } else { c });
    let start: String = characters.by_ref().take(SHOWN).collect();
    format!("`{start}{}`", if characters.next().is_some() { "…" } else { "" })
}
