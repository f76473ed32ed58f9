//! The programs of a user's `.ll` file.

use wavediff_ir::Module;

use crate::examiner::Document;
use crate::finding::Mode;
use crate::hunter::Located;
use crate::{Error, Result};

/// Each function as the entry of a module with all that it calls.
pub fn programs(document: Document) -> Result<Vec<Located<Module>>> {
    if document.mode != Mode::Ll {
        return Ok(Vec::new());
    }
    let name = document.name;
    let parsed = wavediff_ir::parse(&document.text()?)
        .map_err(|error| Error::Input(format!("{name}:{}", error.line), error.reason))?;
    let place =
        |line: usize, function: &str| format!("{name}:{line}: @{:.80}", function.escape_debug());
    let functions = parsed.module.functions.iter().zip(&parsed.lines).enumerate();
    let programs = functions.map(|(at, (function, &line))| {
        (place(line, &function.name), Ok(parsed.module.extract(at)))
    });
    let refusals = parsed.refusals.iter();
    let refusals =
        refusals.map(|each| (place(each.line, &each.function), Err(each.reason.clone())));
    Ok(programs.chain(refusals).collect())
}
