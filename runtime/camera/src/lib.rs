//! Cameras, and the decoding of their frames.
//!
//! A [`Camera`] is a V4L2 device, an MJPEG or depth stream, or a folder of images. It keeps only its newest [`Frame`], as it
//! came. Whoever uses a frame decodes it with a [`Decoder`], so frames that nobody looks at cost no decoding.

mod camera;
mod controls;
mod decoder;
mod depth_stream;
mod device;
mod folder;
mod frame;
mod http;
mod lock;
mod mode;
mod network;
mod reference;
mod slot;
mod splitter;
mod thumbnail;
mod v4l2;

pub use camera::Camera;
pub use decoder::{DecodeError, Decoder};
pub use device::Device;
pub use frame::{Encoding, Frame};
pub use lock::lock_controls;
pub use mode::Mode;
pub use reference::{decode_reference, encode_reference};
pub use slot::StreamLost;
pub use thumbnail::Thumbnail;
