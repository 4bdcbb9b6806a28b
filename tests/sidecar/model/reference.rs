//! What the documentation says that each call does, in memory and with no thought for speed.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};

use super::session::{Session, Stamped, Step};
use crate::support::with;

pub const ATTRIBUTES: [&str; 6] = ["title", "persona", "bindings", "plans", "tags", "metadata"];
pub const APPROVALS: [&str; 3] = ["interactive", "auto", "yolo"];

/// The error is a `data.kind`.
type Outcome<T = Value> = Result<T, &'static str>;

#[derive(Default)]
pub struct Reference {
    pub stores: [Store; 2],
    /// It stands for the clock, and never shows one time twice.
    pub turn: u32,
    /// The id of the fork that a session makes when a step contradicts it.
    divergences: HashMap<(String, u32), String>,
}

#[derive(Clone, Default)]
pub struct Store {
    pub sessions: BTreeMap<String, Session>,
    active: Option<String>,
    active_config: Value,
    last_active: Option<String>,
}

/// One call, on a copy of the store that is dropped if the call is refused.
struct Call<'a> {
    store: Store,
    id: &'a str,
    params: &'a Value,
    turn: u32,
}

impl Reference {
    pub fn call(&mut self, store: usize, method: &str, params: &Value) -> Outcome {
        self.turn += 1;
        let id = params["sessionId"].as_str().unwrap();
        let mut call = Call { store: self.stores[store].clone(), id, params, turn: self.turn };
        let result = match method {
            "session/create" | "session/patch" => call.patch(),
            "session/append" => call.append(),
            "session/exclude" => call.exclude(),
            "session/window" => call.window_start().map(|start| call.session().state().window(start)),
            "session/fork" => call.fork(),
            "session/rewind" => call.rewind(),
            "session/switch" => call.switch(),
            "checkpoint/create" => call.create_checkpoint(),
            "checkpoint/restore" => call.restore_checkpoint(),
            "checkpoint/delete" => call.delete_checkpoint(),
            other => unreachable!("{other} is not modelled"),
        }?;
        self.turn = call.turn;
        if params["dryRun"] != true {
            self.stores[store] = call.store;
        }
        Ok(result)
    }

    /// Returns the session that `initialize` offers.
    pub fn restart(&mut self, store: usize) -> Value {
        let store = &mut self.stores[store];
        (store.active, store.active_config) = (None, Value::Null);
        json!(store.last_active)
    }

    /// Returns the id and status of the import. Two things follow from hashes, and so are taken from the
    /// `observed` view: a new fork's id, and which of two attributes with one counter wins.
    pub fn send(&mut self, from: usize, id: &str, observed: &Value) -> Value {
        self.turn += 1;
        let mut incoming =
            Session { consents_to_yolo: false, known_config: Value::Null, ..self.stores[from].sessions[id].clone() };
        let sessions = &mut self.stores[1 - from].sessions;
        let (mut id, mut contradicted) = (id.to_owned(), None);
        while let Some(ours) = sessions.get_mut(&id) {
            let Some(at) = divergence(&ours.log, &incoming.log) else {
                return json!([id, if merge(ours, incoming, observed) { "extended" } else { "unchanged" }]);
            };
            let fork = self.divergences.entry((id.clone(), incoming.log[at].0));
            let fork = fork.or_insert(observed["session"]["sessionId"].as_str().unwrap().to_owned());
            contradicted = Some((std::mem::replace(&mut id, fork.clone()), at));
        }
        if let Some((original, at)) = &contradicted {
            let mut origin = json!({"sessionId": original});
            if let Step::Entry(entry) = &incoming.log[*at].1 {
                origin = forked_from(original, &incoming.state().node(&entry["id"]).unwrap().parent);
            }
            incoming.log.insert(*at, (0, Step::Inherit));
            incoming.set(self.turn, "forkedFrom", origin);
            incoming.consents_to_yolo = sessions[original].consents_to_yolo;
            incoming.known_config = sessions[original].known_config.clone();
        }
        sessions.insert(id.clone(), incoming);
        json!([id, if contradicted.is_some() { "forked" } else { "created" }])
    }
}

