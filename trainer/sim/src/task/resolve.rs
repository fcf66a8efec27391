//! Checks a task file against its scene, and derives the contract from the two.

use std::sync::OnceLock;

use saccade_contract::{Contract, Intrinsics, Joint, ObservationTerm, PolicyCamera, Quantity};
use saccade_physics::{JointAddress, Model, Object};
use saccade_support::InputError;
use saccade_support::document::suggest;

use super::{Task, actuation, crop, fitted, requirements, timing};
use crate::randomise::{DynamicsTerm, JointSpread, VisualTerm};
use crate::scene_builder::{self, RenderAssets};
use crate::source::{self, CameraSpec, Layers, Mounted, ObservationKind, RobotSpec, Source, TaskSpec};
use crate::terms::PrivilegedTerm;
use crate::values::{Names, PerJoint, SpecError, invalid, require_within};

const MAX_EPISODE_STEPS: u32 = 1_000_000;
const DEFAULT_MAX_DEPTH: f64 = 4.0;

pub(super) fn task(source: Source, origin: &str) -> Result<Task, InputError> {
    let layers = source.layers(origin)?;
    let (mut spec, cameras) = (layers.spec()?, source.measurements.camera_names());
    source.observation.apply(&mut spec, cameras).map_err(|error| layers.locate(error))?;
    let compiled = source.compile_mounted(&spec, &format!("{origin}: {}", spec.scene))?;
    resolve(source, &layers, spec, compiled).map_err(|error| layers.locate(error))
}

