//! Reads the start state of `wavediff sim`.

use anyhow::{Context, Result, bail, ensure};
use wavediff_isa::Isa;
use wavediff_isa::program::evaluate;
use wavediff_sim::{Region, Register, Space, Wave};

/// In bytes.
const WORD: usize = 4;

/// Applies `REG=VALUE`.
pub fn set_registers(wave: &mut Wave, isa: &Isa, assignment: &str) -> Result<()> {
    let lower = assignment.to_lowercase();
    let (name, values) = lower.split_once('=').context("write REG=VALUE, such as v0=1.5")?;
    let (registers, values) = (registers(isa, name.trim())?, list(values));
    let (lanes, count) = (isa.target.lanes(), registers.len());
    if !registers[0].is_vector() && values.len() > 1 {
        ensure!(values.len() == count, "give one value, or one for each of {count} registers");
        for (register, value) in registers.into_iter().zip(values) {
            wave.set(register, number(value, 1, None)? as u32);
        }
        return Ok(());
    }
    ensure!(values.len() <= lanes, "the wave has only {lanes} lanes");
    let lane_of = |lane| registers[0].is_vector().then_some(lane);
    let numbers = (0..lanes).map(|lane| number(values[lane % values.len()], count, lane_of(lane)));
    let numbers = numbers.collect::<Result<Vec<i128>>>()?;
    ensure!(registers != [Register::Scc] || numbers[0] >> 1 == 0, "scc is 0 or 1");
    for (register, index) in registers.into_iter().zip(0..) {
        wave.set_lanes(register, |lane| (numbers[lane] >> (32 * index).min(127)) as u32);
    }
    Ok(())
}

pub fn map_memory(global: &mut Space, mapping: &str) -> Result<()> {
    global.add(region(mapping)?);
    Ok(())
}

/// Reads `ADDRESS+SIZE` or `ADDRESS=WORD,..`.
pub fn region(mapping: &str) -> Result<Region> {
    let lower = mapping.to_lowercase();
    let unsigned = |text: &str| Ok::<_, anyhow::Error>(integer(text.trim(), None)? as u64);
    let (address, size, contents) = match (lower.split_once('='), lower.split_once('+')) {
        (Some((address, values)), _) => {
            let contents = words(values)?;
            (address, contents.len() as u64, contents)
        }
        (_, Some((address, size))) => (address, unsigned(size)?, Vec::new()),
        _ => bail!("write +SIZE after it for zeros, or =WORD,WORD,.."),
    };
    let first = unsigned(address)?;
    let last = size.checked_sub(1).and_then(|span| first.checked_add(span));
    let last = last.context("the range is empty, or runs past the last address")?;
    Ok(Region { addresses: first..=last, is_writable: true, contents: Some(contents.into()) })
}

/// A number of up to 8 bytes, or a list of words.
pub fn bytes(text: &str, size: usize) -> Result<Vec<u8>> {
    if size > 8 || text.contains(',') {
        let (mut bytes, count) = (words(text)?, size.div_ceil(WORD));
        ensure!(bytes.len() == WORD * count, "it has {size} bytes, so give {count} words");
        bytes.truncate(size);
        return Ok(bytes);
    }
    let (value, bits) = (number(text, size.div_ceil(WORD).max(1), None)?, 8 * size as u32);
    ensure!((-(1 << bits) / 2..1 << bits).contains(&value), "{text} has over {bits} bits");
    Ok(value.to_le_bytes()[..size].into())
}

fn words(text: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for word in list(text) {
        bytes.extend((number(word, 1, None)? as u32).to_le_bytes());
    }
    Ok(bytes)
}

fn list(text: &str) -> Vec<&str> {
    text.trim().trim_matches(['[', ']']).split(',').map(str::trim).collect()
}

/// The lowest first.
fn registers(isa: &Isa, name: &str) -> Result<Vec<Register>> {
    let names = match name.strip_suffix(']').and_then(|name| name.split_once('[')) {
        Some((file, range)) => {
            let (first, last) = range.split_once(':').unwrap_or((range, range));
            let [first, last] = [first, last].map(|number| number.trim().parse::<u8>().ok());
            let range = first.zip(last).filter(|(first, last)| first <= last);
            let (first, last) = range.context("write a tuple as v[0:1]")?;
            (first..=last).map(|number| format!("{file}{number}")).collect()
        }
        None if matches!(name, "exec" | "vcc") && !isa.target.wave64 => vec![format!("{name}_lo")],
        None if matches!(name, "exec" | "vcc" | "flat_scratch") => {
            vec![format!("{name}_lo"), format!("{name}_hi")]
        }
        None => vec![name.into()],
    };
    Ok(names.iter().map(|name| name.parse()).collect::<Result<_, _>>()?)
}

/// A float is an f32 in one register and an f64 in two. With `h` after it, it is an f16.
fn number(text: &str, registers: usize, lane: Option<usize>) -> Result<i128> {
    let is_float = |text: &&str| text.contains(['.', 'e', 'n']) && text.parse::<f64>().is_ok();
    if let Some(half) = text.strip_suffix('h').filter(is_float) {
        return Ok(half::f16::from_f64(half.parse()?).to_bits().into());
    }
    match ([text, text.trim_end_matches('f')].into_iter().find(is_float), registers) {
        (Some(float), 1) => Ok(float.parse::<f32>()?.to_bits().into()),
        (Some(float), 2) => Ok(float.parse::<f64>()?.to_bits().into()),
        (Some(_), _) => bail!("a float takes one register or two"),
        (None, _) => {
            let (value, bits) = (integer(text, lane)?, 32 * registers.min(3));
            ensure!(
                (-(1 << (bits - 1))..1 << bits).contains(&value),
                "{text} has over {bits} bits"
            );
            Ok(value)
        }
    }
}

fn integer(text: &str, lane: Option<usize>) -> Result<i128> {
    let digits = text.replace('_', "");
    let plain = match digits.strip_prefix("0x") {
        Some(hex) => i128::from_str_radix(hex, 16).ok(),
        None => digits.parse().ok(),
    };
    let symbols = |name: &str| lane.filter(|_| name == "lane").map(|lane| lane as i64);
    let value = plain.or_else(|| evaluate(&digits, &symbols).map(i128::from));
    value.with_context(|| {
        format!("'{text}' is no value; write 7, -1, 0xff, 1.5 or, for a vector register, 4*lane")
    })
}
