//! A known miscompile hides no other in the same function.

use std::fs;

use crate::desk::Desk;

/// A real bug of LLVM 22 on gfx900.
struct KnownBug {
    /// What a function holds that has it, and a pattern for the arguments of llc that show it.
    trigger: &'static str,
    arguments: &'static str,
    parameters: &'static str,
    /// It defines `%known`.
    body: &'static str,
}

const KNOWN_BUGS: [KnownBug; 4] = [
    KnownBug {
        trigger: "= fptoui ",
        arguments: "*-global-isel=0*",
        parameters: "float %x",
        body: "%bit = fptoui float %x to i1\n%known = zext i1 %bit to i32",
    },
    KnownBug {
        trigger: "= ashr i16",
        arguments: "*-O2*-global-isel=0*",
        parameters: "i32 %x, i16 %h",
        body: "%top = ashr i16 %h, 8\n%wide = zext i16 %top to i32\n%known = add i32 %x, %wide",
    },
    KnownBug {
        trigger: "= fcmp ogt",
        arguments: "*-O2*-global-isel=0*",
        parameters: "float %x",
        body: "%more = fcmp ogt float %x, -0.0\n%most = select i1 %more, float %x, float -0.0
            %known = bitcast float %most to i32",
    },
    KnownBug {
        trigger: "call i16 @llvm.ctlz",
        arguments: "*-O2*-global-isel=0*",
        parameters: "i16 %x",
        body: "%zero = icmp eq i16 %x, 0\n%count = call i16 @llvm.ctlz.i16(i16 %x, i1 true)
            %first = select i1 %zero, i16 -1, i16 %count\n%known = zext i16 %first to i32",
    },
];

/// An operation, and what the faulty llc makes of it.
const SWAPS: [(&str, &str); 10] = [
    ("mul", "add"),
    ("xor", "or"),
    ("sub", "add"),
    ("and", "or"),
    ("or", "xor"),
    ("shl", "lshr"),
    ("lshr", "shl"),
    ("udiv", "urem"),
    ("sdiv", "udiv"),
    ("srem", "urem"),
];

/// Whether the planted bug gets a finding of its own, once the real one is known.
fn is_found(known: &KnownBug, (right, wrong): (&str, &str)) -> bool {
    let KnownBug { trigger, arguments, parameters, body } = known;
    let desk = Desk::new();
    let write = |name: &str, text: String| fs::write(desk.path().join(name), text).unwrap();
    desk.mock_tools("22");
    desk.befall_on("miscompile", &[trigger]);
    write("bin/swap", format!("{arguments};{right};{wrong}\n"));
    write("known.ll", format!("define i32 @f({parameters}) {{\n{body}\nret i32 %known\n}}\n"));
    write(
        "both.ll",
        format!(
            "define i32 @f({parameters}, i32 %a, i32 %b) {{\n{body}\n%other = {right} i32 %a, %b
        %both = add i32 %known, %other\nret i32 %both\n}}\n"
        ),
    );
    let check = "check known.ll both.ll --target gfx900 --llvm bin --jobs 1";
    let found = desk.json(check, &[], 1);
    let is_in = |file: &str, part: &str| {
        let has = |key: &str, part: &str, finding: &serde_json::Value| {
            finding[key].as_str().unwrap().contains(part)
        };
        found.iter().any(|finding| has("place", file, finding) && has("input", part, finding))
    };
    assert!(is_in("known.ll", trigger), "{found:?}");
    is_in("both.ll", &format!("= {right} "))
}

/// `WAVEDIFF_TRIALS` sets how many, up to 40.
#[test]
fn a_second_bug_beside_a_known_one_is_new() {
    let trials = std::env::var("WAVEDIFF_TRIALS").map_or(4, |count| count.parse().unwrap());
    let mut missed = Vec::new();
    for trial in 0..trials {
        let known = &KNOWN_BUGS[trial % KNOWN_BUGS.len()];
        let swap = SWAPS[(trial + trial / 20) % SWAPS.len()];
        if !is_found(known, swap) {
            missed.push((known.trigger, swap));
        }
    }
    assert_eq!(missed, []);
}
