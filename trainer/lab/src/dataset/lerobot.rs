//! Writes LeRobotDataset v3.0. Frames are embedded as the JPEG files that they are, so nothing is encoded again.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_array::{ArrayRef, BooleanArray, Float32Array, StringArray};
use parquet::arrow::ArrowWriter;
use saccade_camera::Decoder;
use saccade_support::InputError;
use serde_json::{Value, json};

use super::statistics::{self, Statistics};
use super::table::{self, Columns, integers};
use crate::real::spread;

/// LeRobot's own limits: files in a folder, and megabytes in a file.
const CHUNKS_SIZE: usize = 1000;
const FILE_MEGABYTES: usize = 100;
/// An image's statistics come from this many frames of each episode, and pixels of each frame.
const SAMPLES: [usize; 2] = [8, 256];
const IMAGES: &str = "observation.images.";
const INDICES: [&str; 4] = ["frame_index", "episode_index", "index", "task_index"];

/// What all of a dataset's episodes share.
#[derive(Default, PartialEq)]
pub(super) struct Features {
    pub(super) robot_type: String,
    pub(super) fps: u32,
    pub(super) names: Vec<String>,
    /// With each one's width and height.
    pub(super) cameras: Vec<(String, [u32; 2])>,
}

pub(super) struct Frame {
    /// Since the episode's start, in seconds.
    pub(super) timestamp: f64,
    pub(super) state: Vec<f32>,
    pub(super) action: Vec<f32>,
    /// A JPEG file from each camera.
    pub(super) images: Vec<Vec<u8>>,
}

/// For each feature, the width of its rows, and the rows that its statistics come from.
type Tables = BTreeMap<String, (usize, Vec<f32>)>;

struct Episode {
    task: usize,
    /// Counted over all folders.
    file: usize,
    first: usize,
    length: usize,
    tables: Tables,
}

#[derive(Default)]
pub(super) struct Writer {
    root: PathBuf,
    features: Features,
    tasks: Vec<String>,
    episodes: Vec<Episode>,
    data: Option<ArrowWriter<File>>,
}

impl Writer {
    pub(super) fn new(root: PathBuf) -> Self {
        Self { root, ..Self::default() }
    }

    pub(super) fn episodes(&self) -> usize {
        self.episodes.len()
    }

    pub(super) fn frames(&self) -> usize {
        self.episodes.last().map_or(0, |last| last.first + last.length)
    }

    /// Those of the episodes that come next, from `source`.
    pub(super) fn expect(&mut self, features: Features, source: &Path) -> Result<(), InputError> {
        if !self.episodes.is_empty() && self.features != features {
            let cause = "has other joints, cameras or another rate than the recordings before it";
            return Err(InputError::new(source.display(), cause, "export it by itself"));
        }
        self.features = features;
        Ok(())
    }

