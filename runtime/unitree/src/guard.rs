//! What the guardian process does.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixDatagram;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};

use crate::guardian::{receive, send};
use crate::{
    Config, Fault, LowCmd, LowState, Mode, Network, NetworkError, PERIOD, Reader, Request, Response, Service,
    Supervisor, Writer,
};

/// Once the host has gone, it damps for at least the first, and until the robot is still or the second has passed.
const LINGER: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(5)];

struct Topics {
    states: Reader<LowState>,
    commands: Writer<LowCmd>,
    other_commands: Reader<LowCmd>,
    requests: [Writer<Request>; 2],
    responses: Reader<Response>,
}

impl Topics {
    fn open(network: &Network) -> Result<Self, NetworkError> {
        let [[sport, _], [switcher, responses]] = Service::ALL.map(Service::topics);
        Ok(Self {
            states: network.reader(LowState::TOPIC)?,
            commands: network.writer(LowCmd::TOPIC)?,
            other_commands: network.reader(LowCmd::TOPIC)?,
            requests: [network.writer(&sport)?, network.writer(&switcher)?],
            responses: network.reader(&responses)?,
        })
    }

    fn exchange(&self, now: Duration, supervisor: &mut Supervisor) {
        self.states.take().for_each(|(state, _)| supervisor.receive_state(now, &state));
        self.other_commands.take().for_each(|(_, writer)| supervisor.receive_other_command(now, writer));
        self.responses.take().for_each(|(response, _)| supervisor.receive_response(now, &response));
        let output = supervisor.tick(now);
        output.command.into_iter().for_each(|command| self.commands.write(command));
        output.request.into_iter().for_each(|(service, request)| self.requests[service as usize].write(request));
    }
}

/// Supervises a Go2 for the host on standard input, as a [`crate::Guardian`] sets that up. It returns once the host has
/// gone and the robot has been damped.
pub fn guard() -> io::Result<()> {
    // A service manager signals every process at once. This one ends by itself.
    for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP] {
        signal_hook::flag::register(signal, Arc::default())?;
    }
    let host = UnixDatagram::from(io::stdin().as_fd().try_clone_to_owned()?);
    let started = host.set_nonblocking(true).and_then(|()| receive::<(Config, bool)>(&host));
    let Ok(Some((Config { interface, domain, limits }, damps_at_once))) = started else {
        return Err(io::Error::other(
            "the guardian is started by the commands that need it, and is of no use by itself",
        ));
    };
    let network = Network::join(&interface, domain).map_err(io::Error::other)?;
    let topics = Topics::open(&network).map_err(io::Error::other)?;
    let first_id = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_nanos() as i64);
    let mut supervisor = Supervisor::new(limits, network.is_loopback, first_id);
    if damps_at_once {
        supervisor.damp(Fault::HostLost);
    }

    let (origin, mut due, mut host_lost) = (Instant::now(), Duration::ZERO, None);
    loop {
        std::thread::sleep(due.saturating_sub(origin.elapsed()));
        let now = origin.elapsed();
        due = (due + PERIOD).max(now);
        while let Ok(Some(command)) = receive(&host) {
            supervisor.receive_command(now, &command);
        }
        topics.exchange(now, &mut supervisor);
        if host_lost.is_none() && send(&host, supervisor.telemetry()).is_err() {
            if supervisor.telemetry().mode == Mode::Listening {
                return Ok(());
            }
            supervisor.damp(Fault::HostLost);
            host_lost = Some(now);
        }
        let has_settled = supervisor.telemetry().captured.is_some() && supervisor.is_still();
        if host_lost.is_some_and(|since| now - since > LINGER[usize::from(!has_settled)]) {
            return Ok(());
        }
    }
}
