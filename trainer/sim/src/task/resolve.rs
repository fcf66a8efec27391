//! Checks a task file against its scene, and derives the contract from the two.

use mujoco_rs::prelude::*;
use saccade_contract::{Contract, Intrinsics, Joint, ObservationTerm, PolicyCamera, Quantity};

use super::spec::{CameraSpec, RobotSpec, TaskSpec};
use super::true_state::TrueState;
use super::values::{Mistake, Names, PerJoint, require_within};
use super::{Drive, ObservationKind, Task, actuation, needs};
use crate::dynamics::DynamicsTerm;
use crate::looks::LookTerm;
use crate::props::Props;
use crate::source::{Layers, Mounted, Source};
use crate::{crop, describe, dynamics, measurements, stage};

const MAX_SUBSTEPS: f64 = 1000.0;
const MAX_EPISODE_STEPS: u32 = 1_000_000;
const DEFAULT_MAX_DEPTH: f64 = 4.0;

pub(super) fn task(
    source: Source,
    layers: &Layers,
    mut spec: TaskSpec,
    scene: Mounted,
    mut model: MjModel,
) -> Result<Task, Mistake> {
    let drives = actuation::drives(&spec, &mut model)?;
    source.measurements.fit_cameras(&mut spec, &mut model);
    let joint_spreads = source.measurements.fit_servos(&spec, &mut model, &drives);
    if source.has_photo(measurements::DESK_PHOTO) {
        measurements::show_desk(&mut spec.looks);
    }
    let joint_name = |drive: &Drive| model.id_to_name(MjtObjBase::mjOBJ_JOINT, drive.joint).unwrap_or_default();
    let joints = drives.iter().map(|drive| joint_name(drive).to_owned()).collect();
    let commands = spec.commands.iter().map(|command| command.name.clone()).collect();
    let names = Names::new(&model, joints, spec.points.keys().cloned().collect(), commands);
    resolve_names(&mut spec, &names, &model)?;
    stage::check_drawable(&model, &names)?;
    require_within("start_spread", spec.start_spread, -10.0, 10.0)?;
    let noises = spec.start_noise.iter().flat_map(|noise| [noise.position, noise.velocity, noise.velocity_deviation]);
    noises.into_iter().try_for_each(|noise| require_within("start_noise", noise, -100.0, 100.0))?;
    let resolution = spec.robot.as_ref().and_then(|robot| robot.speed_resolution);
    resolution.into_iter().try_for_each(|step| require_within("speed_resolution", step, 1e-6, 10.0))?;
    require_within("crop_height", spec.observation.crop_height.unwrap_or(0.0), 0.0, 10.0)?;
    if spec.episode_steps > MAX_EPISODE_STEPS {
        return Err(("`episode_steps`: there are too many".to_owned(), format!("keep it at most {MAX_EPISODE_STEPS}")));
    }

    let mut contract = contract(&spec, &model, &drives, &names)?;
    contract.check().map_err(|cause| (cause, "correct it (see docs/tasks.md)".to_owned()))?;
    if let Some(term) = contract.observation.iter().find(|term| !term.is_measured()) {
        return Err((
            format!("no robot can supply `{}`", term.label()),
            "take it out of `observation.policy`".to_owned(),
        ));
    }
    needs::check(&spec, &contract, &model)?;
    let measured_len = contract.state_len();
    contract.observation.extend(listed_terms(&spec.observation.sensed, &contract, &model));
    let privileged = listed_terms(&spec.observation.privileged, &contract, &model);
    if contract.observation.is_empty() && privileged.is_empty() {
        let remedy = "give it at least one term in `observation.policy` or `observation.privileged`";
        return Err(("the critic would see nothing".to_owned(), remedy.to_owned()));
    }
    if source.senses.kind_for(&spec) == ObservationKind::State {
        contract.observation.extend(privileged);
    }
    let [rest_pose, max_torque] = spec.robot.as_ref().map_or(Ok(Default::default()), |robot| power(robot, &names))?;
    contract.max_torque = max_torque;
    let gain_range = |(servo, measured)| dynamics::gain_range(&spec, &model, servo, measured);
    contract.servo_gain = joint_spreads.iter().enumerate().map(gain_range).collect();
    source.measurements.fit_limits(&mut contract)?;
    for camera in &mut contract.cameras {
        let cropped =
            source.measurements.fixed_lens(&camera.name).and_then(|lens| crop::view(&spec, &model, camera, lens));
        cropped.into_iter().for_each(|view| camera.view = view);
    }
    Ok(Task {
        substeps: substeps(contract.control_period, model.opt().timestep)?,
        limits: contract.joints.iter().map(Joint::limits).collect(),
        points: spec.points.values().cloned().collect(),
        props: Props::new(&model, &source, &spec.looks)?,
        needs: needs::of_mujoco(&spec),
        lineage: layers.names(),
        reward_names: layers.term_names("reward"),
        source,
        scene,
        spec,
        model,
        contract,
        drives,
        joint_spreads,
        measured_len,
        rest_pose,
    })
}

