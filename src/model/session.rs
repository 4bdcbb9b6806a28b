//! A session as callers see it.

use super::price::UserPrices;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::attribute::{Bindings, ForkOrigin, Origin, Plan, Profile};
use super::config::Config;
use super::hash::Hash;
use super::id::SessionId;
use super::json::Json;
use super::log::LogState;
use super::time::Time;
use super::usage::Totals;

/// A session without its entries. It holds no local state, so every copy of it reads the same.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Session {
    pub session_id: SessionId,
    /// The hash of the log's last record. Two copies with the same head have the same log.
    pub head: Hash,
    pub config: Option<Config>,
    pub cwd: Option<String>,
    /// The title that a person gave.
    pub title: Option<String>,
    /// What to call it in a list: `title`, else the agent's own title, else the first prompt's start.
    pub display_title: Option<String>,
    /// The start of the message that was added last, on any branch.
    pub preview: Option<String>,
    pub persona: Option<String>,
    /// The name of the client that created it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client: Option<String>,
    pub bindings: Bindings,
    pub plans: Vec<Plan>,
    pub tags: Vec<String>,
    pub metadata: Option<Json>,
    /// How many messages a person sent, on any branch.
    pub prompt_count: u64,
    /// How many entries the active branch has.
    pub entry_count: u64,
    pub created_at: Time,
    pub updated_at: Time,
    /// What this session used itself.
    pub usage: Totals,
    /// For a fork: what its copied history had used. If the agent had lost the original, that is in `usage` instead.
    pub inherited_usage: Option<Totals>,
    /// For a subagent: the session that started it.
    pub parent_session_id: Option<SessionId>,
    pub forked_from: Option<ForkOrigin>,
    pub origin: Option<Origin>,
    /// It came from a redacted export, so masks stand for its credentials.
    #[serde(default, skip_serializing_if = "super::is_false")]
    pub redacted: bool,
    pub archived: bool,
    /// When it was deleted, if it is in the trash.
    pub trashed_at: Option<Time>,
}

/// Where a session is kept. Lists show the active ones unless they are asked for others.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Shelf {
    Active = 0,
    Archived = 1,
    Trashed = 2,
}

impl Shelf {
    pub const OUTSIDE_TRASH: &[Self] = &[Self::Active, Self::Archived];
}

impl Session {
    pub fn new(session_id: SessionId, log: LogState, profile: Profile, prices: &UserPrices) -> Self {
        let (usage, inherited_usage) = match (log.accounts.usage(prices), log.accounts.inherited_usage(prices)) {
            (own, Some(inherited)) if profile.original_lost => (own.plus(inherited), None),
            apart => apart,
        };
        let created_at = profile.created_at.unwrap_or_default();
        let changed_at = Time::latest(log.updated_at.as_ref(), profile.updated_at.as_ref());
        let updated_at = Time::latest(changed_at.as_ref(), Some(&created_at)).unwrap_or_default();
        Self {
            session_id,
            head: log.head,
            config: log.config,
            cwd: profile.cwd,
            display_title: profile.title.clone().or(profile.auto_title).or(log.first_prompt),
            title: profile.title,
            preview: log.preview,
            persona: profile.persona,
            client: profile.client,
            bindings: profile.bindings,
            plans: profile.plans,
            tags: profile.tags,
            metadata: profile.metadata,
            prompt_count: log.prompt_count,
            entry_count: log.tip.length,
            created_at: created_at.normalized(),
            updated_at: updated_at.normalized(),
            usage,
            inherited_usage,
            parent_session_id: profile.parent,
            forked_from: profile.forked_from,
            origin: profile.origin,
            redacted: profile.redacted,
            archived: profile.archived,
            trashed_at: profile.trashed_at,
        }
    }

    pub fn shelf(&self) -> Shelf {
        match self {
            Self { trashed_at: Some(_), .. } => Shelf::Trashed,
            Self { archived: true, .. } => Shelf::Archived,
            _ => Shelf::Active,
        }
    }
}
