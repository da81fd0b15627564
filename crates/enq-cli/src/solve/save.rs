//! `--out`: a regular file is replaced only by a complete solution. A pipe, a device, and a file that
//! is open already, such as `/dev/stdout`, are written to as they are.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use enq::descriptor;
use flate2::{Compression, write::GzEncoder};

use enq_programs::dense::{Dense, Value};
use enq_programs::market;

/// Refuses, before the work is done, a `path` that plainly cannot be written.
pub(super) fn check(path: &Path) -> Result<()> {
    let name = path.display();
    if let Some(file) = open_already(path) {
        return file.map(drop).with_context(|| format!("cannot write {name}"));
    }
    ensure!(!path.is_dir(), "cannot write {name}: it is a folder");
    ensure!(folder(&target(path)).is_dir(), "cannot write {name}: its folder does not exist");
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
    if let Some(file) = open_already(path) {
        return write(&file?);
    }
    let old = match fs::metadata(path) {
        Ok(old) if !old.is_file() => return write(&File::options().write(true).open(path)?),
        Ok(old) => Some(old),
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    let path = target(path);
    let new = tempfile::Builder::new().make_in(folder(&path), |path| File::create_new(path))?;
    if let Some(old) = old {
        new.as_file().set_permissions(old.permissions())?;
    }
    write(new.as_file())?;
    new.as_file().sync_all()?;
    new.persist(path)?;
    Ok(())
}

/// The file that `path` stands for, if the program was given it open.
fn open_already(path: &Path) -> Option<io::Result<File>> {
    descriptor::open(path).or_else(|| standard_stream(path).map(Ok))
}

/// Standard output or standard error, if it is the file `path`. Replacing that file would lose what
/// the stream has written and will write.
#[cfg(unix)]
fn standard_stream(path: &Path) -> Option<File> {
    use std::os::fd::AsFd;
    use std::os::unix::fs::MetadataExt;

    let identity = |file: fs::Metadata| (file.dev(), file.ino());
    let named = fs::metadata(path).map(identity).ok()?;
    let streams =
        [io::stdout().as_fd().try_clone_to_owned(), io::stderr().as_fd().try_clone_to_owned()];
    let mut files = streams.into_iter().flatten().map(File::from);
    files.find(|file| file.metadata().map(identity).ok() == Some(named))
}

#[cfg(not(unix))]
fn standard_stream(_: &Path) -> Option<File> {
    None
}

/// Where the file goes: a link stays a link, even one to a file that does not exist yet.
fn target(path: &Path) -> PathBuf {
    descriptor::through_links(path).last().unwrap_or_else(|| path.into())
}

fn folder(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
