#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    wavediff_ir::parses_and_runs(text);
});
