//! The helper, the middleware and the layer, over reqwest and a loopback server.

use std::error::Error;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use reqwest::{Body, Client};
use retrylint::classify::{Class, Fault, GiveUp, Policy, Response, Verdict};
use retrylint::runtime::{Retry, Route, RouteLimits};
use tower::{Layer, ServiceExt, service_fn};

const JSON: &str = "200 OK\ncontent-type: application/json\n\n";
const EVENTS: &str = "200 OK\ncontent-type: text/event-stream\n\n";
const OK: &str = "200 OK\ncontent-type: application/json\n\n{}";
const SPEND_CAP: &str = "429 No\n\n{\"error\":{\"code\":\"insufficient_quota\"}}";
const DROP: &str = "";
/// A reply that ends in this leaves its connection open.
const STALL: &str = "…";

type Failure = Box<dyn Error + Send + Sync>;

struct Server {
    url: String,
    requests: Arc<AtomicUsize>,
}

/// Gives these replies in turn, and then the last one for ever.
fn serve(replies: &[&str]) -> Server {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let requests = Arc::new(AtomicUsize::new(0));
    let (count, replies) = (
        Arc::clone(&requests),
        replies.iter().map(ToString::to_string).collect::<Vec<_>>(),
    );
    std::thread::spawn(move || {
        let mut stalled = Vec::new();
        for mut connection in listener.incoming().flatten() {
            BufReader::new(&connection)
                .lines()
                .map_while(Result::ok)
                .find(String::is_empty);
            let reply = &replies[count.fetch_add(1, SeqCst).min(replies.len() - 1)];
            if let Some((head, body)) = reply.trim_end_matches(STALL).split_once("\n\n") {
                let _ = write!(connection, "HTTP/1.1 {head}\nconnection: close\n\n{body}");
            }
            stalled.extend(reply.ends_with(STALL).then_some(connection));
        }
    });
    Server { url, requests }
}

#[derive(Clone, Copy, Debug)]
enum Adapter {
    Helper,
    Middleware,
    Layer,
}

const ADAPTERS: [Adapter; 3] = [Adapter::Helper, Adapter::Middleware, Adapter::Layer];

fn retry() -> Retry {
    let policy = Policy {
        first_pause: Duration::from_millis(1),
        ..Policy::default()
    };
    let limits = RouteLimits {
        max_concurrency: 1,
        ..RouteLimits::default()
    };
    Retry::new(policy).with_route(Route::new(limits))
}

impl Adapter {
    /// Gives the body of a success, and else the last verdict or the reason for sending nothing.
    async fn get(self, retry: &Retry, url: &str) -> Result<String, Failure> {
        if let Self::Helper = self {
            let attempt = || async {
                let unanswered = |_| Verdict::unanswered(Fault::Connection);
                let response = client().get(url).send().await.map_err(unanswered)?;
                let (status, headers) = (response.status(), response.headers().clone());
                let body = response.text().await.map_err(unanswered)?;
                let verdict = retry
                    .tables()
                    .classify(url, &Response::new(status, &headers, body.as_bytes()));
                if verdict.is_success() {
                    Ok(body)
                } else {
                    Err(verdict)
                }
            };
            let result = retry.run(attempt, |verdict| Some(verdict.clone())).await;
            return result.map_err(|error| error.last.map_or(error.why.into(), Failure::from));
        }
        let response = self.open(retry, url).await?;
        match response.extensions().get::<Verdict>() {
            Some(verdict) => Err(verdict.clone().into()),
            None => Ok(response.text().await?),
        }
    }

    async fn open(self, retry: &Retry, url: &str) -> Result<reqwest::Response, Failure> {
        if let Self::Middleware = self {
            let client = reqwest_middleware::ClientBuilder::new(client())
                .with(retry.clone())
                .build();
            let response = client.get(url).send().await?;
            assert_eq!(response.url().as_str(), url);
            return Ok(response);
        }
        let service = service_fn(|url: String| async {
            client().get(url).send().await.map(http::Response::from)
        });
        let response = retry.layer(service).oneshot(url.to_owned()).await?;
        Ok(response.map(Body::wrap).into())
    }
}

fn client() -> Client {
    Client::builder().no_proxy().build().unwrap()
}

