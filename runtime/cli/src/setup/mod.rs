//! `saccade setup`: a wizard that runs the calibration commands in order, and resumes from the robot file's state.

mod cameras;
mod limits;
mod link;
mod prompter;
mod steps;
mod zeros;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{anyhow, bail};
use clap::Parser;
use saccade_contract::{ControllerKind, PolicyFile, Robot};
use saccade_control::Level;
use saccade_support::escape::{self, shell_path};
use saccade_support::{InputError, console};
use serde_json::json;

use self::prompter::Prompter;
use self::steps::Step;
use crate::calibrate::arm::{self, Arm, ServoStatus};
use crate::calibrate::{self, Report, acceleration, save};
use crate::{DONE, STOPPED_FOR_SAFETY, check, checklist, devices, draft, provision, streams};

const PLACE_CAMERA: &str = "Stand the camera where it will stay: in front of the arm or to one side, some 40 cm from the middle \
                     of the\n     space in which the arm works, 30 cm up, and looking down at that space.";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The robot file to write. If it exists, set-up goes on from where that has got to
    #[arg(long, value_name = "ROBOT.toml", default_value = "robot.toml")]
    robot: PathBuf,
    /// Start a new file from the robot that this policy was trained for [default: an SO-101]
    #[arg(long, value_name = "POLICY.onnx")]
    policy: Option<PathBuf>,
    /// The robot's serial port [default: the robot file's, or else one that is found]
    #[arg(long, value_name = "PORT")]
    port: Option<String>,
    /// A camera's device or http:// stream, in place of those that are found; may be repeated
    #[arg(long = "camera", value_name = "SOURCE")]
    cameras: Vec<String>,
}

/// Returns the exit status.
pub(crate) fn run(args: &Args, json: bool) -> anyhow::Result<u8> {
    let path = &args.robot;
    let wanted = args.policy.as_deref().map(|policy| draft::from_policy(&PolicyFile::load(policy)?)).transpose()?;
    if path.symlink_metadata().is_ok() {
        let robot = Robot::load(path)?;
        refuse_legs(&robot, path)?;
        let model = robot.model;
        if let Some(other) = wanted.filter(|wanted| wanted.model != model) {
            let cause = format!("is for the robot `{model}`, and the policy is for `{}`", other.model);
            return Err(InputError::new(path.display(), cause, "name another file with --robot").into());
        }
        console::note(format_args!("Going on from what {} says.", path.display()));
    } else {
        let robot = wanted.unwrap_or_else(draft::builtin);
        refuse_legs(&robot, args.policy.as_deref().unwrap_or(path))?;
        draft::write(&robot, path)?;
        Robot::mark_as_new(path);
        console::note(format_args!(
            "Setting up the robot `{}` in {}. Clamp its base to the desk, and plug in its USB cable, its power supply\n\
             and its cameras. Nothing moves before you are asked. Ctrl-C stops, and the same command goes on from there.",
            robot.model,
            path.display()
        ));
    }

    let resume = format!("What is done is saved in {}. The same command goes on from there.", path.display());
    let hint = resume.clone();
    streams::exit_on_interrupt(move || {
        console::report_backups();
        console::note("");
        console::note(format_args!("Stopped. {hint}"));
        if json {
            console::print_json(json!({ "error": "set-up was stopped" })).ok();
        }
        STOPPED_FOR_SAFETY
    })?;
    let mut wizard = Wizard { args, path, user: Prompter::stdin(), may_provision: false };
    wizard.run_steps().map_err(|error| with_next_step(error, &resume))?;
    finish(path, json)
}

/// `origin` is the robot file or the policy that describes `robot`.
fn refuse_legs(robot: &Robot, origin: &Path) -> Result<(), InputError> {
    if robot.has_legs() {
        let remedy = "write its robot file with `saccade devices --write`, and run `saccade check` (see docs/go2.md)";
        return Err(InputError::new(origin.display(), "is for a Go2, and set-up is for an arm", remedy));
    }
    Ok(())
}

/// Adds `resume` to an error's remedy, and keeps its exit status.
fn with_next_step(error: anyhow::Error, resume: &str) -> anyhow::Error {
    match error.downcast_ref::<InputError>().filter(|_| error.chain().count() == 1) {
        Some(input) => {
            // Set-up has none of the single commands' flags.
            let has_flag = [console::TYPE_YES, calibrate::joints::GIVE_SECONDS].contains(&input.remedy());
            let remedy = if has_flag { "answer each line that starts with >" } else { input.remedy() };
            input.with_remedy(format!("{remedy}\n{resume}")).into()
        }
        None if error.is::<crate::Refused>() => crate::Refused(format!("{error:#}\n{resume}")).into(),
        None => anyhow!("{error:#}\n{resume}"),
    }
}

