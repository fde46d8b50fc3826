//! `inspector media export`. It holds a few recordings' results at a time, however large the delivery is.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, BufWriter, ErrorKind},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    delivery_id,
    formats::{Exporter, Format, Recording},
};
use crate::{
    base::Refusal,
    cli::{client::Client, progress},
};

/// One request asks for this many recordings, or for this much audio.
const BATCH_ITEMS: usize = 50;
const BATCH_SECONDS: f64 = 1200.0;

const LISTING: &str = "query($filter: MediaItemFilter, $after: String) {
    it: mediaItems(first: 200, after: $after, filter: $filter) {
        nodes { id chapter verse durationSeconds } pageInfo { hasNextPage endCursor } } }";
const RECORDING: &str = "fragment Recording on MediaItem { id path: currentPath chapter verse
    run: latestCompletedRun { id durationSeconds result { workerName workerVersion segments { start end text data } } } }";

#[derive(clap::Args)]
pub struct Export {
    /// The delivery's slug
    delivery: String,

    /// In WebVTT and SRT, the times of several recordings run on as if they were played in order
    #[arg(long, value_enum, default_value_t)]
    format: Format,

    /// Only this chapter
    #[arg(long, value_parser = clap::value_parser!(u8).range(1..=114))]
    chapter: Option<u8>,

    /// Write one file for each recording here, such as 002.vtt or 002045.vtt, and nothing to standard output
    #[arg(long, value_name = "DIR")]
    output_dir: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    id: String,
    chapter: Option<u16>,
    verse: Option<u16>,
    duration_seconds: Option<f64>,
}

impl Export {
    pub async fn run(self, client: &Client) -> Result<()> {
        match self.write_all(client).await {
            // Whoever was reading has what they wanted.
            Err(cause)
                if cause.downcast_ref::<io::Error>().is_some_and(|cause| cause.kind() == ErrorKind::BrokenPipe) =>
            {
                Ok(())
            }
            outcome => outcome,
        }
    }

    async fn write_all(&self, client: &Client) -> Result<()> {
        let listed = self.list(client).await?;
        let bar = progress::bar("Exporting", Some(listed.len() as u64));
        let mut joined = Exporter::new(self.format, BufWriter::new(io::stdout()));
        let mut names = HashMap::new();
        let mut without_result = 0;
        for batch in batches(&listed) {
            for recording in fetch(client, batch).await? {
                match &self.output_dir {
                    _ if recording.run.is_none() => {
                        without_result += 1;
                        joined.skip(
                            batch.iter().find(|item| item.id == recording.id).and_then(|item| item.duration_seconds),
                        );
                    }
                    Some(directory) => self.write_apart(directory, &recording, &mut names)?,
                    None => joined.add(&recording)?,
                }
                bar.inc(1);
            }
        }
        drop(bar);
        if self.output_dir.is_none() {
            joined.finish()?;
        }
        eprintln!("{} exported, {without_result} without a result.", listed.len() - without_result);
        Ok(())
    }

    /// By chapter and verse.
    async fn list(&self, client: &Client) -> Result<Vec<Listed>> {
        let id = delivery_id(client, &self.delivery).await?;
        let filter = json!({ "deliveryId": id, "chapter": self.chapter, "state": "ACTIVE" });
        let mut listed: Vec<Listed> =
            serde_json::from_value(client.all_nodes(LISTING, json!({ "filter": filter })).await?.into())?;
        if listed.is_empty() {
            bail!(Refusal("no such recording is linked to that delivery; run `inspector media link` first".into()));
        }
        listed.sort_by_key(|item| (item.chapter.is_none(), item.chapter, item.verse));
        Ok(listed)
    }

    /// The name is made of numbers alone, so nothing that anyone typed decides where a file goes.
    fn write_apart(&self, directory: &Path, recording: &Recording, names: &mut HashMap<String, u32>) -> Result<()> {
        let stem = match (recording.chapter, recording.verse) {
            (Some(chapter), Some(verse)) => format!("{chapter:03}{verse:03}"),
            (Some(chapter), None) => format!("{chapter:03}"),
            (None, _) => "unnumbered".into(),
        };
        let count = *names.entry(stem.clone()).and_modify(|count| *count += 1).or_insert(1);
        let path = directory
            .join(if count > 1 { format!("{stem}-{count}") } else { stem })
            .with_extension(self.format.suffix());
        let write = || {
            fs::create_dir_all(directory)?;
            let mut exporter = Exporter::new(self.format, BufWriter::new(File::create(&path)?));
            exporter.add(recording)?;
            exporter.finish()
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }
}

fn batches(listed: &[Listed]) -> Vec<&[Listed]> {
    let mut batches = Vec::new();
    let mut start = 0;
    let mut seconds = 0.0;
    for (index, item) in listed.iter().enumerate() {
        let length = item.duration_seconds.unwrap_or_default();
        if index > start && (index - start == BATCH_ITEMS || seconds + length > BATCH_SECONDS) {
            batches.push(&listed[start..index]);
            start = index;
            seconds = 0.0;
        }
        seconds += length;
    }
    batches.push(&listed[start..]);
    batches
}

async fn fetch(client: &Client, batch: &[Listed]) -> Result<Vec<Recording>> {
    let names = Vec::from_iter((0..batch.len()).map(|index| format!("item{index}")));
    let parameters = Vec::from_iter(names.iter().map(|name| format!("${name}: ID!"))).join(", ");
    let fields =
        Vec::from_iter(names.iter().map(|name| format!("{name}: node(id: ${name}) {{ ...Recording }}"))).join(" ");
    let ids: Map<String, Value> =
        names.iter().zip(batch).map(|(name, item)| (name.clone(), item.id.clone().into())).collect();
    let mut found = client.call(&format!("query({parameters}) {{ {fields} }} {RECORDING}"), ids.into()).await?;
    names.iter().map(|name| Ok(serde_json::from_value(found[name].take())?)).collect()
}
