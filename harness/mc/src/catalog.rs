//! The forms of one instruction set, each with a plain legal instruction to start from.

use std::sync::Mutex;
use wavediff_core::Aim;

use rustc_hash::FxHashMap;
use wavediff_isa::selector::{self, Kind};
use wavediff_isa::{
    Access, Coding, Encoding, Features, Form, Instruction, Isa, Modifier, OperandKind, Role, Size,
    Words,
};

/// No inline constant has these bits in any type.
pub const PLAIN_LITERAL: u32 = 0x1234;

/// The functions that LLVM's expressions have for this target, with how many arguments they take.
pub const FUNCTIONS: [(&str, usize); 6] = [
    ("max", 2),
    ("or", 2),
    ("alignto", 2),
    ("totalnumvgprs", 2),
    ("extrasgprs", 3),
    ("occupancy", 7),
];

pub struct Catalog {
    pub isa: &'static Isa,
    /// The forms of each encoding and extension, in an order that does not depend on the chip.
    pub groups: Vec<Vec<&'static Form>>,
    /// All forms, taking turns among the groups, so that any prefix is an even sample.
    pub forms: Vec<&'static Form>,
    /// Indices of groups, each as often as random cases should come from it.
    pub weighted_groups: Vec<usize>,
    /// Whether it has only the forms that a run is aimed at.
    pub is_partial: bool,
    baselines: FxHashMap<&'static Form, Instruction>,
    representatives: FxHashMap<&'static Form, &'static Form>,
}

