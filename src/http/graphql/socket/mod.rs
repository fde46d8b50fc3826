//! GraphQL over WebSockets. async-graphql-axum speaks the protocol; this keeps the connection within its limits.

mod operations;
mod protocol;

use std::{future, sync::Arc, time::Duration};

use async_graphql::Data;
use async_graphql_axum::{GraphQLProtocol, GraphQLWebSocket};
use axum::{
    extract::{
        FromRequestParts, Request, WebSocketUpgrade,
        ws::{CloseFrame, Message, WebSocket, close_code},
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
use tokio_util::sync::PollSender;
use tracing::Instrument;

use self::{
    operations::Operations,
    protocol::{Conversation, FORBIDDEN, INIT_TIMEOUT, closing},
};
use super::listed;
use crate::{
    base::{Code, Error, Result},
    domain::access::Caller,
    http::{Services, traffic::Visitor},
};

const PROTOCOL: &str = "graphql-transport-ws";
/// Clients send little, and the default buffer would be most of what a socket costs.
const READ_BUFFER: usize = 4 << 10;
/// How long a client that is being closed gets to take its last messages.
const FAREWELL: Duration = Duration::from_secs(2);

pub async fn upgrade(services: Arc<Services>, visitor: Visitor, caller: Caller, request: Request) -> Result<Response> {
    let (mut head, _) = request.into_parts();
    if !listed(&head.headers, SEC_WEBSOCKET_PROTOCOL).any(|offered| offered == PROTOCOL) {
        return Err(Error::new(Code::Invalid, format!("Sec-WebSocket-Protocol must offer {PROTOCOL}.")));
    }
    if head.headers.contains_key(AUTHORIZATION) {
        services.api.authenticate(caller.clone()).await?;
    }
    // The library would take the first that is offered, which may be the retired graphql-ws.
    head.headers.insert(SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(PROTOCOL));
    let protocol = GraphQLProtocol::from_request_parts(&mut head, &()).await.map_err(Error::internal)?;
    let upgrade = WebSocketUpgrade::from_request_parts(&mut head, &()).await;
    let upgrade = upgrade.map_err(|cause| Error::new(Code::Invalid, cause.body_text()))?;

    let (largest, tasks) = (services.traffic.limits.max_body_size, services.traffic.tasks.clone());
    let (open, span) = (tasks.token(), tracing::Span::current());
    let upgrade = upgrade.protocols([PROTOCOL]).read_buffer_size(READ_BUFFER).write_buffer_size(0);
    Ok(upgrade.max_message_size(largest).max_frame_size(largest).on_upgrade(move |socket| async move {
        serve(socket, protocol, services, visitor, caller).instrument(span).await;
        drop(open);
    }))
}

async fn serve(
    socket: WebSocket,
    protocol: GraphQLProtocol,
    services: Arc<Services>,
    visitor: Visitor,
    caller: Caller,
) {
    let limits = &services.traffic.limits;
    let conversation = Arc::new(Conversation::new(limits));
    let operations = Operations::new(services.clone(), visitor);
    let (mut wire, heard) = socket.split();
    // Room for one message: a client that does not read holds its operations back.
    let (outbox, mut queued) = mpsc::channel(1);

    let admit = |message| match conversation.incoming(message) {
        Some(message) => future::ready(Ok(message)).left_future(),
        None => future::pending().right_future(),
    };
    let output = PollSender::new(outbox).with_flat_map(|message| stream::iter(conversation.outgoing(message).map(Ok)));
    let greet = {
        let (operations, conversation) = (operations.clone(), conversation.clone());
        async move |payload| match operations.identify(&payload, caller).await {
            Ok(caller) => {
                let mut data = Data::default();
                data.insert(caller);
                Ok(data)
            }
            Err(refusal) => {
                let code = if refusal.code == Code::Unauthenticated { FORBIDDEN } else { close_code::AGAIN };
                conversation.end(closing(code, &refusal.disclosed().message));
                future::pending().await
            }
        }
    };
    // Ending the input lets the library finish the message that it is sending.
    let stopping = stopped(&operations, &services).shared();
    let input = heard.take_until(stopping.clone()).then(admit);
    let speaking = GraphQLWebSocket::new_with_pair(output, input, operations.clone(), protocol);

    let writing = async {
        let period = limits.idle_timeout / 3;
        let mut pings = interval_at(Instant::now() + period, period);
        loop {
            let message = tokio::select! {
                Some(message) = queued.recv() => message,
                _ = pings.tick() => Message::Ping(Default::default()),
            };
            if wire.send(message).await.is_err() {
                break;
            }
        }
    };
    let frame = tokio::select! {
        () = speaking.on_connection_init(greet).serve() => stopping.peek().cloned(),
        () = writing => None,
        frame = conversation.ended() => Some(frame),
        frame = overdue(&conversation, &services) => Some(frame),
        frame = stopping.clone().then(|frame| sleep(FAREWELL).map(|()| frame)) => Some(frame),
    };
    let farewell = async {
        while let Ok(message) = queued.try_recv() {
            wire.feed(message).await?;
        }
        wire.send(Message::Close(frame)).await
    };
    timeout(FAREWELL, farewell).await.ok();
}

/// Resolves when the client has been silent for too long. Any client answers our pings by itself.
async fn overdue(conversation: &Conversation, services: &Services) -> CloseFrame {
    let limits = &services.traffic.limits;
    sleep(limits.socket_init_timeout).await;
    if !conversation.has_begun() {
        return closing(INIT_TIMEOUT, "connection_init did not come within --socket-init-timeout.");
    }
    while let Some(left) = limits.idle_timeout.checked_sub(conversation.silence()) {
        sleep(left).await;
    }
    closing(close_code::AWAY, "Nothing came within --idle-timeout.")
}

/// Resolves when the server stops, once the queries and mutations in flight have been answered.
async fn stopped(operations: &Operations, services: &Services) -> CloseFrame {
    let frame = tokio::select! {
        () = services.traffic.closing.child_token().cancelled_owned() => closing(close_code::AWAY, "The server is shutting down."),
        _ = services.db.replica().when(|status| status.phase.stop_reason().is_some()) => {
            closing(close_code::RESTART, "This server has stopped. Connect again.")
        }
    };
    operations.finish().await;
    frame
}
