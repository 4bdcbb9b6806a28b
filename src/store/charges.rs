//! Every request of every session, for totals by time, model, agent and project.

use rusqlite::{Row, params};

use super::listing::Conditions;
use super::shares::NO_END;
use super::{Filter, Log, Reader, Writer, sql};
use crate::model::accounts::{Accounts, Booking, Charge, Cost};
use crate::model::error::Result;
use crate::model::ledger::{Ledger, RequestKeys};
use crate::model::time::Time;
use crate::model::usage::Tokens;

const REQUESTS: &str = "SELECT at, reply, likeness, agent, model, cost, is_estimated,
        input, output, reasoning, cache_read, cache_write, cache_write_1h
    FROM charges u WHERE log = ?1 AND seq > ?3 AND seq <= min(?2, ?4)";

/// Keeps a request from counting twice, if the ACP proxy has recorded it and the agent's files have been imported too.
/// The proxy notes a link when it commits the first turn, which may be a moment after that turn's usage.
const NOT_IMPORTED_TOO: &str =
    " AND NOT EXISTS (SELECT 1 FROM catalog c, links link JOIN catalog imported ON imported.id = link.session_id
    WHERE c.log = ?5 AND link.kind = 'read' AND imported.id <> c.id AND EXISTS (SELECT 1 FROM charges WHERE log = imported.log)
        AND link.native_id = (SELECT native_id FROM links WHERE session_id = c.id AND kind = 'acp'
            AND acp_since < u.at + 1000 ORDER BY acp_since DESC LIMIT 1))";

/// A session, as far as totals need it.
pub struct ChargedSession {
    pub agent: Option<String>,
    pub folder: Option<String>,
    log: i64,
    meets_filter: bool,
    has_acp_link: bool,
    inherited_until: u64,
    /// It is a subagent, and its parent's agent reports one total cost for both.
    is_paid_by_parent: bool,
}

/// A request that counts for its session.
pub struct CountedRequest {
    pub at: Time,
    pub charge: Charge,
}

impl Reader<'_> {
    /// Calls `visit` with each request that counts for a session which meets `filter`. No request comes twice.
    pub fn each_request(
        &self,
        filter: &Filter<'_>,
        mut visit: impl FnMut(&ChargedSession, CountedRequest),
    ) -> Result<()> {
        let (charged_sessions, mut ledger) = (self.charged_sessions(filter)?, Ledger::default());
        // What a session made itself comes first, so that an inherited request counts only if its original is gone.
        for is_inherited in [false, true] {
            for (index, session) in charged_sessions.iter().enumerate() {
                let (after, until) =
                    if is_inherited { (0, session.inherited_until) } else { (session.inherited_until, NO_END) };
                let (sql, values) = if session.has_acp_link {
                    ([REQUESTS, NOT_IMPORTED_TOO].concat(), params![after, until, session.log])
                } else {
                    (REQUESTS.to_owned(), params![after, until])
                };
                self.rows_in_spans(session.log, &sql, values, |row| {
                    let keys = RequestKeys { reply: row.get(1)?, likeness: row.get(2)? };
                    let counts = if is_inherited {
                        ledger.counts_inherited(index, keys)
                    } else {
                        ledger.counts_own(index, keys)
                    };
                    if counts && session.meets_filter {
                        visit(session, decode(row, session)?);
                    }
                    Ok(())
                })?;
            }
        }
        Ok(())
    }

    /// All sessions with requests. Those that are likelier to be an original come first.
    fn charged_sessions(&self, filter: &Filter<'_>) -> Result<Vec<ChargedSession>> {
        let conditions = Conditions::of(filter);
        let sql = format!(
            "SELECT c.agent, c.project_path, c.log, ({}) IS TRUE,
                    EXISTS (SELECT 1 FROM links WHERE session_id = c.id AND kind = 'acp'),
                    coalesce(l.state ->> '$.accounts.inherited_until', 0), p.agent,
                    coalesce((SELECT state -> 'accounts' FROM logs WHERE key = p.log), '{{}}')
             FROM catalog c CROSS JOIN logs l ON l.key = c.log LEFT JOIN catalog p ON p.id = c.listed_under
             WHERE EXISTS (SELECT 1 FROM charges WHERE log = c.log) OR EXISTS (SELECT 1 FROM shares WHERE log = c.log)
             ORDER BY c.parent_id IS NOT NULL, c.created_at, c.id",
            conditions.sql
        );
        self.rows(&sql, conditions.params(), |row| {
            let (agent, parents_agent): (Option<String>, Option<String>) = (row.get(0)?, row.get(6)?);
            let parent: Accounts = sql::json(row, 7)?;
            Ok(ChargedSession {
                is_paid_by_parent: parent.has_reports_of(agent.as_deref())
                    || agent == parents_agent && parent.has_reports_of(None),
                agent,
                folder: row.get(1)?,
                log: row.get(2)?,
                meets_filter: row.get(3)?,
                has_acp_link: row.get(4)?,
                inherited_until: row.get(5)?,
            })
        })
    }
}

