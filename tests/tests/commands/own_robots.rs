//! Models as people have them: URDF, and MJCF with any ordinary joint.

use saccade_contract::{PolicyFile, Robot};
use saccade_sim::Task;

use crate::harness::Workdir;

const ARM: &str = "cases/urdf/desk_arm/urdf/arm.urdf";

fn with_cases() -> Workdir {
    let dir = Workdir::new();
    dir.copy("tests/cases", "cases");
    dir
}

/// Writes and checks a task for `scene`, with each of `notes` said.
fn new_task(dir: &Workdir, scene: &str, notes: &[&str]) -> Task {
    let _ = std::fs::remove_file(dir.path("t.toml"));
    dir.run(&format!("saccade-lab tasks new t.toml --scene {scene}")).expect_saying(0, notes);
    assert_eq!(dir.run("saccade-lab tasks check t.toml").expect(0)["robot"], "t");
    Task::load(dir.path("t.toml").to_str().unwrap()).unwrap()
}

fn pose_of(robot: &Robot, body: &str, angles: &[f64]) -> saccade_contract::Pose {
    robot.body_poses(angles)[robot.bodies.iter().position(|known| known.name == body).unwrap()]
}

#[test]
fn a_urdf_makes_a_robot_with_its_limits_its_mimic_and_its_mesh() {
    let task = new_task(&with_cases(), ARM, &[]);
    let robot = task.describe_robot("");
    let limits: Vec<_> = robot.joints.iter().map(|joint| (&*joint.name, joint.range, joint.max_speed)).collect();
    assert_eq!(limits, [("lift", [-1.5, 1.5], 3.0), ("grip", [0.0, 0.8], 3.0)]);
    assert!(robot.servos.iter().all(|servo| servo.mechanics.unwrap().stall_torque == Some(2.0)));
    let [left, right] = ["left", "right"].map(|body| pose_of(&robot, body, &[0.0, 0.6]).orientation[2]);
    assert!((left - 0.3_f64.sin()).abs() < 1e-9 && (left + right).abs() < 1e-9, "{left} {right}");
    assert_eq!(task.triangles(), 4);

    let mut world = saccade_sim::World::new(task.into(), 0.002);
    for _ in 0..1000 {
        world.drive(1, 0.5, 1.0, 1.0);
        assert!(world.step());
    }
    let &[_, grip, twin] = world.scene_state().positions() else { panic!() };
    assert!((grip - 0.5).abs() < 0.01 && (grip + twin).abs() < 0.005, "{grip} {twin}");
}

#[test]
fn a_urdf_reads_the_same_however_it_was_saved_and_inside_an_mjcf_scene() {
    let dir = with_cases();
    let (clean, expected) = (dir.text(ARM), new_task(&dir, ARM, &[]).describe_robot(""));
    let extended = "<gazebo><sensor:camera/></gazebo></robot>\0";
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        format!("\n<?xml version='1.0'?>\n{clean}").replace('\n', "\r\n"),
        clean.replace("package://desk_arm/meshes/tip.obj", "..\\Meshes\\TIP.OBJ"),
        clean.replace("package://desk_arm/", "file:///home/someone/ws/src/desk_arm/"),
        clean.replace("package://desk_arm/", "$(find renamed)/").replace("0 1 0", "0, 1, 0"),
        clean.trim_end().replace("</robot>", extended),
    ];
    for saved in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        dir.write(ARM, &saved);
        assert!(new_task(&dir, ARM, &[]).describe_robot("") == expected, "{}", String::from_utf8_lossy(&saved));
    }
    // MJCF's angles are in degrees unless it says otherwise.
    dir.write("scene.xml", format!("<mujoco><include file='{ARM}'/></mujoco>"));
    assert_eq!(
        new_task(&dir, "scene.xml", &[]).contract().joints[0].range.map(|end| (end * 1e6).round()),
        [-1.5e6, 1.5e6]
    );
}

