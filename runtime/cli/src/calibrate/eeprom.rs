//! Writes to the servos' EEPROM. Each write follows a backup and a confirmation, and is read back.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use saccade_calibrate::JointZero;
use saccade_contract::Robot;
use saccade_control::{Clock, SystemClock};
use saccade_link::{BusError, Homing, SerialPort, ServoBus};
use saccade_support::{InputError, console, document, files};
use serde::{Deserialize, Serialize};

use super::{acceleration, save};
use crate::checklist;
use crate::streams::{STOP_SIGNALS, Streams};

const FORMAT: u32 = 2;

pub(crate) type Bus = ServoBus<SerialPort, Box<dyn FnMut() -> Duration + Send>>;

pub(crate) fn bus_on(port: SerialPort) -> Bus {
    let clock = SystemClock::start();
    ServoBus::new(port, Box::new(move || clock.now()))
}

pub(super) fn id_of(servo: &JointZero) -> u8 {
    servo.id.expect("a robot file's servos have ids")
}

/// Disables torque, after asking if any is on.
pub(super) fn relax(bus: &mut Bus, ids: &[u8], is_confirmed: bool) -> anyhow::Result<()> {
    let powered = ids.iter().map(|&id| bus.is_powered(id)).collect::<Result<Vec<_>, _>>()?;
    if powered.contains(&true) && !is_confirmed {
        let request = "The servos are powered, and the arm may fall. Support it, and type yes to switch them off:";
        console::confirm(request, "the calibration", "the servos are still powered")?;
    }
    Ok(ids.iter().try_for_each(|&id| bus.relax(id))?)
}

/// Checks a file's homing offsets against the servos', which is all that tells two arms of one model apart.
pub(super) fn verify(bus: &mut Bus, zeros: &[JointZero], file: &Path) -> anyhow::Result<()> {
    let fail = |cause: String, remedy: &str| Err(InputError::new(file.display(), cause, remedy).into());
    for zero in zeros {
        let Some((id, sweep)) = zero.id.zip(zero.sweep) else {
            return fail("does not record the servos' homing offsets".to_owned(), "leave out --verify");
        };
        let (held, expected) = (Homing::of(&bus.eeprom(id)?).map_or(0, |homing| homing.offset), sweep.homing_offset);
        if held != expected {
            let name = &zero.name;
            let cause =
                format!("is for another arm: it gives `{name}` the offset {expected}, and servo {id} holds {held}");
            return fail(cause, "give this arm's newest file, or run `saccade calibrate joints`");
        }
    }
    Ok(())
}

/// Servos' EEPROM contents, and the zeros that went with them.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Backup {
    format: u32,
    servos: Vec<ServoBackup>,
    pub(super) zeros: Vec<JointZero>,
    /// Where it has been saved.
    #[serde(skip)]
    file: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ServoBackup {
    id: u8,
    eeprom: Vec<u8>,
    /// Registers 85 and 86, since format 2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    acceleration: Option<[u8; 2]>,
}

impl ServoBackup {
    fn read(bus: &mut Bus, id: u8) -> Result<Self, BusError> {
        Ok(Self { id, eeprom: bus.eeprom(id)?, acceleration: acceleration::read(bus, id)? })
    }
}

impl Backup {
    pub(super) fn take(bus: &mut Bus, zeros: &[JointZero]) -> Result<Self, BusError> {
        let servos = zeros.iter().map(|zero| ServoBackup::read(bus, id_of(zero))).collect::<Result<_, _>>()?;
        Ok(Self { format: FORMAT, servos, zeros: zeros.to_vec(), file: None })
    }

    /// For a servo that is not in the robot file yet.
    pub(super) fn take_one(bus: &mut Bus, id: u8) -> Result<Self, BusError> {
        Ok(Self { format: FORMAT, servos: vec![ServoBackup::read(bus, id)?], zeros: Vec::new(), file: None })
    }

    pub(super) fn load(path: &Path) -> Result<Self, InputError> {
        let backup: Self = document::parse_json(&files::read_text(path)?, path.display(), FORMAT)?;
        if !backup.is_complete() {
            let remedy = "give one that a sweep made; to undo a change of id, use --set-id again";
            return Err(InputError::new(path.display(), "is not a whole backup of an arm's servos", remedy));
        }
        Ok(backup)
    }

    /// Whether it has the EEPROM of each servo that it has a zero for. Restoring it must write to no other.
    fn is_complete(&self) -> bool {
        let ids = self.homings().into_iter().map(|(id, _)| Some(id));
        !self.zeros.is_empty() && ids.eq(self.zeros.iter().map(|zero| zero.id))
    }

