//! Parquet files, from rows of JSON-like columns.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{
    ArrayRef, BinaryArray, FixedSizeListArray, Int64Array, ListArray, RecordBatch, StringArray, StructArray,
};
use parquet::arrow::ArrowWriter;

pub(super) type Columns = Vec<(String, ArrayRef)>;

pub(super) fn integers(values: impl IntoIterator<Item = usize>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(values.into_iter().map(|value| value as i64)))
}

/// Rows that are all `width` long.
pub(super) fn vectors<'a>(rows: impl Iterator<Item = &'a Vec<f32>>, width: usize) -> ArrayRef {
    let rows = rows.map(|row| Some(row.iter().copied().map(Some)));
    Arc::new(FixedSizeListArray::from_iter_primitive::<Float32Type, _, _>(rows, width as i32))
}

pub(super) fn lists<'a>(rows: impl Iterator<Item = &'a [f64]>) -> ArrayRef {
    Arc::new(ListArray::from_iter_primitive::<Float64Type, _, _>(rows.map(|row| Some(row.iter().copied().map(Some)))))
}

/// Puts each `width` consecutive rows in a list.
pub(super) fn grouped(rows: ArrayRef, width: usize) -> ArrayRef {
    let field = Arc::new(arrow_schema::Field::new_list_field(rows.data_type().clone(), true));
    Arc::new(ListArray::from(FixedSizeListArray::new(field, width as i32, rows, None)))
}

/// Encoded images, as Hugging Face's `datasets` embeds them.
pub(super) fn images<'a>(files: impl ExactSizeIterator<Item = &'a Vec<u8>>) -> Result<ArrayRef> {
    let paths: ArrayRef = Arc::new(StringArray::new_null(files.len()));
    Ok(Arc::new(StructArray::try_from(vec![
        ("bytes", Arc::new(BinaryArray::from_iter_values(files)) as ArrayRef),
        ("path", paths),
    ])?))
}

pub(super) fn batch(columns: Columns, metadata: HashMap<String, String>) -> Result<RecordBatch> {
    let batch =
        RecordBatch::try_from_iter_with_nullable(columns.into_iter().map(|(name, values)| (name, values, true)))?;
    let schema = Arc::new(batch.schema().as_ref().clone().with_metadata(metadata));
    Ok(batch.with_schema(schema)?)
}

/// A file for batches like this one.
pub(super) fn create(path: &Path, like: &RecordBatch) -> Result<ArrowWriter<File>> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    Ok(ArrowWriter::try_new(File::create(path)?, like.schema(), None)?)
}

pub(super) fn write(path: &Path, batch: &RecordBatch) -> Result<()> {
    let mut file = create(path, batch)?;
    file.write(batch)?;
    Ok(file.close().map(drop)?)
}
