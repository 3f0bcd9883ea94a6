//! Takes the user name and password out of every address as it is read, so that no value of the
//! program holds them and no file can receive them. They go back only into a request to their site.

use std::sync::Mutex;

use reqwest::Url;

use super::console::ADDRESS_WITH_LOGIN;

/// The addresses as they were written.
static ADDRESSES: Mutex<Vec<Url>> = Mutex::new(Vec::new());

/// Returns `text` without the logins of its addresses, and remembers them for [`restore`].
pub fn take(text: &str) -> String {
    for found in ADDRESS_WITH_LOGIN.captures_iter(text) {
        let (user, password) = found["login"].split_once(':').unwrap_or((&found["login"], ""));
        if let Ok(mut url) = Url::parse(&format!("{}{}", &found["scheme"], &found["rest"]))
            && url.set_username(user).and(url.set_password(Some(password))).is_ok()
        {
            ADDRESSES.lock().expect("no holder can panic").push(url);
        }
    }
    ADDRESS_WITH_LOGIN.replace_all(text, "${scheme}${rest}").into_owned()
}

/// Returns `address` with the login of its site. Of several, the most similar address decides.
pub fn restore(address: &str) -> String {
    let Ok(mut url) = Url::parse(address) else { return address.to_owned() };
    let shared_length = |known: &&Url| {
        known.path().bytes().zip(url.path().bytes()).take_while(|(one, other)| one == other).count()
    };
    let addresses = ADDRESSES.lock().expect("no holder can panic");
    // Of equals the last is chosen, and the first must win: targets.toml is read before a lock.
    let same_site = addresses.iter().rev().filter(|known| known.origin() == url.origin());
    match same_site.max_by_key(shared_length) {
        Some(known)
            if url.set_username(known.username()).is_ok()
                && url.set_password(known.password()).is_ok() =>
        {
            url.into()
        }
        _ => address.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_is_taken_however_it_is_typed_and_goes_back_only_to_its_site() {
        let logins = [
            ("me:pw", "me:pw"),
            ("token", "token"),
            ("me@firm.example:p@w", "me%40firm.example:p%40w"),
            ("me:p/w#1", "me:p%2Fw%231"),
            ("me:p%2Fw", "me:p%2Fw"),
        ];
        for (number, (typed, sent)) in logins.into_iter().enumerate() {
            let site = format!("site{number}.example");
            let text = take(&format!("url = 'https://{typed}@{site}/a@1' # mine"));
            assert_eq!(text, format!("url = 'https://{site}/a@1' # mine"));
            assert_eq!(restore(&format!("https://{site}/b")), format!("https://{sent}@{site}/b"));
            for other in [format!("http://{site}/a"), format!("https://{site}:8/a")] {
                assert_eq!(restore(&other), other);
            }
        }
    }

    #[test]
    fn two_logins_for_one_site_stay_apart() {
        take("https://a:1@two.example/first/x https://b:2@two.example/second/x");
        assert_eq!(restore("https://two.example/first/y"), "https://a:1@two.example/first/y");
        assert_eq!(restore("https://two.example/second/y"), "https://b:2@two.example/second/y");
    }

    #[test]
    fn an_address_without_a_login_is_left_alone() {
        let text = "ssh://git@a.example/x http://a.example:80/x@1 http://[::1]:80/x@1 me@a.example";
        assert_eq!(take(text), text);
    }
}
