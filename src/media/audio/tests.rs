use std::{
    f64::consts::TAU,
    io::{Cursor, Seek, Write},
};

use hound::{WavReader, WavSpec, WavWriter};
use serde_json::{Value, json};

use super::{resample::SPEC, *};

fn wav(sample_rate: u32, channels: u16, samples: impl IntoIterator<Item = i16>) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    let mut writer = WavWriter::new(&mut bytes, WavSpec { sample_rate, channels, ..SPEC }).unwrap();
    samples.into_iter().for_each(|sample| writer.write_sample(sample).unwrap());
    writer.finalize().unwrap();
    bytes.into_inner()
}

fn tone(hertz: f64, rate: u32, frames: u32) -> impl Iterator<Item = i16> {
    (0..frames).map(move |frame| ((TAU * hertz * f64::from(frame) / f64::from(rate)).sin() * 16000.0) as i16)
}

/// Frames of 48 kHz mono silence, 24 ms each, at 32 or 320 kbit/s.
fn mp3(kilobits: usize, frames: usize) -> Vec<u8> {
    let mut frame = vec![0xff, 0xfb, if kilobits == 32 { 0x14 } else { 0xe4 }, 0xc0];
    frame.resize(kilobits * 3, 0);
    frame.repeat(frames)
}

fn prepare_with(bytes: &[u8], cancelled: &dyn Fn() -> bool) -> Result<(Prepared, Vec<i16>)> {
    let (mut source, mut out) = (tempfile::tempfile().unwrap(), tempfile::tempfile().unwrap());
    source.write_all(bytes).unwrap();
    let prepared = prepare(source, &mut out, cancelled)?;
    out.rewind().unwrap();
    let reader = WavReader::new(io::BufReader::new(out)).unwrap();
    assert_eq!(reader.spec(), SPEC);
    Ok((prepared, reader.into_samples().map(|sample| sample.unwrap()).collect()))
}

fn prepared(bytes: &[u8]) -> (Prepared, Vec<i16>) {
    prepare_with(bytes, &|| false).unwrap()
}

fn failure(bytes: &[u8]) -> PrepareError {
    prepare_with(bytes, &|| false).unwrap_err()
}

#[test]
fn a_tone_keeps_its_pitch_level_and_timing_at_any_rate() {
    for rate in [8_000, 22_050, 44_100, 48_000] {
        let (_, samples) = prepared(&wav(rate, 2, tone(200.0, rate, rate / 2).flat_map(|sample| [sample, 0])));
        assert_eq!(samples.len(), 8000, "{rate}");
        let errors = samples.iter().zip(tone(200.0, 16_000, 8000)).map(|(got, full)| (got - full / 2).abs());
        // One output frame early or late would be an error of 630.
        let worst = errors.skip(500).take(7000).max().unwrap();
        assert!(worst < 400, "{rate}: {worst}");
    }
}

#[test]
fn sound_too_high_for_the_new_rate_is_removed_rather_than_folded_down() {
    let (_, samples) = prepared(&wav(44_100, 1, tone(11_000.0, 44_100, 22_050)));
    assert!(samples[500..7500].iter().all(|sample| sample.abs() < 16));
}

#[test]
fn audio_already_in_shape_is_kept_sample_for_sample_and_outlined() {
    let mut samples = vec![0; 2001];
    (samples[1], samples[2], samples[2000]) = (i16::MIN, 1000, -16384);
    let (prepared, kept) = prepared(&wav(16_000, 1, samples.clone()));
    assert_eq!(kept, samples);

    let mut peaks = vec![0.0; 1001];
    (peaks[0], peaks[1], peaks[1000]) = (1.0, 0.031, 0.5);
    assert_eq!(
        serde_json::from_slice::<Value>(&prepared.peaks_json).unwrap(),
        json!({
            "version": 1, "duration": 0.1250625, "sampleRate": 16000, "frameCount": 2001, "samplesPerBucket": 2,
            "peaks": peaks,
        })
    );
}

#[test]
fn an_mp3_is_read_to_its_end_though_its_first_frames_suggest_less() {
    assert_eq!(prepared(&[mp3(320, 20), mp3(32, 30)].concat()).0.duration_seconds, 1.2);
}

#[test]
fn a_broken_tag_and_junk_around_an_mp3_change_nothing() {
    let tag = [b"ID3\x03\0\0\0\0\x01\0".as_slice(), &[0xff; 128]].concat();
    let file = [&tag, b"<!-- junk -->".as_slice(), &mp3(32, 25), b"TAG", &[b' '; 125]].concat();
    assert_eq!(prepared(&file).0.duration_seconds, 0.6);
}

#[test]
fn a_wav_written_to_a_pipe_ends_where_its_bytes_do() {
    let mut file = wav(16_000, 1, tone(200.0, 16_000, 8000));
    file[4..8].fill(0xff);
    file[40..44].fill(0xff);
    assert_eq!(prepared(&file).0.frames, 8000);
}

#[test]
fn each_kind_of_bad_file_has_its_code() {
    let whole = wav(16_000, 1, tone(200.0, 16_000, 16_000));
    assert_eq!(failure(b"").code(), "empty_audio");
    assert_eq!(failure(&wav(44_100, 2, [])).code(), "empty_audio");
    assert_eq!(failure(&whole[..30]).code(), "decode_failed");
    assert_eq!(failure(&whole[..whole.len() / 2]).code(), "decode_failed");
    assert_eq!(failure(b"<html>Not found</html>").code(), "unsupported_format");
    assert_eq!(failure(&wav(1, 1, [1, 2, 3])).code(), "unsupported_format");
    assert!(failure(b"#!AMR\n\x3c\x48").message.contains("AMR audio"));
}

#[test]
fn a_panic_while_decoding_fails_only_the_file() {
    let failed = prepare_with(&mp3(32, 5), &|| panic!("as a decoder might")).unwrap_err();
    assert_eq!(failed.code(), "decode_failed");
}

#[test]
fn preparation_stops_when_cancelled() {
    assert_eq!(prepare_with(&mp3(32, 5), &|| true).unwrap_err().failure, Failure::Cancelled);
}
