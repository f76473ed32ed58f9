#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let _ = wavediff_selftest::properties::encoding_round_trips(&mut arbitrary::Unstructured::new(
        data,
    ));
});
