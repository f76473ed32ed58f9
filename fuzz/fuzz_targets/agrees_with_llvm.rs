//! Reads `WAVEDIFF_TARGET`, `WAVEDIFF_LLVM` and `WAVEDIFF_DB`, which stand for the options of `run`.

#![no_main]

use std::env::var;
use std::sync::{LazyLock, Mutex};
use std::time::Instant;

use wavediff_engine::fuzzing::Queue;
use wavediff_llvm::Build;

/// libFuzzer clears this section before each input, and treats it as further coverage.
#[cfg_attr(target_os = "linux", unsafe(link_section = "__libfuzzer_extra_counters"))]
static mut ISA_COVERAGE: [u64; 1 << 13] = [0; 1 << 13];

static START: LazyLock<Instant> = LazyLock::new(Instant::now);
static QUEUE: LazyLock<Mutex<Queue>> = LazyLock::new(|| {
    let build =
        or_exit(var("WAVEDIFF_LLVM").map_or_else(|_| Build::newest(), |name| Build::find(&name)));
    let chip = var("WAVEDIFF_TARGET").unwrap_or("gfx1030".into());
    let database = var("WAVEDIFF_DB").unwrap_or("reports/findings.db".into());
    Mutex::new(or_exit(Queue::new(&build, &chip, database.as_ref())))
});

/// A broken tool is no crash of ours, so it must not panic.
fn or_exit<T>(result: Result<T, impl std::fmt::Display>) -> T {
    result.unwrap_or_else(|error| {
        eprintln!("wavediff: {error}");
        std::process::exit(2)
    })
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let (start, mut queue) = (*START, QUEUE.lock().expect("no earlier panic"));
    // SAFETY: the array is valid as bytes, and libFuzzer reads it only between inputs.
    let counters =
        unsafe { std::slice::from_raw_parts_mut((&raw mut ISA_COVERAGE).cast::<u8>(), 1 << 16) };
    queue.push(data, counters);
    if queue.is_due() {
        or_exit(queue.flush());
        let rate = queue.checked as f64 / start.elapsed().as_secs_f64();
        eprintln!("wavediff: {} instructions checked, {rate:.0} a second", queue.checked);
    }
});
