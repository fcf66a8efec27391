use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use saccade_sim::{Batch, Task};

use crate::{Folder, edited, reach};

const FILES: [&str; 2] = [
    include_str!("../../../../models/tasks/so101-reach.toml"),
    include_str!("../../../../models/worlds/so101-desk.toml"),
];

#[test]
fn a_task_is_the_same_built_in_from_disk_and_from_a_policy_file() {
    let carried = Task::from_json(&reach().to_json(), "policy.onnx").unwrap();
    assert_eq!(edited(&[]).unwrap().to_json(), reach().to_json());
    assert_eq!(carried.contract(), reach().contract());
    let contract = carried.contract();
    assert_eq!((contract.control_period, contract.episode_steps, contract.state_len()), (0.05, Some(64), 12));
}

#[test]
fn a_mistake_names_the_file_the_cause_and_the_remedy() {
    let action = "kind = \"joint_delta\"\nmax_step = { default = 0.03, gripper = 0.002 }\nmax_lead = 0.2";
    for (old, new, expected) in [
        ("episode_steps", "episode_step", "did you mean `episode_steps`?"),
        ("\"action_size\"", "\"action_sise\"", "did you mean `action_size`?"),
        ("site = \"fingertips\"", "site = \"fingertip\"", "did you mean `fingertips`?"),
        ("gripper = 4", "griper = 4", "did you mean `gripper`?"),
        ("[\"gripper\"]", "[\"griper\"]", "did you mean `gripper`?"),
        ("gripper = 0.2 }", "gripper = 20 }", "between 0.001 and 1"),
        ("control_rate = 20", "control_rate = 30", "not a whole number"),
        ("control_rate = 20", "control_rate = 0", "control period"),
        ("x = [0.17, 0.27]", "x = [0.27, 0.17]", "must not fall"),
        ("width = 64", "width = 100000", "512 pixels"),
        ("wrist_flex = 1.5", "wrist_flex = 15", "outside its range"),
        ("so101-cube.xml", "so101-cub.xml", "no such file"),
        ("../robots/so101.xml", "so101-cube.xml", "includes itself"),
        ("<freejoint/>", "<joint/>", "give it a <freejoint/>"),
        ("<freejoint/>", "<freejoint>", "not valid XML"),
        ("type=\"plane\"", "type=\"plain\"", "plain"),
        ("policy = [", "policy = [{ term = \"position\" }, ", "unknown name `position`"),
        (action, "kind = \"direct\"", "[robot]"),
        ("control_rate = 20", "control_rate = 20\nmesh_tolerance = 0.3", "`mesh_tolerance` is 0.3\n"),
        ("width = 64", "frames = 17, width = 64", "1 to 16"),
        ("policy = [", "policy = [{ term = \"gravity\" }, ", "no robot can supply `gravity`"),
    ] {
        let message = edited(&[(old, new)]).err().unwrap_or_else(|| panic!("{new} was accepted"));
        assert!(message.contains("so101-") && message.contains(expected) && message.contains("remedy"), "{message}");
    }
    assert_eq!(Task::load("cartpole-V1").unwrap().name(), "CartPole-v1");
    assert!(Task::load("so101-raech").err().unwrap().to_string().contains("did you mean `so101-reach`?"));
}

#[test]
fn letter_case_counts_in_the_users_own_names_and_nowhere_else() {
    let folder = Folder::new();
    let scene = std::fs::read_to_string(crate::project("examples/pan-tilt/pan-tilt.xml")).unwrap();
    folder.write("mine.xml", scene.replace("\"pan\"", "\"Pan\""));
    let by_joint = ["Max_Speed", "MAX_ACCELERATION", "max_torque", "start_pose", "rest_pose"]
        .map(|key| format!("Robot.{key} = {{ Pan = 0.25, tilt = 0.5 }}\n"));
    let text = "Name = 'Mine'\nSCENE = 'mine.xml '\ncontrol_rate = 20\nepisode_steps = 5.0\nRobot.model = 'Head'
        scene_edits = [{ tag = 'joint', with = { name = 'Pan' }, set = { range = '-1 1' } }]
        Action = { Kind = 'Joint_Delta', max_step = { Pan = 0.1, tilt = 0.2 }, max_lead = 0.2 }
        Points.Ball = { Body = 'ball' }
        Measures.Place = { Term = 'DISTANCE', from = 'Ball', to = 'Ball' }
        reward = [{ term = 'Near', from = 'Ball', to = 'Ball', sharpness = 1, weight = 1 },
            { term = 'bonus', weight = 1, When = [{ TERM = 'None', OF = [{ Term = 'Too_Fast', Speed = 9 }] }] }]
        Observation.Policy = [{ term = 'JOINT_POSITION' }]\n";
    let task = folder.task(&format!("{text}{}", by_joint.concat())).unwrap();
    let (contract, pan) = (task.contract(), &task.contract().joints[0]);
    assert_eq!((task.name(), contract.robot.as_deref(), pan.name.as_str()), ("Mine", Some("Head"), "Pan"));
    assert_eq!((contract.episode_steps, pan.max_speed, &contract.start_pose[..]), (Some(5), 0.25, &[0.25, 0.5][..]));
}

