//! Results as JSON, CSV, WebVTT and SRT. In each, a worker's text can never be taken for structure or markup.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};
use serde_json::Value;

const CSV_HEADER: [&str; 7] = ["chapter", "verse", "path", "start", "end", "text", "data"];
/// Invisible, and it joins no letters. SRT has no escapes, so this is what keeps a tag from being one.
const WORD_JOINER: char = '\u{2060}';

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Json,
    Csv,
    #[value(alias = "webvtt")]
    Vtt,
    Srt,
}

impl Format {
    pub fn suffix(self) -> &'static str {
        match self {
            Self::Json => "json",
            Self::Csv => "csv",
            Self::Vtt => "vtt",
            Self::Srt => "srt",
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Recording {
    pub id: String,
    path: Option<String>,
    pub chapter: Option<u16>,
    pub verse: Option<u16>,
    pub run: Option<Run>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    id: String,
    duration_seconds: Option<f64>,
    /// An imported run may be completed and have none.
    result: Option<RunResult>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct RunResult {
    worker_name: String,
    worker_version: String,
    segments: Vec<Segment>,
}

#[derive(Serialize, Deserialize)]
struct Segment {
    start: f64,
    end: f64,
    text: Option<String>,
    data: Option<Value>,
}

/// Writes recordings one after another, as one document.
pub struct Exporter<W> {
    format: Format,
    out: W,
    has_begun: bool,
    cue_count: usize,
    /// The length of the recordings so far.
    offset: f64,
}

impl<W: Write> Exporter<W> {
    pub fn new(format: Format, out: W) -> Self {
        Self { format, out, has_begun: false, cue_count: 0, offset: 0.0 }
    }

    /// Leaves room for a recording that has no result, so that the later ones keep their times.
    pub fn skip(&mut self, seconds: Option<f64>) {
        self.offset += seconds.unwrap_or_default();
    }

    pub fn add(&mut self, recording: &Recording) -> io::Result<()> {
        let is_first = self.begin()?;
        let result = recording.run.as_ref().and_then(|run| run.result.as_ref());
        let mut segments = Vec::from_iter(result.iter().flat_map(|result| &result.segments));
        segments.sort_by(|one, other| one.start.total_cmp(&other.start));
        match self.format {
            Format::Json => {
                self.out.write_all(if is_first { b"\n" } else { b",\n" })?;
                serde_json::to_writer(&mut self.out, recording)?;
            }
            Format::Csv => self.write_rows(segments.into_iter().map(|segment| row(recording, segment)))?,
            Format::Vtt | Format::Srt => segments.into_iter().try_for_each(|segment| self.write_cue(segment))?,
        }
        self.skip(recording.run.as_ref().and_then(|run| run.duration_seconds));
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.begin()?;
        if self.format == Format::Json {
            self.out.write_all(b"\n]\n")?;
        }
        self.out.flush()
    }

    /// Returns whether the document began only now.
    fn begin(&mut self) -> io::Result<bool> {
        if std::mem::replace(&mut self.has_begun, true) {
            return Ok(false);
        }
        match self.format {
            Format::Json => self.out.write_all(b"[")?,
            Format::Csv => self.write_rows([CSV_HEADER.map(String::from)])?,
            Format::Vtt => self.out.write_all(b"WEBVTT\n\n")?,
            Format::Srt => {}
        }
        Ok(true)
    }

    fn write_rows(&mut self, rows: impl IntoIterator<Item = [String; 7]>) -> io::Result<()> {
        let mut table = csv::Writer::from_writer(Vec::new());
        rows.into_iter().try_for_each(|row| table.write_record(row))?;
        self.out.write_all(&table.into_inner().map_err(|cause| cause.into_error())?)
    }

    fn write_cue(&mut self, segment: &Segment) -> io::Result<()> {
        self.cue_count += 1;
        let is_srt = self.format == Format::Srt;
        let time = |seconds: f64| clock_time(self.offset + seconds, if is_srt { ',' } else { '.' });
        writeln!(self.out, "{}\n{} --> {}", self.cue_count, time(segment.start), time(segment.end))?;
        // A blank line would end the cue.
        let lines =
            segment.text.iter().flat_map(|text| text.split(['\n', '\r'])).filter(|line| !line.trim().is_empty());
        for line in lines.map(|line| line.replace(char::is_control, " ")) {
            writeln!(self.out, "{}", if is_srt { srt_text(&line) } else { vtt_text(&line) })?;
        }
        writeln!(self.out)
    }
}

fn row(recording: &Recording, segment: &Segment) -> [String; 7] {
    let number = |number: Option<u16>| number.map(|number| number.to_string()).unwrap_or_default();
    [
        number(recording.chapter),
        number(recording.verse),
        cell(recording.path.as_deref()),
        segment.start.to_string(),
        segment.end.to_string(),
        cell(segment.text.as_deref()),
        segment.data.as_ref().map(Value::to_string).unwrap_or_default(),
    ]
}

/// A spreadsheet would run a cell that begins like a formula.
fn cell(text: Option<&str>) -> String {
    let text = text.unwrap_or_default();
    if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { format!("'{text}") } else { text.into() }
}

fn clock_time(seconds: f64, decimal_mark: char) -> String {
    let millis = (seconds * 1000.0).round() as u64;
    format!(
        "{:02}:{:02}:{:02}{decimal_mark}{:03}",
        millis / 3_600_000,
        millis / 60_000 % 60,
        millis / 1000 % 60,
        millis % 1000
    )
}

fn vtt_text(line: &str) -> String {
    line.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn srt_text(line: &str) -> String {
    let line = line.replace("-->", &format!("--{WORD_JOINER}>"));
    ['<', '{', '\\'].into_iter().fold(line, |line, mark| line.replace(mark, &format!("{mark}{WORD_JOINER}")))
}
