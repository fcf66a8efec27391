//! A folder of JPEG files as a camera: in the order of their names, at the robot file's rate, in a loop.

use std::time::{Duration, Instant};

use saccade_contract::RobotCamera;
use saccade_support::{InputError, files};

use crate::Encoding;
use crate::slot::{FrameSender, subject};
use crate::splitter::MAX_FRAME_BYTES;

pub(crate) fn start(camera: &RobotCamera, sender: FrameSender) -> Result<(), InputError> {
    let fail = |cause: String| InputError::new(subject(camera), cause, "give a folder of .jpg files as its `source`");
    let mut images = files::list(camera.source.as_ref(), &[".jpg", ".jpeg"])
        .map_err(|error| fail(format!("cannot be read: {error}")))?;
    if images.is_empty() {
        return Err(fail("holds no JPEG files".to_owned()));
    }
    // By length first, so that 9.jpg comes before 10.jpg.
    images.sort_by(|one, other| (one.as_os_str().len(), one).cmp(&(other.as_os_str().len(), other)));

    let period = Duration::from_secs_f64(1.0 / camera.fps.max(1.0));
    sender.spawn(camera, move |sender| {
        let mut due = Instant::now();
        let mut paths = images.iter().cycle();
        while let Some(path) = paths.next().filter(|_| sender.is_open()) {
            let jpeg = files::read_bytes(path, MAX_FRAME_BYTES as u64).map_err(|error| error.problem())?;
            sender.send(&jpeg, Encoding::Jpeg, Duration::ZERO);
            due = Instant::now().max(due + period);
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
        }
        Ok(())
    })
}
