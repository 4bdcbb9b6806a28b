//! A request of the editor's that the proxy answers, with the agent's help or without.

use super::peers::Peers;
use super::proxy::Proxy;
use super::wire::{self, RequestId};
use crate::model::error::Error;
use crate::model::id::SessionId;
use crate::model::json::{Json, with_member};

pub struct Request<'a> {
    pub proxy: &'a Proxy,
    pub peers: &'a Peers,
    pub id: RequestId,
    pub params: Json,
}

impl Request<'_> {
    pub fn session_id(&self) -> Result<SessionId, Error> {
        let id = self.params.node().object().tag("sessionId").into_owned();
        SessionId::try_from(id).map_err(|problem| Error::invalid_param("sessionId", problem))
    }

    pub fn call(&self, method: &str, params: &impl serde::Serialize) -> wire::Outcome {
        self.proxy.call(&self.id, method, params)
    }

    /// Makes the editor's request of the agent, for the session that it knows as `agent_id`.
    pub fn call_for(&self, method: &str, agent_id: &str) -> wire::Outcome {
        self.call(method, &with_member(&self.params.node().object(), "sessionId", &agent_id))
    }

    pub fn answer(&self, outcome: &wire::Outcome) {
        self.proxy.send_to_editor(&wire::response(&self.id, outcome));
    }
}
