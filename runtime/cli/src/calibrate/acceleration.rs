//! The servos' own limit on acceleration, which from the factory is below a joint's.

use std::path::Path;

use saccade_contract::Robot;
use saccade_link::BusError;

use super::arm::Arm;
use super::eeprom::{Backup, Bus, id_of};
use crate::console;

/// One unit of register 85, in radians per second squared: 100 ticks.
const UNIT: f64 = 100.0 * std::f64::consts::TAU / 4096.0;
/// As LeRobot sets it.
const HIGHEST: u8 = 254;
/// LeRobot's setting is 3% short of a gripper's limit, which no policy notices.
const ENOUGH: f64 = 0.95;

/// In radians per second squared. A zero in either register means no limit.
pub(super) fn given_by(registers: [u8; 2]) -> f64 {
    Some(f64::from(registers[0]) * f64::from(registers[1]) * UNIT).filter(|&most| most > 0.0).unwrap_or(f64::INFINITY)
}

/// None for a servo that has no such registers.
pub(super) fn read(bus: &mut Bus, id: u8) -> Result<Option<[u8; 2]>, BusError> {
    match bus.acceleration(id) {
        Err(BusError::Silent(_)) => bus.position(id).map(|_| None),
        read => read.map(Some),
    }
}

/// The registers that a joint with this limit needs, unless it has enough.
fn raised(registers: [u8; 2], needed: f64) -> Option<[u8; 2]> {
    (given_by(registers) < ENOUGH * needed).then(|| [HIGHEST, (ENOUGH * needed / given_by([HIGHEST, 1])).ceil() as u8])
}

/// Offers to raise it wherever it is too low. `backup` is one that has been taken already, and `agrees` asks.
pub(crate) fn offer(
    arm: &mut Arm,
    (robot, path): (&Robot, &Path),
    backup: Option<Backup>,
    agrees: impl FnOnce(&str) -> anyhow::Result<bool>,
) -> anyhow::Result<()> {
    let (servos, mut wanted) = (arm.servos.clone(), Vec::new());
    let Some(bus) = arm.bus() else { return Ok(()) };
    for (servo, joint) in
        servos.iter().filter_map(|it| Some((it, robot.joints.iter().find(|joint| joint.name == it.name)?)))
    {
        let (id, needed) = (id_of(servo), joint.max_acceleration);
        let Some((old, new)) = read(bus, id)?.and_then(|old| Some((old, raised(old, needed)?))) else { continue };
        console::note(format_args!(
            "servo {id} speeds up and brakes at {:.1} rad/s², and `{}` needs {needed}",
            given_by(old),
            joint.name
        ));
        wanted.push((id, new));
    }
    let question = "Raise the servos' acceleration (registers 85 and 86), so that they follow and stop in time?";
    if wanted.is_empty() || !agrees(question)? {
        return Ok(());
    }
    backup.map_or_else(|| Backup::take(bus, &servos), Ok)?.save(path)?;
    arm.relax(false)?;
    let Some(bus) = arm.bus() else { return Ok(()) };
    for (id, registers) in wanted {
        match bus.store_acceleration(id, registers) {
            // Its maker calls them read-only, and some firmware may mean it.
            Err(BusError::NotKept { .. }) => {
                console::note(format_args!("warning: servo {id} does not take a new acceleration"))
            }
            stored => stored.map(|()| console::note(format_args!("servo {id}: {:.0} rad/s²", given_by(registers))))?,
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_factorys_acceleration_is_raised_and_lerobots_or_none_is_left() {
        assert_eq!((given_by([50, 1]) * 10.0).round(), 77.0);
        assert_eq!([20.0, 40.0, 60.0].map(|needed| raised([50, 1], needed)), [[254, 1], [254, 1], [254, 2]].map(Some));
        assert_eq!([raised([254, 1], 40.0), raised([254, 0], 2000.0), raised([50, 1], 7.0)], [None; 3]);
    }
}
