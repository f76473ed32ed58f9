//! The `asm` and `bytes` lanes.

#![no_main]

use std::sync::{LazyLock, Mutex};
use std::time::Instant;

use wavediff_engine::fuzz_queue::Queue;
use wavediff_fuzz::{or_exit, start};

/// libFuzzer clears this section before each input, and treats it as further coverage.
#[cfg_attr(target_os = "linux", unsafe(link_section = "__libfuzzer_extra_counters"))]
static mut ISA_COVERAGE: [u64; 1 << 13] = [0; 1 << 13];

static QUEUE: LazyLock<Mutex<(Queue, Instant)>> =
    LazyLock::new(|| Mutex::new((start(Queue::new, flush), Instant::now())));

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
