//! Checks that a new server could start: that the newest snapshot, and each slot from there to our head, is intact.
//! It keeps no copy of the database, so it needs little disk.

use anyhow::{Result, ensure};
use futures_util::{StreamExt, stream};

use super::{
    blocking,
    log::{DOWNLOADS_AT_ONCE, Log, slot_key, snapshot_key},
    ltx::{self, Header},
    restore::Damage,
    tenure::{Loss, Tenure},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// Only that every object is listed.
    Names,
    /// Every checksum and link.
    Bytes,
}

enum Finding {
    Damage(Damage),
    /// Another writer has filled a gap among our slots.
    Intruder,
}

/// The first damaged object, if the log is still ours to mend. If it is not, `tenure` is told.
pub async fn check(tenure: &Tenure, depth: Depth) -> Result<Option<Damage>> {
    let log = &tenure.log;
    let head = tenure.head().slot;
    let snapshot = log.snapshots().await?.pop_last();
    let listed = log.slots_after(snapshot.unwrap_or(0).min(head)).await?;
    let stray = snapshot.max(listed.last().copied()).filter(|last| *last > tenure.head().slot + 1);
    let is_whole = snapshot.is_some_and(|from| listed.range(..=head).count() as u64 == head.saturating_sub(from));

    let finding = match (is_whole, depth) {
        (true, Depth::Names) => None,
        _ => read_all(tenure, snapshot.unwrap_or(1), head).await?,
    };
    if finding.is_some() || stray.is_some() {
        tenure.check().await?;
        // An earlier server's late snapshot, and the pruning after it, may have removed what we were reading.
        if tenure.loss().is_some() || log.snapshots().await?.pop_last() > snapshot {
            return Ok(None);
        }
    }
    match finding {
        Some(Finding::Damage(damage)) => return Ok(Some(damage)),
        Some(Finding::Intruder) => tenure.lose(Loss::PutBack),
        None => {
            ensure!(stray.is_none(), "the log has objects past this server's last slot, so no server can start on it");
            tenure.restore_fence().await?;
        }
    }
    Ok(None)
}

async fn read_all(tenure: &Tenure, snapshot: u64, head: u64) -> Result<Option<Finding>> {
    let log = &tenure.log;
    let mut link = match read(log, snapshot_key(snapshot), snapshot).await? {
        Ok((header, _)) => header.link,
        Err(damage) => return Ok(Some(Finding::Damage(damage))),
    };
    let reads = stream::iter(snapshot + 1..=head).map(|slot| read(log, slot_key(slot), slot));
    let mut reads = std::pin::pin!(reads.buffered(DOWNLOADS_AT_ONCE));
    while let Some(outcome) = reads.next().await {
        let (header, checksum) = match outcome? {
            Ok(intact) => intact,
            Err(damage) => return Ok(Some(Finding::Damage(damage))),
        };
        if tenure.is_intruder(&header) {
            return Ok(Some(Finding::Intruder));
        }
        if header.link != link {
            let problem = format!("it does not follow slot {}", header.last_slot - 1);
            return Ok(Some(Finding::Damage(Damage { key: slot_key(header.last_slot), problem, reached: None })));
        }
        link = checksum;
    }
    Ok(None)
}

/// The header and checksum of the object that should end at `slot`. The outer error is the bucket's.
pub async fn read(log: &Log, key: String, slot: u64) -> Result<Result<(Header, u64), Damage>> {
    let Some(object) = log.fetch(&key).await? else { return Ok(Err(Damage::missing(key, None))) };
    blocking(move || {
        let problem = match ltx::decode(object.reader()?, |_, _| Ok(())) {
            Ok((header, checksum)) if header.last_slot == slot => return Ok(Ok((header, checksum))),
            Ok((header, _)) => format!("it holds slot {}", header.last_slot),
            Err(cause) => format!("{cause:#}"),
        };
        Ok(Err(Damage { key, problem, reached: None }))
    })
    .await
}
