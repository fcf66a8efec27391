//! Finds the file that a URDF means by a mesh's name, within the URDF's own package.

use std::path::{Path, PathBuf};

use saccade_support::{InputError, files};

/// How many folders above a URDF are searched.
const MAX_LEVELS: usize = 6;

/// `written` is a `package://` or `file://` address, a path after `$(find PACKAGE)`, or a plain path.
pub(super) fn find(written: &str, urdf: &Path) -> Result<PathBuf, InputError> {
    // `colcon --symlink-install` links to the files in the source folder.
    let real = urdf.canonicalize().unwrap_or_else(|_| urdf.to_owned());
    let folders: Vec<&Path> = real.ancestors().skip(1).take(MAX_LEVELS).collect();
    let Some(&own) = folders.first() else { return Err(missing(written, urdf)) };
    let package = folders.iter().copied().find(|folder| folder.join("package.xml").is_file());
    let root = package.or(own.parent()).unwrap_or(own);

    let text = written.trim().replace('\\', "/");
    let text = text.strip_prefix("file://").unwrap_or(&text);
    let in_package = (["package://", "model://"].iter().find_map(|scheme| text.strip_prefix(scheme)?.split_once('/')))
        .or_else(|| text.strip_prefix("$(find ")?.split_once(")/"));
    // Each is a file, with the folder that it must not leave.
    let candidates: Vec<(PathBuf, PathBuf)> = match in_package {
        Some(("" | "." | "..", _)) => return Err(outside(written, urdf, root)),
        Some((name, rest)) => {
            let named = folders.iter().map(|folder| files::in_any_case(&folder.join(name)));
            // The package's folder may have been renamed, as an archive's is.
            let renamed = [own, root].map(Path::to_owned);
            named.chain(renamed).map(|folder| (folder.join(rest.trim_start_matches('/')), folder)).collect()
        }
        None => {
            // An absolute path is that of its author's machine, and its end is the path within the package.
            let is_absolute = text.starts_with('/') || text.get(1..3) == Some(":/");
            let ends = text.match_indices('/').filter(|_| is_absolute).map(|(at, _)| &text[at + 1..]);
            let paths = [text].into_iter().chain(ends).flat_map(|path| [own.join(path), root.join(path)]);
            paths.map(|path| (path, root.to_owned())).collect()
        }
    };
    let mut existing = candidates
        .iter()
        .map(|(path, folder)| (files::in_any_case(path), folder))
        .filter(|(path, _)| path.is_file())
        .peekable();
    let error = existing.peek().map_or_else(|| missing(written, urdf), |(_, folder)| outside(written, urdf, folder));
    existing.find_map(|(path, folder)| files::confined(&path, folder).map(|_| path)).ok_or(error)
}

fn missing(written: &str, urdf: &Path) -> InputError {
    let remedy = "keep the URDF in its package's folder, with any package that it refers to beside that";
    InputError::new(
        urdf.display(),
        format!("needs the mesh `{written}`, which is not in the folders around it"),
        remedy,
    )
}

fn outside(written: &str, urdf: &Path, folder: &Path) -> InputError {
    let cause = format!("refers to the mesh `{written}`, which is outside its folder {}", folder.display());
    InputError::new(urdf.display(), cause, "copy the mesh into that folder, and correct its `filename`")
}
