use std::fs;
use std::path::PathBuf;

use saccade_contract::{GO2_JOINTS, PolicyFile, Robot};
use serde_json::{Value, json};

use crate::harness::{Workdir, max_difference, numbers};

pub(crate) const WRAP: &str = "saccade wrap model.onnx --contract contract.toml";

/// A model whose first output is its last input, which the contract makes twice the command `heading`.
pub(crate) fn write_model(dir: &Workdir) {
    dir.python("make_model.py", &["model.onnx"]);
    dir.copy("runtime/contract/fixtures/contract-1.toml", "contract.toml");
}

#[test]
fn infer_takes_whole_rows_or_terms_and_names_the_term_at_fault() {
    let dir = Workdir::new();
    write_model(&dir);
    dir.run(WRAP).expect(0);
    let infer = |rows: Value| {
        dir.write("rows.json", rows.to_string());
        dir.run("saccade infer model.saccade.onnx rows.json")
    };
    let by_term =
        |speeds: usize| json!({ "joint_position": vec![0; 6], "joint_velocity": vec![0; speeds], "heading": 0.25 });
    let actions = &infer(json!([vec![3; 13], by_term(6)])).expect(0)["actions"];
    assert_eq!([&actions[0][0], &actions[1][0]], [3.0, 0.5]);
    infer(by_term(5)).expect_saying(2, &["row 1: the term `joint_velocity` has 5 numbers, and needs 6"]);
    infer(json!(vec![0; 12])).expect_saying(2, &["`heading` accounts for the difference"]);

    let columns = |term: &str| (0..6).map(|joint| format!(",{term}_{joint}")).collect::<String>();
    let table = format!("heading{}{}\n7{}\n", columns("joint_velocity"), columns("joint_position"), ",1".repeat(12));
    dir.write("rows.csv", table);
    assert_eq!(dir.run("saccade infer model.saccade.onnx rows.csv").expect(0)["actions"][0][0], 7.0);
    dir.edit("rows.csv", "heading", "bearing");
    dir.run("saccade infer model.saccade.onnx rows.csv")
        .expect_saying(2, &["rows.csv", "`bearing`", "gripper,heading"]);
}

#[test]
fn a_contract_that_does_not_fit_its_model_names_the_term_at_fault() {
    let dir = Workdir::new();
    write_model(&dir);
    let original = dir.read("contract.toml");
    for (old, new, cause) in [
        ("history = 1", "history = 3", "the history of `joint_position` accounts"),
        ("{ steps = 1", "{ steps = 6", "`history` is at fault"),
        ("observation = [", "observation = [{ term = \"gravity\" },", "`gravity` accounts for the difference"),
        ("width = 6", "width = 12", "`joint_position` is said to be 12 wide"),
        ("scale = 0.05", "scale = [1, 2]", "`joint_velocity` is 6 wide, but has 2 scales"),
        ("\"mean\"", "\"maen\"", "did you mean `mean`?"),
    ] {
        dir.write("contract.toml", &original);
        dir.edit("contract.toml", old, new);
        dir.run(WRAP).expect_saying(2, &["contract.toml", cause]);
    }
    dir.run(&format!("{WRAP} -o model.onnx")).expect_saying(2, &["is not a policy file"]);
    assert!(!dir.has("model.saccade.onnx"));
}

#[test]
#[ignore = "needs SACCADE_PUBLIC_DATA"]
fn public_data_models_from_other_trainers_give_what_pythons_onnx_runtime_gives() {
    let folder = PathBuf::from(std::env::var_os("SACCADE_PUBLIC_DATA").unwrap()).join("onnx");
    let walking = "{ term = 'linear_velocity' }, { term = 'angular_velocity' }, { term = 'gravity' }, \
        { term = 'joint_position' }, { term = 'joint_velocity' }, { term = 'last_action' }, \
        { term = 'other', name = 'joystick', width = 3 }";
    let sensing = "{ term = 'other', name = 'sensors', width = 10 }";
    for (model, joints, terms, width) in [("playground_go1.onnx", 12, walking, 48), ("sb3_ppo.onnx", 6, sensing, 10)] {
        let dir = Workdir::new();
        fs::copy(folder.join(model), dir.path("model.onnx")).unwrap();
        let joint = |(name, _): &(&str, _)| {
            format!("{{ name = '{name}', range = [-3, 3], max_speed = 9, max_acceleration = 99 }},")
        };
        let contract = format!(
            "format = 2\nrobot = 'go2'\nstiffness = 35\ndamping = 0.5\ncontrol_period = 0.02\nstart_pose = {:?}\njoints = [{}]\nobservation = [{terms}]\n\
             action = {{ kind = 'joint_position', offset = 0, scale = 0.5 }}",
            [0.0, 0.9, -1.8].repeat(joints / 3),
            GO2_JOINTS[..joints].iter().map(joint).collect::<String>(),
        );
        dir.write("contract.toml", contract);
        dir.run(WRAP).expect_saying(0, &["no robot can supply"]);

        let row =
            |row: i32| (0..width).map(|at| format!("{:.4}", f64::from(row * width + at).sin())).collect::<Vec<_>>();
        dir.write("rows.csv", (0..100).map(|index| row(index).join(",") + "\n").collect::<String>());
        let flat = |rows: &Value| rows.as_array().unwrap().iter().flat_map(numbers).collect::<Vec<_>>();
        let ours = flat(&dir.run("saccade infer model.saccade.onnx rows.csv").expect(0)["actions"]);
        let theirs = flat(&dir.python("run_onnx.py", &["model.onnx", "rows.csv"]));
        assert_eq!((ours.len(), theirs.len()), (100 * joints, 100 * joints));
        assert!(max_difference(&ours, &theirs) < 1e-6 && max_difference(&ours, &ours[joints..]) > 0.01, "{model}");

        let mut robot = Robot::go2();
        robot.link.interface = Some("lo".to_owned());
        robot.save(&dir.path("robot.toml")).unwrap();
        dir.isolate_network();
        let refused = dir.run("saccade run model.saccade.onnx --robot robot.toml");
        refused.expect_saying(2, if joints == 12 { &["linear_velocity"] } else { &[] });
    }
}

