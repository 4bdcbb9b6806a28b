//! Writes the document that both versions import: `info`, and a list of messages.

use serde::Serialize;

use crate::agents::kit::MainFile;
use crate::model::error::{Error, Result};
use crate::model::json::Json;

/// A document is read whole, here and by opencode. This is still many times what a model can be sent.
const MOST_BYTES: usize = 32 << 20;

pub struct DocumentWriter<'a> {
    file: &'a mut MainFile,
    messages: usize,
}

impl<'a> DocumentWriter<'a> {
    pub fn start(file: &'a mut MainFile, info: &impl Serialize) -> Self {
        file.push(&format!(r#"{{"info":{},"messages":["#, Json::of(info)));
        Self { file, messages: 0 }
    }

    pub fn message_count(&self) -> usize {
        self.messages
    }

    pub fn push(&mut self, message: &Json) {
        self.file.push(if self.messages == 0 { "" } else { "," });
        self.file.push(message.text());
        self.messages += 1;
    }

    /// `kept_bytes` of the document were opencode's own.
    pub fn check_size(&self, kept_bytes: usize) -> Result<()> {
        if self.file.size() <= kept_bytes + MOST_BYTES {
            return Ok(());
        }
        Err(Error::too_large(
            "opencode imports a session as one document, and this one would have over 32 MiB; set a lower `maxTokens`",
        ))
    }

    pub fn size(&self) -> usize {
        self.file.size()
    }

    pub fn finish(self) {
        self.file.push("]}\n");
    }
}
