//! Cameras that show a scene, and cameras that only seem to.

use std::cell::Cell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use saccade_contract::{Body, BodyJoint, Geometry, Intrinsics, Pose, Robot, Shape};
use saccade_control::{Event, Level, Report, RunOptions, StopOutcome, StopReason};

use self::CameraFault::{Looped, Reencoded, Repeated, Shade};
use crate::bench::{self, Bench, RESTING, encode_grey, ending, for_episodes};

const SIZE: [usize; 2] = [80, 60];
/// The policy's cameras, in its order.
const FIXED: usize = 0;
const WRIST: usize = 1;
/// Optical frames that look straight down.
const DOWN: [f64; 4] = [0.0, 1.0, 0.0, 0.0];
const ARM_HEIGHT: f64 = 0.2;

/// A bar that swings over the scene, with `side` on its tip and `front` above it.
fn robot() -> Robot {
    let mut robot = bench::robot();
    let at = |position| Pose { position, ..Pose::IDENTITY };
    let geometry = Geometry::Box { half_size: [0.03, 0.02, 0.001] };
    let shape = |x| Shape { geometry: geometry.clone(), pose: at([x, 0.0, 0.0]), colour: [0; 3] };
    let shapes = [0.03, 0.09, 0.15, 0.21, 0.27].map(shape).into();
    let hinge = Some(BodyJoint::new("base".to_owned(), [0.0, 0.0, 1.0]));
    robot.bodies.push(Body { hinge, shapes, ..Body::new("bar", at([0.0, 0.0, ARM_HEIGHT])) });
    robot.cameras.iter_mut().for_each(|camera| camera.intrinsics = Intrinsics::pinhole(80, 60, 1.0));
    robot.cameras[1].parent = Some("bar".to_owned());
    robot.cameras[1].pose = Pose { position: [0.3, 0.0, -0.01], orientation: DOWN };
    robot.cameras[2].pose = Pose { position: [0.15, 0.05, 0.8], orientation: DOWN };
    robot.cameras.iter_mut().for_each(|camera| camera.delay = Some(0.04));
    robot
}

