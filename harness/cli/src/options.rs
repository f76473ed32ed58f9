//! Options that several commands share.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::SystemTime;

use anyhow::{Result, anyhow};
use clap::Args;
use strum::VariantArray;
use wavediff_core::{LaneSpec, Options};
use wavediff_engine::{Store, lanes};
use wavediff_llvm::Build;

pub const DEFAULT_DATABASE: &str = "reports/findings.db";

#[derive(Args)]
pub struct Database {
    /// The findings database
    #[arg(long = "db", value_name = "FILE", default_value = DEFAULT_DATABASE)]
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
        if self.names.iter().any(|name| name.trim().parse::<u32>().is_err()) {
            for (build, llc) in
                builds.iter().filter_map(|build| Some((build, build.of_llc().ok()?)))
            {
                if llc.version != build.version {
                    note!(
                        "{} is LLVM {}, but the llc beside it is LLVM {}",
                        build.llvm_mc.display(),
                        build.version,
                        llc.version
                    );
                }
            }
        }
        Ok(builds)
    }

    pub fn or_newest(&self) -> Result<Vec<Build>> {
        if self.names.is_empty() { Ok(vec![Build::newest()?]) } else { self.named() }
    }

    pub fn or_all(&self) -> Result<Vec<Build>> {
        if self.names.is_empty() { Ok(Build::all()?) } else { self.named() }
    }
}

#[derive(Args)]
pub struct Steering {
    /// The passes for the mir lane [default: six that optimize machine SSA, two that add waits]
    #[arg(long = "pass", value_name = "NAME", value_delimiter = ',')]
    passes: Vec<String>,
    /// Test this encoder or decoder in the asm and bytes lanes, in place of llvm-mc
    #[arg(long, value_name = "COMMAND")]
    subject: Option<String>,
}

impl Steering {
    pub fn options(&self) -> Options {
        Options { passes: self.passes.clone(), subject: self.subject.clone(), ..Options::default() }
    }
}

#[derive(Args)]
pub struct Jobs {
    /// How many to run at once [default: all cores]
    #[arg(long = "jobs", short = 'j', value_name = "N")]
    count: Option<NonZeroUsize>,
}

impl Jobs {
    /// Starts that many threads.
    pub fn start(&self) -> Result<()> {
        Ok(rayon::ThreadPoolBuilder::new().num_threads(self.get()).build_global()?)
    }

    pub fn get(&self) -> usize {
        self.count.or(std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
    }
}

/// One word of a set, in any case.
pub fn keyword<T: FromStr + VariantArray + ToString>(word: &str) -> Result<T> {
    let all = || T::VARIANTS.iter().map(T::to_string).collect::<Vec<_>>().join(", ");
    word.trim().parse().map_err(|_| anyhow!("the choices are {}", all()))
}

pub fn lane(name: &str) -> Result<&'static LaneSpec> {
    let all = || lanes::LANES.iter().map(|lane| lane.name).collect::<Vec<_>>().join(", ");
    lanes::named(name.trim()).ok_or_else(|| anyhow!("the choices are {}", all()))
}

#[derive(Clone)]
pub enum Since {
    LastRun,
    Time(SystemTime),
}

impl FromStr for Since {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Since> {
        if text.eq_ignore_ascii_case("last-run") {
            return Ok(Since::LastRun);
        }
        let times = ["", ":00", " 00:00:00"]
            .map(|rest| humantime::parse_rfc3339_weak(&format!("{text}{rest}")));
        let ago = || SystemTime::now().checked_sub(humantime::parse_duration(text).ok()?);
        let time = times.into_iter().flatten().next().or_else(ago);
        time.map(|time| Since::Time(time.max(SystemTime::UNIX_EPOCH)))
            .ok_or_else(|| anyhow!("write last-run, 2027-01-31, '2027-01-31 22:00' or 12h"))
    }
}

impl Since {
    /// As the store writes times.
    pub fn time(&self, store: &Store) -> Result<String> {
        Ok(match self {
            Since::LastRun => store.start_of_last_run()?,
            Since::Time(time) => humantime::format_rfc3339_millis(*time)
                .to_string()
                .replace('T', " ")
                .replace('Z', ""),
        })
    }
}
