//! `saccade-lab bench`: the speed of each hot path, with MuJoCo's OpenGL renderer measured in the same run.

use std::fmt::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_learn::{Agent, AgentSettings, Algorithm};
use saccade_sim::{
    Batch, Images, ObservationConfig, ObservationKind, OpenGlCamera, OpenGlOptions, Outcome, Sampling, SceneState, Task,
};
use saccade_support::InputError;
use saccade_support::process::peak_memory_mb;
use serde_json::json;

use crate::output::Summary;
use crate::task_choice::Meshes;

const ENVIRONMENTS: usize = 256;
/// Few, because after each single-threaded round the scheduler takes tens of milliseconds to spread the threads out.
const ROUNDS: u32 = 4;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A built-in task or the path of a task file
    #[arg(long, default_value = "so101-reach")]
    task: String,
    #[command(flatten)]
    meshes: Meshes,
    /// How long to measure each rate
    #[arg(long, value_name = "S", default_value_t = 2.0)]
    seconds: f64,
}

struct PhysicsThroughput {
    /// Control steps per second, each of several MuJoCo steps.
    steps: f64,
    steps_on_one_thread: f64,
    speedup: f64,
    /// The speed-up when each thread has a batch to itself and never waits. Cores that share hardware lower it.
    speedup_unshared: f64,
    /// Whether the multi-threaded and single-threaded runs ended in identical states.
    identical: bool,
}

pub(crate) fn run(args: &Args) -> Result<Summary> {
    if !(0.01..=600.0).contains(&args.seconds) {
        return Err(InputError::new("--seconds", format!("is {}", args.seconds), "keep it between 0.01 and 600").into());
    }
    let own = args.meshes.apply(Task::load(&args.task)?)?;
    let mut pixels = ObservationConfig::default();
    (pixels.kind, pixels.frames) = (Some(ObservationKind::Pixels), Some(1));
    let task = Arc::new(own.with_observation(&pixels)?);
    let cameras = &task.contract().cameras;
    let [camera] = cameras.as_slice() else {
        let cause = format!("has {} cameras", cameras.len());
        return Err(InputError::new(&args.task, cause, "measure a task with exactly one").into());
    };

    let (physics, mut batch) = bench_physics(&task, args.seconds)?;

    let states: Vec<SceneState> = batch.envs().iter().map(|env| env.scene_state()).collect();
    let draw = |batch: &Batch, randomised: bool| {
        let requests: Vec<_> =
            states.iter().zip(0..).map(|(state, seed)| (state, randomised.then_some(seed))).collect();
        let mut images = Images::default();
        per_second(args.seconds, || {
            batch.render_states(&requests, &mut images);
            Ok(requests.len())
        })
    };
    let randomised = draw(&batch, true)?;
    // One sample per pixel, without domain randomisation: the image that OpenGL renders.
    batch.set_sampling(Sampling::Single);
    let frames = draw(&batch, false)?;
    let frames_on_one_thread = one_thread()?.install(|| draw(&batch, false))?;

    let settings = AgentSettings::for_task(Algorithm::Sdpg, &own, None, None, &["estimator.stand_in=0".to_owned()])?;
    let mut agent = Agent::new(Arc::new(own), settings, 0)?;
    let mut iterations = 0.0;
    let updates = per_second(args.seconds, || {
        agent.iterate()?;
        iterations += 1.0;
        Ok(1)
    })?;
    let training_steps = updates * agent.env_steps() as f64 / iterations;
    // Before OpenGL is loaded.
    let peak_memory_mb = peak_memory_mb();

    let mut opengl = OpenGlCamera::new(&task, &OpenGlOptions::new(0, [camera.view.width, camera.view.height]))?;
    let opengl_frames = per_second(args.seconds, || {
        states.iter().try_for_each(|state| opengl.draw(state).map(drop))?;
        Ok(states.len())
    })?;

    let (name, threads) = (task.name(), rayon::current_num_threads());
    let mut text = format!("{name} on {threads} threads, per second:\n");
    let mut json = json!({
        "task": name, "threads": threads, "triangles": task.triangles(), "peak_memory_mb": peak_memory_mb,
        "physics_speedup": physics.speedup, "physics_speedup_unshared": physics.speedup_unshared,
        "physics_identical": physics.identical, "renderer_speedup": frames / opengl_frames,
    });
    for (key, rate, what) in [
        ("physics_steps_per_second", physics.steps, "physics steps (whole control periods)"),
        ("physics_steps_per_second_on_one_thread", physics.steps_on_one_thread, "physics steps on one thread"),
        ("frames_per_second", frames, "frames"),
        ("frames_per_second_on_one_thread", frames_on_one_thread, "frames on one thread"),
        ("training_frames_per_second", randomised, "frames at training settings (4 samples per pixel, randomised)"),
        ("opengl_frames_per_second", opengl_frames, "frames from MuJoCo's OpenGL renderer at low quality"),
        ("updates_per_second", updates, "SDPG updates, each with its rollout"),
        ("training_steps_per_second", training_steps, "physics steps while training"),
    ] {
        json[key] = rate.into();
        writeln!(text, "{rate:>10.*}  {what}", usize::from(rate < 100.0))?;
    }
    let results = if physics.identical { "identical" } else { "DIFFERENT" };
    write!(text, "Physics is {:.2} times as fast as on one thread, with {results} results. ", physics.speedup)?;
    writeln!(text, "Threads that share nothing reach {:.2}.", physics.speedup_unshared)?;
    write!(text, "At training settings, our renderer is {:.1} times as fast as OpenGL.", randomised / opengl_frames)?;
    Ok(Summary { json, text })
}

