//! `saccade calibrate directions`.

use std::path::PathBuf;

use saccade_calibrate::{JointZero, Movement, RangeOfMotion, full_range_joints};
use saccade_contract::Robot;
use saccade_support::{InputError, console};
use serde_json::{Map, json};

use super::arm::Arm;
use super::sweep::{self, Until};
use super::{Report, save};
use crate::checklist;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The robot's port, joints and servos. The directions are saved in it
    #[arg(long, value_name = "ROBOT.toml")]
    robot: PathBuf,
}

pub(super) fn run(Args { robot: path }: &Args) -> anyhow::Result<Report> {
    let robot = Robot::load(path)?;
    let (mut arm, joints, mut flipped) = (Arm::open(&robot, path)?, full_range_joints(&robot), Vec::new());
    arm.relax(false)?;
    console::note("The torque is off. Make each movement by hand, by 30° or more, and hold the joint there.");
    for (index, servo) in arm.servos.clone().into_iter().enumerate() {
        let fail =
            |cause: &str, remedy: &str| InputError::new(path.display(), format!("`{}` {cause}", servo.name), remedy);
        let both = Movement::both(&robot, &servo.name).ok_or_else(|| {
            fail("turns none of the file's bodies, so its direction cannot be described", "set its `reversed` by hand")
        })?;
        let request = |movement: &Movement| request_movement(&mut arm, index, movement, *movement == both[0]);
        let reversed = Movement::measure(&both, servo.reversed, request)?;
        let remedy = "check that its servo has the id that the file gives it";
        let reversed = reversed.ok_or_else(|| fail("was not seen to turn as asked", remedy))?;
        if let Some(joint) = joints.iter().find(|joint| joint.name == servo.name && reversed != servo.reversed) {
            flipped.push(servo.with_direction(joint, reversed).map_err(|cause| fail(&cause, "sweep it again"))?);
        }
    }
    let robot = Robot::try_update(path, |robot| {
        checklist::migrate(robot);
        checklist::remove(robot, checklist::DIRECTIONS);
        let applied = flipped.iter().try_for_each(|zero| zero.apply(robot));
        applied.map_err(|cause| InputError::new(path.display(), cause, "measure again"))
    })?;

    let (mut lines, mut joints) = (Vec::new(), Map::new());
    for JointZero { name, reversed, .. } in JointZero::all_of(&robot) {
        lines.push(format!("{name:<16}{}", if reversed { "reversed" } else { "as modelled" }));
        joints.insert(name, json!({ "reversed": reversed }));
    }
    let saved =
        if flipped.is_empty() { format!("Saved in {}.", path.display()) } else { save::saved_message(&robot, path) };
    Ok(Report { object: json!({ "joints": joints }), lines: [lines, vec![saved]].concat() })
}

/// Requests one movement. Returns whether the servo's ticks rose, if that was clear.
fn request_movement(arm: &mut Arm, index: usize, movement: &Movement, is_first: bool) -> anyhow::Result<Option<bool>> {
    let (name, mut motions) = (arm.servos[index].name.clone(), vec![RangeOfMotion::default(); arm.servos.len()]);
    let until = Until::Enter("run it from a terminal");
    sweep::record(arm, &format!("`{name}`: {}", movement.words), until, &mut motions, &[index])?;
    let rose = motions[index].rose();
    let other = arm.servos.iter().zip(&motions).find(|(_, motion)| motion.rose().is_some());
    console::note(match (rose, other) {
        (None, Some((other, _))) => format!("The servo of `{}` turned, and not that of `{name}`.", other.name),
        (None, None) => format!("`{name}` did not end far enough from where it began."),
        (Some(rose), _) if is_first && (rose != movement.rises) != arm.servos[index].reversed => {
            format!("`{name}` counted the other way than the robot file says. It takes two movements to be sure.")
        }
        _ => return Ok(rose),
    });
    Ok(rose)
}
