//! Who is told of a report, and in which words. The keys are the Python service's. A text never names the reporter.

use std::collections::HashSet;

use serde_json::json;

use super::{Report, details_unchecked, listing::is_private};
use crate::{
    base::Result,
    domain::{
        capability::Capability,
        catalog::{self, Delivery},
        db::Tx,
        notifications::{NewNotification, dismiss_for_everyone_unchecked},
    },
};

fn opening_key(slug: &str, report_id: i64) -> String {
    format!("tsreport:{slug}:{report_id}")
}

fn summary(report: &Report) -> String {
    format!("Verse {}, {}", report.verse, report.category)
}

fn reviewers_of(tx: &mut Tx, report: &Report) -> Result<&'static [Capability]> {
    const ALERTS: Capability = Capability::NotificationsReceiveReviewAlerts;
    Ok(if is_private(tx, report.category)? { &[ALERTS, Capability::TimestampsViewNonpublicReports] } else { &[ALERTS] })
}

/// For the reports that one call opened. Those on one word share a card where their category is grouped by word.
pub(super) fn opened(tx: &mut Tx, delivery: &Delivery, reports: &[&Report]) -> Result<()> {
    let details = details_unchecked(tx, &reports.iter().map(|report| report.key).collect::<Vec<_>>())?;
    let mut words_told = HashSet::new();
    for report in reports {
        let word =
            details.get(&report.key).and_then(|details| Some((details.target.reading_id.clone(), details.word()?)));
        if word.is_some_and(|word| report.category.is_grouped_by_word() && !words_told.insert((report.category, word)))
        {
            continue;
        }
        let payload = json!({
            "verse_key": report.verse.to_string(),
            "category": report.category,
            "report_id": report.key,
            "author_id": report.hf_user_id,
            "author_login": report.login_at_time,
        });
        let key = opening_key(&report.slug, report.key);
        let notification =
            NewNotification::on_delivery(tx, delivery, "ts_report.created", key, "a fault was reported")?;
        let capabilities = reviewers_of(tx, report)?;
        notification
            .body(Some(summary(report)))
            .payload(payload)
            .replacing_earlier()
            .send_to_holders(tx, capabilities)?;
    }
    Ok(())
}

/// Dismisses the reviewers' cards. Otherwise filing and deleting in turn would fill their inboxes with cards that no
/// `reportsRemove` could reach.
pub(super) fn withdrawn(tx: &mut Tx, slug: &str, report_id: i64) -> Result<()> {
    dismiss_for_everyone_unchecked(tx, &[opening_key(slug, report_id)]).map(drop)
}

/// Thanks its author. What a pipeline resolves, no person has seen, so the reviewers are told too.
pub(super) fn resolved(tx: &mut Tx, report: &Report) -> Result<()> {
    let Some(delivery) = catalog::delivery(tx, &report.slug)? else { return Ok(()) };
    let with_comment =
        |text: String| Some([text].into_iter().chain(report.resolver_comment.clone()).collect::<Vec<_>>().join("\n"));
    if let Some(author) = &report.hf_user_id {
        let key = format!("tsreportresolved:{}:{}", report.slug, report.key);
        NewNotification::on_delivery(tx, &delivery, "ts_report.resolved", key, "your report was resolved")?
            .body(with_comment(format!("Thank you for your report on verse {}.", report.verse)))
            .payload(json!({ "verse_key": report.verse.to_string(), "report_id": report.key }))
            .replacing_earlier()
            .send_to(tx, author)?;
    }
    if tx.viewer().is_pipeline() {
        let payload = json!({
            "verse_key": report.verse.to_string(),
            "category": report.category,
            "report_id": report.key,
            "author_login": report.login_at_time,
        });
        let key = format!("tsreportauto:{}:{}", report.slug, report.key);
        let notification = NewNotification::on_delivery(
            tx,
            &delivery,
            "ts_report.auto_resolved",
            key,
            "new timestamps resolved a report",
        )?
        .body(with_comment(summary(report)))
        .payload(payload)
        .replacing_earlier();
        let capabilities = reviewers_of(tx, report)?;
        for reviewer in notification.recipients(tx, capabilities)? {
            if report.hf_user_id.as_ref() != Some(&reviewer) {
                notification.send_to(tx, &reviewer)?;
            }
        }
    }
    Ok(())
}
