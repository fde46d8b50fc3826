//! The formats that count as recordings. One table serves the scan and ffmpeg, so that they cannot disagree.

/// ffmpeg's name for each container, and the suffixes that its files go by.
///
/// None of these makes ffmpeg open another file or an address. Playlists and the like (`hls`, `dash`, `concat`) do, and
/// must never be added.
const FORMATS: &[(&str, &[&str])] = &[
    ("aac", &["aac", "adts"]),
    ("ac3", &["ac3"]),
    ("aiff", &["aif", "aifc", "aiff"]),
    ("amr", &["amr", "awb"]),
    ("ape", &["ape"]),
    ("asf", &["asf", "wma", "wmv"]),
    ("au", &["au", "snd"]),
    ("avi", &["avi"]),
    ("caf", &["caf"]),
    ("dts", &["dts"]),
    ("eac3", &["eac3", "ec3"]),
    ("flac", &["flac"]),
    ("flv", &["flv"]),
    ("matroska", &["mka", "mkv", "weba", "webm"]),
    ("mov", &["3g2", "3ga", "3gp", "3gpp", "alac", "f4a", "f4v", "m4a", "m4b", "m4r", "m4v", "mov", "mp4", "qt"]),
    ("mp3", &["m2a", "mp1", "mp2", "mp3", "mpa", "mpga"]),
    ("mpc", &["mpc"]),
    ("mpc8", &["mpc"]),
    ("mpeg", &["mpeg", "mpg", "vob"]),
    ("mpegts", &["m2t", "m2ts", "mts", "ts"]),
    ("ogg", &["oga", "ogg", "ogv", "opus", "spx"]),
    ("rm", &["ra", "rm", "rmvb"]),
    ("tta", &["tta"]),
    ("w64", &["w64"]),
    ("wav", &["bwf", "rf64", "wav", "wave"]),
    ("wv", &["wv"]),
];

/// The containers as ffmpeg's `-format_whitelist` takes them.
pub fn allow_list() -> String {
    Vec::from_iter(FORMATS.iter().map(|(container, _)| *container)).join(",")
}

/// Takes a suffix without its dot, in any letter case.
pub fn is_media_suffix(suffix: &str) -> bool {
    FORMATS.iter().flat_map(|(_, suffixes)| *suffixes).any(|known| known.eq_ignore_ascii_case(suffix))
}
