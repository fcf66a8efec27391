//! `saccade-lab bench`: the speed of each hot path, with MuJoCo and its OpenGL renderer measured in the same run.

mod physics;

use std::fmt::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use saccade_learn::{Agent, AgentSettings, Algorithm};
use saccade_sim::{
    Batch, Images, ObservationConfig, ObservationKind, OpenGlCamera, OpenGlOptions, Sampling, SceneState, Task,
};
use saccade_support::InputError;
use saccade_support::process::peak_memory_mb;
use serde_json::json;

use crate::output::Summary;
use crate::task_choice::Meshes;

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

pub(crate) fn run(args: &Args) -> Result<Summary> {
    if !(0.01..=600.0).contains(&args.seconds) {
        return Err(InputError::new("--seconds", format!("is {}", args.seconds), "keep it between 0.01 and 600").into());
    }
    let own = Arc::new(args.meshes.apply(Task::load(&args.task)?)?);
    let mut pixels = ObservationConfig::default();
    (pixels.kind, pixels.frames) = (Some(ObservationKind::Pixels), Some(1));
    let task = Arc::new(own.with_observation(&pixels)?);
    let cameras = &task.contract().cameras;
    let [camera] = cameras.as_slice() else {
        let cause = format!("has {} cameras", cameras.len());
        return Err(InputError::new(&args.task, cause, "measure a task with exactly one").into());
    };

    let (physics, mut batch) = physics::measure(&task, args.seconds)?;
    let physics_speedup = physics.steps / physics.steps_on_one_thread;
    let speedup_over_mujoco = physics.steps_on_one_thread / physics.mujoco_steps_on_one_thread;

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
    let mut agent = Agent::new(own.clone(), settings, 0)?;
    let mut iterations = 0.0;
    let updates = per_second(args.seconds, || {
        agent.iterate()?;
        iterations += 1.0;
        Ok(1)
    })?;
    let training_steps = updates * agent.env_steps() as f64 / iterations;
    let mut with_camera = vec!["observation.kind=pixels".to_owned()];
    with_camera.extend(["rollout.groups=1", "rollout.copies=1"].map(str::to_owned));
    let settings = AgentSettings::for_task(Algorithm::Sdpg, &own, None, None, &with_camera)?;
    let encoder = Agent::new(own, settings, 0)?.encoder_speed(Duration::from_secs_f64(args.seconds));
    let encoder = encoder.expect("it has a camera");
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
        "physics_speedup": physics_speedup, "physics_speedup_unshared": physics.speedup_unshared,
        "physics_identical": physics.identical, "renderer_speedup": frames / opengl_frames,
        "speedup_over_mujoco": speedup_over_mujoco, "encoder_backward_share_of_peak": encoder.backward / encoder.peak,
    });
    for (key, rate, what) in [
        ("physics_steps_per_second", physics.steps, "physics steps (whole control periods)"),
        ("physics_steps_per_second_on_one_thread", physics.steps_on_one_thread, "physics steps on one thread"),
        ("mujoco_steps_per_second_on_one_thread", physics.mujoco_steps_on_one_thread, "the same in MuJoCo"),
        ("frames_per_second", frames, "frames"),
        ("frames_per_second_on_one_thread", frames_on_one_thread, "frames on one thread"),
        ("training_frames_per_second", randomised, "frames at training settings (anti-aliased, randomised)"),
        ("opengl_frames_per_second", opengl_frames, "frames from MuJoCo's OpenGL renderer at low quality"),
        ("updates_per_second", updates, "SDPG updates, each with its rollout"),
        ("training_steps_per_second", training_steps, "physics steps while training"),
        (
            "encoder_images_per_second",
            encoder.trained_images,
            "images forwards and backwards through the encoder, on one thread",
        ),
        ("encoder_forward_gflops", encoder.forward / 1e9, "GFLOP in its forward pass"),
        ("encoder_backward_gflops", encoder.backward / 1e9, "GFLOP in its backward pass"),
        ("peak_gflops", encoder.peak / 1e9, "GFLOP of nothing but multiply-adds"),
    ] {
        json[key] = rate.into();
        writeln!(text, "{rate:>10.*}  {what}", usize::from(rate < 100.0))?;
    }
    let results = if physics.identical { "identical" } else { "DIFFERENT" };
    match task.needs_mujoco() {
        None => writeln!(text, "The SIMD physics is {speedup_over_mujoco:.1} times as fast as MuJoCo.")?,
        Some(feature) => writeln!(text, "It runs in MuJoCo, because the SIMD physics does not support {feature}.")?,
    }
    write!(text, "Physics is {physics_speedup:.2} times as fast as on one thread, with {results} results. ")?;
    writeln!(text, "Threads that share nothing reach {:.2}.", physics.speedup_unshared)?;
    writeln!(
        text,
        "The encoder's backward pass reaches {:.0}% of the core's peak.",
        100.0 * encoder.backward / encoder.peak
    )?;
    write!(text, "At training settings, our renderer is {:.1} times as fast as OpenGL.", randomised / opengl_frames)?;
    Ok(Summary { json, text })
}

fn one_thread() -> Result<rayon::ThreadPool> {
    Ok(rayon::ThreadPoolBuilder::new().num_threads(1).build()?)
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
