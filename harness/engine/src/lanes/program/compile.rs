//! Many programs as one module for llc, and what its failures mean.

use wavediff_ir::{Module, Pointers};
use wavediff_llvm::{Death, Failure, Llc, Piece, Pipeline, Step};

use crate::Result;
use crate::examiner::Place;
use crate::finding::Kind;
use crate::hunter::Symptom;

pub struct Compiler {
    pub llc: Llc,
    /// The kind that this build reads.
    pub pointers: Pointers,
}

/// The name in a batch of a program's function, by their numbers. The entry is function 0.
pub fn symbol(program: usize, function: usize) -> String {
    format!("f{function}_{program}")
}

impl Compiler {
    pub fn new(place: &Place, triple: &str) -> Result<Compiler> {
        let llc = Llc::new(&place.build, triple, &place.chip, &place.features)?;
        let is_opaque = llc.run(&["-filetype=null"], "declare void @probe(ptr)\n")?.is_ok();
        Ok(Compiler { llc, pointers: if is_opaque { Pointers::Opaque } else { Pointers::Typed } })
    }

    /// Functions are renamed by [`symbol`].
    pub fn batch(
        &self,
        arguments: &[impl AsRef<str>],
        programs: &[&Module],
        max_deaths: usize,
    ) -> Result<Vec<Piece>> {
        let renamed = |number: usize| {
            let (original, mut copy) = (programs[number], programs[number].clone());
            copy.rename(|name| symbol(number, original.position(name).unwrap_or(usize::MAX)));
            copy.functions
        };
        Ok(self.llc.batch(arguments, programs.len(), max_deaths, |numbers| {
            let functions = numbers.iter().flat_map(|&number| renamed(number)).collect();
            Module { functions }.print(self.pointers)
        })?)
    }

    /// The tool and all its arguments.
    pub fn command(&self, arguments: &[impl AsRef<str>]) -> Vec<String> {
        let target = self.llc.target_arguments.iter().map(String::as_str);
        let words = ["llc"].into_iter().chain(target).chain(arguments.iter().map(AsRef::as_ref));
        words.map(String::from).collect()
    }

    /// The RUN line that checks the assembly of a test.
    pub fn pipeline(&self, arguments: &[&str]) -> Pipeline {
        let arguments = self.command(&[arguments, &["%s", "-o", "-"]].concat()).split_off(1);
        let step = Step { tool: "llc", arguments, must_fail: false, passes_on_stderr: false };
        Pipeline { steps: vec![step], filecheck_arguments: vec!["%s".into()] }
    }
}

/// Why llc could not read the IR, as when it is newer than the release. That is no finding.
pub fn unreadable(failure: &Failure) -> Option<String> {
    let line = failure.stderr.lines().find(|line| line.contains("<stdin>:"))?;
    let (_, why) = line.rsplit_once("error: ")?;
    failure.death.is_none().then(|| format!("this release of llc cannot read it: {why}"))
}

/// The detail is the gist of the message or, without one, the pass that was running.
pub fn symptom(failure: &Failure) -> Symptom {
    let kind = match failure.death {
        Some(Death::Hang) => Kind::Hang,
        Some(Death::Crash { .. }) => Kind::Crash,
        None => Kind::CompileFailure,
    };
    let words = failure.message().or(failure.pass.as_deref()).unwrap_or("llc");
    Symptom { kind, detail: gist(words) }
}

/// What llc does, as the end of a sentence.
pub fn behaviour(failure: &Failure) -> String {
    let pass = failure.pass.as_ref().map(|pass| format!(" (in {pass})")).unwrap_or_default();
    match &failure.death {
        Some(death) => format!("{death}{pass}"),
        None => format!("fails to compile it: {}", failure.message().unwrap_or("no message")),
    }
}

/// A message's first words in kebab case, without the numbers and names that vary from case to
/// case. Of a node that cannot be selected, it keeps the operation.
pub fn gist(message: &str) -> String {
    // A diagnostic starts with its place, and the function's name and type.
    let diagnostic = message.split_once(": in function ").and_then(|(_, of)| of.split_once("): "));
    let message = diagnostic.map_or(message, |(_, text)| text);
    let message = match (message.split_once("Cannot select"), message.split_once(" = ")) {
        (Some(_), Some((_, node))) => {
            format!("cannot select {}", node.split([' ', '<', '(']).next().unwrap_or(node))
        }
        _ => message.to_lowercase(),
    };
    let words = message.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    let words = words.filter(|word| !word.is_empty() && !word.contains(char::is_numeric));
    words.take(10).collect::<Vec<_>>().join("-").to_lowercase()
}
