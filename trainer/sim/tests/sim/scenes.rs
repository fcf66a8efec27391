//! Scenes that users bring: their files, their mistakes, and what a task carries of them.

use image::{Rgb, RgbImage};
use saccade_sim::{Batch, Task};

use crate::{Folder, assert_mentions, images, public_data};

const PART: &str = r#"
    extends = "hopper"
    observation.kind = "pixels"
    scene_additions = '''<asset><mesh file="Part One.stl" scale="0.3 0.3 0.3"/></asset>
        <worldbody><geom type="mesh" mesh="Part One" pos="0.6 0 0.7" contype="0" conaffinity="0"/></worldbody>'''"#;

/// A ball of about 16 × `rings`² triangles, with a radius of 1.
fn ball(rings: usize) -> Vec<[[f32; 3]; 3]> {
    let at = |ring: usize, step: usize| {
        let [down, around] =
            [ring, step % (4 * rings)].map(|count| count as f32 * std::f32::consts::PI / (2 * rings) as f32);
        let across = if ring.is_multiple_of(2 * rings) { 0.0 } else { down.sin() };
        [across * around.cos(), across * around.sin(), down.cos()]
    };
    let cells = (0..2 * rings).flat_map(|ring| (0..4 * rings).map(move |step| (ring, step)));
    let halves = |(ring, step)| {
        let [a, b, c, d] = [at(ring, step), at(ring + 1, step), at(ring + 1, step + 1), at(ring, step + 1)];
        [[a, b, c], [a, c, d]]
    };
    cells.flat_map(halves).filter(|[a, b, c]| a != b && b != c && a != c).collect()
}

fn binary_stl(header: &str, triangles: &[[[f32; 3]; 3]]) -> Vec<u8> {
    let mut bytes = [format!("{header:80}").as_bytes(), &(triangles.len() as u32).to_le_bytes()].concat();
    for triangle in triangles {
        let numbers = [0.0; 3].iter().chain(triangle.as_flattened());
        bytes.extend(numbers.flat_map(|number| number.to_le_bytes()).chain([0; 2]));
    }
    bytes
}

/// `text` as each of several editors would save it.
fn as_saved(text: &str) -> [Vec<u8>; 7] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    [
        text.into(),
        text.replace('\n', "\r").into(),
        text.chars().map(|letter| letter as u8).collect(),
        utf16(&format!("\u{feff}{text}"), u16::to_le_bytes),
        utf16(&windows, u16::to_le_bytes),
        utf16(&windows, u16::to_be_bytes),
        windows.into(),
    ]
}

fn render(task: Task) -> Vec<u8> {
    images(&Batch::new(task.into(), 1, 0)).rgb.remove(0)
}

#[test]
fn a_heavy_mesh_is_simplified_and_carried_without_its_file() {
    let folder = Folder::new();
    folder.write("Part One.stl", binary_stl("", &ball(30)));
    let whole = folder.task(&format!("{PART}\nmesh_tolerance = 0")).unwrap();
    let light = folder.task(PART).unwrap();
    assert!(whole.triangles() > 14_000 && light.triangles() < 500, "{}", light.triangles());
    drop(folder);

    let carried = Task::from_json(&light.to_json(), "policy.onnx").unwrap();
    let [whole, light, carried] = [whole, light, carried].map(render);
    let changed = whole.iter().zip(&light).filter(|(whole, light)| whole.abs_diff(**light) > 40).count();
    assert!(carried == light && whole != light && changed < whole.len() / 1000, "{changed}");
}

