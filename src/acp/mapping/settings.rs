//! The modes, models and options that an agent offers, and the choices among them that a session keeps.

use serde::{Deserialize, Serialize};

use crate::model::config::{Approval, Config};
use crate::model::json::{Json, Members, Node, Object, object, with_member};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Setting {
    /// The model of `session/set_model`, which agents still offer although options have replaced it.
    Model,
    Option(String),
    Mode,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Choice {
    pub setting: Setting,
    pub value: Json,
}

/// What a config keeps under `settings.acp`.
#[derive(Serialize, Deserialize)]
pub struct Settings {
    pub agent: String,
    pub choices: Vec<Choice>,
}

/// Each setting that an agent offers now, in the agent's own words.
#[derive(Default)]
pub struct OfferedSettings(Vec<OfferedSetting>);

struct OfferedSetting {
    setting: Setting,
    state: Json,
}

/// ACP uses other member names in the state of each kind of setting.
struct StateKeys {
    current: &'static str,
    list: &'static str,
    value_in_item: &'static str,
}

impl Setting {
    pub fn name(&self) -> &str {
        match self {
            Self::Model => "model",
            Self::Option(id) => id,
            Self::Mode => "mode",
        }
    }

    fn keys(&self) -> StateKeys {
        match self {
            Self::Model => StateKeys { current: "currentModelId", list: "availableModels", value_in_item: "modelId" },
            Self::Option(_) => StateKeys { current: "currentValue", list: "options", value_in_item: "value" },
            Self::Mode => StateKeys { current: "currentModeId", list: "availableModes", value_in_item: "id" },
        }
    }
}

impl Choice {
    /// The choice that a request makes, if it is one that does.
    pub fn requested(method: &str, params: &Object<'_>) -> Option<Self> {
        let (setting, key) = match method {
            "session/set_model" => (Setting::Model, "modelId"),
            "session/set_config_option" => (Setting::Option(params.get("configId").string()?), "value"),
            "session/set_mode" => (Setting::Mode, "modeId"),
            _ => return None,
        };
        Some(Self { setting, value: params.get(key).json()? })
    }

    /// The method and params that make this choice.
    pub fn request(&self, session_id: &str) -> (&'static str, Members) {
        let (session, value) = (object! {"sessionId": session_id}, &self.value);
        match &self.setting {
            Setting::Model => ("session/set_model", session.with("modelId", value)),
            Setting::Option(id) => {
                let kind = value.node().bool().map(|_| "boolean");
                ("session/set_config_option", session.and(object! {"configId": id, "type": kind, "value": value}))
            }
            Setting::Mode => ("session/set_mode", session.with("modeId", value)),
        }
    }
}

impl Settings {
    pub fn of(config: &Config) -> Option<Self> {
        config.settings.as_ref()?.node().object().get("acp").to_json().decode().ok()
    }
}

impl OfferedSetting {
    fn current(&self) -> Node<'_> {
        self.state.node().object().get(self.setting.keys().current)
    }

    fn set(&mut self, value: &Json) {
        self.state = with_member(&self.state.node().object(), self.setting.keys().current, value);
    }

    fn values(&self) -> Vec<Json> {
        let (state, keys) = (self.state.node().object(), self.setting.keys());
        if state.tag("type") == "boolean" {
            return vec![Json::of(&false), Json::of(&true)];
        }
        // An item may be a group of items.
        let listed = state.get(keys.list).array().into_iter();
        let items = listed.flat_map(|item| item.object().get("options").as_array().unwrap_or_else(|| vec![item]));
        items.filter_map(|item| item.object().get(keys.value_in_item).json()).collect()
    }

    fn allows(&self, value: &Json) -> bool {
        self.values().iter().any(|allowed| allowed.node().same_value(value.node()))
    }

    /// Whether it is the mode, the model or something else.
    fn role(&self) -> String {
        let category = self.state.node().object().get("category").string();
        category.unwrap_or_else(|| self.setting.name().to_owned())
    }

    fn is_option(&self) -> bool {
        matches!(self.setting, Setting::Option(_))
    }
}

impl OfferedSettings {
    /// Reads the result that opens a session.
    pub fn of(result: &Object<'_>) -> Self {
        let state = |setting, key| Some(OfferedSetting { setting, state: result.get(key).json()? });
        let (model, mode) = (state(Setting::Model, "models"), state(Setting::Mode, "modes"));
        Self(model.into_iter().chain(options(result).into_iter().flatten()).chain(mode).collect())
    }

