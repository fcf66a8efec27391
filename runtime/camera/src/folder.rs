//! A folder of JPEG files as a camera: in the order of their names, at the robot file's rate, round and round.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use saccade_contract::RobotCamera;
use saccade_support::{InputError, files};

use crate::Encoding;
use crate::camera::{Feed, subject};
use crate::splitter::MAX_FRAME_BYTES;

pub(crate) fn start(camera: &RobotCamera, feed: Feed) -> Result<(), InputError> {
    let fail = |cause: String| InputError::new(subject(camera), cause, "give a folder of .jpg files as its `source`");
    let entries = std::fs::read_dir(&camera.source).map_err(|error| fail(format!("cannot be read: {error}")))?;
    let mut pictures: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).filter(|path| is_jpeg(path)).collect();
    if pictures.is_empty() {
        return Err(fail("holds no JPEG files".to_owned()));
    }
    // By length first, so that 9.jpg comes before 10.jpg.
    pictures.sort_by(|one, other| (one.as_os_str().len(), one).cmp(&(other.as_os_str().len(), other)));

    let period = Duration::from_secs_f64(1.0 / camera.fps.max(1.0));
    feed.fill_with(camera, move |feed| {
        let mut due = Instant::now();
        for path in pictures.iter().cycle() {
            if !feed.is_wanted() {
                break;
            }
            let jpeg = files::read_bytes(path, MAX_FRAME_BYTES as u64).map_err(|error| error.problem())?;
            feed.take(&jpeg, Encoding::Jpeg, Duration::ZERO);
            due = Instant::now().max(due + period);
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
        }
        Ok(())
    })
}

/// macOS leaves a hidden `._name.jpg` beside each picture.
fn is_jpeg(path: &std::path::Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    !name.starts_with('.') && (name.ends_with(".jpg") || name.ends_with(".jpeg"))
}
