use std::{
    f64::consts::TAU,
    io::{self, Cursor, Seek, Write},
};

use hound::{WavReader, WavSpec, WavWriter};
use serde_json::{Value, json};

use super::{builtin::Builtin, resample::SPEC, *};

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
    let mut source = tempfile::tempfile().unwrap();
    let mut out = tempfile::tempfile().unwrap();
    source.write_all(bytes).unwrap();
    let prepared = prepare(&Builtin, source, &mut out, cancelled)?;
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
fn a_file_that_is_nearly_whole_is_used_with_a_warning() {
    let whole = wav(16_000, 1, tone(200.0, 16_000, 160_000));
    assert!(prepared(&whole).0.warnings.is_empty());

    let (nearly, _) = prepared(&whole[..whole.len() - 16_000]);
    assert!((nearly.duration_seconds - 9.5).abs() < 0.05, "{}", nearly.duration_seconds);
    assert_eq!(nearly.warnings, ["The file holds 9.5 s of the 10.0 s that it states. What is there was used."]);
}

#[test]
fn silence_and_channels_that_cancel_each_have_their_warning() {
    let warnings = |right: fn(i16) -> i16| {
        prepared(&wav(16_000, 2, tone(200.0, 16_000, 8000).flat_map(|left| [left, right(left)]))).0.warnings
    };
    assert!(warnings(|left| left).is_empty());
    assert!(warnings(|_| 0).is_empty());
    assert!(matches!(&warnings(|left| -left)[..], [only] if only.contains("cancel")));
    assert!(matches!(&prepared(&mp3(32, 25)).0.warnings[..], [only] if only.contains("silent")));
}

#[test]
fn the_built_in_decoder_refuses_what_it_might_get_wrong_and_names_ffmpeg() {
    let mut stereo = mp3(32, 1);
    stereo[3] = 0;
    let mut unsized_wav = wav(16_000, 1, tone(200.0, 16_000, 8000));
    unsized_wav[4..8].fill(0);
    unsized_wav[40..44].fill(0);
    let holed = [mp3(32, 25), vec![0; 96], mp3(32, 25)].concat();
    for file in [[mp3(32, 25), stereo, mp3(32, 25)].concat(), holed, unsized_wav, b"RF64".to_vec()] {
        let message = failure(&file).message;
        assert!(message.contains("ffmpeg"), "{message}");
    }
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