fn decode(row: &Row<'_>, session: &ChargedSession) -> Result<CountedRequest> {
    let count = |column| row.get::<_, f64>(column).map(|count| count as u64);
    let tokens = Tokens {
        input_tokens: count(7)?,
        output_tokens: count(8)?,
        reasoning_tokens: count(9)?,
        cache_read_tokens: count(10)?,
        cache_write_tokens: count(11)?,
        cache_write_1h_tokens: count(12)?,
    };
    let cost = match (row.get(5)?, row.get(6)?) {
        _ if session.is_paid_by_parent => Cost::Reported(0.0),
        (Some(usd), true) => Cost::Estimated(usd),
        (Some(usd), false) => Cost::Reported(usd),
        (None, _) => Cost::Unknown,
    };
    let charge = Charge { agent: row.get(3)?, model: row.get(4)?, tokens, cost };
    Ok(CountedRequest { at: Time::from_millis(row.get(0)?).unwrap_or_default(), charge })
}

impl Writer<'_> {
    /// Updates the charges for the record that was just added to `log`.
    pub(super) fn book(&self, log: &Log, booking: Booking) -> Result<()> {
        match booking {
            Booking::Request { at, reply_id, charge } => {
                self.add_request(log, at.as_ref(), RequestKeys::of(reply_id.as_deref(), at.as_ref(), &charge), charge)
            }
            Booking::Settlement { agent, after, usd } => self.spread_reported_cost(log, agent, after, usd),
        }
    }

    fn add_request(&self, log: &Log, at: Option<&Time>, keys: RequestKeys, charge: Charge) -> Result<()> {
        let Charge { agent, model, tokens, cost } = charge;
        self.execute(
            "INSERT INTO charges VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                log.key,
                log.state.records,
                at.or(log.state.updated_at.as_ref()).map_or(0, Time::millis),
                keys.reply,
                keys.likeness,
                agent,
                model.filter(|model| !model.is_empty()),
                (cost != Cost::Unknown).then_some(cost.amount()),
                matches!(cost, Cost::Estimated(_)),
                tokens.input_tokens as f64,
                tokens.output_tokens as f64,
                tokens.reasoning_tokens as f64,
                tokens.cache_read_tokens as f64,
                tokens.cache_write_tokens as f64,
                tokens.cache_write_1h_tokens as f64,
            ],
        )?;
        Ok(())
    }

    /// Spreads `usd` over `agent`'s requests after the record `after`, by their tokens.
    fn spread_reported_cost(&self, log: &Log, agent: Option<String>, after: u64, usd: f64) -> Result<()> {
        const TOKENS: &str = "(input + output + cache_read + cache_write)";
        const UNSETTLED: &str = "log = ?1 AND seq > ?2 AND agent IS ?3";
        let sql =
            "SELECT seq FROM charges WHERE log = ?1 AND seq <= ?2 AND seq > ?3 AND agent IS ?4 ORDER BY seq LIMIT 1";
        if let Some(&first) = self.rows_in_spans(log.key, sql, &[&after, &agent], sql::first_column)?.first() {
            self.unshare(log.key, first)?;
        }
        let sql = format!("SELECT total({TOKENS}) FROM charges WHERE {UNSETTLED}");
        let tokens: f64 = self.value(&sql, params![log.key, after, agent])?.unwrap_or_default();
        self.execute(
            &format!("UPDATE charges SET cost = ?4 * {TOKENS}, is_estimated = 0 WHERE {UNSETTLED}"),
            params![log.key, after, agent, if tokens > 0.0 { usd / tokens } else { 0.0 }],
        )?;
        if tokens > 0.0 {
            return Ok(());
        }
        let model = log.state.config.as_ref().and_then(|config| config.model());
        let charge = Charge { agent, model, tokens: Tokens::default(), cost: Cost::Reported(usd) };
        self.add_request(log, None, RequestKeys { reply: None, likeness: None }, charge)
    }
}
