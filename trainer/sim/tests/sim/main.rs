//! The simulator through its public interface.

mod batch;
mod desk;
mod editing;
mod gymnasium;
mod kinematics;
mod measurements;
mod objects;
mod observations;
mod planar;
mod renderer;
mod scenes;
mod servos;
mod suite;
mod task_files;
mod terms;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use saccade_sim::{Batch, Images, PhysicsBackend, Task};

fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// Those whose models `scripts/test` downloads. `scripts/check-suite` covers the others.
fn small_built_in_tasks() -> impl Iterator<Item = &'static str> {
    Task::built_in_names().filter(|name| Task::summary(name).unwrap().1 <= 30)
}

fn public_data(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("SACCADE_PUBLIC_DATA").unwrap()).join(path)
}

/// A user's own files.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    fn load(&self, name: &str) -> Result<Task, String> {
        Task::load(self.0.path().join(name).to_str().unwrap()).map_err(|error| error.to_string())
    }

    /// Loads `task.toml`, in which `text` starts on the second line.
    fn task(&self, text: &str) -> Result<Task, String> {
        self.write("task.toml", format!("format = 1\n{text}"));
        self.load("task.toml")
    }

    #[track_caller]
    fn expect_error(&self, text: &str, phrases: &[&str]) {
        assert_mentions(&self.task(text).err().unwrap_or_else(|| panic!("{text} was accepted")), phrases);
    }
}

#[track_caller]
fn assert_mentions(message: &str, phrases: &[&str]) {
    assert!(phrases.iter().all(|phrase| message.contains(phrase)), "{phrases:?} are not all in {message}");
}

/// A built-in task, with each action held for so many control steps.
fn repeating(name: &str, repeat: u32) -> Arc<Task> {
    let task = Task::load(name).unwrap();
    let mut config = task.observation_config().clone();
    config.action_repeat = Some(repeat);
    task.with_observation(&config).unwrap().into()
}

/// Each name with each back end.
fn cases<const N: usize>(names: [&str; N]) -> impl Iterator<Item = (&str, PhysicsBackend)> {
    names.into_iter().flat_map(|name| [PhysicsBackend::Mujoco, PhysicsBackend::Simd].map(|backend| (name, backend)))
}

/// What every environment's cameras see, with depth.
fn images(batch: &Batch) -> Images {
    let mut images = Images::default();
    images.depth = Some(Vec::new());
    batch.render(&Vec::from_iter(0..batch.len()), &mut images);
    images
}

fn reach() -> Arc<Task> {
    Arc::new(Task::load("so101-reach").unwrap())
}

fn edited(edits: &[(&str, &str)]) -> Result<Arc<Task>, String> {
    edited_files(
        ["robots/so101.xml", "scenes/so101-cube.xml", "worlds/so101-desk.toml", "tasks/so101-reach.toml"],
        edits,
    )
}

/// A task's files on disk, its own last, with each `(old, new)` replaced in the first file that has it.
fn edited_files<const N: usize>(names: [&str; N], edits: &[(&str, &str)]) -> Result<Arc<Task>, String> {
    let (models, folder) = (project("models"), Folder::new());
    let mut unused = edits.to_vec();
    for name in names {
        let mut text = fs::read_to_string(models.join(name)).unwrap();
        unused.retain(|(old, new)| {
            let found = text.contains(old);
            text = text.replacen(old, new, 1);
            !found
        });
        folder.write(name, text);
    }
    assert_eq!(unused, [], "these are not in the files");
    folder.load(names[N - 1]).map(Arc::new)
}
