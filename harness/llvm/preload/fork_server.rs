//! A library that is preloaded into a tool of LLVM, and stops it just before `main`. For each
//! request it forks, and the copy goes on into `main` with the arguments of the request.
//!
//! Standard input is a socket to wavediff. All numbers on it have 32 bits, in native order.
//!
//! | From | What |
//! |---|---|
//! | Here, once | 0 |
//! | wavediff | A length, and so many bytes: the paths of the three standard streams, then the arguments from `argv[0]` on, each ended by NUL |
//! | Here | The process id of the copy, and later its wait status |

use std::env;
use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::fs::File;
use std::io::{self, Read, Write};
use std::mem::{self, ManuallyDrop};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::ptr;

type Pointer = *mut c_void;
type Start = unsafe extern "C" fn(
    Pointer,
    c_int,
    *const *const c_char,
    Pointer,
    Pointer,
    Pointer,
    Pointer,
) -> c_int;

const RTLD_NEXT: Pointer = -1_isize as Pointer;
const SIGKILL: c_int = 9;

unsafe extern "C" {
    fn dlsym(handle: Pointer, name: *const c_char) -> Pointer;
    safe fn fork() -> c_int;
    safe fn dup2(from: c_int, to: c_int) -> c_int;
    safe fn waitpid(pid: c_int, status: &mut c_int, options: c_int) -> c_int;
    safe fn raise(signal: c_int) -> c_int;
    safe fn _exit(status: c_int) -> !;
}

/// Takes the place of the C library's function, which the Linux Standard Base specifies.
///
/// # Safety
///
/// Only a program's `_start` may call it, before the program has a second thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn __libc_start_main(
    main: Pointer,
    _count: c_int,
    _arguments: *const *const c_char,
    init: Pointer,
    fini: Pointer,
    loader_fini: Pointer,
    stack_end: Pointer,
) -> c_int {
    // SAFETY: there is one thread, and the C library's function has this one's signature.
    unsafe {
        env::remove_var("LD_PRELOAD");
        let start: Start = mem::transmute(dlsym(RTLD_NEXT, c"__libc_start_main".as_ptr()));
        let Ok(arguments) = serve() else { _exit(0) };
        let count = arguments.len() as c_int - 1;
        start(main, count, arguments.as_ptr(), init, fini, loader_fini, stack_end)
    }
}

/// Returns in each copy, with its `argv`. In the server it ends when the socket is closed.
fn serve() -> io::Result<&'static [*const c_char]> {
    // SAFETY: it is open, and is never closed through this handle.
    let mut socket = ManuallyDrop::new(unsafe { File::from_raw_fd(0) });
    // Allocated once, so that every copy starts with the same heap.
    let mut request = Vec::with_capacity(1 << 20);
    socket.write_all(&[0; 4])?;
    loop {
        let mut length = [0; 4];
        socket.read_exact(&mut length)?;
        request.resize(u32::from_ne_bytes(length) as usize, 0);
        socket.read_exact(&mut request)?;
        let (pid, mut status) = (fork(), 0);
        match pid {
            ..0 => return Err(io::Error::last_os_error()),
            0 => return Ok(take_over(request.leak()).unwrap_or_else(|_| give_up())),
            _ => socket.write_all(&pid.to_ne_bytes())?,
        }
        if waitpid(pid, &mut status, 0) != pid {
            return Err(io::Error::last_os_error());
        }
        socket.write_all(&status.to_ne_bytes())?;
    }
}

/// Any other ending would pass for the tool's own. This one counts as work that was lost.
fn give_up() -> ! {
    raise(SIGKILL);
    _exit(1)
}

/// Opens the standard streams, and gives the arguments with a null pointer after them.
fn take_over(request: &'static [u8]) -> io::Result<&'static [*const c_char]> {
    let mut words = request.split_inclusive(|&byte| byte == 0).flat_map(CStr::from_bytes_with_nul);
    for (number, path) in (0..3).zip(&mut words) {
        let path = OsStr::from_bytes(path.to_bytes());
        let stream = File::options().read(number == 0).write(number > 0).open(path)?;
        if dup2(stream.as_raw_fd(), number) < 0 {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(Vec::from_iter(words.map(CStr::as_ptr).chain([ptr::null()])).leak())
}
