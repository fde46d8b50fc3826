//! Progress on standard error. It is drawn only on a terminal, and cleared when dropped.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Counts up to `total` if that is known. `set_length` can give it later.
pub fn bar(doing: &'static str, total: Option<u64>) -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {prefix} {wide_bar} {human_pos}/{human_len} {msg}");
    let bar = total.map_or_else(ProgressBar::no_length, ProgressBar::new);
    let bar = bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    let bar = bar.with_prefix(doing).with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(120));
    bar
}
