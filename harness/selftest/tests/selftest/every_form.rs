//! Every form of every opcode of every chip survives encoding, decoding, printing and parsing.

use std::collections::HashSet;

use arbitrary::Unstructured;
use wavediff_isa::{CHIPS, Encoding, Extension, Form, Instruction, Isa, Rule, Target};
use wavediff_mc::Catalog;
use wavediff_mc::catalog::has_no_text;
use wavediff_mc::generate::random;
use wavediff_selftest::properties::is_twin;

/// Random instructions of each form, beside its plainest.
const VARIATIONS: usize = 4;

/// Corrections can single out a chip, so one chip of each table would not do.
fn targets() -> Vec<Target> {
    let features = ["+wavefrontsize64", "-real-true16", "+real-true16"];
    let mut targets = Vec::new();
    for (index, chip) in CHIPS.iter().enumerate() {
        let is_first_of_table = index == 0 || CHIPS[index - 1].family != chip.family;
        for features in [""].into_iter().chain(features.into_iter().filter(|_| is_first_of_table)) {
            let target = Target::new(chip.name, features).unwrap();
            if !targets.contains(&target) {
                targets.push(target);
            }
        }
    }
    targets
}

fn round_trip(instruction: &Instruction) -> Result<(), String> {
    let (form, code) = (instruction.form, instruction.bytes());
    let decoded = form.isa.decode(&code).map_err(|error| format!("does not decode: {error}"))?;
    // The forms of a scalar load overlap where the offset is 0 or its register is null.
    let is_same_form = decoded.form == form
        || (form.encoding == Encoding::Smem && decoded.form.opcode.name == form.opcode.name);
    if !is_same_form || decoded.bytes() != code || decoded.check().is_err() {
        return Err(format!("decodes as {decoded:?}"));
    }
    let text = decoded.to_string();

    match form.isa.parse(&text) {
        Ok(parsed) if parsed.is_same_as(instruction) || is_twin(instruction, &parsed) => Ok(()),
        Ok(parsed) => Err(format!("parses as {parsed:?}")),
        Err(refusal) if refusal.rule == Rule::SecondLiteral && has_no_text(instruction) => Ok(()),
        Err(refusal) => Err(format!("does not parse: {refusal}")),
    }
}

fn legal_samples(
    catalog: &Catalog,
    form: &'static Form,
    rng: &mut fastrand::Rng,
) -> Vec<Instruction> {
    let variations = (0..VARIATIONS).map(|_| {
        let mut entropy = [0; 192];
        rng.fill(&mut entropy);
        random::instruction_of(catalog, form, &mut Unstructured::new(&entropy)).unwrap().canonical()
    });
    variations.chain([catalog.baseline(form)]).filter(|sample| sample.check().is_ok()).collect()
}

/// Forms that decode, but that no operands make legal.
fn is_never_legal(form: &Form) -> bool {
    // An image instruction can have more words of addresses than its opcode ever fills.
    (form.encoding == Encoding::Mimg && form.words > 2)
        // SDWA has no way to name an accumulation register.
        || (form.opcode.name == "v_accvgpr_mov_b32" && form.extension == Some(Extension::Sdwa))
        || (form.encoding == Encoding::Vopd && form.isa.target.wave64)
}

#[test]
fn every_form_round_trips_and_no_opcode_is_left_out() {
    let (targets, mut rng) = (targets(), fastrand::Rng::with_seed(1));
    let (mut opcodes, mut forms, mut instructions, mut failures) = (0, 0, 0, Vec::new());
    for &target in &targets {
        let isa = Isa::of(target);
        let catalog = Catalog::of(isa);
        let mut covered = HashSet::new();
        for form in isa.forms() {
            let samples = legal_samples(catalog, form, &mut rng);
            if !samples.is_empty() {
                covered.insert(form.opcode.name);
                covered.extend(form.partner.map(|(partner, _)| partner.name));
                (forms, instructions) = (forms + 1, instructions + samples.len());
            } else if !is_never_legal(form) {
                failures.push(format!("{form:?} has no legal instruction on {target:?}"));
            }
            for sample in samples {
                let failure = round_trip(&sample).err();
                failures.extend(failure.map(|why| format!("{sample:?} on {isa:?} {why}")));
            }
        }
        let names = isa.opcodes().iter().map(|opcode| opcode.name);
        let wanted = names.filter(|name| !(target.wave64 && name.starts_with("v_dual_")));
        let left_out = wanted.filter(|name| !covered.contains(name));
        failures.extend(left_out.map(|name| format!("{name} is left out on {target:?}")));
        opcodes += covered.len();
    }
    let targets = targets.len();
    println!("{targets} targets, {opcodes} opcodes, {forms} forms, {instructions} instructions");
    let shown = &failures[..failures.len().min(20)];
    assert!(failures.is_empty(), "{} fail: {shown:#?}", failures.len());
}
