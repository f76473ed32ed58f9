//! Whole programs: assembly with labels, laid out by our own assembler.

use rustc_hash::{FxHashMap, FxHashSet};
use wavediff_isa::program::{Assembler, Comments, SourceError, Statement, evaluate, quoted};
use wavediff_isa::{Immediate, Instruction, Isa, Refusal, Rule, Target};

use wavediff_core::files::for_each_line;
use wavediff_core::{Error, Result};

/// In bytes.
pub const MAX_CODE: u64 = 1 << 24;

/// Fills what cannot be encoded without a linker. No chip decodes it.
const HOLE: u8 = 0xff;

/// `s_nop 0` on every generation.
pub(crate) const NOP: u32 = 0xbf80_0000;

/// Directives that say nothing about the code. Those that end in `_` are prefixes.
const HARMLESS: &str = ".globl .global .local .weak .hidden .protected .internal .size .ident \
    .file .loc .comm .lcomm .addrsig .addrsig_sym .no_dead_strip .end .cfi_ .amdgcn_ .amdhsa_ .amdgpu_ .amd_ \
    .hsa_";

/// The others that compilers write. None of them touches a file, or decides which lines are read.
const ORDINARY: &str = ".text .data .bss .rodata .section .type .set .equ .equiv .reloc .byte \
    .short .2byte .hword .long .4byte .int .quad .8byte .uleb128 .sleb128 .ascii .asciz .string \
    .align .balign .balignl .p2align .p2alignl .fill .space .skip .zero .org";

/// Each runs up to the same word with `.end_` before it.
const BLOCKS: &str = "amdgpu_metadata amdgpu_pal_metadata amdhsa_kernel amd_kernel_code_t \
    amd_amdgpu_hsa_metadata";

/// How mnemonics begin.
const UNITS: &str = "s_ v_ ds_ lds_ buffer_ tbuffer_ flat_ global_ scratch_ image_";

#[derive(Clone, Debug)]
pub enum Item {
    Label(String),
    /// With the expression of its branch target or literal, if that names a label.
    Instruction(Instruction, Option<String>),
    /// So many values of so many bytes.
    Fill {
        count: u64,
        size: usize,
        value: i64,
    },
    /// To a multiple of so many bytes, with `s_nop 0` or the given word.
    Align(u64, Option<u32>),
}

#[derive(Default)]
pub struct AssemblyFile {
    /// The items of the code sections, each with its line number.
    pub items: Vec<(usize, Item)>,
    /// The names that are declared as functions.
    pub functions: FxHashSet<String>,
    pub constants: FxHashMap<String, i64>,
    /// What the descriptors of the kernels say, by name.
    pub kernels: FxHashMap<String, Kernel>,
    /// By line, the instructions that [`AssemblyFile::read_leniently`] found illegal.
    pub illegal: FxHashMap<usize, (String, Refusal)>,
}

#[derive(Clone, Copy, Default)]
pub struct Kernel {
    pub is_wave32: Option<bool>,
    pub splits_workgroups: bool,
}

type SourceResult = std::result::Result<(), SourceError>;

struct Reader {
    assembler: Assembler,
    source: AssemblyFile,
    is_in_code: bool,
    block: Option<&'static str>,
    /// The kernel that a descriptor here would describe.
    kernel: String,
    is_lenient: bool,
}

impl AssemblyFile {
    pub fn read(isa: &'static Isa, name: &str, contents: &[u8]) -> Result<AssemblyFile> {
        Self::read_with(isa, name, contents, false)
    }

    /// Takes instructions for either wave size, and puts undecodable bytes for illegal ones.
    pub fn read_leniently(isa: &'static Isa, name: &str, contents: &[u8]) -> Result<AssemblyFile> {
        Self::read_with(isa, name, contents, true)
    }

