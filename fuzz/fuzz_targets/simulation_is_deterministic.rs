#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let _ = wavediff_engine::fuzzing::simulation_is_deterministic(
        &mut arbitrary::Unstructured::new(data),
    );
});