fn resolve_names(spec: &mut TaskSpec, names: &Names, model: &MjModel) -> Result<(), Mistake> {
    fn each<'a, T: 'a>(
        key: &str,
        terms: impl IntoIterator<Item = &'a mut T>,
        resolve: impl Fn(&mut T) -> Result<(), Mistake>,
    ) -> Result<(), Mistake> {
        (0..).zip(terms).try_for_each(|(index, term)| resolve(term).map_err(at(format!("{key}[{index}]"))))
    }
    let observation = &mut spec.observation;
    spec.points.iter_mut().try_for_each(|(name, point)| point.resolve(names).map_err(at(format!("points.{name}"))))?;
    spec.measures
        .iter_mut()
        .try_for_each(|(name, term)| term.resolve(names).map_err(at(format!("measures.{name}"))))?;
    spec.progress.iter_mut().try_for_each(|runner| runner.resolve(names).map_err(at("progress".to_owned())))?;
    each("observation.sensed", &mut observation.sensed, |term| term.resolve(names))?;
    each("observation.cameras", &mut observation.cameras, |view| view.camera.resolve("camera", &names.cameras))?;
    each("observation.privileged", &mut observation.privileged, |term| term.resolve(names))?;
    each("observation.estimate", &mut observation.estimate, |term| term.resolve(names))?;
    let relax_last = spec.robot.iter_mut().flat_map(|robot| &mut robot.relax_last);
    each("robot.relax_last", relax_last, |joint| joint.resolve("joint", &names.joints))?;
    each("reward", &mut spec.reward, |term| term.resolve(names))?;
    each("success", &mut spec.success, |term| term.resolve(names))?;
    each("terminate", &mut spec.terminate, |term| term.resolve(names))?;
    each("place", &mut spec.place, |term| term.resolve(names, model))?;
    each("dynamics", &mut spec.dynamics, |term| term.resolve(names, model))?;
    each("terrain", &mut spec.terrain, |term| term.resolve(names, model))?;
    each("looks", &mut spec.looks, |term| term.resolve(names))
}

/// Says where in the task file a mistake was made.
fn at(path: String) -> impl Fn(Mistake) -> Mistake {
    move |(cause, remedy)| (format!("`{path}`: {cause}"), remedy)
}

/// Where the robot lies unpowered, and the share of its torque that each servo may use.
fn power(robot: &RobotSpec, names: &Names) -> Result<[Vec<f64>; 2], Mistake> {
    let rest_pose = robot.rest_pose.as_ref().unwrap_or(&robot.start_pose).expand("robot.rest_pose", &names.joints)?;
    let max_torque =
        robot.max_torque.as_ref().unwrap_or(&PerJoint::All(1.0)).expand("robot.max_torque", &names.joints)?;
    max_torque.iter().try_for_each(|&share| require_within("max_torque", share, 0.001, 1.0))?;
    Ok([rest_pose, max_torque])
}

/// The simulator's own terms as a contract lists them, numbered where a name is taken.
fn listed_terms(terms: &[TrueState], contract: &Contract, model: &MjModel) -> Vec<ObservationTerm> {
    let unnumbered = |term: &ObservationTerm| {
        term.label().trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '_').to_owned()
    };
    let mut kinds: Vec<String> = contract.observation.iter().map(unnumbered).collect();
    let described = terms.iter().map(|term| term.describe(contract, model));
    let listed = |(kind, width): (&str, usize)| {
        kinds.push(kind.to_owned());
        let number = kinds.iter().filter(|taken| *taken == kind).count();
        let mut term = ObservationTerm::new(Quantity::Other);
        term.name = Some(if number == 1 { kind.to_owned() } else { format!("{kind}_{number}") });
        term.width = Some(width);
        term
    };
    described.filter(|&(_, width)| width > 0).map(listed).collect()
}

fn substeps(control_period: f64, timestep: f64) -> Result<usize, Mistake> {
    let ratio = control_period / timestep;
    if (1.0..=MAX_SUBSTEPS).contains(&ratio.round()) && (ratio - ratio.round()).abs() < 1e-3 {
        return Ok(ratio.round() as usize);
    }
    Err((
        format!(
            "`control_rate`: a control step of {control_period} s is not a whole number of the scene's {timestep} s steps"
        ),
        format!("change `control_rate` or the scene's timestep, so that 1 to {MAX_SUBSTEPS} steps fit exactly"),
    ))
}

fn contract(spec: &TaskSpec, model: &MjModel, drives: &[Drive], names: &Names) -> Result<Contract, Mistake> {
    let mut contract = actuation::contract(spec, model, drives, names)?;
    contract.episode_steps = Some(spec.episode_steps);
    (contract.observation, contract.commands) = (spec.observation.policy.clone(), spec.commands.clone());
    contract.cameras =
        spec.observation.cameras.iter().map(|view| camera(view, spec, model)).collect::<Result<_, _>>()?;
    for term in &spec.dynamics {
        match term {
            DynamicsTerm::CameraDelay { seconds } => contract.camera_delay = [seconds.low, seconds.high],
            DynamicsTerm::CommandDelay { seconds } => contract.command_delay = [seconds.low, seconds.high],
            _ => {}
        }
    }
    Ok(contract)
}

fn camera(view: &CameraSpec, spec: &TaskSpec, model: &MjModel) -> Result<PolicyCamera, Mistake> {
    let (name, index) = (&view.camera.name, view.camera.index);
    if model.cam_projection()[index] != MjtProjection::mjPROJ_PERSPECTIVE {
        return Err((format!("camera `{name}` is orthographic"), "use a perspective camera".to_owned()));
    }
    let lens = Intrinsics::pinhole(view.width, view.height, model.cam_fovy()[index].to_radians());
    let mut camera = PolicyCamera::new(name, lens, describe::optical_pose(model, index));
    camera.frames = view.frames;
    camera.max_depth = view.depth.then(|| view.max_depth.unwrap_or(DEFAULT_MAX_DEPTH));
    camera.parent = describe::body_name(model, model.cam_bodyid()[index] as usize);
    for term in &spec.looks {
        if let LookTerm::Camera { camera: moved, shift, turn_degrees, .. } = term
            && moved.index == index
        {
            (camera.position_spread, camera.angle_spread) = (shift.abs(), turn_degrees.abs().to_radians());
        }
    }
    Ok(camera)
}
