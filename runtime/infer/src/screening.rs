//! Searches an ONNX file, before ONNX Runtime sees it, for what would have it read another file or never finish.

use crate::protobuf::{self, EXTERNAL_DATA, Field, MAX_DEPTH, Message, TOO_DEEP};

/// `NodeProto.op_type`.
const OPERATOR: usize = 4;

/// Returns the cause if the model has either, or cannot be seen to have neither.
pub(crate) fn screen(model: &[u8]) -> Result<(), &'static str> {
    search(model, Message::Model, 0)
}

fn search(bytes: &[u8], message: Message, depth: usize) -> Result<(), &'static str> {
    if depth > MAX_DEPTH {
        return Err(TOO_DEEP);
    }
    for field in protobuf::fields(bytes) {
        let Field { number, contents, .. } = field?;
        if (message, number) == (Message::Tensor, EXTERNAL_DATA) {
            return Err("it keeps weights in another file, which only `saccade wrap` reads");
        }
        if (message, number) == (Message::Node, OPERATOR) && contents == b"Loop" {
            return Err("its graph has a `Loop`, which need never end");
        }
        message.child(number).map_or(Ok(()), |child| search(contents, child, depth + 1))?;
    }
    Ok(())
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
            protobuf::push_field(&mut outer, *field, &inner);
            outer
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
