//! The two output streams. Either may be closed early, as by `head`, and the command then goes on
//! to the status that it would have had.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static IS_CLOSED: AtomicBool = AtomicBool::new(false);

/// Whether the reader of standard output has gone.
pub fn is_closed() -> bool {
    IS_CLOSED.load(Relaxed)
}

pub struct Stdout(pub io::StdoutLock<'static>);

fn unless_closed<T>(result: io::Result<T>, otherwise: T) -> io::Result<T> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
            IS_CLOSED.store(true, Relaxed);
            Ok(otherwise)
        }
        result => result,
    }
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        unless_closed(self.0.write(bytes), bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        unless_closed(self.0.flush(), ())
    }
}

/// A line on standard error. `eprintln!` would panic if that is closed.
macro_rules! note {
    ($($words:tt)+) => {{
        use std::io::Write;
        let _ = writeln!(std::io::stderr(), "wavediff: {}", format_args!($($words)+));
    }};
}
