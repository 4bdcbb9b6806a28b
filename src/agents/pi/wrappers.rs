//! What pi puts around what the user typed. All that it writes in their name has a record type of its own.

use crate::agents::kit::Wrapper::{self, Appendix, Tag};
use crate::agents::kit::typed_text;
use crate::model::content::Content;

const WRAPPERS: &[Wrapper] = &[Tag("file"), Tag("skill"), Appendix("\n\n[Image: original ")];

/// What the person typed of a prompt. For a skill without a request, that is the command.
pub fn typed(prompt: &Content) -> Option<String> {
    typed_text(prompt, WRAPPERS).or_else(|| {
        let (skill, _) = prompt.texts().next()?.strip_prefix("<skill name=\"")?.split_once('"')?;
        Some(format!("/skill:{skill}"))
    })
}
