//! Each decoder, on every file that it accepts, is within 50 ms of ffmpeg in length and 2 ms in offset.

use inspector::internals::audio::DecoderChoice::{self, Builtin, Ffmpeg};

use super::studio::{Difference, Studio};

const BOTH: [DecoderChoice; 2] = [Ffmpeg, Builtin];
const PICTURE: &str = "-f lavfi -i color=s=64x64:d=0.04 -map 0 -map 1 -c:v png -disposition:v attached_pic";
/// Longer than ffmpeg reads to tell a file's format, and full of bytes that look like the start of an MP3 frame.
const LARGE_PICTURE: &str =
    "-f lavfi -i color=gray:s=800x800:d=0.04,format=rgb24,noise=alls=100 -map 0 -map 1 -c:v png";
const LONGER_VIDEO: &str = "-f lavfi -i color=s=64x64:d=6 -c:v mpeg4";

/// The name of each file, and the arguments that make it.
const READ_BY_BOTH: &[(&str, &str)] = &[
    ("constant.mp3", ""),
    ("variable.mp3", "-q:a 4"),
    ("no_lame_header.mp3", "-q:a 4 -write_xing 0"),
    ("narrow.mp3", "-ar 8000 -ac 1"),
    ("half_rate.mp3", "-ar 22050"),
    ("cover.mp3", PICTURE),
    ("large_cover.mp3", LARGE_PICTURE),
    ("layer_two.mp2", ""),
    ("deep.wav", "-c:a pcm_s24le -ar 96000"),
    ("float.wav", "-c:a pcm_f32le"),
    ("telephone.wav", "-c:a pcm_mulaw -ar 8000 -ac 1"),
    ("adpcm.wav", "-c:a adpcm_ms"),
    ("surround.wav", "-ac 6"),
    ("plain.aiff", ""),
    ("plain.caf", ""),
    ("plain.flac", ""),
    ("cover.flac", PICTURE),
    ("vorbis.ogg", "-c:a libvorbis"),
    ("flac.oga", "-c:a flac"),
    ("plain.m4a", ""),
    ("index_first.m4a", "-movflags faststart -ar 48000"),
    ("book.m4b", "-f ipod"),
    ("lossless.m4a", "-c:a alac"),
    ("video.mp4", LONGER_VIDEO),
    ("raw.aac", ""),
    ("flac.mka", "-c:a flac"),
];

/// The built-in decoder may refuse these.
const READ_BY_FFMPEG: &[(&str, &str)] = &[
    ("plain.opus", "-c:a libopus"),
    ("opus.webm", "-c:a libopus"),
    ("vorbis.webm", "-c:a libvorbis"),
    ("aac.mka", "-c:a aac"),
    ("mp3.mka", "-c:a libmp3lame"),
    ("video.mkv", "-f lavfi -i color=s=64x64:d=6 -c:v mpeg4 -c:a libvorbis"),
    ("narrow.m4a", "-ar 16000"),
    ("surround.m4a", "-ac 6"),
    ("fragments.m4a", "-movflags empty_moov -frag_duration 1000000"),
    ("no_edit_list.m4a", "-use_editlist 0"),
    ("two_tracks.m4a", "-map 0 -map 0"),
    ("mp3.mp4", "-c:a libmp3lame"),
    ("pcm.mov", "-c:a pcm_s16le"),
    ("phone.3gp", "-c:a aac"),
    ("lossless.caf", "-c:a alac"),
    ("rf64.wav", "-rf64 always"),
    ("mp3.wav", "-c:a libmp3lame"),
    ("ima.wav", "-c:a adpcm_ima_wav"),
    ("plain.wma", ""),
    ("plain.ac3", ""),
    ("plain.eac3", ""),
    ("plain.dts", "-strict experimental"),
    ("plain.au", ""),
    ("plain.avi", ""),
    ("plain.flv", ""),
    ("plain.mpg", ""),
    ("plain.ts", ""),
    ("plain.spx", ""),
    ("plain.rm", ""),
    ("plain.tta", ""),
    ("plain.w64", ""),
    ("plain.wv", ""),
];

#[derive(Default)]
struct Findings {
    faults: Vec<String>,
    warnings: Vec<String>,
}

