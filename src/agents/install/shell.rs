//! Quotes and splits commands for the shells in which agents run a hook.

use crate::model::shell_quoting;

/// PowerShell takes each of these for a plain single quote.
const SINGLE_QUOTES: [char; 5] = ['\'', '\u{2018}', '\u{2019}', '\u{201a}', '\u{201b}'];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shell {
    Posix,
    PowerShell,
}

impl Shell {
    /// The one that the agents use on this system.
    pub const OF_HOOKS: Self = if cfg!(windows) { Self::PowerShell } else { Self::Posix };

    /// The command that runs a program with its arguments.
    pub fn command(self, words: &[String]) -> String {
        match self {
            Self::Posix => shell_quoting::join(words),
            // Without `&`, a quoted program is only a string.
            Self::PowerShell => format!("& {}", Vec::from_iter(words.iter().map(|word| quoted(word))).join(" ")),
        }
    }

    pub(super) fn words(self, command: &str) -> Vec<String> {
        match self {
            Self::Posix => shell_words::split(command).ok(),
            Self::PowerShell => powershell_words(command),
        }
        .unwrap_or_default()
    }

    /// What follows a command so that the shell succeeds whatever becomes of it.
    pub(super) fn ignore_failure_suffix(self) -> &'static str {
        match self {
            Self::Posix => " || true",
            Self::PowerShell => "; exit 0",
        }
    }

    /// A command that does nothing, and succeeds.
    pub(super) fn no_op_command(self) -> &'static str {
        match self {
            Self::Posix => "true",
            Self::PowerShell => "$null",
        }
    }
}

fn quoted(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|character| character.is_ascii_lowercase() || character == '-') {
        return word.to_owned();
    }
    let doubled =
        |character: char| std::iter::repeat_n(character, if SINGLE_QUOTES.contains(&character) { 2 } else { 1 });
    format!("'{}'", word.chars().flat_map(doubled).collect::<String>())
}

/// Splits a PowerShell command into words. A `;` is a word of its own. Returns `None` if a quote is left open.
fn powershell_words(command: &str) -> Option<Vec<String>> {
    let (mut words, mut word) = (Vec::new(), None::<String>);
    let mut rest = command.chars().peekable();
    while let Some(next) = rest.next() {
        if next == ';' || next.is_whitespace() {
            words.extend(word.take());
            if next == ';' {
                words.push(";".to_owned());
            }
        } else if next == '"' || SINGLE_QUOTES.contains(&next) {
            let is_quote =
                |character: &char| if next == '"' { *character == '"' } else { SINGLE_QUOTES.contains(character) };
            let word = word.get_or_insert_default();
            loop {
                let inner = rest.next()?;
                // Two quotes stand for one, and one alone ends the string.
                if is_quote(&inner) && rest.next_if(is_quote).is_none() {
                    break;
                }
                word.push(inner);
            }
        } else {
            word.get_or_insert_default().push(next);
        }
    }
    words.extend(word);
    Some(words)
}

#[cfg(test)]
mod tests {
    use super::Shell::{Posix, PowerShell};

    #[test]
    fn any_text_stays_one_word() {
        let words =
            [r"C:\Program Files\tk.exe", "hook", "--db", r"C:\it's $me; `a` & %b% ’c’.db", ""].map(String::from);
        let command = r"& 'C:\Program Files\tk.exe' hook --db 'C:\it''s $me; `a` & %b% ’’c’’.db' ''";
        assert_eq!(PowerShell.command(&words), command);
        assert_eq!(PowerShell.words(command)[1..], words);
        assert_eq!(Posix.words(&Posix.command(&words)), words);
    }

    #[test]
    fn a_users_own_powershell_is_split_into_words() {
        assert_eq!(PowerShell.words(r#"say;& "C:\a's b" c\d;"#), ["say", ";", "&", r"C:\a's b", r"c\d", ";"]);
        assert_eq!(PowerShell.words("say 'open"), [""; 0]);
    }
}
