//! Decodes a container's audio track, and checks that nothing in it was skipped or invented.

use symphonia::core::{
    codecs::audio::{
        AudioCodecParameters, AudioDecoder,
        well_known::{CODEC_ID_AAC, CODEC_ID_ADPCM_IMA_WAV, CODEC_ID_ADPCM_MS},
    },
    errors::Error,
    formats::{FormatId, Track, TrackType, well_known::*},
    packet::Packet,
    units::Duration,
};

use super::{
    container::{self, Container},
    mp4,
    mpeg::FrameChain,
};
use crate::media::audio::{PrepareError, Result, decoder::Sink, wholeness::Wholeness};

/// HE-AAC may be labelled as plain AAC of half its rate. Decoded as that, it is dull and about 20 ms early.
const HIGHEST_HE_AAC_LABEL: u32 = 24_000;
/// How far the audio may be from a length that is stated exactly.
const TOLERANCE_SECONDS: f64 = 0.05;

pub struct Stream {
    track: Track,
    format: FormatId,
    decoder: Box<dyn AudioDecoder>,
    /// The length that the header states, where that is an exact count.
    counted_seconds: Option<f64>,
    lead_in_seconds: f64,
    /// Where an MP4 file's edit list stops the track.
    end_seconds: Option<f64>,
    decoded_seconds: f64,
    longest_packet_seconds: f64,
    packet_bytes: u64,
    largest_packet: u64,
    /// Where the last packet ended, in the track's ticks.
    next_tick: Option<i64>,
    mpeg_frames: Option<FrameChain>,
    /// Only the last packet may be bad, since nothing comes after it to be mistimed.
    has_bad_packet: bool,
    channels: Vec<Vec<f32>>,
}

impl Stream {
    pub fn of(container: &Container) -> Result<Self> {
        let reader = &container.reader;
        let format = reader.format_info().format;
        let track = reader.first_track(TrackType::Audio);
        let in_mp4 = container.mp4_tracks.iter().find(|found| track.is_none_or(|track| track.id == found.id));
        let Some((track, parameters)) = track.and_then(|track| Some((track, audio_parameters(track)?))) else {
            let is_unknown = in_mp4.is_some() || reader.tracks().iter().any(|track| track.codec_params.is_none());
            let is_only_video = container.mp4_tracks.is_empty() && format == FORMAT_ID_ISOMP4;
            return Err(if is_unknown && !is_only_video { lacking_codec(None, in_mp4) } else { PrepareError::empty() });
        };
        let decoder = symphonia::default::get_codecs().make_audio_decoder(parameters, &Default::default());
        let decoder = decoder.map_err(|cause| match cause {
            Error::Unsupported(_) => lacking_codec(container::codec_name(parameters.codec), in_mp4),
            cause => PrepareError::damaged(cause),
        })?;

        let rate = decoder.codec_params().sample_rate.or(parameters.sample_rate);
        if parameters.codec == CODEC_ID_AAC && rate.is_none_or(|rate| rate <= HIGHEST_HE_AAC_LABEL) {
            return Err(PrepareError::unsupported("AAC at 24 kHz or less, possibly HE-AAC"));
        }
        if reader.tracks().iter().filter_map(audio_parameters).count().max(container.mp4_tracks.len()) > 1 {
            return Err(PrepareError::unsupported("several audio tracks"));
        }
        if in_mp4.is_some_and(|found| found.is_spliced) || (format == FORMAT_ID_CAF && track.delay.is_some()) {
            return Err(PrepareError::unsupported("audio with parts that a player is to skip"));
        }

        let is_counted = matches!(format, FORMAT_ID_WAVE | FORMAT_ID_AIFF | FORMAT_ID_FLAC | FORMAT_ID_OGG)
            || (is_mpeg(format) && track.delay.is_some());
        let stated_seconds = track.num_frames.zip(rate).map(|(frames, rate)| frames as f64 / f64::from(rate));
        let mpeg_file = is_mpeg(format).then(|| container.file.try_clone());
        let mpeg_file = mpeg_file.transpose().map_err(PrepareError::unreadable)?;
        Ok(Self {
            track: track.clone(),
            format,
            decoder,
            counted_seconds: stated_seconds.filter(|_| is_counted),
            lead_in_seconds: in_mp4.map_or(0.0, |found| found.lead_in_seconds),
            end_seconds: in_mp4.and_then(|found| Some(found.lead_in_seconds + found.played_seconds?)),
            decoded_seconds: 0.0,
            longest_packet_seconds: 0.0,
            packet_bytes: 0,
            largest_packet: 0,
            next_tick: None,
            mpeg_frames: mpeg_file.map(|file| FrameChain::new(file, container.start)),
            has_bad_packet: false,
            channels: Vec::new(),
        })
    }

