//! Filing a report, or filing it again.

use std::fmt::Display;

use async_graphql::{InputObject, SimpleObject};
use diesel::prelude::*;

use super::{
    Report, ReportLayout, ReportSnapshot, ReportSubtype, TimingError,
    author::Identity,
    layout::{self, Columns, late, version_26, version_27},
    listing,
    report::{ReportCategory, ReportStatus},
    target::{Kind, ReportTargetInput},
    verse::Verse,
};
use crate::{
    base::{
        Entity, Error, Id, Result, Timestamp,
        text::{self, in_schema},
    },
    domain::{
        catalog::{self, Delivery},
        db::{
            Tx,
            schema::{ts_report_targets, ts_reports},
            sql::among,
        },
    },
};

pub(super) const COMMENT: usize = 2000;

/// A report to file.
#[derive(InputObject)]
pub struct ReportInput {
    /// The delivery.
    pub delivery_id: Id<Delivery>,
    /// The chapter and the verse, such as `2:45`.
    pub verse_key: String,
    /// What kind of fault it is.
    pub category: ReportCategory,
    /// Needed for TAJWEED, and for TIMING in the FIRST layout. Other reports take none.
    pub subtype: Option<ReportSubtype>,
    /// Which way the start is off. TIMING in the LATE layout needs this, `timingOffset` or both.
    pub timing_onset: Option<TimingError>,
    /// Which way the end is off.
    pub timing_offset: Option<TimingError>,
    /// What in the verse is at fault.
    pub target: ReportTargetInput,
    /// Up to 2,000 characters. Needed for AUDIO, MAPPING and OTHER, and for the subtype OTHER.
    pub comment: Option<String>,
    /// The target as the reporter saw it.
    pub snapshot: Option<ReportSnapshot>,
}

/// What filing a report returns.
#[derive(SimpleObject)]
#[graphql(name = "ReportFilePayload")]
pub struct Filed {
    /// The report as it now stands.
    pub report: Report,
    /// False if it replaced the caller's earlier report on the same target.
    pub created: bool,
}

fn one_of<T: Display + PartialEq>(
    field: &str,
    given: Option<T>,
    allowed: &[T],
    category: ReportCategory,
) -> Result<()> {
    if given.map_or(allowed.is_empty(), |given| allowed.contains(&given)) {
        return Ok(());
    }
    let remedy = match allowed {
        [] => "Leave it out.".into(),
        _ => format!("Use one of {}.", allowed.iter().map(in_schema).collect::<Vec<_>>().join(", ")),
    };
    Err(Error::invalid(field, format!("does not suit a report of the category {}. {remedy}", in_schema(category))))
}

impl ReportInput {
    /// Checks that its parts suit its category and the layout. Returns the comment as it is stored.
    fn checked(&self, layout: ReportLayout) -> Result<Option<String>> {
        use Kind::{Cell, CellGroup, Column, Phoneme, Verse, Word};
        use ReportCategory::{Audio, Mapping, Other, Phonemes, Silence, Tajweed, Timing};
        use ReportSubtype::{MissingRule, ShouldBeSilent, ShouldNotBeSilent, TooLong, TooShort, WrongRule};

        let (kinds, subtypes): (&[Kind], &[ReportSubtype]) = match self.category {
            Audio => (&[Verse, Word], &[]),
            Timing => (&[Word, Cell, Phoneme, Column, CellGroup], &[TooLong, TooShort, ReportSubtype::Other]),
            Mapping => (&[Column], &[]),
            Tajweed => (&[Cell, Phoneme, CellGroup], &[WrongRule, MissingRule, ShouldBeSilent, ShouldNotBeSilent]),
            Other => (&[Verse, Word, Cell, Phoneme, Column, CellGroup], &[]),
            Phonemes | Silence => {
                return Err(Error::invalid(
                    "category",
                    "is found only in inherited reports. Use OTHER with a comment.",
                ));
            }
        };
        one_of("kind", Some(self.target.kind), kinds, self.category)?;

        let direction = self.timing_onset.map(|_| "timingOnset").or(self.timing_offset.map(|_| "timingOffset"));
        if self.category == Timing && layout == ReportLayout::Late {
            if direction.is_none() || self.subtype.is_some() {
                let problem = "or `timingOffset` takes the place of `subtype` for TIMING in this database's LATE \
                               layout. Give one or both, and no subtype.";
                return Err(Error::invalid("timingOnset", problem));
            }
        } else if let Some(field) = direction {
            return Err(Error::invalid(field, "is only for TIMING in a database of the LATE layout. Leave it out."));
        } else {
            one_of("subtype", self.subtype, subtypes, self.category)?;
        }
        let has_span = self.snapshot.as_ref().is_some_and(|seen| seen.onset_ms.or(seen.offset_ms).is_some());
        if has_span && layout != ReportLayout::Late {
            return Err(Error::invalid(
                "onsetMs",
                "and `offsetMs` need a database of the LATE layout. Leave them out.",
            ));
        }

        let comment = text::optional("comment", self.comment.as_deref(), COMMENT)?;
        let needs_words =
            matches!(self.category, Audio | Mapping | Other) || self.subtype == Some(ReportSubtype::Other);
        if needs_words && comment.is_none() {
            return Err(Error::invalid("comment", "is needed for this kind of report. Say what is wrong."));
        }
        Ok(comment)
    }
}

