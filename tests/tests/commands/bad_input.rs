use std::process::Command;

use crate::harness::{POLICY, Process, Workdir, output_of, program};

#[test]
fn the_robot_program_refuses_bad_input_and_never_powers_a_servo() {
    let dir = Workdir::new();
    let mut twin = dir.twin("");
    let (policy, robot) = (dir.read(POLICY), dir.read("robot.toml"));
    dir.write("cut.onnx", &policy[..policy.len() / 2]);
    dir.run("saccade run cut.onnx --robot robot.toml").expect_saying(2, &["cut.onnx: is cut off", "remedy"]);

    let (mut altered, key) = (policy.clone(), br#"],"action":["#);
    let output = policy.windows(key.len()).position(|bytes| bytes == key).unwrap() + key.len();
    altered[output + usize::from(policy[output] == b'-')] = b'9';
    dir.write("altered.onnx", altered);
    dir.run("saccade run altered.onnx --robot robot.toml").expect_saying(2, &["reference case 1 gives"]);

    let mut without_runtime = dir.command("saccade run POLICY --robot robot.toml");
    without_runtime.env("SACCADE_HOME", dir.path("empty")).env_remove("ORT_DYLIB_PATH");
    Process::spawn(&mut without_runtime).finish().expect_saying(2, &["ONNX Runtime is not installed", "scripts/setup"]);

    for (old, new, phrases) in [
        ("model = \"so101\"", "model = \"koch\"", ["trained for `so101`, but this robot is `koch`", "remedy"]),
        ("controller =", "controler =", ["robot.toml, line", "did you mean `controller`?"]),
        (twin.port(), "no-such-port", ["no-such-port", "plug the controller in"]),
        ("width = 640", "width = 644", ["its frames are 640×480", "remedy"]),
    ] {
        dir.write("robot.toml", &robot);
        dir.edit("robot.toml", old, new);
        dir.run("saccade run POLICY --robot robot.toml").expect_saying(2, &phrases);
    }
    assert_eq!((twin.powered_servos(), twin.ask("truth")["firmware"].as_str()), (0, None));
}

#[test]
fn the_lab_refuses_bad_input_before_it_makes_a_run_folder() {
    let dir = Workdir::new();
    dir.write("empty.onnx", "");
    dir.write("mine.toml", "[rollout]\ngrups = 3\n");
    for (line, phrase) in [
        ("train --task so101-reach --set actor.learning_rat=1", "did you mean `learning_rate`?"),
        ("train --task so101-reach --config mine.toml", "mine.toml: `rollout.grups`: unknown key"),
        ("train --task so101-reach --minutes 0", "keep it between"),
        ("train --task so101-rech", "did you mean `so101-reach`?"),
        ("train --task so101-lift --cameras wirst", "did you mean `wrist`?"),
        ("train --task hopper --preset author", "did you mean `authors`?"),
        ("train --task hopper --view seen.rrd --view-envs 32", "choose from 0 to 31"),
        ("train --task hopper --view seen.txt", "end the name with .rrd"),
        ("twin --task hopper", "exists only in simulation"),
        ("train --resume --out nowhere", "nowhere: is not a run folder"),
        ("eval empty.onnx", "empty.onnx: has no saccade contract"),
        ("trial empty.onnx", "empty.onnx: has no saccade contract"),
        ("twin --task so101-reach --fault hot-servo=9", "use an id from 1 to 6"),
        // The twin finds the first, and the robot program the second.
        ("trial POLICY --fault hot-servo=9", "use an id from 1 to 6"),
        ("trial POLICY --record empty.onnx/run.rrd", "run.rrd"),
    ] {
        let answer = dir.run(&format!("saccade-lab {line}")).expect_saying(2, &[phrase]);
        assert!(answer["error"].as_str().is_some_and(|error| error.contains(phrase)), "{answer}");
    }
    let mut without_runtime = dir.command("saccade-lab train --task so101-reach");
    without_runtime.env("ORT_DYLIB_PATH", dir.path("absent.so"));
    Process::spawn(&mut without_runtime).finish().expect_saying(2, &["absent.so: ONNX Runtime is not installed"]);
    let mut without_gpu = dir.command("saccade-lab train --task hopper --device cuda");
    Process::spawn(without_gpu.env("CUDA_VISIBLE_DEVICES", "")).finish().expect_saying(2, &["CUDA: ", "--device cpu"]);
    assert!(!dir.has("runs"));
}

#[test]
fn only_the_lab_links_libtorch_and_mujoco() {
    let [robot, lab] = ["saccade", "saccade-lab"].map(|name| output_of(Command::new("ldd").arg(program(name))));
    for library in ["libtorch", "libc10", "libmujoco"] {
        assert!(lab.contains(library) && !robot.contains(library), "{robot}\n{lab}");
    }
}

#[test]
fn rendering_for_a_policy_loads_no_graphics_library() {
    let dir = Workdir::new();
    let mut eval = dir.command("saccade-lab eval POLICY --episodes 1");
    let loaded = Process::spawn(eval.env("LD_DEBUG", "files")).finish().messages;
    assert!(loaded.contains("libonnxruntime"), "{loaded}");
    assert!(["libGL", "libEGL", "libOSMesa", "libX11"].iter().all(|library| !loaded.contains(library)), "{loaded}");
}

#[test]
fn files_made_to_swell_are_refused_within_a_gigabyte() {
    let dir = Workdir::new();
    let keys = |count: usize| (0..count).map(|key| format!("k{key}{}=1\n", ".a".repeat(40))).collect::<String>();
    let laughs = (1..15).map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9)));
    let toml = ["saccade check --robot", "saccade-lab train --task", "saccade-lab train --task hopper --config"];
    let yaml = ["saccade calibrate import", "saccade-lab train --task CartPole-v1 --algo ppo --config"];
    let xml = ["saccade calibrate import", "saccade-lab tasks new new.toml --scene"];
    let files: [(&str, String, &[&str]); 9] = [
        ("large.toml", keys(40_000), &toml),
        ("largest-allowed.toml", format!("format = 1\n{}", keys(2900)), &toml),
        ("deep.toml", format!("a = {}", "{a=".repeat(80_000)), &toml),
        ("deep.yml", "- ".repeat(400_000), &yaml),
        // The quoted brackets hide the depth from anything but a parser.
        ("hidden.yml", format!("a: {}", "[']',".repeat(150_000)), &yaml),
        ("laughs.yml", format!("a0: &a0 x\n{}", laughs.collect::<String>()), &yaml),
        ("aliases.yml", format!("a: &a [{}]\nb: [{}]", "1,".repeat(200_000), "*a,".repeat(40_000)), &yaml),
        ("deep.xml", format!("<mujoco>{}{}</mujoco>", "<a b='/>'>".repeat(70_000), "</a>".repeat(70_000)), &xml),
        ("deep.json", "{\"a\":".repeat(150_000), &xml[..1]),
    ];
    for (name, text, commands) in files {
        dir.write(name, text);
        for line in commands {
            dir.run_within("--data=1000000000", &format!("{line} {name}")).expect_saying(2, &[name, "remedy"]);
        }
    }
}

#[test]
fn training_that_would_not_fit_in_memory_is_refused_before_it_begins() {
    let dir = Workdir::new();
    let train = |flags: &str| dir.run_within("--as=8192000000", &format!("saccade-lab train --steps 1 {flags}"));
    let large = "--task so101-reach --set observation.size=512 --set observation.frames=16";
    for algorithm in ["sdpg", "ppo --set n_envs=1 --set n_steps=2 --set batch_size=2"] {
        train(&format!("{large} --algo {algorithm}")).expect_saying(2, &["GB of memory", "use smaller images"]);
    }
    assert!(!dir.has("runs"));
    train("--task so101-reach --eval-freq 0").expect(0);
}
