//! Gives a session in an agent's files its id, and joins it with the code that reads it.

use std::sync::Arc;

use super::Transcript;
use crate::formats::Format;
use crate::formats::incoming::{Incoming, Sink, Source};
use crate::model::attribute::{Origin, key};
use crate::model::error::Result;
use crate::model::id::SessionId;

/// Names a session in an agent's files.
pub struct NativeSession {
    pub format: Format,
    pub id: SessionId,
    pub native_id: String,
    pub parent: Option<SessionId>,
}

impl NativeSession {
    pub fn new(format: Format, native_id: &str) -> Self {
        let id = SessionId::imported(&format.to_string(), native_id, "");
        Self { format, id, native_id: native_id.to_owned(), parent: None }
    }

    /// As a subagent of the session that has the native id `parent`, if there is one.
    pub fn under(self, parent: Option<&str>) -> Self {
        Self { parent: parent.map(|parent| Self::new(self.format, parent).id), ..self }
    }

    /// The session that `read` yields. `sources` starts with its main file.
    pub fn read_by(
        self,
        sources: Vec<Source>,
        read: impl Fn(&mut Transcript<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Incoming {
        let Self { format, id, native_id, parent } = self;
        let path = sources.first().map(|main| main.input.path.clone()).unwrap_or_default();
        let origin = Origin { format: format.to_string(), native_id: native_id.clone() };
        let (main_path, own_parent) = (path.clone(), parent.clone());
        let read = Arc::new(move |sink: Sink<'_>| {
            let mut transcript = Transcript::new(sink, main_path.clone());
            transcript.set(key::ORIGIN, &origin);
            transcript.set(key::PARENT, &own_parent);
            read(&mut transcript)?;
            transcript.refuse_if_unread().map_err(|error| error.in_file(&main_path, None))?;
            Ok(transcript.finish())
        });
        Incoming { id, native_id, parent, path, sources, read }
    }
}
