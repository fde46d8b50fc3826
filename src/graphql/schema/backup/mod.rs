use async_graphql::{Context, Object};

use crate::{
    domain::db::backups::{self, BackupSnapshotPayload, BackupStatus},
    graphql::runtime::{Outcome, db, read},
};

#[derive(Default)]
pub struct BackupQuery;

#[Object]
impl BackupQuery {
    /// What `inspector backup list` shows. Owners only. It asks the bucket, and is UNAVAILABLE while that is down.
    async fn backup_status(&self, ctx: &Context<'_>) -> Outcome<BackupStatus> {
        let status = async {
            let permit = read(ctx, backups::may_see_backups).await?;
            backups::status(db(ctx)?, permit).await
        };
        Some(status.await)
    }
}

#[derive(Default)]
pub struct BackupMutation;

#[Object]
impl BackupMutation {
    /// Checks the log, writes a snapshot of the database to the bucket, and answers once it is there. That mends a
    /// damaged log. Owners only. It changes no data and is safe to repeat. UNAVAILABLE if the bucket does not take it.
    async fn backup_snapshot(&self, ctx: &Context<'_>) -> Outcome<BackupSnapshotPayload> {
        let snapshot = async {
            let permit = read(ctx, backups::may_take_snapshot).await?;
            backups::take_snapshot(db(ctx)?, permit).await
        };
        Some(snapshot.await)
    }
}