impl Catalog {
    pub fn of(isa: &'static Isa) -> &'static Catalog {
        static BUILT: Mutex<Vec<&'static Catalog>> = Mutex::new(Vec::new());
        let mut built = BUILT.lock().expect("catalogs build");
        if let Some(catalog) = built.iter().find(|catalog| std::ptr::eq(catalog.isa, isa)) {
            return catalog;
        }
        built.push(Box::leak(Box::new(Catalog::new(isa, &Aim::default()))));
        built[built.len() - 1]
    }

    /// Nothing if the aim leaves no form. It is built for each lane and chip, and lasts as long as they do.
    pub fn aimed(&'static self, aim: &Aim) -> Option<&'static Catalog> {
        if !aim.is_set() {
            return Some(self);
        }
        let partial = Catalog::new(self.isa, aim);
        (!partial.forms.is_empty()).then(|| &*Box::leak(Box::new(partial)))
    }

    fn new(isa: &'static Isa, aim: &Aim) -> Catalog {
        let baselines: FxHashMap<_, _> =
            isa.forms().filter_map(|form| Some((form, legal_baseline(form)?))).collect();
        // A form that only a doubtful dimension reaches adds nothing but doubtful cases.
        let is_usable = |form: &&Form| {
            baselines.get(form).is_some_and(|baseline| form.is_optional || !baseline.is_optional())
        };
        let mut forms: Vec<_> = isa.forms().filter(is_usable).collect();
        forms.retain(|form| !aim.is_set() || names(form).iter().any(|name| aim.matches(name)));
        let group = |form: &Form| (form.encoding, form.extension.map(|e| e.name()));
        forms
            .sort_by_cached_key(|form| (group(form), wavediff_core::stable_hash(form.opcode.name)));
        let groups: Vec<Vec<_>> =
            forms.chunk_by(|a, b| group(a) == group(b)).map(Vec::from).collect();
        let longest = groups.iter().map(Vec::len).max().unwrap_or(0);
        let turns =
            (0..longest).flat_map(|turn| groups.iter().filter_map(move |g| g.get(turn).copied()));
        let representatives =
            baselines.keys().filter_map(|&form| Some((form, equality_compare(form)?))).collect();
        let weighted_groups = groups
            .iter()
            .enumerate()
            .flat_map(|(index, forms)| vec![index; weight(forms)])
            .collect();
        Catalog {
            isa,
            forms: turns.collect(),
            weighted_groups,
            is_partial: aim.is_set(),
            groups,
            baselines,
            representatives,
        }
    }

    /// The hundreds of compares differ only in their condition, so `eq` stands for all.
    pub fn representative(&self, form: &'static Form) -> &'static Form {
        self.representatives.get(form).copied().unwrap_or(form)
    }

    /// The simplest instruction of a form. It is legal if the form has any legal instruction.
    pub fn baseline(&self, form: &'static Form) -> Instruction {
        self.baselines
            .get(form)
            .copied()
            .unwrap_or_else(|| with_plain_operands(form, form.template))
    }
}

/// Those by which a run can be aimed at a form.
pub fn names(form: &Form) -> Vec<String> {
    let own = [form.opcode.name, &form.mnemonic, form.encoding.name(), family(form.encoding)];
    own.into_iter()
        .chain(form.extension.map(|extension| extension.name()))
        .map(str::to_lowercase)
        .collect()
}

/// llvm-mc takes 30 times as long over an image instruction as over a scalar one. Weights fall with
/// that cost, so that no encoding takes most of a run's time, and rise with the number of forms.
fn weight(forms: &[&Form]) -> usize {
    let weight = match family(forms[0].encoding) {
        "image" | "exp" => 1,
        "vopd" => 6,
        "buffer" | "mfma" => 12,
        _ if forms[0].extension.is_some() => 12,
        _ if forms[0].words > 1 => 48,
        _ => 96,
    };
    weight * (2 + forms.len().min(300) / 100)
}

fn equality_compare(form: &'static Form) -> Option<&'static Form> {
    let [unit, compare, condition, data_type] = form.opcode.name.split('_').collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let isa = Some(form.isa)
        .filter(|_| unit == "v" && compare.starts_with("cmp") && condition != "class")?;
    let forms = isa.forms_of(isa.opcode(&format!("v_{compare}_eq_{data_type}"))?);
    forms
        .get(isa.forms_of(form.opcode).iter().position(|other| other == form)?)
        .filter(|other| other.extension == form.extension)
}

/// Some forms have none, such as an image load with room for thirteen addresses.
pub fn legal_baseline(form: &'static Form) -> Option<Instruction> {
    let mut words = form.template;
    form.field("en").set(&mut words, !0);
    let choices = |name: Modifier, values: &'static [u32]| {
        let immediate = form.modifier(name);
        values[..if immediate.is_some() { values.len() } else { 1 }]
            .iter()
            .map(move |&v| (immediate, v))
    };
    let immediates = choices(Modifier::Dim, &[0, 1, 2, 6, 7])
        .flat_map(|dim| choices(Modifier::Dmask, &[1, 3]).map(move |dmask| [dim, dmask]));
    let mut candidates = immediates.map(|immediates| {
        for (immediate, value) in immediates {
            immediate.inspect(|immediate| immediate.bits.set(&mut words, value));
        }
        with_plain_operands(form, words)
    });
    candidates.find(|instruction| instruction.check().is_ok())
}

/// Gives each operand the next free register, sized by the modifiers in `words`.
pub fn with_plain_operands(form: &'static Form, mut words: Words) -> Instruction {
    let (mut next_vector, mut next_scalar, mut scalars_read) = (0, 0, 0);
    let take = |next: &mut u16, registers: u8, alignment: u16| {
        let first = next.next_multiple_of(if registers > 1 { alignment } else { 1 });
        *next = first + u16::from(registers);
        first
    };
    for operand in form.operands.iter() {
        match &operand.kind {
            OperandKind::Value(value) if !matches!(value.coding, Coding::Implied(_)) => {
                let registers = value.size.registers(form, &words);
                // Dual instructions must keep to different banks and parities.
                next_vector = match operand.role {
                    Role::Vdsty => 3,
                    Role::Srcy0 => 6,
                    _ => next_vector,
                };
                let file =
                    [selector::VGPR, selector::AGPR].into_iter().find(|&f| value.class.has(f));
                let is_alu_source = form.encoding.is_vector_alu() && operand.access == Access::Read;
                scalars_read += u8::from(is_alu_source && file.is_none());
                let selector = match file {
                    _ if registers == 0 => selector::VGPR,
                    Some(file) => file + take(&mut next_vector, registers, 2),
                    None if scalars_read > 1 && value.class.has(selector::ZERO) => selector::ZERO,
                    None if value.class.has(0) => take(&mut next_scalar, registers, 4),
                    None => (0..selector::END).find(|&s| value.class.has(s)).unwrap_or(0),
                };
                value.set(&mut words, selector, false);
            }
            OperandKind::Addresses(fields) => {
                for (field, registers) in
                    fields.iter().zip(form.address_groups(&words, fields.len()))
                {
                    field.set(&mut words, take(&mut next_vector, registers, 1).into());
                }
            }
            _ => {}
        }
    }
    let mut instruction = Instruction::new(form, words);
    instruction.set_literal(PLAIN_LITERAL);
    instruction
}

/// The kind of unit that runs an encoding.
pub fn family(encoding: Encoding) -> &'static str {
    use Encoding::*;
    match encoding {
        Smrd | Smem => "smem",
        Ds => "ds",
        Mubuf | Mtbuf | Vbuffer => "buffer",
        Mimg | Vimage | Vsample => "image",
        Flat | Global | Scratch => "flat",
        Exp => "exp",
        Ldsdir => "ldsdir",
        Mfma | MfmaScale => "mfma",
        Vopd | VopdY => "vopd",
        _ if encoding.is_scalar_alu() => "salu",
        _ => "valu",
    }
}

/// Forms with equal shapes differ only in their opcode.
pub fn shape(form: &Form) -> u64 {
    let operand = |operand: &wavediff_isa::Operand| {
        let value = operand.value().map(|value| {
            let kinds =
                [0, selector::ZERO, selector::LITERAL, selector::VGPR].map(|s| value.class.has(s));
            let size = if let Size::Fixed(registers) = value.size { registers } else { 0 };
            (value.format, size, kinds, value.neg.exists(), value.sext.exists())
        });
        (operand.role, value)
    };
    let operands: Vec<_> = form.operands.iter().map(operand).collect();
    let immediates: Vec<_> =
        form.immediates().map(|s| (s.name, std::mem::discriminant(&s.notation))).collect();
    wavediff_core::quick_hash((form.encoding, form.extension, form.words, operands, immediates))
}

/// The selector that puts an operand's registers at the very end of the file that `kind` names.
pub fn last_fit(isa: &Isa, kind: Kind, registers: u8) -> Option<u16> {
    let (_, first, size) = isa.selectors.file(kind)?;
    let start = size.checked_sub(registers.max(1).into())?;
    let alignment = match kind {
        Kind::Vgpr | Kind::Agpr => 1 + u16::from(registers > 1 && isa.has(Features::ALIGNED_VGPRS)),
        _ => u16::from(registers).next_power_of_two().min(4),
    };
    Some(first + start - start % alignment)
}

/// `image_*_g16` for `image_sample_d_g16`: opcodes come and go in such families.
pub fn name_pattern(mnemonic: &str) -> String {
    let words: Vec<&str> = mnemonic.split('_').collect();
    match words[..] {
        ["v" | "s", second, _, ..] => {
            format!("{}_{}*", words[0], second.trim_end_matches(char::is_numeric))
        }
        [first, _, .., last] => format!("{first}_*_{last}"),
        _ => mnemonic.into(),
    }
}

/// Whether a 16-bit operand shares a wider literal. The syntax can write that only as two literals.
pub fn has_no_text(instruction: &Instruction) -> bool {
    let mut values = instruction.form.values();
    instruction.canonical().literal() > 0xffff
        && values.any(|v| {
            v.format.bits() == 16 && instruction.selection(v).selector == selector::LITERAL
        })
}
