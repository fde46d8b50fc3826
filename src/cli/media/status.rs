//! `inspector media status` and `failures`.

use anyhow::Result;
use indicatif::HumanBytes;
use serde_json::{Value, json};

use super::Selection;
use crate::cli::{
    client::{Client, count, list, word},
    print,
};

const STATUSES: [&str; 7] = ["QUEUED", "PREPARING", "READY", "LEASED", "COMPLETED", "FAILED", "CANCELLED"];
const PROBLEMS: [&str; 3] = ["MISSING", "CHANGED", "UNREADABLE"];
/// Of the chapters or verses that a delivery lacks or has twice.
const MOST_NAMED: usize = 20;

pub async fn status(client: &Client, selection: &Selection) -> Result<()> {
    let filter = selection.filter(client).await?;
    let recordings = total(client, "mediaItems", "MediaItemFilter", &filter).await?;
    let mut files = vec![recordings.to_string()];
    for problem in PROBLEMS {
        let mut filter = filter.clone();
        filter["integrity"] = problem.into();
        files.extend(tally(total(client, "mediaItems", "MediaItemFilter", &filter).await?, problem));
    }
    print(&format!("Recordings   {}\n", files.join(", ")))?;

    let mut runs = Vec::new();
    let mut without_run = recordings;
    for status in STATUSES {
        let latest = json!({ "status": status, "mediaItem": filter, "latestOnly": true });
        let found = total(client, "runs", "RunFilter", &latest).await?;
        without_run = without_run.saturating_sub(found);
        runs.extend(tally(found, status));
    }
    runs.extend(tally(without_run, "without a run"));
    print(&format!("Latest runs  {}\n", or_none(runs.join(", "))))?;

    if let Some(slug) = &selection.delivery {
        let query = "query($slug: String!) { delivery(slug: $slug) { mediaCoverage { missing duplicated } } }";
        let coverage = client.call(query, json!({ "slug": slug })).await?["delivery"]["mediaCoverage"].take();
        print(&format!(
            "Lacking      {}\nDoubled      {}\n",
            named(&coverage["missing"]),
            named(&coverage["duplicated"])
        ))?;
    }

    let query = "{ library { bucketCopy { storedCount pendingCount pendingBytes blockedCount } } }";
    let copy = client.call(query, json!({})).await?["library"]["bucketCopy"].take();
    if copy.is_null() {
        return Ok(());
    }
    print(&format!(
        "Bucket       {} stored, {} to copy ({}), {} of those blocked, in the whole library\n",
        copy["storedCount"],
        copy["pendingCount"],
        HumanBytes(count(&copy["pendingBytes"])),
        copy["blockedCount"]
    ))
}

async fn total(client: &Client, field: &str, filter_type: &str, filter: &Value) -> Result<u64> {
    let query = format!("query($filter: {filter_type}) {{ it: {field}(first: 1, filter: $filter) {{ totalCount }} }}");
    Ok(count(&client.call(&query, json!({ "filter": filter })).await?["it"]["totalCount"]))
}

fn tally(count: u64, what: &str) -> Option<String> {
    (count > 0).then(|| format!("{count} {}", what.to_lowercase()))
}

fn or_none(text: String) -> String {
    if text.is_empty() { "none".into() } else { text }
}

fn named(passages: &Value) -> String {
    let first = Vec::from_iter(list(passages).iter().take(MOST_NAMED).map(word)).join(", ");
    match list(passages).len().saturating_sub(MOST_NAMED) {
        0 => or_none(first),
        more => format!("{first} and {more} more"),
    }
}

pub async fn failures(client: &Client, selection: &Selection) -> Result<()> {
    let query = "query($filter: MediaItemFilter, $after: String) {
        it: runs(first: 100, after: $after, filter: { status: FAILED, latestOnly: true, mediaItem: $filter }) {
            nodes { errorCode errorMessage mediaItem { currentPath sourceUrl } } pageInfo { hasNextPage endCursor } } }";
    let failed = client.all_nodes(query, json!({ "filter": selection.filter(client).await? })).await?;
    for run in &failed {
        let item = &run["mediaItem"];
        let recording = if item["currentPath"].is_null() { &item["sourceUrl"] } else { &item["currentPath"] };
        // A worker wrote the message, so it must not steer the terminal.
        let message = word(&run["errorMessage"]).replace(char::is_control, " ");
        print(&format!("{} {recording}: {message}\n", word(&run["errorCode"])))?;
    }
    let advice = if failed.is_empty() { "" } else { " `inspector media requeue` tries them again." };
    print(&format!("{} failed.{advice}\n", failed.len()))
}