    fn read_with(isa: &'static Isa, name: &str, contents: &[u8], is_lenient: bool) -> Result<Self> {
        let (assembler, source, kernel) = (Assembler::new(isa), Self::default(), String::new());
        let mut reader =
            Reader { assembler, source, is_in_code: true, block: None, kernel, is_lenient };
        let mut comments = Comments::default();
        for_each_line(name, contents, |number, line| {
            reader
                .line(number, &comments.strip(line))
                .map_err(|why| Error::Input(format!("{name}:{number}"), why))
        })?;
        match (reader.block, comments.is_in_block()) {
            (Some(block), _) => Err(Error::Input(name.into(), format!(".{block} never ends"))),
            (_, true) => Err(Error::Input(name.into(), "a comment is never closed".into())),
            _ => Ok(reader.source),
        }
    }
}

impl Reader {
    fn line(&mut self, number: usize, line: &str) -> std::result::Result<(), String> {
        let line = line.trim();
        let (word, rest) = line.split_once([' ', '\t']).unwrap_or((line, ""));
        let first = rest.split(',').next().unwrap_or("").trim().trim_matches('"');
        if let Some(block) = self.block {
            self.block = Some(block).filter(|&block| word.strip_prefix(".end_") != Some(block));
            self.describe_kernel(word, rest);
        } else if let Some(block) = block_opened_by(word) {
            self.block = Some(block);
            self.describe_kernel(word, rest);
        } else if matches!(word, ".text" | ".data" | ".bss" | ".rodata" | ".section") {
            self.is_in_code = word == ".text" || first.starts_with(".text") || is_executable(rest);
        } else if let Some(name) = quoted(line).filter(|name| line[name.len()..] == *":") {
            let label = Item::Label(name.trim_matches('"').into());
            self.source.items.extend(self.is_in_code.then_some((number, label)));
        } else if !word.starts_with('.') && line.contains('"') {
            // Such a symbol is left to the linker, whatever its name.
            let parts = line.split('"').enumerate();
            let plain =
                parts.map(|(index, part)| if index % 2 == 0 { part } else { "quoted.symbol" });
            self.line(number, &plain.collect::<String>())?;
        } else if word == ".type" {
            self.source.functions.extend(rest.contains("function").then(|| first.into()));
        } else if !is_inert(word) {
            let is_assignment = matches!(word, ".set" | ".equ") || rest.starts_with('=');
            match self.statements(number, line) {
                // Compilers set symbols for their metadata, with functions of their own.
                Err(_) if is_assignment || !self.is_in_code => {}
                Err(SourceError::Directive { offset, .. }) if offset > 0 => {
                    self.line(number, &line[offset..])?;
                }
                Err(error @ SourceError::Directive { .. }) => {
                    let item = self.padding(word, rest).ok_or_else(|| error.to_string())?;
                    self.source.items.push((number, item));
                }
                Err(SourceError::Refused(refusal)) if self.is_lenient => {
                    self.rescue(number, line, refusal).map_err(|error| error.to_string())?;
                }
                result => result.map_err(|error| error.to_string())?,
            }
        }
        Ok(())
    }

    fn describe_kernel(&mut self, word: &str, rest: &str) {
        let rest = rest.trim_matches([' ', '\t', '=', '"']);
        let is_set = || evaluate(rest, &|name| self.source.constants.get(name).copied()) != Some(0);
        let known = self.source.kernels.get(&self.kernel).copied().unwrap_or_default();
        let kernel = match word {
            ".amdhsa_kernel" => {
                self.kernel = rest.into();
                Kernel::default()
            }
            // This older descriptor stands between a kernel's label and its code.
            ".amd_kernel_code_t" => {
                let Some((_, Item::Label(name))) = self.source.items.last() else { return };
                self.kernel = name.clone();
                Kernel::default()
            }
            ".amdhsa_wavefront_size32" | "enable_wavefront_size32" => {
                Kernel { is_wave32: Some(is_set()), ..known }
            }
            ".amdhsa_tg_split" => Kernel { splits_workgroups: is_set(), ..known },
            _ => return,
        };
        self.source.kernels.insert(self.kernel.clone(), kernel);
    }

