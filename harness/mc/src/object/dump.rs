//! Holds what llvm-objdump prints to the laws.

use rustc_hash::FxHashMap;
use wavediff_core::{Kind, gist};
use wavediff_isa::Isa;

use super::compare::{Loaded, Pair, differences};
use super::descriptor::{Entry, PREFIX, SGPRS, counts_sgprs, directives_of};
use super::flaw::{Basis, Check, Flaw};
use super::model::{Content, Kernel, Section};
use super::program::split_word;
use crate::input::listing::listed;
use crate::source::branch_target;

const SAME_OBJECT: Basis = Basis::Law("What llvm-objdump prints must assemble to the same object.");

/// The output for one object.
#[derive(Default)]
pub struct Dump<'a> {
    /// The lines under each symbol of a descriptor.
    descriptors: FxHashMap<&'a str, Vec<&'a str>>,
    /// By section and offset.
    instructions: FxHashMap<(&'a str, usize), &'a str>,
}

/// The bytes of an instruction, and the text that llvm-objdump has for them.
pub struct Shown {
    pub code: Vec<u8>,
    pub text: String,
}

impl<'a> Dump<'a> {
    pub fn read(output: &'a str) -> Dump<'a> {
        let (mut dump, mut section, mut kernel) = (Dump::default(), "", None);
        for line in output.lines().filter(|line| !line.is_empty()) {
            let address =
                || usize::from_str_radix(line.split_once("// ")?.1.split_once(':')?.0, 16).ok();
            if let Some(name) = line.strip_prefix("Disassembly of section ") {
                (section, kernel) = (name.trim_end_matches(':'), None);
            } else if let Some((_, symbol)) =
                line.strip_suffix(">:").and_then(|head| head.split_once(" <"))
            {
                kernel = symbol.strip_suffix(".kd");
            } else if let Some(kernel) = kernel {
                let lines = dump.descriptors.entry(kernel).or_default();
                if lines.last() != Some(&".end_amdhsa_kernel") {
                    lines.push(line.trim());
                }
            } else if let Some(address) = address() {
                dump.instructions.insert((section, address), line);
            }
        }
        dump
    }

    /// Gives the directives that it prints for the descriptor, if it can read that.
    pub fn descriptor(
        &self,
        pair: Pair,
        kernel: &Kernel,
        flaws: &mut Vec<Flaw>,
    ) -> Option<Vec<String>> {
        let lines = self.descriptors.get(&*pair.naming.of(&kernel.name))?;
        if lines.last() != Some(&".end_amdhsa_kernel") {
            let said = lines
                .iter()
                .find(|line| line.contains("rror"))
                .map_or("", |line| line.rsplit(".kd").next().unwrap_or(line));
            flaws.push(
                match kernel.entries.iter().find(|entry| {
                    kernel.descriptor.is_none() && is_novel(pair, entry) && entry.value != Some(0)
                }) {
                    Some(entry) => lost_value(entry, "a descriptor that it cannot read".into()),
                    None => Flaw::of_objdump(
                        Kind::Undecoded,
                        format!("descriptor:{}", gist(said)).trim_end_matches(':').into(),
                        Basis::Law("The disassembler must read what the assembler writes."),
                        [
                            "expects its directives".into(),
                            format!("cannot decode the descriptor{said}"),
                        ],
                        Check::Dumps("-D", ".end_amdhsa_kernel".into()),
                    ),
                },
            );
            return None;
        }
        let directives: Vec<&str> =
            lines.iter().copied().filter(|line| line.starts_with('.')).collect();
        // With a table, we know which values fit.
        for entry in kernel
            .entries
            .iter()
            .filter(|entry| kernel.descriptor.is_none() && !counts_sgprs(&entry.name))
        {
            let mut printed = directives.iter().map(|line| split_word(line));
            let printed = printed.find(|(name, _)| name.strip_prefix(PREFIX) == Some(&entry.name));
            let Some((printed, written)) =
                printed.and_then(|(_, value)| value.parse::<i64>().ok()).zip(entry.value)
            else {
                continue;
            };
            // A count may be rounded up.
            if written < 0 || printed < written {
                flaws.push(lost_value(entry, format!("a descriptor that reads back as {printed}")));
            }
        }
        Some(directives.into_iter().map(String::from).collect())
    }

    /// Checks the targets of branches, and gives the other instructions.
    pub fn instructions(
        &self,
        isa: &'static Isa,
        pair: Pair,
        section: &Section,
        flaws: &mut Vec<Flaw>,
    ) -> Vec<Shown> {
        let (name, mut shown) = (pair.naming.of(&section.name), Vec::new());
        let Some(id) = pair.id_of(section) else { return shown };
        let theirs = pair.theirs.object.section(id);
        for (range, _) in
            section.pieces.iter().filter(|(_, content)| *content == Content::Instruction)
        {
            let Some((line, code)) =
                self.instructions.get(&(&*name, range.start)).zip(theirs.data.get(range.clone()))
            else {
                continue;
            };
            let text = listed(line).text;
            let Some((instruction, target)) =
                isa.decode(code).ok().and_then(|own| Some((own, branch_target(&own)?)))
            else {
                shown.push(Shown { code: code.into(), text: text.into() });
                continue;
            };
            let address =
                range.end as i64 + 4 * i64::from(target.bits.get(&instruction.words) as i16);
            let is_relocated =
                !theirs.relocations_in(range.start as u64..range.end as u64).is_empty();
            if is_relocated || !(0..theirs.size as i64).contains(&address) {
                continue;
            }
            let note =
                line.strip_suffix('>').and_then(|line| line.rsplit_once('<')).map(|(_, note)| note);
            for said in text.rsplit([' ', ',']).take(1).chain(note) {
                let (symbol, offset) = said.split_once("+0x").unwrap_or((said, "0"));
                let start =
                    if symbol == name { Some((id, 0)) } else { pair.theirs.place_of(symbol) };
                let place = start
                    .zip(u64::from_str_radix(offset, 16).ok())
                    .map(|((id, start), offset)| (id, start + offset));
                if place.is_some_and(|place| place != (id, address as u64)) {
                    let sides = [
                        format!("has the branch at {:#x} go to {address:#x}", range.start),
                        format!("says that it goes to {said}"),
                    ];
                    let check = Check::DumpLacks("-d", said.into());
                    flaws.push(Flaw::of_objdump(
                        Kind::WrongText,
                        "objdump:branch-target".into(),
                        SAME_OBJECT,
                        sides,
                        check,
                    ));
                }
            }
        }
        shown
    }
}

/// Whether we know no field for the directive.
fn is_novel(pair: Pair, entry: &Entry) -> bool {
    directives_of(pair.subtarget).all(|own| own.name != entry.name)
}

fn lost_value(entry: &Entry, result: String) -> Flaw {
    let sides = [
        format!("expects an error for {PREFIX}{} {}", entry.name, entry.value.unwrap_or(0)),
        format!("makes {result}"),
    ];
    let law = Basis::Law("A number that does not fit its field must be refused.");
    Flaw::of_assembler(Kind::AcceptsInvalid, entry.cause("too-wide"), law, sides, Check::Refusal)
}

impl Shown {
    /// `text` is what llvm-mc prints for the same bytes, which the `bytes` lane judges.
    pub fn flaw(&self, text: &str) -> Option<Flaw> {
        let words = |text: &str| {
            text.split(';').next().unwrap_or("").split_whitespace().collect::<Vec<_>>().join(" ")
        };
        let (dumped, expected) = (words(&self.text), words(text));
        let sides = [
            format!("expects `{expected}`, as from llvm-mc"),
            format!("prints `{dumped}` in llvm-objdump"),
        ];
        let check = Check::Dumps("-d", expected.clone());
        (dumped != expected).then(|| {
            Flaw::of_objdump(
                Kind::WrongText,
                "objdump:instruction".into(),
                SAME_OBJECT,
                sides,
                check,
            )
        })
    }
}

/// The assembler refuses this line of a descriptor that llvm-objdump prints.
pub fn refused_line(line: &str, message: &str) -> Flaw {
    let directive = split_word(line).0;
    let part = if directive.starts_with(PREFIX) {
        directive[1..].into()
    } else {
        format!("descriptor:{}", gist(message))
    };
    let sides = [
        "expects text that assembles".into(),
        format!("prints `{line}`, which it then refuses: {message}"),
    ];
    Flaw::of_objdump(
        Kind::Roundtrip,
        format!("{part}:refused"),
        SAME_OBJECT,
        sides,
        Check::DumpLacks("-D", line.into()),
    )
}

/// `again` is the object of the printed `lines`. `is_whole` unless some had to be left out.
pub fn changed_fields(
    pair: Pair,
    kernel: &Kernel,
    lines: &[String],
    again: &Loaded,
    is_whole: bool,
) -> Vec<Flaw> {
    let name = pair.naming.of(&kernel.name);
    let Some((first, second)) = pair.theirs.descriptor(&name).zip(again.descriptor(&name)) else {
        return Vec::new();
    };
    let mut flaws = Vec::new();
    for (field, index) in differences(pair.subtarget, &first, &second, &[!0; 16]) {
        if field == SGPRS && !is_whole {
            continue;
        }
        // A field that we do not know goes by the directive that is not printed.
        let is_unprinted = |entry: &&Entry| {
            !counts_sgprs(&entry.name) && lines.iter().all(|line| !line.contains(&entry.name))
        };
        let unprinted = kernel
            .entries
            .iter()
            .find(is_unprinted)
            .filter(|_| directives_of(pair.subtarget).all(|own| own.name != field));
        let field = unprinted.map_or(field, |entry| &entry.name);
        let sides = [
            format!(
                "expects {:#010x} at byte {} of the descriptor again, for {PREFIX}{field}",
                first[index],
                4 * index
            ),
            format!("prints directives that assemble to {:#010x}", second[index]),
        ];
        let written =
            kernel.entries.iter().find(|entry| entry.name == field).and_then(|entry| entry.value);
        let check = Check::Dumps(
            "-D",
            format!("{PREFIX}{field} {}", written.map_or(String::new(), |value| value.to_string())),
        );
        flaws.push(Flaw::of_objdump(
            Kind::Roundtrip,
            format!("amdhsa_{field}"),
            SAME_OBJECT,
            sides,
            check,
        ));
    }
    flaws
}
