//! Drafts of the `asm` lane.

use wavediff_isa::selector::Kind;
use wavediff_isa::{
    Atom, Encoding, Form, Half, Immediate, Instruction, Isa, Modifier, Name, Notation, OperandKind,
};

use super::{Draft, Edit, Flag};
use crate::case::McLane;
use crate::catalog::Catalog;

/// Whether the modifier, not a suffix, is what asks for an extension word.
fn picks_extension(name: Name) -> bool {
    use Modifier::{Dpp8, DppCtrl, DstSel, Src0Sel};
    matches!(name, Name::Modifier(DppCtrl | Dpp8 | DstSel | Src0Sel))
}

fn mnemonic(draft: &Draft) -> &'static str {
    let is_extended =
        |edit: &Edit| matches!(edit, Edit::Modifier(name, _) if picks_extension(*name));
    match draft.form.extension.is_none() && draft.edits.iter().any(is_extended) {
        true => draft.form.opcode.name,
        false => &draft.form.mnemonic,
    }
}

fn plain_operand(frame: &Instruction, index: usize) -> String {
    let mut text = String::new();
    frame.print_operand(&mut text, index);
    text
}

/// Empty if the baseline does not print the modifier.
fn plain_modifier(baseline: &Instruction, immediate: &Immediate) -> String {
    let (mut text, value) = (String::new(), immediate.bits.get(&baseline.words));
    if value != immediate.default || immediate.is_always_printed {
        immediate.print_as_modifier(&mut text, baseline.form.isa, value, &baseline.words);
    }
    text
}

pub fn render(draft: &Draft) -> String {
    let (form, frame) = (draft.form, draft.frame());
    let alias = draft
        .edits
        .iter()
        .find_map(|e| if let Edit::Mnemonic(m) = e { Some(m.as_str()) } else { None });
    let mut line = String::from(alias.unwrap_or(mnemonic(draft)));
    let mut separator = " ";
    for index in 0..form.operands.len() {
        if let Some((partner, _)) = form.partner.filter(|(_, first)| *first == index) {
            line.extend([" :: ", partner.name]);
            separator = " ";
        }
        let token = draft.edits.iter().find_map(|edit| match edit {
            Edit::Token(at, token) if *at == index => Some(token.clone()),
            _ => None,
        });
        let token = token.unwrap_or_else(|| plain_operand(&frame, index));
        let has = |flag| draft.edits.contains(&Edit::Flag(index, flag));
        let is_number =
            token.starts_with(|c: char| !c.is_ascii_alphabetic()) || token.starts_with("lit");
        let (open, close) = match (has(Flag::Neg), has(Flag::Abs)) {
            _ if token.is_empty() => continue,
            (false, false) if has(Flag::Sext) => ("sext(", ")"),
            (false, false) => ("", ""),
            (true, false) if is_number => ("neg(", ")"),
            (true, false) => ("-", ""),
            (false, true) => ("|", "|"),
            (true, true) => ("-|", "|"),
        };
        line.extend([separator, open, &token, close]);
        separator = if index == 0 && form.encoding == Encoding::Exp { " " } else { ", " };
    }
    let edited = draft.edits.iter().filter_map(|edit| match edit {
        Edit::Modifier(name, text) => Some((*name, text.clone())),
        _ => None,
    });
    let baseline = draft.catalog.baseline(form);
    let own = form.modifiers.iter().map(|immediate| {
        let edit = edited.clone().find(|(name, _)| *name == immediate.name);
        edit.map_or_else(|| plain_modifier(&baseline, immediate), |(_, text)| text)
    });
    let foreign =
        edited.clone().filter(|(name, _)| form.modifier(*name).is_none()).map(|(_, text)| text);
    // The modifiers of an extension word come last in any instruction.
    let modifiers: Vec<String> = if form.extension.is_some() {
        foreign.chain(own).collect()
    } else {
        own.chain(foreign).collect()
    };
    for modifier in modifiers.iter().filter(|modifier| !modifier.is_empty()) {
        line.extend([" ", modifier]);
    }
    line
}

/// Splits at commas and spaces outside brackets.
pub fn pieces(text: &str) -> Vec<&str> {
    let mut depth = 0i32;
    let is_boundary = |c: char| {
        depth += i32::from("([{".contains(c)) - i32::from(")]}".contains(c));
        depth <= 0 && (c == ',' || c.is_whitespace())
    };
    text.split(is_boundary).filter(|piece| !piece.is_empty()).collect()
}

fn modifier_of(piece: &str) -> Option<Name> {
    let word = piece.split(':').next()?;
    // `scc` is also a source, and `neg(..)` wraps one.
    Modifier::starting_with(word)
        .filter(|&name| word != piece || name != Modifier::Neg)
        .map(Name::from)
}

