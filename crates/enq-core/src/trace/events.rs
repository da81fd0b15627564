//! The trace's file, in the JSON array form of the Trace Event Format. Viewers accept one that has
//! no end.

use std::cell::Cell;
use std::ffi::OsString;
use std::fmt::{self, Display, Formatter};
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use enq_backend::RawStream;

use super::{Span, Submission};
use crate::sync::Mutex;
use crate::{BoxError, Device, DeviceId, Error, Path, Result};

/// The process id under which the host's threads are shown. Each device gets a higher one.
const HOST: usize = 1;
/// The first id of a row. It is above every process id, because Perfetto takes a row with its
/// process's id for the main thread.
const FIRST_NUMBER: u64 = 1000;
/// The shortest duration of a slice, so that an arrow can end inside it.
const INSTANT: Duration = Duration::from_nanos(4);

/// A command: the id of its timeline, and its number there.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Id(pub(crate) u64, pub(crate) u64);

/// A row in the trace viewer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Row {
    process: usize,
    thread: u64,
}

/// The row of a stream.
#[derive(Clone, Copy)]
pub(super) struct Track {
    row: Row,
    queue: u64,
    stream: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Slice {
    row: Row,
    start: Duration,
    length: Duration,
}

pub(super) struct File {
    path: PathBuf,
    /// `None` once the file has been closed, or a write has failed.
    out: Mutex<Option<BufWriter<std::fs::File>>>,
    devices: Mutex<Vec<DeviceId>>,
    /// The next id for a thread's row, a stream's row or an arrow.
    numbers: AtomicU64,
}

impl Slice {
    pub(super) fn end(&self) -> Duration {
        self.start + self.length
    }
}

impl File {
    pub(super) fn create(path: OsString) -> Result<Self> {
        let with_id = |path: &str| path.replace("%p", &std::process::id().to_string());
        let path = path.to_str().map(with_id).map_or_else(|| path.into(), PathBuf::from);
        let file = crate::descriptor::open(&path).unwrap_or_else(|| std::fs::File::create(&path));
        let begun = file.and_then(|mut file| {
            write!(file, "[{}", Name("process", Row { process: HOST, thread: 0 }, &"host"))?;
            Ok(BufWriter::new(file))
        });
        let out = begun.map_err(|error| {
            let path = path.display();
            BoxError::from(format!(
                "the trace {path} cannot be written: {error}. Set ENQ_TRACE to another file, or unset it"
            ))
        })?;
        let (out, numbers) = (Mutex::new(Some(out)), AtomicU64::new(FIRST_NUMBER));
        Ok(Self { path, out, devices: Mutex::default(), numbers })
    }

    pub(super) fn add_stream(
        &self,
        device: &Device,
        queue: u64,
        timeline: u64,
        raw: RawStream,
    ) -> Track {
        let mut devices = self.devices.lock();
        let known = devices.iter().position(|id| *id == device.id());
        let process = HOST + 1 + known.unwrap_or(devices.len());
        devices.extend(known.is_none().then(|| device.id()));
        drop(devices);

        let row = Row { process, thread: self.number() };
        if known.is_none() {
            self.write(Name("process", row, device));
        }
        let part = if timeline == queue { String::new() } else { format!(", stream {timeline}") };
        self.write(Name("thread", row, &format_args!("queue {queue}{part}")));
        Track { row, queue, stream: raw.0.addr() }
    }

    pub(super) fn submission(&self, track: &Track, command: &Submission) {
        let (row, name, time) = (self.this_thread(), command.label.title(), Time(command.time));
        self.write(format_args!(
            r#"{{"ph":"i","cat":"submit","name":{},{row},"ts":{time},"args":{{{track},{command}}}}}"#,
            Text(&name),
        ));
    }

    /// Notes that this thread begins to issue the commands up to `id`. The event is written at
    /// once, because the issue may hang.
    pub(super) fn begin_issue(&self, track: &Track, name: &str, id: Id, start: Duration) -> Slice {
        let (row, name, time) = (self.this_thread(), Text(&name), Time(start));
        self.write(format_args!(
            r#"{{"ph":"B","cat":"issue","name":{name},{row},"ts":{time},"args":{{{track},"id":"{id}"}}}}"#
        ));
        Slice { row, start, length: INSTANT }
    }

