//! `saccade clear`.

use std::path::PathBuf;
use std::time::Duration;

use saccade_link::Command;
use saccade_support::console;

use crate::board::Board;
use crate::{Refused, port};

const EVENTS_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The robot's port, joints and servos
    #[arg(long, value_name = "ROBOT.toml")]
    robot: PathBuf,
}

pub(crate) fn run(args: &Args, json: bool) -> anyhow::Result<()> {
    let otherwise = "nothing needs clearing: without a board, a latch ends with the run";
    let (robot, provision, port) = port::open_board(&args.robot, otherwise)?;
    let mut board = Board::new(&robot, &provision, port)?;
    let (events, cleared) = clear(&mut board).map_err(|error| Refused(format!("{}: {error}", robot.link.port)))?;

    let state = board.session.explain_status();
    let message = format!("{}: {state}.", if cleared { "Cleared" } else { "Nothing to clear" });
    console::answer(json, serde_json::json!({ "cleared": cleared, "state": state, "events": events }), [message])
}

/// Returns the events from before, and whether there was a latch.
fn clear(board: &mut Board) -> anyhow::Result<(Vec<String>, bool)> {
    board.poll()?;
    board.session.request_events()?;
    let give_up = board.now() + EVENTS_TIMEOUT;
    while board.session.events().is_none() && board.now() < give_up {
        board.poll()?;
    }
    let events = board.session.explain_events().unwrap_or_default();
    events.iter().for_each(console::note);

    let latched = board.session.status().is_some_and(|status| status.state.is_latched());
    if latched {
        board.session.command(board.now(), Command::Clear)?;
        while board.session.outcome(board.now()).transpose()?.is_none() {
            board.poll()?;
        }
    }
    Ok((events, latched))
}
