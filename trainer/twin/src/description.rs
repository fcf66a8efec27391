//! The twin's robot as its robot file has it, and as it really is.

use saccade_contract::{Actuator, ControllerKind, Mechanics, PolicyCamera, Response, Robot, RobotCamera};
use saccade_sim::Task;
use saccade_support::InputError;

use crate::fault::Kind;
use crate::{Firmware, Options, assembly, camera, miscalibration, servo};

/// How far each camera is from where the robot file says, in metres, unless it is miscalibrated: 5 mm in all.
const CAMERA_SHIFT: [f64; 3] = [0.003, -0.003, 0.002_646];
/// The servos' stiffness, as a fraction of the model's, where that is not the STS3215's published one.
const OTHER_SERVO_GAIN: f64 = 0.8;

/// The robot file that its owner would write. The cameras have no sources yet.
pub(crate) fn nominal(task: &Task, port: &str, options: &Options) -> Robot {
    let mut robot = task.describe_robot(port);
    for servo in &mut robot.servos {
        servo.voltage = Some(servo::SAFE_VOLTS);
        // Its registers say nothing of a servo that is not an STS3215, so its owner has measured it.
        let other = servo.mechanics.filter(|model| options.preset.gain(model).is_none());
        servo.response = other.map(|model| response(&model, options));
    }
    if options.miscalibration.is_none() {
        assembly::record_sweeps(&mut robot, options);
    }
    if options.firmware == Firmware::None {
        robot.link.controller = ControllerKind::None;
    }
    let describe = |trained: &PolicyCamera| {
        let fitted = task.measurements().camera(&trained.name);
        let lens = fitted.and_then(|camera| camera.intrinsics.rescaled(options.frame_size.map(u32::from)));
        let lens = lens.unwrap_or_else(|| camera::intrinsics(trained, options));
        let mut camera = RobotCamera::new(&trained.name, "", trained.pose, lens);
        (camera.parent, camera.delay) = (trained.parent.clone(), Some(options.camera_delay.as_secs_f64()));
        camera.fps = camera::FRAME_RATE.into();
        camera
    };
    robot.cameras = task.contract().cameras.iter().map(describe).collect();
    robot
}

fn response(model: &Mechanics, options: &Options) -> Response {
    let gain = options.preset.gain(model).unwrap_or(model.gain * OTHER_SERVO_GAIN);
    Response { gain, damping: model.damping, backlash: options.backlash.abs() }
}

/// Its zeros are those of servos that have been centred.
pub(crate) fn actual(nominal: &Robot, options: &Options) -> Robot {
    let (mut robot, mut extra_delay) = (nominal.clone(), 0.0);
    robot.servos.iter_mut().for_each(|servo| servo.response = servo.mechanics.map(|model| response(&model, options)));
    if let Some(seed) = options.miscalibration {
        miscalibration::apply(&mut robot, seed);
        if options.firmware == Firmware::None {
            miscalibration::reverse_one(&mut robot, seed);
        }
        extra_delay = miscalibration::EXTRA_DELAY.as_secs_f64();
    } else {
        robot.cameras.iter_mut().for_each(|camera| camera.pose = camera.pose.displaced(CAMERA_SHIFT, [0.0; 3]));
    }
    for own in &mut robot.servos {
        let Actuator::Feetech { id, zero_tick, .. } = &mut own.actuator else { continue };
        let slip = |fault: &crate::Fault| {
            if let Kind::ZeroOff(own, radians) = fault.kind
                && own == *id
            {
                radians
            } else {
                0.0
            }
        };
        *zero_tick = zero_tick
            .saturating_add_signed((options.faults.iter().map(slip).sum::<f64>() / servo::RADIANS_PER_TICK) as i16);
    }
    robot.cameras.iter_mut().for_each(|camera| camera.delay = camera.delay.map(|delay| delay + extra_delay));
    robot.link.command_delay = Some(options.command_delay.as_secs_f64() + extra_delay);
    robot
}

/// The owner's own file if there is one, on the twin's port.
pub(crate) fn believed(nominal: &Robot, options: &Options) -> Result<Robot, InputError> {
    let Some(mut robot) = options.robot.clone() else { return Ok(nominal.clone()) };
    let names = |robot: &Robot| robot.joints.iter().map(|joint| joint.name.clone()).collect::<Vec<_>>();
    if (&robot.model, names(&robot)) != (&nominal.model, names(nominal)) {
        let cause = format!("is for another arm than this twin's `{}`", nominal.model);
        return Err(InputError::new("the robot file", cause, "give one that began as this twin's own"));
    }
    (robot.link.port, robot.link.controller) = (nominal.link.port.clone(), nominal.link.controller);
    // Other cameras' addresses may be real ones, which a simulated run has no business opening.
    robot.cameras.retain(|camera| nominal.cameras.iter().any(|own| own.name == camera.name));
    Ok(robot)
}