impl Findings {
    /// Adds how the decoders treat this file. One that need not read it may refuse, naming the remedy.
    fn add(&mut self, studio: &Studio, name: &str, must_read: &[DecoderChoice]) {
        let reference = studio.reference(name);
        for choice in BOTH {
            match studio.decode(choice, name) {
                Ok(decoded) => {
                    let difference = Difference::between(&decoded.samples, &reference);
                    let measured = format!("{name} by {choice:?}: {difference:?}");
                    println!("{measured}");
                    self.faults.extend(Some(measured).filter(|_| !difference.is_tolerable()));
                    self.warnings.extend(decoded.warnings.iter().map(|text| format!("{name} by {choice:?}: {text}")));
                }
                Err(refusal) if !must_read.contains(&choice) && refusal.message.contains("install ffmpeg") => {}
                Err(refusal) => self.faults.push(format!("{name} by {choice:?} is refused: {}", refusal.message)),
            }
        }
    }
}

fn faults(studio: &Studio, name: &str, must_read: &[DecoderChoice]) -> Vec<String> {
    let mut found = Findings::default();
    found.add(studio, name, must_read);
    found.faults
}

fn assert_whole_files_are_read(files: &[(&str, &str)], must_read: &[DecoderChoice]) {
    let studio = Studio::new();
    let mut found = Findings::default();
    for (name, arguments) in files {
        studio.encode(name, arguments);
        found.add(&studio, name, must_read);
    }
    assert_eq!([found.faults, found.warnings].concat(), [""; 0]);
}

#[test]
#[ignore = "needs ffmpeg"]
fn both_decoders_read_the_common_formats() {
    assert_whole_files_are_read(READ_BY_BOTH, &BOTH);
}

#[test]
#[ignore = "needs ffmpeg"]
fn ffmpeg_reads_the_rest_and_the_built_in_decoder_is_right_or_refuses() {
    assert_whole_files_are_read(READ_BY_FFMPEG, &[Ffmpeg]);
}

