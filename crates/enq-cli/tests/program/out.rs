//! `enq solve --out`

use crate::Folder;

const HALF: &str = "%%MatrixMarket matrix array real general\n1 1\n5e-1\n";

fn folder() -> Folder {
    let folder = Folder::new();
    folder.matrix("a.mtx", "array real general|1 1|4").matrix("b.mtx", "array real general|1 1|2");
    folder
}

#[test]
fn only_a_solve_that_succeeds_replaces_the_file() {
    let folder = folder();
    folder.matrix("zero.mtx", "array real general|1 1|0");
    std::fs::write(folder.path("x.mtx"), "precious").unwrap();
    folder.run("solve zero.mtx --out x.mtx").fails(1, "singular");
    folder.run("solve zero.mtx --out new.mtx").fails(1, "singular");
    assert_eq!(folder.read("x.mtx"), "precious");

    folder.run("solve a.mtx --rhs b.mtx --out x.mtx").text();
    assert_eq!(folder.read("x.mtx"), HALF);
    assert_eq!(std::fs::read_dir(folder.path(".")).unwrap().count(), 4, "no file is left behind");
}

#[test]
fn a_compressed_solution_reads_back() {
    let folder = folder();
    folder.run("solve a.mtx --rhs b.mtx --out x.mtx.gz").text();
    assert!(std::fs::read(folder.path("x.mtx.gz")).unwrap().starts_with(&[0x1f, 0x8b]));
    folder.run("solve b.mtx --rhs x.mtx.gz --method lu --out y.mtx").text();
    assert!(folder.read("y.mtx").ends_with("\n2.5e-1\n"));
}

#[test]
fn a_place_that_cannot_be_written_is_refused_before_the_work() {
    folder().run("solve absent.mtx --out nowhere/x.mtx").fails(1, "its folder does not exist");
    folder().run("solve absent.mtx --out .").fails(1, "it is a folder");
}

#[cfg(unix)]
#[test]
fn links_permissions_and_pipes_are_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = folder();
    let file = folder.path("x.mtx");
    std::fs::write(&file, "old").unwrap();
    std::fs::set_permissions(&file, PermissionsExt::from_mode(0o640)).unwrap();
    symlink(&file, folder.path("link.mtx")).unwrap();
    folder.run("solve a.mtx --rhs b.mtx --out link.mtx").text();
    assert_eq!(folder.read("x.mtx"), HALF);
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o640);

    assert!(folder.run("solve a.mtx --rhs b.mtx --out /dev/stdout").text().starts_with(HALF));
}
