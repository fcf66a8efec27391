//! Keeps DDS from hearing other networks.

#![expect(unsafe_code, reason = "rustdds listens on every interface, and does not give out its sockets")]

use std::os::fd::BorrowedFd;
use std::{fs, io};

use socket2::{Protocol, SockRef};

/// Binds every UDP socket of this process to one interface. Only DDS has any.
pub(crate) fn bind_all_to(interface: &str) -> io::Result<()> {
    let mut listing = fs::read_dir("/proc/self/fd")?;
    while let Some(entry) = listing.next().transpose()? {
        let Some(number) = entry.file_name().to_str().and_then(|name| name.parse().ok()) else { continue };
        // SAFETY: it has just been listed as open. If another thread has closed it since, the calls below only fail.
        let descriptor = unsafe { BorrowedFd::borrow_raw(number) };
        let socket = SockRef::from(&descriptor);
        if socket.protocol().is_ok_and(|protocol| protocol == Some(Protocol::UDP)) && socket.device()?.is_none() {
            socket.bind_device(Some(interface.as_bytes()))?;
        }
    }
    Ok(())
}
