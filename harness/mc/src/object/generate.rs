//! The programs of the lane: a sweep with one construct in each, and random ones with several.

use arbitrary::{Result, Unstructured};
use rustc_hash::FxHashSet;
use wavediff_isa::{Notation, OperandKind, Subtarget, selector};

use super::descriptor::{DIRECTIVES, PREFIX, directives_of};
use super::field::RELOCATIONS;
use super::program::Program;
use super::symbols::symbols_in;
use crate::case::McLane;
use crate::catalog::Catalog;
use crate::draft::{Draft, Edit};
use crate::generate::random;

/// Stands for the expression in a site.
const HOLE: &str = "EXPRESSION";

const ADDRESSES: [&str; 6] = ["outside", "near", ".Lnear", "shared", "table", "alias"];
const CONSTANTS: [i64; 12] =
    [0, 3, 64, 65, 255, 256, -1, -129, 0x1_0000, 0xffff_ffff, 0x1_2345_6789, -0x8000_0001];
const OPERATORS: [&str; 18] = [
    "+", "-", "*", "&", "|", "^", "<<", ">>", "/", "%", "==", "!=", "<", "<=", ">", ">=", "&&",
    "||",
];
const DATA: [&str; 4] = [".byte", ".short", ".long", ".quad"];
const FILLERS: [&str; 7] = [
    ".byte 1",
    ".short 1",
    ".long 1",
    "s_nop 1",
    ".fill 3, 2, 0x1234",
    ".asciz \"ab\"",
    ".space 5, 7",
];
const ALIGNMENTS: [&str; 5] =
    [".p2align 4", ".balign 8, 0x55", ".p2alignl 5, 0xbf9f0000", ".p2align 6, , 8", ".org 24, 9"];

pub struct Generator {
    catalog: &'static Catalog,
    /// Each directive with its limit, where we know it.
    directives: Vec<(String, Option<i64>)>,
    required: Vec<&'static str>,
    /// One instruction for each kind of literal, with a [`HOLE`].
    literals: Vec<String>,
    /// The same for branches and other immediates.
    immediates: Vec<String>,
}

/// The parts of a program. Its symbols are defined around them.
#[derive(Default)]
struct Parts {
    code: Vec<String>,
    data: Vec<String>,
    descriptor: Option<Vec<(String, String)>>,
    /// What comes before the descriptor in its section.
    before_descriptor: &'static str,
    early: i64,
    late: i64,
    comes_first: bool,
}

impl Generator {
    /// `probed` holds the directives that llvm-mc prints for this chip.
    pub fn new(
        catalog: &'static Catalog,
        subtarget: &Subtarget,
        has_table: bool,
        probed: &[String],
    ) -> Generator {
        let mut directives: Vec<(String, Option<i64>)> = Vec::new();
        let own = directives_of(subtarget)
            .map(|own| (own.name.to_owned(), has_table.then(|| own.limit(subtarget))));
        let foreign = DIRECTIVES.iter().map(|other| (other.name.to_owned(), Some(0)));
        for (name, limit) in
            own.chain(foreign).chain(probed.iter().map(|name| (name.clone(), None)))
        {
            if directives.iter().all(|(known, _)| *known != name) {
                directives.push((name, limit));
            }
        }
        let (literals, immediates) = sites(catalog);
        Generator { catalog, directives, required: required(subtarget), literals, immediates }
    }

    /// A short run gets only the start, which tries each directive at and past its limit.
    pub fn sweep(&self, rng: &mut fastrand::Rng) -> Vec<Program> {
        let mut all = Vec::new();
        self.sweep_descriptors(&mut all);
        self.sweep_expressions(&mut all);
        for (filler, alignment) in
            FILLERS.iter().flat_map(|filler| ALIGNMENTS.map(|own| (filler, own)))
        {
            let lines = Vec::from([filler, alignment, ".long 2"].map(String::from));
            all.extend([
                Parts { code: lines.clone(), ..Parts::default() },
                Parts { data: lines, ..Parts::default() },
            ]);
        }
        rng.shuffle(&mut all);
        all.sort_by_key(|parts| !parts.comes_first);
        let mut programs: Vec<Program> =
            all.iter().map(|parts| Program::generated(&self.text(parts))).collect();
        for version in 4..=6 {
            let parts = Parts {
                descriptor: Some(vec![("uses_dynamic_stack".into(), (version / 5).to_string())]),
                ..Parts::default()
            };
            programs.push(Program::generated(&format!(
                ".amdhsa_code_object_version {version}\n{}",
                self.text(&parts)
            )));
        }
        programs
    }

