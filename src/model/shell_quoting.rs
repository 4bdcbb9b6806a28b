//! Quotes words for a POSIX shell.
//!
//! We use `shell_words` only to split commands. Its own quoting leaves `{a,b}` and `!` bare, and bash expands those.

/// Whether no shell gives `character` a special meaning in an argument.
pub fn is_plain(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_-./:=@,+".contains(character)
}

/// Quotes `word` if a shell would otherwise split or expand it.
pub fn quote(word: &str) -> String {
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// Joins a program and its arguments into one command line.
pub fn join(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let quoted: Vec<_> = words.into_iter().map(|word| quote(word.as_ref())).collect();
    quoted.join(" ")
}

#[cfg(test)]
mod tests {
    use super::join;

    #[test]
    fn only_words_that_a_shell_would_change_are_quoted() {
        let words = ["/bin/tk", "--db=a.db", "", "it's", "{a,b}", "a!", "~"];
        assert_eq!(join(words), r"/bin/tk --db=a.db '' 'it'\''s' '{a,b}' 'a!' '~'");
    }
}
