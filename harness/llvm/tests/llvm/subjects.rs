//! Each way in which an outside subject can fail is traced to its request.

use std::time::Duration;

use wavediff_llvm::{Answer, Death, Reply, Subject};

const ECHO: &str = r#"while read -r number verb rest; do
    case $rest in
    hang) exec sleep 60 ;;
    signal) kill -SEGV $$ ;;
    exit) echo planted >&2; exit 3 ;;
    garbage) echo stray ;;
    esac
    echo "$number ok encode $rest"
done"#;

/// It loses all its replies when it dies.
const BUFFERING: &str = r#"all=$(cat); case $all in *signal*) kill -SEGV $$ ;; esac
    echo "$all" | sed "s/ [a-z]* / ok encode /""#;

#[track_caller]
fn death_among_others(script: &str, fault: &str) -> Death {
    let mut subject = Subject::new(&format!("sh -c '{script}'"), "gfx1030", "").unwrap();
    subject.patience = Duration::from_secs(if fault == "hang" { 2 } else { 60 });
    let mut requests: Vec<String> = (0..9).map(|number| format!("encode {number}")).collect();
    requests[6] = format!("encode {fault}");
    let mut replies = subject.ask(&requests, usize::MAX).unwrap();
    let Reply::Died(death) = replies.remove(6) else { panic!("{replies:?}") };
    requests.remove(6);
    assert_eq!(replies, Vec::from_iter(requests.into_iter().map(|r| Reply::Answer(Answer::Ok(r)))));
    death
}

#[test]
fn each_kind_of_failure_costs_only_its_own_request() {
    for (script, fault, expected) in [
        (ECHO, "hang", "hangs"),
        (ECHO, "signal", "crashes with signal 11"),
        (ECHO, "exit", "crashes: planted"),
        (ECHO, "garbage", "crashes: it wrote `stray` for a reply"),
        (BUFFERING, "signal", "crashes with signal 11"),
    ] {
        let death = death_among_others(script, fault).to_string();
        assert!(death.starts_with(expected), "{death}");
    }
}
