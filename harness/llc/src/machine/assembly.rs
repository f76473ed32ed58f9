//! Inline assembly. The compiler knows only its constraints, so its code must be right whatever the
//! text does within them. The text is skipped: the inputs are compared with the evaluator's, the
//! outputs get the values that the evaluator drew, and the clobbered registers get garbage.

use std::borrow::Cow;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use wavediff_ir::{AsmEvent, Cell, Instruction, Module, Op, Trial, Type, WorkItem};
use wavediff_isa::{Features, Isa};
use wavediff_sim::launch::Executable;
use wavediff_sim::{Register, Wave, lanes_of};

use super::difference::{Difference, Ending};

const START: &str = "wavediff.asm";
const END: &str = "wavediff.end";

/// With a label around each piece of assembly. The first label's name tells which registers llc
/// gave to the operands, and stands before an instruction at which the simulator can stop.
pub fn with_marked_assembly(module: &Module) -> Cow<'_, Module> {
    let mut marked = Cow::Borrowed(module);
    for (function, original) in module.functions.iter().enumerate() {
        for (index, instruction) in original.body.iter().enumerate() {
            let Op::Asm(asm) = &instruction.op else { continue };
            let mut name = format!("{START} ${{:uid}} {function} {index}");
            for (number, constraint) in asm.operand_constraints().enumerate() {
                name += &if is_register(constraint) { format!(" ${number}") } else { " -".into() };
            }
            let mut asm = (**asm).clone();
            asm.template = format!("\"{name}\":\ns_nop 0\n{}\n\"{END} ${{:uid}}\":", asm.template);
            marked.to_mut().functions[function].body[index].op = Op::Asm(Arc::new(asm));
        }
    }
    marked
}

fn is_register(constraint: &str) -> bool {
    let name = constraint.trim_start_matches(['=', '&']);
    ["v", "s", "a", "r", "^VA"].contains(&name)
        || name.starts_with('{')
        || name.parse::<usize>().is_ok()
}

/// One piece of assembly in the code.
struct Site {
    function: usize,
    instruction: usize,
    end: u64,
    /// As llc prints each, or `-` for a constant.
    operands: Vec<String>,
}

/// By the address of the instruction that marks each.
#[derive(Default)]
pub struct Sites(FxHashMap<u64, Site>);

impl Sites {
    pub fn of(executable: &Executable) -> Sites {
        let site = |name: &str| {
            let mut words = name.strip_prefix(START)?.split_whitespace();
            let end = executable.symbol(&format!("{END} {}", words.next()?))?.start;
            let (function, instruction) =
                (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
            Some(Site { function, instruction, end, operands: words.map(Into::into).collect() })
        };
        let symbols = executable.symbols();
        Sites(symbols.filter_map(|(name, address)| Some((address, site(name)?))).collect())
    }
}

/// Registers in a row.
struct Registers {
    words: Vec<Register>,
    /// 16 for the upper half of one.
    first_bit: u64,
}

impl Registers {
    /// From `v7`, `v7.h`, `s[4:7]`, `vcc` or `m0`. Nothing if they are fewer than `count`.
    fn named(name: &str, count: usize) -> Option<Registers> {
        let (name, first_bit) = match name.strip_suffix(".h") {
            Some(whole) => (whole, 16),
            None => (name.trim_end_matches(".l"), 0),
        };
        let words = match name {
            "vcc" => vec![Register::VccLo, Register::VccHi],
            "vcc_lo" => vec![Register::VccLo],
            "vcc_hi" => vec![Register::VccHi],
            "m0" => vec![Register::M0],
            _ => {
                let (file, numbers) = name.split_at_checked(1)?;
                let file = match file {
                    "v" => Register::Vgpr,
                    "s" => Register::Sgpr,
                    "a" => Register::Agpr,
                    _ => return None,
                };
                let numbers = numbers.trim_matches(['[', ']']);
                let (first, last): (u8, u8) = match numbers.split_once(':') {
                    Some((first, last)) => (first.parse().ok()?, last.parse().ok()?),
                    None => (numbers.parse().ok()?, numbers.parse().ok()?),
                };
                (first..=last).map(file).collect()
            }
        };
        (words.len() >= count).then_some(Registers { words, first_bit })
    }

