//! Makes the links of schema version 2 from the origins, ACP attributes and handovers of version 1.

use std::collections::HashMap;

use serde::Deserialize;

use crate::model::aliases::Aliases;
use crate::model::error::Result;
use crate::model::hash::Hash;
use crate::model::id::{EntryId, SessionId};
use crate::model::link::{Link, Written};
use crate::store::Writer;

/// What version 1 noted of an export for an agent.
#[derive(Deserialize)]
struct Handover {
    entries: HashMap<EntryId, Option<EntryId>>,
    #[serde(default)]
    trailing: u64,
    attributes: Vec<Hash>,
}

/// A session that is damaged gets no links, and must not keep the others from opening.
pub fn fill(writer: &Writer<'_>) -> Result<()> {
    for id in writer.values::<SessionId>("SELECT id FROM catalog", [])? {
        if let (Ok(profile), Ok(history)) = (writer.profile(&id), writer.attributes(&id)) {
            writer.link_to_origin(&id, &profile)?;
            for version in &history {
                writer.link_to_acp_agent(&id, version)?;
            }
        }
    }
    let sql = "SELECT h.session_id, h.copy_id, h.handover,
            (SELECT count(*) FROM records WHERE log = c.log AND seq <= h.records AND is_conversation),
            (SELECT body_hash FROM records WHERE log = c.log AND seq <= h.records AND header ->> 'op' = 'config'
                ORDER BY seq DESC LIMIT 1)
        FROM handovers h JOIN catalog c ON c.id = h.session_id
        JOIN records r ON r.log = c.log AND r.seq = h.records AND r.hash = h.head ORDER BY h.records";
    for row in writer.rows(sql, [], |row| Ok(row.try_into()?))? {
        let (session, copy_id, handover, length, config): (_, _, String, _, _) = row;
        let Ok(Handover { entries, trailing, attributes }) = serde_json::from_str(&handover) else {
            continue;
        };
        let mut written = Written {
            native_id: None,
            length,
            entries: Aliases::default(),
            trailing,
            config,
            is_config_agents_own: false,
            folder: None,
            fit: None,
            attributes,
            reported_cost: None,
            is_of_older_reading: false,
            erasures: 0,
        };
        written.entries.extend(entries);
        writer.save_link(&Link {
            session,
            copy_id,
            agent: None,
            reached: length,
            last_entry: None,
            written: Some(written),
        })?;
    }
    writer.execute("DROP TABLE handovers", []).map(drop)
}
