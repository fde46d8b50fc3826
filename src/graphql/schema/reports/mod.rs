use std::sync::Arc;

use async_graphql::{ComplexObject, Context, ID, Object, SimpleObject};

use crate::{
    base::{Entity, Id, Result},
    domain::{
        catalog::{self, Delivery},
        reports::{
            self, Details, FiledBatch, FiledReport, Report, ReportAuthor, ReportFilter, ReportInput, ReportLayout,
            ReportOrder, ReportSnapshot, ReportSubtype, ReportTarget, ReportedVerse, ReportedWordInput, TimingError,
        },
    },
    graphql::runtime::{Listing, Outcome, batch, batch_required, connection, paged, read, write},
};

connection!(ReportConnection, ReportEdge, Report);

async fn details(ctx: &Context<'_>, report: &Report) -> Result<Arc<Details>> {
    batch_required(ctx, reports::details_unchecked, report.key).await
}

#[ComplexObject]
impl Report {
    /// Opaque and permanent.
    pub async fn id(&self) -> ID {
        Self::id_of(&self.key)
    }

    /// The delivery. Null if an inherited report names one that is not in the catalogue.
    async fn delivery(&self, ctx: &Context<'_>) -> Outcome<Arc<Delivery>> {
        batch(ctx, catalog::deliveries_by_slug, self.slug.clone()).await.transpose()
    }

    /// The chapter and the verse, without leading zeros, such as `2:45`.
    async fn verse_key(&self) -> String {
        self.verse.to_string()
    }

    /// The fault within its category, if it has one.
    async fn subtype(&self) -> Option<ReportSubtype> {
        self.stored_subtype.as_ref()?.parse().ok()
    }

    /// Which way the start is off. Null unless it is TIMING or PAUSE_BOUNDARY, and always in the FIRST layout.
    async fn timing_onset(&self, ctx: &Context<'_>) -> Outcome<TimingError> {
        details(ctx, self).await.map(|details| details.timing_onset).transpose()
    }

    /// Which way the end is off. Null unless it is TIMING or PAUSE_BOUNDARY, and always in the FIRST layout.
    async fn timing_offset(&self, ctx: &Context<'_>) -> Outcome<TimingError> {
        details(ctx, self).await.map(|details| details.timing_offset).transpose()
    }

    /// What in the verse it points at.
    async fn target(&self, ctx: &Context<'_>) -> Result<ReportTarget> {
        Ok(details(ctx, self).await?.target.clone())
    }

    /// The target as its reporter saw it. Null if none was sent, and in the REBUILT layout.
    async fn snapshot(&self, ctx: &Context<'_>) -> Outcome<ReportSnapshot> {
        details(ctx, self).await.map(|details| details.snapshot()).transpose()
    }

    /// The REBUILT layout's snapshot, as JSON text. Null in the other layouts.
    async fn snapshot_json(&self, ctx: &Context<'_>) -> Outcome<String> {
        details(ctx, self).await.map(|details| details.snapshot_json.clone()).transpose()
    }

    /// The rules that its reporter picked out. Only a database from version 27 on holds any.
    async fn selected_rule_tags(&self, ctx: &Context<'_>) -> Result<Vec<String>> {
        Ok(details(ctx, self).await?.selected_rule_tags.clone())
    }

    /// Whether the caller filed it, and so may delete it.
    async fn mine(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The token that an anonymous caller filed with.")] anon_token: Option<String>,
    ) -> Result<bool> {
        read(ctx, |read| self.is_by(read.viewer(), anon_token.as_deref())).await
    }

    /// Who filed it. Null if they were anonymous, and for everyone but owners.
    async fn author(&self, ctx: &Context<'_>) -> Outcome<ReportAuthor> {
        read(ctx, |read| Ok(self.author_for(read.viewer()))).await.transpose()
    }
}

#[derive(Default)]
pub struct ReportQuery;

#[Object]
impl ReportQuery {
    /// Timestamp reports. Anyone; below maintainer, only those on public deliveries, and from version 26
    /// nobody else's TAJWEED or PHONEMES reports.
    async fn reports(
        &self,
        ctx: &Context<'_>,
        first: Option<i32>,
        after: Option<String>,
        last: Option<i32>,
        before: Option<String>,
        #[graphql(desc = "Which reports.")] filter: Option<ReportFilter>,
        #[graphql(desc = "OLDEST_FIRST if left out.")] order_by: Option<ReportOrder>,
    ) -> Outcome<ReportConnection> {
        let filter = filter.unwrap_or_default();
        let list = |read: &mut _, page: &_| {
            let page = reports::reports(read, &filter, order_by.unwrap_or_default(), page)?;
            Ok(Listing::new(page, move |read| reports::count_reports(read, &filter)))
        };
        Some(paged(ctx, (first, after, last, before), list).await)
    }

