//! `saccade-lab tasks`.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use saccade_sim::{Colour, EnvCheck, ObjectOptions, ObjectShape, Task};
use saccade_support::escape::shell_path;
use saccade_support::{InputError, files};
use serde_json::json;

use crate::output::{Report, Summary, say};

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
    #[command(
        after_help = "Example: saccade-lab tasks new pen.toml --like so101-lift --object cylinder:16x60 --colour 2040e0"
    )]
    New {
        /// The file to write. Its name becomes the task's
        #[arg(value_name = "FILE.toml")]
        file: PathBuf,
        /// Your own MJCF or URDF file
        #[arg(long, value_name = "FILE", group = "start")]
        scene: Option<PathBuf>,
        /// A built-in task or a task file, to make a variation of
        #[arg(long, value_name = "TASK", group = "start")]
        like: Option<String>,
        #[command(flatten)]
        object: ObjectArgs,
    },
}

#[derive(clap::Args)]
#[group(conflicts_with = "scene")]
struct ObjectArgs {
    /// What to pick up, in millimetres: box:XxYxZ, ball:D, cylinder:DxL, or an STL or OBJ file
    #[arg(long, value_name = "SHAPE")]
    object: Option<ObjectShape>,
    /// Its colour [default: the task's]
    #[arg(long, visible_alias = "color", value_name = "#RRGGBB")]
    colour: Option<Colour>,
    /// Its mass [default: that of wood]
    #[arg(long, value_name = "G", requires = "object")]
    grams: Option<f64>,
    /// What to put it into: an STL or OBJ file in millimetres, with its opening towards +z
    #[arg(long, value_name = "MESH")]
    into: Option<PathBuf>,
    /// The colour of that [default: the task's]
    #[arg(long, visible_alias = "into-color", value_name = "#RRGGBB")]
    into_colour: Option<Colour>,
}

impl ObjectArgs {
    fn options(&self, file: &Path) -> Result<ObjectOptions> {
        let mut options = ObjectOptions::default();
        (options.shape, options.colour, options.grams) = (self.object.clone(), self.colour, self.grams);
        if let Some(ObjectShape::Mesh(mesh, written)) = &mut options.shape {
            *written = path_from(file, mesh)?;
        }
        if let Some(mesh) = &self.into {
            options.container = Some((mesh.clone(), path_from(file, mesh)?));
        }
        options.container_colour = self.into_colour;
        Ok(options)
    }
}

pub(crate) fn run(args: &Args, json: bool) -> Result<()> {
    match args.action.as_ref().unwrap_or(&Action::List) {
        Action::List => list().print(json),
        Action::Check { task } => check(task)?.print(json),
        Action::New { file, scene, like, object } => {
            create(file, scene.as_deref(), like.as_deref(), &object.options(file)?)?.print(json)
        }
    }
}

fn listing(tasks: &[(&str, String)]) -> Summary {
    let width = tasks.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    let lines: Vec<_> = tasks.iter().map(|(name, description)| format!("{name:width$}  {description}")).collect();
    let entries = tasks.iter().map(|(name, description)| json!({ "name": name, "description": description }));
    Summary { json: json!({ "tasks": Vec::from_iter(entries) }), text: lines.join("\n") }
}

fn list() -> Summary {
    let describe = |name| match Task::summary(name) {
        Ok((description, 0)) => description,
        Ok((description, megabytes)) => format!("{description} (its model is a download of {megabytes} MB)"),
        Err(error) => format!("Not available: {}", error.remedy()),
    };
    listing(&Vec::from_iter(Task::built_in_names().map(|name| (name, describe(name)))))
}

