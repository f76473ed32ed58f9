//! Starts a tool by forking a copy of it that is loaded already, as AFL's fork server does.
//!
//! Linking libLLVM takes most of the time of a short call, and reducing makes thousands of those.
//! Each call is still a process of its own, which runs the whole of the tool's `main`.
//! `preload/fork_server.rs` is the other end, and describes the protocol.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::{LazyLock, Mutex, MutexGuard};
use std::time::Duration;

use rustix::fs::{MemfdFlags, memfd_create};

use crate::build::Stamps;
use crate::process::{PATIENCE, command};
use crate::reaper;

/// A tool that was built anew is another tool.
#[derive(Clone, PartialEq)]
pub struct Tool {
    pub path: PathBuf,
    pub stamps: Stamps,
}

struct Pool {
    idle: Vec<Server>,
    /// Such as scripts and static executables.
    unfit: Vec<Tool>,
}

fn pool() -> MutexGuard<'static, Pool> {
    static POOL: Mutex<Pool> = Mutex::new(Pool { idle: Vec::new(), unfit: Vec::new() });
    POOL.lock().expect("nothing panics with the pool")
}

/// Ends the idle servers. Only then does the CPU time of their calls count as that of our children.
pub fn stop_fork_servers() {
    pool().idle.clear();
}

/// A path by which another process opens our file.
fn path_of(file: &File) -> String {
    format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd())
}

static LIBRARY: LazyLock<io::Result<File>> = LazyLock::new(|| {
    let mut file = File::from(memfd_create("wavediff-fork-server", MemfdFlags::CLOEXEC)?);
    file.write_all(include_bytes!(concat!(env!("OUT_DIR"), "/libfork_server.so")))?;
    Ok(file)
});

/// It runs one call at a time.
pub struct Server {
    tool: Tool,
    process: duct::Handle,
    socket: UnixStream,
}

impl Server {
    /// Starts the call, and gives its process id. Nothing if the tool must be started as usual.
    pub fn call(tool: &Tool, args: &[&OsStr], streams: &[File; 3]) -> Option<(Server, u32)> {
        let mut server = Server::idle_or_new(tool)?;
        let paths = streams.each_ref().map(path_of);
        let words = paths.iter().map(OsStr::new).chain([tool.path.as_os_str()]);
        let words = Vec::from_iter(words.chain(args.iter().copied()).map(OsStr::as_bytes));
        if words.iter().any(|word| word.contains(&0)) {
            return None;
        }
        let request = [words.join(&0), vec![0]].concat();
        let length = (request.len() as u32).to_ne_bytes();
        server.socket.write_all(&[&length, &request[..]].concat()).ok()?;
        let pid = server.receive(None).ok()?;
        Some((server, pid.cast_unsigned()))
    }

    fn idle_or_new(tool: &Tool) -> Option<Server> {
        let mut known = pool();
        if let Some(at) = known.idle.iter().rposition(|server| server.tool == *tool) {
            return Some(known.idle.remove(at));
        } else if known.unfit.contains(tool) {
            return None;
        }
        drop(known);
        let server = Server::start(tool);
        pool().unfit.extend(server.is_none().then(|| tool.clone()));
        server
    }

    fn start(tool: &Tool) -> Option<Server> {
        // In a script, the library would stop the shell. A user's own preload must reach the tool.
        if !is_elf(&tool.path) || std::env::var_os("LD_PRELOAD").is_some() {
            return None;
        }
        let (socket, theirs) = UnixStream::pair().ok()?;
        // If the library is not loaded, the tool prints its version and closes the socket.
        let started = command(&tool.path, &["--version".as_ref()])
            .env("LD_PRELOAD", path_of(LIBRARY.as_ref().ok()?))
            .stdin_file(theirs)
            .stdout_null()
            .stderr_null();
        let process = reaper::adopted(started).ok()?.start().ok()?;
        let mut server = Server { tool: tool.clone(), process, socket };
        if server.receive(Some(PATIENCE)).is_err() {
            _ = server.process.kill();
            return None;
        }
        Some(server)
    }

    fn receive(&mut self, timeout: Option<Duration>) -> io::Result<i32> {
        let mut number = [0; 4];
        self.socket.set_read_timeout(timeout)?;
        self.socket.read_exact(&mut number).map(|()| i32::from_ne_bytes(number))
    }

    /// How the call ended, if it has. A server that is gone was killed, and its call with it.
    pub fn wait(&mut self, timeout: Duration) -> Option<ExitStatus> {
        match self.receive(Some(timeout)) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => None,
            status => {
                Some(ExitStatus::from_raw(status.unwrap_or(rustix::process::Signal::KILL.as_raw())))
            }
        }
    }

    /// To be called once its call has ended.
    pub fn release(self) {
        pool().idle.push(self);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.socket.shutdown(Shutdown::Both);
        _ = self.process.wait_timeout(Duration::from_secs(1));
    }
}

fn is_elf(path: &Path) -> bool {
    let mut magic = [0; 4];
    File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && &magic == b"\x7fELF"
}
