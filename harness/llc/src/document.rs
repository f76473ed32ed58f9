//! The programs of a user's `.ll` file, and the comments that steer `check`.

use rustc_hash::FxHashMap;
use wavediff_core::{Document, Error, Located, Result};
use wavediff_ir::{Extractor, Module, Target};

/// The numbers in a comment that starts so are tried as the first input.
pub const IR_HINT: &str = "; try:";

/// A function as the entry of a module with all that it calls, or why it cannot be judged.
pub struct Program {
    pub place: String,
    pub name: String,
    pub module: std::result::Result<Module, String>,
}

impl Program {
    pub fn locate<Case>(&self, case: std::result::Result<Case, String>) -> Located<Case> {
        Located::new(&self.place, Some(&self.name), case)
    }
}

pub fn programs(document: Document, target: Target) -> Result<Vec<Program>> {
    let name = document.name;
    let parsed = wavediff_ir::parse(&document.text()?, target)
        .map_err(|error| Error::Input(format!("{name}:{}", error.line), error.reason))?;
    let program = |line: usize, function: &str, module| Program {
        place: format!("{name}:{line}: @{:.80}", function.escape_debug()),
        name: function.into(),
        module,
    };
    let (extractor, mut programs) = (Extractor::new(&parsed.module), Vec::new());
    for (at, (function, &line)) in parsed.module.functions.iter().zip(&parsed.lines).enumerate() {
        let mut module = extractor.program(at);
        // llc would drop it, as nothing outside can call it.
        let linkage = &mut module.functions[0].linkage;
        if ["internal", "private", "linkonce", "available_externally"]
            .iter()
            .any(|word| linkage.contains(word))
        {
            linkage.clear();
        }
        programs.push(program(line, &function.name, Ok(module)));
    }
    for refusal in &parsed.refusals {
        programs.push(program(refusal.line, &refusal.function, Err(refusal.reason.clone())));
    }
    Ok(programs)
}

/// The entry is `f`, and the other symbols are numbered, so no name needs quotes anywhere.
pub fn with_plain_names(original: &Module) -> Module {
    let mut module = original.clone();
    let numbers: FxHashMap<&str, usize> = original.symbols().zip(0..).collect();
    module.rename(|name| match numbers.get(name) {
        Some(number @ 1..) => format!("g{number}"),
        _ => "f".into(),
    });
    module
}

/// The numbers in the comments that start with `mark`.
pub fn hints(text: &str, mark: &str) -> Vec<u64> {
    let lines = text.lines().filter_map(|line| line.trim_start().strip_prefix(mark));
    let number = |word: &str| match word.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => word.parse::<i128>().ok().map(|number| number as u64),
    };
    lines.flat_map(|line| line.split([' ', '\t', ','])).filter_map(number).take(1024).collect()
}
