//! What instructions read, write and count. The expected values were checked against the manuals.

use wavediff_isa::{
    Access, Counter, Flow, Instruction, Isa, MemoryOperation, Part, RegisterAccess, Unit, Usage,
    selector,
};

use crate::{isa, one_isa_of_each_table};

fn describe_register(isa: &Isa, access: &RegisterAccess) -> String {
    let mut text = String::from(match access.access {
        Access::Read => "",
        Access::Write => "=",
        Access::ReadWrite => "+",
    });
    match access.first {
        selector::MODE => text += "mode",
        selector::FLAT_SCRATCH.. => text += "flat_scratch",
        first => isa.print_registers(&mut text, first, access.count),
    }
    if access.part != Part::Whole {
        text += &format!(".{:?}", access.part);
    }
    if !matches!(access.usage, Usage::Data | Usage::Implicit | Usage::ActiveLanes) {
        text += &format!(":{:?}", access.usage);
    }
    text
}

fn describe(instruction: &Instruction) -> String {
    let (isa, effects) = (instruction.form.isa, instruction.effects());
    let mut words = vec![format!("{:?}", effects.unit)];
    if let Some(memory) = effects.memory {
        let lds = if memory.uses_lds { "/Lds" } else { "" };
        words.push(format!("{:?}/{:?}{lds}", memory.space, memory.operation));
    }
    if effects.flow != Flow::Next {
        words.push(format!("{:?}", effects.flow));
    }
    words.extend(effects.counters.iter().map(|counter| counter.name(isa).into()));
    words.extend(instruction.waits().map(|(counter, n)| format!("{}<={n}", counter.name(isa))));
    words.extend(effects.registers.iter().map(|access| describe_register(isa, access)));
    words.join(" ")
}

#[test]
fn instructions_have_the_effects_that_the_manuals_give() {
    let mut wrong = String::new();
    for line in include_str!("effects.tsv").lines() {
        let [target, text, expected] = line.split('\t').collect::<Vec<_>>()[..] else {
            panic!("bad line: {line}");
        };
        let found = describe(&isa(target).parse(text).expect(text));
        if found != expected {
            wrong += &format!("{target}\t{text}\t{found}\n");
        }
    }
    assert!(wrong.is_empty(), "\n{wrong}");
}

/// The names are a second opinion here, on what the tags and operands decide.
#[test]
fn the_effects_of_every_form_agree_with_its_name_whatever_its_fields_hold() {
    let mut random = fastrand::Rng::with_seed(1);
    for form in one_isa_of_each_table().into_iter().flat_map(Isa::forms) {
        let words =
            std::array::from_fn(|i| form.template[i] ^ (random.u32(..) & !form.identifying[i]));
        let effects = Instruction::new(form, words).effects();
        let (name, context) = (form.opcode.name, (form, form.isa));
        for access in &effects.registers {
            assert!(access.selectors().end <= selector::EFFECTS_END, "{context:?}");
        }
        let has = |words: &[&str]| name.split('_').any(|word| words.contains(&word));
        let operation = effects.memory.map(|memory| memory.operation);
        let expected = if has(&["atomic"]) {
            Some(MemoryOperation::Atomic)
        } else if has(&["load", "read", "read2", "sample", "gather4"]) {
            Some(MemoryOperation::Load)
        } else if has(&["store", "write2"]) {
            Some(MemoryOperation::Store)
        } else {
            operation
        };
        if !effects.unit.is_vector_alu() {
            assert_eq!(operation, expected, "{context:?}");
        }
        if effects.unit.is_vector_memory() && !name.starts_with("buffer_gl") {
            assert!(!effects.counters.is_empty(), "{context:?}");
        }
        let jumps = has(&["branch", "cbranch", "call", "setpc", "swappc", "rfe", "subvector"]);
        assert_eq!(
            jumps || has(&["endpgm", "trap", "code"]),
            effects.flow != Flow::Next,
            "{context:?}"
        );
        let writes_exec = |a: &RegisterAccess| a.first == selector::EXEC && a.is_written();
        if has(&["cmpx", "cmpsx", "saveexec", "wrexec"]) {
            assert!(effects.registers.iter().any(writes_exec), "{context:?}");
        }
        assert_eq!(
            effects.unit == Unit::Matrix,
            name.contains("mfma_f")
                || name.contains("mfma_i")
                || name.contains("mfma_sc")
                || has(&["smfmac", "wmma", "swmmac"]),
            "{context:?}"
        );
    }
}

#[test]
fn a_chip_has_the_counters_of_its_manual() {
    let limits = |chip| Counter::ALL.map(|counter| isa(chip).counter_limit(counter).unwrap_or(0));
    assert_eq!(limits("gfx803"), [15, 0, 0, 0, 7, 15, 0]);
    assert_eq!(limits("gfx942"), [63, 0, 0, 0, 7, 15, 0]);
    assert_eq!(limits("gfx1030"), [63, 63, 0, 0, 7, 63, 0]);
    assert_eq!(limits("gfx1200"), [63, 63, 63, 7, 7, 63, 31]);
}