#[test]
fn a_urdfs_faults_are_mended_with_a_note_or_refused_with_a_remedy() {
    let dir = with_cases();
    let clean = dir.text(ARM);
    let edited = |old: &str, new: &str| dir.write(ARM, clean.replacen(old, new, 1));
    for (old, new, note) in [
        ("<mass value=\"0.1\"/>", "<mass value=\"0\"/>", "no mass, and are given 10 g: `arm`"),
        ("izz=\"1e-4\"", "izz=\"5e-4\"", "no body can have, and are given a ball's: `arm`"),
        ("effort=\"2\" velocity=\"3\"", "", "state no effort"),
    ] {
        edited(old, new);
        new_task(&dir, ARM, &[note]);
    }
    dir.copy("tests/cases/urdf/desk_arm/meshes/tip.obj", "cases/private.obj");
    let many = "<link name='a'/>".repeat(100_000) + "</robot>";
    for (old, new, cause) in [
        ("<link name=\"base\"/>", "<xacro:base/>", "`xacro cases/urdf/desk_arm/urdf/arm.urdf -o robot.urdf`"),
        ("package://desk_arm/meshes/tip.obj", "package://desk_arm/../../private.obj", "outside its folder"),
        ("package://desk_arm/meshes/tip.obj", "../../../private.obj", "outside its folder"),
        ("tip.obj", "top.obj", "needs the mesh `package://desk_arm/meshes/top.obj`"),
        ("<parent link=\"base\"/>", "<parent link=\"left\"/>", "in a loop"),
        ("<mimic joint=\"grip\"", "<mimic joint=\"grab\"", "mimics `grab`"),
        ("</robot>", &many, "over 1024 links"),
    ] {
        edited(old, new);
        dir.run(&format!("saccade-lab tasks new u.toml --scene {ARM}")).expect_saying(2, &[cause]);
    }
}

#[test]
fn a_collada_mesh_is_in_metres_and_where_its_node_puts_it() {
    let dir = with_cases();
    dir.write(ARM, dir.text(ARM).replace("tip.obj", "tip.dae"));
    let robot = new_task(&dir, ARM, &[]).describe_robot("");
    let shape = &robot.bodies.iter().find(|body| body.name == "left").unwrap().shapes[0];
    assert!(
        (shape.pose.position[0] - 0.503).abs() < 0.005 && shape.geometry.half_size().iter().all(|&side| side < 0.01),
        "{shape:?}"
    );
}

