use async_graphql::{Context, Object};

use super::session::{Outcome, db, read, release};
use crate::domain::db::backups::{self, BackupStatus};

#[derive(Default)]
pub struct BackupQuery;

#[Object]
impl BackupQuery {
    /// What `inspector backup list` shows. Owners only. It asks the bucket, and is UNAVAILABLE while that is down.
    /// Ask for it in a request of its own: other fields may see a later state once it has run.
    async fn backup_status(&self, ctx: &Context<'_>) -> Outcome<BackupStatus> {
        let status = async {
            let permit = read(ctx, backups::may_see_backups).await?;
            release(ctx).await;
            backups::status(db(ctx)?, permit).await
        };
        Some(status.await)
    }
}
