//! Finds the slot that a time stands for.
//!
//! Each slot carries its writer's clock reading, and a reading may have been wrong. Stopping at the first slot that is
//! dated later would then drop good writes behind it. So the slots are judged together, by their order in the log.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::{
    log::{DOWNLOADS_AT_ONCE, Log, slot_key},
    ltx::Header,
    steady_clock::TOLERANCE_MILLIS,
};
use crate::base::{Refusal, Timestamp};

/// The search goes on through this many snapshots, since the first that is dated later may be dated wrongly.
const SNAPSHOTS_LOOKED_PAST: usize = 2;

/// The last slot at or before `time`, or `None` if the log begins later.
pub async fn slot_at(log: &Log, time: Timestamp) -> Result<Option<u64>> {
    let snapshots = log.snapshot_headers().await?;
    let base = last_at_or_before(&times(&snapshots), time.millis()).unwrap_or(0);
    // With no snapshot to read, a restore of the whole log names the damage.
    let Some(first) = snapshots.get(base) else { return Ok(Some(u64::MAX)) };
    let last = snapshots.get(base + SNAPSHOTS_LOOKED_PAST).map_or(u64::MAX, |header| header.last_slot);

    let slots = log.slots_after(first.last_slot).await?.into_iter().filter(|slot| *slot <= last);
    let read = |slot| async move { anyhow::Ok(log.header(&slot_key(slot)).await?.filter(|its| its.last_slot == slot)) };
    let slots: Vec<_> = stream::iter(slots).map(read).buffered(DOWNLOADS_AT_ONCE).try_collect().await?;
    let all = snapshots[base..].iter().copied().chain(slots.into_iter().flatten());
    let by_slot: BTreeMap<_, _> = all.map(|header| (header.last_slot, header)).collect();
    let headers: Vec<_> = by_slot.range(..=last).map(|(_, header)| *header).collect();
    choose(&headers, time)
}

fn choose(headers: &[Header], time: Timestamp) -> Result<Option<u64>> {
    let times = times(headers);
    let Some(chosen) = last_at_or_before(&times, time.millis()) else { return Ok(None) };
    let db_seq = headers[chosen].db_seq;
    if let Some(last) = last_misdated_after(&times, chosen).filter(|last| headers[*last].db_seq > db_seq) {
        let later = headers[last].db_seq;
        bail!(Refusal(format!(
            "the server's clock was wrong around {time}, so that may be any db_seq from {db_seq} to {later}; \
             look at them with `inspector backup restore --seq N`, and give --seq in place of --at"
        )));
    }
    let is_later = |millis: &i64| *millis > time.millis();
    if times[..chosen].iter().any(is_later) || !times[chosen + 1..].iter().all(is_later) {
        tracing::warn!("a clock was wrong, and some slots are dated out of order; taking {time} as db_seq {db_seq}");
    }
    Ok(Some(headers[chosen].last_slot))
}

fn times(headers: &[Header]) -> Vec<i64> {
    headers.iter().map(|header| header.written_at_millis).collect()
}

/// The index of the last time that is not past `moment`. Once the times have passed it, one that is earlier even than
/// the choice so far comes from a clock that was behind, and does not count.
fn last_at_or_before(times: &[i64], moment: i64) -> Option<usize> {
    let mut chosen: Option<usize> = None;
    for (index, &time) in times.iter().enumerate() {
        if time <= moment && chosen.is_none_or(|chosen| chosen + 1 == index || time >= times[chosen]) {
            chosen = Some(index);
        }
    }
    chosen
}

/// If the times straight after `chosen` are ahead of one that follows them, the index of the last of those.
fn last_misdated_after(times: &[i64], chosen: usize) -> Option<usize> {
    let plausible = times[chosen]..times.get(chosen + 1)?.saturating_sub(TOLERANCE_MILLIS);
    (chosen + 2..times.len()).find(|index| plausible.contains(&times[*index])).map(|index| index - 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_reading_moves_no_other_slot_across_the_moment() {
        for (times, expected) in [
            (&[10, 20, 30, 40][..], Some(2)),
            (&[40, 50], None),
            (&[10, 900, 901, 20, 30, 40], Some(4)),
            (&[900, 20, 40], Some(1)),
            (&[10, 20, 40, -900, 50], Some(1)),
            (&[10, -900, 20, 40], Some(2)),
            (&[10, 33, 11, 12, 40], Some(3)),
        ] {
            assert_eq!(last_at_or_before(times, 35), expected, "{times:?}");
        }
    }
}
