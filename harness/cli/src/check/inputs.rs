//! The files that `check` is given, and the chips that each is for.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;
use wavediff_core::files::read_whole;
use wavediff_core::run_lines::{Architecture, RunLines};
use wavediff_core::{Document, Error, Mode};
use wavediff_engine::mine::{ChipConfig, files};
use wavediff_mc::input::{agrees_with_declared, declared_target};

/// A chip and its features.
pub type Subtarget = (String, String);

pub struct Input {
    pub name: String,
    pub mode: Mode,
    pub contents: Vec<u8>,
    /// The argument that it comes from, which may be a folder.
    pub argument: String,
}

impl Input {
    pub fn of_option(option: &str, mode: Mode, text: String) -> Input {
        Input { name: option.into(), mode, contents: text.into(), argument: option.into() }
    }

    pub fn all_in(paths: &[PathBuf]) -> Result<Vec<Input>> {
        let mut inputs = Vec::new();
        for path in paths {
            inputs.extend(Input::all_under(path)?);
        }
        Ok(inputs)
    }

    /// A file, standard input for `-`, or the files of a folder or an archive.
    fn all_under(path: &Path) -> Result<Vec<Input>> {
        let (argument, mut inputs) = (path.to_string_lossy().into_owned(), Vec::new());
        let mut add = |name: String, contents: Vec<u8>| {
            let mode = Document::of_file(&name, &contents).mode;
            inputs.push(Input { name, mode, contents, argument: argument.clone() });
        };
        if argument == "-" {
            add(argument.clone(), read_whole(&argument, io::stdin().lock())?);
        } else {
            files::visit(path, &mut |file| {
                add(file.name, file.contents);
                Ok(())
            })?;
        }
        Ok(inputs)
    }

    /// Whether the user named it, so that it is an error if it cannot be read.
    pub fn is_named(&self) -> bool {
        self.name == self.argument
    }

    pub fn document(&self) -> Document<'_> {
        Document { name: &self.name, mode: self.mode, contents: &self.contents }
    }

    /// The user's chip, or else the one that the file declares, or else those of its RUN lines.
    pub fn subtargets(
        &self,
        chip: Option<&str>,
        features: &str,
    ) -> wavediff_core::Result<BTreeSet<Subtarget>> {
        let chips: BTreeSet<Subtarget> = match (chip, declared_target(&self.name, &self.contents)?)
        {
            (Some(chip), Some(declared)) => {
                agrees_with_declared(&self.name, chip, &declared)?;
                [(chip.into(), features.into())].into()
            }
            (Some(chip), None) => [(chip.into(), features.into())].into(),
            (None, Some(declared)) => [(declared.processor, features.into())].into(),
            (None, None) => self.of_run_lines(features),
        };
        match chips.is_empty() {
            true => Err(Error::Input(
                self.name.clone(),
                "nothing in it names a chip that we know; give --target".into(),
            )),
            false => Ok(chips),
        }
    }

    fn of_run_lines(&self, features: &str) -> BTreeSet<Subtarget> {
        let mut chips = BTreeSet::new();
        for mut run in RunLines::of(&String::from_utf8_lossy(&self.contents)) {
            run.features = [&run.features, features].join(",");
            match run.architecture {
                Architecture::Nvptx => {
                    let mut own = Vec::from_iter(run.features.split(','));
                    own.retain(|feature| !feature.is_empty());
                    chips.insert((run.chip.unwrap_or("sm_70".into()), own.join(",")));
                }
                Architecture::Amdgpu => {
                    // Without `-mcpu`, LLVM takes a chip of the first generation.
                    run.chip.get_or_insert("gfx600".into());
                    chips.extend(
                        ChipConfig::of_run(&run)
                            .map(|own| (own.chip.clone(), own.features.clone())),
                    );
                }
                Architecture::Other | Architecture::Unstated => {}
            }
        }
        chips
    }

    /// Why nothing in it could be judged, where that is likely a slip.
    pub fn hint(&self) -> &'static str {
        let is_ir =
            String::from_utf8_lossy(&self.contents).lines().any(|line| line.starts_with("define "));
        match self.mode {
            Mode::Asm if is_ir => {
                "; it looks like LLVM IR, which must be in a file whose name ends in .ll"
            }
            _ => "",
        }
    }
}
