#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let _ = wavediff_engine::fuzzing::encoding_round_trips(&mut arbitrary::Unstructured::new(data));
});
