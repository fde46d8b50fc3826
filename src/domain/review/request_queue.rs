//! Reading requests. People see their own, maintainers and pipelines all, and only owners who is behind them.

use std::{cmp::Reverse, collections::HashMap, sync::Arc};

use async_graphql::{InputObject, Json, SimpleObject};
use diesel::{dsl::count_star, prelude::*, sqlite::Sqlite};
use serde_json::Value;

use super::{
    intake_source::{Attestations, IntakeSource, Probe},
    proposals::ProposedEdits,
    requests::{RequestKind, RequestStatus, StoredRequest},
};
use crate::{
    base::{Entity, Page, PageRequest, Result, Timestamp},
    domain::{
        audit::FieldChange,
        capability::Capability,
        catalog::{self, Delivery, Reciter},
        db::{
            Read,
            schema::{deliveries, reciters, requests},
            sql::{among, grouped},
        },
        viewer::{Role, Viewer},
    },
};

/// A request for an alignment or for new audio. Its requester, maintainers, owners and pipelines can see it.
#[derive(Debug, Clone, SimpleObject)]
#[graphql(complex, crate = "crate::base::engine")]
pub struct Request {
    #[graphql(skip)]
    pub key: String,
    /// What it asks for.
    pub kind: RequestKind,
    /// Where it stands.
    pub status: RequestStatus,
    /// The slug of the delivery that it is about, also once that is discarded. Null for an intake until it is ingested.
    #[graphql(name = "deliverySlug")]
    pub slug: Option<String>,
    /// For an intake, the slug that its reciter has or will have. Null until a new reciter is accepted.
    reciter_slug: Option<String>,
    /// When it was filed.
    pub submitted_at: Timestamp,
    /// The values that it proposes for the catalogue.
    pub edits: ProposedEdits,
    /// The requester's words.
    pub comments: Option<String>,
    /// Whether the delivery is claimed for the requester once it is aligned.
    pub auto_claim: bool,
    /// Where the audio is. Null unless it is an intake.
    source: Option<IntakeSource>,
    /// What the requester vouched for. Null unless it is an intake.
    attestations: Option<Attestations>,
    /// The latest check of its addresses. Null if there was none.
    probe: Option<Probe>,
    /// The pipeline's own notes on an intake. Null if there are none, and for everyone but pipelines and owners.
    plan: Option<Json<Value>>,
    /// When it was decided. Null while it is pending.
    pub resolved_at: Option<Timestamp>,
    /// Why it was returned or discarded.
    pub resolution_reason: Option<String>,
    /// The requester's role when they asked.
    requester_role: Role,
    /// The role of whoever decided it, at the time. Null while it is pending, and below maintainer.
    resolver_role: Option<Role>,
    #[graphql(skip)]
    pub requester_subject: Option<String>,
    #[graphql(skip)]
    pub resolver_subject: Option<String>,
}

impl Entity for Request {
    const TYPE: &str = "Request";
    const NOUN: &str = "request";
    type Key = String;
}

impl Request {
    /// The only way to make one, so that none holds what its viewer may not know.
    pub(super) fn shown_to(viewer: &Viewer, stored: StoredRequest) -> Self {
        let sees_people = viewer.holds(Capability::IdentitySeeActor);
        Self {
            reciter_slug: stored.part("reciter_id"),
            edits: stored.edits(),
            source: stored.part("source"),
            attestations: stored.part("attestations"),
            probe: stored.part("probe"),
            plan: stored.part("plan").filter(|_| viewer.reads_with(Capability::IntakeIngest)).map(Json),
            requester_role: stored.requester().role,
            resolver_role: stored
                .resolver_role()
                .filter(|_| viewer.holds(Capability::RequestReview) && !viewer.is_pipeline()),
            requester_subject: Some(stored.requester_id).filter(|subject| sees_people || viewer.is(subject)),
            resolver_subject: stored.resolved_by_id.filter(|_| sees_people),
            key: stored.id,
            kind: stored.kind,
            status: stored.status,
            slug: stored.slug,
            submitted_at: stored.submitted_at,
            comments: stored.comments,
            auto_claim: stored.auto_claim,
            resolved_at: stored.resolved_at,
            resolution_reason: stored.resolution_reason,
        }
    }
}

