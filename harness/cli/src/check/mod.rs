//! `wavediff check`.

mod inputs;
mod verdicts;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use clap::{ArgGroup, Args};
use indicatif::ProgressBar;
use rayon::prelude::*;
use wavediff_core::run_lines::RunLineUse;
use wavediff_core::{Checked, Error, Finding, Fuzzer, Mode, Options, TargetBuild};
use wavediff_engine::recheck::survey;
use wavediff_engine::{Store, lanes};
use wavediff_llvm::Build;
use wavediff_mc::input::without_comment;

use crate::options::{DEFAULT_DATABASE, Features, Format, Jobs, Llvm, Steering};
use crate::{Out, Status, bisect, print_json, show};
use inputs::{Input, Subtarget};
use verdicts::FileVerdicts;

#[derive(Args)]
#[command(group(ArgGroup::new("input").required(true).args(["asm", "bytes", "paths", "bisect"])))]
pub struct Check {
    /// An LLVM processor name or target ID [default: what each file's header or RUN lines name]
    #[arg(long, value_name = "T")]
    target: Option<String>,
    #[command(flatten)]
    features: Features,
    #[command(flatten)]
    llvm: Llvm,
    #[command(flatten)]
    steering: Steering,
    /// Assembly, one instruction a line
    #[arg(long, value_name = "TEXT")]
    asm: Option<String>,
    /// Bytes, as 0x7e,0x03 or 7e03
    #[arg(long, value_name = "HEX")]
    bytes: Option<String>,
    /// Assembly, .txt files of bytes, code objects, .ll or .mir files, or folders of them
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// For `git bisect run`: exit with 1 if this stored finding shows, and 125 if it cannot be tried
    #[arg(long, value_name = "ID")]
    bisect: Option<String>,
    /// Print one JSON object for each function or line, in place of the findings
    #[arg(long, conflicts_with = "bisect")]
    verdicts: bool,
    /// Store the findings in this database
    #[arg(long, value_name = "FILE")]
    db: Option<PathBuf>,
    #[command(flatten)]
    jobs: Jobs,
    #[command(flatten)]
    format: Format,
}

/// The lanes that read one kind of input for one chip, under every build. A reason stands for one
/// that cannot run.
type Readers = Vec<Result<Box<dyn Fuzzer>, String>>;

impl Check {
    pub fn run(self, out: Out) -> Result<Status> {
        self.jobs.start()?;
        let mut options = self.steering.options();
        if let Some(id) = &self.bisect {
            let database = self.db.as_deref().unwrap_or(DEFAULT_DATABASE.as_ref());
            return bisect::one_step(out, database, id, &self.llvm, &options);
        }
        let (builds, inputs) = (self.llvm.or_newest()?, self.inputs()?);
        options.run_lines = match &self.target {
            None => RunLineUse::Flags,
            Some(_) if inputs.iter().all(Input::is_named) => RunLineUse::Ignored,
            // A whole suite in every configuration would take hours.
            Some(_) => RunLineUse::Configs,
        };
        let mut files: Vec<FileVerdicts> = inputs.iter().map(|_| FileVerdicts::default()).collect();
        let mut wanted: BTreeMap<(Subtarget, Mode), Vec<usize>> = BTreeMap::new();
        for (index, input) in inputs.iter().enumerate() {
            let subtargets = input.subtargets(self.target.as_deref(), &self.features.mattr);
            for subtarget in or_skip(subtargets, input, &mut files[index])?.unwrap_or_default() {
                wanted.entry((subtarget, input.mode)).or_default().push(index);
            }
        }
        let readers = wanted.par_iter().map(|((subtarget, mode), members)| {
            let named = members.iter().map(|&index| &inputs[index]).find(|input| input.is_named());
            self.readers(subtarget, *mode, named, &builds, &options)
        });
        let readers: Vec<Readers> = readers.collect::<Result<_>>()?;

        let mut work = Vec::new();
        for (members, readers) in wanted.values().zip(&readers) {
            for (&index, reader) in
                members.iter().flat_map(|index| readers.iter().map(move |r| (index, r)))
            {
                match reader {
                    Ok(fuzzer) => work.push((index, &**fuzzer)),
                    Err(why) => files[index].skip(inputs[index].name.clone(), why.clone()),
                }
            }
        }
        let mut store = self.db.as_deref().map(Store::create).transpose()?;
        store.iter_mut().try_for_each(|store| store.begin_run(None))?;
        let bar = ProgressBar::new(work.len() as u64);
        let results = work
            .par_iter()
            .with_max_len(1)
            .map(|&(index, fuzzer)| fuzzer.check(inputs[index].document()));
        let results: Vec<_> = results.inspect(|_| bar.inc(1)).collect();
        bar.finish_and_clear();
        for ((index, fuzzer), result) in work.into_iter().zip(results) {
            let Some(Checked { parts, report }) =
                or_skip(result, &inputs[index], &mut files[index])?
            else {
                continue;
            };
            store.iter_mut().try_for_each(|store| store.save_report(fuzzer.target(), &report))?;
            parts.into_iter().for_each(|part| files[index].add(part));
        }

        let (found, unjudged) = (verdicts::findings(&files), self.unjudged(&inputs, &files));
        if let Some(store) = &mut store {
            let findings: Vec<Finding> =
                found.iter().map(|located| located.finding.clone()).collect();
            survey(&findings, &builds, &options, store)?;
            store.finish_run(unjudged.is_empty())?;
        }
        if self.verdicts {
            inputs.iter().zip(&files).try_for_each(|(input, file)| file.print(out, &input.name))?;
        } else {
            self.print_findings(out, &found)?;
            verdicts::note_reasons(&files);
        }
        unjudged.iter().for_each(|why| note!("{why}"));
        verdicts::note_counts(&files);
        Ok(Status::of(!found.is_empty(), !unjudged.is_empty()))
    }

