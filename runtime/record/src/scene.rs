//! Logs geoms, cameras and images as Rerun archetypes.

use re_sdk::{EntityPath, RecordingStream, RecordingStreamResult};
use re_sdk_types::archetypes::{
    Asset3D, Boxes3D, Capsules3D, Cylinders3D, Ellipsoids3D, EncodedImage, Image, LineStrips3D, Pinhole, Transform3D,
    ViewCoordinates,
};
use re_sdk_types::components::{Color, FillMode, MediaType};
use re_sdk_types::datatypes::{Quaternion, Rgba32};
use saccade_contract::{Body, Geometry, PolicyCamera, Pose, Robot, Shape};

use crate::{BodyMesh, entities};

/// The distance of a camera's image plane, in metres.
const FRUSTUM_DEPTH: f32 = 0.08;
const CIRCLE_POINTS: u8 = 48;

/// Logs the static data: each body's shapes in its own frame, and each camera's intrinsics.
pub(crate) fn log_shapes(stream: &RecordingStream, robot: &Robot, meshes: &[BodyMesh]) -> RecordingStreamResult<()> {
    stream.log_static(entities::WORLD, &ViewCoordinates::RIGHT_HAND_Z_UP())?;
    stream.log_static(entities::FLOOR, &floor(robot))?;
    for (index, BodyMesh { body, pose, colour: [red, green, blue], stl }) in meshes.iter().enumerate() {
        let entity = entities::body(body).join(&format!("mesh_{index}").into());
        let asset = Asset3D::from_file_contents(stl.to_vec(), Some(MediaType::stl()));
        stream.log_static(entity.clone(), &asset.with_albedo_factor(Rgba32::from_rgb(*red, *green, *blue)))?;
        stream.log_static(entity, &transform(pose))?;
    }
    for body in robot.bodies.iter().filter(|body| meshes.iter().all(|mesh| mesh.body != body.name)) {
        log_geoms(stream, &entities::body(&body.name), &body.shapes, true)?;
    }
    for camera in &robot.cameras {
        let lens = &camera.intrinsics;
        let size = [lens.width as f32, lens.height as f32];
        // Rerun measures from the corner of the first pixel, and the robot file from its centre.
        let pinhole = Pinhole::from_focal_length_and_resolution([lens.fx as f32, lens.fy as f32], size)
            .with_principal_point([lens.cx as f32 + 0.5, lens.cy as f32 + 0.5])
            .with_image_plane_distance(FRUSTUM_DEPTH);
        stream.log_static(entities::camera(&camera.name), &pinhole)?;
        if camera.parent.is_none() {
            stream.log_static(entities::camera(&camera.name), &transform(&camera.pose))?;
        }
    }
    Ok(())
}

/// Logs the forward kinematics of the bodies, and of the cameras mounted on them.
pub(crate) fn log_poses(stream: &RecordingStream, robot: &Robot, poses: &[Pose]) -> RecordingStreamResult<()> {
    for (body, pose) in robot.bodies.iter().zip(poses) {
        stream.log(entities::body(&body.name), &transform(pose))?;
        for camera in robot.cameras.iter().filter(|camera| camera.parent.as_ref() == Some(&body.name)) {
            stream.log(entities::camera(&camera.name), &transform(&pose.then(&camera.pose)))?;
        }
    }
    Ok(())
}

/// A circle as wide as the outstretched robot, which also makes the viewer frame all of its workspace.
fn floor(robot: &Robot) -> LineStrips3D {
    let length = |body: &Body| body.pose.position.iter().map(|metres| metres * metres).sum::<f64>().sqrt();
    let reach = robot.bodies.iter().map(length).sum::<f64>() as f32;
    let radius = if robot.has_legs() { reach / 3.0 } else { reach };
    let circle = (0..=CIRCLE_POINTS).map(|point| {
        let (sin, cos) = (std::f32::consts::TAU * f32::from(point) / f32::from(CIRCLE_POINTS)).sin_cos();
        [radius * cos, radius * sin, 0.0]
    });
    LineStrips3D::new([circle.collect::<Vec<_>>()]).with_colors([Color::from_rgb(110, 110, 110)])
}