    fn sweep_descriptors(&self, all: &mut Vec<Parts>) {
        let with = |entries: &[(&str, String)]| Parts {
            descriptor: Some(
                entries.iter().map(|(name, value)| (name.to_string(), value.clone())).collect(),
            ),
            ..Parts::default()
        };
        for (name, limit) in &self.directives {
            let mut values = match *limit {
                Some(0) => vec![1],
                Some(limit) => vec![0, 1, limit / 2 + 1, limit, limit + 1, -1, (1 << 32) + 1],
                // Whatever the width of its field is, one of these is just past it.
                None => [0, 1, -1, (1 << 32) + 1]
                    .into_iter()
                    .chain((1..=10).map(|bits| (1 << bits) + 1))
                    .collect(),
            };
            values.dedup();
            let is_edge = |value: i64| {
                limit.map_or(value > 1, |limit| limit > 0 && (limit..=limit + 1).contains(&value))
            };
            all.extend(values.iter().map(|&value| Parts {
                comes_first: is_edge(value),
                ..with(&[(name, value.to_string())])
            }));
            let edges = limit.map_or(vec![1], |limit| vec![limit, limit + 1]);
            all.extend(
                edges.into_iter().map(|late| Parts { late, ..with(&[(name, "late".into())]) }),
            );
        }
        let one = || "1".to_owned();
        all.extend([
            with(&[("kernarg_size", one()), ("kernarg_size", one())]),
            Parts { before_descriptor: ".long 1", ..with(&[]) },
        ]);
        all.extend(self.required.iter().map(|name| with(&[(name, String::new())])));
        all.push(with(&[("user_sgpr_dispatch_ptr", one()), ("user_sgpr_count", one())]));
        all.push(with(&[
            ("wavefront_size32", "0".into()),
            ("shared_vgpr_count", "15".into()),
            ("next_free_vgpr", "200".into()),
        ]));
    }

    fn sweep_expressions(&self, all: &mut Vec<Parts>) {
        let in_code = |site: &str, expression: &str, value| Parts {
            code: vec![site.replace(HOLE, expression)],
            early: value,
            late: value,
            ..Parts::default()
        };
        let in_data = |line: String, value| Parts {
            data: vec![line],
            early: value,
            late: value,
            ..Parts::default()
        };
        for site in &self.literals {
            all.extend(
                ["outside@rel32@lo+4", "late", ".Lnear-kernel"]
                    .map(|expression| in_code(site, expression, 0x1234)),
            );
        }
        for site in &self.immediates {
            all.extend(["late", "near", "shared"].map(|expression| in_code(site, expression, 1)));
        }
        let moved = format!("s_mov_b32 s0, {HOLE}");
        let specifiers =
            RELOCATIONS.iter().map(|own| own.specifier).filter(|own| !own.is_empty()).chain([""]);
        for specifier in specifiers {
            for (symbol, addend) in
                ADDRESSES.into_iter().chain(["early", "late"]).zip(["", "+4", "-8"].iter().cycle())
            {
                let expression = format!("{symbol}{specifier}{addend}");
                all.push(in_code(&moved, &expression, 0x1_2345_6789));
                all.extend(
                    DATA[2..]
                        .iter()
                        .map(|data| in_data(format!("{data} {expression}"), 0x1_2345_6789)),
                );
            }
        }
        for value in CONSTANTS {
            all.push(in_code(&moved, "late", value));
            all.extend(DATA.map(|data| in_data(format!("{data} late"), value)));
        }
        for expression in
            ["outside", "outside-.", "near-.", "near-kernel", "table-.", "shared-kernel"]
        {
            all.extend(DATA.map(|data| in_data(format!("{data} {expression}"), 0)));
        }
        for kind in RELOCATIONS
            .iter()
            .flat_map(|own| [own.name, own.generic_name])
            .filter(|kind| !kind.is_empty())
        {
            all.push(in_data(format!(".reloc ., {kind}, outside+8\n.quad 0"), 0));
        }
    }