/// One report per delivery, verse, category, target and author. Filing it again reopens it.
pub fn file_report(tx: &mut Tx, input: ReportInput, anon_token: Option<&str>) -> Result<Filed> {
    let identity = Identity::of_writer(tx.viewer(), anon_token)?;
    let columns = layout::columns(tx)?;
    if columns.layout == ReportLayout::Rebuilt {
        let message = "Reports cannot be filed in this database. From schema version 28 on, each names its target by \
                       an id from the timing files, which this server does not hold.";
        return Err(Error::conflict("UNSUPPORTED_LAYOUT", message));
    }
    let slug = input.delivery_id.key()?;
    let delivery = catalog::delivery(tx, &slug)?.ok_or_else(|| Error::not_found(Delivery::NOUN, &slug))?;
    let verse = input.verse_key.parse::<Verse>()?.within(&delivery.riwayah_slug)?;
    let comment = input.checked(columns.layout)?;
    let mut target = input.target.checked()?;
    if let (ReportLayout::Late, ReportCategory::Tajweed, Some(subtype)) =
        (columns.layout, input.category, input.subtype)
    {
        target.key += &format!(":{subtype}");
    }
    let snapshot = input.snapshot.unwrap_or_default();
    let span = (late::snap_onset_ms.eq(snapshot.onset_ms), late::snap_offset_ms.eq(snapshot.offset_ms));
    let snapshot = snapshot.checked()?;

    let slot = Slot { slug: delivery.slug, verse, category: input.category, kind: target.kind, key: target.key };
    let (id, created) = match slot.holder(tx, &identity)? {
        Some(id) => (id, revive(tx, id, columns)?),
        None => (slot.fill(tx, &identity)?, true),
    };
    let content = (ts_reports::subtype.eq(input.subtype), ts_reports::comment.eq(comment));
    let reopened = (
        ts_reports::status.eq(ReportStatus::Open),
        ts_reports::resolved_by_hf_user_id.eq(None::<String>),
        ts_reports::resolved_by_login.eq(None::<String>),
        ts_reports::resolver_comment.eq(None::<String>),
        ts_reports::resolved_at.eq(None::<Timestamp>),
        ts_reports::stale.eq(false),
        ts_reports::stale_at.eq(None::<Timestamp>),
        ts_reports::updated_at.eq(tx.now()),
    );
    diesel::update(ts_reports::table.find(id)).set((content, reopened)).execute(tx.conn())?;
    diesel::update(ts_report_targets::table.find(id)).set((target.position, snapshot)).execute(tx.conn())?;
    if columns.layout == ReportLayout::Late {
        let timing = (late::timing_onset.eq(input.timing_onset), late::timing_offset.eq(input.timing_offset));
        diesel::update(late::table.find(id)).set((timing, span)).execute(tx.conn())?;
    }
    let report =
        listing::report(tx, id)?.ok_or_else(|| Error::internal("a report that was just filed cannot be read"))?;
    Ok(Filed { report, created })
}

/// What an author can hold one report on.
struct Slot {
    slug: String,
    verse: Verse,
    category: ReportCategory,
    kind: Kind,
    key: String,
}

impl Slot {
    /// A hidden report counts, since it still holds its place in the unique index.
    fn holder(&self, tx: &mut Tx, identity: &Identity) -> Result<Option<i64>> {
        let query = identity
            .own(ts_reports::table.into_boxed())
            .filter(ts_reports::slug.eq(self.slug.clone()))
            .filter(among(ts_reports::verse_key, &self.verse.spellings()))
            .filter(ts_reports::category.eq(self.category))
            .filter(ts_reports::target_key.eq(self.key.clone()));
        tx.one(query.select(ts_reports::id))
    }

    fn fill(self, tx: &mut Tx, identity: &Identity) -> Result<i64> {
        let (now, actor) = (tx.now(), tx.viewer().actor().cloned());
        let row = (
            ts_reports::slug.eq(self.slug),
            ts_reports::verse_key.eq(self.verse),
            ts_reports::chapter.eq(i32::from(self.verse.chapter)),
            ts_reports::category.eq(self.category),
            ts_reports::target_kind.eq(self.kind),
            ts_reports::target_key.eq(self.key),
            ts_reports::hf_user_id.eq(actor.as_ref().map(|actor| &actor.subject)),
            ts_reports::anon_token.eq(identity.anon_token()),
            ts_reports::login_at_time.eq(actor.as_ref().and_then(|actor| actor.login.as_ref())),
            ts_reports::role_at_time.eq(actor.as_ref().map(|actor| actor.role)),
            ts_reports::created_at.eq(now),
            ts_reports::updated_at.eq(now),
        );
        Ok(diesel::insert_into(ts_reports::table).values(row).returning(ts_reports::id).get_result(tx.conn())?)
    }
}

/// Clears what later versions keep on an earlier filing. Returns whether that one was hidden.
fn revive(tx: &mut Tx, id: i64, columns: Columns) -> Result<bool> {
    if columns.has_rule_tags {
        let no_tags = version_27::selected_rule_tags.eq(None::<String>);
        diesel::update(version_27::table.find(id)).set(no_tags).execute(tx.conn())?;
    }
    if !columns.has_hidden_at {
        return Ok(false);
    }
    let hidden = version_26::table.find(id).filter(version_26::hidden_at.is_not_null());
    Ok(diesel::update(hidden).set(version_26::hidden_at.eq(None::<String>)).execute(tx.conn())? > 0)
}
