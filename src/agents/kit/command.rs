//! The commands that start an agent.
//!
//! Ids, models and paths come from files that anybody may have written, so none of them may become a flag. The types
//! enforce that: a flag has to be a `&'static str`, and other text has to be an [`Operand`] or an option's value.

/// An argument that comes from outside, and has been checked not to look like a flag.
#[derive(Clone, Copy)]
pub struct Operand<'a>(&'a str);

impl<'a> Operand<'a> {
    pub fn new(text: &'a str) -> Option<Self> {
        let is_safe = !text.is_empty() && !text.trim_start().starts_with('-') && !text.contains('\0');
        is_safe.then_some(Self(text))
    }

    pub fn as_str(self) -> &'a str {
        self.0
    }
}

/// A program and its arguments.
pub struct Command(Vec<String>);

impl Command {
    pub fn new(words: &[&'static str]) -> Self {
        Self(Vec::new()).words(words)
    }

    pub fn words(mut self, words: &[&'static str]) -> Self {
        self.0.extend(words.iter().map(ToString::to_string));
        self
    }

    pub fn operand(mut self, operand: Operand<'_>) -> Self {
        self.0.push(operand.0.to_owned());
        self
    }

    /// Adds `flag=value` as one word, if there is a value.
    pub fn option(mut self, flag: &'static str, value: Option<&str>) -> Self {
        if let Some(value) = value {
            self.0.push(format!("{flag}={value}"));
        }
        self
    }

    pub fn into_words(self) -> Vec<String> {
        self.0
    }
}
