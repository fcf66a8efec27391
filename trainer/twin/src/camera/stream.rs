//! MJPEG over HTTP on loopback, as mjpg-streamer serves it, with that program's list of controls and its command to set
//! one. Whatever else is asked for, the answer is the stream.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, poll};
use saccade_contract::CameraControls;

use super::sensor::{self, CONTROLS};

const MAX_CLIENTS: usize = 8;
const BOUNDARY: &str = "frame";

pub(crate) struct Stream {
    listener: TcpListener,
    /// The media type of each frame.
    kind: &'static str,
    /// Connections whose request has not come yet.
    pending: Vec<TcpStream>,
    clients: Vec<Client>,
    /// As they were last set. Like mjpg-streamer, it never learns what an automatic mode has chosen.
    pub(crate) controls: Arc<Mutex<CameraControls>>,
}

struct Client {
    socket: TcpStream,
    /// What the socket has had no room for yet.
    unsent: Vec<u8>,
}

impl Stream {
    pub(crate) fn bind(kind: &'static str) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let controls = Arc::new(Mutex::new(sensor::default_controls()));
        Ok(Self { listener, kind, pending: Vec::new(), clients: Vec::new(), controls })
    }

    pub(crate) fn url(&self) -> io::Result<String> {
        Ok(format!("http://{}/?action=stream", self.listener.local_addr()?))
    }

    /// Answers requests, at least once and then until `due`.
    pub(crate) fn serve_until(&mut self, due: Instant) {
        loop {
            while let Ok((socket, _)) = self.listener.accept() {
                // The oldest is the likeliest never to send one.
                self.pending.drain(..(self.pending.len() + 1).saturating_sub(MAX_CLIENTS));
                self.pending.extend(socket.set_nonblocking(true).is_ok().then_some(socket));
            }
            for mut socket in std::mem::take(&mut self.pending) {
                let mut request = [0; 4096];
                match socket.read(&mut request) {
                    Err(error) if error.kind() == ErrorKind::WouldBlock => self.pending.push(socket),
                    Ok(length @ 1..) => self.answer(socket, &String::from_utf8_lossy(&request[..length])),
                    _ => {}
                }
            }
            let Some(left) = due.checked_duration_since(Instant::now()) else { return };
            let pending = self.pending.iter().map(|socket| PollFd::new(socket, PollFlags::IN));
            let mut sockets: Vec<_> = pending.chain([PollFd::new(&self.listener, PollFlags::IN)]).collect();
            let _ = poll(&mut sockets, left.try_into().ok().as_ref());
        }
    }

    fn answer(&mut self, mut socket: TcpStream, request: &str) {
        let place = request.split(' ').nth(1).unwrap_or_default();
        let mut controls = self.controls.lock().unwrap_or_else(PoisonError::into_inner);
        let (kind, body) = if place.starts_with("/?action=command") {
            ("text/plain", execute(place, &mut controls))
        } else if place.starts_with("/input") && place.ends_with(".json") {
            ("application/x-javascript", list(&controls))
        } else {
            if self.clients.len() < MAX_CLIENTS {
                self.clients.extend(Client::accept(socket));
            }
            return;
        };
        let _ = socket.write_all(format!("HTTP/1.0 200 OK\r\nContent-type: {kind}\r\n\r\n{body}").as_bytes());
    }

    /// Never waits. A client that is still busy with an earlier frame misses this one.
    pub(crate) fn publish(&mut self, frame: &[u8]) {
        self.clients.retain_mut(|client| client.send(self.kind, frame).is_ok());
    }
}

fn list(controls: &CameraControls) -> String {
    let entries = CONTROLS.map(|(control, [min, max, default])| {
        let (id, value) = (control.id(), controls[&control]);
        format!(
            r#"{{"name": "{control}", "id": "{id}", "min": "{min}", "max": "{max}", "step": "1", "default": "{default}", "value": "{value}", "dest": "0", "group": "1"}}"#
        )
    });
    format!("{{\"controls\": [\n{}\n]}}\n", entries.join(",\n"))
}

/// Gives the id, and 0 or −1 for how it went.
fn execute(command: &str, controls: &mut CameraControls) -> String {
    let number = |key: &str| command.split('&').find_map(|part| part.strip_prefix(key)?.parse::<i32>().ok());
    let (id, value) = (number("id=").unwrap_or(-1), number("value=").unwrap_or(0));
    let mut fitting =
        CONTROLS.iter().filter(|(_, [min, max, _])| number("group=") == Some(1) && (*min..=*max).contains(&value));
    let replaced =
        fitting.find(|(control, _)| control.id() as i32 == id).map(|&(control, _)| controls.insert(control, value));
    format!("{id}: {}", if replaced.is_some() { 0 } else { -1 })
}

impl Client {
    fn accept(socket: TcpStream) -> io::Result<Self> {
        socket.set_nodelay(true)?;
        let kind = format!("multipart/x-mixed-replace; boundary={BOUNDARY}");
        let head = format!("HTTP/1.0 200 OK\r\nCache-Control: no-store\r\nContent-Type: {kind}\r\n\r\n");
        Ok(Self { socket, unsent: head.into_bytes() })
    }

    fn send(&mut self, kind: &str, frame: &[u8]) -> io::Result<()> {
        // The rest of the request is read only so that closing the socket later does not reset it.
        let _ = self.socket.read(&mut [0; 4096]);
        self.flush()?;
        if self.unsent.is_empty() {
            write!(self.unsent, "--{BOUNDARY}\r\nContent-Type: {kind}\r\nContent-Length: {}\r\n\r\n", frame.len())?;
            self.unsent.extend_from_slice(frame);
            self.unsent.extend_from_slice(b"\r\n");
        }
        self.flush()
    }

    fn flush(&mut self) -> io::Result<()> {
        match self.socket.write(&self.unsent) {
            Ok(count) => drop(self.unsent.drain(..count)),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }
}
