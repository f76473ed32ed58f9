use wavediff_ptx::{Bytes, FREE_GLOBAL, Machine, Module, Space, Stop};

pub const CALLS: &str = include_str!("calls.ptx");

fn swapped(text: &str, seed: u64) -> Result<Bytes, Stop> {
    let module = Module::parse(text);
    let mut machine = Machine::new(&module, seed);
    let address = FREE_GLOBAL.start;
    machine.map("the pair", Space::Global, address, address, &[1, 2, 3, 4, 5, 6, 7, 8])?;
    machine.call("caller", &[address.to_le_bytes().map(Some).to_vec()])?;
    machine.read(Space::Global, address, 8)
}

#[test]
fn bytes_pass_through_a_call_however_the_file_is_saved() {
    for text in [CALLS.to_owned(), format!("\u{feff}{}", CALLS.replace('\n', "\r\n"))] {
        assert_eq!(swapped(&text, 0), Ok([5, 6, 7, 8, 1, 2, 3, 4].map(Some).to_vec()));
    }
}

#[test]
fn an_access_at_an_odd_offset_is_misaligned() {
    let Err(Stop::Misaligned(access)) = swapped(&CALLS.replace("[param0+4]", "[param0+3]"), 0)
    else {
        panic!("not caught")
    };
    assert_eq!((access.offset, access.size, access.space), (3, 4, Space::Param));
    assert_eq!(access.instruction, "st.param.b32 [param0+3], %r2;");
}

#[test]
fn an_access_wider_than_the_declared_alignment_is_misaligned() {
    let text = CALLS.replace(".align 4 .b8 retval0", ".align 2 .b8 retval0");
    assert!(matches!(swapped(&text, 0), Err(Stop::Misaligned(access)) if access.align == 2));
}

#[test]
fn an_access_outside_its_variable_is_caught() {
    for outside in ["[param0+8]", "[param0+-4]"] {
        let result = swapped(&CALLS.replace("[param0+4]", outside), 0);
        assert!(matches!(result, Err(Stop::OutOfBounds(_))), "{outside}");
    }
}

#[test]
fn caller_and_callee_must_agree_on_the_size_of_each_parameter() {
    for variable in [" param0", " retval0"] {
        let text = CALLS.replace(&format!("{variable}[8]"), &format!("{variable}[12]"));
        let result = swapped(&text, 0);
        assert!(
            matches!(result, Err(Stop::ParameterSize { passed: 12, declared: 8, .. })),
            "{result:?}"
        );
    }
}

#[test]
fn a_local_address_is_not_a_generic_one() {
    let result = swapped(&CALLS.replace("[%rd2+4]", "[%rd1+4]"), 0);
    assert!(matches!(result, Err(Stop::BadAddress(_))));
}

#[test]
fn an_unwritten_byte_reads_as_garbage() {
    let text = CALLS.replace("st.param.b32 \t[param0+4], %r2;", "");
    let [first, second] = [0, 1].map(|seed| swapped(&text, seed).unwrap());
    assert_ne!(first[..4], second[..4]);
    assert_eq!(first[4..], second[4..]);
}

#[test]
fn a_broken_function_leaves_the_others_alone() {
    let text = format!(".func broken() {{ {{ .reg .b128 %q; \n{CALLS}");
    assert!(swapped(&text, 0).is_ok());
    let result = Machine::new(&Module::parse(&text), 0).call("broken", &[]);
    assert_eq!(result, Err(Stop::Unsupported("in broken: cannot read `.reg .b128`".into())));
}

#[test]
fn a_variable_of_the_module_has_its_initializer_its_alignment_and_its_space() {
    let load = |instruction: &str| {
        let text = format!(
            ".visible .global .align 2 .b8 table[8] = {{1, 2, 3}};
             .func (.param .b32 out) f() {{ .reg .b32 %r; {instruction} st.param.b32 [out], %r; }}"
        );
        Machine::new(&Module::parse(&text), 0).call("f", &[])
    };
    assert_eq!(load("ld.global.u16 %r, [table+2];"), Ok([3, 0, 0, 0].map(Some).to_vec()));
    assert!(matches!(load("ld.global.u32 %r, [table];"), Err(Stop::Misaligned(_))));
    assert!(matches!(load("ld.global.u16 %r, [table+8];"), Err(Stop::OutOfBounds(_))));
    assert!(matches!(load("ld.shared.u16 %r, [table];"), Err(Stop::BadAddress(_))));
}
