//! `saccade calibrate joints`.

use std::path::{Path, PathBuf};

use saccade_calibrate::{JointZero, RangeOfMotion, full_range_joints};
use saccade_contract::{ControllerKind, Joint, Robot, Sweep};
use saccade_link::{BusError, Homing};
use saccade_support::{InputError, console, document};

use super::arm::{self, Arm};
use super::eeprom::{self, Backup, Bus, HomingUpdate, id_of};
use super::sweep::{self, Until};
use super::{Report, acceleration, save};
use crate::{checklist, port};

/// How often the user is asked to extend a sweep that is too short.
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

pub(super) fn run(args: &Args) -> anyhow::Result<Report> {
    let (path, robot) = (&args.robot, Robot::load(&args.robot)?);
    let needs_bus = args.set_id.is_some() || args.restore.is_some();
    if needs_bus && args.bus.is_none() && robot.link.controller == ControllerKind::Board {
        let remedy = "wire the servos to a USB bus adapter, and name its port with --bus";
        return Err(InputError::new(path.display(), "has a board, which never writes to EEPROM", remedy).into());
    }
    let restored = args.restore.as_deref().map(Backup::load).transpose()?;
    let mut arm = match &args.bus {
        Some(adapter) => Arm::on_adapter(&robot, path, adapter, port::open_adapter(adapter, "--bus", &robot)?)?,
        None => Arm::open(&robot, path)?,
    };
    let report = match (args.set_id.zip(arm.bus()), restored) {
        (Some((id, bus)), _) => set_id(bus, args, id),
        (_, Some(backup)) => restore(&mut arm, &robot, args, &backup),
        _ => sweep_and_offer(&mut arm, &robot, args),
    };
    report.map_err(|error| if error.is::<BusError>() { arm::refusal(&arm.port, error) } else { error })
}

fn sweep_and_offer(arm: &mut Arm, robot: &Robot, args: &Args) -> anyhow::Result<Report> {
    let range_sweep = RangeSweep {
        path: &args.robot,
        joints: &args.joints,
        until: args.seconds,
        centring: if args.keep_eeprom { Centring::Never } else { Centring::Always },
        is_confirmed: args.yes,
        check_after: None,
    };
    let (mut report, backup) = range_sweep.run(arm, robot)?;
    if backup.is_some() {
        let confirm = |question: &str| Ok(args.yes || console::ask_yes(format_args!("{question} Type yes or no.")));
        acceleration::offer(arm, (robot, &args.robot), backup, confirm)?;
        report.lines.push(POWER_CYCLE.to_owned());
    }
    Ok(report)
}

/// Which servos get a new homing offset.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Centring {
    Always,
    /// Only those whose range of motion crosses the encoder's wrap or their position limits. Another program's
    /// calibration of the rest stays valid.
    WhereNeeded,
    Never,
}

/// Records the joints' ranges of motion by hand, and saves the zeros.
pub(crate) struct RangeSweep<'a> {
    pub(crate) path: &'a Path,
    /// All, if none is named.
    pub(crate) joints: &'a [String],
    /// Seconds, in place of Enter.
    pub(crate) until: Option<u32>,
    pub(crate) centring: Centring,
    pub(crate) is_confirmed: bool,
    /// Goes into `to_check` together with the zeros, if any servo is written to.
    pub(crate) check_after: Option<&'a str>,
}