    /// `result` with the settings as they are now.
    pub fn written_into(&self, result: &Json) -> Json {
        let state = |setting| self.find(&setting).map(|offered| &offered.state);
        let options: Vec<_> =
            self.0.iter().filter(|offered| offered.is_option()).map(|offered| &offered.state).collect();
        let result = with_member(&result.node().object(), "models", &state(Setting::Model));
        let result = with_member(&result.node().object(), "modes", &state(Setting::Mode));
        with_member(&result.node().object(), "configOptions", &Some(options).filter(|all| !all.is_empty()))
    }

    /// Takes in an update if it is about settings, and says whether it was.
    pub fn update(&mut self, update: &Object<'_>) -> bool {
        match &*update.tag("sessionUpdate") {
            "current_mode_update" => self.set(&Setting::Mode, &update.first_of(&["currentModeId", "modeId"]).to_json()),
            "config_option_update" => self.replace_options(update),
            _ => return false,
        }
        true
    }

    /// Takes in a choice to which the agent has answered with `result`.
    pub fn chosen(&mut self, choice: &Choice, result: &Object<'_>) {
        self.set(&choice.setting, &choice.value);
        self.replace_options(result);
    }

    /// Whether `choice` is in force.
    pub fn holds(&self, choice: &Choice) -> bool {
        self.find(&choice.setting).is_some_and(|offered| offered.current().same_value(choice.value.node()))
    }

    pub fn is_model(&self, setting: &Setting) -> bool {
        self.find(setting).is_some_and(|offered| offered.role() == "model")
    }

    /// Why the agent cannot be asked for `choice`.
    pub fn objection(&self, Choice { setting, value }: &Choice) -> Option<String> {
        let Some(offered) = self.find(setting) else {
            return Some(format!("it was {value}, and the agent no longer has this setting"));
        };
        if offered.allows(value) {
            return None;
        }
        let values: Vec<_> = offered.values().iter().map(Json::to_string).collect();
        Some(format!("{value} is not among those that the agent offers ({})", values.join(", ")))
    }

    /// A sentence on the mode and model in force.
    pub fn summary(&self) -> String {
        let named = ["mode", "model"].into_iter().filter_map(|role| Some(format!("{role} {}", self.current(role)?)));
        let named = named.reduce(|mode, model| format!("{mode} and {model}"));
        format!("It goes on with {}.", named.as_deref().unwrap_or("the agent's defaults"))
    }

    /// The current choices as a session's config.
    ///
    /// ACP does not say what a mode permits, so `approval` is always the strictest.
    pub fn config(&self, agent: &str) -> Option<Config> {
        let choice = |offered: &OfferedSetting| {
            Some(Choice { setting: offered.setting.clone(), value: offered.current().json()? })
        };
        let settings = Settings { agent: agent.to_owned(), choices: self.0.iter().filter_map(choice).collect() };
        let model = self.current("model");
        let split = model.as_deref().and_then(|model| model.split_once('/'));
        (!settings.choices.is_empty()).then(|| Config {
            provider: split.map(|(provider, _)| Json::of(provider)),
            model: split.map(|(_, model)| model).or(model.as_deref()).map(Json::of),
            approval: Some(Json::of(&Approval::Interactive)),
            settings: Some(Json::of(&object! {"acp": settings})),
            ..Config::default()
        })
    }

    fn find(&self, setting: &Setting) -> Option<&OfferedSetting> {
        self.0.iter().find(|offered| offered.setting == *setting)
    }

    fn current(&self, role: &str) -> Option<String> {
        self.0.iter().find(|offered| offered.role() == role)?.current().string()
    }

    /// Sets a value, in both places if the agent offers the same setting twice.
    ///
    /// Many agents offer their mode also as an option, and report a change in only one of the two.
    fn set(&mut self, setting: &Setting, value: &Json) {
        let Some((role, is_option)) = self.find(setting).map(|offered| (offered.role(), offered.is_option())) else {
            return;
        };
        for offered in &mut self.0 {
            let is_twin = || offered.is_option() != is_option && offered.role() == role && offered.allows(value);
            if offered.setting == *setting || is_twin() {
                offered.set(value);
            }
        }
    }

    fn replace_options(&mut self, holder: &Object<'_>) {
        let Some(options) = options(holder) else { return };
        let values: Vec<_> =
            options.iter().map(|offered| (offered.setting.clone(), offered.current().to_json())).collect();
        self.0.retain(|offered| !offered.is_option());
        let place = usize::from(self.find(&Setting::Model).is_some());
        self.0.splice(place..place, options);
        for (setting, value) in &values {
            self.set(setting, value);
        }
    }
}

fn options(holder: &Object<'_>) -> Option<Vec<OfferedSetting>> {
    let option = |option: Node<'_>| {
        Some(OfferedSetting { setting: Setting::Option(option.object().get("id").string()?), state: option.to_json() })
    };
    Some(holder.get("configOptions").as_array()?.into_iter().filter_map(option).collect())
}
