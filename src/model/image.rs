//! Judges an image by its bytes. An agent sends its whole history with each prompt, so one image that the vendor
//! refuses would make every later request fail.

use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, ImageFormat, ImageReader, Limits};
use memchr::memmem;

use super::content::{Media, Part};

/// What a recipient takes.
#[derive(Clone, Copy)]
pub struct ImageLimits {
    /// In pixels.
    pub longest_side: u32,
    /// Sizes are those of the base64 text.
    pub bytes_each: usize,
    pub bytes_in_all: usize,
    pub count: usize,
}

impl ImageLimits {
    pub const NONE: Self =
        Self { longest_side: u32::MAX, bytes_each: usize::MAX, bytes_in_all: usize::MAX, count: usize::MAX };
    /// Anthropic's, which are the strictest. The bytes leave room for text in a request of 32 MB.
    pub const ANTHROPIC: Self =
        Self { longest_side: 8000, bytes_each: 5_000_000, bytes_in_all: 24_000_000, count: 100 };
    /// For an agent, which may use any vendor and will add images of its own.
    pub const AGENT: Self =
        Self { longest_side: SIDE_AMONG_MANY, bytes_in_all: 16_000_000, count: 80, ..Self::ANTHROPIC };

    /// The limits for a request with this many images.
    pub fn among(self, images: usize) -> Self {
        let is_strict = images > 20 && self.longest_side == Self::ANTHROPIC.longest_side;
        Self { longest_side: if is_strict { SIDE_AMONG_MANY } else { self.longest_side }, ..self }
    }
}

/// Anthropic's limit once a request has more than 20 images.
const SIDE_AMONG_MANY: u32 = 2000;
/// An image that needs more memory than this to be scaled down becomes a note.
const MOST_PIXEL_BYTES: u64 = 64 << 20;

pub enum Verdict {
    Unchanged,
    Relabelled,
    /// It has been scaled down, or converted to a common type.
    Redrawn,
    Unusable,
}

/// The media of an image that is given by value, or of a file that says it is one.
pub fn inline(part: &Part) -> Option<&Media> {
    match part {
        Part::Image(media) => Some(media),
        Part::File(media) => Some(media).filter(|it| it.mime_type.as_ref().is_some_and(|it| it.starts_with("image/"))),
        _ => None,
    }
    .filter(|media| media.data.is_some())
}

/// Makes an [`inline`] image one that is within `limits` and labelled as what it is.
pub fn settle(media: &mut Media, limits: ImageLimits) -> Verdict {
    let Some(Ok(bytes)) = media.data.as_ref().map(|data| BASE64_STANDARD.decode(data)) else {
        return Verdict::Unusable;
    };
    let mut label = |mime_type: &str| match media.mime_type.replace(mime_type.to_owned()) {
        Some(before) if before == mime_type => Verdict::Unchanged,
        _ => Verdict::Relabelled,
    };
    // Only Gemini takes these, and whatever writes for another vendor leaves them out.
    match bytes.get(4..12) {
        Some(b"ftypheic" | b"ftypheix") => return label("image/heic"),
        Some(b"ftypmif1" | b"ftypheif") => return label("image/heif"),
        _ => {}
    }
    let Some((format, side)) = measure(&bytes) else { return Verdict::Unusable };
    let is_common = matches!(format, ImageFormat::Png | ImageFormat::Jpeg | ImageFormat::Gif | ImageFormat::WebP);
    if is_common && side <= limits.longest_side && base64_size(&bytes) <= limits.bytes_each {
        return label(format.to_mime_type());
    }
    let Some((format, bytes)) = redraw(&bytes, format, limits) else { return Verdict::Unusable };
    label(format.to_mime_type());
    media.data = Some(BASE64_STANDARD.encode(bytes));
    Verdict::Redrawn
}

/// The type and the longest side of an image that is whole.
fn measure(bytes: &[u8]) -> Option<(ImageFormat, u32)> {
    let format = image::guess_format(bytes).ok()?;
    let (width, height) = ImageReader::with_format(Cursor::new(bytes), format).into_dimensions().ok()?;
    let has_its_end = match format {
        ImageFormat::Png => memmem::rfind(bytes, b"IEND").is_some(),
        ImageFormat::Jpeg => memmem::rfind(bytes, b"\xff\xd9") > memmem::rfind(bytes, b"\xff\xda"),
        ImageFormat::Gif => bytes.ends_with(b";"),
        ImageFormat::WebP => u32::from_le_bytes(bytes.get(4..8)?.try_into().ok()?) as usize <= bytes.len(),
        _ => true,
    };
    (has_its_end && width > 0 && height > 0).then_some((format, width.max(height)))
}

/// Text in a screenshot stays sharpest as a PNG. A photo, and whatever is too large as one, becomes a JPEG.
fn redraw(bytes: &[u8], format: ImageFormat, limits: ImageLimits) -> Option<(ImageFormat, Vec<u8>)> {
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    let mut memory = Limits::default();
    memory.max_alloc = Some(MOST_PIXEL_BYTES);
    reader.limits(memory);
    let mut picture = reader.decode().ok()?;
    let side = limits.longest_side.min(SIDE_AMONG_MANY);
    if picture.width().max(picture.height()) > side {
        picture = picture.thumbnail(side, side);
    }
    let mut drawn = Vec::new();
    if format != ImageFormat::Jpeg {
        picture.write_to(Cursor::new(&mut drawn), ImageFormat::Png).ok()?;
        if base64_size(&drawn) <= limits.bytes_each {
            return Some((ImageFormat::Png, drawn));
        }
        drawn.clear();
    }
    DynamicImage::from(picture.into_rgb8()).write_with_encoder(JpegEncoder::new_with_quality(&mut drawn, 75)).ok()?;
    (base64_size(&drawn) <= limits.bytes_each).then_some((ImageFormat::Jpeg, drawn))
}

fn base64_size(bytes: &[u8]) -> usize {
    bytes.len().div_ceil(3) * 4
}
