use super::{in_real_time, with_firmware};

const RUN: &str = "saccade run POLICY --robot robot.toml --seconds 0.5";
const PROVISION: &str = "saccade provision --robot robot.toml";

#[test]
fn a_blank_board_arms_only_after_a_confirmed_provision() {
    for firmware in ["native", "qemu"] {
        with_firmware(firmware, |dir| {
            let _twin = dir.twin(&format!("--firmware {firmware} --fault unprovisioned"));
            dir.run(PROVISION).expect_saying(2, &["no settings yet", "add --yes"]);
            dir.run(RUN).expect_saying(3, &["has not been provisioned"]);

            let mut asked = dir.start(PROVISION);
            asked.send_line("yes");
            assert_eq!(asked.finish().expect_saying(0, &["gripper", "torque 20%"])["changed"], true);
            assert_eq!(dir.run(PROVISION).expect(0)["changed"], false);
            dir.run(RUN).expect(0);
        });
    }
}

#[test]
fn an_edited_robot_file_cannot_widen_the_boards_limits_by_itself() {
    in_real_time(|dir| {
        let mut twin = dir.twin("");
        dir.edit("robot.toml", "max_torque = 0.2", "max_torque = 1.0");
        dir.edit("robot.toml", "max_speed = 2.0", "max_speed = 5.0");
        dir.run(RUN).expect_saying(3, &["5 rad/s, 20 rad/s² here", "servos' settings", "saccade provision"]);
        for command in ["calibrate joints", "clear"] {
            dir.run(&format!("saccade {command} --robot robot.toml")).expect_saying(3, &["saccade provision"]);
        }
        assert_eq!(twin.powered_servos(), 0);

        dir.run(&format!("{PROVISION} --yes")).expect_saying(0, &["was servo 6"]);
        dir.run(RUN).expect(0);
        dir.edit("robot.toml", "max_speed = 5.0", "max_speed = 1.0");
        dir.run(&format!("{PROVISION} --yes")).expect_saying(3, &["the robot is holding"]);
    });
}
