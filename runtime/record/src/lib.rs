//! Writes runs to Rerun without blocking the control loop, and reads their steps back.
//!
//! A recording holds each [`Step`] twice: as pictures, plots and a 3D scene for the viewer, and as one versioned
//! record for programs. [`Reader`] reads only the records, so the pictures are free to change.
//!
//! A [`Gallery`] shows simulated environments and learning curves, and an [`Album`] annotated pictures, for the viewer
//! alone.

mod album;
mod blueprint;
mod destination;
mod entities;
mod gallery;
mod outlet;
mod reader;
mod recorder;
mod scene;
mod sink;
mod step;
mod writer;

pub use album::{Album, Drawing};
pub use destination::Venue;
pub use gallery::{Exhibit, Gallery, GalleryLayout, Glimpse, Pace};
pub use reader::Reader;
pub use recorder::{Outcome, Recorder};
pub use step::{CameraFrame, Decision, Event, Level, ServoState, Setup, Step};