    pub fn random(&self, u: &mut Unstructured) -> Result<Program> {
        let mut parts = Parts {
            early: *u.choose(&CONSTANTS[..6])?,
            late: *u.choose(&CONSTANTS[..9])?,
            ..Parts::default()
        };
        for _ in 0..u.int_in_range(0..=3)? {
            let line = match u.int_in_range(0..=7)? {
                0..=2 => random::instruction(self.catalog, u)?.to_string(),
                3 => {
                    format!("s_cbranch_scc0 {}", u.choose(&["near", ".Lnear", "shared", "kernel"])?)
                }
                4 => format!("s_mov_b32 s0, ({})&0xffffffff", constant(u, 2)?),
                5 => u.choose(&ALIGNMENTS[..4])?.to_string(),
                _ => u.choose(&self.literals)?.replace(HOLE, &address(u, 4)?),
            };
            parts.code.push(line);
        }
        for _ in 0..u.int_in_range(0..=3)? {
            parts.data.push(match u.int_in_range(0..=7)? {
                0..=3 => format!(".quad {}", constant(u, 3)?),
                4 => format!(".quad {}", address(u, 8)?),
                5 => ".short .amdgcn.next_free_vgpr, .amdgcn.next_free_sgpr".into(),
                6 => u.choose(&FILLERS)?.to_string(),
                _ => u.choose(&ALIGNMENTS[..2])?.to_string(),
            });
        }
        if u.arbitrary()? {
            let mut entries: Vec<(String, String)> = Vec::new();
            for _ in 0..u.int_in_range(1..=6)? {
                let (name, limit) = u.choose(&self.directives)?;
                let value = u.int_in_range(0..=limit.unwrap_or(1))?;
                if *limit != Some(0) && entries.iter().all(|(other, _)| other != name) {
                    entries.push((
                        name.clone(),
                        if u.ratio(1, 6)? {
                            format!("{value}+(late&0)")
                        } else {
                            value.to_string()
                        },
                    ));
                }
            }
            parts.descriptor = Some(entries);
        }
        Ok(Program::generated(&self.text(&parts)))
    }

    fn text(&self, parts: &Parts) -> String {
        let mut descriptor = Vec::new();
        if let Some(entries) = &parts.descriptor {
            descriptor.extend([".rodata", ".p2align 6", parts.before_descriptor].map(String::from));
            descriptor.push(descriptor_text(&self.required, entries));
        }
        let all = [&parts.code, &parts.data, &descriptor].map(|lines| lines.join("\n"));
        let mut used: FxHashSet<&str> = all.iter().flat_map(|text| symbols_in(text)).collect();
        used.extend(used.contains("alias").then_some("near"));
        let (early, late) =
            (format!(".set early, {}", parts.early), format!(".set late, {}", parts.late));
        let if_used = |symbol, lines| if used.contains(symbol) { lines } else { "" };
        let has_data = !parts.data.is_empty() || used.contains("table");
        let lines = [
            if_used("early", &early),
            if_used("kernel", "kernel:\ns_nop 0"),
            &all[0],
            if_used("near", "near:\ns_nop 1"),
            if_used(".Lnear", ".Lnear:\ns_nop 2"),
            if_used("shared", ".globl shared\nshared:\ns_endpgm\n.size shared, .-shared"),
            if_used("alias", ".set alias, near+4\ns_nop 3"),
            if has_data { ".data" } else { "" },
            &all[1],
            if_used("table", "table:\n.long 0"),
            &all[2],
            if_used("late", &late),
        ];
        lines
            .iter()
            .flat_map(|lines| lines.lines())
            .filter(|line| !line.is_empty())
            .flat_map(|line| [line, "\n"])
            .collect()
    }
}

