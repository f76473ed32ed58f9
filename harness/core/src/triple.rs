//! The two ways in which a command line names a chip.

crate::keyword_enum! {
    pub enum Triple {
        /// `-triple=amdgcn -mcpu=gfx1250`, which every release reads.
        Amdgcn,
        /// `-triple=amdgpu12.50`, as LLVM's main branch writes it. Release 22 refuses it.
        Amdgpu,
    }
}

impl Triple {
    /// A test whose RUN lines were written with `amdgcn`, in this spelling.
    pub fn respelled(self, test: &str) -> String {
        let is_run = |line: &str| self == Triple::Amdgpu && line.contains(" RUN: ");
        let respell = |line: &str| match is_run(line) {
            true => line.split(" | ").map(folded).collect::<Vec<_>>().join(" | "),
            false => line.into(),
        };
        test.split('\n').map(respell).collect::<Vec<_>>().join("\n")
    }
}

/// One command, with its `-mcpu` moved into its triple.
fn folded(command: &str) -> String {
    let chip = command.split(' ').find_map(|word| word.strip_prefix("-mcpu="));
    match chip.zip(chip.and_then(architecture_of)) {
        Some((chip, architecture)) if command.contains("triple=amdgcn") => command
            .replacen(&format!(" -mcpu={chip}"), "", 1)
            .replacen("triple=amdgcn", &format!("triple={architecture}"), 1),
        _ => command.into(),
    }
}

/// `amdgpu9.0a` for gfx90a, and `amdgpu10.3` for gfx10-3-generic.
pub fn architecture_of(chip: &str) -> Option<String> {
    let name = wavediff_isa::Chip::named(chip).map_or(chip, |chip| chip.name);
    let number = name.strip_prefix("gfx")?;
    Some(match number.strip_suffix("-generic") {
        Some(family) => format!("amdgpu{}", family.replace('-', ".")),
        None => {
            let (major, minor) = number.split_at_checked(number.len().checked_sub(2)?)?;
            format!("amdgpu{major}.{minor}")
        }
    })
}

/// The chip that a triple names by itself.
pub fn chip_of(triple: &str) -> Option<String> {
    let number = triple.split('-').next()?.strip_prefix("amdgpu")?;
    match number.split_once('.') {
        _ if number.is_empty() => None,
        Some((major, minor)) if minor.len() == 2 => Some(format!("gfx{major}{minor}")),
        _ => Some(format!("gfx{}-generic", number.replace('.', "-"))),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_chip_is_read_back_from_its_triple() {
        for chip in wavediff_isa::CHIPS {
            let triple = super::architecture_of(chip.name).unwrap() + "-amd-amdhsa";
            assert_eq!(super::chip_of(&triple).as_deref(), Some(chip.name));
        }
        assert_eq!(super::architecture_of("tahiti").unwrap(), "amdgpu6.00");
    }
}
