//! The `codegen` lane.

#![no_main]

use std::sync::{LazyLock, Mutex};

use wavediff_engine::fuzz_queue::ProgramQueue;
use wavediff_fuzz::{or_exit, start};

static QUEUE: LazyLock<Mutex<ProgramQueue>> =
    LazyLock::new(|| Mutex::new(start(ProgramQueue::new, flush)));

extern "C" fn flush() {
    let mut queue = QUEUE.lock().expect("no earlier panic");
    or_exit(queue.flush());
    eprintln!("wavediff: {} programs checked", queue.checked);
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut queue = QUEUE.lock().expect("no earlier panic");
    queue.push(data);
    if queue.is_due() {
        drop(queue);
        flush();
    }
});
