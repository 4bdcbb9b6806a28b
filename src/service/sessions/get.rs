//! `session/get`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::session::Session;
use crate::service::Service;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SessionParams {
    pub session_id: SessionId,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct SessionResult {
    pub session: Session,
}

impl Service {
    pub fn get(&self, params: SessionParams) -> Result<SessionResult> {
        self.store().read(|reader| Ok(SessionResult { session: reader.describe(reader.session(&params.session_id)?)? }))
    }
}
