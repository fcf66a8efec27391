//! Searches an ONNX file, before ONNX Runtime sees it, for what would have it read another file or never finish.

/// The ONNX messages that can lead to a tensor.
#[derive(Clone, Copy, PartialEq)]
enum Message {
    Model,
    Training,
    Function,
    Graph,
    Node,
    Attribute,
    SparseTensor,
    Tensor,
}

/// `TensorProto.external_data`, without which there is nothing to read.
const EXTERNAL_DATA: usize = 13;
/// `NodeProto.op_type`.
const OPERATOR: usize = 4;
/// Each `If` or `Scan` inside another adds three.
const MAX_DEPTH: usize = 64;

impl Message {
    /// What a field holds, by its number in `onnx.proto`.
    fn child(self, field: usize) -> Option<Self> {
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

/// Returns the cause if the model has either, or cannot be seen to have neither.
pub(crate) fn screen(model: &[u8]) -> Result<(), &'static str> {
    search(model, Message::Model, 0)
}

fn search(mut bytes: &[u8], message: Message, depth: usize) -> Result<(), &'static str> {
    if depth > MAX_DEPTH {
        return Err("its graphs are nested more than 20 deep");
    }
    while !bytes.is_empty() {
        let (field, contents) = next_field(&mut bytes).ok_or("its graph is damaged")?;
        if (message, field) == (Message::Tensor, EXTERNAL_DATA) {
            return Err("it keeps weights in another file, which saccade never reads");
        }
        if (message, field) == (Message::Node, OPERATOR) && contents == b"Loop" {
            return Err("its graph has a `Loop`, which need never end");
        }
        message.child(field).map_or(Ok(()), |child| search(contents, child, depth + 1))?;
    }
    Ok(())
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

#[cfg(test)]
mod tests {
    use super::*;

    fn nested(fields: &[usize]) -> Vec<u8> {
        nested_around(fields, b"")
    }

    /// A field inside a field, and so on, with `contents` in the last.
    fn nested_around(fields: &[usize], contents: &[u8]) -> Vec<u8> {
        fields.iter().rfold(contents.to_vec(), |inner, field| {
            let mut outer = Vec::new();
            for varint in [field << 3 | 2, inner.len()] {
                prost::encode_length_delimiter(varint, &mut outer).unwrap();
            }
            [outer, inner].concat()
        })
    }

    #[test]
    fn external_data_is_found_wherever_a_tensor_can_be() {
        for path in
            [&[7, 5][..], &[7, 15, 2], &[7, 1, 5, 5], &[7, 1, 5, 6, 5], &[25, 7, 5, 22, 1], &[25, 11, 10], &[20, 1, 5]]
        {
            assert!(screen(&nested(&[path, &[13]].concat())).unwrap_err().contains("another file"), "{path:?}");
            assert_eq!(screen(&nested(&[path, &[9]].concat())), Ok(()), "{path:?}");
        }
    }

    #[test]
    fn a_loop_is_found_wherever_a_node_can_be() {
        for node in [&[7, 1][..], &[7, 1, 5, 6, 1], &[25, 7]] {
            let with = |field: usize| screen(&nested_around(&[node, &[field]].concat(), b"Loop"));
            assert!(with(OPERATOR).unwrap_err().contains("`Loop`"), "{node:?}");
            assert_eq!(with(3), Ok(()), "a node may have that name");
        }
    }

    #[test]
    fn what_cannot_be_searched_is_refused() {
        assert!(screen(&nested(&[&[7][..], &[1, 5, 6].repeat(30)].concat())).unwrap_err().contains("nested"));
        assert!(screen(&nested(&[7, 5, 9])[..5]).is_err());
        assert!(screen(&nested(&[7, 5, 13 + (1 << 29)])).is_err());
    }
}