/// The first step of `theirs` that contradicts our conversation.
fn divergence(ours: &[Stamped], theirs: &[Stamped]) -> Option<usize> {
    let conversation = |log: &[Stamped]| (0..log.len()).filter(|&at| log[at].1.is_conversation()).collect::<Vec<_>>();
    let mut pairs = conversation(ours).into_iter().zip(conversation(theirs));
    pairs.find(|&(our, their)| ours[our] != theirs[their]).map(|(_, their)| their)
}

/// Adds what `ours` lacks, and returns whether there was any.
fn merge(ours: &mut Session, theirs: Session, observed: &Value) -> bool {
    let (mut unmatched, size) = (ours.log.clone(), ours.log.len() + ours.versions.len());
    for step in theirs.log {
        match unmatched.iter().position(|known| *known == step) {
            Some(at) => drop(unmatched.remove(at)),
            None => ours.log.push(step),
        }
    }
    for (key, (counter, value)) in theirs.attributes {
        let seen =
            key.strip_prefix("checkpoints/").map_or(&observed["session"][&key], |name| &observed["checkpoints"][name]);
        let is_seen = *seen == value || value.is_null() && [json!({}), json!([])].contains(seen);
        if ours.attributes.get(&key).is_none_or(|(own, _)| counter > *own || counter == *own && is_seen) {
            ours.attributes.insert(key, (counter, value));
        }
    }
    ours.versions.extend(theirs.versions);
    ours.log.len() + ours.versions.len() > size
}

impl Store {
    pub fn view(&self, id: &str) -> Value {
        json!({
            "listed": self.sessions.iter().map(|(id, session)| session.describe(id)).collect::<Value>(),
            "active": {"sessionId": self.active, "config": self.active_config},
            "view": self.sessions[id].view(id),
        })
    }
}

