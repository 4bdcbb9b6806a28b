//! Images and sounds. A trajectory never holds their bytes, but the paths of files beside it.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::agents::kit::{AgentCopy, ExportedSessions, Transcript};
use crate::model::content::{Media, Part};
use crate::model::error::Result;
use crate::model::hash::Hash;
use crate::model::json::{Members, Object, object};

/// A larger file stays a link, so that its entry fits in a record.
pub const MOST_BYTES: u64 = 16 << 20;

/// The types that ATIF takes, with their files' extensions.
const TYPES: [(&str, &[&str]); 12] = [
    ("image/png", &["png"]),
    ("image/jpeg", &["jpg", "jpeg"]),
    ("image/gif", &["gif"]),
    ("image/webp", &["webp"]),
    ("audio/wav", &["wav"]),
    ("audio/mpeg", &["mp3", "mpga"]),
    ("audio/mp4", &["m4a", "mp4"]),
    ("audio/aac", &["aac"]),
    ("audio/ogg", &["ogg"]),
    ("audio/flac", &["flac"]),
    ("audio/webm", &["webm"]),
    ("audio/aiff", &["aiff"]),
];

/// The name under which the file at `path` is kept, if it is named like an image or a sound.
pub fn source_name(path: &str) -> Option<String> {
    let extension = path.rsplit_once('.')?.1.to_ascii_lowercase();
    let is_media = TYPES.iter().any(|(_, extensions)| extensions.contains(&&*extension));
    is_media.then(|| format!("media/{}", path.trim_start_matches("./")))
}

/// The bytes of the file that `source` names, or else a link to it.
pub fn read(copy: &AgentCopy, transcript: &mut Transcript<'_>, source: &Object<'_>) -> Result<Media> {
    let (path, mime_type) = (source.tag("path"), source.get("media_type").string());
    if let Some(file) = source_name(&path).and_then(|name| copy.source(&name)) {
        let data = Some(BASE64_STANDARD.encode(file.read_range(0, MOST_BYTES)?));
        return Ok(Media { mime_type, data, ..Media::default() });
    }
    if !path.contains("://") && !path.starts_with("data:") {
        transcript.problem(format_args!("{path:?} is no image or sound of up to 16 MiB in the trajectory's folder"));
    }
    Ok(Media { mime_type, ..Media::from_url(&path) })
}

/// The content part for an image or a sound, if ATIF can have it.
pub fn write(part: &Part, exported: &mut dyn ExportedSessions) -> Result<Option<Members>> {
    let (Part::Image(media) | Part::File(media)) = part else { return Ok(None) };
    let mut media = media.clone();
    media.settle_source();
    let bytes = media.data.as_ref().and_then(|data| BASE64_STANDARD.decode(data).ok());
    let sniffed = bytes.as_ref().and_then(|bytes| image::guess_format(bytes).ok()).map(|format| format.to_mime_type());
    let stated = sniffed.or(media.mime_type.as_deref());
    let Some((mime_type, extensions)) = TYPES.into_iter().find(|(listed, _)| Some(*listed) == stated) else {
        return Ok(None);
    };
    let (kind, folder) = if mime_type.starts_with("image/") { ("image", "images") } else { ("audio", "audio") };
    let path = match bytes {
        // Named by its content, it can lie among the files of other exports.
        Some(bytes) => {
            let path = format!("{folder}/{}.{}", &Hash::of(&bytes).to_string()[..32], extensions[0]);
            exported.attach(&path, &bytes)?.then_some(path)
        }
        None => media.uri.filter(|uri| uri.contains("://")),
    };
    Ok(path.map(|path| object! {"type": kind, "source": object! {"media_type": mime_type, "path": path}}))
}
