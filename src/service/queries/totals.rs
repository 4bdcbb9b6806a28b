//! `usage/totals`.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::error::{Error, Result};
use crate::model::time::Time;
use crate::model::usage::Totals;
use crate::service::Service;
use crate::store::Filter;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TotalsParams {
    /// One group for each combination of these that occurs.
    pub group_by: Option<Vec<Dimension>>,
    pub cwd: Option<String>,
    pub agent: Option<String>,
    /// Usage is kept by quarter of an hour, so this and `before` are widened to whole ones.
    pub since: Option<Time>,
    pub before: Option<Time>,
    /// An IANA name such as `Europe/Paris`, for where days begin. The default is UTC.
    pub time_zone: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Dimension {
    Day,
    Cwd,
    Model,
    Agent,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct TotalsResult {
    /// In the order of their keys.
    pub groups: Vec<UsageGroup>,
    pub total: Totals,
}

/// A key is null if it is not grouped by, or not known.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct UsageGroup {
    pub day: Option<String>,
    pub cwd: Option<String>,
    pub model: Option<String>,
    pub agent: Option<String>,
    pub usage: Totals,
}

impl Service {
    pub fn totals(&self, params: TotalsParams) -> Result<TotalsResult> {
        let zone = params.time_zone.as_deref().map_or(Ok(TimeZone::UTC), TimeZone::get);
        let zone = zone.map_err(|_| Error::invalid_param("timeZone", "is not a known IANA time zone"))?;
        let filter = Filter { folder: params.cwd.as_deref(), agent: params.agent.as_deref(), ..Filter::default() };
        let rows = self
            .own_store()?
            .read(|reader| reader.usage_rows(&filter, params.since.as_ref(), params.before.as_ref()))?;

        let dimensions = params.group_by.unwrap_or_default();
        let by = |dimension, key: Option<String>| key.filter(|_| dimensions.contains(&dimension));
        let (mut groups, mut total) = (BTreeMap::new(), Totals::default());
        for row in rows {
            let day = by(Dimension::Day, Some(zone.to_datetime(row.at.instant()).date().to_string()));
            let (model, agent) = (by(Dimension::Model, row.model), by(Dimension::Agent, row.agent));
            let key = (day.clone(), by(Dimension::Cwd, row.project_key), model.clone(), agent.clone());
            let cwd = by(Dimension::Cwd, row.folder);
            let group = groups.entry(key).or_insert(UsageGroup { day, cwd, model, agent, usage: Totals::default() });
            (group.usage, total) = (group.usage.plus(row.totals), total.plus(row.totals));
        }
        Ok(TotalsResult { groups: groups.into_values().filter(|_| !dimensions.is_empty()).collect(), total })
    }
}
