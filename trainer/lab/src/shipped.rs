//! `saccade-lab policies`: the pretrained policies that are built into the program.

use std::path::{Path, PathBuf};

use anyhow::Result;
use saccade_contract::{Capabilities, PolicyFile};
use saccade_support::{InputError, document, files};
use serde_json::json;

use crate::output::{Report, Summary};
use crate::provenance::Provenance;

macro_rules! from_models {
    ($($name:literal),*) => {
        &[$(($name, include_bytes!(concat!("../../../models/policies/", $name, ".onnx")))),*]
    };
}

static SHIPPED: &[(&str, &[u8])] = from_models!(
    "so101-reach",
    "so101-lift",
    "so101-lift-front",
    "hopper",
    "hopper-pixels",
    "walker",
    "walker-pixels",
    "walker-hurdles",
    "go2-walk",
    "go2-terrain",
    "ppo/CartPole-v1",
    "dqn/MountainCar-v0",
    "sac/MountainCarContinuous-v0",
    "sac-n/Pendulum-v1"
);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Write this one as a file, in place of listing them all
    name: Option<String>,
    /// The file to write [default: NAME.onnx]
    #[arg(short, long, value_name = "POLICY.onnx", requires = "name")]
    out: Option<PathBuf>,
}

pub(crate) fn named(name: &Path) -> Option<Result<PolicyFile, InputError>> {
    let (_, bytes) = SHIPPED.iter().find(|(known, _)| name == Path::new(known))?;
    Some(PolicyFile::from_bytes(bytes.to_vec(), name))
}

pub(crate) fn run(args: &Args, json: bool) -> Result<()> {
    let Some(name) = &args.name else { return list()?.print(json) };
    let names = || SHIPPED.iter().map(|(name, _)| name);
    let unknown = || InputError::new(name, "is not a shipped policy", document::suggest(name, names()));
    let file = named(name.as_ref()).ok_or_else(unknown)??;
    let policy = args.out.clone().unwrap_or_else(|| format!("{}.onnx", name.replace('/', "-")).into());
    if policy.exists() {
        return Err(InputError::new(policy.display(), "already exists", "choose another name with --out").into());
    }
    files::write_with_backup(&policy, file.bytes())?;
    let policy = policy.to_string_lossy();
    Summary { json: json!({ "policy": policy }), text: format!("Wrote {policy}") }.print(json)
}

fn list() -> Result<Summary, InputError> {
    let (mut policies, mut text) = (Vec::new(), String::new());
    for &(name, bytes) in SHIPPED {
        let (file, bytes) = (PolicyFile::from_bytes(bytes.to_vec(), name.as_ref())?, bytes.len());
        let algorithm = Provenance::of(&file).map(|provenance| provenance.algorithm).unwrap_or_default();
        let cameras: Vec<_> = file.contract().cameras.iter().map(|camera| &*camera.name).collect();
        let robot = file.contract().robot.as_deref();
        let observes = if cameras.is_empty() { "state".to_owned() } else { format!("{} camera", cameras.join(", ")) };
        let runs_on = robot.filter(|_| file.contract().observation.iter().all(|term| Capabilities::ALL.supplies(term)));
        let runs_on = runs_on.unwrap_or("simulation only");
        text += &format!("{name:30}{algorithm:7}{observes:14}{runs_on:16}{:5} kB\n", bytes / 1000);
        policies
            .push(json!({ "name": name, "algorithm": algorithm, "cameras": cameras, "robot": robot, "bytes": bytes }));
    }
    text += "`eval NAME` evaluates one, and `policies NAME` writes its file. None has run on a physical robot.";
    Ok(Summary { json: json!({ "policies": policies }), text })
}
