mod calls;
mod instructions;
mod robustness;

use wavediff_ptx::{Machine, Module, Stop};

/// Runs `body` with registers of every size, and gives what it leaves in `result`.
fn run(body: &str, result: &str) -> Result<u64, Stop> {
    let store = match result {
        "%p" => "selp.b64 %d, 1, 0, %p;",
        "%h" => "cvt.u64.u16 %d, %h;",
        "%r" => "cvt.u64.u32 %d, %r;",
        _ => "",
    };
    let text = format!(
        ".func (.param .b64 out) f() {{
            .reg .pred %p, %q; .reg .b16 %h, %g; .reg .b32 %r, %s; .reg .b64 %d, %e;
            {body}
            {store} st.param.b64 [out], %d; ret;
        }}"
    );
    let bytes = Machine::new(&Module::parse(&text), 0).call("f", &[])?;
    Ok(u64::from_le_bytes(std::array::from_fn(|index| bytes[index].unwrap())))
}
