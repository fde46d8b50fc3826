//! The chores that go through every file, with a bar that follows the server's progress.

use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use crate::cli::{
    client::{Client, count, list, word},
    print, progress,
};

const POLL: Duration = Duration::from_millis(250);

/// The payload of a mutation that the server lists as a task of this `kind`.
async fn with_progress(client: &Client, field: &str, kind: &str, doing: &'static str) -> Result<Value> {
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
    let mutation = format!("mutation {{ it: {field} }}");
    tokio::select! {
        answer = client.call(&mutation, json!({})) => Ok(answer?["it"].take()),
        never = follow => never,
    }
}

pub async fn check(client: &Client, mutation: &str, kind: &str, doing: &'static str) -> Result<()> {
    let field = format!("{mutation} {{ checked ok unhashed problems {{ currentPath integrity }} }}");
    let found = with_progress(client, &field, kind, doing).await?;
    let problems = list(&found["problems"]);
    for item in problems {
        print(&format!("{} {}\n", word(&item["integrity"]).to_lowercase(), item["currentPath"]))?;
    }
    print(&format!(
        "{} checked: {} ok, {} without a hash, {} with a problem.\n",
        found["checked"],
        found["ok"],
        found["unhashed"],
        problems.len()
    ))?;
    if !problems.is_empty() {
        bail!("some recordings are changed, missing or unreadable");
    }
    Ok(())
}

pub async fn restore(client: &Client) -> Result<()> {
    let field = "libraryRestore { fetchedCount presentCount lost { currentPath } }";
    let restored = with_progress(client, field, "RESTORE", "Fetching").await?;
    let lost = list(&restored["lost"]);
    for item in lost {
        print(&format!("lost {}\n", item["currentPath"]))?;
    }
    print(&format!(
        "{} fetched, {} already there, {} lost.\n",
        restored["fetchedCount"],
        restored["presentCount"],
        lost.len()
    ))?;
    if !lost.is_empty() {
        bail!("the bucket's copies of some recordings are absent or damaged");
    }
    Ok(())
}
