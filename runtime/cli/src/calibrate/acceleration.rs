//! The servos' own acceleration limit, whose factory setting is below a joint's.

use std::path::Path;

use saccade_contract::Robot;
use saccade_link::BusError;
use saccade_support::console;

use super::arm::Arm;
use super::eeprom::{Backup, Bus, id_of};

/// One unit of register 85, in radians per second squared: 100 ticks.
const UNIT: f64 = 100.0 * std::f64::consts::TAU / 4096.0;
/// As LeRobot sets it.
const MAX_SETTING: u8 = 254;
/// LeRobot's setting is 3% short of a gripper's limit, which no policy notices.
const SUFFICIENT_RATIO: f64 = 0.95;

/// In radians per second squared. A zero in either register means no limit.
pub(super) fn limit_of(registers: [u8; 2]) -> f64 {
    Some(f64::from(registers[0]) * f64::from(registers[1]) * UNIT).filter(|&limit| limit > 0.0).unwrap_or(f64::INFINITY)
}

/// None for a servo that has no such registers.
pub(super) fn read(bus: &mut Bus, id: u8) -> Result<Option<[u8; 2]>, BusError> {
    match bus.acceleration(id) {
        Err(BusError::Silent(_)) => bus.position(id).map(|_| None),
        read => read.map(Some),
    }
}

/// The register values for a joint with this limit. None if the current ones suffice.
fn raised(registers: [u8; 2], needed: f64) -> Option<[u8; 2]> {
    (limit_of(registers) < SUFFICIENT_RATIO * needed)
        .then(|| [MAX_SETTING, (SUFFICIENT_RATIO * needed / limit_of([MAX_SETTING, 1])).ceil() as u8])
}

/// Offers to raise it wherever it is too low. `backup` is one that was already taken, and `confirm` asks the user.
pub(crate) fn offer(
    arm: &mut Arm,
    (robot, path): (&Robot, &Path),
    backup: Option<Backup>,
    confirm: impl FnOnce(&str) -> anyhow::Result<bool>,
) -> anyhow::Result<()> {
    let (servos, mut updates) = (arm.servos.clone(), Vec::new());
    let Some(bus) = arm.bus() else { return Ok(()) };
    for servo in &servos {
        let Some(joint) = robot.joints.iter().find(|joint| joint.name == servo.name) else { continue };
        let (id, needed) = (id_of(servo), joint.max_acceleration);
        let Some((old, new)) = read(bus, id)?.and_then(|old| Some((old, raised(old, needed)?))) else { continue };
        let (limit, name) = (limit_of(old), &joint.name);
        console::note(format!("servo {id} speeds up and brakes at {limit:.1} rad/s², and `{name}` needs {needed}"));
        updates.push((id, new));
    }
    let question = "Raise the servos' acceleration (registers 85 and 86), so that they follow and stop in time?";
    if updates.is_empty() || !confirm(question)? {
        return Ok(());
    }
    backup.map_or_else(|| Backup::take(bus, &servos), Ok)?.save(path)?;
    arm.relax(false)?;
    let Some(bus) = arm.bus() else { return Ok(()) };
    for (id, registers) in updates {
        match bus.store_acceleration(id, registers) {
            // Feetech documents these registers as read-only, and some firmware may enforce that.
            Err(BusError::NotKept { .. }) => {
                console::note(format_args!("warning: servo {id} does not take a new acceleration"))
            }
            stored => stored.map(|()| console::note(format_args!("servo {id}: {:.0} rad/s²", limit_of(registers))))?,
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_factorys_acceleration_is_raised_and_lerobots_or_none_is_left() {
        assert_eq!((limit_of([50, 1]) * 10.0).round(), 77.0);
        assert_eq!([20.0, 40.0, 60.0].map(|needed| raised([50, 1], needed)), [[254, 1], [254, 1], [254, 2]].map(Some));
        assert_eq!([raised([254, 1], 40.0), raised([254, 0], 2000.0), raised([50, 1], 7.0)], [None; 3]);
    }
}
