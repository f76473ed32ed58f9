//! llvm-mc, set up for one chip.

use std::time::Duration;

use crate::batch::Batch;
use crate::build::Build;
use crate::isolate::Reply;
use crate::process::{Finished, PATIENCE};
use crate::replies::{Assembled, Assembly, Disassembled, Disassembly, Echo};
use crate::{Error, Result};

/// What a build can do and how it spells things, learned by asking it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dialect {
    /// No release disassembles GFX6 or GFX7.
    pub disassembles: bool,
    /// Whether a 16-bit operand is `v1.l` and not `v1`. The default moves between releases.
    pub has_register_halves: bool,
    /// Whether it reads `lit(...)`, which forces a literal.
    pub has_lit: bool,
}

#[derive(Clone, Debug)]
pub struct Mc {
    pub build: Build,
    /// `amdgcn`, or that with a vendor and a system where directives need one.
    pub triple: &'static str,
    pub chip: String,
    pub features: String,
    pub dialect: Dialect,
    /// How long it may stay silent before that counts as a hang.
    pub patience: Duration,
}

/// Whether a line is one statement that can neither be a directive, which could read or write
/// files, nor run into the next line of a batch.
pub fn is_safe_statement(line: &str) -> bool {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let after_mnemonic = line.trim_start_matches(is_word);
    let is_plain = |byte: u8| {
        matches!(byte, b' '..=b'~' | b'\t') && !matches!(byte, b'\\' | b'\'' | b';' | b'#')
    };
    line.starts_with(|c: char| c.is_ascii_alphabetic())
        && (after_mnemonic.is_empty() || after_mnemonic.starts_with([' ', '\t']))
        && !after_mnemonic.trim_start().starts_with([':', '='])
        && line.bytes().fold(true, |all, byte| all & is_plain(byte))
        && (!line.contains(['"', '/'])
            || line.matches('"').count().is_multiple_of(2)
                && line.matches("/*").count() == line.matches("*/").count()
                && line.rfind("/*").map(|open| open + 1) <= line.rfind("*/").map(|close| close - 1))
}

impl Mc {
    /// Fails if the build does not know the chip or a feature, of which llvm-mc only warns.
    pub fn new(build: &Build, chip: &str, features: &str) -> Result<Mc> {
        let mut mc = Mc {
            build: build.clone(),
            triple: "amdgcn",
            chip: chip.into(),
            features: features.into(),
            dialect: Dialect::default(),
            patience: PATIENCE,
        };
        // Not `v_mov_b16`, for which LLVM 19 takes halves even where it refuses them elsewhere.
        let probe = "s_nop 0\nv_add_f16 v0.l, v1.h, v2.l\ns_mov_b32 s0, lit(1)\n";
        let output = mc.call("-show-encoding", probe)?;
        build.check_knows(chip, features, &output.stderr)?;
        if !output.stdout.contains("[0x00,0x00,0x80,0xbf]") {
            let said = output.stderr.lines().next().unwrap_or("nothing");
            let why = format!("it does not assemble `s_nop 0` for {chip}; it said {said:.200}");
            return Err(Error::Broken(build.llvm_mc.clone(), why));
        }
        mc.dialect = Dialect {
            disassembles: mc.call("-disassemble", "0x00,0x00,0x80,0xbf")?.stdout.contains("s_nop"),
            has_register_halves: output.stdout.contains("v1.h"),
            has_lit: output.stdout.contains("s_mov_b32"),
        };
        Ok(mc)
    }

    /// The arguments that select the chip.
    pub fn target_arguments(chip: &str, features: &str) -> Vec<String> {
        let mut arguments = vec!["-triple=amdgcn".into(), format!("-mcpu={chip}")];
        arguments.extend((!features.is_empty()).then(|| format!("-mattr={features}")));
        arguments
    }

    pub fn arguments(&self) -> Vec<String> {
        let mut arguments = Mc::target_arguments(&self.chip, &self.features);
        arguments[0] = format!("-triple={}", self.triple);
        arguments
    }

    pub(crate) fn call(&self, flag: &str, input: &str) -> Result<Finished> {
        let mut arguments = self.arguments();
        arguments.push(flag.into());
        let finished =
            self.build.run(&self.build.llvm_mc, &arguments, input.as_bytes(), self.patience)?;
        Ok(finished.into_text())
    }

    /// Fails if it dies on the plainest input, so that its deaths say nothing of a case.
    pub fn check_health(&self) -> Result<()> {
        let Some(death) = self.call("-show-encoding", "s_nop 0\n")?.death else { return Ok(()) };
        Err(Error::Broken(self.build.llvm_mc.clone(), format!("even on `s_nop 0`, it {death}")))
    }

    /// Assembles a whole program to an object file. No directive in it may touch a file.
    pub fn object(&self, program: &str) -> Result<Finished<Vec<u8>>> {
        let mut arguments = self.arguments();
        arguments.push("-filetype=obj".into());
        self.build.run(&self.build.llvm_mc, &arguments, program.as_bytes(), self.patience)
    }

    /// Assembles each line. It stops trying after `max_deaths` of them have killed llvm-mc.
    ///
    /// Every line must pass [`is_safe_statement`].
    pub fn assemble(&self, lines: &[&str], max_deaths: usize) -> Result<Vec<Reply<Assembled>>> {
        debug_assert!(lines.iter().all(|line| is_safe_statement(line)));
        Batch { mc: self, protocol: Assembly }.run(lines, max_deaths)
    }

    /// Assembles each line, and also gives the text that llvm-mc prints for it.
    pub fn echo(&self, lines: &[&str]) -> Result<Vec<Reply<(Assembled, String)>>> {
        Batch { mc: self, protocol: Echo }.run(lines, usize::MAX)
    }

    /// Disassembles each run of 1 to 32 bytes by itself.
    pub fn disassemble(
        &self,
        cases: &[&[u8]],
        max_deaths: usize,
    ) -> Result<Vec<Reply<Disassembled>>> {
        Batch { mc: self, protocol: Disassembly::for_cases(cases) }.run(cases, max_deaths)
    }
}
