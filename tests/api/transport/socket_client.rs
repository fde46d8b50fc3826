//! A bare client of graphql-transport-ws.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use tokio::net::TcpStream;
use tokio_tungstenite::{
    MaybeTlsStream, WebSocketStream,
    tungstenite::{ClientRequestBuilder, Error, Message},
};

use crate::support::*;

pub struct Socket(pub WebSocketStream<MaybeTlsStream<TcpStream>>);

impl Client {
    /// An upgrade that has sent nothing yet.
    pub async fn upgrade(&self, headers: &[(&str, &str)]) -> Result<Socket, Error> {
        let url = format!("{}/graphql", self.url.replacen("http", "ws", 1)).parse().unwrap();
        let request = ClientRequestBuilder::new(url).with_sub_protocol("graphql-ws");
        let request = request.with_sub_protocol("graphql-transport-ws");
        let request = headers.iter().fold(request, |request, (name, value)| request.with_header(*name, *value));
        Ok(Socket(tokio_tungstenite::connect_async(request).await?.0))
    }

    pub async fn socket(&self) -> Socket {
        let mut socket = self.upgrade(&[]).await.unwrap();
        assert_eq!(socket.init(self.token.as_deref()).await["type"], "connection_ack");
        socket
    }

    pub async fn subscribed(&self, query: &str) -> Socket {
        let mut socket = self.socket().await;
        socket.start("s", query).await;
        socket
    }
}

impl Socket {
    pub async fn send(&mut self, message: Value) {
        self.0.send(Message::text(message.to_string())).await.unwrap();
    }

    pub async fn init(&mut self, token: Option<&str>) -> Value {
        let payload = json!({ "Authorization": token.map(|token| format!("Bearer {token}")) });
        self.send(json!({ "type": "connection_init", "payload": payload })).await;
        self.receive().await
    }

    pub async fn start(&mut self, id: &str, query: &str) {
        self.send(json!({ "type": "subscribe", "id": id, "payload": { "query": query } })).await;
    }

    /// The next message, or `{"closed": code}`. The deadline only stops a broken test from hanging.
    pub async fn receive(&mut self) -> Value {
        let deadline = tokio::time::Instant::now() + Duration::from_secs(60);
        loop {
            match tokio::time::timeout_at(deadline, self.0.next()).await.expect("nothing came") {
                Some(Ok(Message::Text(text))) => return serde_json::from_str(&text).unwrap(),
                Some(Ok(Message::Close(frame))) => return json!({ "closed": frame.map(|frame| u16::from(frame.code)) }),
                Some(Ok(_)) => {}
                broken => panic!("the socket ended without a close frame: {broken:?}"),
            }
        }
    }

    /// The one field of the next result.
    pub async fn event(&mut self) -> Value {
        let message = self.receive().await;
        assert!(message["type"] == "next" && message["payload"].get("errors").is_none(), "{message}");
        message["payload"]["data"].as_object().unwrap().values().next().unwrap().clone()
    }

    /// The `extensions` of the error that ends an operation.
    pub async fn failure(&mut self) -> Value {
        let message = self.receive().await;
        assert_eq!(message["type"], "error", "{message}");
        message["payload"][0]["extensions"].clone()
    }

    /// The result of a query or a mutation. It fails if any other message comes first.
    pub async fn call(&mut self, payload: Value) -> Value {
        self.send(json!({ "type": "subscribe", "id": "call", "payload": payload })).await;
        let mut message = self.receive().await;
        assert_eq!([&message["type"], &message["id"]], ["next", "call"], "{message}");
        assert_eq!(self.receive().await, json!({ "type": "complete", "id": "call" }));
        message["payload"].take()
    }

    /// Gives running operations their turn, and fails if one of them has anything to send.
    pub async fn assert_quiet(&mut self) {
        for _ in 0..3 {
            self.call(json!({ "query": "{ dbSeq }" })).await;
        }
    }
}
