//! The two system calls that the `v4l` crate has no sound way to make, and a device's controls.

#![expect(unsafe_code, reason = "v4l's own list of controls panics at a type that is newer than it is")]

use std::time::Duration;

use saccade_contract::Control;
use v4l::control::Value;
use v4l::v4l_sys::{V4L2_CTRL_FLAG_DISABLED, v4l2_queryctrl};
use v4l::v4l2::{ioctl, vidioc};

use crate::controls::{Panel, Setting, Settings};

/// The clock of a buffer's time stamp.
pub(crate) fn monotonic_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live timespec, which is all that the call writes.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &raw mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

fn query(device: &v4l::Device, id: u32) -> Option<v4l2_queryctrl> {
    // SAFETY: the structure holds only integers, and is the one that this request reads and writes.
    unsafe {
        let mut query = v4l2_queryctrl { id, ..std::mem::zeroed() };
        ioctl(device.handle().fd(), vidioc::VIDIOC_QUERYCTRL, (&raw mut query).cast()).ok().map(|()| query)
    }
}

impl Panel for v4l::Device {
    fn read(&mut self) -> Result<Settings, String> {
        let setting = |control: Control| {
            let about = query(self, control.id()).filter(|about| about.flags & V4L2_CTRL_FLAG_DISABLED == 0)?;
            let value = match self.control(control.id()).ok()?.value {
                Value::Integer(value) => value as i32,
                Value::Boolean(is_on) => is_on.into(),
                _ => return None,
            };
            Some((control, Setting { value, range: [about.minimum, about.maximum], step: about.step }))
        };
        Ok(Control::ALL.into_iter().filter_map(setting).collect())
    }

    fn write(&mut self, control: Control, value: i32) -> Result<(), String> {
        let change = v4l::Control { id: control.id(), value: Value::Integer(value.into()) };
        self.set_control(change).map_err(|error| error.to_string())
    }
}
