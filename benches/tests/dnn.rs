//! `enq-bench dnn`, as scripts see it.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

struct Ran {
    code: Option<i32>,
    out: String,
    errors: String,
}

fn dnn_in(folder: &Path, words: &str) -> Ran {
    let mut command = Command::new(env!("CARGO_BIN_EXE_enq-bench"));
    command.current_dir(folder).env("ENQ_DEVICE", "cpu").arg("dnn").args(words.split(' '));
    let output = command.output().unwrap();
    let [out, errors] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    Ran { code: output.status.code(), out, errors }
}

fn dnn(words: &str) -> Ran {
    dnn_in(Path::new("."), words)
}

fn report(words: &str) -> Value {
    let ran = dnn(&format!("{words} --json"));
    assert_eq!(ran.code, Some(0), "{}", ran.errors);
    serde_json::from_str(&ran.out).unwrap()
}

/// With these files in the folder `lists`.
fn with_files(files: &[(&str, &[u8])], words: &str) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("lists")).unwrap();
    for (name, text) in files {
        fs::write(folder.path().join("lists").join(name), text).unwrap();
    }
    dnn_in(folder.path(), words)
}

/// Each status line, without its time, driver and engine.
fn statuses(ran: &Ran) -> Vec<String> {
    let lines = ran.out.lines().filter_map(|line| line.split_once(" ms) __REPRO: "));
    let short = |(status, repro): (&str, &str)| {
        format!("{} {}", status.rsplit_once(" (").unwrap().0, repro.splitn(3, ' ').last().unwrap())
    };
    lines.map(short).collect()
}

fn has_lists() -> bool {
    let found = std::env::var_os("ENQ_TEST_DATA")
        .is_some_and(|data| Path::new(&data).join("benchdnn").is_dir());
    if !found {
        let test = std::thread::current().name().unwrap().to_string();
        println!("skipped: {test}: no data: ENQ_TEST_DATA does not name a folder with benchdnn/");
    }
    found
}

#[test]
fn a_seeded_sample_of_each_ci_list_passes() {
    if !has_lists() {
        return;
    }
    for (words, least) in [
        ("--eltwise --batch=test_eltwise_ci --sample=1200", 950),
        ("--bnorm --batch=test_bnorm_ci --sample=300 --max-elements=60000", 180),
    ] {
        let report = report(words);
        assert!(report["passed"].as_u64().unwrap() >= least && report["failed"] == 0, "{report}");
    }
}

#[test]
#[ignore = "it takes minutes in a debug build; `cargo xtask test --full` runs it"]
fn every_valid_problem_of_the_ci_lists_passes_but_for_dropout() {
    if !has_lists() {
        return;
    }
    let eltwise = report("--eltwise --batch=test_eltwise_ci");
    assert_eq!(eltwise["skip_reasons"], json!({"Invalid case": 720, "Dropout not supported": 32}));
    assert_eq!(report("--bnorm --batch=test_bnorm_ci")["passed"], 4445);
}

#[test]
fn the_lists_expand_to_the_counts_of_an_independent_expansion() {
    if !has_lists() {
        return;
    }
    for (words, count) in [
        ("--eltwise --batch=test_eltwise_ci", 4800),
        ("--eltwise --batch=tests/benchdnn/inputs/eltwise/test_eltwise_gpu", 32_434),
        ("--bnorm --batch=test_bnorm_ci", 4445),
        ("--bnorm --batch=test_bnorm_gpu", 9809),
    ] {
        assert_eq!(report(&format!("--mode=L {words}"))["listed"], count, "{words}");
    }
}

#[test]
fn the_problem_that_hung_onednn_passes_on_both_paths() {
    for path in ["--path native", "--path=host-task"] {
        let ran = dnn(&format!(
            "--mode-modifier=P --bnorm --engine=cpu --inplace=true ic23n\"bnorm_ci_0d:1\" {path}"
        ));
        assert_eq!(statuses(&ran), ["0:PASSED --inplace=true ic23n\"bnorm_ci_0d:1\""]);
        let summary = "tests:1 passed:1 skipped:0 mistrusted:0 unimplemented:0 invalid_arguments:0 failed:0 listed:0\n";
        assert!(ran.out.ends_with(summary) && ran.code == Some(0), "{}", ran.out);
    }
}