type Requests = requests::BoxedQuery<'static, Sqlite>;

/// All but those about a delivery that does not exist for the viewer. A discard leaves a request in sight.
pub(super) fn within_audience(read: &Read) -> Requests {
    let audience = read.viewer().audience().seeing_discarded(true);
    requests::table.into_boxed().filter(audience.admits_delivery(requests::slug))
}

/// The requests that the viewer may see.
fn visible(read: &Read) -> Requests {
    let viewer = read.viewer();
    if viewer.holds(Capability::RequestReview) {
        return within_audience(read);
    }
    within_audience(read)
        .filter(requests::requester_id.nullable().eq(viewer.subject().filter(|subject| viewer.is(subject))))
}

fn load(read: &mut Read, query: Requests) -> Result<Vec<Request>> {
    let found = read.all(query.select(StoredRequest::as_select()))?;
    Ok(found.into_iter().map(|stored| Request::shown_to(read.viewer(), stored)).collect())
}

pub fn request(read: &mut Read, key: &str) -> Result<Option<Request>> {
    Ok(load(read, visible(read).filter(requests::id.eq(key.to_owned())))?.pop())
}

pub fn pending_requests_by_delivery(read: &mut Read, slugs: &[String]) -> Result<HashMap<String, Arc<Request>>> {
    let pending =
        visible(read).filter(among(requests::slug, slugs)).filter(requests::status.eq(RequestStatus::Pending));
    Ok(load(read, pending)?
        .into_iter()
        .filter_map(|request| Some((request.slug.clone()?, Arc::new(request))))
        .collect())
}

pub fn requests_by_user(read: &mut Read, subjects: &[String]) -> Result<HashMap<String, Arc<Vec<Request>>>> {
    let theirs = visible(read).filter(among(requests::requester_id, subjects)).select(StoredRequest::as_select());
    let found = grouped(read.all(theirs)?, |stored: &StoredRequest| stored.requester_id.clone());
    let shown = |stored: &StoredRequest| Request::shown_to(read.viewer(), stored.clone());
    Ok(found.into_iter().map(|(subject, theirs)| (subject, Arc::new(theirs.iter().map(shown).collect()))).collect())
}

/// Narrows the requests. Every part that is given must hold.
#[derive(Debug, Clone, Default, InputObject)]
pub struct RequestFilter {
    /// Those with this status.
    pub status: Option<RequestStatus>,
    /// Those of any of these kinds.
    pub kinds: Option<Vec<RequestKind>>,
    /// Those about the delivery with this slug.
    pub slug: Option<String>,
    /// True for the accepted intakes that have no delivery yet, which are a pipeline's queue. False for all others.
    pub awaiting_ingest: Option<bool>,
}

/// A page of the queue, and how long the queue is: pending ones oldest first, then the latest resolved first.
pub fn requests(read: &mut Read, filter: RequestFilter, page: &PageRequest) -> Result<(Page<Request>, usize)> {
    read.viewer().require(Capability::RequestReview)?;
    let mut query = visible(read);
    if let Some(status) = filter.status {
        query = query.filter(requests::status.eq(status));
    }
    if let Some(kinds) = filter.kinds.filter(|kinds| !kinds.is_empty()) {
        query = query.filter(among(requests::kind, &kinds));
    }
    if let Some(slug) = filter.slug {
        query = query.filter(requests::slug.eq(slug));
    }
    if let Some(wanted) = filter.awaiting_ingest {
        query = query.filter(requests::status.eq(RequestStatus::Accepted).and(requests::slug.is_null()).eq(wanted));
    }
    // Stored times do not sort as text, so the keys are sorted here and only the page is loaded whole.
    let keys: Vec<(Option<Timestamp>, Timestamp, String)> =
        read.all(query.select((requests::resolved_at, requests::submitted_at, requests::id)))?;
    let total = keys.len();
    let page = page.slice(keys, |(resolved, submitted, id)| (resolved.map(Reverse), *submitted, id.clone()))?;
    let ids: Vec<_> = page.rows.iter().map(|(.., id)| id).collect();
    let found = load(read, visible(read).filter(among(requests::id, &ids)))?;
    let mut found: HashMap<_, _> = found.into_iter().map(|request| (request.key.clone(), request)).collect();
    Ok((page.filter_map(|(.., id)| found.remove(&id)), total))
}

