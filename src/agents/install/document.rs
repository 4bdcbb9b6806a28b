//! A settings file that is being edited, in which all else stays as the user wrote it.

use std::fmt::Display;

use anyhow::Result;
use serde_json::Value;

/// As the last name of a pointer: after the last item of a list.
pub const END_OF_LIST: &str = "-";

/// Places in it are JSON pointers, whose names need no escapes. `Display` gives its text.
pub trait Document: Display {
    fn get(&self, pointer: &str) -> Option<Value>;

    /// Makes the objects on the way that are missing.
    fn set(&mut self, pointer: &str, value: Value) -> Result<()>;

    fn remove(&mut self, pointer: &str);

    /// Whether an object or a list is there that has nothing in it, not even a comment.
    fn is_empty(&self, pointer: &str) -> bool;
}

pub fn names(pointer: &str) -> Vec<&str> {
    pointer.split('/').skip(1).collect()
}

/// `pointer` and all that it lies in, from the inside out and without the root.
pub fn ancestors(pointer: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(pointer), |inner| Some(inner.rsplit_once('/')?.0))
        .take_while(|ancestor| !ancestor.is_empty())
}
