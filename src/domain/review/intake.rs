//! Requests that bring audio which the catalogue lacks: submitting one, and deciding on it.

use async_graphql::{InputObject, SimpleObject};
use diesel::prelude::*;
use serde_json::{Map, Value, json};

use super::{
    ProbeResult, Request, RequestInput,
    intake_source::{Attestations, IntakeSource, Probe},
    notices,
    problems::Problems,
    request_queue,
    requests::{RequestKind, RequestStatus, StoredRequest},
};
use crate::{
    base::{Entity, Error, Id, Result, name_form, text},
    domain::{
        audit::Entry,
        capability::Capability,
        catalog::{self, Reciter, values},
        db::{Read, Tx, schema::requests},
        viewer::Viewer,
    },
};

const LONGEST_PLAN: usize = 200_000;
const MOST_DUPLICATE_WARNINGS: usize = 3;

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
#[graphql(name = "IntakeSubmitPayload", crate = "crate::base::engine")]
pub struct Submitted {
    /// The pending request.
    pub request: Request,
    /// What looks odd but did not stop it, such as missing chapters, or a new reciter who is probably known.
    warnings: Vec<String>,
}

pub fn submit_intake(tx: &mut Tx, input: IntakeInput) -> Result<Submitted> {
    tx.viewer().require(Capability::RequestSubmit)?;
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
    let (source, mut warnings) = input.source.checked(&mut problems);
    input.attestations.require(&source, &mut problems);
    problems.finish()?;

    intake.put("reciter_id", &reciter);
    intake.put("source", source);
    intake.put("attestations", input.attestations);
    if has_pending_twin(tx, &intake)? {
        warnings.push("A request for the same recitation is pending already.".into());
    }
    if intake.kind == RequestKind::NewReciter {
        warnings.extend(duplicate_warnings(tx, &intake)?);
    }
    intake.insert_unchecked(tx)?;
    Entry::new("request.intake_submitted").payload(intake_payload(&intake)).append(tx)?;
    notices::request_received(tx, &intake, None)?;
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

/// It names only reciters that the sender may see.
fn duplicate_warnings(read: &mut Read, intake: &StoredRequest) -> Result<Vec<String>> {
    let edits = intake.edits();
    let names: Vec<&str> = edits.name_en.iter().chain(&edits.name_ar).map(String::as_str).collect();
    let warn = |known: &Reciter| {
        format!(
            "This may be a duplicate of {} ({}), who is in the catalogue already. If so, submit \
             EXISTING_RECITER_NEW_COMBO instead.",
            known.name_en, known.slug
        )
    };
    Ok(catalog::reciters_named_like(read, &names)?.iter().take(MOST_DUPLICATE_WARNINGS).map(warn).collect())
}

fn has_pending_twin(read: &mut Read, intake: &StoredRequest) -> Result<bool> {
    let likeness = |intake: &StoredRequest| {
        let edits = intake.edits();
        match intake.kind {
            RequestKind::NewReciter => (edits.name_en.map(|name| name_form(&name)), None, None),
            _ => (intake.part("reciter_id"), edits.riwayah, edits.style),
        }
    };
    let pending =
        requests::table.filter(requests::status.eq(RequestStatus::Pending).and(requests::kind.eq(intake.kind)));
    let ours = likeness(intake);
    Ok(read.all(pending.select(StoredRequest::as_select()))?.iter().any(|other| likeness(other) == ours))
}

fn intake_payload(intake: &StoredRequest) -> Value {
    json!({ "request_id": intake.id, "kind": intake.kind, "reciter_id": intake.part::<String>("reciter_id") })
}

/// For a viewer who may act on intakes. One about a delivery that they cannot see is `NOT_FOUND`.
pub(super) fn get(read: &mut Read, id: &Id<Request>) -> Result<StoredRequest> {
    let key = id.key()?;
    let query = request_queue::within_audience(read).filter(requests::id.eq(key.clone()));
    read.one(query.select(StoredRequest::as_select()))?.ok_or_else(|| Error::not_found(Request::NOUN, key))
}

fn ensure_intake(kind: RequestKind, status: RequestStatus, needed: RequestStatus) -> Result<()> {
    if kind == RequestKind::ExistingComboEdit {
        return Err(Error::conflict("NOT_AN_INTAKE", "This request is about a delivery. Act on that delivery."));
    }
    if status != needed {
        let message = format!("This request is {status}, and this needs it to be {needed}.");
        return Err(Error::conflict("WRONG_STATUS", message).with("status", text::in_schema(status)));
    }
    Ok(())
}

/// It is pending, or accepted and not yet ingested.
pub(super) fn ensure_open_intake(kind: RequestKind, status: RequestStatus, has_delivery: bool) -> Result<()> {
    let awaits_ingest = status == RequestStatus::Accepted && !has_delivery;
    ensure_intake(kind, status, if awaits_ingest { status } else { RequestStatus::Pending })
}

/// The rule for returning and discarding, which also withdraw an acceptance.
pub fn may_refuse_intake(viewer: &Viewer, kind: RequestKind, status: RequestStatus, has_delivery: bool) -> Result<()> {
    viewer.require(Capability::IntakeResolve)?;
    ensure_open_intake(kind, status, has_delivery)
}

/// The rule for accepting.
pub fn may_decide_intake(viewer: &Viewer, kind: RequestKind, status: RequestStatus) -> Result<()> {
    viewer.require(Capability::IntakeResolve)?;
    ensure_intake(kind, status, RequestStatus::Pending)
}

fn undecided(read: &mut Read, id: &Id<Request>) -> Result<StoredRequest> {
    read.viewer().require(Capability::IntakeResolve)?;
    let intake = get(read, id)?;
    may_decide_intake(read.viewer(), intake.kind, intake.status)?;
    Ok(intake)
}

/// Replaces any earlier probe, and logs nothing.
pub fn record_probe(tx: &mut Tx, id: &Id<Request>, results: Vec<ProbeResult>) -> Result<Request> {
    tx.viewer().require(Capability::IntakeProbe)?;
    let mut intake = get(tx, id)?;
    ensure_intake(intake.kind, intake.status, RequestStatus::Pending)?;
    intake.put("probe", Probe::new(tx.now(), results)?);
    intake.save_unchecked(tx)?;
    Ok(Request::shown_to(tx.viewer(), intake))
}

/// Keeps the pipeline's own notes as they are, and logs nothing.
pub fn record_plan(tx: &mut Tx, id: &Id<Request>, plan: &Map<String, Value>) -> Result<Request> {
    tx.viewer().require(Capability::IntakeIngest)?;
    let mut intake = get(tx, id)?;
    // A plan goes on changing while the delivery is being aligned, so it is taken after the ingest too.
    ensure_open_intake(intake.kind, intake.status, false)?;
    text::bounded_json("plan", plan, LONGEST_PLAN)?;
    intake.put("plan", plan);
    intake.save_unchecked(tx)?;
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
    intake.resolve_unchecked(tx, RequestStatus::Accepted, None)?;
    Entry::new("request.intake_accepted").payload(intake_payload(&intake)).append(tx)?;
    Ok(Request::shown_to(tx.viewer(), intake))
}

pub fn return_intake(tx: &mut Tx, id: &Id<Request>, reason: &str) -> Result<Request> {
    reject(tx, id, ("request.intake_returned", RequestStatus::Returned), reason)
}

pub fn discard_intake(tx: &mut Tx, id: &Id<Request>, reason: &str) -> Result<Request> {
    reject(tx, id, ("request.intake_discarded", RequestStatus::Discarded), reason)
}

fn reject(tx: &mut Tx, id: &Id<Request>, how: (&'static str, RequestStatus), reason: &str) -> Result<Request> {
    tx.viewer().require(Capability::IntakeResolve)?;
    let mut intake = get(tx, id)?;
    may_refuse_intake(tx.viewer(), intake.kind, intake.status, intake.slug.is_some())?;
    let reason = Some(text::required_reason(reason)?);
    intake.resolve_unchecked(tx, how.1, reason.clone())?;
    let log_row_id = Entry::new(how.0).reason(reason).payload(json!({ "request_id": intake.id })).append(tx)?;
    notices::intake_refused(tx, &intake, how.0, &log_row_id)?;
    Ok(Request::shown_to(tx.viewer(), intake))
}
