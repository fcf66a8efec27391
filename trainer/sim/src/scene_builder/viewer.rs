//! A scene as a list of shapes, for a viewer to draw.

use glam::{DMat3, DQuat, DVec2, DVec3};
use saccade_contract::{Geometry, Pose, Shape};
use saccade_physics::{GeomType, Model, ModelParams};

use super::SceneBuilder;

/// A floor with no edge is shown as checks of this many metres, so many each way from the middle.
const TILE: f64 = 0.5;
const TILES: [i32; 2] = [3, 1];
const FLOOR_HALF_THICKNESS: f64 = 0.001;

impl SceneBuilder<'_> {
    /// If a camera tracks a body, the scene slides to keep that in the middle.
    pub(crate) fn shapes(&self) -> Vec<Shape> {
        let Self { model, params, data, visual } = *self;
        let middle = model.tracked_body().map_or(DVec3::ZERO, |body| DVec3::from(data.xpos[body]).with_z(0.0));

        let mut shapes = Vec::new();
        for geom in (0..visual.geoms.len()).filter(|&geom| self.is_there(geom)) {
            let turn = DQuat::from_mat3(&DMat3::from_cols_array(&data.geom_xmat[geom]).transpose());
            let position = DVec3::from(data.geom_xpos[geom]) - middle;
            let pose = Pose { position: position.into(), orientation: [turn.w, turn.x, turn.y, turn.z] };
            let colour = (visual.geoms[geom].colour * 255.0).round().to_array().map(|channel| channel as u8);
            let slab = |centre: DVec2, half_size: DVec2| Shape {
                geometry: Geometry::Box { half_size: half_size.extend(FLOOR_HALF_THICKNESS).into() },
                pose: pose.then(&Pose { position: centre.extend(-FLOOR_HALF_THICKNESS).into(), ..Pose::IDENTITY }),
                colour,
            };
            let half_size = DVec3::from(params.geom_size(model, geom)).truncate();
            if model.geom_type(geom) != GeomType::Plane {
                shapes.extend(outline(model, params, geom, &pose).map(|shape| Shape { colour, ..shape }));
            } else if half_size.min_element() > 0.0 {
                shapes.push(slab(DVec2::ZERO, half_size));
            } else {
                let tiles = dark_tiles((turn.inverse() * -position).truncate());
                shapes.extend(tiles.map(|at| slab(at, DVec2::splat(TILE / 2.0))));
            }
        }
        shapes
    }
}

/// A geom at `pose`, or for a mesh the box around it. None for a plane, and for what is not drawn.
pub(crate) fn outline(model: &Model, params: &ModelParams, geom: usize, pose: &Pose) -> Option<Shape> {
    let [radius, half_length, _] = params.geom_size(model, geom);
    let [x, y, z, half_size @ ..] = params.geom_aabb(model, geom);
    let geometry = match model.geom_type(geom) {
        GeomType::Plane => return None,
        GeomType::Sphere | GeomType::Ellipsoid => Geometry::Ellipsoid { half_size },
        GeomType::Cylinder => Geometry::Cylinder { radius, half_length },
        GeomType::Capsule => Geometry::Capsule { radius, half_length },
        _ => Geometry::Box { half_size },
    };
    let [red, green, blue, _] = model.geom_colour(geom).map(|channel| (channel * 255.0).round() as u8);
    let pose = if [x, y, z] == [0.0; 3] { *pose } else { pose.then(&Pose { position: [x, y, z], ..Pose::IDENTITY }) };
    model.is_visible(geom).then_some(Shape { geometry, pose, colour: [red, green, blue] })
}

/// The centres of every other tile near a point on a floor.
fn dark_tiles(near: DVec2) -> impl Iterator<Item = DVec2> {
    let nearest = (near / TILE).round();
    let around =
        (-TILES[0]..=TILES[0]).flat_map(|x| (-TILES[1]..=TILES[1]).map(move |y| DVec2::new(x.into(), y.into())));
    around.map(move |step| nearest + step).filter(|tile| tile.element_sum() % 2.0 == 0.0).map(|tile| tile * TILE)
}