    pub(super) fn add(&mut self, frames: &[Frame], task: &str, success: bool) -> Result<()> {
        let (length, first, number, joints) = (frames.len(), self.frames(), self.episodes(), self.features.names.len());
        if length == 0 {
            return Ok(());
        }
        let task = self.tasks.iter().position(|known| known == task).unwrap_or_else(|| {
            self.tasks.push(task.to_owned());
            self.tasks.len() - 1
        });
        let (mut columns, mut tables) = (Columns::new(), Tables::new());
        let mut add = |name: &str, column: ArrayRef, width: usize, values: Vec<f32>| {
            columns.push((name.to_owned(), column));
            tables.insert(name.to_owned(), (width, values));
        };
        let (actions, states): (Vec<_>, Vec<_>) = frames.iter().map(|frame| (&frame.action, &frame.state)).unzip();
        for (name, rows) in [("action", actions), ("observation.state", states)] {
            add(
                name,
                table::vectors(rows.iter().copied(), joints),
                joints,
                rows.into_iter().flatten().copied().collect(),
            );
        }
        for (index, (name, size)) in self.features.cameras.iter().enumerate() {
            let files = table::images(frames.iter().map(|frame| &frame.images[index]))?;
            add(&format!("{IMAGES}{name}"), files, 3, pixels(frames, index, *size)?);
        }
        let succeeded = Vec::from_iter((1..=length).map(|frame| success && frame == length));
        add(
            "next.success",
            Arc::new(BooleanArray::from(succeeded.clone())),
            1,
            succeeded.into_iter().map(f32::from).collect(),
        );
        let times = Vec::from_iter(frames.iter().map(|frame| frame.timestamp as f32));
        add("timestamp", Arc::new(Float32Array::from(times.clone())), 1, times);
        for (name, (start, step)) in INDICES.into_iter().zip([(0, 1), (number, 0), (first, 1), (task, 0)]) {
            let values = (0..length).map(|frame| start + frame * step);
            add(name, integers(values.clone()), 1, values.map(|value| value as f32).collect());
        }

        let (batch, mut file) =
            (table::batch(columns, HashMap::new())?, self.episodes.last().map_or(0, |last| last.file));
        if let Some(full) = self.data.take_if(|data| data.bytes_written() > FILE_MEGABYTES << 20) {
            file += full.close().map(|_| 1)?;
        }
        let path =
            self.root.join(format!("data/chunk-{:03}/file-{:03}.parquet", file / CHUNKS_SIZE, file % CHUNKS_SIZE));
        let mut data = self.data.take().map_or_else(|| table::create(&path, &batch), Ok)?;
        data.write(&batch).and_then(|()| data.flush())?;
        self.data = Some(data);
        self.episodes.push(Episode { task, file, first, length, tables });
        Ok(())
    }

    /// There must be an episode.
    pub(super) fn finish(mut self) -> Result<()> {
        self.data.take().map(ArrowWriter::close).transpose()?;
        let meta = self.root.join("meta");
        table::write(
            &meta.join("episodes/chunk-000/file-000.parquet"),
            &table::batch(self.episode_columns(), HashMap::new())?,
        )?;
        // LeRobot reads this through pandas, with the words as the index.
        let pandas = json!({
            "index_columns": ["task"],
            "column_indexes": [],
            "columns": [
                { "name": "task_index", "field_name": "task_index", "pandas_type": "int64", "numpy_type": "int64", "metadata": null },
                { "name": "task", "field_name": "task", "pandas_type": "unicode", "numpy_type": "object", "metadata": null },
            ],
        });
        let words: ArrayRef = Arc::new(StringArray::from(self.tasks.clone()));
        let tasks = vec![("task_index".to_owned(), integers(0..self.tasks.len())), ("task".to_owned(), words)];
        table::write(
            &meta.join("tasks.parquet"),
            &table::batch(tasks, HashMap::from([("pandas".to_owned(), pandas.to_string())]))?,
        )?;
        fs::write(meta.join("stats.json"), serde_json::to_vec_pretty(&self.statistics())?)?;
        Ok(fs::write(meta.join("info.json"), serde_json::to_vec_pretty(&self.info())?)?)
    }

