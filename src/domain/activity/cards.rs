use std::sync::Arc;

use async_graphql::{Enum, SimpleObject};
use diesel::{
    dsl::{IntoBoxed, sql},
    prelude::*,
    sql_types::{Bool, Text},
    sqlite::Sqlite,
};

use crate::{
    base::{Error, Page, PageRequest, Result, SafeInt, StoredTime, Timestamp},
    domain::{
        audience::Audience,
        capability::Capability,
        catalog::{self, Riwayah, Style},
        db::{
            Read,
            schema::{activity_tombstones, deliveries, delivery_states, reciters, transitions},
        },
    },
};

/// The condition of `ix_transitions_cards`. SQLite uses that index only for a query that repeats it.
const MAKES_A_CARD: &str = "+event IN ('catalog.added', 'reciter.requested', 'reciter.alignment_completed', \
                            'reciter.claimed', 'reciter.published') AND result = 'ok'";
/// The first column of that index.
const TIME: &str = "rtrim(transitions.ts, 'Z')";

/// What a card announces.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Enum)]
pub enum ActivityKind {
    /// The delivery entered the catalogue.
    Added,
    /// Someone asked for it to be aligned.
    Requested,
    /// It was aligned, and is open to a claim.
    AvailableReview,
    /// A reviewer claimed it.
    UnderReview,
    /// It was published.
    Published,
}

impl ActivityKind {
    fn of(event: &str) -> Result<Self> {
        match event {
            "catalog.added" => Ok(Self::Added),
            "reciter.requested" => Ok(Self::Requested),
            "reciter.alignment_completed" => Ok(Self::AvailableReview),
            "reciter.claimed" => Ok(Self::UnderReview),
            "reciter.published" => Ok(Self::Published),
            other => Err(Error::internal(format!("{other} makes no card"))),
        }
    }

    fn news(self) -> &'static str {
        match self {
            Self::Added => "was added to the catalogue",
            Self::Requested => "was requested",
            Self::AvailableReview => "is ready for review",
            Self::UnderReview => "is being reviewed",
            Self::Published => "was published",
        }
    }
}

/// A piece of public news about a delivery. Its names are today's, not those at the time.
#[derive(Debug, Clone, SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct ActivityCard {
    /// The stored content hash of its log row. `activityCardHide` takes it.
    pub audit_id: String,
    /// The place of its row in the log. Later rows have higher numbers.
    pub seq: SafeInt,
    /// When it happened, as the log spells it.
    pub ts: StoredTime,
    /// What happened.
    pub kind: ActivityKind,
    /// The news as an English sentence.
    pub text: String,
    /// The reciter's name in Latin letters.
    pub name: String,
    /// The reciter's name in Arabic, if known.
    pub name_ar: Option<String>,
    /// The transmission that is recited.
    pub riwayah: Arc<Riwayah>,
    /// The manner of reciting.
    pub style: Arc<Style>,
    /// The login of who did it, at the time. Null for everyone but owners.
    pub actor_login: Option<String>,
    /// The sign-in provider's id for who did it. Null for everyone but owners.
    pub actor_subject: Option<String>,
}

#[derive(Queryable, Selectable)]
#[diesel(table_name = transitions)]
struct CardRow {
    seq: i64,
    ts: StoredTime,
    event: String,
    #[diesel(select_expression = transitions::content_hash.assume_not_null())]
    audit_id: String,
    actor_id: Option<String>,
    actor_login_snapshot: Option<String>,
    #[diesel(select_expression = reciters::name_en)]
    name: String,
    #[diesel(select_expression = reciters::name_ar)]
    name_ar: Option<String>,
    #[diesel(select_expression = deliveries::riwayah)]
    riwayah: String,
    #[diesel(select_expression = deliveries::style)]
    style: String,
}

impl CardRow {
    fn into_card(self, read: &mut Read) -> Result<ActivityCard> {
        let kind = ActivityKind::of(&self.event)?;
        let riwayah = catalog::term_unchecked::<Riwayah>(read, &self.riwayah)?;
        let style = catalog::term_unchecked::<Style>(read, &self.style)?;
        let shows_actor = read.viewer().holds(Capability::IdentitySeeActor);
        Ok(ActivityCard {
            audit_id: self.audit_id,
            seq: SafeInt(self.seq),
            ts: self.ts,
            kind,
            text: format!("{} ({}, {}) {}.", self.name, riwayah.name, style.name, kind.news()),
            name: self.name,
            name_ar: self.name_ar,
            riwayah,
            style,
            actor_login: self.actor_login_snapshot.filter(|_| shows_actor),
            actor_subject: self.actor_id.filter(|_| shows_actor),
        })
    }
}

#[diesel::dsl::auto_type(type_case = "PascalCase")]
fn joined() -> _ {
    transitions::table
        .inner_join(deliveries::table)
        .inner_join(reciters::table.on(reciters::reciter_id.eq(deliveries::reciter_id)))
        .left_join(delivery_states::table.on(delivery_states::slug.eq(deliveries::slug)))
}

type Rows = IntoBoxed<'static, Joined, Sqlite>;