    /// Each verse of a delivery that has reports, in order. Empty if the caller cannot see the delivery.
    async fn reported_verses(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The delivery's slug, or one that it used to have.")] slug: String,
        #[graphql(desc = "The token that an anonymous caller filed with, so that their private reports count.")]
        anon_token: Option<String>,
    ) -> Result<Vec<ReportedVerse>> {
        read(ctx, |read| reports::reported_verses(read, &slug, anon_token.as_deref())).await
    }

    /// How this database stores reports, which tells a client what form to offer.
    async fn report_layout(&self, ctx: &Context<'_>) -> Result<ReportLayout> {
        read(ctx, reports::layout).await
    }
}

/// What a change to a report returns.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct ReportPayload {
    /// The report afterwards.
    report: Report,
}

/// What a change to several reports returns.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct ReportsPayload {
    /// Those that changed, oldest first.
    reports: Vec<Report>,
}

/// What deleting a report returns.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct ReportDeletePayload {
    /// False if the report is someone else's, or is gone already.
    deleted: bool,
}

/// What removing reports returns.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct ReportsRemovePayload {
    /// How many were removed. It leaves out those that were gone already.
    removed_count: usize,
}

#[derive(Default)]
pub struct ReportMutation;

#[Object]
impl ReportMutation {
    /// Reports a fault. Anyone. Filing again on the same verse, category and target replaces the caller's report
    /// and makes it open and fresh.
    async fn report_file(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The report.")] input: ReportInput,
        #[graphql(desc = "Needed unless signed in: a random text of up to 200 characters that the client keeps. \
                          It works as a password, and is never returned.")]
        anon_token: Option<String>,
    ) -> Outcome<FiledReport> {
        write(ctx, move |tx| reports::file_report(tx, input, anon_token.as_deref())).await
    }

    /// Up to 200 reports on one verse, all or none. Anyone. A refusal gives the `index` of the input at fault.
    async fn reports_file(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The reports, which may be of different categories.")] inputs: Vec<ReportInput>,
        #[graphql(desc = "As for reportFile.")] anon_token: Option<String>,
    ) -> Outcome<FiledBatch> {
        write(ctx, move |tx| reports::file_reports(tx, inputs, anon_token.as_deref())).await
    }

    /// Closes every open report of one category on a word and its parts. Owners and pipelines. NOT_FOUND if there is none.
    async fn reports_resolve_word(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Which reports.")] word: ReportedWordInput,
        #[graphql(desc = "For everyone to read. Up to 2,000 characters.")] comment: Option<String>,
    ) -> Outcome<ReportsPayload> {
        write(ctx, move |tx| Ok(ReportsPayload { reports: reports::resolve_word(tx, &word, comment.as_deref())? }))
            .await
    }

    /// Closes a report. Owners and pipelines. NOT_FOUND unless it is open.
    async fn report_resolve(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The report.")] id: Id<Report>,
        #[graphql(desc = "For everyone to read. Up to 2,000 characters.")] comment: Option<String>,
    ) -> Outcome<ReportPayload> {
        write(ctx, move |tx| Ok(ReportPayload { report: reports::resolve_report(tx, &id, comment.as_deref())? })).await
    }

    /// Flags reports whose targets have changed. Owners and pipelines. It passes over AUDIO reports, and those that
    /// are resolved, stale already or gone.
    async fn reports_mark_stale(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Up to 1,000 reports.")] ids: Vec<Id<Report>>,
    ) -> Outcome<ReportsPayload> {
        write(ctx, move |tx| Ok(ReportsPayload { reports: reports::mark_stale(tx, &ids)? })).await
    }

    /// Withdraws a report. Its author only; an owner has reportsRemove.
    async fn report_delete(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The report.")] id: Id<Report>,
        #[graphql(desc = "The token that an anonymous caller filed with.")] anon_token: Option<String>,
    ) -> Outcome<ReportDeletePayload> {
        write(ctx, move |tx| {
            Ok(ReportDeletePayload { deleted: reports::delete_report(tx, &id, anon_token.as_deref())? })
        })
        .await
    }

    /// Removes anyone's reports for good, such as spam, and logs that. Owners. It passes over those that are gone.
    async fn reports_remove(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Up to 1,000 reports.")] ids: Vec<Id<Report>>,
        #[graphql(desc = "Why, for the log: 10 to 1,000 characters.")] reason: String,
    ) -> Outcome<ReportsRemovePayload> {
        write(ctx, move |tx| Ok(ReportsRemovePayload { removed_count: reports::remove_reports(tx, &ids, &reason)? }))
            .await
    }
}
