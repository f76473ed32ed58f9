//! Inline assembly.

/// Its operands are its inputs, and its result is its output or a struct of them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Asm {
    /// Such as `sideeffect`, each with a space after it.
    pub keywords: String,
    /// Without escapes.
    pub template: String,
    pub constraints: String,
}

impl Asm {
    /// Whether it assembles to nothing.
    pub fn is_comment(&self) -> bool {
        code(&self.template).all(str::is_empty)
    }

    /// What each of `$0`, `$1` and so on must be: `=v`, `{s[4:7]}`. Outputs come first.
    pub fn operand_constraints(&self) -> impl Iterator<Item = &str> {
        self.constraints.split(',').filter(|each| !each.is_empty() && !each.starts_with('~'))
    }

    /// Whether the assembler can find no directive in it, and so opens no file.
    pub(crate) fn is_harmless(template: &str) -> bool {
        code(template).all(|statement| {
            let before = std::iter::once(' ').chain(statement.chars());
            let mut pairs = before.zip(statement.chars());
            // An operand with a modifier may print as the name of a symbol.
            !statement.contains(['"', '\'', '\\'])
                && !statement.replace("${:", "").contains("${")
                && !pairs.any(|(before, each)| each == '.' && !before.is_ascii_alphanumeric())
        })
    }
}

/// The lines that are no comments. One with a block comment or with alternatives counts as code,
/// since those can take away the sign that starts the comment.
fn code(template: &str) -> impl Iterator<Item = &str> {
    let hides_signs = ["/*", "$(", "$|"].iter().any(|sign| template.contains(sign));
    let lines = template.split(['\n', '\r']).map(str::trim);
    lines.filter(move |line| hides_signs || !line.starts_with(';') && !line.starts_with("//"))
}
