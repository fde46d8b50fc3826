//! `serve --demo`.

use std::path::Path;

use anyhow::Result;

use crate::{
    base::{Code, Error, Refusal},
    domain::{
        db::{Db, Offline},
        demo,
    },
    replica::{self, Log},
};

/// Call it before taking over, so that a mistaken `--demo` does not stop a real site's server.
pub async fn refuse_unless_empty(log: &Log, local: &Path) -> Result<()> {
    for copy in replica::candidates(log, local).await? {
        let clock = log.clock.clone();
        let random = log.random.clone();
        let check = move || Offline::open(&copy, clock, random)?.read(demo::ensure_empty).map_err(explain);
        tokio::task::spawn_blocking(check).await??;
    }
    Ok(())
}

pub async fn fill(db: &Db) -> Result<()> {
    db.write_durably(demo::fill).await.map_err(explain)
}

fn explain(error: Error) -> anyhow::Error {
    match error.code {
        Code::Conflict => Refusal(format!("{error}; leave out --demo, or use another --data-dir and bucket")).into(),
        _ => anyhow::Error::new(error).context("cannot make the demonstration site"),
    }
}
