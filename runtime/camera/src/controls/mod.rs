//! Sets a camera's controls as the robot file has them, and reads them back.

mod mjpg_streamer;

use std::collections::BTreeMap;
use std::path::Path;

use saccade_contract::{CameraControls, Control, RobotCamera};
use saccade_support::InputError;
use v4l::control::Value;
use v4l::v4l_sys::V4L2_CTRL_FLAG_DISABLED;

use self::mjpg_streamer::MjpgStreamer;
use crate::slot::subject;
use crate::{network, v4l2};

/// The controls that a camera has.
pub(crate) type ControlInfos = BTreeMap<Control, ControlInfo>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ControlInfo {
    pub(crate) value: i32,
    pub(crate) range: [i32; 2],
    pub(crate) step: i32,
}

/// A camera's controls. Both calls may block.
pub(crate) trait ControlDevice {
    fn read(&mut self) -> Result<ControlInfos, String>;
    fn write(&mut self, control: Control, value: i32) -> Result<(), String>;
}

impl ControlDevice for v4l::Device {
    fn read(&mut self) -> Result<ControlInfos, String> {
        let info = |control: Control| {
            let query =
                v4l2::query_control(self, control.id()).filter(|query| query.flags & V4L2_CTRL_FLAG_DISABLED == 0)?;
            let value = match self.control(control.id()).ok()?.value {
                Value::Integer(value) => value as i32,
                Value::Boolean(is_on) => is_on.into(),
                _ => return None,
            };
            Some((control, ControlInfo { value, range: [query.minimum, query.maximum], step: query.step }))
        };
        Ok(Control::ALL.into_iter().filter_map(info).collect())
    }

    fn write(&mut self, control: Control, value: i32) -> Result<(), String> {
        let change = v4l::Control { id: control.id(), value: Value::Integer(value.into()) };
        self.set_control(change).map_err(|error| error.to_string())
    }
}

/// None for a source that has no way to offer controls.
pub(crate) fn open(camera: &RobotCamera) -> Option<Box<dyn ControlDevice>> {
    if camera.source.contains("://") {
        Some(Box::new(MjpgStreamer::serving(network::parse_source(camera).ok()?)?))
    } else {
        Some(Box::new(v4l::Device::with_path(&camera.source).ok()?))
    }
}

/// Runs blocking `work` while the calling runtime goes on receiving frames.
pub(crate) async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Result<T, String> {
    tokio::task::spawn_blocking(work).await.map_err(|error| error.to_string())?
}

/// Gives every control that the camera has, as it then reads.
pub(crate) async fn apply_to(camera: &RobotCamera) -> Result<CameraControls, InputError> {
    if Path::new(&camera.source).is_dir() {
        return Ok(CameraControls::new());
    }
    let config = camera.clone();
    let applied = run_blocking(move || match open(&config) {
        Some(mut device) => apply(&mut *device, &config.controls),
        None if config.controls.is_empty() => Ok(CameraControls::new()),
        None => Err("of network cameras, only mjpg-streamer's at `?action=stream` have controls".to_owned()),
    });
    let remedy = "check that `source` is the right camera's; take its `controls` out of the robot file, and run \
                  `saccade calibrate camera` to lock them again";
    applied.await.map_err(|cause| InputError::new(subject(camera), cause, remedy))
}

pub(crate) fn apply(device: &mut dyn ControlDevice, wanted: &CameraControls) -> Result<CameraControls, String> {
    let infos = match device.read() {
        // Other servers borrow mjpg-streamer's address.
        Err(_) if wanted.is_empty() => ControlInfos::new(),
        infos => infos.map_err(|cause| format!("its controls cannot be read: {cause}"))?,
    };
    for (&control, &value) in wanted {
        let [min, max] = infos.get(&control).ok_or_else(|| format!("it has no control `{control}`"))?.range;
        if !(min..=max).contains(&value) {
            return Err(format!("its `{control}` runs from {min} to {max}, and the robot file has {value}"));
        }
        device.write(control, value).map_err(|cause| format!("it refused `{control}` = {value}: {cause}"))?;
    }
    let infos = if wanted.is_empty() { infos } else { device.read()? };
    let found: CameraControls = infos.into_iter().map(|(control, info)| (control, info.value)).collect();
    match wanted.iter().find(|(control, value)| found.get(control) != Some(value)) {
        Some((control, value)) => {
            let read = found.get(control).map_or("nothing".to_owned(), i32::to_string);
            Err(format!("its `{control}` was set to {value}, but reads back as {read}"))
        }
        None => Ok(found),
    }
}
