//! Reads `WAVEDIFF_TARGET`, `WAVEDIFF_LLVM` and `WAVEDIFF_DB`, which stand for the options of `run`.

#![no_main]

use std::env::var;
use std::sync::{LazyLock, Mutex};
use std::time::Instant;

use wavediff_engine::fuzz_queue::Queue;
use wavediff_llvm::Build;

/// libFuzzer clears this section before each input, and treats it as further coverage.
#[cfg_attr(target_os = "linux", unsafe(link_section = "__libfuzzer_extra_counters"))]
static mut ISA_COVERAGE: [u64; 1 << 13] = [0; 1 << 13];

static QUEUE: LazyLock<Mutex<(Queue, Instant)>> = LazyLock::new(|| {
    let build =
        or_exit(var("WAVEDIFF_LLVM").map_or_else(|_| Build::newest(), |name| Build::find(&name)));
    let chip = var("WAVEDIFF_TARGET").unwrap_or("gfx1030".into());
    let database = var("WAVEDIFF_DB").unwrap_or("reports/findings.db".into());
    let queue = or_exit(Queue::new(&build, &chip, database.as_ref()));
    // SAFETY: the handler is a plain function. libFuzzer ends a run through `exit`.
    unsafe { libc::atexit(flush) };
    Mutex::new((queue, Instant::now()))
});

/// A broken tool is no crash of ours, so this must neither panic nor reach libFuzzer's exit hook.
fn or_exit<T>(result: Result<T, impl std::fmt::Display>) -> T {
    result.unwrap_or_else(|error| {
        eprintln!("wavediff: {error}");
        // SAFETY: nothing is left to write.
        unsafe { libc::_exit(2) }
    })
}

extern "C" fn flush() {
    let (queue, start) = &mut *QUEUE.lock().expect("no earlier panic");
    or_exit(queue.flush());
    let rate = queue.checked as f64 / start.elapsed().as_secs_f64();
    eprintln!("wavediff: {} instructions checked, {rate:.0} a second", queue.checked);
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    // SAFETY: the array is valid as bytes, and libFuzzer reads it only between inputs.
    let counters =
        unsafe { std::slice::from_raw_parts_mut((&raw mut ISA_COVERAGE).cast::<u8>(), 1 << 16) };
    let mut guard = QUEUE.lock().expect("no earlier panic");
    guard.0.push(data, counters);
    if guard.0.is_due() {
        drop(guard);
        flush();
    }
});
