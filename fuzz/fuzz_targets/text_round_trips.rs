#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let _ =
        wavediff_selftest::properties::text_round_trips(&mut arbitrary::Unstructured::new(data));
});