fn check(name: &str) -> Result<Summary> {
    let task = Task::load(name)?;
    task.check_feasible()?;
    let (name, contract, random_actions) = (task.name(), task.contract(), task.check_env()?);
    let (rate, episode_steps) = (1.0 / contract.control_period, task.episode_steps());
    let (state, actions) = (contract.state_len(), contract.action_len());
    let (privileged, estimate, triangles) = (task.privileged_len(), task.estimate_len(), task.triangles());
    let cameras: Vec<_> = contract.cameras.iter().map(|camera| (&camera.name, camera.input_shape())).collect();

    let robot = contract.robot.as_ref().map_or("no robot".to_owned(), |model| format!("the robot `{model}`"));
    let mut text = format!("{name} loads and runs: {robot}, {episode_steps} steps at {rate:.0} Hz.\n");
    write!(text, "Its policy observes {state} values")?;
    for (name, shape) in &cameras {
        write!(text, " and `{name}` as {}", shape.iter().map(usize::to_string).collect::<Vec<_>>().join("×"))?;
    }
    writeln!(text, ", and outputs {actions} actions.")?;
    writeln!(text, "The critic observes {privileged} values, and the state estimator predicts {estimate}.")?;
    if triangles > 0 {
        writeln!(text, "Its meshes have {triangles} triangles.")?;
    }
    let EnvCheck { episodes, steps, terminated, diverged, successes, rewards, .. } = &random_actions;
    write!(text, "In {steps} random steps over {episodes} episodes, {terminated} ended early, ")?;
    write!(text, "{diverged} diverged and {successes} succeeded. Mean reward per step:")?;
    rewards.iter().try_for_each(|(term, mean)| write!(text, "\n{mean:>12.4}  {term}"))?;
    let notes = task.notes();
    notes.iter().for_each(|note| say!("note: {note}"));
    let json = json!({
        "notes": notes, "task": name, "robot": contract.robot, "control_rate": rate, "episode_steps": episode_steps,
        "actions": actions, "cameras": cameras, "state": state, "privileged": privileged, "estimate": estimate,
        "triangles": triangles, "random_actions": random_actions,
    });
    Ok(Summary { json, text })
}

fn create(file: &Path, scene: Option<&Path>, like: Option<&str>, object: &ObjectOptions) -> Result<Summary> {
    if file.symlink_metadata().is_ok() {
        return Err(InputError::new(file.display(), "exists already", "choose another name").into());
    }
    let name = file.file_stem().unwrap_or_default().to_string_lossy();
    let mut notes = Vec::new();
    let text = match (scene, like.unwrap_or_default()) {
        (Some(scene), _) => {
            let scaffold = Task::scaffold(&name, scene, &path_from(file, scene)?)?;
            notes = scaffold.notes;
            scaffold.text
        }
        (None, like) => {
            let task = Task::load(like)?;
            let keys = if *object == ObjectOptions::default() { String::new() } else { task.object_keys(object)? };
            let is_built_in = Task::built_in_names().any(|known| known.eq_ignore_ascii_case(like));
            let base = if is_built_in { like.to_owned() } else { path_from(file, like.as_ref())? };
            // A JSON string is a valid TOML string.
            let [base, name] = [&*base, &name].map(|text| json!(text));
            format!(
                "# A key here replaces the inherited one, and `reward.NAME.weight = 2` changes one term. See \
                 docs/tasks.md.\nformat = 2\nextends = {base}\nname = {name}\n{keys}"
            )
        }
    };
    files::write_with_backup(file, text.as_bytes())?;
    if scene.is_some() {
        notes.extend(Task::load(&std::path::absolute(file)?.to_string_lossy())?.notes());
    }
    notes.iter().for_each(|note| say!("note: {note}"));
    let text = format!(
        "Wrote {0}. Edit it, and then:\n  saccade-lab tasks check {0}\n  saccade-lab preview --task {0}",
        shell_path(file)
    );
    Ok(Summary { json: json!({ "file": file.to_string_lossy(), "notes": notes }), text })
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
        let tasks = ["ant", "MountainCarContinuous-v0"].map(|name| (name, "Go".to_owned()));
        assert_eq!(listing(&tasks).text, "ant                       Go\nMountainCarContinuous-v0  Go");
    }
}
