//! `usage/totals`.

use std::collections::{BTreeMap, HashMap};

use jiff::civil::Date;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::error::{Error, Result};
use crate::model::project;
use crate::model::time::Time;
use crate::model::usage::Totals;
use crate::service::Service;
use crate::service::projects::{self, Viewpoint};
use crate::store::{CountedRequest, Filter};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TotalsParams {
    /// One group for each combination of these that occurs.
    pub group_by: Option<Vec<Dimension>>,
    pub cwd: Option<String>,
    /// Only the requests that this agent made, also in sessions that were carried to it.
    pub agent: Option<String>,
    /// This and `before` are widened to whole quarters of an hour.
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
        let dimensions = params.group_by.clone().unwrap_or_default();
        let (total, [groups]) = self.totals_by([&dimensions], &params)?;
        Ok(TotalsResult { groups: if dimensions.is_empty() { Vec::new() } else { groups }, total })
    }

    /// The total, and the groups for each of `groupings`, from one pass over the requests that `scope` selects.
    pub fn totals_by<const N: usize>(
        &self,
        groupings: [&[Dimension]; N],
        scope: &TotalsParams,
    ) -> Result<(Totals, [Vec<UsageGroup>; N])> {
        let zone = scope.time_zone.as_deref().map_or(Ok(TimeZone::UTC), TimeZone::get);
        let zone = zone.map_err(|_| Error::invalid_param("timeZone", "is not a known IANA time zone"))?;
        let mut total = Totals::default();
        let mut grouped = groupings.map(|_| BTreeMap::new());
        self.store_for_long_call()?.read(|reader| {
            let projects = projects::load(reader, scope.cwd.as_deref().map_or(Viewpoint::Current, Viewpoint::Asked))?;
            let keys = scope.cwd.as_deref().map(|cwd| projects.keys_of(cwd));
            let filter = Filter { projects: keys.as_deref(), ..Filter::default() };
            let is_by_project = groupings.iter().any(|dimensions| dimensions.contains(&Dimension::Cwd));
            let mut local_folders = HashMap::new();
            reader.each_request(&filter, |payer, CountedRequest { at, charge }| {
                let agent = charge.agent.as_ref().or(payer.agent.as_ref());
                if !scope.covers(&at) || scope.agent.is_some() && scope.agent.as_ref() != agent {
                    return;
                }
                let usage = charge.totals(reader.prices);
                let day = zone.to_datetime(at.instant()).date();
                total = total.plus(usage);
                let folder = if is_by_project { payer.folder.as_ref() } else { None };
                let project = folder.map(|folder| {
                    &*local_folders.entry(folder.clone()).or_insert_with(|| {
                        let local = projects.local_folder(folder);
                        (project::key(&local), local)
                    })
                });
                let (project_key, local_folder) = project.map(|(key, folder)| (key, folder)).unzip();
                for (dimensions, groups) in groupings.iter().zip(&mut grouped) {
                    let by = |dimension, key: Option<&String>| {
                        if dimensions.contains(&dimension) { key.cloned() } else { None }
                    };
                    let key = GroupKey {
                        day: dimensions.contains(&Dimension::Day).then_some(day),
                        project: by(Dimension::Cwd, project_key),
                        model: by(Dimension::Model, charge.model.as_ref()),
                        agent: by(Dimension::Agent, agent),
                    };
                    let group = groups.entry(key).or_insert_with_key(|key| key.empty_group(local_folder));
                    group.usage = group.usage.plus(usage);
                }
            })
        })?;
        Ok((total, grouped.map(|groups| groups.into_values().collect())))
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct GroupKey {
    day: Option<Date>,
    project: Option<String>,
    model: Option<String>,
    agent: Option<String>,
}

impl GroupKey {
    /// The project's folder is spelt as `folder`.
    fn empty_group(&self, folder: Option<&String>) -> UsageGroup {
        UsageGroup {
            day: self.day.map(|day| day.to_string()),
            cwd: self.project.as_ref().and(folder.cloned()),
            model: self.model.clone(),
            agent: self.agent.clone(),
            usage: Totals::default(),
        }
    }
}

impl TotalsParams {
    fn covers(&self, at: &Time) -> bool {
        let start_of_quarter = |time: &Time| time.millis() - time.millis().rem_euclid(15 * 60 * 1000);
        self.since.as_ref().is_none_or(|since| at.millis() >= start_of_quarter(since))
            && self.before.as_ref().is_none_or(|before| start_of_quarter(at) < before.millis())
    }
}
