//! reqwest's blocking client retries no status.

fn entry() -> reqwest::Result<String> {
    reqwest::blocking::get(url())?.error_for_status()?.text()
}

fn url() -> String {
    std::env::var("BASE_URL").expect("BASE_URL names the test server")
}

fn main() {
    println!("{:?}", entry());
}
