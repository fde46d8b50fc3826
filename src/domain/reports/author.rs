//! Whose a report is: a signed-in person's, or that of whoever knows the token that a browser made up.

use async_graphql::SimpleObject;
use diesel::{prelude::*, sql_types::Bool, sqlite::Sqlite};
use subtle::ConstantTimeEq;

use super::{Report, report::Reports};
use crate::{
    base::{Error, Result, text},
    domain::{
        capability::Capability,
        db::schema::ts_reports,
        viewer::{Role, Viewer},
    },
};

type Condition = Box<dyn BoxableExpression<ts_reports::table, Sqlite, SqlType = Bool>>;

pub(super) enum Reporter {
    User(String),
    Anonymous(String),
}

impl Reporter {
    /// Someone signed in is always themselves, whatever token they send.
    pub fn of(viewer: &Viewer, anon_token: Option<&str>) -> Result<Option<Self>> {
        match viewer.actor() {
            Some(actor) => Ok(viewer.is(&actor.subject).then(|| Self::User(actor.subject.clone()))),
            None => Ok(text::optional("anonToken", anon_token, text::NAME)?.map(Self::Anonymous)),
        }
    }

    pub fn of_writer(viewer: &Viewer, anon_token: Option<&str>) -> Result<Self> {
        if viewer.actor().is_some() {
            viewer.may_act(Role::Contributor)?;
        }
        Self::of(viewer, anon_token)?.ok_or_else(|| {
            Error::invalid("anonToken", "is needed without signing in. Make up a long random text, and keep it.")
        })
    }

    pub fn own(&self, reports: Reports) -> Reports {
        reports.filter(self.wrote())
    }

    pub fn wrote(&self) -> Condition {
        match self {
            Self::User(subject) => Box::new(ts_reports::hf_user_id.assume_not_null().eq(subject.clone())),
            Self::Anonymous(token) => Box::new(ts_reports::anon_token.assume_not_null().eq(token.clone())),
        }
    }

    pub fn anon_token(&self) -> Option<&str> {
        match self {
            Self::User(_) => None,
            Self::Anonymous(token) => Some(token),
        }
    }
}

/// The signed-in person who filed a report, as they were then.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct ReportAuthor {
    /// The sign-in provider's id for them.
    subject: String,
    /// Their login at the time.
    login: Option<String>,
    /// Their role at the time.
    role: Option<Role>,
}

impl Report {
    pub fn is_by(&self, viewer: &Viewer, anon_token: Option<&str>) -> Result<bool> {
        Ok(match (Reporter::of(viewer, anon_token)?, &self.hf_user_id, &self.anon_token) {
            (Some(Reporter::User(subject)), Some(author), _) => subject == *author,
            (Some(Reporter::Anonymous(sent)), _, Some(kept)) => sent.as_bytes().ct_eq(kept.as_bytes()).into(),
            _ => false,
        })
    }

    pub fn author_for(&self, viewer: &Viewer) -> Option<ReportAuthor> {
        let subject = self.hf_user_id.clone().filter(|_| viewer.holds(Capability::TimestampsSeeReporterIdentity))?;
        let role = self.role_at_time.as_ref().and_then(|role| role.parse().ok());
        Some(ReportAuthor { subject, login: self.login_at_time.clone(), role })
    }
}
