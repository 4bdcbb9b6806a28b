//! The frame reader and the message parser.

#![no_main]

use std::io::{self, Read};

use threadkeep::internals::frame::{Frame, FrameReader, Framing};
use threadkeep::internals::json::Json;
use threadkeep::internals::message::{Message, Outcome};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let whole = frames(bytes);
    assert_eq!(
        within_limit(&whole),
        within_limit(&frames(Trickle(bytes))),
        "the frames depend on how the bytes arrive"
    );
    for (_, frame) in whole {
        let requests = match Message::parse(frame) {
            Message::Single(request) => vec![request],
            Message::Batch(requests) => requests,
        };
        for request in requests {
            match request.call {
                Ok(call) => drop(call.param("sessionId")),
                Err(error) => {
                    let id = request.id.expect("a refusal is always answered");
                    let reply = Json::parse(&Outcome::from(error).into_response(&id)).expect("a reply is JSON");
                    assert_eq!(reply.node().object().get("id").text(), id.text());
                }
            }
        }
    }
});

fn frames(input: impl Read) -> Vec<(Framing, Frame)> {
    let mut reader = FrameReader::new(input);
    std::iter::from_fn(|| reader.next_frame().unwrap()).collect()
}

/// An oversized frame is refused with whatever has arrived of it, so those are left out.
fn within_limit(frames: &[(Framing, Frame)]) -> Vec<&(Framing, Frame)> {
    frames.iter().filter(|(_, frame)| !matches!(frame, Frame::TooLarge(_))).collect()
}

/// A pipe that gives a few bytes at a time.
struct Trickle<'a>(&'a [u8]);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.by_ref().take(7).read(buffer)
    }
}
