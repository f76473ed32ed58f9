use arbitrary::Unstructured;
use fastrand::Rng;
use wavediff_ir::{Module, Vocabulary, generate, parse, parses_and_runs};

fn generated(count: usize) -> impl Iterator<Item = Module> {
    let vocabulary =
        Vocabulary { excluded: Vec::new(), has_uniform_parameters: true, ..Default::default() };
    let mut rng = Rng::with_seed(1);
    (0..count).map(move |_| {
        let bytes: Vec<u8> = (0..rng.usize(..768)).map(|_| rng.u8(..)).collect();
        generate(&mut Unstructured::new(&bytes), &vocabulary).unwrap().into()
    })
}

#[test]
fn generated_functions_are_valid_and_survive_printing() {
    for module in generated(3000) {
        let text = module.to_string();
        assert_eq!(parse(&text).unwrap().module, module, "{text}");
        parses_and_runs(&text);
    }
}

#[test]
fn neighbours_are_valid_and_simpler() {
    for module in generated(150) {
        for neighbour in module.neighbours() {
            assert!(neighbour.cost() < module.cost());
            assert_eq!(parse(&neighbour.to_string()).unwrap().module, neighbour, "{module}");
        }
    }
}

#[test]
fn shrinking_leaves_only_the_operation_that_matters() {
    let matters = |module: &Module| module.to_string().contains("call i16 @llvm.ctpop.i16");
    let is_straight = |module: &Module| !module.to_string().contains("label");
    for mut module in generated(3000).filter(matters).filter(is_straight) {
        while let Some(smaller) = module.neighbours().into_iter().find(matters) {
            module = smaller;
        }
        assert!(module.cost().0 <= 3, "{module}");
    }
}

#[test]
fn damaged_files_never_panic() {
    let words: Vec<&str> = crate::COMPILED.split_inclusive([' ', '\n', '(', ',']).collect();
    for seed in 0..3000_u64 {
        let property = arbtest::arbtest(|u| {
            let mut damaged = words.clone();
            for _ in 0..u.int_in_range(1..=3)? {
                let other = *u.choose(&words)?;
                damaged[u.choose_index(words.len())?] = *u.choose(&[other, other, "", "é"])?;
            }
            parses_and_runs(&damaged.concat());
            Ok(())
        });
        property.seed(seed << 32 | 64);
    }
}
