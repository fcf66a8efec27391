//! Where a task's files are: inside this program, or on disk.

use std::fmt::{self, Display};
use std::path::{Component, Path, PathBuf};

use saccade_support::{InputError, document, files};

/// A path that starts so is among the models that set-up takes from the `gymnasium` package.
const GYMNASIUM: &str = "gymnasium:";
/// Environments that RL Zoo's users may ask for, by parts of their names.
const FOREIGN_SUITES: [(&str, &[&str]); 3] = [
    ("PyBullet", &["BulletEnv"]),
    ("Atari", &["NoFrameskip", "atari"]),
    ("Box2D", &["LunarLander", "BipedalWalker", "CarRacing"]),
];

macro_rules! embedded {
    ($($folder:literal: $($file:literal),+;)+) => {
        &[$($((concat!($folder, $file), include_str!(concat!("../../../../models/", $folder, $file)))),+),+]
    };
}
const BUILT_IN: &[(&str, &str)] = embedded! {
    "robots/": "so101.xml";
    "scenes/": "so101-cube.xml", "so101-tray.xml", "so101-block.xml", "planar.xml", "hopper.xml", "walker.xml";
    "scenes/": "pendulum.xml", "cart-pole.xml", "mountain-car.xml";
    "worlds/": "so101-desk.toml", "runner.toml", "g1.toml", "hand.toml";
    "tasks/": "so101-reach.toml", "so101-lift.toml", "so101-lift-plain.toml", "so101-place.toml", "so101-stack.toml";
    "tasks/": "hopper.toml", "walker.toml", "walker-hurdles.toml", "ant.toml", "humanoid.toml";
    "tasks/": "g1-walk.toml", "g1-hurdles.toml", "go2-walk.toml", "go2-terrain.toml", "go2-stairs.toml";
    "tasks/": "allegro-cube.toml", "shadow-cube.toml", "franka-lift.toml", "aloha-insert.toml";
    "tasks/gymnasium/": "Pendulum-v1.toml", "CartPole-v1.toml", "MountainCar-v0.toml", "MountainCarContinuous-v0.toml";
    "tasks/gymnasium/": "Hopper-v4.toml", "Hopper-v5.toml", "Walker2d-v4.toml", "Walker2d-v5.toml";
    "tasks/gymnasium/": "HalfCheetah-v4.toml", "HalfCheetah-v5.toml", "Ant-v4.toml", "Ant-v5.toml";
    "tasks/gymnasium/": "Humanoid-v4.toml", "Humanoid-v5.toml";
};

/// Each built-in task's name and path.
pub(crate) fn built_in_tasks() -> impl Iterator<Item = (&'static str, &'static str)> {
    let name = |path: &'static str| path.strip_prefix("tasks/")?.rsplit('/').next()?.strip_suffix(".toml");
    BUILT_IN.iter().filter_map(move |&(path, _)| Some((name(path)?, path)))
}

/// One file.
#[derive(Clone, Debug)]
pub(super) enum Location {
    /// Relative to the `models` folder.
    BuiltIn(PathBuf),
    Disk(PathBuf),
    Gymnasium(PathBuf),
}

impl Location {
    /// A built-in task by name, or a task file by its path, which is relative to `from` if that is given.
    pub(super) fn of_task(name_or_path: &str, from: Option<&Self>) -> Result<Self, InputError> {
        if let Some((_, path)) = built_in_tasks().find(|(name, _)| name.eq_ignore_ascii_case(name_or_path)) {
            return Ok(Self::BuiltIn(path.into()));
        }
        let written = Path::new(name_or_path);
        let place = from.map_or_else(|| Self::Disk(written.to_owned()), |file| file.beside(name_or_path));
        if place.exists() || written.extension().is_some() || written.components().count() > 1 {
            return Ok(place);
        }
        let is_marked = |marks: &[&str]| marks.iter().any(|mark| name_or_path.contains(mark));
        if let Some((suite, _)) = FOREIGN_SUITES.iter().find(|(_, marks)| is_marked(marks)) {
            let cause = format!("needs {suite}, which saccade does not support");
            let remedy = "choose a MuJoCo task from `saccade-lab tasks`, or describe this one in a task file";
            return Err(InputError::new(name_or_path, cause, remedy));
        }
        let remedy = document::suggest(name_or_path, built_in_tasks().map(|(name, _)| name));
        Err(InputError::new(name_or_path, "is neither a built-in task nor a task file", remedy))
    }

    pub(super) fn beside(&self, relative: &str) -> Self {
        if let Some(name) = relative.strip_prefix(GYMNASIUM) {
            return Self::Gymnasium(files::native_folder().join("gymnasium").join(name));
        }
        // Windows writes its paths with backslashes.
        let path = self.path().parent().unwrap_or(Path::new("")).join(relative.replace('\\', "/"));
        if matches!(self, Self::BuiltIn(_)) { Self::BuiltIn(path) } else { Self::Disk(files::in_any_case(&path)) }
    }

    pub(super) fn path(&self) -> &Path {
        let (Self::BuiltIn(path) | Self::Disk(path) | Self::Gymnasium(path)) = self;
        path
    }

    pub(super) fn exists(&self) -> bool {
        if matches!(self, Self::BuiltIn(_)) { self.read_text().is_ok() } else { self.path().is_file() }
    }

    pub(super) fn read_text(&self) -> Result<String, InputError> {
        match self {
            Self::BuiltIn(path) => {
                let found = BUILT_IN.iter().find(|(name, _)| Path::new(name) == normalised(path));
                let missing = || InputError::new(self, "is not built in", "check the path");
                found.map(|(_, text)| (*text).to_owned()).ok_or_else(missing)
            }
            Self::Gymnasium(path) if !path.parent().is_some_and(Path::is_dir) => {
                Err(InputError::new(self, "Gymnasium's models are not installed", "run scripts/setup"))
            }
            _ => files::read_text(self.path()),
        }
    }
}

impl Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.path().display().fmt(out)
    }
}

fn normalised(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(plain.pop()),
            other => plain.push(other),
        }
    }
    plain
}
