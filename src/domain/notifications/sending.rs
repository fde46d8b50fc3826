//! Writing cards, and taking them back when their cause is gone.

use diesel::{
    dsl::sql,
    prelude::*,
    sql_types::{Bool, Text},
};
use serde_json::Value;

use super::inbox::prune_archive_unchecked;
use crate::{
    base::{Json, Result},
    domain::{
        access,
        capability::Capability,
        catalog::Delivery,
        db::{
            Tx,
            schema::{notifications, reciters},
            sql::among,
        },
        viewer::is_synthetic,
    },
};

/// A card about to be sent. Its texts are fixed now, and must name nobody whom a recipient may not know of.
#[must_use]
pub(in crate::domain) struct NewNotification<'a> {
    event: &'a str,
    /// A person gets one card for each key.
    source_key: String,
    title: String,
    delivery: Option<&'a Delivery>,
    body: Option<String>,
    payload: Option<Json<Value>>,
    replaces_earlier: bool,
    includes_actor: bool,
}

impl<'a> NewNotification<'a> {
    pub fn new(event: &'a str, source_key: String, title: String) -> Self {
        Self {
            event,
            source_key,
            title,
            delivery: None,
            body: None,
            payload: None,
            replaces_earlier: false,
            includes_actor: false,
        }
    }

    /// With the title "The reciter's name: `news`".
    pub fn on_delivery(
        tx: &mut Tx,
        delivery: &'a Delivery,
        event: &'a str,
        source_key: String,
        news: &str,
    ) -> Result<Self> {
        let name: String = tx.value(reciters::table.find(&delivery.reciter_slug).select(reciters::name_en))?;
        Ok(Self::new(event, source_key, format!("{name}: {news}")).about(Some(delivery)))
    }

    pub fn about(self, delivery: Option<&'a Delivery>) -> Self {
        Self { delivery, ..self }
    }

    pub fn body(self, body: Option<String>) -> Self {
        Self { body, ..self }
    }

    pub fn payload(self, payload: Value) -> Self {
        let is_empty = payload.as_object().is_none_or(serde_json::Map::is_empty);
        Self { payload: (!is_empty).then_some(Json(payload)), ..self }
    }

    /// For a cause that can happen again, such as a report that is reopened. Otherwise a second card is dropped.
    pub fn replacing_earlier(self) -> Self {
        Self { replaces_earlier: true, ..self }
    }

    /// Otherwise nobody is told of their own act.
    pub fn even_to_the_actor(self) -> Self {
        Self { includes_actor: true, ..self }
    }

    /// Returns how many cards were written: none or one.
    pub fn send_to(&self, tx: &mut Tx, subject: &str) -> Result<usize> {
        let is_own_act = tx.viewer().is(subject) && !self.includes_actor;
        // An adopted row may name someone who has no user row, and a card must not stop its cause.
        if is_own_act || is_synthetic(subject) || access::find_user_unchecked(tx, subject)?.is_none() {
            return Ok(0);
        }
        let row = (
            notifications::hf_user_id.eq(subject),
            notifications::event.eq(self.event),
            notifications::slug.eq(self.delivery.map(|delivery| &delivery.slug)),
            notifications::title.eq(&self.title),
            notifications::body.eq(&self.body),
            notifications::payload.eq(&self.payload),
            notifications::source_key.eq(&self.source_key),
            notifications::created_at.eq(tx.now()),
        );
        Ok(if self.replaces_earlier {
            diesel::replace_into(notifications::table).values(row).execute(tx.conn())?
        } else {
            diesel::insert_into(notifications::table).values(row).on_conflict_do_nothing().execute(tx.conn())?
        })
    }

    /// The people who hold all these capabilities and can see its delivery.
    pub fn recipients(&self, tx: &mut Tx, capabilities: &[Capability]) -> Result<Vec<String>> {
        let mut holders = access::holders_of_unchecked(tx, capabilities)?;
        holders.retain(|holder| self.delivery.is_none_or(|delivery| delivery.is_seen_by(&holder.audience())));
        Ok(holders.iter().filter_map(|holder| holder.subject()).collect())
    }

    /// Returns how many cards were written.
    pub fn send_to_holders(&self, tx: &mut Tx, capabilities: &[Capability]) -> Result<usize> {
        self.recipients(tx, capabilities)?.iter().map(|subject| self.send_to(tx, subject)).sum()
    }

    pub fn send_to_reviewers(&self, tx: &mut Tx) -> Result<usize> {
        self.send_to_holders(tx, &[Capability::NotificationsReceiveReviewAlerts])
    }
}

/// Returns how many cards were active.
pub(in crate::domain) fn dismiss_for_everyone_unchecked(tx: &mut Tx, source_keys: &[String]) -> Result<usize> {
    let active = notifications::table
        .filter(among(notifications::source_key, source_keys))
        .filter(notifications::dismissed_at.is_null());
    let update = diesel::update(active).set(notifications::dismissed_at.eq(tx.now()));
    let mut recipients: Vec<String> = update.returning(notifications::hf_user_id).get_results(tx.conn())?;
    let count = recipients.len();
    recipients.sort_unstable();
    recipients.dedup();
    recipients.iter().try_for_each(|subject| prune_archive_unchecked(tx, subject))?;
    Ok(count)
}

/// Deletes the cards about these reports, so that a flood leaves nothing in anyone's inbox.
pub(in crate::domain) fn forget_reports_unchecked(tx: &mut Tx, report_ids: &[i64]) -> Result<()> {
    let is_about_one = sql::<Bool>("CASE WHEN json_valid(payload) THEN json_extract(payload, '$.report_id') END ")
        .sql("IN (SELECT value FROM json_each(")
        .bind::<Text, _>(serde_json::to_string(report_ids)?)
        .sql("))");
    let on_reports = notifications::table.filter(notifications::event.like("ts_report.%"));
    diesel::delete(on_reports.filter(is_about_one)).execute(tx.conn())?;
    Ok(())
}
