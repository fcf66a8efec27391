//! A link's visual and collision shapes as geoms, and the meshes and materials that they need.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use glam::DVec3;
use saccade_support::InputError;
use urdf_rs::{Geometry, Link, Material, Pose, Robot};

use super::{Notes, mesh_path, numbers, pose, rotation};
use crate::source::mesh;
use crate::source::xml::escaped;
use crate::values::FITTED;

const GREY: [f64; 3] = [0.7; 3];
/// As in PyBullet and Isaac Sim, a robot's links collide with other things and not with one another: a URDF does not
/// say which pairs overlap by design.
const COLLIDES: &str = r#"contype="1" conaffinity="0""#;

pub(super) struct Geometries<'a> {
    robot: &'a Robot,
    path: &'a Path,
    pub(super) assets: String,
    /// Each mesh's file and scale, at the index that is in its name.
    meshes: Vec<(PathBuf, [f64; 3])>,
    colours: Vec<[f64; 3]>,
    bounds: HashMap<PathBuf, [DVec3; 2]>,
}

impl<'a> Geometries<'a> {
    pub(super) fn new(robot: &'a Robot, path: &'a Path) -> Self {
        Self { robot, path, assets: String::new(), meshes: vec![], colours: vec![], bounds: HashMap::new() }
    }

    /// They are parts of a geom with the link's name, and have no mass.
    pub(super) fn of(&mut self, link: &Link, notes: &mut Notes) -> Result<String, InputError> {
        let (name, mut geoms) = (escaped(&link.name), String::new());
        let mut shows_collisions = self.robot.links.iter().all(|link| link.visual.is_empty());
        if link.visual.iter().any(|visual| !is_readable(&visual.geometry)) {
            notes.add("these links' meshes are not STL, OBJ or DAE, so their collision shapes are drawn", &link.name);
            shows_collisions = true;
        }
        for (index, visual) in link.visual.iter().enumerate().filter(|(_, visual)| is_readable(&visual.geometry)) {
            let Some(shape) = self.shape(&visual.geometry)? else { continue };
            let (pose, material) = (pose(&visual.origin), self.material(visual.material.as_ref()));
            let _ = writeln!(
                geoms,
                r#"<geom name="{name}/visual{index}" {shape} {pose} material="{material}" mass="0" contype="0" conaffinity="0" group="2"/>"#
            );
        }
        for (index, collision) in link.collision.iter().enumerate() {
            let Some(shape) = self.shape(&collision.geometry)? else { continue };
            let (name, pose) = (format!("{name}/collision{index}"), pose(&collision.origin));
            let (material, group) = (self.material(None), if shows_collisions { 2 } else { 3 });
            let _ = writeln!(
                geoms,
                r#"<geom name="{name}" {shape} {pose} material="{material}" mass="0" {COLLIDES} group="{group}"/>"#
            );
            if let Geometry::Mesh { filename, scale } = &collision.geometry {
                let fitted =
                    self.bounding_box(filename, scale.map_or(DVec3::ONE, |scale| (*scale).into()), &collision.origin)?;
                let _ = writeln!(geoms, r#"<geom name="{name}{FITTED}" {fitted} mass="0" {COLLIDES} group="4"/>"#);
            }
        }
        Ok(geoms)
    }

    /// None for a primitive with no size, which some files use as a placeholder.
    fn shape(&mut self, geometry: &Geometry) -> Result<Option<String>, InputError> {
        let (kind, size) = match *geometry {
            Geometry::Box { size } => ("box", size.map(|side| side / 2.0).to_vec()),
            Geometry::Cylinder { radius, length } => ("cylinder", vec![radius, length / 2.0]),
            Geometry::Capsule { radius, length } => ("capsule", vec![radius, (length / 2.0).max(1e-6)]),
            Geometry::Sphere { radius } => ("sphere", vec![radius]),
            Geometry::Mesh { ref filename, scale } => {
                let mesh = (mesh_path::find(filename, self.path)?, scale.map_or([1.0; 3], |scale| *scale));
                let index = self.meshes.iter().position(|known| *known == mesh).unwrap_or(self.meshes.len());
                let name = format!("{}/mesh{index}", escaped(&self.robot.name));
                if index == self.meshes.len() {
                    let (file, scale) = (escaped(&mesh.0.to_string_lossy()), numbers(mesh.1));
                    // A shell needs no volume, which a mesh that is only drawn may lack.
                    let _ =
                        writeln!(self.assets, r#"<mesh name="{name}" file="{file}" scale="{scale}" inertia="shell"/>"#);
                    self.meshes.push(mesh);
                }
                return Ok(Some(format!(r#"type="mesh" mesh="{name}""#)));
            }
        };
        let written: Vec<_> = size.iter().map(|side| format!("{side:?}")).collect();
        Ok(size.iter().all(|&side| side > 0.0).then(|| format!(r#"type="{kind}" size="{}""#, written.join(" "))))
    }

    /// One for each colour. A material may be defined at the top of the file, or at any other use.
    fn material(&mut self, material: Option<&Material>) -> String {
        let at_uses =
            self.robot.links.iter().flat_map(|link| &link.visual).filter_map(|visual| visual.material.as_ref());
        let is_named = |other: &&Material| material.is_some_and(|own| !own.name.is_empty() && own.name == other.name);
        let mut definitions = material.into_iter().chain(self.robot.materials.iter().chain(at_uses).filter(is_named));
        let rgba = definitions.find_map(|material| material.color.as_ref()).map(|colour| *colour.rgba);
        let colour = rgba.map_or(GREY, |[red, green, blue, _]| [red, green, blue].map(|part| part.clamp(0.0, 1.0)));
        let index = self.colours.iter().position(|known| *known == colour).unwrap_or(self.colours.len());
        let name = format!("{}/material{index}", escaped(&self.robot.name));
        if index == self.colours.len() {
            self.colours.push(colour);
            let _ = writeln!(self.assets, r#"<material name="{name}" rgba="{} 1"/>"#, numbers(colour));
        }
        name
    }

    /// It collides in the mesh's place on the SIMD physics.
    fn bounding_box(&mut self, filename: &str, scale: DVec3, origin: &Pose) -> Result<String, InputError> {
        let file = mesh_path::find(filename, self.path)?;
        if !self.bounds.contains_key(&file) {
            let (vertices, _) = mesh::read_triangles(&file, 0.0)?;
            let bounds = [DVec3::min, DVec3::max].map(|pick| vertices.iter().copied().reduce(pick).unwrap_or_default());
            self.bounds.insert(file.clone(), bounds);
        }
        let [low, high] = self.bounds[&file].map(|corner| corner * scale);
        let centre = DVec3::from(*origin.xyz) + rotation(origin) * low.midpoint(high);
        let (size, placed) = (
            ((high - low).abs() / 2.0).max(DVec3::splat(1e-4)),
            Pose { xyz: urdf_rs::Vec3(centre.into()), rpy: origin.rpy },
        );
        Ok(format!(r#"type="box" size="{}" {}"#, numbers(size.into()), pose(&placed)))
    }
}

fn is_readable(geometry: &Geometry) -> bool {
    let Geometry::Mesh { filename, .. } = geometry else { return true };
    mesh::EXTENSIONS.iter().any(|extension| filename.trim().to_lowercase().ends_with(&format!(".{extension}")))
}
