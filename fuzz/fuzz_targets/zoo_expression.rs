//! The Python literals in RL Zoo's files.

#![no_main]

#[path = "../../trainer/learn/src/config/python.rs"]
mod python;

use libfuzzer_sys::fuzz_target;

fuzz_target!(|text: &str| {
    let (alone, in_a_list) = (python::parse(text), python::parse(&format!("[{text},]")));
    if let (Ok(value), Ok(list)) = (alone, in_a_list) {
        assert_eq!(list, toml::Value::Array(vec![value]));
    }
});
