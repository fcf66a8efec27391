//! Writes runs to Rerun without blocking the control loop, and reads their steps back.
//!
//! A recording holds each [`Step`] twice: as images, plots and a 3D scene for the viewer, and as one versioned record
//! for programs. [`Reader`] reads only the records, so the visualisation is free to change.
//!
//! An [`EnvViewer`] shows simulated environments and learning curves, and an [`ImageLog`] annotated images. Neither can
//! be read back.

mod blueprint;
mod destination;
mod entities;
mod env_viewer;
mod image_log;
mod legs;
mod meshes;
mod overlay;
mod reader;
mod recorder;
mod scene;
mod sink;
mod step;
mod stream;
mod writer;

pub use destination::ViewerTarget;
pub use env_viewer::{Backpressure, EnvFrame, EnvViewer, ViewerFrame, ViewerLayout};
pub use image_log::{AnnotatedJpeg, Annotation, ImageLog};
pub use meshes::BodyMesh;
pub use reader::Reader;
pub use recorder::{Outcome, Recorder};
pub use step::{Base, CameraFrame, Decision, EpisodeOutcome, Event, Level, ServoState, Setup, Step};
