//! Shrinks the subject's faults, and finds how far each cause reaches.

use rustc_hash::FxHashSet;
use wavediff_isa::Form;

use super::vote::{Dissent, Panel, Vote};
use crate::examiner::Signature;
use crate::finding::Kind;
use crate::lanes::mc::case::{Case, McLane};
use crate::lanes::mc::catalog::family;
use crate::lanes::mc::draft::{Draft, Feature};
use crate::lanes::mc::fault::Symptom;
use crate::lanes::mc::minimize::{with_fewer_edits, with_simpler_edit};
use crate::lanes::mc::scope::probes;
use crate::{Result, shrink};

/// So many forms of all kinds are probed, beside those of the fault's own encoding.
const SAMPLE: usize = 150;

/// Each probe that kills the subject costs a process.
const DEATHS: usize = 4;

#[derive(Clone)]
pub struct Minimal {
    pub dissent: Dissent,
    /// Nothing if we know no form that the case could be.
    pub draft: Option<Draft>,
    /// What the original case could not do without, before any edit was replaced.
    pub needed: Vec<Feature>,
    is_replaced: bool,
    is_done: bool,
}

/// A set of forms, by a name that is empty for all.
type Circle = fn(&Form) -> String;

/// The widest first.
const CIRCLES: [Circle; 5] = [
    |_| String::new(),
    |form| form.extension.map_or("plain", |extension| extension.name()).into(),
    |form| family(form.encoding).into(),
    |form| form.encoding.name().into(),
    kind_of,
];

fn kind_of(form: &Form) -> String {
    format!("{}-{}", form.encoding.name(), CIRCLES[1](form))
}

#[derive(Clone)]
enum Reach {
    Circle(Circle, String),
    Forms(FxHashSet<&'static Form>),
}

#[derive(Clone)]
pub struct Cause {
    pub symptom: Symptom,
    /// A case needs all the features of one of these.
    features: [Vec<Feature>; 2],
    reach: Reach,
    pub signature: Signature,
    pub extent: String,
}

impl Cause {
    pub fn explains(&self, draft: Option<&Draft>, features: &[Feature]) -> bool {
        let form = draft.map(|draft| draft.catalog.representative(draft.form));
        let is_reached = match &self.reach {
            Reach::Circle(circle, name) => {
                name.is_empty() || form.map(circle).as_ref() == Some(name)
            }
            Reach::Forms(forms) => form.is_some_and(|form| forms.contains(form)),
        };
        is_reached && self.features.iter().any(|own| own.iter().all(|f| features.contains(f)))
    }
}

impl Minimal {
    pub fn features(&self) -> Vec<Feature> {
        self.draft.as_ref().map_or(Vec::new(), Draft::features)
    }

    /// The broken rule alone names what is wrongly accepted.
    fn probed_draft(&self) -> Option<&Draft> {
        self.draft.as_ref().filter(|_| self.dissent.symptom.kind != Kind::AcceptsInvalid)
    }

    /// Faults with equal keys have one cause, if their forms are equally affected.
    pub fn key(&self) -> (Symptom, Vec<Feature>, Option<String>) {
        let kind = self.draft.as_ref().map(|draft| kind_of(draft.form));
        (self.dissent.symptom.clone(), self.features(), kind)
    }