/// Nobody gets cards for a discarded delivery.
fn audience(read: &Read) -> Audience {
    let viewer = read.viewer();
    viewer.audience().seeing_discarded(false).closed_unless(viewer.holds(Capability::ViewPublicActivity))
}

fn shown(audience: &Audience) -> Rows {
    let hidden = activity_tombstones::table.select(activity_tombstones::audit_content_hash.nullable());
    joined()
        .into_boxed()
        .filter(sql::<Bool>(MAKES_A_CARD))
        .filter(audience.admits_joined_row())
        .filter(transitions::content_hash.is_not_null())
        .filter(transitions::content_hash.ne_all(hidden))
}

/// A card's place in the feed: its [`TIME`], then its `seq`.
type SortKey = (String, i64);

fn sortable(time: &impl ToString) -> String {
    time.to_string().trim_end_matches('Z').to_owned()
}

/// One bound on each side, so that SQLite reads only the stretch of the index between them.
fn between(audience: &Audience, oldest: SortKey, newest: Option<SortKey>) -> Rows {
    let time = || sql::<Text>(TIME);
    let (at, seq) = oldest;
    let rows = shown(audience).filter(time().ge(at.clone()).and(time().gt(at).or(transitions::seq.gt(seq))));
    match newest {
        Some((at, seq)) => rows.filter(time().le(at.clone()).and(time().lt(at).or(transitions::seq.lt(seq)))),
        None => rows,
    }
}

fn in_order(rows: Rows, oldest_first: bool) -> Rows {
    let time = sql::<Text>(TIME);
    if oldest_first {
        rows.order((time.asc(), transitions::seq.asc()))
    } else {
        rows.order((time.desc(), transitions::seq.desc()))
    }
}

fn just_before(time: Timestamp) -> SortKey {
    (sortable(&time), i64::MIN)
}

/// The first day of the previous UTC month.
pub fn default_since(read: &Read) -> Result<Timestamp> {
    let last_month = read.now().civil().date().first_of_month().yesterday().map_err(Error::internal)?;
    last_month.first_of_month().to_string().parse().map_err(Error::internal)
}

/// Newest first.
pub fn cards(read: &mut Read, since: Timestamp, page: &PageRequest) -> Result<Page<ActivityCard>> {
    let (after, before) = page.bounds::<SortKey>()?;
    let oldest = just_before(since).max(before.unwrap_or_default());
    let query = in_order(between(&audience(read), oldest, after), page.is_backward()).select(CardRow::as_select());
    let rows: Vec<CardRow> = read.first(page.fetch_limit(), query)?;
    let cards = rows.into_iter().map(|row| row.into_card(read)).collect::<Result<_>>()?;
    page.page_of(cards, |card: &ActivityCard| (sortable(&card.ts), card.seq.0))
}

/// The total that was last asked for. Every open page polls for the same one.
struct LastTotal {
    since: Timestamp,
    audience: Audience,
    total: i64,
}

pub fn count_cards(read: &mut Read, since: Timestamp) -> Result<i64> {
    let audience = audience(read);
    let count = |read: &mut Read| {
        let total = read.value(between(&audience, just_before(since), None).count())?;
        Ok(LastTotal { since, audience: audience.clone(), total })
    };
    Ok(read.memo_if(|kept: &LastTotal| kept.since == since && kept.audience == audience, count)?.total)
}

/// Up to `limit` cards for the log rows after `seq`, in the log's order.
pub fn cards_after(read: &mut Read, seq: i64, limit: usize) -> Result<Vec<ActivityCard>> {
    let query =
        shown(&audience(read)).filter(transitions::seq.gt(seq)).order(transitions::seq).select(CardRow::as_select());
    let rows: Vec<CardRow> = read.first(limit, query)?;
    rows.into_iter().map(|row| row.into_card(read)).collect()
}

/// Whether any viewer may have a card after `seq`. It only decides which subscriptions to wake.
pub fn has_cards_after_unchecked(read: &mut Read, seq: i64) -> Result<bool> {
    let later = shown(&Audience::public(None)).filter(transitions::seq.gt(seq));
    Ok(read.one::<i64>(later.order(transitions::seq).select(transitions::seq))?.is_some())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::db::query_plan;

    #[test]
    fn cards_are_read_in_order_from_an_index_with_no_scan_and_no_sort() {
        let audience = Audience::public(None);
        let by_time = "SEARCH transitions USING INDEX ix_transitions_cards";
        for (rows, start) in [
            (in_order(between(&audience, SortKey::default(), None), false), by_time),
            (in_order(between(&audience, SortKey::default(), Some(SortKey::default())), true), by_time),
            (
                shown(&audience).filter(transitions::seq.gt(0)).order(transitions::seq),
                "SEARCH transitions USING INTEGER",
            ),
        ] {
            let plan = query_plan(&rows.select(CardRow::as_select()));
            assert!(plan[0].starts_with(start), "{plan:#?}");
            assert!(!plan.iter().any(|step| step.contains("SCAN") || step.contains("TEMP B-TREE")), "{plan:#?}");
        }
    }
}
