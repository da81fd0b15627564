//! `enq devices`, `enq check`, and what all commands share.

use serde_json::Value;

use crate::{Folder, Run};

/// Each operator crate's own tests run its cases, on every path and on the stub.
const OPERATOR_AREAS: [&str; 8] =
    ["blas/", "lapack/", "eltwise/", "bnorm/", "sparse/", "fft/", "random/", "algorithms/"];

fn list<'a>(object: &'a Value, key: &str) -> &'a [Value] {
    object[key].as_array().unwrap()
}

#[test]
fn devices_accounts_for_every_backend() {
    let report = Folder::new().run("devices --json").json();
    let (devices, unavailable) = (list(&report, "devices"), list(&report, "unavailable"));
    let cpu = devices.iter().find(|device| device["id"] == "cpu").unwrap();
    assert!(cpu["name"].is_string() && cpu["graphs"].is_boolean() && cpu["progress"].is_array());
    assert_eq!(cpu["native_commands"], true);
    let groups = list(cpu, "progress").iter().find(|row| row["actor"] == "work-group").cloned();
    assert_eq!(groups.unwrap()["guarantee"], "concurrent");
    for backend in ["cpu", "cuda", "hip", "level-zero"] {
        let present = devices.iter().any(|d| d["id"].as_str().unwrap().starts_with(backend));
        let excused =
            unavailable.iter().any(|u| u["backend"] == backend && u["reason"].is_string());
        assert!(present != excused, "{backend}: {report}");
    }
    let cublas = list(&report, "libraries").iter().find(|library| library["name"] == "cuBLAS");
    assert_eq!(cublas.is_some(), cfg!(feature = "cuda"));
    assert!(Folder::new().run("devices").text().lines().any(|line| line.starts_with("cpu ")));
}

/// Runs `enq check` with these arguments, and returns the names of the cases that passed.
fn passed_cases(arguments: &str, [device, path]: [&str; 2]) -> Vec<String> {
    let report = Folder::new().run(&format!("check --json {arguments}")).json();
    assert_eq!([&report["device"], &report["path"]], [device, path]);
    let cases = list(&report, "cases");
    for case in cases {
        assert!(case["status"] == "passed" || case["status"] == "skipped", "{case}");
        assert_eq!(case.get("reason").unwrap().is_string(), case["status"] == "skipped");
    }
    let passed = cases.iter().filter(|case| case["status"] == "passed");
    passed.map(|case| case["name"].as_str().unwrap().to_owned()).collect()
}

/// Runs every case that no other test runs on this target. `covered` lists the areas that the tests
/// of `enq-conformance` run there.
fn check_passes(options: &str, target: [&str; 2], covered: &[&str]) {
    let skips = covered.iter().chain(&OPERATOR_AREAS).map(|area| format!(" --skip {area}"));
    let passed = passed_cases(&format!("{options}{}", String::from_iter(skips)), target);
    for area in ["queue/", "stress/"].into_iter().filter(|area| !covered.contains(area)) {
        assert!(passed.iter().any(|name| name.starts_with(area)), "{area}");
    }

    // Every operator crate has a case of this name, which shows that the program reaches them all.
    let name = "only-overwritten-outputs-lose-a-failure";
    let expected = OPERATOR_AREAS.map(|area| format!("{area}{name}"));
    assert_eq!(passed_cases(&format!("{options} {name}"), target), expected);

    let passed = passed_cases(&format!("{options} lapack/the-test-data"), target);
    assert_eq!(passed.len(), usize::from(std::env::var_os("ENQ_TEST_DATA").is_some()));
}

#[test]
fn check_passes_on_the_cpu_on_the_native_path() {
    check_passes("--path native", ["cpu", "native"], &["queue/", "kernel/", "progress/", "batch/"]);
}

/// A launch is the same on this path as on the native one, and batches have their own test below.
#[test]
fn check_passes_on_the_cpu_on_the_host_task_path() {
    check_passes(
        "--path host-task",
        ["cpu", "host-task"],
        &["queue/", "kernel/", "batch/", "fusion/"],
    );
}

#[test]
fn check_passes_on_the_cpu_on_the_batch_path() {
    check_passes("--path batch", ["cpu", "batch"], &[]);
}

#[cfg(feature = "level-zero")]
#[test]
fn the_stub_says_what_it_is_and_passes_check_with_host_tasks() {
    let folder = Folder::new();
    let report = folder.run("devices --json").json();
    let stub = list(&report, "devices").iter().find(|device| device["id"] == "level-zero").unwrap();
    assert!(stub["name"].as_str().unwrap().starts_with("emulated"), "{stub}");
    assert_eq!([&stub["native_commands"], &stub["graphs"], &stub["priorities"]], [false; 3]);
    assert!(list(&report, "libraries").iter().any(|library| library["backend"] == "level-zero"));

    let covered = ["queue/", "kernel/", "progress/", "batch/"];
    check_passes("--device level-zero", ["level-zero", "host-task"], &covered);
    folder.run("solve --device level-zero --path native").fails(1, "native path is not supported");
}

