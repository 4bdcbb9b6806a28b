//! An image is judged by its bytes, so that no vendor refuses a request for it.

use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::{ImageFormat, RgbImage};
use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::{Sidecar, config, user, with};

fn encoded(format: ImageFormat, width: u32, height: u32) -> Vec<u8> {
    let mut bytes = Vec::new();
    RgbImage::new(width, height).write_to(&mut Cursor::new(&mut bytes), format).unwrap();
    bytes
}

fn block(label: &str, bytes: &[u8]) -> Value {
    json!({"type": "image", "mimeType": label, "data": BASE64_STANDARD.encode(bytes)})
}

/// A note's text, or an image's label and size. The label has to be right.
fn describe(block: &Value) -> String {
    let source = if block["source"].is_object() { &block["source"] } else { block };
    let Some(data) = source["data"].as_str() else { return block["text"].as_str().unwrap().to_owned() };
    let label = source["media_type"].as_str().or(source["mimeType"].as_str()).unwrap();
    let format = ImageFormat::from_mime_type(label).unwrap();
    let picture = image::load_from_memory_with_format(&BASE64_STANDARD.decode(data).unwrap(), format).unwrap();
    format!("{label} {}x{}", picture.width(), picture.height())
}

/// What Anthropic's API and pi are given of a prompt with these blocks.
fn sent(blocks: &[Value]) -> [Vec<String>; 2] {
    let (mut sidecar, mut other) = (Sidecar::start(), Sidecar::start());
    sidecar.ok("session/create", json!({"sessionId": "s", "cwd": "/w", "config": config()}));
    sidecar.append("s", &[with(user("q"), json!({"content": blocks}))]);
    let api = sidecar.ok("session/window", json!({"sessionId": "s", "format": "anthropic-messages"}));
    sidecar.ok("session/export", json!({"sessionId": "s", "format": "pi", "path": "pi", "maxTokens": 0}));
    let (copy, _) = other.import_one(sidecar.home.path("pi"));
    [&api["messages"][0], &other.window(&copy)[1]]
        .map(|it| it["content"].as_array().unwrap().iter().map(describe).collect())
}

#[test]
fn an_image_is_relabelled_scaled_or_replaced() {
    let (png, jpeg) = (encoded(ImageFormat::Png, 40, 30), encoded(ImageFormat::Jpeg, 40, 30));
    let cases = [
        (block("image/png", &jpeg), "image/jpeg 40x30"),
        (block("application/octet-stream", &png), "image/png 40x30"),
        (block("image/bmp", &encoded(ImageFormat::Bmp, 40, 30)), "image/png 40x30"),
        (block("image/png", &encoded(ImageFormat::Png, 90, 9_000)), "image/png 20x2000"),
        (block("image/png", &png[..png.len() - 20]), "[attachment: image/png]"),
        (block("image/jpeg", &jpeg[..jpeg.len() - 9]), "[attachment: image/jpeg]"),
        (block("image/png", b"<svg/>"), "[attachment: image/png]"),
    ];
    let (blocks, wanted): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    assert_eq!(sent(&blocks), [wanted.clone(), wanted]);
}

#[test]
fn among_many_images_each_is_smaller_and_the_oldest_give_way() {
    let wide = block("image/png", &encoded(ImageFormat::Png, 3_000, 3));
    assert_eq!(sent(std::slice::from_ref(&wide)), [["image/png 3000x3"], ["image/png 2000x2"]]);
    let wanted =
        |notes: usize| [vec!["[attachment: image/png]"; notes], vec!["image/png 2000x2"; 101 - notes]].concat();
    assert_eq!(sent(&vec![wide; 101]), [wanted(1), wanted(21)]);
}

#[test]
fn an_error_holds_only_text() {
    let mut sidecar = Sidecar::start();
    let content = [block("image/png", &encoded(ImageFormat::Png, 1, 1))];
    let call = json!({"kind": "toolCall", "callId": "c", "name": "look", "input": {}});
    sidecar.create(
        "s",
        &[user("q"), call, json!({"kind": "toolResult", "callId": "c", "content": content, "isError": true})],
    );
    let window = sidecar.ok("session/window", json!({"sessionId": "s", "format": "anthropic-messages"}));
    assert_eq!(
        window["messages"][2]["content"][0]["content"],
        json!([{"type": "text", "text": "[attachment: image/png]"}])
    );
}
