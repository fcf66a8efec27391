//! Walks an encoded ONNX model field by field, so that what is not understood is kept as it is.

/// Each `If` or `Scan` inside another adds three.
pub(crate) const MAX_DEPTH: usize = 64;
pub(crate) const TOO_DEEP: &str = "its graphs are nested more than 20 deep";
pub(crate) const DAMAGED: &str = "its graph is damaged";
/// `TensorProto.external_data`, without which there is nothing to read.
pub(crate) const EXTERNAL_DATA: usize = 13;

/// The ONNX messages that can lead to a tensor.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Message {
    Model,
    Training,
    Function,
    Graph,
    Node,
    Attribute,
    SparseTensor,
    Tensor,
}

impl Message {
    /// What a field holds, by its number in `onnx.proto`.
    pub(crate) fn child(self, field: usize) -> Option<Self> {
        Some(match (self, field) {
            (Self::Model, 7) | (Self::Training, 1 | 2) | (Self::Attribute, 6 | 11) => Self::Graph,
            (Self::Model, 20) => Self::Training,
            (Self::Model, 25) => Self::Function,
            (Self::Graph, 1) | (Self::Function, 7) => Self::Node,
            (Self::Node, 5) | (Self::Function, 11) => Self::Attribute,
            (Self::Graph, 15) | (Self::Attribute, 22 | 23) => Self::SparseTensor,
            (Self::Graph, 5) | (Self::Attribute, 5 | 10) | (Self::SparseTensor, 1 | 2) => Self::Tensor,
            _ => return None,
        })
    }
}

pub(crate) struct Field<'a> {
    pub(crate) number: usize,
    /// A varint has none.
    pub(crate) contents: &'a [u8],
    /// With its key and length.
    pub(crate) encoded: &'a [u8],
}

/// A message's fields, in order.
pub(crate) fn fields(mut bytes: &[u8]) -> impl Iterator<Item = Result<Field<'_>, &'static str>> {
    std::iter::from_fn(move || {
        let rest = Some(bytes).filter(|rest| !rest.is_empty())?;
        let Some((number, contents)) = next_field(&mut bytes) else {
            bytes = &[];
            return Some(Err(DAMAGED));
        };
        Some(Ok(Field { number, contents, encoded: &rest[..rest.len() - bytes.len()] }))
    })
}

/// Appends a field that holds bytes or a message.
pub(crate) fn push_field(message: &mut Vec<u8>, number: usize, contents: &[u8]) {
    for varint in [number << 3 | 2, contents.len()] {
        prost::encode_length_delimiter(varint, message).expect("a vector has room");
    }
    message.extend(contents);
}

/// A protobuf field's number and its bytes, of which a varint has none.
fn next_field<'a>(bytes: &mut &'a [u8]) -> Option<(usize, &'a [u8])> {
    let mut varint = || prost::decode_length_delimiter(&mut *bytes).ok();
    // ONNX Runtime's parser would cut a longer key down to another field's.
    let key = varint().filter(|&key| u32::try_from(key).is_ok())?;
    let len = match key & 7 {
        0 => varint().map(|_| 0)?,
        1 => 8,
        2 => varint()?,
        5 => 4,
        _ => return None,
    };
    Some((key >> 3, bytes.split_off(..len)?))
}
