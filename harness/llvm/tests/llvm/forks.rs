//! A tool that is forked answers as one that is started anew.

use std::os::unix::fs::PermissionsExt;

use wavediff_llvm::{Build, Mc};

use crate::{RELEASES, encoded, mc, numbered};

/// The same llvm-mc behind a script, which is never forked.
fn behind_a_script(real: &Mc, folder: &tempfile::TempDir) -> Mc {
    let (text, script) = (folder.path().join("text"), folder.path().join("llvm-mc"));
    std::fs::write(&text, format!("#!/bin/sh\nexec {:?} \"$@\"\n", real.build.llvm_mc)).unwrap();
    std::fs::set_permissions(&text, PermissionsExt::from_mode(0o755)).unwrap();
    // A script that this process has written can be busy while another test forks.
    duct::cmd!("cp", &text, &script).run().unwrap();
    Mc::new(&Build::find(script.to_str().unwrap()).unwrap(), &real.chip, "").unwrap()
}

#[test]
fn answers_refusals_and_crashes_are_those_of_a_new_process() {
    let lines = ["s_nop 1", "v_add_f32 v1, v2", "s_branch somewhere", "s_endpgm"];
    let crashing = [0xf9, 0x0c, 0x0a, 0x06, 0x04, 0x06, 0x07, 0x06];
    let codes: [&[u8]; 3] = [&numbered(1).1, &crashing, &[0xff; 4]];
    for release in RELEASES {
        let folder = tempfile::tempdir().unwrap();
        let forked = mc(release, "gfx1030");
        let started = behind_a_script(&forked, &folder);
        let replies = |mc: &Mc| {
            let object = mc.object("s_nop 2\n").unwrap().stdout;
            (mc.assemble(&lines, 9).unwrap(), mc.disassemble(&codes, 9).unwrap(), object)
        };
        assert_eq!(replies(&forked), replies(&started));
    }
}

#[test]
fn a_server_stays_between_calls_and_one_that_is_killed_costs_no_answer() {
    let folder = tempfile::tempdir().unwrap();
    let link = folder.path().join("llvm-mc");
    std::os::unix::fs::symlink(Build::find("22").unwrap().llvm_mc, &link).unwrap();
    let mc = Mc::new(&Build::find(link.to_str().unwrap()).unwrap(), "gfx1030", "").unwrap();
    let is_server = |process: &std::fs::DirEntry| {
        let line = std::fs::read(process.path().join("cmdline")).unwrap_or_default();
        line.starts_with(link.as_os_str().as_encoded_bytes())
    };
    let servers = Vec::from_iter(std::fs::read_dir("/proc").unwrap().flatten().filter(is_server));
    assert_eq!(servers.len(), 1);
    duct::cmd!("sh", "-c", "kill -s KILL $0", servers[0].file_name()).run().unwrap();
    for number in 0..3 {
        let (line, bytes) = numbered(number);
        assert_eq!(mc.assemble(&[&line], 1).unwrap(), [encoded(&bytes)]);
    }
}

#[test]
fn no_call_sees_the_options_of_an_earlier_one() {
    let (old, new) = (mc("22", "gfx900"), mc("22", "gfx1100"));
    for _ in 0..2 {
        assert_eq!(old.assemble(&["s_endpgm"], 1).unwrap(), [encoded(&[0, 0, 0x81, 0xbf])]);
        assert_eq!(new.assemble(&["s_endpgm"], 1).unwrap(), [encoded(&[0, 0, 0xb0, 0xbf])]);
    }
}
