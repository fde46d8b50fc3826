//! Tells whether a request's body was read to its end.
//!
//! hyper closes a connection on which a body was left unread, but does not always say so in the response. The client
//! would then send its next request into a closed connection, and could not tell whether it ran.

use std::{
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use hyper::body::{Body, Frame, Incoming, SizeHint};

pub struct WatchedBody {
    body: Incoming,
    progress: BodyProgress,
}

/// `None` for a request that has no body.
#[derive(Clone)]
pub struct BodyProgress(Option<Arc<AtomicBool>>);

impl BodyProgress {
    pub fn is_finished(&self) -> bool {
        self.0.as_ref().is_none_or(|finished| finished.load(Ordering::Relaxed))
    }
}

impl WatchedBody {
    pub fn new(body: Incoming) -> Self {
        let progress = BodyProgress((!body.is_end_stream()).then(Arc::default));
        Self { body, progress }
    }

    pub fn progress(&self) -> BodyProgress {
        self.progress.clone()
    }
}

impl Body for WatchedBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(cx));
        if let Some(finished) = &self.progress.0
            && (frame.is_none() || self.body.is_end_stream())
        {
            finished.store(true, Ordering::Relaxed);
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
