//! A case of the `exec` lane: lines of assembly that we wrote ourselves.

use std::collections::BTreeSet;
use std::fmt;
use std::hash::{Hash, Hasher};

use rustc_hash::FxHashMap;
use wavediff_isa::Instruction;
use wavediff_isa::program::{evaluate, map_words};

use crate::catalog::PLAIN_LITERAL;
use crate::source::{AssemblyFile, Item, Layout, branch_target};

/// Every label is this and a number, which lets a batch keep the labels of its streams apart.
pub const LABEL: &str = ".L";

/// From this many words on, a gap is a cause of its own.
const FAR: u64 = 32;

/// A user's function may have thousands of lines, and each run left out makes a copy of it.
const MOST_RUNS: usize = 128;

#[derive(Clone)]
pub struct Line {
    pub item: Item,
    pub text: String,
}

#[derive(Clone)]
pub struct Stream {
    /// Whether it is for a wave64 on a chip whose default is wave32.
    pub is_wide: bool,
    /// The `asm` lane sees a user's instructions too, and reports their faults.
    pub is_users: bool,
    pub lines: Vec<Line>,
}

/// What a stream asks of an assembler, beyond single instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Construct {
    BranchOffset,
    LabelDifference,
    Alignment,
    Data,
    Far,
}

impl Line {
    pub fn of(item: Item) -> Line {
        let text = match &item {
            Item::Label(name) => format!("{name}:"),
            Item::Instruction(instruction, symbol) => {
                let mut text = String::with_capacity(64);
                instruction.print_with(&mut text, symbol.as_deref());
                text
            }
            Item::Fill { count, size, value } => format!(".fill {count}, {size}, {value:#x}"),
            Item::Align(bytes, None) => format!(".p2align {}", bytes.ilog2()),
            Item::Align(bytes, Some(word)) => format!(".p2alignl {}, {word:#x}", bytes.ilog2()),
        };
        Line { item, text }
    }

    /// The instruction, if it names no label.
    pub fn plain(&self) -> Option<&Instruction> {
        if let Item::Instruction(instruction, None) = &self.item { Some(instruction) } else { None }
    }

    /// The labels that it names.
    fn labels(&self) -> impl Iterator<Item = &str> {
        let expression = if let Item::Instruction(_, Some(text)) = &self.item { text } else { "" };
        expression.split(|c: char| !c.is_ascii_alphanumeric() && c != '.')
    }

    pub fn construct(&self) -> Option<Construct> {
        match &self.item {
            Item::Label(_) | Item::Instruction(_, None) => None,
            Item::Instruction(i, _) if branch_target(i).is_some() => Some(Construct::BranchOffset),
            Item::Instruction(..) => Some(Construct::LabelDifference),
            Item::Align(..) => Some(Construct::Alignment),
            Item::Fill { count: FAR.., .. } => Some(Construct::Far),
            Item::Fill { .. } => Some(Construct::Data),
        }
    }
}

impl Stream {
    pub fn layout(&self) -> Result<Layout, (usize, String)> {
        let layout = Layout::of(self.lines.iter().map(|line| &line.item), &FxHashMap::default())?;
        match layout.holes.first() {
            Some(&index) => Err((index, "it names a label elsewhere".into())),
            None => Ok(layout),
        }
    }

    pub fn constructs(&self) -> BTreeSet<Construct> {
        self.lines.iter().filter_map(Line::construct).collect()
    }

