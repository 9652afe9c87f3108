//! The retry crate's `take` counts retries.

use retry::delay::Fixed;

fn entry() -> Result<String, retry::Error<reqwest::Error>> {
    retry::retry(Fixed::from_millis(1).take(2), || {
        reqwest::blocking::get(url())?.error_for_status()?.text()
    })
}

fn url() -> String {
    std::env::var("BASE_URL").expect("BASE_URL names the test server")
}

fn main() {
    println!("{:?}", entry());
}