fn resolve(source: Source, layers: &Layers, mut spec: TaskSpec, compiled: (Mounted, Model)) -> Result<Task, SpecError> {
    let (scene, mut model) = compiled;
    if spec.name.trim().is_empty() {
        return invalid("`name`: it is empty", "give the task a name");
    }
    if let Some(name) = &spec.keyframe {
        let names = (0..model.count(Object::Key)).filter_map(|key| model.name(Object::Key, key));
        let missing = (format!("`keyframe`: there is no keyframe `{name}`"), suggest(name, names));
        model.start_from_key(model.id(Object::Key, name).ok_or(missing)?);
    }
    let addresses = actuation::addresses(&spec, &mut model)?;
    source.measurements.fit_cameras(&mut spec, &mut model);
    let joint_spreads = source.measurements.fit_servos(&spec, &mut model, &addresses);
    if source.has_photo(source::DESK_PHOTO) {
        source::show_desk(&mut spec, &model);
    }
    let joint_name = |address: &JointAddress| model.name(Object::Joint, address.joint).unwrap_or_default();
    let joints = addresses.iter().map(|address| joint_name(address).to_owned()).collect();
    let commands = spec.commands.iter().map(|command| command.name.clone()).collect();
    let stages = spec.stages.iter().map(|stage| stage.name.clone()).collect();
    let names = Names::new(&model, joints, [spec.points.keys().cloned().collect(), commands, stages]);
    resolve_names(&mut spec, &names)?;
    let robot_root = addresses.first().map(|address| model.body_rootid(model.jnt_bodyid(address.joint)));
    for term in &mut spec.dynamics {
        if let DynamicsTerm::Clutter(clutter) = term {
            clutter.avoid(&model, &spec.place, robot_root);
        }
    }
    if spec.stages.len() > u8::BITS as usize {
        return invalid("`stages`: there are too many", format!("keep at most {}", u8::BITS));
    }
    scene_builder::check_renderable(&model)?;
    require_within("start_spread", spec.start_spread, -10.0, 10.0)?;
    let noises = spec.start_noise.iter().flat_map(|noise| [noise.position, noise.velocity, noise.velocity_deviation]);
    noises.into_iter().try_for_each(|noise| require_within("start_noise", noise, -100.0, 100.0))?;
    let resolution = spec.robot.as_ref().and_then(|robot| robot.speed_resolution);
    resolution.into_iter().try_for_each(|step| require_within("speed_resolution", step, 1e-6, 10.0))?;
    require_within("crop_height", spec.observation.crop_height.unwrap_or(0.0), 0.0, 10.0)?;
    if spec.episode_steps > MAX_EPISODE_STEPS {
        return invalid("`episode_steps`: there are too many", format!("keep it at most {MAX_EPISODE_STEPS}"));
    }

    let mut contract = contract(&spec, &addresses, &names)?;
    timing::repeat_actions(&mut contract, &spec, source.observation.action_repeat.unwrap_or(1))?;
    contract.check().map_err(|cause| (cause, "correct it (see docs/tasks.md)".to_owned()))?;
    let base = robot_root.and_then(|root| model.free_joint(root));
    let is_of_imu =
        |term: &ObservationTerm| base.is_some() && matches!(term.term, Quantity::AngularVelocity | Quantity::Gravity);
    if let Some(term) = contract.observation.iter().find(|term| !term.is_measured() && !is_of_imu(term)) {
        return invalid(format!("no robot can supply `{}`", term.label()), "take it out of `observation.policy`");
    }
    requirements::check(&spec, &contract, &model)?;
    let measured_len = contract.state_len();
    contract.observation.extend(listed_terms(&spec.observation.sensed, &contract, &model));
    let privileged = listed_terms(&spec.observation.privileged, &contract, &model);
    if contract.observation.is_empty() && privileged.is_empty() {
        let remedy = "give it at least one term in `observation.policy` or `observation.privileged`";
        return invalid("the critic would see nothing", remedy);
    }
    if source.observation.kind_for(&spec) == ObservationKind::State && !spec.observation.asymmetric {
        if contract.history.steps > 1 {
            return invalid(
                "`observation.history` would stack the privileged terms too",
                "give each term its own `history`",
            );
        }
        contract.observation.extend(privileged);
    }
    let mut rest_pose = Vec::new();
    if let Some(RobotSpec { rest_pose: rest, start_pose, max_torque, .. }) = &spec.robot {
        let joints = &names.joints.names;
        rest_pose = rest.as_ref().unwrap_or(start_pose).expand("robot.rest_pose", joints)?;
        contract.max_torque = max_torque.as_ref().unwrap_or(&PerJoint::All(1.0)).expand("robot.max_torque", joints)?;
        contract.max_torque.iter().try_for_each(|&fraction| require_within("max_torque", fraction, 0.001, 1.0))?;
    }
    let gain_range =
        |(servo, measured): (_, &JointSpread)| measured.gain_range(&spec.dynamics).map(|scale| scale * model.kp(servo));
    contract.servo_gain = joint_spreads.iter().enumerate().map(gain_range).collect();
    if spec.robot.as_ref().is_some_and(|robot| robot.limiter == Some(false)) {
        (contract.stiffness, contract.damping) = (0..addresses.len()).map(|at| (model.kp(at), model.kv(at))).unzip();
    }
    contract.lifts_with = spec.grasp.as_ref().filter(|it| it.container.is_none()).map(|it| it.joint.clone());
    source.measurements.fit_limits(&mut contract)?;
    for camera in &mut contract.cameras {
        let Some(lens) = source.measurements.fixed_lens(&camera.name) else { continue };
        crop::view(&spec, &model, camera, lens).into_iter().for_each(|view| camera.view = view);
    }
    let [reset_outputs, step_outputs] = requirements::outputs(&spec, names.needs_contacts.get());
    spec.clutter().into_iter().for_each(|clutter| clutter.paint(&mut model, 0));
    let [model, simd_model] = fitted::models(model);
    Ok(Task {
        substeps: timing::substeps(1.0 / spec.control_rate, model.timestep())?,
        limits: contract.joints.iter().map(Joint::limits).collect(),
        points: spec.points.values().cloned().collect(),
        assets: RenderAssets::new(&model, source.photos(&spec.looks)?),
        mimics: addresses.iter().map(|address| model.mimics_of(address.joint)).collect(),
        memory_len: spec.reward.iter().map(|term| term.memory_len(&contract)).sum(),
        base,
        reset_outputs,
        step_outputs,
        lineage: layers.names(),
        reward_names: layers.term_names("reward"),
        source,
        scene,
        spec,
        model,
        simd_model,
        unsupported: OnceLock::new(),
        contract,
        addresses,
        joint_spreads,
        measured_len,
        rest_pose,
    })
}