    pub fn opcodes(&self) -> BTreeSet<&'static str> {
        let name = |line: &Line| match &line.item {
            Item::Instruction(instruction, _) => Some(instruction.form.opcode.name),
            _ => None,
        };
        self.lines.iter().filter_map(name).collect()
    }

    pub fn instructions(&self) -> usize {
        self.lines.iter().filter(|line| matches!(line.item, Item::Instruction(..))).count()
    }

    pub fn with_lines(&self, lines: Vec<Line>) -> Stream {
        Stream { lines, ..*self }
    }

    /// Without the lines that are one of these constructs. Nothing if no other construct is left.
    pub fn without(&self, constructs: &BTreeSet<Construct>) -> Option<Stream> {
        let mut lines = self.lines.clone();
        lines.retain(|line| {
            line.construct().is_none_or(|construct| !constructs.contains(&construct))
        });
        Some(self.with_lines(lines))
            .filter(|rest| !constructs.is_empty() && !rest.constructs().is_empty())
    }

    /// Without a run of lines, or with a shorter gap. The smallest first.
    pub fn neighbours(&self) -> Vec<Stream> {
        let count = self.lines.len();
        let sizes = std::iter::successors(Some(count.div_ceil(2)), |&s| (s > 1).then_some(s / 2));
        let sizes = sizes.filter(|size| count <= MOST_RUNS * size);
        let runs = sizes.flat_map(|size| (0..count).step_by(size).map(move |at| at..at + size));
        let without = runs.map(|run| {
            // A label stays as long as a line that stays names it.
            let others = self.lines.iter().enumerate().filter(|(at, _)| !run.contains(at));
            let named: BTreeSet<&str> = others.flat_map(|(_, line)| line.labels()).collect();
            let stays = |(at, line): &(usize, &Line)| match &line.item {
                Item::Label(name) => named.contains(&**name),
                _ => !run.contains(at),
            };
            self.lines.iter().enumerate().filter(stays).map(|(_, line)| line.clone()).collect()
        });
        let shorter = self.lines.iter().enumerate().flat_map(|(at, line)| {
            let fills = match line.item {
                Item::Fill { count: count @ 2.., size, value } => {
                    [1, count / 2].map(|count| Some(Item::Fill { count, size, value }))
                }
                _ => [None, None],
            };
            fills.into_iter().flatten().map(move |fill| {
                let mut lines = self.lines.clone();
                lines[at] = Line::of(fill);
                lines
            })
        });
        let without = without.filter(|lines: &Vec<Line>| (1..count).contains(&lines.len()));
        without.chain(shorter).map(|lines| self.with_lines(lines)).collect()
    }

    /// A user's items, or the line and the reason for which they make no stream. Labels get our
    /// names, and what a linker would fill in becomes a plain number.
    pub fn of_items(
        items: &[(usize, Item)],
        source: &AssemblyFile,
    ) -> Result<Stream, (usize, String)> {
        let labels: FxHashMap<&str, usize> = items
            .iter()
            .filter_map(|(_, item)| if let Item::Label(name) = item { Some(&**name) } else { None })
            .zip(0..)
            .collect();
        let rename = |word: &str| {
            let constant = || source.constants.get(word).map(|value| format!("({value})"));
            labels.get(word).map(|number| format!("{LABEL}{number}")).or_else(constant)
        };
        let is_difference = |expression: &str| {
            let value = |base: i64| {
                let address = |name: &str| labels.get(name).map(|&n| base + 4 * n as i64);
                evaluate(expression, &address)
            };
            value(0).is_some() && value(0) == value(0x1234_5678_9abc)
        };
        let mut lines = Vec::new();
        for (number, item) in items {
            let item = match item.clone() {
                Item::Label(name) => Item::Label(map_words(&name, rename)),
                Item::Instruction(instruction, Some(symbol))
                    if branch_target(&instruction).is_some() =>
                {
                    if !labels.contains_key(&*symbol) {
                        return Err((*number, format!("'{symbol}' is no label of this code")));
                    }
                    Item::Instruction(instruction, Some(map_words(&symbol, rename)))
                }
                Item::Instruction(instruction, Some(symbol)) if is_difference(&symbol) => {
                    Item::Instruction(instruction, Some(map_words(&symbol, rename)))
                }
                Item::Instruction(mut instruction, Some(_)) => {
                    instruction.set_literal(PLAIN_LITERAL);
                    Item::Instruction(instruction, None)
                }
                Item::Fill { count, size, value } if size == 8 && count == 1 => {
                    lines.push(Line::of(Item::Fill { count, size: 4, value: value & 0xffff_ffff }));
                    Item::Fill { count, size: 4, value: value >> 32 & 0xffff_ffff }
                }
                Item::Fill { count, size, .. } if !(count % 4 * size as u64).is_multiple_of(4) => {
                    return Err((*number, "its data is not in whole words".into()));
                }
                Item::Fill { count, size, value } => {
                    Item::Fill { count, size, value: value & !(-1 << (8 * size)) }
                }
                item => item,
            };
            lines.push(Line::of(item));
        }
        let stream = Stream { is_wide: false, is_users: true, lines };
        let line_of = |index: usize| items[index.min(items.len() - 1)].0;
        stream.layout().map(|_| stream.clone()).map_err(|(index, why)| (line_of(index), why))
    }
}

impl fmt::Display for Stream {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.lines.iter().try_for_each(|line| writeln!(f, "{}", line.text))
    }
}

impl Hash for Stream {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.is_wide.hash(state);
        self.lines.iter().for_each(|line| line.text.hash(state));
    }
}
