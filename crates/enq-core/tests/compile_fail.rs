//! Safe code that would race or dangle does not compile.
#![cfg(not(loom))]

/// After a change of the compiler's wording, `TRYBUILD=overwrite` writes the expected errors anew.
#[test]
fn races_and_dangling_borrows_do_not_compile() {
    trybuild::TestCases::new().compile_fail("tests/compile_fail/*.rs");
}
