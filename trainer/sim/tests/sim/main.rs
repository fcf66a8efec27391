//! The simulator through its public interface.

mod batch;
mod kinematics;
mod planar;
mod renderer;
mod senses;
mod task_files;

use std::fs;
use std::path::Path;
use std::sync::Arc;

use saccade_sim::Task;

fn reach() -> Arc<Task> {
    Arc::new(Task::load("so101-reach").unwrap())
}

fn edited(edits: &[(&str, &str)]) -> Result<Arc<Task>, String> {
    edited_files(["robots/so101.xml", "scenes/so101-cube.xml", "tasks/so101-reach.toml"], edits)
}

/// A task's files on disk, its own last, with each `(old, new)` replaced in the first file that has it.
fn edited_files(names: [&str; 3], edits: &[(&str, &str)]) -> Result<Arc<Task>, String> {
    let (models, folder) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("../../models"), tempfile::tempdir().unwrap());
    let mut unused = edits.to_vec();
    for name in names {
        let mut text = fs::read_to_string(models.join(name)).unwrap();
        unused.retain(|(old, new)| {
            let found = text.contains(old);
            text = text.replacen(old, new, 1);
            !found
        });
        fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
        fs::write(folder.path().join(name), text).unwrap();
    }
    assert_eq!(unused, [], "these are not in the files");
    let path = folder.path().join(names[2]);
    Task::load(path.to_str().unwrap()).map(Arc::new).map_err(|error| error.to_string())
}
