use crate::project::Span;
use crate::simulate::machine::Machine;
impl Machine<'_> {
    pub fn at(&self, s: Span) -> String {
        if crate::frontend::Program::is_model(s.file) {
            return "model".into();
        }
        format!(
            "{}:{}",
            self.program
                .project
                .file(s.file)
                .path
                .file_name()
                .unwrap()
                .to_string_lossy(),
            self.program.project.position(s.file, s.start).line
        )
    }
    pub fn dump(&self, steps: u32, t0: std::time::Instant) {
        let want = std::env::var("RL").unwrap();
        let name = self.function_name(self.watch.subject);
        let head = format!("{} {}", self.at(self.watch.subject), name);
        if want != "*" && !head.contains(&want) {
            return;
        }
        let run = &self.watch.run;
        if *ON {
            for d in &self.read {
                eprintln!(
                    "READ {} {} {} {}",
                    self.at(self.program.span(*d)),
                    self.program.def(*d).name,
                    self.program.source(self.program.span(*d)).len(),
                    name
                );
            }
        }
        let mut out = format!(
            "RUN {head} from={} steps={} us={} fuel={} groups={} obs={} opaque={:?}\n",
            self.watch.route.last().map_or("self".into(), |d| self
                .program
                .def(*d)
                .name
                .to_string()),
            self.steps - steps,
            t0.elapsed().as_micros(),
            self.fuel,
            run.groups.len(),
            run.observations.len(),
            self.watch
                .pass
                .opaque
                .as_ref()
                .map(|c| (self.at(c.site), &c.talks_to))
        );
        out.pop();
        out += &format!(" {}\n", hot());
        if want != "*" {
            out += &format!(
                "  verdicts {:?} entered {:?}\n",
                self.watch
                    .verdicts
                    .iter()
                    .map(|(s, v)| (self.at(*s), v))
                    .collect::<Vec<_>>(),
                run.entered
                    .iter()
                    .map(|(s, v)| (self.at(*s), v))
                    .collect::<Vec<_>>()
            );
            if run.groups.is_empty() {
                out += &format!(
                    "  calls {:?}\n",
                    run.opaque_calls
                        .iter()
                        .take(25)
                        .map(|c| format!(
                            "{}/{}{}",
                            self.at(c.site),
                            c.score,
                            if c.is_guarded { "g" } else { "" }
                        ))
                        .collect::<Vec<_>>()
                );
            }
            for (i, g) in run.groups.iter().enumerate() {
                out += &format!(
                    "  request {} {} {:?} hidden={} client={:?}:",
                    self.at(g.site.whole),
                    g.request.provider,
                    g.request.timeout,
                    g.has_hidden_inner,
                    g.request.client.map(|s| self.at(s))
                );
                let mut last = None;
                for o in run
                    .observations
                    .iter()
                    .filter(|o| run.scenarios[o.scenario as usize].group == i)
                {
                    let b = &o.behaviour;
                    if last != Some(o.origin.site) {
                        out += &format!(
                            "\n    [{} {:?} at={:?}]",
                            self.at(o.origin.site),
                            o.role,
                            o.applied_at.map(|s| self.at(s))
                        );
                        last = Some(o.origin.site);
                    }
                    out += &format!(
                        " {}{}={}/{}{}{}",
                        b.failure.label(),
                        if b.server_wait == crate::layer::ServerWait::Absent {
                            String::new()
                        } else {
                            format!("{:?}", b.server_wait)
                        },
                        format!("{:?}", b.attempts).replace("Exactly", ""),
                        format!("{:?}", b.requests).replace("Exactly", ""),
                        if b.is_doubtful { "?" } else { "" },
                        if o.progress.is_fallback { "F" } else { "" }
                    );
                    if b.is_retried()
                        && (b.failure.label() == "429"
                            || b.failure.label() == "connection"
                            || b.failure.label() == "503")
                    {
                        out += &format!(
                            "{:?}",
                            b.pauses
                                .iter()
                                .take(2)
                                .map(|p| format!(
                                    "{:?}{}{}",
                                    p.seconds.map(|s| s.1),
                                    if p.is_random { "r" } else { "" },
                                    if p.is_from_server { "s" } else { "" }
                                ))
                                .collect::<Vec<_>>()
                        )
                        .replace('"', "")
                        .replace("Some", "");
                    }
                }
                out += "\n";
            }
        }
        eprint!("{out}");
    }
}

thread_local! { static STEPS: std::cell::RefCell<rustc_hash::FxHashMap<(bool, crate::frontend::ir::Name), u32>> = Default::default(); }
static ON: std::sync::LazyLock<bool> =
    std::sync::LazyLock::new(|| std::env::var_os("RLS").is_some());
pub fn count(frame: &crate::simulate::machine::Frame) {
    if *ON {
        STEPS.with_borrow_mut(|s| {
            *s.entry((frame.library.is_some(), frame.function.name.clone()))
                .or_default() += 1
        });
    }
}
pub fn hot() -> String {
    STEPS.with_borrow_mut(|s| {
        let mut v: Vec<_> = s.drain().collect();
        v.sort_by_key(|x| std::cmp::Reverse(x.1));
        format!(
            "{} fns {}",
            v.len(),
            v.iter()
                .take(6)
                .map(|((m, n), c)| format!("{}{n}={c} ", if *m { "@" } else { "" }))
                .collect::<String>()
        )
    })
}