#[test]
fn every_usual_way_of_saving_a_mesh_gives_the_same_picture() {
    let (folder, triangles) = (Folder::new(), ball(3));
    let corners =
        |word: &str, triangle: &[[f32; 3]; 3]| triangle.map(|[x, y, z]| format!("{word} {x} {y} {z}\n")).concat();
    let facet =
        |triangle| format!("facet normal 0 0 0\nouter loop\n{}endloop\nendfacet\n", corners("vertex", triangle));
    let facets: String = triangles.iter().map(facet).collect();
    let obj: String = triangles.iter().map(|triangle| corners("v", triangle) + "f -3 -2 -1\n").collect();
    let mut files = vec![
        ("stl", binary_stl("", &triangles)),
        ("STL", binary_stl("solid part", &triangles)),
        ("stl", format!("solid\n{facets}endsolid\n").into_bytes()),
    ];
    files.extend(as_saved(&format!("solid pièce\n{facets}endsolid pièce\n")).map(|bytes| ("stl", bytes)));
    files.extend(as_saved(&format!("# pièce\nmtllib absent.mtl\n{obj}")).map(|bytes| ("obj", bytes)));
    let drawn = |(ending, bytes)| {
        folder.write(&format!("Part One.{ending}"), bytes);
        render(folder.task(&PART.replace(".stl", &format!(".{ending}"))).unwrap())
    };
    let pictures: Vec<_> = files.into_iter().map(drawn).collect();
    assert!(pictures.iter().all(|picture| *picture == pictures[0]));
    assert!(pictures[0] != render(folder.task("extends = 'hopper'\nobservation.kind = 'pixels'").unwrap()));
}

#[test]
fn every_usual_way_of_saving_a_scene_and_what_it_includes_gives_the_same_task() {
    let folder = Folder::new();
    folder.write("mon modèle/mes pièces/écrou à vis.stl", binary_stl("", &ball(3)));
    let scene = "<?xml version='1.0' encoding='UTF-16'?>\n<mujoco>\n<include file='le décor\\pièce.xml'/>\n</mujoco>\n";
    let hopper = std::fs::read_to_string(crate::project("models/scenes/hopper.xml")).unwrap();
    folder.write("mon modèle/planar.xml", std::fs::read(crate::project("models/scenes/planar.xml")).unwrap());
    let nut = "<compiler meshdir='mes pièces'/><asset><mesh file='écrou à vis.stl'/></asset>
        <worldbody><geom type='mesh' mesh='écrou à vis'/></worldbody></mujoco>";
    let mut carried = Vec::new();
    for (scene, included) in as_saved(scene).into_iter().zip(as_saved(&hopper.replace("</mujoco>", nut))) {
        folder.write("mon modèle/scène.xml", scene);
        folder.write("mon modèle/le décor/pièce.xml", included);
        let task = folder.task("extends = 'hopper'\nscene = 'mon modèle/scène.xml'").unwrap();
        assert_eq!(task.triangles(), ball(3).len());
        carried.push(task.to_json());
    }
    assert!(carried.iter().all(|json| *json == carried[0]));
}

#[test]
fn what_mujoco_passes_over_in_a_scene_is_no_mistake() {
    let folder = Folder::new();
    let hopper = std::fs::read_to_string(crate::project("models/scenes/hopper.xml")).unwrap();
    folder.write("planar.xml", std::fs::read(crate::project("models/scenes/planar.xml")).unwrap());
    let scene =
        "\n<?xml version='1.0'?>\n<!DOCTYPE mujoco>\n<mujoco><!------ é ------><include file='a.xml'/></mujoco>";
    folder.write("mine.xml", scene);
    folder.write("a.xml", format!("<!-- a -- b --->{hopper}"));
    let task = "extends = 'hopper'\nscene = 'mine.xml'";
    assert_eq!(folder.task(task).unwrap().contract().action_len(), 3);
    folder.write("mine.xml", scene.replace("------>", ""));
    folder.expect_error(task, &["mine.xml: is not valid XML"]);
}

