//! `inspector media`: chores on the library, done by the running server.

mod export;
mod files;
mod formats;
mod scan;
mod status;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::{
    client::{Client, ServerSettings, count, list, word},
    print,
};
use crate::base::Refusal;

#[derive(clap::Args)]
pub struct Media {
    #[command(subcommand)]
    command: Command,

    #[command(flatten)]
    server: ServerSettings,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Make a directory one that scans look in
    Register {
        /// Relative to the media root
        path: String,
        /// Let scans only catalogue and hash its recordings, until `media run` is asked for
        #[arg(long)]
        no_auto_run: bool,
    },
    /// Make an item for each new recording in the registered folders, and follow renames
    Scan {
        /// Only report what the next pass would do
        #[arg(long)]
        dry_run: bool,
    },
    /// Link the recordings under a directory to a delivery, reading chapters and verses from their names
    Link {
        /// Relative to the media root
        path: String,
        /// The delivery's slug
        delivery: String,
        /// Only show how each name would be read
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
    /// Add a run for each recording that has neither a result nor a run under way
    Run {
        #[command(flatten)]
        selection: Selection,
        /// Also for those that have a result, replacing the runs that no worker has taken
        #[arg(long)]
        again: bool,
    },
    /// Cancel the unfinished runs
    Cancel(Selection),
    /// Queue the failed runs again
    Requeue(Selection),
    /// Count the recordings and their runs, and show what a delivery lacks
    Status(Selection),
    /// List the recordings whose latest run failed, with the causes
    Failures(Selection),
    /// Write a delivery's latest results
    Export(export::Export),
    /// Hash the recordings that have no hash yet; exits with 1 if one cannot be read
    BackfillHashes,
    /// Compare every recording with its hash; exits with 1 if one is changed, missing or unreadable
    Verify,
    /// Fetch every recording that is only in the bucket; exits with 1 if one is lost there
    Restore,
    /// Mark the directory that is now at the media root's path as this library's
    AdoptRoot,
}

#[derive(clap::Args)]
struct Selection {
    /// Only the recordings that are linked to this delivery
    #[arg(long, value_name = "SLUG")]
    delivery: Option<String>,
    /// Only the recordings under this directory, which is relative to the media root
    #[arg(long, value_name = "PATH")]
    directory: Option<String>,
}

impl Selection {
    /// As a `MediaItemFilter`.
    async fn filter(&self, client: &Client) -> Result<Value> {
        let delivery_id = match &self.delivery {
            Some(slug) => delivery_id(client, slug).await?,
            None => Value::Null,
        };
        Ok(json!({ "deliveryId": delivery_id, "directory": self.directory, "state": "ACTIVE" }))
    }
}

pub async fn run(Media { command, server }: Media) -> Result<()> {
    let client = server.connect()?;
    match command {
        Command::Register { path, no_auto_run } => register(&client, &path, no_auto_run).await,
        Command::Scan { dry_run } => scan::scan(&client, dry_run).await,
        Command::Link { path, delivery, dry_run } => link(&client, &path, &delivery, dry_run).await,
        Command::Submit { path, pack } => {
            let submit = "mutation($path: String!, $pack: String) {
                it: mediaSubmitPath(path: $path, options: { pack: $pack }) { mediaItem { id } run { id } } }";
            let made = &client.call(submit, json!({ "path": path, "pack": pack })).await?["it"];
            print(&format!("item {}\nrun  {}\n", word(&made["mediaItem"]["id"]), word(&made["run"]["id"])))
        }
        Command::Run { selection, again } => run_items(&client, &selection, again).await,
        Command::Cancel(selection) => change_runs(&client, &selection, "runsCancel", "cancelled").await,
        Command::Requeue(selection) => change_runs(&client, &selection, "runsRequeue", "requeued").await,
        Command::Status(selection) => status::status(&client, &selection).await,
        Command::Failures(selection) => status::failures(&client, &selection).await,
        Command::Export(export) => export.run(&client).await,
        Command::BackfillHashes => files::check(&client, "libraryBackfillHashes", "BACKFILL_HASHES", "Hashing").await,
        Command::Verify => files::check(&client, "libraryVerify", "VERIFY", "Verifying").await,
        Command::Restore => files::restore(&client).await,
        Command::AdoptRoot => {
            client.call("mutation { libraryAdoptRoot { __typename } }", json!({})).await?;
            print("The media root is marked as this library's.\n")
        }
    }
}

