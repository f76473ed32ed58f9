#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| wavediff_selftest::properties::code_parses(data));
