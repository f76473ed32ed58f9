//! Sends the inputs of `check` through the lanes that read them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use wavediff_core::run_lines::RunLineUse;

use anyhow::Result;
use indicatif::ProgressBar;
use rayon::prelude::*;
use wavediff_core::{Checked, Error, Finding, Fuzzer, Mode, Options, TargetBuild};
use wavediff_engine::{Store, lanes};
use wavediff_llvm::Build;

use super::inputs::{Input, Subtarget};
use super::verdicts::{self, FileVerdicts};

pub struct Examination<'a> {
    pub target: Option<&'a str>,
    pub features: &'a str,
    pub options: &'a Options,
    pub paths: &'a [PathBuf],
}

/// The lanes that read one kind of input for one chip, under every build. A reason stands for one
/// that cannot run.
type Readers = Vec<Result<Box<dyn Fuzzer>, String>>;

impl Examination<'_> {
    /// The findings in the paths, and a message for each in which nothing was judged.
    pub fn findings_under(&self, build: &Build) -> Result<(Vec<Finding>, Vec<String>)> {
        let inputs = Input::all_in(self.paths)?;
        let files = self.verdicts(&inputs, std::slice::from_ref(build), None)?;
        let findings = verdicts::findings(&files).into_iter().map(|located| located.finding);
        Ok((findings.collect(), self.unjudged(&inputs, &files)))
    }

    /// One for each input.
    pub fn verdicts(
        &self,
        inputs: &[Input],
        builds: &[Build],
        mut store: Option<&mut Store>,
    ) -> Result<Vec<FileVerdicts>> {
        let run_lines = match self.target {
            None => RunLineUse::Flags,
            Some(_) if inputs.iter().all(Input::is_named) => RunLineUse::Ignored,
            // A whole suite in every configuration would take hours.
            Some(_) => RunLineUse::Configs,
        };
        let options = Options { run_lines, ..self.options.clone() };
        let mut files: Vec<FileVerdicts> = inputs.iter().map(|_| FileVerdicts::default()).collect();
        let mut wanted: BTreeMap<(Subtarget, Mode), Vec<usize>> = BTreeMap::new();
        for (index, input) in inputs.iter().enumerate() {
            let subtargets = input.subtargets(self.target, self.features);
            for subtarget in or_skip(subtargets, input, &mut files[index])?.unwrap_or_default() {
                wanted.entry((subtarget, input.mode)).or_default().push(index);
            }
        }
        let readers = wanted.par_iter().map(|((subtarget, mode), members)| {
            let named = members.iter().map(|&index| &inputs[index]).find(|input| input.is_named());
            self.readers(subtarget, *mode, named, builds, &options)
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

        Ok(files)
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
    pub fn unjudged(&self, inputs: &[Input], files: &[FileVerdicts]) -> Vec<String> {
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
