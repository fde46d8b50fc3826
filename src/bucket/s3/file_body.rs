//! A stretch of a file as the body of a request. Unlike the SDK's own reader, it gives way between chunks.

use std::{
    fs::File,
    io,
    ops::Range,
    os::unix::fs::FileExt,
    path::Path,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use hyper::body::{Body, Frame, SizeHint};
use tokio::sync::OwnedMutexGuard;

use crate::bucket::RightOfWay;

const CHUNK: u64 = 256 << 10;

pub struct FileBody {
    chunks: Pin<Box<dyn Stream<Item = io::Result<Bytes>> + Send + Sync>>,
    remaining: u64,
    lock: Option<OwnedMutexGuard<()>>,
}

impl FileBody {
    pub async fn open(path: &Path, range: Range<u64>, way: &RightOfWay) -> io::Result<Self> {
        let file = Arc::new(tokio::fs::File::open(path).await?.into_std().await);
        let way = way.clone();
        let remaining = range.end - range.start;
        let chunks = stream::iter(split(range, CHUNK)).then(move |chunk| read_chunk(file.clone(), chunk, way.clone()));
        Ok(Self { chunks: Box::pin(chunks), remaining, lock: None })
    }

    /// Keeps `lock` until the last chunk has been taken, which is well before the store answers.
    pub fn holding(self, lock: OwnedMutexGuard<()>) -> Self {
        Self { lock: Some(lock), ..self }
    }
}

impl Body for FileBody {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let Some(chunk) = ready!(self.chunks.poll_next_unpin(context)).transpose()? else { return Poll::Ready(None) };
        self.remaining -= chunk.len() as u64;
        if self.is_end_stream() {
            self.lock = None;
        }
        Poll::Ready(Some(Ok(Frame::data(chunk))))
    }

    /// Without this the SDK takes the wait for the store's answer for a stalled upload, and gives up in six seconds.
    fn is_end_stream(&self) -> bool {
        self.remaining == 0
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.remaining)
    }
}

/// Pieces of `size`, of which only the last may be shorter.
pub fn split(range: Range<u64>, size: u64) -> impl Iterator<Item = Range<u64>> {
    let end = range.end;
    range.step_by(size as usize).map(move |start| start..end.min(start + size))
}

async fn read_chunk(file: Arc<File>, range: Range<u64>, way: RightOfWay) -> io::Result<Bytes> {
    way.give_way().await;
    let read = move || {
        let mut chunk = vec![0; (range.end - range.start) as usize];
        file.read_exact_at(&mut chunk, range.start)?;
        Ok(chunk.into())
    };
    tokio::task::spawn_blocking(read).await?
}

#[cfg(test)]
mod tests {
    use http_body_util::BodyExt;
    use tokio::{sync::Mutex, time::Instant};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn it_gives_way_between_chunks_and_lets_go_of_its_lock_with_the_last() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_len(CHUNK + 1).unwrap();
        let way = RightOfWay::default();
        let wire = Arc::new(Mutex::new(()));
        let body = FileBody::open(file.path(), 0..CHUNK + 1, &way).await.unwrap();
        let mut body = body.holding(wire.clone().lock_owned().await);
        let began = Instant::now();

        body.frame().await.unwrap().unwrap();
        assert!(began.elapsed().is_zero() && wire.try_lock().is_err());

        let _push = way.take();
        body.frame().await.unwrap().unwrap();
        assert!(!began.elapsed().is_zero() && wire.try_lock().is_ok());
    }
}
