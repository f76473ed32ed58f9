//! Takes programs that share a target through llvm-mc, llvm-objdump, and llvm-mc again.

use wavediff_core::{Cause, Kind, Result, Stage, gist};
use wavediff_isa::{Isa, Subtarget};
use wavediff_llvm::{Disassembled, Mc, NoObject, Piece, Reply};

use super::compare::{Loaded, Pair};
use super::dump::{self, Dump, Shown};
use super::flaw::{Basis, Check, DESCRIPTOR_TABLES, Flaw};
use super::model::Model;
use super::program::{MARKER, Naming, Program};

/// How many refused lines of a printed descriptor are left out, so that the rest can be compared.
const REPAIRS: usize = 3;

pub enum Ending {
    Untried,
    Refused,
    /// A tool refuses it as it may, for this reason.
    Declined(String),
    /// Some of it could not be compared, for this reason.
    Partial(&'static str),
    Compared,
}

pub struct Member<'a> {
    pub program: &'a Program,
    pub model: &'a Model,
    pub naming: Naming,
    pub steps: Steps,
}

/// The steps after the first assembly. Each takes several processes.
#[derive(Clone, Copy)]
pub struct Steps {
    pub dumps: bool,
    pub reprints: bool,
}

impl Steps {
    pub const ALL: Steps = Steps { dumps: true, reprints: true };

    /// Those that it may take to meet a cause again.
    pub fn to_meet(cause: &Cause, has_table: bool) -> Steps {
        let is_dumped = cause.stage == Stage::Disassembler;
        Steps {
            dumps: is_dumped || (cause.kind == Kind::AcceptsInvalid && !has_table),
            reprints: !is_dumped && matches!(cause.kind, Kind::Roundtrip | Kind::Crash),
        }
    }
}

pub struct Outcome {
    pub ending: Ending,
    pub flaws: Vec<Flaw>,
}

pub struct Batch<'a> {
    pub mc: Mc,
    pub isa: &'static Isa,
    pub subtarget: Subtarget,
    pub members: Vec<Member<'a>>,
}

/// The directives that llvm-objdump prints for one kernel.
struct Printed {
    member: usize,
    kernel: usize,
    lines: Vec<String>,
    is_whole: bool,
}