struct Wizard<'a> {
    args: &'a Args,
    path: &'a Path,
    user: Prompter,
    /// Whether the board is known to hold this robot file's settings, and not another robot's.
    may_provision: bool,
}

impl Wizard<'_> {
    fn run_steps(&mut self) -> anyhow::Result<()> {
        heading("The robot's port");
        self.connect()?;
        let mut last = None;
        while let [step, later @ ..] = &Step::remaining(&self.robot()?)[..] {
            if last.replace(step.clone()).as_ref() == Some(step) {
                let cause = format!("still has this to check: {}", self.robot()?.to_check.join("; "));
                return Err(InputError::new(self.path.display(), cause, "see to the warnings above").into());
            }
            heading(&match later.len() {
                // How many are left depends on the cameras.
                _ if *step == Step::Cameras => step.title(),
                0 => format!("{} (the last step)", step.title()),
                count => format!("{} ({count} more after this)", step.title()),
            });
            self.run_step(step)?;
        }
        self.provision()
    }

    fn run_step(&mut self, step: &Step) -> anyhow::Result<()> {
        let mut robot = self.robot()?;
        match step {
            Step::Cameras => {
                let found = cameras::find(&self.args.cameras, &robot, self.path)?;
                cameras::assign(&mut self.user, &mut robot, &found)?;
                self.update(|own| *own = robot)
            }
            Step::Supply => {
                let (volts, range @ [low, high]) = limits::supply(&self.arm()?.read_statuses()?, &robot.link.port)?;
                console::note(format!("The supply is {volts:.1} V. The robot will stop outside {low} to {high} V."));
                robot.servos.iter_mut().for_each(|servo| servo.voltage = Some(range));
                self.complete(robot, checklist::SUPPLY)
            }
            Step::Zeros => self.zeros(),
            Step::PowerCycle => {
                console::note("The servos count whole turns, and only a loss of power is sure to clear that count.");
                self.user
                    .wait("Lay the arm down. Unplug the servos' power supply, count to three, and plug it in again.")?;
                zeros::invalidate_changed(&mut robot, &zeros::offsets(&mut self.arm()?)?);
                self.complete(robot, checklist::POWER_CYCLE)
            }
            Step::Directions => self.provision().and_then(|()| self.calibrate(&["directions"]).map(show)),
            Step::Limits => self.limits(robot),
            Step::Note(note) => {
                if !self.user.confirm(&format!("The robot file says to check: {note}. Have you?"))? {
                    bail!(InputError::new(self.path.display(), format!("says to check: {note}"), "do that"));
                }
                self.complete(robot, note)
            }
            Step::Lens(name) => self.lens(&robot, name),
            Step::Pose => self.pose(&robot),
            Step::Dynamics => self.provision().and_then(|()| self.calibrate(&["dynamics"]).map(show)),
        }
    }

    /// Runs first every time, as the robot may be on another port, or have been calibrated by another program.
    fn connect(&mut self) -> anyhow::Result<()> {
        let mut robot = self.robot()?;
        checklist::migrate(&mut robot);
        let (is_new, has_place) = (checklist::has(&robot, checklist::LINK), !cameras::mounts(&robot).is_empty());
        let is_unknown = |source: &String| robot.cameras.iter().all(|camera| &camera.source != source);
        if is_new && !robot.cameras.is_empty() || has_place && self.args.cameras.iter().any(is_unknown) {
            checklist::add(&mut robot, checklist::CAMERAS);
        }
        match &self.args.port {
            Some(port) => robot.link.port.clone_from(port),
            None if !is_new && Path::new(&robot.link.port).exists() => {}
            None => robot.link.port = link::choose_port(&mut self.user, devices::ports)?,
        }
        if is_new {
            // The remedy for a servo with the wrong id needs the port.
            self.update(|own| own.link.port.clone_from(&robot.link.port))?;
        }
        let found = link::probe(&robot, self.path)?;
        if (robot.link.controller, found) == (ControllerKind::Board, ControllerKind::None) {
            robot.link.baud = robot.link.bus_baud;
        }
        robot.link.controller = found;
        let what =
            if found == ControllerKind::Board { "a saccade board" } else { "a bus adapter, and every servo answers" };
        console::note(format_args!("{} is {what}.", robot.link.port));
        self.complete(robot.clone(), checklist::LINK)?;
        if robot.servos.iter().any(|servo| servo.sweep.is_some()) {
            let held = zeros::offsets(&mut self.arm()?)?;
            let statuses = arm::servo_statuses(&robot, self.path)?;
            self.update(|robot| {
                zeros::invalidate_changed(robot, &held);
                forget_changed_responses(robot, &statuses);
            })?;
        }
        Ok(())
    }

    fn zeros(&mut self) -> anyhow::Result<()> {
        // A sweep discards the hand-eye calibration's corrections to the zeros.
        self.update(|robot| {
            robot.cameras.clone().iter().for_each(|camera| checklist::add(robot, &checklist::pose(&camera.name)))
        })?;
        let (held, robot) = (zeros::offsets(&mut self.arm()?)?, self.robot()?);
        if checklist::unmeasured_joints(&robot).len() == held.len() && !zeros::is_half_written(&robot) {
            zeros::offer_lerobot(&mut self.user, self.path, &held)?;
        }
        let robot = self.robot()?;
        if Step::remaining(&robot).contains(&Step::Zeros) {
            let swept = zeros::sweep(&mut self.arm()?, &robot, self.path);
            show(swept.map_err(|error| arm::refusal(&robot.link.port, error))?);
        }
        Ok(())
    }

    fn limits(&mut self, mut robot: Robot) -> anyhow::Result<()> {
        console::note("No policy can take a joint beyond these. The ranges are counted from each joint's zero.");
        limits::confirm(&mut self.user, &mut robot)?;
        if robot.link.controller == ControllerKind::None {
            let mut arm = self.arm()?;
            acceleration::offer(&mut arm, (&robot, self.path), None, |question| Ok(self.user.confirm(question)?))
                .map_err(|error| arm::refusal(&robot.link.port, error))?;
        }
        self.complete(robot, checklist::LIMITS)
    }

    fn lens(&mut self, robot: &Robot, name: &str) -> anyhow::Result<()> {
        let is_fixed = robot.cameras.iter().any(|camera| camera.name == name && camera.parent.is_none());
        console::note(format_args!(
            "You will show the camera a printed board, about 30 cm away, in every part of its image in turn.\n\
             1. Print {} at 100%, not fitted to the page. Tape its first page, the board, to something flat.\n\
             2. {}\n\
             3. Light the desk as it will be lit, and if the lens has a focus ring, set it. Both are then kept as they are.",
            self.write_board()?.display(),
            if is_fixed { PLACE_CAMERA } else { "Turn the arm by hand so that the camera looks at the desk." }
        ));
        self.user.wait(&format!("Have the board ready, out of the sight of camera `{name}`."))?;
        let mut report = self.calibrate(&["camera", &format!("--camera={name}")])?;
        report.lines.drain(..report.object["images"].as_array().map_or(0, Vec::len));
        show(report);
        Ok(())
    }

    fn pose(&mut self, robot: &Robot) -> anyhow::Result<()> {
        console::note(format_args!(
            "The robot will move by itself in this step. You need both pages of {}.\n  \
             1. Fold the board on its line. Tape it to the desk, square, with the line against the front of the base and\n     \
             the arrow at its middle.\n  \
             2. Cut out the marker, glue it to card, and tape it to the outside of the gripper's moving jaw.\n  \
             3. Fold the arm into its rest, and clear the desk within its reach.",
            self.write_board()?.display()
        ));
        if robot.cameras.iter().any(|camera| camera.parent.is_none()) {
            let step = "4. The fixed camera must see the board. If it is moved later, run `saccade calibrate pose`.";
            console::note(format_args!("  {step}"));
        }
        self.user.wait("Lay out the board and the marker.")?;
        self.provision()?;
        self.calibrate(&["pose"]).map(show).inspect_err(|error| {
            let is_of_view =
                error.downcast_ref::<InputError>().is_some_and(|error| error.remedy() != console::TYPE_YES);
            for file in if is_of_view { cameras::save_snapshots(robot, self.path) } else { Vec::new() } {
                console::note(format_args!("{} shows what a camera sees.", file.display()));
            }
        })
    }

    /// Writes the board and the marker beside the robot file.
    fn write_board(&self) -> anyhow::Result<PathBuf> {
        let file = self.path.with_file_name("board.pdf");
        run_calibrate(["board".into(), flag("--out=", &file)]).map(|_| file)
    }

    fn calibrate(&self, arguments: &[&str]) -> anyhow::Result<Report> {
        run_calibrate(arguments.iter().map(OsString::from).chain([flag("--robot=", self.path)]))
    }

    /// Updates a board's settings. Those that it came with are replaced only with the user's consent.
    fn provision(&mut self) -> anyhow::Result<()> {
        if self.robot()?.link.controller == ControllerKind::Board {
            let may_provision = std::mem::replace(&mut self.may_provision, true);
            let approve = |has_own: bool, lines: Vec<String>| match has_own && !may_provision {
                true => provision::review(&lines, false),
                false => Ok(()),
            };
            if provision::store(self.path, arm::RELAX_TIMEOUT, approve)?.0 {
                console::note("The board has been given the robot file's settings.");
            }
        }
        Ok(())
    }

    fn arm(&mut self) -> anyhow::Result<Arm> {
        self.provision().and_then(|()| Arm::open(&self.robot()?, self.path))
    }

    fn robot(&self) -> Result<Robot, InputError> {
        Robot::load(self.path)
    }

    /// Saves `robot` without this entry of `to_check`.
    fn complete(&self, mut robot: Robot, entry: &str) -> anyhow::Result<()> {
        checklist::remove(&mut robot, entry);
        self.update(|own| *own = robot)
    }

    fn update(&self, change: impl FnOnce(&mut Robot)) -> anyhow::Result<()> {
        Ok(Robot::update(self.path, change).map(drop)?)
    }
}