    /// Saves it beside the robot file, under an unused name. Only the first call writes.
    pub(super) fn save(&mut self, robot_file: &Path) -> anyhow::Result<PathBuf> {
        if let Some(path) = &self.file {
            return Ok(path.clone());
        }
        let mut names = (1..).map(|number| robot_file.with_extension(format!("servos-{number}.json")));
        let path = names.find(|path| path.symlink_metadata().is_err()).unwrap_or_default();
        files::write_atomic(&path, &serde_json::to_vec(self)?)?;
        console::note(format_args!("What the servos hold now is saved in {}.", path.display()));
        Ok(self.file.insert(path).clone())
    }

    pub(super) fn homing(&self, id: u8) -> Option<Homing> {
        Homing::of(&self.servos.iter().find(|servo| servo.id == id)?.eeprom)
    }

    pub(super) fn restore_accelerations(&self, bus: &mut Bus) -> Result<(), BusError> {
        for (id, registers) in self.servos.iter().filter_map(|servo| Some((servo.id, servo.acceleration?))) {
            if acceleration::read(bus, id)?.is_some_and(|held| held != registers) {
                bus.store_acceleration(id, registers)?;
            }
        }
        Ok(())
    }

    pub(super) fn homings(&self) -> Vec<(u8, Homing)> {
        self.servos.iter().filter_map(|servo| Some((servo.id, Homing::of(&servo.eeprom)?))).collect()
    }
}

/// New homings for an arm's servos, and the zeros that go with them.
pub(super) struct HomingUpdate<'a> {
    pub(super) homings: Vec<(u8, Homing)>,
    pub(super) zeros: &'a [JointZero],
    pub(super) robot_file: &'a Path,
    pub(super) is_confirmed: bool,
    /// Goes into `to_check` together with the zeros.
    pub(super) check_after: Option<&'a str>,
}

impl HomingUpdate<'_> {
    /// Changes the servos and the robot file together, or rolls back. If the rollback fails too, as on a power cut, an
    /// entry stays in `to_check` and blocks arming.
    pub(super) fn apply(&self, bus: &mut Bus, before: &mut Backup) -> anyhow::Result<Robot> {
        let old: Vec<_> = self.homings.iter().filter_map(|&(id, _)| Some((id, before.homing(id)?))).collect();
        let (path, is_whole_arm) = (self.robot_file, old.len() == before.servos.len());
        save::apply_zeros(&mut Robot::load(path)?, self.zeros, path)?;
        for ((id, new), (_, old)) in self.homings.iter().zip(&old) {
            let [old, new] =
                [old, new].map(|it| format!("offset {}, ticks {} to {}", it.offset, it.limits[0], it.limits[1]));
            console::note(format_args!("servo {id}: {new} (was {old})"));
        }
        if !self.is_confirmed {
            let request =
                "Other programs' calibrations of this arm will no longer hold. Type yes to write to the servos:";
            console::confirm(request, "the calibration", "the servos and the robot file are unchanged")?;
        }
        let entry = checklist::half_written(&before.save(path)?, path);
        let mut store =
            |homings: &[(u8, Homing)]| homings.iter().try_for_each(|(id, homing)| bus.store_homing(*id, homing));
        let write = || -> anyhow::Result<Robot> {
            Robot::update(path, |robot| robot.to_check.push(entry.clone()))?;
            let written = store(&self.homings).map_err(anyhow::Error::from).and_then(|()| {
                Ok(Robot::try_update(path, |robot| {
                    checklist::remove(robot, &entry);
                    robot.to_check.retain(|other| !(is_whole_arm && other.starts_with(checklist::HALF_WRITTEN)));
                    self.check_after.into_iter().for_each(|entry| checklist::add(robot, entry));
                    save::apply_zeros(robot, self.zeros, path)
                })?)
            });
            if let Err(error) = &written {
                store(&old).with_context(|| format!("{error}; check {entry}, as putting it back failed too"))?;
                Robot::update(path, |robot| checklist::remove(robot, &entry))?;
            }
            written.context("the servos were put back as they were")
        };
        // Signals are ignored until the write is complete.
        Streams::start(SystemClock::start())?.serve(&STOP_SIGNALS, || (), write)?
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backups_of_both_formats_open() {
        for (file, acceleration) in [("servos-1.json", None), ("servos-2.json", Some([50, 1]))] {
            let backup = Backup::load(&Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(file)).unwrap();
            assert_eq!((backup.homings().len(), backup.servos[5].acceleration), (6, acceleration));
        }
    }

    #[test]
    fn a_backup_is_whole_only_with_each_zeros_own_servo() {
        let is_complete_after = |damage: fn(&mut Backup)| {
            let mut backup = serde_json::from_str(include_str!("../../fixtures/servos-1.json")).unwrap();
            damage(&mut backup);
            backup.is_complete()
        };
        assert!(is_complete_after(|_| ()));
        assert!(!is_complete_after(|backup| backup.servos[2].id = 254));
        assert!(!is_complete_after(|backup| backup.servos[2].eeprom.clear()));
        assert!(!is_complete_after(|backup| backup.zeros.clear()));
    }
}