#[test]
fn a_policy_cannot_have_the_runtime_read_another_file() {
    let dir = Workdir::new();
    write_model(&dir);
    dir.run(WRAP).expect(0);
    let wrapped = PolicyFile::load(&dir.path("model.saccade.onnx")).unwrap();

    dir.python("make_model.py", &["model.onnx", "private"]);
    assert!(dir.has("private"));
    let prying = wrapped.metadata().attach_to(dir.read("model.onnx"));
    dir.write("prying.onnx", prying);
    dir.write("rows.json", json!([vec![0; 13]]).to_string());
    dir.run("saccade infer model.saccade.onnx rows.json").expect(0);
    dir.run("saccade infer prying.onnx rows.json").expect_saying(2, &["prying.onnx", "another file"]);
}

/// Wraps `NAME.onnx` beside the cases' files, and gives its actions for `rows`.
fn wrap_and_infer(dir: &Workdir, name: &str, contract: &str, rows: &str) -> Vec<f64> {
    dir.run(&format!("saccade wrap cases/{name}.onnx --contract cases/{contract} -o {name}.onnx")).expect(0);
    let actions = dir.run(&format!("saccade infer {name}.onnx {rows}")).expect(0)["actions"].take();
    actions.as_array().unwrap().iter().flat_map(numbers).collect()
}

#[test]
fn graphs_wrap_as_exporters_write_them() {
    let dir = Workdir::new();
    dir.copy("tests/cases/onnx", "cases");
    for name in ["two-files", "half", "double", "batch-8"] {
        assert_eq!(wrap_and_infer(&dir, name, "contract.toml", "cases/rows.csv"), [0.5, -0.5, 0.5, -0.5], "{name}");
    }
    assert_eq!(wrap_and_infer(&dir, "memory", "contract.toml", "cases/rows.csv"), [0.5, -0.5, 1.0, -1.0]);
    dir.write("ones.csv", ["1"; 22].join(","));
    assert_eq!(wrap_and_infer(&dir, "wide", "wide.toml", "ones.csv"), [0.5; 22]);

    dir.run("saccade wrap cases/sampled.onnx --contract cases/contract.toml -o p.onnx")
        .expect_saying(2, &["sampled.onnx", "random sample", "deterministic=True"]);
    fs::remove_file(dir.path("cases/two-files.onnx.data")).unwrap();
    dir.run("saccade infer two-files.onnx cases/rows.csv").expect(0);
    dir.run("saccade wrap cases/two-files.onnx --contract cases/contract.toml -o p.onnx")
        .expect_saying(2, &["two-files.onnx.data: there is no such file"]);
    assert!(!dir.has("p.onnx"));
}

#[test]
fn an_lstm_and_image_inputs_of_floats_give_what_onnx_runtime_gives() {
    let dir = Workdir::new();
    dir.copy("tests/cases/onnx/contract.toml", "cases/contract.toml");
    let expected = dir.python("make_graphs.py", &[]);
    let camera = "cameras = [{ name = 'eye', view = { width = 16, height = 8, fx = 9, fy = 9, cx = 7.5, cy = 3.5 } }]";
    dir.write("cases/camera.toml", dir.text("cases/contract.toml") + camera);
    dir.write("rows.json", json!({ "joint_position": [1, -1], "image_eye": "frame.jpg" }).to_string());
    for (name, contract, rows) in [
        ("lstm", "contract.toml", "lstm.csv"),
        ("unit", "camera.toml", "rows.json"),
        ("bytes", "camera.toml", "rows.json"),
    ] {
        fs::rename(dir.path(&format!("{name}.onnx")), dir.path(&format!("cases/{name}.onnx"))).unwrap();
        let (ours, theirs) = (wrap_and_infer(&dir, name, contract, rows), numbers(&expected[name]));
        assert!(ours.len() == theirs.len() && max_difference(&ours, &theirs) < 1e-5, "{name}: {ours:?} {theirs:?}");
    }
}

