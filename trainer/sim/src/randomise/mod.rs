//! Domain randomisation: of dynamics, object placement, clutter, terrain and appearance.

mod clutter;
mod colour;
mod course;
mod depth;
mod dynamics;
mod events;
mod looks;
mod placement;
mod terrain;
mod visual;

pub(crate) use self::clutter::{Clutter, ClutterParams};
pub(crate) use self::dynamics::{DynamicsTerm, EpisodeParams, JointSpread, Layout};
pub(crate) use self::events::{Push, Resampling, SensorNoise};
pub(crate) use self::looks::VisualTerm;
pub(crate) use self::placement::Placement;
pub(crate) use self::terrain::{Hurdles, TerrainParams, TerrainTerm};
pub(crate) use self::visual::{Backdrops, GeomAppearance, VisualParams};