    pub fn decode(&mut self, mut packet: Packet, sink: &mut Sink) -> Result<()> {
        if packet.track_id != self.track.id || self.end_seconds.is_some_and(|end| self.decoded_seconds >= end) {
            return Ok(());
        }
        self.check_order(&packet)?;
        if let Some(frames) = &mut self.mpeg_frames
            && !frames.continues_with(&packet.data).map_err(PrepareError::unreadable)?
        {
            self.has_bad_packet = true;
            return Ok(());
        }
        self.packet_bytes += packet.data.len() as u64;
        self.largest_packet = self.largest_packet.max(packet.data.len() as u64);
        if is_mpeg(self.format) && !self.is_padding(&packet) {
            packet.trim_end = Duration::ZERO;
        }
        let audio = match self.decoder.decode(&packet) {
            Ok(audio) => audio,
            Err(Error::Unsupported(feature)) => {
                return Err(PrepareError::unsupported(format_args!("a rare variant ({feature})")));
            }
            Err(_) => {
                self.has_bad_packet = true;
                return Ok(());
            }
        };
        let rate = audio.spec().rate();
        let lead_in = ((self.lead_in_seconds - self.decoded_seconds) * f64::from(rate)).round() as usize;
        let seconds = audio.frames() as f64 / f64::from(rate);
        self.decoded_seconds += seconds;
        self.longest_packet_seconds = self.longest_packet_seconds.max(seconds);
        audio.copy_to_vecs_planar(&mut self.channels);
        for channel in &mut self.channels {
            channel.drain(..lead_in.min(channel.len()));
        }
        sink(rate, &self.channels)
    }

    fn check_order(&mut self, packet: &Packet) -> Result<()> {
        let tick = packet.pts.get();
        let expected = self.next_tick.replace(tick.saturating_add_unsigned(packet.block_dur().get()));
        let skips_frames = self.format == FORMAT_ID_FLAC && expected.is_some_and(|expected| expected != tick);
        if self.has_bad_packet || skips_frames {
            return Err(self.broken_here());
        }
        // Matroska states an encoder's delay by starting before zero, and the reader does not trim it.
        if self.format == FORMAT_ID_MKV && tick < 0 {
            return Err(PrepareError::unsupported("audio with parts that a player is to skip"));
        }
        Ok(())
    }

    /// The reader would trim all that lies past the length that it expects. But that length is a guess for a file
    /// without a LAME header, and covers only the first part of joined files.
    fn is_padding(&self, packet: &Packet) -> bool {
        let end = self.track.num_frames.zip(self.track.padding).map(|(frames, padding)| frames + u64::from(padding));
        end.is_some_and(|end| packet.pts.get() < end as i64)
    }

    fn broken_here(&self) -> PrepareError {
        PrepareError::damaged(format_args!("it breaks off or changes format after {:.1} s", self.decoded_seconds))
    }

    /// `ran_out` is whether the file ended while the reader expected more.
    pub fn finish(&self, container: &Container, ran_out: bool) -> Result<Wholeness> {
        let surplus = self.counted_seconds.map_or(0.0, |counted| self.decoded_seconds - counted);
        if surplus > TOLERANCE_SECONDS {
            return Err(PrepareError::unsupported("more audio than it states, as joined recordings do"));
        }
        // An Ogg file's length is read from its last page, so what is lacking was lost on the way there.
        if self.format == FORMAT_ID_OGG && -surplus > TOLERANCE_SECONDS {
            return Err(PrepareError::damaged("some of its pages do not decode"));
        }
        // In these formats ffmpeg decodes a last packet that is cut short. It is dropped here, and may be long.
        let is_adpcm = matches!(self.decoder.codec_params().codec, CODEC_ID_ADPCM_MS | CODEC_ID_ADPCM_IMA_WAV);
        let is_cut_adpcm = is_adpcm && -surplus > TOLERANCE_SECONDS;
        let is_cut_mpeg = self.mpeg_frames.as_ref().is_some_and(FrameChain::has_unread_frame);
        if is_cut_adpcm || (is_cut_mpeg && self.longest_packet_seconds > TOLERANCE_SECONDS) {
            return Err(self.broken_here());
        }
        // A file that is cut short leaves part of one frame unread.
        let unread = container.flac_frame_bytes.map_or(0, |bytes| bytes.saturating_sub(self.packet_bytes));
        if unread > 2 * self.largest_packet {
            return Err(self.broken_here());
        }

        let media = container.reader.media_info();
        let whole = media.time_base.zip(media.duration).and_then(|(base, duration)| base.calc_duration(duration));
        // These were written to a pipe or by a live recorder, so nothing marks their end.
        let may_end_anywhere = match self.format {
            FORMAT_ID_ADTS => true,
            FORMAT_ID_WAVE | FORMAT_ID_FLAC => self.track.num_frames.is_none(),
            FORMAT_ID_MKV => whole.is_none(),
            _ => false,
        };
        let is_cut = ran_out && !may_end_anywhere;
        // A whole file's length may be that of its video, so it says something of the audio only when the file is cut.
        let whole_seconds = whole.filter(|_| is_cut).map(|time| time.as_secs_f64());
        Ok(Wholeness {
            stated_seconds: self.counted_seconds.or(whole_seconds),
            ends_abruptly: is_cut || self.has_bad_packet || unread > 0,
            bad_packets: 0,
        })
    }
}

fn audio_parameters(track: &Track) -> Option<&AudioCodecParameters> {
    track.codec_params.as_ref()?.audio()
}

fn is_mpeg(format: FormatId) -> bool {
    matches!(format, FORMAT_ID_MP1 | FORMAT_ID_MP2 | FORMAT_ID_MP3)
}

fn lacking_codec(name: Option<&str>, in_mp4: Option<&mp4::Track>) -> PrepareError {
    match (name, in_mp4.map(|found| found.codec_tag.as_str())) {
        (Some(name), _) => PrepareError::unsupported(format_args!("{name} audio")),
        (None, Some("samr" | "sawb")) => PrepareError::unsupported("AMR audio"),
        (None, Some(tag)) => PrepareError::unsupported(format_args!("audio of the codec `{tag}`")),
        (None, None) => PrepareError::unsupported("audio of an unknown codec"),
    }
}
