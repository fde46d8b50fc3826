//! Decodes a recording's audio track to mono, without the silence that its encoder added.

use std::{fs::File, io::ErrorKind};

use symphonia::core::{
    audio::GenericAudioBufferRef,
    codecs::audio::{AudioCodecParameters, AudioDecoder},
    errors::Error,
    formats::{Track, TrackType, well_known::*},
    packet::Packet,
    units::Duration,
};

use super::{
    PrepareError, Result,
    container::{self, Container},
};

/// After this many bad packets in a row, the stream may have changed its rate or channels, as joined MP3s do.
const BAD_RUN: u64 = 2;
/// A header may overstate the length by this much before the file counts as cut short.
const SLACK_SECONDS: f64 = 0.15;

/// Takes a sample rate and the next samples at that rate.
type Sink<'a> = dyn FnMut(u32, &[f32]) -> Result<()> + 'a;

pub fn to_mono(source: File, sink: &mut Sink) -> Result<()> {
    let mut container = container::open(source)?;
    let mut stream = Stream::first_of(&container)?;
    loop {
        match container.reader.next_packet() {
            Ok(Some(packet)) if packet.track_id == stream.track.id => stream.decode(packet, sink)?,
            Ok(Some(_)) => {}
            Ok(None) => return stream.check_whole(),
            // Another Ogg stream is chained on.
            Err(Error::ResetRequired) => stream = Stream::first_of(&container)?,
            Err(Error::IoError(cause)) if cause.kind() != ErrorKind::UnexpectedEof => {
                return Err(PrepareError::unreadable(cause));
            }
            Err(Error::IoError(_)) if stream.may_end_anywhere => return stream.check_whole(),
            Err(Error::IoError(_)) => return Err(PrepareError::damaged("it ends in the middle of the audio")),
            Err(cause) => return Err(PrepareError::damaged(cause)),
        }
    }
}

struct Stream {
    track: Track,
    parameters: AudioCodecParameters,
    decoder: Box<dyn AudioDecoder>,
    is_mpeg: bool,
    /// Written to a pipe or by a live recorder, so that nothing marks its end.
    may_end_anywhere: bool,
    /// The length that the header states, where that is more than an estimate.
    promised_seconds: Option<f64>,
    lead_in_seconds: f64,
    decoded_seconds: f64,
    good_packets: u64,
    bad_packets: u64,
    /// Bad packets since the last good one.
    gap: u64,
    planes: Vec<Vec<f32>>,
}

impl Stream {
    fn first_of(container: &Container) -> Result<Self> {
        let reader = &container.reader;
        let track = reader.default_track(TrackType::Audio).or_else(|| reader.first_track(TrackType::Audio));
        let in_mp4 = container.mp4_tracks.iter().find(|found| track.is_none_or(|track| track.id == found.id));
        let lacking = |name: Option<&str>| match (name, in_mp4) {
            (Some(name), _) => PrepareError::unsupported(format_args!("{name} audio")),
            (None, Some(found)) if matches!(&*found.codec_tag, "samr" | "sawb") => {
                PrepareError::unsupported("AMR audio")
            }
            (None, Some(found)) => PrepareError::unsupported(format_args!("audio of the codec `{}`", found.codec_tag)),
            (None, None) => PrepareError::unsupported("audio of an unknown codec"),
        };
        let Some((track, parameters)) = track.and_then(|track| Some((track, track.codec_params.as_ref()?.audio()?)))
        else {
            let is_unknown = in_mp4.is_some() || reader.tracks().iter().any(|track| track.codec_params.is_none());
            let has_video = container.mp4_tracks.is_empty() && reader.format_info().format == FORMAT_ID_ISOMP4;
            return Err(if is_unknown && !has_video { lacking(None) } else { PrepareError::empty() });
        };
        let decoder = decoder_for(parameters).map_err(|cause| match cause {
            Error::Unsupported(_) => lacking(container::codec_name(parameters.codec)),
            cause => PrepareError::damaged(cause),
        })?;

        let format = reader.format_info().format;
        let is_mpeg = matches!(format, FORMAT_ID_MP1 | FORMAT_ID_MP2 | FORMAT_ID_MP3);
        let is_counted =
            matches!(format, FORMAT_ID_WAVE | FORMAT_ID_AIFF | FORMAT_ID_FLAC) || track.delay.is_some() && is_mpeg;
        let stated = track.num_frames.zip(parameters.sample_rate).map(|(frames, rate)| frames as f64 / f64::from(rate));
        Ok(Self {
            track: track.clone(),
            parameters: parameters.clone(),
            decoder,
            is_mpeg,
            may_end_anywhere: match format {
                FORMAT_ID_ADTS => true,
                FORMAT_ID_WAVE | FORMAT_ID_FLAC => track.num_frames.is_none(),
                FORMAT_ID_MKV => reader.media_info().duration.is_none(),
                _ => false,
            },
            promised_seconds: stated.filter(|_| is_counted),
            lead_in_seconds: in_mp4.map_or(0.0, |found| found.lead_in_seconds),
            decoded_seconds: 0.0,
            good_packets: 0,
            bad_packets: 0,
            gap: 0,
            planes: Vec::new(),
        })
    }

