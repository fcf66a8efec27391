//! `tune`, with the real Optuna.

use rustix::process::Signal;
use serde_json::Value;

use crate::harness::{Workdir, wait_until};

const PROBLEM: &str = "--task CartPole-v1 --algo ppo";
const SPACE: &str = r#"format = 1
[[entry]]
[entry.settings]
learning_rate = { range = [1e-6, 1e-2], log = true }
gamma = { range = [0.01, 0.1], one_minus = true }
net_arch = { choices = [[16], [32]] }
"#;

fn tune(flags: &str) -> String {
    format!("saccade-lab tune {PROBLEM} --space space.toml --set n_epochs=4 --study-name cart {flags}")
}

fn states(study: &Value) -> Vec<&str> {
    study["trials"].as_array().unwrap().iter().map(|trial| trial["state"].as_str().unwrap()).collect()
}

#[test]
fn two_processes_fill_one_study_and_a_killed_one_does_it_no_harm() {
    let dir = Workdir::new();
    dir.write("space.toml", SPACE);
    // Its one trial would take hours.
    let killed = dir.start(&tune("--storage study.log --steps 100000000 --threads 1"));
    wait_until("a trial", || dir.has("runs/studies/cart/trial_0/settings.toml"));
    let flags = "--storage study.log --steps 3072 --evaluations 4 --startup-trials 2 --sampler random --trials 7";
    let workers = [(); 2].map(|()| dir.start(&tune(&format!("{flags} --threads 1"))));
    wait_until("more trials", || dir.has("runs/studies/cart/trial_2"));
    killed.signal(Signal::KILL);
    killed.finish();
    for worker in workers {
        worker.finish().expect(0);
    }

    let study = dir.python("read_study.py", &["study.log", "cart"]);
    let states = states(&study);
    assert!(states.len() == 15 && states[0] == "FAIL" && states.contains(&"PRUNED"), "{states:?}");
    assert!(states[1..].iter().all(|state| ["COMPLETE", "PRUNED"].contains(state)), "{states:?}");
    let mut rates: Vec<_> =
        (0..15).map(|trial| study["trials"][trial]["params"]["learning_rate"].to_string()).collect();
    rates.sort();
    rates.dedup();
    assert_eq!(rates.len(), 15);

    let summary = dir.run(&tune(&format!("{flags} --max-total-trials 14"))).expect(0);
    ["number", "params"].iter().for_each(|key| assert_eq!(summary["best"][key], study["best"][key]));
    assert_eq!(dir.text("runs/studies/cart/trials.csv").lines().count(), 16);

    // With its budget, training from the best trial repeats it.
    let trained =
        dir.run(&format!("{} --steps 3072 --eval-episodes 10", summary["train_command"].as_str().unwrap())).expect(0);
    assert_eq!(trained["eval_return"], summary["best"]["value"]);
}

#[test]
fn sdpg_is_tuned_in_a_database_and_mistakes_cost_no_trial() {
    let dir = Workdir::new();
    let hopper = "saccade-lab tune --task hopper --steps 2000 --set rollout.groups=2 --storage sqlite:///study.db --study-name hop";
    dir.run(&format!("{hopper} --trials 3 --sampler cmaes --startup-trials 1 --pruner none")).expect(0);
    dir.run(&format!("{hopper} --trials 1 --startup-trials 1 --pruner hyperband")).expect(0);

    dir.write("space.toml", SPACE.replace("gamma", "gama"));
    dir.run(&tune("--storage study.db")).expect_saying(2, &["space.toml", "gama", "gamma"]);
    dir.run(&format!("saccade-lab tune {PROBLEM} --storage study.db --study-name hop"))
        .expect_saying(2, &["sdpg on hopper"]);
    dir.run("saccade-lab train --task hopper --storage study.db --study-name hpo")
        .expect_saying(2, &["no study `hpo`"]);
    let refused = dir.run(&format!("saccade-lab tune {PROBLEM} --storage nodb://ann:hunter2@/x"));
    refused.expect_saying(2, &["ann:***@"]);
    assert!(!refused.messages.contains("hunter2"));

    let study = dir.python("read_study.py", &["sqlite:///study.db", "hop"]);
    assert_eq!(states(&study)[..3], ["COMPLETE"; 3]);
    assert!(states(&study).len() == 4 && study["best"]["params"]["actor.learning_rate"].is_f64());
}
