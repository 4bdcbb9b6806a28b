//! Puts the agent's session back in the saved model and mode, or says why it cannot be.

use super::lock;
use super::mapping::settings::{Choice, OfferedSettings, Settings};
use super::request::Request;
use super::wire::{self, Failure, Message};
use crate::model::error::{Error, ErrorKind};
use crate::model::problem::{FieldProblem, ProblemCode};
use crate::service::recording::record::Saved;

/// Asks the agent for each saved setting, and keeps `offer` up to date.
///
/// It returns a warning for the user if the session goes on with other settings than the saved ones.
pub fn settings(
    request: &Request<'_>,
    saved: &Saved,
    agent_id: &str,
    offer: &mut OfferedSettings,
) -> Result<Option<String>, Failure> {
    apply_held_updates(request, agent_id, offer);
    let Some(config) = &saved.session.config else { return Ok(None) };
    let Some(settings) = Settings::of(config).filter(|settings| settings.agent == request.peers.agent) else {
        return Ok(Some(format!("This session's settings are another agent's. {}", offer.summary())));
    };
    // Without consent we restore only the model, so that an imported file cannot turn off permission prompts.
    let (mut wanted, withheld): (Vec<_>, Vec<_>) =
        settings.choices.into_iter().partition(|choice| saved.has_consent || offer.is_model(&choice.setting));
    // The other options may depend on the model.
    wanted.sort_by_key(|choice| !offer.is_model(&choice.setting));

    let mut problems = Vec::new();
    for choice in &wanted {
        if let Some(refusal) = apply(request, agent_id, offer, choice)? {
            problems.push(FieldProblem::new(choice.setting.name(), ProblemCode::NotOffered, refusal));
        }
    }
    if problems.is_empty() {
        // A later choice may have undone an earlier one.
        for choice in wanted.iter().filter(|choice| !offer.holds(choice)) {
            let message = format!("{} did not hold", choice.value);
            problems.push(FieldProblem::new(choice.setting.name(), ProblemCode::NotOffered, message));
        }
    }

    if !problems.is_empty() {
        let error = Error::fields(ErrorKind::InvalidConfig, "The saved settings cannot be restored", problems);
        if request.proxy.options.accept_defaults {
            return Ok(Some(format!("{error}. {}", offer.summary())));
        }
        let advice = "To go on with the agent's own, run `threadkeep acp` with --accept-defaults";
        return Err(Error::new(error.kind, format!("{error}. {advice}")).into());
    }
    let differs = withheld.iter().any(|choice| !offer.holds(choice));
    Ok(differs.then(|| {
        format!("This session's settings were chosen elsewhere, so only its model was restored. {}", offer.summary())
    }))
}

/// Asks the agent to make `choice`. If it cannot be made, this returns the reason.
fn apply(
    request: &Request<'_>,
    agent_id: &str,
    offer: &mut OfferedSettings,
    choice: &Choice,
) -> Result<Option<String>, Failure> {
    if offer.holds(choice) {
        return Ok(None);
    }
    if let Some(objection) = offer.objection(choice) {
        return Ok(Some(objection));
    }
    let (method, params) = choice.request(agent_id);
    match request.call(method, &params) {
        Ok(result) => {
            offer.chosen(choice, &result.node().object());
            apply_held_updates(request, agent_id, offer);
            Ok(None)
        }
        Err(failure) if matches!(failure.code(), Some(wire::AUTH_REQUIRED | wire::CANCELLED)) => Err(failure),
        Err(failure) => Ok(Some(format!("the agent refused {}: {}", choice.value, failure.message()))),
    }
}

/// Applies the held updates about settings to `offer`, and drops them. The editor gets their outcome in our answer.
fn apply_held_updates(request: &Request<'_>, agent_id: &str, offer: &mut OfferedSettings) {
    lock(&request.proxy.held_updates).early.retain(|(id, line)| {
        let mut is_taken = false;
        if id == agent_id {
            Message::read(line, |message| is_taken = offer.update(&message.params.get("update").object()));
        }
        !is_taken
    });
}