#[test]
fn a_short_soak_passes_and_reports_its_levels() {
    let report = Folder::new().run("check --soak 1 --json").json();
    assert_eq!(report["cases"][0]["status"], "passed", "{report}");
    assert!(report["soak"]["programs"].as_u64().unwrap() >= 24, "{report}");
    let levels = list(&report["soak"], "levels");
    for name in ["host bytes", "queue records", "streams", "events"] {
        let level = levels.iter().find(|level| level["name"] == name).unwrap();
        assert!(level["late"].as_u64().unwrap() > 0, "{level}");
    }
}

#[test]
fn a_filter_selects_cases_and_must_match_one() {
    let run = Folder::new().run("check queue/a-command-group");
    let results: Vec<_> = run.text().lines().filter(|line| line.starts_with("passed: ")).collect();
    assert!(!results.is_empty() && results.iter().all(|line| line.contains("a-command-group")));
    assert!(run.text().ends_with(&format!("{} passed, 0 failed, 0 skipped\n", results.len())));
    let run = Folder::new().run("check queue/a-command-group --skip group-waits");
    assert!(run.text().ends_with(&format!("{} passed, 0 failed, 1 skipped\n", results.len() - 1)));
    Folder::new().run("check nonesuch").fails(1, "no case has \"nonesuch\"");
}

#[test]
fn a_named_device_that_is_missing_is_never_replaced() {
    let folder = Folder::new();
    let with_variable = |name, line| Run::of(folder.command(line).env("ENQ_DEVICE", name));
    with_variable("cuda:4096", "solve").fails(1, "cuda");
    with_variable("cpu", "check --device hip:4096").fails(1, "hip");
    assert_eq!(with_variable("cuda:4096", "solve --json --device cpu").json()["device"], "cpu");

    let first = &folder.run("devices --json").json()["devices"][0]["id"];
    assert_eq!(with_variable("", "solve --json").json()["device"], *first);
}

#[cfg(feature = "hip")]
#[test]
fn hip_without_rocm_says_what_was_looked_for() {
    let hip = enq::backends().iter().find(|backend| backend.id() == enq::BackendId::HIP);
    if hip.unwrap().libraries()[0].file.is_ok() {
        return println!(
            "skipped: hip_without_rocm_says_what_was_looked_for: does not apply: ROCm is installed"
        );
    }
    let (listed, run) = (Folder::new().run("devices"), Folder::new().run("solve --device hip"));
    for words in ["amdhip64", "Install ROCm 6 or 7"] {
        assert!(listed.text().contains(words), "{}", listed.text());
        run.fails(1, words);
    }
}

#[cfg(feature = "cuda")]
#[test]
fn cuda_without_a_driver_says_what_was_looked_for() {
    let cuda = enq::backends().iter().find(|backend| backend.id() == enq::BackendId::CUDA);
    let run =
        Run::of(Folder::new().command("solve --device cuda").env("CUDA_VISIBLE_DEVICES", "-1"));
    if cuda.unwrap().libraries()[0].file.is_ok() {
        return run.fails(1, "nvidia-smi");
    }
    run.fails(1, if cfg!(windows) { "nvcuda.dll" } else { "libcuda." });
    run.fails(1, "Install NVIDIA's driver");
}

#[test]
fn bad_usage_exits_2() {
    let cases = [
        ("", "Usage"),
        ("solve --method magic", "magic"),
        ("solve --path fast", "host-task"),
        ("solve --device gpu", "cuda[:N]"),
        ("solve a.mtx b.mtx", "b.mtx"),
        ("check --timeout 0", "--timeout"),
    ];
    for (line, cause) in cases {
        Folder::new().run(line).fails(2, cause);
    }
}

#[test]
fn a_closed_pipe_changes_no_exit_status() {
    let cases = [
        ("devices", 0),
        ("solve", 0),
        ("solve --json", 0),
        ("check queue/a-command-group", 0),
        ("--help", 0),
        ("solve absent.mtx", 1),
    ];
    for (line, status) in cases {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let folder = Folder::new();
        let mut command = folder.command(line);
        command.stdout(writer.try_clone().unwrap()).stderr(writer);
        assert_eq!(command.status().unwrap().code(), Some(status), "{line}");
    }
}
