//! An object as it lies on the table, and where the jaws hold it.
//!
//! Its body's origin is the point that they hold, and they close along its y axis.

use std::collections::BTreeMap;
use std::f64::consts::PI;

use glam::{DAffine3, DQuat, DVec2, DVec3};
use saccade_physics::{Model, Object};
use saccade_support::InputError;

use super::decomposition::{self, Hull};
use super::surface::{STEP, Surface, bounds, check_size};
use super::{ObjectShape, numbers};
use crate::source::{GraspSpec, escaped};
use crate::values::FITTED;

/// A tall object is held this far below its top, in metres.
const BELOW_TOP: f64 = 0.024;
/// Half the width of a jaw, in steps of [`STEP`].
const HALF_JAW: i32 = 7;
/// Widths within this factor of each other count as the same.
const ALIKE: f64 = 1.12;
/// The jaws squeeze a wedge out if its width changes by more than this along them: 24° on each side.
const MAX_TAPER: f64 = 0.9;
/// With rolling friction, without which a round thing never comes to rest.
const ROLLING: &str = r#"condim="6" friction="1 0.005 0.0004""#;

pub(super) struct Solid {
    /// Between the jaws.
    pub(super) width: f64,
    height: f64,
    pub(super) grasp_height: f64,
    /// From the point that is held to its farthest edge, along the table.
    pub(super) radius: f64,
    /// How many headings of the jaws fit it, or zero for any.
    pub(super) symmetry: u8,
    pub(super) volume: f64,
    form: Form,
}

enum Form {
    /// Its attributes, and those of any primitive that stands in for it in training.
    Primitive(String, Option<String>),
    Mesh {
        surface: Surface,
        hulls: Vec<Hull>,
        path: String,
    },
}

