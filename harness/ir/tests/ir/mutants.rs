//! Mutants are valid, and differ from their parents in every way that they should.

use arbitrary::Unstructured;
use wavediff_ir::{Target, parse};

#[test]
fn mutants_read_back_and_show_each_kind_of_change() {
    let read = |text: &str| parse(text, Target::Amdgpu).unwrap();
    let parent = read(
        "define i32 @f(i32 %a, ptr addrspace(1) %p) {
          %b = load i32, ptr addrspace(1) %p
          %c = add i32 %a, 1000
          %d = mul i32 %c, %b
          ret i32 %d }",
    );
    let donor =
        read("define i32 @g(i32 %a) { %b = call i32 @llvm.bswap.i32(i32 %a)\n ret i32 %b }");
    let (mut rng, mut bytes, mut all) = (fastrand::Rng::with_seed(1), [0; 256], String::new());
    for _ in 0..1000 {
        rng.fill(&mut bytes);
        let Ok(mutant) = parent.module.mutant(&donor.module, &mut Unstructured::new(&bytes)) else {
            continue;
        };
        let text = mutant.to_string();
        assert!(read(&text).refusals.is_empty() && text != parent.module.to_string(), "{text}");
        all += &text;
    }
    for change in [", 1001", "= sub ", " nsw ", " inreg ", "addrspace(3)", "@llvm.bswap", " ptr %"]
    {
        assert!(all.contains(change), "{change}");
    }
}
