//! Run folders, tracking, plots and videos.

use std::fs;
use std::process::Command;

use image::GenericImageView;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Process, Workdir, numbers, output_of, wait_until};

const CART: &str = "saccade-lab train --task CartPole-v1 --algo ppo --set n_epochs=4";

fn column(rows: &Value, key: impl serde_json::value::Index) -> Vec<f64> {
    rows.as_array().unwrap().iter().map(|row| row[&key].as_f64().unwrap()).collect()
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

#[test]
fn tensorboard_stable_baselines3_and_numpy_read_a_run() {
    let dir = Workdir::new();
    let trained =
        dir.run(&format!("{CART} --steps 4096 --eval-freq 2000 --eval-episodes 3 --eval-envs 2 --seed 4")).expect(0);
    let others = [
        ("Pendulum-v1 --algo sac --set net_arch=[8]", "train/actor_loss train/critic_loss train/ent_coef time/fps"),
        ("CartPole-v1 --algo dqn --set learning_starts=10", "train/loss rollout/exploration_rate"),
        ("so101-reach --obs state", "train/actor_loss train/critic_loss train/std eval/success_rate"),
    ];
    for (index, (flags, _)) in others.iter().enumerate() {
        dir.run(&format!("saccade-lab train --task {flags} --steps 300 --out {index}")).expect(0);
    }
    let read = dir.python("read_runs.py", &["0", "1", "2", "runs/ppo/CartPole-v1_1"]);
    for (index, (flags, tags)) in others.iter().enumerate() {
        tags.split(' ').for_each(|tag| assert!(read[index]["scalars"][tag].is_array(), "{flags}: {tag}"));
    }
    let [scalars, episodes, evaluations] = ["scalars", "episodes", "evaluations"].map(|key| &read[3][key]);

    // In this task each step earns 1.
    let returns = column(episodes, "r");
    assert_eq!(returns, column(episodes, "l"));
    let recent = mean(&returns[returns.len().saturating_sub(100)..]);
    assert!((recent - trained["mean_return"].as_f64().unwrap()).abs() < 1.0);
    for tag in ["rollout/ep_rew_mean", "rollout/ep_len_mean"] {
        assert_eq!(column(&scalars[tag], 1).pop().unwrap() as f32, trained["mean_return"].as_f64().unwrap() as f32);
    }
    for tag in "value_loss policy_gradient_loss entropy_loss approx_kl clip_fraction explained_variance".split(' ') {
        assert_eq!(column(&scalars[format!("train/{tag}")], 0).len(), 16, "{tag}");
    }
    // At first both choices are equally likely.
    assert!((column(&scalars["train/entropy_loss"], 1)[0] + 2_f64.ln()).abs() < 0.01);

    assert_eq!(evaluations["timesteps"], json!([2048, 4096]));
    let last = numbers(&evaluations["results"][1]);
    assert_eq!((last.len(), mean(&last)), (3, trained["eval_return"].as_f64().unwrap()));
    assert_eq!(last, numbers(&evaluations["ep_lengths"][1]));
    assert_eq!(column(&scalars["eval/mean_reward"], 1)[1] as f32, mean(&last) as f32);

    let record = dir.json("runs/ppo/CartPole-v1_1/run.json");
    assert_eq!((&record["seed"], &record["version"]), (&json!(4), &json!(env!("CARGO_PKG_VERSION"))));
    assert!(record["commands"][0].as_str().unwrap().contains("--eval-freq 2000"));
}

#[test]
fn a_killed_and_resumed_run_logs_what_a_whole_one_does() {
    let dir = Workdir::new();
    let train = format!("{CART} --steps 20000 --eval-freq 4000");
    dir.run(&format!("{train} --out whole")).expect(0);
    let killed = dir.start(&format!("{train} --out cut"));
    wait_until("an evaluation", || dir.has("cut/evaluations.npz"));
    killed.signal(Signal::KILL);
    killed.finish();
    dir.run("saccade-lab eval cut --episodes 1").expect(0);
    dir.run("saccade-lab train --resume --out cut").expect(0);

    let read = dir.python("read_runs.py", &["whole", "cut"]);
    let (whole, cut) = (&read[0], &read[1]);
    assert_eq!(whole["evaluations"], cut["evaluations"]);
    assert_eq!(whole["scalars"]["rollout/ep_rew_mean"], cut["scalars"]["rollout/ep_rew_mean"]);
    assert_eq!(column(&whole["episodes"], "env_steps"), column(&cut["episodes"], "env_steps"));
    assert_eq!(dir.json("cut/run.json")["commands"].as_array().unwrap().len(), 2);
}

#[test]
fn eval_picks_the_latest_run_a_numbered_one_the_best_policy_or_a_checkpoint() {
    let dir = Workdir::new();
    dir.run("saccade-lab eval").expect_saying(2, &["runs", "no such run"]);
    let together =
        [1, 2].map(|seed| dir.start(&format!("{CART} --steps 6000 --evaluations 6 --save-freq 2500 --seed {seed}")));
    let [first, second] = together.map(|run| run.finish().expect(0));
    assert_ne!(first["run_dir"], second["run_dir"]);
    dir.run("saccade-lab train --task Pendulum-v1 --algo ppo --steps 10 --set n_steps=16 --eval-freq 0").expect(0);

    let picked = |flags: &str| dir.run(&format!("saccade-lab eval --episodes 1 {flags}")).expect(0)["policy"].clone();
    assert_eq!(picked(""), "runs/ppo/Pendulum-v1_1/policy.onnx");
    assert_eq!(picked("--run 2"), "runs/ppo/CartPole-v1_2/policy.onnx");
    assert_eq!(picked("--task CartPole-v1 --algo ppo --run 1 --best"), "runs/ppo/CartPole-v1_1/best/policy.onnx");
    assert_eq!(picked("--run 2 --checkpoint 2500"), "runs/ppo/CartPole-v1_2/checkpoints/2500/policy.onnx");
    let run = "runs/ppo/CartPole-v1_1";
    assert_eq!(picked(&format!("{run} --checkpoint last")), format!("{run}/checkpoints/5000/policy.onnx"));
    dir.run("saccade-lab eval --run 1").expect_saying(2, &["could be", "--task"]);
    dir.run("saccade-lab eval --best").expect_saying(2, &["Pendulum-v1_1", "no evaluation"]);
    dir.run("saccade-lab eval --run 2 --checkpoint 7").expect_saying(2, &["2500, 5000"]);

    // The episodes of training's evaluations have the seed's complement.
    let best = first["run_dir"].as_str().unwrap();
    let again = dir.run(&format!("saccade-lab eval {best} --best --episodes 5 --seed {}", !1_u64)).expect(0);
    let all = dir.json(&format!("{best}/evaluations.json"))["all"].clone();
    let highest = all.as_array().unwrap().iter().map(|one| mean(&numbers(&one["returns"]))).fold(0.0, f64::max);
    assert_eq!((&again["mean_return"], &first["best_return"]), (&json!(highest), &json!(highest)));
}

/// The fixtures stand for users' old runs: when this fails, fix the program and keep the files.
#[test]
fn run_folders_of_format_1_evaluate_export_and_resume() {
    let dir = Workdir::new();
    for (run, steps, old_return) in [("run-1-sdpg", 96, -1088.16), ("run-1-sac", 220, -1619.58)] {
        dir.copy(&format!("trainer/lab/fixtures/{run}"), run);
        dir.run(&format!("saccade-lab export {run} -o exported.onnx")).expect(0);
        for policy in [run, "exported.onnx"] {
            let scores = dir.run(&format!("saccade-lab eval {policy} --episodes 1")).expect(0);
            assert!((scores["mean_return"].as_f64().unwrap() - old_return).abs() < 0.1, "{scores}");
        }
        let (episodes, settings) = (dir.text(&format!("{run}/monitor.csv")), format!("--config {run}/settings.toml"));
        let resume = format!("saccade-lab train --resume --out {run} {settings} --steps {}", steps + 48);
        assert_eq!(dir.run(&resume).expect(0)["env_steps"], steps + 48);
        let evaluations = dir.json(&format!("{run}/evaluations.json"));
        assert_eq!(column(&evaluations["all"], "env_steps"), [steps, steps + 48].map(f64::from));
        assert!(dir.text(&format!("{run}/monitor.csv")).starts_with(&episodes));
        assert!(dir.read(&format!("{run}/policy.onnx")) != dir.read(&format!("{run}/policy.1.onnx")));
    }
}

#[test]
fn the_weights_and_biases_client_records_a_run_offline() {
    let dir = Workdir::new();
    let flags = "--steps 1024 --out mine --track --wandb-project arms --wandb-group g --wandb-tags one,zoë";
    let mut command = dir.command(&format!("{CART} {flags}"));
    let trained =
        Process::spawn(command.env("WANDB_MODE", "offline").env("HOME_SECRET", "hf_neverStored")).finish().expect(0);
    let run = dir.python("read_wandb.py", &["mine"]);
    assert_eq!(json!([run["project"], run["group"], run["tags"]]), json!(["arms", "g", ["one", "zoë", "v0.1.0"]]));
    assert_eq!((&run["config"]["n_epochs"], &run["config"]["env"]), (&json!(4), &json!("CartPole-v1")));
    assert_eq!(run["last"]["eval/mean_reward"].as_f64(), trained["eval_return"].as_f64());
    assert_eq!(run["last"]["global_step"], 1024);
    assert!(!dir.any_file_contains("hf_neverStored"));
}

#[test]
fn a_format_1_run_is_plotted_with_others_and_its_name_stays_text() {
    let dir = Workdir::new();
    const ODD: &str = "=<b>&\"é";
    for (index, score) in [1, 2, 3, 1000].into_iter().enumerate() {
        let run = format!("runs/ppo/odd_{index}");
        dir.copy("trainer/lab/fixtures/run-1", &run);
        dir.edit(&format!("{run}/run.json"), "\"task\": \"CartPole-v1\"", &format!("\"task\": {}", json!(ODD)));
        let last = |score| format!("[{score}],\"lengths\":[103],\"successes\":[]}}]");
        dir.edit(&format!("{run}/evaluations.json"), &last("103.0".to_owned()), &last(score.to_string()));
    }
    dir.run(&format!("{CART} --steps 1024")).expect(0);

    let plotted = dir.run("saccade-lab plot -o both.svg --table scores.csv").expect(0);
    let odd = &plotted["scores"][0];
    assert_eq!(json!([plotted["runs"], odd["task"], odd["mean"], odd["iqm"]]), json!([5, ODD, 251.5, 2.5]));
    let svg = dir.text("both.svg");
    assert!(svg.contains("=&lt;b&gt;&amp;") && svg.contains("ppo (4 runs)") && svg.contains("CartPole-v1"));
    assert!(dir.text("scores.csv").contains("\"'=<b>&\"\"é\",\"ppo\",4,251.50,2.50,"));

    dir.run("saccade-lab plot runs --task CartPole-v1 -x time").expect(0);
    let picture = image::open(dir.path("plot.png")).unwrap();
    assert!(picture.pixels().filter(|(.., pixel)| pixel.0 == [0x00, 0x72, 0xb2, 255]).count() > 200);
    dir.run("saccade-lab plot --evaluations -y length").expect(0);
    dir.run("saccade-lab plot -y success").expect_saying(2, &["no run with this metric"]);
    dir.edit("runs/ppo/odd_0/run.json", "\"format\": 1", "\"format\": 2");
    dir.run("saccade-lab plot").expect_saying(2, &["odd_0/run.json", "newer"]);
}

#[test]
fn only_runs_that_differ_in_their_seeds_alone_are_pooled() {
    let dir = Workdir::new();
    dir.write("short.toml", "format = 1\nextends = 'CartPole-v1'\nname = 'CartPole-v1'\nepisode_steps = 9");
    for flags in ["CartPole-v1 --seed 1", "CartPole-v1 --seed 2", "CartPole-v1 --set gamma=0.5", "short.toml"] {
        dir.run(&format!("saccade-lab train --algo ppo --steps 1 --set n_epochs=1 --task {flags}")).expect(0);
    }
    let plotted = dir.run("saccade-lab plot -o plot.svg").expect(0);
    let lines: Vec<_> =
        plotted["scores"].as_array().unwrap().iter().map(|line| json!([line["label"], line["runs"]])).collect();
    let line = |gamma, task, runs| json!([format!("ppo, gamma={gamma}, task of runs/ppo/CartPole-v1_{task}"), runs]);
    assert_eq!(lines, [line(0.5, 1, 1), line(0.98, 1, 2), line(0.98, 4, 1)]);

    // As if it had been killed after an early evaluation.
    let evaluations = dir.path("runs/ppo/CartPole-v1_2/evaluations.json");
    fs::write(&evaluations, fs::read_to_string(&evaluations).unwrap().replace(":256,", ":0,")).unwrap();
    let plotted = dir.run("saccade-lab plot runs/ppo/CartPole-v1_1 runs/ppo/CartPole-v1_2 -o plot.svg").expect(0);
    assert_eq!([0, 1].map(|line| &plotted["scores"][line]["label"]), ["ppo", "ppo, unfinished"]);
}

#[test]
fn a_run_that_was_resumed_and_killed_is_scored_by_its_newest_weights() {
    let dir = Workdir::new();
    for (run, train) in [("cart", CART), ("hopper", "saccade-lab train --task hopper")] {
        dir.run(&format!("{train} --steps 600 --eval-freq 0 --out {run}")).expect(0);
        let curve = || dir.read(&format!("{run}/curve.csv"));
        let (before, resume) = (curve(), "saccade-lab train --resume --steps 99000000 --checkpoint-seconds 0");
        let killed = dir.start(&format!("{resume} --out {run}"));
        wait_until("a checkpoint", || curve().len() > before.len());
        drop(killed);
        dir.run(&format!("saccade-lab export {run} -o newest.onnx")).expect(0);
        let eval = |policy: &str| dir.run(&format!("saccade-lab eval {policy} --episodes 3"));
        // The earlier policy is out of the way. A folder that still has it there is not misread either.
        assert!(!dir.has(&format!("{run}/policy.onnx")));
        fs::rename(dir.path(&format!("{run}/policy.1.onnx")), dir.path(&format!("{run}/policy.onnx"))).unwrap();
        let scores = eval(run).expect_saying(0, &["last checkpoint"]);
        assert_eq!(scores["mean_return"], eval("newest.onnx").expect(0)["mean_return"]);
    }
}

#[test]
fn a_video_shows_the_policy_moving_at_its_true_speed() {
    let dir = Workdir::new();
    for name in ["hop.gif", "hop.mp4"] {
        let filmed =
            dir.run(&format!("saccade-lab video hopper --episodes 1 --seconds 2 --size 64 -o {name}")).expect(0);
        assert_eq!((&filmed["frames"], &filmed["seconds"]), (&json!(50), &json!(2.0)));
        let mut ffmpeg = Command::new("ffmpeg");
        let listed = output_of(ffmpeg.args(["-v", "error", "-i"]).arg(dir.path(name)).args(["-f", "framecrc", "-"]));
        let mut sums: Vec<_> =
            listed.lines().filter(|line| !line.starts_with('#')).map(|line| line.rsplit(' ').next()).collect();
        sums.dedup();
        assert!(sums.len() == 50 && listed.contains("#tb 0: 1/25") && listed.contains("64x64"), "{listed}");
    }
    let without_ffmpeg = Process::spawn(dir.command("saccade-lab video hopper --episodes 1").env("PATH", ""));
    without_ffmpeg.finish().expect_saying(2, &["ffmpeg", ".gif"]);
    assert!(!dir.has("video.mp4"));
    dir.run("saccade-lab video POLICY --camera fornt -o a.gif").expect_saying(2, &["front"]);
    dir.run("saccade-lab video POLICY --episodes 1 --seconds 1 --size 32 --policy-input -o a.gif").expect(0);
    assert_eq!(dir.read("a.gif")[6..10], [64, 0, 32, 0]);
}
