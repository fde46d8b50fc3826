//! Turning a pending or accepted intake into a delivery that awaits alignment.

use async_graphql::{InputObject, SimpleObject};
use serde_json::json;

use super::{
    Event, Request, alignment,
    context::authorize,
    intake::{self, ensure_open_intake},
    intake_source::IntakeSource,
    requests::{RequestKind, RequestStatus, StoredRequest},
};
use crate::{
    base::{Error, Id, Result, text},
    domain::{
        access::{acting_as_unchecked, with_viewer_unchecked},
        audit::Entry,
        capability::Capability,
        catalog::{
            self, Channel, ChannelInput, Delivery, DeliveryDetails, DeliveryInput, ReciterInput, Source, SourceInput,
            get_delivery, has_term_unchecked,
        },
        db::Tx,
        viewer::Viewer,
    },
};

const MOST_TERMS: usize = 20;

/// What an intake adds to the catalogue.
#[derive(InputObject)]
pub struct IngestInput {
    /// The delivery. Its reciter is the one that the intake names, and its `sourceUrl` by default the playlist's.
    delivery: DeliveryDetails,
    /// Added if the catalogue lacks them. If left out, a new reciter is made from the intake's proposed edits.
    reciter: Option<ReciterInput>,
    /// For a NEW_RECITER intake that is still pending: the slug of the reciter that is made from its proposed edits.
    reciter_slug: Option<String>,
    /// Up to 20, each added if the catalogue lacks it.
    #[graphql(default)]
    sources: Vec<SourceInput>,
    /// Up to 20, each added if the catalogue lacks it.
    #[graphql(default)]
    channels: Vec<ChannelInput>,
}

/// What ingesting an intake returns.
#[derive(SimpleObject)]
#[graphql(name = "IntakeIngestPayload", crate = "crate::base::engine")]
pub struct Ingested {
    /// The intake, which now names its delivery.
    request: Request,
    /// The delivery as it is now.
    delivery: Delivery,
}

pub fn may_ingest(viewer: &Viewer, kind: RequestKind, status: RequestStatus) -> Result<()> {
    viewer.require(Capability::IntakeIngest)?;
    // One that has its delivery is let through, so that a repeat is no error.
    ensure_open_intake(kind, status, false)
}

/// A repeat changes nothing.
pub fn ingest(tx: &mut Tx, id: &Id<Request>, input: IngestInput, reason: Option<&str>) -> Result<Ingested> {
    tx.viewer().require(Capability::IntakeIngest)?;
    let mut intake = intake::get(tx, id)?;
    may_ingest(tx.viewer(), intake.kind, intake.status)?;
    let slug = match intake.slug.clone() {
        Some(slug) => slug,
        None => with_viewer_unchecked(tx, tx.viewer().also_holding(Capability::CatalogAdd), |tx| {
            add_to_catalog(tx, &mut intake, input, reason)
        })?,
    };
    Ok(Ingested { delivery: get_delivery(tx, &slug)?, request: Request::shown_to(tx.viewer(), intake) })
}

/// Returns the new delivery's slug.
fn add_to_catalog(tx: &mut Tx, intake: &mut StoredRequest, input: IngestInput, reason: Option<&str>) -> Result<String> {
    intake.ensure_proposal_is_readable()?;
    for (field, count) in [("sources", input.sources.len()), ("channels", input.channels.len())] {
        if count > MOST_TERMS {
            return Err(Error::invalid(field, format!("has more than {MOST_TERMS} entries. Give only the new ones.")));
        }
    }
    for source in &input.sources {
        if !has_term_unchecked::<Source>(tx, &source.slug)? {
            catalog::add_source(tx, source, reason)?;
        }
    }
    for channel in &input.channels {
        if !has_term_unchecked::<Channel>(tx, &channel.slug)? {
            catalog::add_channel(tx, channel, reason)?;
        }
    }
    let reciter_slug = find_or_add_reciter(tx, intake, input.reciter, input.reciter_slug, reason)?;
    let reciter_id = Id::of(&reciter_slug);
    let source_url = input.delivery.source_url.clone().or_else(|| intake.part::<IntakeSource>("source")?.playlist_url);
    let details = DeliveryDetails { source_url, ..input.delivery };
    let slug = catalog::add_delivery(tx, DeliveryInput { reciter_id, details }, reason)?.slug;

    acting_as_unchecked(tx, intake.requester(), |tx| {
        let context = authorize(tx, &Id::of(&slug), Event::Requested)?;
        let mut request =
            StoredRequest::new(tx, RequestKind::ExistingComboEdit, &intake.edits(), intake.comments.clone())?;
        request.auto_claim = intake.auto_claim;
        alignment::file_request_unchecked(tx, &context, request)
    })?;

    intake.slug = Some(slug.clone());
    intake.put("reciter_id", reciter_slug);
    if intake.status == RequestStatus::Pending {
        intake.resolve_unchecked(tx, RequestStatus::Accepted, None)?;
    } else {
        intake.save_unchecked(tx)?;
    }
    let entry = Entry::new("request.intake_ingested").about(&slug).reason(text::optional_reason(reason)?);
    entry.payload(json!({ "request_id": intake.id, "kind": intake.kind })).append(tx)?;
    Ok(slug)
}

/// Adds the intake's reciter if need be, and returns their slug.
fn find_or_add_reciter(
    tx: &mut Tx,
    intake: &StoredRequest,
    given: Option<ReciterInput>,
    chosen_slug: Option<String>,
    reason: Option<&str>,
) -> Result<String> {
    let edits = intake.edits();
    let named = match (intake.part::<String>("reciter_id"), chosen_slug) {
        (Some(named), Some(chosen)) if named != chosen => {
            let named = text::excerpt(&named);
            return Err(Error::invalid("reciterSlug", format!("is not {named}, whom the intake names. Leave it out.")));
        }
        (named, chosen) => named.or(chosen),
    };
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
        (None, None) => {
            return Err(Error::invalid("reciter", "is missing, and the intake names none. Give it, or `reciterSlug`."));
        }
    };
    match catalog::reciter(tx, &reciter.slug)? {
        Some(known) => Ok(known.slug),
        None => Ok(catalog::add_reciter(tx, reciter, reason)?.slug),
    }
}
