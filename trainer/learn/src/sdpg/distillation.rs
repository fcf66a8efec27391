//! Teacher-student distillation by DAgger (Ross et al., 2011), as in rsl_rl: the student acts, and is regressed towards
//! what a teacher that is given the state would have done. The student is SDPG's actor, so that the two compare.

use std::path::PathBuf;

use rand_pcg::Pcg32;
use saccade_contract::{PolicyFile, PolicyState};
use saccade_nn::{Optimiser, Parameters};
use saccade_sim::{ObservationConfig, ObservationKind, Outcome, Task};
use saccade_support::InputError;

use super::actor::SdpgActor;
use super::policy::{Nominal, Policy};
use super::{check_memory, rollout};
use crate::config::sdpg::{Noise, SdpgConfig, Sees};
use crate::context::Context;
use crate::env::VecEnv;
use crate::learner::{Built, Learner, Named};
use crate::networks::{mean_std, normals};
use crate::tensor_file::{NamedTensor, TensorFile, Values};

/// The tensor in which a checkpoint keeps the teacher's file, so that a run outlives that file.
const TEACHER: &str = "teacher.onnx";

pub(crate) struct Distillation {
    config: SdpgConfig,
    iterations: u64,
    student: Policy,
    teacher_path: PathBuf,
    /// None until the run starts or is loaded.
    teacher: Option<Teacher>,
}

struct Teacher {
    file: PolicyFile,
    policy: saccade_infer::Policy,
    /// For each environment.
    states: Vec<PolicyState>,
}

impl Teacher {
    fn new(file: PolicyFile, context: &Context) -> Result<Self, InputError> {
        let task = context.env.task().expect("a student is built only for a task");
        if let Some(part) = misfit(&file, task)? {
            let cause = format!("its {part} are not those of a policy for `{}` from state", task.name());
            return Err(InputError::new(
                file.path().display(),
                cause,
                "train the teacher on this task with --obs state and the same observation.action_repeat",
            ));
        }
        let states = vec![PolicyState::new(file.contract()); context.part.whole];
        Ok(Self { policy: saccade_infer::Policy::new(&file)?, file, states })
    }
}

impl Distillation {
    pub(crate) fn build(env: &dyn VecEnv, config: &SdpgConfig, rng: &mut Pcg32) -> Result<Built, InputError> {
        let (spaces, mut config) = (env.spaces(), config.clone());
        let Some(task) = env.task() else {
            return Err(InputError::new(spaces.name, "has no privileged state for a teacher", "describe it as a task"));
        };
        let Some(teacher_path) = config.teacher.clone().filter(|path| !path.as_os_str().is_empty()) else {
            let remedy = "train a policy with --obs state, and name its file with --set teacher=FILE";
            return Err(InputError::new("distillation", "has no teacher", remedy));
        };
        (config.actor.sees, config.actor.noise, config.estimator.steps) = (Sees::Features, Noise::Fixed, 0);
        (config.rollout.copies, config.rollout.hurried, config.actor.mirror) = (0, 0.0, false);
        let layers = SdpgActor::new(task, &config)?;
        check_memory(&spaces, &layers, &config)?;
        let student = Policy::new(&layers, &spaces, &config);
        let (actor, parameters) = layers.initialised(rng);
        Ok((actor, parameters, Box::new(Self { config, iterations: 0, student, teacher_path, teacher: None })))
    }

    /// The means that would give the teacher's actions. Its state is the start of the privileged one.
    fn teach(&mut self, context: &mut Context) -> Result<Vec<f32>, InputError> {
        let Teacher { policy, states, .. } = self.teacher.as_mut().expect("the run has started or been loaded");
        let (states, width) = (&mut states[..context.part.len()], context.spaces.privileged_len);
        for (teacher, row) in states.iter_mut().zip(context.obs().privileged.chunks_exact(width)) {
            teacher.set_inputs(&row[..teacher.state.len()], []);
        }
        policy.act(states).map_err(|error| InputError::new("the teacher", error, "export it again"))?;
        let most = self.config.actor.max_mean.tanh().min(0.9999) as f32;
        Ok(states.iter().flat_map(|teacher| &teacher.action).map(|action| action.clamp(-most, most).atanh()).collect())
    }
}

