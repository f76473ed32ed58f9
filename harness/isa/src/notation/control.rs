//! The packed immediates of scalar control instructions: `hwreg`, `sendmsg`, counters and delays.

use std::fmt::Write;

use crate::bits::{Bits, Field};
use crate::effects::Counter;
use crate::features::Features;
use crate::isa::Isa;
use crate::parse::{Cursor, Parsed};
use crate::print::{push_decimal, push_hex};
use crate::rule::Rule;

fn name_of(isa: &Isa, group: &str, value: u32) -> Option<&'static str> {
    isa.symbols(group).iter().find(|(_, known)| *known == value).map(|(name, _)| *name)
}

/// A name of the group or a number up to `last`, and whether it was a name.
fn symbol(isa: &Isa, group: &str, last: u32, text: &mut Cursor) -> Parsed<(u32, bool)> {
    let mut ahead = *text;
    let word = ahead.word();
    if let Some((_, value)) = isa.symbols(group).iter().find(|(name, _)| *name == word) {
        *text = ahead;
        return Ok((*value, true));
    }
    match text.bounded(0..=last.into()) {
        Err(Rule::UndefinedSymbol) => Err(Rule::UnknownName),
        number => Ok((number?, false)),
    }
}

fn part(isa: &Isa, immediate: &str, name: &str) -> Field {
    isa.layout(immediate).map_or(Field::NONE, |layout| layout.field(name))
}

pub fn print_hardware_register(out: &mut String, isa: &Isa, value: u32) {
    let [id, offset, size] = ["id", "offset", "size"].map(|n| part(isa, "hwreg", n).get(&[value]));
    out.push_str("hwreg(");
    match name_of(isa, "hwreg", id) {
        Some(name) => out.push_str(name),
        None => push_decimal(out, id.into()),
    }
    if (offset, size) != (0, 31) {
        let _ = write!(out, ", {offset}, {}", size + 1);
    }
    out.push(')');
}

pub fn parse_hardware_register(isa: &Isa, text: &mut Cursor) -> Parsed<Option<u32>> {
    let (mut id, mut offset, mut size) = (None, None, None);
    if text.eat_call("hwreg") {
        id = Some(symbol(isa, "hwreg", 63, text)?.0);
        if text.eat(b',') {
            offset = Some(text.bounded(0..=31)?);
            text.expect(b',')?;
            size = Some(text.bounded(1..=32)?);
        }
        text.expect(b')')?;
    } else if text.eat(b'{') {
        while text.peek() != b'}' {
            let name = text.word();
            text.expect(b':')?;
            let earlier = match name {
                "id" => id.replace(text.bounded(0..=63)?),
                "offset" => offset.replace(text.bounded(0..=31)?),
                "size" => size.replace(text.bounded(1..=32)?),
                _ => return Err(Rule::UnknownName),
            };
            earlier.map_or(Ok(()), |_| Err(Rule::ModifierOrder))?;
            if !text.eat(b',') {
                break;
            }
        }
        text.expect(b'}')?;
    } else {
        return Ok(None);
    }
    let mut value = [0];
    part(isa, "hwreg", "id").set(&mut value, id.unwrap_or(0));
    part(isa, "hwreg", "offset").set(&mut value, offset.unwrap_or(0));
    part(isa, "hwreg", "size").set(&mut value, size.unwrap_or(32) - 1);
    Ok(Some(value[0]))
}

/// The message, operation and stream fields. GFX11 has only the first.
fn message_fields(isa: &Isa) -> [Field; 3] {
    match isa.has(Features::MESSAGE_OPERATIONS) {
        true => [Field::new(0, 4), Field::new(4, 3), Field::new(8, 2)],
        false => [Field::new(0, 8), Field::NONE, Field::NONE],
    }
}

fn pack(fields: [Field; 3], parts: [u32; 3]) -> u32 {
    let mut value = [0];
    fields.into_iter().zip(parts).for_each(|(field, part)| field.set(&mut value, part));
    value[0]
}

fn operation_group(message: &str) -> Option<&'static str> {
    match message {
        "MSG_GS" | "MSG_GS_DONE" => Some("gs_op"),
        "MSG_SYSMSG" => Some("sysmsg_op"),
        _ => None,
    }
}