impl Solid {
    pub(super) fn new(shape: &ObjectShape, grasp: &GraspSpec) -> Result<Self, InputError> {
        let primitive = |size: [f64; 3], symmetry: u8, filled: f64, geom: String, fitted: Option<String>| {
            let [length, width, height] = size;
            let (radius, volume) =
                (if symmetry == 0 { width } else { length.hypot(width) } / 2.0, length * width * height * filled);
            let form = Form::Primitive(geom, fitted);
            check_size(size.into(), shape).map(|()| Self {
                width,
                height,
                grasp_height: grasp_height(height),
                radius,
                symmetry,
                volume,
                form,
            })
        };
        let geom = |kind: &str, size: &[f64]| {
            format!(r#"type="{kind}" size="{}""#, numbers(size.iter().map(|whole| whole / 2.0)))
        };
        let solid = match *shape {
            ObjectShape::Box([x, y, z]) => {
                let size = [x.max(y), x.min(y), z];
                primitive(size, if size[0] < ALIKE * size[1] { 4 } else { 2 }, 1.0, geom("box", &size), None)
            }
            ObjectShape::Ball(across) => {
                primitive([across; 3], 0, PI / 6.0, format!("{} {ROLLING}", geom("sphere", &[across])), None)
            }
            ObjectShape::Cylinder([across, length]) if length > ALIKE * across => {
                let lying =
                    |kind: &str, length: f64| format!(r#"{} zaxis="1 0 0" {ROLLING}"#, geom(kind, &[across, length]));
                let fitted = (length >= 2.0 * across).then(|| lying("capsule", length - across));
                primitive([length, across, across], 2, PI / 4.0, lying("cylinder", length), fitted)
            }
            ObjectShape::Cylinder([across, length]) => {
                primitive([across, across, length], 0, PI / 4.0, geom("cylinder", &[across, length]), None)
            }
            ObjectShape::Mesh(ref file, ref path) => {
                let solid = Self::of_mesh(Surface::read(file)?, path, grasp.max_width);
                solid.ok_or_else(|| {
                    InputError::new(
                        shape,
                        "encloses no volume that the jaws could hold",
                        "export it again, as a closed solid",
                    )
                })
            }
        }?;
        let [width, max_width, height, max_height] =
            [solid.width, grasp.max_width, solid.height, grasp.max_height].map(|metres| metres * 1e3);
        let cause = match () {
            () if width > max_width => {
                format!("is {width:.0} mm across where it is narrowest, and the jaws hold at most {max_width} mm")
            }
            () if height > max_height => {
                format!("is {height:.0} mm tall, and the arm passes over at most {max_height} mm")
            }
            () => return Ok(solid),
        };
        Err(InputError::new(shape, cause, "choose a smaller object, or one that lies the other way up"))
    }

    /// The object that a scene has, as far as a container must know it.
    pub(super) fn of_body(model: &Model, name: &str) -> Option<Self> {
        let body = model.id(Object::Body, name)?;
        let reach = |geom: usize| {
            DVec2::from_slice(&model.geom_pos()[geom]).length()
                + model.geom_aabb()[geom][3..].iter().copied().fold(0.0, f64::max)
        };
        let (radius, grasp_height) =
            (model.body_geoms(body).map(reach).reduce(f64::max)?, model.body_pose(body).position[2]);
        let form = Form::Primitive(String::new(), None);
        Some(Self {
            width: 2.0 * radius,
            height: 2.0 * grasp_height,
            grasp_height,
            radius,
            symmetry: 0,
            volume: 0.0,
            form,
        })
    }

    fn of_mesh(mut surface: Surface, path: &str, max_width: f64) -> Option<Self> {
        let mut hulls = decomposition::decompose(&surface, 8, 0.03);
        hulls.first()?;
        let mut transform = |surface: &mut Surface, by: DAffine3| {
            surface.transform(by);
            hulls.iter_mut().for_each(|hull| hull.transform(by));
            decomposition::centre_of_mass(&hulls)
        };
        let centre = transform(&mut surface, DAffine3::IDENTITY);
        let turn = DAffine3::from_quat(surface.resting_turn(centre));
        let centre = transform(&mut surface, turn);
        let ([low, high], outline) = (bounds(&surface.vertices), surface.outline());
        let height = high.z - low.z;
        // What lies below the jaws' tips is not in their way.
        let tips = low.z + grasp_height(height) - depth(height);
        let held =
            Vec::from_iter(outline.iter().filter(|point| point.z >= tips).map(|point| (*point - centre).truncate()));
        let hold = (0..72).flat_map(|step| holds(&held, PI * f64::from(step) / 72.0));
        let cost = |hold: &Hold| if hold.width <= max_width { hold.cost } else { 1.0 + hold.width };
        let hold = hold.min_by(|one, other| cost(one).total_cmp(&cost(other)))?;

        let across = |turned: f64| {
            let along = held.iter().map(|point| point.dot(DVec2::from_angle(hold.heading + turned).perp()));
            along.clone().fold(f64::MIN, f64::max) - along.fold(f64::MAX, f64::min)
        };
        let is_alike = |turned: f64| (hold.width / ALIKE..hold.width * ALIKE).contains(&across(turned));
        let symmetry = match [0.0, PI / 2.0, PI / 4.0].map(is_alike) {
            [true, true, true] => 0,
            [true, true, false] => 4,
            _ => 2,
        };
        let origin = (centre.truncate() + hold.centre).extend(low.z + grasp_height(height));
        transform(
            &mut surface,
            DAffine3::from_rotation_translation(DQuat::from_rotation_z(hold.heading), origin).inverse(),
        );
        let radius = surface.vertices.iter().map(|vertex| vertex.truncate().length()).fold(0.0, f64::max);
        let (volume, form) = (decomposition::volume(&hulls), Form::Mesh { surface, hulls, path: path.to_owned() });
        Some(Self { width: hold.width, height, grasp_height: grasp_height(height), radius, symmetry, volume, form })
    }

    /// How far the jaws' tips go below the point that they hold.
    pub(super) fn depth(&self) -> f64 {
        depth(self.height)
    }

    /// Whether scaling each geom about its own centre scales the whole.
    pub(super) fn can_be_resized(&self) -> bool {
        matches!(self.form, Form::Primitive(..)) && self.height <= 2.0 * BELOW_TOP
    }

    /// Its geoms, and their `<mesh>` elements. The priority makes its friction apply to all its contacts.
    pub(super) fn mjcf(&self, name: &str, mass: f64, rgba: &str) -> (String, String) {
        let shown = format!(r#"<geom name="{}" rgba="{rgba}""#, escaped(name));
        match &self.form {
            Form::Primitive(geom, fitted) => {
                let rest = format!(
                    r#"pos="{}" priority="1"/>"#,
                    numbers((DVec3::Z * (self.height / 2.0 - self.grasp_height)).to_array())
                );
                let fitted = fitted.iter().map(|geom| {
                    format!("<geom name=\"{}{FITTED}\" {geom} mass=\"0\" group=\"4\" {rest}\n", escaped(name))
                });
                (format!("{shown} {geom} mass=\"{mass:.6}\" {rest}\n{}", String::from_iter(fitted)), String::new())
            }
            Form::Mesh { surface, hulls, path } => {
                let mesh = decomposition::mesh_name(hulls, "object");
                let [visual, file] = surface.visual(&mesh, path);
                let contacts = format!(r#"priority="1" {}"#, if self.symmetry == 0 { ROLLING } else { "" });
                let [geoms, meshes] = decomposition::mjcf(hulls, name, &mesh, Some(mass), contacts.trim_end());
                (format!("{shown} {visual}/>\n{geoms}"), file + &meshes)
            }
        }
    }
}

fn grasp_height(height: f64) -> f64 {
    (height / 2.0).max(height - BELOW_TOP)
}

fn depth(height: f64) -> f64 {
    (height / 4.0).min(BELOW_TOP / 2.0)
}

/// One way for the jaws to close on an object.
struct Hold {
    /// Of the line along which they lie.
    heading: f64,
    /// From the centre of mass.
    centre: DVec2,
    width: f64,
    cost: f64,
}

/// Those with this heading. A good one is near the centre of mass, narrow, and between parallel faces.
fn holds(points: &[DVec2], heading: f64) -> Vec<Hold> {
    let (along, mut slices) = (DVec2::from_angle(heading), BTreeMap::<i32, [f64; 2]>::new());
    for point in points {
        let across = point.dot(along.perp());
        let [low, high] = slices.entry((point.dot(along) / STEP).round() as i32).or_insert([across; 2]);
        (*low, *high) = (low.min(across), high.max(across));
    }
    let hold = |&middle: &i32| {
        let within =
            Vec::from_iter(slices.range(middle - HALF_JAW..=middle + HALF_JAW).map(|(_, sides)| DVec2::from(*sides)));
        let taper = within.last()? - within.first()?;
        if (taper.y - taper.x).abs() > MAX_TAPER * within.len() as f64 * STEP {
            return None;
        }
        let [least, most] =
            [DVec2::min, DVec2::max].map(|pick| within.iter().copied().reduce(pick).unwrap_or_default());
        let (width, centre) =
            (most.y - least.x, along * f64::from(middle) * STEP + along.perp() * least.x.midpoint(most.y));
        let overhang = f64::from(2 * HALF_JAW + 1 - within.len() as i32) * STEP;
        let cost = centre.length() + 0.25 * width + 1.5 * (most - least).element_sum() + 3.0 * overhang;
        Some(Hold { heading, centre, width, cost })
    };
    slices.keys().filter_map(hold).collect()
}