#[test]
fn settings_flow_through_includes_however_the_files_were_saved() {
    let outer = "--dt=f16, \\\n  s8 # two types\n--batch=inner\n3 --reset --mb=4 5x6\n";
    let utf16 = "\u{feff}".encode_utf16().chain(outer.encode_utf16()).flat_map(u16::to_le_bytes);
    for saved in [
        outer.into(),
        outer.to_uppercase().replace("INNER", "inner").replace("5X6", "5x6").into(),
        outer.replace('\n', "\r").into(),
        format!("\u{feff}{}", outer.replace('\n', "\r\n")).into(),
        utf16.collect::<Vec<u8>>(),
    ] {
        let files = [("outer", &saved[..]), ("inner", b"# caf\xe9\n--alg=linear 2")];
        let ran = with_files(&files, "--eltwise --alpha=2 --batch=lists/outer");
        let want = [
            "0:PASSED --dt=f16 --alg=linear --alpha=2 2",
            "1:PASSED --dt=s8 --alg=linear --alpha=2 2",
            "2:PASSED --dt=f16 --alg=linear --alpha=2 3",
            "3:PASSED --dt=s8 --alg=linear --alpha=2 3",
            "4:PASSED --alg=relu --mb=4 5x6",
        ];
        assert_eq!(statuses(&ran), want, "{}", ran.errors);
    }
}

#[test]
fn a_mistake_in_a_file_names_its_line_and_nothing_runs() {
    let many = format!("--alpha={0} --beta={0}\n1", ["1"; 1001].join(","));
    for (inner, message) in [
        ("2x3\r\n\r\n--colour=red", "inner:3: `--colour=red`: unknown option"),
        (
            "\n--batch=outer",
            "inner:2: `--batch=outer`: the includes form a cycle: outer includes inner includes outer",
        ),
        ("--batch=nowhere", "inner:1: `--batch=nowhere`: there is no such file"),
        ("--dt=f32,f33", "inner:1: `--dt=f32,f33`: \"f33\" is not one of"),
        ("--tag=ab\n2x3x4", "inner:2: `2x3x4`: the tag ab does not have 3 dimensions"),
        ("2x99999999999999999999", "inner:1: `2x99999999999999999999`: it is not like"),
        (&many, "inner:2: `1`: a run may have at most 1000000 problems"),
        (&"#".repeat(5 << 20), "outer:1: `--batch=inner`: a run may read at most 4.00 MiB"),
        (&"--match=a ".repeat(1001), "a run may have at most 1000 patterns"),
        ("--match=(a{999}){999}", "is too complex"),
        ("--dt=f32, f16", "inner:1: `--dt=f32,`: an item is missing. A list has no spaces"),
        ("2\0x\u{0}3\0", "UTF-16 with a byte-order mark"),
        ("2_n\u{1b}[2J", "inner:1: `2_n\u{fffd}[2J`: it has a control character"),
        (&"--batch=empty ".repeat(10_000), "a run may include at most 10000 files"),
    ] {
        let files =
            [("outer", &b"4 --batch=inner"[..]), ("inner", inner.as_bytes()), ("empty", b"")];
        let ran = with_files(&files, "--eltwise --batch=lists/outer");
        assert!(ran.errors.contains(message), "{message}: {}", ran.errors);
        assert_eq!((ran.code, &*ran.out), (Some(1), ""));
    }
}

#[test]
fn includes_nest_32_deep_and_no_deeper() {
    let texts: Vec<_> = (0..33)
        .map(|n| (n.to_string(), if n == 32 { "7".into() } else { format!("--batch={}", n + 1) }))
        .collect();
    let files: Vec<_> = texts.iter().map(|(name, text)| (&**name, text.as_bytes())).collect();
    assert_eq!(with_files(&files, "--eltwise --batch=lists/1").code, Some(0));
    assert!(with_files(&files, "--eltwise --batch=lists/0").errors.contains("at most 32 deep"));
}