/// How many requests have each status.
#[derive(Debug, Clone, Copy, Default, SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct RequestCounts {
    /// Not decided yet.
    pending: i64,
    /// Accepted.
    accepted: i64,
    /// Returned.
    returned: i64,
    /// Discarded.
    discarded: i64,
    /// The four together.
    pub total: i64,
}

impl RequestCounts {
    pub(super) fn add(&mut self, status: RequestStatus, count: i64) {
        self.total += count;
        *match status {
            RequestStatus::Pending => &mut self.pending,
            RequestStatus::Accepted => &mut self.accepted,
            RequestStatus::Returned => &mut self.returned,
            RequestStatus::Discarded => &mut self.discarded,
        } += count;
    }
}

pub fn request_counts(read: &mut Read) -> Result<RequestCounts> {
    read.viewer().require(Capability::RequestReview)?;
    let mut counts = RequestCounts::default();
    let counted = requests::table.filter(read.viewer().audience().admits_delivery(requests::slug));
    for (status, count) in read.all(counted.group_by(requests::status).select((requests::status, count_star())))? {
        counts.add(status, count);
    }
    Ok(counts)
}

/// The name of the reciter of each of these deliveries, which the viewer knows from requests that they can see.
pub fn reciter_names_by_requested_delivery_unchecked(
    read: &mut Read,
    slugs: &[String],
) -> Result<HashMap<String, String>> {
    let named = deliveries::table.inner_join(reciters::table).filter(among(deliveries::slug, slugs));
    Ok(read.all(named.select((deliveries::slug, reciters::name_en)))?.into_iter().collect())
}

/// What a request means for today's catalogue, as far as the viewer can see that.
#[derive(Clone, Default)]
pub struct Impact {
    pub reciter: Option<Arc<Reciter>>,
    pub changes: Vec<FieldChange>,
    pub clash: Option<Arc<Delivery>>,
}

pub fn impact_by_request(read: &mut Read, keys: &[String]) -> Result<HashMap<String, Impact>> {
    let requests = load(read, visible(read).filter(among(requests::id, keys)))?;
    let slugs: Vec<_> = requests.iter().filter_map(|request| request.slug.clone()).collect();
    let deliveries = catalog::deliveries_by_slug(read, &slugs)?;
    let delivery_of = |request: &Request| deliveries.get(request.slug.as_ref()?).map(Arc::as_ref);
    let reciter_of = |request: &Request| {
        delivery_of(request).map(|delivery| delivery.reciter_slug.clone()).or_else(|| request.reciter_slug.clone())
    };
    let named: Vec<_> = requests.iter().filter_map(reciter_of).collect();
    let reciters = catalog::reciters_by_slug(read, &named)?;
    let theirs = catalog::deliveries_by_reciter(read, &named)?;
    let impact = |request: &Request| {
        let delivery = delivery_of(request);
        let slug = reciter_of(request).unwrap_or_default();
        let reciter = reciters.get(&slug).cloned();
        let clash = theirs.get(&slug).and_then(|theirs| request.edits.clash(delivery, theirs));
        let changes = request.edits.against(reciter.as_deref(), delivery);
        (request.key.clone(), Impact { reciter, changes, clash: clash.cloned().map(Arc::new) })
    };
    Ok(requests.iter().map(impact).collect())
}
