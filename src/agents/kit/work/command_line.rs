//! Splits a shell's command line into its simple commands. It expands no variables, and never fails on bad syntax.

use std::iter::Peekable;
use std::str::Chars;

#[derive(Debug, Default, PartialEq)]
pub struct SimpleCommand {
    pub words: Vec<String>,
    /// The files after `<`.
    pub inputs: Vec<String>,
    /// The files after `>` and `>>`.
    pub outputs: Vec<String>,
    pub here_document: String,
    /// Present if the command is ended by `(` or `)`.
    pub subshell: Option<Subshell>,
}

#[derive(Debug, PartialEq)]
pub enum Subshell {
    Starts,
    Ends,
}

type Text<'a> = Peekable<Chars<'a>>;

pub fn split(line: &str) -> Vec<SimpleCommand> {
    let (text, mut commands, mut command) = (&mut line.chars().peekable(), Vec::new(), SimpleCommand::default());
    // The here-documents that start on the next line. Each has its command's index, and the line that ends it.
    let mut pending_here_documents = Vec::<(usize, String)>::new();
    while let Some(&next) = text.peek() {
        match next {
            '\n' | ';' | '&' | '|' | '(' | ')' => {
                text.next();
                if next == '&' && text.peek() == Some(&'>') {
                    continue;
                }
                command.subshell = match next {
                    '(' => Some(Subshell::Starts),
                    ')' => Some(Subshell::Ends),
                    _ => None,
                };
                commands.push(std::mem::take(&mut command));
                if next == '\n' {
                    for (command_index, end) in std::mem::take(&mut pending_here_documents) {
                        commands[command_index].here_document = here_document(text, &end);
                    }
                }
            }
            '<' | '>' => {
                let operator: String = std::iter::from_fn(|| text.next_if(|c| "<>&|".contains(*c))).collect();
                let target = word(text);
                match operator.as_str() {
                    "<" => command.inputs.push(target),
                    ">" | ">>" | ">|" => command.outputs.push(target),
                    "<<" => pending_here_documents.push((commands.len(), target)),
                    _ => {}
                }
            }
            '#' => while text.next_if(|c| *c != '\n').is_some() {},
            _ if next.is_whitespace() => drop(text.next()),
            _ => {
                let word = word(text);
                let is_descriptor = matches!(word.as_str(), "1" | "2") && text.peek() == Some(&'>');
                if !is_descriptor {
                    command.words.push(word);
                }
            }
        }
    }
    commands.push(command);
    commands.retain(|command| *command != SimpleCommand::default());
    commands
}

fn word(text: &mut Text<'_>) -> String {
    while text.next_if(|c| matches!(c, ' ' | '\t')).is_some() {}
    let (mut word, mut quote) = (String::new(), None);
    while let Some(next) = text.next_if(|c| quote.is_some() || !c.is_whitespace() && !";&|()<>".contains(*c)) {
        match (next, quote) {
            ('"' | '\'', None) => quote = Some(next),
            _ if Some(next) == quote => quote = None,
            // A backslash before a letter is more likely to be part of a Windows path than an escape.
            ('\\', None | Some('"')) => match text.next_if(|c| !c.is_alphanumeric() && !"._".contains(*c)) {
                Some('\n') => {}
                escaped => word.push(escaped.unwrap_or('\\')),
            },
            _ => word.push(next),
        }
    }
    word
}

fn here_document(text: &mut Text<'_>, end: &str) -> String {
    let mut document = String::new();
    while text.peek().is_some() {
        let line: String = text.by_ref().take_while(|c| *c != '\n').collect();
        if line.trim() == end.trim_start_matches('-') {
            break;
        }
        document.extend([&line, "\n"]);
    }
    document
}
