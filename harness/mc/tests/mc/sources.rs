//! Our own layout of assembly with labels.

use wavediff_isa::{Isa, Target};
use wavediff_mc::image::Image;

fn read(text: &str) -> wavediff_core::Result<Image> {
    Image::read(Isa::of(Target::new("gfx900", "").unwrap()), "a.s", text.as_bytes())
}

#[test]
fn a_branch_reaches_as_far_as_its_field_and_no_further() {
    let over = |words: u32| read(&format!("s_branch far\n.fill {words}, 4, 0\nfar:"));
    assert_eq!(over(32767).unwrap().code[..4], [0xff, 0x7f, 0x82, 0xbf]);
    assert_eq!(over(32768).err().unwrap().to_string(), "a.s:1: a branch cannot reach 'far'");
}

#[test]
fn a_relative_address_counts_from_its_literal() {
    let text = "f: s_getpc_b64 s[0:1]\n\
                s_add_u32 s0, s0, f@rel32@lo+4\ns_addc_u32 s1, s1, f@rel32@hi+12";
    let code = read(text).unwrap().code;
    assert_eq!([&code[8..12], &code[16..]], [(-4i32).to_le_bytes(), (-1i32).to_le_bytes()]);
}

#[test]
fn any_mix_of_words_is_laid_out_or_refused_with_its_place() {
    const WORDS: &str = "a: b: a b a-b a@rel32@hi .fill .space .p2align .p2alignl .balign .byte \
                 .quad .set .section .text .type .amdhsa_kernel .end_amdhsa_kernel s_branch \
                 s_mov_b32 s0, , = 0 1 3 -1 63 64 0x7fffffffffffffff é /* */ ;";
    let property = |u: &mut arbitrary::Unstructured| {
        let words: Vec<&str> = WORDS.split(' ').chain(["\n"; 12]).collect();
        let text: Vec<&str> =
            (0..8).map(|_| u.choose(&words).copied()).collect::<Result<_, _>>()?;
        match read(&text.join(" ")) {
            Ok(image) => assert!(image.symbols.values().all(|&at| at <= image.code.len() as u64)),
            Err(error) => assert!(error.to_string().starts_with("a.s"), "{error}"),
        }
        Ok(())
    };
    for seed in 1..=3000u64 {
        arbtest::arbtest(property).seed(seed << 32 | 512).run();
    }
}
