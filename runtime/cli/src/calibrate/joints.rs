//! `saccade calibrate joints`.

use std::path::{Path, PathBuf};

use saccade_calibrate::{JointZero, Travel, whole_joints};
use saccade_contract::{ControllerKind, Joint, Robot, Sweep};
use saccade_link::{BusError, Homing};
use saccade_support::{InputError, document};

use super::arm::{self, Arm};
use super::eeprom::{self, Backup, Bus, Change, id_of};
use super::sweep::{self, Until};
use super::{Answer, acceleration, keep, show};
use crate::{checklist, console, port};

/// How often a sweep that falls short is let go on.
const REMINDERS: usize = 5;
pub(crate) const GIVE_SECONDS: &str = "give it --seconds";
const POWER_CYCLE: &str =
    "Switch the servos' power off and on before the arm moves: that is the sure way to clear their count of turns.";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The robot's port, joints and servos. The zeros are saved in it
    #[arg(long, value_name = "ROBOT.toml")]
    robot: PathBuf,
    /// A bus adapter that is wired to the servos in the board's place. A board never writes their EEPROM
    #[arg(long, value_name = "PORT")]
    bus: Option<String>,
    /// Sweep only this joint; may be repeated [default: all]
    #[arg(long = "joint", value_name = "NAME", conflicts_with_all = ["set_id", "restore"])]
    joints: Vec<String>,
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
    let (path, robot) = (&args.robot, Robot::load(&args.robot)?);
    if args.bus.is_none()
        && robot.link.controller == ControllerKind::Board
        && (args.set_id.is_some() || args.restore.is_some())
    {
        let remedy = "wire the servos to a USB bus adapter, and name its port with --bus";
        return Err(InputError::new(path.display(), "has a board, which never writes to EEPROM", remedy).into());
    }
    let restored = args.restore.as_deref().map(Backup::load).transpose()?;
    let mut arm = match &args.bus {
        Some(adapter) => Arm::on_adapter(&robot, path, adapter, port::open_adapter(adapter, "--bus", &robot)?)?,
        None => Arm::open(&robot, path)?,
    };
    let answer = match (args.set_id.zip(arm.bus()), restored) {
        (Some((id, bus)), _) => set_id(bus, args, id),
        (_, Some(backup)) => restore(&mut arm, &robot, args, &backup),
        _ => sweep_and_offer(&mut arm, &robot, args),
    };
    answer.map_err(|error| if error.is::<BusError>() { arm::refusal(&arm.port, error) } else { error })
}

fn sweep_and_offer(arm: &mut Arm, robot: &Robot, args: &Args) -> anyhow::Result<Answer> {
    let sweeping = Sweeping {
        path: &args.robot,
        joints: &args.joints,
        until: args.seconds,
        centring: if args.keep_eeprom { Centring::Never } else { Centring::Always },
        is_confirmed: args.yes,
        after_writing: None,
    };
    let (mut answer, backup) = sweeping.run(arm, robot)?;
    if backup.is_some() {
        let agrees = |question: &str| {
            Ok(args.yes || {
                console::prompt(format_args!("{question} Type yes or no."));
                console::is_confirmed()
            })
        };
        acceleration::offer(arm, (robot, &args.robot), backup, agrees)?;
        answer.lines.push(POWER_CYCLE.to_owned());
    }
    Ok(answer)
}

/// Which servos get a new homing offset.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Centring {
    Always,
    /// Those that cannot follow their whole travel as they are. Another program's calibration of the rest still holds.
    WhereNeeded,
    Never,
}

/// A sweep by hand, and what is done with it.
pub(crate) struct Sweeping<'a> {
    pub(crate) path: &'a Path,
    /// All, if none is named.
    pub(crate) joints: &'a [String],
    /// Seconds, in place of Enter.
    pub(crate) until: Option<u32>,
    pub(crate) centring: Centring,
    pub(crate) is_confirmed: bool,
    /// Goes into `to_check` together with the zeros, if any servo is written to.
    pub(crate) after_writing: Option<&'a str>,
}

