//! FileCheck patterns, as text with holes. A hole is filled only with text that it matches.

use std::borrow::Cow;
use std::ops::Range;

use regex_syntax::hir::{Class, Hir, HirKind, Look};
use rustc_hash::FxHashMap;

/// The alternatives of a pattern beyond these are not tried.
const MAX_SHAPES: usize = 8;
const MAX_ATOMS: usize = 256;
const MAX_NESTING: u32 = 16;

/// What an operand, or a part of one, may be. The first that suits is taken.
const FILLERS: &str = " v0 s0 0 v[0:1] s[0:1] v[0:3] s[0:3] off vcc vcc_lo v[0:2] v[0:7] s[0:7] \
    s[0:15] v[0:15] v1 v2 v3 v0.l a0 a[0:3] a[0:15] [0:1] [0:3] [0:7] 0:1 0:3 0:7 1 2 3 4 8 \
    10 16 0x1234 attr0.x [0 _e32 _e64";

/// The last register of a tuple, counted from its first.
const TUPLE_ENDS: [u32; 11] = [1, 3, 2, 7, 15, 0, 4, 5, 6, 8, 31];

/// The text that each variable was last given.
pub type Variables = FxHashMap<String, String>;

#[derive(Clone)]
pub struct Hole {
    /// A bit for each ASCII character that it takes.
    characters: u128,
    length: Range<usize>,
    /// The value of the variable that it stands for.
    known: Option<String>,
}

const DIGITS: u128 = 0x3ff << b'0';

impl Hole {
    fn of(characters: u128) -> Hole {
        Hole { characters, length: 1..usize::MAX, known: None }
    }

    pub fn anything() -> Hole {
        Hole::of(!0)
    }

    fn takes(&self, text: &str) -> bool {
        self.length.contains(&text.len())
            && text.bytes().all(|byte| byte < 128 && self.characters >> byte & 1 != 0)
    }

    fn filler(&self, before: &str, choice: usize) -> Option<Cow<'_, str>> {
        let first = before.strip_suffix(':').and_then(|text| text.rsplit_once('['));
        let first = first.and_then(|(_, number)| number.parse::<u16>().ok());
        let ends = first.into_iter().flat_map(|first| {
            TUPLE_ENDS.iter().map(move |end| Cow::from((u32::from(first) + end).to_string()))
        });
        let others = ends.chain(FILLERS.split(' ').map(Cow::from));
        self.known.iter().map(Cow::from).chain(others.filter(|text| self.takes(text))).nth(choice)
    }
}

#[derive(Clone)]
pub enum Atom {
    Text(String),
    Hole(Hole),
    /// The text of earlier atoms, once more.
    Again(Range<usize>),
}

/// One alternative of a pattern.
#[derive(Clone, Default)]
pub struct Shape {
    pub atoms: Vec<Atom>,
    /// The variables that it defines, each with its atoms.
    captures: Vec<(String, Range<usize>)>,
    /// Whether the line must end where the pattern does.
    pub is_closed: bool,
}

/// A shape with its holes filled.
pub struct Filled {
    pub text: String,
    /// Where each atom starts, and the last ends.
    pub starts: Vec<usize>,
}

impl Shape {
    /// `choices` has a number for each atom. Nothing if a hole has fewer fillers than that.
    pub fn fill(&self, choices: &[usize]) -> Option<Filled> {
        let (mut text, mut starts) = (String::new(), vec![0]);
        for (atom, &choice) in self.atoms.iter().zip(choices) {
            match atom {
                Atom::Text(own) => text.push_str(own),
                Atom::Hole(hole) => text.push_str(&hole.filler(&text, choice)?),
                Atom::Again(atoms) => {
                    text.extend_from_within(starts[atoms.start]..starts[atoms.end])
                }
            }
            // Variables that repeat each other could double the text again and again.
            if text.len() > 4 * super::MAX_STATEMENT {
                return None;
            }
            starts.push(text.len());
        }
        Some(Filled { text, starts })
    }

    pub fn define(&self, filled: &Filled, variables: &mut Variables) {
        for (name, atoms) in &self.captures {
            let value = &filled.text[filled.starts[atoms.start]..filled.starts[atoms.end]];
            variables.insert(name.clone(), value.into());
        }
    }

