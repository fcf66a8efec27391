//! A simulated Unitree Go2, which speaks DDS on the loopback interface and serves its depth camera over HTTP.

mod depth;
mod motors;
mod operator;
mod rig;
mod sport;

use std::net::{Ipv4Addr, UdpSocket};
use std::sync::{Arc, MutexGuard};
use std::time::Instant;

use anyhow::{Context, Result};
use saccade_contract::{Contract, Robot};
use saccade_sim::{Measurements, ObservationKind, Task};
use saccade_support::InputError;
use saccade_unitree::{LowCmd, LowState, MOTORS, MotorCmd, Network, Request, Response, Service};

pub use self::rig::{Go2Rig, Go2Truth};
use crate::Options;
use crate::camera::Stream;
use crate::rig::TICK;
use crate::threads::{Shared, Threads, sleep_until};

const INTERFACE: &str = "lo";
/// Training's bodies touch the ground with their feet alone. These do so with every part.
const WHOLE_BODY: &str = r#"more_scene_edits = [{ tag = "geom", with.class = "collision", set = { contype = "1", condim = "3", margin = "0", friction = "0.1" } }]"#;
/// Unitree's simulator uses 1, and a robot 0.
const DOMAINS: std::ops::RangeInclusive<u16> = 1..=100;

/// It runs in real time until it is stopped or dropped.
pub struct Go2Twin {
    robot: Robot,
    threads: Threads<Go2Rig>,
}

impl Go2Twin {
    /// For a policy with this `contract`, whose cameras it gets. With `has_stairs` it faces a flight up and down.
    pub fn start(contract: &Contract, has_stairs: bool, options: &Options) -> Result<Self> {
        let (task, mut robot) = scene(contract, has_stairs, options)?;
        let domain = DOMAINS.into_iter().find(|&domain| is_free(domain)).context("every DDS domain is in use")?;
        (robot.link.interface, robot.link.domain) = (Some(INTERFACE.to_owned()), domain);
        let network = Network::join(INTERFACE, domain)?;
        let mut threads = Threads::new(Go2Rig::new(task.clone(), contract, options)?);
        threads.spawn("twin-robot", move |shared| run_robot(shared, &network))?;
        for (view, camera) in robot.cameras.iter_mut().enumerate() {
            let stream = Stream::bind(depth::MEDIA_TYPE).context("cannot open a port on 127.0.0.1 for the camera")?;
            camera.source = stream.url()?;
            let (task, camera, seed) = (task.clone(), camera.clone(), options.seed);
            threads
                .spawn_camera(stream, move |shared, frames| depth::run(shared, (&task, view), &camera, seed, frames))?;
        }
        Ok(Self { robot, threads })
    }

    /// What belongs in its robot file.
    pub fn robot(&self) -> &Robot {
        &self.robot
    }

    /// Pauses the twin while the guard lives, to inspect or disturb it.
    pub fn rig(&self) -> MutexGuard<'_, Go2Rig> {
        self.threads.shared.rig()
    }

    /// Whether some part has failed. [`Self::stop`] then says why.
    pub fn has_failed(&self) -> bool {
        self.threads.has_failed()
    }

    /// Stops the twin, and gives the first failure if there was one.
    pub fn stop(mut self) -> Result<()> {
        self.threads.join()
    }
}

/// The twin's scene does not depend on the policy's task, which a wrapped policy lacks.
fn scene(contract: &Contract, has_stairs: bool, options: &Options) -> Result<(Arc<Task>, Robot), InputError> {
    if let Some(camera) = contract.cameras.iter().find(|camera| camera.max_depth.is_none()) {
        return Err(InputError::new(
            format!("camera `{}`", camera.name),
            "is in colour, and the Go2's twin has only depth",
            "use `eval`",
        ));
    }
    let height = options.step_height;
    let task = match has_stairs {
        true => Task::load("go2-stairs")?
            .extended(&format!("terrain.course.step_height = [{height}, {height}]\n{WHOLE_BODY}")),
        false => Task::load("go2-walk")?.extended(WHOLE_BODY),
    }?;
    let mut robot = task.describe_robot("");
    robot.cameras = contract.cameras.iter().map(depth::describe).collect();
    robot.safety = options.robot.as_ref().map_or(robot.safety, |own| own.safety);
    let mut observation = task.observation_config().clone();
    observation.kind = Some(if robot.cameras.is_empty() { ObservationKind::State } else { ObservationKind::Pixels });
    Ok((Arc::new(task.fitted_to(&Measurements::of(&robot))?.with_observation(&observation)?), robot))
}

/// Whether the first participant's port is, so that two twins never share a domain.
fn is_free(domain: u16) -> bool {
    UdpSocket::bind((Ipv4Addr::LOCALHOST, 7410 + 250 * domain)).is_ok()
}

/// Keeps simulated time level with the wall clock. After a stall it catches up, tick by tick.
fn run_robot(shared: &Shared<Go2Rig>, network: &Network) -> Result<()> {
    let (commands, states) = (network.reader::<LowCmd>(LowCmd::TOPIC)?, network.writer::<LowState>(LowState::TOPIC)?);
    let open = |service: Service| {
        let [requests, responses] = service.topics();
        anyhow::Ok((service, network.reader::<Request>(&requests)?, network.writer::<Response>(&responses)?))
    };
    let services = Service::ALL.map(open).into_iter().collect::<Result<Vec<_>>>()?;
    let (rival, mut due) = (network.writer::<LowCmd>(LowCmd::TOPIC)?, Instant::now());
    while shared.is_running() {
        let mut rig = shared.rig();
        commands.take().for_each(|(command, _)| rig.receive(&command));
        for (service, requests, responses) in &services {
            requests.take().filter_map(|(request, _)| rig.serve(*service, &request)).for_each(|it| responses.write(it));
        }
        if let Some(state) = rig.tick()? {
            states.write(state);
            rig.has_rival().then(|| rival.write(LowCmd::new([MotorCmd::IDLE; MOTORS])));
        }
        drop(rig);
        due += TICK;
        sleep_until(due);
    }
    Ok(())
}
