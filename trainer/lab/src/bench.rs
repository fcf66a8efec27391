//! `saccade-lab bench`: the speed of each hot path, with MuJoCo's OpenGL renderer measured in the same run.

use std::fmt::{self, Display};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_learn::{Settings, Trainer};
use saccade_sim::{
    Batch, Images, ObservationConfig, ObservationKind, OpenGlCamera, OpenGlOptions, Outcome, Sampling, SceneState, Task,
};
use saccade_support::InputError;
use saccade_support::process::peak_memory_mb;
use serde::Serialize;

use crate::task_choice::Meshes;

const ENVIRONMENTS: usize = 256;
/// Few, because after each turn on one thread the system takes tens of milliseconds to spread the threads out again.
const TURNS: u32 = 4;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A built-in task or the path of a task file
    #[arg(long, default_value = "so101-reach")]
    task: String,
    #[command(flatten)]
    meshes: Meshes,
    /// How long to measure each figure
    #[arg(long, value_name = "S", default_value_t = 2.0)]
    seconds: f64,
}

#[derive(Serialize)]
pub(crate) struct Speeds {
    task: String,
    threads: usize,
    triangles: usize,
    #[serde(flatten)]
    physics: PhysicsSpeeds,
    /// One ray a pixel, and the scene as it was written: the picture that OpenGL draws.
    frames_per_second: f64,
    frames_per_second_on_one_thread: f64,
    /// Four rays a pixel, with patterns and noise.
    training_frames_per_second: f64,
    opengl_frames_per_second: f64,
    renderer_speedup: f64,
    /// Whole SDPG iterations: a rollout, and the update of every network.
    updates_per_second: f64,
    training_steps_per_second: f64,
    /// Before OpenGL was loaded.
    peak_memory_mb: Option<f64>,
}

#[derive(Serialize)]
struct PhysicsSpeeds {
    /// Control steps, each of several MuJoCo steps.
    physics_steps_per_second: f64,
    physics_steps_per_second_on_one_thread: f64,
    physics_speedup: f64,
    /// The speed-up when each thread has a batch to itself and never waits. Cores that share hardware lower it.
    physics_speedup_unshared: f64,
    /// Whether all threads and one thread ended in the very same state.
    physics_identical: bool,
}

impl Display for Speeds {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "{} on {} threads, per second:", self.task, self.threads)?;
        for (rate, what) in [
            (self.physics.physics_steps_per_second, "physics steps (whole control periods)"),
            (self.physics.physics_steps_per_second_on_one_thread, "physics steps on one thread"),
            (self.frames_per_second, "frames"),
            (self.frames_per_second_on_one_thread, "frames on one thread"),
            (self.training_frames_per_second, "frames as training draws them (4 rays a pixel, randomised)"),
            (self.opengl_frames_per_second, "frames from MuJoCo's OpenGL renderer at low quality"),
            (self.updates_per_second, "SDPG updates, each with its rollout"),
            (self.training_steps_per_second, "physics steps while training"),
        ] {
            writeln!(out, "{rate:>10.*}  {what}", usize::from(rate < 100.0))?;
        }
        let results = if self.physics.physics_identical { "identical" } else { "DIFFERENT" };
        writeln!(
            out,
            "Physics is {:.2} times as fast as on one thread, with {results} results. Threads that share nothing reach {:.2}.",
            self.physics.physics_speedup, self.physics.physics_speedup_unshared
        )?;
        write!(out, "Our renderer is {:.1} times as fast as OpenGL.", self.renderer_speedup)
    }
}

