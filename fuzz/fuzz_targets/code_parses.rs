#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| wavediff_engine::fuzzing::code_parses(data));
