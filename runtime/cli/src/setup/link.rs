//! Finds the robot's serial port, and detects its controller.

use std::path::{Path, PathBuf};

use saccade_calibrate::JointZero;
use saccade_contract::{ControllerKind, Robot};
use saccade_control::{Clock, SystemClock};
use saccade_link::{BusError, LinkError, ProvisioningError, read_provision};
use saccade_support::escape::shell_path;
use saccade_support::{InputError, console};

use super::prompter::Prompter;
use crate::calibrate::eeprom;
use crate::{Refused, port};

/// Nothing is sent to a port before the user has confirmed that it is the robot's. `ports` lists the ports.
pub(super) fn choose_port(user: &mut Prompter, mut ports: impl FnMut() -> Vec<PathBuf>) -> Result<String, InputError> {
    let fail = |cause: &str| InputError::new("the robot's port", cause, "check its USB cable, or name it with --port");
    if ports().is_empty() {
        user.wait("No USB serial port was found. Plug in the robot's USB cable and its power supply.")?;
    }
    let found = ports();
    let name = |port: &PathBuf| port.to_string_lossy().into_owned();
    let question = |only: &Path| format!("The only USB serial port is {}. Is that the robot's?", only.display());
    match &found[..] {
        [only] if user.confirm(&question(only))? => return Ok(name(only)),
        [] | [_] => return Err(fail("was not found")),
        _ => {}
    }
    (1..).zip(&found).for_each(|(number, port)| console::note(format_args!("  {number}. {}", port.display())));
    let question = "Which is the robot's port? Type its number, or unplug its USB cable and press Enter.";
    if let Some(index) = user.choose(question, &Vec::from_iter(0..found.len()))? {
        return Ok(name(&found[index]));
    }
    let left = ports();
    let [gone] = found.iter().filter(|port| !left.contains(port)).collect::<Vec<_>>()[..] else {
        return Err(fail("cannot be told, as not just one went away"));
    };
    user.wait("Plug it in again.")?;
    Ok(name(ports().iter().find(|port| !left.contains(port)).unwrap_or(gone)))
}

/// Detects the controller, starting with the kind that the file expects. It only reads.
pub(super) fn probe(robot: &Robot, path: &Path) -> anyhow::Result<ControllerKind> {
    let mut kinds = [ControllerKind::None, ControllerKind::Board];
    kinds.sort_by_key(|&kind| kind != robot.link.controller);
    for kind in kinds {
        if if kind == ControllerKind::Board { has_board(robot, path)? } else { has_servos(robot, path)? } {
            return Ok(kind);
        }
    }
    let remedy = "switch on the servos' own power supply, as USB does not power them, and check the cable to the first \
                  servo; on Waveshare's adapter, set both jumpers to B";
    Err(InputError::new(&robot.link.port, "has neither servos nor a saccade board that answer", remedy).into())
}

fn has_board(robot: &Robot, path: &Path) -> anyhow::Result<bool> {
    let clock = SystemClock::start();
    match read_provision(&mut port::open(robot, path)?, || clock.now()) {
        Ok(_) | Err(ProvisioningError::Unreadable(_)) => Ok(true),
        Err(ProvisioningError::Link(LinkError::NoAnswer { .. })) => Ok(false),
        Err(error) => Err(Refused(format!("{}: {error}", robot.link.port)).into()),
    }
}

fn has_servos(robot: &Robot, path: &Path) -> anyhow::Result<bool> {
    let mut bus = eeprom::bus_on(port::open_adapter(&robot.link.port, "--port", robot)?);
    let (servos, mut silent) = (JointZero::all_of(robot), Vec::new());
    for (name, id) in servos.iter().filter_map(|servo| Some((&servo.name, servo.id?))) {
        match bus.position(id) {
            Err(BusError::Silent(_)) => silent.push(format!("{id} (`{name}`)")),
            answer => drop(answer?),
        }
    }
    if silent.is_empty() || silent.len() == servos.len() {
        return Ok(silent.len() < servos.len());
    }
    let remedy = format!(
        "check the cables between the servos. New ones all have id 1: connect each alone, and run `saccade calibrate \
         joints --robot {} --set-id ID`",
        shell_path(path)
    );
    Err(InputError::new(&robot.link.port, format!("has no answer from servo {}", silent.join(", ")), remedy).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The ports are each of `lists` in turn.
    fn chosen(script: &[(&'static str, &'static str)], lists: &[&[&str]]) -> Result<String, String> {
        let mut lists = lists.iter();
        let ports = || lists.next().unwrap().iter().map(PathBuf::from).collect();
        choose_port(&mut Prompter::scripted(script), ports).map_err(|error| error.to_string())
    }

    #[test]
    fn a_port_is_used_only_once_its_owner_has_picked_it() {
        let (none, one, two): (&[&str], &[&str], &[&str]) = (&[], &["leader"], &["follower", "leader"]);
        assert_eq!(chosen(&[("Plug in", ""), ("is leader", "yes")], &[none, one]).unwrap(), "leader");
        assert!(chosen(&[("is leader", "no")], &[one, one]).unwrap_err().contains("--port"));
        assert!(chosen(&[("Plug in", "")], &[none, none]).unwrap_err().contains("was not found"));
        assert_eq!(chosen(&[("Which", "2")], &[two, two]).unwrap(), "leader");
        let replugged = chosen(&[("unplug", ""), ("again", "")], &[two, two, one, &["leader", "renamed"]]);
        assert_eq!(replugged.unwrap(), "renamed");
        assert!(chosen(&[("unplug", "")], &[two, two, two]).unwrap_err().contains("cannot be told"));
    }
}
