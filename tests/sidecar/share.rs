//! The pages for people: Markdown and HTML. `tests/html` loads a hostile one in a browser.

use std::collections::BTreeSet;

use pretty_assertions::assert_eq;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use pulldown_cmark::{Event, Options, Parser, Tag};
use regex::Regex;
use serde_json::{Value, json};

use crate::support::{Sidecar, assistant, config, fixture, handoff, user, with};

const NO_IMPORT: &str = "a page cannot be imported: ids, signatures, settings, metadata and kept sources are left out";
const PIXEL: &str = "R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw==";

fn page(sidecar: &mut Sidecar, id: &str, format: &str) -> (String, Value) {
    let mut result = sidecar.ok("session/export", json!({"sessionId": id, "format": format, "inline": true}));
    (result["content"].as_str().unwrap().to_owned(), result["losses"].take())
}

fn saying(content: impl Into<Value>) -> Value {
    json!({"kind": "message", "role": "assistant", "content": content.into()})
}

#[track_caller]
fn assert_in_order(page: &str, parts: &[&str]) {
    parts.iter().fold(page, |rest, part| rest.split_once(part).unwrap_or_else(|| panic!("no {part} in {rest}")).1);
}

/// A compacted session with a failed call, thinking and an image.
fn story() -> Sidecar {
    let mut sidecar = Sidecar::start();
    sidecar
        .ok("session/create", json!({"sessionId": "s", "title": "Fix *it*", "cwd": "/work/shop", "config": config()}));
    let blocks = json!([
        {"type": "thinking", "text": "Hmm."},
        {"type": "text", "text": "**Done**\n\n```rust\nfn main() {}\n```"},
        {"type": "image", "mimeType": "image/gif", "data": PIXEL},
    ]);
    let entries = [
        user("first"),
        json!({"kind": "toolCall", "callId": "c", "name": "Bash", "input": {"command": "make", "timeout": 5}}),
        json!({"kind": "toolResult", "callId": "c", "content": "\u{1b}[31m```\nno rule", "isError": true}),
        with(saying(blocks), json!({"id": "kept", "usage": {"inputTokens": 1200, "outputTokens": 3, "costUsd": 0.25}})),
        handoff("summary", json!({"keepFrom": "kept"})),
        with(user("last"), json!({"excluded": true})),
    ];
    sidecar.append("s", &entries);
    sidecar
}

#[test]
fn markdown_shows_the_whole_branch() {
    let (markdown, losses) = page(&mut story(), "s", "markdown");
    let times = Regex::new(r"\d{4}-\d\d-\d\d \d\d:\d\d UTC").unwrap();
    let blocks = [
        r"# Fix \*it\*",
        "- **Model:** anthropic/model-a\n- **Folder:** /work/shop\n- **Started:** T\n- **Updated:** T\n\
         - **Tokens:** 1,200 in · 3 out\n- **Cost:** $0.25",
        "## User · T\n\nfirst\n\n## Assistant · T",
        "<details>\n<summary><b>Bash</b> (failed) make</summary>",
        "```yaml\ntimeout: 5\n```\n\n*command*\n\n```sh\nmake\n```\n\n*error*\n\n````\n```\nno rule\n````\n\n</details>",
        "---\n\n**The model's window begins here**\n\n## Assistant · T",
        "<details>\n<summary><b>Thinking</b> Hmm.</summary>\n\nHmm.\n\n</details>",
        "**Done**\n\n```rust\nfn main() {}\n```\n\n*\\[attachment: image/gif\\]*",
        "---\n\n**Compacted**\n\n<details>\n<summary><b>Summary</b> summary</summary>\n\nsummary\n\n</details>",
        "## User · T\n\nlast\n\n*The entry above is excluded from the model's window.*",
        "---\n\nExported by Threadkeep.\n",
    ];
    assert_eq!(times.replace_all(&markdown, "T"), blocks.join("\n\n"));
    assert_eq!(losses, json!([NO_IMPORT, "an image or a file is replaced by a note"]));
}

