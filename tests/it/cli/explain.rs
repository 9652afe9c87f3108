//! Asking how a line was judged.

use super::{LOOP, project};

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "expected `{part}` in\n{text}");
    }
}

#[test]
fn a_layer_is_explained_from_its_loop_its_request_or_its_client() {
    let project = project();
    for place in ["app.py:7", "app.py:7:5", "app.py:9", "clients.py:3"] {
        let run = project.run(&format!("explain {place}"));
        assert_eq!(run.status, 0, "{run}");
        let parts = [
            "the loop at app.py:7, over the request at app.py:9 (the OpenAI SDK)",
            "5 tries, pausing 1, 2, 4, 8 s, 15 sent",
            "app.py:7: error[nested-retry]",
        ];
        assert_says(&run.stdout, &parts);
    }
}

#[test]
fn silence_is_explained() {
    let project = project();
    project.write("plain.py", "def add(a, b):\n    return a + b\n");
    let plain = project.run("explain plain.py:2").stdout;
    assert_says(&plain, &["`add` was not run", "no retry layer"]);

    let opaque = LOOP
        .replace("from clients import", "from gateway import")
        .replace("openai.APIConnectionError", "Exception")
        .replace("chat.completions.create", "call");
    project.write("rpc.py", opaque);
    let opaque = project.run("explain rpc.py:7").stdout;
    assert_says(&opaque, &["(no known client)", "rpc.py:7: not followed"]);
}

#[test]
fn a_place_that_does_not_exist_is_refused() {
    let project = project();
    for (place, message) in [
        ("app.py", "expected a file and a line"),
        ("app.py:0", "expected a file and a line"),
        ("app.py:500", "app.py has no line 500"),
        ("nope.py:1", "no such file"),
    ] {
        project
            .run(&format!("explain {place}"))
            .assert_refused(message);
    }
}
