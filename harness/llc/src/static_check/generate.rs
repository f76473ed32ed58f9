//! Functions that make llc wait and pad: results of every unit feed each other, across branches
//! and round loops. Few of them can be evaluated.

use std::fmt::Write;

use arbitrary::{Result, Unstructured};
use wavediff_ir::Module;
use wavediff_isa::Target;

const STEPS: &str = include_str!("steps.txt");

const VECTOR: &str = "<4 x float>";

const PARAMETERS: &str = "<8 x i32> inreg %image, <4 x i32> inreg %buffer, \
    ptr addrspace(4) inreg %constant, ptr addrspace(3) inreg %tile, i32 inreg %uniform, \
    ptr addrspace(1) %global, ptr %flat, ptr addrspace(3) %lds, i32 %index, \
    <4 x float> %v0, <4 x float> %v1";

/// What a step may name, and how each is made of `$a` and `$b`.
const PIECES: [(&str, &str); 6] = [
    ("$x", "$x = extractelement $V $a, i32 0"),
    ("$y", "$y = extractelement $V $b, i32 1"),
    ("$i", "$i0 = extractelement $V $a, i32 2; $i = bitcast float $i0 to i32"),
    (
        "$h",
        "$h0 = bitcast $V $a to <2 x double>; $h1 = extractelement <2 x double> $h0, i32 0; $h = bitcast double $h1 to <4 x half>",
    ),
    ("$d", "$d0 = bitcast $V $b to <2 x double>; $d = extractelement <2 x double> $d0, i32 1"),
    ("$w", "$w = shufflevector $V $a, $V $b, $EIGHT"),
];

const EIGHT: &str = "<8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>";

const CHOICES: [(&str, &[&str]); 5] = [
    ("$POINTER", &["ptr addrspace(1) %global", "ptr %flat", "ptr addrspace(3) %lds"]),
    (
        "$SCOPE",
        &["", "syncscope(\"agent\")", "syncscope(\"workgroup\")", "syncscope(\"agent-one-as\")"],
    ),
    ("$ACQUIRE", &["acquire", "seq_cst", "monotonic"]),
    ("$RELEASE", &["release", "seq_cst", "monotonic"]),
    ("$BOTH", &["acq_rel", "seq_cst", "acquire", "release"]),
];

struct Writer<'a, 'b> {
    u: &'a mut Unstructured<'b>,
    steps: Vec<&'static str>,
    has_flat: bool,
    text: String,
    /// The vectors that may be used here, the latest last.
    values: Vec<String>,
    block: String,
    names: usize,
}

pub fn generate(u: &mut Unstructured, target: Target) -> Result<Module> {
    let mut steps = Vec::new();
    for (chips, step) in STEPS.lines().filter_map(|line| line.split_once(" | ")) {
        let (chips, is_wave32) =
            chips.strip_suffix(" wave32").map_or((chips, false), |rest| (rest, true));
        // Each function has only some kinds of step, so that these meet each other often.
        if target.chip.is_among(chips)
            && !(is_wave32 && target.wave64)
            && (steps.is_empty() || u.ratio(1, 4)?)
        {
            steps.push(step);
        }
    }
    let convention = *u.choose(&["", "amdgpu_ps "])?;
    let mut writer = Writer {
        u,
        steps,
        has_flat: target.chip.is_among("7+"),
        text: format!("define {convention}{VECTOR} @f({PARAMETERS}) {{\nentry:\n"),
        values: vec!["%v0".into(), "%v1".into()],
        block: "entry".into(),
        names: 0,
    };
    writer.sequence(2)?;
    let (a, b) = (writer.latest(), writer.operand()?);
    let text = format!("{}%sum = fadd {VECTOR} {a}, {b}\nret {VECTOR} %sum\n}}\n", writer.text);
    let parsed = wavediff_ir::parse(&text, wavediff_ir::Target::Amdgpu);
    Ok(parsed.unwrap_or_else(|error| panic!("{error} in\n{text}")).module)
}

impl Writer<'_, '_> {
    fn name(&mut self) -> String {
        self.names += 1;
        format!("t{}", self.names)
    }

