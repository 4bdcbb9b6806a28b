//! Usage by time and model, for totals.

use rusqlite::params;

use super::listing::Conditions;
use super::{Filter, Log, Reader, Writer};
use crate::model::error::Result;
use crate::model::log::Charge;
use crate::model::time::Time;
use crate::model::usage::{Tokens, Totals};

/// Every time zone's days start on a quarter of an hour.
const BUCKET_MILLIS: i64 = 15 * 60 * 1000;

/// Leaves out what the ACP proxy recorded of an agent's session whose own files have been imported with their usage.
const NOT_IMPORTED_TOO: &str = " AND NOT EXISTS (SELECT 1 FROM links own JOIN catalog twin ON twin.id = own.session_id
    WHERE own.kind = 'read' AND twin.id <> c.id AND EXISTS (SELECT 1 FROM charges WHERE log = twin.log)
        AND own.native_id = (SELECT native_id FROM links WHERE session_id = c.id AND kind = 'acp'
            AND acp_since < u.at + 15 * 60 * 1000 ORDER BY acp_since DESC LIMIT 1))";

/// What one session used with one model in a quarter of an hour.
pub struct UsageRow {
    pub at: Time,
    pub model: Option<String>,
    pub agent: Option<String>,
    pub project_key: Option<String>,
    pub folder: Option<String>,
    pub totals: Totals,
}

impl Reader<'_> {
    /// A subagent's cost is left out where its parent's agent reports one total for both.
    pub fn usage_rows(
        &self,
        filter: &Filter<'_>,
        since: Option<&Time>,
        before: Option<&Time>,
    ) -> Result<Vec<UsageRow>> {
        let mut conditions = Conditions::of(filter);
        conditions.and("u.at >= ?", since.map(|since| bucket(Some(since))));
        conditions.and("u.at < ?", before.map(Time::millis));
        conditions.sql += NOT_IMPORTED_TOO;
        let sql = format!(
            "SELECT u.at, nullif(u.model, ''), c.agent, c.project_key, c.project_path,
                    u.input, u.output, u.cache_read, u.cache_write, u.cost, u.estimated, u.incomplete,
                    EXISTS (SELECT 1 FROM catalog p JOIN logs l ON l.key = p.log
                            WHERE p.id = c.listed_under AND l.state ->> 'cost_reports' > 0),
                    u.reasoning
             FROM catalog c CROSS JOIN charges u ON u.log = c.log WHERE {}",
            conditions.sql
        );
        self.rows(&sql, conditions.params(), |row| {
            let count = |column| row.get::<_, f64>(column).map(|count| count as u64);
            let tokens = Tokens {
                input_tokens: count(5)?,
                output_tokens: count(6)?,
                reasoning_tokens: count(13)?,
                cache_read_tokens: count(7)?,
                cache_write_tokens: count(8)?,
            };
            let totals = match row.get(12)? {
                true => Totals { tokens, ..Totals::default() },
                false => Totals {
                    tokens,
                    cost_usd: row.get(9)?,
                    cost_estimated: row.get(10)?,
                    cost_incomplete: row.get(11)?,
                },
            };
            let at = Time::from_millis(row.get(0)?).unwrap_or_default();
            Ok(UsageRow {
                at,
                model: row.get(1)?,
                agent: row.get(2)?,
                project_key: row.get(3)?,
                folder: row.get(4)?,
                totals,
            })
        })
    }
}

impl Writer<'_> {
    /// Books what the record that `log` has just taken in cost.
    pub(super) fn book(&self, log: &Log, charge: Charge) -> Result<()> {
        match charge {
            Charge::Request { at, model, totals } => {
                self.add_charge(log, log.state.cost_reports, at.as_ref(), model, totals)
            }
            Charge::Inherited => self.execute("DELETE FROM charges WHERE log = ?", [log.key]).map(drop),
            Charge::Reported => self.settle(log),
        }
    }

    fn add_charge(
        &self,
        log: &Log,
        period: u64,
        at: Option<&Time>,
        model: Option<String>,
        totals: Totals,
    ) -> Result<()> {
        let Tokens { input_tokens, output_tokens, reasoning_tokens, cache_read_tokens, cache_write_tokens } =
            totals.tokens;
        let [input, output, read, write] =
            [input_tokens, output_tokens, cache_read_tokens, cache_write_tokens].map(|n| n as f64);
        self.execute(
            "INSERT INTO charges VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)
             ON CONFLICT DO UPDATE SET input = input + ?5, output = output + ?6, cache_read = cache_read + ?7,
                 cache_write = cache_write + ?8, cost = cost + ?9, estimated = estimated OR ?10, incomplete = incomplete OR ?11,
                 reasoning = reasoning + ?12",
            params![
                log.key, period, bucket(at.or(log.state.updated_at.as_ref())), model.unwrap_or_default(), input, output, read, write,
                totals.known_cost(), totals.cost_estimated, totals.cost_incomplete, reasoning_tokens as f64,
            ],
        )?;
        Ok(())
    }

    /// Spreads what a reported total adds over the requests since the last report, by their tokens.
    fn settle(&self, log: &Log) -> Result<()> {
        let period = log.state.cost_reports - 1;
        let sql = "SELECT total(cost) FILTER (WHERE period < ?2),
                          total(input + output + cache_read + cache_write) FILTER (WHERE period = ?2) FROM charges WHERE log = ?1";
        let sums = self.row(sql, params![log.key, period], |row| Ok(<(f64, f64)>::try_from(row)?))?;
        let (settled, tokens) = sums.unwrap_or_default();
        let added = log.state.usage.known_cost() - settled;
        self.execute(
            "UPDATE charges SET cost = ?3 * (input + output + cache_read + cache_write), estimated = 0, incomplete = 0
             WHERE log = ?1 AND period = ?2",
            params![log.key, period, if tokens > 0.0 { added / tokens } else { 0.0 }],
        )?;
        if tokens > 0.0 {
            return Ok(());
        }
        let model = log.state.config.as_ref().and_then(|config| config.model());
        self.add_charge(log, period, None, model, Totals { cost_usd: Some(added), ..Totals::default() })
    }
}

fn bucket(at: Option<&Time>) -> i64 {
    at.map_or(0, |at| at.millis().div_euclid(BUCKET_MILLIS) * BUCKET_MILLIS)
}
