//! `role` and `token`: what an operator needs before anyone can sign in.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{client::ServerSettings, print};
use crate::base::{Refusal, Timestamp, text};

#[derive(clap::Args)]
pub struct RoleCommand {
    #[command(subcommand)]
    action: RoleAction,

    #[command(flatten)]
    server: ServerSettings,
}

#[derive(clap::Subcommand)]
enum RoleAction {
    /// Make the first owner. It is refused while anyone holds a role
    Bootstrap {
        /// Their permanent id at the sign-in provider, or any unique text if there is none
        #[arg(long, env = "INSPECTOR_SUBJECT")]
        subject: String,

        /// The name to show
        #[arg(long, env = "INSPECTOR_LOGIN")]
        login: String,
    },
}

impl RoleCommand {
    pub async fn run(self) -> Result<()> {
        let RoleAction::Bootstrap { subject, login } = self.action;
        let bootstrap = "mutation($user: UserInput!) { roleBootstrap(user: $user) { user { subject } } }";
        let user = json!({ "user": { "subject": subject, "login": login } });
        let made = self.server.connect()?.call(bootstrap, user).await?;
        print(&format!("{} is the first owner.\n", made["roleBootstrap"]["user"]["subject"]))
    }
}

#[derive(clap::Args)]
pub struct TokenCommand {
    #[command(subcommand)]
    action: TokenAction,

    #[command(flatten)]
    server: ServerSettings,
}

#[derive(clap::Subcommand)]
enum TokenAction {
    /// Make a token and print its secret, which is shown this once
    Create {
        /// What it is for
        #[arg(long, env = "INSPECTOR_NAME")]
        name: String,

        /// The subject of the user that it acts as [default: the caller]
        #[arg(long, env = "INSPECTOR_SUBJECT")]
        subject: Option<String>,

        /// How much of its user's rights it carries
        #[arg(long, env = "INSPECTOR_SCOPE", default_value = "full", ignore_case = true)]
        #[arg(value_parser = ["full", "read-only", "pipeline", "worker"])]
        scope: String,

        /// When it stops working, such as 2027-01-01T00:00:00Z [default: never]
        #[arg(long, env = "INSPECTOR_EXPIRES_AT", value_name = "TIME")]
        expires_at: Option<Timestamp>,
    },
}

impl TokenCommand {
    pub async fn run(self) -> Result<()> {
        let TokenAction::Create { name, subject, scope, expires_at } = self.action;
        let client = self.server.connect()?;
        let mut user_id = Value::Null;
        if let Some(subject) = subject {
            let find = "query($subject: String!) { user(subject: $subject) { id } }";
            user_id = client.call(find, json!({ "subject": subject })).await?["user"]["id"].clone();
            if user_id.is_null() {
                let subject = text::excerpt(&subject);
                return Err(Refusal(format!("no user has the subject {subject}; have them sign in first")).into());
            }
        }
        let scope = scope.to_uppercase().replace('-', "_");
        let input = json!({ "input": { "name": name, "userId": user_id, "scope": scope, "expiresAt": expires_at } });
        let made =
            client.call("mutation($input: TokenInput!) { tokenCreate(input: $input) { secret } }", input).await?;
        print(&format!("{}\n", made["tokenCreate"]["secret"].as_str().context("the server sent no secret")?))
    }
}
