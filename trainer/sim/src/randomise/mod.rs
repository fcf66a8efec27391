//! Domain randomisation: of dynamics, object placement, terrain and appearance.

mod dynamics;
mod placement;
mod terrain;
mod visual;

pub(crate) use self::dynamics::{DynamicsTerm, EpisodeParams, JointSpread, Layout};
pub(crate) use self::placement::Placement;
pub(crate) use self::terrain::{Hurdles, TerrainParams, TerrainTerm};
pub(crate) use self::visual::{Backdrops, VisualParams, VisualTerm};