    /// Tries a refused instruction for the other wave size, which then holds until the next refusal.
    fn rescue(&mut self, number: usize, line: &str, refusal: Refusal) -> SourceResult {
        let isa = self.assembler.isa;
        let instruction = without_labels(line);
        if isa.has(wavediff_isa::Features::WAVE32) {
            self.assembler.isa = Isa::of(Target { wave64: !isa.target.wave64, ..isa.target });
            if self.statements(number, instruction).is_ok() {
                return Ok(());
            }
            self.assembler.isa = isa;
        }
        let is_malformed = match refusal.rule {
            Rule::Syntax | Rule::Nesting | Rule::UndefinedSymbol | Rule::MissingOperand => true,
            Rule::UnknownOpcode => !UNITS.split(' ').any(|unit| instruction.starts_with(unit)),
            _ => false,
        };
        if is_malformed {
            return Err(refusal.into());
        }
        self.source.illegal.insert(number, (instruction.into(), refusal));
        self.source.items.push((number, Item::Fill { count: 4, size: 1, value: HOLE.into() }));
        Ok(())
    }

    fn statements(&mut self, number: usize, line: &str) -> SourceResult {
        let Reader { assembler, source, is_in_code, .. } = self;
        assembler.line(line, |statement| {
            let item = match statement {
                Statement::Assignment(name, value) => {
                    source.constants.insert(name.into(), value);
                    return;
                }
                Statement::Label(name) => Item::Label(name.into()),
                Statement::Data(directive, value) => {
                    let sizes = [".byte", ".short", ".long", ".quad"];
                    let size = 1 << sizes.iter().position(|name| *name == directive).unwrap_or(0);
                    Item::Fill { count: 1, size, value }
                }
                Statement::Instruction { instruction, symbol } => {
                    Item::Instruction(instruction, symbol.map(String::from))
                }
            };
            source.items.extend(is_in_code.then_some((number, item)));
        })
    }

    fn padding(&self, directive: &str, arguments: &str) -> Option<Item> {
        let number = |text| evaluate(text, &|name| self.source.constants.get(name).copied());
        let numbers: Vec<i64> = arguments.split(',').map(number).collect::<Option<_>>()?;
        let count = u64::try_from(numbers[0]).ok()?;
        let bytes = match directive.starts_with(".p2") {
            true => 1u64.checked_shl(count.try_into().ok()?)?,
            false => count,
        };
        let align = |word| bytes.is_power_of_two().then_some(Item::Align(bytes, word));
        let fill = |size, value| Some(Item::Fill { count, size, value });
        match (directive, &numbers[1..]) {
            (".p2align" | ".balign" | ".align", [] | [0]) => align(None),
            (".p2alignl" | ".balignl", &[word]) => align(Some(word as u32)),
            (".space" | ".zero" | ".skip" | ".fill", []) => fill(1, 0),
            (".space" | ".zero" | ".skip", &[value]) => fill(1, value),
            (".fill", &[size @ 1..=4]) => fill(size as usize, 0),
            (".fill", &[size @ 1..=4, value]) => fill(size as usize, value),
            _ => None,
        }
    }
}

/// Whether the arguments of `.section` have the flag for code.
fn is_executable(arguments: &str) -> bool {
    let flags = arguments.split(',').skip(1).map(str::trim);
    flags
        .take(2)
        .any(|flags| flags == "#execinstr" || flags.starts_with('"') && flags.contains('x'))
}

pub(crate) fn without_labels(mut line: &str) -> &str {
    while let Some((_, rest)) = line.split_once(':').filter(|(word, _)| !word.contains([' ', '\t']))
    {
        line = rest.trim_start();
    }
    line
}

/// Whether the directive says nothing about the code.
pub fn is_inert(directive: &str) -> bool {
    let is_it =
        |known: &str| directive == known || known.ends_with('_') && directive.starts_with(known);
    HARMLESS.split(' ').any(is_it)
}

pub fn is_ordinary(directive: &str) -> bool {
    is_inert(directive) || ORDINARY.split(' ').any(|known| known == directive)
}

/// The block of metadata that a directive opens.
pub fn block_opened_by(directive: &str) -> Option<&'static str> {
    BLOCKS.split(' ').find(|&block| directive.strip_prefix('.') == Some(block))
}

/// The labels that start a line.
pub fn label_names(text: &str) -> impl Iterator<Item = &str> {
    let words = text.lines().filter_map(|line| Some(line.trim_start().split_once(':')?.0));
    words.filter(|word| !word.is_empty() && !word.contains([' ', '\t', '/', ';', '#']))
}

