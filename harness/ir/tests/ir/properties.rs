use arbtest::arbtest;
use wavediff_ir::{Module, Vocabulary, generate, parse};

#[test]
fn generated_functions_and_their_neighbours_survive_printing_and_parsing() {
    let vocabulary =
        Vocabulary { excluded: Vec::new(), has_uniform_parameters: true, ..Default::default() };
    let mut rng = fastrand::Rng::with_seed(1);
    for round in 0..5000 {
        let bytes: Vec<u8> = (0..512).map(|_| rng.u8(..)).collect();
        let module =
            Module::from(generate(&mut arbitrary::Unstructured::new(&bytes), &vocabulary).unwrap());
        let neighbours = if round % 20 == 0 { module.neighbours() } else { Vec::new() };
        for each in neighbours.iter().chain([&module]) {
            let parsed = parse(&each.to_string()).unwrap();
            assert_eq!(parsed.refusals, [], "{each}");
            assert_eq!(parsed.module, *each, "{each}");
        }
    }
    let _ = arbtest(|_| Ok(())).budget_ms(1);
}