    fn inputs(&self) -> Result<Vec<Input>> {
        let mut inputs = Vec::new();
        if let Some(text) = &self.asm {
            inputs.push(Input::of_option("--asm", Mode::Asm, text.clone()));
        } else if let Some(text) = &self.bytes {
            let one_line = text.lines().map(without_comment).collect::<Vec<_>>().join(" ");
            inputs.push(Input::of_option("--bytes", Mode::Bytes, one_line));
        }
        for path in &self.paths {
            inputs.extend(Input::all_under(path)?);
        }
        Ok(inputs)
    }

    /// `named` is an input that the user named, which some lane must read.
    fn readers(
        &self,
        (chip, features): &Subtarget,
        mode: Mode,
        named: Option<&Input>,
        builds: &[Build],
        options: &Options,
    ) -> Result<Readers> {
        let mut own = lanes::by_default(options);
        own.retain(|lane| lane.reads == mode);
        let mut readers = Vec::new();
        for build in builds {
            for (_, opened) in
                lanes::open_all(&TargetBuild::new(build, chip, features), &own, options)
            {
                readers.push(match opened {
                    // A test may be for a chip of another release.
                    Err(error) if error.is_unsupported() && self.target.is_none() => {
                        Err(error.to_string())
                    }
                    opened => Ok(opened?),
                });
            }
        }
        if readers.is_empty() {
            let why = format!("no lane reads {mode} for the target '{chip}'");
            anyhow::ensure!(named.is_none(), "{}: {why}", named.map_or("", |input| &input.name));
            readers.push(Err(why));
        }
        Ok(readers)
    }

    /// A message for each argument in which nothing was judged.
    fn unjudged(&self, inputs: &[Input], files: &[FileVerdicts]) -> Vec<String> {
        let judged = inputs.iter().zip(files).filter(|(_, file)| file.has_judged());
        let judged: BTreeSet<&str> = judged.map(|(input, _)| &*input.argument).collect();
        let paths = self.paths.iter().map(|path| path.to_string_lossy().into_owned());
        let mut arguments: BTreeSet<String> =
            inputs.iter().map(|input| input.argument.clone()).chain(paths).collect();
        arguments.retain(|argument| !judged.contains(&**argument));
        let hint =
            |name: &str| inputs.iter().find(|input| input.name == name).map_or("", Input::hint);
        arguments
            .iter()
            .map(|name| format!("{name}: nothing in it was judged{}", hint(name)))
            .collect()
    }

    fn print_findings(&self, out: Out, found: &[verdicts::LocatedFinding]) -> Result<()> {
        for located in found {
            if self.format.json {
                print_json(out, located)?;
            } else {
                writeln!(out, "{}", located.place)?;
                show::print_details(out, &located.finding)?;
                writeln!(out)?;
            }
        }
        Ok(out.flush()?)
    }
}

/// A file of a folder that cannot be read is skipped. One that the user named is an error.
fn or_skip<T>(
    result: wavediff_core::Result<T>,
    input: &Input,
    file: &mut FileVerdicts,
) -> Result<Option<T>> {
    match result {
        Err(Error::Input(place, why)) if !input.is_named() => {
            file.skip(place, why);
            Ok(None)
        }
        result => Ok(Some(result?)),
    }
}