    fn episode_columns(&self) -> Columns {
        let column = |name: &str, of: fn(&Episode) -> usize| (name.to_owned(), integers(self.episodes.iter().map(of)));
        let tasks = StringArray::from_iter_values(self.episodes.iter().map(|episode| &self.tasks[episode.task]));
        let mut columns = vec![
            ("episode_index".to_owned(), integers(0..self.episodes())),
            ("tasks".to_owned(), table::grouped(Arc::new(tasks), 1)),
            column("length", |it| it.length),
            column("data/chunk_index", |it| it.file / CHUNKS_SIZE),
            column("data/file_index", |it| it.file % CHUNKS_SIZE),
            column("dataset_from_index", |it| it.first),
            column("dataset_to_index", |it| it.first + it.length),
            column("meta/episodes/chunk_index", |_| 0),
            column("meta/episodes/file_index", |_| 0),
        ];
        for (feature, (width, _)) in &self.episodes[0].tables {
            let each: Vec<Statistics> =
                self.episodes.iter().map(|it| statistics::of(&it.tables[feature].1, *width, it.length)).collect();
            for &name in each[0].keys() {
                let rows = each.iter().map(|statistics| &statistics[name][..]);
                let values = match name {
                    "count" => table::grouped(integers(rows.map(|row| row[0] as usize)), 1),
                    _ if feature.starts_with(IMAGES) => {
                        table::grouped(table::grouped(table::lists(rows.flat_map(|row| row.chunks(1))), 1), 3)
                    }
                    _ => table::lists(rows),
                };
                columns.push((format!("stats/{feature}/{name}"), values));
            }
        }
        columns
    }

    fn statistics(&self) -> Value {
        let of_feature = |(feature, (width, _)): (&String, &(usize, _))| {
            let table = Vec::from_iter(self.episodes.iter().flat_map(|episode| &episode.tables[feature].1).copied());
            let shaped = |(name, values): (&'static str, Vec<f64>)| match name {
                "count" => (name, json!([self.frames()])),
                _ if feature.starts_with(IMAGES) => {
                    (name, Value::from_iter(values.iter().map(|value| json!([[value]]))))
                }
                _ => (name, json!(values)),
            };
            (feature.clone(), Value::from_iter(statistics::of(&table, *width, self.frames()).into_iter().map(shaped)))
        };
        self.episodes[0].tables.iter().map(of_feature).collect()
    }

    fn info(&self) -> Value {
        let Features { robot_type, fps, names, cameras } = &self.features;
        let joints = ["action", "observation.state"]
            .map(|name| (name.to_owned(), json!({ "dtype": "float32", "shape": [names.len()], "names": names })));
        let images = cameras.iter().map(|(name, [width, height])| {
            (
                format!("{IMAGES}{name}"),
                json!({ "dtype": "image", "shape": [height, width, 3], "names": ["height", "width", "channels"] }),
            )
        });
        let scalars =
            [("next.success", "bool"), ("timestamp", "float32")].into_iter().chain(INDICES.map(|name| (name, "int64")));
        let scalars =
            scalars.map(|(name, dtype)| (name.to_owned(), json!({ "dtype": dtype, "shape": [1], "names": null })));
        json!({
            "codebase_version": "v3.0",
            "robot_type": robot_type,
            "total_episodes": self.episodes(),
            "total_frames": self.frames(),
            "total_tasks": self.tasks.len(),
            "chunks_size": CHUNKS_SIZE,
            "data_files_size_in_mb": FILE_MEGABYTES,
            "video_files_size_in_mb": 2 * FILE_MEGABYTES,
            "fps": fps,
            "splits": { "train": format!("0:{}", self.episodes()) },
            "data_path": "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet",
            "video_path": null,
            "features": Value::from_iter(joints.into_iter().chain(images).chain(scalars)),
        })
    }
}

/// A sample of one camera's, as rows of red, green and blue from 0 to 1.
fn pixels(frames: &[Frame], camera: usize, [width, height]: [u32; 2]) -> Result<Vec<f32>> {
    let (mut decoder, mut table) = (Decoder::new(width, height, 2), Vec::new());
    for frame in spread(frames, SAMPLES[0]) {
        let jpeg = saccade_camera::Frame::new(&frame.images[camera][..], 0, Default::default());
        let rgb = decoder.decode(&jpeg).context("a recorded frame is damaged")?.as_chunks::<3>().0;
        // A stride that shares no factor with a row's length visits every column.
        let sample = rgb.iter().step_by((rgb.len() / SAMPLES[1]) | 1);
        table.extend(sample.flatten().map(|&byte| f32::from(byte) / 255.0));
    }
    Ok(table)
}
