//! The limits that the controller enforces: the supply voltage, and each joint's range, speed and torque.

use saccade_contract::{Joint, Robot};
use saccade_support::{InputError, console, document};

use super::prompter::Prompter;
use crate::calibrate::arm::ServoStatus;

/// For readings within the first range, the second is allowed: a 5 V supply, two lithium cells, and three or 12 V.
const SUPPLIES: [[[f64; 2]; 2]; 3] = [[[4.7, 5.3], [4.5, 5.5]], [[6.6, 8.4], [6.0, 8.4]], [[10.8, 12.8], [10.0, 13.2]]];
/// The relative tolerance of any other supply.
const TOLERANCE: f64 = 0.1;

/// The supply, and the range of volts to allow. Errors name `port`.
pub(super) fn supply(statuses: &[ServoStatus], port: &str) -> Result<(f64, [f64; 2]), InputError> {
    for &ServoStatus { volts, rating: [low, high], .. } in statuses {
        if !(low..=high).contains(&volts) {
            let cause = format!("has a supply of {volts:.1} V, and a servo that is rated for {low:.1} to {high:.1} V");
            let remedy = "switch it off now, and use the supply that the servos are made for";
            return Err(InputError::new(port, cause, remedy));
        }
    }
    let volts = statuses.iter().map(|status| status.volts).sum::<f64>() / statuses.len() as f64;
    let tenths = |volts: f64| (volts * 10.0).round() / 10.0;
    let usual = SUPPLIES.into_iter().find(|[[low, high], _]| (*low..=*high).contains(&tenths(volts)));
    let around = [1.0 - TOLERANCE, 1.0 + TOLERANCE].map(|ratio| tenths(volts * ratio));
    Ok((volts, usual.map_or(around, |[_, allowed]| allowed)))
}

/// Shows the joints' limits until the user accepts them. Each can be lowered, and raised again up to its original.
pub(super) fn confirm(user: &mut Prompter, robot: &mut Robot) -> Result<(), InputError> {
    let (widest, example) = (robot.clone(), robot.joints.iter().rev().nth(1).unwrap_or(&robot.joints[0]).name.clone());
    let question = format!(
        "Type yes to accept these limits. To lower one, as for a cable, type a line such as `{example} range -90 90`, \
         `{example} speed 60` or `{example} torque 50`."
    );
    loop {
        console::note(table(robot));
        let parse = |line: &str| match line.to_lowercase().as_str() {
            "yes" | "y" => Ok(None),
            _ => lowered(robot, &widest, line).map(Some),
        };
        match user.ask(&question, parse)? {
            Some(changed) => *robot = changed,
            None => return Ok(()),
        }
    }
}

fn table(robot: &Robot) -> String {
    let row = |Joint { name, range: [low, high], max_speed, max_acceleration, .. }: &Joint| {
        let [low, high, speed, acceleration] = [low, high, max_speed, max_acceleration].map(|it| it.to_degrees());
        let torque = robot.servo(name).map_or(1.0, |servo| servo.max_torque) * 100.0;
        format!("\n  {name:<16}{low:5.0}° to {high:3.0}°{speed:6.0}°/s{acceleration:10.0}°/s²{torque:7.0}%")
    };
    let heading = format!("  {:<16}{:>14}{:>9}{:>14}{:>8}", "", "range", "speed", "acceleration", "torque");
    heading + &robot.joints.iter().map(row).collect::<String>()
}

fn lowered(robot: &Robot, widest: &Robot, line: &str) -> Result<Robot, String> {
    let unclear = || "That is neither yes nor a joint, a limit and its numbers.".to_owned();
    let words: Vec<&str> = line.split_whitespace().collect();
    let at = words.iter().rposition(|word| ["range", "speed", "torque"].contains(word)).ok_or_else(unclear)?;
    let numbers = words[at + 1..].iter().map(|word| word.trim_end_matches(['°', '%']).parse::<f64>());
    let (numbers, name) = (numbers.collect::<Result<Vec<_>, _>>().map_err(|_| unclear())?, words[..at].join(" "));
    let names = || robot.joints.iter().map(|joint| &joint.name);
    let index = names().position(|known| *known == name);
    let index = index.ok_or_else(|| format!("There is no joint `{name}`: {}", document::suggest(&name, names())))?;

    // The table is rounded, so a number that it shows counts as the limit itself.
    let within = |value: f64, [least, most]: [f64; 2]| {
        let is_within = (least - 0.5..=most + 0.5).contains(&value);
        is_within.then(|| value.clamp(least, most)).ok_or(format!("{value} is not between {least:.0} and {most:.0}."))
    };
    let (mut robot, most) = (robot.clone(), &widest.joints[index]);
    match (words[at], &numbers[..]) {
        ("range", &[low, high]) if low >= high => return Err("The lower angle comes first.".to_owned()),
        ("range", &[low, high]) => {
            let whole = most.range.map(f64::to_degrees);
            robot.joints[index].range = [within(low, whole)?, within(high, whole)?].map(f64::to_radians);
        }
        ("speed", &[speed]) => {
            robot.joints[index].max_speed = within(speed, [0.0, most.max_speed.to_degrees()])?.to_radians()
        }
        ("torque", &[percent]) => {
            for (servo, most) in robot.servos.iter_mut().zip(&widest.servos).filter(|(servo, _)| servo.joint == name) {
                servo.max_torque = within(percent, [0.0, most.max_torque * 100.0])? / 100.0;
            }
        }
        _ => return Err(unclear()),
    }
    robot.to_toml().map(|_| robot).map_err(|cause| format!("That cannot be: {cause}."))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::draft;

    #[test]
    fn each_supply_gets_a_range_around_it_and_one_beyond_the_rating_is_refused() {
        let range = |volts: f64, most: f64| {
            let status =
                ServoStatus { homing_offset: 0, p_gain: 16, volts, rating: [4.0, most], max_acceleration: 39.0 };
            supply(&[status], "port").map(|(_, range)| range)
        };
        let ranges = [4.9, 6.0, 7.4, 12.2].map(|volts| range(volts, 14.0).unwrap());
        assert_eq!(ranges, [[4.5, 5.5], [5.4, 6.6], [6.0, 8.4], [10.0, 13.2]]);
        assert!(range(12.2, 8.0).unwrap_err().to_string().contains("switch it off"));
    }

    #[test]
    fn limits_can_be_lowered_and_never_raised_past_the_files() {
        let refused = ["gripper torque 100", "wrist_roll range 90 -90", "wrist_roll speed NaN", "roll speed 1"];
        let taken =
            ["wrist_roll range -45 45", "wrist_roll range -90° 90°", "elbow_flex speed 60", "gripper torque 15", "yes"];
        let script: Vec<_> = refused.into_iter().chain(taken).map(|line| ("Type yes", line)).collect();
        let (mut robot, mut expected) = (draft::builtin(), draft::builtin());
        confirm(&mut Prompter::scripted(&script), &mut robot).unwrap();
        expected.joints[4].range = [-90.0, 90.0].map(f64::to_radians);
        (expected.joints[2].max_speed, expected.servos[5].max_torque) = (60_f64.to_radians(), 0.15);
        assert_eq!(robot, expected);
    }
}