impl RangeSweep<'_> {
    /// Also returns the backup, if the servos were written to.
    pub(crate) fn run(&self, arm: &mut Arm, robot: &Robot) -> anyhow::Result<(Report, Option<Backup>)> {
        let (servos, port, chosen) = (arm.servos.clone(), arm.port.clone(), self.choose(arm, robot)?);
        let offsets: Vec<i16> = arm.read_statuses()?.iter().map(|status| status.homing_offset).collect();
        let mut before = arm.bus().map(|bus| Backup::take(bus, &servos)).transpose()?;
        arm.relax(self.is_confirmed)?;
        let motions = self.record(arm, &chosen)?;

        // Sweep first and centre afterwards, so that the encoder's wrap is outside the range whatever the mounting.
        let (mut homings, mut zeros) = (Vec::new(), Vec::new());
        for (index, joint) in &chosen {
            let (servo, motion) = (&servos[*index], motions[*index]);
            let homing = before.as_ref().and_then(|before| before.homing(id_of(servo)));
            let fail = |cause: String, remedy: &str| InputError::new(&port, cause, remedy);
            let sweep = match (homing.filter(|homing| self.needs_centring(homing, &motion)), motion.ticks()) {
                (Some(homing), _) => {
                    let centred = motion.centred(homing.offset);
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

        let (mut report, path) = (Report::zeros(&zeros), self.path);
        match arm.bus().zip(before.as_mut()).filter(|_| !homings.is_empty()) {
            Some((bus, before)) => {
                let (is_confirmed, check_after) = (self.is_confirmed, self.check_after);
                let update = HomingUpdate { homings, zeros: &zeros, robot_file: path, is_confirmed, check_after };
                report.lines.push(save::saved_message(&update.apply(bus, before)?, path));
            }
            None => {
                report.lines.push(save::save_zeros(path, &zeros, path)?);
                before = None;
            }
        }
        Ok((report, before))
    }

    /// Each chosen joint's index among the arm's servos, and its full range.
    fn choose(&self, arm: &Arm, robot: &Robot) -> Result<Vec<(usize, Joint)>, InputError> {
        let names = || arm.servos.iter().map(|servo| &servo.name);
        if let Some(name) = self.joints.iter().find(|name| names().all(|known| known != *name)) {
            let cause = format!("has no bus servo for a joint `{name}`");
            return Err(InputError::new(self.path.display(), cause, document::suggest(name, names())));
        }
        let wanted =
            full_range_joints(robot).into_iter().filter(|it| self.joints.is_empty() || self.joints.contains(&it.name));
        Ok(wanted.filter_map(|joint| Some((names().position(|name| *name == joint.name)?, joint))).collect())
    }

    fn record(&self, arm: &mut Arm, chosen: &[(usize, Joint)]) -> anyhow::Result<Vec<RangeOfMotion>> {
        let until = self.until.map_or(Until::Enter(GIVE_SECONDS), Until::Seconds);
        let (mut motions, mut left) = (vec![RangeOfMotion::default(); arm.servos.len()], Vec::from_iter(chosen));
        console::note("The torque is off.");
        for _ in 0..if self.until.is_some() { 1 } else { 1 + REMINDERS } {
            let (shown, names): (Vec<_>, Vec<_>) =
                left.iter().map(|(at, joint)| (*at, format!("`{}`", joint.name))).unzip();
            let which = if left.len() == motions.len() { "every joint".to_owned() } else { names.join(", ") };
            let request = format!("Turn {which} gently from one stop to the other");
            sweep::record(arm, &request, until, &mut motions, &shown)?;
            left.retain(|(at, joint)| motions[*at].falls_short(joint));
            if left.is_empty() {
                break;
            }
            for (at, Joint { name, range: [low, high], .. }) in &left {
                let [found, whole] = [motions[*at].width(), high - low].map(f64::to_degrees);
                console::note(format_args!("`{name}` has turned {found:.0}° of about {whole:.0}°."));
            }
        }
        Ok(motions)
    }

    fn needs_centring(&self, homing: &Homing, motion: &RangeOfMotion) -> bool {
        match self.centring {
            Centring::Always => true,
            Centring::WhereNeeded => !motion.ticks().is_some_and(|ticks| homing.reaches(ticks)),
            Centring::Never => false,
        }
    }
}

fn restore(arm: &mut Arm, robot: &Robot, args: &Args, backup: &Backup) -> anyhow::Result<Report> {
    let (path, servos) = (&args.robot, arm.servos.clone());
    let fail = |cause: &str| InputError::new(path.display(), cause, "give this arm's own backup");
    if !backup.zeros.iter().map(|zero| (&zero.name, zero.id)).eq(servos.iter().map(|it| (&it.name, it.id))) {
        return Err(fail("has other joints or ids than the backup, which is for another arm").into());
    }
    // Direction depends on the mounting, and may have been measured since the backup.
    let joints =
        full_range_joints(robot).into_iter().filter(|joint| servos.iter().any(|servo| servo.name == joint.name));
    let zeros = backup.zeros.iter().zip(&servos).zip(joints);
    let zeros = zeros.map(|((zero, now), joint)| zero.with_direction(&joint, now.reversed));
    let zeros = zeros.collect::<Result<Vec<_>, _>>().map_err(|cause| fail(&cause))?;

    arm.relax(args.yes)?;
    let bus = arm.bus().ok_or_else(|| fail("has a board, which never writes to EEPROM"))?;
    let (homings, is_confirmed) = (backup.homings(), args.yes);
    let update = HomingUpdate { homings, zeros: &zeros, robot_file: path, is_confirmed, check_after: None };
    let mut before = Backup::take(bus, &servos)?;
    let robot = update.apply(bus, &mut before)?;
    backup.restore_accelerations(bus)?;
    let mut report = Report::zeros(&zeros);
    report.lines.push(save::saved_message(&robot, path));
    report.lines.extend(checklist::zero_reminders(&robot));
    report.lines.push(POWER_CYCLE.to_owned());
    Ok(report)
}

fn set_id(bus: &mut Bus, args: &Args, new_id: u8) -> anyhow::Result<Report> {
    let fail = |cause: String, remedy: &str| Err(InputError::new("the servo bus", cause, remedy).into());
    let found = args.from_id.map_or_else(|| bus.scan(), |id| Ok(vec![id]))?;
    let id = match found[..] {
        [id] => id,
        [] => return fail("no servo answers".into(), "connect one servo alone, with power: new ones all have id 1"),
        _ => return fail(format!("has the servos {found:?}"), "connect one alone, or name it with --from-id"),
    };
    let mut before = Backup::take_one(bus, id)?;
    if id != new_id {
        match bus.eeprom(new_id) {
            Err(BusError::Silent(_)) => {}
            Err(error) => return Err(error.into()),
            Ok(_) => {
                let cause = format!("has a servo {new_id} already, so that would be a duplicate id");
                return fail(cause, "choose a free one");
            }
        }
        eeprom::relax(bus, &[id], args.yes)?;
        if !args.yes {
            let request = format!("Type yes to make servo {id} servo {new_id}:");
            console::confirm(request, "calibrate joints", "the servo is unchanged")?;
        }
        before.save(&args.robot)?;
        bus.store_id(id, new_id)?;
    }
    let lines = vec![format!("Servo {id} is now servo {new_id}.")];
    Ok(Report { object: serde_json::json!({ "id": new_id, "was": id }), lines })
}
