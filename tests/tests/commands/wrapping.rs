use std::fs;
use std::path::PathBuf;

use saccade_contract::PolicyFile;
use serde_json::{Value, json};

use crate::harness::{Desk, farthest, numbers, project};
use crate::real_time::in_real_time;

const WRAP: &str = "saccade wrap model.onnx --contract contract.toml";

/// A model whose first output is its last input, which the contract makes twice the command `heading`.
fn lay_out_model(desk: &Desk) {
    desk.python("make_model.py", &["model.onnx"]);
    fs::copy(project("runtime/contract/fixtures/contract-1.toml"), desk.path("contract.toml")).unwrap();
}

#[test]
fn a_wrapped_model_drives_the_twin_by_its_command() {
    in_real_time(|desk| {
        lay_out_model(desk);
        assert_eq!(desk.run(WRAP).expect(0)["policy"], "model.saccade.onnx");
        let mut twin = desk.twin("");
        let run = "saccade run model.saccade.onnx --robot robot.toml --episodes 1";
        desk.run(&format!("{run} --command haeding=1")).expect_saying(2, &["did you mean `heading`?"]);
        desk.run(&format!("{run} --command heading=3")).expect_saying(2, &["from -1 to 1"]);
        desk.run(&format!("{run} --command heading=-0.8")).expect(0);
        assert!((twin.angles()[0] + 0.4).abs() < 0.02, "{:?}", twin.angles());
    });
}

#[test]
fn infer_takes_whole_rows_or_terms_and_names_the_term_at_fault() {
    let desk = Desk::new();
    lay_out_model(&desk);
    desk.run(WRAP).expect(0);
    let infer = |rows: Value| {
        fs::write(desk.path("rows.json"), rows.to_string()).unwrap();
        desk.run("saccade infer model.saccade.onnx rows.json")
    };
    let by_term =
        |speeds: usize| json!({ "joint_position": vec![0; 6], "joint_velocity": vec![0; speeds], "heading": 0.25 });
    let actions = &infer(json!([vec![3; 13], by_term(6)])).expect(0)["actions"];
    assert_eq!([&actions[0][0], &actions[1][0]], [3.0, 0.5]);
    infer(by_term(5)).expect_saying(2, &["row 1: the term `joint_velocity` has 5 numbers, and needs 6"]);
    infer(json!(vec![0; 12])).expect_saying(2, &["`heading` accounts for the difference"]);

    let columns = |term: &str| (0..6).map(|joint| format!(",{term}_{joint}")).collect::<String>();
    let table = format!("heading{}{}\n7{}\n", columns("joint_velocity"), columns("joint_position"), ",1".repeat(12));
    fs::write(desk.path("rows.csv"), table).unwrap();
    assert_eq!(desk.run("saccade infer model.saccade.onnx rows.csv").expect(0)["actions"][0][0], 7.0);
    desk.edit("rows.csv", "heading", "bearing");
    desk.run("saccade infer model.saccade.onnx rows.csv")
        .expect_saying(2, &["rows.csv", "`bearing`", "gripper,heading"]);
}

#[test]
fn a_contract_that_does_not_fit_its_model_names_the_term_at_fault() {
    let desk = Desk::new();
    lay_out_model(&desk);
    let original = fs::read(desk.path("contract.toml")).unwrap();
    for (old, new, cause) in [
        ("history = 1", "history = 3", "the history of `joint_position` accounts"),
        ("{ steps = 1", "{ steps = 6", "`history` is at fault"),
        ("observation = [", "observation = [{ term = \"gravity\" },", "`gravity` accounts for the difference"),
        ("width = 6", "width = 12", "`joint_position` is said to be 12 wide"),
        ("scale = 0.05", "scale = [1, 2]", "`joint_velocity` is 6 wide, but has 2 scales"),
        ("\"mean\"", "\"maen\"", "did you mean `mean`?"),
    ] {
        fs::write(desk.path("contract.toml"), &original).unwrap();
        desk.edit("contract.toml", old, new);
        desk.run(WRAP).expect_saying(2, &["contract.toml", cause]);
    }
    desk.run(&format!("{WRAP} -o model.onnx")).expect_saying(2, &["is not a policy file"]);
    assert!(!desk.path("model.saccade.onnx").exists());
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
        let desk = Desk::new();
        fs::copy(folder.join(model), desk.path("model.onnx")).unwrap();
        let joint = |index| format!("{{ name = 'j{index}', range = [-3, 3], max_speed = 9, max_acceleration = 99 }},");
        let contract = format!(
            "format = 1\ncontrol_period = 0.02\nstart_pose = {:?}\njoints = [{}]\nobservation = [{terms}]\n\
             action = {{ kind = 'joint_position', offset = 0, scale = 0.5 }}",
            vec![0; joints],
            (0..joints).map(joint).collect::<String>(),
        );
        fs::write(desk.path("contract.toml"), contract).unwrap();
        desk.run(WRAP).expect_saying(0, &["no robot can supply"]);

        let row =
            |row: i32| (0..width).map(|at| format!("{:.4}", f64::from(row * width + at).sin())).collect::<Vec<_>>();
        fs::write(desk.path("rows.csv"), (0..20).map(|index| row(index).join(",") + "\n").collect::<String>()).unwrap();
        let flat = |rows: &Value| rows.as_array().unwrap().iter().flat_map(numbers).collect::<Vec<_>>();
        let ours = flat(&desk.run("saccade infer model.saccade.onnx rows.csv").expect(0)["actions"]);
        let theirs = flat(&desk.python("run_onnx.py", &["model.onnx", "rows.csv"]));
        assert_eq!((ours.len(), theirs.len()), (20 * joints, 20 * joints));
        assert!(farthest(&ours, &theirs) < 1e-6 && farthest(&ours, &ours[joints..]) > 0.01, "{model}");
    }
}

#[test]
fn a_policy_cannot_have_the_runtime_read_another_file() {
    let desk = Desk::new();
    lay_out_model(&desk);
    desk.run(WRAP).expect(0);
    let wrapped = PolicyFile::load(&desk.path("model.saccade.onnx")).unwrap();

    desk.python("make_model.py", &["model.onnx", "private"]);
    assert!(desk.path("private").exists());
    desk.run(&format!("{WRAP} -o other.onnx")).expect_saying(2, &["model.onnx", "another file"]);
    let prying = wrapped.metadata().attach_to(fs::read(desk.path("model.onnx")).unwrap());
    fs::write(desk.path("prying.onnx"), prying).unwrap();
    fs::write(desk.path("rows.json"), json!([vec![0; 13]]).to_string()).unwrap();
    desk.run("saccade infer model.saccade.onnx rows.json").expect(0);
    desk.run("saccade infer prying.onnx rows.json").expect_saying(2, &["prying.onnx", "another file"]);
}
