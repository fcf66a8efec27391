//! Training under Open MPI's `mpirun`.

use std::fs;
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};
use safetensors::SafeTensors;

use crate::harness::{Process, Workdir, program, wait_until};

fn mpirun(dir: &Workdir, ranks: usize, flags: &str) -> Process {
    let mut command = Command::new("mpirun");
    // Shared memory alone, so that the ranks open no port.
    command.args(["--allow-run-as-root", "--oversubscribe", "--mca", "btl", "self,vader", "-n", &ranks.to_string()]);
    command.arg(program("saccade-lab")).args(["train", "--json"]).args(flags.split(' '));
    Process::spawn(command.current_dir(dir.path("")))
}

/// Every weight in a run's checkpoint, with the normalisers that are folded into the networks.
fn weights(dir: &Workdir, run: &str) -> Vec<f64> {
    let bytes = dir.read(&format!("{run}/checkpoint.safetensors"));
    let mut tensors = SafeTensors::deserialize(&bytes).unwrap().tensors();
    tensors.retain(|(name, _)| !name.starts_with("optimiser"));
    tensors.sort_by(|first, second| first.0.cmp(&second.0));
    let numbers = tensors.iter().flat_map(|(_, tensor)| tensor.data().as_chunks().0);
    numbers.map(|&bytes| f32::from_le_bytes(bytes).into()).collect()
}

fn distance(first: &[f64], second: &[f64]) -> f64 {
    first.iter().zip(second).map(|(first, second)| (first - second).powi(2)).sum::<f64>().sqrt()
}

#[test]
fn ranks_keep_identical_weights_and_update_as_one_process_does_on_the_joined_batch() {
    let dir = Workdir::new();
    let sdpg = "--set schedule.warmup=0 --set schedule.shape=constant";
    let pixels = "--set rollout.groups=5 --set rollout.hurried=0.5 --set rollout.exploring=0.5 --set rollout.noise_blocks=2 \
        --set estimator.batch=9 --set estimator.stand_in=0.9";
    let ppo = "--algo ppo --set n_envs=5 --set n_steps=32 --set batch_size=40 --set n_epochs=2 --set norm_obs=true";
    for (case, (ranks, problem, learning)) in [
        (2, format!("--task hopper {sdpg} --set returns.normalise_rewards=true --steps 1"), "actor.learning_rate"),
        // The estimator first learns in the second iteration.
        (3, format!("--task so101-reach {sdpg} {pixels} --steps 400"), "estimator.learning_rate"),
        (2, format!("--task hopper {ppo} --set norm_reward=true --set target_kl=0 --steps 1"), "learning_rate"),
        (3, format!("--task CartPole-v1 {ppo} --set batch_size=4 --steps 1"), "learning_rate"),
    ]
    .into_iter()
    .enumerate()
    {
        let [one, frozen, joined] = ["one", "idle", "team"].map(|run| format!("{run}{case}"));
        let alone = dir.run(&format!("saccade-lab train {problem} --eval-freq 0 --out {one}")).expect(0);
        dir.run(&format!("saccade-lab train {problem} --eval-freq 0 --out {frozen} --set {learning}=1e-9")).expect(0);
        let together = mpirun(&dir, ranks, &format!("{problem} --out {joined}")).finish().expect(0);

        let fingerprints = together["fingerprints"].as_array().unwrap();
        assert_eq!(*fingerprints, vec![fingerprints[0].clone(); ranks]);
        assert_eq!(together["env_steps"], alone["env_steps"]);
        let [one, frozen, joined] = [one, frozen, joined].map(|run| weights(&dir, &run));
        let (update, error) = (distance(&one, &frozen), distance(&one, &joined));
        assert!(error < 0.01 * update, "{problem}: {error} against an update of {update}");
    }
}

#[test]
fn a_job_ends_when_a_rank_dies_and_resumes_as_if_it_had_not() {
    let dir = Workdir::new();
    let train = "--task hopper --steps 400000 --evaluations 8 --checkpoint-seconds 0";
    let whole = mpirun(&dir, 2, train).finish().expect(0);
    assert_eq!(fs::read_dir(dir.path("runs/sdpg")).unwrap().count(), 1);

    let job = mpirun(&dir, 2, &format!("{train} --out cut"));
    wait_until("an evaluation", || dir.has("cut/evaluations.json"));
    let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", job.id())).unwrap();
    let last_rank = children.split_whitespace().last().unwrap().parse().unwrap();
    kill_process(Pid::from_raw(last_rank).unwrap(), Signal::KILL).unwrap();
    assert!(job.finish().messages.contains("signal 9") && !dir.has("cut/policy.onnx"));

    let resumed = mpirun(&dir, 2, "--resume --out cut").finish().expect(0);
    assert_eq!(resumed["fingerprints"], whole["fingerprints"]);
    dir.run("saccade-lab train --resume --out cut --steps 410000").expect(0);
}

#[test]
fn what_cannot_be_divided_is_refused_before_anything_is_written() {
    let dir = Workdir::new();
    for (flags, phrase) in [("--algo sac", "use sdpg or ppo"), ("--algo ppo --set n_envs=1", "--set n_envs=2")] {
        let messages = mpirun(&dir, 2, &format!("--task Pendulum-v1 {flags}")).finish().messages;
        assert!(messages.contains(phrase) && !dir.has("runs"), "{messages}");
    }
}