#[test]
fn weights_are_read_from_the_models_folder_alone() {
    let dir = Workdir::new();
    dir.copy("tests/cases/onnx", "cases");
    let (model, location) = (dir.read("cases/two-files.onnx"), b"two-files.onnx.data");
    let at = model.windows(location.len()).position(|bytes| bytes == location).unwrap();
    fs::rename(dir.path("cases/two-files.onnx.data"), dir.path("private-weights0")).unwrap();
    std::os::unix::fs::symlink("../private-weights0", dir.path("cases/two-files.onnx.data")).unwrap();
    for other in [location, b"../private-weights0", b"/////////etc/passwd"] {
        dir.write("cases/model.onnx", [&model[..at], other, &model[at + location.len()..]].concat());
        dir.run("saccade wrap cases/model.onnx --contract cases/contract.toml")
            .expect_saying(2, &["outside its folder"]);
    }

    fs::remove_file(dir.path("cases/two-files.onnx.data")).unwrap();
    let wrap = "saccade wrap cases/two-files.onnx --contract cases/contract.toml";
    for (len, cause) in [(3, "too short"), (1 << 30, "over the limit of 512 MiB")] {
        fs::File::create(dir.path("cases/Two-Files.ONNX.data")).unwrap().set_len(len).unwrap();
        dir.run(wrap).expect_saying(2, &[cause]);
    }
}

/// Writes `walker.saccade.onnx`, and gives ONNX Runtime's actions for `walker.csv`.
pub(crate) fn wrap_walker(dir: &Workdir) -> Vec<f64> {
    let expected = numbers(&dir.python("make_walker.py", &[]));
    dir.copy("tests/cases/onnx/deploy.yaml", "deploy.yaml");
    dir.run("saccade wrap walker.onnx --contract deploy.yaml").expect(0);
    expected
}

#[test]
fn a_deploy_yaml_gives_each_joint_its_motor_gains_and_scales() {
    let dir = Workdir::new();
    let theirs = wrap_walker(&dir);
    let actions = dir.run("saccade infer walker.saccade.onnx walker.csv").expect(0)["actions"].take();
    let ours = Vec::from_iter(actions.as_array().unwrap().iter().flat_map(numbers));
    assert!(ours.len() == 1200 && max_difference(&ours, &theirs) < 1e-6);

    let policy = PolicyFile::load(&dir.path("walker.saccade.onnx")).unwrap();
    let contract = policy.contract();
    let of = |joint: usize| (&*contract.joints[joint].name, contract.start_pose[joint], contract.pd_gains(joint));
    assert_eq!([of(0), of(6)], [("FL_hip_joint", 0.1, Some([40.0, 1.0])), ("RL_thigh_joint", 1.0, Some([45.0, 1.0]))]);
    assert_eq!((contract.commands[1].range, contract.observation[4].scale[0]), ([-0.4, 0.4], 0.05));
    for (old, new, cause) in
        [("joint_vel_rel", "joint_vel_rl", "joint_vel_rel"), ("[3, 0,", "[3, 3,", "leaves out motor 0")]
    {
        dir.copy("tests/cases/onnx/deploy.yaml", "deploy.yaml");
        dir.edit("deploy.yaml", old, new);
        dir.run("saccade wrap walker.onnx --contract deploy.yaml -o other.onnx")
            .expect_saying(2, &["deploy.yaml", cause]);
    }
}

#[test]
fn a_chunk_of_actions_is_applied_one_at_a_time() {
    let dir = Workdir::new();
    dir.python("make_chunks.py", &[]);
    let joint = |name| format!("{{ name = '{name}', range = [-3, 3], max_speed = 9, max_acceleration = 99 }}");
    let keys = "format = 2\ncontrol_period = 0.02\nstart_pose = [0, 0]\nn_action_steps = 3\n\
        observation = [{ term = 'other', name = 'all', width = 1 }]\naction = { kind = 'joint_position', offset = 0, scale = 1 }";
    dir.write("contract.toml", format!("{keys}\njoints = [{}, {}]", joint("a"), joint("b")));
    dir.run(WRAP).expect(0);
    dir.write("rows.json", json!([[1], [2], [3], [4]]).to_string());
    let actions = dir.run("saccade infer model.saccade.onnx rows.json").expect(0)["actions"].take();
    assert_eq!(actions, json!([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0], [4.0, 8.0]]));
}
