//! Finds the code in the file of `wavediff sim`, and the chip that it is for.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use wavediff_isa::code_object::bundle::{self, Bundles};
use wavediff_isa::code_object::{CodeObject, ELF_MAGIC, ObjectError, TargetId};
use wavediff_isa::{FeatureSetting, Isa, Subtarget};
use wavediff_mc::image::Image;
use wavediff_sim::launch::Executable;
use wavediff_sim::{Program, Region};

/// What the options ask for.
pub struct Request<'a> {
    pub name: &'a str,
    pub target: Option<&'a str>,
    pub features: &'a str,
    pub kernel: Option<&'a str>,
    pub symbol: Option<&'a str>,
}

/// Assembly or a code object, for one wave to run.
pub struct Code {
    pub isa: &'static Isa,
    pub program: Program,
    /// The address of the first byte of code.
    pub start: u64,
    pub functions: Vec<(String, Range<u64>)>,
    /// The address of the symbol that was asked for.
    pub symbol: Option<u64>,
    pub data: Vec<Region>,
    /// For assembly, the line of each address at which an item starts.
    pub lines: BTreeMap<u64, usize>,
}

fn is_binary(contents: &[u8]) -> bool {
    contents.starts_with(ELF_MAGIC) || bundle::is_bundle(contents)
}

impl Request<'_> {
    pub fn code(&self, contents: &[u8]) -> Result<Code> {
        let code = if is_binary(contents) {
            self.object_code(contents)?
        } else {
            self.assembly(contents)?
        };
        ensure!(code.program.size() > 0, "{}: the input holds no instruction", self.name);
        Ok(code)
    }

    fn assembly(&self, contents: &[u8]) -> Result<Code> {
        let text = String::from_utf8_lossy(contents);
        let argument = |directive: &str| {
            let mut lines = text
                .split(['\n', '\r'])
                .map(|line| line.trim_start_matches(['\u{feff}', ' ', '\t']));
            lines.find_map(|line| line.strip_prefix(directive)).map(str::trim)
        };
        let named = argument(".amdgcn_target").and_then(|quoted| quoted.split('"').nth(1));
        let is_wave32 = argument(".amdhsa_wavefront_size32").map(|value| !value.starts_with('0'));
        let isa = self.isa(&named.map(TargetId::parse).unwrap_or_default(), is_wave32)?;
        let Image { code, symbols, functions, ends, lines, holes } =
            Image::read(isa, self.name, contents)?;
        let range = |start: u64| start..ends.get(&start).copied().unwrap_or(code.len() as u64);
        Ok(Code {
            isa,
            start: 0,
            functions: functions.into_iter().map(|(start, name)| (name, range(start))).collect(),
            symbol: self.symbol.and_then(|name| symbols.get(name).copied()),
            program: Program::at(isa, 0, code).lacking(holes),
            data: Vec::new(),
            lines,
        })
    }

    fn object_code(&self, contents: &[u8]) -> Result<Code> {
        let executable = self.executable(contents, 0)?;
        // The pages around the sections stay unmapped, so that a null pointer is noticed.
        let data = executable.regions().iter().filter(|region| region.contents.is_some());
        Ok(Code {
            isa: executable.isa,
            start: executable.program.start(),
            symbol: self.symbol.and_then(|name| Some(executable.symbol(name)?.start)),
            data: data.cloned().collect(),
            functions: executable.functions,
            program: executable.program,
            lines: BTreeMap::new(),
        })
    }

    /// The code object that the file is, or the one of its offload bundles that is asked for.
    pub fn executable(&self, contents: &[u8], base: u64) -> Result<Executable> {
        let name = || self.name.to_owned();
        ensure!(
            is_binary(contents),
            "{}: --kernel needs a code object; assemble it first",
            self.name
        );
        match CodeObject::parse(contents) {
            Err(ObjectError::OtherMachine) => {}
            Err(_) if bundle::is_bundle(contents) => {}
            object => return self.load(&object.with_context(name)?, base),
        }
        let wanted = self.target.map(|id| Subtarget::new(id, self.features)).transpose()?;
        let (mut targets, mut chosen, mut has_symbol) = (BTreeSet::new(), None, false);
        for bundle in Bundles::of(contents).with_context(name)? {
            let bundle = bundle.with_context(name)?;
            for entry in bundle.entries().with_context(name)? {
                let Ok(object) = CodeObject::parse(entry.bytes) else { continue };
                targets.insert(object.target_id.to_string());
                let is_wanted = wanted.is_none_or(|wanted| suits(&object.target_id, &wanted));
                if is_wanted && !has_symbol && object.target_id.chip().is_some() {
                    has_symbol = self.is_in(&object);
                    if has_symbol || chosen.is_none() {
                        chosen = Some(self.load(&object, base)?);
                    }
                }
            }
        }
        let count = targets.len();
        match chosen {
            Some(executable) if wanted.is_some() || count == 1 => Ok(executable),
            _ => bail!(
                "{}: choose one of its targets with --target: {}",
                self.name,
                Vec::from_iter(targets).join(", ")
            ),
        }
    }

    fn is_in(&self, object: &CodeObject) -> bool {
        let part = self.kernel.or(self.symbol).unwrap_or_default();
        object.symbols.iter().any(|symbol| symbol.is_function && symbol.name.contains(part))
    }

    fn load(&self, object: &CodeObject, base: u64) -> Result<Executable> {
        let kernels = object.kernel_descriptors();
        let names: Vec<&str> = kernels.iter().map(|&(name, _)| name).collect();
        let wanted = self.kernel.and_then(|part| kernel_named(&names, part).ok()).or(self.symbol);
        // Functions have no descriptor, and the wave size of the kernels that call them.
        let kernel = kernels.iter().find(|&&(name, _)| Some(name) == wanted).or(kernels.first());
        let isa =
            self.isa(&object.target_id, kernel.map(|(_, descriptor)| descriptor.is_wave32()))?;
        let mut executable =
            Executable::load(isa, object, base, |_| None).context(self.name.to_owned())?;
        if let Some(id) = self.target {
            executable.target_id.sramecc =
                TargetId::parse(id).sramecc.or(executable.target_id.sramecc);
        }
        Ok(executable)
    }

    /// The file's own target and wave size are the defaults, and the options may not contradict them.
    fn isa(&self, own: &TargetId, is_wave32: Option<bool>) -> Result<&'static Isa> {
        let name = self.name;
        let id = match self.target {
            Some(id) => id,
            None if own.processor.is_empty() => {
                bail!("{name} does not name its chip; give --target")
            }
            None if own.chip().is_none() => {
                bail!("{name} is for {}, which the simulator lacks", own.processor)
            }
            None => &own.processor,
        };
        let mut subtarget = Subtarget::new(id, self.features)?;
        ensure!(
            own.processor.is_empty() || suits(own, &subtarget),
            "{name} is for {own}, not {id}"
        );
        if let Some(is_wave32) = is_wave32.filter(|&is_wave32| is_wave32 == subtarget.target.wave64)
        {
            let size = if is_wave32 { 32 } else { 64 };
            let is_chosen = self.features.to_lowercase().contains("wavefrontsize");
            ensure!(!is_chosen, "{name} is for waves of {size} lanes, which --mattr contradicts");
            subtarget = Subtarget::new(id, &format!("{},+wavefrontsize{size}", self.features))?;
        }
        Ok(Isa::of(subtarget.target))
    }
}

