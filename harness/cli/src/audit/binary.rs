//! Audits code objects, alone and in offload bundles.

use anyhow::{Context, Result};
use rayon::prelude::*;
use wavediff_isa::code_object::bundle::{self, Bundle, Bundles, Entry};
use wavediff_isa::code_object::{CodeObject, ELF_MAGIC, ObjectError, TargetId};
use wavediff_mc::input;

use super::{Audit, Outcome, check};

impl Audit {
    pub(super) fn binary(&self, name: &str, contents: &[u8]) -> Result<Outcome> {
        match CodeObject::parse(contents) {
            Err(ObjectError::OtherMachine) => {}
            Err(_) if bundle::is_bundle(contents) => {}
            object => return self.object(name, &object.context(name.to_owned())?),
        }
        let mut bundles = Bundles::of(contents).context(name.to_owned())?.peekable();
        let mut all = Outcome::default();
        // A few at a time, as a library's bundles may not fit into memory once decompressed.
        while bundles.peek().is_some() {
            let some: Result<Vec<Bundle>, _> = bundles.by_ref().take(self.jobs.get()).collect();
            let some = some.context(name.to_owned())?;
            let mut entries = Vec::new();
            for bundle in &some {
                entries.extend(bundle.entries().context(name.to_owned())?);
            }
            let outcomes = entries.par_iter().map(|entry| self.entry(name, entry));
            all = outcomes.collect::<Result<Vec<_>>>()?.into_iter().fold(all, Outcome::and);
        }
        Ok(all)
    }

    fn entry(&self, name: &str, entry: &Entry) -> Result<Outcome> {
        let declared = TargetId::parse(&entry.id);
        let is_other = |id: &String| input::agrees_with_declared(name, id, &declared).is_err();
        if entry.id.starts_with("host") || self.target.as_ref().is_some_and(is_other) {
            return Ok(Outcome::default());
        }
        let place = || format!("{name}: the entry {}", entry.id);
        if !entry.bytes.starts_with(ELF_MAGIC) {
            return Ok(Outcome::unchecked(format!("{} is not machine code", place())));
        }
        self.object(name, &CodeObject::parse(entry.bytes).with_context(place)?)
    }

    fn object(&self, name: &str, object: &CodeObject) -> Result<Outcome> {
        Ok(match self.subtarget(name, &object.target_id)? {
            Ok(subtarget) => check(name, &object.target_id, &self.functions_of(object, subtarget)),
            Err(unchecked) => unchecked,
        })
    }
}
