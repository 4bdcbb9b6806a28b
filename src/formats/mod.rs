//! The formats that belong to no single agent, and the file handling that agents share. Nothing here touches the store.
//!
//! - `bundle` is our own export format, `page` is Markdown and HTML for people, and `api` is what model APIs take.
//! - `anthropic`, `openai`, `blocks` and `patch` are shapes that both those APIs and some agents' files have.
//! - `input` and `lines` read files, `output` and `scratch` write them, and `losses` lists what an export left out.

pub mod anthropic;
pub mod api;
pub mod blocks;
pub mod bundle;
pub mod input;
pub mod lines;
pub mod losses;
pub mod openai;
pub mod output;
pub mod page;
pub mod patch;
pub mod scratch;
