//! A remote's connection string. The input is parsed as one, and is then the password in each of the two forms.

#![no_main]

use threadkeep::internals::connection_string::parse;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    parse(&text).ok();

    let encoded = String::from_iter(text.bytes().map(|byte| format!("%{byte:02x}")));
    let quoted = text.replace('\\', r"\\").replace('\'', r"\'");
    for spelling in [format!("postgres://?password={encoded}"), format!("password='{quoted}'")] {
        assert_eq!(parse(&spelling).unwrap(), [("password".to_owned(), text.as_bytes().to_vec())]);
    }
});
