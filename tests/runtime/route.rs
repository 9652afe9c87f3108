//! The route, on a clock that the test moves.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use proptest::prelude::*;
use retrylint::classify::{Class, Decision, GiveUp, Policy};
use retrylint::runtime::{Admission, Call, Event, Retry, Route, RouteLimits};

use super::verdict;

struct Bench {
    route: Route,
    now: Instant,
    events: Arc<Mutex<Vec<Event>>>,
}

impl Bench {
    fn new(limits: RouteLimits) -> Self {
        let events = Arc::new(Mutex::new(Vec::new()));
        let log = Arc::clone(&events);
        Self {
            route: Route::new(limits).on_event(move |event| log.lock().unwrap().push(*event)),
            now: Instant::now(),
            events,
        }
    }

    fn call(&self) -> (Call, Admission) {
        let mut call = Call::new(Policy::default(), Some(self.route.clone()), self.now);
        let admission = self.admit(&mut call);
        (call, admission)
    }

    fn admit(&self, call: &mut Call) -> Admission {
        call.admit(Waker::noop(), self.now)
    }

    /// As many calls as may send now.
    fn fill(&self) -> Vec<Call> {
        let calls = std::iter::repeat_with(|| self.call());
        calls
            .take_while(|(_, it)| *it == Admission::Send)
            .map(|(call, _)| call)
            .collect()
    }

    fn fail(&self, status: u16, retry_after: Option<u32>) -> Decision {
        let (mut call, admission) = self.call();
        assert_eq!(admission, Admission::Send);
        call.fail(&verdict(status, retry_after), self.now)
    }

    fn pass(&mut self, seconds: u64) {
        self.now += Duration::from_secs(seconds);
    }

    fn actions(&self) -> String {
        let mut events = self.events.lock().unwrap();
        events
            .drain(..)
            .map(|it| it.action.to_string())
            .collect::<Vec<_>>()
            .join(" ")
    }
}

fn at_most(max_concurrency: u32) -> RouteLimits {
    RouteLimits {
        max_concurrency,
        ..RouteLimits::default()
    }
}

#[test]
fn the_limit_falls_to_what_the_server_accepts_and_climbs_back() {
    let mut bench = Bench::new(at_most(40));
    let mut calls = bench.fill();
    for mut refused in calls.split_off(16) {
        let _ = refused.fail(&verdict(429, None), bench.now);
    }
    calls.drain(..).for_each(|mut call| call.succeed(bench.now));
    assert_eq!(bench.fill().len(), 18);
    bench.pass(10);
    assert_eq!(bench.fill().len(), 28);
    bench.pass(60);
    assert_eq!(bench.fill().len(), 40);
}

#[test]
fn one_callers_wait_holds_back_the_others() {
    let mut bench = Bench::new(RouteLimits::default());
    let _ = bench.fail(429, Some(20));
    let (mut other, admission) = bench.call();
    assert_eq!(admission, Admission::Wait(Duration::from_secs(20)));
    bench.pass(20);
    assert_eq!(bench.admit(&mut other), Admission::Send);

    let _ = other.fail(&verdict(429, Some(86_400)), bench.now);
    let (class, wait) = (Class::RateLimit, Duration::from_secs(300));
    assert_eq!(
        bench.call().1,
        Admission::GiveUp(GiveUp::Held { class, wait })
    );
    assert_eq!(
        bench.actions(),
        "send hold retry queue send hold give-up give-up"
    );
}

#[test]
fn an_open_breaker_lets_one_probe_through() {
    let mut bench = Bench::new(RouteLimits::default());
    for _ in 0..5 {
        let _ = bench.fail(500, None);
    }
    assert!(bench.actions().ends_with("send retry send open retry"));
    assert!(bench.fill().is_empty());
    bench.pass(1);
    // The first probe is cancelled, so another may go at once.
    assert_eq!(bench.fill().len(), 1);
    let _ = bench.fail(500, None);
    bench.pass(1);
    assert!(bench.fill().is_empty());
    bench.pass(1);
    let _hanging = bench.fill();
    bench.pass(30);
    bench.fill().remove(0).succeed(bench.now);
    assert_eq!(bench.fill().len(), 999);
}