/// A fitted response is valid only under its P gain, which LeRobot sets whenever it connects.
fn forget_changed_responses(robot: &mut Robot, statuses: &BTreeMap<String, ServoStatus>) {
    for servo in &mut robot.servos {
        let held = statuses.get(&servo.joint).map(|status| status.p_gain);
        if servo.p_gain.is_some() && servo.p_gain != held {
            console::note(format_args!("The servo of `{}` has another P gain than it was measured with.", servo.joint));
            (servo.response, servo.p_gain) = (None, None);
        }
    }
}

/// Runs `saccade calibrate` with these arguments, and so with all its defaults.
fn run_calibrate(arguments: impl IntoIterator<Item = OsString>) -> anyhow::Result<Report> {
    #[derive(Parser)]
    #[command(no_binary_name = true)]
    struct Calibrate {
        #[command(subcommand)]
        command: calibrate::Command,
    }
    calibrate::execute(&Calibrate::try_parse_from(arguments)?.command)
}

fn flag(name: &str, value: &Path) -> OsString {
    [name.as_ref(), value.as_os_str()].into_iter().collect()
}

fn heading(title: &str) {
    console::note("");
    console::note(format_args!("== {title} =="));
}

fn show(report: Report) {
    // Set-up provisions a board by itself.
    report.lines.iter().for_each(|line| console::note(escape::line(line.trim_end_matches(save::PROVISION))));
}