pub fn required(subtarget: &Subtarget) -> Vec<&'static str> {
    directives_of(subtarget).filter(|own| own.is_required()).map(|own| own.name).collect()
}

/// An entry without a value takes the place of a required directive, which is then missing.
pub fn descriptor_text(required: &[&str], entries: &[(String, String)]) -> String {
    let mut text = ".amdhsa_kernel kernel\n".to_owned();
    for name in required.iter().filter(|name| entries.iter().all(|(own, _)| own != *name)) {
        text += &format!("{PREFIX}{name} {}\n", if *name == "accum_offset" { 4 } else { 32 });
    }
    for (name, value) in entries.iter().filter(|(_, value)| !value.is_empty()) {
        text += &format!("{PREFIX}{name} {value}\n");
    }
    text + ".end_amdhsa_kernel\n"
}

/// The instructions with a literal, and those with another number.
fn sites(catalog: &'static Catalog) -> (Vec<String>, Vec<String>) {
    let (mut literals, mut immediates, mut seen) = (Vec::new(), Vec::new(), FxHashSet::default());
    for &form in catalog.forms.iter().filter(|form| !form.is_optional) {
        let mut add = |list: &mut Vec<String>, kind: &str, edit| {
            if seen.insert((form.encoding, kind.to_owned())) {
                list.push(
                    Draft { catalog, form, lane: McLane::Asm, edits: vec![edit] }
                        .case()
                        .to_string(),
                );
            }
        };
        for (index, operand) in form.operands.iter().enumerate() {
            let edit = Edit::Token(index, HOLE.into());
            match &operand.kind {
                OperandKind::Value(value) if value.class.has(selector::LITERAL) => {
                    add(&mut literals, &value.format.bits().to_string(), edit)
                }
                OperandKind::Literal(format) => add(&mut literals, format.name(), edit),
                OperandKind::Immediate(own) => {
                    add(&mut immediates, &format!("{:?}", own.notation), edit)
                }
                _ => {}
            }
        }
        for own in form.modifiers.iter().filter(|own| own.notation == Notation::Decimal).take(1) {
            add(
                &mut immediates,
                "modifier",
                Edit::Modifier(own.name, format!("{}:{HOLE}", own.name)),
            );
        }
    }
    (literals, immediates)
}

/// A symbol with a specifier for a field of that size, and an addend.
fn address(u: &mut Unstructured, size: usize) -> Result<String> {
    let fitting: Vec<&str> =
        RELOCATIONS.iter().filter(|own| own.size == size).map(|own| own.specifier).collect();
    Ok(format!("{}{}{:+}", u.choose(&ADDRESSES)?, u.choose(&fitting)?, u.int_in_range(-64..=64)?))
}

/// An expression that has a value, and the same one wherever the code is.
fn constant(u: &mut Unstructured, depth: u32) -> Result<String> {
    if depth == 0 || u.ratio(1, 5)? {
        return Ok(match u.int_in_range(0..=4)? {
            0 | 1 => format!("({})", u.choose(&CONSTANTS)?),
            _ => u.choose(&["early", "late", "late", "(.Lnear-kernel)"])?.to_string(),
        });
    }
    let (left, right) = (constant(u, depth - 1)?, constant(u, depth - 1)?);
    Ok(match u.int_in_range(0..=7)? {
        0 => format!("{}({left}, {right})", u.choose(&["max", "or"])?),
        1 if u.arbitrary()? => format!("alignto({left}&0xffff, {})", u.int_in_range(1..=9)?),
        1 => format!("({}{left})", u.choose(&["-", "~", "!"])?),
        _ => match *u.choose(&OPERATORS)? {
            operator @ ("<<" | ">>" | "/" | "%") => {
                format!("({left}{operator}{})", u.int_in_range(1..=40)?)
            }
            operator => format!("({left}{operator}{right})"),
        },
    })
}
