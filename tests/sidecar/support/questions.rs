//! The model-labelled questions of `fixtures/questions`, and how many of them a search answers.

use std::fmt;

use serde_json::{Value, json};

use super::{Sidecar, each, fixture, with};

/// A question, and the name of the session that answers it.
pub struct Question {
    pub session: String,
    pub text: String,
}

/// The shares of some questions whose session came first, and among the first five.
pub struct Recall {
    pub first: f64,
    pub in_first_five: f64,
    missed: Vec<String>,
}

/// Each session of the file starts with `= ID PROJECT DATE`, and each later line is `SPEAKER: TEXT`.
pub fn add_composed_sessions(sidecar: &mut Sidecar) {
    for session in read("sessions.txt").split("\n\n") {
        let mut lines = session.lines();
        let ["=", id, project, date] = lines.next().unwrap().split(' ').collect::<Vec<_>>()[..] else {
            panic!("the first line is wrong in {session}")
        };
        let entry = |line: &str| {
            let item = match line.split_once(": ").unwrap() {
                ("tool", text) => json!({"kind": "toolResult", "callId": "call", "content": text}),
                (role, text) => json!({"kind": "message", "role": role, "content": text}),
            };
            with(item, json!({"at": format!("{date}T12:00:00Z")}))
        };
        sidecar.ok("session/create", json!({"sessionId": id, "cwd": format!("/work/{project}")}));
        sidecar.append(id, &lines.map(entry).collect::<Vec<_>>());
    }
}

/// The questions to work against, and those held out. Each line is `SESSION: QUESTION`.
pub fn halves(file: &str) -> [Vec<Question>; 2] {
    let mut halves = [Vec::new(), Vec::new()];
    for (index, line) in read(file).lines().enumerate() {
        let (session, text) = line.split_once(": ").unwrap();
        // Questions come in pairs, whose first is often the harder. Each half gets as many firsts as seconds.
        halves[(index + index / 2) % 2].push(Question { session: session.to_owned(), text: text.to_owned() });
    }
    halves
}

impl Recall {
    /// `id_of` gives the id of the session that a question names.
    pub fn of(sidecar: &mut Sidecar, questions: &[Question], id_of: impl Fn(&str) -> String) -> Self {
        let (mut first, mut missed) = (0, Vec::new());
        for Question { session, text } in questions {
            let found = sidecar.ok("session/search", json!({"query": text, "match": "best"}));
            let mut sessions: Vec<Value> = serde_json::from_value(each(&found["hits"], "sessionId")).unwrap();
            sessions.dedup();
            match sessions.iter().position(|id| *id == id_of(session)) {
                Some(0) => first += 1,
                Some(1..5) => {}
                _ => missed.push(text.clone()),
            }
        }
        let share = |count: usize| count as f64 / questions.len() as f64;
        Self { first: share(first), in_first_five: share(questions.len() - missed.len()), missed }
    }
}

impl fmt::Display for Recall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { first, in_first_five, missed } = self;
        write!(f, "{:.0}% first, {:.0}% in the first five; missed: {missed:?}", first * 100.0, in_first_five * 100.0)
    }
}

fn read(file: &str) -> String {
    std::fs::read_to_string(fixture(&format!("questions/{file}"))).unwrap()
}
