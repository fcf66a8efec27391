//! The flags that furnish the twin's room, which `eval --opengl` draws too.

use std::ffi::OsString;
use std::path::PathBuf;

use saccade_support::InputError;
use saccade_twin::Room;

/// The lamp, the photo and the clutter's colours change after this many simulated episodes.
pub(crate) const EPISODES_IN_A_ROOM: usize = 10;

#[derive(clap::Args, Default)]
pub(crate) struct RoomArgs {
    /// Cover the table with one of the JPEG or PNG photos in this folder, in place of wood
    #[arg(long, value_name = "DIR")]
    pub(crate) photos: Option<PathBuf>,
    /// Let the lamp cast no shadows
    #[arg(long)]
    pub(crate) no_shadows: bool,
}

impl RoomArgs {
    pub(crate) fn room(&self) -> Result<Room, InputError> {
        let mut room = self.photos.as_deref().map_or(Ok(Room::default()), Room::with_photos)?;
        room.shadows = !self.no_shadows;
        Ok(room)
    }

    pub(crate) fn flags(&self) -> impl Iterator<Item = OsString> {
        let photos = self.photos.iter().map(|folder| ["--photos=".as_ref(), folder.as_os_str()].into_iter().collect());
        photos.chain(self.no_shadows.then(|| "--no-shadows".into()))
    }
}
