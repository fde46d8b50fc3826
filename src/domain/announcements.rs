//! Banners for every visitor. They need no capability to read, so that a private site can say why it is empty.

use async_graphql::{InputObject, SimpleObject};
use diesel::{prelude::*, sqlite::Sqlite};
use serde_json::json;

use super::{
    audit::Entry,
    capability::Capability,
    db::{Read, Tx, keyset, schema::announcements},
    viewer::Viewer,
};
use crate::base::{Entity, Error, Id, Page, PageRequest, Result, Timestamp, text};

const LONGEST_BODY: usize = 2000;

/// A message from the site's owners to everyone. A client remembers for itself which ones its user has closed.
#[derive(Debug, Clone, Queryable, Selectable, SimpleObject)]
#[graphql(complex, crate = "crate::base::engine")]
pub struct Announcement {
    #[diesel(column_name = id)]
    #[graphql(skip)]
    pub key: i64,
    /// Its headline.
    title: String,
    /// The rest, as plain text.
    body: Option<String>,
    /// When it was made.
    created_at: Timestamp,
    /// When it was taken down. Null while it is shown.
    revoked_at: Option<Timestamp>,
    #[graphql(skip)]
    author_login: Option<String>,
}

impl Entity for Announcement {
    const TYPE: &str = "Announcement";
    const NOUN: &str = "announcement";
    type Key = i64;
}

impl Announcement {
    pub fn author_for(&self, viewer: &Viewer) -> Option<&str> {
        self.author_login.as_deref().filter(|_| viewer.reads_with(Capability::AnnouncementsSend))
    }
}

/// An announcement to make.
#[derive(InputObject)]
pub struct AnnouncementInput {
    /// Up to 200 characters.
    title: String,
    /// Up to 2,000 characters.
    body: Option<String>,
}

fn listed(read: &Read, with_revoked: bool) -> Result<announcements::BoxedQuery<'static, Sqlite>> {
    if with_revoked {
        read.viewer().require_to_read(Capability::AnnouncementsSend)?;
        return Ok(announcements::table.into_boxed());
    }
    Ok(announcements::table.filter(announcements::revoked_at.is_null()).into_boxed())
}

/// Newest first.
pub fn announcements(read: &mut Read, with_revoked: bool, page: &PageRequest) -> Result<Page<Announcement>> {
    let query = listed(read, with_revoked)?.select(Announcement::as_select());
    keyset!(read, page, query, announcements::id as i64, true, |announcement: &Announcement| announcement.key)
}

pub fn count_announcements(read: &mut Read, with_revoked: bool) -> Result<i64> {
    read.value(listed(read, with_revoked)?.count())
}

pub fn announcement(read: &mut Read, key: i64) -> Result<Option<Announcement>> {
    let query = listed(read, read.viewer().reads_with(Capability::AnnouncementsSend))?;
    read.one(query.filter(announcements::id.eq(key)).select(Announcement::as_select()))
}

pub fn create(tx: &mut Tx, input: &AnnouncementInput) -> Result<Announcement> {
    let author = tx.viewer().actor_holding(Capability::AnnouncementsSend)?.clone();
    let row = (
        announcements::title.eq(text::required("title", &input.title, text::NAME)?),
        announcements::body.eq(text::optional("body", input.body.as_deref(), LONGEST_BODY)?),
        announcements::author_hf_user_id.eq(author.subject),
        announcements::author_login.eq(author.login),
        announcements::created_at.eq(tx.now()),
    );
    let insert = diesel::insert_into(announcements::table).values(row);
    let created: Announcement = insert.returning(Announcement::as_returning()).get_result(tx.conn())?;
    log(tx, "announcement.created", &created)?;
    Ok(created)
}

/// Revoking it again changes nothing.
pub fn revoke(tx: &mut Tx, id: &Id<Announcement>) -> Result<Announcement> {
    tx.viewer().require(Capability::AnnouncementsSend)?;
    let key = id.key()?;
    let mut found = announcement(tx, key)?.ok_or_else(|| Error::not_found(Announcement::NOUN, key))?;
    if found.revoked_at.is_none() {
        found.revoked_at = Some(tx.now());
        let stamp = announcements::revoked_at.eq(found.revoked_at);
        diesel::update(announcements::table.find(key)).set(stamp).execute(tx.conn())?;
        log(tx, "announcement.revoked", &found)?;
    }
    Ok(found)
}

fn log(tx: &mut Tx, event: &'static str, announcement: &Announcement) -> Result<()> {
    let payload = json!({ "announcement_id": announcement.key, "title": announcement.title });
    Entry::new(event).payload(payload).append(tx).map(drop)
}
