//! Rebuilds a chat from its file, which is a log of edits to one JSON object. Requests that an undo or an edit has
//! removed from the chat are kept too, and become side branches.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use crate::agents::kit::{Input, Transcript};
use crate::formats::lines::{self, Lines};
use crate::model::error::Result;
use crate::model::json::{Json, Node, Object};

/// Far deeper than any edit reaches, and shallow enough for recursion.
const LONGEST_PATH: usize = 16;
/// How many requests the damaged lines of one log may be taken to have held.
const MOST_LOST_REQUESTS: usize = 10_000;

#[derive(Default)]
pub struct Chat {
    /// The chat's object, without its requests.
    members: Value,
    /// Every request that the chat has ever had, oldest first.
    pub requests: Vec<Request>,
    /// The chat's present list, as indexes into `requests`. One that was lost with a damaged line has none.
    pub listed: Vec<Option<usize>>,
    by_parent_and_id: HashMap<(Option<usize>, String), usize>,
    /// How long the list was at the last damaged line.
    damaged_at: Option<usize>,
    lost_requests: usize,
}

pub struct Request {
    pub parent: Option<usize>,
    pub follows_damage: bool,
    value: Value,
}

/// A JSON value that is parsed only as deep as edits reach into it.
#[derive(Serialize)]
#[serde(untagged)]
enum Value {
    Whole(Json),
    Object(BTreeMap<String, Value>),
    Array(Vec<Value>),
}

