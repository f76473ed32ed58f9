#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| wavediff_selftest::properties::mining_is_safe(data));
