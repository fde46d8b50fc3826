//! Requests that bring audio which the catalogue lacks: submitting one, and deciding on it.

use async_graphql::{InputObject, SimpleObject};
use diesel::prelude::*;
use serde_json::{Value, json};

use super::{
    ProbeResult, Request, RequestInput,
    intake_source::{Attestations, IntakeSource, Probe},
    problems::Problems,
    requests::{Filed, RequestKind, RequestStatus},
};
use crate::{
    base::{Entity, Error, Id, Result, text},
    domain::{
        audit::Entry,
        catalog::{self, Reciter, values},
        db::{Read, Tx, schema::requests},
        viewer::{Role, Viewer},
    },
};

/// New audio to submit. `edits` must give the riwayah and the style, and for a new reciter `nameEn`.
#[derive(InputObject)]
pub struct IntakeInput {
    /// EXISTING_RECITER_NEW_COMBO or NEW_RECITER.
    kind: RequestKind,
    /// Who recites, for EXISTING_RECITER_NEW_COMBO.
    reciter_id: Option<Id<Reciter>>,
    /// Where the audio is.
    source: IntakeSource,
    /// What the sender vouches for.
    attestations: Attestations,
    #[graphql(flatten)]
    request: RequestInput,
}

/// What submitting an intake returns.
#[derive(SimpleObject)]
#[graphql(name = "IntakeSubmitPayload")]
pub struct Submitted {
    /// The pending request.
    pub request: Request,
    /// What looks odd but did not stop it, such as missing chapters.
    warnings: Vec<String>,
}

pub fn submit_intake(tx: &mut Tx, input: IntakeInput) -> Result<Submitted> {
    tx.viewer().may_act(Role::Contributor)?;
    let mut problems = Problems::default();
    let reciter = reciter_named(tx, &input, &mut problems)?;
    let edits = input.request.edits.clone().unwrap_or_default();
    let needed = [
        ("riwayah", edits.riwayah.is_some()),
        ("style", edits.style.is_some()),
        ("nameEn", edits.name_en.is_some() || input.kind != RequestKind::NewReciter),
    ];
    for (field, _) in needed.into_iter().filter(|(_, given)| !given) {
        problems.add(field, "is missing. Give it in `edits`.");
    }
    let mut intake = input.request.draft(tx, input.kind, &mut problems)?;
    let (source, mut warnings) = input.source.sifted(&mut problems);
    input.attestations.require(&source, &mut problems);
    problems.finish()?;

    intake.put("reciter_id", &reciter);
    intake.put("source", source);
    intake.put("attestations", input.attestations);
    if has_pending_twin(tx, &intake)? {
        warnings.push("A request for the same recitation is pending already.".into());
    }
    intake.insert(tx)?;
    Entry::new("request.intake_submitted").payload(naming(&intake)).append(tx)?;
    Ok(Submitted { request: Request::shown_to(tx.viewer(), intake), warnings })
}

/// A reciter that the viewer may not see is refused like one that does not exist.
fn reciter_named(read: &mut Read, input: &IntakeInput, problems: &mut Problems) -> Result<Option<String>> {
    match (input.kind, &input.reciter_id) {
        (RequestKind::ExistingComboEdit, _) => problems.add("kind", "is not an intake. Use deliveryRequest for it."),
        (RequestKind::NewReciter, None) => {}
        (RequestKind::NewReciter, Some(_)) => problems.add("reciterId", "does not fit NEW_RECITER. Leave it out."),
        (RequestKind::ExistingReciterNewCombo, id) => {
            let slug = id.as_ref().and_then(|id| id.key().ok());
            match slug.map(|slug| catalog::reciter(read, &slug)).transpose()?.flatten() {
                Some(reciter) => return Ok(Some(reciter.slug)),
                None => problems.add("reciterId", "names no reciter. Search for them, or submit a NEW_RECITER."),
            }
        }
    }
    Ok(None)
}

