//! `wavediff audit`. It needs no LLVM, and stores nothing.

mod assembly;
mod binary;
mod record;

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::Args;
use rayon::prelude::*;
use wavediff_audit::Symbol;
use wavediff_core::files;
use wavediff_isa::Subtarget;
use wavediff_isa::code_object::{CodeObject, ELF_MAGIC, TargetId, bundle};
use wavediff_mc::input;

use crate::options::{Features, Format, Jobs};
use crate::{Out, Status};
use record::Record;

#[derive(Args)]
pub struct Audit {
    /// The chip of code that names none, and the only one to take from a bundle
    #[arg(long, value_name = "T")]
    target: Option<String>,
    #[command(flatten)]
    features: Features,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    jobs: Jobs,
    /// Assembly, code objects, offload bundles, or HIP libraries and programs
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

/// For each job, so many files are read before the first is printed.
const FILES_PER_JOB: usize = 32;

/// What came of some code, in the order in which it stands in its file.
#[derive(Default)]
struct Outcome {
    records: Vec<Record>,
    /// Why each part that was left out could not be checked.
    unchecked: Vec<String>,
    functions: usize,
    instructions: usize,
}

impl Outcome {
    fn unchecked(why: String) -> Outcome {
        Outcome { unchecked: vec![why], ..Outcome::default() }
    }

    fn and(mut self, later: Outcome) -> Outcome {
        self.records.extend(later.records);
        self.unchecked.extend(later.unchecked);
        self.functions += later.functions;
        self.instructions += later.instructions;
        self
    }
}

impl Audit {
    pub fn run(self, out: Out) -> Result<Status> {
        self.jobs.start()?;
        if let Some(id) = &self.target
            && TargetId::parse(id).chip().is_some()
        {
            Subtarget::new(id, &self.features.mattr)?;
        }
        let (mut diagnostics, mut functions, mut instructions) = (0, 0, 0);
        let (mut unchecked, mut unreadable) = (0, 0);
        for paths in self.files.chunks(FILES_PER_JOB * self.jobs.get()) {
            for outcome in paths.par_iter().map(|path| self.file(path)).collect::<Vec<_>>() {
                let Ok(outcome) = outcome.inspect_err(|error| note!("{error:#}")) else {
                    unreadable += 1;
                    continue;
                };
                for record in &outcome.records {
                    match self.format.json {
                        true => crate::print_json(out, record)?,
                        false => writeln!(out, "{record}")?,
                    }
                }
                outcome.unchecked.iter().for_each(|why| note!("not checked: {why}"));
                diagnostics += outcome.records.len();
                unchecked += outcome.unchecked.len();
                functions += outcome.functions;
                instructions += outcome.instructions;
            }
        }
        out.flush()?;
        note!("functions: {functions}, instructions: {instructions}, diagnostics: {diagnostics}");
        if unreadable > 0 {
            bail!("{unreadable} of {} files could not be read", self.files.len());
        }
        Ok(Status::of(diagnostics > 0, unchecked > 0))
    }

    fn file(&self, path: &Path) -> Result<Outcome> {
        let name = path.display().to_string();
        let contents = match name.as_str() {
            "-" => files::read_whole(&name, std::io::stdin())?,
            _ => files::read_whole(&name, File::open(path).with_context(|| name.clone())?)?,
        };
        let mut outcome = match contents.starts_with(ELF_MAGIC) || bundle::is_bundle(&contents) {
            true => self.binary(&name, &contents)?,
            false => self.assembly(&name, &contents)?,
        };
        if outcome.functions == 0 && outcome.unchecked.is_empty() {
            let wanted = self.target.as_ref().map_or(String::new(), |id| format!(" for {id}"));
            outcome.unchecked.push(format!("{name} holds no code{wanted}"));
        }
        Ok(outcome)
    }

    /// The target of code that says `declared` of itself, or else why it cannot be checked.
    fn subtarget(&self, name: &str, declared: &TargetId) -> Result<Result<Subtarget, Outcome>> {
        let id = match &self.target {
            None if declared.processor.is_empty() => {
                bail!("{name}: nothing in it names a chip; give --target")
            }
            None => &declared.processor,
            Some(id) if declared.processor.is_empty() => id,
            Some(id) => input::agrees_with_declared(name, id, declared).map(|()| id)?,
        };
        let named = TargetId::parse(id);
        if named.chip().is_none() && (self.target.is_none() || named.processor.starts_with("gfx")) {
            let why = format!("{name}: there is no table for {}", named.processor);
            return Ok(Err(Outcome::unchecked(why)));
        }
        Ok(Ok(Subtarget::new(id, &self.features.mattr).context(name.to_owned())?))
    }

    fn functions_of<'a>(&self, object: &CodeObject<'a>, subtarget: Subtarget) -> Vec<Symbol<'a>> {
        let knows_wave_size = self.features.mattr.to_lowercase().contains("+wavefrontsize");
        wavediff_audit::functions_of(object, subtarget, knows_wave_size)
    }
}

fn check(name: &str, declared: &TargetId, symbols: &[Symbol]) -> Outcome {
    let check_one = |symbol: &Symbol| {
        let report = wavediff_audit::audit(&symbol.function);
        let chip = symbol.function.subtarget.target.chip;
        // Some headers say "off" of a feature that the chip lacks.
        let target = || TargetId {
            processor: chip.name.into(),
            xnack: declared.xnack.filter(|_| chip.has(wavediff_isa::Features::XNACK)),
            sramecc: declared.sramecc.filter(|_| chip.has(wavediff_isa::Features::SRAMECC)),
        };
        let record = |diagnostic| Record::new(name, &target(), symbol, diagnostic);
        let unfollowed = report.unfollowed.map(|jump| {
            format!("{name}: in {}, where the jump at +{:#x} leads", symbol.name, jump.offset)
        });
        Outcome {
            records: report.diagnostics.into_iter().map(record).collect(),
            unchecked: Vec::from_iter(unfollowed),
            functions: 1,
            instructions: report.instructions,
        }
    };
    symbols.par_iter().map(check_one).reduce(Outcome::default, Outcome::and)
}
