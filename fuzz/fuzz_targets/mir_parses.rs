#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| wavediff_llc::mir::parses_and_prints(text));
