//! A run's events, in words for people and as JSON lines for programs.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use saccade_control::{Event, Judge};
use saccade_support::InputError;

use super::line_writer::LineWriter;

const FORMAT: u32 = 1;

pub(super) fn open(path: &Path) -> Result<LineWriter, InputError> {
    if holds_something_else(path) {
        return Err(InputError::new(path.display(), "holds something other than events", "choose another name"));
    }
    let owned = path.to_owned();
    let append = move || File::options().append(true).create(true).open(owned);
    let spawn = || -> io::Result<LineWriter> {
        // Opening a pipe waits for its reader, so that is left to the writing thread.
        if fs::metadata(path).is_ok_and(|existing| existing.file_type().is_fifo()) {
            return LineWriter::spawn(append);
        }
        let file = append()?;
        LineWriter::spawn(|| Ok(file))
    };
    spawn().map_err(|error| {
        let remedy = "give --events a pipe, or a file in a folder that you can write to";
        InputError::new(path.display(), format!("cannot be written: {error}"), remedy)
    })
}

/// Lines added to a policy or a robot file would spoil it. A link such as /dev/stdout may lead to anyone's log.
fn holds_something_else(path: &Path) -> bool {
    let is_inherited = path.is_symlink() && (path.starts_with("/dev") || path.starts_with("/proc"));
    let mut start = Vec::new();
    path.is_file()
        && !is_inherited
        && File::open(path).and_then(|file| file.take(32).read_to_end(&mut start)).is_ok_and(|length| length > 0)
        && !(start.starts_with(br#"{"format":"#) && String::from_utf8_lossy(&start).contains(r#","event":"#))
}

pub(super) fn json_line(event: Event) -> Option<String> {
    let (name, episode) = match event {
        Event::Armed | Event::StandingUp => return None,
        Event::AtRest(episode) => ("at_rest", Some(episode)),
        Event::Outcome(episode, is_success, _) => (if is_success { "success" } else { "failure" }, Some(episode)),
        Event::AtStart(episode) => ("at_start", Some(episode)),
        Event::EpisodeStart(episode) => ("episode_start", Some(episode)),
        Event::EpisodeEnd(episode) => ("episode_end", Some(episode)),
        Event::Paused => ("paused", None),
        Event::Resumed => ("resumed", None),
        Event::AwaitingConfirmation => ("awaiting_confirmation", None),
    };
    let episode = episode.map(|episode| format!(r#","episode":{episode}"#)).unwrap_or_default();
    Some(format!(r#"{{"format":{FORMAT},"event":"{name}"{episode}}}"#))
}

pub(super) fn describe(event: Event) -> String {
    match event {
        Event::Armed => "armed".to_owned(),
        Event::AtStart(episode) => format!("episode {episode}: at the start pose"),
        Event::EpisodeStart(episode) => format!("episode {episode}: started"),
        Event::EpisodeEnd(episode) => format!("episode {episode}: finished"),
        Event::StandingUp => "standing up".to_owned(),
        Event::AtRest(episode) => format!("episode {episode}: lying down, and passive"),
        Event::Outcome(episode, is_success, judge) => {
            let by = if judge == Judge::Operator { "as you marked it" } else { "by the gripper's readings" };
            format!("episode {episode}: {}, {by}", if is_success { "success" } else { "failure" })
        }
        Event::Paused => "paused, with the servos still powered".to_owned(),
        Event::Resumed => "resumed".to_owned(),
        Event::AwaitingConfirmation => "press Enter for the next move".to_owned(),
    }
}
