//! Checks an entry that a caller gives. Its shape has been checked already, when it was decoded.

use crate::model::content::{Content, Part};
use crate::model::entry::{Entry, Item, Kept};
use crate::model::error::{Error, Result};
use crate::model::id::EntryId;
use crate::model::restore::{Warning, WarningKind};

/// `param` names the entry in an error. `is_keepable` says whether an anchor may keep the entry with some id.
pub fn check_entry(entry: &Entry, param: &str, is_keepable: impl Fn(&EntryId) -> Result<bool>) -> Result<Vec<Warning>> {
    let is_handoff = entry.item.as_handoff().is_some();
    if entry.pinned && (is_handoff || !matches!(entry.item, Item::Message { .. } | Item::Anchor { .. })) {
        let message = "only a message, or an anchor that is no handoff, can be pinned";
        return Err(Error::invalid_param(format!("{param}.pinned"), message));
    }
    if entry.partial && is_handoff {
        let message = "a crash would leave the window with half a summary; append a handoff once it is whole";
        return Err(Error::invalid_param(format!("{param}.partial"), message));
    }
    if let Item::Anchor { kept, .. } = &entry.item {
        for id in kept.ids() {
            if !is_keepable(id)? {
                let field = if matches!(kept, Kept::From { .. }) { "keepFrom" } else { "keep" };
                let message = format!("{id} is not an earlier entry of this session's active branch");
                return Err(Error::invalid_param(format!("{param}.{field}"), message));
            }
        }
    }
    check_media(entry, param)
}

/// Refuses an image or a file that has neither bytes nor a link. If the block has extra keys, the caller may keep the
/// bytes there, so it only gets a warning.
fn check_media(entry: &Entry, param: &str) -> Result<Vec<Warning>> {
    if entry.partial {
        return Ok(Vec::new());
    }
    let Some(Content::Blocks(blocks)) = entry.item.content() else { return Ok(Vec::new()) };
    let mut warnings = Vec::new();
    for (index, block) in blocks.iter().enumerate() {
        if let Part::Image(media) | Part::File(media) = &block.part
            && !media.has_source()
        {
            let field = format!("{param}.content[{index}]");
            if block.extra.is_empty() {
                return Err(Error::invalid_param(field, "an image or a file needs `data` or `uri`"));
            }
            let message = format!("{field} has neither `data` nor `uri`, so it is kept, but no model will get it");
            warnings.push(Warning::new(WarningKind::MediaMissing, message));
        }
    }
    Ok(warnings)
}
