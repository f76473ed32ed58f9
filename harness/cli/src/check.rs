//! `wavediff check`.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::{ArgGroup, Args};
use wavediff_engine::survey::survey;
use wavediff_engine::{Document, Examiner, Finding, Mode, Place, Store, input, lanes};

use crate::options::{DEFAULT_DATABASE, Features, Format, Llvm, Steering, all_cores};
use crate::{Out, Status, bisect, print_json, show};

#[derive(Args)]
#[command(group(ArgGroup::new("input").required(true).args(["asm", "bytes", "files", "bisect"])))]
pub struct Check {
    /// An LLVM processor name
    #[arg(long, value_name = "T", required_unless_present = "bisect")]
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
    /// Assembly, .txt files of bytes, code objects, .ll or .mir files
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// For `git bisect run`: exit with 1 if this stored finding shows, and 125 if it cannot be tried
    #[arg(long, value_name = "ID")]
    bisect: Option<String>,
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

/// The name, the mode where no file tells it, and the contents.
type Input = (String, Option<Mode>, Vec<u8>);

/// No more of the cases that cannot be judged are named one by one.
const NAMED_UNSUPPORTED: usize = 20;

impl Check {
    pub fn run(self, out: Out) -> Result<Status> {
        let options = self.steering.options();
        if let Some(id) = &self.bisect {
            let database = self.db.as_deref().unwrap_or(DEFAULT_DATABASE.as_ref());
            return bisect::one_step(out, database, id, &self.llvm, &options);
        }
        let (builds, target) = (self.llvm.or_newest()?, self.target.as_deref().unwrap_or_default());
        let inputs = self.inputs()?;
        let documents: Vec<Document> = inputs
            .iter()
            .map(|(name, mode, contents)| match mode {
                &Some(mode) => Document { name, mode, contents },
                None => Document::of_file(name, contents),
            })
            .collect();
        let mut lanes = options.default_lanes().to_vec();
        lanes.retain(|lane| documents.iter().any(|document| lane.reads(document.mode)));
        let set_up = |build| {
            lanes::examiners(&Place::new(build, target, &self.features.mattr), &lanes, &options)
        };
        let examiners = builds.iter().map(set_up).collect::<Result<Vec<_>, _>>()?;
        let reads =
            |document: &&Document| examiners[0].iter().any(|e| e.lane().reads(document.mode));
        if let Some(Document { name, mode, .. }) = documents.iter().find(|d| !reads(d)) {
            bail!("{name}: no lane reads {mode} for the target '{target}'");
        }
        let mut store = self.db.as_deref().map(Store::create).transpose()?;
        store.iter_mut().try_for_each(|store| store.begin_run(None))?;
        let (mut found, mut unsupported) = (Vec::new(), Vec::new());
        for examiners in &examiners {
            found.extend(examine(examiners, &documents, store.as_mut(), &mut unsupported)?);
        }
        found.sort_by_cached_key(|located| located.finding.rank());
        if let Some(store) = &mut store {
            let findings: Vec<_> = found.iter().map(|located| located.finding.clone()).collect();
            survey(&findings, &builds, &options, all_cores(), store)?;
            store.finish_run()?;
        }
        for located in &found {
            if self.format.json {
                print_json(out, located)?;
            } else {
                writeln!(out, "{}", located.place)?;
                show::print_details(out, &located.finding)?;
                writeln!(out)?;
            }
        }
        let mut seen = HashSet::new();
        unsupported.retain(|note| seen.insert(note.clone()));
        unsupported.iter().take(NAMED_UNSUPPORTED).for_each(|note| eprintln!("wavediff: {note}"));
        if unsupported.len() > NAMED_UNSUPPORTED {
            eprintln!("wavediff: {} more were not judged", unsupported.len() - NAMED_UNSUPPORTED);
        }
        Ok(Status::objection_if(!found.is_empty()))
    }

    fn inputs(&self) -> Result<Vec<Input>> {
        let mut inputs = Vec::new();
        if let Some(text) = &self.asm {
            inputs.push(("--asm".into(), Some(Mode::Asm), text.clone().into()));
        } else if let Some(text) = &self.bytes {
            let one_line = text.lines().map(input::without_comment).collect::<Vec<_>>().join(" ");
            inputs.push(("--bytes".into(), Some(Mode::Bytes), one_line.into()));
        }
        for path in &self.files {
            let name = path.to_string_lossy().into_owned();
            let contents =
                input::read_whole(&name, File::open(path).with_context(|| name.clone())?)?;
            inputs.push((name, None, contents));
        }
        Ok(inputs)
    }
}

/// The findings under one build.
fn examine(
    examiners: &[Box<dyn Examiner>],
    documents: &[Document],
    mut store: Option<&mut Store>,
    unsupported: &mut Vec<String>,
) -> Result<Vec<Located>> {
    let (mut found, mut cases) = (BTreeMap::<String, Located>::new(), 0);
    for (&document, examiner) in
        documents.iter().flat_map(|d| examiners.iter().map(move |e| (d, e)))
    {
        let (places, mut report) = examiner.check(document, &mut |finding| {
            store
                .iter_mut()
                .try_for_each(|store| store.save(examiner.place(), &finding).map(drop))?;
            found
                .entry(finding.signature.clone())
                .or_insert(Located { finding, place: String::new() });
            Ok(())
        })?;
        store.iter_mut().try_for_each(|store| store.record(examiner.place(), &report, None))?;
        cases += places.len();
        report.hits.sort();
        for (index, signature) in report.hits {
            let located = found.get_mut(&*signature).expect("a hit comes after its finding");
            located.finding.hits += 1;
            if located.place.is_empty() {
                located.place.clone_from(&places[index]);
            }
        }
        report.unsupported.sort();
        let note = |(index, why): (usize, String)| format!("{}: not judged: {why}", places[index]);
        unsupported.extend(report.unsupported.into_iter().map(note));
    }
    if cases == 0 {
        bail!("the input holds no instruction or function");
    }
    Ok(found.into_values().collect())
}