/// The names of a message and its operation, if the three parts make sense together, and whether
/// the operation has a stream.
fn message_names(isa: &Isa, parts: [u32; 3]) -> Option<(&'static str, Option<&'static str>, bool)> {
    let [id, operation, stream] = parts;
    let message = name_of(isa, "message", id)?;
    let Some(group) = operation_group(message) else {
        return (operation == 0 && stream == 0).then_some((message, None, false));
    };
    let has_stream = group == "gs_op" && operation != 0;
    let is_valid = (has_stream || stream == 0) && (message != "MSG_GS" || operation != 0);
    is_valid.then_some((message, Some(name_of(isa, group, operation)?), has_stream))
}

pub fn normalize_message(isa: &Isa, value: u32) -> u32 {
    let fields = message_fields(isa);
    pack(fields, fields.map(|field| field.get(&[value])))
}

pub fn print_message(out: &mut String, isa: &Isa, value: u32) {
    let parts @ [id, operation, stream] = message_fields(isa).map(|field| field.get(&[value]));
    let _ = match message_names(isa, parts) {
        Some((message, None, _)) => write!(out, "sendmsg({message})"),
        Some((message, Some(op), false)) => write!(out, "sendmsg({message}, {op})"),
        Some((message, Some(op), true)) => write!(out, "sendmsg({message}, {op}, {stream})"),
        None if normalize_message(isa, value) == value => {
            write!(out, "sendmsg({id}, {operation}, {stream})")
        }
        None => write!(out, "{value}"),
    };
}

pub fn parse_message(isa: &Isa, text: &mut Cursor) -> Parsed<Option<u32>> {
    if !text.eat_call("sendmsg") {
        return Ok(None);
    }
    let fields = message_fields(isa);
    let (id, is_named) = symbol(isa, "message", fields[0].max(), text)?;
    let group = name_of(isa, "message", id).and_then(operation_group).unwrap_or("");
    let operation =
        text.eat(b',').then(|| symbol(isa, group, fields[1].max(), text)).transpose()?;
    let stream = text.eat(b',').then(|| text.bounded(0..=fields[2].max().into())).transpose()?;
    text.expect(b')')?;
    let parts = [id, operation.map_or(0, |(number, _)| number), stream.unwrap_or(0)];
    let is_complete = message_names(isa, parts).is_some_and(|(_, name, has_stream)| {
        name.is_some() == operation.is_some() && (has_stream || stream.is_none())
    });
    if is_named && !is_complete { Err(Rule::UnknownName) } else { Ok(Some(pack(fields, parts))) }
}