async fn delivery_id(client: &Client, slug: &str) -> Result<Value> {
    let mut found =
        client.call("query($slug: String!) { delivery(slug: $slug) { id } }", json!({ "slug": slug })).await?;
    match found["delivery"].take() {
        Value::Null => bail!(Refusal(format!("no delivery has the slug {slug:?}"))),
        mut delivery => Ok(delivery["id"].take()),
    }
}

async fn register(client: &Client, path: &str, no_auto_run: bool) -> Result<()> {
    let register = "mutation($path: String!) { it: folderRegister(path: $path) { folder { id path } } }";
    let folder = client.call(register, json!({ "path": path })).await?["it"]["folder"].take();
    if no_auto_run {
        let update = "mutation($id: ID!) { folderUpdate(id: $id, patch: { autoRun: false }) { __typename } }";
        client.call(update, json!({ "id": folder["id"] })).await?;
    }
    print(&format!("{} is registered. `inspector media scan` takes in its recordings.\n", folder["path"]))
}

async fn link(client: &Client, path: &str, delivery: &str, dry_run: bool) -> Result<()> {
    let link = "mutation($path: String!, $id: ID!, $dryRun: Boolean!) {
        it: mediaDirectoryLink(path: $path, deliveryId: $id, dryRun: $dryRun) {
            linkedCount reassignedCount unrecognised links @include(if: $dryRun) { path chapter verse } } }";
    let variables = json!({ "path": path, "id": delivery_id(client, delivery).await?, "dryRun": dry_run });
    let linked = client.call(link, variables).await?["it"].take();
    for reading in list(&linked["links"]) {
        let verse = reading["verse"].as_u64().map(|verse| format!(":{verse}")).unwrap_or_default();
        print(&format!("{}{verse} {}\n", reading["chapter"], reading["path"]))?;
    }
    let unrecognised = list(&linked["unrecognised"]);
    for path in unrecognised {
        print(&format!("unrecognised {path}\n"))?;
    }
    let done = if dry_run { "would be linked" } else { "linked" };
    let reassigned = match count(&linked["reassignedCount"]) {
        0 => String::new(),
        count => format!(" ({count} of them from another delivery)"),
    };
    print(&format!("{} {done}{reassigned}, {} unrecognised.\n", linked["linkedCount"], unrecognised.len()))
}

async fn run_items(client: &Client, selection: &Selection, again: bool) -> Result<()> {
    let run = "mutation($filter: MediaItemFilter!, $again: Boolean!) {
        it: mediaItemsRun(filter: $filter, again: $again) { queuedCount skippedCount problems } }";
    let done =
        client.call(run, json!({ "filter": selection.filter(client).await?, "again": again })).await?["it"].take();
    let problems = list(&done["problems"]);
    for problem in problems {
        print(&format!("{}\n", word(problem)))?;
    }
    print(&format!(
        "{} queued, {} needed no run, {} refused.\n",
        done["queuedCount"],
        done["skippedCount"],
        problems.len()
    ))?;
    if !problems.is_empty() {
        bail!("some recordings could not be given a run");
    }
    Ok(())
}

async fn change_runs(client: &Client, selection: &Selection, mutation: &str, done: &str) -> Result<()> {
    let change = format!(
        "mutation($filter: MediaItemFilter) {{ it: {mutation}(filter: {{ mediaItem: $filter }}) {{ changedCount skippedCount }} }}"
    );
    let changed = client.call(&change, json!({ "filter": selection.filter(client).await? })).await?["it"].take();
    print(&format!("{} {done}, {} skipped.\n", changed["changedCount"], changed["skippedCount"]))
}