pub(crate) fn run(args: &Args) -> Result<Speeds> {
    if !(0.01..=600.0).contains(&args.seconds) {
        return Err(InputError::new("--seconds", format!("is {}", args.seconds), "keep it between 0.01 and 600").into());
    }
    let own = args.meshes.put_on(Task::load(&args.task)?)?;
    let mut pixels = ObservationConfig::default();
    (pixels.kind, pixels.frames) = (Some(ObservationKind::Pixels), Some(1));
    let task = Arc::new(own.with_observation(&pixels)?);
    let cameras = &task.contract().cameras;
    let [camera] = cameras.as_slice() else {
        let cause = format!("has {} cameras", cameras.len());
        return Err(InputError::new(&args.task, cause, "measure a task with exactly one").into());
    };

    let (physics, mut batch) = race_physics(&task, args.seconds)?;

    let moments: Vec<SceneState> = batch.envs().iter().map(|env| env.scene_state()).collect();
    let draw = |batch: &Batch, randomised: bool| {
        let shots: Vec<_> =
            moments.iter().zip(0..).map(|(moment, seed)| (moment, randomised.then_some(seed))).collect();
        let mut images = Images::default();
        per_second(args.seconds, || {
            batch.render_states(&shots, &mut images);
            Ok(shots.len())
        })
    };
    let training_frames = draw(&batch, true)?;
    batch.set_sampling(Sampling::Single);
    let frames = draw(&batch, false)?;
    let frames_on_one_thread = one_thread()?.install(|| draw(&batch, false))?;

    let settings = Settings::for_task(&own, None, None, &["estimator.stand_in=0".to_owned()])?;
    let mut trainer = Trainer::new(Arc::new(own), settings, 0)?;
    let mut iterations = 0.0;
    let updates = per_second(args.seconds, || {
        trainer.iterate();
        iterations += 1.0;
        Ok(1)
    })?;
    let peak_memory_mb = peak_memory_mb();

    let mut opengl = OpenGlCamera::new(&task, &OpenGlOptions::new(0, [camera.view.width, camera.view.height]))?;
    let opengl_frames = per_second(args.seconds, || {
        moments.iter().try_for_each(|moment| opengl.draw(moment).map(drop))?;
        Ok(moments.len())
    })?;

    Ok(Speeds {
        task: task.name().to_owned(),
        threads: rayon::current_num_threads(),
        triangles: task.triangles(),
        physics,
        frames_per_second: frames,
        frames_per_second_on_one_thread: frames_on_one_thread,
        training_frames_per_second: training_frames,
        opengl_frames_per_second: opengl_frames,
        renderer_speedup: frames / opengl_frames,
        updates_per_second: updates,
        training_steps_per_second: updates * trainer.env_steps() as f64 / iterations,
        peak_memory_mb,
    })
}

fn one_thread() -> Result<rayon::ThreadPool> {
    Ok(rayon::ThreadPoolBuilder::new().num_threads(1).build()?)
}

/// A batch that takes the same random steps as every other racer's, and how long they have taken.
struct Racer {
    batch: Batch,
    rng: Pcg32,
    steps: usize,
    time: Duration,
}

impl Racer {
    fn new(task: &Arc<Task>) -> Self {
        let batch = Batch::new(task.clone(), ENVIRONMENTS, 0);
        Self { batch, rng: Pcg32::seed_from_u64(0), steps: 0, time: Duration::ZERO }
    }

    fn run_until(&mut self, is_far_enough: impl Fn(&Self) -> bool) {
        let mut actions = vec![0.0; ENVIRONMENTS * self.batch.task().contract().action_len()];
        while !is_far_enough(self) {
            actions.fill_with(|| self.rng.random_range(-1.0..1.0));
            let (started, batch) = (Instant::now(), &mut self.batch);
            let ended: Vec<bool> = batch.step(&actions).iter().map(|step| step.outcome != Outcome::Running).collect();
            batch.reset_where(|index| ended[index]);
            self.time += started.elapsed();
            self.steps += ENVIRONMENTS;
        }
    }
}

/// Each way of using the cores takes turns, so that the machine's moods touch all alike.
fn race_physics(task: &Arc<Task>, seconds: f64) -> Result<(PhysicsSpeeds, Batch)> {
    let (mut shared, mut alone) = (Racer::new(task), Racer::new(task));
    let mut unshared: Vec<_> =
        (0..rayon::current_num_threads()).map(|_| Ok((one_thread()?, Racer::new(task)))).collect::<Result<_>>()?;
    for turn in 1..=TURNS {
        shared.run_until(|racer| racer.time.as_secs_f64() >= seconds * f64::from(turn) / f64::from(TURNS));
        let catch_up = |racer: &mut Racer| racer.run_until(|racer| racer.steps == shared.steps);
        unshared[0].0.install(|| catch_up(&mut alone));
        std::thread::scope(|scope| {
            for (thread, racer) in &mut unshared {
                scope.spawn(|| thread.install(|| catch_up(racer)));
            }
        });
    }
    let steps = shared.steps as f64;
    let speeds = PhysicsSpeeds {
        physics_steps_per_second: steps / shared.time.as_secs_f64(),
        physics_steps_per_second_on_one_thread: steps / alone.time.as_secs_f64(),
        physics_speedup: alone.time.div_duration_f64(shared.time),
        physics_speedup_unshared: unshared.iter().map(|(_, racer)| alone.time.div_duration_f64(racer.time)).sum(),
        physics_identical: shared.batch.envs() == alone.batch.envs(),
    };
    Ok((speeds, shared.batch))
}

/// Repeats `work`, which says how much it did, for at least `seconds`. A first call warms the caches up uncounted.
fn per_second(seconds: f64, mut work: impl FnMut() -> Result<usize>) -> Result<f64> {
    work()?;
    let (started, mut done) = (Instant::now(), 0);
    while started.elapsed().as_secs_f64() < seconds {
        done += work()?;
    }
    Ok(done as f64 / started.elapsed().as_secs_f64())
}
