//! `--help` and shell completions.

use std::process::Command;

use crate::harness::{output_of, program};

pub(crate) fn help_of(words: &[&str]) -> String {
    output_of(Command::new(program(words[0])).args(&words[1..]).arg("--help"))
}

/// Gives how many commands there are, with those below it.
fn check_examples(words: &[&str]) -> usize {
    let help = help_of(words);
    let example = help.lines().find_map(|line| line.strip_prefix("Example: "));
    let example: Vec<&str> = example.unwrap_or_else(|| panic!("{words:?} has no example")).split(' ').collect();
    assert!(example.starts_with(words), "{example:?}");
    // A flag or a value that it does not know is an error even before `--help`.
    help_of(&example);
    let listed = help.lines().skip_while(|&line| line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let below = listed.filter_map(|line| line.split_whitespace().next()).filter(|&name| name != "help");
    1 + below.map(|name| check_examples(&[words, &[name]].concat())).sum::<usize>()
}

#[test]
fn every_command_has_an_example_that_it_accepts() {
    assert!(check_examples(&["saccade"]) > 15 && check_examples(&["saccade-lab"]) > 20);
}

#[test]
fn bash_completes_commands_and_flags() {
    for (name, typed, wanted) in
        [("saccade", "calibrate dyn", "dynamics\n"), ("saccade-lab", "train --minu", "--minutes\n")]
    {
        let script = output_of(Command::new(program(name)).args(["completions", "bash"]));
        let (before, last) = typed.split_once(' ').unwrap();
        let press_tab = format!(
            "COMP_WORDS=({name} {typed}) COMP_CWORD=2; $(complete -p {name} | grep -o ' _[^ ]*') {name} {last} {before}; echo $COMPREPLY"
        );
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, script + &press_tab).unwrap();
        assert_eq!(output_of(Command::new("bash").arg(file.path())), wanted);
    }
}
