//! Names of tasks, joints and folders stay mere text in cards, tables, plots and commands to paste.

use std::fs;
use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Process, Workdir, output_of, program};
use crate::hub::{MockHub, TOKEN, run_against};

const ODD: &str = "=a\"b', $(touch hit);@c <b>|`touch hit` ]]> é\n---";
const TINY: &str = "--algo ppo --obs state --set n_envs=2 --set n_steps=64 --steps 128 --eval-episodes 1";

/// A folder with the example, in which the task, the robot and a joint are all called [`ODD`].
fn odd_dir() -> Workdir {
    let dir = Workdir::new();
    dir.copy_example();
    dir.edit("track.toml", "name = \"track\"", &format!("name = {}", json!(ODD)));
    dir.edit("track.toml", "model = \"pan-tilt\"", &format!("model = {}", json!(ODD)));
    let in_xml: String = ODD.chars().map(|letter| format!("&#{};", u32::from(letter))).collect();
    for attribute in ["name", "joint"] {
        dir.edit("pan-tilt.xml", &format!("{attribute}=\"pan\""), &format!("{attribute}=\"{in_xml}\""));
    }
    dir
}

/// Starts `line` with one more argument, which may have spaces in it.
fn start_with(dir: &Workdir, line: &str, argument: &str) -> Process {
    Process::spawn(dir.command(line).arg(argument))
}

/// Has a shell run a command that was printed, and gives its result.
#[track_caller]
fn paste(dir: &Workdir, printed: &str, more_flags: &str) -> Value {
    let mut shell = Command::new("bash");
    shell.arg("-c").arg(format!("{} {more_flags}", printed.trim_end()));
    let folders = format!("{}:{}", program("").display(), std::env::var("PATH").unwrap());
    let result = Process::spawn(shell.env("PATH", folders).current_dir(dir.path(""))).finish().expect(0);
    assert!(!dir.has("hit"), "{printed}");
    result
}

#[test]
fn odd_names_stay_text_in_a_cards_markdown_and_yaml() {
    let (dir, hub) = (odd_dir(), MockHub::start());
    dir.run(&format!("saccade-lab train --task track.toml {TINY} --out run")).expect(0);
    for line in ["push run --repo ann/reach --private --episodes 1 --no-video", "pull ann/reach --file README.md"] {
        run_against(&hub, &dir, TOKEN, &format!("hub {line}")).expect(0);
    }
    let card = dir.text("README.md");
    let (header, body) = card.split_once("\n---\n").unwrap();
    let (header, one_line) =
        (saccade_support::document::parse_yaml::<serde_json::Value>(header).unwrap(), ODD.replace('\n', " "));
    assert_eq!([&header["tags"][3], &header["model-index"][0]["results"][0]["dataset"]["name"]], [&json!(one_line); 2]);

    let text = r#"\=a\"b\', \$\(touch hit\)\;\@c \<b\>\|\`touch hit\` \]\]\> é ---"#;
    for line in [format!("# A policy for {text}"), format!("| Robot | {text} |"), format!("| Joints | {text}, tilt |")]
    {
        assert!(body.lines().any(|own| own == line), "no {line} in {body}");
    }
}

#[test]
fn odd_names_stay_text_in_tables_and_plots() {
    let dir = odd_dir();
    let train = format!("saccade-lab train --task track.toml {TINY}");
    start_with(&dir, &train, &format!("--out={ODD}")).finish().expect(0);
    start_with(&dir, "saccade-lab plot --group-by run -o plot.svg --table scores.csv", ODD).finish().expect(0);
    let read = dir.python("read_plot.py", &["plot.svg", "scores.csv", &format!("{ODD}/monitor.csv")]);

    let one_line = ODD.replace('\n', " ");
    // The chart's title, and the line's label.
    assert_eq!(read["texts"].as_array().unwrap().iter().filter(|&text| *text == one_line).count(), 2, "{read}");
    let cell = json!(format!("'{}", one_line.replace(";@", ";'@")));
    assert_eq!([&read["rows"][1][0], &read["rows"][1][1]], [&cell; 2]);
    assert_eq!(read["formulas"], json!([]));
}

#[test]
fn odd_names_stay_text_in_commands_to_resume_and_repeat_a_run() {
    let (dir, folder) = (odd_dir(), format!("-{ODD}"));
    let train = "saccade-lab train --task track.toml --obs state --eval-freq 0";
    let mut training = start_with(&dir, &format!("{train} --minutes 60"), &format!("--out={folder}"));
    // Its first message has the folder's name and the task's, each with a line break.
    assert!((0..3).any(|_| training.read_message().contains("Ctrl-C saves")));
    training.signal(Signal::INT);
    let messages = training.finish().messages;
    let resumed = paste(&dir, messages.split_once("To resume: ").unwrap().1, "--steps 1 --json");
    assert_eq!(resumed["run_dir"], format!("./{folder}"));

    let record = dir.json(&format!("{folder}/run.json"));
    assert_eq!(paste(&dir, record["commands"][1].as_str().unwrap(), "")["run_dir"], resumed["run_dir"]);
}

#[test]
fn odd_names_stay_text_in_commands_for_a_new_task_and_a_study() {
    let (dir, file) = (odd_dir(), format!("-{ODD}.toml"));
    let mut create = Command::new(program("saccade-lab"));
    let advice =
        output_of(create.args(["tasks", "new", "--like", "track.toml", "--", &file]).current_dir(dir.path("")));
    let [_, check, preview] = advice.split("\n  ").collect::<Vec<_>>()[..] else { panic!("{advice}") };
    assert_eq!(paste(&dir, check, "--json")["task"], format!("-{ODD}"));
    paste(&dir, preview, "--episodes 1 --json");

    let space = "format = 1\n[[entry]]\n[entry.settings]\ngamma = { range = [0.9, 0.99] }\n";
    dir.write("space.toml", space);
    let mut tune = dir.command(&format!("saccade-lab tune {TINY} --space space.toml --trials 1 --storage=-a?b%41.db"));
    let tuned = Process::spawn(tune.args([format!("--task={file}"), format!("--out={ODD}")])).finish().expect(0);
    assert!(dir.has("-a?b%41.db"));
    let table = fs::read_to_string(dir.path(ODD).join("trials.csv")).unwrap();
    assert!(table.contains(",\"'=a\"\"b', $(touch hit);'@c <b>|`touch hit` ]]> é\n'---/trial_0\","), "{table}");
    paste(&dir, tuned["train_command"].as_str().unwrap(), "--steps 1 --json");
}
