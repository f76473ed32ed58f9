//! `wavediff check`.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::{ArgGroup, Args};
use wavediff_engine::generate::UNIT_SIZE;
use wavediff_engine::{Case, Detective, Finding, Oracle, Store, input, survey};

use crate::options::{Features, Format, Llvm, all_cores};
use crate::{Out, Status, findings, print_json};

#[derive(Args)]
#[command(group(ArgGroup::new("input").required(true).args(["asm", "bytes", "files"])))]
pub struct Check {
    /// An LLVM processor name
    #[arg(long, value_name = "T")]
    target: String,
    #[command(flatten)]
    features: Features,
    #[command(flatten)]
    llvm: Llvm,
    /// Assembly, one instruction a line
    #[arg(long, value_name = "TEXT")]
    asm: Option<String>,
    /// Bytes, as 0x7e,0x03 or 7e03
    #[arg(long, value_name = "HEX")]
    bytes: Option<String>,
    /// Assembly, .txt files of bytes, or code objects
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Store the findings in this database
    #[arg(long, value_name = "FILE")]
    db: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

#[derive(serde::Serialize)]
struct Located {
    #[serde(flatten)]
    finding: Finding,
    /// The first place in the input that shows it.
    place: String,
}

impl Check {
    pub fn run(self, out: Out) -> Result<Status> {
        let builds = self.llvm.or_newest()?;
        let oracle = |build| Oracle::new(build, &self.target, &self.features.mattr);
        let detectives = builds
            .iter()
            .map(|build| oracle(build).map(Detective::new))
            .collect::<Result<Vec<_>, _>>()?;
        let (places, cases): (Vec<_>, Vec<_>) =
            self.cases(&detectives[0].oracle)?.into_iter().unzip();
        let mut store = self.db.as_deref().map(Store::create).transpose()?;
        store.iter_mut().try_for_each(|store| store.begin_run(None))?;
        let (mut found, mut checked) = (Vec::new(), 0);
        for detective in &detectives {
            let mut own: BTreeMap<String, Located> = BTreeMap::new();
            for (places, cases) in places.chunks(UNIT_SIZE).zip(cases.chunks(UNIT_SIZE)) {
                let mut report = detective.examine(cases[0].lane(), cases, &mut |finding| {
                    store
                        .iter_mut()
                        .try_for_each(|store| store.save(&detective.oracle, &finding).map(drop))?;
                    own.insert(
                        finding.signature.clone(),
                        Located { finding, place: String::new() },
                    );
                    Ok(())
                })?;
                store
                    .iter_mut()
                    .try_for_each(|store| store.record(&detective.oracle, &report, None))?;
                checked += report.checked + report.held_back;
                report.hits.sort();
                for (index, signature) in report.hits {
                    let located = own.get_mut(&*signature).expect("a hit comes after its finding");
                    located.finding.hits += 1;
                    if located.place.is_empty() {
                        located.place.clone_from(&places[index]);
                    }
                }
            }
            found.extend(own.into_values());
        }
        found.sort_by_cached_key(|located| located.finding.rank());
        if let Some(store) = &mut store {
            let findings: Vec<_> = found.iter().map(|located| located.finding.clone()).collect();
            let homes: Vec<_> = detectives.iter().map(|detective| &detective.oracle).collect();
            survey(&findings, &homes, &builds, all_cores(), store)?;
            store.finish_run()?;
        }
        for located in &found {
            if self.format.json {
                print_json(out, located)?;
            } else {
                writeln!(out, "{}", located.place)?;
                findings::print_details(out, &located.finding)?;
                writeln!(out)?;
            }
        }
        let skipped = (cases.len() * detectives.len()) as u64 - checked;
        if skipped > 0 {
            eprintln!(
                "wavediff: {skipped} of the cases could not be compared, as when they name a label"
            );
        }
        Ok(Status::objection_if(!found.is_empty()))
    }

    fn cases(&self, oracle: &Oracle) -> Result<Vec<(String, Case)>> {
        let mut cases = Vec::new();
        if let Some(text) = &self.asm {
            cases = input::cases_of_file(oracle, "--asm", text.as_bytes())?;
        } else if let Some(text) = &self.bytes {
            let mut code = Vec::new();
            text.lines().zip(1..).try_for_each(|(line, number)| {
                input::read_byte_line("--bytes", number, line, &mut code)
            })?;
            cases.extend(
                input::cases_of_code(oracle, &code)
                    .into_iter()
                    .map(|case| ("--bytes".into(), case)),
            );
        }
        for path in &self.files {
            let name = path.to_string_lossy();
            let contents =
                input::read_whole(&name, File::open(path).with_context(|| name.to_string())?)?;
            cases.extend(input::cases_of_file(oracle, &name, &contents)?);
        }
        if cases.is_empty() {
            bail!("the input holds no instruction");
        }
        Ok(cases)
    }
}
