//! What the kernel language refuses, and what it says instead. `TRYBUILD=overwrite` renews the messages.

#[test]
fn what_lies_outside_the_language_does_not_compile() {
    trybuild::TestCases::new().compile_fail("tests/compile_fail/*.rs");
}
