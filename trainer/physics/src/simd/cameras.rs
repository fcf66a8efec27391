//! Where cameras are, as `mj_camlight` has it.

use mujoco_rs::prelude::MjtCamLight;
use saccade_simd::{Mat3, Simd, Vec3};

use super::contact::Frame;
use super::mjmodel::{axes_of, single};
use crate::Model;

/// A site, or a camera that is fixed to its body.
pub(super) struct Mount {
    body: usize,
    pos: [f32; 3],
    axes: [[f32; 3]; 3],
}

impl Mount {
    pub(super) fn new(body: usize, pos: [f64; 3], quat: [f64; 4]) -> Self {
        Self { body, pos: single(pos), axes: axes_of(quat).map(single) }
    }

    #[inline(always)]
    pub(super) fn pose<S: Simd>(&self, simd: S, frames: &[Frame<S>]) -> (Vec3<S>, Mat3<S>) {
        let frame = &frames[self.body];
        let position = frame.rotation.mul_add(Vec3::splat(simd, self.pos), frame.position);
        (frame.origin + position, frame.rotation * Mat3::splat(simd, self.axes))
    }
}

/// A body's position, or its subtree's centre of mass.
struct Point {
    body: usize,
    is_centre: bool,
}

pub(super) struct Camera(Mode);

enum Mode {
    Fixed(Mount),
    /// At a constant offset and orientation in the world.
    Tracking {
        point: Point,
        offset: [f32; 3],
        axes: [[f32; 3]; 3],
    },
    Targeting(Mount, Point),
}

impl Camera {
    pub(super) fn new(model: &Model, camera: usize) -> Self {
        let (mj, mode) = (&model.mj, model.mj.cam_mode()[camera]);
        let (body, target) = (mj.cam_bodyid()[camera] as usize, usize::try_from(mj.cam_targetbodyid()[camera]));
        let mount = Mount::new(body, mj.cam_pos()[camera], mj.cam_quat()[camera]);
        let is_centre = matches!(mode, MjtCamLight::mjCAMLIGHT_TRACKCOM | MjtCamLight::mjCAMLIGHT_TARGETBODYCOM);
        Self(match (mode, target) {
            (MjtCamLight::mjCAMLIGHT_TRACK | MjtCamLight::mjCAMLIGHT_TRACKCOM, _) => {
                let (offsets, rows) = (if is_centre { mj.cam_poscom0() } else { mj.cam_pos0() }, mj.cam_mat0()[camera]);
                let axes = [0, 1, 2].map(|axis| single([rows[axis], rows[3 + axis], rows[6 + axis]]));
                Mode::Tracking { point: Point { body, is_centre }, offset: single(offsets[camera]), axes }
            }
            (MjtCamLight::mjCAMLIGHT_FIXED, _) | (_, Err(_)) => Mode::Fixed(mount),
            (_, Ok(body)) => Mode::Targeting(mount, Point { body, is_centre }),
        })
    }

    pub(super) fn follows_centre_of_mass(&self) -> bool {
        matches!(&self.0, Mode::Tracking { point, .. } | Mode::Targeting(_, point) if point.is_centre)
    }

    /// `centres` are the subtrees' centres of mass, from their frames' origins.
    #[inline(always)]
    pub(super) fn pose<S: Simd>(&self, simd: S, frames: &[Frame<S>], centres: &[Vec3<S>]) -> (Vec3<S>, Mat3<S>) {
        match &self.0 {
            Mode::Fixed(mount) => mount.pose(simd, frames),
            Mode::Tracking { point, offset, axes } => {
                (point.position(frames, centres) + Vec3::splat(simd, *offset), Mat3::splat(simd, *axes))
            }
            Mode::Targeting(mount, point) => {
                let position = mount.pose(simd, frames).0;
                let back = direction(position - point.position(frames, centres));
                let right = direction(Vec3::splat(simd, [0.0, 0.0, 1.0]).cross(back));
                (position, Mat3 { columns: [right, direction(back.cross(right)), back] })
            }
        }
    }
}

impl Point {
    #[inline(always)]
    fn position<S: Simd>(&self, frames: &[Frame<S>], centres: &[Vec3<S>]) -> Vec3<S> {
        frames[self.body].origin + if self.is_centre { centres[self.body] } else { frames[self.body].position }
    }
}

/// As `mju_normalize3`, which makes zero the x axis. A camera straight above its target depends on that.
#[inline(always)]
fn direction<S: Simd>(vector: Vec3<S>) -> Vec3<S> {
    let is_long = vector.length_squared().greater_than(vector.x.splat(1e-24));
    is_long.select_vec3(vector.normalize(), Vec3::splat(vector.x.simd, [1.0, 0.0, 0.0]))
}
