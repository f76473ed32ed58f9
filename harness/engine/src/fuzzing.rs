//! The properties behind the cargo-fuzz targets. `cargo test` runs them too, briefly.

use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use arbitrary::{Result, Unstructured};
use rustc_hash::FxHashSet;
use wavediff_isa::selector::LITERAL;
use wavediff_isa::{Encoding, Instruction, Isa, Rule, Target};
use wavediff_llvm::Build;
use wavediff_sim::Comparison;

use crate::lanes::mc::case::{Case, McLane};
use crate::lanes::mc::catalog::Catalog;
use crate::lanes::mc::coverage::Points;
use crate::lanes::mc::detective::Detective;
use crate::lanes::mc::generate::{UNIT_SIZE, random};
use crate::lanes::mc::oracle::Oracle;
use crate::store::Store;

/// A chip of every table, and the features that change its forms.
pub static CATALOGS: LazyLock<Vec<&'static Catalog>> = LazyLock::new(|| {
    let mut chips: Vec<_> = wavediff_isa::CHIPS.iter().collect();
    chips.dedup_by_key(|chip| chip.family);
    let others = [
        ("gfx1030", "+wavefrontsize64"),
        ("gfx1100", "-real-true16"),
        ("gfx1200", "+real-true16,+wavefrontsize64"),
    ];
    let targets = chips.iter().map(|chip| (chip.name, "")).chain(others);
    targets
        .map(|(chip, features)| {
            Catalog::of(Isa::of(Target::new(chip, features).expect("a known target")))
        })
        .collect()
});

fn legal_instruction(u: &mut Unstructured) -> Result<Instruction> {
    random::instruction(u.choose(&CATALOGS)?, u)
}

/// Bytes decode to the instruction that they were made from, and any bytes decode without a panic.
pub fn encoding_round_trips(u: &mut Unstructured) -> Result<()> {
    let instruction = legal_instruction(u)?;
    let isa = instruction.form.isa;
    let decoded =
        isa.decode(&instruction.bytes()).unwrap_or_else(|error| panic!("{instruction:?}: {error}"));
    assert_eq!(
        (decoded.check(), decoded.bytes()),
        (Ok(()), instruction.bytes()),
        "{instruction:?} on {isa:?}"
    );
    let noise: [u8; 20] = u.arbitrary()?;
    if let Ok(decoded) = isa.decode(&noise) {
        assert_eq!(*decoded.bytes(), noise[..decoded.size()]);
        let text = decoded.to_string();
        if decoded.check().is_ok() {
            assert_reads_back(&decoded, &text);
        }
    }
    Ok(())
}

/// Whether a 16-bit operand shares a wider literal. The syntax can write that only as two literals.
pub fn has_no_text(instruction: &Instruction) -> bool {
    let mut values = instruction.form.operands.iter().filter_map(|operand| operand.value());
    instruction.canonical().literal() > 0xffff
        && values.any(|v| v.format.bits() == 16 && instruction.source(v).selector == LITERAL)
}

pub fn assert_reads_back(instruction: &Instruction, text: &str) {
    let isa = instruction.form.isa;
    let parsed = match isa.parse(text) {
        Ok(parsed) => parsed,
        Err(refusal) if refusal.rule == Rule::SecondLiteral && has_no_text(instruction) => return,
        Err(refusal) => panic!("{instruction:?} on {isa:?}: {refusal}"),
    };
    // GFX7 cannot spell a small scalar offset in a literal.
    let is_twin = instruction.form.encoding == Encoding::Smrd
        && parsed.size() < instruction.size()
        && parsed.to_string() == text;
    assert!(
        parsed.is_same_as(instruction) || is_twin,
        "{instruction:?} reads back as {parsed:?} on {isa:?}"
    );
}

/// Text parses to the instruction that it was printed from, and damaged text without a panic.
pub fn text_round_trips(u: &mut Unstructured) -> Result<()> {
    let instruction = legal_instruction(u)?;
    let mut text = instruction.to_string();
    assert_reads_back(&instruction, &text);
    let start = u.int_in_range(0..=text.len())?;
    let end = u.int_in_range(start..=text.len())?;
    text.replace_range(start..end, u.arbitrary()?);
    if let Ok(parsed) = instruction.form.isa.parse(&text) {
        assert_eq!(parsed.check(), Ok(()), "{text}");
        assert_reads_back(&parsed, &parsed.to_string());
    }
    Ok(())
}

/// The simulator runs any legal stream without a panic, and finds it no different from itself.
pub fn simulation_is_deterministic(u: &mut Unstructured) -> Result<()> {
    let catalog = u.choose(&CATALOGS)?;
    let stream = (0..u.int_in_range(1..=4)?)
        .map(|_| random::instruction(catalog, u))
        .collect::<Result<Vec<_>>>()?;
    if let Comparison::Different(example) = wavediff_sim::compare(&stream, &stream) {
        panic!("{stream:?} differs from itself: {example}");
    }
    Ok(())
}

/// Collects the cases of many fuzzer inputs, since one call of llvm-mc costs as much as a thousand
/// cases. A disagreement is stored, and the fuzzer goes on.
pub struct Queue {
    detective: Detective,
    store: Store,
    cases: [FxHashSet<Case>; 2],
    last_flush: Instant,
    pub checked: u64,
}

impl Queue {
    pub fn new(build: &Build, chip: &str, database: &Path) -> crate::Result<Queue> {
        let detective = Detective::new(Oracle::new(build, chip, "")?);
        let mut store = Store::create(database)?;
        store.begin_run(None)?;
        Ok(Queue {
            detective,
            store,
            cases: Default::default(),
            last_flush: Instant::now(),
            checked: 0,
        })
    }

    /// Queues the stream that one input stands for, and counts its points of ISA coverage.
    pub fn push(&mut self, data: &[u8], counters: &mut [u8]) {
        let (mut u, oracle) = (Unstructured::new(data), &self.detective.oracle);
        while let Ok(&[choice]) = u.bytes(1) {
            let lane = [McLane::Asm, McLane::Bytes][usize::from(choice & 1)];
            let Ok(case) = random::case(oracle.catalog, lane, &mut u) else { break };
            let instruction = match &case {
                Case::Text(text) => oracle.isa().parse(text).ok(),
                Case::Bytes(code) => oracle.read(code).ok(),
            };
            if let Some(instruction) = instruction.filter(|_| !counters.is_empty()) {
                let base = crate::stable_hash(&instruction.form.mnemonic) as usize >> 8;
                for point in Points::of(&instruction).indices() {
                    counters[(base + point) % counters.len()] = 1;
                }
            }
            self.cases[lane as usize].insert(case);
        }
    }

    pub fn is_due(&self) -> bool {
        self.cases.iter().any(|cases| cases.len() >= UNIT_SIZE / 2)
            || self.last_flush.elapsed() > Duration::from_secs(2)
    }

    pub fn flush(&mut self) -> crate::Result<()> {
        let Queue { detective, store, .. } = self;
        for lane in [McLane::Asm, McLane::Bytes] {
            let cases: Vec<Case> = self.cases[lane as usize].drain().collect();
            let report = detective.examine(lane, &cases, &mut |finding| {
                store.save(&detective.oracle.place, &finding).map(drop)
            })?;
            store.record(&detective.oracle.place, &report, None)?;
            self.checked += report.checked;
        }
        self.last_flush = Instant::now();
        Ok(())
    }
}
