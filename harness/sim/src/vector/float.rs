pub fn semantics(_: &str, _: u8) -> Option<super::semantics::Semantics> {
    None
}
