//! Run folders, tracking, plots and videos.

use std::fs;
use std::process::Command;

use image::GenericImageView;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Desk, Running, numbers, output_of, project, wait_until};

const CART: &str = "saccade-lab train --task CartPole-v1 --algo ppo --set n_epochs=4";

/// What other people's readers make of a run.
fn read_run(desk: &Desk, folder: &str) -> Value {
    desk.python("read_run.py", &[folder]);
    desk.json("read.json")
}

fn column(rows: &Value, key: impl serde_json::value::Index) -> Vec<f64> {
    rows.as_array().unwrap().iter().map(|row| row[&key].as_f64().unwrap()).collect()
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

#[test]
fn tensorboard_stable_baselines3_and_numpy_read_a_run() {
    let desk = Desk::new();
    let trained =
        desk.run(&format!("{CART} --steps 4096 --eval-freq 2000 --eval-episodes 3 --eval-envs 2 --seed 4")).expect(0);
    let Value::Object(read) = read_run(&desk, "runs/ppo/CartPole-v1_1") else { panic!() };
    let (scalars, episodes, evaluations) = (&read["scalars"], &read["episodes"], &read["evaluations"]);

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

    let record = desk.json("runs/ppo/CartPole-v1_1/run.json");
    assert_eq!((&record["seed"], &record["version"]), (&json!(4), &json!(env!("CARGO_PKG_VERSION"))));
    assert!(record["commands"][0].as_str().unwrap().contains("--eval-freq 2000"));

    for (flags, tags) in [
        ("Pendulum-v1 --algo sac --set net_arch=[8]", "train/actor_loss train/critic_loss train/ent_coef time/fps"),
        ("CartPole-v1 --algo dqn --set learning_starts=10", "train/loss rollout/exploration_rate"),
        ("so101-reach --obs state", "train/actor_loss train/critic_loss train/std eval/success_rate"),
    ] {
        let trained = desk.run(&format!("saccade-lab train --task {flags} --steps 300")).expect(0);
        let read = read_run(&desk, trained["run_dir"].as_str().unwrap());
        tags.split(' ').for_each(|tag| assert!(read["scalars"][tag].is_array(), "{flags}: {tag}"));
    }
}

#[test]
fn a_killed_and_resumed_run_logs_what_a_whole_one_does() {
    let desk = Desk::new();
    let train = format!("{CART} --steps 20000 --eval-freq 4000");
    desk.run(&format!("{train} --out whole")).expect(0);
    let doomed = desk.start(&format!("{train} --out cut"));
    wait_until("an evaluation", || desk.path("cut/evaluations.npz").exists());
    doomed.signal(Signal::KILL);
    doomed.finish();
    desk.run("saccade-lab eval cut --episodes 1").expect(0);
    desk.run("saccade-lab train --resume --out cut").expect(0);

    let [whole, cut] = ["whole", "cut"].map(|folder| read_run(&desk, folder));
    assert_eq!(whole["evaluations"], cut["evaluations"]);
    assert_eq!(whole["scalars"]["rollout/ep_rew_mean"], cut["scalars"]["rollout/ep_rew_mean"]);
    assert_eq!(column(&whole["episodes"], "env_steps"), column(&cut["episodes"], "env_steps"));
    assert_eq!(desk.json("cut/run.json")["commands"].as_array().unwrap().len(), 2);
}

#[test]
fn eval_picks_the_latest_run_a_numbered_one_the_best_policy_or_a_checkpoint() {
    let desk = Desk::new();
    desk.run("saccade-lab eval").expect_saying(2, &["runs", "no such run"]);
    let together =
        [1, 2].map(|seed| desk.start(&format!("{CART} --steps 6000 --evaluations 6 --save-freq 2500 --seed {seed}")));
    let [first, second] = together.map(|run| run.finish().expect(0));
    assert_ne!(first["run_dir"], second["run_dir"]);
    desk.run("saccade-lab train --task Pendulum-v1 --algo ppo --steps 10 --set n_steps=16 --eval-freq 0").expect(0);

    let picked = |flags: &str| desk.run(&format!("saccade-lab eval --episodes 1 {flags}")).expect(0)["policy"].clone();
    assert_eq!(picked(""), "runs/ppo/Pendulum-v1_1/policy.onnx");
    assert_eq!(picked("--run 2"), "runs/ppo/CartPole-v1_2/policy.onnx");
    assert_eq!(picked("--task CartPole-v1 --algo ppo --run 1 --best"), "runs/ppo/CartPole-v1_1/best/policy.onnx");
    assert_eq!(picked("--run 2 --checkpoint 2500"), "runs/ppo/CartPole-v1_2/checkpoints/2500/policy.onnx");
    assert_eq!(
        picked("runs/ppo/CartPole-v1_1 --checkpoint last"),
        "runs/ppo/CartPole-v1_1/checkpoints/5000/policy.onnx"
    );
    desk.run("saccade-lab eval --run 1").expect_saying(2, &["could be", "--task"]);
    desk.run("saccade-lab eval --best").expect_saying(2, &["Pendulum-v1_1", "no evaluation"]);
    desk.run("saccade-lab eval --run 2 --checkpoint 7").expect_saying(2, &["2500, 5000"]);

    // The episodes of training's evaluations have the seed's complement.
    let best = first["run_dir"].as_str().unwrap();
    let again = desk.run(&format!("saccade-lab eval {best} --best --episodes 5 --seed {}", !1_u64)).expect(0);
    let all = desk.json(&format!("{best}/evaluations.json"))["all"].clone();
    let highest = all.as_array().unwrap().iter().map(|one| mean(&numbers(&one["returns"]))).fold(0.0, f64::max);
    assert_eq!((&again["mean_return"], &first["best_return"]), (&json!(highest), &json!(highest)));
}

#[test]
fn the_weights_and_biases_client_records_a_run_offline() {
    let desk = Desk::new();
    let flags = "--steps 1024 --out mine --track --wandb-project arms --wandb-group g --wandb-tags one,zoë";
    let mut command = desk.command(&format!("{CART} {flags}"));
    let trained =
        Running::spawn(command.env("WANDB_MODE", "offline").env("HOME_SECRET", "hf_neverStored")).finish().expect(0);
    let run = desk.python("read_wandb.py", &["mine"]);
    assert_eq!(
        (&run["project"], &run["group"], &run["tags"]),
        (&json!("arms"), &json!("g"), &json!(["one", "zoë", "v0.1.0"]))
    );
    assert_eq!((&run["config"]["n_epochs"], &run["config"]["env"]), (&json!(4), &json!("CartPole-v1")));
    assert_eq!(
        (&run["last"]["eval/mean_reward"].as_f64(), &run["last"]["global_step"]),
        (&trained["eval_return"].as_f64(), &json!(1024))
    );
    assert!(!desk.holds("hf_neverStored"));
}

#[test]
fn a_format_1_run_is_plotted_with_others_and_its_name_stays_text() {
    let desk = Desk::new();
    const ODD: &str = "=<b>&\"é";
    for (index, score) in [1, 2, 3, 1000].into_iter().enumerate() {
        let run = format!("runs/ppo/odd_{index}");
        fs::create_dir_all(desk.path(&run)).unwrap();
        for file in ["run.json", "monitor.csv", "evaluations.json"] {
            fs::copy(project("trainer/lab/fixtures/run-1").join(file), desk.path(&run).join(file)).unwrap();
        }
        desk.edit(&format!("{run}/run.json"), "\"task\": \"CartPole-v1\"", &format!("\"task\": {}", json!(ODD)));
        desk.edit(
            &format!("{run}/evaluations.json"),
            "[103.0],\"lengths\":[103],\"successes\":[]}]",
            &format!("[{score}],\"lengths\":[103],\"successes\":[]}}]"),
        );
    }
    desk.run(&format!("{CART} --steps 1024")).expect(0);

    let plotted = desk.run("saccade-lab plot -o both.svg --table scores.csv").expect(0);
    let odd = &plotted["scores"][0];
    assert_eq!(
        (&plotted["runs"], &odd["task"], &odd["mean"], &odd["iqm"]),
        (&json!(5), &json!(ODD), &json!(251.5), &json!(2.5))
    );
    let svg = fs::read_to_string(desk.path("both.svg")).unwrap();
    assert!(svg.contains("=&lt;b&gt;&amp;") && svg.contains("ppo (4 runs)") && svg.contains("CartPole-v1"));
    assert!(fs::read_to_string(desk.path("scores.csv")).unwrap().contains("\"'=<b>&\"\"é\",\"ppo\",4,251.50,2.50,"));

    desk.run("saccade-lab plot runs --task CartPole-v1 -x time").expect(0);
    let picture = image::open(desk.path("plot.png")).unwrap();
    assert!(picture.pixels().filter(|(.., pixel)| pixel.0 == [0x00, 0x72, 0xb2, 255]).count() > 200);
    desk.run("saccade-lab plot --evaluations -y length").expect(0);
    desk.run("saccade-lab plot -y success").expect_saying(2, &["no run with this metric"]);
    desk.edit("runs/ppo/odd_0/run.json", "\"format\": 1", "\"format\": 2");
    desk.run("saccade-lab plot").expect_saying(2, &["odd_0/run.json", "newer"]);
}

#[test]
fn only_runs_that_differ_in_their_seeds_alone_are_pooled() {
    let desk = Desk::new();
    fs::write(desk.path("short.toml"), "format = 1\nextends = 'CartPole-v1'\nname = 'CartPole-v1'\nepisode_steps = 9")
        .unwrap();
    for flags in ["CartPole-v1 --seed 1", "CartPole-v1 --seed 2", "CartPole-v1 --set gamma=0.5", "short.toml"] {
        desk.run(&format!("saccade-lab train --algo ppo --steps 1 --set n_epochs=1 --task {flags}")).expect(0);
    }
    let plotted = desk.run("saccade-lab plot -o plot.svg").expect(0);
    let lines: Vec<_> =
        plotted["scores"].as_array().unwrap().iter().map(|line| json!([line["label"], line["runs"]])).collect();
    let line = |gamma, task, runs| json!([format!("ppo, gamma={gamma}, task of runs/ppo/CartPole-v1_{task}"), runs]);
    assert_eq!(lines, [line(0.5, 1, 1), line(0.98, 1, 2), line(0.98, 4, 1)]);

    // As if it had been killed after an early evaluation.
    let evaluations = desk.path("runs/ppo/CartPole-v1_2/evaluations.json");
    fs::write(&evaluations, fs::read_to_string(&evaluations).unwrap().replace(":256,", ":0,")).unwrap();
    let plotted = desk.run("saccade-lab plot runs/ppo/CartPole-v1_1 runs/ppo/CartPole-v1_2 -o plot.svg").expect(0);
    assert_eq!([0, 1].map(|line| &plotted["scores"][line]["label"]), ["ppo", "ppo, unfinished"]);
}

#[test]
fn a_run_that_was_resumed_and_killed_is_scored_by_its_newest_weights() {
    let desk = Desk::new();
    for (run, train) in [("cart", CART), ("hopper", "saccade-lab train --task hopper")] {
        desk.run(&format!("{train} --steps 600 --eval-freq 0 --out {run}")).expect(0);
        let curve = || fs::read(desk.path(&format!("{run}/curve.csv"))).unwrap();
        let (before, resume) = (curve(), "saccade-lab train --resume --steps 99000000 --checkpoint-seconds 0");
        let doomed = desk.start(&format!("{resume} --out {run}"));
        wait_until("a checkpoint", || curve().len() > before.len());
        drop(doomed);
        desk.run(&format!("saccade-lab export {run} -o newest.onnx")).expect(0);
        let score = |policy: &str| {
            desk.run(&format!("saccade-lab eval {policy} --episodes 3")).expect(0)["mean_return"].clone()
        };
        // The earlier policy is out of the way. A folder that still has it there is not misread either.
        assert!(!desk.path(&format!("{run}/policy.onnx")).exists());
        fs::rename(desk.path(&format!("{run}/policy.1.onnx")), desk.path(&format!("{run}/policy.onnx"))).unwrap();
        let scores = desk.run(&format!("saccade-lab eval {run} --episodes 3")).expect_saying(0, &["last checkpoint"]);
        assert_eq!(scores["mean_return"], score("newest.onnx"));
    }
}

#[test]
fn a_video_shows_the_policy_moving_at_its_true_speed() {
    let desk = Desk::new();
    for name in ["hop.gif", "hop.mp4"] {
        let filmed =
            desk.run(&format!("saccade-lab video hopper --episodes 1 --seconds 2 --size 64 -o {name}")).expect(0);
        assert_eq!((&filmed["frames"], &filmed["seconds"]), (&json!(50), &json!(2.0)));
        let listed = output_of(
            Command::new("ffmpeg").args(["-v", "error", "-i"]).arg(desk.path(name)).args(["-f", "framecrc", "-"]),
        );
        let mut sums: Vec<_> =
            listed.lines().filter(|line| !line.starts_with('#')).map(|line| line.rsplit(' ').next()).collect();
        sums.dedup();
        assert!(sums.len() == 50 && listed.contains("#tb 0: 1/25") && listed.contains("64x64"), "{listed}");
    }
    Running::spawn(desk.command("saccade-lab video hopper --episodes 1").env("PATH", ""))
        .finish()
        .expect_saying(2, &["ffmpeg", ".gif"]);
    assert!(!desk.path("video.mp4").exists());
    desk.run("saccade-lab video POLICY --camera fornt -o a.gif").expect_saying(2, &["front"]);
}
