//! Any bits of any form, legal or not.

use std::sync::LazyLock;

use arbitrary::Unstructured;
use arbtest::arbtest;
use wavediff_isa::{Form, Instruction};
use wavediff_sim::{Comparison, Location, Program, Segment, Wave, compare};

use crate::isa;

const TARGETS: [&str; 9] = [
    "tahiti",
    "hawaii",
    "tonga",
    "gfx900",
    "gfx950",
    "gfx1010:+wavefrontsize64",
    "gfx1030",
    "gfx1100",
    "gfx1200",
];

static FORMS: LazyLock<[Vec<&Form>; 9]> =
    LazyLock::new(|| TARGETS.map(|target| isa(target).forms().collect()));

/// Sparse bits are far more often legal than uniform ones.
fn instruction(form: &'static Form, rng: &mut fastrand::Rng) -> Instruction {
    let sparseness = rng.usize(1..4);
    let words = std::array::from_fn(|i| {
        let random = (0..sparseness).fold(!0, |bits, _| bits & rng.u32(..));
        form.template[i] ^ random & !form.identifying[i]
    });
    Instruction::new(form, words)
}

fn two_of_one_form(u: &mut Unstructured) -> arbitrary::Result<[Instruction; 2]> {
    let mut rng = fastrand::Rng::with_seed(u.arbitrary()?);
    let forms = &FORMS[rng.usize(..FORMS.len())];
    let form = forms[rng.usize(..forms.len())];
    Ok([(); 2].map(|()| instruction(form, &mut rng)))
}

#[test]
fn no_instruction_differs_from_itself_and_illegal_ones_are_unsupported() {
    LazyLock::force(&FORMS);
    arbtest(|u| {
        let [instruction, _] = two_of_one_form(u)?;
        match compare(&[instruction], &[instruction]) {
            Comparison::Same => assert!(instruction.check().is_ok(), "{instruction:?}"),
            Comparison::Different(found) => panic!("{instruction:?}: {found}"),
            Comparison::Unsupported(reason) => assert!(!reason.is_empty()),
        }
        Ok(())
    });
}

#[test]
fn a_counterexample_reproduces_on_a_fresh_wave() {
    LazyLock::force(&FORMS);
    arbtest(|u| {
        let sides = two_of_one_form(u)?;
        let Comparison::Different(found) = compare(&sides[..1], &sides[1..]) else { return Ok(()) };
        let Location::Register { register, lane } = found.location else { return Ok(()) };
        let results = sides.map(|instruction| {
            let mut wave = Wave::new(instruction.form.isa);
            wave.has_canonical_nans = true;
            wave.rules.are_enforced = false;
            for segment in Segment::ALL {
                wave.memory[segment].map(0..=u64::MAX);
                wave.memory[segment].reset(found.memory_seed);
            }
            found
                .inputs
                .iter()
                .for_each(|input| wave.set_lanes(input.register, |lane| input.in_lane(lane)));
            // A jump out of the program is an error here, and an outcome to a comparison.
            Program::new(instruction.form.isa, &instruction.bytes()).run(&mut wave, 64).ok();
            i64::from(wave.lanes(register)[lane])
        });
        assert_eq!(results, [found.left, found.right], "{sides:?}: {found}");
        assert_ne!(found.left, found.right);
        Ok(())
    });
}