/// Checks the robot as `saccade check` does, and says what comes next.
fn finish(path: &Path, json: bool) -> anyhow::Result<u8> {
    heading("The check");
    let mut findings = check::without_policy(path)?;
    findings.retain(|finding| finding.level != Level::Good);
    findings.iter().for_each(console::note);
    let ok = findings.iter().all(|finding| finding.level != Level::Error);
    let task = if Robot::load(path)?.model == draft::builtin().model { "so101-lift" } else { "YOUR_TASK.toml" };
    let file = shell_path(path);
    let train = format!("saccade-lab train --task {task} --robot {file} --out runs/mine");
    let (verdict, next) = match ok {
        true => ("is ready. Next, train a policy for it", train),
        false => ("would not be armed. See to the errors above, and then", format!("saccade check --robot {file}")),
    };
    let lines = [format!("The robot of {} {verdict}:", path.display()), format!("  {next}")];
    let object = json!({ "ok": ok, "robot_file": path.to_string_lossy(), "findings": findings, "next": next });
    console::answer(json, object, lines)?;
    Ok(if ok { DONE } else { STOPPED_FOR_SAFETY })
}

#[cfg(test)]
mod tests {
    use saccade_contract::Response;

    use super::*;

    #[test]
    fn a_go2_is_refused_before_any_question() {
        let robot = std::env::temp_dir().join(format!("saccade-go2-{}.toml", std::process::id()));
        draft::write(&Robot::go2(), &robot).unwrap();
        let refused = run(&Args { robot: robot.clone(), policy: None, port: None, cameras: Vec::new() }, false);
        std::fs::remove_file(robot).unwrap();
        assert!(refused.unwrap_err().to_string().contains("is for a Go2"));
    }

    #[test]
    fn only_a_servo_whose_p_gain_has_changed_is_measured_again() {
        let (mut robot, response) = (draft::builtin(), Some(Response { gain: 12.0, damping: 0.6, backlash: 0.0 }));
        for (servo, p_gain) in robot.servos.iter_mut().zip([Some(32), Some(16), None]) {
            (servo.response, servo.p_gain) = (response, p_gain);
        }
        let held =
            || ServoStatus { homing_offset: 0, p_gain: 16, volts: 5.0, rating: [4.0, 8.0], max_acceleration: 39.0 };
        let statuses = robot.joints.iter().map(|joint| (joint.name.clone(), held())).collect();
        forget_changed_responses(&mut robot, &statuses);
        assert_eq!([0, 1, 2].map(|at| robot.servos[at].response), [None, response, response]);
    }
}
