//! Claims, open and closed. One can be seen by its holder and by maintainers, and only with its delivery.

use std::{collections::HashMap, sync::Arc};

use async_graphql::{InputObject, SimpleObject};
use diesel::{prelude::*, sqlite::Sqlite};
use serde::{Deserialize, Serialize};

use crate::{
    base::{Entity, Json, Result, Timestamp, stored_enum},
    domain::{
        access::{self, Policy},
        audience::Audience,
        capability::Capability,
        catalog,
        db::{
            Read, Tx,
            schema::claims,
            sql::{among, grouped},
        },
        viewer::{Actor, Role, Viewer},
    },
};

stored_enum! {
    /// How a claim ended.
    #[graphql(name = "ClaimCloseReason")]
    pub enum CloseReason {
        /// Its holder gave it up, or lost their role.
        #[strum(to_string = "reciter.released")]
        Unclaimed,
        /// An owner took it away.
        #[strum(to_string = "claim.force_released")]
        ForceUnclaimed,
        /// The delivery was published.
        #[strum(to_string = "reciter.published")]
        Published,
        /// An owner gave the delivery to someone else.
        Reassigned,
        /// The delivery was discarded with its content.
        #[strum(to_string = "reciter.content_discarded")]
        ContentDiscarded,
    }
}

/// What a reviewer confirms having checked.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, SimpleObject, InputObject)]
#[serde(default)]
#[graphql(input_name = "ChecklistInput", crate = "crate::base::engine")]
pub struct Checklist {
    /// Segments that could not be aligned.
    failed_alignments: bool,
    /// Words that no segment covers.
    missing_words: bool,
    /// Segments that were aligned with little confidence.
    low_confidence: bool,
    /// Passages that the reciter repeats. False in forms that are older than this box.
    repetitions: bool,
    /// That segments split where the reciter stops, and not where they join.
    splits_wasl_waqf: bool,
    /// The basmala, the amin and introductions.
    basmala_amin_intros: bool,
}

impl Checklist {
    pub(super) fn unticked(self) -> Vec<&'static str> {
        let boxes = [
            ("failedAlignments", self.failed_alignments),
            ("missingWords", self.missing_words),
            ("lowConfidence", self.low_confidence),
            ("repetitions", self.repetitions),
            ("splitsWaslWaqf", self.splits_wasl_waqf),
            ("basmalaAminIntros", self.basmala_amin_intros),
        ];
        boxes.into_iter().filter(|(_, ticked)| !ticked).map(|(name, _)| name).collect()
    }
}

/// What a reviewer handed in on marking a delivery ready.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct ReadyForm {
    /// Null after a bypass, and in imported claims. In one that a service vouched for, a box that did not apply is false.
    pub checklist: Option<Checklist>,
    /// What they checked. Empty if they did not say.
    pub comment_checks: String,
    /// What is still wrong. Empty if they did not say.
    pub comment_issues: String,
    /// Whether the reviewer had the right to skip, and so skipped, the checklist.
    pub bypass_used: bool,
}

/// One person's review of one delivery. Its holder, maintainers and owners can see it, and pipelines while it is
/// open and marked ready.
#[derive(Debug, Clone, Queryable, Selectable, SimpleObject)]
#[graphql(complex, crate = "crate::base::engine")]
pub struct Claim {
    #[diesel(column_name = id)]
    #[graphql(skip)]
    pub key: i64,
    #[graphql(skip)]
    pub slug: String,
    #[diesel(column_name = assignee_id)]
    #[graphql(skip)]
    pub subject: String,
    /// The holder's login when they claimed.
    #[diesel(column_name = assignee_login_snapshot)]
    pub assignee_login: Option<String>,
    /// When it was opened.
    pub claimed_at: Timestamp,
    /// When it was marked ready. Null if it is not.
    pub marked_ready_at: Option<Timestamp>,
    /// When it ended. Null while it is open.
    #[diesel(column_name = released_at)]
    pub closed_at: Option<Timestamp>,
    #[diesel(column_name = close_reason)]
    #[graphql(skip)]
    stored_close_reason: Option<String>,
    #[graphql(skip)]
    pub(super) opened_by_transition_id: Option<String>,
    #[graphql(skip)]
    pub(super) closed_by_transition_id: Option<String>,
    #[graphql(skip)]
    mark_ready_checklist: Option<Json<Option<Checklist>>>,
    #[graphql(skip)]
    mark_ready_comment_checks: Option<String>,
    #[graphql(skip)]
    mark_ready_comment_issues: Option<String>,
    #[graphql(skip)]
    mark_ready_bypass_used: Option<bool>,
}

impl Entity for Claim {
    const TYPE: &str = "Claim";
    const NOUN: &str = "claim";
    type Key = i64;
}

impl Claim {
    pub fn how_closed(&self) -> Option<CloseReason> {
        self.stored_close_reason.as_ref()?.parse().ok()
    }

    pub fn form_for(&self, viewer: &Viewer) -> Option<ReadyForm> {
        (self.marked_ready_at.is_some() && viewer.sees_pipeline_work()).then(|| ReadyForm {
            checklist: self.mark_ready_checklist.as_ref().and_then(|stored| stored.0),
            comment_checks: self.mark_ready_comment_checks.clone().unwrap_or_default(),
            comment_issues: self.mark_ready_comment_issues.clone().unwrap_or_default(),
            bypass_used: self.mark_ready_bypass_used.unwrap_or(false),
        })
    }
}

type Claims = claims::BoxedQuery<'static, Sqlite>;

fn seen_by(audience: &Audience) -> Claims {
    claims::table.into_boxed().filter(audience.admits_delivery(claims::slug))
}