/// The branch target of an instruction that has one.
pub fn branch_target(instruction: &Instruction) -> Option<&'static Immediate> {
    instruction.form.immediates().find(|immediate| immediate.is_label())
}

/// Machine code for address 0.
pub struct Layout {
    pub code: Vec<u8>,
    /// The address of each item.
    pub addresses: Vec<u64>,
    pub labels: FxHashMap<String, u64>,
    /// The items that only a linker could complete. They are in the code as undecodable bytes.
    pub holes: Vec<usize>,
}

impl Layout {
    /// An error has the index of the item at fault.
    pub fn of<'a>(
        items: impl Iterator<Item = &'a Item> + Clone,
        constants: &FxHashMap<String, i64>,
    ) -> std::result::Result<Layout, (usize, String)> {
        let (mut labels, mut addresses, mut end) = (FxHashMap::default(), Vec::new(), 0u64);
        for (index, item) in items.clone().enumerate() {
            addresses.push(end);
            end = match item {
                Item::Label(name) if labels.insert(name.clone(), end).is_some() => {
                    return Err((index, format!("the label '{name}' is defined twice")));
                }
                Item::Label(_) => end,
                Item::Instruction(instruction, _) => end + instruction.size() as u64,
                Item::Fill { count, size, .. } => end + count.min(&(MAX_CODE + 1)) * *size as u64,
                Item::Align(bytes, _) => end.next_multiple_of(*bytes),
            };
            if end > MAX_CODE {
                return Err((index, "the code is larger than 16 MiB".into()));
            }
        }
        let mut layout = Layout { code: Vec::new(), addresses, labels, holes: Vec::new() };
        for (index, item) in items.enumerate() {
            let next = layout.addresses.get(index + 1).copied().unwrap_or(end) as usize;
            match item {
                Item::Label(_) => {}
                Item::Instruction(instruction, None) => layout.code.extend(instruction.bytes()),
                Item::Instruction(instruction, Some(expression)) => {
                    let resolved = layout.resolve(*instruction, expression, next, constants);
                    match resolved.map_err(|why| (index, why))? {
                        Some(instruction) => layout.code.extend(instruction.bytes()),
                        None => layout.holes.push(index),
                    }
                    layout.code.resize(next, HOLE);
                }
                &Item::Fill { count, size, value } => {
                    layout.code.extend(value.to_le_bytes()[..size].repeat(count as usize));
                }
                Item::Align(_, word) => {
                    let word = word.unwrap_or(NOP).to_le_bytes();
                    let start = layout.code.len().next_multiple_of(4).min(next);
                    layout.code.resize(start, 0);
                    layout.code.extend((start..next).map(|address| word[address % 4]));
                }
            }
        }
        Ok(layout)
    }

    /// `next` is the address after the instruction.
    fn resolve(
        &self,
        mut instruction: Instruction,
        expression: &str,
        next: usize,
        constants: &FxHashMap<String, i64>,
    ) -> std::result::Result<Option<Instruction>, String> {
        let look_up = |word: &str| {
            let name = word.trim_end_matches("@rel32@lo").trim_end_matches("@rel32@hi");
            self.labels.get(name).map(|&address| address as i64).or(constants.get(name).copied())
        };
        let value = evaluate(expression, &look_up);
        if let Some(target) = branch_target(&instruction) {
            let value = value.ok_or_else(|| format!("the label '{expression}' is not defined"))?;
            let distance = value.wrapping_sub(next as i64);
            let words = i16::try_from(distance / 4).ok().filter(|_| distance % 4 == 0);
            let words = words.ok_or_else(|| format!("a branch cannot reach '{expression}'"))?;
            target.bits.set(&mut instruction.words, words.cast_unsigned().into());
            return Ok(Some(instruction));
        }
        let Some(value) = value else { return Ok(None) };
        let from_literal = value.wrapping_sub(next as i64 - 4);
        instruction.set_literal(match expression.split_once("@rel32@") {
            Some((_, half)) if half.starts_with("hi") => from_literal >> 32,
            Some(_) => from_literal,
            None => value,
        } as u32);
        Ok(Some(instruction))
    }
}
