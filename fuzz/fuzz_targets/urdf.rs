//! A URDF or its COLLADA mesh, through its conversion and MuJoCo's compiler to the task that is written for it.

#![no_main]

use libfuzzer_sys::fuzz_target;
use saccade_sim::Task;

fuzz_target!(|bytes: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    let scene = folder.path().join("robot.urdf");
    std::fs::write(folder.path().join("tip.obj"), include_bytes!("../../tests/cases/urdf/desk_arm/meshes/tip.obj"))
        .unwrap();
    if bytes.starts_with(b"<COLLADA") {
        let urdf = include_str!("../../tests/cases/urdf/desk_arm/urdf/arm.urdf").replace("meshes/tip.obj", "tip.dae");
        std::fs::write(folder.path().join("tip.dae"), bytes).and(std::fs::write(&scene, urdf)).unwrap();
    } else {
        std::fs::write(&scene, bytes).unwrap();
    }
    if let Ok(scaffold) = Task::scaffold("robot", &scene, "robot.urdf") {
        scaffold.text.parse::<toml::Table>().unwrap();
    }
});