/// The claims that the viewer may see.
pub(super) fn visible(read: &Read) -> Claims {
    let viewer = read.viewer();
    let claims = seen_by(&viewer.audience());
    if viewer.holds(Capability::ReviewsView) {
        return claims;
    }
    if viewer.is_pipeline() {
        return claims.filter(claims::released_at.is_null().and(claims::marked_ready_at.is_not_null()));
    }
    let own = viewer.subject().filter(|subject| viewer.is(subject));
    claims.filter(claims::assignee_id.nullable().eq(own))
}

pub(super) fn load(read: &mut Read, query: Claims) -> Result<Vec<Claim>> {
    let mut found: Vec<Claim> = read.all(query.select(Claim::as_select()))?;
    found.sort_unstable_by_key(|claim| claim.key);
    Ok(found)
}

pub fn claim_by_id(read: &mut Read, key: i64) -> Result<Option<Claim>> {
    Ok(load(read, visible(read).filter(claims::id.eq(key)))?.pop())
}

pub fn open_claims_by_delivery(read: &mut Read, slugs: &[String]) -> Result<HashMap<String, Arc<Claim>>> {
    let open = visible(read).filter(among(claims::slug, slugs)).filter(claims::released_at.is_null());
    Ok(load(read, open)?.into_iter().map(|claim| (claim.slug.clone(), Arc::new(claim))).collect())
}

/// The flag without the person, which is public. For deliveries that the viewer has been shown.
pub fn is_marked_ready_unchecked(read: &mut Read, slug: &str) -> Result<bool> {
    Ok(catalog::marked_ready_slugs_unchecked(read)?.0.contains(slug))
}

pub fn claims_by_delivery(read: &mut Read, slugs: &[String]) -> Result<HashMap<String, Arc<Vec<Claim>>>> {
    Ok(grouped(load(read, visible(read).filter(among(claims::slug, slugs)))?, |claim| claim.slug.clone()))
}

pub fn claims_by_user(read: &mut Read, subjects: &[String]) -> Result<HashMap<String, Arc<Vec<Claim>>>> {
    Ok(grouped(load(read, visible(read).filter(among(claims::assignee_id, subjects)))?, |claim| claim.subject.clone()))
}

/// Newest first.
pub fn open_claims_by_user(read: &mut Read, subjects: &[String]) -> Result<HashMap<String, Arc<Vec<Claim>>>> {
    let open = visible(read).filter(among(claims::assignee_id, subjects)).filter(claims::released_at.is_null());
    Ok(grouped(load(read, open)?.into_iter().rev(), |claim| claim.subject.clone()))
}

/// The one-claim rule: the claims that keep these people from taking another. Those that are marked ready
/// or on a delivery that is discarded or for owners only do not, and nothing stops an owner.
pub(super) fn blocking_unchecked(read: &mut Read, people: &[(String, Role)]) -> Result<Vec<Claim>> {
    let bound: Vec<_> = people.iter().filter(|(_, role)| *role < Role::Owner).map(|(subject, _)| subject).collect();
    if bound.is_empty() {
        return Ok(Vec::new());
    }
    let public = Policy::current(read)?.public_audience();
    let open = seen_by(&public).filter(among(claims::assignee_id, &bound)).filter(claims::released_at.is_null());
    load(read, open.filter(claims::marked_ready_at.is_null()))
}

pub fn blocking_claims_by_user(read: &mut Read, subjects: &[String]) -> Result<HashMap<String, Arc<Claim>>> {
    let people = access::users_by_subject(read, subjects)?.into_iter().map(|(subject, user)| (subject, user.role));
    let people: Vec<_> = people.collect();
    let keys: Vec<_> = blocking_unchecked(read, &people)?.iter().map(|claim| claim.key).collect();
    let shown = load(read, visible(read).filter(among(claims::id, &keys)))?;
    Ok(shown.into_iter().map(|claim| (claim.subject.clone(), Arc::new(claim))).collect())
}

pub(super) fn open_unchecked(tx: &mut Tx, slug: &str, holder: &Actor, log_row_id: &str) -> Result<()> {
    let row = (
        claims::slug.eq(slug),
        claims::assignee_id.eq(&holder.subject),
        claims::assignee_login_snapshot.eq(&holder.login),
        claims::claimed_at.eq(tx.now()),
        claims::opened_by_transition_id.eq(log_row_id),
    );
    diesel::insert_into(claims::table).values(row).execute(tx.conn())?;
    Ok(())
}

#[diesel::dsl::auto_type(no_type_alias)]
fn open_on<'a>(slug: &'a str) -> _ {
    claims::table.filter(claims::slug.eq(slug)).filter(claims::released_at.is_null())
}

pub(super) fn close_unchecked(tx: &mut Tx, slug: &str, reason: CloseReason, log_row_id: &str) -> Result<()> {
    let stamp = (
        claims::released_at.eq(tx.now()),
        claims::close_reason.eq(reason),
        claims::closed_by_transition_id.eq(log_row_id),
    );
    diesel::update(open_on(slug)).set(stamp).execute(tx.conn())?;
    Ok(())
}

/// Marks the open claim ready with this form, or without one unmarks it.
pub(super) fn set_form_unchecked(tx: &mut Tx, slug: &str, form: Option<&ReadyForm>) -> Result<()> {
    let columns = (
        claims::marked_ready_at.eq(form.map(|_| tx.now())),
        claims::mark_ready_checklist.eq(form.and_then(|form| form.checklist).map(Json)),
        claims::mark_ready_comment_checks.eq(form.map(|form| &form.comment_checks)),
        claims::mark_ready_comment_issues.eq(form.map(|form| &form.comment_issues)),
        claims::mark_ready_bypass_used.eq(form.map(|form| form.bypass_used)),
    );
    diesel::update(open_on(slug)).set(columns).execute(tx.conn())?;
    Ok(())
}