impl Call<'_> {
    fn patch(&mut self) -> Outcome {
        let (params, turn) = (self.params, self.turn);
        if let Some(config) = params.get("config") {
            require(config.is_null() || is_valid(config), "invalidConfig")?;
            self.commit_config(config.clone());
        }
        for (key, value) in ATTRIBUTES.iter().filter_map(|key| Some((key, params.get(key)?))) {
            self.session().set(turn, key, value.clone());
        }
        Ok(self.described())
    }

    fn append(&mut self) -> Outcome {
        let (entries, head) = (self.params["entries"].as_array().unwrap(), self.expect_head());
        let mut is_retry = true;
        for entry in entries {
            let state = self.session().state();
            let body = |entry: &Value| with(entry.clone(), json!({"excluded": null}));
            if let Some(known) = state.node(&entry["id"]) {
                let is_active = state.branch(&state.tip).iter().any(|each| each["id"] == entry["id"]);
                require(is_active && body(&known.entry) == body(entry), "conflict")?;
                continue;
            }
            let keepable: Vec<_> =
                state.branch(&state.tip).iter().chain([entry]).map(|each| each["id"].clone()).collect();
            let mut kept = entry.get("keepFrom").into_iter().chain(entry["keep"].as_array().into_iter().flatten());
            require(kept.all(|id| keepable.contains(id)), "invalidParams")?;
            self.record(Step::Entry(entry.clone()));
            is_retry = false;
        }
        if !is_retry {
            head?;
        }
        Ok(
            json!({"head": self.session().head(), "entryIds": entries.iter().map(|entry| &entry["id"]).collect::<Vec<_>>()}),
        )
    }

    fn exclude(&mut self) -> Outcome {
        let excluded = self.params["excluded"] != false;
        for id in self.params["entryIds"].as_array().unwrap() {
            if (self.session().state().node(id).ok_or("notFound")?.entry["excluded"] == true) != excluded {
                self.record(Step::Exclude { id: id.clone(), excluded });
            }
        }
        Ok(self.described())
    }

    fn fork(&mut self) -> Outcome {
        let original = self.session().clone();
        let mut fork = Session {
            log: original.log.clone(),
            consents_to_yolo: original.consents_to_yolo,
            known_config: original.known_config.clone(),
            ..Session::default()
        };
        if let Some(last) = self.params.get("atEntryId") {
            let adds_it = |(_, step): &Stamped| matches!(step, Step::Entry(entry) if entry["id"] == *last);
            let later = fork.log.split_off(fork.log.iter().position(adds_it).ok_or("notFound")? + 1);
            // What was excluded since stays excluded.
            let state = fork.state();
            let amends = |(_, step): &Stamped| matches!(step, Step::Exclude { id, .. } if state.node(id).is_some());
            fork.log.extend(later.into_iter().filter(amends));
        }
        fork.set(self.turn, "forkedFrom", forked_from(self.id, &fork.state().tip));
        fork.log.push((0, Step::Inherit));
        ATTRIBUTES.iter().for_each(|key| fork.set(self.turn, key, original.get(key)));
        let id = self.params["newSessionId"].as_str().unwrap();
        let result = json!({"session": fork.describe(id)});
        require(self.store.sessions.insert(id.to_owned(), fork).is_none(), "conflict").map(|()| result)
    }

    fn rewind(&mut self) -> Outcome {
        self.expect_head()?;
        let (to, state) = (&self.params["entryId"], self.session().state());
        require(to.is_null() || state.node(to).is_some(), "notFound")?;
        let config = state.node(to).filter(|_| self.params["keepConfig"] != true).map(|node| node.config.clone());
        self.go_back(to.clone(), None, config.unwrap_or_default())
    }

    fn create_checkpoint(&mut self) -> Outcome {
        require(self.checkpoint().is_err(), "conflict")?;
        let state = self.session().state();
        let start = self.window_start()?.or(state.start);
        let checkpoint =
            json!({"name": self.params["name"], "entryId": state.tip, "windowStart": start, "config": state.config});
        self.set_checkpoint(checkpoint.clone());
        Ok(json!({"checkpoint": checkpoint}))
    }

    fn restore_checkpoint(&mut self) -> Outcome {
        self.expect_head()?;
        let mut checkpoint = self.checkpoint()?;
        let start = checkpoint["windowStart"].as_u64().map(|start| start as usize);
        self.go_back(checkpoint["entryId"].take(), start, checkpoint["config"].take())
    }

    fn delete_checkpoint(&mut self) -> Outcome {
        let checkpoint = self.checkpoint()?;
        self.set_checkpoint(Value::Null);
        Ok(json!({"checkpoint": checkpoint}))
    }

    fn go_back(&mut self, to: Value, start: Option<usize>, config: Value) -> Outcome {
        let before = self.session().state();
        if (&to, start.or_else(|| before.node(&to)?.start)) != (&before.tip, before.start) {
            self.record(Step::Rewind { to, start });
        }
        let config = if config.is_null() { before.config.clone() } else { config };
        let mut warnings = json!([]);
        if config != before.config || self.params.get("overrides").is_some() {
            let config = self.restore(config)?;
            warnings = self.warnings(&before.config, &config);
            self.commit_config(config);
        }
        let after = self.session().state();
        Ok(with(self.described(), json!({"warnings": warnings, "window": after.window(None)})))
    }

    fn switch(&mut self) -> Outcome {
        self.expect_head()?;
        let state = self.session().state();
        let config = self.restore(state.config.clone())?;
        let warnings = self.warnings(&self.store.active_config.clone(), &config);
        if self.params["dryRun"] != true {
            (self.store.active, self.store.last_active) = (Some(self.id.to_owned()), Some(self.id.to_owned()));
            self.commit_config(config.clone());
        }
        let mut env = json!({"THREADKEEP_SESSION_ID": self.id});
        if let Some(staff) = self.session().get("bindings").get("staffId") {
            env["THREADKEEP_STAFF_ID"] = staff.clone();
        }
        Ok(with(
            self.described(),
            json!({"config": config, "env": env, "warnings": warnings, "window": state.window(None)}),
        ))
    }

    /// The one check of a stored config.
    fn restore(&mut self, stored: Value) -> Outcome {
        let params = self.params;
        let overrides = params.get("overrides").cloned().unwrap_or(json!({}));
        let config = with(if stored.is_null() { json!({}) } else { stored }, overrides);
        require(is_valid(&config), "invalidConfig")?;
        let is_bound = !self.session().get("bindings")["staffId"].is_null();
        require(is_bound || params.get("requireBindings").is_none(), "missingBinding")?;
        let consents = params["overrides"]["approval"] == "yolo" || params["accept"] == json!(["approval"]);
        require(config["approval"] != "yolo" || consents || self.session().consents_to_yolo, "consentRequired")?;
        Ok(config)
    }

    fn warnings(&mut self, previous: &Value, config: &Value) -> Value {
        let is_looser_than = |before: &Value| !before.is_null() && looseness(config) > looseness(before);
        let is_answered =
            !self.params["overrides"]["approval"].is_null() || self.params["accept"] == json!(["approval"]);
        let warns = is_looser_than(previous) || !is_answered && is_looser_than(&self.session().known_config);
        json!(Vec::from_iter(warns.then_some("approvalLoosened")))
    }

    fn commit_config(&mut self, config: Value) {
        if !config.is_null() {
            self.session().known_config = config.clone();
        }
        self.session().consents_to_yolo |= config["approval"] == "yolo";
        if self.store.active.as_deref() == Some(self.id) {
            self.store.active_config = config.clone();
        }
        if self.session().state().config != config {
            self.record(Step::Config(config));
        }
    }

    fn checkpoint(&mut self) -> Outcome {
        let key = self.checkpoint_key();
        Some(self.session().get(&key)).filter(|checkpoint| !checkpoint.is_null()).ok_or("notFound")
    }

    fn set_checkpoint(&mut self, checkpoint: Value) {
        let (turn, key) = (self.turn, self.checkpoint_key());
        self.session().set(turn, &key, checkpoint);
    }

    fn checkpoint_key(&self) -> String {
        format!("checkpoints/{}", self.params["name"].as_str().unwrap())
    }

    fn window_start(&mut self) -> Outcome<Option<usize>> {
        let (start, state) = (self.params["windowStart"].as_u64().map(|start| start as usize), self.session().state());
        require(start.unwrap_or(0) <= state.branch(&state.tip).len(), "invalidParams").map(|()| start)
    }

    fn expect_head(&mut self) -> Outcome<()> {
        let head = self.session().head();
        require(self.params.get("expectedHead").is_none_or(|expected| *expected == head), "conflict")
    }

    fn record(&mut self, step: Step) {
        self.turn += 1;
        let turn = self.turn;
        self.session().log.push((turn, step));
    }

    fn described(&mut self) -> Value {
        let id = self.id;
        json!({"session": self.session().describe(id)})
    }

    fn session(&mut self) -> &mut Session {
        self.store.sessions.entry(self.id.to_owned()).or_default()
    }
}

fn require(holds: bool, kind: &'static str) -> Outcome<()> {
    holds.then_some(()).ok_or(kind)
}

fn is_valid(config: &Value) -> bool {
    let has_model = config["model"].as_str().is_some_and(|model| !model.trim().is_empty());
    config["provider"] == "anthropic" && has_model && looseness(config).is_some()
}

fn looseness(config: &Value) -> Option<usize> {
    APPROVALS.iter().position(|approval| config["approval"] == *approval)
}

fn forked_from(session: &str, entry: &Value) -> Value {
    if entry.is_null() { json!({"sessionId": session}) } else { json!({"sessionId": session, "entryId": entry}) }
}