    fn of(atom: Atom) -> Vec<Shape> {
        vec![Shape { atoms: vec![atom], ..Shape::default() }]
    }
}

pub fn has_holes(pattern: &str) -> bool {
    pattern.contains("{{") || pattern.contains("[[")
}

/// Nothing if the pattern is malformed or too large.
pub fn shapes(mut pattern: &str, variables: &Variables) -> Option<Vec<Shape>> {
    let mut shapes = vec![Shape::default()];
    while !pattern.is_empty() {
        if let Some(rest) = pattern.strip_prefix("{{") {
            let regex;
            (regex, pattern) = rest.split_once("}}")?;
            shapes = followed_by(shapes, &of_regex(regex)?, None)?;
        } else if let Some(rest) = pattern.strip_prefix("[[").filter(|rest| !rest.starts_with('['))
        {
            let end = end_of_variable(rest)?;
            shapes = with_variable(shapes, &rest[..end], variables)?;
            pattern = &rest[end + 2..];
        } else {
            let mut marks = pattern.match_indices(['{', '[']).map(|(at, _)| at);
            let end = marks.find(|&at| at > 0).unwrap_or(pattern.len());
            shapes = followed_by(shapes, &Shape::of(Atom::Text(pattern[..end].into())), None)?;
            pattern = &pattern[end..];
        }
    }
    Some(shapes)
}

fn with_variable(mut shapes: Vec<Shape>, body: &str, variables: &Variables) -> Option<Vec<Shape>> {
    if body.starts_with(['#', '@']) {
        return followed_by(shapes, &Shape::of(Atom::Hole(Hole::of(DIGITS))), None);
    } else if let Some((name, regex)) = body.split_once(':') {
        return followed_by(shapes, &of_regex(regex)?, Some(name));
    }
    for shape in &mut shapes {
        if let Some((_, atoms)) = shape.captures.iter().rfind(|(name, _)| name == body) {
            shape.atoms.push(Atom::Again(atoms.clone()));
        } else {
            // A search result may lack the definition, or show that of another function.
            let known = variables.get(body).cloned();
            shape.captures.push((body.into(), shape.atoms.len()..shape.atoms.len() + 1));
            shape.atoms.push(Atom::Hole(Hole { known, ..Hole::anything() }));
        }
    }
    Some(shapes)
}

/// The first `]]` outside the brackets of a regular expression.
fn end_of_variable(text: &str) -> Option<usize> {
    let (mut depth, mut bytes) = (0usize, text.bytes().enumerate());
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b']' if depth == 0 => return text[at..].starts_with("]]").then_some(at),
            b']' => depth -= 1,
            b'[' => depth += 1,
            b'\\' => drop(bytes.next()),
            _ => {}
        }
    }
    None
}

fn followed_by(heads: Vec<Shape>, tails: &[Shape], capture: Option<&str>) -> Option<Vec<Shape>> {
    let pairs = heads.iter().flat_map(|head| tails.iter().map(move |tail| (head, tail)));
    let join = |(head, tail): (&Shape, &Shape)| {
        let mut shape = head.clone();
        shape.atoms.extend_from_slice(&tail.atoms);
        shape.is_closed |= tail.is_closed;
        let atoms = head.atoms.len()..shape.atoms.len();
        shape.captures.extend(capture.map(|name| (name.to_owned(), atoms)));
        (shape.atoms.len() <= MAX_ATOMS).then_some(shape)
    };
    pairs.take(MAX_SHAPES).map(join).collect()
}

fn of_regex(regex: &str) -> Option<Vec<Shape>> {
    let mut parser = regex_syntax::ParserBuilder::new();
    parser.unicode(false).utf8(false).nest_limit(MAX_NESTING);
    expand(&parser.build().parse(&with_escaped_classes(regex)).ok()?)
}