    pub(super) fn end_issue(&self, error: Option<&Error>, end: Duration) {
        let (row, time) = (self.this_thread(), Time(end));
        let mut args = String::new();
        // It may be the program's own error, whose `Display` may panic.
        crate::worker::catch_panic(|| {
            args.extend(error.map(|error| format!(r#""error":{}"#, Text(error))))
        });
        self.write(format_args!(r#"{{"ph":"E",{row},"ts":{time},"args":{{{args}}}}}"#));
    }

    pub(super) fn span(&self, span: &Span, start: Duration, length: Duration) -> Slice {
        let Span { track, name, path, commands, host } = span;
        let (row, length) = (track.row, length.max(INSTANT));
        let commands = match (path, commands.as_slice()) {
            (Path::Native | Path::HostTask, [command]) => command.to_string(),
            _ => {
                let each = |command: &Submission| {
                    format!(r#"{{"name":{},{command}}}"#, Text(&command.label.title()))
                };
                let list: Vec<_> = commands.iter().map(each).collect();
                format!(r#""commands":[{}]"#, list.join(","))
            }
        };
        self.write(format_args!(
            r#"{{"ph":"X","cat":"device","name":{},{row},"ts":{},"dur":{},"args":{{{track},"path":"{path}","issued":{},{commands}}}}}"#,
            Text(name),
            Time(start),
            Time(length),
            Time(host.start),
        ));
        Slice { row, start, length }
    }

    pub(super) fn arrow(&self, kind: &str, from: &Slice, to: &Slice) {
        let id = self.number();
        // Viewers sort events by time, and an arrow's head must come after its tail.
        let (tail, head) = (from.start + INSTANT / 4, to.start + INSTANT / 2);
        for (phase, row, time) in [('s', from.row, Time(tail)), ('f', to.row, Time(head))] {
            self.write(format_args!(
                r#"{{"ph":"{phase}","bp":"e","cat":"{kind}","name":"{kind}","id":{id},{row},"ts":{time}}}"#
            ));
        }
    }

    pub(super) fn flush(&self) {
        self.with_out(Write::flush);
    }

    pub(super) fn close(&self) {
        let out = self.out.lock().take();
        if let Some(Err(error)) = out.map(|mut out| out.write_all(b"]\n").and(out.flush())) {
            self.complain(&error);
        }
    }

    fn this_thread(&self) -> Row {
        thread_local!(static NUMBER: Cell<u64> = const { Cell::new(0) });
        if NUMBER.get() == 0 {
            NUMBER.set(self.number());
            let (row, thread) = (self.this_thread(), std::thread::current());
            self.write(Name("thread", row, &thread.name().unwrap_or("thread")));
        }
        Row { process: HOST, thread: NUMBER.get() }
    }

    fn number(&self) -> u64 {
        self.numbers.fetch_add(1, Ordering::Relaxed)
    }

    /// Writes `event` with one call, so that the file never ends inside an event.
    fn write(&self, event: impl Display) {
        let text = format!(",\n{event}");
        self.with_out(|out| out.write_all(text.as_bytes()));
    }

    fn with_out(&self, step: impl FnOnce(&mut BufWriter<std::fs::File>) -> io::Result<()>) {
        let mut out = self.out.lock();
        if let Some(Err(error)) = out.as_mut().map(step) {
            *out = None;
            self.complain(&error);
        }
    }

    /// Prints an error of the file. No command is to blame, so none fails.
    fn complain(&self, error: &io::Error) {
        let path = self.path.display();
        let _ = writeln!(io::stderr(), "enq: the trace {path} ends early: {error}");
    }
}

/// A JSON string.
struct Text<'a>(&'a dyn Display);

/// A time, which prints in microseconds.
struct Time(Duration);

/// The event that names a row, or its process.
struct Name<'a>(&'static str, Row, &'a dyn Display);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", json_escape::escape_str(&self.0.to_string()))
    }
}

impl Display for Time {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:03}", self.0.as_micros(), self.0.subsec_nanos() % 1000)
    }
}

impl Display for Name<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self(of, row, name) = *self;
        write!(f, r#"{{"ph":"M","name":"{of}_name",{row},"args":{{"name":{}}}}}"#, Text(name))
    }
}

impl Display for Id {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

impl Display for Row {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, r#""pid":{},"tid":{}"#, self.process, self.thread)
    }
}

impl Display for Track {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, r#""queue":{},"stream":"{:#x}""#, self.queue, self.stream)
    }
}

impl Display for Submission {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (id, label, time) = (self.id, Text(&self.label), Time(self.time));
        write!(f, r#""id":"{id}","command":{label},"submitted":{time}"#)?;
        let Some(outcome) = &self.outcome else { return Ok(()) };
        write!(f, r#","plan":{}"#, Text(outcome))?;
        outcome
            .not_fused
            .iter()
            .try_for_each(|(_, cause)| write!(f, r#","not fused":{}"#, Text(cause)))
    }
}
