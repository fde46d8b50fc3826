//! The listener. It answers 503 from the moment it is bound until it is given its services.

use std::{convert::Infallible, io, net::SocketAddr, os::fd::OwnedFd, pin::pin, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use axum::response::IntoResponse;
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::{
    net::{TcpListener, TcpSocket, TcpStream},
    sync::Semaphore,
    task::JoinSet,
};

use super::{
    HttpSettings,
    front::Front,
    stream::ClientStream,
    traffic::{ConnectionPermit, Traffic},
};
use crate::base::{Clock, Error};

/// How long requests in flight get to finish at shutdown.
const GRACE: Duration = Duration::from_secs(15);
/// Bounds a request's line and headers, and what one connection buffers.
const LARGEST_HEAD: usize = 96 << 10;
/// How many connections past the limit are told so at once, and how long each gets. Others are just closed.
const MOST_REFUSALS: usize = 128;
const REFUSAL_TIME: Duration = Duration::from_secs(2);
/// Connections that wait to be accepted. Past this the kernel drops them, and each tries again only after a second, so
/// with the usual 128 one client's burst would delay everyone.
const BACKLOG: u32 = 4096;

/// Dropping it stops listening at once.
pub struct Server {
    address: SocketAddr,
    front: Arc<Front>,
    accepting: JoinSet<()>,
}

impl Server {
    pub async fn listen(settings: &HttpSettings, clock: &Clock, is_follower: bool) -> Result<Self> {
        let listener = bind(&settings.listen)
            .await
            .with_context(|| format!("cannot listen on {}; choose another address with --listen", settings.listen))?;
        let address = listener.local_addr()?;
        allow_all_open_files();
        let front = Arc::new(Front::new(settings, Traffic::new(settings.limits.clone(), clock), is_follower));
        let mut accepting = JoinSet::new();
        accepting.spawn(accept(listener, front.clone()));
        Ok(Self { address, front, accepting })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn front(&self) -> Arc<Front> {
        self.front.clone()
    }

    /// Stops accepting, closes WebSockets, and waits for requests in flight.
    pub async fn close(&mut self) {
        let traffic = &self.front.traffic;
        self.accepting.shutdown().await;
        traffic.closing.cancel();
        traffic.tasks.close();
        if tokio::time::timeout(GRACE, traffic.tasks.wait()).await.is_err() {
            tracing::warn!("some requests did not finish in time");
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.front.traffic.closing.cancel();
    }
}

/// The usual soft limit of 1,024 would run out before `--max-connections` does.
fn allow_all_open_files() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).ok();
}

async fn accept(listener: TcpListener, front: Arc<Front>) {
    let refusals = Arc::new(Semaphore::new(MOST_REFUSALS));
    loop {
        let (stream, peer) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(cause) => {
                tracing::warn!(%cause, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        match front.traffic.admit_connection(peer.ip()) {
            Ok(permit) => drop(front.traffic.tasks.spawn(serve(stream, peer, permit, front.clone()))),
            Err(refusal) => {
                if let Ok(permit) = refusals.clone().try_acquire_owned() {
                    tokio::spawn(refuse(ClientStream::new(stream, permit, REFUSAL_TIME), refusal));
                }
            }
        }
    }
}

/// Listening a second time only changes the backlog.
async fn bind(address: &str) -> io::Result<TcpListener> {
    let bound = OwnedFd::from(TcpListener::bind(address).await?.into_std()?);
    TcpSocket::from_std_stream(std::net::TcpStream::from(bound)).listen(BACKLOG)
}

fn protocol(idle_timeout: Duration) -> http1::Builder {
    let mut protocol = http1::Builder::new();
    // The time for headers runs from the end of the last response, so it also ends an idle connection.
    protocol.timer(TokioTimer::new()).header_read_timeout(idle_timeout);
    protocol.max_header_size(LARGEST_HEAD).max_buf_size(LARGEST_HEAD);
    protocol
}

async fn serve(stream: TcpStream, peer: SocketAddr, permit: ConnectionPermit, front: Arc<Front>) {
    let idle_timeout = front.traffic.limits.idle_timeout;
    // A token of its own, so that connections do not contend for one lock each time that they wake.
    let closing = front.traffic.closing.child_token();
    let stream = TokioIo::new(ClientStream::new(stream, permit, idle_timeout));
    let service = service_fn(move |request| front.clone().answer(peer.ip(), request));
    let mut connection = pin!(protocol(idle_timeout).serve_connection(stream, service).with_upgrades());
    if closing.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        connection.await.ok();
    }
}

async fn refuse(stream: ClientStream, refusal: Error) {
    let service = service_fn(move |_| std::future::ready(Ok::<_, Infallible>(refusal.clone().into_response())));
    protocol(REFUSAL_TIME).keep_alive(false).serve_connection(TokioIo::new(stream), service).await.ok();
}
