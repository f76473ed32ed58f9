//! The properties of the fuzz targets on fixed seeds, and the generator's own promises.

use std::collections::HashSet;

use arbitrary::{Result, Unstructured};
use wavediff_core::Unit;
use wavediff_mc::{Case, McLane, generate};
use wavediff_selftest::properties as fuzzing;

/// At least a quarter of the seeds must give a case that the property can check.
pub fn on_fixed_seeds(count: u64, property: fn(&mut Unstructured) -> Result<()>) {
    let (mut rng, mut checked) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..count {
        let counted = |u: &mut Unstructured| property(u).inspect(|()| checked += 1).or(Ok(()));
        // An arbtest seed is a random state above the length of the input. A failure prints it.
        arbtest::arbtest(counted).seed(u64::from(rng.u32(1..)) << 32 | 512).run();
    }
    assert!(4 * checked >= count, "only {checked} of {count} cases were checked");
}

#[test]
fn encoding_round_trips() {
    on_fixed_seeds(50_000, fuzzing::encoding_round_trips);
}

#[test]
fn text_round_trips() {
    on_fixed_seeds(50_000, fuzzing::text_round_trips);
}

#[test]
fn simulation_is_deterministic() {
    on_fixed_seeds(500, fuzzing::simulation_is_deterministic);
}

/// One of a target's committed seeds, with pieces of it and other bytes spliced in.
fn damaged_seed(target: &str, u: &mut Unstructured) -> Result<Vec<u8>> {
    let folder = format!("{}/../../corpus/fuzz/{target}", env!("CARGO_MANIFEST_DIR"));
    let mut seeds: Vec<_> =
        std::fs::read_dir(folder).unwrap().map(|seed| seed.unwrap().path()).collect();
    seeds.sort();
    let mut bytes = std::fs::read(u.choose(&seeds)?).unwrap();
    for _ in 0..u.int_in_range(0..=8)? {
        let (from, to) = (u.choose_index(bytes.len())?, u.choose_index(bytes.len())?);
        let mut piece: Vec<u8> = bytes[from..].iter().copied().take(from % 7).collect();
        piece.extend(u.arbitrary::<Option<char>>()?.map(String::from).unwrap_or_default().bytes());
        bytes.splice(to..(to + to % 3).min(bytes.len()), piece);
    }
    Ok(bytes)
}

#[test]
fn mining_is_safe() {
    on_fixed_seeds(1500, |u| {
        damaged_seed("mining_is_safe", u).map(|file| fuzzing::mining_is_safe(&file))
    });
}

#[test]
fn code_parses() {
    on_fixed_seeds(3000, |u| {
        damaged_seed("code_parses", u).map(|file| fuzzing::code_parses(&file))
    });
}

#[test]
fn a_unit_depends_only_on_its_seed_and_number() {
    let catalog = fuzzing::CATALOGS[0];
    for lane in [McLane::Asm, McLane::Bytes] {
        for number in [0, generate::SWEEP_UNITS] {
            let unit = |seed, number, count| {
                generate::unit(catalog, &[], lane, Unit { seed, number, cases: count })
            };
            let cases = unit(7, number, 500);
            assert_eq!(cases.iter().collect::<HashSet<_>>().len(), 500);
            assert_eq!(cases, unit(7, number, 800)[..500]);
            assert_ne!(cases, unit(8, number, 500));
            assert_ne!(cases, unit(7, number + 1, 500));
        }
    }
}

/// The store keeps a case as text, and llvm-mc must never be sent a directive.
#[test]
fn generated_cases_read_back_from_their_text() {
    for catalog in fuzzing::CATALOGS.iter() {
        for lane in [McLane::Asm, McLane::Bytes] {
            for case in generate::unit(
                catalog,
                &[],
                lane,
                Unit { seed: 1, number: generate::SWEEP_UNITS, cases: 2000 },
            ) {
                assert_eq!(Case::parse(lane, &case.to_string()), Some(case));
            }
        }
    }
}
