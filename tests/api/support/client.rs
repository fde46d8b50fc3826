use reqwest::{Method, RequestBuilder};

use super::{Value, json};

/// One caller of one server.
#[derive(Clone)]
pub struct Client {
    pub url: String,
    pub token: Option<String>,
    http: reqwest::Client,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub body: Value,
}

impl Reply {
    pub async fn of(response: reqwest::Response) -> reqwest::Result<Self> {
        Ok(Self { status: response.status().as_u16(), body: response.json().await? })
    }

    /// The one error that there must be.
    pub fn error(&self) -> Value {
        match self.body["errors"].as_array().map(Vec::as_slice) {
            Some([error]) => error.clone(),
            _ => panic!("expected one error in {}", self.body),
        }
    }

    /// The first error's code, or `ok`.
    pub fn code(&self) -> &str {
        self.body["errors"][0]["extensions"]["code"].as_str().unwrap_or("ok")
    }
}

impl Client {
    pub fn new(url: String) -> Self {
        // Reading the system's certificates takes longer than most tests do.
        let plain = reqwest::Client::builder().tls_built_in_root_certs(false);
        let http = plain.no_proxy().redirect(reqwest::redirect::Policy::none()).build().unwrap();
        Self { url, token: None, http }
    }

    pub fn bearing(self, token: &str) -> Self {
        Self { token: Some(token.into()), ..self }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}{path}", self.url));
        self.token.iter().fold(request, RequestBuilder::bearer_auth)
    }

    pub fn graphql(&self, query: &str, variables: Value) -> RequestBuilder {
        self.request(Method::POST, "/graphql").json(&json!({ "query": query, "variables": variables }))
    }

    /// `Err` if the server did not answer.
    pub async fn try_send(&self, query: &str, variables: Value) -> reqwest::Result<Reply> {
        Reply::of(self.graphql(query, variables).send().await?).await
    }

    pub async fn send(&self, query: &str, variables: Value) -> Reply {
        self.try_send(query, variables).await.unwrap()
    }

    /// The `data` of a request that must have no errors.
    pub async fn ok(&self, query: &str, variables: Value) -> Value {
        let mut reply = self.send(query, variables).await;
        assert!(reply.status == 200 && reply.body.get("errors").is_none(), "{query} gave {reply:?}");
        reply.body["data"].take()
    }

    pub async fn query(&self, query: &str) -> Value {
        self.ok(query, json!({})).await
    }

    pub async fn health(&self) -> Reply {
        Reply::of(self.request(Method::GET, "/healthz").send().await.unwrap()).await.unwrap()
    }
}
