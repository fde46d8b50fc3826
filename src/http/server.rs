//! The listener. It answers 503 from the moment it is bound until it is given its services.

use std::{
    net::SocketAddr,
    sync::{Arc, OnceLock},
    time::Duration,
};

use anyhow::{Context, Result};
use axum::{Router, extract::Request, response::IntoResponse, serve::ListenerExt};
use tokio::{net::TcpListener, task::JoinSet};
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

use super::{HttpSettings, Services, health::Health};
use crate::base::Error;

/// How long requests in flight get to finish at shutdown.
const GRACE: Duration = Duration::from_secs(15);

/// Dropping it stops listening at once.
pub struct Server {
    address: SocketAddr,
    routes: Arc<OnceLock<Router>>,
    closing: CancellationToken,
    task: JoinSet<()>,
}

impl Server {
    pub async fn listen(settings: &HttpSettings) -> Result<Self> {
        let listener = TcpListener::bind(&settings.listen)
            .await
            .with_context(|| format!("cannot listen on {}; choose another address with --listen", settings.listen))?;
        let address = listener.local_addr()?;
        let (routes, closing, mut task) =
            (Arc::new(OnceLock::<Router>::new()), CancellationToken::new(), JoinSet::new());
        let ready = routes.clone();
        let gate = Router::new().fallback(async move |request: Request| match ready.get() {
            Some(routes) => routes.clone().oneshot(request).await.into_response(),
            None if request.uri().path() == "/healthz" => Health::starting().into_response(),
            None => Error::unavailable("The server is starting. Try again shortly.").into_response(),
        });
        let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
        let serving = axum::serve(listener, gate).with_graceful_shutdown(closing.clone().cancelled_owned());
        task.spawn(async move { drop(serving.await) });
        Ok(Self { address, routes, closing, task })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn open(&self, services: Services) {
        self.routes.get_or_init(|| super::router(Arc::new(services)));
    }

    /// Stops accepting, and waits for requests in flight.
    pub async fn close(&mut self) {
        self.closing.cancel();
        if tokio::time::timeout(GRACE, self.task.join_next()).await.is_err() {
            tracing::warn!("some requests did not finish in time");
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.closing.cancel();
    }
}
