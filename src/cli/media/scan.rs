//! `inspector media scan`.

use std::fmt::Write;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use crate::cli::{
    client::{Client, count, list, word},
    print, progress,
};

const PASS: &str = "mutation($dryRun: Boolean!) { it: libraryScan(dryRun: $dryRun) {
    pickedUp alreadyKnown relinked missing changed seenEntries pendingEntries hitEntryCap hitFileCap rootMissing
    held { path reason message } warnings { path message } lookalikes { path mediaItem { currentPath } } } }";

/// Asks for pass after pass, until one is not capped.
pub async fn scan(client: &Client, dry_run: bool) -> Result<()> {
    let bar = progress::bar("Scanning", None);
    let mut passes = Vec::new();
    let is_capped = loop {
        let pass = client.call(PASS, json!({ "dryRun": dry_run })).await?["it"].take();
        if pass["rootMissing"] == true {
            bail!(
                "the media root is unavailable; mount it, or run `inspector media adopt-root` if it is the right one"
            );
        }
        bar.inc(count(&pass["seenEntries"]));
        bar.set_length(bar.position() + count(&pass["pendingEntries"]));
        let is_capped = pass["hitEntryCap"] == true || pass["hitFileCap"] == true;
        passes.push(pass);
        if dry_run || !is_capped {
            break is_capped;
        }
    };
    drop(bar);
    print(&details(&passes)?)?;

    let total = |field: &str| passes.iter().map(|pass| count(&pass[field])).sum::<u64>();
    let held: usize = passes.iter().map(|pass| list(&pass["held"]).len()).sum();
    let taken = if dry_run { "would be picked up" } else { "picked up" };
    let mut line = format!("{} {taken}, {} already known, {held} held", total("pickedUp"), total("alreadyKnown"));
    for field in ["relinked", "missing", "changed"].into_iter().filter(|field| total(field) > 0) {
        write!(line, ", {} {field}", total(field))?;
    }
    let rest = if is_capped { " The pass stopped at its cap, so there is more." } else { "" };
    print(&format!("{line}.{rest}\n"))?;
    if total("seenEntries") == 0 && list(&client.call("{ folders { id } }", json!({})).await?["folders"]).is_empty() {
        print("No folder is registered. Run `inspector media register PATH` with a directory under the media root.\n")?;
    }
    Ok(())
}

fn details(passes: &[Value]) -> Result<String> {
    let all = |field: &'static str| passes.iter().flat_map(move |pass| list(&pass[field]));
    let mut lines = String::new();
    for file in all("held") {
        writeln!(lines, "{} {}: {}", word(&file["reason"]).to_lowercase(), file["path"], word(&file["message"]))?;
    }
    for file in all("warnings") {
        writeln!(lines, "warning {}: {}", file["path"], word(&file["message"]))?;
    }
    for file in all("lookalikes") {
        writeln!(
            lines,
            "lookalike {}: It has the hash of the missing {}.",
            file["path"], file["mediaItem"]["currentPath"]
        )?;
    }
    Ok(lines)
}
