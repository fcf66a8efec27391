//! `saccade provision`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use saccade_contract::{Robot, from_microradians};
use saccade_control::{Clock, SystemClock};
use saccade_link::{ProvisioningError, read_provision, write_provision};
use saccade_protocol::{Actuator, JointProvision, Provision, PwmServo, Reason, State};
use saccade_support::{console, escape};

use crate::{Refused, port};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The robot's port, joints and servos
    #[arg(long, value_name = "ROBOT.toml")]
    robot: PathBuf,
    /// Do not ask for confirmation
    #[arg(long)]
    yes: bool,
}

pub(crate) fn run(args: &Args, json: bool) -> anyhow::Result<()> {
    let approve = |_, lines: Vec<String>| review(&lines, args.yes);
    let (changed, joints) = store(&args.robot, Duration::ZERO, approve)?;
    let message = if changed { "Stored on the board, and read back." } else { "The board already has these settings." };
    console::answer(json, serde_json::json!({ "changed": changed, "joints": joints }), [message])
}

/// Shows what will change, and asks.
pub(crate) fn review(lines: &[String], is_confirmed: bool) -> anyhow::Result<()> {
    lines.iter().map(escape::line).for_each(console::note);
    if !is_confirmed {
        let request = "A wrong zero or range lets a joint hit its stops. Type yes to store this on the board:";
        console::confirm(request, "provision", "the board is unchanged")?;
    }
    Ok(())
}

/// Gives the board the robot file's settings, waiting this long for it to disarm. If they differ from its own,
/// `approve` is told whether it has any, and what will change. Returns whether they did, and the number of joints.
pub(crate) fn store(
    robot_file: &Path,
    timeout: Duration,
    approve: impl FnOnce(bool, Vec<String>) -> anyhow::Result<()>,
) -> anyhow::Result<(bool, usize)> {
    let otherwise = "nothing needs provisioning: `saccade run` reads the limits from the file";
    let (robot, wanted, mut port) = port::open_board(robot_file, otherwise)?;
    let clock = SystemClock::start();
    let refused = |error: ProvisioningError| Refused(format!("{}: {error}", robot.link.port));
    let stored = match read_provision(&mut port, || clock.now()) {
        // Replacing it is the remedy.
        Err(ProvisioningError::Unreadable(_)) => None,
        other => other.map_err(refused)?,
    };

    let changed = stored.as_ref() != Some(&wanted);
    if changed {
        approve(stored.is_some(), comparison(&robot, stored.as_ref(), &wanted))?;
        let until = clock.now() + timeout;
        let is_relaxing = |error: &ProvisioningError| {
            matches!(error, ProvisioningError::Refused(refusal)
                if refusal.reason == Reason::WrongState && !State::from(refusal.found as u8).is_latched())
        };
        while let Err(error) = write_provision(&mut port, &wanted, || clock.now()) {
            if clock.now() >= until || !is_relaxing(&error) {
                return Err(refused(error).into());
            }
            clock.sleep(Duration::from_millis(250));
        }
    }
    Ok((changed, wanted.joints.len()))
}

/// Each joint as it will be, and as it was where that differs.
fn comparison(robot: &Robot, stored: Option<&Provision>, wanted: &Provision) -> Vec<String> {
    let mut lines = vec![match stored {
        Some(old) => format!("The board has {} joints and a bus at {} baud.", old.joints.len(), old.bus_baud),
        None => "The board has no settings yet.".to_owned(),
    }];
    lines.push(format!("It will have {} joints and a bus at {} baud:", wanted.joints.len(), wanted.bus_baud));
    for (index, (joint, new)) in robot.joints.iter().zip(&wanted.joints).enumerate() {
        lines.push(format!("  {:<16}{}", joint.name, describe(new)));
        if let Some(old) = stored.and_then(|stored| stored.joints.get(index)).filter(|&old| old != new) {
            lines.push(format!("  {:>15} {}", "was", describe(old)));
        }
    }
    lines
}

fn describe(JointProvision { actuator, limits, relax_last, .. }: &JointProvision) -> String {
    let mut parts = vec![match actuator {
        Actuator::Feetech(servo) => {
            let reversed = if servo.reversed { ", reversed" } else { "" };
            format!("servo {} (model {}, zero {}{reversed})", servo.id, servo.model, servo.zero_tick)
        }
        Actuator::Pwm(PwmServo { channel, zero_pulse_us, nanoseconds_per_radian, rest }) => {
            let (slope, rest) = (f64::from(*nanoseconds_per_radian) / 1e3, from_microradians(*rest));
            format!("PWM {channel} (zero {zero_pulse_us} µs, {slope} µs/rad, rest {rest} rad)")
        }
        other => format!("{other:?}"),
    }];
    let (motion, millionths) = (limits.motion, |value: u32| f64::from(value) / 1e6);
    parts.push(format!("{:.3} to {:.3} rad", from_microradians(motion.min), from_microradians(motion.max)));
    parts.push(format!("{} rad/s, {} rad/s²", millionths(motion.max_speed), millionths(motion.max_acceleration)));
    parts.push(format!("torque {}%", f64::from(limits.max_torque) / 10.0));
    parts.push(format!("lag {} rad, {} °C", millionths(limits.max_tracking_error), limits.max_temperature));
    parts.push(match [limits.min_voltage, limits.max_voltage] {
        [0, u16::MAX] => "any voltage".to_owned(),
        [low, high] => format!("{} to {} V", f64::from(low) / 1e3, f64::from(high) / 1e3),
    });
    parts.extend(relax_last.then(|| "relaxes last".to_owned()));
    parts.join(", ")
}