#[test]
fn every_ordinary_joint_makes_a_robot() {
    let dir = with_cases();
    assert_eq!(new_task(&dir, "cases/joints/no-range.xml", &["has no stops"]).contract().joints[0].range, [-3.0, 3.0]);
    assert_eq!(new_task(&dir, "cases/joints/home-key.xml", &[]).contract().start_pose, [0.8]);

    let task = new_task(&dir, "cases/joints/slide-jaw.xml", &["`grip` is a slide"]);
    let robot = task.describe_robot("");
    assert_eq!((robot.joints.len(), task.contract().joints[1].range), (2, [0.0, 0.04]));
    assert!((pose_of(&robot, "jaw", &[0.0, robot.joints[1].range[1]]).position[1] - 0.04).abs() < 1e-9);

    let jaws = dir.text("cases/joints/slide-jaw.xml").replace("</body>\n  </world", "<body name='other' pos='0.23 0 0'>
        <joint name='twin' type='slide' axis='0 -1 0' range='0 0.04'/><geom size='0.01' contype='0' conaffinity='0'/></body></body></world");
    let (bare, _) = jaws.split_once("<actuator>").unwrap();
    let tendon = "<tendon><fixed name='split'><joint joint='grip' coef='0.5'/><joint joint='twin' coef='0.5'/></fixed></tendon>
        <actuator><motor joint='lift' gear='4' ctrlrange='-1 1'/><motor tendon='split' ctrlrange='-20 20'/></actuator>
        <sensor><actuatorfrc actuator='squeeze'/></sensor><keyframe><key name='home' qpos='0.3 0.01 0.01' ctrl='0 0'/></keyframe>";
    dir.write(
        "tendon.xml",
        format!("{bare}{}</mujoco>", tendon.replace("<motor tendon", "<motor name='squeeze' tendon")),
    );
    let task = new_task(&dir, "tendon.xml", &["had no position servo", "`twin` shares a tendon"]);
    let robot = task.describe_robot("");
    assert_eq!(
        (&task.contract().start_pose[..], robot.servos[0].mechanics.unwrap().stall_torque),
        (&[0.3, 0.01][..], Some(4.0))
    );
    assert!((pose_of(&robot, "other", &[0.0, robot.joints[1].range[1]]).position[1] + 0.04).abs() < 1e-9);

    dir.write("bare.xml", format!("{bare}</mujoco>"));
    assert_eq!(new_task(&dir, "bare.xml", &["`lift`, `grip`, `twin`"]).contract().joints.len(), 3);
}

#[test]
fn a_full_turn_is_narrowed_with_a_note_and_its_robot_file_is_written() {
    let dir = with_cases();
    new_task(&dir, "cases/joints/full-turn.xml", &["`lift` has more travel than a servo"]);
    // As in a task that was written by hand.
    let text = dir.text("t.toml");
    let (start, rest) = text.split_once("actuators = [").unwrap();
    dir.write("own.toml", format!("{start}{}", rest.split_once("\n]\n").unwrap().1));
    for (task, notes) in [("t", &[][..]), ("own", &["its robot file allows only -3.00 to 3.00 rad"])] {
        dir.run(&format!("saccade-lab train --task {task}.toml --steps 1 --eval-freq=0 --out {task}"))
            .expect_saying(0, notes);
        dir.run(&format!("saccade devices --write {task}/robot.toml --policy {task}/policy.onnx")).expect(0);
        assert_eq!(dir.robot(&format!("{task}/robot.toml")).joints[0].range, [-3.0, 3.0]);
    }
}

#[test]
fn a_slides_policy_is_in_metres_and_its_robot_file_in_the_servos_radians() {
    let dir = with_cases();
    new_task(&dir, "cases/joints/slide-jaw.xml", &[]);
    dir.run("saccade-lab train --task t.toml --steps 1 --eval-freq=0 --out run").expect(0);
    dir.run("saccade devices --write robot.toml --policy run/policy.onnx").expect(0);
    let (mut robot, policy) = (dir.robot("robot.toml"), PolicyFile::load(&dir.path("run/policy.onnx")).unwrap());
    assert!(robot.to_check.iter().any(|entry| entry.contains("metres_per_radian")));
    robot.servos[1].metres_per_radian = Some(0.02);
    let binding = saccade_contract::Binding::new(policy.contract(), &robot, "").unwrap();
    assert_eq!((binding.transmissions, binding.limits[1].range), (vec![1.0, 0.02], [0.0, 2.0]));
}

#[test]
fn what_cannot_be_deployed_is_named_before_any_training() {
    let dir = Workdir::new();
    let link =
        |index| format!("<body pos='{index} 0 0'><joint name='j{index}' range='-1 1'/><geom size='0.1'/></body>");
    dir.write("wide.xml", format!("<mujoco><worldbody>{}</worldbody></mujoco>", (0..17).map(link).collect::<String>()));
    new_task(&dir, "wide.xml", &["not deployed", "1 to 16 joints, not 17"]);
    dir.run("saccade-lab tasks check t.toml").expect_saying(0, &["not deployed"]);
}

#[test]
fn a_servo_is_simulated_as_its_attributes_say() {
    let dir = with_cases();
    let check = |name: &str| dir.run(&format!("saccade-lab tasks check cases/servo-misread/{name}.toml"));
    let pose_error = |name| check(name).expect(0)["random_actions"]["rewards"][0][1].as_f64().unwrap().abs();
    assert!((pose_error("joint-force") - 1.01).abs() < 0.1);
    assert!(pose_error("gear") < 0.001 && pose_error("timeconst") < 0.001);
    check("ctrlrange").expect_saying(2, &["outside its range [-0.5, 0.5]"]);
}