#[test]
fn a_spend_cap_refuses_every_caller_until_a_probe_succeeds() {
    let mut bench = Bench::new(at_most(2));
    let mut calls = bench.fill();
    let (mut waiting, _) = bench.call();
    let _ = calls[0].fail(&verdict(402, None), bench.now);
    calls.remove(1).succeed(bench.now);
    let (class, wait) = (Class::SpendCap, Duration::from_secs(30));
    assert_eq!(
        bench.admit(&mut waiting),
        Admission::GiveUp(GiveUp::Held { class, wait })
    );
    bench.pass(30);
    bench.actions();
    bench.fill().remove(0).succeed(bench.now);
    assert_eq!(bench.actions(), "probe queue close");
}

#[test]
fn the_budget_stops_retries_and_is_earned_back() {
    let mut bench = Bench::new(RouteLimits {
        retry_budget: 1,
        ..RouteLimits::default()
    });
    let is_retried = |bench: &Bench| bench.fail(500, None) != Decision::GiveUp(GiveUp::Budget);
    assert!(is_retried(&bench) && !is_retried(&bench));
    (0..5).for_each(|_| bench.call().0.succeed(bench.now));
    assert!(is_retried(&bench) && !is_retried(&bench));
    bench.pass(1);
    assert!(is_retried(&bench));
}

#[test]
fn the_queue_is_in_order_and_bounded_in_length_and_time() {
    let mut bench = Bench::new(RouteLimits {
        max_waiting: 2,
        ..at_most(1)
    });
    let [sending, (mut first, _), (mut second, _), third] = [(); 4].map(|()| bench.call());
    assert_eq!(third.1, Admission::GiveUp(GiveUp::QueueFull));
    drop(sending);
    assert!(matches!(bench.admit(&mut second), Admission::Wait(_)));
    assert_eq!(bench.admit(&mut first), Admission::Send);
    let _never_polled = bench.call();
    bench.pass(121);
    assert_eq!(
        bench.admit(&mut second),
        Admission::GiveUp(GiveUp::QueueTimeout)
    );
    drop(first);
    assert_eq!(bench.call().1, Admission::Send);
}

#[test]
fn a_waiting_call_is_woken_by_a_free_slot_and_not_by_asking_again() {
    struct Counter(Arc<AtomicU32>);

    impl Wake for Counter {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, SeqCst);
        }
    }

    let (bench, wakes) = (Bench::new(at_most(1)), Arc::new(AtomicU32::new(0)));
    let [sending, (mut waiting, _)] = [(); 2].map(|()| bench.call());
    for _ in 0..3 {
        let _ = waiting.admit(&Arc::new(Counter(Arc::clone(&wakes))).into(), bench.now);
    }
    assert_eq!(wakes.load(SeqCst), 0);
    drop(sending);
    assert_eq!(wakes.load(SeqCst), 1);
}

#[test]
fn threads_share_the_limit_and_wake_each_other() {
    let retry = Retry::default().with_route(Route::new(at_most(3)));
    let (running, done) = (AtomicU32::new(0), AtomicU32::new(0));
    let attempt = || async {
        assert!(running.fetch_add(1, SeqCst) < 3);
        tokio::task::yield_now().await;
        running.fetch_sub(1, SeqCst);
        done.fetch_add(1, SeqCst);
        Ok::<_, ()>(())
    };
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                let runtime = tokio::runtime::Builder::new_current_thread()
                    .enable_time()
                    .build()
                    .unwrap();
                (0..500).for_each(|_| runtime.block_on(retry.run(attempt, |()| None)).unwrap());
            });
        }
    });
    assert_eq!(done.into_inner(), 4000);
}

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn no_order_of_events_loses_a_slot(steps in prop::collection::vec((0..9usize, 0..8usize), 0..80)) {
        let mut bench = Bench::new(at_most(4));
        let mut calls: Vec<_> = (0..8).map(|_| bench.call().0).collect();
        for (step, index) in steps {
            let call = &mut calls[index];
            match step {
                0 => *call = bench.call().0,
                1 => bench.pass(index as u64 * 5),
                _ if bench.admit(call) != Admission::Send => {}
                2 | 3 => call.succeed(bench.now),
                _ => {
                    let (status, wait) = [(429, None), (429, Some(3)), (402, None), (500, None), (400, None)][step - 4];
                    let _ = call.fail(&verdict(status, wait), bench.now);
                }
            }
        }
        prop_assert!(bench.events.lock().unwrap().iter().all(|it| it.in_flight <= 4 && it.limit >= 1));
        drop(calls);
        bench.pass(60);
        bench.call().0.succeed(bench.now);
        prop_assert_eq!(bench.fill().len(), 4);
    }
}