    fn decode(&mut self, mut packet: Packet, sink: &mut Sink) -> Result<()> {
        if self.is_mpeg && !self.is_padding(&packet) {
            packet.trim_end = Duration::ZERO;
        }
        let audio = match self.decoder.decode(&packet) {
            Ok(audio) => audio,
            Err(Error::Unsupported(feature)) if self.good_packets == 0 => {
                return Err(PrepareError::unsupported(format_args!("a rare variant ({feature})")));
            }
            Err(_) => return self.skip_bad_packet(),
        };
        let rate = audio.spec().rate();
        let mono = mix_down(&audio, &mut self.planes);

        // Silence stands in for what was lost, so that later times stay true.
        let lost = std::mem::take(&mut self.gap);
        if lost > 0 {
            let silence = vec![0.0; mono.len()];
            (0..lost).try_for_each(|_| sink(rate, &silence))?;
        }
        let lead_in = ((self.lead_in_seconds - self.decoded_seconds) * f64::from(rate)).round() as usize;
        self.decoded_seconds += (mono.len() as u64 * (1 + lost)) as f64 / f64::from(rate);
        self.good_packets += 1;
        sink(rate, mono.get(lead_in..).unwrap_or_default())
    }

    /// The reader would trim all that lies past the length that it expects. But that length is a guess for a file
    /// without a LAME header, and covers only the first part of joined files.
    fn is_padding(&self, packet: &Packet) -> bool {
        let end = self.track.num_frames.zip(self.track.padding).map(|(frames, padding)| frames + u64::from(padding));
        end.is_some_and(|end| packet.pts.get() < end as i64)
    }

    fn skip_bad_packet(&mut self) -> Result<()> {
        self.bad_packets += 1;
        self.gap += 1;
        if self.is_mpeg && self.gap.is_multiple_of(BAD_RUN) {
            self.decoder = decoder_for(&self.parameters).map_err(PrepareError::damaged)?;
        }
        Ok(())
    }

    fn check_whole(&self) -> Result<()> {
        let Self { good_packets: good, bad_packets: bad, decoded_seconds: decoded, .. } = *self;
        if bad > good.min(2 * BAD_RUN + good / 10) {
            return Err(PrepareError::damaged(format_args!("{bad} of its {} packets do not decode", good + bad)));
        }
        match self.promised_seconds {
            Some(promised) if promised - decoded > SLACK_SECONDS => Err(PrepareError::damaged(format_args!(
                "it holds {decoded:.1} s of the {promised:.1} s that it states"
            ))),
            _ => Ok(()),
        }
    }
}

fn decoder_for(parameters: &AudioCodecParameters) -> symphonia::core::errors::Result<Box<dyn AudioDecoder>> {
    symphonia::default::get_codecs().make_audio_decoder(parameters, &Default::default())
}

/// The mean of the channels.
fn mix_down<'a>(audio: &GenericAudioBufferRef, planes: &'a mut Vec<Vec<f32>>) -> &'a [f32] {
    audio.copy_to_vecs_planar(planes);
    let share = 1.0 / planes.len() as f32;
    let Some((mono, others)) = planes.split_first_mut() else {
        return &[];
    };
    for other in others {
        mono.iter_mut().zip(other).for_each(|(sum, sample)| *sum += *sample);
    }
    // One sample that is not a number would spread through a whole block of the resampler.
    mono.iter_mut().for_each(|sum| *sum = if sum.is_finite() { *sum * share } else { 0.0 });
    mono
}
