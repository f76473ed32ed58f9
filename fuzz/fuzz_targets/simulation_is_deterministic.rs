#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let _ = wavediff_selftest::properties::simulation_is_deterministic(
        &mut arbitrary::Unstructured::new(data),
    );
});