/// From 0 to 1.
fn hash_noise(parts: [i64; 3]) -> f64 {
    let mix = |state: u64, &part: &i64| (state ^ part as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
    (parts.iter().chain(&[0]).fold(1, mix) % 1000) as f64 / 1000.0
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum CameraFault {
    Repeated,
    /// With a new quality and new noise each time.
    Reencoded,
    /// The last four frames, round and round.
    Looped,
    Shade(u8),
}

#[derive(Clone, Copy)]
struct Scene {
    /// Which camera is plugged in as each of the policy's.
    sources: [usize; 2],
    grain: f64,
    noise: f64,
    delay_frames: usize,
    /// Each frame is sent twice, exposure swings by a quarter, and a hand comes and goes.
    is_dynamic: bool,
    /// What a camera suffers from the fourth policy step on.
    fault: Option<(usize, CameraFault)>,
    /// Whether `base` begins at its start pose.
    is_at_start: bool,
    action: [f32; 2],
}

const SCENE: Scene = Scene {
    sources: [FIXED, WRIST],
    grain: 40.0,
    noise: 1.5,
    delay_frames: 1,
    is_dynamic: false,
    fault: None,
    is_at_start: false,
    action: [0.0, -0.4],
};

impl Scene {
    fn render(&self, robot: &Robot, source: usize, angle: f64, frame: i64) -> Vec<u8> {
        let (camera, bar) = (&robot.cameras[2 - source], robot.body_poses(&[angle])[0]);
        let (eye, to_bar) = (if source == WRIST { bar.then(&camera.pose) } else { camera.pose }, bar.inverse());
        let pixel = |at: usize| {
            let (column, row, lens) = (at % SIZE[0], at / SIZE[0], &camera.intrinsics);
            let (x, y) = ((column as f64 - lens.cx) / lens.fx, (row as f64 - lens.cy) / lens.fy);
            let below = |depth: f64| eye.apply([x * depth, y * depth, depth]);
            let [along, beside, _] = to_bar.apply(below(eye.position[2] - ARM_HEIGHT));
            let cell = below(eye.position[2]).map(|metres| (metres / eye.position[2] * 16.0).floor() as i64);
            let shade = match source {
                _ if self.is_dynamic && frame / 20 % 2 == 1 && (column as i64 - frame % 20 * 4).abs() < 16 => {
                    100.0 + 60.0 * hash_noise([column as i64 / 3 - frame, row as i64 / 3, 1])
                }
                FIXED if (0.0..0.3).contains(&along) && beside.abs() < 0.02 => 60.0,
                // Fingers, which the robot file does not draw.
                WRIST if row > 44 && (28..52).contains(&column) => 60.0,
                _ => 150.0 + self.grain * hash_noise([cell[0], cell[1], 0]),
            };
            let exposure = if self.is_dynamic { 1.0 + 0.25 * (frame as f64 / 9.0).sin() } else { 1.0 };
            let vignette = 1.0 - 0.4 * (x * x + y * y);
            (shade * exposure * vignette + self.noise * (hash_noise([at as i64, frame, 2]) - 0.5)) as u8
        };
        (0..SIZE[0] * SIZE[1]).map(pixel).collect()
    }

    /// Also returns the milliseconds from the fault's start to the run's end.
    fn run(self, options: RunOptions) -> (Report, Bench, u64) {
        let (robot, mut angles, began) = (robot(), VecDeque::new(), Rc::new(Cell::new(None)));
        let (trigger, fault_time) = (began.clone(), began.clone());
        let bench = Bench::new().after_steps(3, move |world| trigger.set(Some(world.ms)));
        let mut taken: [Vec<(f64, Vec<u8>)>; 2] = Default::default();
        bench.world().action = self.action;
        bench.world().renderer = Some(Box::new(move |frame, position| {
            angles.push_front(position[0]);
            angles.truncate(self.delay_frames + 1);
            [0, 1].map(|camera| {
                let (taken, source) = (&mut taken[camera], self.sources[camera]);
                let fault = self.fault.filter(|&(faulty, _)| faulty == camera && fault_time.get().is_some());
                let (pixels, quality) = match (fault.map(|(_, fault)| fault), taken.last()) {
                    (Some(Repeated), Some((_, last))) => (last.clone(), 100),
                    (Some(Reencoded), Some(&(angle, _))) => {
                        (self.render(&robot, source, angle, frame as i64), 98 + (frame % 3) as u8)
                    }
                    (Some(Looped), _) => (taken[taken.len() - 1 - frame as usize % 4].1.clone(), 100),
                    (Some(Shade(shade)), _) => (vec![shade; SIZE[0] * SIZE[1]], 100),
                    (None, Some((_, last))) if self.is_dynamic && frame % 2 == 1 => (last.clone(), 100),
                    _ => {
                        let angle = angles[angles.len() - 1];
                        taken.push((angle, self.render(&robot, source, angle, frame as i64)));
                        (taken[taken.len() - 1].1.clone(), 100)
                    }
                };
                encode_grey(&pixels, [80, 60], quality)
            })
        }));
        let mut contract = bench::contract();
        contract.episode_steps = Some(30);
        contract.cameras.iter_mut().for_each(|camera| camera.view = Intrinsics::pinhole(24, 24, 0.9));
        if self.is_at_start {
            contract.start_pose[1] = RESTING[0];
        }
        let report = bench.run(contract, self::robot(), options);
        let took = bench.world().ms - began.get().unwrap_or(0);
        (report, bench, took)
    }

    fn run_episode(self) -> (Report, Bench, u64) {
        self.run(RunOptions { pause: Duration::from_millis(600), ..for_episodes(1) })
    }
}

#[test]
fn a_frame_that_repeats_while_the_robot_moves_is_stale() {
    for (camera, name) in [(FIXED, "front"), (WRIST, "side")] {
        for (fault, within_ms) in [(Repeated, 450), (Reencoded, 650), (Looped, 600)] {
            let (report, _, took_ms) = Scene { fault: Some((camera, fault)), ..SCENE }.run_episode();
            assert_eq!(ending(&report), (StopReason::StaleImage, StopOutcome::Holding), "{fault:?}");
            assert!(report.stop.cause.starts_with(&format!("camera `{name}`: it repeats")), "{report:?}");
            assert!(took_ms <= within_ms, "{name}, {fault:?}: {took_ms} ms");
        }
    }
}

#[test]
fn a_black_grey_or_white_image_is_never_acted_on_and_stops_the_robot() {
    for (camera, shade, cause) in [(FIXED, 0, "too dark"), (WRIST, 128, "one shade"), (FIXED, 255, "one shade")] {
        let (report, bench, took_ms) = Scene { fault: Some((camera, Shade(shade))), ..SCENE }.run_episode();
        assert!(report.stop.reason == StopReason::StaleImage && report.stop.cause.contains(cause), "{report:?}");
        assert!(took_ms <= 260, "{took_ms} ms");
        assert!(bench.world().policy_steps.iter().all(|step| step.shades[camera] != shade));
    }
}

#[test]
fn a_black_grey_or_white_image_is_refused_before_arming() {
    for shade in [0, 128, 255] {
        let bench = Bench::new();
        bench.world().faults.bad_frames = vec![encode_grey(&[shade; 256], [16; 2], 90); 99].into();
        let report = bench.run_episodes(1);
        assert_eq!(ending(&report), (StopReason::CheckFailed, StopOutcome::NeverArmed));
        assert!(report.stop.cause.contains("camera `front`"), "{report:?}");
    }
}

#[test]
fn a_dry_run_goes_on_through_blank_frames() {
    let options = RunOptions { dry_run: true, ..for_episodes(1) };
    let (report, ..) = Scene { fault: Some((FIXED, Shade(0))), ..SCENE }.run(options);
    assert_eq!((report.stop.reason, report.steps), (StopReason::Episodes, 30));
}

#[test]
fn a_source_that_is_another_cameras_is_refused_by_name_before_the_policy_acts() {
    let cases = [([WRIST, FIXED], [true; 2]), ([WRIST; 2], [true, false]), ([FIXED; 2], [false, true])];
    for is_at_start in [false, true] {
        for (sources, wrong) in cases {
            let (report, bench, _) = Scene { sources, is_at_start, ..SCENE }.run_episode();
            assert_eq!((report.stop.reason, report.steps), (StopReason::WrongCamera, 0), "{sources:?}: {report:?}");
            assert_eq!(["`front`", "`side`"].map(|name| report.stop.cause.contains(name)), wrong, "{report:?}");
            assert_eq!(bench.world().events.last().unwrap().1, Event::Armed);
        }
    }
}

#[test]
fn real_scenes_raise_no_alarm() {
    let at_start = Scene { is_at_start: true, ..SCENE };
    for (what, scene) in [
        ("the usual scene", SCENE),
        ("no move to the start", at_start),
        ("a plain table", Scene { grain: 0.0, ..at_start }),
        ("a dynamic scene, 200 ms late", Scene { is_dynamic: true, delay_frames: 6, ..at_start }),
        ("a dynamic plain table", Scene { is_dynamic: true, grain: 0.0, ..at_start }),
        ("no noise, 200 ms late", Scene { noise: 0.0, delay_frames: 6, ..SCENE }),
        ("no noise, and a joint that no camera sees", Scene { noise: 0.0, action: [0.4, 0.0], ..SCENE }),
    ] {
        let (report, ..) = scene.run_episode();
        assert_eq!((report.stop.reason, report.steps), (StopReason::Episodes, 30), "{what}: {report:?}");
        let doubts = report.findings.iter().filter(|it| (it.check, it.level) == ("camera_source", Level::Warning));
        assert!(scene.is_dynamic || (doubts.count() > 0) == (scene.grain == 0.0), "{what}: {report:?}");
    }
}
