//! `inspector folders`: taking over a legacy list of folders, through the running server.

use std::{
    fmt::Write,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::{
    client::{Client, ServerSettings, list, word},
    print,
};
use crate::base::Refusal;

#[derive(clap::Args)]
pub struct Folders {
    #[command(subcommand)]
    command: Command,

    #[command(flatten)]
    server: ServerSettings,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Report what is wrong with a legacy list, changing nothing; exits with 2 if it could not be imported
    Preflight {
        /// JSON with `media_folders`, and optionally `folder_domain_packs` and `items`
        file: PathBuf,
    },
    /// Register a legacy list's folders and take over its items and runs, all or nothing
    Import {
        /// JSON with `media_folders`, and optionally `folder_domain_packs` and `items`
        file: PathBuf,
    },
}

pub async fn run(Folders { command, server }: Folders) -> Result<()> {
    let (Command::Preflight { file } | Command::Import { file }) = &command;
    let (legacy, client) = (read(file)?, server.connect()?);
    preflight(&client, &legacy).await?;
    if let Command::Preflight { .. } = command {
        return print("Nothing blocks the import.\n");
    }
    let import = "mutation($json: String!) { it: folderImport(json: $json) { folderCount itemCount runCount } }";
    let added = &client.call(import, legacy).await?["it"];
    print(&format!(
        "Added folders: {}, items: {}, runs: {}.\n",
        added["folderCount"], added["itemCount"], added["runCount"]
    ))
}

fn read(file: &Path) -> Result<Value> {
    let text =
        std::fs::read_to_string(file).map_err(|cause| Refusal(format!("cannot read {}: {cause}", file.display())))?;
    Ok(json!({ "json": text }))
}

async fn preflight(client: &Client, legacy: &Value) -> Result<()> {
    let ask = "query($json: String!) { it: folderPreflight(json: $json) { blocked findings { kind blocks message } } }";
    let (found, mut report) = (client.call(ask, legacy.clone()).await?["it"].take(), String::new());
    for finding in list(&found["findings"]) {
        let weight = if finding["blocks"] == true { "blocks " } else { "warning" };
        writeln!(report, "{weight} {}: {}", word(&finding["kind"]).to_lowercase(), word(&finding["message"]))?;
    }
    print(&report)?;
    if found["blocked"] == true {
        bail!(Refusal("the list cannot be imported until what blocks it is mended".into()));
    }
    Ok(())
}