/// Logs shapes that share a frame, with one row for each kind.
pub(crate) fn log_geoms(
    stream: &RecordingStream,
    under: &EntityPath,
    shapes: &[Shape],
    is_static: bool,
) -> RecordingStreamResult<()> {
    let [mut boxes, mut ellipsoids, mut cylinders, mut capsules] = std::array::from_fn(|_| Geoms::default());
    for Shape { geometry, pose, colour } in shapes {
        match *geometry {
            Geometry::Box { half_size } => boxes.push(half_size, pose, *colour),
            Geometry::Ellipsoid { half_size } => ellipsoids.push(half_size, pose, *colour),
            Geometry::Cylinder { radius, half_length } => cylinders.push([radius, radius, half_length], pose, *colour),
            Geometry::Capsule { radius, half_length } => {
                // Rerun's capsule starts at its origin, where ours is centred on it.
                let end = pose.then(&Pose { position: [0.0, 0.0, -half_length], ..Pose::IDENTITY });
                capsules.push([radius, radius, half_length], &end, *colour);
            }
        }
    }
    macro_rules! log {
        ($geoms:ident, $sized:expr, $placed_by:ident) => {
            if !$geoms.colours.is_empty() {
                let placed = $sized.$placed_by($geoms.positions).with_quaternions($geoms.rotations);
                let solid = placed.with_colors($geoms.colours).with_fill_mode(FillMode::Solid);
                stream.log_with_static(under.join(&stringify!($geoms).into()), is_static, &solid)?;
            }
        };
    }
    log!(boxes, Boxes3D::from_half_sizes(boxes.half_sizes), with_centers);
    log!(ellipsoids, Ellipsoids3D::from_half_sizes(ellipsoids.half_sizes), with_centers);
    log!(cylinders, Cylinders3D::from_lengths_and_radii(cylinders.lengths(), cylinders.radii()), with_centers);
    log!(capsules, Capsules3D::from_lengths_and_radii(capsules.lengths(), capsules.radii()), with_translations);
    Ok(())
}

#[derive(Default)]
struct Geoms {
    half_sizes: Vec<[f32; 3]>,
    positions: Vec<[f32; 3]>,
    rotations: Vec<Quaternion>,
    colours: Vec<Color>,
}

impl Geoms {
    fn push(&mut self, half_size: [f64; 3], pose: &Pose, [red, green, blue]: [u8; 3]) {
        let (position, rotation) = split(pose);
        self.half_sizes.push(half_size.map(|half| half as f32));
        self.positions.push(position);
        self.rotations.push(rotation);
        self.colours.push(Color::from_rgb(red, green, blue));
    }

    fn lengths(&self) -> Vec<f32> {
        self.half_sizes.iter().map(|[_, _, half_length]| 2.0 * half_length).collect()
    }

    fn radii(&self) -> Vec<f32> {
        self.half_sizes.iter().map(|&[radius, ..]| radius).collect()
    }
}

pub(crate) fn log_jpeg(stream: &RecordingStream, camera: &str, jpeg: &[u8]) -> RecordingStreamResult<()> {
    stream.log(entities::frame(camera), &EncodedImage::new(jpeg).with_media_type(MediaType::jpeg()))
}

/// The last frame of one of a policy's image inputs.
pub(crate) fn newest_image(camera: &PolicyCamera, input: &[u8]) -> Image {
    let newest = input[input.len().saturating_sub(camera.image_len())..].to_vec();
    let size = [camera.view.width, camera.view.height];
    if camera.max_depth.is_some() { Image::from_l8(newest, size) } else { Image::from_rgb24(newest, size) }
}

fn transform(pose: &Pose) -> Transform3D {
    let (position, rotation) = split(pose);
    Transform3D::from_translation_rotation(position, rotation)
}

fn split(pose: &Pose) -> ([f32; 3], Quaternion) {
    // Composing normalises the quaternion.
    let Pose { position, orientation: [w, x, y, z] } = Pose::IDENTITY.then(pose);
    (position.map(|metres| metres as f32), Quaternion::from_xyzw([x, y, z, w].map(|part| part as f32)))
}