#[test]
fn a_pattern_picks_problems_before_they_are_numbered_and_outlasts_a_reset() {
    let ran = dnn("--eltwise --mode=L --match=f16 --dt=f32,f16 2 --reset 3 --match= 4");
    assert_eq!(statuses(&ran), ["0:LISTED --dt=f16 --alg=relu 2", "1:LISTED --alg=relu 4"]);
}

#[test]
fn a_mistake_on_the_command_line_exits_2_and_a_missing_gpu_1() {
    for (words, code, message) in [
        ("--bnorm --alg=relu ic2", 2, "unknown option of --bnorm"),
        ("--conv ic2", 2, "The drivers are --eltwise and --bnorm"),
        ("2x3", 2, "no driver"),
        ("--bnorm --shard=3/2 ic2", 2, "counting from 1"),
        ("--bnorm --engine=gpu ic2", 1, "needs a GPU"),
        ("--bnorm --provider cudnn ic2", 1, "needs a CUDA device"),
    ] {
        let ran = dnn(words);
        assert!(ran.code == Some(code) && ran.errors.contains(message), "{words}: {}", ran.errors);
    }
}

#[test]
fn each_skip_is_counted_under_its_reason() {
    let report = report(
        "--eltwise --alg=clip --alpha=0,1 2x0 --reset --attr-dropout=0.5 2 --reset \
         --attr-post-ops=sum 2 --bnorm mb1ic512ih65536 mb99999999999ic99999999999 --dt=s8 ic2 \
         --reset --tag=AB2b2a ic2 --skip-impl=enq ic2",
    );
    let reasons = json!({
        "Invalid case": 1, "Dropout not supported": 1, "Case not supported": 1, "Not enough RAM": 2,
        "Data type not supported": 1, "Not supported by the provider": 1, "Skip-impl option hit": 1,
    });
    assert_eq!(report["skip_reasons"], reasons);
    assert_eq!(["tests", "passed", "skipped", "failed"].map(|key| &report[key]), [9, 1, 8, 0]);
}

#[test]
fn shards_share_out_a_sample_that_its_seed_decides() {
    let list = |options: &str| {
        statuses(&dnn(&format!(
            "--eltwise --mode=L --alpha=0,1,2,3,4 --beta=0,1,2,3 2 3 --sample=9 {options}"
        )))
    };
    let (mut whole, mut parts) =
        (list("--seed=1"), [list("--seed=1 --shard=1/2"), list("--seed=1 --shard=2/2")].concat());
    assert!(whole.len() == 9 && whole != list("--seed=2"));
    whole.sort();
    parts.sort();
    assert_eq!(whole, parts);
}

#[test]
fn total_perf_is_the_sum_of_the_problems_times() {
    let ran = dnn("--mode=P --max-ms-per-prb=5 --eltwise --dir=FWD_D,BWD_D 64 --bnorm ic4");
    let times = |line: &str, split| -> Vec<f64> {
        line.rsplit(split).flat_map(str::parse).take(2).collect()
    };
    let each: Vec<_> = ran
        .out
        .lines()
        .filter(|line| line.starts_with("perf,"))
        .map(|line| times(line, [',', ',']))
        .collect();
    let last = ran.out.lines().last().unwrap();
    assert!(each.len() == 3 && last.starts_with("total perf: min(ms):"), "{}", ran.out);
    assert!(each.iter().all(|times| 0.0 < times[1] && times[1] <= times[0]), "{each:?}");
    for (column, total) in times(last, [':', ' ']).into_iter().enumerate() {
        assert!(
            (total - each.iter().map(|times| times[column]).sum::<f64>()).abs() < 1e-5,
            "{}",
            ran.out
        );
    }
}

#[test]
fn chains_of_post_ops_and_second_runs_pass() {
    let chain =
        "--attr-post-ops=linear:2:1+max:f16:per_dim_0+div:s8:6:axb+ge:u8+sub:f64:per_tensor";
    for mode in ["C", "B"] {
        assert_eq!(
            report(&format!("--mode={mode} --eltwise --tag=abx,aBx8b {chain} 3x5x4"))["passed"],
            2
        );
    }
}
