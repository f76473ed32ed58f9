//! One installed build of LLVM.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crate::fork_server::Tool;
use crate::process::{self, Finished, PATIENCE};
use crate::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Build {
    pub llvm_mc: PathBuf,
    /// Such as `22.1.8`.
    pub version: String,
    pub has_assertions: bool,
    /// Where its llc is, if it has one.
    folder: PathBuf,
    /// What llc says of itself.
    llc_identity: Arc<OnceLock<Identity>>,
    /// Its tools and libraries, as they were when it was found.
    files: Stamps,
}

/// A tool's version, and whether it has assertions.
type Identity = (String, bool);

impl Build {
    /// The build that a major version, a `bin` folder or a path to llvm-mc names.
    pub fn find(name: &str) -> Result<Build> {
        if let Ok(major) = name.parse::<u32>() {
            let may_be = |path: &PathBuf| major_in_path(path).is_none_or(|hint| hint == major);
            let mut builds =
                candidates().into_iter().filter(may_be).filter_map(|p| Build::if_it_works(&p));
            return builds
                .find(|build| build.as_ref().map_or(true, |build| build.major() == major))
                .unwrap_or(Err(Error::NotFound(name.into())));
        }
        let places =
            [name.into(), Path::new(name).join("llvm-mc"), Path::new(name).join("bin/llvm-mc")];
        let path = places.into_iter().find(|path: &PathBuf| path.is_file());
        Build::at(&path.ok_or(Error::NotFound(name.into()))?)
    }

    /// Every build that can be found, the oldest first. It is searched for once.
    pub fn all() -> Result<Vec<Build>> {
        static FOUND: OnceLock<Vec<Build>> = OnceLock::new();
        if let Some(builds) = FOUND.get() {
            return Ok(builds.clone());
        }
        let mut builds = candidates()
            .iter()
            .filter_map(|path| Build::if_it_works(path))
            .collect::<Result<Vec<_>>>()?;
        builds.sort_by_key(Build::order);
        Ok(FOUND.get_or_init(|| builds).clone())
    }

    /// Starts as few tools as it can, since a path such as `llvm-19/bin` tells its version.
    pub fn newest() -> Result<Build> {
        let (mut named, unnamed): (Vec<_>, Vec<_>) =
            candidates().into_iter().partition(|path| major_in_path(path).is_some());
        named.sort_by_key(|path| major_in_path(path));
        let newest_named = named.iter().rev().find_map(|path| Build::if_it_works(path));
        let unnamed = unnamed.iter().filter_map(|path| Build::if_it_works(path));
        let builds = unnamed.chain(newest_named).collect::<Result<Vec<_>>>()?;
        builds.into_iter().max_by_key(Build::order).ok_or(Error::NoneFound)
    }

    /// Fails only where the fault is not the candidate's.
    fn if_it_works(path: &Path) -> Option<Result<Build>> {
        Some(Build::at(path))
            .filter(|found| !matches!(found, Err(Error::Io(..) | Error::Broken(..))))
    }

    fn at(path: &Path) -> Result<Build> {
        let llvm_mc = std::path::absolute(path).map_err(|e| Error::Io(path.into(), e))?;
        let output = process::run(&llvm_mc, &["--version"], "", PATIENCE)?.stdout;
        let (version, has_assertions) = identity(&llvm_mc, &output)?;
        if !output.contains("amdg") {
            return Err(Error::Broken(llvm_mc, "it was built without the AMDGPU target".into()));
        }
        // A link such as /usr/bin/llvm-mc-19 stands among the tools of other releases.
        let folder = match llvm_mc.parent() {
            Some(folder) if llvm_mc.ends_with("llvm-mc") => folder.into(),
            _ => real_folder(&llvm_mc),
        };
        let (llc_identity, files) = Default::default();
        let mut build = Build { llvm_mc, version, has_assertions, folder, llc_identity, files };
        let tools = [build.llvm_mc.clone()].into_iter().chain(build.tool("llc").ok());
        build.files =
            tools.chain(build.libraries()).map(|path| (path.clone(), stamp(&path))).collect();
        Ok(build)
    }

    /// The same build under llc's version, which differs where a folder mixes tools.
    pub fn of_llc(&self) -> Result<Build> {
        let why = format!("has no llc in {}", self.folder.display());
        let llc = self
            .tool("llc")
            .map_err(|_| Error::CannotRun { version: self.version.clone(), why })?;
        let (version, has_assertions) = match self.llc_identity.get() {
            Some(known) => known.clone(),
            None => {
                let said =
                    identity(&llc, &process::run(&llc, &["--version"], "", PATIENCE)?.stdout)?;
                self.llc_identity.get_or_init(|| said).clone()
            }
        };
        Ok(Build { version, has_assertions, ..self.clone() })
    }

    pub fn order(&self) -> Vec<u32> {
        release_order(&self.version)
    }

    pub fn major(&self) -> u32 {
        self.order().first().copied().unwrap_or(0)
    }

