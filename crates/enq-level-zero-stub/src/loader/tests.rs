use std::process::Command;
use std::sync::OnceLock;

use enq_backend::Backend;

use super::*;
use crate::backend::Emulated;

/// The name of the emulated device, where the loader is one of `files`.
fn name_with(files: fn() -> Vec<String>) -> String {
    // SAFETY: each test names a Level Zero loader, or nothing.
    let loader = Box::leak(Box::new(unsafe { Library::new("loader", files, REMEDY) }));
    Emulated::new(&device_count(loader)).info().name.clone()
}

#[test]
fn a_missing_loader_is_reported() {
    let name = name_with(|| vec![format!("absent-{FILE}")]);
    assert_eq!(name, "emulated on host memory (no loader)");
}

#[test]
fn the_real_loader_has_our_functions_and_answers() {
    const VARIABLE: &str = "ENQ_TEST_LEVEL_ZERO";
    if std::env::var_os(VARIABLE).is_none() {
        return println!("skipped: the real Level Zero loader: no package: {VARIABLE} is not set");
    }
    let name = name_with(|| vec![format!("{}/{FILE}", std::env::var(VARIABLE).unwrap())]);
    let may_have_a_driver = std::path::Path::new("/dev/dri").exists();
    assert!(name.ends_with("(no real device)") || may_have_a_driver && name.contains("unused"));
}

#[test]
fn the_devices_of_every_driver_are_counted() {
    /// Two drivers, each of whose handles is its number of devices.
    const MOCK: &str = r#"
        #[no_mangle] extern "C" fn zeInit(_: u32) -> i32 { 0 }
        #[no_mangle] extern "C" fn zeDriverGet(count: &mut u32, all: Option<&mut [usize; 2]>) -> i32 {
            if let (2, Some(all)) = (*count, all) { *all = [1, 4] }
            *count = 2;
            0
        }
        #[no_mangle] extern "C" fn zeDeviceGet(driver: usize, count: &mut u32, _: usize) -> i32 {
            *count = driver as u32;
            0
        }"#;
    static BUILT: OnceLock<String> = OnceLock::new();
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("mock.rs");
    std::fs::write(&source, MOCK).unwrap();
    let built = BUILT.get_or_init(|| folder.path().join(FILE).display().to_string());
    let rustc =
        Command::new("rustc").args(["--crate-type=cdylib", "-o", built]).arg(source).status();
    assert!(rustc.unwrap().success());
    let name = name_with(|| BUILT.get().into_iter().cloned().collect());
    assert_eq!(name, "emulated on host memory (real devices, unused: 5)");
}
