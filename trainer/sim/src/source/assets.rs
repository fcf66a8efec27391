//! The meshes, height fields, textures and photos that a task carries with it.

use std::collections::BTreeMap;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use roxmltree::{Document, Node};
use saccade_support::{InputError, files};
use serde::{Deserialize, Serialize};

use super::location::Location;
use super::xml::{self, Edits};
use super::{mesh, scene};

/// In all, after meshes are simplified. A checkpoint's header must hold them.
const MAX_EMBEDDED_BYTES: usize = 32 << 20;
const FOLDER_KEYS: [&str; 3] = ["meshdir", "texturedir", "assetdir"];

/// Files by name. JSON holds them as base 64.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "BTreeMap<String, String>", into = "BTreeMap<String, String>")]
pub(super) struct Assets(pub(super) BTreeMap<String, Vec<u8>>);

impl TryFrom<BTreeMap<String, String>> for Assets {
    type Error = base64::DecodeError;

    fn try_from(encoded: BTreeMap<String, String>) -> Result<Self, Self::Error> {
        let decoded = encoded.into_iter().map(|(name, text)| Ok((name, BASE64_STANDARD.decode(text)?)));
        decoded.collect::<Result<_, _>>().map(Self)
    }
}

impl From<Assets> for BTreeMap<String, String> {
    fn from(assets: Assets) -> Self {
        assets.0.into_iter().map(|(name, bytes)| (name, BASE64_STANDARD.encode(bytes))).collect()
    }
}

impl Assets {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Those that MuJoCo may read.
    pub(super) fn files(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.0.iter().filter(|(name, _)| is_for_mujoco(name)).map(|(name, bytes)| (name.as_str(), bytes.as_slice()))
    }

    pub(super) fn insert(&mut self, name: String, bytes: Vec<u8>) -> Result<(), InputError> {
        self.0.insert(name, bytes);
        if self.0.values().map(Vec::len).sum::<usize>() <= MAX_EMBEDDED_BYTES {
            return Ok(());
        }
        let cause = format!("its meshes, textures and photos take over {} MiB", MAX_EMBEDDED_BYTES >> 20);
        Err(InputError::new("the task", cause, "raise `mesh_tolerance`, or use smaller textures"))
    }

    /// Embeds a file, and gives the name by which a scene can refer to it. A mesh is simplified by `tolerance`.
    pub(super) fn embed(&mut self, path: &Path, tolerance: Option<f32>) -> Result<String, InputError> {
        let mut bytes = files::read_bytes(path, mesh::MAX_FILE_BYTES)?;
        let mut extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        // MuJoCo's own old format is passed on as it is.
        if let Some(tolerance) = tolerance.filter(|_| extension != "msh") {
            let unusable = |cause| InputError::new(path.display(), cause, "export it again, as STL or OBJ");
            (bytes, extension) = (mesh::simplified(bytes, &extension, tolerance).map_err(unusable)?, "obj".to_owned());
        }
        // MuJoCo caches files by name, so other contents need another name.
        let checksum = crc::Crc::<u64>::new(&crc::CRC_64_XZ).checksum(&bytes);
        extension.retain(|character| character.is_ascii_alphanumeric());
        let name = format!("{checksum:016x}.{extension}");
        self.insert(name.clone(), bytes).map(|()| name)
    }

    /// Embeds every file that `scene` names, and gives the scene as it refers to them afterwards.
    /// `permit` is asked before each is read.
    pub(super) fn embed_all(
        &mut self,
        scene: &str,
        beside: &[Location],
        tolerance: f32,
        permit: &mut dyn FnMut(&Path) -> Result<(), InputError>,
    ) -> Result<String, InputError> {
        let owner = scene::first_own(beside);
        let document = xml::parse(scene, owner)?;
        let compilers = || document.descendants().filter(|node| node.has_tag_name("compiler"));
        let setting = |key: &str| compilers().filter_map(|compiler| compiler.attribute(key)).next_back();
        let mut edits = Edits::default();
        for (element, key, written) in named_files(&document) {
            let (tag, written) = (element.tag_name().name(), written.replace('\\', "/"));
            let folder = match tag {
                "mesh" | "hfield" => setting("meshdir"),
                "texture" => setting("texturedir"),
                _ => {
                    let cause = format!("its <{tag}> reads `{written}`, which saccade cannot carry in a policy");
                    return Err(InputError::new(owner, cause, "take it out, or use <include>"));
                }
            };
            let whole = Path::new(&written);
            let kept = whole.file_name().filter(|_| setting("strippath") == Some("true")).map_or(whole, Path::new);
            let relative = Path::new(folder.or(setting("assetdir")).unwrap_or_default()).join(kept);
            let file = scene::first_that_exists(beside, &relative.to_string_lossy());
            permit(file.path())?;
            if !file.exists() {
                let cause = format!("there is no such file, and {owner} needs it as a {tag}");
                return Err(InputError::new(file, cause, "put it there, or correct the scene's `file` or its folder"));
            }
            let name = self.embed(file.path(), (tag == "mesh").then_some(tolerance))?;
            if tag == "mesh" && element.has_attribute("content_type") && name.ends_with(".obj") {
                edits.set(element, "content_type", "model/obj");
            }
            if key == "file" && !element.has_attribute("name") {
                edits.set(element, "name", &whole.file_stem().unwrap_or_default().to_string_lossy());
            }
            edits.set(element, key, &name);
        }
        for compiler in compilers() {
            let folders = FOLDER_KEYS.into_iter().filter(|&key| compiler.has_attribute(key));
            folders.for_each(|key| edits.set(compiler, key, ""));
        }
        Ok(edits.apply(scene))
    }

    /// MuJoCo would look on the disk for what is not here, and a policy file must not make it do that.
    pub(super) fn check_complete(&self, scene: &str) -> Result<(), String> {
        let document = Document::parse(scene).map_err(|error| format!("is not valid XML: {error}"))?;
        let has_folder =
            |node: Node| FOLDER_KEYS.iter().any(|&key| node.attribute(key).is_some_and(|dir| !dir.is_empty()));
        let is_embedded =
            |name: &str| self.0.contains_key(name) && is_for_mujoco(name) && !document.descendants().any(has_folder);
        let absent =
            named_files(&document).find(|&(element, _, name)| element.has_tag_name("include") || !is_embedded(name));
        absent.map_or(Ok(()), |(_, _, name)| Err(format!("it needs the file `{name}`, which it does not carry")))
    }
}

fn is_for_mujoco(name: &str) -> bool {
    name.chars().all(|character| character.is_ascii_alphanumeric() || character == '.')
}

/// Each attribute that names a file, with its element. A cube's texture has up to six.
fn named_files<'a>(document: &'a Document) -> impl Iterator<Item = (Node<'a, 'a>, &'a str, &'a str)> {
    document.descendants().flat_map(|element| {
        let naming = element.attributes().filter(|key| key.name().starts_with("file") && !key.value().is_empty());
        naming.map(move |key| (element, key.name(), key.value()))
    })
}