    fn holding(name: &str, ty: &Type) -> Option<Registers> {
        Registers::named(name, ty.bits().div_ceil(32) as usize).filter(|all| all.are_free())
    }

    /// Whether none holds the stack's pointers. llc warns that it does not preserve these.
    fn are_free(&self) -> bool {
        !self.words.iter().any(|word| matches!(word, Register::Sgpr(32..=34)))
    }

    /// Each part of 16 bits of a leaf: its register, its place there, and its place in the leaf.
    fn halves(&self, bit: u64, width: u32) -> impl Iterator<Item = (Register, u64, u64)> {
        (0..u64::from(width)).step_by(16).map(move |own| {
            let at = self.first_bit + bit + own;
            (self.words[at as usize / 32], at % 32, own)
        })
    }

    fn read(&self, wave: &Wave, lane: usize, bit: u64, width: u32) -> u64 {
        let mut bits = 0;
        for (register, shift, own) in self.halves(bit, width) {
            let word = wave.lanes(register)[if register.is_vector() { lane } else { 0 }];
            bits |= u64::from(word >> shift & 0xffff) << own;
        }
        bits
    }

    fn write(&self, wave: &mut Wave, lane: usize, bit: u64, width: u32, bits: u64) {
        for (register, shift, own) in self.halves(bit, width) {
            let merged =
                |old: u32| old & !(0xffff << shift) | ((bits >> own) as u32 & 0xffff) << shift;
            if register.is_vector() {
                let word = &mut wave.lanes_mut(register)[lane];
                *word = merged(*word);
            } else {
                wave.set(register, merged(wave.get(register)));
            }
        }
    }
}

/// The function, the instruction and the work-item.
type Key = (usize, usize, usize);

/// Stands in for all assembly during one run.
pub struct Assembly<'a> {
    module: &'a Module,
    sites: &'a Sites,
    has_halves: bool,
    items: &'a [WorkItem],
    /// With how many of them the code has passed.
    events: FxHashMap<Key, (Vec<&'a AsmEvent>, usize)>,
    /// Of the first fault or obstacle.
    outcome: Option<Result<Difference, Ending>>,
}

impl<'a> Assembly<'a> {
    pub fn new(
        module: &'a Module,
        sites: &'a Sites,
        isa: &Isa,
        items: &'a [WorkItem],
        trial: &'a Trial,
    ) -> Assembly<'a> {
        let mut events = FxHashMap::<Key, (Vec<_>, usize)>::default();
        for event in &trial.asm {
            events
                .entry((event.function, event.instruction, event.item))
                .or_default()
                .0
                .push(event);
        }
        let has_halves = isa.has(Features::HALVES);
        Assembly { module, sites, has_halves, items, events, outcome: None }
    }

    /// To be shown each instruction that has run.
    #[inline]
    pub fn observe(&mut self, wave_index: usize, address: u64, wave: &mut Wave) {
        if !self.sites.0.is_empty()
            && let Some(site) = self.sites.0.get(&address)
        {
            wave.pc = site.end;
            if self.outcome.is_none() && self.pass(site, wave_index as u32, wave).is_none() {
                let why = "its inline assembly has an operand in registers that are not modelled";
                self.outcome = Some(Err(Ending::Unsupported(why.into())));
            }
        }
    }

