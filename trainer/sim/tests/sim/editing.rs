//! Changing inherited terms by name, parameters, and stages.

use saccade_sim::{Batch, Task};

use crate::{Folder, cases};

fn rewards(task: &Task) -> Vec<(String, f64)> {
    task.check_env().unwrap().rewards
}

#[test]
fn one_term_can_be_changed_replaced_removed_or_added_and_the_rest_stay() {
    let edits = "extends = 'so101-lift'
        reward.Offset.Weight = -5
        reward.knock = false
        reward.tilt = { term = 'bonus', weight = 3 }
        reward.wage = { term = 'bonus', weight = 7 }
        reward.grasp = { when = false, weight = 11 }";
    let (mut expected, changed) = (rewards(&Task::load("so101-lift").unwrap()), Folder::new().task(edits).unwrap());
    expected.retain(|(name, _)| name != "knock");
    expected.push(("wage".to_owned(), 7.0));
    for (name, value) in [("offset", -5.0), ("tilt", 3.0), ("grasp", 11.0)] {
        expected.iter_mut().find(|(own, _)| own == name).unwrap().1 = value;
    }
    let lowercase = |(name, value): (String, f64)| (name.to_lowercase(), value);
    let carried = Task::from_json(&changed.to_json(), "policy.onnx").unwrap();
    assert_eq!(Vec::from_iter(rewards(&carried).into_iter().map(lowercase)), expected);
}

#[test]
fn a_change_reaches_terms_in_any_list_and_those_that_an_earlier_file_added() {
    let folder = Folder::new();
    let base =
        "format = 2\nextends = 'so101-lift'\nreward.wage = { term = 'bonus', weight = 7 }\ndynamics.size = false";
    folder.write("base.toml", base);
    let task = "extends = 'base.toml'
        reward.wage.weight = 2
        place.cube = { x = [0.3, 0.3], y = [0.05, 0.05] }
        observation.cameras.wrist.width = 32
        observation.estimate = { offset = false, yaw = false, position = { origin = false, scale = 1 } }";
    let batch = Batch::new(folder.task(task).unwrap().into(), 1, 0);
    assert_eq!(batch.estimate(0), [0.3, 0.05, 0.0125]);
    assert_eq!(batch.task().contract().cameras[0].shape(), [64, 32, 3]);
    assert_eq!(rewards(batch.task()).pop(), Some(("wage".to_owned(), 2.0)));
}

#[test]
fn false_sets_an_inherited_boolean() {
    let folder = Folder::new();
    for inherited in [true, false] {
        folder.write("base.toml", format!("format = 2\nextends = 'so101-reach'\nrobot.limiter = {inherited}"));
        assert!(!folder.task("extends = 'base.toml'\nrobot.limiter = false").unwrap().has_limiter());
    }
}

#[test]
fn a_parameter_changes_every_term_that_uses_it() {
    let task = Folder::new()
        .task("extends = 'so101-lift'\nparameters.around = { term = 'above', point = 'cube', height = -1 }");
    let found = rewards(&task.unwrap());
    assert!(found.iter().any(|(name, mean)| name == "around" && (mean - 0.4).abs() < 1e-9), "{found:?}");
}

#[test]
fn a_mistake_in_a_change_names_its_line_and_the_nearest_name() {
    let long = format!("parameters.symmetry = '{}'", "4".repeat(2000));
    for (text, expected) in [
        ("reward.aproach.weight = 2", ["task.toml, line 3: `reward.aproach`", "`approach`?"]),
        ("reward.knok = false", ["task.toml, line 3: `reward.knok`", "`knock`?"]),
        ("\nreward.aim.wieght = 2", ["task.toml, line 4: `reward.aim`: unknown key `wieght`", "`weight`?"]),
        (
            "reward.approach = false\nreward.aim.to = 'cub'",
            ["task.toml, line 4: `reward.aim`: there is no point", "`cube`?"],
        ),
        ("reward.aim = 2", ["task.toml, line 3", "keys to change"]),
        ("reward.aim.weight = '$alignmnet'", ["task.toml, line 3: there is no parameter", "`alignment`?"]),
        ("dynamics.clutter.loose = 1000000000", ["task.toml, line 3", "between 0 and 32"]),
        (&long, ["task.toml, line 3", "over 1024 bytes"]),
    ] {
        Folder::new().expect_error(&format!("extends = 'so101-lift'\n{text}"), &expected);
    }
    Folder::new()
        .expect_error("extends = 'so101-place'\nobservation.privileged.offset = false", &["several", "`name`"]);
}

#[test]
fn a_stage_stays_reached_until_the_episode_ends() {
    let task = "extends = 'so101-lift-plain'
        place.cube.z = [0.05, 0.05]
        stages = [
            { name = 'falling', when = [{ term = 'above', point = 'cube', height = 0.03 }] },
            { name = 'flying', when = [{ term = 'above', point = 'cube', height = 1 }] },
            { name = 'landed', when = [{ term = 'touching', geom = 'cube', by = ['table'] }] },
        ]";
    for (_, backend) in cases([""]) {
        let mut batch = Batch::with_backend(Folder::new().task(task).unwrap().into(), 1, 0, backend);
        let stages = Vec::from_iter((0..10).map(|_| batch.step(&[0.0; 6])[0].stages));
        assert_eq!([stages[0], stages[9]], [0b001, 0b101]);
        batch.reset(0);
        assert_eq!(batch.step(&[0.0; 6])[0].stages, 0b001);
    }
}
