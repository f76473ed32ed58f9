#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| wavediff_engine::lanes::mir::parses_and_prints(text));
