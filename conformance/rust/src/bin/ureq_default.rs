//! ureq retries no status.

fn entry() -> Result<String, ureq::Error> {
    ureq::get(url()).call()?.body_mut().read_to_string()
}

fn url() -> String {
    std::env::var("BASE_URL").expect("BASE_URL names the test server")
}

fn main() {
    println!("{:?}", entry());
}
