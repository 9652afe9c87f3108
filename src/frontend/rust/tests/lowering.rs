//! Lowering one definition.

use super::lower_all;
use super::printer::show;
use crate::frontend::ir::{Function, StmtKind};
use crate::frontend::outline::Lowered;

fn last_function(text: &str) -> Function {
    match lower_all(text).pop() {
        Some((_, Lowered::Function(function) | Lowered::Initializer(function))) => function,
        other => panic!("{text} gave {other:?}"),
    }
}

/// Checks the bodies of functions that take `a`.
#[track_caller]
fn check(cases: &[(&str, &str)]) {
    let shown = |body| show(&last_function(&format!("fn f(a: A) {{ {body} }}")));
    let wrong: Vec<_> = cases
        .iter()
        .map(|(body, expected)| (shown(body), expected))
        .filter(|(shown, expected)| shown != *expected)
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn variables_and_places() {
    check(&[
        ("let a = a + 1; a", "{a1 = (a0 Add 1); return a1}"),
        (
            "*a += 1; a.s.push_str(\"x\");",
            "{*a0 = (a0 Add 1); a0.s = (a0.s Add 'x'); return Unit}",
        ),
        (
            "g(&mut a.n, &a, u8::MAX);",
            "{g(&mut a0.n, a0, 255); return Unit}",
        ),
        (
            "let n: u32 = a.parse()?; n",
            "{t3 = a0.parse<u32>(); t2 = t3?; n1 = t2 as Int(32); return n1}",
        ),
        (
            "S { ..Default::default() }",
            "{t1 = S::default(); return S(..t1)}",
        ),
        (
            "use x::{y as z}; z::g(<T as U>::h);",
            "{x::y::g(T::h); return Unit}",
        ),
    ]);
}

#[test]
fn control_flow() {
    check(&[
        (
            "if a { 1 } else { 2 }",
            "{if a0 {return 1} else {return 2}}",
        ),
        (
            "let b = loop { break 1 }; b",
            "{0: loop {b1 = 1; Break(0)}; return b1}",
        ),
        (
            "'x: for i in 0..=a { loop { continue 'x } }",
            "{0: for i1 in 0..=a0 {1: loop {Continue(0)}}; return Unit}",
        ),
        (
            "while let Some(b) = a {}",
            "{0: loop {match a0 [Some(b1) {}, _ {Break(0)}]}; return Unit}",
        ),
        (
            "let Ok(a) = a else { return a }; a",
            "{match a0 [Ok(a1) {}, _ {return a0}]; return a1}",
        ),
        (
            "match a { A(x) | B { x } if x => 1, MAX | None => 2 }",
            "{match a0 [A(0: x1)|B(x: x1) if x1 {return 1}, =MAX|=None {return 2}]}",
        ),
        (
            "if let Err(e) = a && e.g() { e } else { e }",
            "{match a0 [Err(e2) {t1 = true}, _ {t1 = false}]; t4 = t1 And {t3 = e2.g()}t3; if t4 {return e2} else {return e}}",
        ),
        ("#[cfg(not(test))] { 1 } #[cfg(test)] { 2 }", "{return 1}"),
    ]);
}

#[test]
fn closures_and_nested_items() {
    check(&[
        (
            "|(x, _)| a + x",
            "{return fn{match t0 [(x1, _) {}]; return (^0 Add x1)}}",
        ),
        (
            "async { a }.await;",
            "{t1 = fn{return ^0}(); t2 = await t1; return Unit}",
        ),
        (
            "g(); fn g() { g(N); } const N: u8 = 1;",
            "{g1 = fn{^1(^2); return Unit}; N2 = 1 as Int(8); g1(); return Unit}",
        ),
        ("Some", "{return fn{return Some(value0)}}"),
    ]);
}

#[test]
fn macros() {
    check(&[
        (
            r#"format!("{{{a}}} {:?} {n:#}", 1, n = 2)"#,
            "{return f('{' a0 '} ' verbose 1 ' ' verbose 2)}",
        ),
        (
            "matches!(a, 1 | 2)",
            "{match a0 [=1|=2 {return true}, _ {return false}]}",
        ),
        (
            r#"ensure!(a, "no");"#,
            "{if a0 {} else {t1 = anyhow::Error::msg(f('no')); return Err(t1)}; return Unit}",
        ),
        (
            r#"json!({"k": [null, x::Y], a: 1})"#,
            "{return map('k': [None, x::Y], a0: 1)}",
        ),
        (
            r#"warn!(%a, "x"); assert!(a); println!("x"); todo!()"#,
            "{Log; if a0 {} else {Panic}; std::print(f('x')); Panic}",
        ),
        (
            "select! { biased; b = a, if c => { b } else => 0 }",
            "{choose {t1 = await a0; match t1 [b2 {return b2}]} {return 0}}",
        ),
        (
            "try_stream! { for await b in a { yield b } };",
            "{fn{0: for b0 in ^0 {yield Ok(b0)}; return Unit}(); return Unit}",
        ),
        ("other!(a => b)", "{return ?(a0)}"),
    ]);
}

#[test]
fn the_edition_of_2015() {
    check(&[(
        "let async = try!(a); async",
        "{async1 = a0?; return async1}",
    )]);
    assert_eq!(
        last_function("trait T { fn f(&self, u8, Map<u8, a::B>); }")
            .params
            .len(),
        3
    );
}

#[test]
fn error_messages() {
    let text = r#"enum E { #[error("{0} {}", .0.code)] A(X), #[error(transparent)] B { e: Y }, #[error("c")] C }"#;
    assert_eq!(
        show(&last_function(text)),
        "{match self0 [Self::A(0: 02) {t3 = f1.write_str(f(02 ' ' 02.code)); return t3}, \
         Self::B(e: e4) {t5 = f1.write_str(f(e4)); return t5}, \
         =Self::C {t6 = f1.write_str(f('c')); return t6}]; t7 = f1.write_str(?()); return t7}"
    );
}

#[test]
fn declared_types_and_defaults() {
    let function =
        last_function("impl<C> S<C> where C: Send + Model { fn f(a: &Arc<Mutex<C>>) {} }");
    assert_eq!(
        function.params[0].ty.as_ref().unwrap().path.segments,
        ["Model"]
    );
    let text = r#"#[derive(Default)] struct S { #[serde(default = "x::y")] a: u8, #[arg(long, default_value = "3")] b: u8 }"#;
    let Some((_, Lowered::Type(ty))) = lower_all(text).pop() else {
        panic!("not a type")
    };
    let defaults: Vec<_> = ty
        .fields
        .iter()
        .flat_map(|field| &field.default)
        .map(show)
        .collect();
    assert_eq!(
        defaults,
        ["{t0 = x::y(); return t0}", "{return 3 as Int(8)}"]
    );
    assert!(ty.derives_default);
}

#[test]
fn spans_count_bytes_from_the_start_of_the_file() {
    let text = "// é\r\nconst É: u8 = 1;\r\n/// é\r\nfn f() { while \"é\" < n { a.b(\"é\"); } }";
    let function = last_function(text);
    let StmtKind::Loop(it) = &function.body[0].kind else {
        panic!("not a loop")
    };
    let spans = [function.header, it.header, it.body[0].span];
    assert_eq!(
        spans.map(|span| &text[span.start as usize..span.end as usize]),
        ["fn f()", "while \"é\" < n", "a.b(\"é\")"]
    );
}

#[test]
fn deep_nesting_is_lowered_or_refused_but_never_overflows() {
    let shapes = [
        ("", "(", "1", ")"),
        ("", "!", "a", ""),
        ("", "if a {", "", "}"),
        ("", "|a, b| ", "1", ""),
        ("", "return ", "1", ""),
        ("", "a = ", "1", ""),
        ("", "vec![", "1", "]"),
        ("", "", "a", ".b()"),
        ("", "", "a", " + 1"),
        ("", "if a {} else ", "{}", ""),
        ("a as ", "A<B, ", "C", ">"),
    ];
    for (start, open, middle, close) in shapes {
        for levels in [10, 25, 55, 110, 240, 50_000] {
            let text = format!(
                "fn f() {{ {start}{}{middle}{} }}",
                open.repeat(levels),
                close.repeat(levels)
            );
            let is_broken = matches!(lower_all(&text)[0].1, Lowered::Broken(_));
            assert_eq!(is_broken, levels == 50_000, "{levels} of {open}{close}");
        }
    }
}

#[test]
fn running_out_of_slots_is_an_error() {
    let text = format!("fn f() {{ {} }}", "let a;".repeat(66_000));
    assert!(
        matches!(&lower_all(&text)[0].1, Lowered::Broken(error) if error.message.contains("too large"))
    );
}