    /// Each with whether its edits are a subset.
    fn candidates(&self) -> Vec<(Draft, bool)> {
        let Some(draft) = self.draft.as_ref().filter(|_| !self.is_done) else { return Vec::new() };
        let is_cheap = !self.dissent.is_death();
        let fewer = with_fewer_edits(draft, is_cheap).into_iter().map(|draft| (draft, true));
        let replaceable = if is_cheap && draft.edits.len() <= 2 { draft.edits.len() } else { 0 };
        let simpler = (0..replaceable).flat_map(|index| with_simpler_edit(draft, index));
        let candidates = fewer.chain(simpler.map(|draft| (draft, false)));
        candidates.filter(|(draft, _)| draft.case() != self.dissent.case).collect()
    }
}

pub fn minimize(panel: &Panel, dissents: Vec<Dissent>) -> Result<Vec<Minimal>> {
    let start = |dissent: Dissent| {
        let draft = Draft::of(panel.oracle.catalog, &dissent.case);
        let needed = draft.as_ref().map_or(Vec::new(), Draft::features);
        Minimal { dissent, draft, needed, is_replaced: false, is_done: false }
    };
    let mut all: Vec<Minimal> = dissents.into_iter().map(start).collect();
    let judge = |candidates: &[(Draft, bool)]| {
        panel.judge(
            &candidates.iter().map(|(draft, _)| draft.case()).collect::<Vec<_>>(),
            usize::MAX,
        )
    };
    shrink::in_rounds(&mut all, Minimal::candidates, judge, |minimal, tried| {
        let kept = tried.into_iter().find_map(|(candidate, vote)| {
            Some((
                candidate,
                vote.dissent().filter(|d| d.symptom == minimal.dissent.symptom)?.clone(),
            ))
        });
        let Some(((draft, is_subset), dissent)) = kept else {
            minimal.is_done = true;
            return;
        };
        minimal.is_replaced |= !is_subset;
        if !minimal.is_replaced {
            minimal.needed = draft.features();
        }
        // With one edit, every simpler candidate has just been tried.
        minimal.is_done = !is_subset && draft.edits.len() == 1;
        (minimal.dissent, minimal.draft) = (dissent, Some(draft));
    })?;
    Ok(all)
}

/// Each form that could be asked, and whether it is affected.
pub type Tally = Vec<(&'static Form, bool)>;

/// Moves the edits of each fault to other forms. LLVM has voted on the fault itself, and is not
/// asked again.
pub fn probe(panel: &Panel, minimals: &[&Minimal]) -> Result<Vec<Tally>> {
    let (oracle, catalog) = (&panel.oracle, panel.oracle.catalog);
    let plan = |minimal: &Minimal| -> Vec<Vec<Draft>> {
        let Some(draft) = minimal.probed_draft() else { return Vec::new() };
        let forms = || catalog.forms.iter().copied().filter(|&f| catalog.representative(f) == f);
        let is_kin =
            |f: &&Form| (f.encoding, f.extension) == (draft.form.encoding, draft.form.extension);
        let others = probes(oracle, draft, oracle, forms().filter(|form| !is_kin(form)));
        probes(oracle, draft, oracle, forms().filter(is_kin)).chain(others.take(SAMPLE)).collect()
    };
    let plans: Vec<_> = minimals.iter().map(|minimal| plan(minimal)).collect();
    let cases = |plan: &[Vec<Draft>]| plan.iter().flatten().map(Draft::case).collect::<Vec<Case>>();
    let harmless = minimals.iter().zip(&plans).filter(|(minimal, _)| !minimal.dissent.is_death());
    let batch: Vec<Case> = harmless.flat_map(|(_, plan)| cases(plan)).collect();
    let mut shared = panel.poll(&batch, 4 * DEATHS)?.into_iter();
    let mut tallies = Vec::new();
    for (minimal, plan) in minimals.iter().zip(&plans) {
        let mut votes = match minimal.dissent.is_death() {
            // Deaths among its own kind must not keep the others from being tried.
            true => {
                let own = minimal.draft.as_ref().map(|draft| kind_of(draft.form));
                let kin = plan.partition_point(|drafts| Some(kind_of(drafts[0].form)) == own);
                let (kin, others) = (cases(&plan[..kin]), cases(&plan[kin..]));
                [panel.poll(&kin, DEATHS)?, panel.poll(&others, DEATHS)?].concat()
            }
            false => shared.by_ref().take(plan.iter().map(Vec::len).sum()).collect(),
        }
        .into_iter();
        let verdict = |drafts: &Vec<Draft>| {
            let own: Vec<Vote> = votes.by_ref().take(drafts.len()).collect();
            let shows =
                own.iter().filter_map(Vote::dissent).any(|d| d.symptom == minimal.dissent.symptom);
            (shows || own.iter().any(|vote| matches!(vote, Vote::Agreed)))
                .then(|| (drafts[0].form, shows))
        };
        tallies.push(plan.iter().filter_map(verdict).collect());
    }
    Ok(tallies)
}

/// The widest circle in which three quarters of the probes are affected names the scope. If there
/// is none, the first affected opcode of the fault's own encoding does.
pub fn name(minimal: &Minimal, tally: &Tally) -> Cause {
    let symptom = minimal.dissent.symptom.clone();
    let (mut features, mut extent) = ([minimal.features(), minimal.needed.clone()], String::new());
    let (mut reach, mut scope) = (Reach::Circle(CIRCLES[0], String::new()), String::new());
    let cause = match &features[0][..] {
        _ if symptom.kind == Kind::AcceptsInvalid => symptom.detail.clone(),
        [] => "opcode".into(),
        features => features.iter().map(ToString::to_string).collect::<Vec<_>>().join("+"),
    };
    if let Some(draft) = minimal.probed_draft() {
        let own = draft.catalog.representative(draft.form);
        let count = |circle: Circle| {
            let name = circle(own);
            let members = tally.iter().filter(|(form, _)| circle(form) == name);
            (members.clone().filter(|(_, shows)| *shows).count(), members.count())
        };
        let holds = |circle: Circle| {
            let (shown, all) = count(circle);
            shown > 0 && 4 * shown >= 3 * all
        };
        // Every narrower circle must hold too, and one large encoding must not speak for all.
        let kinds = |circle: Circle, shows: bool| {
            let members = tally.iter().filter(|(f, is)| *is == shows && circle(f) == circle(own));
            members.map(|(form, _)| kind_of(form)).collect::<FxHashSet<_>>()
        };
        let is_even = |circle: Circle| kinds(circle, false).is_subset(&kinds(circle, true));
        match CIRCLES.into_iter().find(|&c| holds(c) && holds(kind_of) && is_even(c)) {
            Some(circle) => {
                let (shown, all) = count(circle);
                scope = circle(own).to_lowercase().replace("-plain", "");
                extent = format!("{shown} of {all} {scope} forms probed").replace("  ", " ");
                reach = Reach::Circle(circle, circle(own));
            }
            None => {
                let kin =
                    tally.iter().filter(|(form, shows)| *shows && kind_of(form) == kind_of(own));
                let forms: FxHashSet<_> = kin.map(|(form, _)| *form).chain([own]).collect();
                let mut names: Vec<&str> = forms.iter().map(|form| form.opcode.name).collect();
                names.sort_unstable();
                names.dedup();
                extent =
                    format!("{} ({} in all)", names[..names.len().min(8)].join(", "), names.len());
                (scope, reach) = (names[0].into(), Reach::Forms(forms));
            }
        }
    } else {
        features = Default::default();
    }
    let stage = if symptom.lane == McLane::Asm { "encoder" } else { "decoder" };
    let at = if scope.is_empty() { "" } else { "@" };
    let signature = format!("subject-{stage}/{}/{cause}{at}{scope}", symptom.kind).into();
    Cause { symptom, features, reach, signature, extent }
}
