//! Turning an accepted intake into a delivery that awaits alignment.

use async_graphql::{InputObject, SimpleObject};
use serde_json::json;

use super::{
    Event, Request, alignment,
    intake::{self, ensure_intake},
    requests::{Filed, RequestKind, RequestStatus},
    standing::permit,
};
use crate::{
    base::{Error, Id, Result, text},
    domain::{
        access::acting_as,
        audit::Entry,
        catalog::{
            self, Channel, ChannelInput, Delivery, DeliveryDetails, DeliveryInput, ReciterInput, Source, SourceInput,
            get_delivery, has_term,
        },
        db::Tx,
        viewer::Viewer,
    },
};

const MOST_TERMS: usize = 20;

/// What an intake adds to the catalogue.
#[derive(InputObject)]
pub struct IngestInput {
    /// The delivery. Its reciter is the one that the intake names.
    delivery: DeliveryDetails,
    /// Added if the catalogue lacks them. If left out, a new reciter is made from the intake's proposed edits.
    reciter: Option<ReciterInput>,
    /// Up to 20, each added if the catalogue lacks it.
    #[graphql(default)]
    sources: Vec<SourceInput>,
    /// Up to 20, each added if the catalogue lacks it.
    #[graphql(default)]
    channels: Vec<ChannelInput>,
}

/// What ingesting an intake returns.
#[derive(SimpleObject)]
#[graphql(name = "IntakeIngestPayload")]
pub struct Ingested {
    /// The intake, which now names its delivery.
    request: Request,
    /// The delivery as it is now.
    delivery: Delivery,
}

pub fn may_ingest(viewer: &Viewer, kind: RequestKind, status: RequestStatus) -> Result<()> {
    viewer.may_run_pipeline()?;
    ensure_intake(kind, status, RequestStatus::Accepted)
}

/// A repeat changes nothing.
pub fn ingest(tx: &mut Tx, id: &Id<Request>, input: IngestInput, reason: Option<&str>) -> Result<Ingested> {
    let owner = tx.viewer().may_run_pipeline()?.clone();
    let mut intake = intake::get(tx, id)?;
    may_ingest(tx.viewer(), intake.kind, intake.status)?;
    let slug = match intake.slug.clone() {
        Some(slug) => slug,
        None => acting_as(tx, owner, |tx| admit(tx, &mut intake, input, reason))?,
    };
    Ok(Ingested { delivery: get_delivery(tx, &slug)?, request: Request::shown_to(tx.viewer(), intake) })
}

/// Returns the new delivery's slug.
fn admit(tx: &mut Tx, intake: &mut Filed, input: IngestInput, reason: Option<&str>) -> Result<String> {
    for (field, count) in [("sources", input.sources.len()), ("channels", input.channels.len())] {
        if count > MOST_TERMS {
            return Err(Error::invalid(field, format!("has more than {MOST_TERMS} entries. Give only the new ones.")));
        }
    }
    for source in &input.sources {
        if !has_term::<Source>(tx, &source.slug)? {
            catalog::add_source(tx, source, reason)?;
        }
    }
    for channel in &input.channels {
        if !has_term::<Channel>(tx, &channel.slug)? {
            catalog::add_channel(tx, channel, reason)?;
        }
    }
    let reciter_id = Id::of(&settle_reciter(tx, intake, input.reciter, reason)?);
    let slug = catalog::add_delivery(tx, DeliveryInput { reciter_id, details: input.delivery }, reason)?.slug;

    acting_as(tx, intake.requester(), |tx| {
        let standing = permit(tx, &Id::of(&slug), Event::Requested)?;
        let mut request = Filed::new(tx, RequestKind::ExistingComboEdit, &intake.edits(), intake.comments.clone())?;
        request.auto_claim = intake.auto_claim;
        alignment::file(tx, &standing, request)
    })?;

    intake.slug = Some(slug.clone());
    intake.save(tx)?;
    let entry = Entry::new("request.intake_ingested").about(&slug).reason(text::optional_reason(reason)?);
    entry.payload(json!({ "request_id": intake.id, "kind": intake.kind })).append(tx)?;
    Ok(slug)
}

/// Adds the intake's reciter if need be, and returns their slug.
fn settle_reciter(tx: &mut Tx, intake: &Filed, given: Option<ReciterInput>, reason: Option<&str>) -> Result<String> {
    let (named, edits) = (intake.part::<String>("reciter_id"), intake.edits());
    let reciter = match (named, given) {
        (Some(named), Some(given)) if named != given.slug => {
            let named = text::excerpt(&named);
            return Err(Error::invalid("reciter", format!("is not {named}, whom the intake names. Use that slug.")));
        }
        (_, Some(given)) => given,
        (Some(slug), None) => {
            let name_en = edits.name_en.unwrap_or_default();
            ReciterInput { slug, name_en, name_ar: edits.name_ar, country: edits.country, notes: None }
        }
        (None, None) => return Err(Error::invalid("reciter", "is missing, and the intake names none. Give one.")),
    };
    match catalog::reciter(tx, &reciter.slug)? {
        Some(known) => Ok(known.slug),
        None => Ok(catalog::add_reciter(tx, reciter, reason)?.slug),
    }
}