impl Batch<'_> {
    pub fn judge(&self, max_deaths: usize) -> Result<Vec<Outcome>> {
        let untried = |_| Outcome { ending: Ending::Untried, flaws: Vec::new() };
        let mut outcomes: Vec<Outcome> = self.members.iter().map(untried).collect();
        let texts: Vec<String> =
            self.members.iter().map(|own| own.naming.render(own.program)).collect();
        for piece in self.mc.objects(&texts, max_deaths)? {
            match piece {
                Piece::Failed(index, failure) => {
                    outcomes[index] = self.members[index].without_object(failure)
                }
                Piece::Passed(indices, file) => {
                    let theirs = self.load(&file)?;
                    for &index in &indices {
                        outcomes[index] = self.compare(index, &theirs);
                    }
                    let dumped = self.going_on(&indices, &outcomes, |steps| steps.dumps);
                    self.dump(&dumped, &file, &theirs, &mut outcomes)?;
                    let reprinted = self.going_on(&indices, &outcomes, |steps| steps.reprints);
                    self.reprint(&reprinted, &texts, &theirs, &mut outcomes)?;
                }
            }
        }
        Ok(outcomes)
    }

    /// An object that should not have been made says nothing of the later steps.
    fn going_on(
        &self,
        indices: &[usize],
        outcomes: &[Outcome],
        wants: fn(Steps) -> bool,
    ) -> Vec<usize> {
        let is_valid = |index: usize| {
            outcomes[index].flaws.iter().all(|flaw| flaw.kind != Kind::AcceptsInvalid)
        };
        indices
            .iter()
            .copied()
            .filter(|&index| wants(self.members[index].steps) && is_valid(index))
            .collect()
    }

    fn load<'a>(&self, file: &'a [u8]) -> Result<Loaded<'a>> {
        let broken = |error| {
            wavediff_llvm::Error::Broken(
                self.mc.build.llvm_mc.clone(),
                format!("its object cannot be read: {error}"),
            )
        };
        Ok(Loaded::new(file).map_err(broken)?)
    }

    fn pair<'a>(&'a self, index: usize, theirs: &'a Loaded<'a>) -> Pair<'a> {
        let Member { model, naming, .. } = self.members[index];
        Pair { model, theirs, naming, subtarget: &self.subtarget }
    }

    fn compare(&self, index: usize, theirs: &Loaded) -> Outcome {
        let (pair, mut flaws) = (self.pair(index, theirs), Vec::new());
        for invalid in &pair.model.invalid {
            let basis = if invalid.is_of_descriptor {
                DESCRIPTOR_TABLES
            } else {
                Basis::Law("A value that does not fit its field must be refused.")
            };
            let sides = [format!("refuses it: {}", invalid.why), "makes an object of it".into()];
            flaws.push(Flaw::of_assembler(
                Kind::AcceptsInvalid,
                invalid.cause.clone(),
                basis,
                sides,
                Check::Refusal,
            ));
        }
        if !flaws.is_empty() {
            return Outcome { ending: Ending::Compared, flaws };
        }
        pair.model.kernels.iter().for_each(|kernel| pair.descriptor_flaws(kernel, &mut flaws));
        let ending =
            pair.layout_flaws(&mut flaws).map_or_else(Ending::Partial, |()| Ending::Compared);
        Outcome { ending, flaws }
    }

    /// Has llvm-mc print the programs, and assembles that text.
    fn reprint(
        &self,
        indices: &[usize],
        texts: &[String],
        theirs: &Loaded,
        outcomes: &mut [Outcome],
    ) -> Result<()> {
        let own: Vec<String> = indices.iter().map(|&index| texts[index].clone()).collect();
        let (mut owners, mut printed) = (Vec::new(), Vec::new());
        for piece in self.mc.reprint(&own)? {
            match piece {
                Piece::Passed(positions, output) => {
                    let parts = split_at_markers(&output);
                    for (position, part) in positions.into_iter().zip(parts) {
                        let preamble = self.members[indices[position]].naming.preamble();
                        owners.push(indices[position]);
                        printed.push(preamble + &part);
                    }
                }
                Piece::Failed(position, NoObject::Died(death)) => {
                    let (index, check) =
                        (indices[position], Check::Reprinted(Check::Acceptance.into()));
                    outcomes[index].flaws.push(Flaw::of_death(
                        Stage::Assembler,
                        &death,
                        self.members[index].model,
                        check,
                    ));
                }
                // Some values are known only once the sections are laid out.
                Piece::Failed(_, NoObject::Refused(..)) => {}
            }
        }
        for piece in self.mc.objects(&printed, usize::MAX)? {
            match piece {
                Piece::Passed(positions, file) => {
                    let again = self.load(&file)?;
                    for index in positions.into_iter().map(|position| owners[position]) {
                        self.pair(index, theirs).reprint_flaws(&again, &mut outcomes[index].flaws);
                    }
                }
                Piece::Failed(position, failure) => {
                    let index = owners[position];
                    outcomes[index]
                        .flaws
                        .extend(self.members[index].unprintable(&printed[position], failure));
                }
            }
        }
        Ok(())
    }

    fn dump(
        &self,
        indices: &[usize],
        file: &[u8],
        theirs: &Loaded,
        outcomes: &mut [Outcome],
    ) -> Result<()> {
        if !self.mc.dialect.disassembles {
            return Ok(());
        }
        let (mut owners, mut groups) = (Vec::new(), Vec::new());
        for &index in indices {
            let Member { model, naming, .. } = self.members[index];
            let is_shown = |(at, own): &(usize, &super::model::Section)| {
                (own.is_code && (own.is_cut || !own.bytes.is_empty()))
                    || model.kernels.iter().any(|kernel| kernel.section == *at)
            };
            let names = model
                .sections
                .iter()
                .enumerate()
                .filter(is_shown)
                .map(|(_, own)| naming.of(&own.name));
            let names: Vec<String> = names.filter(|name| theirs.section(name).is_some()).collect();
            if !names.is_empty() {
                owners.push(index);
                groups.push(names);
            }
        }
        let pieces = match self.mc.dumps(file, &groups) {
            Err(error) if error.is_unsupported() => {
                owners.iter().for_each(|&index| {
                    outcomes[index].ending = Ending::Partial("llvm-objdump is missing")
                });
                return Ok(());
            }
            pieces => pieces?,
        };
        let (mut printed, mut shown) = (Vec::new(), Vec::<(usize, Shown)>::new());
        for piece in pieces {
            let (positions, output) = match piece {
                Piece::Passed(positions, output) => (positions, output),
                Piece::Failed(position, failure) => {
                    outcomes[owners[position]]
                        .flaws
                        .push(self.members[owners[position]].undumpable(failure));
                    continue;
                }
            };
            let dump = Dump::read(&output);
            for member in positions.into_iter().map(|position| owners[position]) {
                let (pair, Outcome { ending, flaws }) =
                    (self.pair(member, theirs), &mut outcomes[member]);
                for (kernel, own) in pair.model.kernels.iter().enumerate() {
                    let lines = dump.descriptor(pair, own, flaws);
                    printed.extend(lines.map(|lines| Printed {
                        member,
                        kernel,
                        lines,
                        is_whole: true,
                    }));
                }
                for section in pair
                    .model
                    .sections
                    .iter()
                    .filter(|own| own.is_code && matches!(ending, Ending::Compared))
                {
                    shown.extend(
                        dump.instructions(self.isa, pair, section, flaws)
                            .into_iter()
                            .map(|own| (member, own)),
                    );
                }
            }
        }
        let codes: Vec<&[u8]> = shown.iter().map(|(_, own)| &own.code[..]).collect();
        for ((member, own), reply) in shown.iter().zip(self.mc.disassemble(&codes, usize::MAX)?) {
            if let Reply::Answer(Disassembled::Instruction(text)) = reply {
                outcomes[*member].flaws.extend(own.flaw(&text));
            }
        }
        // A descriptor that is wrong already says nothing of the disassembler.
        printed.retain(|own| {
            outcomes[own.member].flaws.iter().all(|flaw| flaw.kind != Kind::AcceptsInvalid)
        });
        for _ in 0..=REPAIRS {
            printed = self.reassemble(printed, theirs, outcomes)?;
        }
        Ok(())
    }

    /// Gives back those with a line that is refused, without that line.
    fn reassemble(
        &self,
        mut printed: Vec<Printed>,
        theirs: &Loaded,
        outcomes: &mut [Outcome],
    ) -> Result<Vec<Printed>> {
        let head = |own: &Printed| {
            let header: String =
                self.members[own.member].program.header().flat_map(|line| [line, "\n"]).collect();
            header + ".rodata\n.p2align 6\n"
        };
        let texts: Vec<String> =
            printed.iter().map(|own| head(own) + &own.lines.join("\n") + "\n").collect();
        let mut is_repaired = vec![false; printed.len()];
        for piece in self.mc.objects(&texts, usize::MAX)? {
            match piece {
                Piece::Passed(positions, file) => {
                    let again = self.load(&file)?;
                    for own in positions.into_iter().map(|position| &printed[position]) {
                        let pair = self.pair(own.member, theirs);
                        outcomes[own.member].flaws.extend(dump::changed_fields(
                            pair,
                            &pair.model.kernels[own.kernel],
                            &own.lines,
                            &again,
                            own.is_whole,
                        ));
                    }
                }
                Piece::Failed(position, NoObject::Died(death)) => {
                    let member = printed[position].member;
                    outcomes[member].flaws.push(Flaw::of_death(
                        Stage::Assembler,
                        &death,
                        self.members[member].model,
                        Check::Survival,
                    ));
                }
                Piece::Failed(position, NoObject::Refused(message, line)) => {
                    let own = &mut printed[position];
                    let at = line.and_then(|line| line.checked_sub(head(own).lines().count()));
                    let at = at.filter(|at| (1..own.lines.len() - 1).contains(at));
                    let line = at.map_or(String::new(), |at| own.lines.remove(at));
                    // Leaving out a line that is required draws an error of its own.
                    if at.is_some() || own.is_whole {
                        outcomes[own.member].flaws.push(dump::refused_line(&line, &message));
                    }
                    (own.is_whole, is_repaired[position]) = (false, at.is_some());
                }
            }
        }
        Ok(printed
            .into_iter()
            .zip(is_repaired)
            .filter_map(|(own, is_repaired)| is_repaired.then_some(own))
            .collect())
    }
}

