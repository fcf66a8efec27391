//! The manual's commands and links.

use std::fs;
use std::path::{Path, PathBuf};

use saccade_support::files;

use crate::harness::project;
use crate::help::help_of;

const PROGRAMS: [&str; 2] = ["saccade", "saccade-lab"];

/// Each page, with its prose and its fenced blocks apart.
fn pages() -> Vec<(PathBuf, [String; 2])> {
    let in_folders =
        ["", "docs", "models/policies"].into_iter().flat_map(|folder| files::list(&project(folder), &["md"]).unwrap());
    in_folders.map(|page| (page.clone(), parts(&page))).collect()
}

fn parts(page: &Path) -> [String; 2] {
    let text = fs::read_to_string(page).unwrap();
    [0, 1].map(|first| text.split("```").skip(first).step_by(2).collect())
}

/// As GitHub makes them.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let kept =
            heading.trim_start_matches('#').trim().chars().filter(|it| it.is_alphanumeric() || "-_ ".contains(*it));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    parts(page)[0].lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn every_link_in_the_manual_leads_to_a_file_and_a_heading() {
    let (mut count, mut broken) = (0, Vec::new());
    for (page, [prose, _]) in pages() {
        for link in prose.split("](").skip(1).filter_map(|rest| rest.split(')').next()).filter(|it| !it.contains("://"))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let leads = target.exists() && (anchor.is_empty() || anchors(&target).iter().any(|it| it == anchor));
            broken.extend((!leads).then(|| format!("{}: {link}", page.display())));
            count += 1;
        }
    }
    assert!(broken.is_empty() && count > 300, "{broken:#?}");
}

#[test]
fn every_command_in_the_manual_parses() {
    let mut count = 0;
    for (page, [prose, blocks]) in pages().into_iter().filter(|(page, _)| !page.ends_with("CHANGELOG.md")) {
        let blocks = blocks.replace("\\\n", "");
        let commands = blocks
            .lines()
            .flat_map(|line| line.split(" #").next())
            .flat_map(|line| line.split(['|', '&', ';', '(', ')']));
        let inline = prose.split('`').skip(1).step_by(2);
        for (command, is_whole) in commands.map(|it| (it, true)).chain(inline.map(|it| (it, false))) {
            let words = command.split_whitespace().map(|word| word.trim_matches(['\'', '"']));
            let words =
                Vec::from_iter(words.skip_while(|&word| is_whole && ["mpirun", "-n", "2", "4"].contains(&word)));
            let Some(&first) = words.first() else { continue };
            assert!(!first.starts_with("scripts/") || project(first).exists(), "{}: {command}", page.display());
            if !PROGRAMS.contains(&first) {
                continue;
            }
            count += 1;
            if is_whole && !command.contains('$') {
                // A flag or a value that it does not know is an error even before `--help`.
                help_of(&words);
                continue;
            }
            // In prose, or in a loop, a command may lack values, or have names in their place.
            let is_subcommand = |word: &&str| word.bytes().all(|byte| byte.is_ascii_lowercase());
            let help = help_of(&words[..1 + words[1..].iter().copied().take_while(is_subcommand).count()]);
            for flag in words.iter().filter(|word| word.starts_with("--")).flat_map(|flag| flag.split('=').next()) {
                assert!(
                    help.split([' ', ',', '\n', '[', ']']).any(|word| word == flag),
                    "{}: {command}",
                    page.display()
                );
            }
        }
    }
    assert!(count > 150, "{count}");
}
