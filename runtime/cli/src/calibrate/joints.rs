//! `saccade calibrate joints`.

use std::path::{Path, PathBuf};

use saccade_calibrate::{JointZero, Travel};
use saccade_contract::{ControllerKind, InputError, Robot, Sweep};
use saccade_link::BusError;

use super::eeprom::{self, Backup, Bus, Change, id_of};
use super::sweep::HandSweep;
use super::{Answer, keep, show};
use crate::{Refused, console, port};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The robot's port, joints and servos. The zeros are saved in it
    #[arg(long, value_name = "ROBOT.toml")]
    robot: PathBuf,
    /// A bus adapter that is wired to the servos in the board's place. A board never writes their EEPROM
    #[arg(long, value_name = "PORT")]
    bus: Option<String>,
    /// End the sweep after this long, in place of Enter
    #[arg(long, value_name = "N")]
    seconds: Option<u32>,
    /// Leave the servos' EEPROM alone, so that another program's calibration still holds
    #[arg(long, conflicts_with_all = ["set_id", "restore"])]
    keep_eeprom: bool,
    /// In place of a sweep, give this id to the only servo on the bus
    #[arg(long, value_name = "ID", value_parser = clap::value_parser!(u8).range(..=252))]
    set_id: Option<u8>,
    /// Give it to the servo that has this id now, among several
    #[arg(long, value_name = "ID", requires = "set_id", value_parser = clap::value_parser!(u8).range(..=252))]
    from_id: Option<u8>,
    /// In place of a sweep, put the servos and their zeros back as this backup has them
    #[arg(long, value_name = "FILE.json", conflicts_with = "set_id")]
    restore: Option<PathBuf>,
    /// Do not ask for confirmation
    #[arg(long)]
    yes: bool,
}

pub(super) fn run(args: &Args) -> anyhow::Result<Answer> {
    let robot = Robot::load(&args.robot)?;
    calibrate(args, &robot).map_err(|error| match error.is::<BusError>() {
        true => Refused(format!("{}: {error:#}", args.bus.as_ref().unwrap_or(&robot.link.port))).into(),
        false => error,
    })
}

fn calibrate(args: &Args, robot: &Robot) -> anyhow::Result<Answer> {
    let (path, servos) = (&args.robot, JointZero::all_of(robot));
    let sweep = HandSweep { servos: &servos, seconds: args.seconds };
    if servos.is_empty() {
        let remedy = "a PWM servo reports nothing, so set its zero_pulse_us by eye, and run `saccade calibrate pose`";
        return Err(InputError::new(path.display(), "has no bus servos", remedy).into());
    }
    if args.bus.is_none() && robot.link.controller == ControllerKind::Board {
        if args.set_id.is_some() || args.restore.is_some() {
            let remedy = "wire the servos to a USB bus adapter, and name its port with --bus";
            return Err(InputError::new(path.display(), "has a board, which never writes to EEPROM", remedy).into());
        }
        let offsets: Vec<_> = servos.iter().map(|servo| servo.sweep.map(|sweep| sweep.homing_offset)).collect();
        return as_they_report(robot, path, &sweep.through_board(robot, path)?, &offsets);
    }

    let restored = args.restore.as_deref().map(Backup::load).transpose()?;
    let mut bus = eeprom::bus_on(match &args.bus {
        Some(adapter) => port::open_adapter(adapter, "--bus", robot)?,
        None => port::open(robot, path)?,
    });
    if let Some(id) = args.set_id {
        return set_id(&mut bus, args, id);
    }
    let ids: Vec<u8> = servos.iter().map(id_of).collect();
    let before = Backup::take(&mut bus, &ids, &servos)?;
    relax(&mut bus, &ids, args.yes)?;
    let (homings, zeros) = match restored {
        Some(backup)
            if !backup.zeros.iter().map(|zero| (&zero.name, zero.id)).eq(servos.iter().map(|it| (&it.name, it.id))) =>
        {
            let cause = "has other joints or ids than the backup, which is for another arm";
            return Err(InputError::new(path.display(), cause, "give this arm's own backup").into());
        }
        Some(backup) => (backup.homings(), backup.zeros),
        None if args.keep_eeprom => {
            let offsets: Vec<_> = before.homings().iter().map(|(_, homing)| Some(homing.offset)).collect();
            return as_they_report(robot, path, &sweep.on_bus(&mut bus)?, &offsets);
        }
        // Sweep first and centre afterwards, so that the seam lands outside the travel whatever the mounting.
        None => {
            let (mut homings, mut zeros) = (before.homings(), Vec::new());
            for ((servo, travel), (_, homing)) in servos.iter().zip(sweep.on_bus(&mut bus)?).zip(&mut homings) {
                let centred = travel.centred(homing.offset);
                zeros.push(zero_of(robot, servo, centred.ticks, Some(centred.homing_offset))?);
                *homing = homing.changed(centred.homing_offset, centred.ticks);
            }
            (homings, zeros)
        }
    };
    let robot = Change { homings, zeros: &zeros, robot_file: path, is_confirmed: args.yes }.make(&mut bus, &before)?;
    let mut answer = show::zeros(&zeros);
    answer.lines.push(keep::saved_zeros(&robot, path));
    Ok(answer)
}

