//! Chores that write go through the running server, so that there is never a second writer.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use serde_json::{Value, json};

use crate::{app::OperatorToken, base::Refusal};

#[derive(clap::Args)]
#[command(next_help_heading = "The running server")]
pub struct ServerSettings {
    /// Where the server is
    #[arg(long, env = "INSPECTOR_URL", global = true, default_value = "http://127.0.0.1:8000")]
    url: String,

    /// The token to call it with [default: the one in <DATA_DIR>/operator-token]
    #[arg(long, env = "INSPECTOR_OPERATOR_TOKEN", global = true, hide_env_values = true, value_name = "TOKEN")]
    operator_token: Option<String>,

    /// The server's data directory, for its operator's token
    #[arg(long, env = "INSPECTOR_DATA_DIR", global = true, default_value = "./inspector-data", value_name = "DIR")]
    data_dir: PathBuf,
}

pub struct Client {
    http: reqwest::Client,
    endpoint: String,
    token: String,
}

impl ServerSettings {
    pub fn connect(&self) -> Result<Client> {
        let token = match &self.operator_token {
            Some(token) => token.trim().to_owned(),
            None => OperatorToken::read(&OperatorToken::file_in(&self.data_dir))
                .context("there is no operator's token; give --operator-token or the server's --data-dir")?,
        };
        let endpoint = format!("{}/graphql", self.url.trim_end_matches('/').trim_end_matches("/graphql"));
        Ok(Client { http: reqwest::Client::builder().build()?, endpoint, token })
    }
}

impl Client {
    /// The response's `data`. An error that the caller could mend is a [`Refusal`].
    pub async fn call(&self, query: &str, variables: Value) -> Result<Value> {
        let request = self.http.post(&self.endpoint).bearer_auth(&self.token);
        let response = request.json(&json!({ "query": query, "variables": variables })).send().await;
        let unreachable =
            || format!("no Inspector answers at {}; start `inspector serve`, or give --url", self.endpoint);
        let mut body: Value = response.ok().with_context(unreachable)?.json().await.ok().with_context(unreachable)?;
        let error = &body["errors"][0];
        let Some(message) = error["message"].as_str() else { return Ok(body["data"].take()) };
        Err(match error["extensions"]["code"].as_str() {
            Some("INTERNAL" | "UNAVAILABLE" | "NOT_DURABLE") => anyhow!("{message}"),
            _ => Refusal(message.into()).into(),
        })
    }

    /// Every node of the connection `it`, in a query that takes `$after` and selects `nodes` and `pageInfo`.
    pub async fn all_nodes(&self, query: &str, mut variables: Value) -> Result<Vec<Value>> {
        let mut nodes = Vec::new();
        loop {
            let page = self.call(query, variables.clone()).await?["it"].take();
            nodes.extend_from_slice(list(&page["nodes"]));
            if page["pageInfo"]["hasNextPage"] != true {
                return Ok(nodes);
            }
            variables["after"] = page["pageInfo"]["endCursor"].clone();
        }
    }
}

pub fn word(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}