fn resolve_names(spec: &mut TaskSpec, names: &Names) -> Result<(), SpecError> {
    fn each<'a, T: 'a>(
        key: &str,
        terms: impl IntoIterator<Item = &'a mut T>,
        resolve: impl Fn(&mut T) -> Result<(), SpecError>,
    ) -> Result<(), SpecError> {
        (0..).zip(terms).try_for_each(|(index, term)| resolve(term).map_err(at(format!("{key}[{index}]"))))
    }
    let observation = &mut spec.observation;
    spec.points.iter_mut().try_for_each(|(name, point)| point.resolve(names).map_err(at(format!("points.{name}"))))?;
    let mut measures = spec.measures.iter_mut();
    measures.try_for_each(|(name, term)| term.resolve(names).map_err(at(format!("measures.{name}"))))?;
    spec.progress.iter_mut().try_for_each(|progress| progress.resolve(names).map_err(at("progress".to_owned())))?;
    spec.resample_commands
        .iter_mut()
        .try_for_each(|it| it.resolve(names).map_err(at("resample_commands".to_owned())))?;
    each("observation.sensed", &mut observation.sensed, |term| term.resolve(names))?;
    each("observation.cameras", &mut observation.cameras, |view| names.cameras.resolve([&mut view.camera]))?;
    each("observation.privileged", &mut observation.privileged, |term| term.resolve(names))?;
    each("observation.estimate", &mut observation.estimate, |term| term.resolve(names))?;
    let relax_last = spec.robot.iter_mut().flat_map(|robot| &mut robot.relax_last);
    each("robot.relax_last", relax_last, |joint| names.joints.resolve([joint]))?;
    each("reward", &mut spec.reward, |term| term.resolve(names))?;
    each("success", &mut spec.success, |term| term.resolve(names))?;
    each("stages", &mut spec.stages, |stage| stage.when.resolve(names))?;
    each("terminate", &mut spec.terminate, |term| term.resolve(names))?;
    each("place", &mut spec.place, |term| term.resolve(names))?;
    each("dynamics", &mut spec.dynamics, |term| term.resolve(names))?;
    each("terrain", &mut spec.terrain, |term| term.resolve(names))?;
    each("looks", &mut spec.looks, |term| term.resolve(names))
}

/// Says where in the task file an error is.
fn at(path: String) -> impl Fn(SpecError) -> SpecError {
    move |(cause, remedy)| (format!("`{path}`: {cause}"), remedy)
}

/// Privileged terms as a contract lists them, numbered where a name is taken.
fn listed_terms(terms: &[PrivilegedTerm], contract: &Contract, model: &Model) -> Vec<ObservationTerm> {
    let unnumbered =
        |term: &ObservationTerm| term.label().trim_end_matches(|c: char| c.is_ascii_digit() || c == '_').to_owned();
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

fn contract(spec: &TaskSpec, addresses: &[JointAddress], names: &Names) -> Result<Contract, SpecError> {
    let mut contract = actuation::contract(spec, addresses, names)?;
    (contract.observation, contract.commands) = (spec.observation.policy.clone(), spec.commands.clone());
    contract.history = spec.observation.history;
    contract.cameras =
        spec.observation.cameras.iter().map(|view| camera(view, spec, names.model)).collect::<Result<_, _>>()?;
    for term in &spec.dynamics {
        match term {
            DynamicsTerm::CameraDelay { seconds } => contract.camera_delay = [seconds.low, seconds.high],
            DynamicsTerm::CommandDelay { seconds } => contract.command_delay = [seconds.low, seconds.high],
            _ => {}
        }
    }
    Ok(contract)
}

fn camera(view: &CameraSpec, spec: &TaskSpec, model: &Model) -> Result<PolicyCamera, SpecError> {
    let (name, index) = (&view.camera.name, view.camera.index);
    if !model.is_perspective(index) {
        return invalid(format!("camera `{name}` is orthographic"), "use a perspective camera");
    }
    let lens = Intrinsics::pinhole(view.width, view.height, model.cam_fovy()[index].to_radians());
    let mut camera = PolicyCamera::new(name, lens, model.optical_pose(index));
    camera.frames = view.frames;
    camera.max_depth = view.depth.then(|| view.max_depth.unwrap_or(DEFAULT_MAX_DEPTH));
    camera.parent = model.body_name(model.cam_bodyid(index));
    for term in &spec.looks {
        if let VisualTerm::Camera { camera: moved, shift, turn_degrees, .. } = term
            && moved.index == index
        {
            (camera.position_spread, camera.angle_spread) = (shift.abs(), turn_degrees.abs().to_radians());
        }
    }
    Ok(camera)
}