fn has_pending_twin(read: &mut Read, intake: &Filed) -> Result<bool> {
    let likeness = |intake: &Filed| {
        let edits = intake.edits();
        match intake.kind {
            RequestKind::NewReciter => (edits.name_en.map(|name| name.to_lowercase()), None, None),
            _ => (intake.part("reciter_id"), edits.riwayah, edits.style),
        }
    };
    let pending =
        requests::table.filter(requests::status.eq(RequestStatus::Pending).and(requests::kind.eq(intake.kind)));
    let ours = likeness(intake);
    Ok(read.all(pending.select(Filed::as_select()))?.iter().any(|other| likeness(other) == ours))
}

fn naming(intake: &Filed) -> Value {
    json!({ "request_id": intake.id, "kind": intake.kind, "reciter_id": intake.part::<String>("reciter_id") })
}

/// Whoever asks.
pub(super) fn get(read: &mut Read, id: &Id<Request>) -> Result<Filed> {
    let key = id.key()?;
    Filed::find(read, &key)?.ok_or_else(|| Error::not_found(Request::NOUN, key))
}

pub(super) fn ensure_intake(kind: RequestKind, status: RequestStatus, needed: RequestStatus) -> Result<()> {
    if kind == RequestKind::ExistingComboEdit {
        return Err(Error::conflict("NOT_AN_INTAKE", "This request is about a delivery. Act on that delivery."));
    }
    if status != needed {
        let message = format!("This request is {status}, and this needs it to be {needed}.");
        return Err(Error::conflict("WRONG_STATUS", message).with("status", text::in_schema(status)));
    }
    Ok(())
}

/// The rule for accepting, returning and discarding.
pub fn may_decide_intake(viewer: &Viewer, kind: RequestKind, status: RequestStatus) -> Result<()> {
    viewer.may_act(Role::Owner)?;
    ensure_intake(kind, status, RequestStatus::Pending)
}

fn undecided(read: &mut Read, id: &Id<Request>) -> Result<Filed> {
    read.viewer().may_act(Role::Owner)?;
    let intake = get(read, id)?;
    may_decide_intake(read.viewer(), intake.kind, intake.status)?;
    Ok(intake)
}

/// Replaces any earlier probe, and logs nothing.
pub fn record_probe(tx: &mut Tx, id: &Id<Request>, results: Vec<ProbeResult>) -> Result<Request> {
    tx.viewer().may_run_pipeline()?;
    let mut intake = get(tx, id)?;
    ensure_intake(intake.kind, intake.status, RequestStatus::Pending)?;
    intake.put("probe", Probe::new(tx.now(), results)?);
    intake.save(tx)?;
    Ok(Request::shown_to(tx.viewer(), intake))
}

/// Leaves the catalogue alone until the ingest.
pub fn accept_intake(tx: &mut Tx, id: &Id<Request>, reciter_slug: Option<&str>) -> Result<Request> {
    let mut intake = undecided(tx, id)?;
    match (intake.kind, reciter_slug) {
        (RequestKind::NewReciter, Some(slug)) => intake.put("reciter_id", values::slug("reciterSlug", slug)?),
        (RequestKind::NewReciter, None) => {
            return Err(Error::invalid("reciterSlug", "is missing. Choose a slug for the new reciter."));
        }
        (_, Some(_)) => return Err(Error::invalid("reciterSlug", "is only for a new reciter. Leave it out.")),
        (_, None) => {}
    }
    intake.resolve(tx, RequestStatus::Accepted, None)?;
    Entry::new("request.intake_accepted").payload(naming(&intake)).append(tx)?;
    Ok(Request::shown_to(tx.viewer(), intake))
}

pub fn return_intake(tx: &mut Tx, id: &Id<Request>, reason: &str) -> Result<Request> {
    reject(tx, id, ("request.intake_returned", RequestStatus::Returned), reason)
}

pub fn discard_intake(tx: &mut Tx, id: &Id<Request>, reason: &str) -> Result<Request> {
    reject(tx, id, ("request.intake_discarded", RequestStatus::Discarded), reason)
}

fn reject(tx: &mut Tx, id: &Id<Request>, how: (&'static str, RequestStatus), reason: &str) -> Result<Request> {
    let mut intake = undecided(tx, id)?;
    let reason = Some(text::required_reason(reason)?);
    intake.resolve(tx, how.1, reason.clone())?;
    Entry::new(how.0).reason(reason).payload(json!({ "request_id": intake.id })).append(tx)?;
    Ok(Request::shown_to(tx.viewer(), intake))
}
