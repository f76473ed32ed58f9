//! The properties behind the cargo-fuzz targets. `cargo test` runs them too, briefly.

use std::sync::LazyLock;

use arbitrary::{Result, Unstructured};
use wavediff_core::files::for_each_line;
use wavediff_engine::mine::reader::{self, Taken};
use wavediff_isa::{Encoding, Instruction, Isa, Rule, Target};
use wavediff_mc::catalog::{Catalog, has_no_text};
use wavediff_mc::generate::random;
use wavediff_mc::image::Image;
use wavediff_mc::input::{ByteLines, Statements};
use wavediff_sim::Comparison;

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

/// Whether two encodings share their text. GFX7 cannot spell a small scalar offset in a literal, nor
/// GFX9 which field holds the register of one.
pub fn is_twin(instruction: &Instruction, parsed: &Instruction) -> bool {
    let form = instruction.form;
    parsed.to_string() == instruction.to_string()
        && match form.encoding {
            Encoding::Smrd => parsed.size() < instruction.size(),
            Encoding::Smem => form.is_optional && form.field("soffset_en").exists(),
            _ => false,
        }
}

pub fn assert_reads_back(instruction: &Instruction, text: &str) {
    let isa = instruction.form.isa;
    let parsed = match isa.parse(text) {
        Ok(parsed) => parsed,
        Err(refusal) if refusal.rule == Rule::SecondLiteral && has_no_text(instruction) => return,
        Err(refusal) => panic!("{instruction:?} on {isa:?}: {refusal}"),
    };
    assert!(
        parsed.is_same_as(instruction) || is_twin(instruction, &parsed),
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
    match wavediff_sim::compare(&stream, &stream) {
        Comparison::Different(example) => panic!("{stream:?} differs from itself: {example}"),
        Comparison::Same => {}
        // The input then counts as rejected, and not as passed.
        Comparison::Unsupported(_) => return Err(arbitrary::Error::IncorrectFormat),
    }
    Ok(())
}

/// Any file is mined without a panic, and gives llvm-mc nothing that could be a directive.
pub fn mining_is_safe(contents: &[u8]) {
    let mut visit = |_, _: &str, line| {
        let Ok(Taken::Instruction(readings)) = line else { return };
        for text in readings.iter().filter_map(|reading| reading.text.as_ref()) {
            assert!(wavediff_llvm::is_safe_statement(text), "{text}");
        }
    };
    // A file that is not text is refused, which is right.
    let _ = reader::read("input", contents, None, &mut visit);
}

/// Any file is read as assembly, a code object and lines of bytes without a panic.
pub fn code_parses(contents: &[u8]) {
    let isa = CATALOGS[contents.len() % CATALOGS.len()].isa;
    let _ = Image::read(isa, "input", contents);
    let (mut statements, mut bytes) = (Statements::new(isa), ByteLines::default());
    let _ = for_each_line("input", contents, |number, line| -> wavediff_core::Result<()> {
        let _ = bytes.read("input", number, line, &mut Vec::new());
        assert!(
            statements.instruction(line).is_none_or(|text| wavediff_llvm::is_safe_statement(&text)),
            "{line}"
        );
        Ok(())
    });
}
