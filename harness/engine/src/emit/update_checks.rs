//! Check lines in the form that LLVM's `update_llc_test_checks.py` and `update_mir_test_checks.py`
//! write, so that running those on a test changes nothing.

use rustc_hash::FxHashMap;

/// The program with the checks of llc's assembly in each function. Nothing if one has no code.
pub fn with_assembly_checks(program: &str, assembly: &str) -> Option<String> {
    let mut test = String::new();
    for line in program.lines() {
        test.extend([line, "\n"]);
        let Some(name) = defined_name(line) else { continue };
        let (separator, body) = match ptx_body(assembly, name) {
            Some(body) => ('(', body),
            None => (':', amdgpu_body(assembly, name)?),
        };
        test += &format!("; CHECK-LABEL: {name}{separator}\n");
        for (index, line) in body.trim_end().lines().map(scrubbed).enumerate() {
            test += &match index {
                0 => format!("; CHECK:       {line}\n"),
                _ if line.is_empty() => "; CHECK-EMPTY:\n".into(),
                _ => format!("; CHECK-NEXT:  {line}\n"),
            };
        }
    }
    Some(test)
}

pub fn defined_name(line: &str) -> Option<&str> {
    Some(line.strip_prefix("define ")?.split_once('@')?.1.split_once('(')?.0)
}

/// From the label to the end of the code.
fn amdgpu_body<'a>(assembly: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = assembly.split_once(&format!("\n{name}:"))?.1.split_once('\n')?;
    let ends = ["\n.Lfunc_end", "\n\t.section"].map(|mark| rest.find(mark));
    Some(&rest[..ends.into_iter().flatten().min()?])
}

/// From the list of parameters, and a comment that follows it, to the end of the code.
fn ptx_body<'a>(assembly: &'a str, name: &str) -> Option<&'a str> {
    let begins = |function: &&str| function.contains(&format!("// -- Begin function {name}\n"));
    let function = assembly.split("// -- End function").find(begins)?;
    let (_, rest) = function.rsplit_once(&format!(" {name}("))?.1.split_once(')')?;
    let rest = if rest.trim_start().starts_with("//") { rest.trim_start() } else { rest };
    Some(rest.split_once('\n')?.1)
}

/// White space after a line's first character becomes one space, and a tab there two.
fn scrubbed(line: &str) -> String {
    let line = line.trim_end();
    let (first, rest) = line.split_at(line.chars().next().map_or(0, char::len_utf8));
    let gap = if rest.starts_with([' ', '\t']) { " " } else { "" };
    let words: Vec<&str> = rest.split_whitespace().collect();
    format!("{}{gap}{}", first.replace('\t', "  "), words.join(" "))
}

/// The MIR of one function with the checks of what a pass made of it.
pub fn with_mir_checks(program: &str, output: &str, name: &str) -> Option<String> {
    let (_, body) = output.rsplit_once("\nbody:")?.1.split_once('\n')?;
    let (body, _) = body.split_once("\n...")?;
    let is_label = |line: &str| line.trim_start().starts_with("bb.") && line.ends_with(':');
    let lines: Vec<&str> = program.lines().collect();
    let mut start = 1 + lines.iter().rposition(|line| line.starts_with("body:"))?;
    let has_one_block = lines[start..].iter().filter(|line| is_label(line)).count() == 1;
    if has_one_block {
        // The checks then stand inside the block, after its label and its live-ins.
        let is_header = |line: &&&str| {
            let word = line.split_whitespace().next().unwrap_or(":");
            is_label(line)
                || word.strip_suffix(':').is_some_and(|key| key.chars().all(char::is_lowercase))
        };
        start += lines[start..].iter().take_while(is_header).count();
    }
    let mut variables = Variables::default();
    let expected: Vec<String> =
        body.lines().skip(usize::from(has_one_block)).map(|line| variables.pattern(line)).collect();
    let indent = &expected.first()?[..expected[0].len() - expected[0].trim_start().len()];
    let mut checks = format!("{indent}; CHECK-LABEL: name: {name}");
    let mut directive = "CHECK";
    for line in &expected {
        if line.trim().is_empty() {
            checks += &format!("\n{indent}; CHECK-NEXT: {{{{{line}$}}}}");
        } else {
            checks += &format!("\n{indent}; {directive}: {}", line.get(indent.len()..)?.trim_end());
            directive = "CHECK-NEXT";
        }
    }
    Some([&lines[..start], &[&*checks], &lines[start..]].concat().join("\n"))
}

/// A FileCheck variable for each numbered virtual register, named for the opcode that defines it.
#[derive(Default)]
struct Variables {
    names: FxHashMap<String, String>,
    counts: FxHashMap<String, usize>,
}

impl Variables {
    fn pattern(&mut self, line: &str) -> String {
        let (results, rest) = line.split_once(" = ").unwrap_or(("", line));
        let opcode = rest.split(' ').find(|word| word.starts_with(char::is_uppercase));
        let is_virtual = |result: &str| {
            let register = result.split_whitespace().last().unwrap_or_default();
            register.strip_prefix('%').is_some_and(|rest| rest.starts_with(char::is_numeric))
        };
        let Some(opcode) = opcode.filter(|_| results.split(',').all(is_virtual)) else {
            return self.with_uses(line);
        };
        let results = map_registers(results, |register| {
            format!("[[{}:%[0-9]+]]", self.define(register, opcode))
        });
        format!("{results} = {}", self.with_uses(rest))
    }

    fn with_uses(&self, text: &str) -> String {
        map_registers(text, |register| {
            self.names.get(register).map_or(register.into(), |name| format!("[[{name}]]"))
        })
    }

    fn define(&mut self, register: &str, opcode: &str) -> &str {
        self.names.entry(register.into()).or_insert_with(|| {
            let stem = stem(opcode);
            let count = self.counts.entry(stem.clone()).or_default();
            *count += 1;
            if *count == 1 { stem } else { format!("{stem}{}", *count - 1) }
        })
    }
}

fn stem(opcode: &str) -> String {
    let stem = match opcode.strip_prefix("G_").unwrap_or(opcode) {
        "IMPLICIT_DEF" => "DEF",
        "CONSTANT" | "FCONSTANT" => "C",
        "MERGE_VALUES" => "MV",
        "UNMERGE_VALUES" => "UV",
        // The script keeps as many letters as that suffix has.
        pseudo if pseudo.ends_with("_PSEUDO") => &pseudo[.."_PSEUDO".len()],
        other => other,
    };
    format!("{stem}{}", if stem.ends_with(char::is_numeric) { "_" } else { "" })
}

fn map_registers(text: &str, mut change: impl FnMut(&str) -> String) -> String {
    let mut pieces = text.split('%');
    let mut mapped = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let rest = piece.trim_start_matches(char::is_numeric);
        match &piece[..piece.len() - rest.len()] {
            "" => mapped.push('%'),
            number => mapped += &change(&format!("%{number}")),
        }
        mapped += rest;
    }
    mapped
}