#[test]
fn additions_go_inside_the_scene_however_its_file_ends() {
    let folder = Folder::new();
    let task = "name = 'ball'\nscene = 'mine.xml'\ncontrol_rate = 20\nepisode_steps = 5\nreward = []
        action.kind = 'direct'
        observation.privileged = [{ term = 'coordinates', joints = ['x'] }]
        scene_additions = '''<worldbody><body><joint name='x' type='slide'/><geom size='1'/></body></worldbody>
            <actuator><motor joint='x' ctrlrange='-1 1'/></actuator>'''";
    for scene in ["<mujoco/>", "<mujoco></mujoco >\n<!-- <actuator/></mujoco> -->"] {
        folder.write("mine.xml", scene);
        assert_eq!(folder.task(task).unwrap().privileged_len(), 1, "{scene}");
    }
    folder.write("mine.xml", "<mujoco xmlns:éé='mine'><éé:a/></mujoco>");
    let edit = "scene_edits = [{ tag = 'a', set.size = '1', add = '<b/>' }]";
    folder.expect_error(&format!("{task}\n{edit}"), &["mine.xml", "correct the scene"]);
    let including = "extends = 'hopper'\nscene_additions = '<include file=\"mine.xml\"/>'";
    folder.expect_error(including, &["task.toml, line 3: `scene_additions`: it has an <include>"]);
}

#[test]
fn a_missing_or_damaged_mesh_is_named() {
    let folder = Folder::new();
    let missing = format!("{}: there is no such file", folder.0.path().join("Part One.stl").display());
    folder.expect_error(PART, &[&missing, "task.toml needs it as a mesh"]);
    let whole = binary_stl("", &ball(3));
    for damaged in [&whole[..whole.len() - 20], &[], b"<html>", &binary_stl("", &[[[f32::NAN; 3]; 3]])] {
        folder.write("Part One.stl", damaged);
        folder.expect_error(PART, &["Part One.stl: ", "export it again"]);
    }
}

#[test]
fn a_broken_scene_and_an_unknown_body_are_named() {
    let folder = Folder::new();
    let task = "extends = 'hopper'\nscene = 'mine.xml'";
    for (scene, expected) in [
        ("<mujoco>\n<worldbody>\n</mujoco>", ["mine.xml: is not valid XML", "3:1"]),
        ("<mujoco><include file='other.xml'/></mujoco>", ["other.xml: there is no such file", "mine.xml includes it"]),
        ("<robot name='arm'/>", ["mine.xml", "has no links"]),
        ("<mujoco><worldbody>\n<geom size='1' colour='red'/>\n</worldbody></mujoco>", ["colour", "at: <geom size='1'"]),
        ("<mujoco><asset><model file='other.xml'/></asset></mujoco>", ["<model> reads `other.xml`", "<include>"]),
    ] {
        folder.write("mine.xml", scene);
        folder.expect_error(task, &expected);
    }
    let expected = ["task.toml, line 5: `points.cube`: there is no body `cueb`", "did you mean `cube`?"];
    folder.expect_error("extends = 'so101-lift'\n\n[points]\ncube = { body = 'cueb' }", &expected);
}

#[test]
fn an_unstable_model_names_the_joint_that_runs_away() {
    let folder = Folder::new();
    let stiff = "extends = 'hopper'\nscene_edits = [{ tag = 'joint', with.name = 'ankle', set.stiffness = '1e9' }]";
    let message = folder.task(stiff).unwrap().check_env().unwrap_err().to_string();
    assert_mentions(&message, &["is unstable", "the joint `", "0.005 s"]);
    for name in crate::small_built_in_tasks() {
        assert_eq!(Task::load(name).unwrap().check_env().unwrap().diverged, 0, "{name}");
    }
}

#[test]
fn a_carried_scene_cannot_read_the_disk() {
    let folder = Folder::new();
    folder.write("part.stl", binary_stl("", &ball(3)));
    let path = folder.0.path().join("part.stl").display().to_string();
    for element in [format!("<asset><mesh file='{path}'/></asset>"), format!("<include file='{path}'/>")] {
        let json = Task::load("hopper").unwrap().to_json().replacen("<worldbody>", &format!("{element}<worldbody>"), 1);
        let message = Task::from_json(&json, "policy.onnx").err().unwrap().to_string();
        assert!(message.contains("policy.onnx") && message.contains("which it does not carry"), "{message}");
    }
}

