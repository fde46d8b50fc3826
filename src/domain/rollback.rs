//! What must not go back in time with the rest of the database, and what the operator should know does.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use anyhow::Result;
use diesel::prelude::*;

use super::{
    db::{
        SqliteFiles,
        schema::{api_tokens, db_meta, media_items, role_assignments, transitions, users},
    },
    viewer::Role,
};

diesel::table! {
    sqlite_sequence (name) {
        name -> Text,
        seq -> BigInt,
    }
}

/// Starts a `db_meta` key that names a revoked token which a rollback or an import removed. The value is when it was revoked.
const REMOVED_TOKEN: &str = "revoked_token:";

pub struct Consequences {
    /// How many rows of the audit log the present state has and the earlier one lacks.
    pub log_rows_dropped: usize,
    /// Tokens that were live then and have been revoked since.
    pub tokens_kept_revoked: Vec<String>,
    /// Tokens that an import or a rollback removed while they were live.
    pub tokens_back: Vec<String>,
    pub roles_back: Vec<RoleBack>,
    pub moved_media: Vec<MovedMedia>,
}

/// A role that was taken away or lowered since.
pub struct RoleBack {
    pub subject: String,
    pub login: Option<String>,
    pub role: Role,
}

/// A file that is no longer where the earlier state has it. A rollback moves no file.
pub struct MovedMedia {
    pub then: String,
    /// `None` if it has been purged.
    pub now: Option<String>,
}

/// Changes the file `earlier` so that it can follow `present`. Doing it again with a later `present` is safe.
pub fn reconcile(earlier: &Path, present: &Path) -> Result<Consequences> {
    let present = &mut SqliteFiles::connect(present)?;
    SqliteFiles::connect(earlier)?.transaction(|earlier| {
        keep_counters(earlier, present)?;
        super::access::keep_sessions_ended(earlier, present)?;
        Ok(Consequences {
            log_rows_dropped: log_rows_dropped(earlier, present)?,
            tokens_kept_revoked: keep_revocations(earlier, present)?,
            tokens_back: tokens_back(earlier, present)?,
            roles_back: roles_back(earlier, present)?,
            moved_media: moved_media(earlier, present)?,
        })
    })
}

/// Going by their ids, which unlike their numbers differ between two histories that have forked.
fn log_rows_dropped(earlier: &mut SqliteConnection, present: &mut SqliteConnection) -> Result<usize> {
    let ids = transitions::table.select(transitions::id);
    let kept = BTreeSet::from_iter(ids.load::<String>(earlier)?);
    Ok(ids.load::<String>(present)?.iter().filter(|id| !kept.contains(*id)).count())
}

/// Clients remember a log row's `seq` and the ids of claims and reports, so none may come to name another row.
fn keep_counters(earlier: &mut SqliteConnection, present: &mut SqliteConnection) -> Result<()> {
    let then = BTreeMap::from_iter(sqlite_sequence::table.load::<(String, i64)>(earlier)?);
    for (table, now) in sqlite_sequence::table.load::<(String, i64)>(present)? {
        if then.get(&table).is_none_or(|then| *then < now) {
            diesel::delete(sqlite_sequence::table.find(&table)).execute(earlier)?;
            let counter = (sqlite_sequence::name.eq(table), sqlite_sequence::seq.eq(now));
            diesel::insert_into(sqlite_sequence::table).values(counter).execute(earlier)?;
        }
    }
    Ok(())
}

fn keep_revocations(earlier: &mut SqliteConnection, present: &mut SqliteConnection) -> Result<Vec<String>> {
    let rows = api_tokens::table.select((api_tokens::id, api_tokens::revoked_at));
    let mut revoked = BTreeMap::new();
    for (id, at) in rows.load::<(String, Option<String>)>(present)? {
        revoked.extend(at.map(|at| (id, at)));
    }
    for (key, at) in db_meta::table.load::<(String, String)>(present)? {
        revoked.extend(key.strip_prefix(REMOVED_TOKEN).map(|id| (id.to_owned(), at)));
    }
    let then = BTreeMap::from_iter(rows.load::<(String, Option<String>)>(earlier)?);
    let mut kept = Vec::new();
    for (id, at) in revoked {
        match then.get(&id) {
            Some(Some(_)) => {}
            Some(None) => {
                diesel::update(api_tokens::table.find(&id)).set(api_tokens::revoked_at.eq(at)).execute(earlier)?;
                kept.push(id);
            }
            // Another rollback may bring back a state in which it is live.
            None => {
                let note = (db_meta::key.eq(format!("{REMOVED_TOKEN}{id}")), db_meta::value.eq(at));
                diesel::replace_into(db_meta::table).values(note).execute(earlier)?;
            }
        }
    }
    Ok(kept)
}

fn tokens_back(earlier: &mut SqliteConnection, present: &mut SqliteConnection) -> Result<Vec<String>> {
    let ids = api_tokens::table.select(api_tokens::id);
    let now = BTreeSet::from_iter(ids.load::<String>(present)?);
    let live = ids.filter(api_tokens::revoked_at.is_null()).order(api_tokens::id).load::<String>(earlier)?;
    Ok(live.into_iter().filter(|id| !now.contains(id)).collect())
}

fn roles_back(earlier: &mut SqliteConnection, present: &mut SqliteConnection) -> Result<Vec<RoleBack>> {
    let grants = |connection: &mut SqliteConnection| -> Result<BTreeMap<String, Role>> {
        let active = role_assignments::table.filter(role_assignments::revoked_at.is_null());
        let rows = active.select((role_assignments::hf_user_id, role_assignments::role));
        // A role that we cannot read grants nothing.
        let readable = |(subject, role): (String, String)| Some((subject, role.parse().ok()?));
        Ok(rows.load(connection)?.into_iter().filter_map(readable).collect())
    };
    let now = grants(present)?;
    let lost = grants(earlier)?.into_iter().filter(|(subject, role)| now.get(subject) < Some(role));
    lost.map(|(subject, role)| {
        let login = users::table.find(&subject).select(users::login_cache).first(earlier).optional()?.flatten();
        Ok(RoleBack { subject, login, role })
    })
    .collect()
}

fn moved_media(earlier: &mut SqliteConnection, present: &mut SqliteConnection) -> Result<Vec<MovedMedia>> {
    let paths = media_items::table.select((media_items::id, media_items::current_path));
    let mut now = BTreeMap::from_iter(paths.load::<(String, Option<String>)>(present)?);
    let moved = |(id, then): (String, Option<String>)| {
        let then = then?;
        let now = now.remove(&id)?;
        (now.as_ref() != Some(&then)).then_some(MovedMedia { then, now })
    };
    Ok(paths.order(media_items::current_path).load(earlier)?.into_iter().filter_map(moved).collect())
}
