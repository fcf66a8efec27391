//! Sets a camera's controls as the robot file has them, and reads them back.

use std::collections::BTreeMap;
use std::path::Path;

use saccade_contract::{CameraControls, Control, RobotCamera};
use saccade_support::InputError;

use crate::camera::subject;
use crate::mjpg_streamer::MjpgStreamer;
use crate::network;

/// The controls that a camera has.
pub(crate) type Settings = BTreeMap<Control, Setting>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Setting {
    pub(crate) value: i32,
    pub(crate) range: [i32; 2],
    pub(crate) step: i32,
}

/// A camera's controls. Both calls may wait for it.
pub(crate) trait Panel {
    fn read(&mut self) -> Result<Settings, String>;
    fn write(&mut self, control: Control, value: i32) -> Result<(), String>;
}

/// None for a source that has no way to offer controls.
pub(crate) fn panel_of(camera: &RobotCamera) -> Option<Box<dyn Panel>> {
    if camera.source.contains("://") {
        Some(Box::new(MjpgStreamer::serving(network::parse_source(camera).ok()?)?))
    } else {
        Some(Box::new(v4l::Device::with_path(&camera.source).ok()?))
    }
}

/// Runs `work`, which waits for the camera, while the calling runtime goes on receiving frames.
pub(crate) async fn beside_runtime<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Result<T, String> {
    tokio::task::spawn_blocking(work).await.map_err(|error| error.to_string())?
}

/// Gives every control that the camera has, as it then reads.
pub(crate) async fn apply_to(camera: &RobotCamera) -> Result<CameraControls, InputError> {
    if Path::new(&camera.source).is_dir() {
        return Ok(CameraControls::new());
    }
    let described = camera.clone();
    let applied = beside_runtime(move || match panel_of(&described) {
        Some(mut panel) => apply(&mut *panel, &described.controls),
        None if described.controls.is_empty() => Ok(CameraControls::new()),
        None => Err("of network cameras, only mjpg-streamer's at `?action=stream` have controls".to_owned()),
    });
    let remedy = "check that `source` is the right camera's; take its `controls` out of the robot file, and run \
                  `saccade calibrate camera` to lock them again";
    applied.await.map_err(|cause| InputError::new(subject(camera), cause, remedy))
}

pub(crate) fn apply(panel: &mut dyn Panel, wanted: &CameraControls) -> Result<CameraControls, String> {
    let settings = match panel.read() {
        // Other servers borrow mjpg-streamer's address.
        Err(_) if wanted.is_empty() => Settings::new(),
        settings => settings.map_err(|cause| format!("its controls cannot be read: {cause}"))?,
    };
    for (&control, &value) in wanted {
        let [least, most] = settings.get(&control).ok_or_else(|| format!("it has no control `{control}`"))?.range;
        if !(least..=most).contains(&value) {
            return Err(format!("its `{control}` runs from {least} to {most}, and the robot file has {value}"));
        }
        panel.write(control, value).map_err(|cause| format!("it refused `{control}` = {value}: {cause}"))?;
    }
    let settings = if wanted.is_empty() { settings } else { panel.read()? };
    let found: CameraControls = settings.into_iter().map(|(control, setting)| (control, setting.value)).collect();
    match wanted.iter().find(|(control, value)| found.get(control) != Some(value)) {
        Some((control, value)) => {
            let read = found.get(control).map_or("nothing".to_owned(), i32::to_string);
            Err(format!("its `{control}` was set to {value}, but reads back as {read}"))
        }
        None => Ok(found),
    }
}