/// The text of each program of a batch, or all of it if there is no marker.
fn split_at_markers(output: &str) -> Vec<String> {
    let mut parts = vec![String::new()];
    for line in output.lines() {
        if line.contains(MARKER) {
            parts.push(String::new());
        } else if let Some(part) = parts.last_mut() {
            part.extend([line, "\n"]);
        }
    }
    parts.split_off(usize::from(parts.len() > 1))
}

impl Member<'_> {
    fn without_object(&self, failure: NoObject) -> Outcome {
        let flawed = |flaw| Outcome { ending: Ending::Compared, flaws: vec![flaw] };
        let (message, line) = match failure {
            NoObject::Died(death) => {
                return flawed(Flaw::of_death(
                    Stage::Assembler,
                    &death,
                    self.model,
                    Check::Survival,
                ));
            }
            NoObject::Refused(..) if !self.model.invalid.is_empty() => {
                return Outcome { ending: Ending::Refused, flaws: Vec::new() };
            }
            NoObject::Refused(message, line) => (message, line),
        };
        let mut end = self.naming.preamble().lines().count();
        let statement = self.program.statements.iter().position(|statement| {
            end += statement.lines().count();
            line.is_some_and(|line| line < end)
        });
        // A release may be older than a directive.
        let is_unknown = message.starts_with("unknown") && message.contains("directive");
        match statement.and_then(|index| self.model.firm.get(&index)).filter(|_| !is_unknown) {
            Some(cause) => {
                let basis = Basis::Open("AMDGPUUsage allows it, but may describe another release.");
                let sides = ["takes it".into(), format!("refuses it: {message}")];
                flawed(Flaw::of_assembler(
                    Kind::RejectsValid,
                    cause.clone(),
                    basis,
                    sides,
                    Check::Acceptance,
                ))
            }
            None => Outcome { ending: Ending::Declined(message), flaws: Vec::new() },
        }
    }

    /// The text that llvm-mc printed gives no object.
    fn unprintable(&self, printed: &str, failure: NoObject) -> Option<Flaw> {
        let check = Check::Reprinted(Check::Acceptance.into());
        let (message, line) = match failure {
            NoObject::Died(death) => {
                return Some(Flaw::of_death(Stage::Assembler, &death, self.model, check));
            }
            NoObject::Refused(message, line) => {
                (message, line.and_then(|line| printed.lines().nth(line)).unwrap_or("").trim())
            }
        };
        // The other lanes judge an instruction that names no symbol.
        if line.starts_with(char::is_alphabetic) && self.model.fields.is_empty() {
            return None;
        }
        let law = Basis::Law("The assembler must accept what it prints.");
        let sides = [
            "expects text that assembles".into(),
            format!("prints `{line}`, which it then refuses: {message}"),
        ];
        Some(Flaw::of_assembler(
            Kind::Roundtrip,
            format!("printed:{}", gist(&message)),
            law,
            sides,
            check,
        ))
    }

    fn undumpable(&self, failure: NoObject) -> Flaw {
        let check = Check::Dumps("-D", "elf64-amdgpu".into());
        match failure {
            NoObject::Died(death) => Flaw::of_death(Stage::Disassembler, &death, self.model, check),
            NoObject::Refused(message, _) => {
                let law = Basis::Law("The disassembler must read what the assembler writes.");
                let sides =
                    ["expects a listing".into(), format!("cannot dump its object: {message}")];
                Flaw::of_objdump(Kind::Undecoded, "object".into(), law, sides, check)
            }
        }
    }
}
