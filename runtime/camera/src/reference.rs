//! From a frame to the reference view that a robot file keeps, and back.

use std::time::Duration;

use saccade_contract::{Intrinsics, ReferenceView};

use crate::decoder::encode_jpeg;
use crate::{DecodeError, Decoder, Frame};

/// A frame of a camera with this `lens`, taken with the joints at `angles`, as its reference view. `retouch` may change
/// the shrunk image, as packed RGB rows.
pub fn encode_reference(
    frame: &Frame,
    lens: &Intrinsics,
    angles: &[f64],
    retouch: impl FnOnce(&mut [u8]),
) -> Result<ReferenceView, DecodeError> {
    let mut decoder = Decoder::new(lens.width, lens.height, ReferenceView::reduction(lens));
    let mut rgb = decoder.decode(frame)?.to_vec();
    retouch(&mut rgb);
    Ok(ReferenceView { angles: angles.to_vec(), jpeg: encode_jpeg(&rgb, decoder.size())? })
}

/// Its image as packed RGB rows, at the size that [`ReferenceView::reduction`] gives for `lens`.
pub fn decode_reference(view: &ReferenceView, lens: &Intrinsics) -> Result<Vec<u8>, DecodeError> {
    let [width, height] = [lens.width, lens.height].map(|side| side.div_ceil(ReferenceView::reduction(lens)));
    Decoder::new(width, height, 1).decode(&Frame::new(&view.jpeg[..], 0, Duration::ZERO)).map(<[u8]>::to_vec)
}
