//! What the differential targets share. They read `WAVEDIFF_TARGET`, `WAVEDIFF_LLVM` and `WAVEDIFF_DB`,
//! which stand for the options of `run`.

use std::env::var;
use std::fmt::Display;
use std::path::Path;

use wavediff_llvm::Build;

/// Opens a queue, and has `flush` called when libFuzzer ends a run, which it does through `exit`.
pub fn start<Queue, E: Display>(
    open: impl Fn(&Build, &str, &Path) -> Result<Queue, E>,
    flush: extern "C" fn(),
) -> Queue {
    let build =
        or_exit(var("WAVEDIFF_LLVM").map_or_else(|_| Build::newest(), |name| Build::find(&name)));
    let chip = var("WAVEDIFF_TARGET").unwrap_or("gfx1030".into());
    let database = var("WAVEDIFF_DB").unwrap_or("reports/findings.db".into());
    let queue = or_exit(open(&build, &chip, database.as_ref()));
    // SAFETY: the handler is a plain function.
    unsafe { libc::atexit(flush) };
    queue
}

/// A broken tool is no crash of ours, so this must neither panic nor reach libFuzzer's exit hook.
pub fn or_exit<T>(result: Result<T, impl Display>) -> T {
    result.unwrap_or_else(|error| {
        eprintln!("wavediff: {error}");
        // SAFETY: nothing is left to write.
        unsafe { libc::_exit(2) }
    })
}
