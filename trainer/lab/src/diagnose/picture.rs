//! The policy's real images, each above the simulator's for the same joint angles.

use std::io::Cursor;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};
use image::ImageFormat;
use saccade_contract::Pose;
use saccade_sim::{Batch, Images, Task, World};
use saccade_support::{InputError, files};

use crate::preview::Grid;
use crate::real::{Recording, spread};

const COLUMNS: usize = 8;
const ZOOM: usize = 3;

/// The simulated object is where the policy estimated it to be.
pub(super) fn write(recording: &Recording, task: &Arc<Task>, file: &Path) -> Result<()> {
    let (steps, cameras) = (
        Vec::from_iter(recording.episodes().flat_map(|steps| &steps[..steps.len().div_ceil(2)])),
        &task.contract().cameras,
    );
    if steps.is_empty() || cameras.is_empty() {
        bail!(InputError::new(recording.path.display(), "holds none of a policy's images", "leave out --picture"));
    }
    let (steps, mut world, mut simulated) =
        (Vec::from_iter(spread(&steps, COLUMNS)), World::posable(task.clone()), Images::default());
    let scenes = Vec::from_iter(steps.iter().map(|step| {
        recording.pose_robot(&mut world, step);
        let estimate =
            step.decision.as_ref().and_then(|decision| recording.contract.estimated_points(&decision.estimate).next());
        estimate.into_iter().for_each(|(_, position)| world.set_object_pose(&Pose { position, ..Pose::IDENTITY }));
        world.scene_state()
    }));
    Batch::new(task.clone(), 0, 0)
        .render_states(&Vec::from_iter(scenes.iter().map(|scene| (scene, None))), &mut simulated);
    for (camera, images) in simulated.rgb.iter_mut().enumerate() {
        images.splice(..0, steps.iter().flat_map(|step| &step.frames[camera].image).copied());
    }
    let mut png = Cursor::new(Vec::new());
    Grid::new(cameras, 2 * steps.len(), ZOOM, Some(steps.len()))
        .draw(cameras, &simulated)
        .write_to(&mut png, ImageFormat::Png)?;
    Ok(files::write_with_backup(file, png.get_ref())?)
}