#[test]
fn a_photo_shows_upright_behind_the_scene_in_place_of_the_floor() {
    let folder = Folder::new();
    let colour = |_, y| Rgb(if y < 400 { [200, 0, 0] } else { [0, 0, 200] });
    RgbImage::from_fn(1200, 800, colour).save(folder.0.path().join("désk.png")).unwrap();
    let task = "extends = 'hopper'\nobservation.kind = 'pixels'
        looks = [{ term = 'photo', files = ['désk.png'], instead_of = ['floor'] }]";
    let seen = render(Task::from_json(&folder.task(task).unwrap().to_json(), "policy.onnx").unwrap());
    let (first, last) = (&seen[..3], &seen[seen.len() - 3..]);
    assert!(first[0].abs_diff(200) < 5 && first[2] < 5, "{first:?}");
    assert!(last[2].abs_diff(200) < 5 && last[0] < 5, "{last:?}");
    assert!(seen.chunks(3).any(|pixel| pixel[1] > 80), "the hopper's green shin is in front");

    folder.write("désk.png", "not a picture");
    folder.expect_error(task, &["désk.png: cannot be read as a photo"]);
}

#[test]
fn a_carried_task_of_format_1_keeps_its_base_its_mesh_and_its_photo() {
    let task = Task::from_json(include_str!("../../fixtures/task-1.json"), "policy.onnx").unwrap();
    assert_eq!((task.is_or_extends("hopper"), task.triangles()), (true, 4));
    let corner = &render(task)[..3];
    assert!(corner.iter().zip([200, 100, 50]).all(|(seen, taken)| seen.abs_diff(taken) < 5), "{corner:?}");
}

#[test]
fn a_carried_task_of_format_3_keeps_its_packaged_model_and_its_action_repeat() {
    let task = Task::from_json(include_str!("../../fixtures/task-3.json"), "policy.onnx").unwrap();
    assert_eq!((task.is_go2(), task.action_repeat(), task.contract().joints.len()), (true, 2, 12));
}

#[test]
fn a_scaffold_runs_as_it_is_written() {
    let folder = Folder::new();
    folder.write("drone.xml", "<mujoco><worldbody><body name='b'><freejoint/><geom size='0.1'/><site name='s'/><body><geom size='0.1'/></body></body></worldbody>
        <actuator><motor site='s' gear='0 0 1 0 0 0' ctrlrange='0 9'/></actuator></mujoco>");
    let own = ["examples/pan-tilt/pan-tilt.xml", "models/robots/so101.xml", "models/scenes/walker.xml"];
    for (scene, has_robot) in
        own.map(|scene| (crate::project(scene), true)).into_iter().chain([(folder.0.path().join("drone.xml"), false)])
    {
        folder.write("new.toml", Task::scaffold("it's \"new\"", &scene, scene.to_str().unwrap()).unwrap().text);
        let task = folder.load("new.toml").unwrap();
        assert_eq!((task.name(), task.contract().robot.is_some()), ("it's \"new\"", has_robot));
        assert_eq!(task.check_env().unwrap().rewards[0].0, "approach");
    }
}

#[test]
#[ignore = "needs SACCADE_PUBLIC_DATA"]
fn public_data_the_makers_meshes_change_the_pictures_and_not_the_physics() {
    let plain = Task::load("so101-lift").unwrap();
    let dressed = plain.with_meshes(&public_data("so101")).unwrap();
    assert!((2000..20_000).contains(&dressed.triangles()) && dressed.to_json().len() < 1_000_000);
    assert_eq!(dressed.with_meshes(&public_data("so101/assets")).unwrap().to_json(), dressed.to_json());
    let missing = plain.with_meshes(&public_data("onnx")).err().unwrap().to_string();
    assert!(missing.contains(".stl: there is no such file"), "{missing}");

    let [(plain_state, plain_picture), (state, picture)] = [plain, dressed].map(|task| {
        let mut batch = Batch::new(task.into(), 1, 0);
        (0..30).for_each(|_| assert!(batch.step(&[0.1, 0.5, 0.0, -0.3, 0.2, -1.0])[0].reward.is_finite()));
        (batch.envs()[0].privileged().to_vec(), images(&batch).rgb)
    });
    assert!(plain_state == state && plain_picture != picture);
}
