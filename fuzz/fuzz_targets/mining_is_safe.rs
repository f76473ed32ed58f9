#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| wavediff_engine::fuzzing::mining_is_safe(data));
