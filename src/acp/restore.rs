//! Puts the agent's session back in the saved model and mode, or says why it cannot be.

use super::lock;
use super::mapping::settings::{Choice, Offer, Settings};
use super::request::Request;
use super::wire::{self, Failure, Message};
use crate::model::error::{Error, ErrorKind};
use crate::model::problem::{FieldProblem, ProblemCode};
use crate::service::recording::record::Saved;

/// Leaves in `offer` what is in force afterwards, and gives a warning if that is not what was saved.
pub fn settings(
    request: &Request<'_>,
    saved: &Saved,
    agent_id: &str,
    offer: &mut Offer,
) -> Result<Option<String>, Failure> {
    take_announcements(request, agent_id, offer);
    let Some(config) = &saved.session.config else { return Ok(None) };
    let Some(settings) = Settings::of(config).filter(|settings| settings.agent == request.peers.agent) else {
        return Ok(Some(format!("This session's settings are another agent's. {}", offer.summary())));
    };
    // A file from outside must not be able to switch off the agent's questions.
    let (mut wanted, withheld): (Vec<_>, Vec<_>) =
        settings.choices.into_iter().partition(|choice| saved.has_consent || offer.is_model(&choice.setting));
    // The other options may depend on the model.
    wanted.sort_by_key(|choice| !offer.is_model(&choice.setting));

    let mut problems = Vec::new();
    for choice in &wanted {
        let refusal = apply(request, agent_id, offer, choice)?;
        problems
            .extend(refusal.map(|refusal| FieldProblem::new(choice.setting.name(), ProblemCode::NotOffered, refusal)));
    }
    if problems.is_empty() {
        let undone = wanted.iter().filter(|choice| !offer.holds(choice));
        problems.extend(undone.map(|it| {
            FieldProblem::new(it.setting.name(), ProblemCode::NotOffered, format!("{} did not hold", it.value))
        }));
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

/// Gives the reason if `choice` cannot be made.
fn apply(request: &Request<'_>, agent_id: &str, offer: &mut Offer, choice: &Choice) -> Result<Option<String>, Failure> {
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
            take_announcements(request, agent_id, offer);
            Ok(None)
        }
        Err(failure) if matches!(failure.code(), Some(wire::AUTH_REQUIRED | wire::CANCELLED)) => Err(failure),
        Err(failure) => Ok(Some(format!("the agent refused {}: {}", choice.value, failure.message()))),
    }
}

/// Folds in the updates on settings that are waiting. The editor gets their outcome in our answer.
fn take_announcements(request: &Request<'_>, agent_id: &str, offer: &mut Offer) {
    lock(&request.proxy.gate).early.retain(|(id, line)| {
        let mut is_taken = false;
        if id == agent_id {
            Message::read(line, |message| is_taken = offer.update(&message.params.get("update").object()));
        }
        !is_taken
    });
}