impl Sweeping<'_> {
    /// Also gives the backup, if the servos were written to.
    pub(crate) fn run(&self, arm: &mut Arm, robot: &Robot) -> anyhow::Result<(Answer, Option<Backup>)> {
        let (servos, port, chosen) = (arm.servos.clone(), arm.port.clone(), self.choose(arm, robot)?);
        let offsets: Vec<i16> = arm.conditions()?.iter().map(|condition| condition.homing_offset).collect();
        let mut before = arm.bus().map(|bus| Backup::take(bus, &servos)).transpose()?;
        arm.relax(self.is_confirmed)?;
        let travels = self.follow(arm, &chosen)?;

        // Sweep first and centre afterwards, so that the seam lands outside the travel whatever the mounting.
        let (mut homings, mut zeros) = (Vec::new(), Vec::new());
        for (index, joint) in &chosen {
            let (servo, travel) = (&servos[*index], travels[*index]);
            let homing = before.as_ref().and_then(|before| before.homing(id_of(servo)));
            let fail = |cause: String, remedy: &str| InputError::new(&port, cause, remedy);
            let sweep = match (homing.filter(|homing| self.centres(homing, &travel)), travel.ticks()) {
                (Some(homing), _) => {
                    let centred = travel.centred(homing.offset);
                    homings.push((id_of(servo), homing.changed(centred.homing_offset, centred.ticks)));
                    centred
                }
                (None, Some(ticks)) => Sweep { homing_offset: offsets[*index], ticks },
                (None, None) => {
                    let cause = format!("`{}` passes from tick 4095 to 0 within its travel", servo.name);
                    let remedy = match (homing, self.centring) {
                        (Some(_), _) => "let it be centred: leave out --keep-eeprom",
                        (None, Centring::WhereNeeded) => {
                            "a board cannot centre it: wire the servos to a USB bus adapter for this step, and name \
                             that with --port"
                        }
                        (None, _) => "let it be centred: use a bus adapter (--bus), without --keep-eeprom",
                    };
                    return Err(fail(cause, remedy).into());
                }
            };
            let mut zero = JointZero::between(joint, sweep.ticks, servo.reversed)
                .map_err(|cause| fail(cause, "sweep again, taking every joint to both of its stops"))?;
            (zero.id, zero.sweep) = (servo.id, Some(sweep));
            if zero.why_unswept().is_some() {
                let remedy = "sweep again, turning it equally far each way from its zero, by about 150°";
                return Err(fail(format!("`{}` made a whole turn without meeting a stop", servo.name), remedy).into());
            }
            zeros.push(zero);
        }

        let (mut answer, path) = (show::zeros(&zeros), self.path);
        match arm.bus().zip(before.as_mut()).filter(|_| !homings.is_empty()) {
            Some((bus, before)) => {
                let (is_confirmed, then_check) = (self.is_confirmed, self.after_writing);
                let change = Change { homings, zeros: &zeros, robot_file: path, is_confirmed, then_check };
                answer.lines.push(keep::saved_zeros(&change.make(bus, before)?, path));
            }
            None => {
                answer.lines.push(keep::save_zeros(path, &zeros, path)?);
                before = None;
            }
        }
        Ok((answer, before))
    }

    /// Each one's index among the arm's servos, and its joint from stop to stop.
    fn choose(&self, arm: &Arm, robot: &Robot) -> Result<Vec<(usize, Joint)>, InputError> {
        let names = || arm.servos.iter().map(|servo| &servo.name);
        if let Some(name) = self.joints.iter().find(|name| names().all(|known| known != *name)) {
            let cause = format!("has no bus servo for a joint `{name}`");
            return Err(InputError::new(self.path.display(), cause, document::suggest(name, names())));
        }
        let wanted =
            whole_joints(robot).into_iter().filter(|it| self.joints.is_empty() || self.joints.contains(&it.name));
        Ok(wanted.filter_map(|joint| Some((names().position(|name| *name == joint.name)?, joint))).collect())
    }

    fn follow(&self, arm: &mut Arm, chosen: &[(usize, Joint)]) -> anyhow::Result<Vec<Travel>> {
        let until = self.until.map_or(Until::Enter { remedy: GIVE_SECONDS }, Until::Seconds);
        let (mut travels, mut left) = (vec![Travel::default(); arm.servos.len()], Vec::from_iter(chosen));
        console::note("The torque is off.");
        for _ in 0..if self.until.is_some() { 1 } else { 1 + REMINDERS } {
            let (shown, names): (Vec<_>, Vec<_>) =
                left.iter().map(|(at, joint)| (*at, format!("`{}`", joint.name))).unzip();
            let which = if left.len() == travels.len() { "every joint".to_owned() } else { names.join(", ") };
            sweep::follow(
                arm,
                &format!("Turn {which} gently from one stop to the other"),
                until,
                &mut travels,
                &shown,
            )?;
            left.retain(|(at, joint)| travels[*at].falls_short(joint));
            if left.is_empty() {
                break;
            }
            for (at, Joint { name, range: [low, high], .. }) in &left {
                let [found, whole] = [travels[*at].width(), high - low].map(f64::to_degrees);
                console::note(format_args!("`{name}` has turned {found:.0}° of about {whole:.0}°."));
            }
        }
        Ok(travels)
    }

    fn centres(&self, homing: &Homing, travel: &Travel) -> bool {
        match self.centring {
            Centring::Always => true,
            Centring::WhereNeeded => !travel.ticks().is_some_and(|ticks| homing.reaches(ticks)),
            Centring::Never => false,
        }
    }
}