pub fn dissect(catalog: &'static Catalog, line: &str) -> Option<(&'static Form, Vec<Edit>)> {
    let parsed = catalog.isa.parse(line);
    let form = parsed.map_or_else(|refusal| refusal.form, |instruction| Some(instruction.form))?;
    let (written, rest) = line.split_once([' ', '\t']).unwrap_or((line, ""));
    let mut pieces = pieces(rest);
    if let Some(at) = pieces.iter().position(|piece| *piece == "::") {
        pieces.drain(at..pieces.len().min(at + 2));
    }
    let is_operand = |(index, piece): &(usize, &&str)| {
        *index < form.operands.len() && (modifier_of(piece).is_none() || **piece == "scc")
    };
    let count = pieces.iter().enumerate().take_while(is_operand).count();
    let mut tokens: Vec<String> = pieces[..count].iter().map(|piece| piece.to_string()).collect();
    let mut draft = Draft { catalog, form, lane: McLane::Asm, edits: Vec::new() };
    let baseline = catalog.baseline(form);
    for piece in &pieces[count..] {
        let bare = form.modifiers.iter().find(|immediate| immediate.notation == Notation::Bare);
        match modifier_of(piece).or(bare.map(|immediate| immediate.name)) {
            Some(name)
                if form.modifier(name).is_some_and(|s| plain_modifier(&baseline, s) == *piece) => {}
            Some(name) => draft.edits.push(Edit::Modifier(name, piece.to_string())),
            // Counters and expressions have spaces in them.
            None => tokens.last_mut()?.extend([" ", piece]),
        }
    }
    let is_written = |immediate: &Immediate| {
        pieces[count..].iter().any(|p| modifier_of(p) == Some(immediate.name))
    };
    let omitted = form.modifiers.iter().filter(|immediate| !is_written(immediate));
    let omitted = omitted.filter(|immediate| !plain_modifier(&baseline, immediate).is_empty());
    draft.edits.extend(omitted.map(|immediate| Edit::Modifier(immediate.name, String::new())));
    if let (Ok(instruction), true) = (parsed, tokens.len() < form.operands.len()) {
        tokens = (0..form.operands.len()).map(|index| plain_operand(&instruction, index)).collect();
    }
    tokens.resize(form.operands.len(), String::new());
    let frame = draft.frame();
    for (index, token) in tokens.iter().enumerate() {
        let (flags, token) = unwrap(form, index, token);
        draft.edits.extend(flags.into_iter().map(|flag| Edit::Flag(index, flag)));
        if token != plain_operand(&frame, index) {
            draft.edits.push(Edit::Token(index, token.into()));
        }
    }
    if written != mnemonic(&draft).trim_end() {
        draft.edits.push(Edit::Mnemonic(written.into()));
    }
    Some((form, draft.edits))
}

/// The input modifiers of an operand, and what they wrap.
fn unwrap<'a>(form: &Form, index: usize, token: &'a str) -> (Vec<Flag>, &'a str) {
    let written = form.operands[index].value().and_then(|_| form.isa.parse_operand(token));
    let Some(written) = written else { return (Vec::new(), token) };
    let wrappers = [
        (written.neg, Flag::Neg, [("-", ""), ("neg(", ")")]),
        (written.abs, Flag::Abs, [("|", "|"), ("abs(", ")")]),
        (written.sext, Flag::Sext, [("sext(", ")"); 2]),
    ];
    let (mut flags, mut inner) = (Vec::new(), token);
    for (_, flag, spellings) in wrappers.into_iter().filter(|(is_set, ..)| *is_set) {
        let strip = |(open, close): (&str, &str)| inner.strip_prefix(open)?.strip_suffix(close);
        if let Some(stripped) = spellings.into_iter().find_map(strip) {
            inner = stripped.trim();
            flags.push(flag);
        }
    }
    (flags, inner)
}

/// Registers as the operand would have them written, with `.l` where it takes a half.
pub fn spell_registers(
    isa: &Isa,
    half: Half,
    selector: u16,
    registers: u8,
    is_high: bool,
) -> String {
    let mut text = String::new();
    isa.print_registers(&mut text, selector, registers.max(1));
    if half != Half::None
        && isa.target.true16
        && registers == 1
        && isa.selectors.kind(selector) == Kind::Vgpr
    {
        text.push_str(if is_high { ".h" } else { ".l" });
    }
    text
}

/// Registers grow or shrink with the operand. Anything else stays as it is.
pub fn move_token(draft: &Draft, from: usize, token: &str, onto: &Draft, index: usize) -> String {
    let resized = || {
        let OperandKind::Value(value) = &onto.form.operands[index].kind else { return None };
        let Atom::Registers(registers) = draft.form.isa.parse_operand(token)?.atom else {
            return None;
        };
        let (growth, selector) = draft.resize(from, registers.selector, onto, index)?;
        let count =
            u8::try_from(i16::from(registers.count) + growth).ok().filter(|count| *count > 0)?;
        let half = draft.form.operands[from].value()?.half;
        let is_same = growth == 0 && (half == Half::None) == (value.half == Half::None);
        let keeps = registers.kind.is_sizeless() || (is_same && selector == registers.selector);
        (!keeps).then(|| {
            spell_registers(
                draft.form.isa,
                value.half,
                selector,
                count,
                registers.half == Some(true),
            )
        })
    };
    resized().unwrap_or_else(|| token.into())
}