/// Saves zeros for servos whose homing offsets stay as they are.
fn as_they_report(robot: &Robot, path: &Path, travels: &[Travel], offsets: &[Option<i16>]) -> anyhow::Result<Answer> {
    let mut zeros = Vec::new();
    for ((servo, travel), &offset) in JointZero::all_of(robot).iter().zip(travels).zip(offsets) {
        let ticks = travel.ticks().ok_or_else(|| {
            let cause = format!("`{}` passes from tick 4095 to 0 within its travel", servo.name);
            let remedy = "let it be centred: use a bus adapter (--bus), without --keep-eeprom";
            InputError::new(&robot.link.port, cause, remedy)
        })?;
        zeros.push(zero_of(robot, servo, ticks, offset)?);
    }
    let mut answer = show::zeros(&zeros);
    answer.lines.push(keep::save_zeros(path, &zeros, path)?);
    Ok(answer)
}

fn zero_of(robot: &Robot, servo: &JointZero, ticks: [u16; 2], offset: Option<i16>) -> Result<JointZero, InputError> {
    let joint = robot.joints.iter().find(|joint| joint.name == servo.name).expect("a robot's servos drive its joints");
    let mut zero = JointZero::between(joint, ticks, servo.reversed).map_err(|cause| {
        InputError::new(&robot.link.port, cause, "sweep again, taking every joint to both of its stops")
    })?;
    (zero.id, zero.sweep) = (servo.id, offset.map(|homing_offset| Sweep { homing_offset, ticks }));
    Ok(zero)
}

fn relax(bus: &mut Bus, ids: &[u8], is_confirmed: bool) -> anyhow::Result<()> {
    let powered = ids.iter().map(|&id| bus.is_powered(id)).collect::<Result<Vec<_>, _>>()?;
    if powered.contains(&true) && !is_confirmed {
        console::note("The servos are powered, and the arm may fall. Support it, and type yes to switch them off:");
        console::confirm("calibrate joints", "the servos are still powered")?;
    }
    Ok(ids.iter().try_for_each(|&id| bus.relax(id))?)
}

fn set_id(bus: &mut Bus, args: &Args, new_id: u8) -> anyhow::Result<Answer> {
    let fail = |cause: String, remedy: &str| Err(InputError::new("the servo bus", cause, remedy).into());
    let found = args.from_id.map_or_else(|| bus.scan(), |id| Ok(vec![id]))?;
    let id = match found[..] {
        [id] => id,
        [] => {
            return fail("no servo answers".to_owned(), "connect one servo alone, with power: new ones all have id 1");
        }
        _ => return fail(format!("has the servos {found:?}"), "connect one alone, or name it with --from-id"),
    };
    let before = Backup::take(bus, &[id], &[])?;
    if id != new_id {
        match bus.eeprom(new_id) {
            Err(BusError::Silent(_)) => {}
            Err(error) => return Err(error.into()),
            Ok(_) => {
                return fail(
                    format!("has a servo {new_id} already, so that would be a duplicate id"),
                    "choose a free one",
                );
            }
        }
        relax(bus, &[id], args.yes)?;
        if !args.yes {
            console::note(format_args!("Type yes to make servo {id} servo {new_id}:"));
            console::confirm("calibrate joints", "the servo is unchanged")?;
        }
        before.save(&args.robot)?;
        bus.store_id(id, new_id)?;
    }
    let lines = vec![format!("Servo {id} is now servo {new_id}.")];
    Ok(Answer { object: serde_json::json!({ "id": new_id, "was": id }), lines })
}