fn misfit(teacher: &PolicyFile, task: &Task) -> Result<Option<&'static str>, InputError> {
    let mut from_state = ObservationConfig::default();
    (from_state.kind, from_state.action_repeat) =
        (Some(ObservationKind::State), task.observation_config().action_repeat);
    let (theirs, wanted) = (teacher.contract(), task.with_observation(&from_state)?);
    let others = [
        (theirs.control_period != wanted.contract().control_period, "control steps"),
        (theirs.hidden_size > 0, "hidden states"),
        (theirs.state_len() > task.privileged_len(), "observation terms"),
    ];
    Ok(theirs.difference(wanted.contract()).or(others.into_iter().find_map(|(differs, part)| differs.then_some(part))))
}

impl Learner for Distillation {
    fn start(&mut self, context: &mut Context) -> Result<(), InputError> {
        self.teacher = Some(Teacher::new(PolicyFile::load(&self.teacher_path)?, context)?);
        rollout::stagger(context, &self.config.rollout);
        Ok(())
    }

    fn iterate(&mut self, context: &mut Context) -> Result<(), InputError> {
        let config = &self.config.at(self.iterations, context.progress);
        self.student.schedule_noise(&mut context.parameters, &config.actor, context.progress);
        let mut hidden = context.part.of(&self.student.hidden).to_vec();
        let (mut rollout, mut means) = (Nominal::default(), Vec::new());
        for _ in 0..config.rollout.horizon {
            means.append(&mut self.teach(context)?);
            let (obs, width) = (context.normalised_obs(), context.actor.outputs);
            let mut step = self.student.act(&context.actor, &context.parameters, obs, &hidden, None);
            let noise = normals(context.part.whole * width, &mut context.rng);
            let samples = step.means.iter().zip(&step.log_stds).zip(context.part.of(&noise));
            let actions = Vec::from_iter(samples.map(|((mean, log_std), noise)| (mean + log_std.exp() * noise).tanh()));
            let outcomes = context.step_and_reset(&actions, config.returns.gamma)?.outcomes;
            (0..outcomes.len()).filter(|&env| outcomes[env] != Outcome::Running).for_each(|env| step.forget(env));
            hidden.clone_from(&step.next_hidden);
            rollout.append(&step);
        }
        self.iterations += 1;
        let loss = self.student.regress(context, &rollout, &[means, Vec::new()], config);
        (context.report.actor_loss, context.report.noise_std) = (loss, mean_std(&rollout.log_stds));
        context.report.metrics = vec![("train/actor_loss", loss), ("train/learning_rate", config.actor.learning_rate)];
        Ok(())
    }

    fn parameters(&self) -> Named<&Parameters> {
        vec![("optimiser.policy", &self.student.optimiser.state)]
    }

    fn parameters_mut(&mut self) -> Named<&mut Parameters> {
        vec![("optimiser.policy", &mut self.student.optimiser.state)]
    }

    fn optimisers(&mut self) -> Vec<&mut Optimiser> {
        vec![&mut self.student.optimiser]
    }

    fn save(&self) -> (serde_json::Result<String>, Vec<NamedTensor<'_>>) {
        let bytes = self.teacher.iter().map(|teacher| teacher.file.bytes());
        let tensors = bytes.map(|bytes| (TEACHER.to_owned(), vec![bytes.len()], Values::Bytes(bytes)));
        (serde_json::to_string(&(self.iterations, &self.student.hidden)), tensors.collect())
    }

    fn load(&mut self, context: &mut Context, json: &str, file: &TensorFile) -> Result<(), InputError> {
        let (iterations, hidden): (u64, Vec<f32>) = serde_json::from_str(json).map_err(|error| file.damaged(error))?;
        self.iterations = iterations;
        let teacher = match file.tensors()?.tensor(TEACHER) {
            Ok(kept) => PolicyFile::from_bytes(kept.data().to_vec(), &file.path)?,
            // An older checkpoint has only the path.
            Err(_) => PolicyFile::load(&self.teacher_path)?,
        };
        self.teacher = Some(Teacher::new(teacher, context)?);
        self.student.restore_hidden(&hidden, file)
    }
}