#[derive(Clone, Copy)]
enum Edit<'a> {
    /// To delete is to set to null.
    Set(Node<'a>),
    /// Cuts the array to `length`, and then adds `items`.
    Push { length: Option<usize>, items: Node<'a> },
}

/// `input` is a log, or the whole object on one line.
pub fn replay(transcript: &mut Transcript<'_>, input: &Input) -> Result<Chat> {
    let (mut chat, mut problems) = (Chat::default(), 0);
    transcript.read_lines(input, |transcript, record| {
        if transcript.problem_count() > problems {
            chat.damaged_at = Some(chat.listed.len());
        }
        chat.apply(transcript, record);
        problems = transcript.problem_count();
        Ok(())
    })?;
    Ok(chat)
}

/// The file's object, unless it is a log.
pub fn whole_object(input: &Input) -> Result<Option<Json>> {
    let is_named_so = input.path.ends_with(".json");
    if !is_named_so && Lines::open(input)?.next_line()?.is_none_or(|(_, line)| line != b"{") {
        return Ok(None);
    }
    match lines::document(input)? {
        Ok(document) => Ok(Some(document)),
        Err(_) if lines::find_in_records(input, |first| Some(first.get("kind").u64() == Some(0)))? == Some(true) => {
            Ok(None)
        }
        Err(error) => Err(input.refuse(Some(error.line() as u64), lines::describe_invalid(&error))),
    }
}

impl Chat {
    pub fn members(&self) -> Json {
        Json::of(&self.members)
    }

    fn apply(&mut self, transcript: &mut Transcript<'_>, record: &Object<'_>) {
        let (kind, value) = (record.get("kind"), record.get("v"));
        let edit = match kind.u64() {
            None if record.has("requests") => return self.start_anew(record),
            Some(0) => return self.start_anew(&value.object()),
            Some(1 | 3) => Edit::Set(value),
            Some(2) => Edit::Push { length: index(record.get("i")), items: value },
            _ => return transcript.unknown(&format!("kind {}", kind.to_plain_text())),
        };
        let applied = match &record.get("k").array()[..] {
            path if path.len() > LONGEST_PATH => None,
            [first, rest @ ..] if first.text() == r#""requests""# => self.edit_requests(rest, edit),
            [] => None,
            path => self.members.edit(path, edit),
        };
        if applied.is_none() {
            transcript.problem("the line edits something that the chat does not have, and is left out");
        }
    }

    fn start_anew(&mut self, chat: &Object<'_>) {
        self.members = Value::Whole(chat.keeping(|key| key != "requests"));
        self.edit_requests(&[], Edit::Set(chat.get("requests")));
    }

    fn edit_requests(&mut self, path: &[Node<'_>], edit: Edit<'_>) -> Option<()> {
        let Some((position, rest)) = path.split_first() else {
            let (length, items) = match edit {
                Edit::Set(items) => (Some(0), items),
                Edit::Push { length, items } => (length, items),
            };
            self.listed.truncate(length.unwrap_or(usize::MAX));
            for request in items.items() {
                self.push(request.to_json());
            }
            return Some(());
        };
        let position = index(*position)?;
        if position == self.listed.len() && rest.is_empty() {
            self.push(Json::null());
        } else if position >= self.listed.len() {
            self.make_room_for_lost_requests(position)?;
        }
        self.requests[self.listed[position]?].value.edit(rest, edit)
    }

    /// Adds a request to the list. One with the same id and parent as an earlier request replaces that.
    fn push(&mut self, request: Json) {
        let parent = self.listed.iter().rev().find_map(|&index| index);
        let index = match request.node().object().get("requestId").string() {
            Some(id) => *self.by_parent_and_id.entry((parent, id)).or_insert(self.requests.len()),
            None => self.requests.len(),
        };
        let follows_damage = self.damaged_at == Some(self.listed.len());
        match self.requests.get_mut(index) {
            Some(known) => known.value = Value::Whole(request),
            None => self.requests.push(Request { parent, follows_damage, value: Value::Whole(request) }),
        }
        self.listed.push(Some(index));
    }

    /// An edit past the end of the list shows that a damaged line added requests, and how many.
    fn make_room_for_lost_requests(&mut self, position: usize) -> Option<()> {
        let start = self.damaged_at?.min(self.listed.len());
        let count = (position - self.listed.len()).checked_add(1)?;
        self.lost_requests = self.lost_requests.checked_add(count).filter(|&lost| lost <= MOST_LOST_REQUESTS)?;
        if start == self.listed.len() {
            // The edits bring the response, although its prompt is gone.
            self.listed.resize(position, None);
            self.damaged_at = Some(position);
            self.push(Json::null());
        } else {
            self.listed.splice(start..start, vec![None; count]);
        }
        Some(())
    }
}

impl Request {
    pub fn to_json(&self) -> Json {
        Json::of(&self.value)
    }
}

impl Default for Value {
    fn default() -> Self {
        Self::Whole(Json::null())
    }
}

impl Value {
    /// None if the path leads nowhere.
    fn edit(&mut self, path: &[Node<'_>], edit: Edit<'_>) -> Option<()> {
        match (path.split_first(), edit) {
            (Some((step, rest)), _) => self.child(*step)?.edit(rest, edit)?,
            (None, Edit::Set(value)) => *self = Self::of(value),
            (None, Edit::Push { length, items }) => {
                let elements = self.as_array()?;
                elements.truncate(length.unwrap_or(usize::MAX));
                elements.extend(items.items().map(Self::of));
            }
        }
        Some(())
    }

    fn of(value: Node<'_>) -> Self {
        Self::Whole(value.to_json())
    }

    fn child(&mut self, step: Node<'_>) -> Option<&mut Self> {
        if let Some(key) = step.string() {
            return Some(self.as_object()?.entry(key).or_default());
        }
        let (items, position) = (self.as_array()?, index(step)?);
        if position == items.len() {
            items.push(Self::default());
        }
        items.get_mut(position)
    }

    /// Null counts as an empty one.
    fn as_object(&mut self) -> Option<&mut BTreeMap<String, Self>> {
        if let Self::Whole(json) = self
            && (json.is_null() || json.text().starts_with('{'))
        {
            let members = json.node().object().iter().map(|(key, value)| (key.to_owned(), Self::of(value))).collect();
            *self = Self::Object(members);
        }
        if let Self::Object(members) = self { Some(members) } else { None }
    }

    /// Null counts as an empty one.
    fn as_array(&mut self) -> Option<&mut Vec<Self>> {
        if let Self::Whole(json) = self
            && (json.is_null() || json.text().starts_with('['))
        {
            let items = json.node().items().map(Self::of).collect();
            *self = Self::Array(items);
        }
        if let Self::Array(items) = self { Some(items) } else { None }
    }
}

fn index(number: Node<'_>) -> Option<usize> {
    number.u64()?.try_into().ok()
}
