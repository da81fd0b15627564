//! Splits a file into numbered lines, within limits that bound what a gzip file can expand to.

use std::io::{BufRead, BufReader, ErrorKind, Read};

use anyhow::{Context, Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

/// The longest line, in bytes.
const MAX_LINE: usize = 1 << 20;
/// The reader's budget of bytes for comments and padding. Each line that it reads uses some of it.
const FREE_TEXT: u64 = 4 << 20;
/// The bytes that each line of data adds back to the budget. The budget never exceeds
/// [`FREE_TEXT`], so padding is refused as quickly after a long file as after a short one.
const TEXT_PER_ENTRY: u64 = 256;
/// A line uses at least this much of the budget, because a shorter one takes about as long to read.
const SHORTEST_LINE: u64 = 32;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

pub(super) struct Lines {
    name: String,
    text: BufReader<Box<dyn Read>>,
    bytes: Vec<u8>,
    line: String,
    number: u64,
    after_carriage_return: bool,
    text_left: u64,
}

impl Lines {
    pub(super) fn new(name: String, mut file: impl Read + 'static) -> Result<Self> {
        let mut start = Vec::new();
        (file.by_ref().take(2).read_to_end(&mut start))
            .with_context(|| format!("cannot read {name}"))?;
        let is_gzip = start == GZIP_MAGIC;
        let mut bytes: Box<dyn Read> = Box::new(std::io::Cursor::new(start).chain(file));
        if is_gzip {
            bytes = Box::new(MultiGzDecoder::new(bytes));
        }
        let text = DecodeReaderBytesBuilder::new().build(bytes);
        Ok(Self {
            name,
            text: BufReader::with_capacity(1 << 16, Box::new(text)),
            bytes: Vec::new(),
            line: String::new(),
            number: 0,
            after_carriage_return: false,
            text_left: FREE_TEXT,
        })
    }

    /// `file:line`, for the line that was read last.
    pub(super) fn place(&self) -> String {
        format!("{}: line {}", self.name, self.number.max(1))
    }

    /// The number of the line that was read last.
    pub(super) fn number(&self) -> u64 {
        self.number
    }

    /// Makes [`place`](Self::place) name an earlier line, whose fault has shown only now.
    pub(super) fn blame(&mut self, number: u64) {
        self.number = number;
    }

    /// The next line, whatever it holds.
    pub(super) fn next_line(&mut self) -> Result<Option<&str>> {
        Ok(self.advance()?.then(|| self.line.trim()))
    }

    /// The next line that is neither blank nor a comment.
    pub(super) fn next_data(&mut self) -> Result<Option<&str>> {
        while let Some(line) = self.next_line()? {
            if !line.is_empty() && !line.starts_with('%') {
                self.text_left = FREE_TEXT.min(self.text_left + TEXT_PER_ENTRY);
                return Ok(Some(self.line.trim()));
            }
        }
        Ok(None)
    }

    /// Reads up to the next LF, CRLF or CR. Returns false at the end of the file.
    fn advance(&mut self) -> Result<bool> {
        self.bytes.clear();
        self.number += 1;
        loop {
            let mut chunk = match self.text.fill_buf() {
                Ok(chunk) => chunk,
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                    bail!("the compressed file is truncated")
                }
                Err(error) => return Err(error).context("the file cannot be read"),
            };
            if chunk.is_empty() {
                if self.bytes.is_empty() {
                    self.number -= 1;
                    return Ok(false);
                }
                break;
            }
            if std::mem::take(&mut self.after_carriage_return) && chunk[0] == b'\n' {
                self.text.consume(1);
                continue;
            }
            let end = chunk.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
            if let Some(end) = end {
                self.after_carriage_return = chunk[end] == b'\r';
                chunk = &chunk[..end];
            }
            self.bytes.extend_from_slice(chunk);
            let used = chunk.len() + usize::from(end.is_some());
            self.text.consume(used);
            ensure!(
                self.bytes.len() <= MAX_LINE,
                "the line is longer than the limit of {} MiB",
                MAX_LINE >> 20
            );
            if end.is_some() {
                break;
            }
        }
        let cost = SHORTEST_LINE.max(self.bytes.len() as u64 + 1);
        let Some(left) = self.text_left.checked_sub(cost) else {
            bail!(
                "the text passes the limit of {} MiB and {TEXT_PER_ENTRY} bytes for each entry; \
                 remove comments, blank lines and padding",
                FREE_TEXT >> 20
            );
        };
        self.text_left = left;
        self.line.clear();
        match str::from_utf8(&self.bytes) {
            Ok(line) => self.line.push_str(line),
            Err(_) => self.line.push_str(&String::from_utf8_lossy(&self.bytes)),
        }
        Ok(true)
    }
}
