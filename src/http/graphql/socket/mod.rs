//! GraphQL over WebSockets. async-graphql-axum speaks the protocol; this keeps the connection within its limits.

mod operations;
mod protocol;
mod wire;

use std::{future, sync::Arc, time::Duration};

use async_graphql::Data;
use async_graphql_axum::{GraphQLProtocol, GraphQLWebSocket};
use axum::{
    extract::{
        FromRequestParts, Request,
        ws::{CloseFrame, close_code},
    },
    http::{
        HeaderValue,
        header::{AUTHORIZATION, SEC_WEBSOCKET_PROTOCOL},
    },
    response::Response,
};
use futures_util::{FutureExt, SinkExt, StreamExt, stream};
use tokio::{
    sync::mpsc,
    time::{Instant, interval_at, sleep, timeout},
};
use tokio_tungstenite::tungstenite::Message;
use tokio_util::sync::PollSender;
use tracing::Instrument;

use self::{
    operations::{Operations, SocketCaller},
    protocol::{FORBIDDEN, INIT_TIMEOUT, ProtocolState, close_frame},
};
use super::listed;
use crate::{
    base::{Code, Error, Result},
    domain::access::Caller,
    http::{Services, following::Credentials, traffic::Visitor},
};

const PROTOCOL: &str = "graphql-transport-ws";
/// How long a client that is being closed gets to take its last messages.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

pub async fn upgrade(services: Arc<Services>, visitor: Visitor, caller: Caller, request: Request) -> Result<Response> {
    let (mut head, body) = request.into_parts();
    if !listed(&head.headers, SEC_WEBSOCKET_PROTOCOL).any(|offered| offered == PROTOCOL) {
        return Err(Error::new(Code::Invalid, format!("Sec-WebSocket-Protocol must offer {PROTOCOL}.")));
    }
    if head.headers.contains_key(AUTHORIZATION) {
        services.api.identify(caller.clone(), visitor.address()).await?;
    }
    // The library would take the first that is offered, which may be the retired graphql-ws.
    head.headers.insert(SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(PROTOCOL));
    let protocol = GraphQLProtocol::from_request_parts(&mut head, &()).await.map_err(Error::internal)?;
    let credentials = Credentials::of(&head.headers);
    let (response, socket) =
        wire::accept(Request::from_parts(head, body), PROTOCOL, services.traffic.limits.max_body_size)?;

    let tasks = services.traffic.tasks.clone();
    let serving = async move {
        if let Some(socket) = socket.await {
            serve(socket, protocol, services, visitor, SocketCaller { caller, credentials }).await;
        }
    };
    tasks.spawn(serving.in_current_span());
    Ok(response)
}

async fn serve(
    socket: wire::Socket,
    protocol: GraphQLProtocol,
    services: Arc<Services>,
    visitor: Visitor,
    socket_caller: SocketCaller,
) {
    let limits = &services.traffic.limits;
    let protocol_state = Arc::new(ProtocolState::new(limits));
    let operations = Operations::new(services.clone(), visitor, protocol_state.clone());
    let (mut sink, incoming) = socket.split();
    // Room for one frame: a client that does not read holds its operations back.
    let (outbox, mut queued) = mpsc::channel(1);

    let admit = |message| match protocol_state.incoming(wire::to_library(message)) {
        Some(message) => future::ready(Ok(message)).left_future(),
        None => future::pending().right_future(),
    };
    let output =
        PollSender::new(outbox).with_flat_map(|message| stream::iter(protocol_state.outgoing(message)).map(Ok));
    let on_init = {
        let operations = operations.clone();
        let protocol_state = protocol_state.clone();
        async move |payload| match operations.identify(&payload, socket_caller).await {
            Ok(socket_caller) => {
                let mut data = Data::default();
                data.insert(socket_caller);
                Ok(data)
            }
            Err(refusal) => {
                let code = if refusal.code == Code::Unauthenticated { FORBIDDEN } else { close_code::AGAIN };
                protocol_state.end(close_frame(code, &refusal.disclosed().message));
                future::pending().await
            }
        }
    };
    // Ending the input lets the library finish the message that it is sending.
    let stopping = stopped(&operations, &services).shared();
    let input = incoming.take_until(stopping.clone()).then(admit);
    let connection = GraphQLWebSocket::new_with_pair(output, input, operations.clone(), protocol);

    let writing = async {
        let period = limits.idle_timeout / 3;
        let mut pings = interval_at(Instant::now() + period, period);
        loop {
            let message = tokio::select! {
                Some(message) = queued.recv() => message,
                _ = pings.tick() => Message::Ping(Default::default()),
            };
            if sink.send(message).await.is_err() {
                break;
            }
        }
    };
    let frame = tokio::select! {
        () = connection.on_connection_init(on_init).serve() => stopping.peek().cloned(),
        () = writing => None,
        frame = protocol_state.ended() => Some(frame),
        frame = overdue(&protocol_state, &services) => Some(frame),
        frame = stopping.clone().then(|frame| sleep(CLOSE_TIMEOUT).map(|()| frame)) => Some(frame),
    };
    let closing_handshake = async {
        while let Ok(message) = queued.try_recv() {
            sink.feed(message).await?;
        }
        sink.send(wire::close(frame)).await
    };
    timeout(CLOSE_TIMEOUT, closing_handshake).await.ok();
}

/// Resolves when the client has been silent for too long. Any client answers our pings by itself.
async fn overdue(protocol_state: &ProtocolState, services: &Services) -> CloseFrame {
    let limits = &services.traffic.limits;
    sleep(limits.socket_init_timeout).await;
    if !protocol_state.has_begun() {
        return close_frame(INIT_TIMEOUT, "connection_init did not come within --socket-init-timeout.");
    }
    while let Some(left) = limits.idle_timeout.checked_sub(protocol_state.silence()) {
        sleep(left).await;
    }
    close_frame(close_code::AWAY, "Nothing came within --idle-timeout.")
}

/// Resolves when the server stops, once the queries and mutations in flight have been answered.
async fn stopped(operations: &Operations, services: &Services) -> CloseFrame {
    let gone_stale = async {
        match services.following() {
            Some(following) => following.until_stale().await,
            None => future::pending().await,
        }
    };
    let frame = tokio::select! {
        () = gone_stale => close_frame(close_code::RESTART, "This server is out of date. Connect again."),
        () = services.traffic.closing.child_token().cancelled_owned() => close_frame(close_code::AWAY, "The server is shutting down."),
        () = services.api.stopped().cancelled_owned() => {
            close_frame(close_code::RESTART, "This server has stopped. Connect again.")
        }
    };
    operations.finish().await;
    frame
}
