//! `train --real`: what a run takes from recordings of a robot.

use std::path::PathBuf;
use std::sync::Arc;

use saccade_learn::{Agent, RealExample};
use saccade_sim::{Task, World};
use saccade_support::InputError;

use crate::output::say;
use crate::real::labels::{self, Labelled};
use crate::real::{Recording, appearance};
use crate::task_choice::task_of;

pub(super) fn read(paths: &[PathBuf]) -> Result<Vec<Recording>, InputError> {
    let read = |path: &PathBuf| {
        let recording = Recording::read(path)?;
        let has_frames = recording.episodes().next().is_some() && recording.cameras().next().is_some();
        let remedy = "record a camera policy's episodes with `saccade run --record`";
        has_frames
            .then_some(recording)
            .ok_or_else(|| InputError::new(path.display(), "holds no episode with colour frames", remedy))
    };
    paths.iter().map(read).collect()
}

/// Refuses recordings that are not of this task.
pub(super) fn label<'a>(recordings: &'a [Recording], task: &Arc<Task>) -> Result<Vec<Labelled<'a>>, InputError> {
    let name = format!("the task `{}`", task.name());
    recordings.iter().try_for_each(|recording| recording.check_fits(task.contract(), &name))?;
    Ok(recordings.iter().map(|recording| (recording, labels::of(recording, task))).collect())
}

/// With the object's colour, if an episode held it, and a picture of the desk, unless the task `has_photo`.
pub(super) fn with_appearance(
    mut task: Arc<Task>,
    labelled: &[Labelled],
    has_photo: bool,
) -> Result<Arc<Task>, InputError> {
    let recordings = labelled.iter().map(|(recording, _)| *recording);
    let Some(longest) = recordings.max_by_key(|recording| recording.steps.len()) else { return Ok(task) };
    if let Some(colour @ [red, green, blue]) = appearance::object_colour(labelled) {
        say!("The object looks #{red:02x}{green:02x}{blue:02x} between the jaws, so training gives it that colour.");
        task = Arc::new(task.with_object_colour(colour.into())?);
    }
    let Some(desk) = appearance::desk(longest).filter(|_| !has_photo) else { return Ok(task) };
    let unsaved = |error: &dyn std::fmt::Display| {
        InputError::new(
            std::env::temp_dir().display(),
            format!("cannot hold the desk's picture: {error}"),
            "set TMPDIR",
        )
    };
    let file = tempfile::Builder::new().suffix(".png").tempfile().map_err(|error| unsaved(&error))?;
    desk.save(file.path()).map_err(|error| unsaved(&error))?;
    task.with_desk_photo(file.path()).map(Arc::new)
}

/// Gives the estimator the frames whose object's place is known.
pub(super) fn add_examples(agent: &mut Agent, labelled: &[Labelled]) -> Result<(), InputError> {
    let (task, mut examples) = (task_of(agent).clone(), Vec::new());
    let mut world = World::posable(task.clone());
    for (recording, labels) in labelled {
        recording.check_fits(task.contract(), "this run")?;
        examples.extend(labels.iter().filter_map(|label| {
            recording.pose_robot(&mut world, label.step);
            world.set_object_pose(&label.object);
            let images = label.step.frames.iter().map(|frame| frame.image.clone()).collect();
            Some(RealExample { images, state: label.step.decision.as_ref()?.state.clone(), truth: world.estimate()? })
        }));
    }
    let outcomes = labelled.iter().flat_map(|(it, _)| it.episodes().map(|episode| it.succeeded(episode) == Some(true)));
    let (successes, episodes) = outcomes.fold((0, 0), |(sum, count), success| (sum + u32::from(success), count + 1));
    say!(
        "{successes} of {episodes} recorded episodes succeeded, and they give {} frames in which the object's place is known.",
        examples.len()
    );
    if examples.is_empty() {
        say!(
            "warning: only the desk's appearance is used. Put the object where the policy can lift it, and record more"
        );
        return Ok(());
    }
    agent.add_real_examples(&examples)
}
