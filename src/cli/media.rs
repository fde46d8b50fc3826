//! `inspector media`: chores on the library, done by the running server.

use std::{fmt::Write, time::Duration};

use anyhow::{Result, bail};
use serde_json::json;

use super::{
    client::{Client, ServerSettings, count, list, word},
    print, progress,
};

const POLL: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct Media {
    #[command(subcommand)]
    command: Command,

    #[command(flatten)]
    server: ServerSettings,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Make an item and a run for each new recording in the registered folders
    Scan {
        /// Only report what the next pass would do
        #[arg(long)]
        dry_run: bool,
    },
    /// Add a run for one recording
    Submit {
        /// Relative to the media root
        path: String,
        /// A domain pack for this run alone
        #[arg(long, env = "INSPECTOR_PACK", value_name = "NAME")]
        pack: Option<String>,
    },
    /// Hash the recordings that have no hash yet; exits with 1 if one cannot be read
    BackfillHashes,
    /// Compare every recording with its hash; exits with 1 if one is changed, missing or unreadable
    Verify,
    /// Mark the directory that is now at the media root's path as this library's
    AdoptRoot,
}

pub async fn run(Media { command, server }: Media) -> Result<()> {
    let client = server.connect()?;
    match command {
        Command::Scan { dry_run } => scan(&client, dry_run).await,
        Command::Submit { path, pack } => {
            let submit = "mutation($path: String!, $pack: String) {
                it: mediaSubmitPath(path: $path, options: { pack: $pack }) { mediaItem { id } run { id } } }";
            let made = &client.call(submit, json!({ "path": path, "pack": pack })).await?["it"];
            print(&format!("item {}\nrun  {}\n", word(&made["mediaItem"]["id"]), word(&made["run"]["id"])))
        }
        Command::BackfillHashes => check(&client, "libraryBackfillHashes", "BACKFILL_HASHES", "Hashing").await,
        Command::Verify => check(&client, "libraryVerify", "VERIFY", "Verifying").await,
        Command::AdoptRoot => {
            client.call("mutation { libraryAdoptRoot { __typename } }", json!({})).await?;
            print("The media root is marked as this library's.\n")
        }
    }
}

/// Asks for pass after pass, until one is not capped.
async fn scan(client: &Client, dry_run: bool) -> Result<()> {
    let pass = "mutation($dryRun: Boolean!) { it: libraryScan(dryRun: $dryRun) {
        pickedUp alreadyKnown hitEntryCap hitFileCap rootMissing
        held { path reason message } lookalikes { path mediaItem { currentPath } } } }";
    let bar = progress::bar("Scanning", None);
    let (mut report, mut picked_up, mut known, mut held) = (String::new(), 0, 0, 0);
    let is_capped = loop {
        let summary = client.call(pass, json!({ "dryRun": dry_run })).await?["it"].take();
        if summary["rootMissing"] == true {
            bail!(
                "the media root is unavailable; mount it, or run `inspector media adopt-root` if it is the right one"
            );
        }
        picked_up += count(&summary["pickedUp"]);
        known += count(&summary["alreadyKnown"]);
        for file in list(&summary["held"]) {
            held += 1;
            writeln!(report, "{} {}: {}", word(&file["reason"]).to_lowercase(), file["path"], word(&file["message"]))?;
        }
        for file in list(&summary["lookalikes"]) {
            writeln!(
                report,
                "lookalike {}: It has the hash of the missing {}.",
                file["path"], file["mediaItem"]["currentPath"]
            )?;
        }
        bar.set_position(picked_up + known + held);
        let is_capped = summary["hitEntryCap"] == true || summary["hitFileCap"] == true;
        if dry_run || !is_capped {
            break is_capped;
        }
    };
    drop(bar);
    let taken = if dry_run { "would be picked up" } else { "picked up" };
    let rest = if is_capped { " The pass stopped at its cap, so there is more." } else { "" };
    print(&format!("{report}{picked_up} {taken}, {known} already known, {held} held.{rest}\n"))
}

async fn check(client: &Client, mutation: &str, kind: &str, doing: &'static str) -> Result<()> {
    let ask = format!("mutation {{ it: {mutation} {{ checked ok unhashed problems {{ currentPath integrity }} }} }}");
    let bar = progress::bar(doing, None);
    let follow = async {
        while !bar.is_hidden() {
            tokio::time::sleep(POLL).await;
            let tasks = client.call("{ library { tasks { kind done total } } }", json!({})).await.unwrap_or_default();
            if let Some(task) = list(&tasks["library"]["tasks"]).iter().find(|task| task["kind"] == kind) {
                bar.set_length(count(&task["total"]));
                bar.set_position(count(&task["done"]));
            }
        }
        std::future::pending().await
    };
    let found = tokio::select! { found = client.call(&ask, json!({})) => found?["it"].take(), never = follow => never };
    drop(bar);
    let (mut report, problems) = (String::new(), list(&found["problems"]));
    for item in problems {
        writeln!(report, "{} {}", word(&item["integrity"]).to_lowercase(), item["currentPath"])?;
    }
    let (checked, ok, unhashed) = (&found["checked"], &found["ok"], &found["unhashed"]);
    print(&format!(
        "{report}{checked} checked: {ok} ok, {unhashed} without a hash, {} with a problem.\n",
        problems.len()
    ))?;
    if !problems.is_empty() {
        bail!("some recordings are changed, missing or unreadable");
    }
    Ok(())
}
