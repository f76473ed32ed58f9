//! Ends every tool, and all that it has started, when wavediff ends in any way.
//!
//! No handler sees SIGKILL. So the tools share a process group with a shell that waits on a pipe
//! from us, and kills the group when the kernel closes our end.

use std::io::{self, PipeWriter};
use std::os::unix::process::CommandExt;
use std::sync::Mutex;

/// The shell is never waited for, so its group lasts even if it is killed.
static REAPER: Mutex<Option<(duct::Handle, PipeWriter)>> = Mutex::new(None);

/// The same command, in the group that ends with us.
pub fn adopted(command: duct::Expression) -> io::Result<duct::Expression> {
    let mut reaper = REAPER.lock().expect("starting a shell does not panic");
    let (shell, _) = match &mut *reaper {
        Some(started) => started,
        None => {
            let (reader, writer) = io::pipe()?;
            let shell = duct::cmd!("/bin/sh", "-c", "read -r _; kill -s KILL 0").dir("/");
            let shell = shell.stdin_file(reader).stdout_null().stderr_null().unchecked();
            reaper.insert((in_group(shell, 0).start()?, writer))
        }
    };
    Ok(in_group(command, shell.pids()[0].cast_signed()))
}

/// Group 0 is a new one.
fn in_group(command: duct::Expression, group: i32) -> duct::Expression {
    command.before_spawn(move |command| {
        command.process_group(group);
        Ok(())
    })
}
