//! What the usual shell commands do to the files that they name, and whether they commit.

use super::command_line::{self, SimpleCommand, Subshell};
use super::intent::{CallIntent, CommitOutput};
use crate::model::file_path::{file_name, join};

/// Words that come before the program.
const PREFIXES: &[&str] = &["sudo", "env", "time", "command", "if", "then", "else", "do", "!", "{"];
const SHELLS: &[&str] = &["sh", "bash", "zsh", "dash", "pwsh", "powershell"];
const READERS: &[&str] = &["cat", "head", "tail", "nl", "less", "more", "bat", "tac", "get-content", "type"];
/// Their first operand is a pattern or a program, and the others are files.
const FILTERS: &[&str] = &["sed", "awk", "perl", "grep", "rg", "jq"];
/// The options of `grep` and `rg` that a count follows.
const COUNT_OPTIONS: &[&str] = &["-A", "-B", "-C", "-m"];
const CHANGERS: &[&str] = &["tee", "rm", "touch", "set-content", "add-content", "remove-item"];
/// With these, git prints the hashes of commits that are already there.
const GIT_HISTORY: &[&str] = &["log", "show", "rev-parse", "reflog"];
const GIT_COMMITTING: &[&str] = &["commit", "cherry-pick", "revert", "merge", "rebase"];
/// How many shells may start one another, so that no command can exhaust the stack.
const DEEPEST_SHELL: usize = 3;

/// Adds what `line` does when it runs in `folder`, which is empty for the session's own.
pub fn add(intent: &mut CallIntent, line: &str, folder: &str) {
    Shell { intent, folder: folder.to_owned(), has_shown_history: false, has_committed: false }.run(line, 0);
}

struct Shell<'a> {
    intent: &'a mut CallIntent,
    folder: String,
    has_shown_history: bool,
    has_committed: bool,
}

impl Shell<'_> {
    fn run(&mut self, line: &str, depth: usize) {
        // A `cd` lasts only until its shell or its subshell ends.
        let (first_folder, mut outer_folders) = (self.folder.clone(), Vec::new());
        for SimpleCommand { words, inputs, outputs, here_document, subshell } in command_line::split(line) {
            self.read(&inputs);
            self.change(&outputs);
            let is_before_program = |word: &&str| PREFIXES.contains(word) || word.contains('=');
            let mut words = words.iter().map(String::as_str).skip_while(is_before_program);
            let program = program_name(words.next().unwrap_or_default());
            let arguments: Vec<_> = words.collect();
            let operands = operands_among(&arguments);
            match (program.as_str(), &operands[..]) {
                ("cd", [folder, ..]) => self.folder = join(&self.folder, folder),
                ("git", _) => self.git(&arguments),
                ("apply_patch", _) => {
                    let patch = operands.first().copied().unwrap_or(&here_document);
                    self.intent.add_patch(patch, &self.folder);
                }
                ("cp", [sources @ .., target]) => self.change(&destinations(sources, target)),
                ("mv", _) => self.change(&moved_files(&operands)),
                ("sed" | "perl", [_, files @ ..]) if arguments.iter().any(|word| edits_in_place(word)) => {
                    // BSD's sed takes an empty suffix before its program.
                    self.change(if operands[0].is_empty() { files.get(1..).unwrap_or_default() } else { files });
                }
                (name, [.., script]) if SHELLS.contains(&name) && depth < DEEPEST_SHELL => self.run(script, depth + 1),
                (name, files) if READERS.contains(&name) => self.read(files),
                (name, [_, files @ ..]) if FILTERS.contains(&name) => self.read(files),
                (name, files) if CHANGERS.contains(&name) => self.change(files),
                // A project's own way to commit, such as `npm run commit`.
                (name, _) if name.contains("commit") || name != "echo" && operands.contains(&"commit") => {
                    self.expect_commit_in(CommitOutput::SummaryLine);
                }
                _ => {}
            }
            match subshell {
                Some(Subshell::Starts) => outer_folders.push(self.folder.clone()),
                Some(Subshell::Ends) if let Some(outer) = outer_folders.pop() => self.folder = outer,
                _ => {}
            }
        }
        self.folder = first_folder;
    }

    fn git(&mut self, mut arguments: &[&str]) {
        let mut folder = String::new();
        let (action, rest) = loop {
            arguments = match arguments {
                ["-C", path, rest @ ..] => {
                    folder = join(&folder, path);
                    rest
                }
                ["-c", _, rest @ ..] => rest,
                [option, rest @ ..] if option.starts_with('-') => rest,
                [action, rest @ ..] => break (*action, rest),
                [] => return,
            };
        };
        if GIT_COMMITTING.contains(&action) {
            self.expect_commit_in(CommitOutput::SummaryLine);
            self.has_committed |= action == "commit";
        } else if GIT_HISTORY.contains(&action) {
            if self.has_committed && !self.has_shown_history {
                self.expect_commit_in(CommitOutput::SummaryLineOrFirstHash);
            }
            self.has_shown_history = true;
        } else if matches!(action, "rm" | "mv") && !rest.contains(&"--cached") {
            let operands = operands_among(rest);
            let files = if action == "mv" { moved_files(&operands) } else { to_strings(&operands) };
            self.change(&files.iter().map(|file| join(&folder, file)).collect::<Vec<_>>());
        }
    }

    fn expect_commit_in(&mut self, output: CommitOutput) {
        self.intent.commit_output = self.intent.commit_output.max(output);
    }

    fn read(&mut self, operands: &[impl AsRef<str>]) {
        self.intent.reads.extend(files_among(operands, &self.folder));
    }

    fn change(&mut self, operands: &[impl AsRef<str>]) {
        self.intent.changes.extend(files_among(operands, &self.folder));
    }
}

