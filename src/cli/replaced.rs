//! Tells the operator what a rollback or an import takes away. A dry run gets the same words.

use crate::{domain::rollback::Consequences, replica::Replaced};

/// `shared_db_seq` is the last commit of the log that the replacement holds, if it is a copy of that log at all.
pub fn report(replaced: Replaced<Consequences>, shared_db_seq: Option<u64>) -> String {
    let dropped = dropped(&replaced, shared_db_seq);
    let consequences = match replaced.reconciled {
        Some(Ok(consequences)) => describe(consequences),
        Some(Err(cause)) => {
            format!("The replaced state cannot be read, so check roles and tokens yourself: {cause:#}\n")
        }
        None => "No later state could be read, so check roles and tokens yourself.\n".into(),
    };
    dropped + &consequences
}

fn dropped(replaced: &Replaced<Consequences>, shared_db_seq: Option<u64>) -> String {
    let newest = replaced.db_seq;
    let commits = newest.saturating_sub(shared_db_seq.unwrap_or(0));
    let log_rows = match &replaced.reconciled {
        Some(Ok(consequences)) => consequences.log_rows_dropped,
        _ => 0,
    };
    let counted = format!("{commits} acknowledged {}", if commits == 1 { "commit" } else { "commits" });
    let what = match shared_db_seq {
        _ if commits == 0 && log_rows == 0 => return "It drops 0 acknowledged commits.\n".into(),
        // Both sides have used the same numbers for different commits.
        Some(_) if commits == 0 => {
            let rows = if log_rows == 1 { "row" } else { "rows" };
            format!("The two histories have forked. It drops the commits behind {log_rows} {rows} of the audit log")
        }
        Some(shared) => format!("It drops {counted}, from db_seq {} to {newest}", shared + 1),
        None => format!("It is not a copy of the bucket's log, so it drops all of that: {counted}"),
    };
    match replaced.is_damaged {
        true => format!("{what}. The log is damaged, so no rollback brings that back.\n"),
        false => format!("{what}. Afterwards, `inspector backup rollback --seq {newest}` brings that back.\n"),
    }
}

fn describe(consequences: Consequences) -> String {
    let roles = consequences.roles_back.iter().map(|back| {
        let login = back.login.as_ref().unwrap_or(&back.subject);
        format!("{} ({}): {}", login.escape_debug(), back.subject.escape_debug(), back.role)
    });
    let media = consequences.moved_media.iter().map(|moved| match &moved.now {
        Some(now) => format!("{:?} is now at {now:?}", moved.then),
        None => format!("{:?} has been purged", moved.then),
    });
    [
        section("Tokens that stay revoked", consequences.tokens_kept_revoked),
        section("Tokens that come back", consequences.tokens_back),
        section("Roles that come back", roles),
        section("Media that has moved since; no file is moved back", media),
    ]
    .concat()
}

/// Nothing if there are no lines.
pub fn section(heading: &str, lines: impl IntoIterator<Item = String>) -> String {
    let lines: String = lines.into_iter().map(|line| format!("  {line}\n")).collect();
    if lines.is_empty() { lines } else { format!("\n{heading}\n{lines}") }
}
