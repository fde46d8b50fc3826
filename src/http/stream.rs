//! A client's TCP stream, with a timeout on writes and a gentle close. Both hold after an upgrade to WebSocket too.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf},
    net::TcpStream,
    runtime::Handle,
    time::{Sleep, sleep, timeout},
};

/// How long a closed connection's input is still read and thrown away.
const LINGER: Duration = Duration::from_secs(2);

/// Holds its connection permit while it is open, and fails a write that the client leaves unread for too long.
pub struct ClientStream {
    /// `None` only while it is dropped.
    open: Option<(TcpStream, Box<dyn Send + Sync>)>,
    idle_timeout: Duration,
    stalled: Option<Pin<Box<Sleep>>>,
}

impl ClientStream {
    pub fn new(stream: TcpStream, permit: impl Send + Sync + 'static, idle_timeout: Duration) -> Self {
        stream.set_nodelay(true).ok();
        Self { open: Some((stream, Box::new(permit))), idle_timeout, stalled: None }
    }

    fn stream(&mut self) -> Pin<&mut TcpStream> {
        Pin::new(&mut self.open.as_mut().expect("taken only on drop").0)
    }

    fn unless_stalled(&mut self, cx: &mut Context, write: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        if write.is_ready() {
            self.stalled = None;
            return write;
        }
        let stalled = self.stalled.get_or_insert_with(|| Box::pin(sleep(self.idle_timeout)));
        stalled.as_mut().poll(cx).map(|()| Err(io::ErrorKind::TimedOut.into()))
    }
}

impl AsyncRead for ClientStream {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        self.stream().poll_read(cx, buffer)
    }
}

impl AsyncWrite for ClientStream {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let write = self.stream().poll_write(cx, bytes);
        self.unless_stalled(cx, write)
    }

    fn poll_write_vectored(mut self: Pin<&mut Self>, cx: &mut Context, parts: &[IoSlice]) -> Poll<io::Result<usize>> {
        let write = self.stream().poll_write_vectored(cx, parts);
        self.unless_stalled(cx, write)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        self.stream().poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        self.stream().poll_shutdown(cx)
    }
}

impl Drop for ClientStream {
    /// Closing on unread input resets the connection, and a client that is still sending would lose our refusal.
    fn drop(&mut self) {
        let (Some((mut stream, permit)), Ok(runtime)) = (self.open.take(), Handle::try_current()) else { return };
        runtime.spawn(async move {
            stream.shutdown().await.ok();
            timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await.ok();
            drop(permit);
        });
    }
}