#[test]
#[ignore = "needs ffmpeg"]
fn joined_and_damaged_files_are_read_as_ffmpeg_reads_them_or_refused() {
    let studio = Studio::new();
    let mut files = Vec::new();
    for (name, first, second) in [
        ("joined.mp3", "", ""),
        ("joined_with_covers.mp3", LARGE_PICTURE, LARGE_PICTURE),
        ("joined_bare.mp3", "-write_xing 0 -id3v2_version 0", "-write_xing 0 -id3v2_version 0"),
        ("joined_rates.mp3", "-write_xing 0", "-write_xing 0 -ar 22050 -ac 1"),
        ("joined_rates.aac", "", "-ar 32000"),
        ("joined_rates.flac", "", "-ar 22050"),
        ("joined_channels.flac", "", "-ac 1"),
        ("joined.ogg", "-c:a libvorbis", "-c:a libvorbis"),
    ] {
        let parts = [first, second].map(|arguments| {
            studio.encode(name, arguments);
            studio.read(name)
        });
        files.push((name, parts.concat()));
    }
    for (name, arguments) in [
        ("holed.mp3", ""),
        ("holed_bare.mp3", "-write_xing 0"),
        ("holed.aac", ""),
        ("holed.flac", ""),
        // A whole page is lost, and one of the usual length is over a tenth of this recording.
        ("holed.ogg", "-page_duration 100000"),
        ("holed.m4a", ""),
    ] {
        studio.encode(name, arguments);
        let mut bytes = studio.read(name);
        let middle = bytes.len() / 2;
        bytes[middle..middle + 900].fill(0);
        files.push((name, bytes));
    }

    let mut found = Vec::new();
    for (name, bytes) in files {
        studio.write(name, bytes);
        found.extend(faults(&studio, name, &[]));
    }
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
#[ignore = "needs ffmpeg"]
fn a_wav_whose_sizes_were_never_written_is_read_by_ffmpeg() {
    let studio = Studio::new();
    let mut wav = studio.read("noise.wav");
    let size_at = wav.windows(4).position(|mark| mark == b"data").unwrap() + 4;
    wav[4..8].fill(0);
    wav[size_at..size_at + 4].fill(0);
    studio.write("unsized.wav", wav);
    assert_eq!(faults(&studio, "unsized.wav", &[Ffmpeg]), [""; 0]);
}

#[test]
#[ignore = "needs ffmpeg"]
fn the_delay_that_itunes_states_is_removed() {
    let studio = Studio::new();
    studio.encode("apple.m4a", "-use_editlist 0");
    let mut file = studio.read("apple.m4a");
    let boxed = |kind: &[u8], body: &[u8]| [&(body.len() as u32 + 8).to_be_bytes(), kind, body].concat();
    let tag = [
        boxed(b"mean", b"\0\0\0\0com.apple.iTunes"),
        boxed(b"name", b"\0\0\0\0iTunSMPB"),
        boxed(b"data", b"\0\0\0\x01\0\0\0\0 00000000 00000840 00000000 000000000002B110"),
    ];
    let tag = boxed(b"----", &tag.concat());
    // ffmpeg ends the file with these boxes, one inside the other, so each grows by what is appended.
    for kind in [b"moov", b"udta", b"meta", b"ilst"] {
        let size_at = file.windows(4).rposition(|mark| mark == kind).unwrap() - 4;
        let size = (file.len() - size_at + tag.len()) as u32;
        file[size_at..size_at + 4].copy_from_slice(&size.to_be_bytes());
    }
    studio.write("tagged.m4a", [file, tag].concat());

    let by_the_tag = Difference::between(&studio.reference("tagged.m4a"), &studio.reference("apple.m4a"));
    assert!(!by_the_tag.is_tolerable(), "ffmpeg does not read the tag");
    assert_eq!(faults(&studio, "tagged.m4a", &BOTH), [""; 0]);
}

#[test]
#[ignore = "needs ffmpeg"]
fn a_file_that_lacks_its_end_has_a_warning_and_one_that_lacks_half_is_never_passed_as_whole() {
    let studio = Studio::new();
    let mut found = Vec::new();
    for (name, arguments) in [
        ("cut.mp3", ""),
        ("cut_narrow.mp3", "-af aloop=2:176400 -ar 8000 -ac 1"),
        ("cut.wav", ""),
        ("cut_adpcm.wav", "-c:a adpcm_ms -ar 8000 -ac 1"),
        ("cut.aiff", ""),
        ("cut.flac", ""),
        ("cut.m4a", "-movflags faststart"),
        ("cut.mka", "-c:a flac"),
    ] {
        studio.encode(name, arguments);
        let whole = studio.read(name);
        let warns = |choice| studio.decode(choice, name).map(|decoded| !decoded.warnings.is_empty());

        studio.write(name, &whole[..whole.len() * 93 / 100]);
        found.extend(faults(&studio, name, &[Ffmpeg]));
        let silent = BOTH.into_iter().filter(|choice| matches!(warns(*choice), Ok(false)));
        found.extend(silent.map(|choice| format!("{name} by {choice:?} lacks its end without a warning")));

        studio.write(name, &whole[..whole.len() / 2]);
        let silent = BOTH.into_iter().filter(|choice| matches!(warns(*choice), Ok(false)));
        found.extend(silent.map(|choice| format!("{name} by {choice:?} lacks half without a warning")));
    }
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
#[ignore = "needs ffmpeg"]
fn both_decoders_warn_of_silence_and_of_channels_that_cancel() {
    let studio = Studio::new();
    studio.encode("opposed.mp3", "-af pan=stereo|c0=c0|c1=-1*c0");
    studio.encode("silent.flac", "-af volume=0");
    for choice in BOTH {
        for (name, words) in [("opposed.mp3", "channels cancel"), ("silent.flac", "silent from start to end")] {
            let warnings = studio.decode(choice, name).unwrap().warnings;
            assert!(matches!(&warnings[..], [only] if only.contains(words)), "{name} by {choice:?}: {warnings:?}");
        }
    }
}

#[test]
#[ignore = "needs ffmpeg"]
fn both_decoders_give_the_same_code_for_what_is_no_recording() {
    let studio = Studio::new();
    studio.write("page.mp3", "<html>Not found</html>");
    studio.encode("no_samples.wav", "-t 0");
    studio.encode("only_video.mp4", &format!("{LONGER_VIDEO} -an"));
    for choice in BOTH {
        let code = |name| studio.decode(choice, name).unwrap_err().code();
        let codes = ["page.mp3", "no_samples.wav", "only_video.mp4"].map(code);
        assert_eq!(codes, ["unsupported_format", "empty_audio", "empty_audio"], "{choice:?}");
    }
}
