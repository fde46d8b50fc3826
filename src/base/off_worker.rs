//! Frees a value away from the async workers. Removing a large file, or closing it for the last time, can take long.

use std::ops::Deref;

use tokio::runtime::Handle;

/// Holds a `T` that is dropped on a blocking thread.
#[derive(Debug)]
pub struct OffWorker<T: Send + 'static>(Option<T>);

impl<T: Send + 'static> OffWorker<T> {
    pub fn new(value: T) -> Self {
        Self(Some(value))
    }

    /// From here on, dropping the value is the caller's business.
    pub fn into_inner(mut self) -> T {
        self.0.take().expect("it is emptied only as it ends")
    }

    /// Unlike dropping it, this waits until the value has gone.
    pub async fn discard(self) {
        let value = self.into_inner();
        tokio::task::spawn_blocking(move || drop(value)).await.ok();
    }
}

impl<T: Send + 'static> Deref for OffWorker<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("it is emptied only as it ends")
    }
}

impl<T: Send + 'static> Drop for OffWorker<T> {
    fn drop(&mut self) {
        // The simulation has no other thread, so that a seed gives the same run every time.
        if cfg!(test) {
            return;
        }
        if let (Some(value), Ok(runtime)) = (self.0.take(), Handle::try_current()) {
            runtime.spawn_blocking(move || drop(value));
        }
    }
}
