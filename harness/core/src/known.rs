//! What a lane has learned of the causes on its chip.

use std::sync::{Arc, RwLock, RwLockReadGuard, RwLockWriteGuard};

use crate::finding::Finding;
use crate::lane::{Repeat, Symptom};

/// Knowledge that jobs share. A clone has the same knowledge, and learns for itself.
#[derive(Default)]
pub struct Learned<T>(RwLock<T>);

impl<T> Learned<T> {
    pub fn read(&self) -> RwLockReadGuard<'_, T> {
        self.0.read().expect("no job panicked")
    }

    pub fn write(&self) -> RwLockWriteGuard<'_, T> {
        self.0.write().expect("no job panicked")
    }
}

impl<T: Clone> Clone for Learned<T> {
    fn clone(&self) -> Self {
        Learned(RwLock::new(self.read().clone()))
    }
}

/// What is left of a case when a trigger is taken out.
pub enum Cut<Case> {
    /// The case lacks the trigger, or cannot do without it.
    Impossible,
    Nothing,
    Rest(Case),
}

impl<Case> Cut<Case> {
    pub fn map<Other>(self, change: impl FnOnce(Case) -> Other) -> Cut<Other> {
        match self {
            Cut::Impossible => Cut::Impossible,
            Cut::Nothing => Cut::Nothing,
            Cut::Rest(case) => Cut::Rest(change(case)),
        }
    }
}

#[derive(Clone)]
struct KnownCause<Needs> {
    symptom: Symptom,
    needs: Needs,
    /// Whether cases are kept from repeating it.
    is_avoided: bool,
    finding: Arc<Finding>,
}

impl<Needs> KnownCause<Needs> {
    fn repeat<Case>(&self, cut: Cut<Case>) -> Option<Repeat<Case>> {
        let rest = match cut {
            Cut::Impossible => return None,
            Cut::Nothing => None,
            Cut::Rest(case) => Some(case),
        };
        Some(Repeat { finding: self.finding.clone(), rest })
    }
}

/// A list of causes, each with what a case needs to repeat it.
#[derive(Clone)]
pub struct KnownCauses<Needs>(Learned<Vec<KnownCause<Needs>>>);

impl<Needs> Default for KnownCauses<Needs> {
    fn default() -> Self {
        KnownCauses(Learned::default())
    }
}

impl<Needs> KnownCauses<Needs> {
    pub fn learn(
        &self,
        symptom: Symptom,
        needs: Needs,
        is_avoided: bool,
        finding: Finding,
    ) -> Arc<Finding> {
        let finding = Arc::new(finding);
        self.0.write().push(KnownCause { symptom, needs, is_avoided, finding: finding.clone() });
        finding
    }

    /// For [`crate::Lane::recognize`].
    pub fn recognize<Case>(
        &self,
        symptom: &Symptom,
        cut: impl Fn(&Needs) -> Cut<Case>,
    ) -> Option<Repeat<Case>> {
        let causes = self.0.read();
        let mut alike = causes.iter().filter(|cause| cause.symptom == *symptom);
        alike.find_map(|cause| cause.repeat(cut(&cause.needs)))
    }

    /// For [`crate::Lane::avoid`].
    pub fn avoid<Case>(
        &self,
        cases: &[Case],
        cut: impl Fn(&Needs, &Case) -> Cut<Case>,
    ) -> Vec<(usize, Repeat<Case>)> {
        let causes = self.0.read();
        let avoided: Vec<_> = causes.iter().filter(|cause| cause.is_avoided).collect();
        let repeat = |case| avoided.iter().find_map(|cause| cause.repeat(cut(&cause.needs, case)));
        cases.iter().enumerate().filter_map(|(index, case)| Some((index, repeat(case)?))).collect()
    }
}
