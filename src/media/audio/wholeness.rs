//! Decides whether a file that is cut short or damaged is still fit to use.

use super::{PrepareError, Result};

/// A stated length may include the encoder's padding, which is this long at the lowest sample rates.
const SLACK_SECONDS: f64 = 0.25;
/// A file that has lost more than this share of its audio is refused.
const MOST_LOST: f64 = 0.1;

/// What a decoder saw of a file's state.
#[derive(Debug, Default, PartialEq)]
pub struct Wholeness {
    /// The length that the file states, where that is more than an estimate.
    pub stated_seconds: Option<f64>,
    /// The file stops where its format does not let it.
    pub ends_abruptly: bool,
    /// Packets that did not decode and were left out. They may be a cover between joined files, so they are no measure
    /// of what is lost.
    pub bad_packets: u64,
}

impl Wholeness {
    /// The warnings for a file that gave `seconds` of audio, or its refusal.
    pub fn judge(&self, seconds: f64) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        if let Some(stated) = self.stated_seconds.filter(|stated| stated - seconds > SLACK_SECONDS) {
            let shortfall = format!("holds {seconds:.1} s of the {stated:.1} s that it states");
            if stated - seconds > stated * MOST_LOST {
                return Err(PrepareError::damaged(format_args!("it {shortfall}")));
            }
            warnings.push(format!("The file {shortfall}. What is there was used."));
        } else if self.ends_abruptly {
            warnings.push("The file was not closed properly, so its end may be missing.".to_owned());
        }
        if self.bad_packets > 0 {
            let count = self.bad_packets;
            warnings.push(format!("{count} of the file's packets did not decode, so later times may be early."));
        }
        Ok(warnings)
    }
}