fn one_thread() -> Result<rayon::ThreadPool> {
    Ok(rayon::ThreadPoolBuilder::new().num_threads(1).build()?)
}

/// A batch that takes the same random actions as every other case, and the time that it has spent.
struct BenchCase {
    batch: Batch,
    rng: Pcg32,
    steps: usize,
    time: Duration,
}

impl BenchCase {
    fn new(task: &Arc<Task>) -> Self {
        let batch = Batch::new(task.clone(), ENVIRONMENTS, 0);
        Self { batch, rng: Pcg32::seed_from_u64(0), steps: 0, time: Duration::ZERO }
    }

    fn run_until(&mut self, is_done: impl Fn(&Self) -> bool) {
        let mut actions = vec![0.0; ENVIRONMENTS * self.batch.task().contract().action_len()];
        while !is_done(self) {
            actions.fill_with(|| self.rng.random_range(-1.0..1.0));
            let (started, batch) = (Instant::now(), &mut self.batch);
            let ended: Vec<bool> = batch.step(&actions).iter().map(|step| step.outcome != Outcome::Running).collect();
            batch.reset_where(|index| ended[index]);
            self.time += started.elapsed();
            self.steps += ENVIRONMENTS;
        }
    }
}

/// The cases are interleaved, so that drift in the machine's speed affects all alike.
fn bench_physics(task: &Arc<Task>, seconds: f64) -> Result<(PhysicsThroughput, Batch)> {
    let (mut shared, mut single) = (BenchCase::new(task), BenchCase::new(task));
    let mut unshared: Vec<_> =
        (0..rayon::current_num_threads()).map(|_| Ok((one_thread()?, BenchCase::new(task)))).collect::<Result<_>>()?;
    for round in 1..=ROUNDS {
        shared.run_until(|case| case.time.as_secs_f64() >= seconds * f64::from(round) / f64::from(ROUNDS));
        let catch_up = |case: &mut BenchCase| case.run_until(|case| case.steps == shared.steps);
        unshared[0].0.install(|| catch_up(&mut single));
        std::thread::scope(|scope| {
            for (thread, case) in &mut unshared {
                scope.spawn(|| thread.install(|| catch_up(case)));
            }
        });
    }
    let steps = shared.steps as f64;
    let speeds = PhysicsThroughput {
        steps: steps / shared.time.as_secs_f64(),
        steps_on_one_thread: steps / single.time.as_secs_f64(),
        speedup: single.time.div_duration_f64(shared.time),
        speedup_unshared: unshared.iter().map(|(_, case)| single.time.div_duration_f64(case.time)).sum(),
        identical: shared.batch.envs() == single.batch.envs(),
    };
    Ok((speeds, shared.batch))
}

/// Repeats `work`, which returns how many items it did, for at least `seconds`, after one uncounted warm-up call.
fn per_second(seconds: f64, mut work: impl FnMut() -> Result<usize>) -> Result<f64> {
    work()?;
    let (started, mut done) = (Instant::now(), 0);
    while started.elapsed().as_secs_f64() < seconds {
        done += work()?;
    }
    Ok(done as f64 / started.elapsed().as_secs_f64())
}
