//! Converts ACP's content blocks to ours and back.

use crate::model::content::{Block, Content, Media, Part};
use crate::model::json::{Json, Node, Object, object};

/// Marks a text block that is a file's content, and says which file's.
const RESOURCE: &str = "acpResource";
const CLOSING: &str = "\n</context>";

pub fn block(acp: Node<'_>) -> Block {
    let members = acp.object();
    let media = |members: &Object<'_>, data| Media {
        mime_type: members.get("mimeType").string(),
        data: members.get(data).string(),
        uri: members.get("uri").string(),
        name: members.get("name").string(),
    };
    match &*members.tag("type") {
        "text" => Block::text(members.tag("text")),
        "image" => Part::Image(media(&members, "data")).into(),
        "audio" | "resource_link" => Part::File(media(&members, "data")).into(),
        "resource" => {
            let resource = members.get("resource").object();
            let Some(text) = resource.get("text").str() else { return Part::File(media(&resource, "blob")).into() };
            // As text it can be searched and any model can read it. The tag keeps it out of titles.
            let uri = resource.tag("uri");
            let mut block = Block::text(format!("{}{text}{CLOSING}", opening(&uri)));
            let origin = object! {"uri": uri, "mimeType": resource.get("mimeType").string()};
            block.extra.insert(RESOURCE.to_owned(), Json::of(&origin));
            block
        }
        _ => {
            let mut block = Block::from(Part::File(Media { name: members.get("type").string(), ..Media::default() }));
            block.extra.insert("acp".to_owned(), acp.to_json());
            block
        }
    }
}

fn opening(uri: &str) -> String {
    format!("<context ref={}>\n", Json::of(uri))
}

/// Makes content of blocks. A single block of plain text becomes a string.
pub fn content(blocks: Vec<Block>) -> Content {
    match &blocks[..] {
        [Block { part: Part::Text { text }, extra }] if extra.is_empty() => Content::Text(text.clone()),
        _ => Content::Blocks(blocks),
    }
}

pub fn text_block(text: &str) -> Json {
    Json::of(&object! {"type": "text", "text": text})
}

pub fn to_acp(block: &Block) -> Json {
    let (is_image, media) = match &block.part {
        Part::Text { text } => return to_resource(block, text).unwrap_or_else(|| text_block(text)),
        Part::Thinking(_) | Part::Json { .. } | Part::Opaque { .. } => return text_block(&block.part.to_text()),
        Part::Image(media) => (true, media),
        Part::File(media) => (false, media),
    };
    Json::of(&match media {
        Media { data: Some(data), mime_type: Some(mime), uri, .. } if is_image => {
            object! {"type": "image", "data": data, "mimeType": mime, "uri": uri}
        }
        Media { data: Some(data), mime_type: Some(mime), uri: None, .. } if mime.starts_with("audio/") => {
            object! {"type": "audio", "data": data, "mimeType": mime}
        }
        Media { data: Some(data), mime_type, uri: Some(uri), .. } => {
            object! {"type": "resource", "resource": object! {"uri": uri, "mimeType": mime_type, "blob": data}}
        }
        Media { uri: Some(uri), mime_type, name, .. } => {
            object! {"type": "resource_link", "uri": uri, "name": name.as_ref().unwrap_or(uri), "mimeType": mime_type}
        }
        _ => return text_block(&media.note()),
    })
}

fn to_resource(block: &Block, text: &str) -> Option<Json> {
    let origin = block.extra.get(RESOURCE)?.node().object();
    let uri = origin.get("uri").str()?;
    let text = text.strip_prefix(&opening(&uri))?.strip_suffix(CLOSING)?;
    let resource = object! {"uri": uri, "mimeType": origin.get("mimeType").string(), "text": text};
    Some(Json::of(&object! {"type": "resource", "resource": resource}))
}
