//! The commands of `docs/runbooks.md`, taken from its text.

use std::collections::VecDeque;

const MANUAL: &str = include_str!("../../../../docs/runbooks.md");

/// Each runbook's heading, and the rest of its text.
pub fn runbooks() -> impl Iterator<Item = (&'static str, &'static str)> {
    MANUAL.split("\n## ").skip(1).map(|section| section.split_once('\n').unwrap())
}

/// The blocks of one runbook. A test must take them all, in order.
pub struct Runbook(VecDeque<&'static str>);

impl Runbook {
    pub fn named(heading: &str) -> Self {
        let (_, text) = runbooks().find(|(name, _)| *name == heading).expect("the manual has no such runbook");
        Self(text.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0).collect())
    }

    pub fn next_block(&mut self) -> &'static str {
        self.0.pop_front().expect("the runbook has no more blocks")
    }
}

impl Drop for Runbook {
    fn drop(&mut self) {
        assert!(self.0.is_empty() || std::thread::panicking(), "never run: {:?}", self.0);
    }
}