/// Leaves out options, and the counts that would be taken for the pattern of a search.
fn operands_among<'a>(arguments: &[&'a str]) -> Vec<&'a str> {
    let is_count =
        |index: usize| index > 0 && COUNT_OPTIONS.contains(&arguments[index - 1]) && is_number(arguments[index]);
    let operands = arguments.iter().enumerate().filter(|&(index, word)| !word.starts_with('-') && !is_count(index));
    operands.map(|(_, word)| *word).collect()
}

fn is_number(word: &str) -> bool {
    word.parse::<u64>().is_ok()
}

/// Where `cp` or `mv` puts `sources`. Only the way it is written can tell that `target` is a folder.
fn destinations(sources: &[&str], target: &str) -> Vec<String> {
    let is_folder = sources.len() > 1 || target.ends_with('/') || matches!(file_name(target), "." | "..");
    if is_folder {
        sources.iter().map(|source| join(target, file_name(source))).collect()
    } else {
        to_strings(&[target])
    }
}

/// A move changes a file under its old path and under its new one.
fn moved_files(operands: &[&str]) -> Vec<String> {
    let [sources @ .., target] = operands else { return Vec::new() };
    [to_strings(sources), destinations(sources, target)].concat()
}

fn to_strings(words: &[&str]) -> Vec<String> {
    words.iter().map(ToString::to_string).collect()
}

/// Leaves out numbers, devices, and what only the shell could have expanded.
fn files_among(operands: &[impl AsRef<str>], folder: &str) -> Vec<String> {
    let is_file = |word: &&str| {
        !word.is_empty() && !is_number(word) && !word.starts_with("/dev/") && !word.contains(['$', '*', '`', '\n'])
    };
    operands.iter().map(AsRef::as_ref).filter(is_file).map(|file| join(folder, file)).collect()
}

fn program_name(word: &str) -> String {
    word.rsplit(['/', '\\']).next().unwrap_or(word).to_lowercase().trim_end_matches(".exe").to_owned()
}

fn edits_in_place(argument: &str) -> bool {
    let letters = argument.strip_prefix('-').map(|letters| letters.trim_start_matches(['0', 'p', 'n', 'E', 'r']));
    argument.starts_with("--in-place") || letters.is_some_and(|letters| letters.starts_with('i'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn intent_of(line: &str) -> CallIntent {
        let mut intent = CallIntent::default();
        add(&mut intent, line, "");
        intent
    }

    #[test]
    fn commands_change_and_read_the_files_that_they_name() {
        let cases: [(&str, &[&str], &[&str]); _] = [
            ("cat a.ts 'b c.ts' d\\ e.ts | head -n 20", &[], &["a.ts", "b c.ts", "d e.ts"]),
            ("cd src && nl -ba a.ts | sed -n '1,20p'", &[], &["src/a.ts"]),
            ("bash -lc \"sed -n 1,9p a.ts; rg -n 'x|y' b.ts\"", &[], &["a.ts", "b.ts"]),
            (r"Get-Content -Path src\a.ts", &[], &[r"src\a.ts"]),
            ("sed -i 's/a/b/' a.ts && sed -i '' s/a/b/ b.ts; perl -0pi -e s/a/b/ c.ts", &["a.ts", "b.ts", "c.ts"], &[]),
            ("cat >a.ts <<'END'\nrm b.ts\nit's\nEND\ncat c.ts", &["a.ts"], &["c.ts"]),
            ("X=1 make 2>&1 >/dev/null | tee -a log # cat a.ts", &["log"], &[]),
            (
                "sort <a.ts &>b.ts; cp c.ts d.ts; git -C src mv e.ts f.ts",
                &["b.ts", "d.ts", "src/e.ts", "src/f.ts"],
                &["a.ts"],
            ),
            ("echo 'cat a.ts > b.ts'; ls a.ts; git add a.ts; rm $x *.o", &[], &[]),
            ("(cd a && (cd b; rm c.ts); rm d.ts); sh -c 'cd e'; rm f.ts", &["a/b/c.ts", "a/d.ts", "f.ts"], &[]),
            ("cd a; case $x in y) rm b.ts;; esac; rm c.ts", &["a/b.ts", "a/c.ts"], &[]),
            ("cp src/a.ts lib/; cp b.ts c.ts lib; cp ../d.ts .", &["lib/a.ts", "lib/b.ts", "lib/c.ts", "./d.ts"], &[]),
            ("mv a.ts lib/; git mv -f b.ts lib/; mv", &["a.ts", "lib/a.ts", "b.ts", "lib/b.ts"], &[]),
            ("grep -A 3 a.ts b.ts; grep 404 c.ts; grep -n 404 d.ts", &[], &["b.ts", "c.ts", "d.ts"]),
            ("cat 'unfinished <<", &[], &["unfinished <<"]),
            ("<< > \\", &[r"\"], &[]),
        ];
        for (line, changes, reads) in cases {
            let intent = intent_of(line);
            assert_eq!(intent.changes, changes, "{line}");
            assert_eq!(intent.reads, reads, "{line}");
        }
    }

    #[test]
    fn only_a_command_that_commits_can_name_a_new_commit() {
        let cases = [
            ("git log --grep commit; grep commit log.txt; echo commit", CommitOutput::Nowhere),
            ("git -c user.name=a commit -m \"$(cat <<'E'\nFix\nE\n)\"", CommitOutput::SummaryLine),
            ("npm run commit", CommitOutput::SummaryLine),
            ("git log -3; git commit -qm Fix; git log -1", CommitOutput::SummaryLine),
            ("git commit -qm Fix && git rev-parse HEAD", CommitOutput::SummaryLineOrFirstHash),
        ];
        for (line, expected) in cases {
            assert_eq!(intent_of(line).commit_output, expected, "{line}");
        }
    }
}