    fn latest(&self) -> String {
        self.values.last().expect("the parameters stay").clone()
    }

    fn operand(&mut self) -> Result<String> {
        Ok(if self.u.arbitrary()? { self.latest() } else { self.u.choose(&self.values)?.clone() })
    }

    fn write(&mut self, lines: &str) {
        for line in lines.split("; ") {
            writeln!(self.text, "{}", line.replace("$V", VECTOR)).expect("a string takes any text");
        }
    }

    fn enter(&mut self, block: String) {
        self.write(&format!("{block}:"));
        self.block = block;
    }

    fn sequence(&mut self, depth: usize) -> Result<()> {
        for _ in 0..self.u.int_in_range(1..=2 + 2 * depth)? {
            match self.u.int_in_range(0..=9)? {
                0 if depth > 0 => self.branch(depth - 1)?,
                1 if depth > 0 => self.repeat(depth - 1)?,
                _ => self.step()?,
            }
        }
        Ok(())
    }

    fn step(&mut self) -> Result<()> {
        let mut step = self.u.choose(&self.steps)?.to_string();
        for (word, choices) in CHOICES {
            let choice = *self.u.choose(choices)?;
            let lacks_flat = !self.has_flat && choice.contains("%flat");
            step = step.replace(word, if lacks_flat { choices[0] } else { choice });
        }
        if step.contains("$n =") {
            step += "; $s = bitcast i32 $n to float";
        }
        if step.contains("$s =") {
            step += &format!(
                "; $r = insertelement $V $b, float $s, i32 {}",
                self.u.int_in_range(0..=3)?
            );
        }
        for (piece, lines) in PIECES {
            if step.contains(piece) {
                step = format!("{lines}; {step}");
            }
        }
        let (name, a, b) = (self.name(), self.operand()?, self.operand()?);
        let step =
            step.replace("$EIGHT", EIGHT).replace("$V", VECTOR).replace("$a", &a).replace("$b", &b);
        self.write(&step.replace('$', &format!("%{name}")));
        self.values.extend(step.contains("$r =").then(|| format!("%{name}r")));
        Ok(())
    }

    fn branch(&mut self, depth: usize) -> Result<()> {
        let (name, before, skipped, known) =
            (self.name(), self.block.clone(), self.operand()?, self.values.len());
        let tested = *self.u.choose(&["%uniform", "%index"])?;
        self.write(&format!(
            "%{name}c = icmp ult i32 {tested}, {}; br i1 %{name}c, label %{name}then, label %{name}end",
            self.names
        ));
        self.enter(format!("{name}then"));
        self.sequence(depth)?;
        let (result, last) = (self.latest(), self.block.clone());
        self.write(&format!("br label %{name}end"));
        self.enter(format!("{name}end"));
        self.write(&format!("%{name}r = phi $V [{skipped}, %{before}], [{result}, %{last}]"));
        self.values.truncate(known);
        self.values.push(format!("%{name}r"));
        Ok(())
    }

    fn repeat(&mut self, depth: usize) -> Result<()> {
        let (name, before, first) = (self.name(), self.block.clone(), self.operand()?);
        let bound = *self.u.choose(&["%uniform", "%index"])?;
        self.write(&format!("%{name}b = and i32 {bound}, 3; br label %{name}loop"));
        self.enter(format!("{name}loop"));
        self.write(&format!(
            "%{name}v = phi $V [{first}, %{before}], [%{name}r, %{name}next]; \
             %{name}i = phi i32 [0, %{before}], [%{name}j, %{name}next]"
        ));
        self.values.push(format!("%{name}v"));
        self.sequence(depth)?;
        self.write(&format!("br label %{name}next"));
        let result = self.latest();
        self.enter(format!("{name}next"));
        self.write(&format!(
            "%{name}r = bitcast $V {result} to $V; %{name}j = add i32 %{name}i, 1; \
             %{name}c = icmp ult i32 %{name}i, %{name}b; br i1 %{name}c, label %{name}loop, label %{name}end"
        ));
        self.enter(format!("{name}end"));
        Ok(())
    }
}