fn restore(arm: &mut Arm, robot: &Robot, args: &Args, backup: &Backup) -> anyhow::Result<Answer> {
    let (path, servos) = (&args.robot, arm.servos.clone());
    let fail = |cause: &str| InputError::new(path.display(), cause, "give this arm's own backup");
    if !backup.zeros.iter().map(|zero| (&zero.name, zero.id)).eq(servos.iter().map(|it| (&it.name, it.id))) {
        return Err(fail("has other joints or ids than the backup, which is for another arm").into());
    }
    // A direction is a matter of how the servo is mounted, and may have been measured since.
    let joints = whole_joints(robot).into_iter().filter(|joint| servos.iter().any(|servo| servo.name == joint.name));
    let zeros =
        backup.zeros.iter().zip(&servos).zip(joints).map(|((zero, now), joint)| zero.turned(&joint, now.reversed));
    let zeros = zeros.collect::<Result<Vec<_>, _>>().map_err(|cause| fail(&cause))?;

    arm.relax(args.yes)?;
    let bus = arm.bus().ok_or_else(|| fail("has a board, which never writes to EEPROM"))?;
    let change =
        Change { homings: backup.homings(), zeros: &zeros, robot_file: path, is_confirmed: args.yes, then_check: None };
    let mut before = Backup::take(bus, &servos)?;
    let robot = change.make(bus, &mut before)?;
    backup.restore_accelerations(bus)?;
    let mut answer = show::zeros(&zeros);
    answer.lines.push(keep::saved_zeros(&robot, path));
    answer.lines.extend(checklist::zero_reminders(&robot));
    answer.lines.push(POWER_CYCLE.to_owned());
    Ok(answer)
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
    let mut before = Backup::of_one(bus, id)?;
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
        eeprom::relax(bus, &[id], args.yes)?;
        if !args.yes {
            console::prompt(format_args!("Type yes to make servo {id} servo {new_id}:"));
            console::confirm("calibrate joints", "the servo is unchanged")?;
        }
        before.save(&args.robot)?;
        bus.store_id(id, new_id)?;
    }
    let lines = vec![format!("Servo {id} is now servo {new_id}.")];
    Ok(Answer { object: serde_json::json!({ "id": new_id, "was": id }), lines })
}