/// Counters, each with the name that is written before its value.
type Counters = arrayvec::ArrayVec<(&'static str, Bits), 7>;

fn waitcnt_counters(isa: &Isa) -> Counters {
    let counters =
        [("vmcnt", Counter::Load), ("expcnt", Counter::Export), ("lgkmcnt", Counter::Ds)];
    counters.into_iter().filter_map(|(name, c)| Some((name, isa.waitcnt_bits(c)?))).collect()
}

fn depctr_counters(isa: &Isa) -> Counters {
    let layout = if isa.layout("wait_alu").is_some() { "wait_alu" } else { "waitcnt_depctr" };
    let names = [
        "depctr_hold_cnt",
        "depctr_sa_sdst",
        "depctr_va_vdst",
        "depctr_va_sdst",
        "depctr_va_ssrc",
        "depctr_va_vcc",
        "depctr_vm_vsrc",
    ];
    let counter = |name: &'static str| (name, part(isa, layout, &name["depctr_".len()..]).into());
    names.into_iter().map(counter).filter(|(_, bits): &(_, Bits)| bits.width() > 0).collect()
}

fn mask(counters: &Counters) -> u32 {
    let mut mask = [0];
    counters.iter().for_each(|(_, bits)| bits.set(&mut mask, !0));
    mask[0]
}

/// A counter at its maximum waits for nothing, and is left out unless all are.
fn print_counters(out: &mut String, counters: &Counters, value: u32) {
    let waits_for_nothing = value & mask(counters) == mask(counters);
    for (name, bits) in counters {
        let count = bits.get(&[value]);
        if count != bits.max() || waits_for_nothing {
            out.extend([name, "("]);
            push_decimal(out, count.into());
            out.push_str(") ");
        }
    }
    out.pop();
}

fn parse_counters(counters: &Counters, text: &mut Cursor) -> Parsed<Option<u32>> {
    if !text.is_at_call() {
        return Ok(None);
    }
    let (mut value, mut seen) = ([mask(counters)], [false; 7]);
    loop {
        let word = text.word();
        let name = word.strip_suffix("cnt_sat").map_or(word, |stem| &word[..stem.len() + 3]);
        let index =
            counters.iter().position(|(known, _)| *known == name).ok_or(Rule::UnknownName)?;
        let bits = &counters[index].1;
        text.expect(b'(')?;
        let count = match name == word {
            true => text.bounded(0..=bits.max().into())?,
            false => (text.integer()? as u64).min(bits.max().into()) as u32,
        };
        text.expect(b')')?;
        if std::mem::replace(&mut seen[index], true) && name.starts_with("depctr") {
            return Err(Rule::ModifierOrder);
        }
        bits.set(&mut value, count);
        if !(text.eat(b'&') || text.eat(b',') || text.is_at_call()) {
            return Ok(Some(value[0]));
        }
    }
}

pub fn waitcnt_mask(isa: &Isa) -> u32 {
    mask(&waitcnt_counters(isa))
}

pub fn print_waitcnt(out: &mut String, isa: &Isa, value: u32) {
    print_counters(out, &waitcnt_counters(isa), value);
}

pub fn parse_waitcnt(isa: &Isa, text: &mut Cursor) -> Parsed<Option<u32>> {
    parse_counters(&waitcnt_counters(isa), text)
}

pub fn print_depctr(out: &mut String, isa: &Isa, value: u32) {
    match depctr_counters(isa) {
        counters if value & !mask(&counters) == 0 => print_counters(out, &counters, value),
        _ => push_hex(out, value.into()),
    }
}

pub fn parse_depctr(isa: &Isa, text: &mut Cursor) -> Parsed<Option<u32>> {
    parse_counters(&depctr_counters(isa), text)
}

const DELAY_PARTS: [(&str, &str); 3] =
    [("instid0", "instid"), ("instskip", "instskip"), ("instid1", "instid")];

pub fn delay_mask(isa: &Isa) -> u32 {
    pack(DELAY_PARTS.map(|(name, _)| part(isa, "delay", name)), [!0; 3])
}

pub fn print_delay(out: &mut String, isa: &Isa, value: u32) {
    let start = out.len();
    for (name, group) in DELAY_PARTS {
        let code = part(isa, "delay", name).get(&[value]);
        match name_of(isa, group, code) {
            Some(_) if code == 0 => {}
            Some(symbol) => {
                out.extend([if out.len() > start { " | " } else { "" }, name, "(", symbol, ")"]);
            }
            None => {
                out.truncate(start);
                return push_hex(out, value.into());
            }
        }
    }
    if out.len() == start {
        out.push('0');
    }
}

pub fn parse_delay(isa: &Isa, text: &mut Cursor) -> Parsed<Option<u32>> {
    if !text.is_at_call() {
        return Ok(None);
    }
    let mut value = [0];
    loop {
        let word = text.word();
        let (name, group) =
            DELAY_PARTS.iter().find(|(n, _)| *n == word).ok_or(Rule::UnknownName)?;
        text.expect(b'(')?;
        let (code, true) = symbol(isa, group, 0, text)? else {
            return Err(Rule::UnknownName);
        };
        text.expect(b')')?;
        part(isa, "delay", name).set(&mut value, code);
        if !text.eat(b'|') {
            return Ok(Some(value[0]));
        }
    }
}

const INDEXED_OPERANDS: [&str; 4] = ["SRC0", "SRC1", "SRC2", "DST"];

pub fn print_gpr_index(out: &mut String, value: u32) {
    let names = (0..4).filter(|bit| value >> bit & 1 != 0).map(|bit| INDEXED_OPERANDS[bit]);
    out.extend(["gpr_idx(", &names.collect::<Vec<_>>().join(","), ")"]);
}

pub fn parse_gpr_index(text: &mut Cursor) -> Parsed<Option<u32>> {
    if !text.eat_call("gpr_idx") {
        return Ok(None);
    }
    let mut value = 0;
    while !text.eat(b')') {
        if value != 0 {
            text.expect(b',')?;
        }
        let bit = 1 << text.choice(&INDEXED_OPERANDS)?;
        value = if value & bit == 0 { value | bit } else { return Err(Rule::ModifierOrder) };
    }
    Ok(Some(value))
}
