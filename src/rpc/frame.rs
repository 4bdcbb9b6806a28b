//! Cuts a byte stream into messages. A client may use LSP's `Content-Length` headers, or send one message a line.

use std::io::{self, BufRead, BufReader, Read};

use crate::model::limits::MESSAGE_BYTES;

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";
const LENGTH_HEADER: &[u8] = b"content-length:";
const MAX_HEADER_BYTES: u64 = 4 << 10;
const MAX_HEADERS: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Framing {
    Headers,
    Lines,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Frame {
    Message(Vec<u8>),
    /// The message exceeds the limit. This is as much of its start as has arrived.
    TooLarge(Vec<u8>),
    Malformed(&'static str),
}

impl Framing {
    /// Adds the header or the line end. It reuses the buffer, since a message may be large.
    pub fn frame(self, mut message: String) -> String {
        match self {
            Self::Headers => message.insert_str(0, &format!("Content-Length: {}\r\n\r\n", message.len())),
            Self::Lines => {
                message.reserve_exact(1);
                message.push('\n');
            }
        }
        message
    }
}

/// What a bad frame has left in the input. The reader deals with it before it reads the next frame.
enum Leftover {
    Nothing,
    /// The body of an oversized message, which has been refused and is to be skipped.
    Bytes(u64),
    /// The same, but none of the body had arrived, so the refusal had no id. We refuse it again once we see its id.
    UnseenBytes(u64),
    /// The rest of an oversized line.
    RestOfLine,
    /// A header that was found at the end of a bad frame.
    Header(Vec<u8>),
}

pub struct FrameReader<R> {
    input: BufReader<R>,
    leftover: Leftover,
}

impl<R: Read> FrameReader<R> {
    pub fn new(input: R) -> Self {
        Self { input: BufReader::with_capacity(64 << 10, input), leftover: Leftover::Nothing }
    }

    /// The next frame, or `None` at the end of the input.
    pub fn next_frame(&mut self) -> io::Result<Option<(Framing, Frame)>> {
        match std::mem::replace(&mut self.leftover, Leftover::Nothing) {
            Leftover::Nothing => {}
            Leftover::Bytes(count) => drop(io::copy(&mut self.input.by_ref().take(count), &mut io::sink())?),
            Leftover::UnseenBytes(count) => {
                self.leftover = Leftover::Bytes(count);
                let start = self.input.fill_buf()?;
                return match memchr::memmem::find(start, b"\"id\"") {
                    Some(_) => Ok(Some((Framing::Headers, Frame::TooLarge(start.to_vec())))),
                    None => self.next_frame(),
                };
            }
            Leftover::RestOfLine => drop(self.input.skip_until(b'\n')?),
            Leftover::Header(line) => return self.read_frame_with_headers(line),
        }
        loop {
            let mut line = self.read_line(MESSAGE_BYTES as u64 + 2)?;
            if line.starts_with(BYTE_ORDER_MARK) {
                line.drain(..BYTE_ORDER_MARK.len());
            } else if line.is_empty() {
                return Ok(None);
            }
            let text = line.trim_ascii();
            if text.get(..8).is_some_and(|start| start.eq_ignore_ascii_case(b"content-")) {
                return self.read_frame_with_headers(line);
            }
            let is_cut = line.len() > MESSAGE_BYTES && !line.ends_with(b"\n");
            if is_cut || text.len() > MESSAGE_BYTES {
                self.leftover = if is_cut { Leftover::RestOfLine } else { Leftover::Nothing };
                return Ok(Some((Framing::Lines, Frame::TooLarge(line))));
            }
            if let Some(start) = header_at_end(text) {
                self.leftover = Leftover::Header(text[start..].to_vec());
                return Ok(Some((Framing::Headers, Frame::Malformed("there is text between two frames"))));
            }
            if !text.is_empty() {
                return Ok(Some((Framing::Lines, Frame::Message(line))));
            }
        }
    }

    fn read_frame_with_headers(&mut self, mut header: Vec<u8>) -> io::Result<Option<(Framing, Frame)>> {
        let mut length = None;
        for _ in 0..MAX_HEADERS {
            if header.trim_ascii().is_empty() {
                break;
            }
            length = length.or(content_length(header.trim_ascii()));
            header = self.read_line(MAX_HEADER_BYTES)?;
        }
        let have_headers_ended = header.trim_ascii().is_empty();
        let length = if have_headers_ended { length } else { None };
        let frame = match length {
            None => Frame::Malformed("the frame has no valid Content-Length header"),
            Some(length) if length > MESSAGE_BYTES as u64 => {
                let has_arrived = !self.input.buffer().is_empty();
                self.leftover = if has_arrived { Leftover::Bytes(length) } else { Leftover::UnseenBytes(length) };
                Frame::TooLarge(self.input.buffer().to_vec())
            }
            Some(length) => {
                // The buffer grows with what arrives, not with what the header claims.
                let mut body = Vec::with_capacity(length.min(1 << 20) as usize);
                self.input.by_ref().take(length).read_to_end(&mut body)?;
                if (body.len() as u64) < length {
                    Frame::Malformed("the input ended within a frame")
                } else {
                    Frame::Message(body)
                }
            }
        };
        Ok(Some((Framing::Headers, frame)))
    }

    fn read_line(&mut self, limit: u64) -> io::Result<Vec<u8>> {
        let mut line = Vec::new();
        self.input.by_ref().take(limit).read_until(b'\n', &mut line)?;
        Ok(line)
    }
}

fn content_length(header: &[u8]) -> Option<u64> {
    let (name, value) = header.split_at_checked(LENGTH_HEADER.len())?;
    if !name.eq_ignore_ascii_case(LENGTH_HEADER) {
        return None;
    }
    str::from_utf8(value).ok()?.trim().parse().ok()
}

/// Finds where a `Content-Length` header starts at the end of `line`.
///
/// If a client gives too short a length, the rest of that body runs into the next header. No JSON line ends like that.
fn header_at_end(line: &[u8]) -> Option<usize> {
    if !line.last().is_some_and(u8::is_ascii_digit) {
        return None;
    }
    (line.len().saturating_sub(48)..line.len()).find(|&start| content_length(&line[start..]).is_some())
}
