//! The two system calls that the `v4l` crate has no sound way to make.

#![expect(unsafe_code, reason = "v4l's own list of controls panics at a type that is newer than it is")]

use std::time::Duration;

use v4l::v4l_sys::v4l2_queryctrl;
use v4l::v4l2::{ioctl, vidioc};

/// The clock of a buffer's time stamp.
pub(crate) fn monotonic_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live timespec, which is all that the call writes.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &raw mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

pub(crate) fn query_control(device: &v4l::Device, id: u32) -> Option<v4l2_queryctrl> {
    // SAFETY: the structure holds only integers, and is the one that this request reads and writes.
    unsafe {
        let mut query = v4l2_queryctrl { id, ..std::mem::zeroed() };
        ioctl(device.handle().fd(), vidioc::VIDIOC_QUERYCTRL, (&raw mut query).cast()).ok().map(|()| query)
    }
}
