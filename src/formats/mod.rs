//! The formats that belong to no agent: bundles, pages for people, and the shapes of model APIs. Also the reading
//! and writing of files, which the agents share with them. Nothing here touches the store.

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