#[test]
fn html_renders_folds_and_highlights_alike_after_a_move() {
    let mut sidecar = story();
    let (html, losses) = page(&mut sidecar, "s", "html");
    let image = format!(r#"src="data:image/gif;base64,{PIXEL}""#);
    let parts = [
        "default-src 'none'",
        "<h1>Fix *it*</h1>",
        "<p>first</p>",
        r#"<details class="tool"><summary><b>Bash</b> <span>make</span><em>failed</em>"#,
        "no rule</code></pre>\n</div></details>",
        "window begins here",
        "<b>Thinking</b>",
        "<strong>Done</strong>",
        r#"<span class="keyword">fn</span>"#,
        &image,
        "Compacted",
        "<p>last</p>",
    ];
    assert_in_order(&html, &parts);
    assert_eq!(losses, json!([NO_IMPORT]));

    let (mut other, path) = (sidecar.moved("s").restart(), sidecar.home.path("out/s.html"));
    let params = json!({"sessionId": "s", "format": "html", "path": path});
    assert_eq!(other.ok("session/export", params.clone())["files"], json!([path]));
    assert_eq!(std::fs::read_to_string(path).unwrap(), html);
    assert_eq!(other.refusal("session/export", params), json!(["exportFailed"]));
}

#[test]
fn a_subagent_is_shown_and_linked_from_its_call() {
    let mut sidecar = Sidecar::start();
    let (id, _) = sidecar.import_one(fixture("recorded/claude-code/subagent-bigoutput"));
    let link = r##"<a class="session" href="#session-1">"##;
    let parts = [link, &format!("</details>\n{link}"), r#"<header id="session-1">"#, r#"<article class="assistant">"#];
    assert_in_order(&page(&mut sidecar, &id, "html").0, &parts);
    assert_in_order(&page(&mut sidecar, &id, "markdown").0, &["](#session-1)", "# Subagent 1", "## Assistant"]);
}

#[test]
fn a_page_takes_no_folder_and_cannot_be_imported() {
    let mut sidecar = Sidecar::start();
    sidecar.create("s", &[assistant("a")]);
    let export = json!({"sessionId": "s", "format": "html", "inline": true, "cwd": "/work"});
    assert_eq!(sidecar.refusal("session/export", export), json!(["invalidParams", "cwd"]));
    let import = json!({"path": "s.md", "format": "markdown"});
    assert_eq!(sidecar.refusal("session/import", import), json!(["invalidParams", "format"]));
}

/// Markup that would be live, and the syntax that could hide it or cut it loose.
fn hostile_text() -> impl Strategy<Value = String> {
    let pieces = "<evil> </details><evil> <evil\n <!-- ![a](http://localhost/i) ![a] [a]:\thttp://localhost/i \
                  [a](javascript:evil) <javascript:evil> [a](http://localhost/\"evil) ![a](data:image/svg+xml;base64,PHN2Zz4=) \
                  ` `` ``` ~~~ \\ ! [ ] | |-|-|\n \n \n \n\n \r \t -\t >\t [^1]:\t \" é";
    prop::collection::vec(prop::sample::select(pieces.split(' ').collect::<Vec<_>>()), 1..14)
        .prop_map(|all| all.concat())
}

/// What a viewer would make live, beyond our own folds and separators.
fn live_in_markdown(markdown: &str, dialect: Options) -> Vec<Event<'_>> {
    let own = Regex::new(r"^(</?details>|<summary><b>[^<]*</b>[^<]*</summary>|<!-- -->)\n$").unwrap();
    let is_live = |event: &Event<'_>| match event {
        Event::Html(html) => !own.is_match(html),
        Event::InlineHtml(_) | Event::Start(Tag::Image { .. }) => true,
        Event::Start(Tag::Link { dest_url, .. }) => !dest_url.starts_with("http://"),
        _ => false,
    };
    Parser::new_ext(markdown, dialect).filter(is_live).collect()
}

#[test]
fn any_text_stays_text() {
    let sidecar = std::cell::RefCell::new(Sidecar::start());
    let own = r#"^</?(a( href="http://[^"]*" rel="[a-z ]*")?|span class="path" title="[^"]*"|input [a-z=" ]*/|ol start="\d+"|header id="session-0"|[a-z0-9]+( class="[a-z]+")?( dir="auto")?( /)?)>$"#;
    let (own, tags) = (Regex::new(own).unwrap(), Regex::new("<[^>]*>").unwrap());
    let config = Config { cases: 150, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&(hostile_text(), hostile_text()), |(a, b)| {
        let mut sidecar = sidecar.borrow_mut();
        let created = sidecar.ok("session/create", json!({"title": a, "cwd": b}));
        let id = created["session"]["sessionId"].as_str().unwrap();
        let entries = [
            saying(&*a),
            saying(json!([{"type": "text", "text": b}, {"type": "thinking", "text": a}, {"type": "image", "uri": b}])),
            json!({"kind": "toolCall", "callId": "c", "name": a, "input": {"path": b, &a: b}}),
            json!({"kind": "toolResult", "callId": "c", "content": a}),
            json!({"kind": "anchor", "anchorType": a, "content": b}),
        ];
        sidecar.append(id, &entries);

        let markdown = page(&mut sidecar, id, "markdown").0;
        for dialect in [Options::empty(), Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES] {
            prop_assert_eq!(live_in_markdown(&markdown, dialect), [], "{}", markdown);
            let ends = Parser::new_ext(&markdown, dialect).filter(|event| *event == Event::Html("</details>\n".into()));
            prop_assert_eq!(ends.count(), markdown.matches("<details>").count(), "{}", markdown);
        }
        let html = page(&mut sidecar, id, "html").0;
        let body = tags.find_iter(html.split_once("<main>").unwrap().1).map(|tag| tag.as_str());
        let foreign: BTreeSet<_> = body.filter(|tag| !own.is_match(tag) || tag.starts_with("<evil")).collect();
        prop_assert_eq!(foreign, BTreeSet::new());
        Ok(())
    });
    outcome.unwrap();
}