#[test]
fn a_mistake_in_a_term_names_the_term_its_line_and_the_nearest_name() {
    let folder = Folder::new();
    for (text, expected) in [
        (
            "reward = [\n{ term = 'action_size', weight = 1 },\n{ term = 'tilt', point = 'fingertip', weight = 1 }]",
            ["task.toml, line 5: the term `tilt` in `reward`: there is no point `fingertip`", "`fingertips`?"],
        ),
        (
            "[[more_reward]]\nterm = 'tilt'\npoint = 'cube'\nwieght = 1",
            ["task.toml, line 6: the term `tilt` in `more_reward`: unknown key `wieght`", "`weight`?"],
        ),
        (
            "more_reward = [{ term = 'bonus', weight = 1, when = [\n{ term = 'touched', geom = 'tabel' }] }]",
            ["task.toml, line 4: the term `touched` in `more_reward`: there is no geom `tabel`", "`table`?"],
        ),
        ("\nlooks = [{ term = 'nosie' }]", ["task.toml, line 4: the term `nosie` in `looks`", "`noise`?"]),
        ("looks = [{ term = 'noise' }]", ["line 3: the term `noise` in `looks`: `deviation` is missing", "add"]),
        ("[robot]\nmax_speed = { griper = 1 }", ["line 4: `robot.max_speed`: there is no joint", "`gripper`?"]),
        ("scene_edits = [{ tag = 'geom', with.name = 'tabel' }]", ["task.toml, line 3: `scene_edits`", "`table`?"]),
        ("name = ''", ["task.toml, line 3: `name`", "give the task a name"]),
        ("more_name = [1]", ["task.toml, line 3: `more_name` can only add", "leave out"]),
        ("reward = [{ term = 'progress', weight = 1 }]", ["task.toml, line 3: the term `progress`", "add `progress"]),
        ("observation.sensed = [{ term = 'goal_error' }]", ["task.toml, line 3", "no robot can supply"]),
        // This one is the inherited file's mistake, now that the scene has changed.
        (
            "scene_edits = [{ tag = 'site', with.name = 'fingertips', set.name = 'tips' }]",
            ["so101-desk.toml, line ", "there is no site `fingertips`"],
        ),
    ] {
        folder.expect_error(&format!("extends = 'so101-lift'\n{text}"), &expected);
    }
    folder.expect_error("extends = 'so101-lfit'", &["task.toml, line 2", "did you mean `so101-lift`?"]);
    folder.expect_error("extends = 'task.toml'", &["extends itself"]);
}

#[test]
fn a_task_keeps_what_it_inherits_and_finds_paths_beside_the_file_that_has_them() {
    let folder = Folder::new();
    for name in ["planar.xml", "hopper.xml"] {
        folder.write(&format!("base/{name}"), std::fs::read(crate::project("models/scenes").join(name)).unwrap());
    }
    let base = "format = 1\nextends = 'hopper'\nname = 'base'\nscene = 'hopper.xml'\nepisode_steps = 7
        more_reward = [{ term = 'alive', weight = 1 }]";
    folder.write("base/base.toml", base);
    let own = "extends = 'base\\base.toml'\nname = 'mine'\nobservation.more_privileged = [{ term = 'last_action' }]";
    let task = Task::from_json(&folder.task(own).unwrap().to_json(), "policy.onnx").unwrap();
    assert_eq!((task.name(), task.episode_steps(), task.privileged_len()), ("mine", 7, 11 + 3));
    assert_eq!(["mine", "base", "hopper", "walker"].map(|name| task.is_or_extends(name)), [true, true, true, false]);
    let rewards: Vec<_> = task.check_env().unwrap().rewards.into_iter().map(|(term, _)| term).collect();
    assert_eq!(rewards, ["velocity", "clearance", "bonus", "deviation", "action_size", "alive"]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_number_in_a_task_file_is_refused_or_runs(
        file in prop::sample::select(&FILES[..]),
        which: prop::sample::Index,
        number in prop::sample::select(&["0", "-1", "1e-9", "1e9", "-1e300", "4294967296"][..]),
    ) {
        let is_numeric = |letter: char| letter.is_ascii_digit() || "-.".contains(letter);
        let starts: Vec<usize> =
            file.char_indices().map(|(at, _)| at).filter(|&at| file[at..].starts_with(is_numeric) && file[..at].ends_with([' ', '['])).collect();
        let start = *which.get(&starts);
        let changed = format!("{}{number}{}", &file[..start], file[start..].trim_start_matches(is_numeric));
        match edited(&[(file, &changed)]) {
            Err(message) => prop_assert!(message.contains("so101-reach.toml") || message.contains("so101-desk.toml"), "{message}"),
            Ok(task) => {
                let mut batch = Batch::new(task, 1, 0);
                let reward = batch.step(&[0.5; 6])[0].reward;
                batch.render(&[0], &mut Default::default());
                let mut numbers = batch.envs()[0].privileged().iter().chain(batch.envs()[0].estimate()).chain([&reward]);
                prop_assert!(numbers.all(|number| number.is_finite()));
            }
        }
    }
}
