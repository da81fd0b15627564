//! Damaged batch files: each is refused with its line, or gives problems whose `__REPRO` repeats them.

use super::script::Script;
use super::tag::Storage;

#[rustfmt::skip]
const WORDS: &[&str] = &[
    "#", "\\", "=", ":", "x", "_", "n", "--reset", "--eltwise", "--bnorm", "mb", "ic", "ih", "eps", "abx",
    "nChw16c", "ABx32a16b", "any", "f16", "s8", "relu", "clip", "add:f32", "sum", "--match=(a|.)*",
    "--mode=P", "--start=1", "--mb=3,0", "--strides=4x1", "--skip-impl=a,b",
];

/// Mutates `samples`, which may include a file `shapes` that holds these `shapes`.
fn fuzz(driver: &str, samples: &[Vec<u8>], shapes: &str, mutants: u64) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("shapes"), shapes).unwrap();
    let list = folder.path().join("list");
    let include = format!("--batch={}", list.display());
    enq_fuzz::run(samples, WORDS, mutants, |bytes| {
        std::fs::write(&list, bytes).unwrap();
        let problems = match Script::parse([driver, &include]) {
            Ok(script) => script.problems,
            Err(error) => {
                let message = format!("{error:#}");
                let place = message.split(": ").next().and_then(|place| place.rsplit_once(':'));
                assert!(place.is_some_and(|(_, line)| line.parse::<u32>().is_ok()), "{message}");
                assert!(!message.contains(char::is_control), "{message:?}");
                return false;
            }
        };
        for (problem, _) in problems.iter().step_by(problems.len() / 8 + 1) {
            let repro = format!("--{} {problem}", problem.driver().name());
            let again = Script::parse(repro.split(' ')).unwrap().problems;
            assert!(again.len() == 1 && again[0].0.sizes == problem.sizes, "{repro}");
            assert_eq!(again[0].0.to_string(), problem.to_string());
            if let Some(storage) = Storage::new(&problem.tag, &problem.sizes) {
                let elements: f64 = problem.sizes.iter().map(|&size| size as f64).product();
                assert!(storage.len() as f64 >= elements * (1.0 - 1e-9), "{repro}");
            }
        }
        true
    });
}

#[test]
fn mutants_of_every_option_are_read_or_refused() {
    let eltwise = "--engine=cpu --dir=FWD_D,BWD_D --dt=f32,s8 --tag=axb,aBx16b # note\n\
        --alg=tanh, \\\n eltwise_relu_use_dst_for_bwd --alpha=0.5 --beta=-1 --mb=2\n\
        --attr-post-ops=,linear:2:1+max:f16:per_oc:abx --attr-dropout=0.5:1 --inplace=true\n\
        --batch=shapes --reset --max-ms-per-prb=5 7x0x3_n\"name\"\n";
    fuzz("--eltwise", &[eltwise.into()], "2x3\n4x5x6", 1500);
    let bnorm = "--flags=,GCH,RA --tag=nhwc --strides=,8x1 --match=ic\n\
        mb2ic32ih7iw7eps1e-5_n\"name\" ic3_iw4\n--reset --batch=shapes";
    fuzz("--bnorm", &[bnorm.into()], "ic2id3", 1500);
}

#[test]
fn mutants_of_benchdnns_lists_are_read_or_refused() {
    for driver in ["eltwise", "bnorm"] {
        let samples = enq_fuzz::samples(&format!("benchdnn/{driver}"), 720);
        fuzz(&format!("--{driver}"), &samples, "", 200);
    }
}