fn suits(own: &TargetId, wanted: &Subtarget) -> bool {
    let agrees = |own: Option<bool>, wanted| match wanted {
        FeatureSetting::On => own != Some(false),
        FeatureSetting::Off => own != Some(true),
        FeatureSetting::Any => true,
    };
    own.chip() == Some(wanted.target.chip)
        && agrees(own.xnack, wanted.xnack)
        && agrees(own.sramecc, wanted.sramecc)
}

/// The kernel of this name, or the only one whose name has it as a part, since C++ names are long.
pub fn kernel_named<'a>(names: &[&'a str], part: &str) -> Result<&'a str> {
    const MOST_SHOWN: usize = 20;
    let list = |names: &[&str]| {
        let more = names.len().saturating_sub(MOST_SHOWN);
        let rest = if more > 0 { format!("\n  and {more} more") } else { String::new() };
        names.iter().take(MOST_SHOWN).fold(String::new(), |all, name| all + "\n  " + name) + &rest
    };
    let matches: Vec<&str> = names.iter().copied().filter(|name| name.contains(part)).collect();
    match (matches.iter().find(|name| **name == part), &matches[..]) {
        (Some(name), _) | (None, [name]) => Ok(name),
        (None, []) if names.is_empty() => {
            bail!("it has no kernel descriptor; was it built for amdhsa?")
        }
        (None, []) => bail!("it has no kernel '{part}'; its kernels are:{}", list(names)),
        (None, several) => bail!("several kernels have '{part}' in their names:{}", list(several)),
    }
}