#[tokio::test]
async fn a_spend_cap_is_sent_once_and_holds_back_the_next_call() {
    for adapter in ADAPTERS {
        let (retry, server) = (retry(), serve(&[SPEND_CAP]));
        let first = adapter.get(&retry, &server.url).await.unwrap_err();
        assert_eq!(
            first.downcast_ref::<Verdict>().unwrap().class,
            Class::SpendCap
        );
        let second = adapter
            .get(&retry, &server.url)
            .await
            .unwrap_err()
            .to_string();
        assert!(second.starts_with("spend-cap: the route"), "{second}");
        assert_eq!(server.requests.load(SeqCst), 1);
    }
}

#[tokio::test]
async fn the_servers_wait_is_kept_unless_it_passes_the_deadline() {
    for adapter in ADAPTERS {
        let started = Instant::now();
        let server = serve(&["429 No\nretry-after: 0.2\n\n", OK]);
        assert_eq!(adapter.get(&retry(), &server.url).await.unwrap(), "{}");
        assert!(started.elapsed() >= Duration::from_millis(200));

        let server = serve(&["429 No\nretry-after: 600\n\n", OK]);
        let error = adapter.get(&retry(), &server.url).await.unwrap_err();
        assert_eq!(
            error.downcast_ref::<Verdict>().unwrap().wait,
            Some(Duration::from_secs(600))
        );
    }
}

#[tokio::test]
async fn faults_and_false_successes_are_retried_up_to_the_last_attempt() {
    let (cut, failed) = (
        format!("{JSON}{{\"id\":"),
        format!("{JSON}{{\"error\":{{\"code\":502}}}}"),
    );
    for adapter in ADAPTERS {
        let server = serve(&[DROP, &cut, &failed, OK]);
        assert_eq!(adapter.get(&retry(), &server.url).await.unwrap(), "{}");
        let server = serve(&["500 No\n\n"]);
        adapter.get(&retry(), &server.url).await.unwrap_err();
        assert_eq!(server.requests.load(SeqCst), 4);
    }
}

#[tokio::test]
async fn a_stream_is_retried_before_its_first_event_and_never_after() {
    let failed = format!("{EVENTS}: wait\n\nevent: error\ndata: {{}}\n\n");
    let cut_early = format!("{EVENTS}data: {{\"a");
    let cut_late = "200 OK\ncontent-type: text/event-stream\ncontent-length: 99\n\ndata: 1\n\n";
    for adapter in [Adapter::Middleware, Adapter::Layer] {
        let server = serve(&[&failed, &cut_early, cut_late, OK]);
        let mut response = adapter.open(&retry(), &server.url).await.unwrap();
        assert_eq!(response.content_length(), Some(99));
        assert_eq!(response.chunk().await.unwrap().unwrap(), "data: 1\n\n");
        response.chunk().await.unwrap_err();
        assert_eq!(server.requests.load(SeqCst), 3);
    }
}

#[tokio::test]
async fn an_endless_answer_is_passed_on_and_keeps_its_slot_until_dropped() {
    for start in [
        format!("{EVENTS}data: 1\n\n"),
        format!("{JSON}[{{"),
        format!("{JSON}{{}}\n"),
        "200 OK\n\n".to_owned(),
    ] {
        let (retry, server) = (retry(), serve(&[&(start + STALL), OK]));
        let open = Adapter::Middleware.open(&retry, &server.url).await.unwrap();
        let next = || Adapter::Layer.get(&retry, &server.url);
        tokio::time::timeout(Duration::from_millis(50), next())
            .await
            .unwrap_err();
        drop(open);
        assert_eq!(next().await.unwrap(), "{}");
    }
}

#[tokio::test]
async fn a_cancelled_call_gives_its_slot_back() {
    for adapter in ADAPTERS {
        let (retry, server) = (retry(), serve(&[STALL, OK]));
        let arrived = async {
            while server.requests.load(SeqCst) == 0 {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        };
        tokio::select! {
            _ = adapter.get(&retry, &server.url) => panic!("the server does not answer"),
            () = arrived => {}
        }
        assert_eq!(adapter.get(&retry, &server.url).await.unwrap(), "{}");
    }
}

#[tokio::test]
async fn a_streamed_upload_and_an_unknown_error_are_tried_once() {
    let server = serve(&["503 No\n\n"]);
    let client = reqwest_middleware::ClientBuilder::new(client())
        .with(retry())
        .build();
    let response = client
        .post(&server.url)
        .body(Body::wrap(String::new()))
        .send()
        .await
        .unwrap();
    assert_eq!(
        (response.status().as_u16(), server.requests.load(SeqCst)),
        (503, 1)
    );

    let error = retry()
        .run(|| async { "x".parse::<u8>() }, |_| None)
        .await
        .unwrap_err();
    assert!(error.why == GiveUp::Unknown && error.source().is_some());
}
