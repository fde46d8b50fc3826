//! Counts the calls made to a bucket.

use std::sync::Arc;

use anyhow::Result;

use super::{Blob, Bucket, Condition, Entry, Object, Put, RightOfWay};
use crate::base::Metrics;

pub struct Metered(pub Arc<dyn Bucket>, pub Arc<Metrics>);

/// Counted when it is dropped, so that a call that we gave up waiting for is an error too.
struct Call<'a> {
    metrics: &'a Metrics,
    name: &'static str,
    outcome: &'static str,
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        self.metrics.bucket_call(self.name, self.outcome);
    }
}

impl Metered {
    async fn count<T>(
        &self,
        name: &'static str,
        call: impl Future<Output = Result<T>>,
        was_refused: fn(&T) -> bool,
    ) -> Result<T> {
        let mut counted = Call { metrics: &self.1, name, outcome: "error" };
        let answer = call.await?;
        counted.outcome = if was_refused(&answer) { "refused" } else { "ok" };
        Ok(answer)
    }
}

#[async_trait::async_trait]
impl Bucket for Metered {
    async fn get(&self, key: &str) -> Result<Option<Object>> {
        self.count("get", self.0.get(key), |_| false).await
    }

    async fn peek(&self, key: &str, length: u64) -> Result<Option<Vec<u8>>> {
        self.count("get", self.0.peek(key, length), |_| false).await
    }

    async fn put(&self, key: &str, body: Blob, condition: Condition) -> Result<Put> {
        self.count("put", self.0.put(key, body, condition), |put| *put == Put::Refused).await
    }

    async fn list(&self, prefix: &str, after: Option<&str>) -> Result<Vec<Entry>> {
        self.count("list", self.0.list(prefix, after), |_| false).await
    }

    async fn delete(&self, key: &str) -> Result<()> {
        self.count("delete", self.0.delete(key), |_| false).await
    }

    fn right_of_way(&self) -> RightOfWay {
        self.0.right_of_way()
    }
}