/// FileCheck reads POSIX expressions, in whose classes `[` and `\` stand for themselves.
fn with_escaped_classes(regex: &str) -> String {
    let (mut escaped, mut rest, mut is_in_class) = (String::new(), regex, false);
    while let Some(next) = rest.chars().next() {
        let length = match next {
            '\\' if !is_in_class => 1 + rest[1..].chars().next().map_or(0, char::len_utf8),
            '[' if !is_in_class => {
                is_in_class = true;
                ["[^]", "[]", "["]
                    .iter()
                    .find(|start| rest.starts_with(**start))
                    .map_or(1, |s| s.len())
            }
            '[' if rest.starts_with("[:") => rest.find(":]").map_or(1, |end| end + 2),
            '[' | '\\' | '&' | '~' if is_in_class => {
                escaped.push('\\');
                1
            }
            _ => {
                is_in_class &= next != ']';
                next.len_utf8()
            }
        };
        escaped.push_str(&rest[..length]);
        rest = &rest[length..];
    }
    escaped
}

/// The characters of a class that has every digit, which is too wide to spell out.
fn wide_class(hir: &Hir) -> Option<u128> {
    let HirKind::Class(class) = hir.kind() else { return None };
    let characters = members(class).fold(0, |all, byte| all | 1 << byte);
    (characters & DIGITS == DIGITS).then_some(characters)
}

fn members(class: &Class) -> impl Iterator<Item = u8> {
    let ranges: Vec<_> = match class {
        Class::Bytes(class) => class.iter().map(|r| (r.start().into(), r.end().into())).collect(),
        Class::Unicode(class) => class.iter().map(|r| (r.start(), r.end())).collect(),
    };
    let is_member = move |c: char| ranges.iter().any(|&(first, last)| (first..=last).contains(&c));
    (b' '..=b'~').chain([b'\t']).filter(move |&byte| is_member(byte.into()))
}

fn expand(hir: &Hir) -> Option<Vec<Shape>> {
    let hole = |characters, length| Shape::of(Atom::Hole(Hole { characters, length, known: None }));
    Some(match hir.kind() {
        HirKind::Look(Look::End) => vec![Shape { is_closed: true, ..Shape::default() }],
        HirKind::Empty | HirKind::Look(_) => vec![Shape::default()],
        HirKind::Literal(text) => Shape::of(Atom::Text(str::from_utf8(&text.0).ok()?.into())),
        HirKind::Class(class) => match wide_class(hir) {
            Some(characters) => hole(characters, 1..2),
            None => {
                let spell = |byte: u8| Shape::of(Atom::Text(char::from(byte).into()));
                members(class).take(2).flat_map(spell).collect()
            }
        },
        HirKind::Capture(capture) => expand(&capture.sub)?,
        HirKind::Concat(parts) => parts
            .iter()
            .try_fold(vec![Shape::default()], |all, part| followed_by(all, &expand(part)?, None))?,
        HirKind::Alternation(parts) => {
            parts.iter().filter_map(expand).flatten().take(MAX_SHAPES).collect()
        }
        HirKind::Repetition(repetition) => {
            let (least, most) = (repetition.min as usize, repetition.max);
            if let Some(characters) = wide_class(&repetition.sub).filter(|_| least < 2) {
                return Some(hole(characters, least..most.map_or(usize::MAX, |n| n as usize + 1)));
            }
            let once = expand(&repetition.sub).filter(|_| least <= MAX_ATOMS)?;
            match least {
                0 => [Shape::default()].into_iter().chain(once).take(MAX_SHAPES).collect(),
                _ => (0..least)
                    .try_fold(vec![Shape::default()], |all, _| followed_by(all, &once, None))?,
            }
        }
    })
}

/// Some text that the pattern matches. `%0` stands for a value whose definition was not seen.
pub fn sample(pattern: &str, variables: &mut Variables) -> Option<String> {
    let mut shape = shapes(pattern, variables)?.into_iter().next()?;
    let mut is_in_name = false;
    for atom in &mut shape.atoms {
        if let Atom::Hole(hole @ Hole { characters: u128::MAX, known: None, .. }) = atom {
            hole.known = Some(if is_in_name { "0" } else { "%0" }.into());
        }
        let is_name = |c: char| c == '%' || c.is_ascii_alphabetic();
        is_in_name = matches!(atom, Atom::Text(text) if text.ends_with(is_name));
    }
    let filled = shape.fill(&vec![0; shape.atoms.len()])?;
    shape.define(&filled, variables);
    Some(filled.text)
}
