//! The views of a robot with legs: its attitude, its feet, its depth camera, and its rates against their commands.

use re_sdk::{RecordingStream, RecordingStreamResult};
use re_sdk_types::archetypes::{DepthImage, Points3D, Scalars, SeriesLines};
use saccade_camera::Frame;
use saccade_contract::{Imu, Pose, Robot, RobotCamera};

use crate::{Base, Setup, Step, entities};

/// The commands that have a measured rate.
pub(crate) const RATES: [&str; 3] = ["forward", "leftward", "turning"];
/// A foot whose sensor reads more is on the ground.
const CONTACT_FORCE: f64 = 20.0;
/// A depth frame is kept at about this many pixels across, as a whole one at every step would fill a disk.
const DEPTH_WIDTH: u32 = 64;
/// The share of a new reading in the measured speed.
const SMOOTHING: f64 = 0.2;
const ORANGE: [u8; 3] = [230, 159, 0];

pub(crate) struct LegViews {
    /// Each leg's last body, and its foot in that body's frame.
    feet: Vec<(usize, [f64; 3])>,
    /// When the last step was, and the base from each foot then, along the world's axes.
    last: Option<(f64, Vec<[f64; 3]>)>,
    speed: [f64; 2],
}

impl LegViews {
    pub(crate) fn new(stream: &RecordingStream, robot: &Robot) -> RecordingStreamResult<Self> {
        let reach = |[x, y, z]: &[f64; 3]| x.hypot(*y).hypot(*z);
        let foot = |joint: &saccade_contract::Joint| {
            let body = robot.bodies.iter().position(|body| body.hinge.iter().any(|it| it.joint == joint.name))?;
            let shapes = robot.bodies[body].shapes.iter().map(|shape| shape.pose.position);
            Some((body, shapes.max_by(|one, other| reach(one).total_cmp(&reach(other)))?))
        };
        stream.log_static(entities::FOOT_FORCE, &SeriesLines::new().with_names(["FR", "FL", "RR", "RL"]))?;
        stream.log_static(entities::ATTITUDE, &SeriesLines::new().with_names(["roll", "pitch"]))?;
        for rate in RATES {
            let lines =
                SeriesLines::new().with_names(["measured", "commanded"]).with_colors([[86, 180, 233], [230, 159, 0]]);
            stream.log_static(format!("{}/{rate}", entities::RATES), &lines)?;
        }
        Ok(Self {
            feet: robot.joints.iter().skip(2).step_by(3).filter_map(foot).collect(),
            last: None,
            speed: [0.0; 2],
        })
    }

    /// Turns `poses` to the base's attitude, with the lowest foot on the floor.
    pub(crate) fn step(
        &mut self,
        stream: &RecordingStream,
        setup: &Setup,
        step: &Step,
        base: &Base,
        poses: &mut [Pose],
    ) -> RecordingStreamResult<()> {
        let attitude = Pose { orientation: base.orientation, ..Pose::IDENTITY };
        let from_world = poses.first().map_or(Pose::IDENTITY, Pose::inverse);
        poses.iter_mut().for_each(|pose| *pose = attitude.then(&from_world).then(pose));
        let feet: Vec<[f64; 3]> = self.feet.iter().map(|&(body, foot)| poses[body].apply(foot)).collect();
        let height = -feet.iter().map(|foot| foot[2]).fold(0.0, f64::min);
        poses.iter_mut().for_each(|pose| pose.position[2] += height);

        let is_down = |leg: &usize| base.foot_force.get(*leg).is_some_and(|&force| force > CONTACT_FORCE);
        let down: Vec<usize> = (0..feet.len()).filter(is_down).collect();
        let contacts = down.iter().map(|&leg| [feet[leg][0], feet[leg][1], feet[leg][2] + height].map(|it| it as f32));
        stream.log(entities::CONTACTS, &Points3D::new(contacts).with_colors([ORANGE]).with_radii([0.04]))?;
        // The robot reports no speed, so it is worked out from the feet that are on the ground.
        if let Some((time, before)) =
            self.last.replace((step.time, feet.clone())).filter(|it| it.0 < step.time && !down.is_empty())
        {
            let moved = [0, 1, 2].map(|axis| down.iter().map(|&leg| before[leg][axis] - feet[leg][axis]).sum::<f64>());
            let [forward, leftward, _] =
                attitude.inverse().apply(moved).map(|it| it / down.len() as f64 / (step.time - time));
            self.speed =
                [0, 1].map(|axis| self.speed[axis] + SMOOTHING * ([forward, leftward][axis] - self.speed[axis]));
        }
        let commands = step.decision.iter().flat_map(|decision| setup.contract.commands.iter().zip(&decision.commands));
        for (rate, measured) in RATES.into_iter().zip([self.speed[0], self.speed[1], base.angular_velocity[2]]) {
            let commanded = commands.clone().find(|(command, _)| command.name == rate).map_or(0.0, |(_, &value)| value);
            stream.log(format!("{}/{rate}", entities::RATES), &Scalars::new([measured, commanded]))?;
        }
        let [x, y, z] = Imu { orientation: base.orientation, angular_velocity: [0.0; 3] }.projected_gravity();
        stream.log(entities::ATTITUDE, &Scalars::new([(-y).atan2(-z), x.asin()].map(f64::to_degrees)))?;
        stream.log(entities::FOOT_FORCE, &Scalars::new(base.foot_force))?;
        stream.log(entities::BATTERY, &Scalars::single(base.battery))
    }
}

/// As an image, and as points in the world. `pose` is the camera's there.
pub(crate) fn log_depth(
    stream: &RecordingStream,
    camera: &RobotCamera,
    pose: &Pose,
    frame: &Frame,
) -> RecordingStreamResult<()> {
    let lens = &camera.intrinsics;
    let (Ok(depths), by) = (frame.depths([lens.width, lens.height]), (lens.width / DEPTH_WIDTH).max(1)) else {
        return Ok(());
    };
    let size @ [width, height] = [lens.width, lens.height].map(|side| side.div_ceil(by));
    let pixels = (0..width * height).map(|pixel| [pixel % width * by, pixel / width * by]);
    let depth_at = |[column, row]: [u32; 2]| depths[(row * lens.width + column) as usize];
    let point = |pixel: [u32; 2]| {
        let (metres, [x, y]) =
            (f64::from(u16::from_le_bytes(depth_at(pixel))) / 1e3, lens.unproject(pixel.map(f64::from)));
        (metres > 0.0).then(|| pose.apply([x * metres, y * metres, metres]).map(|metres| metres as f32))
    };
    let points = Points3D::new(pixels.clone().step_by(2).filter_map(point));
    stream.log(entities::points(&camera.name), &points.with_colors([[86, 180, 233]]).with_radii([0.008]))?;
    let image = DepthImage::from_gray16(pixels.flat_map(depth_at).collect::<Vec<u8>>(), size);
    stream.log(entities::depth(&camera.name), &image.with_meter(1000.0).with_depth_range([0.0, 3000.0]))
}