    /// A tool only warns of a chip or feature that it does not know, and goes on without it.
    pub(crate) fn check_knows(&self, chip: &str, features: &str, stderr: &str) -> Result<()> {
        let what = if stderr.contains("not a recognized processor") {
            format!("the chip '{chip}'")
        } else if stderr.contains("not a recognized feature") {
            format!("every feature of '{features}'")
        } else {
            return Ok(());
        };
        Err(Error::Unknown { version: self.version.clone(), what })
    }

    /// Another tool of the same build. The tools that only run tests may also be where a link to
    /// llvm-mc leads, or in `libexec/llvm`, as conda-forge has them.
    pub fn tool(&self, name: &str) -> Result<PathBuf> {
        let (own, real) = (self.folder.join(name), real_folder(&self.llvm_mc));
        let mut places = vec![own.clone()];
        if name != "llc" {
            places.extend([real.join(name), real.join("../libexec/llvm").join(name)]);
        }
        places.into_iter().find(|path| path.is_file()).ok_or(Error::MissingTool(own))
    }

    /// Runs one of its tools. What that says counts only if the build is still the same afterwards,
    /// since a rebuild can come at any time.
    pub(crate) fn run<A: AsRef<OsStr>>(
        &self,
        tool: &Path,
        args: &[A],
        input: &[u8],
        patience: Duration,
    ) -> Result<Finished<Vec<u8>>> {
        let tool = Tool { path: tool.into(), stamps: self.files.clone() };
        let finished = process::run_forked(&tool, args, input, patience);
        let changed = self.files.iter().find(|(path, then)| stamp(path) != *then);
        changed.map_or(finished, |(path, _)| Err(Error::Replaced(path.clone())))
    }

    fn libraries(&self) -> Vec<PathBuf> {
        let is_library = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            name.starts_with("libLLVM") && (name.contains(".so") || name.ends_with(".dylib"))
        };
        let tools = [self.llvm_mc.clone()].into_iter().chain(self.tool("llc").ok());
        let libraries =
            tools.flat_map(|tool| entries(&real_folder(&tool).join("../lib"))).filter(is_library);
        let mut files: Vec<_> = libraries.filter_map(|path| path.canonicalize().ok()).collect();
        files.sort();
        files.dedup();
        files
    }

    /// A hash of llvm-mc and the LLVM libraries beside it, which tells patched builds apart. Without
    /// such libraries, llc has the code generator in it. An llc from elsewhere counts too.
    pub fn fingerprint(&self) -> Result<String> {
        let mut files = self.libraries();
        let llc = self.tool("llc").ok();
        let is_elsewhere =
            llc.as_ref().is_some_and(|llc| real_folder(llc) != real_folder(&self.llvm_mc));
        let mut hasher = blake3::Hasher::new();
        if is_elsewhere {
            hasher.update(self.version.as_bytes());
        }
        if files.is_empty() || is_elsewhere {
            files.extend(llc);
        }
        for path in files.iter().chain([&self.llvm_mc]) {
            let hashed = File::open(path).and_then(|file| hasher.update_reader(file).map(drop));
            hashed.map_err(|e| Error::Io(path.clone(), e))?;
        }
        Ok(hasher.finalize().to_hex()[..16].into())
    }
}

fn identity(tool: &Path, output: &str) -> Result<Identity> {
    let version = output.split_once("LLVM version ").and_then(|(_, v)| v.split_whitespace().next());
    let broken = || Error::Broken(tool.into(), "--version names no LLVM version".into());
    Ok((version.ok_or_else(broken)?.into(), output.contains("with assertions")))
}

fn real_folder(tool: &Path) -> PathBuf {
    let real = tool.canonicalize().unwrap_or_else(|_| tool.into());
    real.parent().map_or_else(PathBuf::new, Path::to_owned)
}

/// The numbers of a version, which sort as releases do.
pub fn release_order(version: &str) -> Vec<u32> {
    version.split(|c: char| !c.is_ascii_digit()).map_while(|number| number.parse().ok()).collect()
}

/// The inode, size and time of change.
type Stamp = (u64, u64, i64, i64);

pub(crate) type Stamps = Arc<[(PathBuf, Option<Stamp>)]>;

fn stamp(path: &Path) -> Option<Stamp> {
    path.metadata().ok().map(|file| (file.ino(), file.size(), file.mtime(), file.mtime_nsec()))
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        folder.read_dir().into_iter().flatten().flatten().map(|e| e.path()).collect();
    paths.sort();
    paths
}

/// Each llvm-mc on `PATH`, then those in Debian's `/usr/lib/llvm-N`.
fn candidates() -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let on_path = std::env::split_paths(&path).map(|folder| folder.join("llvm-mc"));
    let packaged =
        entries(Path::new("/usr/lib")).into_iter().map(|folder| folder.join("bin/llvm-mc"));
    let mut found = Vec::new();
    for path in on_path.chain(packaged).filter_map(|path| path.canonicalize().ok()) {
        if !found.contains(&path) {
            found.push(path);
        }
    }
    found
}

fn major_in_path(llvm_mc: &Path) -> Option<u32> {
    llvm_mc.ancestors().nth(2)?.file_name()?.to_str()?.strip_prefix("llvm-")?.parse().ok()
}
