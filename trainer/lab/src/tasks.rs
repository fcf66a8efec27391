//! `saccade-lab tasks`.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use anyhow::Result;
use saccade_sim::{EnvCheck, Task};
use saccade_support::escape::shell_path;
use saccade_support::{InputError, files};
use serde::Serialize;
use serde_json::json;

use crate::output::{Report, Summary};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the built-in tasks, as `tasks` alone does.
    #[command(after_help = "Example: saccade-lab tasks list")]
    List,
    /// Load a task, run it with random actions, and describe its observations, actions and rewards.
    #[command(after_help = "Example: saccade-lab tasks check mine/track.toml")]
    Check {
        /// A built-in task or the path of a task file
        task: String,
    },
    /// Write a task file to start from.
    #[command(group = clap::ArgGroup::new("start").required(true))]
    #[command(after_help = "Example: saccade-lab tasks new mine/track.toml --scene mine/pan-tilt.xml")]
    New {
        /// The file to write. Its name becomes the task's
        #[arg(value_name = "FILE.toml")]
        file: PathBuf,
        /// Your own MJCF file
        #[arg(long, value_name = "FILE.xml", group = "start")]
        scene: Option<PathBuf>,
        /// A built-in task or a task file, to make a variation of
        #[arg(long, value_name = "TASK", group = "start")]
        like: Option<String>,
    },
}

pub(crate) fn run(args: &Args, json: bool) -> Result<()> {
    match args.action.as_ref().unwrap_or(&Action::List) {
        Action::List => list().print(json),
        Action::Check { task } => check(task)?.print(json),
        Action::New { file, scene, like } => create(file, scene.as_deref(), like.as_deref())?.print(json),
    }
}

#[derive(Serialize)]
struct Listing {
    tasks: Vec<Entry>,
}

#[derive(Serialize)]
struct Entry {
    name: &'static str,
    description: String,
}

impl Display for Listing {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let width = self.tasks.iter().map(|task| task.name.len()).max().unwrap_or(0);
        let lines: Vec<_> =
            self.tasks.iter().map(|task| format!("{:width$}  {}", task.name, task.description)).collect();
        out.write_str(&lines.join("\n"))
    }
}

fn list() -> Listing {
    let describe = |name| match Task::load(name) {
        Ok(task) => task.description().to_owned(),
        Err(error) => format!("Not available: {}", error.remedy()),
    };
    Listing { tasks: Task::built_in_names().map(|name| Entry { name, description: describe(name) }).collect() }
}

#[derive(Serialize)]
struct Checked {
    task: String,
    robot: Option<String>,
    control_rate: f64,
    episode_steps: u32,
    actions: usize,
    /// Each camera's name, and the shape of its input.
    cameras: Vec<(String, Vec<usize>)>,
    state: usize,
    privileged: usize,
    estimate: usize,
    triangles: usize,
    random_actions: EnvCheck,
}

impl Display for Checked {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { task, control_rate, episode_steps, actions, state, privileged, estimate, triangles, .. } = self;
        let robot = self.robot.as_ref().map_or("no robot".to_owned(), |model| format!("the robot `{model}`"));
        writeln!(out, "{task} loads and runs: {robot}, {episode_steps} steps at {control_rate:.0} Hz.")?;
        write!(out, "Its policy observes {state} values")?;
        for (name, shape) in &self.cameras {
            write!(out, " and `{name}` as {}", shape.iter().map(usize::to_string).collect::<Vec<_>>().join("×"))?;
        }
        writeln!(out, ", and outputs {actions} actions.")?;
        writeln!(out, "The critic observes {privileged} values, and the state estimator predicts {estimate}.")?;
        if *triangles > 0 {
            writeln!(out, "Its meshes have {triangles} triangles.")?;
        }
        let EnvCheck { episodes, steps, terminated, diverged, successes, rewards, .. } = &self.random_actions;
        write!(out, "In {steps} random steps over {episodes} episodes, {terminated} ended early, ")?;
        write!(out, "{diverged} diverged and {successes} succeeded. Mean reward per step:")?;
        rewards.iter().try_for_each(|(term, mean)| write!(out, "\n{mean:>12.4}  {term}"))
    }
}

fn check(name: &str) -> Result<Checked, InputError> {
    let task = Task::load(name)?;
    task.check_feasible()?;
    let contract = task.contract();
    Ok(Checked {
        task: task.name().to_owned(),
        robot: contract.robot.clone(),
        control_rate: 1.0 / contract.control_period,
        episode_steps: task.episode_steps(),
        actions: contract.action_len(),
        cameras: contract.cameras.iter().map(|camera| (camera.name.clone(), camera.input_shape())).collect(),
        state: contract.state_len(),
        privileged: task.privileged_len(),
        estimate: task.estimate_len(),
        triangles: task.triangles(),
        random_actions: task.check_env()?,
    })
}

fn create(file: &Path, scene: Option<&Path>, like: Option<&str>) -> Result<Summary> {
    if file.symlink_metadata().is_ok() {
        return Err(InputError::new(file.display(), "exists already", "choose another name").into());
    }
    let name = file.file_stem().unwrap_or_default().to_string_lossy();
    let text = match (scene, like.unwrap_or_default()) {
        (Some(scene), _) => Task::scaffold(&name, scene, &path_from(file, scene)?)?,
        (None, like) => {
            Task::load(like)?;
            let is_built_in = Task::built_in_names().any(|known| known == like);
            let base = if is_built_in { like.to_owned() } else { path_from(file, like.as_ref())? };
            // A JSON string is a valid TOML string.
            let [base, name] = [&*base, &name].map(|text| json!(text));
            format!(
                "# A key here replaces the inherited one, and `more_reward` and the like add to a list. See \
                 docs/tasks.md.\nformat = 1\nextends = {base}\nname = {name}\n"
            )
        }
    };
    files::write_with_backup(file, text.as_bytes())?;
    let text = format!(
        "Wrote {0}. Edit it, and then:\n  saccade-lab tasks check {0}\n  saccade-lab preview --task {0}",
        shell_path(file)
    );
    Ok(Summary { json: json!({ "file": file.to_string_lossy() }), text })
}

/// How `file` should refer to `target`: by a short path if that is in its folder, so that the folder can be moved.
fn path_from(file: &Path, target: &Path) -> Result<String> {
    let (file, target) = (std::path::absolute(file)?, std::path::absolute(target)?);
    let within = file.parent().and_then(|folder| target.strip_prefix(folder).ok());
    Ok(within.unwrap_or(&target).to_string_lossy().into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_name_stays_apart_from_its_description() {
        let tasks = ["ant", "MountainCarContinuous-v0"].map(|name| Entry { name, description: "Go".to_owned() }).into();
        assert_eq!(Listing { tasks }.to_string(), "ant                       Go\nMountainCarContinuous-v0  Go");
    }
}
