//! A person's own cards: reading, dismissing and restoring them.

use std::cmp::Reverse;

use async_graphql::SimpleObject;
use diesel::{prelude::*, sqlite::Sqlite};
use serde_json::Value;

use crate::{
    base::{Entity, Error, Id, Json, Page, PageRequest, Result, SafeInt, Timestamp, keys_of},
    domain::{
        capability::Capability,
        db::{Read, Tx, keyset, schema::notifications, sql::among},
        viewer::{Role, Viewer},
    },
};

/// How many dismissed cards each person keeps. Active ones are never deleted for their age.
const ARCHIVE_SIZE: usize = 200;
/// The payload's keys that say who filed a report.
const REPORTER_KEYS: [&str; 2] = ["author_id", "author_login"];

/// A card that tells the caller of something. Nobody else can see it.
#[derive(Debug, Clone, Queryable, Selectable, SimpleObject)]
#[graphql(complex, crate = "crate::base::engine")]
pub struct Notification {
    /// Later cards have higher numbers. `notificationAdded` takes it as `afterSeq`.
    #[diesel(column_name = id)]
    pub seq: SafeInt,
    /// What happened, such as `reciter.merge_rejected`. The set is open.
    event: String,
    #[graphql(skip)]
    pub slug: Option<String>,
    /// Its headline, in English, as it was written then.
    title: String,
    /// The rest, such as a reason, as plain text.
    body: Option<String>,
    #[graphql(skip)]
    payload: Option<Json<Value>>,
    /// When it was sent.
    created_at: Timestamp,
    /// When notificationsMarkSeen first named it. Null while it is unread.
    seen_at: Option<Timestamp>,
    /// When it was dismissed. Null while it is active.
    dismissed_at: Option<Timestamp>,
}

impl Entity for Notification {
    const TYPE: &str = "Notification";
    const NOUN: &str = "notification";
    type Key = i64;
}

impl Notification {
    pub fn payload_for(&self, viewer: &Viewer) -> Option<Value> {
        let mut payload = self.payload.clone()?.0;
        if !viewer.holds(Capability::TimestampsSeeReporterIdentity) {
            payload.as_object_mut()?.retain(|key, _| !REPORTER_KEYS.contains(&key.as_str()));
        }
        Some(payload)
    }
}

pub(super) type Cards = notifications::BoxedQuery<'static, Sqlite>;

/// The viewer's cards, but for those about a delivery that no longer exists for them. One on a discard stays.
pub(super) fn own(read: &Read) -> Result<Cards> {
    let viewer = read.viewer();
    let subject = viewer.may_read(Role::Contributor)?.subject.clone();
    let is_in_sight = viewer.audience().seeing_discarded(true).admits_delivery(notifications::slug);
    Ok(notifications::table.into_boxed().filter(notifications::hf_user_id.eq(subject)).filter(is_in_sight))
}

fn active(read: &Read) -> Result<Cards> {
    Ok(own(read)?.filter(notifications::dismissed_at.is_null()))
}

/// A page of the active cards, newest first, or of the archived ones, last dismissed first; and how many there are.
pub fn notifications(read: &mut Read, archived: bool, page: &PageRequest) -> Result<(Page<Notification>, usize)> {
    if archived {
        let query = own(read)?.filter(notifications::dismissed_at.is_not_null());
        let cards: Vec<Notification> = read.all(query.select(Notification::as_select()))?;
        let total = cards.len();
        return Ok((page.slice(cards, |card| Reverse((card.dismissed_at, card.seq.0)))?, total));
    }
    let total: i64 = read.value(active(read)?.count())?;
    let query = active(read)?.select(Notification::as_select());
    let page: Result<_> = keyset!(read, page, query, notifications::id as i64, true, |card: &Notification| card.seq.0);
    Ok((page?, total.try_into().unwrap_or_default()))
}

/// Zero for a viewer who has no inbox.
pub fn count_unread(read: &mut Read) -> Result<i64> {
    let Ok(active) = active(read) else { return Ok(0) };
    read.value(active.filter(notifications::seen_at.is_null()).count())
}

/// `None` also for someone else's.
pub fn notification(read: &mut Read, key: i64) -> Result<Option<Notification>> {
    let Ok(own) = own(read) else { return Ok(None) };
    read.one(own.filter(notifications::id.eq(key)).select(Notification::as_select()))
}

/// Marks those cards, or without `ids` all of them. Returns how many are still unread.
pub fn mark_seen(tx: &mut Tx, ids: Option<&[Id<Notification>]>) -> Result<i64> {
    let mut unread = active(tx)?.filter(notifications::seen_at.is_null());
    if let Some(ids) = ids {
        unread = unread.filter(among(notifications::id, &keys_of(ids)?));
    }
    let keys: Vec<i64> = tx.all(unread.select(notifications::id))?;
    let named = notifications::table.filter(among(notifications::id, &keys));
    diesel::update(named).set(notifications::seen_at.eq(tx.now())).execute(tx.conn())?;
    count_unread(tx)
}

pub fn dismiss(tx: &mut Tx, id: &Id<Notification>) -> Result<Notification> {
    let subject = tx.viewer().may_act(Role::Contributor)?.subject.clone();
    let card = set_dismissed(tx, id, Some(tx.now()))?;
    prune_archive_unchecked(tx, &subject)?;
    Ok(card)
}

pub fn restore(tx: &mut Tx, id: &Id<Notification>) -> Result<Notification> {
    tx.viewer().may_act(Role::Contributor)?;
    set_dismissed(tx, id, None)
}

/// A card that is so already is left alone.
fn set_dismissed(tx: &mut Tx, id: &Id<Notification>, dismissed_at: Option<Timestamp>) -> Result<Notification> {
    let key = id.key()?;
    let card = notification(tx, key)?.ok_or_else(|| Error::not_found(Notification::NOUN, key))?;
    if card.dismissed_at.is_some() == dismissed_at.is_some() {
        return Ok(card);
    }
    diesel::update(notifications::table.find(key))
        .set(notifications::dismissed_at.eq(dismissed_at))
        .execute(tx.conn())?;
    Ok(Notification { dismissed_at, ..card })
}

/// Only a dismissal makes an archive grow, so this follows each.
pub(super) fn prune_archive_unchecked(tx: &mut Tx, subject: &str) -> Result<()> {
    let archive = notifications::table
        .filter(notifications::hf_user_id.eq(subject))
        .filter(notifications::dismissed_at.is_not_null());
    let mut cards: Vec<(Option<String>, i64)> =
        tx.all(archive.select((notifications::dismissed_at, notifications::id)))?;
    cards
        .sort_by_cached_key(|(time, id)| Reverse((time.as_ref().and_then(|time| time.parse::<Timestamp>().ok()), *id)));
    let oldest: Vec<i64> = cards.iter().skip(ARCHIVE_SIZE).map(|(_, id)| *id).collect();
    diesel::delete(notifications::table.filter(among(notifications::id, &oldest))).execute(tx.conn())?;
    Ok(())
}
