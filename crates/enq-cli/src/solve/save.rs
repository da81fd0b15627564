//! `--out`: an existing file is replaced only by a complete solution.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use flate2::{Compression, write::GzEncoder};

use crate::dense::{Dense, Value};
use crate::market;

/// Refuses, before the work is done, a `path` that plainly cannot be written.
pub(super) fn check(path: &Path) -> Result<()> {
    let name = path.display();
    ensure!(!path.is_dir(), "cannot write {name}: it is a folder");
    ensure!(folder(path).is_dir(), "cannot write {name}: its folder does not exist");
    let read_only = fs::metadata(path).is_ok_and(|file| file.permissions().readonly());
    ensure!(!read_only, "cannot write {name}: it is read-only");
    Ok(())
}

/// Writes `x` to `path`, compressed if the name ends in `.gz`.
pub(super) fn matrix<T: Value>(path: &Path, x: &Dense<T>) -> Result<()> {
    let write = |file: &File| {
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz")) {
            let mut encoder = GzEncoder::new(file, Compression::default());
            market::write(&mut BufWriter::new(&mut encoder), x)?;
            return encoder.finish().map(drop);
        }
        market::write(&mut BufWriter::new(file), x)
    };
    match replace(path, write) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.with_context(|| format!("cannot write {}", path.display())),
    }
}

fn replace(path: &Path, write: impl Fn(&File) -> io::Result<()>) -> io::Result<()> {
    let old = fs::metadata(path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        // A pipe or a device.
        return write(&File::create(path)?);
    }
    // A link stays a link.
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.into());
    let new = tempfile::Builder::new().make_in(folder(&path), |path| File::create_new(path))?;
    if let Some(old) = old {
        new.as_file().set_permissions(old.permissions())?;
    }
    write(new.as_file())?;
    new.as_file().sync_all()?;
    new.persist(path)?;
    Ok(())
}

fn folder(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