    fn pass(&mut self, site: &Site, wave_index: u32, wave: &mut Wave) -> Option<()> {
        let instruction = self.module.functions.get(site.function)?.body.get(site.instruction)?;
        let Op::Asm(asm) = &instruction.op else { return None };
        let results: Vec<&Type> = match &instruction.ty {
            Type::Void => Vec::new(),
            ty if ty.is_aggregate() => ty.members().map(|member| member.0).collect(),
            ty => vec![ty],
        };
        let types = results.iter().copied().chain(instruction.operands.iter().map(|each| &each.ty));
        let mut operands = Vec::new();
        for (name, ty) in site.operands.iter().zip(types) {
            // Without instructions on halves, each half gets a register of its own.
            let is_packed = ty.element()?.bits() != 16 || self.has_halves;
            let registers = if name == "-" { None } else { Some(Registers::holding(name, ty)?) };
            operands.push(is_packed.then_some((ty, registers))?);
        }
        let (outputs, inputs) = operands.split_at_checked(results.len())?;

        let mut drawn = Vec::new();
        for (item, &WorkItem { lane, .. }) in
            self.items.iter().enumerate().filter(|(_, item)| item.wave == wave_index)
        {
            let (events, passed) =
                self.events.entry((site.function, site.instruction, item)).or_default();
            let is_active = wave.exec() >> lane & 1 == 1;
            drawn.extend(events.first().map(|event| (lane as usize, is_active, &event.outputs)));
            if is_active && is_compared(instruction) {
                let difference = match events.get(*passed) {
                    Some(event) => input_difference(inputs, &event.inputs, wave, lane as usize),
                    None => Some(count_difference(events.len(), "more")),
                };
                *passed += 1;
                if let Some(difference) = difference {
                    self.outcome = Some(Ok(Difference { item: Some(item), ..difference }));
                    return Some(());
                }
            }
        }
        clobber(&asm.constraints, wave);
        for (lane, is_active, leaves) in drawn {
            let mut leaves = leaves.iter();
            for (ty, registers) in outputs {
                let registers = registers.as_ref()?;
                for (leaf, &bits) in ty.leaves().into_iter().zip(&mut leaves) {
                    if is_active || !registers.words[0].is_vector() {
                        registers.write(wave, lane, leaf.bit_offset, leaf.scalar.bits(), bits);
                    }
                }
            }
        }
        Some(())
    }

    /// What was wrong on the way. A run may well go astray after that.
    pub fn take_difference(&mut self) -> Result<Option<Difference>, Ending> {
        self.outcome.take().transpose()
    }

    /// After a run that has ended, whether the code has left out assembly.
    pub fn omission(&self) -> Option<Difference> {
        let omitted = self.events.iter().filter(|&(&(function, index, _), (events, passed))| {
            *passed < events.len() && is_compared(&self.module.functions[function].body[index])
        });
        let (&(.., item), (events, passed)) = omitted.min_by_key(|(key, _)| **key)?;
        Some(Difference { item: Some(item), ..count_difference(events.len(), passed) })
    }
}

/// Other assembly may be moved to where it runs more or less often.
fn is_compared(instruction: &Instruction) -> bool {
    matches!(&instruction.op, Op::Asm(asm) if asm.keywords.contains("sideeffect"))
        && !instruction.operands.is_empty()
}

fn count_difference(expected: usize, actual: impl ToString) -> Difference {
    Difference::wrong(format!("{expected} runs of its inline assembly"), actual.to_string())
}

fn input_difference(
    inputs: &[(&Type, Option<Registers>)],
    expected: &[Cell],
    wave: &Wave,
    lane: usize,
) -> Option<Difference> {
    let mut expected = expected.iter();
    for (number, (ty, registers)) in inputs.iter().enumerate() {
        for (at, (leaf, cell)) in ty.leaves().into_iter().zip(&mut expected).enumerate() {
            let Some(registers) = registers else { continue };
            let actual = registers.read(wave, lane, leaf.bit_offset, leaf.scalar.bits());
            if !cell.admits(leaf.scalar, actual) {
                let (expected, actual) = (cell.describe(leaf.scalar), Cell::exact(actual));
                let place = format!("element {at} of input {number} of its inline assembly");
                return Some(Difference::wrong(
                    format!("{expected} in {place}"),
                    actual.describe(leaf.scalar),
                ));
            }
        }
    }
    None
}

fn clobber(constraints: &str, wave: &mut Wave) {
    let names =
        constraints.split(',').filter_map(|each| each.strip_prefix("~{")?.strip_suffix('}'));
    let active = wave.exec();
    for register in names.filter_map(|name| Registers::named(name, 1)).flat_map(|all| all.words) {
        match register {
            // llc reserves these, the first four for the descriptor of scratch.
            Register::Sgpr(0..4 | 32..=34) | Register::M0 => {}
            _ if register.is_vector() => {
                let lanes = wave.lanes_mut(register);
                lanes_of(active).for_each(|lane| lanes[lane] = garbled(lanes[lane]));
            }
            _ => wave.set(register, garbled(wave.get(register))),
        }
    }
}

fn garbled(word: u32) -> u32 {
    word.wrapping_mul(0x9e37_79b1).wrapping_add(0x7f4a_7c15)
}
