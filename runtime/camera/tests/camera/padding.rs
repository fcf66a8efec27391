//! JPEGs with bytes between their parts, as Logitech's C270 and C910 send them.

use std::time::Duration;

use jpeg_encoder::{ColorType, Encoder, SamplingFactor};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use saccade_camera::{Camera, DecodeError, Decoder};
use saccade_contract::Intrinsics;
use saccade_support::jpeg::Unpadder;

use crate::{HEAD, framed, serve, texture};

const SIZE: [u16; 2] = [52, 37];

fn encode(sampling: SamplingFactor, interval: u16, has_own_tables: bool) -> Vec<u8> {
    let mut jpeg = Vec::new();
    let mut encoder = Encoder::new(&mut jpeg, 90);
    encoder.set_sampling_factor(sampling);
    encoder.set_restart_interval(interval);
    // These also give each component a scan of its own.
    encoder.set_optimized_huffman_tables(has_own_tables);
    encoder.encode(&texture((SIZE[0] * SIZE[1]).into()), SIZE[0], SIZE[1], ColorType::Rgb).unwrap();
    jpeg
}

fn jpegs() -> impl Strategy<Value = Vec<u8>> {
    let samplings = select(&[SamplingFactor::F_1_1, SamplingFactor::F_2_1, SamplingFactor::F_2_2][..]);
    let kinds = prop_oneof![(0..6_u16, Just(false)), Just((0, true))];
    (samplings, kinds).prop_map(|(sampling, (interval, own))| encode(sampling, interval, own))
}

/// Each from one marker to the next.
fn parts(jpeg: &[u8]) -> Vec<Vec<u8>> {
    let (mut starts, mut at) = (Vec::new(), 0);
    while at + 1 < jpeg.len() {
        let is_marker = jpeg[at] == 0xff && jpeg[at + 1] != 0;
        starts.extend(is_marker.then_some(at));
        let has_length = is_marker && !(0xd0..=0xd9).contains(&jpeg[at + 1]);
        at += if has_length { 2 + usize::from(u16::from_be_bytes([jpeg[at + 2], jpeg[at + 3]])) } else { 1 };
    }
    starts.push(jpeg.len());
    starts.windows(2).map(|span| jpeg[span[0]..span[1]].to_vec()).collect()
}

/// Any bytes that make no marker, and the fill bytes that the standard allows.
fn paddings() -> impl Strategy<Value = Vec<Vec<u8>>> {
    let padding = (vec(prop_oneof![Just(0), Just(0xff), any::<u8>()], 0..12), 0..3_usize).prop_map(|(bytes, fill)| {
        let stuffed = bytes.into_iter().flat_map(|byte| if byte == 0xff { vec![0xff, 0] } else { vec![byte] });
        stuffed.chain(vec![0xff; fill]).collect()
    });
    vec(padding, 1..9)
}

fn pad(parts: &mut [Vec<u8>], paddings: &[Vec<u8>]) {
    parts.iter_mut().zip(paddings.iter().cycle()).for_each(|(part, padding)| part.extend(padding));
}

fn decode(jpeg: &[u8]) -> Result<Vec<u8>, DecodeError> {
    Decoder::new(SIZE[0].into(), SIZE[1].into(), 1).decode(&framed(jpeg)).map(<[u8]>::to_vec)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn padding_before_any_marker_changes_nothing_and_is_not_kept(jpeg in jpegs(), paddings in paddings()) {
        let mut parts = parts(&jpeg);
        pad(&mut parts, &paddings);
        prop_assert_eq!(decode(&parts.concat()), Ok(decode(&jpeg).unwrap()));
        prop_assert_eq!(framed(&parts.concat()).to_jpeg(), Ok(jpeg));
    }

    #[test]
    fn missing_data_are_refused_behind_any_padding(
        jpeg in jpegs(), paddings in paddings(), which: Index, kept: Index, loss in 0..3,
    ) {
        let mut parts = parts(&jpeg);
        let with_data: Vec<_> = (0..parts.len()).filter(|&at| matches!(parts[at][1], 0xd0..=0xd7 | 0xda)).collect();
        let at = *which.get(&with_data);
        pad(&mut parts[..at], &paddings);
        match loss {
            // A whole restart interval.
            0 if parts[at][1] != 0xda => drop(parts.remove(at)),
            // The end of one, or of the frame.
            _ => {
                let length = 2 + kept.index(parts[at].len() - 4);
                parts[at].truncate(length);
                parts.drain(at + 1..if loss == 1 { at + 1 } else { parts.len() - 1 });
            }
        }
        prop_assert!(matches!(decode(&parts.concat()), Err(DecodeError::Corrupt(_))));
    }

    #[test]
    fn any_damage_is_refused_or_leaves_nothing_more_to_take_out(mut jpeg in jpegs(), edits in vec(any::<(Index, u8)>(), 1..5)) {
        // Mostly in the header.
        edits.into_iter().for_each(|(at, byte)| jpeg[at.index(900)] = byte);
        if let Ok(clean) = Unpadder::default().unpad(&jpeg) {
            prop_assert_eq!(Unpadder::default().unpad(clean).map(<[u8]>::to_vec), Ok(clean.to_vec()));
        }
    }
}

#[test]
fn a_frame_without_huffman_tables_decodes_as_one_with_them() {
    let whole = encode(SamplingFactor::F_1_1, 0, false);
    let bare: Vec<u8> = parts(&whole).into_iter().filter(|part| part[1] != 0xc4).flatten().collect();
    assert!(bare.len() + 400 < whole.len());
    assert_eq!(decode(&bare), Ok(decode(&whole).unwrap()));
}

#[tokio::test]
async fn a_stream_of_padded_frames_without_huffman_tables_opens_and_is_kept_as_whole_files() {
    let jpeg = encode(SamplingFactor::F_2_1, 2, false);
    let mut parts = parts(&jpeg);
    parts.retain(|part| part[1] != 0xc4);
    pad(&mut parts, &[vec![0; 3], vec![0x55; 40]]);
    let (mut config, _server) = serve([HEAD, &parts.concat()].concat()).await;
    config.intrinsics = Intrinsics::pinhole(SIZE[0].into(), SIZE[1].into(), 1.0);
    let camera = Camera::open(&config, || Duration::ZERO).await.unwrap();
    let kept = camera.newest().unwrap().unwrap().to_jpeg().unwrap();
    assert_eq!(decode(&kept), Ok(decode(&jpeg).unwrap()));
    assert!(self::parts(&kept).iter().any(|part| part[1] == 0xc4) && kept.len() <= jpeg.len());
}
