//! Search hits, each under its session.

use std::io;

use unicode_width::UnicodeWidthStr;

use super::line::{Line, UNLIMITED};
use super::snippet::highlighted;
use super::{ACCENT, BOLD, DIM, Out, PLAIN, text};
use crate::model::error::Result;
use crate::model::json::Json;
use crate::model::shell_quoting;
use crate::service::Service;
use crate::service::queries::search::{Hit, Relation};

/// Where a title would have fewer columns than this, the session's facts get a line of their own.
const NARROWEST_TITLE: usize = 24;

/// A session's hits, of which there is at least one. The ids are as short as `show` allows.
pub struct SessionHits<'a> {
    session_id: String,
    parent_id: Option<String>,
    /// Each with the short id of its entry.
    hits: Vec<(String, &'a Hit)>,
}

/// The sessions are in the order of their first hits.
pub fn by_session<'a>(service: &Service, hits: &'a [Hit]) -> Result<Vec<SessionHits<'a>>> {
    let mut sessions = Vec::<SessionHits<'_>>::new();
    for hit in hits {
        let named = (service.short_entry_id(&hit.session_id, &hit.entry_id)?, hit);
        match sessions.iter_mut().rfind(|session| session.hits[0].1.session_id == hit.session_id) {
            Some(session) => session.hits.push(named),
            None => sessions.push(SessionHits {
                session_id: service.short_id(&hit.session_id)?,
                parent_id: hit.parent_session_id.as_ref().map(|parent| service.short_id(parent)).transpose()?,
                hits: vec![named],
            }),
        }
    }
    Ok(sessions)
}

pub fn print(out: &mut Out, sessions: &[SessionHits<'_>]) -> io::Result<()> {
    let width = out.width.unwrap_or(UNLIMITED);
    let all_hits = || sessions.iter().flat_map(|session| &session.hits);
    let id_width = all_hits().map(|(id, _)| id.width()).max().unwrap_or(0);
    let label_width = all_hits().map(|(_, hit)| label(hit).len()).max().unwrap_or(0);
    for (index, session) in sessions.iter().enumerate() {
        if index > 0 {
            out.line("")?;
        }
        session.heading(width).iter().try_for_each(|line| out.spans(line.spans()))?;
        for (id, hit) in &session.hits {
            let start = Line::new(DIM, &format!("  {id:id_width$}  {:label_width$}  ", label(hit)));
            let snippet = highlighted(&hit.snippet, width.saturating_sub(start.width()));
            out.spans(start.followed_by(snippet).trim_end().spans())?;
        }
    }
    Ok(())
}

/// Who said it, or what the call has to do with the file or the commit.
fn label(hit: &Hit) -> String {
    match hit.relation {
        Some(Relation::LikelyCommitted) => "likely".to_owned(),
        Some(relation) => Json::of(&relation).node().to_plain_text(),
        None => Json::of(&hit.role).node().to_plain_text(),
    }
}

impl SessionHits<'_> {
    /// The command that opens the first hit.
    pub fn show_command(&self) -> String {
        shell_quoting::join(["threadkeep", "show", &self.session_id, "--around", &self.hits[0].0])
    }

    fn heading(&self, width: usize) -> Vec<Line> {
        let (_, hit) = self.hits[0];
        let latest = self.hits.iter().filter_map(|(_, hit)| hit.at.as_ref()).max_by_key(|at| at.instant());
        let facts = [
            self.parent_id.as_ref().map(|parent| format!("subagent of {parent}")),
            hit.cwd.as_deref().map(text::project),
            hit.agent.as_deref().map(text::agent),
            latest.map(text::local_date),
        ];
        let facts = Line::new(DIM, &format!("  {}", Vec::from_iter(facts.into_iter().flatten()).join(" · ")));
        let title = text::one_line(hit.display_title.as_deref().unwrap_or(text::UNTITLED));
        let name = Line::new(ACCENT, &self.session_id).and(PLAIN, "  ").and(BOLD, &title);
        let room = width.saturating_sub(facts.width());
        if room >= name.width().min(self.session_id.width() + NARROWEST_TITLE) {
            vec![name.clip(room).followed_by(facts).trim_end()]
        } else {
            vec![name.clip(width), facts.clip(width)]
        }
    }
}
