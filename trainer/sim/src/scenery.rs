//! A scene as a list of shapes, for a viewer to draw.

use glam::{DMat3, DQuat, DVec2, DVec3};
use mujoco_rs::prelude::{MjtCamLight, MjtGeomBase};
use saccade_contract::{Geometry, Pose, Shape};

use crate::looks::Looks;
use crate::physics::Physics;
use crate::{describe, stage};

/// A floor with no edge is shown as checks of this many metres, so many each way from the middle.
const TILE: f64 = 0.5;
const TILES: [i32; 2] = [3, 1];
const FLOOR_HALF_THICKNESS: f64 = 0.001;

/// From physics whose poses are up to date. If a camera tracks a body, the scene slides to keep that in the middle.
pub(crate) fn shapes(physics: &Physics, looks: &Looks) -> Vec<Shape> {
    let (model, data) = (physics.model(), &physics.data);
    let tracks = |mode: &MjtCamLight| matches!(mode, MjtCamLight::mjCAMLIGHT_TRACK | MjtCamLight::mjCAMLIGHT_TRACKCOM);
    let followed = model.cam_mode().iter().position(tracks).map(|camera| model.cam_bodyid()[camera] as usize);
    let middle = followed.map_or(DVec3::ZERO, |body| DVec3::from(data.xpos()[body]).with_z(0.0));

    let mut shapes = Vec::new();
    for geom in (0..looks.geoms.len()).filter(|&geom| stage::is_visible(model, geom)) {
        let turn = DQuat::from_mat3(&DMat3::from_cols_array(&data.geom_xmat()[geom]).transpose());
        let position = DVec3::from(data.geom_xpos()[geom]) - middle;
        let pose = Pose { position: position.into(), orientation: [turn.w, turn.x, turn.y, turn.z] };
        let colour = (looks.geoms[geom].colour * 255.0).round().as_u8vec3().to_array();
        let slab = |centre: DVec2, half_size: DVec2| Shape {
            geometry: Geometry::Box { half_size: half_size.extend(FLOOR_HALF_THICKNESS).into() },
            pose: pose.then(&Pose { position: centre.extend(-FLOOR_HALF_THICKNESS).into(), ..Pose::IDENTITY }),
            colour,
        };
        let half_size = DVec3::from(model.geom_size()[geom]).truncate();
        if model.geom_type()[geom] != MjtGeomBase::mjGEOM_PLANE {
            shapes.extend(describe::outline(model, geom, &pose).map(|shape| Shape { colour, ..shape }));
        } else if half_size.min_element() > 0.0 {
            shapes.push(slab(DVec2::ZERO, half_size));
        } else {
            shapes.extend(
                dark_tiles((turn.inverse() * -position).truncate()).map(|at| slab(at, DVec2::splat(TILE / 2.0))),
            );
        }
    }
    shapes
}

/// The centres of every other tile near a point on a floor.
fn dark_tiles(near: DVec2) -> impl Iterator<Item = DVec2> {
    let nearest = (near / TILE).round();
    let around =
        (-TILES[0]..=TILES[0]).flat_map(|x| (-TILES[1]..=TILES[1]).map(move |y| DVec2::new(x.into(), y.into())));
    around.map(move |step| nearest + step).filter(|tile| tile.element_sum() % 2.0 == 0.0).map(|tile| tile * TILE)
}
