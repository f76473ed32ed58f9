//! Options that several commands share.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use wavediff_engine::Options;
use wavediff_llvm::Build;

#[derive(Args)]
pub struct Database {
    /// The findings database
    #[arg(long = "db", value_name = "FILE", default_value = "reports/findings.db")]
    pub path: PathBuf,
}

#[derive(Args)]
pub struct Format {
    /// Print JSON, one object a line
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Features {
    /// Features as for llvm-mc, such as +wavefrontsize64
    #[arg(
        long,
        value_name = "FEATURES",
        default_value = "",
        allow_hyphen_values = true,
        hide_default_value = true
    )]
    pub mattr: String,
}

#[derive(Args)]
pub struct Llvm {
    /// Major versions, bin folders or paths to llvm-mc
    #[arg(long = "llvm", value_name = "L", value_delimiter = ',')]
    names: Vec<String>,
}

impl Llvm {
    /// The builds that were named, the oldest first.
    fn named(&self) -> Result<Vec<Build>> {
        let mut builds = self
            .names
            .iter()
            .map(|name| Build::find(name.trim()))
            .collect::<Result<Vec<_>, _>>()?;
        builds.sort_by_key(Build::order);
        builds.dedup();
        Ok(builds)
    }

    pub fn or_newest(&self) -> Result<Vec<Build>> {
        if self.names.is_empty() { Ok(vec![Build::newest()?]) } else { self.named() }
    }

    pub fn or_all(&self) -> Result<Vec<Build>> {
        if self.names.is_empty() { Ok(Build::all()) } else { self.named() }
    }
}

#[derive(Args)]
pub struct Steering {
    /// The passes for the mir lane [default: six that optimize machine SSA]
    #[arg(long = "pass", value_name = "NAME", value_delimiter = ',')]
    passes: Vec<String>,
}

impl Steering {
    pub fn options(&self) -> Options {
        Options { passes: self.passes.clone(), ..Options::default() }
    }
}

#[derive(Args)]
pub struct Jobs {
    /// How many to run at once [default: all cores]
    #[arg(long = "jobs", short = 'j', value_name = "N")]
    count: Option<NonZeroUsize>,
}

impl Jobs {
    pub fn get(&self) -> usize {
        self.count.or(std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
    }
}

pub fn all_cores() -> usize {
    Jobs { count: None }.get()
}
