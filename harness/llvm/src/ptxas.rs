//! NVIDIA's assembler, used only to check the syntax and types of PTX.

use std::path::PathBuf;
use std::time::Duration;

use crate::{Result, process};

const PATIENCE: Duration = Duration::from_secs(20);

/// An error at the very end stops ptxas before it compiles, which takes ten times as long.
const LAST_LINE: &str = ".func wavediff_end() { wavediff_end; }";

#[derive(Clone, Debug)]
pub struct Ptxas {
    pub path: PathBuf,
    pub chip: String,
}

impl Ptxas {
    /// The one on `PATH`, if there is one.
    pub fn find(chip: &str) -> Option<Ptxas> {
        let folders = std::env::var_os("PATH")?;
        let mut paths = std::env::split_paths(&folders).map(|folder| folder.join("ptxas"));
        Some(Ptxas { path: paths.find(|path| path.is_file())?, chip: chip.into() })
    }

    /// Each error, with its line counted from 1. An error without a place is on line 0.
    pub fn errors(&self, ptx: &str) -> Result<Vec<(usize, String)>> {
        let arguments = ["-c", &format!("-arch={}", self.chip), "-o", "/dev/null", "-"];
        let input = format!("{ptx}\n{LAST_LINE}\n");
        let stderr = process::run(&self.path, &arguments, &input, PATIENCE)?.stderr;
        let errors = stderr.lines().filter_map(|line| {
            let (head, message) = line.split_once(" : ")?;
            let place = head.trim_end().strip_suffix("error");
            let place = place.or_else(|| head.trim_end().strip_suffix("fatal"))?;
            let number = place.rsplit_once(", line ").and_then(|(_, rest)| rest.split_once(';'));
            let number = number.and_then(|(digits, _)| digits.parse().ok()).unwrap_or(0);
            let is_ours = message.contains("wavediff_end") || message.contains("aborted due to");
            (!is_ours).then(|| (number, message.to_owned()))
        });
        Ok(errors.collect())
    }
}
